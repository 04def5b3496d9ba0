//! UDP and serial lines, which cannot make a device wait. What does not fit is counted.

use std::{
    collections::HashMap,
    io::{self, Read},
    net::{IpAddr, SocketAddr, UdpSocket},
    sync::{Arc, Mutex, mpsc},
    time::{Duration, Instant},
};

use priviot_error::Result;
use priviot_frame::{BatchBuilder, FRAME_BYTES_MAX, Frame, SenderId};
use priviot_service::{Backoff, Service, Stop, socket::is_quiet};

use super::{GROUP_BYTES, POLL_TIME, Packets};
use crate::{
    admission::{Rejection, admit},
    config::Serial,
    intake::{Intake, Link},
    lock,
    spool::Source,
};

const WINDOW: Duration = Duration::from_secs(60);
const SENDERS_MAX: usize = 50_000;
/// A pause this long on a serial line ends a packet that was cut off.
const SILENCE: Duration = Duration::from_secs(1);

/// Lets a link go on reading while the spool syncs.
pub struct Queue {
    link: Link,
    intake: Arc<Intake>,
    waiting: Arc<Mutex<BatchBuilder>>,
    wake: mpsc::SyncSender<()>,
    frames_per_window: u64,
    window_start: Instant,
    /// By address too, so that nobody can use up another's share by naming its sender.
    counts: HashMap<(Option<IpAddr>, SenderId), u64>,
}

impl Queue {
    /// Also returns the writer, which needs a thread, and ends once the queue is dropped and empty.
    pub fn new(
        link: Link,
        intake: Arc<Intake>,
        frames_per_window: u64,
    ) -> (Self, impl FnOnce() + use<>) {
        let (wake, woken) = mpsc::sync_channel(1);
        let waiting = Arc::<Mutex<BatchBuilder>>::default();
        let queue = Self {
            link,
            intake: intake.clone(),
            waiting: waiting.clone(),
            wake,
            frames_per_window,
            window_start: Instant::now(),
            counts: HashMap::new(),
        };
        let writer = move || {
            for () in woken {
                let batch = std::mem::take(&mut *lock(&waiting));
                if let Err(error) = intake.store(link, &batch, Source::CannotWait) {
                    let frames = batch.batch().frames().count() as u64;
                    intake.reject(link, &Rejection::new("no_room", error.cause), frames);
                }
            }
        };
        (queue, writer)
    }

    fn offer(&mut self, address: Option<IpAddr>, frame: &[u8]) {
        let admitted = self.count(address, frame).and_then(|()| match &mut *lock(&self.waiting) {
            waiting if waiting.bytes() < 4 * GROUP_BYTES => admit(frame, waiting),
            _ => Err(Rejection::new("no_room", "the disk cannot keep up")),
        });
        match admitted {
            // A full channel means that the writer will look anyway.
            Ok(()) => self.wake.try_send(()).unwrap_or_default(),
            Err(rejection) => self.intake.reject(self.link, &rejection, 1),
        }
    }

    fn count(&mut self, address: Option<IpAddr>, frame: &[u8]) -> Result<(), Rejection> {
        let Ok(Frame { header, .. }) = Frame::parse(frame) else { return Ok(()) };
        if self.window_start.elapsed() >= WINDOW || self.counts.len() >= SENDERS_MAX {
            self.counts.clear();
            self.window_start = Instant::now();
        }
        let count = self.counts.entry((address, header.sender)).or_default();
        *count += 1;
        if *count <= self.frames_per_window {
            return Ok(());
        }
        Err(Rejection::new(
            "noisy",
            format!("sender {} exceeds `frames_per_minute`", header.sender),
        ))
    }
}

pub fn bind(address: SocketAddr) -> Result<(UdpSocket, SocketAddr)> {
    let bind = || {
        let socket = UdpSocket::bind(address)?;
        socket.set_read_timeout(Some(POLL_TIME))?;
        socket.local_addr().map(|bound| (socket, bound))
    };
    bind().map_err(|error| Service::cannot_listen(address, &error))
}

pub fn read_udp(socket: &UdpSocket, mut queue: Queue, stop: &Stop) {
    let mut buffer = vec![0; FRAME_BYTES_MAX];
    while !stop.is_due() {
        match socket.recv_from(&mut buffer) {
            Ok((length, source)) => queue.offer(Some(source.ip()), &buffer[..length]),
            Err(error) if is_quiet(&error) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot receive a datagram");
                stop.pause(POLL_TIME);
            }
        }
    }
}

/// Opens the port again whenever it comes back.
pub fn read_serial(serial: &Serial, mut queue: Queue, stop: &Stop) {
    let part = format!("serial {}", serial.port);
    let intake = queue.intake.clone();
    let mut backoff = Backoff::default();
    let mut packets = Packets::new(queue.link);
    let mut buffer = [0; 4096];
    let mut take = |bytes: &[u8]| {
        packets.frames(bytes, &intake).iter().for_each(|frame| queue.offer(None, frame))
    };
    intake.expect(&part);
    while !stop.is_due() {
        let mut read = || -> io::Result<()> {
            let mut port =
                serialport::new(&serial.port, serial.baud as u32).timeout(SILENCE).open()?;
            intake.report(&part, None);
            backoff = Backoff::default();
            while !stop.is_due() {
                match port.read(&mut buffer) {
                    Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                    Err(error) if is_quiet(&error) => take(&[]),
                    read => take(&buffer[..read?]),
                }
            }
            Ok(())
        };
        if let Err(error) = read() {
            intake.report(&part, Some(&error.to_string()));
        }
        take(&[]);
        stop.pause(backoff.pause());
    }
}
