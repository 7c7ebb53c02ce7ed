"""The runner's stand-in for the AWS provider, before the real one."""

import pytest

from sandbox.layout import REGION
from scenarios.components import component

FAR = "eu-west-1"
PARAMETERS = f"""
provider "aws" {{
  alias  = "far"
  region = "{FAR}"
}}

resource "aws_ssm_parameter" "near" {{
  name  = "/NAME/near"
  type  = "String"
  value = "near"
}}

resource "aws_ssm_parameter" "far" {{
  provider = aws.far
  name     = "/NAME/far"
  type     = "String"
  value    = aws_ssm_parameter.near.arn
}}

output "value" {{
  value = [for each in [aws_ssm_parameter.near, aws_ssm_parameter.far] : split(":", each.arn)[3]]
}}
"""
PROGRAM = """
resource "terraform_data" "program" {
  provisioner "local-exec" {
    command = "test -z \\"$TF_REATTACH_PROVIDERS\\""
  }
}
"""


@pytest.mark.long
def test_configurations_stay_apart_and_types_come_and_go(cloud, deployment, repository):
    def deploy(*kinds):
        """Returns the state's types, and whether the job planned twice."""
        blocks = [
            f'resource "{kind}" "it" {{\n  name = "{repository.name}"\n}}\n' for kind in kinds
        ]
        repository.deploy(component("app", PARAMETERS.replace("NAME", repository.name), *blocks))
        log = repository.weir("logs", "app").stdout
        assert "hashicorp/aws to `plan`, `show` and `apply`" in log
        types = {resource["type"] for resource in repository.state("app")["resources"]}
        return types - {"aws_ssm_parameter"}, "planning again" in log

    assert deploy("aws_cloudwatch_log_group") == ({"aws_cloudwatch_log_group"}, False)
    assert repository.output("app") == [REGION, FAR]
    assert deploy("aws_sns_topic") == ({"aws_sns_topic"}, False)

    # With no word from the last apply, nothing names the topic's type before the plan meets it.
    s3, store = cloud.client("s3"), deployment.weir["store_bucket"]
    [kept] = s3.list_objects_v2(Bucket=store, Prefix=f"schemas/{repository.name}/")["Contents"]
    s3.delete_object(Bucket=store, Key=kept["Key"])
    assert deploy() == (set(), True)

    # A program that the apply starts is not led to the stand-in.
    repository.deploy(component("app", PARAMETERS.replace("NAME", repository.name), PROGRAM))
    assert "hashicorp/aws to `plan` and `show`" in repository.weir("logs", "app").stdout
    assert "terraform_data" in {each["type"] for each in repository.state("app")["resources"]}
    assert repository.alerts("json") == []
