"""The git host is down, or its news is lost."""

import pytest

from sandbox.pull_request import Branch, PullRequest
from sandbox.waiting import until
from scenarios.components import Pause, component, value
from scenarios.faults.support import Tally, Timer, all_of, backdate, is_at_rest, outwait_indexer
from scenarios.previews.support import BASE, PLANNED


def problems(repository):
    events = repository.events("Deploy Blocked")
    return [problem["kind"] for event in events for problem in event["problems"]]


def test_an_outage_lets_an_apply_end_alerts_once_and_loses_no_commit(cloud, repository):
    tally, timer, name = Tally(repository), Timer(repository), repository.name
    pause = Pause(cloud, name)
    repository.push(tally.component("app", "one", pause.block))
    pause.wait()

    def is_reported_after_ten_minutes():
        backdate(repository, f"ledgers/{name}/head.json", "head", "outage", "since", seconds=600)
        return problems(repository)

    # People can still push. First the API comes back, and then git.
    with cloud.fault("refuse-github", name, "git-upload-pack", status=503):
        with cloud.fault("refuse-github", "/api/", name, status=503):
            with cloud.fault("drop-webhook", name):
                repository.push(tally.component("app", "two"))
            pause.release()
            until("the apply to be recorded", lambda: repository.events("Target Applied"))
            timer.tick()
            assert problems(repository) == []
            timer.until("the outage's alert", is_reported_after_ten_minutes)
            timer.tick()
        timer.until("the fetch's alert", lambda: len(problems(repository)) > 1)
        timer.tick()
        assert (tally.read(), len(repository.builds())) == (["app one"], 1)

    outwait_indexer(repository)
    timer.settle()
    assert tally.read() == ["app one", "app two"]
    assert problems(repository) == ["host_unreadable", "index_failed"]
    assert len(repository.alerts()) == 2


@pytest.mark.alone
@pytest.mark.repository(host="github")
@pytest.mark.repository(host="codecommit", preview_branches=["feature"])
def test_the_sweep_finds_previews_that_nothing_announces(cloud, deployment, repositories):
    pulls = []
    for repository, loss in zip(repositories, ("drop-webhook", "drop-event"), strict=True):
        repository.deploy(BASE)
        with cloud.fault(loss, repository.name):
            pulls.append(PullRequest(repository, component("app", value("one"))))

    # This branch's conductor takes a build slot, and dies before it is on the list of previews.
    last = repositories[-1]
    with all_of(
        cloud.fault("s3:PutObject", "/watches/", during=last.name, status=503),
        cloud.fault("kill-after", "s3:PutObject", "/admission.json", during=last.name, times=1),
    ) as (_, killed):
        Branch(last, "feature").push(component("other", value("one")))
        until("the conductor's end", lambda: cloud.control("strikes", fault=killed))
        deployment.drain()
    assert ([pull.watch() for pull in pulls], is_at_rest(last)) == ([{}, {}], False)

    deployment.sweep()
    for pull in pulls:
        pull.previewed(PLANNED)
    until("the branch to give its slot back", lambda: is_at_rest(last))
    assert sorted(job.target for job in last.jobs()) == ["app", "other"]
    assert [each.state(name) for each in repositories for name in ("app", "other")] == [{}] * 4
