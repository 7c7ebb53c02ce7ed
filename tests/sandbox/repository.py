"""A bound repository: push to it, then look at what Weir did."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sandbox import inbox
from sandbox.cloud import SandboxError
from sandbox.deployment import Bound, Deployment
from sandbox.waiting import until
from sandbox.worktree import Files, Worktree


@dataclass(frozen=True)
class Job:
    """`builds` are as `gateway.control.Control.builds` describes them.

    `change` is the pull request or branch that it previews.
    """

    id: str
    target: str
    commit: str
    progress: dict[str, Any]
    builds: list[dict[str, Any]]
    change: dict[str, Any] | None
    order: dict[str, Any]


class Repository(Worktree):
    def __init__(self, deployment: Deployment, bound: Bound) -> None:
        super().__init__(deployment.cloud, bound.host, bound.name)
        self.name = bound.name
        self.host = bound.host
        self.cloud = deployment.cloud
        self._deployment = deployment

    def deploy(self, files: Files) -> list[str]:
        """Pushes and settles. Returns the targets of the jobs that this ran, as they started."""
        return self._ran(lambda: self.push(files))

    def command(self, *arguments: str, user: str = "approver") -> list[str]:
        """The same for a command, which must succeed."""
        return self._ran(lambda: self._insist(*arguments, user=user))

    def sweep(self) -> list[str]:
        """The same for the timer's hint, to this repository alone."""
        return self._ran(lambda: self._deployment.hint(self.name))

    def _ran(self, cause: Callable[[], object]) -> list[str]:
        earlier = self.count_jobs()
        cause()
        self.settle()
        return [job.target for job in self.jobs(earlier)]

    def settle(self) -> None:
        until(f"{self.name} to settle", self.is_settled, seconds=600)

    def is_settled(self) -> bool:
        """Whether the conductor has seen the last commit and has nothing left to do."""
        head = self.ledger_head()
        work = ("indexing", "open", "standbys", "outbox", "admission_due")
        busy = any(head.get(field) for field in work)
        return not busy and self.has_seen_tip(head)

    def has_seen_tip(self, head: dict[str, Any]) -> bool:
        return self.git("rev-parse", "HEAD") in (head.get("index") or "")

    def ledger_head(self) -> dict[str, Any]:
        head: dict[str, Any] = self.document(f"ledgers/{self.name}/head.json").get("head", {})
        return head

    def builds(self) -> list[dict[str, Any]]:
        return list(self.cloud.control("builds", job_contains=f"{self.name}/"))

    def count_jobs(self) -> int:
        return len(self._builds_by_job())

    def jobs(self, skip: int = 0) -> list[Job]:
        """Those that got a build, as they started."""
        started = list(self._builds_by_job().items())[skip:]
        return [self._job(f"jobs/{name}.json", builds) for name, builds in started]

    def all_jobs(self) -> list[Job]:
        """Also those with no build, such as promotions. Oldest first."""
        builds = {f"jobs/{name}.json": each for name, each in self._builds_by_job().items()}
        jobs = [self._job(key, builds.get(key, [])) for key in self._keys(f"jobs/{self.name}/")]
        previous = {job.id: job.order["previous_job"] for job in jobs}

        def count_earlier(id: str) -> int:
            """Times are whole seconds, and a target can have several jobs in one."""
            return 1 + count_earlier(previous[id]) if previous.get(id) else 0

        return sorted(jobs, key=lambda job: (job.order["created"], count_earlier(job.id), job.id))

    def watches(self) -> list[dict[str, Any]]:
        """One for each change that Weir follows."""
        found = map(self.document, self._keys(f"reviews/{self.name}/watches/"))
        return [watch for watch in found if watch]

    def _keys(self, prefix: str) -> list[str]:
        listing = self.cloud.client("s3").get_paginator("list_objects_v2")
        where = {"Bucket": self._deployment.weir["store_bucket"], "Prefix": prefix}
        return [key for key in listing.paginate(**where).search("Contents[].Key") if key]

    def _builds_by_job(self) -> dict[str, list[dict[str, Any]]]:
        """Leaves out the builds that have only stood by."""
        by_job: dict[str, list[dict[str, Any]]] = {}
        for build in self.builds():
            by_job.setdefault(build["variables"]["WEIR_JOB"], []).append(build)
        stored = set(self._keys(f"jobs/{self.name}/"))
        return {name: builds for name, builds in by_job.items() if f"jobs/{name}.json" in stored}

    def _job(self, key: str, builds: list[dict[str, Any]]) -> Job:
        document = self.document(key)
        order, progress = document["order"], document["progress"]
        target, commit = order["target"]["id"], order["commit"]["id"]
        return Job(order["job"]["id"], target, commit, progress, builds, order["change"], order)

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        """The details of this repository's events, or of those with the given detail types."""
        return [
            event["detail"]
            for event in inbox.events(self._deployment)
            if event["detail"]["repository"] == self.name
            and (not kinds or event["detail-type"] in kinds)
        ]

    def alerts(self, format: inbox.Format = "text", team: str | None = None) -> list[inbox.Alert]:
        """Waits until the notifier has dealt with each event so far."""
        until(
            f"the alerts about {self.name}",
            lambda: not self.cloud.control("undelivered_events", containing=self.name),
        )
        received = inbox.alerts(self._deployment, format, team)
        return [alert for alert in received if self.name in str(alert)]

    def document(self, key: str, bucket: str = "store_bucket") -> dict[str, Any]:
        """A JSON object in one of Weir's buckets; empty if there is none."""
        s3 = self.cloud.client("s3")
        try:
            stored = s3.get_object(Bucket=self._deployment.weir[bucket], Key=key)
        except s3.exceptions.NoSuchKey:
            return {}
        return dict(json.load(stored["Body"]))

    def state_key(self, target: str) -> str:
        name, _, account = target.partition("#")
        component, _, environment = name.partition("@")
        file = ".".join(filter(None, [environment or "default", account, "tfstate"]))
        return f"{self.name}/{component}/{file}"

    def state(self, target: str) -> dict[str, Any]:
        return self.document(self.state_key(target), "state_bucket")

    def state_written(self, target: str) -> float:
        """When a managed state was last written, rounded down to the second."""
        where = {"Bucket": self._deployment.weir["state_bucket"], "Key": self.state_key(target)}
        return float(self.cloud.client("s3").head_object(**where)["LastModified"].timestamp())

    def output(self, target: str, name: str = "value") -> Any:
        """An output in a managed state, or None."""
        return self.state(target).get("outputs", {}).get(name, {}).get("value")

    def weir(self, *arguments: str, user: str = "approver") -> subprocess.CompletedProcess[str]:
        process = self.start_weir(*arguments, user=user)
        output, errors = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def start_weir(self, *arguments: str, user: str = "approver") -> subprocess.Popen[str]:
        return subprocess.Popen(
            ["weir", *arguments, "--repository", self.name],
            env=self._deployment.environment(user),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def status(self) -> dict[str, dict[str, Any]]:
        """What `weir status` says of each target."""
        (own,) = json.loads(self.weir("status", "--json").stdout)["repositories"]
        return {each["id"]: each for each in own["targets"]}

    def _insist(self, *arguments: str, user: str) -> None:
        result = self.weir(*arguments, user=user)
        if result.returncode:
            line = " ".join(arguments)
            raise SandboxError(f"`weir {line}` failed:\n{result.stdout}{result.stderr}")
