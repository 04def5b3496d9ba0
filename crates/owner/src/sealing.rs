//! Seals a table's rows as its devices would have, and sends the frames.

use std::{collections::HashMap, sync::mpsc, thread};

use priviot_api::Cloud;
use priviot_engine::Commitment;
use priviot_error::{Code, Error, Result};
use priviot_frame::{
    BatchBuilder, Cell, Chain, EPOCH_LENGTH_DEFAULT, Epoch, FRAME_BYTES_MAX, HEADER_BYTES,
    IMPORT_SCHEMA_VERSION, Layout, NO_TIME, Sealer, Suite,
};
use priviot_job::Digest;
use priviot_table::{Table, Value};

use crate::{
    Progress,
    catalogue::{NewSender, SealedRows},
};

const BATCH_BYTES: usize = 8 << 20;

pub struct Sealing<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub devices: &'a [String],
    pub suite: Suite,
    pub rows_per_frame: usize,
}

struct Device {
    sealer: Sealer,
    payload: Vec<u8>,
    bodies: blake3::Hasher,
    frames: u64,
    rows: u64,
    times: Option<(i64, i64)>,
}

struct Outbox {
    frame: Vec<u8>,
    batch: BatchBuilder,
    uploader: mpsc::SyncSender<BatchBuilder>,
}

pub fn check_frame_size(layout: &Layout, rows_per_frame: usize, suite: Suite) -> Result<()> {
    let rows_max = (FRAME_BYTES_MAX - HEADER_BYTES - 1 - suite.tag_bytes()) / layout.row_bytes();
    if !(1..=rows_max).contains(&rows_per_frame) {
        let cause = format!("a frame holds 1 to {rows_max} rows of {} bytes", layout.row_bytes());
        return Err(Code::Usage.error(cause, "choose --rows-per-frame in that range"));
    }
    Ok(())
}

fn cell<'a>(value: &Value<'a>) -> Cell<'a> {
    match *value {
        Value::Missing => Cell::Missing,
        Value::Integer(whole) => Cell::Integer(whole),
        Value::Number(number) => Cell::Number(number),
        Value::Bool(truth) => Cell::Bool(truth),
        Value::Time(time) => Cell::Time(time.as_nanosecond()),
        Value::Text(text) => Cell::Text(text),
    }
}

fn unsealable(error: priviot_frame::Error) -> Error {
    Code::BadInput.error(
        format!("a row cannot be sealed: {error}"),
        "keep the file unchanged during the import; times with nanoseconds must lie in the years 1678 to 2261",
    )
}

impl Sealing<'_> {
    /// `senders` has one sender for each device. Sealing and sending overlap.
    pub fn upload(
        &self,
        cloud: &dyn Cloud,
        senders: Vec<NewSender>,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<SealedRows>> {
        let (uploader, batches) = mpsc::sync_channel::<BatchBuilder>(1);
        thread::scope(|scope| {
            let uploading = scope.spawn(move || {
                batches.iter().try_for_each(|batch| cloud.ingest(batch.batch()).map(drop))
            });
            let sealed = self.seal(
                senders,
                Outbox { frame: Vec::new(), batch: BatchBuilder::default(), uploader },
                progress,
            );
            // If the upload failed, sealing stopped for that reason.
            uploading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(sealed)
        })
    }

    fn seal(
        &self,
        senders: Vec<NewSender>,
        mut outbox: Outbox,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<SealedRows>> {
        let device = |NewSender { id, root_key }| Device {
            sealer: Sealer::new(
                Chain::new(id, self.suite, Epoch::FIRST, root_key),
                EPOCH_LENGTH_DEFAULT,
            ),
            payload: vec![IMPORT_SCHEMA_VERSION],
            bodies: blake3::Hasher::new(),
            frames: 0,
            rows: 0,
            times: None,
        };
        let mut devices: Vec<_> = senders.into_iter().map(device).collect();
        let places: HashMap<&str, usize> =
            self.devices.iter().map(String::as_str).zip(0..).collect();
        let (device_column, mut done) = (self.table.device_column(), 0_u64);
        self.table.for_each_row(|values| {
            let place = match device_column.map(|column| (column, values[column])) {
                Some((_, Value::Text(name))) if let Some(&place) = places.get(name) => place,
                Some((column, _)) => {
                    return Err(unsealable(priviot_frame::Error::DoesNotFit(column)));
                }
                None => 0,
            };
            let device = &mut devices[place];
            let stored =
                values.iter().enumerate().filter(|(column, _)| Some(*column) != device_column);
            let start = device.payload.len();
            self.layout
                .pack(stored.map(|(_, value)| cell(value)), &mut device.payload)
                .map_err(unsealable)?;
            let time = self
                .layout
                .time_slot()
                .map_or(NO_TIME, |slot| slot.microseconds(&device.payload[start..]));
            if time != NO_TIME {
                device.times = Some(
                    device
                        .times
                        .map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
                );
            }
            device.rows += 1;
            if device.payload.len() > self.rows_per_frame * self.layout.row_bytes() {
                outbox.send(device)?;
            }
            done += 1;
            if done.is_multiple_of(1 << 14) {
                progress(Progress { stage: "sealing rows", done, total: self.table.row_count() });
            }
            Ok(())
        })?;
        devices
            .iter_mut()
            .filter(|device| device.payload.len() > 1)
            .try_for_each(|device| outbox.send(device))?;
        outbox.flush()?;
        let sealed = |device: &Device| SealedRows {
            commitment: Commitment {
                frames: device.frames,
                bodies: Digest(device.bodies.finalize().into()),
            },
            rows: device.rows,
            times: device.times,
        };
        Ok(devices.iter().map(sealed).collect())
    }
}

impl Outbox {
    fn send(&mut self, device: &mut Device) -> Result<()> {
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
}
