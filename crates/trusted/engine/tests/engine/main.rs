//! Jobs over sealed frames that a test serves as it likes.

mod frames;
mod tasks;

use priviot_engine::{
    Commitment, Frames, Input, Plan, Selection, Sender,
    tasks::{AnyTask, Circumstances, Task, Train},
};
use priviot_error::{Code, Result};
use priviot_frame::{
    Arrival, Cell, Chain, Epoch, Field, FieldType, Frame, Key, Layout, Position, Record, Schema,
    Sealer, SegmentBuilder, SenderId, Suite,
};
use priviot_job::{Conclusion, Counts, Digest, Identity, Job};
use priviot_learn::{Column, ColumnKind, Training};

const ROOMY: u64 = 1 << 30;
/// No row is held in so little.
const CRAMPED: u64 = 1 << 20;

/// One sender's frames, each with a row of `y` and `x`.
struct Sensor {
    sender: Sender,
    frames: Vec<Vec<u8>>,
}

/// Serves these segments, one list for each pass, and the last list again.
struct Store(Vec<Vec<u8>>);

#[derive(Debug)]
struct Ran<O> {
    outcome: O,
    held: bool,
    counts: Counts,
}

fn schema() -> Schema {
    let field =
        |name: &str| Field { name: name.into(), kind: FieldType::F64, optional: false, unit: None };
    Schema { fields: vec![field("y"), field("x")], time_field: None }
}

fn plan<T>(task: T) -> Plan<T> {
    let select = |name| Selection::of(Column::new(name, ColumnKind::Number));
    Plan {
        task,
        selections: vec![select("y"), select("x")],
        filter: Default::default(),
        schemas: vec![schema()],
        version_tables: vec![vec![(1, 0)]],
        oblivious: true,
    }
}

fn training() -> Plan<Train> {
    plan(Train { columns: 2, training: Training::default() })
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, code: Code, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code == code && error.to_string().contains(cause), "{error:?}");
}

impl Sensor {
    /// `x` counts from zero.
    fn live(id: u32, rows: u32) -> Self {
        let suite = Suite::default();
        let mut chain = Chain::new(SenderId(id), suite, Epoch::FIRST, Key::new([id as u8; 16]));
        let mut sealer = Sealer::new(chain.clone(), rows);
        let layout = Layout::new(&schema()).unwrap();
        let seal = |x: u32| {
            let mut payload = vec![1];
            layout
                .pack([x * x % 17, x].map(|value| Cell::Number(value.into())), &mut payload)
                .unwrap();
            let mut frame = Vec::new();
            sealer.seal(&payload, &mut frame).unwrap();
            frame
        };
        let sender = Sender {
            id: SenderId(id),
            suite,
            epoch_length: rows,
            device: 0,
            version_table: 0,
            first: Position::FIRST,
            last: None,
            last_batch: None,
            holes: Default::default(),
            erased_runs: Vec::new(),
            commitment: None,
            frames_expected: rows.into(),
            keys: vec![chain.advance().unwrap()],
        };
        Self { sender, frames: (0..rows).map(seal).collect() }
    }

    fn import(id: u32, rows: u32) -> Self {
        let mut sensor = Self::live(id, rows);
        let bodies = Vec::from_iter(sensor.records().iter().map(|record| record.body)).concat();
        let bodies = Digest(blake3::hash(&bodies).into());
        sensor.sender.commitment = Some(Commitment { frames: rows.into(), bodies });
        sensor
    }

    fn records(&self) -> Vec<Record<'_>> {
        let frames = self.frames.iter().map(|frame| Frame::parse(frame).unwrap());
        let arrival = Arrival { time_ms: 1, cursor: 1 };
        frames
            .map(|Frame { header, body }| Record { position: header.position, arrival, body })
            .collect()
    }

    fn pack(&self, records: &[Record<'_>]) -> Vec<u8> {
        SegmentBuilder::default().pack(self.sender.id, records).to_vec()
    }

    fn honest(&self) -> Store {
        Store(vec![self.pack(&self.records())])
    }

    fn run<T: Task + Into<AnyTask>>(
        &self,
        plan: Plan<T>,
        mut store: Store,
        memory_bytes: u64,
    ) -> Result<Ran<T::Outcome>> {
        let owner = Identity::generate();
        let kind = plan.task.needs().kind;
        let input = Input::new(&plan.erase(), vec![self.sender.clone()]);
        let job = Job::new(kind, input.task_digest(), memory_bytes, owner.public());
        let Conclusion { statement, disclosure, .. } =
            priviot_engine::run(&job, input, &mut store, &owner)?;
        let Circumstances { held, .. } = serde_json::from_str(&disclosure.result).unwrap();
        let outcome = serde_json::from_str(&disclosure.result).unwrap();
        Ok(Ran { outcome, held, counts: statement.frames })
    }
}

impl Frames for Store {
    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.0.len() > 1 { visit(&self.0.remove(0)) } else { visit(&self.0[0]) }
    }
}
