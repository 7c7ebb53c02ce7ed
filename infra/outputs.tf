output "webhook_url" {
  description = "The GitHub App's webhook URL. Null when no repository is on GitHub."
  value       = one(aws_lambda_function_url.webhook[*].function_url)
}

output "github_parameters" {
  description = "Where to put the GitHub App's secrets, as SecureString parameters under kms_key_arn."
  value       = { for name in ["app-id", "private-key", "webhook-secret"] : name => "${local.parameter_prefix}/github/${name}" }
}

output "broker_role_arn" {
  description = "The principal that plan and apply roles must trust."
  value       = aws_iam_role.function["broker"].arn
}

output "state_role_arn" {
  description = "The role that reads and writes states. A bucket or key policy of your own must admit it."
  value       = aws_iam_role.session["state"].arn
}

output "operator_policy_arn" {
  description = "The IAM policy for people who use the weir CLI."
  value       = aws_iam_policy.operator.arn
}

output "state_bucket" {
  description = "The managed bucket, for states whose backend names none."
  value       = aws_s3_bucket.this["state"].id
}

output "store_bucket" {
  description = "The bucket of ledgers, jobs, plans and logs."
  value       = aws_s3_bucket.this["store"].id
}

output "kms_key_arn" {
  description = "The key for both buckets, the alert topic and the GitHub App's secrets."
  value       = aws_kms_key.this.arn
}

output "event_bus_name" {
  description = "The bus that carries Weir's events."
  value       = aws_cloudwatch_event_bus.this.name
}

output "alert_topic_arn" {
  description = "The SNS topic that carries alerts."
  value       = aws_sns_topic.alerts.arn
}
