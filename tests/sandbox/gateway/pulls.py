"""Pull requests as both hosts keep them. Each host's module gives them its own shapes."""

import itertools
import time
import uuid
from dataclasses import dataclass, field

from sandbox.layout import Host

# Ids are unique across repositories on both hosts, and GitHub's no longer fit 32 bits.
_IDS = itertools.count(3_000_000_000)


def new_id() -> int:
    return next(_IDS)


@dataclass
class Comment:
    author: str
    # Every text that it has had, oldest first.
    versions: list[str]
    # The base and the head that it was made on.
    commits: tuple[str, str]
    id: int = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    deleted: bool = False
    token: str | None = None

    def edit(self, text: str) -> None:
        self.versions.append(text)
        self.updated = time.time()


@dataclass(frozen=True)
class Review:
    author: str
    approves: bool
    commit: str
    revision: str
    id: int = field(default_factory=new_id)
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Merge:
    commit: str
    method: str
    by: str
    at: float = field(default_factory=time.time)


@dataclass
class Pull:
    host: Host
    repository: str
    number: int
    title: str
    author: str
    # The repository that holds `branch`: this one, or its fork.
    source: str
    branch: str
    base: str
    head_commit: str = ""
    # The base's tip when the head last moved. It does not follow the base.
    base_commit: str = ""
    merge_base: str = ""
    revisions: list[str] = field(default_factory=list)
    is_open: bool = True
    merge: Merge | None = None
    queue_branch: str | None = None
    comments: list[Comment] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    id: int = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)

    def revise(self, head: str, base: str, merge_base: str) -> None:
        self.head_commit, self.base_commit, self.merge_base = head, base, merge_base
        self.revisions.append(uuid.uuid4().hex * 2)
        self.updated = time.time()

    def add_comment(self, author: str, text: str) -> Comment:
        comment = Comment(author, [text], (self.base_commit, self.head_commit))
        self.comments.append(comment)
        self.updated = time.time()
        return comment
