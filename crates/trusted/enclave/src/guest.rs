//! The worker as the only program of a virtual machine. All that steers it lies in the initramfs,
//! which the launch measures.

use std::{
    fmt::Display,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use priviot_attest::{Attester, ConfigfsTsm, InsecureSimulator};
use priviot_error::{Code, Error, Result};
use rustix::{
    mount::{MountFlags, mount},
    system::{RebootCommand, finit_module, reboot},
};

use crate::{Program, port::Port};

/// Names the source of evidence.
const EVIDENCE: &str = "/evidence";
/// Each holds kernel modules, to be loaded in the order of their names.
const PORT_MODULES: &str = "/modules/port";
const EVIDENCE_MODULES: &str = "/modules/evidence";

/// Runs the program over the machine's port, and powers the machine off.
pub fn run_as_init(program: Program) -> Result<()> {
    mount_at("devtmpfs", "/dev")?;
    // The number of processors is read from here.
    mount_at("sysfs", "/sys")?;
    load_modules(PORT_MODULES)?;
    let port = Port::connect()
        .ok_or_else(|| failed("reach its host", "no virtio serial port is connected"))?;
    // The port is up first, so that the host hears of any failure from here on.
    let serve = |attester: Result<&dyn Attester>| program(&mut &port, &mut &port, attester, &[]);
    let _host_was_told = match fs::read_to_string(EVIDENCE).unwrap_or_default().trim() {
        "insecure-simulator" => serve(Ok(&InsecureSimulator::default())),
        source => match hardware(source) {
            Ok(hardware) => serve(Ok(&hardware)),
            Err(error) => serve(Err(error)),
        },
    };
    // The last message may still be in the port's queue, so the host hangs up first.
    let _hung_up = io::copy(&mut &port, &mut io::sink());
    reboot(RebootCommand::PowerOff).map_err(|error| failed("power off", error))
}

fn hardware(source: &str) -> Result<ConfigfsTsm> {
    if source != "configfs-tsm" {
        return Err(failed("choose its evidence", format!("{EVIDENCE} says {source:?}")));
    }
    load_modules(EVIDENCE_MODULES)?;
    mount_at("configfs", "/sys/kernel/config")?;
    ConfigfsTsm::open(Path::new(ConfigfsTsm::ROOT))
}

fn mount_at(kind: &str, path: &str) -> Result<()> {
    mount(kind, path, kind, MountFlags::NOSUID | MountFlags::NOEXEC, None)
        .map_err(|error| failed(format!("mount {kind}"), error))
}

fn load_modules(folder: &str) -> Result<()> {
    let mut modules: Vec<PathBuf> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| failed(format!("list {folder}"), error))?;
    modules.sort();
    for module in modules {
        let loaded = File::open(&module).and_then(|file| Ok(finit_module(file, c"", 0)?));
        match loaded {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failed(format!("load {}", module.display()), error));
            }
            _ => {}
        }
    }
    Ok(())
}

fn failed(action: impl Display, why: impl Display) -> Error {
    Code::Unavailable.error(
        format!("the guest cannot {action}: {why}"),
        "make its image with enclave/vm/pack, and start it with enclave/vm/launch \
         on a host where `priviot doctor` finds that kind of enclave",
    )
}
