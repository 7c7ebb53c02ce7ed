"""What tests can ask of the gateway: each public method is `POST /_control/<name>`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sandbox.gateway.codebuild import CodeBuild
from sandbox.gateway.events import Events
from sandbox.gateway.faults import Fault, Faults
from sandbox.gateway.github import App, GitHub
from sandbox.gateway.github_checks import GitHubChecks
from sandbox.gateway.people import People
from sandbox.gateway.wire import Json


@dataclass
class Control:
    _faults: Faults
    _events: Events
    _codebuild: CodeBuild
    _github: GitHub
    _calls: Counter[tuple[str, str, int]]
    _people: People
    _checks: GitHubChecks

    def register_app(self, **fields: str) -> None:
        self._github.app = App(**fields)

    def add_fault(self, **fields: Any) -> int:
        return self._faults.add(Fault(**fields))

    def strikes(self, fault: int) -> int:
        return self._faults.strikes(fault)

    def remove_fault(self, fault: int) -> None:
        self._faults.remove(fault)

    def sweep(self) -> None:
        self._events.fire_schedules()

    def open_pull(self, **fields: Any) -> int:
        return self._people.open(**fields)

    def person(self, action: str, where: Json, **arguments: Any) -> Any:
        return getattr(self._people, action)(self._people.find(**where), **arguments)

    def check_runs(self, repository: str) -> list[Json]:
        return self._checks.runs[repository]

    def set_quota(self, quota: int) -> None:
        self._codebuild.set_quota(quota)

    def release_build(self, build: str) -> None:
        self._codebuild.builds[build].provisioned.set()

    def kill_build(self, build: str, status: str) -> None:
        self._codebuild.interrupt(build, status)

    def builds(self, job_contains: str = "") -> list[Json]:
        return [
            build.describe()
            | {"variables": variables, "credentials": build.credentials, "log": str(build.log)}
            for build in list(self._codebuild.builds.values())
            if job_contains in (variables := build.environment()).get("WEIR_JOB", "")
        ]

    def count_calls(self, action: str = "", caller: str = "", status: int | None = None) -> int:
        """Counts AWS calls whose action and caller's ARN contain the given texts."""
        return sum(
            count
            for (made, by, answered), count in list(self._calls.items())
            if action in made and caller in by and status in (None, answered)
        )
