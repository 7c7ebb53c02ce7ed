# What each function may do: one row per statement. A row with no resources is left out.
locals {
  codecommit_grants = {
    for use, actions in {
      pull = ["GitPull"]
      review = [
        "GetCommentsForPullRequest", "GetPullRequest", "GetPullRequestApprovalStates", "ListPullRequests",
        "PostCommentForPullRequest", "UpdateComment",
      ]
    } :
    use => { Action = formatlist("codecommit:%s", concat(["GetBranch", "GetRepository"], actions)), Resource = local.codecommit_arns }
  }
  github_app_grant = {
    Action   = ["ssm:GetParameter"]
    Resource = ["${local.parameter_arn}/github/app-id", "${local.parameter_arn}/github/private-key"]
  }
  needs_app     = local.uses_github || strcontains(join("", local.module_repositories), "/")
  enqueue_grant = { Action = ["sqs:SendMessage"], Resource = [local.queue_arns.hints] }
  broker_grant  = { Action = ["lambda:InvokeFunction"], Resource = [local.function_arns.broker] }

  # A ledger may still hold a build of a pool that has been removed.
  any_project_arns = [local.project_arns[""], "${local.project_arns[""]}-*"]

  # Unconditioned, StartBuild would let the conductor run any command as the runner.
  start_grants = [
    for name, arn in local.project_arns : {
      Action   = ["codebuild:StartBuild"]
      Resource = [arn]
      Condition = {
        Null                 = { "codebuild:source.buildspec" = "true", "codebuild:source.location" = "true" }
        StringEqualsIfExists = { "codebuild:environment.image" = local.pool_images[name] }
        "ForAllValues:StringEquals" = {
          "codebuild:environment.environmentVariables.name" = concat(["WEIR_JOB", "WEIR_INSTALLATION"], keys(var.build_environment))
        }
      }
    }
  ]

  asks_organization = anytrue([for set in values(var.account_sets) : length(set.organizational_units) + length(set.tags) > 0])
  organization_grants = [
    { Action = ["sts:AssumeRole"], Resource = compact([var.organization_role_arn]) },
    {
      Action = [
        "organizations:ListAccounts", "organizations:ListAccountsForParent", "organizations:ListOrganizationalUnitsForParent",
        "organizations:ListTagsForResource",
      ]
      Resource = local.asks_organization && var.organization_role_arn == null ? ["*"] : []
    },
  ]

  secret_arns            = distinct(flatten(local.bindings[*].secrets[*].arn))
  team_topic_arns        = distinct(compact(local.bindings[*].alert_topic_arn))
  codecommit_module_arns = [for name in local.module_repositories : "${local.codecommit_arn}:${name}" if !strcontains(name, "/")]

  # Users' repositories, secrets and topics may have keys of their own, which Weir is not told about.
  foreign_key_grants = {
    for name, use in {
      indexer   = { needed = local.codecommit_arns, services = ["codecommit"], actions = ["kms:Decrypt"] }
      conductor = { needed = local.codecommit_arns, services = ["codecommit"], actions = ["kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey*"] }
      modules   = { needed = local.codecommit_module_arns, services = ["codecommit"], actions = ["kms:Decrypt"] }
      secrets   = { needed = local.secret_arns, services = ["secretsmanager", "ssm"], actions = ["kms:Decrypt"] }
      topics    = { needed = local.team_topic_arns, services = ["sns"], actions = ["kms:Decrypt", "kms:GenerateDataKey*"] }
    } :
    name => {
      Action    = use.actions
      Resource  = length(use.needed) > 0 ? ["*"] : []
      Condition = { StringLike = { "kms:ViaService" = formatlist("%s.*.amazonaws.com", use.services) } }
    }
  }

  # reads, writes and deletes are keys in the store; services may use the KMS key for the holder.
  function_grants = {
    webhook = {
      reads    = []
      writes   = []
      deletes  = []
      services = ["s3", "ssm"]
      others = [
        local.enqueue_grant,
        { Action = ["ssm:GetParameter"], Resource = ["${local.parameter_arn}/github/webhook-secret"] },
      ]
    }
    indexer = {
      reads    = ["accounts.json"]
      writes   = ["indexes/*", "bundles/*"]
      deletes  = []
      services = ["s3", "ssm"]
      others = [
        local.enqueue_grant, local.github_app_grant, local.codecommit_grants.pull,
        local.foreign_key_grants.indexer,
      ]
    }
    conductor = {
      reads = ["indexes/*"]
      writes = [
        "ledgers/*", "jobs/*", "claims/*", "admission.json", "inbox/*", "reviews/*", "sightings/*", "runs/*",
        "accounts.json", "exchange.json", "edits/*", "history/*",
      ]
      deletes  = ["ledgers/*/pages/*", "reviews/*/watches/*"]
      services = ["s3", "ssm"]
      others = concat(local.start_grants, local.organization_grants, [
        local.enqueue_grant, local.github_app_grant, local.codecommit_grants.review,
        local.foreign_key_grants.conductor,
        { Action = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], Resource = [local.queue_arns.hints] },
        { Action = ["codebuild:BatchGetBuilds", "codebuild:StopBuild"], Resource = local.any_project_arns },
        { Action = ["lambda:InvokeFunction"], Resource = [for name in ["indexer", "parameters", "reporter"] : local.function_arns[name]] },
        { Action = ["events:PutEvents"], Resource = [aws_cloudwatch_event_bus.this.arn] },
      ])
    }
    broker = {
      reads    = ["artifacts/*", "ledgers/*/head.json", "accounts.json"]
      writes   = ["jobs/*", "inbox/*", "secrets/*"]
      deletes  = []
      services = ["s3", "ssm"]
      others = [
        local.enqueue_grant, local.foreign_key_grants.modules, local.foreign_key_grants.secrets,
        merge(local.github_app_grant, { Resource = [for arn in local.github_app_grant.Resource : arn if local.needs_app] }),
        local.doctor_grants.subscriptions, local.doctor_grants.test_alert,
        { Action = ["codebuild:BatchGetBuilds"], Resource = local.any_project_arns },
        { Action = ["sts:AssumeRole"], Resource = values(aws_iam_role.session)[*].arn },
        { Action = ["sts:AssumeRole", "sts:TagSession"], Resource = distinct(flatten(local.bindings[*].roles)) },
        { Action = ["ssm:GetParameter"], Resource = [for arn in local.secret_arns : arn if split(":", arn)[2] == "ssm"] },
        # A secret's full ARN ends in six random characters, which a binding may leave out.
        {
          Action   = ["secretsmanager:GetSecretValue"]
          Resource = flatten([for arn in local.secret_arns : [arn, "${arn}-??????"] if split(":", arn)[2] == "secretsmanager"])
        },
        # Never GitPush: a build gets a password that this role has signed.
        { Action = ["codecommit:GetRepository", "codecommit:GitPull"], Resource = local.codecommit_module_arns },
        { Action = ["kms:Sign"], Resource = aws_kms_key.oidc[*].arn },
      ]
    }
    parameters = {
      reads    = ["bundles/*"]
      writes   = ["parameters/*", "artifacts/*"]
      deletes  = ["parameters/*"]
      services = ["s3"]
      others = [
        local.broker_grant,
        { Action = ["s3:GetObjectVersion"], Resource = ["${local.store_arn}/artifacts/*", "${local.store_arn}/parameters/*"] },
        { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = [aws_kms_key.this.arn], Condition = { StringEquals = local.sealing_context } },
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
        local.foreign_key_grants.topics,
        { Action = ["sns:Publish"], Resource = concat(values(local.topic_arns), local.team_topic_arns) },
        { Action = ["sqs:SendMessage"], Resource = [local.queue_arns.undelivered] },
      ]
    }
  }

  policies = {
    for holder, grant in merge(local.function_grants, local.people_grants) : holder => jsonencode({
      Version = "2012-10-17"
      Statement = [
        for row in concat(grant.others, [
          # Without ListBucket, S3 reports a missing key as denied.
          { Action = ["s3:ListBucket"], Resource = [local.store_arn] },
          { Action = ["s3:GetObject"], Resource = formatlist("${local.store_arn}/%s", concat(["settings.json"], grant.reads, grant.writes)) },
          { Action = ["s3:PutObject"], Resource = [for key in grant.writes : "${local.store_arn}/${key}"] },
          { Action = ["s3:DeleteObject"], Resource = [for key in grant.deletes : "${local.store_arn}/${key}"] },
          {
            Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
            Resource = [for name, group in aws_cloudwatch_log_group.function : "${group.arn}:*" if name == holder]
          },
          {
            Action    = length(grant.writes) > 0 ? ["kms:Decrypt", "kms:GenerateDataKey*"] : ["kms:Decrypt"]
            Resource  = [aws_kms_key.this.arn]
            Condition = { StringEquals = { "kms:ViaService" = [for service in grant.services : "${service}.${local.region}.amazonaws.com"] } }
          },
        ]) : merge({ Effect = "Allow" }, row) if length(row.Resource) > 0
      ]
    })
  }
}
