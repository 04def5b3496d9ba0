# An ordinary machine for the server, and a TDX one for the worker. deploy/google/README.md is the guide.
terraform {
  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.33"
    }
  }
}

variable "project" {
  type = string
}

variable "zone" {
  description = "A zone that offers Intel TDX, such as us-central1-a"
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

variable "worker_type" {
  description = "A c3-standard type"
  type        = string
  default     = "c3-standard-4"
}

locals {
  region           = regex("^(.*)-[a-z]$", var.zone)[0]
  image_name       = "priviot-worker-${substr(filesha256("${var.image}/disk.tar.gz"), 0, 16)}"
  server_address   = "10.77.0.4"
  worker_address   = "10.77.0.5"
  collateral_flags = "--pccs https://api.trustedservices.intel.com --intel-root-crl https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
}

provider "google" {
  project = var.project
  region  = local.region
  zone    = var.zone
}

# A network of its own admits nothing but what the rules below allow.
resource "google_compute_network" "priviot" {
  name                    = "priviot"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "priviot" {
  name          = "priviot"
  network       = google_compute_network.priviot.id
  ip_cidr_range = "10.77.0.0/24"
}

resource "google_compute_firewall" "allow" {
  for_each = {
    operator = { from = [var.operator_cidr], to = "server", port = "22" }
    clients  = { from = var.client_cidrs, to = "server", port = "7443" }
    jobs     = { from = ["${local.server_address}/32"], to = "worker", port = "7700" }
  }
  name          = "priviot-${each.key}"
  network       = google_compute_network.priviot.id
  source_ranges = each.value.from
  target_tags   = [each.value.to]
  allow {
    protocol = "tcp"
    ports    = [each.value.port]
  }
}

resource "google_compute_address" "server" {
  name = "priviot-server"
}

resource "google_compute_instance" "server" {
  name         = "priviot-server"
  machine_type = "e2-standard-2"
  tags         = ["server"]
  metadata = {
    enable-oslogin = "FALSE"
    ssh-keys       = "priviot:${trimspace(file(pathexpand(var.ssh_public_key_file)))}"
  }
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-13"
      type  = "pd-balanced"
      size  = 64
    }
  }
  network_interface {
    subnetwork = google_compute_subnetwork.priviot.id
    network_ip = local.server_address
    access_config {
      nat_ip = google_compute_address.server.address
    }
  }
}

resource "google_storage_bucket" "images" {
  name                        = "${var.project}-priviot-images"
  location                    = local.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
}

# The hash in the name makes a new image replace the object, the image and the worker.
resource "google_storage_bucket_object" "worker" {
  name   = "${local.image_name}.tar.gz"
  bucket = google_storage_bucket.images.name
  source = "${var.image}/disk.tar.gz"
}

resource "google_compute_image" "worker" {
  name = local.image_name
  raw_disk {
    source = "https://storage.googleapis.com/${google_storage_bucket.images.name}/${google_storage_bucket_object.worker.name}"
  }
  dynamic "guest_os_features" {
    for_each = ["GVNIC", "TDX_CAPABLE", "UEFI_COMPATIBLE"]
    content {
      type = guest_os_features.value
    }
  }
}

resource "google_compute_instance" "worker" {
  name         = "priviot-worker"
  machine_type = var.worker_type
  tags         = ["worker"]
  # The worker keeps nothing, so it may stop for a change of type.
  allow_stopping_for_update = true
  confidential_instance_config {
    enable_confidential_compute = true
    confidential_instance_type  = "TDX"
  }
  # A TDX guest cannot migrate.
  scheduling {
    on_host_maintenance = "TERMINATE"
  }
  shielded_instance_config {
    # The image is not signed. Owners hold it to its RTMRs instead.
    enable_secure_boot = false
    # Linux would measure its initramfs into a TPM in place of RTMR2.
    enable_vtpm                 = false
    enable_integrity_monitoring = false
  }
  boot_disk {
    interface = "NVME"
    initialize_params {
      image = google_compute_image.worker.self_link
      type  = "pd-balanced"
      # The least that Google documents for this type of disk.
      size = 10
    }
  }
  network_interface {
    subnetwork = google_compute_subnetwork.priviot.id
    network_ip = local.worker_address
    nic_type   = "GVNIC"
  }
}

output "server" {
  value = google_compute_address.server.address
}

output "flags" {
  description = "The contents of /etc/default/priviot-server"
  value       = "FLAGS=--listen 0.0.0.0:7443 --advertise ${google_compute_address.server.address}:7443 --worker ${local.worker_address}:7700 --worker-key /run/credentials/priviot-server.service/server.key ${local.collateral_flags}\n"
}
