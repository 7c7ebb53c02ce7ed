data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region

  # Policies name functions by these, because a function cannot be made before its own policy.
  function_arns    = { for name in keys(local.functions) : name => "arn:${local.partition}:lambda:${local.region}:${local.account}:function:${var.name}-${name}" }
  parameter_prefix = "/weir/${var.name}"
  parameter_arn    = "arn:${local.partition}:ssm:${local.region}:${local.account}:parameter${local.parameter_prefix}"

  repositories = {
    for id, repository in var.repositories : id => {
      host             = repository.github == null ? "codecommit" : "github"
      name             = coalesce(repository.github, repository.codecommit)
      branch           = repository.branch
      preview_branches = repository.preview_branches
      bindings = [
        for binding in repository.bindings : merge(binding, {
          for field in ["state_locations", "readable_states"] : field => [
            for location in binding[field] :
            startswith(location, "s3://") ? trimprefix(location, "s3://") : "${local.bucket_names.state}/${location}"
          ]
        })
      ]
    }
  }
  bindings        = flatten(values(local.repositories)[*].bindings)
  uses_github     = anytrue([for repository in values(var.repositories) : repository.github != null])
  codecommit_arns = [for repository in values(var.repositories) : "arn:${local.partition}:codecommit:${local.region}:${local.account}:${repository.codecommit}" if repository.codecommit != null]
}

# In S3 because bindings outgrow the 4 KB that Lambda allows for environment variables.
resource "aws_s3_object" "settings" {
  bucket       = aws_s3_bucket.this["store"].id
  key          = "settings.json"
  content_type = "application/json"
  content = jsonencode({
    format               = 1
    name                 = var.name
    partition            = local.partition
    account              = local.account
    region               = local.region
    store_bucket         = local.bucket_names.store
    state_bucket         = local.bucket_names.state
    kms_key_arn          = aws_kms_key.this.arn
    queue_url            = aws_sqs_queue.hints.url
    event_bus            = aws_cloudwatch_event_bus.this.name
    topic_arn            = aws_sns_topic.alerts.arn
    build_project        = aws_codebuild_project.runner.name
    indexer_function     = "${var.name}-indexer"
    reporter_function    = "${var.name}-reporter"
    conductor_role_arn   = aws_iam_role.function["conductor"].arn
    runner_role_arn      = aws_iam_role.runner.arn
    state_role_arn       = aws_iam_role.session["state"].arn
    artifact_role_arn    = aws_iam_role.session["artifacts"].arn
    github_api_url       = trimsuffix(var.github_api_url, "/")
    max_builds           = var.max_builds
    max_plan_age_seconds = ceil(var.max_plan_age_hours * 3600)
    images               = var.images
    repositories         = local.repositories
  })

  depends_on = [aws_s3_bucket_server_side_encryption_configuration.this, aws_s3_bucket_versioning.this]
}

# How the CLI finds an installation from its name.
resource "aws_ssm_parameter" "store" {
  name           = "${local.parameter_prefix}/store"
  description    = "The bucket that holds this Weir installation's documents."
  type           = "String"
  insecure_value = aws_s3_bucket.this["store"].id
  tags           = var.tags
}
