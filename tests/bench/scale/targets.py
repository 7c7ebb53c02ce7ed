"""Every command but `weir params`, and six of the functions, on a repository of many targets."""

import json

from bench import monorepo
from bench.scale import seeded
from bench.scale.rig import Rig
from bench.scale.seeded import MODEL, component
from sandbox.cloud import SandboxError
from sandbox.repository import Repository
from sandbox.waiting import until

UNIT, SIZES, LEAST = "targets", (50, 500, 5_000), 50
bound = seeded.bound

_MANUAL = 'approval = "manual"\n'
_LEAVES = "spare/pushed", "spare/discarded", "spare/renamed"
_PULLS = 10
_SETUP = {"Effect": "Allow", "Action": ["ssm:GetParameter*", "kms:Decrypt"], "Resource": "*"}
_SETUP_POLICY = json.dumps({"Version": "2012-10-17", "Statement": [_SETUP]})


def run(rig: Rig, repository: Repository, size: int) -> None:
    first = component(MODEL) | component("gated") | component("doubted")
    first |= {"gated/weir.toml": _MANUAL, "doubted/weir.toml": _MANUAL}
    repository.deploy(first | {"observed/main.tf": seeded.BACKEND})
    repository.command("pause")
    leaves = {path: text for leaf in _LEAVES for path, text in component(leaf).items()}
    with rig.step("The first commit"):
        seeded.push_components(repository, size, leaves)
        seeded.await_index(repository)
    _seed(rig, repository)
    rig.weir("resume", repository)
    seeded.check_clean(repository, size)

    rig.meter("cool")
    with rig.step("A sweep, cold"):
        rig.sweep()
    with rig.step("A sweep"):
        rig.sweep()
    with rig.step("A push: one job applies, one waits"):
        _expect(repository.deploy(component(MODEL, "two") | component("gated", "two")), 2)
    _deliver(rig, repository, size)
    _read(rig, repository)
    status = repository.status()
    rig.weir("approve gated", repository, ["--plan", status["gated"]["job"]], shows_functions=True)
    repository.settle()
    rig.weir("reject doubted", repository, ["--plan", status["doubted"]["job"]])
    _report(rig, repository)
    with rig.holding_builds(repository):
        _preview(rig, repository)
        _order(rig, repository)


def _expect(jobs: list[str], count: int) -> None:
    if len(jobs) != count:
        raise SandboxError(f"Expected {count} jobs, and these ran: {jobs}")


def _seed(rig: Rig, repository: Repository) -> None:
    """Also two states that wait for a person, and two targets that have left the repository."""
    ledger = seeded.Ledger(rig, repository)
    entries = ledger.entries
    unapplied = entries["spare/renamed"] | {"origin": "removed/renamed"}
    ledger.apply_the_rest()
    error = {"summary": "Failed to save state", "detail": ""}
    failure = {"stage": "apply", "cause": "state_recovered", "errors": [error]}
    attempt = entries["gated"]["attempt"] | {"result": {"failed": failure}}
    for name in ("spare/pushed", "spare/discarded"):
        entries[name] |= {"attempt": attempt, "dirty": True}
    for name in ("removed/renamed", "removed/forgotten"):
        footprint = entries[MODEL]["footprint"]
        backend = footprint["backend"] | {"key": repository.state_key(name)}
        entries[name] = entries[MODEL] | {
            "footprint": footprint | {"component": name, "backend": backend},
            "removal": {"change": 0, "announced": True},
        }
    entries["spare/renamed"] = unapplied
    ledger.save()


def _deliver(rig: Rig, repository: Repository, size: int) -> None:
    """The largest comes near to the 6 MB that a function URL takes."""
    event = rig.signed_push(repository.name, ["A message.\n" * 80] * size)
    with rig.step("A webhook of 1 KB for each"):
        answer = rig.cloud.client("lambda").invoke(FunctionName="weir-webhook", Payload=event)
    if (found := json.load(answer["Payload"])).get("statusCode") != 202:
        raise SandboxError(f"The webhook answered {found}.")


