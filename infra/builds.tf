locals {
  images     = distinct(concat(values(var.images.opentofu), values(var.images.terraform)))
  runner_zip = "${path.module}/dist/weir-runner/bootstrap.zip"

  private_image_arns = distinct(flatten([
    for image in local.images : [
      for part in regexall("^(\\d{12})\\.dkr\\.ecr\\.([a-z0-9-]+)\\.[^/]+/([^:@]+)", image) :
      "arn:${local.partition}:ecr:${part[1]}:${part[0]}:repository/${part[2]}"
    ]
  ]))
}

# The project's source. CodeBuild unpacks it before the build starts, so the image downloads nothing.
resource "aws_s3_object" "runner" {
  bucket      = aws_s3_bucket.this["store"].id
  key         = "runner.zip"
  source      = local.runner_zip
  source_hash = filesha256(local.runner_zip)

  # The runner is no secret, and this way the build's role needs no use of the KMS key.
  server_side_encryption = "AES256"

  depends_on = [aws_s3_bucket_versioning.this]
}

resource "aws_cloudwatch_log_group" "builds" {
  name              = "/aws/codebuild/${var.name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

data "aws_iam_policy_document" "codebuild_trust" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "Service"
      identifiers = ["codebuild.amazonaws.com"]
    }

    condition {
      test     = "StringEquals"
      variable = "aws:SourceArn"
      values   = ["arn:${local.partition}:codebuild:${local.region}:${local.account}:project/${var.name}"]
    }
  }
}

resource "aws_iam_role" "runner" {
  name               = "${var.name}-runner"
  description        = "Fetches the runner, logs and calls the broker. A plan's own code can use this role."
  assume_role_policy = data.aws_iam_policy_document.codebuild_trust.json
  tags               = var.tags
}

data "aws_iam_policy_document" "runner" {
  statement {
    actions   = ["s3:GetObject", "s3:GetObjectVersion"]
    resources = ["${local.store_arn}/${aws_s3_object.runner.key}"]
  }

  statement {
    actions   = ["s3:GetBucketAcl", "s3:GetBucketLocation"]
    resources = [local.store_arn]
  }

  statement {
    actions   = ["logs:CreateLogStream", "logs:PutLogEvents"]
    resources = ["${aws_cloudwatch_log_group.builds.arn}:*"]
  }

  statement {
    actions   = ["lambda:InvokeFunction"]
    resources = [local.function_arns.broker]
  }

  dynamic "statement" {
    for_each = length(local.private_image_arns) == 0 ? [] : [
      { actions = tolist(["ecr:GetAuthorizationToken"]), resources = tolist(["*"]) },
      { actions = tolist(["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]), resources = local.private_image_arns },
    ]

    content {
      actions   = statement.value.actions
      resources = statement.value.resources
    }
  }
}

resource "aws_iam_role_policy" "runner" {
  name   = "runner"
  role   = aws_iam_role.runner.id
  policy = data.aws_iam_policy_document.runner.json
}

resource "aws_codebuild_project" "runner" {
  name           = var.name
  description    = "Runs one Weir job per build."
  service_role   = aws_iam_role.runner.arn
  queued_timeout = 480
  tags           = var.tags

  source {
    type     = "S3"
    location = "${aws_s3_object.runner.bucket}/${aws_s3_object.runner.key}"
    buildspec = yamlencode({
      version = 0.2
      phases  = { build = { commands = ["chmod +x bootstrap", "./bootstrap"] } }
    })
  }

  artifacts {
    type = "NO_ARTIFACTS"
  }

  environment {
    type                        = "LINUX_CONTAINER"
    compute_type                = var.compute_type
    image                       = local.images[0]
    image_pull_credentials_type = "SERVICE_ROLE"

    dynamic "environment_variable" {
      for_each = merge(var.build_environment, { WEIR_INSTALLATION = var.name })

      content {
        name  = environment_variable.key
        value = environment_variable.value
      }
    }
  }

  logs_config {
    cloudwatch_logs {
      group_name = aws_cloudwatch_log_group.builds.name
    }
  }

  depends_on = [aws_iam_role_policy.runner]
}
