import subprocess
import zipfile

from botocore.exceptions import ClientError

from sandbox.aws import as_environment
from sandbox.gateway import container
from sandbox.layout import ACCOUNT, PROJECT
from scenarios.builds import ask_broker, hold, session_environment
from scenarios.components import component, value

PLAN, APPLY = {"credentials": "plan"}, {"credentials": "apply"}


def test_a_build_gets_only_its_own_job_and_no_apply_role_before_its_gate(cloud, repository):
    files = component("a", value("one")) | component("b", value("one"))
    mine, theirs = (job.builds[0] for job in hold(cloud, repository, files, count=2))
    my_job, their_job = (build["variables"]["WEIR_JOB"] for build in (mine, theirs))

    assert "has not claimed" in ask_broker(cloud, mine, my_job, PLAN)["refused"]
    assert "assignment" in ask_broker(cloud, mine, my_job, "claim")
    assert "assignment" in ask_broker(cloud, theirs, their_job, "claim")
    assert "sessions" in ask_broker(cloud, mine, my_job, PLAN)

    for step in ("claim", PLAN, APPLY):
        assert "not started for the job" in ask_broker(cloud, mine, their_job, step)["refused"]
    assert "passed its gate" in ask_broker(cloud, mine, my_job, APPLY)["refused"]
    assert "proof of identity" in ask_broker(cloud, mine, my_job, PLAN, "claim")["refused"]

    for build in (mine, theirs):
        cloud.control("release_build", build=build["id"])
    repository.settle()
    assert (repository.output("a"), repository.output("b")) == ("one", "one")
    assert "is not running" in ask_broker(cloud, mine, my_job, APPLY)["refused"]


def test_each_session_of_a_plan_reaches_only_what_it_is_for(cloud, deployment, repository):
    repository.deploy(component("mine", value("one")) | component("theirs", value("one")))
    (job,) = hold(cloud, repository, {"mine/main.tf": value("two")})
    build, name = job.builds[0], job.builds[0]["variables"]["WEIR_JOB"]
    ask_broker(cloud, build, name, "claim")
    sessions = ask_broker(cloud, build, name, PLAN)["sessions"]
    holders = {
        each: session_environment(sessions[each]) for each in ("provider", "state", "artifacts")
    }
    holders["build"] = as_environment(build["credentials"])

    states, store = deployment.weir["state_bucket"], deployment.weir["store_bucket"]
    earlier = f"{repository.name}/{repository.jobs()[0].id}"
    calls = {
        "read its state": ("get_object", states, repository.state_key("mine")),
        "write its state": ("put_object", states, repository.state_key("mine")),
        "read another state": ("get_object", states, repository.state_key("theirs")),
        "lock another state": ("put_object", states, f"{repository.state_key('theirs')}.tflock"),
        "write its log": ("put_object", store, f"artifacts/{name}/log.txt"),
        "read another plan": ("get_object", store, f"artifacts/{earlier}/plan.tar.gz"),
        "write its job": ("put_object", store, f"jobs/{name}.json"),
        "read the ledger": ("get_object", store, f"ledgers/{repository.name}/head.json"),
    }

    def is_allowed(holder, operation, bucket, key):
        try:
            getattr(cloud.client("s3", holders[holder]), operation)(Bucket=bucket, Key=key)
        except ClientError as error:
            return error.response["Error"]["Code"] != "AccessDenied"
        return True

    allowed = {
        (holder, what) for holder in holders for what in calls if is_allowed(holder, *calls[what])
    }
    assert allowed == {("state", "read its state"), ("artifacts", "write its log")}


def test_providers_plan_as_the_plan_role_and_apply_as_the_apply_role(cloud, repository):
    parameter = f"""
data "aws_caller_identity" "planner" {{}}

resource "aws_ssm_parameter" "planner" {{
  name           = "/{repository.name}/planner"
  type           = "String"
  insecure_value = data.aws_caller_identity.planner.arn
}}
"""
    repository.deploy(component("app", parameter))
    planner = cloud.client("ssm").get_parameter(Name=f"/{repository.name}/planner")["Parameter"]
    role, _, session = planner["Value"].rpartition("/")
    assert role == f"arn:aws:sts::{ACCOUNT}:assumed-role/plan"
    applier = f"assumed-role/apply/{session}"
    assert cloud.control("count_calls", action="ssm:PutParameter", caller=applier) == 1


def test_the_runner_claims_its_job_from_a_root_with_no_glibc(cloud, repository, tmp_path):
    (job,) = hold(cloud, repository, component("app", value("one")))
    build = job.builds[0]
    zipfile.ZipFile(PROJECT / "infra/dist/weir-runner/bootstrap.zip").extractall(tmp_path)
    (tmp_path / "bootstrap").chmod(0o755)

    # Both official images have CA certificates, and so does this root.
    certificates = [
        "--ro-bind",
        "/etc/ssl",
        "/etc/ssl",
        "--ro-bind-try",
        *["/usr/share/ca-certificates"] * 2,
    ]
    command = [*container.empty_root(tmp_path), *certificates, "./bootstrap"]
    subprocess.run(command, env=build["variables"], timeout=60)

    progress = repository.jobs()[0].progress
    assert progress["claim"]["build"] == build["id"]
    assert "tofu" in progress["outcome"]["failed"]["errors"][0]["summary"]
