import pytest

from sandbox.waiting import until
from scenarios.builds import MAX_BUILDS, ask_broker, hold
from scenarios.components import Pause, component, reader, script, value


def test_a_target_waits_for_its_own_upstream_and_no_other(cloud, repository):
    pause = Pause(cloud, repository.name)
    files = component("slow", value("one"), pause.block) | reader("after-slow", "slow")
    files |= component("quick", value("one"))
    files |= component("after-quick", value("one"), depends_on=["quick"])
    repository.push(files)
    pause.wait()
    until("the quick branch to apply", lambda: repository.output("after-quick"))
    assert "after-slow" not in [job.target for job in repository.jobs()]

    pause.release()
    repository.settle()
    assert repository.output("after-slow") == "one"


def test_only_readers_of_a_changed_output_are_planned_again(repository):
    files = component("base", value("a1", name="a"), value("b1", name="b"))
    repository.deploy(files | reader("reads-a", "base", "a") | reader("reads-b", "base", "b"))

    change = {"base/main.tf": value("a2", name="a") + value("b1", name="b")}
    assert repository.deploy(change) == ["base", "reads-a"]
    assert (repository.output("reads-a"), repository.output("reads-b")) == ("a2", "b1")


def test_a_shared_module_runs_its_users_in_each_environment_in_turn(repository):
    use = """
variable "environment" {}

module "label" {
  source = "../modules/label"
}
""" + value("${module.label.text} in ${var.environment}")
    settings = """
[environments.prod]
after = ["dev"]

[environments.dev]

[[components]]
paths = ["app"]
environments = ["dev", "prod"]
vars.environment = "{environment}"
"""
    module = 'output "text" {{\n  value = "{}"\n}}\n'.format
    files = component("app", use) | component("other", value("one")) | {"weir.toml": settings}
    repository.deploy(files | {"modules/label/main.tf": module("old")})

    assert repository.deploy({"modules/label/main.tf": module("new")}) == ["app@dev", "app@prod"]
    assert repository.output("app@dev") == "new in dev"
    assert repository.output("app@prod") == "new in prod"


@pytest.mark.parametrize(("cure", "outcome"), [("fix", "two"), ("revert", "one")])
def test_a_failure_blocks_only_its_dependents_until_it_is_cured(repository, cure, outcome):
    files = component("base", value("one")) | component("apart", value("one"))
    repository.deploy(files | component("dependent", value("one"), depends_on=["base"]))

    half_applies = {"base/main.tf": value("two") + script("exit 1")}
    others = {"apart/main.tf": value("two"), "dependent/main.tf": value("two")}
    assert sorted(repository.deploy(half_applies | others)) == ["apart", "base"]
    assert (repository.output("apart"), repository.output("dependent")) == ("two", "one")
    assert repository.deploy({"README.md": "An unrelated commit retries nothing."}) == []

    assert repository.deploy({"base/main.tf": value(outcome)}) == ["base", "dependent"]
    assert (repository.output("base"), repository.output("dependent")) == (outcome, "two")
    assert [resource["name"] for resource in repository.state("base")["resources"]] == ["value"]
    kinds = [alert.attributes["kind"] for alert in repository.alerts()]
    assert kinds == ["target_failed", "target_recovered"]


def test_a_newer_commit_stops_a_build_that_has_not_begun_to_apply(cloud, repository):
    hold(cloud, repository, component("app", value("one")))
    repository.deploy({"app/main.tf": value("two")})

    old, new = repository.jobs()
    assert (old.progress["outcome"], old.builds[0]["buildStatus"]) == ("cancelled", "STOPPED")
    assert [event["job"]["id"] for event in repository.events()] == [new.id]
    assert repository.output("app") == "two"


def test_a_newer_commit_lets_a_running_apply_finish_first(cloud, repository):
    pause = Pause(cloud, repository.name)
    first = repository.push(component("app", value("one"), pause.block))
    pause.wait()
    second = repository.push({"app/main.tf": value("two") + pause.block})
    until("the newer commit to be read", lambda: repository.has_seen_tip(repository.ledger_head()))
    assert [build["buildStatus"] for build in repository.builds()] == ["IN_PROGRESS"]

    pause.release()
    repository.settle()
    applied = repository.events("Target Applied")
    assert [event["job"]["commit"]["id"] for event in applied] == [first, second]
    assert repository.output("app") == "two"


# Alone, since a standby needs a spare slot.
@pytest.mark.alone
def test_a_build_stands_by_and_is_stopped_if_its_upstream_fails(cloud, repository):
    pause = Pause(cloud, repository.name)
    files = component("good", value("one"), pause.block) | reader("after-good", "good")
    files |= component("bad", value("one"), pause.block, script("exit 1", after="pause"))
    repository.push(files | component("after-bad", value("one"), depends_on=["bad"]))
    until("two builds to stand by", lambda: len(repository.builds()) == 4)
    early = repository.builds()[2:]
    assert sorted(job.target for job in repository.all_jobs()) == ["bad", "good"]
    for build in early:
        job = build["variables"]["WEIR_JOB"]
        assert ask_broker(cloud, build, job, "claim") == "not_yet"
        assert "refused" in ask_broker(cloud, build, job, {"credentials": "plan"})

    pause.release()
    repository.settle()
    assert repository.output("after-good") == "one"
    assert sorted(job.target for job in repository.all_jobs()) == ["after-good", "bad", "good"]
    ends = sorted(build["buildStatus"] for build in repository.builds()[2:])
    assert ends == ["STOPPED", "SUCCEEDED"]
    assert [alert.attributes["kind"] for alert in repository.alerts()] == ["target_failed"]


@pytest.mark.alone
@pytest.mark.repository
@pytest.mark.repository(host="codecommit")
def test_one_build_limit_holds_across_repositories(cloud, repositories):
    names = [f"app{number}" for number in range(MAX_BUILDS - 1)]
    files = {path: text for name in names for path, text in component(name, value(name)).items()}
    first, second = repositories
    held = hold(cloud, first, files, count=len(names)) + hold(cloud, second, files)
    for job in held:
        cloud.control("release_build", build=job.builds[0]["id"])
    for repository in repositories:
        repository.settle()
        assert [repository.output(name) for name in names] == names

    builds = first.builds() + second.builds()
    running = [
        sum(other["startTime"] <= build["startTime"] < other["endTime"] for other in builds)
        for build in builds
    ]
    assert max(running) == MAX_BUILDS
