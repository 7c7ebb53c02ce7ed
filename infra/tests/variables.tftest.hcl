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
  mock_resource "aws_sns_topic" {
    defaults = { arn = "arn:aws:sns:eu-west-1:111111111111:mock" }
  }
  mock_resource "aws_lambda_function_url" {
    defaults = { function_url = "https://mock.lambda-url.eu-west-1.on.aws/" }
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
    condition     = output.webhook_url == null && length(aws_lambda_permission.webhook_invoke) == 0 && length(aws_kms_key.oidc) == 0
    error_message = "There is a public URL, or a key that nothing uses."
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
    condition     = anytrue([for rule in aws_s3_bucket_lifecycle_configuration.this["store"].rule : try(rule.filter[0].prefix == "artifacts/" && rule.expiration[0].days == 30, false)])
    error_message = "Plans do not expire."
  }

  assert {
    condition = alltrue([
      for rule in aws_s3_bucket_lifecycle_configuration.this["state"].rule :
      length(rule.noncurrent_version_expiration) == 0 && rule.expiration[0].expired_object_delete_marker
    ])
    error_message = "No version of a state may expire."
  }
}

run "settings_are_filled_in" {
  command = plan

  variables {
    webhook_concurrency = 5

    account_sets = { members = { organizational_units = ["ou-ab12-cdef3456"] } }
    runner_pools = { fast = { compute_type = "BUILD_LAMBDA_2GB", images = { opentofu = { "1.11.5" = "own" } } } }
    alert_subscriptions = [
      { protocol = "sqs", endpoint = "arn:aws:sqs:eu-west-1:111111111111:inbox", filter_policy = "{\"team\":[\"data\"]}" },
    ]
    repositories = { infra = { codecommit = "live", bindings = [
      {
        account_sets   = ["members"]
        plan_role_arn  = "arn:aws:iam::{account}:role/plan"
        apply_role_arn = "arn:aws:iam::{account}:role/apply"
        approvers      = ["github:ana"]
        preview_pool   = "fast"
        hooks          = [{ name = "lint", point = "before_plan", command = "tflint" }]
      },
      {
        plan_role_arn  = "arn:aws:iam::222222222222:role/plan"
        apply_role_arn = "arn:aws:iam::222222222222:role/apply"
        approvers      = ["github:ana"]
        state_prefix   = "teams/data"
        parameters     = {}
        profiles       = { "dns.prod" = { plan_role_arn = "arn:aws:iam::333333333333:role/plan", apply_role_arn = "arn:aws:iam::333333333333:role/apply" } }
        secrets        = [{ variable = "TF_VAR_token", arn = "arn:aws:ssm:eu-west-1:111111111111:parameter/token" }]
      },
    ] } }
  }

  assert {
    condition     = alltrue([for name, function in aws_lambda_function.this : function.reserved_concurrent_executions == (name == "webhook" ? 5 : -1)])
    error_message = "The cap is not on the public function alone."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[0].external_id == "weir-{account}"
    error_message = "Accounts share an external id."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[0].hooks[0].run == { command = "tflint" }
    error_message = "A hook's command is not spelled as core reads it."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[1].state_locations == ["weir-state-111111111111-eu-west-1/teams/data/*"]
    error_message = "The state prefix is not a state location."
  }

  assert {
    condition     = jsondecode(aws_s3_object.settings.content).repositories.infra.bindings[1].parameters.live_paths == ["/weir/live/{environment}"]
    error_message = "The default live path is wrong."
  }

  assert {
    condition     = jsondecode(aws_cloudwatch_event_rule.hint["parameters"].event_pattern).detail.name == [{ prefix = "/StagedParameters/weir/live/" }]
    error_message = "The rule does not watch the staged path alone."
  }

  assert {
    condition     = [for statement in jsondecode(aws_cloudwatch_event_bus_policy.forwarded[0].policy).Statement : [statement.Principal.AWS, statement.Condition.StringEquals["events:source"]]] == [[["arn:aws:iam::222222222222:root"], "aws.ssm"]]
    error_message = "The bus admits more than the parameter events of the account that holds them."
  }

  assert {
    condition     = aws_codebuild_project.runner["fast"].environment[0].type == "LINUX_LAMBDA_CONTAINER" && jsondecode(aws_s3_object.settings.content).pools.fast.is_lambda
    error_message = "The pool is not on Lambda compute."
  }

  assert {
    condition     = strcontains(aws_iam_role_policy.function["conductor"].policy, "organizations:ListAccountsForParent")
    error_message = "The conductor cannot list the unit."
  }
}

run "tokens_open_the_url_and_a_private_image_may_be_pulled" {
  command = plan

  variables {
    images = { opentofu = { "1.11.5" = "111111111111.dkr.ecr.eu-west-1.amazonaws.com/tools/tofu:1.11.5" }, terraform = {} }
    repositories = { infra = { codecommit = "infra", bindings = [{
      plan_role_arn  = "arn:aws:iam::222222222222:role/plan"
      apply_role_arn = "arn:aws:iam::222222222222:role/apply"
      approvers      = ["github:ana"]
      identity_token = {}
    }] } }
  }

  assert {
    condition     = output.oidc_issuer == "https://mock.lambda-url.eu-west-1.on.aws" && length(aws_lambda_permission.webhook_invoke) == 1
    error_message = "There is no public issuer."
  }

  assert {
    condition     = contains(flatten(jsondecode(aws_iam_role_policy.runner.policy).Statement[*].Resource), "arn:aws:ecr:eu-west-1:111111111111:repository/tools/tofu")
    error_message = "The runner's role cannot pull the image."
  }
}

run "codebuilds_own_images_are_refused" {
  command = plan

  variables {
    repositories = { infra = { codecommit = "infra", bindings = [{
      plan_role_arn  = "arn:aws:iam::222222222222:role/plan"
      apply_role_arn = "arn:aws:iam::222222222222:role/apply"
      approvers      = ["arn:aws:iam::111111111111:role/Platform"]
    }] } }
    images       = { opentofu = { "1.11.5" = "aws/codebuild/standard:7.0" } }
    runner_pools = { own = { images = { terraform = { "1.15.5" = "aws/codebuild/standard:7.0" } } } }
  }

  expect_failures = [var.images, var.runner_pools]
}

run "other_mistakes_are_refused" {
  command = plan

  variables {
    name                    = "Weir"
    repositories            = {}
    max_builds              = 0
    max_standby_seconds     = 241
    images                  = { opentofu = { latest = "example" } }
    github_api_url          = "http://github.example.com"
    log_retention_days      = 10
    function_environment    = { WEIR_STORE = "other" }
    alert_subscriptions     = [{ protocol = "sqs", endpoint = "queue", format = "html" }]
    approval_reminder_hours = 0
    starvation_hours        = -1
    organization_role_arn   = "OrganizationAccountAccessRole"

    # Accounts are text, and Lambda compute has no VPC.
    account_sets = { members = { accounts = [012345678901] } }
    runner_pools = { fast = {
      compute_type = "BUILD_LAMBDA_2GB"
      images       = { opentofu = { "1.11.5" = "own" } }
      vpc          = { id = "vpc-1", subnet_ids = ["subnet-1"], security_group_ids = ["sg-1"] }
    } }
  }

  expect_failures = [
    var.name, var.max_builds, var.max_standby_seconds, var.images, var.github_api_url, var.log_retention_days, var.function_environment,
    var.alert_subscriptions, var.approval_reminder_hours, var.starvation_hours, var.organization_role_arn, var.account_sets, var.runner_pools,
  ]
}
