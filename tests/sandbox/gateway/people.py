"""What people do to pull requests. Tests call each public method through `Control.person`."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from sandbox.gateway import git, merging
from sandbox.gateway.pulls import Comment, Merge, Pull, Review
from sandbox.gateway.wire import Json
from sandbox.layout import Host, Layout


class Site(Protocol):
    """A host's pull requests, and the webhooks or events that it sends about them."""

    pulls: list[Pull]

    def announce_push(self, name: str, update: git.Update) -> None: ...

    def announce(self, pull: Pull, action: str, by: str, **extra: object) -> None: ...

    def announce_comment(self, pull: Pull, comment: Comment, action: str) -> None: ...

    def announce_group(self, pull: Pull, branch: str, commit: str, action: str) -> None: ...


class People:
    def __init__(self, layout: Layout, sites: Mapping[Host, Site]) -> None:
        self._layout = layout
        self._sites = sites
        self._lock = threading.Lock()
        self._numbers: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    def open(
        self, host: Host, repository: str, source: str, branch: str, base: str, title: str, by: str
    ) -> int:
        with self._lock:
            # CodeCommit numbers pull requests across the account.
            number = next(self._numbers[repository if host == "github" else ""])
        pull = Pull(host, repository, number, title, by, source, branch, base)
        self._revise(pull)
        self._sites[host].pulls.append(pull)
        self._sites[host].announce(pull, "opened", by)
        return number

    def pushed(self, host: Host, name: str, update: git.Update) -> None:
        for pull in list(self._sites[host].pulls):
            if (
                pull.is_open
                and update.after
                and (pull.source, pull.branch) == (name, update.branch)
            ):
                self._revise(pull)
                commits = {"before": update.before, "after": update.after}
                self._sites[host].announce(pull, "synchronize", pull.author, **commits)

    def find(self, host: Host, repository: str, number: int) -> Pull:
        pulls = self._sites[host].pulls
        return next(
            each for each in pulls if (each.repository, each.number) == (repository, number)
        )

    def read(self, pull: Pull) -> Json:
        return asdict(pull)

    def comment(self, pull: Pull, text: str, by: str) -> None:
        self._sites[pull.host].announce_comment(pull, pull.add_comment(by, text), "created")

    def edit_comment(self, pull: Pull, comment: int, text: str) -> None:
        (found,) = (each for each in pull.comments if each.id == comment)
        found.edit(text)
        # GitHub tells time in seconds, and no person edits within one.
        found.updated = max(found.updated, found.created + 1)
        self._sites[pull.host].announce_comment(pull, found, "edited")

    def redeliver(self, pull: Pull) -> None:
        self._sites[pull.host].announce(pull, "opened", pull.author)

    def delete_comment(self, pull: Pull, comment: int) -> None:
        (found,) = (each for each in pull.comments if each.id == comment)
        found.deleted = True
        self._sites[pull.host].announce_comment(pull, found, "deleted")

    def review(self, pull: Pull, approves: bool, by: str) -> None:
        if by == pull.author:
            raise ValueError("Neither host lets an author approve.")
        pull.reviews.append(Review(by, approves, pull.head_commit, pull.revisions[-1]))
        self._sites[pull.host].announce(pull, "reviewed", by)

    def close(self, pull: Pull, by: str) -> None:
        pull.is_open, pull.updated = False, time.time()
        self._sites[pull.host].announce(pull, "closed", by)

    def reopen(self, pull: Pull, by: str) -> None:
        _needs_github(pull)
        self._revise(pull)
        pull.is_open = True
        self._sites[pull.host].announce(pull, "reopened", by)

    def retarget(self, pull: Pull, base: str, by: str) -> None:
        _needs_github(pull)
        changes = {"base": {"ref": {"from": pull.base}, "sha": {"from": pull.base_commit}}}
        pull.base = base
        self._revise(pull)
        self._sites[pull.host].announce(pull, "edited", by, changes=changes)

    def enqueue(self, pull: Pull) -> str:
        """Puts it in the merge queue, and returns the commit that checks must report on."""
        _needs_github(pull)
        base = git.branches(self._bare(pull))[pull.base]
        commit = self._combine(pull, "merge")
        pull.queue_branch = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{base}"
        site = self._sites[pull.host]
        site.announce_push(pull.repository, self._move(pull, pull.queue_branch, commit))
        site.announce_group(pull, pull.queue_branch, commit, "checks_requested")
        return commit

    def merge(self, pull: Pull, method: merging.Method, by: str) -> None:
        """Lands it, from the queue if it is there, and deletes its branch."""
        site, tips = self._sites[pull.host], git.branches(self._bare(pull))
        if pull.queue_branch:
            commit = tips[pull.queue_branch]
        elif (pull.host, method) == ("codecommit", "rebase"):
            # CodeCommit only fast-forwards, so the author must have rebased.
            commit = pull.head_commit
            merging.git(self._bare(pull), "merge-base", "--is-ancestor", tips[pull.base], commit)
        else:
            commit = self._combine(pull, method)
        pull.base_commit = tips[pull.base]
        landing = self._move(pull, pull.base, commit)
        pull.merge, pull.is_open, pull.updated = Merge(commit, method, by), False, time.time()
        site.announce_push(pull.repository, landing)
        site.announce(pull, "closed", by)
        if pull.queue_branch:
            site.announce_push(pull.repository, self._move(pull, pull.queue_branch, None))
            site.announce_group(pull, pull.queue_branch, commit, "destroyed")
        if pull.source == pull.repository:
            site.announce_push(pull.repository, self._move(pull, pull.branch, None))

    def _combine(self, pull: Pull, method: merging.Method) -> str:
        base = git.branches(self._bare(pull))[pull.base]
        return merging.combine(self._bare(pull), base, pull.head_commit, method, pull.title)

    def _move(self, pull: Pull, branch: str, commit: str | None) -> git.Update:
        reference = f"refs/heads/{branch}"
        change = [reference, commit] if commit else ["-d", reference]
        with git.PUSH:
            before = git.branches(self._bare(pull)).get(branch)
            merging.git(self._bare(pull), "update-ref", *change)
        return git.Update(branch, before, commit)

    def _revise(self, pull: Pull) -> None:
        bare, source = self._bare(pull), self._layout.bare_repository(pull.host, pull.source)
        head, base = git.branches(source)[pull.branch], git.branches(bare)[pull.base]
        if pull.host == "github":
            merging.git(bare, "fetch", str(source), f"+{head}:refs/pull/{pull.number}/head")
        pull.revise(head, base, merging.git(bare, "merge-base", head, base))

    def _bare(self, pull: Pull) -> Path:
        return self._layout.bare_repository(pull.host, pull.repository)


def _needs_github(pull: Pull) -> None:
    if pull.host != "github":
        raise ValueError("CodeCommit cannot reopen, retarget or queue a pull request.")
