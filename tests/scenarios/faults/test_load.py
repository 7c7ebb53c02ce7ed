"""Messages that make no sense, too many at once, and chains that go on and on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.gateway.chains import LIMIT
from sandbox.pull_request import PullRequest
from sandbox.waiting import until
from scenarios.builds import MAX_BUILDS
from scenarios.components import component, value
from scenarios.faults.support import Tally, is_at_rest, kinds
from scenarios.parameters.staging import FAST, Environment, settings
from scenarios.previews.support import BASE, PLANNED


def poisons(name):
    def event(source, kind, detail, time="2026-01-01T00:00:00Z"):
        return {"source": source, "detail-type": kind, "detail": detail, "time": time}

    def build_end(job):
        environment = {"environment-variables": [{"name": "WEIR_JOB", "value": job}]}
        detail = {"additional-information": {"environment": environment}}
        return event("aws.codebuild", "CodeBuild Build State Change", detail)

    documents = [
        None,
        {"repository": 7},
        {"repository": "../settings"},
        {"repository": name, "change": {"pull": -1}},
        {"repository": name, "change": {"pull": 2**64 - 1}},
        {"repository": name, "change": {"branch": ""}},
        {"repository": name, "change": {"branch": "no such/branch é"}},
        *map(build_end, [f"{name}/missing", f"{name}/", "", 7]),
        event("aws.codebuild", "CodeBuild Build State Change", []),
        event("aws.codecommit", "CodeCommit Pull Request State Change", {"repositoryNames": 7}),
        event("aws.ssm", "Parameter Store Change", {"name": "é" * 5000}, "0001-01-01T00:00:00Z"),
    ]
    return ["{ not JSON", "[" * 100_000, "x" * 250_000, *map(json.dumps, documents)]


def test_poison_holds_up_nothing_behind_it(cloud, deployment, repository):
    tally, name, sqs = Tally(repository), repository.name, cloud.client("sqs")
    # This one kills every conductor that acts on it.
    with cloud.fault("kill-before", f"{name}/pull-666", during=name) as deadly:
        deployment.hint(name, pull=666)
    assert cloud.control("strikes", fault=deadly) < 10

    # The rest wait for a conductor, and so share their batches with each other and with a push.
    with cloud.fault("hold-call", "/settings.json", during=f"group/{name}"):
        for body in poisons(name):
            deployment.enqueue(name, body)
        repository.push(tally.component("app", "one"))
    until("the deploy", lambda: is_at_rest(repository), seconds=600)
    assert (tally.read(), kinds(repository)) == (["app one"], ["target_applied"])
    # So the sweep will not come back to any of them.
    assert repository.watches() == []

    # An event that the notifier cannot read is kept for a person.
    detail = json.dumps({"repository": f"not-{name}", "kind": "unheard_of"})
    entry = {"EventBusName": "weir", "Source": "weir", "DetailType": "Poison", "Detail": detail}
    cloud.client("events").put_events(Entries=[entry])
    assert repository.alerts() == []
    undelivered = sqs.get_queue_url(QueueName="weir-undelivered")["QueueUrl"]
    kept = sqs.receive_message(QueueUrl=undelivered, MaxNumberOfMessages=10)["Messages"]
    assert any(f"not-{name}" in message["Body"] for message in kept)


@pytest.mark.long
@pytest.mark.repository(host="codecommit")
def test_thirty_pushes_and_ten_pull_requests_at_once(cloud, repository):
    """With no timer, so a hint that racing conductors fail to send leaves something stuck."""
    tally, topics = Tally(repository), [f"topic-{number}" for number in range(10)]
    repository.deploy(BASE)

    def propose(topic):
        return PullRequest(repository, component(topic, value("never")), topic)

    throttle = {"during": repository.name, "status": 400, "code": "ThrottlingException"}
    with cloud.fault("codecommit:*", each=True, times=1, **throttle):
        with ThreadPoolExecutor(len(topics)) as people:
            proposing = people.map(propose, topics)
            for version in range(1, 31):
                repository.push(tally.component("app", version))
            pulls = list(proposing)
        for pull in pulls:
            until("its preview", lambda pull=pull: PLANNED in pull.comment(), seconds=600, pause=1)

    for pull in pulls:
        pull.previewed(PLANNED, pull.branch)
        assert (len(pull.jobs()), repository.state(pull.branch)) == (1, {})
    until("the deploys", lambda: is_at_rest(repository), seconds=600)
    versions = [int(line.removeprefix("app ")) for line in tally.read()]
    assert (versions, versions[-1]) == (sorted(set(versions)), 30)
    assert kinds(repository) == ["target_applied"] * len(versions)
    assert (repository.output("app"), repository.alerts()) == ("30", [])

    spans = [(each["startTime"], each["endTime"]) for each in repository.builds()]
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= MAX_BUILDS


def test_a_preview_that_is_listed_just_after_the_deploys_looked_is_not_forgotten(
    cloud, deployment, repository
):
    name = repository.name
    with cloud.fault("sqs:SendMessage", "/weir-indexer/", during=name, status=400) as silenced:
        repository.push(BASE)
        until("the index", lambda: cloud.control("strikes", fault=silenced))
    # The preview finds no index in the ledger, and the deploys then find no preview to wake.
    with cloud.fault("hold-call", "s3:PutObject", "/marker.txt", during=name) as held:
        pull = PullRequest(repository, {"README.md": "It needs no build."})
        until("the preview's write", lambda: cloud.control("strikes", fault=held))
        deployment.hint(name)
    pull.checked("success")


@pytest.mark.long
@pytest.mark.repository(parameters=FAST)
def test_a_chain_of_invocations_outlasts_lambdas_loop_detection(cloud, repository):
    """Each commit arrives as the last one's promotion ends, so one hint leads to the next."""
    env, name = Environment(repository), repository.name
    looping = {f"weir-{each}" for each in ("conductor", "indexer", "parameters", "broker")}

    def past_the_limit():
        chains = cloud.control("chains", containing=name)
        return {function for function, count in chains.items() if count > LIMIT}

    def strikes():
        return cloud.control("strikes", fault=held)

    env.staged.put("round", "0")
    with cloud.fault("hold-call", "sqs:SendMessage", "/weir-broker/", during=name) as held:
        repository.push(settings())
        rounds = seen = 0
        with cloud.fault("drop-webhook", name):
            while not past_the_limit() >= looping:
                until(f"promotion {rounds} to end", lambda seen=seen: strikes() > seen)
                rounds += 1
                assert rounds < 3 * LIMIT, "Something keeps ending the chain."
                env.staged.put("round", str(rounds))
                repository.push({"README.md": f"Round {rounds}."})
                seen = strikes()
                cloud.control("release_fault", fault=held)
    repository.settle()

    assert env.live.values() == {"round": str(rounds)}
    written = cloud.client("ssm").get_parameter_history(Name=f"{env.live.path}/round")
    values = [int(version["Value"]) for version in written["Parameters"]]
    assert (values, repository.alerts()) == (sorted(set(values)), [])
    # The others only begin or end a chain, so they need no leave to loop.
    assert past_the_limit() == looping
