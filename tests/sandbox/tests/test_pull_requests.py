import json
import time
from http.client import HTTPConnection
from types import SimpleNamespace

import jwt
import pytest
from botocore.exceptions import ClientError

from sandbox.deployment import Bound, key_pair
from sandbox.gateway.github import INSTALLATION
from sandbox.pull_request import PullRequest
from sandbox.repository import Repository


def propose(cloud, host, name, **options):
    """A pull request of two commits, whose base has moved on since."""
    cloud.create_repository(host, name)
    repository = Repository(SimpleNamespace(cloud=cloud), Bound(name, host))
    repository.push({"base": "1"})
    pull = PullRequest(repository, {"topic": "1"}, **options)
    pull.push({"topic": "2"})
    repository.push({"base": "2"})
    return pull


@pytest.fixture
def github(cloud, name):
    """Gives a function that calls paths below the repository with a token of those permissions."""
    private, public = key_pair()
    app = {"app_id": "7", "public_key": public, "webhook_url": cloud.endpoint}
    cloud.control("register_app", webhook_secret="s", **app)

    def send(token, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", cloud.port)
        headers |= {"Authorization": f"Bearer {token}", "User-Agent": "test"}
        connection.request(method, f"/_github/api/v3{path}", body and json.dumps(body), headers)
        response = connection.getresponse()
        response.json = json.loads(response.read() or "null")
        return response

    def sign_in(**permissions):
        claims = {"iss": "7", "iat": int(time.time()) - 60, "exp": int(time.time()) + 60}
        path = f"/app/installations/{INSTALLATION}/access_tokens"
        grant = send(
            jwt.encode(claims, private, "RS256"), "POST", path, {"permissions": permissions}
        )
        return lambda method, path, *body, **headers: send(
            grant.json["token"], method, f"/repos/acme/{name}{path}", *body, **headers
        )

    return sign_in


@pytest.mark.parametrize(
    ("method", "commits", "parents"), [("merge", 5, 2), ("squash", 3, 1), ("rebase", 4, 1)]
)
def test_each_kind_of_merge_makes_its_own_history(cloud, name, github, method, commits, parents):
    pull = propose(cloud, "github", name)
    pull.merge(method)
    git = pull.repository.git
    assert (git("show", "HEAD:base"), git("show", "HEAD:topic")) == ("2", "2")
    assert int(git("rev-list", "--count", "HEAD")) == commits
    assert len(git("log", "-1", "--format=%p").split()) == parents
    merged = github(pull_requests="read")("GET", "/pulls/1").json
    assert (merged["state"], merged["merge_commit_sha"]) == ("closed", git("rev-parse", "HEAD"))


def test_github_serves_a_forks_head_from_the_base_repository(cloud, name, github):
    pull = propose(cloud, "github", name, fork=True, by="stranger")
    pull.repository.git("fetch", "origin", "refs/pull/1/head")
    assert pull.repository.git("show", "FETCH_HEAD:topic") == "2"
    call = github(pull_requests="read")
    (listed,) = call("GET", "/pulls?state=open&base=main").json
    assert listed["head"]["repo"]["full_name"] == f"stranger/{name}"
    assert call("GET", "/pulls?base=other").json == []
    assert call("GET", "/collaborators/stranger/permission").json["permission"] == "none"


def test_github_limits_pages_and_caches_comments(cloud, name, github):
    pull = propose(cloud, "github", name)
    path, call = "/issues/1/comments", github(pull_requests="write")
    assert github(pull_requests="read")("POST", path, {"body": "x"}).status == 403
    assert github(contents="read")("GET", path).status == 403
    assert call("POST", path, {"body": "x" * 65_537}).status == 422
    made = call("POST", path, {"body": "x" * 65_536}).json
    assert (made["performed_via_github_app"]["id"], made["user"]["type"]) == (7, "Bot")

    pull.say("Second")
    first, second = (call("GET", f"{path}?per_page=1&page={number}") for number in (1, 2))
    assert "page=2" in first.getheader("link")
    assert (second.json[0]["body"], second.getheader("link")) == ("Second", None)
    known = {"If-None-Match": call("GET", path).getheader("etag")}
    assert call("GET", path, **known).status == 304
    assert call("PATCH", f"/issues/comments/{made['id']}", {"body": "Edited"}).status == 200
    assert call("GET", path, **known).json[0]["body"] == "Edited"


def test_github_fails_before_or_after_a_comment_is_made(cloud, name, github):
    pull = propose(cloud, "github", name)
    call = github(pull_requests="write")
    with cloud.fault("refuse-github", name, status=429):
        refused = call("POST", "/issues/1/comments", {"body": "Refused"})
    with cloud.fault("lose-answer", name, status=502):
        lost = call("POST", "/issues/1/comments", {"body": "Made"})
    assert (refused.status, refused.getheader("retry-after"), lost.status) == (429, "1", 502)
    assert pull.comment() == "Made"


def test_github_appends_annotations_fifty_at_a_time(cloud, name, github):
    pull = propose(cloud, "github", name)
    note = {"path": "a", "start_line": 1, "end_line": 1, "annotation_level": "failure"}

    def output(count, summary=""):
        notes = [note | {"message": "Wrong"}] * count
        return {"output": {"title": "Title", "summary": summary, "annotations": notes}}

    run, call = {"name": "Weir", "head_sha": pull.git("rev-parse", "HEAD")}, github(checks="write")
    assert github(pull_requests="write")("POST", "/check-runs", run).status == 403
    for wrong in (
        {"head_sha": "1" * 40},
        {"status": "completed"},
        output(51),
        output(0, "x" * 65_536),
    ):
        assert call("POST", "/check-runs", run | wrong).status == 422
    made = call("POST", "/check-runs", run | output(50)).json
    call("PATCH", f"/check-runs/{made['id']}", {"conclusion": "failure"} | output(1))
    assert (pull.check()["status"], len(pull.check()["annotations"])) == ("completed", 51)


def test_codecommit_guards_comments(cloud, name, session):
    pull = propose(cloud, "codecommit", name)
    author, other = (cloud.client("codecommit", session("codecommit:*")) for _ in range(2))
    before, after = pull.git("rev-parse", "HEAD~2", "HEAD").split()
    post = {"pullRequestId": str(pull.number), "repositoryName": name, "content": "x" * 10_240}
    post |= {"beforeCommitId": before, "afterCommitId": after, "clientRequestToken": name}

    for refusal, wrong in {
        "SizeLimitExceeded": {"content": "x" * 10_241},
        "AreSame": {"beforeCommitId": after},
        "CommitDoesNotExist": {"beforeCommitId": "1" * 40},
    }.items():
        with pytest.raises(ClientError, match=refusal):
            author.post_comment_for_pull_request(**post | wrong)
    with pytest.raises(ClientError, match="AccessDenied"):
        cloud.client("codecommit", session("codecommit:Get*")).post_comment_for_pull_request(**post)

    made = author.post_comment_for_pull_request(**post)["comment"]["commentId"]
    assert author.post_comment_for_pull_request(**post)["comment"]["commentId"] == made
    with pytest.raises(ClientError, match="IdempotencyParameterMismatch"):
        author.post_comment_for_pull_request(**post | {"content": "Other"})
    with pytest.raises(ClientError, match="NotCreatedByCaller"):
        other.update_comment(commentId=made, content="Theirs")
    author.update_comment(commentId=made, content="First")

    pull.say("Second")
    pages = other.get_paginator("get_comments_for_pull_request").paginate(
        pullRequestId=str(pull.number), PaginationConfig={"PageSize": 1}
    )
    texts = [page["commentsForPullRequestData"][0]["comments"][0]["content"] for page in pages]
    assert texts == ["First", "Second"]


def test_codecommit_announces_a_pull_requests_life_and_forgets_approvals(cloud, name, subscribe):
    kinds = ["CodeCommit Pull Request State Change", "CodeCommit Comment on Pull Request"]
    received = subscribe({"detail-type": kinds, "resources": [{"suffix": name}]})
    pull, codecommit = propose(cloud, "codecommit", name), cloud.client("codecommit")

    def approvals():
        read = codecommit.get_pull_request(pullRequestId=str(pull.number))["pullRequest"]
        revision = {field: read[field] for field in ("pullRequestId", "revisionId")}
        return len(codecommit.get_pull_request_approval_states(**revision)["approvals"])

    def still_open():
        listed = codecommit.list_pull_requests(repositoryName=name, pullRequestStatus="OPEN")
        return listed["pullRequestIds"]

    pull.act("review", approves=True, by="approver")
    assert (approvals(), still_open()) == (1, [str(pull.number)])
    pull.push({"topic": "3"})
    pull.say("Hello")
    pull.merge("squash")
    assert (approvals(), still_open()) == (0, [])
    assert [each["event"] for each in received()] == [
        "pullRequestCreated",
        "pullRequestSourceBranchUpdated",
        "pullRequestApprovalStateChanged",
        "pullRequestSourceBranchUpdated",
        "commentOnPullRequestCreated",
        "pullRequestMergeStatusUpdated",
    ]
