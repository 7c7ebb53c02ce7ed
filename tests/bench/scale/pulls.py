"""Many open pull requests, all of which wait for builds: the state that costs the most calls."""

from dataclasses import dataclass

from bench import monorepo
from bench.scale import seeded
from bench.scale.growth import table
from bench.scale.rig import GITHUB, Rig, Step
from sandbox.cloud import SandboxError
from sandbox.repository import Repository

UNIT, SIZES, LEAST = "pull requests", (20, 200), 2
bound = seeded.bound

_TARGETS = 50
_SWEEP, _HOST_SWEEP = "A sweep", "A sweep that asks the host"
_HOURLY_LIMIT = 5_000


def run(rig: Rig, repository: Repository, size: int) -> None:
    repository.deploy(seeded.component(seeded.MODEL))
    repository.command("pause")
    seeded.push_components(repository, _TARGETS, {})
    seeded.await_index(repository)
    ledger = seeded.Ledger(rig, repository)
    ledger.apply_the_rest()
    ledger.save()
    repository.command("resume")
    seeded.check_clean(repository, _TARGETS)
    edits = {
        f"edit-{number}": {f"{monorepo.names(number % _TARGETS)['path']}/edit.tf": f"# {number}\n"}
        for number in range(size + 1)
    }
    seeded.add_branches(repository, edits)

    with rig.holding_builds(repository):
        with rig.step("Opening all"):
            for number in range(size):
                seeded.open_pull(repository, f"edit-{number}")
        seeded.check_previews_wait(repository, size)
        with rig.step(_SWEEP):
            rig.sweep()
        with rig.step(_HOST_SWEEP):
            rig.sweep(asks_host=True)
        with rig.step("Opening one more"):
            seeded.open_pull(repository, f"edit-{size}")
        modules = {f"modules/m{number}/edit.tf": "\n" for number in range(monorepo.MODULES)}
        before = _seen(repository)
        with rig.step("A push that outdates all"):
            repository.push(modules)
            seeded.await_index(repository)
            _catch_up(rig, repository, before)
        seeded.check_previews_wait(repository, size + 1)


def _seen(repository: Repository) -> set[tuple[int, str]]:
    """Each pull request, with how the deploys stood when it last looked."""
    return {(each["change"]["pull"], each["seen"]) for each in repository.watches()}


def _catch_up(rig: Rig, repository: Repository, before: set[tuple[int, str]]) -> None:
    """A hint wakes only some of the outdated pull requests, and leaves the rest to the sweeps."""
    for _ in before:
        rig.await_rest()
        if not (behind := before & _seen(repository)):
            return
        rig.sweep()
    raise SandboxError(f"{len(behind)} pull requests did not catch up with the push.")


@dataclass(frozen=True)
class HostCalls:
    """An hour of sweeps at the largest size, against GitHub's limit."""

    steps: list[Step]
    name: str = "github_calls"

    def _hourly(self, *left_out: str) -> int:
        last = {step.name: step for step in self.steps}
        return sum(
            times * (call.actor == GITHUB and call.action not in left_out)
            for name, times in ((_SWEEP, 48), (_HOST_SWEEP, 12))
            for call in last[name].calls
        )

    @property
    def met(self) -> bool:
        return self._hourly() < _HOURLY_LIMIT

    def data(self) -> dict[str, object]:
        share = self._hourly() / _HOURLY_LIMIT
        return {"share_of_goal": share, "at_most": 1, "met": self.met, "hourly": self._hourly()}

    def row(self) -> str:
        titles = ["Pull requests", "Calls an hour", "Less those answered 304", "Goal: under"]
        figures = self.steps[-1].size, self._hourly(), self._hourly("github:304"), _HOURLY_LIMIT
        cells = [f"{figure:,}" for figure in figures]
        cells[-1] += "" if self.met else ": MISSED"
        return f"\n`{self.name}`:\n\n{table(titles, [cells])}"
