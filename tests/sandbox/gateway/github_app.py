"""The GitHub App: its making from a manifest, its installation, its JWT and its webhook."""

import hmac
import json
import logging
import re
import secrets
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt

from sandbox.deployment import key_pair
from sandbox.gateway.github_rest import GitHubError, bearer, iso, page, user, validate
from sandbox.gateway.pulls import new_id
from sandbox.gateway.wire import Json, Request, Response, json_response, post
from sandbox.layout import DEVELOPER, GITHUB_OWNER, Layout

INSTALLATION = 4242
# Each event, with the permission that subscribing to it takes.
_EVENTS = {
    "issue_comment": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "push": "contents",
}
# Those of an App that was made by hand, as the manual says.
_PERMISSIONS = dict.fromkeys(["contents", "issues", "merge_queues", "metadata"], "read") | {
    "checks": "write",
    "pull_requests": "write",
}
_CODE_SECONDS = 3600
_MAX_NAME = 34


@dataclass
class App:
    app_id: str
    public_key: str
    # `None` while the webhook is off.
    webhook_url: str | None
    webhook_secret: str | None
    slug: str = "weir"
    owner: str = GITHUB_OWNER
    public: bool = False
    permissions: dict[str, str] = field(default_factory=_PERMISSIONS.copy)
    events: list[str] = field(default_factory=lambda: list(_EVENTS))
    # What its installation has accepted, and is on. `None` stands for every repository.
    accepted: dict[str, str] = field(default_factory=_PERMISSIONS.copy)
    repositories: list[str] | None = None
    suspended: bool = False
    deliveries: list[Json] = field(default_factory=list)

    def is_on(self, repository: str) -> bool:
        return self.repositories is None or repository in self.repositories


