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

  validation {
    condition     = !anytrue([for image in concat(values(var.images.opentofu), values(var.images.terraform)) : startswith(image, "aws/codebuild/")])
    error_message = "CodeBuild's own images have neither tool, and the builds' role cannot pull them. Give an image with the tool in it."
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

variable "max_standby_seconds" {
  description = "How long a changed target's build may stand by while its upstreams apply, to be up when they have. 0 starts no build ahead."
  type        = number
  default     = 180
  nullable    = false

  # CodeBuild forgets after five minutes which build it started for a job.
  validation {
    condition     = contains(range(241), var.max_standby_seconds)
    error_message = "Use a whole number from 0 to 240."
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

variable "runner_pools" {
  description = "Further CodeBuild projects that bindings may name, each with its own size, images and network. A pool with no images has the installation's."
  type = map(object({
    compute_type = optional(string, "BUILD_GENERAL1_SMALL")
    images = optional(object({
      opentofu  = optional(map(string), {})
      terraform = optional(map(string), {})
    }))
    vpc = optional(object({
      id                 = string
      subnet_ids         = list(string)
      security_group_ids = list(string)
    }))
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.runner_pools) : can(regex("^[a-z0-9][a-z0-9_-]{0,63}$", name))])
    error_message = "Name each pool with at most 64 lower-case letters, digits, hyphens and underscores."
  }

  validation {
    condition = alltrue([
      for pool in values(var.runner_pools) : can(regex("^BUILD_(GENERAL1_(SMALL|MEDIUM|LARGE|XLARGE|2XLARGE)|LAMBDA_(1|2|4|8|10)GB)$", pool.compute_type))
    ])
    error_message = "Use BUILD_GENERAL1_SMALL, _MEDIUM, _LARGE, _XLARGE or _2XLARGE, or BUILD_LAMBDA_1GB, _2GB, _4GB, _8GB or _10GB."
  }

  validation {
    condition     = alltrue([for pool in values(var.runner_pools) : pool.vpc == null && pool.images != null if startswith(pool.compute_type, "BUILD_LAMBDA_")])
    error_message = "Lambda compute takes no vpc, and needs images of its own: it cannot run multi-architecture images such as the official ones."
  }

  validation {
    condition = alltrue([
      for images in values(var.runner_pools)[*].images :
      length(merge(values(images)...)) > 0 && alltrue([for version in keys(merge(values(images)...)) : can(regex("^1\\.(9|[1-9]\\d)\\.\\d+$", version))])
      if images != null
    ])
    error_message = "Offer at least one image, keyed by its tool's exact version, 1.9.0 or later, such as \"1.11.5\"."
  }

  validation {
    condition = !anytrue(flatten([
      for images in values(var.runner_pools)[*].images :
      [for image in concat(values(images.opentofu), values(images.terraform)) : startswith(image, "aws/codebuild/")]
      if images != null
    ]))
    error_message = "CodeBuild's own images have neither tool, and the builds' role cannot pull them. Give an image with the tool in it."
  }

  validation {
    condition = alltrue([
      for vpc in values(var.runner_pools)[*].vpc :
      can(regex("^vpc-\\w+( subnet-\\w+){1,16}( sg-\\w+){1,5}$", join(" ", concat([vpc.id], vpc.subnet_ids, vpc.security_group_ids))))
      if vpc != null
    ])
    error_message = "Give a vpc its id, 1 to 16 subnet_ids and 1 to 5 security_group_ids."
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
