"""`make demo`: deploys examples/, changes it, breaks it, and checks each thing that it shows.

Given a folder, it also saves the comment and the alert there, for `make picture`.
"""

import shutil
import sys
import textwrap
from itertools import combinations
from pathlib import Path

from sandbox import terminal
from sandbox.cloud import SandboxError
from sandbox.deployment import Bound, Deployment
from sandbox.layout import GITHUB_OWNER, PROJECT
from sandbox.pull_request import PullRequest
from sandbox.repository import Job, Repository
from sandbox.terminal import say
from sandbox.waiting import until

_EXAMPLES = Bound("examples", binding={"parameters": {}})
_UPSTREAMS = {
    "audit": [],
    "network": [],
    "data@dev": [],
    "data@prod": ["data@dev"],
    "services/api@dev": ["network"],
    "services/api@prod": ["network", "services/api@dev"],
    "services/worker@dev": ["data@dev"],
    "services/worker@prod": ["data@prod", "services/worker@dev"],
}
_TIMELINE_COLUMNS = 48


def _demo(deployment: Deployment) -> None:
    repository = Repository(deployment, _EXAMPLES)
    shutil.copytree(PROJECT / "examples", repository.path, dirs_exist_ok=True)
    say("Pushing examples/: five components, a shared module and two environments")
    jobs = _push_and_watch(repository, "Add the platform")
    if alerts := repository.alerts():
        raise SandboxError(f"The examples did not deploy:\n\n{alerts[0]}")
    _show_timeline(jobs)
    _check_deploy(deployment, repository, jobs)
    _show("$ weir status", _status(repository))

    _preview_and_merge(repository)
    _promote(deployment, repository)

    say("Pushing services/billing: a copy of the worker that still has the worker's name")
    shutil.copytree(repository.path / "services/worker", repository.path / "services/billing")
    jobs = _push_and_watch(repository, "Add the billing service")
    _check([job.target for job in jobs] == ["services/billing@dev"], "only billing in dev ran")
    alerts = repository.alerts()
    _check(len(alerts) == 1, "one alert arrived")
    _show("The alert, as a subscriber received it", str(alerts[0]))
    _save("alert.txt", str(alerts[0]))
    facts = ["Example Developer", "module.service.aws_iam_role.this", "modules/service/main.tf#L"]
    _check(all(fact in alerts[0].message for fact in facts), "it says who, what and where")
    _show("$ weir status", _status(repository))


def _preview_and_merge(repository: Repository) -> None:
    def retention() -> int:
        found = repository.cloud.client("logs").describe_log_groups(logGroupNamePrefix="/audit")
        return int(found["logGroups"][0]["retentionInDays"])

    say("Opening a pull request: keep the audit log longer, and apply there only what was reviewed")
    longer = (repository.path / "audit/main.tf").read_text().replace("365", "731")
    files = {"audit/main.tf": longer, "audit/weir.toml": 'approval = "reviewed"\n'}
    pull = PullRequest(repository, files, title="Keep the audit log for two years")
    comment = pull.previewed("Plan: ")
    _show("Weir's comment", comment)
    _save("comment.md", comment)
    _check("retention_in_days = 365 -> 731" in comment, "it shows the change")
    _check(pull.check()["conclusion"] == "success", "the check passed")
    _check(retention() == 365, "the preview changed nothing")

    say("Merging it")
    ran = pull.deploy("squash")
    _check((ran, retention()) == (["audit"], 731), "one build applied it, with no second approval")
    _show("The same comment, after the merge", pull.shows("Deployed"))


