"""Times commands, and compares the results."""

import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Protocol

# Linux counts a parent's memory in its child's peak, so a small process starts each command.
_LAUNCHER = """
import os, sys, time
_, figures, *command = sys.argv
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
costs = time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
with open(figures, "w") as file:
    print(os.waitstatus_to_exitcode(status), *costs, file=file)
"""


@dataclass(frozen=True)
class Options:
    """What a benchmark is given: an empty folder, its chosen names, and a fraction of its work."""

    scratch: Path
    names: list[str]
    size: float


class Result(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def met(self) -> bool: ...

    def data(self) -> dict[str, object]:
        """Its entry in bench.json, where a `ratio` is only ever the baseline's time over Weir's."""

    def row(self) -> str:
        """Its line or lines in the table."""


@dataclass(frozen=True)
class Failed:
    name: str
    met: bool = False

    def data(self) -> dict[str, object]:
        return {"ratio": None, "met": False}

    def row(self) -> str:
        return f"\n`{self.name}` FAILED; the error is above.\n"


def attempt(name: str, work: Callable[[], Iterable[Result]]) -> Iterator[Result]:
    """The results of `work`, as far as it gets. One that breaks must not cost others their turn."""
    try:
        yield from work()
    except (Exception, SystemExit):
        traceback.print_exc()
        yield Failed(name)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(
    command: list[str],
    directory: Path,
    environment: Mapping[str, str] | None = None,
    exits: Container[int] = (0,),
    text: str = "",
) -> tuple[Run, str]:
    """Runs a command in a new process with `text` for input, and returns its cost and output."""
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, figures.name, *command]
        done = subprocess.run(
            launch, cwd=directory, env=environment, input=text, capture_output=True, text=True
        )
        used = figures.read().split()
    if not used or int(used[0]) not in exits:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return Run(*map(float, used[1:])), done.stdout


def machine_cpu_seconds() -> float:
    """All the work of every core since the machine started."""
    user, nice, system, _, _, *interrupts = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, [user, nice, system, *interrupts])) / os.sysconf("SC_CLK_TCK")


def typical(runs: list[Run]) -> Run:
    return Run(
        median(run.seconds for run in runs),
        median(run.cpu_seconds for run in runs),
        median(run.megabytes for run in runs),
    )


@dataclass(frozen=True)
class Comparison:
    """The baseline's cost over Weir's, which is to be at least `goal`, or at most for growth."""

    name: str
    baseline: list[Run]
    weir: list[Run]
    goal: float
    is_growth: bool = False

    def ratio(self, cost: str = "seconds") -> float:
        return float(getattr(typical(self.baseline), cost) / getattr(typical(self.weir), cost))

    @property
    def met(self) -> bool:
        if self.is_growth:
            return max(self.ratio(), self.ratio("megabytes")) <= self.goal
        return self.ratio() >= self.goal

    def data(self) -> dict[str, object]:
        key = "growth" if self.is_growth else "ratio"
        return {
            key: self.ratio(),
            f"cpu_{key}": self.ratio("cpu_seconds"),
            f"memory_{key}": self.ratio("megabytes"),
            "at_most" if self.is_growth else "at_least": self.goal,
            "met": self.met,
            "baseline": [asdict(run) for run in self.baseline],
            "weir": [asdict(run) for run in self.weir],
        }

    def row(self) -> str:
        costs = (
            f"{run.seconds:6.3f} s ({run.cpu_seconds:6.3f}) {run.megabytes:4.0f} MB"
            for run in (typical(self.baseline), typical(self.weir))
        )
        goal = f"{'at most' if self.is_growth else 'at least'} {self.goal:g}x"
        return (
            f"{self.name:25} {'  against '.join(costs)}  time {self.ratio():6.2f}x"
            f"  memory {self.ratio('megabytes'):4.1f}x  {goal}: {'met' if self.met else 'MISSED'}"
        )
