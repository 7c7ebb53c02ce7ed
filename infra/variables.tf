variable "name" {
  description = "The installation's name. It prefixes every resource, and the CLI takes it as --installation."
  type        = string
  default     = "weir"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,22}[a-z0-9]$", var.name)) && var.name != "default"
    error_message = "Use 2 to 24 lower-case letters, digits and hyphens, starting with a letter, and not \"default\"."
  }
}

variable "repositories" {
  description = "The repositories to deploy, by a short name that becomes part of their state keys. The first binding that matches a target is its grant; a target with none does not run."
  type = map(object({
    github           = optional(string)
    codecommit       = optional(string)
    branch           = optional(string, "main")
    preview_branches = optional(list(string), [])
    bindings = list(object({
      paths             = optional(list(string), ["**"])
      environments      = optional(list(string), ["*"])
      plan_role_arn     = string
      apply_role_arn    = string
      external_id       = optional(string)
      state_locations   = optional(list(string), [])
      readable_states   = optional(list(string), [])
      lock_tables       = optional(list(string), [])
      approval          = optional(string, "reviewed")
      approvers         = list(string)
      required_reviews  = optional(number, 0)
      self_approval     = optional(bool, true)
      allowed_providers = optional(list(string))
    }))
  }))
  nullable = false

  validation {
    condition     = alltrue([for id in keys(var.repositories) : can(regex("^[a-z0-9][a-z0-9._-]{0,39}$", id))])
    error_message = "Name each repository with at most 40 lower-case letters, digits, dots, hyphens and underscores."
  }

  validation {
    condition = alltrue([
      for repository in values(var.repositories) :
      repository.github == null ? can(regex("^[\\w.-]{1,100}$", repository.codecommit)) :
      repository.codecommit == null && can(regex("^[\\w.-]+/[\\w.-]+$", repository.github))
    ])
    error_message = "Give each repository either github = \"owner/name\" or codecommit = \"name\"."
  }

  validation {
    condition = length(var.repositories) == length(distinct([
      for repository in values(var.repositories) : [try(lower(repository.github), null), repository.codecommit]
    ]))
    error_message = "List each GitHub or CodeCommit repository once."
  }

  validation {
    condition = alltrue([
      for repository in values(var.repositories) :
      can(regex("^[^\\s~^:?*\\[\\\\]+$", repository.branch)) && !startswith(repository.branch, "refs/")
    ])
    error_message = "Give branch as a plain branch name, such as \"main\"."
  }

  validation {
    condition = alltrue(flatten([
      for binding in flatten(values(var.repositories)[*].bindings) : [
        for arn in [binding.plan_role_arn, binding.apply_role_arn] :
        can(regex("^arn:[a-z-]+:iam::\\d{12}:role/[\\w+=,.@/-]+$", arn))
      ]
    ]))
    error_message = "plan_role_arn and apply_role_arn must be IAM role ARNs."
  }

  validation {
    condition = alltrue(flatten([
      for binding in flatten(values(var.repositories)[*].bindings) : [
        for pattern in concat(binding.paths, binding.environments) :
        can(regex("^[^/\\[\\]{}\\\\]+(/[^/\\[\\]{}\\\\]+)*$", pattern)) && !startswith(pattern, "./")
      ]
    ]))
    error_message = "Write paths and environments like \"services/*\" or \"teams/data/**\": the wildcards are *, ** and ?, with no leading \"./\" or \"/\" and no trailing \"/\"."
  }

  validation {
    condition = alltrue(flatten([
      for binding in flatten(values(var.repositories)[*].bindings) : [
        for location in concat(binding.state_locations, binding.readable_states) :
        can(regex(startswith(location, "s3://") ? "^s3://[a-z0-9.*-]+/[^?$]+$" : "^[^/?$][^?$]*$", location))
      ]
    ]))
    error_message = "Write a state location as \"s3://bucket/prefix/*\", or as \"prefix/*\" for the managed bucket. The only wildcard is *."
  }

  validation {
    condition = alltrue([
      for table in flatten(values(var.repositories)[*].bindings[*].lock_tables) : can(regex("^[\\w.-]{3,255}$", table))
    ])
    error_message = "Give lock_tables as DynamoDB table names, not ARNs."
  }

  validation {
    condition = alltrue([
      for binding in flatten(values(var.repositories)[*].bindings) :
      binding.external_id == null ? true : can(regex("^[\\w+=,.@:/-]{2,1000}$", binding.external_id))
    ])
    error_message = "An external_id is 2 to 1,000 letters, digits and characters from _+=,.@:/-."
  }

  validation {
    condition = alltrue([
      for binding in flatten(values(var.repositories)[*].bindings) : contains(["auto", "reviewed", "manual"], binding.approval)
    ])
    error_message = "approval must be \"auto\", \"reviewed\" or \"manual\"."
  }

  validation {
    condition = alltrue([
      for binding in flatten(values(var.repositories)[*].bindings) : length(binding.approvers) > 0
    ])
    error_message = "Give each binding an approver. Even in \"auto\", a plan waits if its state has moved or its commit asks."
  }

  validation {
    condition = alltrue([
      for approver in flatten(values(var.repositories)[*].bindings[*].approvers) :
      can(regex("^(github:[\\w*-]+|arn:[a-z-]+:(iam::\\d{12}:(user|role)|sts::\\d{12}:assumed-role)/[\\w+=,.@/*-]+)$", approver))
    ])
    error_message = "Give approvers as github:LOGIN, or as ARNs of IAM users, roles or role sessions. * is a wildcard in the name."
  }

  validation {
    condition     = alltrue([for count in flatten(values(var.repositories)[*].bindings[*].required_reviews) : contains(range(11), count)])
    error_message = "required_reviews must be a whole number from 0 to 10."
  }

  validation {
    condition = alltrue(flatten([
      for binding in flatten(values(var.repositories)[*].bindings) : [
        for pattern in coalesce(binding.allowed_providers, []) :
        can(regex("^(\\*|([\\w.*-]+/)?[\\w*-]+/[\\w*-]+)$", pattern)) && !can(regex("^registry\\.(terraform\\.io|opentofu\\.org)/", pattern))
      ]
    ]))
    error_message = "Write allowed_providers like \"hashicorp/aws\" or \"acme/*\", with a host only if it is not the default registry."
  }
}

