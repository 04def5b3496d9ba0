# An ordinary machine for the server, and a confidential one for the worker. deploy/azure/README.md is the guide.
terraform {
  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = "~> 4.74"
    }
  }
}

variable "subscription_id" {
  type = string
}

variable "location" {
  description = "A region that offers the worker's size"
  type        = string
}

variable "image" {
  description = "The folder that enclave/cloud/build wrote"
  type        = string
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

variable "tpm_state" {
  description = "Where a size does not offer NonPersistedTPM, VMGuestStateOnly lets Azure store the TPM's state."
  type        = string
  default     = "NonPersistedTPM"
  validation {
    condition     = contains(["NonPersistedTPM", "VMGuestStateOnly"], var.tpm_state)
    error_message = "Choose NonPersistedTPM or VMGuestStateOnly."
  }
}

variable "worker_size" {
  description = "A DCasv5 size for SEV-SNP, or a DCesv6 size for TDX"
  type        = string
  default     = "Standard_DC4as_v5"
}

provider "azurerm" {
  subscription_id = var.subscription_id
  features {}
}

resource "azurerm_resource_group" "priviot" {
  name     = "priviot"
  location = var.location
}

locals {
  group          = azurerm_resource_group.priviot.name
  server_address = "10.77.0.4"
  worker_address = "10.77.0.5"
  # In the name of a size, "a" stands for AMD.
  collateral_flags = (
    can(regex("^Standard_[DE]C[0-9]+i?a", var.worker_size))
    ? "--kds https://kdsintf.amd.com"
    : "--pccs https://api.trustedservices.intel.com --intel-root-crl https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
  )
}

resource "azurerm_virtual_network" "priviot" {
  name                = "priviot"
  resource_group_name = local.group
  location            = var.location
  address_space       = ["10.77.0.0/24"]
}

resource "azurerm_subnet" "priviot" {
  name                 = "priviot"
  resource_group_name  = local.group
  virtual_network_name = azurerm_virtual_network.priviot.name
  address_prefixes     = ["10.77.0.0/24"]
}

resource "azurerm_network_security_group" "priviot" {
  name                = "priviot"
  resource_group_name = local.group
  location            = var.location

  dynamic "security_rule" {
    for_each = {
      operator = { priority = 100, from = [var.operator_cidr], to = local.server_address, port = "22" }
      clients  = { priority = 110, from = var.client_cidrs, to = local.server_address, port = "7443" }
      jobs     = { priority = 120, from = [local.server_address], to = local.worker_address, port = "7700" }
    }
    content {
      name                       = security_rule.key
      priority                   = security_rule.value.priority
      direction                  = "Inbound"
      access                     = "Allow"
      protocol                   = "Tcp"
      source_address_prefixes    = security_rule.value.from
      source_port_range          = "*"
      destination_address_prefix = security_rule.value.to
      destination_port_range     = security_rule.value.port
    }
  }
  # Azure's default rules would admit every machine of the network.
  security_rule {
    name                       = "nothing-else"
    priority                   = 4000
    direction                  = "Inbound"
    access                     = "Deny"
    protocol                   = "*"
    source_address_prefix      = "*"
    source_port_range          = "*"
    destination_address_prefix = "*"
    destination_port_range     = "*"
  }
}

resource "azurerm_subnet_network_security_group_association" "priviot" {
  subnet_id                 = azurerm_subnet.priviot.id
  network_security_group_id = azurerm_network_security_group.priviot.id
}

resource "azurerm_public_ip" "server" {
  name                = "server"
  resource_group_name = local.group
  location            = var.location
  allocation_method   = "Static"
}

resource "azurerm_network_interface" "server" {
  name                = "server"
  resource_group_name = local.group
  location            = var.location
  ip_configuration {
    name                          = "server"
    subnet_id                     = azurerm_subnet.priviot.id
    private_ip_address_allocation = "Static"
    private_ip_address            = local.server_address
    public_ip_address_id          = azurerm_public_ip.server.id
  }
}

resource "azurerm_linux_virtual_machine" "server" {
  name                  = "server"
  resource_group_name   = local.group
  location              = var.location
  size                  = "Standard_D2s_v5"
  network_interface_ids = [azurerm_network_interface.server.id]
  admin_username        = "priviot"
  admin_ssh_key {
    username   = "priviot"
    public_key = file(pathexpand(var.ssh_public_key_file))
  }
  source_image_reference {
    publisher = "Debian"
    offer     = "debian-13"
    sku       = "13-gen2"
    version   = "latest"
  }
  os_disk {
    caching              = "ReadWrite"
    storage_account_type = "Premium_LRS"
    disk_size_gb         = 64
  }
  # The store is on this disk, so another key must not replace the machine.
  lifecycle {
    ignore_changes = [admin_ssh_key]
  }
}

output "server" {
  value = azurerm_public_ip.server.ip_address
}

output "flags" {
  description = "The contents of /etc/default/priviot-server"
  value       = "FLAGS=--listen 0.0.0.0:7443 --advertise ${azurerm_public_ip.server.ip_address}:7443 --worker ${local.worker_address}:7700 --worker-key /run/credentials/priviot-server.service/server.key ${local.collateral_flags}\n"
}
