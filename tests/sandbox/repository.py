"""A bound repository: push to it, then look at what Weir did."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sandbox import inbox
from sandbox.deployment import Bound, Deployment
from sandbox.waiting import until
from sandbox.worktree import Worktree

_ALERTING = ("Target Failed", "Deploy Blocked", "Approval Needed")


@dataclass(frozen=True)
class Job:
    """A job that got a build. `builds` are as `gateway.control.Control.builds` describes them.

    `change` is the pull request or branch that it previews.
    """

    id: str
    target: str
    commit: str
    progress: dict[str, Any]
    builds: list[dict[str, Any]]
    change: dict[str, Any] | None


class Repository(Worktree):
    def __init__(self, deployment: Deployment, bound: Bound) -> None:
        super().__init__(deployment.cloud, bound.host, bound.name)
        self.name = bound.name
        self.host = bound.host
        self.cloud = deployment.cloud
        self._deployment = deployment

    def deploy(self, files: Mapping[str, str]) -> list[str]:
        """Pushes and settles. Returns the targets of the jobs that this ran, as they started."""
        earlier = len(self.jobs())
        self.push(files)
        self.settle()
        return [job.target for job in self.jobs()[earlier:]]

    def settle(self) -> None:
        until(f"{self.name} to settle", self.is_settled)

    def is_settled(self) -> bool:
        """Whether the conductor has seen the last commit and has nothing left to do."""
        head = self.ledger_head()
        busy = any(head.get(field) for field in ("indexing", "open", "outbox", "admission_due"))
        return self.has_seen_tip(head) and not busy

    def has_seen_tip(self, head: dict[str, Any]) -> bool:
        return self.git("rev-parse", "HEAD") in (head.get("index") or "")

    def ledger_head(self) -> dict[str, Any]:
        head: dict[str, Any] = self.document(f"ledgers/{self.name}/head.json").get("head", {})
        return head

    def builds(self) -> list[dict[str, Any]]:
        return list(self.cloud.control("builds", job_contains=f"{self.name}/"))

    def jobs(self) -> list[Job]:
        by_job: dict[str, list[dict[str, Any]]] = {}
        for build in self.builds():
            by_job.setdefault(build["variables"]["WEIR_JOB"], []).append(build)
        jobs = []
        for name, builds in by_job.items():
            document = self.document(f"jobs/{name}.json")
            order, progress = document["order"], document["progress"]
            target, commit = order["target"]["id"], order["commit"]["id"]
            jobs.append(Job(order["job"]["id"], target, commit, progress, builds, order["change"]))
        return jobs

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        """The details of this repository's events, or of those with the given detail types."""
        return [
            event["detail"]
            for event in inbox.events(self._deployment)
            if event["detail"]["repository"] == self.name
            and (not kinds or event["detail-type"] in kinds)
        ]

    def alerts(self) -> list[inbox.Alert]:
        """Waits until each event so far that calls for an alert has had one."""

        def received() -> list[inbox.Alert]:
            return [alert for alert in inbox.alerts(self._deployment) if self.name in str(alert)]

        due = len({event["id"] for event in self.events(*_ALERTING)})
        until(f"{due} alerts about {self.name}", lambda: len(received()) >= due)
        return received()

    def document(self, key: str, bucket: str = "store_bucket") -> dict[str, Any]:
        """A JSON object in one of Weir's buckets; empty if there is none."""
        s3 = self.cloud.client("s3")
        try:
            stored = s3.get_object(Bucket=self._deployment.weir[bucket], Key=key)
        except s3.exceptions.NoSuchKey:
            return {}
        return dict(json.load(stored["Body"]))

    def state_key(self, target: str) -> str:
        component, _, environment = target.partition("@")
        return f"{self.name}/{component}/{environment or 'default'}.tfstate"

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
        return subprocess.run(
            ["weir", *arguments, "--repository", self.name],
            env=self._deployment.environment(user),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
