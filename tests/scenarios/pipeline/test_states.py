import contextlib
import json

import pytest

from scenarios.components import Pause, component, value


@pytest.mark.repository(paths=["bound/**"])
def test_no_binding_or_a_state_outside_it_gives_no_job(repository):
    files = component("unbound", value("one")) | component("bound/fine", value("one"))
    files |= component("bound/astray", value("one"), backend={"key": "astray.tfstate"})
    assert repository.deploy(files) == ["bound/fine"]

    (event,) = repository.events("Deploy Blocked")
    assert {each["target"]: each["refusal"]["kind"] for each in event["problems"]} == {
        "unbound": "no_binding",
        "bound/astray": "state_outside_binding",
    }
    (alert,) = repository.alerts()
    assert "state_locations" in alert.message


@pytest.mark.repository(state_locations=["common/*"])
@pytest.mark.repository(state_locations=["common/*"])
def test_a_state_that_another_repository_owns_gives_no_job(repositories):
    owner, latecomer = repositories
    key = f"common/{owner.name}.tfstate"
    owner.deploy(component("app", value("first"), backend={"key": key}))
    assert latecomer.deploy(component("app", value("second"), backend={"key": key})) == []

    (alert,) = latecomer.alerts()
    assert f"belongs to app in the repository {owner.name}" in alert.message
    assert owner.document(key, "state_bucket")["outputs"]["value"]["value"] == "first"


@pytest.mark.repository(state_locations=["s3://repo-*/*"], lock_tables=["locks"])
@pytest.mark.parametrize("tool", ["opentofu", "terraform"])
def test_a_backend_with_its_own_bucket_locks_with_its_own_table(cloud, repository, tool):
    s3, dynamodb = cloud.client("s3"), cloud.client("dynamodb")
    s3.create_bucket(Bucket=repository.name)
    with contextlib.suppress(dynamodb.exceptions.ResourceInUseException):
        dynamodb.create_table(
            TableName="locks",
            KeySchema=[{"AttributeName": "LockID", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "LockID", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )

    def is_locked():
        lock = {"LockID": {"S": f"{repository.name}/app.tfstate"}}
        return "Item" in dynamodb.get_item(TableName="locks", Key=lock)

    pause = Pause(cloud, repository.name)
    backend = {"bucket": repository.name, "key": "app.tfstate", "dynamodb_table": "locks"}
    repository.push(component("app", value("one"), pause.block, backend=backend, tool=tool))
    pause.wait()
    assert is_locked()
    pause.release()
    repository.settle()

    assert not is_locked()
    state = json.load(s3.get_object(Bucket=repository.name, Key="app.tfstate")["Body"])
    assert state["outputs"]["value"]["value"] == "one"


def test_an_apply_holds_a_lock_in_s3(cloud, repository):
    lock = f"{repository.state_key('app')}.tflock"
    pause = Pause(cloud, repository.name)
    repository.push(component("app", value("one"), pause.block))
    pause.wait()
    assert repository.document(lock, "state_bucket")["Operation"] == "OperationTypeApply"
    pause.release()
    repository.settle()
    assert repository.document(lock, "state_bucket") == {}


@pytest.mark.parametrize("tool", ["opentofu", "terraform"])
def test_a_named_workspace_keeps_its_own_state(repository, tool):
    repository.deploy(
        component("app", value("${terraform.workspace}"), workspace="blue", tool=tool)
    )
    (event,) = repository.events()
    key = f"env:/blue/{repository.state_key('app')}"
    assert (event["kind"], event["job"]["state"]["key"]) == ("target_applied", key)
    assert repository.document(key, "state_bucket")["outputs"]["value"]["value"] == "blue"
    assert repository.state("app") == {}
