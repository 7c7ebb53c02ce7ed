"""A pull request on either host: act on it as people do, then read what Weir wrote."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sandbox.cloud import SandboxError
from sandbox.gateway.merging import Method
from sandbox.layout import DEVELOPER, FORK_SUFFIX
from sandbox.repository import Job, Repository
from sandbox.waiting import until
from sandbox.worktree import Files, Worktree

_AUTHOR = DEVELOPER[0]


class Branch(Worktree):
    """A clone with a new branch, which starts at the repository's last commit."""

    def __init__(self, repository: Repository, name: str, fork: bool = False) -> None:
        self.repository = repository
        self.branch = name
        self.source = repository.name + (FORK_SUFFIX if fork else "")
        self._cloud = repository.cloud
        if fork:
            self._cloud.create_repository(repository.host, self.source)
        super().__init__(self._cloud, repository.host, self.source, name)
        self.git("pull", str(repository.path), "main")

    def check(self, name: str = "Weir", commit: str | None = None) -> dict[str, Any]:
        """The newest check run of that name on the commit, by default the last. Empty if none."""
        wanted = name, commit or self.git("rev-parse", "HEAD")
        runs = self._cloud.control("check_runs", repository=self.repository.name)
        return next((run for run in runs[::-1] if (run["name"], run["head_sha"]) == wanted), {})

    def checked(
        self, conclusion: str, name: str = "Weir", commit: str | None = None
    ) -> dict[str, Any]:
        """Waits for the check to conclude so."""

        def concluded() -> dict[str, Any] | None:
            run = self.check(name, commit)
            return run if run.get("conclusion") == conclusion else None

        return until(f"the check on {self.branch} to end in {conclusion}", concluded)


class PullRequest(Branch):
    def __init__(
        self,
        repository: Repository,
        files: Files,
        branch: str = "topic",
        *,
        base: str = "main",
        title: str = "Change the infrastructure",
        by: str = _AUTHOR,
        fork: bool = False,
    ) -> None:
        """Pushes `files` to a new branch, and opens a pull request for it."""
        super().__init__(repository, branch, fork)
        self.push(files, title)
        self._where = {"host": repository.host, "repository": repository.name}
        fields = {"source": self.source, "branch": branch, "base": base, "title": title, "by": by}
        self.number: int = self._cloud.control("open_pull", **self._where, **fields)

    def act(self, action: str, **arguments: object) -> Any:
        """Calls a method of `gateway.people.People` on this pull request."""
        where = self._where | {"number": self.number}
        return self._cloud.control("person", action=action, where=where, **arguments)

    def say(self, text: str, by: str = _AUTHOR) -> None:
        self.act("comment", text=text, by=by)

    def merge(self, method: Method = "merge", by: str = _AUTHOR) -> None:
        self.act("merge", method=method, by=by)
        self.repository.git("pull", "--ff-only", "origin", "main")

    def deploy(self, method: Method = "merge") -> list[str]:
        """Merges and settles. Returns the targets of the jobs that this ran, as they started."""
        earlier = self.repository.count_jobs()
        self.merge(method)
        self.repository.settle()
        return [job.target for job in self.repository.jobs(earlier) if not job.change]

    def jobs(self) -> list[Job]:
        return [job for job in self.repository.jobs() if job.change == {"pull": self.number}]

    def watch(self) -> dict[str, Any]:
        """Its entry among the changes that Weir follows; empty if it has none."""
        key = f"reviews/{self.repository.name}/watches/pull-{self.number}.json"
        return self.repository.document(key)

    def previewed(self, *texts: str) -> str:
        """Waits for the last commit's verdict and `texts`, and for Weir to be idle here."""
        comment = self.shows(f"Commit `{self.git('rev-parse', 'HEAD')[:8]}`", *texts)
        until(f"pull request {self.number} to be idle", lambda: not self.watch().get("busy", True))
        return comment

    def ask(self, command: str, by: str = _AUTHOR) -> str:
        """Comments a command, other than that person's last, and returns Weir's reply."""
        self.say(command, by)
        newest = rf"newest first\n\n- `{re.escape(command)}` from `\S*[:/]{by}`: (?!on its way)(.+)"
        with self._explained(f"no reply to `{command}`"):
            return until("a reply", lambda: re.search(newest, self.comment()))[1]

    def comments(self) -> list[dict[str, Any]]:
        """Weir's own, each with all its `versions`."""
        comments = self.act("read")["comments"]
        return [each for each in comments if "weir" in each["author"] and not each["deleted"]]

    def comment(self) -> str:
        """The text of Weir's one comment; empty if there is none yet."""
        comments = self.comments()
        if len(comments) > 1:
            raise SandboxError(f"Weir made {len(comments)} comments on one pull request.")
        return str(comments[0]["versions"][-1]) if comments else ""

    def shows(self, *texts: str) -> str:
        """Waits until the comment holds all of `texts`, and returns it."""

        def showing() -> str | None:
            comment = self.comment()
            return comment if all(text in comment for text in texts) else None

        with self._explained(f"not all of {texts}"):
            return until("the comment", showing)

    @contextmanager
    def _explained(self, lack: str) -> Iterator[None]:
        try:
            yield
        except SandboxError as error:
            raise SandboxError(f"{error} The comment has {lack}:\n\n{self.comment()}") from None
