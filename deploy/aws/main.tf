# One machine: the server, with the worker in a Nitro enclave beside it. docs/guides/rented-enclave.md is the guide.
terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "region" {
  type = string
}

variable "ssh_public_key_file" {
  type = string
}

variable "operator_cidr" {
  description = "The addresses that may log in, such as 203.0.113.7/32"
  type        = string
}

variable "client_cidrs" {
  description = "The addresses of owners and gateways"
  type        = list(string)
}

variable "instance_type" {
  description = "An x86-64 type with Nitro Enclaves. The server keeps what the enclave leaves, at least two processors"
  type        = string
  default     = "m6i.xlarge"
}

variable "enclave_cpus" {
  description = "An even number, because an enclave takes whole cores"
  type        = number
  default     = 2
}

variable "enclave_memory_mib" {
  type    = number
  default = 8192
}

provider "aws" {
  region = var.region
  default_tags {
    tags = { Name = "priviot" }
  }
}

data "aws_ssm_parameter" "amazon_linux" {
  name = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
}

resource "aws_key_pair" "operator" {
  key_name_prefix = "priviot-"
  public_key      = file(pathexpand(var.ssh_public_key_file))
}

# The worker needs no rule: an enclave has no network, and only this machine reaches its vsock port.
resource "aws_security_group" "server" {
  name_prefix = "priviot-"
  ingress {
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = [var.operator_cidr]
  }
  ingress {
    protocol    = "tcp"
    from_port   = 7443
    to_port     = 7443
    cidr_blocks = var.client_cidrs
  }
  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_instance" "server" {
  ami                    = data.aws_ssm_parameter.amazon_linux.insecure_value
  instance_type          = var.instance_type
  key_name               = aws_key_pair.operator.key_name
  vpc_security_group_ids = [aws_security_group.server.id]
  user_data = templatefile("${path.module}/cloud-init.yaml", {
    cpus       = var.enclave_cpus
    memory_mib = var.enclave_memory_mib
  })

  enclave_options {
    enabled = true
  }
  metadata_options {
    http_tokens = "required"
  }
  root_block_device {
    volume_type = "gp3"
    volume_size = 64
  }
  # The store is on this disk, so a newer Amazon Linux must not replace the machine.
  lifecycle {
    ignore_changes = [ami, user_data]
  }
}

resource "aws_eip" "server" {
  domain   = "vpc"
  instance = aws_instance.server.id
}

output "server" {
  value = aws_eip.server.public_ip
}

output "flags" {
  description = "The contents of /etc/default/priviot-server"
  value       = "FLAGS=--listen 0.0.0.0:7443 --advertise ${aws_eip.server.public_ip}:7443 --worker vsock:16:7700 --worker-key /run/credentials/priviot-server.service/server.key\n"
}