def _promote(deployment: Deployment, repository: Repository) -> None:
    ssm, live = repository.cloud.client("ssm"), f"/{GITHUB_OWNER}/{repository.name}/dev"
    secret, earlier = "not-for-any-log", repository.count_jobs()

    def read(name: str) -> str:
        return str(ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"])

    def is_deployed() -> bool:
        # In place of the timer, which would take up to a minute.
        deployment.hint(repository.name)
        return read("/dev/worker/log_level") == "debug" and repository.is_settled()

    say("Staging a log level and a secret in Parameter Store, with no commit")
    staged = f"/StagedParameters{live}"
    ssm.put_parameter(Name=f"{staged}/worker/log_level", Value="debug", Type="String")
    ssm.put_parameter(Name=f"{staged}/payments/api_key", Value=secret, Type="SecureString")
    until("the edits to be deployed", is_deployed, seconds=300)
    log = repository.weir("logs", "parameters:dev").stdout
    _show("$ weir logs parameters:dev", log)
    _check('"debug"' in log and secret not in log, "the diff shows the value and not the secret")
    _check(read(f"{live}/payments/api_key") == secret, "the secret is live")
    ran = [job.target for job in repository.jobs(earlier)]
    _check(ran == ["services/worker@dev"], "only the component that reads the value was planned")
    _show("$ weir params history dev", repository.weir("params", "history", "dev").stdout)


def _push_and_watch(repository: Repository, message: str) -> list[Job]:
    commit = repository.push({}, message)
    shown: dict[str, str] = {}

    def jobs() -> list[Job]:
        return [job for job in repository.jobs() if job.commit == commit]

    def watch() -> bool:
        is_settled = repository.is_settled()
        for job in jobs():
            if shown.get(job.id) != (step := _step(job)):
                shown[job.id] = step
                say(f"  {job.target:<22} {step}")
        return is_settled

    until("the deploy", watch, seconds=900)
    return jobs()


def _step(job: Job) -> str:
    if outcome := job.progress["outcome"]:
        return str(next(iter(outcome)) if isinstance(outcome, dict) else outcome)
    return "applying" if job.progress["applying"] else "planning"


def _span(job: Job) -> tuple[float, float]:
    """Until the end of its build. A standby's build starts early, so it counts from its claim."""
    start = max(job.builds[0]["startTime"], job.progress["claim"]["at"])
    return start, job.builds[-1]["endTime"]


def _show_timeline(jobs: list[Job]) -> None:
    first, last = min(_span(job)[0] for job in jobs), max(_span(job)[1] for job in jobs)
    rows = []
    for job in jobs:
        start, end = (round((at - first) / (last - first) * _TIMELINE_COLUMNS) for at in _span(job))
        rows.append(f"{job.target:<22} {' ' * start}{'=' * max(end - start, 1)}")
    _show(f"One build per target, over {last - first:.0f} s", "\n".join(rows))


def _check_deploy(deployment: Deployment, repository: Repository, jobs: list[Job]) -> None:
    applied = [event["job"]["target"] for event in repository.events("Target Applied")]
    _check(sorted(applied) == sorted(_UPSTREAMS), f"all {len(_UPSTREAMS)} targets applied, once")
    started = {job.target: _span(job)[0] for job in jobs}
    finished = {target: repository.state_written(target) for target in started}
    _check(
        all(finished[up] <= started[target] for target, ups in _UPSTREAMS.items() for up in ups),
        "each started after its upstreams had applied",
    )
    _check(
        any(_span(later)[0] < _span(earlier)[1] for earlier, later in combinations(jobs, 2)),
        "independent ones ran in parallel",
    )
    vpc = deployment.cloud.client("ssm").get_parameter(Name="/prod/api/vpc")["Parameter"]["Value"]
    found = deployment.cloud.client("ec2").describe_vpcs(VpcIds=[vpc])["Vpcs"]
    _check(found[0]["CidrBlock"] == "10.0.0.0/16", "the API in prod got the network's VPC")


def _status(repository: Repository) -> str:
    result = repository.weir("status")
    if not result.stdout:
        raise SandboxError(f"`weir status` failed: {result.stderr}")
    return result.stdout


def _show(title: str, text: str) -> None:
    print(f"\n{title}\n\n{textwrap.indent(text.rstrip(), '    ')}\n", flush=True)


def _save(name: str, text: str) -> None:
    for folder in map(Path, sys.argv[1:]):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _check(holds: bool, claim: str) -> None:
    if not holds:
        raise SandboxError(f"It is not true that {claim}.")
    say(f"Checked: {claim}")


terminal.main([_EXAMPLES], _demo)
