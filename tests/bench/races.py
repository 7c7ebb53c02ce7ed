"""Races Weir, deployed to the sandbox, against other ways to deliver the same change."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from statistics import median
from typing import Any

from bench import baselines, estate
from bench.baselines import Checkout
from bench.estate import Component, Snapshot
from bench.measure import Options, Result, attempt, machine_cpu_seconds
from sandbox import terminal
from sandbox.cloud import SandboxError, start
from sandbox.deployment import MAX_BUILDS, Bound, Deployment, deploy
from sandbox.pull_request import PullRequest
from sandbox.repository import Job, Repository
from sandbox.waiting import until
from sandbox.worktree import Files

GOALS = {
    "typical_change": 5,
    "everything_changes": 0.8,
    "everything_with_programs": 0.8,
    "everything_with_functions": 0.8,
    "merge_to_applied": 2,
}
COMPONENTS = 30
CHAINS, DEPTH = 4, 3
# The module's default. The pipeline is serial, so it has no parallelism for Weir to match.
DEFAULT_MAX_BUILDS = 10
RESOURCE_SECONDS, START_SECONDS = 20, 30
# Of those two. The tool's own time cannot be scaled, so a smaller scale gives it more weight.
TIME_SCALE = 0.25

# Puts a change on the deploy branch.
Landing = Callable[[], object]

_STATES = {"state_locations": [f"s3://{estate.STATES}/*"]}
_TREE = Bound("tree", binding=_STATES)
_CHAINS = Bound("chains", binding=_STATES)


@dataclass(frozen=True)
class Lap:
    """CPU time is the whole machine's, so it includes the emulator's."""

    seconds: float
    cpu_seconds: float
    aws_calls: int


@dataclass(frozen=True)
class Race:
    name: str
    work: str
    baseline: Lap
    weir: Lap
    build_seconds: list[float]
    max_builds: int

    @property
    def ratio(self) -> float:
        return self.baseline.seconds / self.weir.seconds

    @property
    def met(self) -> bool:
        return self.ratio >= GOALS[self.name]

    def data(self) -> dict[str, object]:
        cpu_ratio = self.baseline.cpu_seconds / self.weir.cpu_seconds
        verdict = {"at_least": GOALS[self.name], "met": self.met}
        return {"ratio": self.ratio, "cpu_ratio": cpu_ratio, **verdict, **asdict(self)}

    def row(self) -> str:
        laps = (
            f"{lap.seconds:6.1f} s ({lap.cpu_seconds:6.1f}) {lap.aws_calls:4} calls"
            for lap in (self.baseline, self.weir)
        )
        return (
            f"{self.name:25} {'  against '.join(laps)}  time {self.ratio:6.2f}x"
            f"  at least {GOALS[self.name]:g}x: {'met' if self.met else 'MISSED'}\n"
            f"{'':25} One run: {self.work}. Weir ran {len(self.build_seconds)} builds,"
            f" up to {self.max_builds} at once,"
            f" of {median(self.build_seconds):.1f} s at the median."
        )


@dataclass
class _Deployed:
    repository: Repository
    components: list[Component]


def _committed(repository: Repository, files: Files) -> Landing:
    repository.write(files)
    repository.git("add", "--all")
    repository.git("commit", "--message", "Change the infrastructure")
    return partial(repository.git, "push", "origin", "HEAD")


class Track:
    """One deployment. The sides take turns on it, so each has the machine to itself."""

    def __init__(self, deployment: Deployment, options: Options) -> None:
        self._deployment, self._cloud, self._options = deployment, deployment.cloud, options
        self._cloud.client("s3").create_bucket(Bucket=estate.STATES)
        self._lock_file = baselines.lock_file(self._cloud, options.scratch)

    def run(self, name: str) -> Iterator[Race]:
        try:
            yield getattr(self, name)()
        finally:
            self._cloud.control("delay_builds", seconds=0)

    def typical_change(self) -> Race:
        base, *rest = self._tree.components
        due = [base.name, *(each.name for each in rest if each.reads == "revision")]
        self._checkout([base]).fill_provider_cache()
        rival = partial(Checkout.terragrunt, changed=base.name, parallelism=MAX_BUILDS)
        return self._race("typical_change", self._tree, [_edited(base), *rest], due, rival)

    def everything_changes(self) -> Race:
        return self._edit_all("everything_changes", "")

    def everything_with_programs(self) -> Race:
        return self._edit_all("everything_with_programs", estate.PROGRAM)

    def everything_with_functions(self) -> Race:
        return self._edit_all("everything_with_functions", estate.FUNCTION)

    def _edit_all(self, name: str, more_source: str) -> Race:
        edited = [replace(_edited(each), more_source=more_source) for each in self._tree.components]
        rival = partial(Checkout.bare_tool, parallelism=MAX_BUILDS)
        return self._race(name, self._tree, edited, [each.name for each in edited], rival)

    def merge_to_applied(self) -> Race:
        scale = TIME_SCALE * self._options.size
        seconds, start_seconds = RESOURCE_SECONDS * scale, START_SECONDS * scale
        components = estate.chains(max(1, round(CHAINS * self._options.size)), DEPTH)
        chains = _Deployed(Repository(self._deployment, _CHAINS), [])
        self._add(chains, components)
        self._deployment.rebind(_CHAINS.name, approval="reviewed")
        chains.repository.sweep()
        edited = [replace(_edited(each), resource_seconds=seconds) for each in chains.components]
        rival = partial(Checkout.pipeline, start_seconds=start_seconds)

        def propose(repository: Repository, files: Files) -> Landing:
            pull = _previewed(repository, files)
            self._cloud.control("delay_builds", seconds=start_seconds)
            return pull.merge

        due = [each.name for each in edited]
        race = self._race(
            "merge_to_applied", chains, edited, due, rival, propose, DEFAULT_MAX_BUILDS
        )
        simulated = f"{seconds:g} s of resource time each and {start_seconds:g} s to start a build"
        return replace(race, work=f"{race.work}, with a simulated {simulated}")

    @cached_property
    def _tree(self) -> _Deployed:
        tree = _Deployed(Repository(self._deployment, _TREE), [])
        self._add(tree, estate.tree(max(4, round(COMPONENTS * self._options.size))))
        return tree

    def _add(self, deployed: _Deployed, components: list[Component]) -> None:
        terminal.say(f"Deploying {len(components)} of the components that the race edits")
        earlier = deployed.repository.count_jobs()
        files = estate.files(components, self._lock_file)
        _deliver(deployed.repository, _committed(deployed.repository, files))
        _applied(deployed.repository, earlier, [each.name for each in components])
        deployed.components += components

    def _race(
        self,
        name: str,
        deployed: _Deployed,
        edited: list[Component],
        due: list[str],
        rival: Callable[[Checkout], None],
        propose: Callable[[Repository, Files], Landing] = _committed,
        max_builds: int = MAX_BUILDS,
    ) -> Race:
        """The baseline goes first, and the account is then put back as it was for Weir."""
        with self._deployment.settings() as settings:
            settings["max_builds"] = max_builds
        before = Snapshot(self._cloud, deployed.components)
        terminal.say(f"{name}: the baseline")
        baseline = self._lap(partial(rival, self._checkout(edited)))
        theirs = Snapshot(self._cloud, edited)
        before.restore()

        terminal.say(f"{name}: Weir")
        repository, earlier = deployed.repository, deployed.repository.count_jobs()
        land = propose(repository, estate.files(edited, self._lock_file))
        weir = self._lap(partial(_deliver, repository, land))
        builds = _applied(repository, earlier, due)
        Snapshot(self._cloud, edited).check_same(theirs)
        deployed.components = edited
        seconds = [build["endTime"] - build["startTime"] for build in builds]
        return Race(name, f"{len(edited)} components", baseline, weir, seconds, max_builds)

    def _checkout(self, components: list[Component]) -> Checkout:
        files = estate.files(components, self._lock_file)
        return Checkout(self._cloud, components, files, self._options.scratch)

    def _lap(self, work: Callable[[], float | None]) -> Lap:
        """`work` may return the time at which it ended."""
        self._deployment.drain()
        calls, cpu, started = self._cloud.control("count_calls"), machine_cpu_seconds(), time.time()
        ended = work() or time.time()
        cpu = machine_cpu_seconds() - cpu
        return Lap(ended - started, cpu, self._cloud.control("count_calls") - calls)


def _previewed(repository: Repository, files: Files) -> PullRequest:
    pull = PullRequest(repository, files)
    # A provisioner's new command waits for a maintainer.
    pull.checked("action_required")
    pull.ask("weir plan", by="approver")
    until("the preview", lambda: pull.check().get("conclusion") in ("success", "failure"), pause=1)
    comment = pull.previewed()
    if pull.check()["conclusion"] != "success":
        raise SandboxError(f"The preview failed:\n{comment}")
    return pull


def _deliver(repository: Repository, land: Landing) -> float:
    """Returns when the ledger was saved with nothing left to do."""
    land()
    # Looking often would take CPU from Weir.
    until(f"{repository.name} to settle", repository.is_settled, seconds=1800, pause=1)
    head = f"ledgers/{repository.name}/head.json"
    saves = repository.cloud.control("calls", action="s3:PutObject", containing=head)
    return float(saves[-1]["time"])


def _applied(repository: Repository, earlier: int, due: list[str]) -> list[dict[str, Any]]:
    """The builds of the deploys after `earlier` jobs, which must be those of `due` alone."""
    jobs = [job for job in repository.jobs(earlier) if not job.change]
    applied = sorted(job.target for job in jobs if _has_succeeded(job))
    if applied != sorted(due) or len(jobs) != len(due):
        status = repository.weir("status").stdout
        raise SandboxError(f"{len(jobs)} jobs applied {applied}, and not {sorted(due)}:\n{status}")
    return [build for job in jobs for build in job.builds]


def _has_succeeded(job: Job) -> bool:
    return "succeeded" in (job.progress.get("outcome") or {})


def _edited(component: Component) -> Component:
    return replace(component, revision=component.revision + 1)


def run(options: Options) -> Iterator[Result]:
    directory = options.scratch / "sandbox"
    directory.mkdir()
    with start(directory) as cloud:
        terminal.say("Deploying Weir to the sandbox")
        track = Track(deploy(cloud, [_TREE, _CHAINS]), options)
        for name in options.names:
            yield from attempt(name, partial(track.run, name))