def signature(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


def send_webhook(port: int, url: str, secret: str, event: str, body: bytes, form: bool) -> int:
    """Delivers `body` to a function URL, signed with `secret`, and returns the status."""
    if form:
        body = urlencode({"payload": body}).encode()
    headers = {
        "Host": urlsplit(url).netloc,
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": signature(secret, body),
    }
    return post(port, "/", body, headers).status


class Apps:
    """One App serves at a time: the last that was registered, or whose secrets were fetched."""

    def __init__(self, layout: Layout) -> None:
        self.current: App | None = None
        self._layout = layout
        self._site = f"{layout.endpoint}/_github"
        self._codes: dict[str, tuple[App, str, float]] = {}
        self.routes: dict[str, Callable[..., Response]] = {
            rf"POST (?:/organizations/({GITHUB_OWNER}))?/settings/apps/new": self._create,
            r"POST /github-apps/([\w-]+)/installations/new": self._install,
            r"POST /api/v3/app-manifests/(\w+)/conversions": self._convert,
            rf"GET /api/v3/users/({GITHUB_OWNER}|{DEVELOPER[0]})": self._user,
            r"GET /api/v3/app": lambda request: json_response(self._describe(self.verify(request))),
            r"GET /api/v3/app/hook/config": self._hook,
            r"GET /api/v3/app/hook/deliveries": self._deliveries,
        }

    def change(self, fields: Json) -> Json:
        before = {name: getattr(self.current, name) for name in fields}
        vars(self.current).update(fields)
        return before

    def verify(self, request: Request) -> App:
        app = self.current
        if app is None:
            raise GitHubError(401, "Integration not found")
        try:
            claims = jwt.decode(
                bearer(request),
                app.public_key,
                algorithms=["RS256"],
                options={"require": ["exp", "iat", "iss"]},
            )
        except jwt.InvalidTokenError as error:
            raise GitHubError(401, f"A JSON web token could not be decoded: {error}") from error
        if str(claims["iss"]) != app.app_id or claims["exp"] > time.time() + 600:
            raise GitHubError(401, "The issuer is unknown, or 'exp' is too far in the future.")
        return app

    def installation(self, app: App) -> Json:
        settings = f"{self._site}/organizations/{GITHUB_OWNER}/settings"
        return {
            "id": INSTALLATION,
            "html_url": f"{settings}/installations/{INSTALLATION}",
            "permissions": app.accepted,
            "suspended_at": iso(time.time()) if app.suspended else None,
        }

    def deliver(self, repository: str, event: str, body: bytes) -> None:
        app = self.current
        if app and app.is_on(repository) and event in app.events and not app.suspended:
            logging.info("The webhook for %s got %s", repository, self._send(app, event, body))

    def _send(self, app: App, event: str, body: bytes) -> int | None:
        if not (app.webhook_url and app.webhook_secret):
            return None
        port = self._layout.port
        status = send_webhook(port, app.webhook_url, app.webhook_secret, event, body, form=False)
        delivery = {"id": new_id(), "event": event, "status_code": status, "redelivery": False}
        app.deliveries.insert(0, delivery | {"delivered_at": iso(time.time())})
        return status

    def _create(self, request: Request, organization: str | None) -> Response:
        """GitHub's form, and the press of its button, by the developer."""
        manifest = json.loads(request.parameter("manifest") or "{}")
        hook, events = manifest.get("hook_attributes", {}), manifest.get("default_events", [])
        permissions = manifest.get("default_permissions", {})
        validate(manifest.get("url") and manifest.get("redirect_url"), "A url wasn't supplied")
        validate(0 < len(manifest["name"]) <= _MAX_NAME, "Name is too long")
        validate(set(hook) <= {"url", "active"}, "A key of hook_attributes is not permitted")
        validate(hook.get("url") or not events, "Hook url cannot be blank")
        supported = all(_EVENTS.get(event) in permissions for event in events)
        validate(supported, "Default events are not supported by permissions")

        private_key, public_key = key_pair()
        app = App(
            str(new_id()),
            public_key,
            hook.get("url") if hook.get("active", True) else None,
            secrets.token_hex(20) if hook else None,
            slug=re.sub(r"\W+", "-", manifest["name"].lower()),
            owner=organization or DEVELOPER[0],
            public=manifest.get("public", False),
            permissions=permissions | {"metadata": "read"},
            events=events,
            repositories=[],
        )
        # Nobody else can know the secret yet.
        self._send(app, "ping", b'{"zen": "Design for failure."}')
        code = secrets.token_hex(20)
        self._codes[code] = app, private_key, time.time() + _CODE_SECONDS
        query = urlencode({"code": code, "state": request.parameter("state")})
        return Response(302, headers={"location": f"{manifest['redirect_url']}?{query}"})

    def _convert(self, request: Request, code: str) -> Response:
        app, private_key, expires = self._codes.pop(code, (None, "", 0))
        if app is None or expires < time.time():
            raise GitHubError(404, "Not Found")
        self.current = app
        once = {"pem": private_key, "webhook_secret": app.webhook_secret}
        client = {"client_id": f"Iv1.{app.app_id}", "client_secret": secrets.token_hex(20)}
        return json_response(self._describe(app) | once | client, 201)

    def _install(self, request: Request, slug: str) -> Response:
        """On the organization's repositories that the form names, or else on all."""
        app = self.current
        if app is None or app.slug != slug or not (app.public or app.owner == GITHUB_OWNER):
            raise GitHubError(404, "Not Found")
        app.accepted = app.permissions.copy()
        app.repositories = parse_qs(request.body.decode()).get("repository")
        event = {"action": "created", "installation": self.installation(app)}
        self._send(app, "installation", json.dumps(event).encode())
        return Response(200)

    def _user(self, request: Request, login: str) -> Response:
        return json_response(_account(login))

    def _hook(self, request: Request) -> Response:
        url = self.verify(request).webhook_url
        if url is None:
            raise GitHubError(404, "Not Found")
        return json_response({"url": url, "content_type": "json", "secret": "********"})

    def _deliveries(self, request: Request) -> Response:
        return page(request, self.verify(request).deliveries)

    def _describe(self, app: App) -> Json:
        return {
            "id": int(app.app_id),
            "slug": app.slug,
            "owner": _account(app.owner),
            "html_url": f"{self._site}/github-apps/{app.slug}",
            "permissions": app.permissions,
            "events": app.events,
        }


def _account(login: str) -> Json:
    return user(login) | ({"type": "Organization"} if login == GITHUB_OWNER else {})
