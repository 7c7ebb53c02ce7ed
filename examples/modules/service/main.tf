variable "name" {
  description = "The service's name."
  type        = string
}

variable "environment" {
  description = "dev or prod."
  type        = string
}

variable "settings" {
  description = "Values for the service to read from Parameter Store."
  type        = map(string)
  default     = {}
}

resource "aws_iam_role" "this" {
  name = "${var.name}-${var.environment}"

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ecs-tasks.amazonaws.com" }
    }]
  })
}

resource "aws_ssm_parameter" "setting" {
  for_each = var.settings

  name           = "/${var.environment}/${var.name}/${each.key}"
  type           = "String"
  insecure_value = each.value
}
