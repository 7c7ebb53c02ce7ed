"""GitHub's check runs."""

from collections import defaultdict

from sandbox.gateway import merging
from sandbox.gateway.github import GitHub
from sandbox.gateway.github_rest import REPOSITORY, GitHubError, validate
from sandbox.gateway.pulls import new_id
from sandbox.gateway.wire import Json, Request, Response, json_response

_STATUSES = "queued", "in_progress", "completed"
_CONCLUSIONS = "action_required cancelled failure neutral success skipped timed_out"


class GitHubChecks:
    def __init__(self, github: GitHub) -> None:
        # By repository, oldest first.
        self.runs: dict[str, list[Json]] = defaultdict(list)
        self._github = github
        github.routes |= {
            rf"POST /api/v3/repos/{REPOSITORY}/check-runs": self._create,
            rf"PATCH /api/v3/repos/{REPOSITORY}/check-runs/(\d+)": self._update,
        }

    def _create(self, request: Request, name: str) -> Response:
        repository = self._github.authorize(request, name, "checks", "write")
        commit = request.json.get("head_sha", "")
        validate(request.json.get("name"), "name is missing")
        validate(merging.has_commit(repository, commit), f"No commit found for SHA: {commit}")
        run: Json = {"id": new_id(), "head_sha": commit, "status": "queued", "conclusion": None}
        run |= {"annotations": [], "output": {}}
        _change(run, request.json)
        self.runs[name].append(run)
        return json_response(_describe(run), 201)

    def _update(self, request: Request, name: str, run_id: str) -> Response:
        self._github.authorize(request, name, "checks", "write")
        for run in self.runs[name]:
            if run["id"] == int(run_id):
                _change(run, request.json)
                return json_response(_describe(run))
        raise GitHubError(404, "Not Found")


def _describe(run: Json) -> Json:
    return {field: value for field, value in run.items() if field != "annotations"}


def _change(run: Json, fields: Json) -> None:
    validate(None not in fields.values(), "nil is not a string")
    validate(fields.get("status", "queued") in _STATUSES, "status is not known")
    if "conclusion" in fields or fields.get("status") == "completed":
        validate(fields.get("conclusion") in _CONCLUSIONS.split(), "conclusion is not known")
        fields = fields | {"status": "completed"}
    elif run["conclusion"]:
        # A run keeps its conclusion, so showing progress again takes a new run.
        fields = fields | {"status": "completed"}
    if "output" in fields:
        _validate_output(fields["output"])
        run["annotations"] += fields["output"].pop("annotations", [])
    kept = "name", "status", "conclusion", "output", "details_url", "external_id"
    run |= {field: fields[field] for field in kept if field in fields}


def _validate_output(output: Json) -> None:
    validate(all(isinstance(output.get(each), str) for each in ("title", "summary")), "no summary")
    for field in ("summary", "text"):
        validate(len(output.get(field, "").encode()) <= 65_535, f"{field} is too long")
    annotations = output.get("annotations", [])
    validate(len(annotations) <= 50, "No more than 50 annotations are allowed")
    for each in annotations:
        validate(each.get("path") and each.get("message"), "an annotation is incomplete")
        validate(1 <= each.get("start_line", 0) <= each.get("end_line", 0), "lines are not valid")
        validate(each.get("annotation_level") in ("notice", "warning", "failure"), "no such level")
        validate(len(each.get("title", "")) <= 255, "an annotation's title is too long")
        validate(len(each["message"].encode()) <= 65_536, "an annotation's message is too long")
