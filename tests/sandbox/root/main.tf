terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "endpoint" {
  description = "The gateway's URL."
  type        = string
}

variable "max_builds" {
  description = "The most builds at once."
  type        = number
}

variable "repositories" {
  description = "The module's repositories, with one binding each and without its roles or approvers."
  type        = any
}

data "aws_caller_identity" "current" {}

locals {
  name = "weir"

  grant = {
    plan_role_arn  = aws_iam_role.bound["plan"].arn
    apply_role_arn = aws_iam_role.bound["apply"].arn
    external_id    = local.external_id
    approvers      = [aws_iam_user.this["approver"].arn, "github:approver"]
  }
}

module "weir" {
  source = "../../../infra"

  name                = local.name
  max_builds          = var.max_builds
  github_api_url      = "${var.endpoint}/_github/api/v3"
  alert_subscriptions = [{ protocol = "sqs", endpoint = aws_sqs_queue.inbox.arn }]
  build_environment   = { TF_CLI_CONFIG_FILE = "/opt/tofurc" }

  # A warm function keeps its settings for a while, and a second deployment must count at once.
  function_environment = { SANDBOX_REPOSITORIES = sha256(jsonencode(var.repositories)) }

  repositories = {
    for id, repository in var.repositories : id => {
      github     = repository.github
      codecommit = repository.codecommit
      bindings   = [merge(local.grant, repository.binding)]

      preview_branches = repository.preview_branches
    }
  }
}

output "weir" {
  description = "The module's outputs."
  value       = module.weir
}
