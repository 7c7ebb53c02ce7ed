# Everything that wakes the conductor. Each is only a hint; the sweep makes up for a lost one.
locals {
  rules = merge(
    {
      sweep = { schedule = "rate(1 minute)", pattern = null }
      builds = { schedule = null, pattern = jsonencode({
        source      = ["aws.codebuild"]
        detail-type = ["CodeBuild Build State Change"]
        detail = {
          project-name = [var.name]
          build-status = ["SUCCEEDED", "FAILED", "FAULT", "TIMED_OUT", "STOPPED"]
        }
      }) }
    },
    {
      for name, pattern in {
        codecommit = jsonencode({
          source      = ["aws.codecommit"]
          detail-type = ["CodeCommit Repository State Change"]
          detail      = { referenceType = ["branch"] }
        })
        pull-requests = jsonencode({
          source      = ["aws.codecommit"]
          detail-type = ["CodeCommit Pull Request State Change", "CodeCommit Comment on Pull Request"]
        })
      } : name => { schedule = null, pattern = pattern } if length(local.codecommit_arns) > 0
    },
  )
}

resource "aws_sqs_queue" "hints" {
  name                        = "${var.name}-hints.fifo"
  fifo_queue                  = true
  content_based_deduplication = true
  sqs_managed_sse_enabled     = true
  message_retention_seconds   = 3600
  tags                        = var.tags

  # Shorter than the usual six timeouts: a conductor that is killed holds up its repository this long.
  visibility_timeout_seconds = local.functions.conductor.timeout + 15
}

data "aws_iam_policy_document" "hints" {
  statement {
    actions   = ["sqs:SendMessage"]
    resources = [aws_sqs_queue.hints.arn]

    principals {
      type        = "Service"
      identifiers = ["events.amazonaws.com"]
    }

    condition {
      test     = "ArnEquals"
      variable = "aws:SourceArn"
      values   = values(aws_cloudwatch_event_rule.hint)[*].arn
    }
  }
}

resource "aws_sqs_queue_policy" "hints" {
  queue_url = aws_sqs_queue.hints.url
  policy    = data.aws_iam_policy_document.hints.json
}

resource "aws_lambda_event_source_mapping" "hints" {
  event_source_arn = aws_sqs_queue.hints.arn
  function_name    = aws_lambda_function.this["conductor"].arn
  batch_size       = 10
  tags             = var.tags
}

resource "aws_cloudwatch_event_rule" "hint" {
  for_each = local.rules

  name                = "${var.name}-${each.key}"
  schedule_expression = each.value.schedule
  event_pattern       = each.value.pattern
  tags                = var.tags
}

resource "aws_cloudwatch_event_target" "hint" {
  for_each = local.rules

  rule      = aws_cloudwatch_event_rule.hint[each.key].name
  target_id = "hints"
  arn       = aws_sqs_queue.hints.arn

  # A rule's group is fixed, so the conductor passes each event on to the group that it concerns.
  sqs_target {
    message_group_id = "rule/${each.key}"
  }
}

# Public by design: the function checks GitHub's signature before it does anything else.
resource "aws_lambda_function_url" "webhook" {
  count = local.uses_github ? 1 : 0

  function_name      = aws_lambda_function.this["webhook"].function_name
  authorization_type = "NONE"
}

resource "aws_lambda_permission" "webhook_url" {
  count = local.uses_github ? 1 : 0

  statement_id           = "PublicUrl"
  function_name          = aws_lambda_function_url.webhook[0].function_name
  action                 = "lambda:InvokeFunctionUrl"
  principal              = "*"
  function_url_auth_type = "NONE"
}

resource "aws_lambda_permission" "webhook_invoke" {
  count = local.uses_github ? 1 : 0

  statement_id             = "InvokeThroughUrl"
  function_name            = aws_lambda_function_url.webhook[0].function_name
  action                   = "lambda:InvokeFunction"
  principal                = "*"
  invoked_via_function_url = true
}