variable "alert_emails" {
  description = "Addresses that get alerts. Each must confirm its subscription."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for address in var.alert_emails : can(regex("^[^@\\s]+@[^@\\s]+$", address))])
    error_message = "Give each as a plain email address."
  }
}

variable "alert_subscriptions" {
  description = "Further subscribers to the alert topic."
  type        = list(object({ protocol = string, endpoint = string }))
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for entry in var.alert_subscriptions : contains(["sqs", "lambda", "https", "email", "email-json"], entry.protocol)])
    error_message = "protocol must be sqs, lambda, https, email or email-json."
  }
}

variable "images" {
  description = "The build image for each tool version on offer. An image needs sh, cat, chmod and the tool."
  type = object({
    opentofu  = optional(map(string), { "1.11.5" = "ghcr.io/opentofu/opentofu:1.11.5" })
    terraform = optional(map(string), { "1.15.5" = "public.ecr.aws/hashicorp/terraform:1.15.5" })
  })
  default  = {}
  nullable = false

  validation {
    condition     = length(var.images.opentofu) + length(var.images.terraform) > 0
    error_message = "Offer at least one image."
  }

  validation {
    condition     = alltrue([for version in concat(keys(var.images.opentofu), keys(var.images.terraform)) : can(regex("^1\\.(9|[1-9]\\d)\\.\\d+$", version))])
    error_message = "Key each image by its tool's exact version, 1.9.0 or later, such as \"1.11.5\"."
  }
}

variable "max_builds" {
  description = "The most builds at once, across repositories. Keep it within the account's CodeBuild quota."
  type        = number
  default     = 10
  nullable    = false

  validation {
    condition     = var.max_builds >= 1 && var.max_builds <= 1000 && floor(var.max_builds) == var.max_builds
    error_message = "Use a whole number from 1 to 1000."
  }
}

variable "compute_type" {
  description = "The size of each build."
  type        = string
  default     = "BUILD_GENERAL1_SMALL"
  nullable    = false

  validation {
    condition     = can(regex("^BUILD_GENERAL1_(SMALL|MEDIUM|LARGE|XLARGE|2XLARGE)$", var.compute_type))
    error_message = "Use BUILD_GENERAL1_SMALL, _MEDIUM, _LARGE, _XLARGE or _2XLARGE."
  }
}

variable "max_plan_age_hours" {
  description = "An approved plan older than this is made again, and applies only if its changes are the same."
  type        = number
  default     = 12
  nullable    = false

  validation {
    condition     = var.max_plan_age_hours > 0 && var.max_plan_age_hours < var.artifact_retention_days * 24
    error_message = "Use a positive time that is shorter than artifact_retention_days."
  }
}

variable "artifact_retention_days" {
  description = "How long plans, changesets and job logs stay in S3."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = var.artifact_retention_days >= 1 && floor(var.artifact_retention_days) == var.artifact_retention_days
    error_message = "Use a whole number of days, at least 1."
  }
}

variable "log_retention_days" {
  description = "How long CloudWatch keeps the logs of functions and builds."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653], var.log_retention_days)
    error_message = "Use a period that CloudWatch Logs offers, such as 7, 30, 90 or 365."
  }
}

variable "github_api_url" {
  description = "GitHub's REST endpoint. For GitHub Enterprise Server, https://HOST/api/v3."
  type        = string
  default     = "https://api.github.com"
  nullable    = false

  validation {
    condition     = can(regex("^(https://[^/]|http://127\\.0\\.0\\.1[:/])", var.github_api_url))
    error_message = "Use an https URL. Plain http is accepted only on 127.0.0.1."
  }
}

variable "function_environment" {
  description = "Further environment variables for the functions, such as RUST_LOG or AWS_ENDPOINT_URL."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in keys(var.function_environment) : !startswith(name, "WEIR_")])
    error_message = "Names that start with WEIR_ are reserved."
  }
}

variable "build_environment" {
  description = "Further environment variables for builds, such as HTTPS_PROXY. They show in the CodeBuild API: put no secret here."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in keys(var.build_environment) : !can(regex("^(WEIR|CODEBUILD)_", name))])
    error_message = "Names that start with WEIR_ or CODEBUILD_ are reserved."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}
