//! What this machine offers of each kind of enclave. It only looks at files, and starts nothing.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use priviot_attest::Trust;
use rustix::fs::{Access, access};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub kinds: Vec<Offer>,
    /// The step that brings this machine closest to running a job.
    pub next: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub kind: Trust,
    pub ready: bool,
    /// In the order in which to see to them. The first is the processor or the provider.
    pub needs: Vec<Need>,
    #[serde(skip)]
    start: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Need {
    pub what: &'static str,
    pub found: bool,
    pub remedy: &'static str,
}

const NO_HARDWARE: &str = "use --engine local, which needs no special hardware, or rent an enclave: see docs/guides/rented-enclave.md";

/// Looks under `root`, and for programs in the folders of `path`.
pub fn diagnose(root: &Path, path: &[PathBuf]) -> Diagnosis {
    let machine = Machine { root, path };
    let mut kinds = vec![machine.sgx(), machine.tdx(), machine.snp(), machine.nitro()];
    kinds.extend(machine.rented_beside());
    let missing = |offer: &Offer| offer.needs.iter().filter(|need| !need.found).count();
    // Who has rented a machine with SGX means to use that, and not a second machine.
    let is_elsewhere = |offer: &Offer| offer.needs.len() == 1;
    let possible = kinds.iter().filter(|offer| offer.needs[0].found);
    let closest = possible.min_by_key(|offer| (is_elsewhere(offer), missing(offer)));
    let next = closest.map_or(NO_HARDWARE, |offer| {
        offer.needs.iter().find(|need| !need.found).map_or(offer.start, |need| need.remedy)
    });
    Diagnosis { kinds, next }
}

struct Machine<'a> {
    root: &'a Path,
    path: &'a [PathBuf],
}

fn need(what: &'static str, found: bool, remedy: &'static str) -> Need {
    Need { what, found, remedy }
}

fn offer(kind: Trust, needs: Vec<Need>, start: &'static str) -> Offer {
    Offer { kind, ready: needs.iter().all(|need| need.found), needs, start }
}

