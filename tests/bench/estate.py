"""Generates the components of a race, and reads back what became of them."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from sandbox.cloud import Cloud, SandboxError

STATES = "bench-states"
_PLATFORMS = 5

_BACKEND = """\
terraform {{
  backend "s3" {{
    bucket       = "{bucket}"
    key          = "{name}.tfstate"
    region       = "us-east-1"
    use_lockfile = true
  }}
}}
"""

_AWS = """
provider "aws" {{
  region = "us-east-1"
}}

locals {{
  tags = {{ component = "{name}" }}
}}

resource "aws_sns_topic" "events" {{
  name = "{name}"
  tags = local.tags
}}

resource "aws_cloudwatch_log_group" "logs" {{
  name              = "/bench/{name}"
  retention_in_days = 30
  tags              = local.tags
}}

resource "aws_ssm_parameter" "settings" {{
  name  = "/bench/{name}"
  type  = "String"
  value = "{revision}:{read}"
  tags  = local.tags
}}

output "topic" {{
  value = aws_sns_topic.events.name
}}

output "revision" {{
  value = "{revision}"
}}
"""

_REMOTE_STATE = """
data "terraform_remote_state" "upstream" {{
  backend = "s3"
  config = {{
    bucket = "{bucket}"
    key    = "{upstream}.tfstate"
    region = "us-east-1"
  }}
}}
"""

# With this, the runner's stand-in for the provider serves no apply.
PROGRAM = """
resource "terraform_data" "program" {
  provisioner "local-exec" {
    command = "true"
  }
}
"""

# With this, it serves no plan either.
FUNCTION = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

output "service" {
  value = provider::aws::arn_parse(aws_sns_topic.events.arn).service
}
"""

# A build has the sandbox's shared folder at /shared.
_SLOW = """
resource "terraform_data" "slow" {{
  triggers_replace = {revision}

  provisioner "local-exec" {{
    command = "sleep {resource_seconds:g} && printf {revision}: >$${{SHARED:-/shared}}/{name}"
  }}
}}
"""


@dataclass(frozen=True)
class Component:
    """It follows `upstream`, and stores its own revision with the output that it `reads` there.

    That goes to a parameter. With `resource_seconds`, it goes to a file and needs no provider.
    """

    name: str
    upstream: str | None = None
    reads: str | None = None
    revision: int = 1
    resource_seconds: float | None = None
    more_source: str = ""


def tree(count: int) -> list[Component]:
    """A base, platforms on it and services on those. Two platforms read the base's revision."""
    platforms = [
        Component(f"platform{number}", "base", "revision" if number < 2 else "topic")
        for number in range(min(_PLATFORMS, count - 2))
    ]
    services = [
        Component(f"service{number}", platforms[number % len(platforms)].name, "topic")
        for number in range(count - 1 - len(platforms))
    ]
    return [Component("base"), *platforms, *services]


def chains(count: int, depth: int) -> list[Component]:
    """They read nothing of each other, so that a plan made before any apply is still right."""
    return [
        Component(
            f"chain{chain}-{level}",
            f"chain{chain}-{level - 1}" if level else None,
            resource_seconds=0,
        )
        for level in range(depth)
        for chain in range(count)
    ]


def files(components: list[Component], lock_file: str) -> dict[str, str]:
    """Every side gets the same."""
    return {
        f"{component.name}/{name}": text
        for component in components
        for name, text in _files(component, lock_file).items()
    }


def _files(component: Component, lock_file: str) -> dict[str, str]:
    upstream, reads = component.upstream, component.reads
    read = f"${{data.terraform_remote_state.upstream.outputs.{reads}}}" if reads else ""
    is_aws = component.resource_seconds is None
    main = _BACKEND + (_AWS if is_aws else _SLOW) + (_REMOTE_STATE if reads else "")
    main = main.format(bucket=STATES, read=read, **asdict(component))
    own = {"main.tf": main + component.more_source}
    if is_aws:
        own[".terraform.lock.hcl"] = lock_file
    if upstream and not reads:
        own["weir.toml"] = f'depends_on = ["{upstream}"]\n'
    return own


class Snapshot:
    """All that an edit can change: the states, and what each component has stored."""

    def __init__(self, cloud: Cloud, components: list[Component]) -> None:
        """Fails unless each has stored what `components` ask for."""
        self._s3, self._ssm, self._shared = cloud.client("s3"), cloud.client("ssm"), cloud.shared
        self._states: dict[str, bytes] = {}
        self._values: dict[Component, str] = {}
        revisions = {component.name: component.revision for component in components}
        for component in components:
            key = f"{component.name}.tfstate"
            self._states[key] = self._s3.get_object(Bucket=STATES, Key=key)["Body"].read()
            self._values[component] = found = self._read(component)
            outputs = {
                "revision": revisions.get(component.upstream or ""),
                "topic": component.upstream,
            }
            wanted = f"{component.revision}:{outputs[component.reads] if component.reads else ''}"
            if found != wanted:
                raise SandboxError(f"{component.name} stored {found!r}, and not {wanted!r}.")

    def _read(self, component: Component) -> str:
        if component.resource_seconds is not None:
            return (self._shared / component.name).read_text()
        return str(self._ssm.get_parameter(Name=f"/bench/{component.name}")["Parameter"]["Value"])

    def restore(self) -> None:
        for key, state in self._states.items():
            self._s3.put_object(Bucket=STATES, Key=key, Body=state)
        for component, value in self._values.items():
            if component.resource_seconds is not None:
                (self._shared / component.name).write_text(value)
            else:
                name = f"/bench/{component.name}"
                self._ssm.put_parameter(Name=name, Value=value, Type="String", Overwrite=True)

    def check_same(self, other: "Snapshot") -> None:
        for key, state in self._states.items():
            if (ours := _recorded(state)) != (theirs := _recorded(other._states[key])):
                raise SandboxError(f"The two sides left {key} different:\n{ours}\n{theirs}")


def _recorded(text: bytes) -> dict[str, Any]:
    """A state's outputs and resources, but for random ids and a parameter's count of writes."""
    state = json.loads(text)
    resources = {
        f"{resource['type']}.{resource['name']}": [
            (instance.get("status"), instance["attributes"] | {"id": None, "version": None})
            for instance in resource["instances"]
        ]
        for resource in state["resources"]
        if resource["mode"] == "managed"
    }
    return {"outputs": state["outputs"], **resources}
