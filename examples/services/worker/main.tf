variable "environment" {
  description = "dev or prod."
  type        = string
}

data "aws_dynamodb_table" "orders" {
  name = "orders-${var.environment}"
}

module "service" {
  source = "../../modules/service"

  name        = "worker"
  environment = var.environment
  settings    = { table = data.aws_dynamodb_table.orders.arn }
}
