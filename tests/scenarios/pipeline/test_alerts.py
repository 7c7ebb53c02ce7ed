import json

import pytest

from sandbox.layout import ACCOUNT
from sandbox.worktree import AUTHOR_NAME
from scenarios.components import component, script, value
from scenarios.records import records

TOOLS = ["opentofu", "terraform"]


@pytest.mark.parametrize("tool", TOOLS)
def test_an_alert_says_who_what_where_and_what_next(cloud, repository, tool):
    module = value("one") + script("exit 7", name="migration")
    line = module.splitlines().index('  provisioner "local-exec" {') + 1
    use = 'module "database" {\n  source = "../../modules/database"\n}\n'
    repository.deploy(
        component("services/api", use, tool=tool) | {"modules/database/main.tf": module}
    )
    commit = repository.git("rev-parse", "HEAD")
    site = cloud.clone_url("github", repository.name).removesuffix(".git")

    (alert,) = repository.alerts()
    assert "services/api" in alert.subject
    opening = "\n".join(alert.message.splitlines()[:15])
    for fact in (
        AUTHOR_NAME,
        ACCOUNT,
        "module.database.terraform_data.migration",
        "local-exec provisioner error",
        f"{site}/blob/{commit}/modules/database/main.tf#L{line}",
        "weir logs services/api",
    ):
        assert fact in opening
    (event,) = repository.events()
    assert (event["version"], event["kind"]) == (1, "target_failed")


def test_a_broken_weir_toml_alerts_once_and_runs_nothing_until_it_is_fixed(repository):
    files = component("app", value("one"))
    assert repository.deploy(files | {"weir.toml": '# Settings\ntool = "opentofu\n'}) == []
    assert repository.deploy({"README.md": "Still broken."}) == []
    (alert,) = repository.alerts()
    assert "weir.toml#L2" in alert.message
    assert AUTHOR_NAME in alert.message

    assert repository.deploy({"weir.toml": 'tool = "opentofu"\n'}) == ["app"]
    assert repository.output("app") == "one"


@pytest.mark.parametrize("tool", TOOLS)
def test_a_sensitive_value_reaches_no_alert_event_ledger_or_log(deployment, repository, tool):
    secret = f"hunter2-{repository.name[::-1]}"
    declared = f'variable "password" {{\n  default   = "{secret}"\n  sensitive = true\n}}\n'
    unmarked = "${nonsensitive(var.password)}"
    keyed = f"""
resource "terraform_data" "login" {{
  for_each = toset(["{unmarked}"])

  provisioner "local-exec" {{
    command = "echo refused ${{each.key}}; exit 1"
  }}
}}
"""
    repository.deploy(
        component("publishes", declared, value(unmarked), tool=tool)
        | component("fails", declared, keyed, tool=tool)
    )
    assert repository.output("publishes") == secret
    (alert,) = repository.alerts()
    assert "terraform_data.login[" in alert.message

    places = records(deployment, repository, "ledgers", "jobs") | {
        "alert": str(alert),
        "events": json.dumps(repository.events()),
        "status": repository.weir("status").stdout,
        "show": repository.weir("show", "publishes").stdout,
    }
    assert all(places.values())
    assert repository.name in places["function logs"]
    assert [place for place, text in places.items() if secret in text] == []
