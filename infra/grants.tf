# What each function, and an operator, may do: one row per statement.
locals {
  codecommit_grants = {
    for name, actions in {
      read = ["codecommit:GetBranch", "codecommit:GetRepository"]
      pull = ["codecommit:GitPull"]
      review = [
        "codecommit:GetCommentsForPullRequest", "codecommit:GetPullRequest", "codecommit:GetPullRequestApprovalStates",
        "codecommit:ListPullRequests", "codecommit:PostCommentForPullRequest", "codecommit:UpdateComment",
      ]
    } :
    name => [for arns in [local.codecommit_arns] : { actions = actions, resources = arns } if length(arns) > 0]
  }
  github_app_grant = {
    actions   = ["ssm:GetParameter"]
    resources = ["${local.parameter_arn}/github/app-id", "${local.parameter_arn}/github/private-key"]
  }
  enqueue_grant = { actions = ["sqs:SendMessage"], resources = [aws_sqs_queue.hints.arn] }

  # reads, writes and deletes are keys in the store; services may use the KMS key for the holder.
  grants = {
    webhook = {
      reads    = []
      writes   = []
      deletes  = []
      services = ["s3", "ssm"]
      others = [
        local.enqueue_grant,
        { actions = ["ssm:GetParameter"], resources = ["${local.parameter_arn}/github/webhook-secret"] },
      ]
    }
    indexer = {
      reads    = []
      writes   = ["indexes/*", "bundles/*"]
      deletes  = []
      services = ["s3", "ssm"]
      others   = concat([local.enqueue_grant, local.github_app_grant], local.codecommit_grants.read, local.codecommit_grants.pull)
    }
    conductor = {
      reads    = ["indexes/*"]
      writes   = ["ledgers/*", "jobs/*", "claims/*", "admission.json", "inbox/*", "reviews/*", "sightings/*", "runs/*"]
      deletes  = ["ledgers/*/pages/*"]
      services = ["s3", "ssm"]
      others = concat(local.codecommit_grants.read, local.codecommit_grants.review, [
        local.enqueue_grant,
        local.github_app_grant,
        { actions = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], resources = [aws_sqs_queue.hints.arn] },
        { actions = ["codebuild:BatchGetBuilds", "codebuild:StopBuild"], resources = [aws_codebuild_project.runner.arn] },
        { actions = ["lambda:InvokeFunction"], resources = [local.function_arns.indexer, local.function_arns.reporter] },
        { actions = ["events:PutEvents"], resources = [aws_cloudwatch_event_bus.this.arn] },
      ])
    }
    broker = {
      reads    = ["artifacts/*", "ledgers/*/head.json"]
      writes   = ["jobs/*", "inbox/*", "secrets/*"]
      deletes  = []
      services = ["s3"]
      others = [
        local.enqueue_grant,
        { actions = ["codebuild:BatchGetBuilds"], resources = [aws_codebuild_project.runner.arn] },
        {
          actions   = ["sts:AssumeRole"]
          resources = distinct(concat(values(aws_iam_role.session)[*].arn, local.bindings[*].plan_role_arn, local.bindings[*].apply_role_arn))
        },
      ]
    }
    reporter = {
      reads    = ["jobs/*", "artifacts/*/changeset.json"]
      writes   = ["reports/*"]
      deletes  = []
      services = ["s3"]
      others   = []
    }
    notifier = {
      reads    = []
      writes   = ["alerts/*"]
      deletes  = []
      services = ["s3", "sns"]
      others = [
        { actions = ["sns:Publish"], resources = [aws_sns_topic.alerts.arn] },
        { actions = ["sqs:SendMessage"], resources = [aws_sqs_queue.undelivered.arn] },
      ]
    }
    operator = {
      reads    = ["ledgers/*", "indexes/*", "jobs/*", "reviews/*", "reports/*", "artifacts/*/changeset.json", "artifacts/*/log.txt"]
      writes   = []
      deletes  = []
      services = ["s3"]
      others = [
        { actions = ["ssm:GetParameter"], resources = ["${local.parameter_arn}/store"] },
        { actions = ["lambda:InvokeFunction"], resources = [local.function_arns.broker] },
      ]
    }
  }
}

data "aws_iam_policy_document" "grant" {
  for_each = toset(concat(keys(local.functions), ["operator"]))

  dynamic "statement" {
    for_each = [
      for row in concat(local.grants[each.key].others, [
        # Without ListBucket, S3 reports a missing key as denied.
        { actions = ["s3:ListBucket"], resources = [local.store_arn] },
        {
          actions   = ["s3:GetObject"]
          resources = formatlist("${local.store_arn}/%s", concat(["settings.json"], local.grants[each.key].reads, local.grants[each.key].writes))
        },
        { actions = ["s3:PutObject"], resources = [for key in local.grants[each.key].writes : "${local.store_arn}/${key}"] },
        { actions = ["s3:DeleteObject"], resources = [for key in local.grants[each.key].deletes : "${local.store_arn}/${key}"] },
        {
          actions   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          resources = [for name, group in aws_cloudwatch_log_group.function : "${group.arn}:*" if name == each.key]
        },
      ]) : row if length(row.resources) > 0
    ]

    content {
      actions   = statement.value.actions
      resources = statement.value.resources
    }
  }

  statement {
    actions   = length(local.grants[each.key].writes) > 0 ? ["kms:Decrypt", "kms:GenerateDataKey*"] : ["kms:Decrypt"]
    resources = [aws_kms_key.this.arn]

    condition {
      test     = "StringEquals"
      variable = "kms:ViaService"
      values   = [for service in local.grants[each.key].services : "${service}.${local.region}.amazonaws.com"]
    }
  }

  # A CodeCommit repository may have a key of its own.
  dynamic "statement" {
    for_each = contains(["conductor", "indexer"], each.key) && length(local.codecommit_arns) > 0 ? ["codecommit"] : []

    content {
      actions   = each.key == "conductor" ? ["kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey*"] : ["kms:Decrypt"]
      resources = ["*"]

      condition {
        test     = "StringEquals"
        variable = "kms:ViaService"
        values   = ["${statement.value}.${local.region}.amazonaws.com"]
      }
    }
  }

  # Unconditioned, StartBuild would let the conductor run any command as the runner.
  dynamic "statement" {
    for_each = each.key == "conductor" ? [aws_codebuild_project.runner.arn] : []

    content {
      actions   = ["codebuild:StartBuild"]
      resources = [statement.value]

      dynamic "condition" {
        for_each = ["source.buildspec", "source.location"]

        content {
          test     = "Null"
          variable = "codebuild:${condition.value}"
          values   = ["true"]
        }
      }

      condition {
        test     = "StringEqualsIfExists"
        variable = "codebuild:environment.image"
        values   = local.images
      }

      condition {
        test     = "ForAllValues:StringEquals"
        variable = "codebuild:environment.environmentVariables.name"
        values   = concat(["WEIR_JOB", "WEIR_INSTALLATION"], keys(var.build_environment))
      }
    }
  }
}

resource "aws_iam_policy" "operator" {
  name        = "${var.name}-operator"
  description = "Lets its holder use the weir CLI. Approving also takes a place among a binding's approvers."
  policy      = data.aws_iam_policy_document.grant["operator"].json
  tags        = var.tags
}
