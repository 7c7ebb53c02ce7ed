"""A generated repository whose ledger says that all is applied, though few builds have run."""

import hashlib
import json
import subprocess
from collections.abc import Mapping
from typing import Any

from bench import monorepo
from bench.scale.rig import Rig
from sandbox.cloud import SandboxError
from sandbox.deployment import Bound
from sandbox.layout import ACCOUNT, REGION
from sandbox.repository import Repository
from sandbox.waiting import until

Json = dict[str, Any]

BACKEND = 'terraform {\n  backend "s3" {}\n}\n'
# The one target that is really applied. The others' entries are modelled on its own.
MODEL = "app"


def bound(name: str) -> Bound:
    bindings: list[Json] = [
        {"paths": ["observed"], "observe": True},
        {"state_locations": ["s3://states/*"]},
    ]
    return Bound(name, bindings=bindings)


def component(path: str, value: str = "one") -> dict[str, str]:
    resource = f'resource "terraform_data" "this" {{\n  input = "{value}"\n}}\n'
    return {f"{path}/main.tf": BACKEND + resource}


def push_components(repository: Repository, count: int, others: Mapping[str, str]) -> None:
    """The monorepo's components and `others`, in one commit."""
    repository.write(dict(monorepo.files(count)) | dict(others))
    repository.push({})


def await_index(repository: Repository) -> None:
    until("the index", lambda: repository.has_seen_tip(repository.ledger_head()), seconds=600)


def add_branches(repository: Repository, branches: Mapping[str, Mapping[str, str]]) -> None:
    """Makes each on the host, with one commit on top of main that writes the files."""
    stream = "".join(
        f"commit refs/heads/{branch}\ncommitter Bench <bench@example.com> 1700000000 +0000\n"
        "data 4\nEdit\nfrom refs/heads/main\n"
        + "".join(
            f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()
        )
        for branch, files in branches.items()
    )
    bare = repository.cloud.bare_repository(repository.host, repository.name)
    command = ["git", "-C", str(bare), "fast-import", "--quiet"]
    subprocess.run(command, input=stream, text=True, env=repository.cloud.environment(), check=True)


def open_pull(repository: Repository, branch: str) -> None:
    where = {"host": repository.host, "repository": repository.name, "source": repository.name}
    fields = {"branch": branch, "base": "main", "title": "Edit", "by": "developer"}
    repository.cloud.control("open_pull", **where, **fields)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


class Ledger:
    """The deploys' ledger, edited in place while Weir is at rest."""

    def __init__(self, rig: Rig, repository: Repository) -> None:
        rig.await_rest()
        self._rig, self._repository = rig, repository
        self._folder = f"ledgers/{repository.name}"
        self._stored = repository.document(f"{self._folder}/head.json")
        self.targets: list[Json] = repository.document(self._stored["head"]["index"])["targets"]
        self.entries: dict[str, Json] = {}
        for page in self._stored["pages"]:
            self.entries |= repository.document(f"{self._folder}/pages/{page}.json")["entries"]

    def apply_the_rest(self) -> None:
        """Each target that has had no job publishes two values, and has read its upstreams'."""
        model, by_id = self.entries[MODEL], {target["id"]: target for target in self.targets}
        for name, target in by_id.items():
            entry = self.entries[name]
            if entry["last_job"] or entry["check"]:
                continue
            upstreams = [each["target"] for each in target["upstreams"]]
            consumed = sorted(_hash([other, {"output:id": _hash(other)}]) for other in upstreams)
            inputs = {"fingerprint": target["fingerprint"], "consumed": _hash([consumed, 0])}
            parameter = f"/tf-cix/{name.split('/')[-2]}/{REGION}/{name.split('/')[-1]}/id"
            own = {"component": name, "backend": target["execution"]["backend"]}
            entry |= {
                "applied": model["applied"] | {"inputs": inputs, "bundle": target["bundle"]},
                "footprint": model["footprint"] | own | {"upstreams": upstreams},
                "last_job": model["last_job"],
                "published": {"output:id": _hash(name), f"parameter:{parameter}": _hash(name)},
                "homes": [{"account": ACCOUNT, "region": REGION}],
                "types": {parameter: "string"},
                "reads": [
                    {"kind": "output", "name": "*", "state": _state(by_id[other])}
                    for other in upstreams
                ],
            }

    def save(self) -> None:
        generation, count = self._stored["generation"] + 1, len(self._stored["pages"])
        pages: list[Json] = [{} for _ in range(count)]
        for name, entry in self.entries.items():
            pages[int.from_bytes(hashlib.sha256(name.encode()).digest()[:2]) % count][name] = entry
        names = [f"{generation}-{slot}-seeded" for slot in range(count)]
        documents = {
            f"pages/{name}": {"format": self._stored["format"], "entries": entries}
            for name, entries in zip(names, pages, strict=True)
        }
        documents["head"] = self._stored | {"generation": generation, "pages": names}
        self._rig.store(
            {
                f"{self._folder}/{name}.json": json.dumps(document, separators=(",", ":"))
                for name, document in documents.items()
            }
        )


def check_clean(repository: Repository, count: int) -> None:
    """Weir itself must take the seeded entries for applied."""
    status = repository.status()
    clean = [name for name, each in status.items() if each["status"] == "clean"]
    if sum(name.startswith("teams/") for name in clean) != count:
        raise SandboxError(f"Only {len(clean)} targets are clean; has the ledger's format changed?")


def check_previews_wait(repository: Repository, count: int) -> None:
    """Each waits for a build, or for the deploy of its target to end."""
    deploying = {each["order"]["target"]["id"] for each in repository.ledger_head()["open"]}
    waiting = sum(
        bool(each["targets"]) and (each["busy"] or deploying >= set(each["targets"]))
        for each in repository.watches()
    )
    if waiting != count:
        raise SandboxError(f"Weir waits to preview {waiting} pull requests, and not {count}.")


def _state(target: Json) -> Json:
    return {name: target["execution"]["backend"][name] for name in ("bucket", "key")}
