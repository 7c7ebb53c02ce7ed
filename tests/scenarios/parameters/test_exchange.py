"""Stacks that pass values through the exchange, with the real AWS provider."""

import json
import subprocess

import pytest

from sandbox.accounts import Account, roles
from sandbox.layout import ACCOUNT, PROJECT, REGION
from sandbox.pull_request import PullRequest
from sandbox.waiting import until
from scenarios.components import component, reader, toml, value

MODULES = {
    f"modules/{path.parent.name}/{path.name}": path.read_text()
    for path in (PROJECT / "infra/modules").glob("exchange-*/*.tf")
}
NETWORK = "310000000001"
PROFILE = {name: text for name, text in roles(NETWORK).items() if "boundary" not in name}

TYPED = {
    "id": "vpc-1",
    "digits": "5432",
    "port": 5432,
    "on": True,
    "nothing": None,
    "empty": "",
    "braces": "{{ssm:x}} é",
    "zones": ["a", "b"],
    "nested": {"cidr": "10.0.0.0/16", "sizes": {"a.b": 1}, "pair": [1, "x"]},
    "long": "x" * 5000,
}


def call(name, source, service, extra="", **arguments):
    fields = toml({"source": source, "service": service, "name": "main"} | arguments)
    return f'module "{name}" {{\n{fields}{extra}}}\n'


def publish(service, values):
    return call("publish", "../modules/exchange-publish", service, values=values)


def by_hand(service, key, text):
    fields = {"name": f"/tf-cix/{service}/{REGION}/main/{key}", "type": "String", "value": text}
    return f'resource "aws_ssm_parameter" "{key}" {{\n{toml(fields)}}}\n'


def output(expression):
    return f'output "value" {{\n  value = {expression}\n}}\n'


def listed(repository):
    result = repository.weir("exchange", "list", "--json")
    assert result.returncode == 0, result.stderr
    return {each["name"].rpartition("/")[2]: each for each in json.loads(result.stdout)["values"]}


@pytest.mark.repository(**roles(NETWORK))
@pytest.mark.repository(profiles={"network": PROFILE}, module_repositories=["acme/<repo0>"])
@pytest.mark.long
def test_values_cross_repositories_and_accounts(cloud, repositories):
    network, apps = repositories
    service = network.name
    Account(cloud, NETWORK).add_roles()

    def producer(values, *blocks):
        written = by_hand(service, "release", "1.10"), by_hand(service, "hosts", '["h"]')
        return component("network", publish(service, values), *written, *blocks)

    network.deploy(MODULES | producer(TYPED))
    stored = Account(cloud, NETWORK).client("ssm").get_parameter
    assert stored(Name=f"/tf-cix/{service}/{REGION}/main/id")["Parameter"]["Value"] == "vpc-1"

    # No commit of this repository shows what a downloaded module reads.
    source = f"git::{cloud.clone_url('github', network.name)}//modules/exchange-read?ref=main"
    provider = 'provider "aws" {\n  alias = "network"\n  profile = "network"\n}\n'
    read = call("network", source, service, "providers = { aws = aws.network }\n")
    apps.deploy(component("app", provider, read, output("module.network.values")))
    assert apps.output("app") == TYPED | {"release": "1.10", "hosts": ["h"]}

    network.deploy(producer(TYPED | {"id": "vpc-2"}))
    until("the other repository to follow", lambda: apps.output("app")["id"] == "vpc-2")
    apps.settle()
    assert [job.target for job in apps.jobs()] == ["app", "app"]

    values = listed(network)
    assert values["zones"] == {
        "name": f"/tf-cix/{service}/{REGION}/main/zones",
        "value": None,
        "type": "list(string)",
        "home": {"account": NETWORK, "region": REGION},
        "producer": {"repository": network.name, "target": "network"},
        "readers": [{"repository": apps.name, "target": "app"}],
    }
    assert values["release"]["type"] == "string"

    renamed = {key.replace("zones", "places"): each for key, each in TYPED.items()}
    pull = PullRequest(network, producer(renamed))
    comment = pull.previewed(f"/main/zones` goes away, and is read by `app` in `{apps.name}`")
    assert comment.count("goes away") == 1

    secret = 'variable "password" {\n  default = "hunter2-x"\n  sensitive = true\n}\n'
    unfit = {"login": {"password": "${var.password}"}, "huge": "é" * 4097}
    pull.push(producer(TYPED | unfit, secret))
    comment = pull.previewed("The value of login is sensitive", "The value of huge is over")
    assert "hunter2-x" not in comment


@pytest.mark.long
def test_a_change_plans_only_that_values_readers(repository):
    service = repository.name

    def producer(first):
        # Like most that are published, these two are not known until the apply.
        computed = {key: f"${{terraform_data.{key}.output}}" for key in ("first", "second")}
        blocks = value(first, "first"), value("same", "second")
        return component("producer", *blocks, publish(service, computed | TYPED))

    repository.deploy(MODULES | producer("one"))
    module = repository.weir("exchange", "module", service).stdout
    formatted = subprocess.run(["tofu", "fmt", "-"], input=module, capture_output=True, text=True)
    assert formatted.stdout == module != ""

    typed = call("shared", "../modules/typed", service, keys=["first", "port", "nested", "zones"])
    plain = call("shared", "../modules/exchange-read", service, keys=["second"])
    files = {"modules/typed/main.tf": module}
    files |= component("typed", typed, output("module.shared"), validate=True)
    files |= component("plain", plain, output("module.shared.values.second"))
    for number in range(18):
        files |= reader(f"state-{number}", "producer", "first" if number < 2 else "second")
    assert len(repository.deploy(files)) == 20
    assert repository.output("plain") == "same"
    read = {key: each for key, each in repository.output("typed").items() if each is not None}
    assert read == {"first": "one"} | {key: TYPED[key] for key in ("port", "nested", "zones")}

    producer_first, *followers = repository.deploy(producer("two"))
    assert (producer_first, sorted(followers)) == ("producer", ["state-0", "state-1", "typed"])
    assert (repository.output("typed")["first"], repository.output("state-0")) == ("two", "two")

    shown = repository.weir("exchange", "list", service).stdout
    assert (
        f"/tf-cix/{service}/{REGION}/main/first\n"
        "  value     two\n"
        "  type      string\n"
        f"  where     {ACCOUNT}, {REGION}\n"
        f"  producer  producer in {service}\n"
        f"  reader    typed in {service}\n\n"
    ) in shown
    mistyped = repository.weir("exchange", "module", service + "x")
    assert mistyped.returncode == 1
    assert f'did you mean "{service}"' in mistyped.stderr
