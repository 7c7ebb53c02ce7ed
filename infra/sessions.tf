# Roles that only the broker assumes. It narrows each session to one job's keys.
locals {
  state_locations = distinct(concat(["${local.bucket_names.state}/*"], flatten(local.bindings[*].state_locations)))
  readable_states = distinct(concat(local.state_locations, flatten(local.bindings[*].readable_states)))
  lock_tables     = distinct(flatten(local.bindings[*].lock_tables))
}

data "aws_iam_policy_document" "broker_trust" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "AWS"
      identifiers = [aws_iam_role.function["broker"].arn]
    }
  }
}

resource "aws_iam_role" "session" {
  for_each = toset(["state", "artifacts"])

  name               = "${var.name}-${each.key}"
  description        = "Gives one job its ${each.key}."
  assume_role_policy = data.aws_iam_policy_document.broker_trust.json
  tags               = var.tags
}

data "aws_iam_policy_document" "state" {
  statement {
    actions   = ["s3:ListBucket"]
    resources = distinct([for location in local.readable_states : "arn:${local.partition}:s3:::${split("/", location)[0]}"])
  }

  statement {
    actions   = ["s3:GetObject"]
    resources = formatlist("arn:${local.partition}:s3:::%s", local.readable_states)
  }

  statement {
    actions   = ["s3:PutObject"]
    resources = formatlist("arn:${local.partition}:s3:::%s", local.state_locations)
  }

  statement {
    actions   = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
    resources = formatlist("arn:${local.partition}:s3:::%s.tflock", local.state_locations)
  }

  dynamic "statement" {
    for_each = length(local.lock_tables) > 0 ? [local.lock_tables] : []

    content {
      actions   = ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
      resources = formatlist("arn:${local.partition}:dynamodb:*:${local.account}:table/%s", statement.value)
    }
  }

  # Users' own buckets and tables have keys of their own, which Weir is not told about.
  statement {
    actions   = ["kms:Decrypt", "kms:GenerateDataKey"]
    resources = ["*"]

    condition {
      test     = "StringLike"
      variable = "kms:ViaService"
      values   = ["s3.*.amazonaws.com", "dynamodb.*.amazonaws.com"]
    }
  }

  # A location with a wildcard in its bucket must not reach Weir's own documents.
  statement {
    effect    = "Deny"
    actions   = ["s3:*"]
    resources = [local.store_arn, "${local.store_arn}/*"]
  }
}

resource "aws_iam_role_policy" "state" {
  name   = "state"
  role   = aws_iam_role.session["state"].id
  policy = data.aws_iam_policy_document.state.json
}

data "aws_iam_policy_document" "artifacts" {
  statement {
    actions   = ["s3:GetObject", "s3:GetObjectVersion"]
    resources = ["${local.store_arn}/bundles/*", "${local.store_arn}/artifacts/*"]
  }

  statement {
    actions   = ["s3:PutObject"]
    resources = ["${local.store_arn}/artifacts/*", "${local.store_arn}/recovered/*"]
  }

  statement {
    actions   = ["kms:Decrypt", "kms:GenerateDataKey"]
    resources = [aws_kms_key.this.arn]

    condition {
      test     = "StringEquals"
      variable = "kms:ViaService"
      values   = ["s3.${local.region}.amazonaws.com"]
    }
  }
}

resource "aws_iam_role_policy" "artifacts" {
  name   = "artifacts"
  role   = aws_iam_role.session["artifacts"].id
  policy = data.aws_iam_policy_document.artifacts.json
}
