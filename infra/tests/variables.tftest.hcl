mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "111111111111" }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_data "aws_region" {
    defaults = { region = "eu-west-1" }
  }
  mock_data "aws_iam_policy_document" {
    defaults = { json = "{}" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111111111111:role/mock" }
  }
  mock_resource "aws_kms_key" {
    defaults = { arn = "arn:aws:kms:eu-west-1:111111111111:key/mock" }
  }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:eu-west-1:111111111111:mock" }
  }
  mock_resource "aws_lambda_function" {
    defaults = { arn = "arn:aws:lambda:eu-west-1:111111111111:function:mock" }
  }
  mock_resource "aws_cloudwatch_event_rule" {
    defaults = { arn = "arn:aws:events:eu-west-1:111111111111:rule/mock" }
  }
}

run "codecommit_alone_opens_no_public_url" {
  command = plan

  variables {
    repositories = { infra = { codecommit = "infra", bindings = [{
      plan_role_arn   = "arn:aws:iam::222222222222:role/plan"
      apply_role_arn  = "arn:aws:iam::222222222222:role/apply"
      approvers       = ["arn:aws:iam::111111111111:role/Platform"]
      state_locations = ["legacy/*", "s3://own/team/*"]
    }] } }
  }

  assert {
    condition     = output.webhook_url == null && length(aws_lambda_permission.webhook_invoke) == 0
    error_message = "There is a public URL."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[0].approval == "reviewed"
    error_message = "The default mode is not reviewed."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[0].state_locations == ["weir-state-111111111111-eu-west-1/legacy/*", "own/team/*"]
    error_message = "State locations are not written as bucket/key."
  }

  assert {
    condition     = anytrue([for rule in aws_s3_bucket_lifecycle_configuration.store.rule : try(rule.filter[0].prefix == "artifacts/" && rule.expiration[0].days == 30, false)])
    error_message = "Plans do not expire."
  }
}

run "a_private_image_may_be_pulled" {
  command = plan

  variables {
    repositories = {}
    images       = { opentofu = { "1.11.5" = "111111111111.dkr.ecr.eu-west-1.amazonaws.com/tools/tofu:1.11.5" }, terraform = {} }
  }

  assert {
    condition     = contains(flatten(data.aws_iam_policy_document.runner.statement[*].resources), "arn:aws:ecr:eu-west-1:111111111111:repository/tools/tofu")
    error_message = "The runner's role cannot pull the image."
  }
}

run "plans_that_wait_need_approvers" {
  command = plan

  variables {
    repositories = { infra = { github = "acme/infra", bindings = [{
      plan_role_arn  = "arn:aws:iam::222222222222:role/plan"
      apply_role_arn = "arn:aws:iam::222222222222:role/apply"
      approvers      = []
    }] } }
  }

  expect_failures = [var.repositories]
}

run "other_mistakes_are_refused" {
  command = plan

  variables {
    name                 = "Weir"
    repositories         = { infra = { github = "https://github.com/acme/infra", bindings = [] } }
    max_builds           = 0
    images               = { opentofu = { latest = "example" } }
    github_api_url       = "http://github.example.com"
    log_retention_days   = 10
    function_environment = { WEIR_STORE = "other" }
  }

  expect_failures = [var.name, var.repositories, var.max_builds, var.images, var.github_api_url, var.log_retention_days, var.function_environment]
}
