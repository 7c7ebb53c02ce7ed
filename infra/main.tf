data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region

  # Policies name functions by these, because a function cannot be made before its own policy.
  function_arns = { for name in keys(local.functions) : name => "arn:${local.partition}:lambda:${local.region}:${local.account}:function:${var.name}-${name}" }

  # And queues by these, because a queue holds its own policy.
  queue_names = { hints = "${var.name}-hints.fifo", undelivered = "${var.name}-undelivered" }
  queue_arns  = { for purpose, name in local.queue_names : purpose => "arn:${local.partition}:sqs:${local.region}:${local.account}:${name}" }

  parameter_prefix = "/weir/${var.name}"
  parameter_arn    = "arn:${local.partition}:ssm:${local.region}:${local.account}:parameter${local.parameter_prefix}"
}

# In S3 because bindings outgrow the 4 KB that Lambda allows for environment variables.
resource "aws_s3_object" "settings" {
  bucket       = aws_s3_bucket.this["store"].id
  key          = "settings.json"
  content_type = "application/json"
  content = jsonencode({
    format                = 1
    name                  = var.name
    version               = local.build.version
    partition             = local.partition
    account               = local.account
    region                = local.region
    store_bucket          = local.bucket_names.store
    state_bucket          = local.bucket_names.state
    kms_key_arn           = aws_kms_key.this.arn
    queue_url             = aws_sqs_queue.hints.url
    event_bus             = aws_cloudwatch_event_bus.this.name
    topics                = local.topic_arns
    build_project         = aws_codebuild_project.runner[""].name
    indexer_function      = "${var.name}-indexer"
    reporter_function     = "${var.name}-reporter"
    conductor_role_arn    = aws_iam_role.function["conductor"].arn
    parameters_function   = "${var.name}-parameters"
    parameters_role_arn   = aws_iam_role.function["parameters"].arn
    runner_role_arn       = aws_iam_role.runner.arn
    state_role_arn        = aws_iam_role.session["state"].arn
    artifact_role_arn     = aws_iam_role.session["artifacts"].arn
    github_api_url        = trimsuffix(var.github_api_url, "/")
    webhook_url           = local.webhook_url
    max_builds            = var.max_builds
    max_standby_seconds   = var.max_standby_seconds
    max_plan_age_seconds  = ceil(var.max_plan_age_hours * 3600)
    reminder_seconds      = ceil(var.approval_reminder_hours * 3600)
    starvation_seconds    = ceil(var.starvation_hours * 3600)
    images                = var.images
    pools                 = { for name, pool in local.pools : name => { project = pool.project, images = pool.images, is_lambda = pool.is_lambda } if name != "" }
    account_sets          = var.account_sets
    organization_role_arn = var.organization_role_arn
    issuer                = local.issuer
    repositories          = local.repositories
  })

  lifecycle {
    precondition {
      condition     = length(local.trespasses) == 0
      error_message = "A team must not share or nest states or parameters with others, but ${join("; ", local.trespasses)}. Give each its own state_prefix, state_locations and parameter paths. To let a team read a state, use readable_states."
    }

    precondition {
      condition     = length(local.locations_among_keys) == 0
      error_message = "A team could reach others' states: ${join("; ", local.locations_among_keys)}. Give it a state_prefix and state_locations that start differently."
    }

    precondition {
      condition     = length(local.shared_roles) == 0
      error_message = "Two teams share a role: ${join("; ", local.shared_roles)}. Give each team its own."
    }

    precondition {
      condition     = length(local.paths_over_weir) == 0
      error_message = "${join(" and ", local.paths_over_weir)} could reach the GitHub App's secrets in ${local.parameter_prefix}/github. Give the binding other staged_paths and live_paths."
    }

    precondition {
      condition     = length(local.nested_paths) == 0
      error_message = "Staged and live paths must not nest, but these can: ${join("; ", local.nested_paths)}. Start them differently, or list the binding's environments by name."
    }
  }

  # After the functions, because a release reads older settings but not newer ones.
  depends_on = [aws_s3_bucket_server_side_encryption_configuration.this, aws_s3_bucket_versioning.this, aws_lambda_function.this]
}

# How the CLI finds an installation from its name.
resource "aws_ssm_parameter" "store" {
  # checkov:skip=CKV2_AWS_34:A bucket's name is no secret.

  name           = "${local.parameter_prefix}/store"
  description    = "The bucket that holds this Weir installation's documents."
  type           = "String"
  insecure_value = aws_s3_bucket.this["store"].id
  tags           = var.tags

  depends_on = [terraform_data.service]
}
