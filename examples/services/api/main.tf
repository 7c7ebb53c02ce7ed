variable "environment" {
  description = "dev or prod."
  type        = string
}

variable "state_bucket" {
  description = "The bucket that holds the network's state."
  type        = string
}

variable "network_state" {
  description = "The key of the network's state."
  type        = string
}

data "terraform_remote_state" "network" {
  backend = "s3"
  config  = { bucket = var.state_bucket, key = var.network_state }
}

module "service" {
  source = "../../modules/service"

  name        = "api"
  environment = var.environment
  settings    = { vpc = data.terraform_remote_state.network.outputs.vpc_id }
}
