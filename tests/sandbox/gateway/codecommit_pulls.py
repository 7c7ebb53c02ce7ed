"""CodeCommit's pull requests, their comments and approvals, and their events."""

import hashlib
import threading
import time

from sandbox.gateway import emulator, git, merging
from sandbox.gateway.codecommit import CodeCommit, repository_arn, repository_id
from sandbox.gateway.emulator import Call
from sandbox.gateway.events import Events
from sandbox.gateway.pulls import Comment, Pull
from sandbox.gateway.wire import AwsError, Json
from sandbox.layout import ACCOUNT

_EVENTS = {
    "opened": "pullRequestCreated",
    "synchronize": "pullRequestSourceBranchUpdated",
    "closed": "pullRequestStatusChanged",
    "reviewed": "pullRequestApprovalStateChanged",
}
_MERGE_OPTIONS = {
    "merge": "THREE_WAY_MERGE",
    "squash": "SQUASH_MERGE",
    "rebase": "FAST_FORWARD_MERGE",
}


class CodeCommitPulls:
    def __init__(self, codecommit: CodeCommit, events: Events) -> None:
        self.pulls: list[Pull] = []
        self.calls = {
            "codecommit:GetPullRequest": self._get,
            "codecommit:ListPullRequests": self._list,
            "codecommit:GetPullRequestApprovalStates": self._approvals,
            "codecommit:GetCommentsForPullRequest": self._comments,
            "codecommit:PostCommentForPullRequest": self._post_comment,
            "codecommit:UpdateComment": self._update_comment,
        }
        self._codecommit = codecommit
        self._events = events
        self._posts: dict[str, tuple[Json, Comment]] = {}
        self._posting = threading.Lock()

    def announce_push(self, name: str, update: git.Update) -> None:
        self._codecommit.announce(name, update)

    def announce(self, pull: Pull, action: str, by: str, **extra: object) -> None:
        detail = {
            "event": "pullRequestMergeStatusUpdated" if pull.merge else _EVENTS[action],
            "pullRequestId": str(pull.number),
            "repositoryNames": [pull.repository],
            "title": pull.title,
            "author": _arn(pull.author),
            "callerUserArn": _arn(by),
            "revisionId": pull.revisions[-1],
            "pullRequestStatus": "Open" if pull.is_open else "Closed",
            "isMerged": str(pull.merge is not None),
            "creationDate": time.strftime("%a %b %d %H:%M:%S UTC %Y", time.gmtime(pull.created)),
            **_references(pull),
        }
        if action == "reviewed":
            detail["approvalStatus"] = "APPROVE" if pull.reviews[-1].approves else "REVOKE"
        self._emit(pull, "CodeCommit Pull Request State Change", detail)

    def announce_comment(self, pull: Pull, comment: Comment, action: str) -> None:
        if action == "deleted":
            return
        detail = {
            "event": f"commentOnPullRequest{'Created' if action == 'created' else 'Updated'}",
            "repositoryId": repository_id(pull.repository),
            "commentId": _comment_id(comment),
            "callerUserArn": _arn(comment.author),
            **_place(pull, comment),
        }
        self._emit(pull, "CodeCommit Comment on Pull Request", detail)

    def announce_group(self, pull: Pull, branch: str, commit: str, action: str) -> None:
        raise ValueError("CodeCommit has no merge queue.")

    def _emit(self, pull: Pull, kind: str, detail: Json) -> None:
        self._events.emit("aws.codecommit", kind, repository_arn(pull.repository), detail)

    def _get(self, call: Call) -> Json:
        pull = self._find(call)
        merged: Json = {"isMerged": pull.merge is not None}
        if merge := pull.merge:
            merged |= {"mergedBy": _arn(merge.by), "mergeOption": _MERGE_OPTIONS[merge.method]}
            merged |= {"mergeCommitId": merge.commit} if merge.method != "rebase" else {}
        target = {"repositoryName": pull.repository, "mergeBase": pull.merge_base}
        described = {
            "pullRequestId": str(pull.number),
            "title": pull.title,
            "authorArn": _arn(pull.author),
            "creationDate": round(pull.created, 3),
            "lastActivityDate": round(pull.updated, 3),
            "pullRequestStatus": _status(pull),
            "revisionId": pull.revisions[-1],
            "pullRequestTargets": [target | _references(pull) | {"mergeMetadata": merged}],
            "approvalRules": [],
        }
        return {"pullRequest": described}

    def _list(self, call: Call) -> Json:
        request = call.request.json
        name, status = request["repositoryName"], request.get("pullRequestStatus")
        emulator.authorize(call.caller, call.action, repository_arn(name))
        self._codecommit.find(name)
        ids = [
            str(pull.number)
            for pull in reversed(self.pulls)
            if pull.repository == name and status in (None, _status(pull))
        ]
        return _page(request, "pullRequestIds", ids, most=1000)

    def _approvals(self, call: Call) -> Json:
        pull, revision = self._find(call), call.request.json.get("revisionId")
        _require(revision in pull.revisions, "InvalidRevisionId")
        latest = {each.author: each.approves for each in pull.reviews if each.revision == revision}
        approvers = (_arn(author) for author, approves in latest.items() if approves)
        return {"approvals": [{"userArn": arn, "approvalState": "APPROVE"} for arn in approvers]}

    def _comments(self, call: Call) -> Json:
        pull, request = self._find(call), call.request.json
        commits = request.get("beforeCommitId"), request.get("afterCommitId")
        if "repositoryName" in request:
            _require(all(commits), "CommitIdRequired")
        else:
            _require(not any(commits), "RepositoryNameRequired")
        threads = [
            _place(pull, comment) | {"comments": [_describe(comment)]}
            for comment in pull.comments
            if commits in ((None, None), comment.commits)
        ]
        return _page(request, "commentsForPullRequestData", threads, most=500)

    def _post_comment(self, call: Call) -> Json:
        pull, request = self._find(call), call.request.json
        name, token = request["repositoryName"], request.get("clientRequestToken", "")
        commits = request["beforeCommitId"], request["afterCommitId"]
        _require(name == pull.repository, "RepositoryNotAssociatedWithPullRequest")
        _require(commits[0] != commits[1], "BeforeCommitIdAndAfterCommitIdAreSame")
        for commit in commits:
            _require(merging.has_commit(self._codecommit.find(name), commit), "CommitDoesNotExist")
        _require(token, "ClientRequestTokenRequired")
        with self._posting:
            is_new = token not in self._posts
            if is_new:
                comment = pull.add_comment(call.caller.arn, _content(request))
                comment.commits, comment.token = commits, token
                self._posts[token] = request, comment
        first, comment = self._posts[token]
        _require(first == request, "IdempotencyParameterMismatch")
        if is_new:
            self.announce_comment(pull, comment, "created")
        return _place(pull, comment) | {"comment": _describe(comment)}

    def _update_comment(self, call: Call) -> Json:
        for pull in self.pulls:
            for comment in pull.comments:
                if _comment_id(comment) == call.request.json["commentId"]:
                    emulator.authorize(call.caller, call.action, repository_arn(pull.repository))
                    _require(comment.author == call.caller.arn, "CommentNotCreatedByCaller")
                    _require(not comment.deleted, "CommentDeleted")
                    comment.edit(_content(call.request.json))
                    self.announce_comment(pull, comment, "edited")
                    return {"comment": _describe(comment)}
        raise _refusal("CommentDoesNotExist")

    def _find(self, call: Call) -> Pull:
        for pull in self.pulls:
            if str(pull.number) == call.request.json["pullRequestId"]:
                emulator.authorize(call.caller, call.action, repository_arn(pull.repository))
                return pull
        raise _refusal("PullRequestDoesNotExist")


