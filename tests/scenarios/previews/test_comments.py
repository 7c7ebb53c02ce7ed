"""One valid comment, whatever the plan holds and however the host behaves."""

import json
import re

from sandbox.pull_request import PullRequest
from sandbox.waiting import until
from scenarios.components import component, value
from scenarios.previews.support import BASE, FAILED, on_both_hosts
from scenarios.records import records

MARKER = "[//]: # (weir:weir)"


def prose(comment):
    """What is left for Markdown to interpret, by CommonMark's rules for fences and code spans."""
    unfenced = re.sub(r"(?ms)^(`{3,})[^`\n]*\n.*?^\1`*$", "", comment)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", unfenced)


@on_both_hosts()
def test_a_huge_change_gives_one_whole_comment_with_its_destroys_first(repository, host):
    def fixed(text):
        return f'resource "terraform_data" "fixed" {{\n  triggers_replace = "{text}"\n}}\n'

    repository.deploy(component("z", value("one"), fixed("one")))
    many = 'resource "terraform_data" "many" {\n  count = 5000\n  input = count.index\n}\n'
    # The second target's file sorts after every file that a host would list.
    notes = {f"notes/{number}.md": str(number) for number in range(4000)}
    pull = PullRequest(repository, component("many", many) | notes | {"z/main.tf": fixed("two")})
    comment = pull.previewed("Plan: 1 to destroy, 1 to replace, 5000 to create")

    order = [
        "- replace `terraform_data.fixed` in `z`, forced by `triggers_replace`",
        "| `many` | 5000 to create |",
        "+ create terraform_data.many[",
        " more.",
        "**Next:**",
    ]
    assert sorted(order, key=comment.index) == order
    assert "`" not in prose(comment)
    assert comment.count("<details>") == comment.count("</details>")
    if host == "github":
        assert pull.check()["conclusion"] == "success"


@on_both_hosts()
def test_no_refusal_or_lost_answer_doubles_the_comment(cloud, repository, host):
    if host == "github":
        point, create = "refuse-github", f"POST /api/v3/repos/acme/{repository.name}/issues/"
    else:
        point = create = "codecommit:PostCommentForPullRequest"

    def hint_until(what, probe):
        """The timer is off, so each retry needs a hint."""
        until(what, lambda: probe() or pull.act("redeliver"))

    repository.deploy(BASE)
    pull = PullRequest(repository, {"README.md": "It has no comment until it is asked."})
    pull.say(f"{MARKER}\n\nA person wrote this.")
    # Weir's comment will be on the second page.
    with cloud.fault("drop-webhook" if host == "github" else "drop-event", repository.name):
        for _ in range(100):
            pull.say("Looks good.")

    refused = {"point": point, "contains": [create if host == "github" else repository.name]}
    codes = {403: "AccessDeniedException", 429: "ThrottlingException", 503: "ServiceUnavailable"}
    faults = [
        cloud.control("add_fault", times=1, status=status, code=code, **refused)
        for status, code in codes.items()
    ]
    with cloud.fault("lose-answer", create, repository.name, status=502) as lost:
        pull.say("weir help")
        hint_until("an answer to be lost", lambda: cloud.control("strikes", fault=lost))
    assert [cloud.control("strikes", fault=fault) for fault in faults] == [1, 1, 1]

    pull.say("weir aprove")
    hint_until("the next reply", lambda: "not one of the commands" in pull.comment())
    (comment,) = pull.comments()
    assert "| `weir plan" in comment["versions"][0]
    assert len(pull.act("read")["comments"][0]["versions"]) == 1

    pull.act("delete_comment", comment=comment["id"])
    pull.say("weir retry")
    hint_until("a new comment", lambda: "`weir retry` from" in pull.comment())


@on_both_hosts()
def test_secrets_appear_nowhere_and_names_stay_text(cloud, deployment, repository, host, tmp_path):
    secret, unmarked = (f"{word}-{repository.name[::-1]}" for word in ("hunter2", "token"))
    hostile = "`@octocat <img src=x> [link](https://example.com) | **bold** ```"
    declared = f"""
variable "password" {{
  default   = "{secret}"
  sensitive = true
}}

locals {{
  bare = nonsensitive(var.password)
}}
"""
    planted = f"""
resource "terraform_data" "keyed" {{
  for_each = toset([local.bare, {json.dumps(hostile)}])
  input    = [var.password, "copied ${{local.bare}}", each.key]
}}

resource "terraform_data" "computed" {{
  for_each = toset([strrev("{unmarked[::-1]}")])
  input    = each.key
}}

check "login" {{
  assert {{
    condition     = local.bare == ""
    error_message = "Warned of ${{local.bare}} by {hostile}"
  }}
}}
"""
    failing = f"""
resource "terraform_data" "guarded" {{
  lifecycle {{
    precondition {{
      condition     = local.bare == ""
      error_message = "Refused ${{local.bare}} for {hostile}"
    }}
  }}
}}
"""
    # Terraform copies an input to an output that it does not mark as sensitive.
    copied = 'resource "terraform_data" "copied" {\n  input = var.password\n}\n'
    repository.deploy(component("plans", declared, copied))
    files = component("plans", declared, copied.replace("var.password", "1"), planted)
    files |= component("fails", failing)
    files |= {"fails/variables.tf": declared} | component("@octocat <b>|", value("one"))
    pull = PullRequest(repository, files, title=hostile)
    comment = pull.previewed(FAILED, "Refused ", "Warned of ", "(not in the source)")
    assert hostile in comment
    assert re.findall(r"@octocat|<img|<b>|example\.com|\*\*bold", prose(comment)) == []

    assert pull.ask("weir retry") == "done"
    until("a second try", lambda: pull.jobs()[3:])
    pull.previewed(FAILED)
    assert [job.target for job in pull.jobs()[3:]] == ["fails"]

    report = tmp_path / "report.html"
    opened = repository.weir("open", "--pull", str(pull.number), "--output", str(report))
    assert opened.returncode == 0, opened.stderr
    assert "terraform_data.keyed" in report.read_text()
    assert "<img src=x>" not in report.read_text()
    key = re.search(r"prefix=(reports/\S+\.html)", comment)[1]
    s3, store = cloud.client("s3"), deployment.weir["store_bucket"]
    assert s3.head_object(Bucket=store, Key=key)["ContentType"].startswith("text/html")

    places = records(deployment, repository, "ledgers", "jobs", "reports")
    places |= {"comment": json.dumps(pull.comments()), "report": report.read_text()}
    if host == "github":
        places["checks"] = json.dumps(cloud.control("check_runs", repository=repository.name))
        notes = pull.check()["annotations"]
        errors = [each for each in notes if each["annotation_level"] == "failure"]
        assert [(each["path"], each["start_line"]) for each in errors] == [("fails/main.tf", 5)]
    assert [place for place, text in places.items() if secret in text] == []
    # Nothing marks this one, so only the report, which is behind IAM, may show it.
    showing = {place.partition("/")[0] for place, text in places.items() if unmarked in text}
    assert showing == {"report", "reports"}
