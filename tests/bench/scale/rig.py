"""A sandbox that has one repository at a time, and tells what each step of its work used."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.measure import Run, measure
from sandbox.cloud import SandboxError
from sandbox.deployment import Bound, Deployment
from sandbox.gateway.github_app import signature
from sandbox.layout import GITHUB_OWNER, PROJECT
from sandbox.repository import Repository
from sandbox.waiting import until

# Lambda gives CPU in proportion to memory.
ONE_CORE_MEGABYTES = 1769
CLI, GITHUB, BUILD = "CLI", "GitHub", "build"


@dataclass(frozen=True)
class Invocation(Run):
    function: str
    memory_size: int
    timeout: int
    log: str

    @property
    def lambda_cpu_seconds(self) -> float:
        return self.cpu_seconds * max(1, ONE_CORE_MEGABYTES / self.memory_size)

    @property
    def lambda_seconds(self) -> float:
        """Its waits as they were here, and its work at the speed that its memory buys."""
        return max(0, self.seconds - self.cpu_seconds) + self.lambda_cpu_seconds


@dataclass(frozen=True)
class Call:
    actor: str
    action: str
    sent: int


@dataclass
class Step:
    """`runs` are the processes besides the functions, by actor."""

    name: str
    size: int
    shows_functions: bool
    invocations: list[Invocation] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)


class Rig:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.cloud = deployment, deployment.cloud
        self.bucket: str = deployment.weir["store_bucket"]
        self.steps: list[Step] = []
        self._size = 0
        self.cloud.client("events").disable_rule(Name="weir-sweep")
        self.cloud.control("set_quota", quota=1000)
        self.meter("read")

    def meter(self, method: str, /, **arguments: object) -> Any:
        return self.cloud.control("meter", name=method, **arguments)

    def resources(self, kind: str) -> list[dict[str, Any]]:
        """The attributes of the module's resources of one type."""
        return [
            instance["attributes"]
            for resource in self._state["resources"]
            if (resource.get("module"), resource["mode"]) == ("module.weir", "managed")
            if resource["type"] == kind
            for instance in resource["instances"]
        ]

    @cached_property
    def _state(self) -> Any:
        root = self.cloud.directory / "tests/sandbox/root"
        return json.loads((root / "terraform.tfstate").read_text())

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the module wrote them."""
        objects = {each["key"]: each for each in self.resources("aws_s3_object")}
        return dict(json.loads(objects["settings.json"]["content"]))

    def keep_only(self, bound: Sequence[Bound]) -> None:
        """Leaves the installation these repositories alone, and all its functions cold."""
        self.await_rest()
        only = {each.name: self.settings["repositories"][each.name] for each in bound}
        self.store({"settings.json": json.dumps(self.settings | {"repositories": only})})
        self.meter("cool")

    def begin(self, bound: Bound, size: int) -> Repository:
        """The steps that follow are of this repository and size."""
        self.keep_only([bound])
        self._size = size
        return Repository(self.deployment, bound)

    def store(self, texts: dict[str, str]) -> None:
        self.meter("store_objects", bucket=self.bucket, like="settings.json", texts=texts)

    @contextmanager
    def step(self, name: str, shows_functions: bool = True) -> Iterator[Step]:
        """Measures all that happens from now until Weir is at rest after the block."""
        self.await_rest()
        self.meter("read")
        step = Step(name, self._size, shows_functions)
        yield step
        self.await_rest()
        reading = self.meter("read")
        step.invocations = [self._invocation(name, **each) for each in reading["invocations"]]
        calls = (Call(_actor(caller), action, sent) for caller, action, sent in reading["calls"])
        step.calls = [call for call in calls if call.actor]
        self.steps.append(step)

    def weir(
        self,
        name: str,
        repository: Repository,
        arguments: Sequence[str | Path] = (),
        *,
        exits: Sequence[int] = (0,),
        text: str = "",
        shows_functions: bool = False,
    ) -> str:
        """One command as a step. `name` is its words, less those that differ between runs."""
        command = ["weir", *name.split(), *map(str, arguments), "--repository", repository.name]
        with self.step(f"`weir {name}`", shows_functions) as step:
            environment = self.deployment.environment()
            step.runs[CLI], output = measure(command, repository.path, environment, exits, text)
        return output

    @contextmanager
    def allowing(self, policy: str) -> Iterator[None]:
        """For the commands that an operator may not run."""
        iam, where = self.cloud.client("iam"), {"UserName": "approver", "PolicyName": "more"}
        iam.put_user_policy(**where, PolicyDocument=policy)
        yield
        iam.delete_user_policy(**where)

    @contextmanager
    def holding_builds(self, repository: Repository) -> Iterator[None]:
        """They never run: the repository then leaves the installation."""
        with self.cloud.fault("hold-build", f"{repository.name}/"):
            yield
            self.keep_only([])
            for build in repository.builds():
                if build["buildStatus"] == "IN_PROGRESS":
                    self.cloud.control("kill_build", build=build["id"], status="STOPPED")

    def sweep(self, asks_host: bool = False) -> None:
        event = {"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}
        due = f"2027-01-01T00:0{0 if asks_host else 1}:00Z"
        # Real sweeps are a minute apart. One in the same second as the last would write less.
        time.sleep(1 - time.time() % 1)
        self.deployment.enqueue("sweep", json.dumps(event | {"time": due}))

    def signed_push(self, name: str, messages: Sequence[str] = ()) -> bytes:
        """The webhook function's event, with a commit for each message."""
        event = json.loads((PROJECT / "events/taken/github-push.json").read_text())
        push = json.loads(event["body"]) | {"commits": [{"message": each} for each in messages]}
        push["repository"]["full_name"] = f"{GITHUB_OWNER}/{name}"
        event["body"] = json.dumps(push)
        secret = self.deployment.webhook_secret()
        event["headers"]["x-hub-signature-256"] = signature(secret, event["body"].encode())
        return json.dumps(event).encode()

    def await_rest(self) -> None:
        """Until two looks in a row find no hint, no invocation, and none that ended between."""
        last = None

        def is_still() -> bool:
            nonlocal last
            activity = self.meter("activity")
            before, last = last, None if activity["running"] or self._has_hints() else activity
            return last is not None and last == before

        until("Weir to come to rest", is_still, seconds=900, pause=0.05)

    def _has_hints(self) -> bool:
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        where = {"QueueUrl": self.settings["queue_url"], "AttributeNames": counts}
        found = self.cloud.client("sqs").get_queue_attributes(**where)["Attributes"]
        return any(found[count] != "0" for count in counts)

    def _invocation(self, step: str, function: str, error: str | None, **used: Any) -> Invocation:
        # The figures of work that went wrong would mean nothing.
        if error or "ERROR" in used["log"]:
            raise SandboxError(f"{function} failed in {step}: {error or used['log']}")
        functions = {each["function_name"]: each for each in self.resources("aws_lambda_function")}
        limits = {name: functions[function][name] for name in ("memory_size", "timeout")}
        return Invocation(function=function.removeprefix("weir-"), **limits, **used)


def _actor(caller: str) -> str:
    """Empty for the benchmark's own calls, and for webhooks on their way in."""
    if not caller.startswith("arn:"):
        return caller.removeprefix("weir-")
    if ":user/" in caller:
        return CLI
    if ":assumed-role/" not in caller:
        return ""
    # A proof of identity bears the role of whoever signed it.
    return "parameters" if "/weir-parameters/" in caller else BUILD
