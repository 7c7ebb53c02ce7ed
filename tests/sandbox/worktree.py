"""A developer's clone of a repository on one of the sandbox's git hosts."""

import shutil
from collections.abc import Mapping

from sandbox.cloud import Cloud, run
from sandbox.layout import DEVELOPER, Host

# Texts by path. None deletes a file or a folder.
Files = Mapping[str, str | None]

AUTHOR_NAME = "Example Developer"
AUTHOR_EMAIL = "dev@acme.example"


def remote_url(cloud: Cloud, host: Host, name: str) -> str:
    return cloud.clone_url(host, name).replace("://", f"://{':'.join(DEVELOPER)}@")


class Worktree:
    def __init__(self, cloud: Cloud, host: Host, name: str, branch: str = "main") -> None:
        self.path = cloud.directory / "clones" / name / branch
        self.path.mkdir(parents=True)
        self._environment = cloud.environment()
        self.git("init", f"--initial-branch={branch}")
        self.git("config", "user.name", AUTHOR_NAME)
        self.git("config", "user.email", AUTHOR_EMAIL)
        # After a large commit, git would repack in the background of whatever is being timed.
        self.git("config", "maintenance.auto", "false")
        self.git("remote", "add", "origin", remote_url(cloud, host, name))

    def git(self, *arguments: str) -> str:
        return run("git", *arguments, env=self._environment, cwd=self.path).strip()

    def write(self, files: Files) -> None:
        for name, text in files.items():
            path = self.path / name
            if text is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            elif path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def push(self, files: Files, message: str = "Change the infrastructure") -> str:
        """Writes `files`, commits the whole tree and pushes it. Returns the commit."""
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        self.git("push", "--force", "origin", "HEAD")
        return self.git("rev-parse", "HEAD")
