//! A worker's process, and the byte stream to it.

use std::{
    ffi::OsString,
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command},
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use priviot_attest::Evidence;
use priviot_error::{Code, Error, Result, setting::MEMORY};
use priviot_job::{
    PublicKeys,
    wire::{self, Kind},
};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

/// A program that speaks the worker's protocol on its standard input and output.
#[derive(Clone, Debug)]
pub struct WorkerCommand {
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

pub struct Process {
    child: Child,
    socket: UnixStream,
    /// Once it is reaped, its id may be another process's.
    ending: Option<String>,
    is_stream_broken: Arc<AtomicBool>,
}

pub struct Channel {
    to: UnixStream,
    pub from: wire::Reader<Output>,
}

/// A worker's answer to a nonce.
#[derive(serde::Deserialize)]
pub struct Introduction {
    pub keys: PublicKeys,
    pub evidence: Evidence,
    /// What its platform lacks.
    pub notes: Vec<String>,
}

/// What the worker writes. It tells the [`Process`] when that ends or stalls.
pub struct Output {
    socket: UnixStream,
    is_broken: Arc<AtomicBool>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.socket.read(buffer);
        let is_broken = match &read {
            Ok(bytes) => *bytes == 0 && !buffer.is_empty(),
            Err(error) => error.kind() != io::ErrorKind::Interrupted,
        };
        self.is_broken.fetch_or(is_broken, Ordering::Relaxed);
        read
    }
}

/// Splits the words as a shell would.
impl FromStr for WorkerCommand {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut words =
            shlex::split(text).ok_or("a quote is not closed")?.into_iter().map(Into::into);
        Ok(Self { program: words.next().ok_or("it is empty")?, arguments: words.collect() })
    }
}

impl WorkerCommand {
    pub(crate) fn spawn(&self) -> Result<(Process, Channel)> {
        let spawn = || -> io::Result<_> {
            let (ours, theirs) = UnixStream::pair()?;
            // The system may grant less, which only costs speed.
            let _ = rustix::net::sockopt::set_socket_send_buffer_size(&ours, 4 * wire::CHUNK_BYTES);
            let is_stream_broken = Arc::default();
            let output =
                Output { socket: ours.try_clone()?, is_broken: Arc::clone(&is_stream_broken) };
            let from = wire::Reader::new(output, "the worker", wire::REPLY_BYTES_MAX);
            let channel = Channel { to: ours.try_clone()?, from };
            let child = Command::new(&self.program)
                .args(&self.arguments)
                .env_remove("PGPASSWORD")
                .env_remove("PRIVIOT_DATABASE")
                .env_remove("PRIVIOT_PASSPHRASE")
                .env_remove("PRIVIOT_RECOVERY_KEY")
                .stdin(OwnedFd::from(theirs.try_clone()?))
                .stdout(OwnedFd::from(theirs))
                // In a group of its own, so that whatever a launcher starts is stopped with it.
                .process_group(0)
                .spawn()?;
            Ok((Process { child, socket: ours, ending: None, is_stream_broken }, channel))
        };
        spawn().map_err(|error| {
            let cause = format!("cannot start the worker {}: {error}", self.program.display());
            Code::Unavailable.error(cause, "on the server, `priviot doctor` says what is missing")
        })
    }
}

impl Process {
    /// A backstop: the engine keeps within the job's memory by itself. The margin is for thread
    /// stacks and allocator arenas, which are reserved but mostly never touched.
    pub fn limit_memory(&self, job_bytes: u64) {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, prlimit};
            let threads = std::thread::available_parallelism().map_or(1, usize::from) as u64;
            let bytes =
                Some(job_bytes.saturating_mul(2).saturating_add((256 << 20) + threads * (8 << 20)));
            // It fails only where a tighter limit is in force already.
            let _ = prlimit(
                Some(Pid::from_child(&self.child)),
                Resource::Data,
                Rlimit { current: bytes, maximum: bytes },
            );
        }
    }

    /// A broken stream means that the worker has died, and how it did says more.
    pub fn explain(&mut self, error: Error) -> Error {
        if error.code == Code::Unavailable && self.is_stream_broken.load(Ordering::Relaxed) {
            self.autopsy()
        } else {
            error
        }
    }

    /// Says how a worker that closed its stream ended, after a moment's wait for it to do so.
    fn autopsy(&mut self) -> Error {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        for _ in 0..100 {
            if self.ending.is_some()
                || !matches!(
                    rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options),
                    Ok(None)
                )
            {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Code::Unavailable.error(
            format!("the worker died ({})", self.stop()),
            format!("try again; if it ran out of memory, lower {MEMORY}; the server's log has what it printed"),
        )
    }

    pub fn stop(&mut self) -> &str {
        self.ending.get_or_insert_with(|| {
            // Each fails only if there is nothing left to stop.
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.socket.shutdown(std::net::Shutdown::Both);
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
        })
    }
}

impl Channel {
    /// From now on, a read or a write fails if the worker stalls for that long.
    pub fn wait_at_most(&self, patience: Option<Duration>) -> Result<()> {
        self.to.set_read_timeout(patience).and(self.to.set_write_timeout(patience)).map_err(
            |error| {
                Code::Io
                    .error(format!("cannot limit the wait for the worker: {error}"), "try again")
            },
        )
    }

    pub fn challenge(&mut self, nonce: &[u8; 32]) -> Result<Introduction> {
        self.send(Kind::Nonce, nonce)?;
        priviot_job::decode("the worker's evidence", self.from.expect(&[Kind::Evidence])?.1)
    }

    /// For what may be longer than a worker takes at once.
    pub fn send_long(&mut self, message: &[u8]) -> Result<()> {
        message.chunks(wire::CHUNK_BYTES).try_for_each(|chunk| self.send(Kind::Segments, chunk))?;
        self.send(Kind::End, &[])
    }

    pub fn send(&mut self, kind: Kind, payload: &[u8]) -> Result<()> {
        wire::write(&mut self.to, kind, payload).or_else(|_| {
            // A worker that stops listening has usually said why.
            self.from.expect(&[]).map(drop)
        })
    }
}
