//! The queue of a link, such as UDP or a serial line, that cannot make a device wait. What does not fit is counted.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Mutex, mpsc},
    time::{Duration, Instant},
};

use priviot_error::Result;
use priviot_frame::{BatchBuilder, Frame, SenderId};

use super::{GROUP_BYTES, Wiring};
use crate::{
    admission::{Rejection, admit},
    intake::{Intake, Link},
    lock,
    spool::Patience,
};

const WINDOW: Duration = Duration::from_secs(60);
const SENDERS_MAX: usize = 50_000;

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
    /// Starts its writer, which ends once the queue is dropped and empty.
    pub fn start(link: Link, wiring: &mut Wiring) -> Result<Self> {
        let intake = wiring.intake.clone();
        let (wake, woken) = mpsc::sync_channel(1);
        let waiting = Arc::<Mutex<BatchBuilder>>::default();
        let queue = Self {
            link,
            intake: intake.clone(),
            waiting: waiting.clone(),
            wake,
            frames_per_window: wiring.frames_per_minute,
            window_start: Instant::now(),
            counts: HashMap::new(),
        };
        wiring.run(move |_| {
            for () in woken {
                let batch = std::mem::take(&mut *lock(&waiting));
                if let Err(error) = intake.store(link, &batch, Patience::CannotWait) {
                    let frames = batch.batch().frames().count() as u64;
                    intake.reject(link, &Rejection::new("no_room", error.cause), frames);
                }
            }
        })?;
        Ok(queue)
    }

    pub fn offer(&mut self, address: Option<IpAddr>, frame: &[u8]) {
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
