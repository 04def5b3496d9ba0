//! The worker as the only program of a virtual machine. All that steers it lies in the initramfs,
//! which the launch measures.

use std::{
    fmt::Display,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use priviot_attest::{Attester, ConfigfsTsm, InsecureSimulator};
use priviot_error::{Code, Error, Result};
use priviot_job::wire;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    mount::{MountFlags, mount},
    system::{RebootCommand, finit_module, reboot},
};

/// Names the source of evidence.
const EVIDENCE: &str = "/evidence";
/// Each holds kernel modules, to be loaded in the order of their names.
const PORT_MODULES: &str = "/modules/port";
const EVIDENCE_MODULES: &str = "/modules/evidence";

const PORT_TRIES: u32 = 3000;
const PORT_PAUSE: Duration = Duration::from_millis(10);

/// Runs one job over the machine's virtio serial port, and powers the machine off.
pub fn run_as_init() -> Result<()> {
    run_program_as_init(|mut port, attester| {
        let attester = attester.inspect_err(|error| drop(wire::write_failure(&mut port, error)))?;
        crate::serve(port, port, attester, &[])
    })
}

/// The same for any program, which must tell the host if there is no attester.
pub fn run_program_as_init(
    serve: impl FnOnce(&File, Result<&dyn Attester>) -> Result<()>,
) -> Result<()> {
    let port = connect()?;
    // A write to a port whose host has gone blocks for ever, so another thread watches for that.
    let watched = port.try_clone().map_err(|error| failed("watch its port", error))?;
    let watcher = thread::spawn(move || {
        while poll(&mut [PollFd::new(&watched, PollFlags::empty())], None).is_err() {}
        reboot(RebootCommand::PowerOff).map_err(|error| failed("power off", error))
    });
    // The port is up first, so that the host hears of any failure from here on.
    let _host_was_told = match fs::read_to_string(EVIDENCE).unwrap_or_default().trim() {
        "insecure-simulator" => serve(&port, Ok(&InsecureSimulator::default())),
        source => match hardware(source) {
            Ok(hardware) => serve(&port, Ok(&hardware)),
            Err(error) => serve(&port, Err(error)),
        },
    };
    // The last message may still be in the port's queue, so the host hangs up first.
    let _hung_up = io::copy(&mut &port, &mut io::sink());
    watcher.join().unwrap_or_else(|_| Err(failed("power off", "its watcher panicked")))
}

fn connect() -> Result<File> {
    mount_at("devtmpfs", "/dev")?;
    // The number of processors is read from here.
    mount_at("sysfs", "/sys")?;
    load_modules(PORT_MODULES)?;
    // A port appears some time after its driver, and reads as ended until the host's side is open.
    // It stays open meanwhile, since closing it would drop what the host has sent already.
    let mut port = None;
    for _ in 0..PORT_TRIES {
        port = port.or_else(open_port);
        if let Some(port) = port.take_if(|port| is_connected(port)) {
            return Ok(port);
        }
        thread::sleep(PORT_PAUSE);
    }
    Err(failed("reach its host", "no virtio serial port is connected"))
}

fn open_port() -> Option<File> {
    let name = fs::read_dir("/sys/class/virtio-ports").ok()?.next()?.ok()?.file_name();
    File::options().read(true).write(true).open(Path::new("/dev").join(name)).ok()
}

fn is_connected(port: &File) -> bool {
    let mut watched = [PollFd::new(port, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents() == PollFlags::OUT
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
