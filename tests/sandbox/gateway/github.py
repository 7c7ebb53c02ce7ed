"""The part of GitHub that an App uses, at the paths of Enterprise Server."""

import hmac
import json
import logging
import re
import secrets
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import jwt

from sandbox.gateway import git
from sandbox.gateway.faults import Faults
from sandbox.gateway.wire import Json, Request, Response, json_response, post
from sandbox.layout import DEVELOPER, GITHUB_OWNER, Layout

INSTALLATION = 4242
_APP_PERMISSIONS = {"contents": "read", "metadata": "read"}
_REPOSITORY = rf"{GITHUB_OWNER}/(\w[\w.-]*?)"


@dataclass(frozen=True)
class App:
    app_id: str
    public_key: str
    webhook_url: str
    webhook_secret: str


@dataclass(frozen=True)
class _Token:
    repositories: list[str] | None
    permissions: dict[str, str]
    expires: float


@dataclass
class _GitHubError(Exception):
    status: int
    message: str


def send_webhook(port: int, url: str, secret: str, event: str, body: bytes, form: bool) -> int:
    """Delivers `body` to a function URL, signed with `secret`, and returns the status."""
    if form:
        body = urlencode({"payload": body}).encode()
    headers = {
        "Host": urlsplit(url).netloc,
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
    }
    return post(port, "/", body, headers).status


class GitHub:
    def __init__(self, layout: Layout, faults: Faults) -> None:
        self.app: App | None = None
        self._layout = layout
        self._faults = faults
        self._tokens: dict[str, _Token] = {}

    def handle(self, request: Request) -> Response:
        routes: dict[str, Callable[..., Response]] = {
            rf"GET /api/v3/repos/{_REPOSITORY}/installation": self._installation,
            rf"POST /api/v3/app/installations/{INSTALLATION}/access_tokens": self._access_token,
            rf"GET /api/v3/repos/{_REPOSITORY}": self._repository,
            rf"GET /api/v3/repos/{_REPOSITORY}/git/ref/heads/(.+)": self._branch,
            rf"\w+ /{_REPOSITORY}\.git/(info/refs|git-upload-pack|git-receive-pack)": self._git,
        }
        line = f"{request.method} {request.path.removeprefix('/_github')}"
        try:
            if "user-agent" not in request.headers:
                raise _GitHubError(403, "Please make sure your request has a User-Agent header")
            for pattern, handler in routes.items():
                if found := re.fullmatch(pattern, line):
                    return handler(request, *found.groups())
            raise _GitHubError(404, "Not Found")
        except _GitHubError as error:
            return json_response({"message": error.message}, error.status)

    def _installation(self, request: Request, name: str) -> Response:
        self._verify_app(request)
        self._find(name)
        return json_response({"id": INSTALLATION, "permissions": _APP_PERMISSIONS})

    def _access_token(self, request: Request) -> Response:
        self._verify_app(request)
        names = request.json.get("repositories")
        permissions = request.json.get("permissions", _APP_PERMISSIONS)
        if not permissions.items() <= _APP_PERMISSIONS.items():
            raise _GitHubError(422, "The permissions requested are not granted.")
        if not all(self._layout.bare_repository("github", name).is_dir() for name in names or []):
            raise _GitHubError(422, "A repository does not exist or is not accessible.")
        token = "ghs_" + ".".join(secrets.token_urlsafe(128) for _ in range(3))
        self._tokens[token] = _Token(names, permissions, time.time() + 3600)
        expires = datetime.fromtimestamp(self._tokens[token].expires, UTC)
        answer = {"token": token, "expires_at": f"{expires:%Y-%m-%dT%H:%M:%SZ}"}
        return json_response(answer | {"permissions": permissions}, 201)

    def _repository(self, request: Request, name: str) -> Response:
        self._open(_bearer(request), name)
        return json_response(self._describe(name))

    def _branch(self, request: Request, name: str, branch: str) -> Response:
        branches = git.branches(self._open(_bearer(request), name, "contents"))
        if not branches:
            raise _GitHubError(409, "Git Repository is empty.")
        if branch not in branches:
            raise _GitHubError(404, "Not Found")
        commit = {"type": "commit", "sha": branches[branch]}
        return json_response({"ref": f"refs/heads/{branch}", "object": commit})

    def _git(self, request: Request, name: str, tail: str) -> Response:
        user, password = request.basic_credentials()
        if (user, password) == DEVELOPER:
            repository = self._find(name)
        elif user == "x-access-token" and not git.is_push(request):
            repository = self._open(password, name, "contents")
        else:
            return git.SIGN_IN
        return git.serve(request, repository, tail, lambda update: self._announce(name, update))

    def _announce(self, name: str, update: git.Update) -> None:
        push = {
            "ref": f"refs/heads/{update.branch}",
            "before": update.before or "0" * 40,
            "after": update.after or "0" * 40,
            "created": update.before is None,
            "deleted": update.after is None,
            "repository": self._describe(name),
            "sender": {"login": DEVELOPER[0]},
            "installation": {"id": INSTALLATION},
        }
        body = json.dumps(push).encode()
        if self.app and not self._faults.strike("drop-webhook", body):
            url, secret = self.app.webhook_url, self.app.webhook_secret
            status = send_webhook(self._layout.port, url, secret, "push", body, form=False)
            logging.info("The webhook for %s got %s", name, status)

    def _describe(self, name: str) -> Json:
        return {
            "name": name,
            "full_name": f"{GITHUB_OWNER}/{name}",
            "default_branch": "main",
            "clone_url": self._layout.clone_url("github", name),
            "html_url": self._layout.clone_url("github", name).removesuffix(".git"),
        }

    def _verify_app(self, request: Request) -> None:
        if self.app is None:
            raise _GitHubError(401, "Integration not found")
        try:
            claims = jwt.decode(
                _bearer(request),
                self.app.public_key,
                algorithms=["RS256"],
                options={"require": ["exp", "iat", "iss"]},
            )
        except jwt.InvalidTokenError as error:
            raise _GitHubError(401, f"A JSON web token could not be decoded: {error}") from error
        if str(claims["iss"]) != self.app.app_id or claims["exp"] > time.time() + 600:
            raise _GitHubError(401, "The issuer is unknown, or 'exp' is too far in the future.")

    def _open(self, token: str, name: str, permission: str | None = None) -> Path:
        grant = self._tokens.get(token)
        if grant is None or grant.expires < time.time():
            raise _GitHubError(401, "Bad credentials")
        if grant.repositories is not None and name not in grant.repositories:
            raise _GitHubError(404, "Not Found")
        if permission and permission not in grant.permissions:
            raise _GitHubError(403, "Resource not accessible by integration")
        return self._find(name)

    def _find(self, name: str) -> Path:
        repository = self._layout.bare_repository("github", name)
        if not repository.is_dir():
            raise _GitHubError(404, "Not Found")
        return repository


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").partition(" ")[2]