impl Machine<'_> {
    fn sgx(&self) -> Offer {
        let needs = vec![
            need(
                "a processor with SGX and flexible launch control",
                self.has_flag("sgx") && self.has_flag("sgx_lc"),
                "turn SGX on in the firmware, if the processor has it",
            ),
            need(
                "access to /dev/sgx_enclave",
                self.may_use("dev/sgx_enclave"),
                "boot Linux 5.11 or later, and join the group that owns /dev/sgx_enclave",
            ),
            need(
                "Gramine",
                self.has_program("gramine-sgx"),
                "install Gramine 1.9 or later from its project's packages",
            ),
            need(
                "Intel's aesmd service",
                self.root.join("var/run/aesmd/aesm.socket").exists(),
                "install sgx-aesm-service and libsgx-dcap-default-qpl, then: systemctl start aesmd",
            ),
        ];
        let start = "enclave/sgx/sign IMAGE KEY.pem, then: \
            priviot serve --data DIR --pccs URL --enclave 'enclave/sgx/launch IMAGE'";
        let on_azure = "enclave/sgx/sign IMAGE KEY.pem, then serve it with Intel's own collateral, \
            since Azure's can be stale; owners must allow SWHardeningNeeded: see deploy/azure/README.md";
        let start = if self.is_on_azure() { on_azure } else { start };
        offer(Trust::Sgx, needs, start)
    }

    fn tdx(&self) -> Offer {
        let mut needs = vec![
            need(
                "a processor that hosts TDX",
                self.has_flag("tdx_host_platform"),
                "turn TDX on in the firmware, if the processor has it; a guest cannot host one",
            ),
            need(
                "TDX in KVM",
                self.is_on("sys/module/kvm_intel/parameters/tdx"),
                "boot Linux 6.16 or later with: nohibernate kvm_intel.tdx=1",
            ),
            need(
                "Intel's quote generation service",
                self.root.join("var/run/tdx-qgs/qgs.socket").exists(),
                "install tdx-qgs, set no port in /etc/qgs.conf, then: systemctl restart qgsd",
            ),
        ];
        needs.extend(self.virtual_machines("install QEMU 10.1 or later"));
        let start = "enclave/vm/pack tdx IMAGE KERNEL MODULES FIRMWARE, then: \
            priviot serve --data DIR --pccs URL --enclave 'enclave/vm/launch IMAGE'";
        offer(Trust::Tdx, needs, start)
    }

    fn snp(&self) -> Offer {
        let mut needs = vec![
            need(
                "a processor that hosts SEV-SNP",
                // A guest of SEV-SNP may show the same flag.
                self.has_flag("sev_snp") && !self.has_flag("hypervisor"),
                "turn SEV-SNP on in the firmware, if the processor has it; a guest cannot host one",
            ),
            need(
                "SEV-SNP in KVM",
                self.is_on("sys/module/kvm_amd/parameters/sev_snp"),
                "boot Linux 6.11 or later with: kvm_amd.sev_snp=1",
            ),
            need(
                "access to /dev/sev",
                self.may_use("dev/sev"),
                "modprobe ccp, and let this user read and write /dev/sev",
            ),
        ];
        needs.extend(self.virtual_machines("install QEMU 9.1 or later"));
        let start = "enclave/vm/pack snp IMAGE KERNEL MODULES FIRMWARE, then: \
            priviot serve --data DIR --kds https://kdsintf.amd.com --enclave 'enclave/vm/launch IMAGE'";
        offer(Trust::Snp, needs, start)
    }

    fn nitro(&self) -> Offer {
        let needs = vec![
            need(
                "an instance on AWS",
                self.firmware_says("sys_vendor", "Amazon EC2"),
                "rent one: see docs/guides/rented-enclave.md",
            ),
            need(
                "access to /dev/nitro_enclaves",
                self.may_use("dev/nitro_enclaves"),
                "stop the instance, turn its enclave option on, and join the group ne",
            ),
            need("nitro-cli", self.has_program("nitro-cli"), "install aws-nitro-enclaves-cli"),
            need(
                "processors set aside for enclaves",
                !self.text("sys/module/nitro_enclaves/parameters/ne_cpus").trim().is_empty(),
                "edit /etc/nitro_enclaves/allocator.yaml, then: systemctl start nitro-enclaves-allocator",
            ),
        ];
        let start = "nitro-cli run-enclave with worker.eif from enclave/cloud/build, then: \
            priviot serve --data DIR --worker vsock:CID:7700 --worker-key server.key; see docs/guides/rented-enclave.md";
        offer(Trust::Nitro, needs, start)
    }

    /// There the worker is a machine of its own, and any machine of the provider's can serve.
    fn rented_beside(&self) -> [Offer; 3] {
        let azure = || {
            vec![need(
                "a machine on Azure",
                self.is_on_azure(),
                "rent one: see deploy/azure/README.md",
            )]
        };
        let on_azure = "boot disk.vhd from enclave/cloud/build as a confidential machine, then: \
            priviot serve --data DIR --worker HOST:7700 --worker-key server.key; see deploy/azure/README.md";
        let is_on_google = self.firmware_says("product_name", "Google Compute Engine");
        let google = vec![need(
            "a machine on Google Cloud",
            is_on_google,
            "rent one: see deploy/google/README.md",
        )];
        let on_google = "boot disk.tar.gz from enclave/cloud/build as a TDX machine, then: \
            priviot serve --data DIR --worker HOST:7700 --worker-key server.key; see deploy/google/README.md";
        [
            offer(Trust::AzureSnp, azure(), on_azure),
            offer(Trust::AzureTdx, azure(), on_azure),
            offer(Trust::GoogleTdx, google, on_google),
        ]
    }

    /// The tag tells Azure from any other Hyper-V.
    fn is_on_azure(&self) -> bool {
        self.firmware_says("chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77")
    }

    fn firmware_says(&self, field: &str, value: &str) -> bool {
        self.text(&format!("sys/class/dmi/id/{field}")).trim() == value
    }

    fn virtual_machines(&self, install_qemu: &'static str) -> [Need; 2] {
        [
            need(
                "access to /dev/kvm",
                self.may_use("dev/kvm"),
                "join the group that owns /dev/kvm",
            ),
            need("QEMU", self.has_program("qemu-system-x86_64"), install_qemu),
        ]
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.root.join(file)).unwrap_or_default()
    }

    fn has_flag(&self, flag: &str) -> bool {
        let processors = self.text("proc/cpuinfo");
        let flags = processors.lines().find(|line| line.starts_with("flags"));
        flags.is_some_and(|flags| flags.split_whitespace().any(|word| word == flag))
    }

    fn is_on(&self, parameter: &str) -> bool {
        matches!(self.text(parameter).trim(), "Y" | "1")
    }

    fn may_use(&self, device: &str) -> bool {
        access(self.root.join(device), Access::READ_OK | Access::WRITE_OK).is_ok()
    }

    fn has_program(&self, name: &str) -> bool {
        let mut files = self.path.iter().filter_map(|folder| folder.join(name).metadata().ok());
        files.any(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SGX: &[&str] = &["dev/sgx_enclave", "bin/gramine-sgx", "var/run/aesmd/aesm.socket"];
    const TDX: &[&str] = &[
        "sys/module/kvm_intel/parameters/tdx",
        "var/run/tdx-qgs/qgs.socket",
        "dev/kvm",
        "bin/qemu-system-x86_64",
    ];
    const SNP: &[&str] =
        &["sys/module/kvm_amd/parameters/sev_snp", "dev/sev", "dev/kvm", "bin/qemu-system-x86_64"];

    fn machine(flags: &str, files: &[&str], content: &str, mode: u32) -> Diagnosis {
        let root = tempfile::tempdir().unwrap();
        let processors = format!("processor\t: 0\nflags\t\t: fpu {flags}\nbugs\t\t: sgx\n");
        let files = files.iter().map(|name| (*name, content));
        for (name, text) in files.chain([("proc/cpuinfo", &*processors)]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        }
        diagnose(root.path(), &[root.path().join("bin")])
    }

    #[test]
    fn each_kind_is_ready_only_with_all_that_it_needs() {
        let hosts = [("sgx sgx_lc", SGX), ("tdx_host_platform", TDX), ("sev_snp", SNP)];
        for (index, (flags, files)) in hosts.into_iter().enumerate() {
            let whole = machine(flags, files, "Y\n", 0o755);
            let ready: Vec<_> = whole.kinds.iter().map(|offer| offer.ready).collect();
            assert_eq!(ready, [0, 1, 2, 3, 4, 5, 6].map(|kind| kind == index));
            assert_eq!(whole.next, whole.kinds[index].start);
            for absent in 0..files.len() {
                let others = [&files[..absent], &files[absent + 1..]].concat();
                let lacking = machine(flags, &others, "Y\n", 0o755);
                let offer = &lacking.kinds[index];
                assert!(!offer.ready);
                assert_eq!(lacking.next, offer.needs[absent + 1].remedy);
            }
        }
    }

    #[test]
    fn each_provider_is_recognised_by_what_its_firmware_says() {
        let next = |flags, field: &str, others: &[&str], value| {
            let file = format!("sys/class/dmi/id/{field}");
            machine(flags, &[&[&*file], others].concat(), value, 0o755).next
        };
        let nitro =
            ["dev/nitro_enclaves", "bin/nitro-cli", "sys/module/nitro_enclaves/parameters/ne_cpus"];
        assert!(next("", "sys_vendor", &nitro, "Amazon EC2\n").contains("vsock:CID"));
        assert!(next("", "sys_vendor", &nitro[..2], "Amazon EC2\n").contains("allocator"));
        assert!(next("", "sys_vendor", &[], "Amazon EC2\n").contains("enclave option"));
        assert!(next("", "product_name", &[], "Google Compute Engine\n").contains("deploy/google"));
        let azure = "7783-7084-3265-9085-8269-3286-77\n";
        assert!(next("", "chassis_asset_tag", &[], azure).contains("disk.vhd"));
        assert!(next("sgx sgx_lc", "chassis_asset_tag", SGX, azure).contains("SWHardeningNeeded"));
        assert_eq!(next("", "sys_vendor", &[], "Microsoft Corporation\n"), NO_HARDWARE);
    }

    #[test]
    fn a_file_that_is_there_but_of_no_use_counts_as_missing() {
        assert!(machine("sev_snp", SNP, "N\n", 0o755).next.contains("kvm_amd.sev_snp=1"));
        assert!(machine("sgx sgx_lc", SGX, "", 0o644).next.contains("install Gramine"));
    }

    #[test]
    fn the_kind_that_lacks_least_is_advised() {
        let next = machine("sgx sgx_lc tdx_host_platform", &TDX[..3], "Y", 0o755).next;
        assert!(next.contains("QEMU"), "{next}");
    }

    #[test]
    fn plain_machines_and_guests_are_sent_to_the_local_engine() {
        let all = [SGX, TDX, SNP].concat();
        for flags in ["", "sgx", "sgx_lc", "tdx_guest hypervisor", "sev_snp hypervisor"] {
            assert_eq!(machine(flags, &all, "Y", 0o755).next, NO_HARDWARE, "{flags}");
        }
        assert_eq!(diagnose(tempfile::tempdir().unwrap().path(), &[]).next, NO_HARDWARE);
    }
}
