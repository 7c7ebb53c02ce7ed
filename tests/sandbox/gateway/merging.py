"""What a host does to a bare repository for a pull request."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

Method = Literal["merge", "squash", "rebase"]


def combine(repository: Path, base: str, head: str, method: Method, message: str) -> str:
    """Stores the commits that land `head` on `base`, and returns the last. No branch moves."""
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder)
        git(repository, "clone", "--shared", "--no-checkout", ".", folder)
        git(clone, "checkout", "--detach", head if method == "rebase" else base)
        match method:
            case "merge":
                git(clone, "merge", "--no-ff", "--message", message, head)
            case "squash":
                git(clone, "merge", "--squash", head)
                git(clone, "commit", "--allow-empty", "--message", message)
            case "rebase":
                git(clone, "rebase", "--force-rebase", base)
        git(repository, "fetch", folder, "HEAD")
        return git(clone, "rev-parse", "HEAD")


def has_commit(repository: Path, commit: str) -> bool:
    try:
        found = git(repository, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
    except subprocess.CalledProcessError:
        return False
    return found == commit


def git(repository: Path, *arguments: str) -> str:
    identity = "-c", "user.name=The Host", "-c", "user.email=host@acme.example"
    return subprocess.check_output(
        ["git", *identity, *arguments],
        cwd=repository,
        env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
        stderr=subprocess.PIPE,
        text=True,
    ).strip()
