"""Bare repositories, served by `git http-backend`."""

import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from sandbox.gateway.wire import Request, Response

SIGN_IN = Response(401, b"Authentication failed.", {"www-authenticate": 'Basic realm="git"'})

# Comparing branches before and after a push needs pushes to take turns.
PUSH = threading.Lock()


@dataclass(frozen=True)
class Update:
    branch: str
    before: str | None
    after: str | None


def branches(repository: Path) -> dict[str, str]:
    command = ["git", "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]
    listing = subprocess.check_output(command, env=_environment(GIT_DIR=str(repository)), text=True)
    return dict(line.split(" ") for line in listing.splitlines())


def is_push(request: Request) -> bool:
    return "git-receive-pack" in request.path + request.query_string


def serve(
    request: Request, repository: Path, tail: str, announce: Callable[[Update], None]
) -> Response:
    """Answers a request for `tail` below the repository, and announces each branch it moves."""
    if tail != "git-receive-pack":
        return _backend(request, repository, tail)
    with PUSH:
        before = branches(repository)
        response = _backend(request, repository, tail)
        after = branches(repository)
    for branch in sorted(before | after):
        if before.get(branch) != after.get(branch):
            announce(Update(branch, before.get(branch), after.get(branch)))
    return response


def _backend(request: Request, repository: Path, tail: str) -> Response:
    environment = _environment(
        GIT_PROJECT_ROOT=str(repository),
        GIT_HTTP_EXPORT_ALL="1",
        GIT_PROTOCOL=request.headers.get("git-protocol", ""),
        REMOTE_USER="git",
        REQUEST_METHOD=request.method,
        PATH_INFO=f"/{tail}",
        QUERY_STRING=request.query_string,
        CONTENT_TYPE=request.headers.get("content-type", ""),
        CONTENT_LENGTH=str(len(request.body)),
        HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
    )
    backend = subprocess.run(
        ["git", "http-backend"], input=request.body, env=environment, stdout=subprocess.PIPE
    )
    head, _, body = backend.stdout.partition(b"\r\n\r\n")
    headers = {name.lower(): value for name, value in BytesHeaderParser().parsebytes(head).items()}
    return Response(int(headers.pop("status", "200")[:3]), body, headers)


def _environment(**variables: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **variables}