def _read(rig: Rig, repository: Repository) -> None:
    offline = "list", "affected --base HEAD~1 --head HEAD", "graph", "check", f"config {MODEL}"
    for name in (*offline, "init", "schema", "completions bash"):
        rig.weir(name, repository)
    repository.write({"weir.toml": None})
    online = "status", f"show {MODEL}", f"logs {MODEL}", "history"
    for name in (*online, "exchange list", "exchange module t0"):
        rig.weir(name, repository)
    rig.weir("watch", repository, exits=(1,))
    rig.weir("doctor", repository, exits=(0, 4), shows_functions=True)
    # The App is there already, since making one needs a person.
    with rig.allowing(_SETUP_POLICY):
        rig.weir("setup github", repository, ["--no-browser"])


def _report(rig: Rig, repository: Repository) -> None:
    """Of a run with a job for every target. The jobs are copies of the model's."""
    job = next(job for job in reversed(repository.jobs()) if job.target == MODEL)
    name, run = repository.name, "5eeded".ljust(40, "0")
    document = repository.document(f"jobs/{name}/{job.id}.json")
    changeset = json.dumps(repository.document(f"artifacts/{name}/{job.id}/changeset.json"))
    texts = {}
    for number, target in enumerate(
        repository.document(repository.ledger_head()["index"])["targets"]
    ):
        copy = document | {"order": job.order | {"target": target}}
        texts[f"jobs/{name}/{number}.json"] = json.dumps(copy).replace(job.id, str(number))
        texts[f"artifacts/{name}/{number}/changeset.json"] = changeset
        texts[f"runs/{name}/{run}/{number}"] = ""
    rig.store(texts)
    request = json.dumps({"repository": name, "run": run})
    with rig.step("The report of a job for each"):
        client = rig.cloud.client("lambda")
        client.invoke(FunctionName="weir-reporter", InvocationType="Event", Payload=request)
        until("the reporter", lambda: rig.meter("activity")["finished"], seconds=600)
    rig.weir("open", repository, ["--commit", run, "--output", rig.cloud.directory / "report.html"])


def _preview(rig: Rig, repository: Repository) -> None:
    module = {"modules/m1/main.tf": monorepo.MODULE.format(number="edited")}
    leaf = {"teams/t0/c49/edit.tf": "\n"}
    seeded.add_branches(
        repository, {"notes": {"README.md": "Notes"}, "module": module, "leaf": leaf}
    )
    rig.weir("plan --ref notes", repository)
    with rig.step("A pull request that affects a twentieth"):
        seeded.open_pull(repository, "module")
    seeded.open_pull(repository, "leaf")
    rig.await_rest()
    # Their commit has its index by now, so only the conductor has work.
    with rig.step(f"{_PULLS - 2} pull requests at once"):
        for _ in range(_PULLS - 2):
            seeded.open_pull(repository, "leaf")
    seeded.check_previews_wait(repository, _PULLS)
    with rig.step("A sweep, while they wait for builds"):
        rig.sweep()
    for number in range(1, _PULLS + 1):
        where = {"host": repository.host, "repository": repository.name, "number": number}
        rig.cloud.control("person", action="close", where=where, by="developer")


def _order(rig: Rig, repository: Repository) -> None:
    """Each is accepted, and its build is held."""
    rig.weir("adopt observed", repository)
    rig.weir("forget removed/forgotten", repository)
    orders = [
        "deploy teams/t0/c49",
        "cancel teams/t0/c49",
        "retry doubted",
        f"rollback {MODEL}",
        "destroy gated",
        "move removed/renamed spare/renamed",
        "unlock teams/t0/c48",
        "state push spare/pushed",
        "state discard spare/discarded",
        "drift teams/t0/c1*",
    ]
    for name in orders:
        rig.weir(name, repository, ["--no-wait"])
    rig.weir("pause teams/*", repository, shows_functions=True)