def _refusal(name: str) -> AwsError:
    return AwsError(400, f"{name}Exception", f"The request was refused: {name}.")


def _require(holds: object, refusal: str) -> None:
    if not holds:
        raise _refusal(refusal)


def _page[T](request: Json, field: str, items: list[T], most: int) -> Json:
    size, token = request.get("maxResults", 100), request.get("nextToken", "0")
    _require(1 <= size <= most, "InvalidMaxResults")
    _require(token.isdigit(), "InvalidContinuationToken")
    end = int(token) + size
    return {field: items[int(token) : end]} | ({"nextToken": str(end)} if end < len(items) else {})


def _content(request: Json) -> str:
    content: str = request.get("content", "")
    _require(content, "CommentContentRequired")
    _require(len(content) <= 10_240, "CommentContentSizeLimitExceeded")
    return content


def _arn(author: str) -> str:
    """People are IAM users."""
    return author if author.startswith("arn:") else f"arn:aws:iam::{ACCOUNT}:user/{author}"


def _status(pull: Pull) -> str:
    return "OPEN" if pull.is_open else "CLOSED"


def _references(pull: Pull) -> Json:
    return {
        "sourceReference": f"refs/heads/{pull.branch}",
        "destinationReference": f"refs/heads/{pull.base}",
        "sourceCommit": pull.head_commit,
        "destinationCommit": pull.base_commit,
    }


def _place(pull: Pull, comment: Comment) -> Json:
    return {
        "pullRequestId": str(pull.number),
        "repositoryName": pull.repository,
        "beforeCommitId": comment.commits[0],
        "afterCommitId": comment.commits[1],
    }


def _comment_id(comment: Comment) -> str:
    """Opaque, and in no order."""
    return hashlib.sha256(str(comment.id).encode()).hexdigest()


def _describe(comment: Comment) -> Json:
    described = {
        "commentId": _comment_id(comment),
        "content": "" if comment.deleted else comment.versions[-1],
        "authorArn": _arn(comment.author),
        "creationDate": round(comment.created, 3),
        "lastModifiedDate": round(comment.updated, 3),
        "deleted": comment.deleted,
    }
    return described | ({"clientRequestToken": comment.token} if comment.token else {})
