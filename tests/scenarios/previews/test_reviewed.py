"""What was reviewed is what applies."""

import pytest

from sandbox.pull_request import PullRequest
from sandbox.waiting import until
from scenarios.components import Outside, component, reader, value
from scenarios.previews.support import (
    BASE,
    DEPLOYED,
    PLANNED,
    WAITING,
    await_stop,
    next_command,
    on_both_hosts,
    open_held,
    principal,
    state_versions,
    wait_reasons,
)


@on_both_hosts(approval="reviewed")
def test_each_kind_of_merge_applies_its_preview_in_one_build(deployment, repository, host):
    repository.deploy(BASE)
    pull = PullRequest(repository, component("app", value("draft")))
    pull.previewed(PLANNED, "1 to create", '"draft"')
    pull.push({"app/main.tf": value("merge")})
    comment = pull.previewed(PLANNED, '"merge"')
    assert comment.startswith("[//]: # (weir:weir)\n")
    assert "draft" not in comment
    assert state_versions(deployment, repository) == set()

    for method in ("merge", "squash", "rebase"):
        if method != "merge":
            pull = PullRequest(repository, {"app/main.tf": value(method)}, method)
            pull.previewed(PLANNED, "1 to update", f'"{repository.output("app")}" -> "{method}"')
        if host == "github":
            assert pull.check()["conclusion"] == "success"
        # Unrelated work lands first, except before a fast-forward.
        if (host, method) != ("codecommit", "rebase"):
            repository.deploy({"README.md": method})
        assert pull.deploy(method) == ["app"]
        assert repository.output("app") == method
        assert repository.events("Target Applied")[-1]["job"]["review"]["pull"] == pull.number
        pull.shows(DEPLOYED, "| applied |")

    assert len(repository.builds()) == 4 + 3
    assert (wait_reasons(repository), repository.alerts()) == ([], [])


@on_both_hosts(approval="reviewed")
def test_a_plan_that_differs_waits_for_an_approver_who_names_it(cloud, repository, host):
    outside = Outside(cloud, repository)
    outside.set("as previewed")
    repository.deploy(BASE)
    size = value("${length(data.terraform_remote_state.outside.outputs.text)}", "size")
    pull = PullRequest(repository, component("app", outside.blocks, size))
    pull.previewed(PLANNED)
    assert "before the merge" in pull.ask("weir approve --plan 1", "approver")

    outside.set("changed since")
    pull.deploy()
    difference = "`terraform_data.size`: create, with other values of `input`"
    approve = next_command(pull.shows(WAITING, "differs from its preview", difference))
    assert wait_reasons(repository) == ["differs"]
    (alert,) = repository.alerts()
    assert f"reports/{repository.name}/" in alert.message

    assert "must name what it decides" in pull.ask("weir approve", "approver")
    assert "not among the approvers" in pull.ask(approve, "bystander")
    assert "no longer open" in pull.ask("weir plan")
    assert pull.ask(approve.replace("approve", "reject"), "approver") == "done"
    pull.shows(f"rejected by `{principal(host, 'approver')}`")

    assert pull.ask("weir retry a*", "approver") == "done"
    fresh = next_command(pull.shows(WAITING))
    assert "no longer the ones that wait" in pull.ask(approve, "approver")
    assert repository.state("app") == {}

    pull.say(fresh, "approver")
    pull.shows(DEPLOYED, f"approved by `{principal(host, 'approver')}`")
    assert repository.output("app") == "changed since"
    (applied,) = until("the event", lambda: repository.events("Target Applied"))
    assert applied["job"]["approver"] == principal(host, "approver")


@on_both_hosts(approval="reviewed")
def test_a_merge_before_the_preview_finished_waits_whatever_it_asks_for(repository, host):
    repository.deploy(BASE)
    pull, build = open_held(repository, component("app", value("one"), approval="auto"))
    assert pull.deploy() == ["app"]
    await_stop(repository, build)
    pull.shows(WAITING, "no pull request previewed this plan")
    assert (wait_reasons(repository), repository.state("app")) == (["no_preview"], {})


@on_both_hosts(approval="reviewed", required_reviews=1, self_approval=False)
def test_only_an_approvers_review_of_the_merged_commit_counts(repository, host):
    repository.deploy(BASE)
    own = PullRequest(repository, component("app", value("own")), "own", by="approver")
    own.previewed(PLANNED)
    own.act("review", approves=True, by="bystander")
    own.deploy()
    approve = next_command(own.shows(WAITING, "0 of the 1 reviews"))
    assert "does not let authors approve" in own.ask(approve, "approver")

    stale = PullRequest(repository, {"app/main.tf": value("stale")}, "stale")
    stale.act("review", approves=True, by="approver")
    stale.push({"README.md": "Pushed after the review."})
    stale.previewed(PLANNED)
    stale.deploy()
    assert (wait_reasons(repository), repository.state("app")) == (["too_few_reviews"] * 2, {})

    sound = PullRequest(repository, {"app/main.tf": value("sound")}, "sound")
    sound.previewed(PLANNED)
    sound.act("review", approves=True, by="approver")
    assert sound.deploy() == ["app"]
    assert repository.output("app") == "sound"
    review = repository.events("Target Applied")[0]["job"]["review"]
    assert review["reviewers"] == [principal(host, "approver")]


@pytest.mark.repository(approval="reviewed")
def test_a_reader_of_a_changing_value_is_planned_only_after_its_upstream_applies(repository):
    repository.deploy(BASE)
    # First both are new; then the reader's own files are untouched.
    for text, more in {"one": reader("app", "network"), "two": {}}.items():
        pull = PullRequest(repository, component("network", value(text)) | more, text)
        pull.previewed(PLANNED, "| `app` | planned only after `network` applies", "t0 --> t1")
        assert [job.target for job in pull.jobs()] == ["network"]

        assert pull.deploy() == ["network", "app"]
        pull.say(next_command(pull.shows(WAITING, "`app` waits: no pull request")), "approver")
        pull.shows("Deployed 2 targets")
        assert repository.output("app") == text
