//! Seals rows as their devices would have, and sends the frames.

use std::{sync::mpsc, thread};

use priviot_api::Cloud;
use priviot_catalogue::{NewSender, SealedRows};
use priviot_engine::Commitment;
use priviot_error::{Code, Error, Result, setting::ROWS_PER_FRAME};
use priviot_frame::{
    BatchBuilder, Cell, Chain, EPOCH_LENGTH_DEFAULT, Epoch, FRAME_BYTES_MAX, HEADER_BYTES,
    IMPORT_SCHEMA_VERSION, Layout, NO_TIME, Sealer, SenderId, Suite,
};
use priviot_job::Digest;
use priviot_table::Value;

const BATCH_BYTES: usize = 8 << 20;
/// By default a frame has as many rows as fit in this. Longer ones open no quicker.
const PACKED_BYTES_MAX: usize = 32 << 10;
/// The rows that wait for their frames take at most this, if that leaves each sender the least.
const WAITING_BYTES: usize = 32 << 20;
const PACKED_BYTES_MIN: usize = 512;

struct Device {
    id: SenderId,
    sealer: Sealer,
    payload: Vec<u8>,
    bodies: blake3::Hasher,
    frames: u64,
    rows: u64,
    times: Option<(i64, i64)>,
}

pub struct Outbox {
    devices: Vec<Device>,
    rows_per_frame: Option<usize>,
    packed_bytes: usize,
    frame: Vec<u8>,
    batch: BatchBuilder,
    uploader: mpsc::SyncSender<BatchBuilder>,
}

pub fn check_frame_size(layout: &Layout, rows_per_frame: usize, suite: Suite) -> Result<()> {
    let rows_max = (FRAME_BYTES_MAX - HEADER_BYTES - 1 - suite.tag_bytes()) / layout.row_bytes();
    if !(1..=rows_max).contains(&rows_per_frame) {
        let cause = format!("a frame holds 1 to {rows_max} rows of {} bytes", layout.row_bytes());
        return Err(Code::Usage.error(cause, format!("choose {ROWS_PER_FRAME} in that range")));
    }
    Ok(())
}

pub fn cell<'a>(value: &Value<'a>) -> Cell<'a> {
    match *value {
        Value::Missing => Cell::Missing,
        Value::Integer(whole) => Cell::Integer(whole),
        Value::Number(number) => Cell::Number(number),
        Value::Bool(truth) => Cell::Bool(truth),
        Value::Time(time) => Cell::Time(time.as_nanosecond()),
        Value::Text(text) => Cell::Text(text),
    }
}

pub fn unsealable(error: priviot_frame::Error) -> Error {
    Code::BadInput.error(
        format!("a row cannot be sealed: {error}"),
        "keep the file unchanged during the import; times with nanoseconds must lie in the years 1678 to 2261",
    )
}

/// Seals the rows that `fill` adds while earlier ones are sent, and says what each sender sealed.
pub fn upload(
    cloud: &dyn Cloud,
    senders: Vec<(NewSender, Suite)>,
    rows_per_frame: Option<usize>,
    fill: impl FnOnce(&mut Outbox) -> Result<()>,
) -> Result<Vec<(SenderId, SealedRows)>> {
    let device = |(NewSender { id, root_key }, suite)| Device {
        id,
        sealer: Sealer::new(Chain::new(id, suite, Epoch::FIRST, root_key), EPOCH_LENGTH_DEFAULT),
        payload: vec![IMPORT_SCHEMA_VERSION],
        bodies: blake3::Hasher::new(),
        frames: 0,
        rows: 0,
        times: None,
    };
    let (uploader, batches) = mpsc::sync_channel::<BatchBuilder>(1);
    let mut outbox = Outbox {
        packed_bytes: (WAITING_BYTES / senders.len().max(1))
            .clamp(PACKED_BYTES_MIN, PACKED_BYTES_MAX),
        devices: senders.into_iter().map(device).collect(),
        rows_per_frame,
        frame: Vec::new(),
        batch: BatchBuilder::default(),
        uploader,
    };
    thread::scope(|scope| {
        let uploading = scope.spawn(move || {
            batches.iter().try_for_each(|batch| cloud.ingest(batch.batch()).map(drop))
        });
        let sealed = fill(&mut outbox).and_then(|()| outbox.finish());
        // If the upload failed, sealing stopped for that reason.
        uploading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(sealed)
    })
}

impl Outbox {
    /// Adds a row of the sender at `place`.
    pub fn add(&mut self, place: usize, layout: &Layout, row: &[u8]) -> Result<()> {
        let device = &mut self.devices[place];
        let time = layout.time_slot().map_or(NO_TIME, |slot| slot.microseconds(row));
        if time != NO_TIME {
            device.times = Some(
                device
                    .times
                    .map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
            );
        }
        device.rows += 1;
        device.payload.extend_from_slice(row);
        let rows_per_frame = self.rows_per_frame.unwrap_or(self.packed_bytes / row.len());
        if device.payload.len() > rows_per_frame * row.len() { self.seal(place) } else { Ok(()) }
    }

    fn seal(&mut self, place: usize) -> Result<()> {
        let device = &mut self.devices[place];
        device.sealer.seal(&device.payload, &mut self.frame).map_err(unsealable)?;
        device.payload.truncate(1);
        device.bodies.update(&self.frame[HEADER_BYTES..]);
        device.frames += 1;
        self.batch.push(None, &self.frame).map_err(unsealable)?;
        if self.batch.bytes() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let sent = self.uploader.send(std::mem::take(&mut self.batch));
        sent.map_err(|_| Code::Unavailable.error("the upload stopped", "try again"))
    }

    fn finish(mut self) -> Result<Vec<(SenderId, SealedRows)>> {
        for place in 0..self.devices.len() {
            if self.devices[place].payload.len() > 1 {
                self.seal(place)?;
            }
        }
        self.flush()?;
        let sealed = |device: &Device| {
            let commitment = Commitment {
                frames: device.frames,
                bodies: Digest(device.bodies.finalize().into()),
            };
            (device.id, SealedRows { commitment, rows: device.rows, times: device.times })
        };
        Ok(self.devices.iter().map(sealed).collect())
    }
}
