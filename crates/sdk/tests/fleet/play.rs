//! One fleet, with a real home and store, and the steps that it goes through.

use std::{fs, path::PathBuf};

use jiff::Timestamp;
use priviot_analytics::{Analytics, RunOptions, StatsRequest};
use priviot_catalogue::{Enrolment, Session, parse_schema};
use priviot_frame::{BatchBuilder, Cell, Layout, Sealer};
use priviot_readings::{Cursor, ImportRequest, Readings, Scope};
use priviot_sdk::{
    Owner, Style, Unattended, User,
    backups::{Republish, Restore, WhichStore},
    homes::{Init, Recover, StorePlace},
};
use priviot_store::Store;
use priviot_table::Format;
use serde_json::Value;
use tempfile::TempDir;

use crate::list::{DAY, List, Origin, Row, Values};

const STREAM: &str = "beds";
const DEVICES: [&str; 2] = ["north", "south"];
const FIELDS: [&str; 3] = ["time:time", "n:u32", "extra:u8"];
const YEAR_2099: i64 = 4_070_908_800;

struct Sure;

impl User for Sure {
    fn confirm(&self, _: &str) -> priviot_error::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Active,
    Replaced,
    Ended,
}

struct Key {
    device: &'static str,
    sealer: Sealer,
    state: State,
}

#[derive(Clone)]
struct Frame {
    key: usize,
    values: Values,
    bytes: Vec<u8>,
}

pub struct Fleet {
    seed: u64,
    random: fastrand::Rng,
    folder: TempDir,
    /// None only while its store is swapped.
    session: Option<Session>,
    list: List,
    cursor: Cursor,
    keys: Vec<Key>,
    under_way: Vec<Frame>,
    delivered: Vec<Frame>,
    versions: u8,
    backed_up_at: Option<usize>,
    /// Unix seconds. It runs from some weeks ago, and never reaches the present.
    now: i64,
    rows_made: i64,
    history: Vec<&'static str>,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn schema(fields: &[&str]) -> priviot_frame::Schema {
    parse_schema(&Vec::from_iter(fields.iter().map(|field| field.to_string()))).unwrap()
}

fn export(session: &mut Session, scope: &Scope) -> Vec<Values> {
    let mut lines = Vec::new();
    Readings::of(session).export(scope, &mut lines, Style::plain(Format::Jsonl), &|_| {}).unwrap();
    let rows =
        serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().map(Result::unwrap);
    let mut rows = Vec::from_iter(rows.map(|row| Values {
        n: row["n"].as_i64().unwrap(),
        device: row["device"].as_str().unwrap().into(),
        time: row["time"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second(),
        extra: row["extra"].as_i64(),
    }));
    rows.sort();
    rows
}

fn follow(session: &mut Session, cursor: &Cursor) -> (Vec<i64>, Cursor) {
    let mut shown = Vec::new();
    let read = Readings::of(session).read_new(&Scope::of(STREAM), cursor, false, &mut |reading| {
        shown.push(serde_json::json!(reading.values)["n"].as_i64().unwrap());
        Ok(())
    });
    shown.sort();
    (shown, read.unwrap().0)
}

impl Fleet {
    pub fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut owner = Owner::at(folder.path().join("home"));
        let key =
            owner.perform(Init::default(), &Unattended).unwrap().recovery_key.parse().unwrap();
        let store = StorePlace::File(folder.path().join("home/store.sqlite"));
        let recover = Recover { key, store, passphrase: None };
        Owner::at(folder.path().join("uncached")).perform(recover, &Unattended).unwrap();
        let mut session = owner.take_session(&Unattended).unwrap();
        let mut fleet = Self {
            seed,
            random: fastrand::Rng::with_seed(seed),
            folder,
            cursor: Readings::of(&mut session).first_cursor(STREAM),
            session: Some(session),
            list: List::default(),
            keys: Vec::new(),
            under_way: Vec::new(),
            delivered: Vec::new(),
            versions: 1,
            backed_up_at: None,
            now: Timestamp::now().as_second() - 100 * DAY,
            rows_made: 0,
            history: Vec::new(),
        };
        fleet.readings().refresh().unwrap();
        fleet.add_stream();
        fleet
    }

    /// Returns how many rows it checked.
    pub fn step(&mut self) -> usize {
        let (name, step): (_, fn(&mut Self)) = match self.random.usize(..40) {
            0..16 => ("seal and deliver", Self::seal_and_deliver),
            16..22 => ("deliver", Self::deliver),
            22..25 => ("rekey", |fleet| fleet.rekey(false)),
            25 => ("rekey as stolen", |fleet| fleet.rekey(true)),
            26 => ("revoke", Self::revoke),
            27 => ("evolve", Self::evolve),
            28..32 => ("erase", Self::erase),
            32..34 => ("import", Self::import),
            34..37 => ("back up", Self::back_up),
            37..39 => ("restore", Self::restore),
            _ => ("delete the stream", Self::delete_stream),
        };
        self.history.push(name);
        step(self);
        self.readings().refresh().unwrap();
        self.check()
    }

    fn session(&mut self) -> &mut Session {
        self.session.as_mut().unwrap()
    }

    fn readings(&mut self) -> Readings<'_> {
        Readings::of(self.session())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn check(&mut self) -> usize {
        let story = format!("seed {}, after {:?}", self.seed, self.history);
        for cache in ["catalogue.cache", "senders.cache", "checkpoints.cache"] {
            fs::remove_file(self.path("uncached").join(cache)).ok();
        }
        let mut uncached = Owner::at(self.path("uncached")).take_session(&Unattended).unwrap();
        let mut recent = || self.now - self.random.i64(..).rem_euclid(3600);
        let ranges = [
            (Some(recent()), None),
            (Some(recent()), Some(self.now + 1)),
            (None, Some(recent())),
            (None, None),
        ];
        // Whole reads set marks, so some steps have none.
        let ranges = &ranges[..self.random.usize(2..=4)];
        for &(from, to) in ranges {
            let scope = Scope { from: from.map(at), to: to.map(at), ..Scope::of(STREAM) };
            let expected = self.list.during(from, to);
            assert_eq!(export(self.session(), &scope), expected, "{from:?} to {to:?}, {story}");
            fs::remove_file(self.path("uncached/checkpoints.cache")).ok();
            assert_eq!(export(&mut uncached, &scope), expected, "uncached, {story}");
        }
        self.check_statistics(ranges[0].0, &story);
        if self.random.bool() {
            let cursor = self.cursor.clone();
            let expected = self.list.take_unseen();
            assert_eq!(follow(&mut uncached, &cursor).0, expected, "uncached cursor, {story}");
            let (shown, next) = follow(self.session(), &cursor);
            assert_eq!(shown, expected, "cursor, {story}");
            self.cursor = next;
        }
        self.list.rows.len()
    }

    fn check_statistics(&mut self, from: Option<i64>, story: &str) {
        let scope = Scope { from: from.map(at), ..Scope::of(STREAM) };
        let options = RunOptions { keeps_receipt: false, ..RunOptions::default() };
        let statistics = Analytics::of(self.readings())
            .stats(&StatsRequest { scope, ..StatsRequest::default() }, &options);
        let rows: u64 = statistics.unwrap().groups.iter().map(|group| group.rows).sum();
        assert_eq!(rows as usize, self.list.during(from, None).len(), "statistics, {story}");
    }

    fn add_stream(&mut self) {
        self.versions = 1;
        self.session().commit(|draft| draft.add_stream(STREAM, &schema(&FIELDS[..2]))).unwrap();
        DEVICES.into_iter().for_each(|device| self.enrol(device));
    }

    fn enrol(&mut self, device: &'static str) {
        let epoch_length = *self.random.choice(&[3, 8, 64]).unwrap();
        let enrolment = Enrolment { epoch_length, ..Enrolment::new(STREAM, vec![device.into()]) };
        let enrolled = self.session().commit(|draft| draft.enrol(&enrolment, None));
        let sealer = enrolled.unwrap().remove(0).into_sealer();
        self.keys.push(Key { device, sealer, state: State::Active });
    }

    fn some_device(&mut self) -> &'static str {
        self.random.choice(DEVICES).unwrap()
    }

    fn next_values(&mut self, device: &str) -> Values {
        self.now += 60;
        self.rows_made += 1;
        let time = match self.random.usize(..40) {
            0 => self.rows_made,
            1 => YEAR_2099 + self.rows_made,
            _ => self.now,
        };
        Values { n: self.rows_made, device: device.into(), time, extra: None }
    }

    /// Mostly under a newest key, but a device or a thief may go on with an old one.
    fn seal_and_deliver(&mut self) {
        let device = self.some_device();
        let newest = self.keys.iter().rposition(|key| key.device == device).unwrap();
        let key =
            if self.random.usize(..4) == 0 { self.random.usize(..self.keys.len()) } else { newest };
        for _ in 0..self.random.usize(1..70) {
            let version = self.random.u8(1..=self.versions);
            let mut values = self.next_values(self.keys[key].device);
            values.extra = (version == 2).then_some(values.n % 200);
            let cells =
                [Cell::Time(i128::from(values.time) * 1_000_000_000), Cell::Integer(values.n)];
            let layout = Layout::new(&schema(&FIELDS[..=usize::from(version)])).unwrap();
            let mut payload = vec![version];
            layout
                .pack(cells.into_iter().chain(values.extra.map(Cell::Integer)), &mut payload)
                .unwrap();
            let mut bytes = Vec::new();
            self.keys[key].sealer.seal(&payload, &mut bytes).unwrap();
            self.under_way.push(Frame { key, values, bytes });
        }
        self.deliver();
    }

    /// One batch, in any order, without some frames that come late, and with some that came before.
    fn deliver(&mut self) {
        self.random.shuffle(&mut self.under_way);
        let late = self.random.usize(..=self.under_way.len() / 2);
        let mut frames = self.under_way.split_off(late);
        let repeats = self.random.usize(..6);
        frames.extend(self.random.choose_multiple(self.delivered.iter().cloned(), repeats));
        if frames.is_empty() {
            return;
        }
        let mut batch = BatchBuilder::default();
        for frame in &frames {
            batch.push(Some(self.now as u64 * 1000), &frame.bytes).unwrap();
        }
        self.session().cloud().ingest(batch.batch()).unwrap();

        let mut heard = Vec::new();
        for frame in frames.iter().filter(|frame| self.keys[frame.key].state != State::Ended) {
            let source = Origin::Key(frame.key);
            let stored_at = self.history.len();
            self.list.add(Row {
                values: frame.values.clone(),
                source,
                arrival: self.now,
                stored_at,
            });
            heard.extend(self.list.rows.contains_key(&frame.values.n).then_some(frame.key));
        }
        for newer in heard {
            let device = self.keys[newer].device;
            let older = self.keys[..newer].iter_mut().filter(|key| key.device == device);
            older.for_each(|key| key.state = State::Ended);
        }
        self.delivered.extend(frames);
    }

    fn end_keys(&mut self, device: &str, state: State) {
        let open =
            self.keys.iter_mut().filter(|key| key.device == device && key.state != State::Ended);
        open.for_each(|key| key.state = state);
    }

    fn rekey(&mut self, stolen: bool) {
        let device = self.some_device();
        let enrolment = self.session().catalogue().enrolment_of(device, None).unwrap();
        let (_, enrolled) = self.readings().rekey_device(device, &enrolment, stolen).unwrap();
        self.end_keys(device, if stolen { State::Ended } else { State::Replaced });
        self.keys.push(Key { device, sealer: enrolled.into_sealer(), state: State::Active });
    }

    fn revoke(&mut self) {
        let device = self.some_device();
        self.readings().revoke_device(device, None).unwrap();
        self.end_keys(device, State::Ended);
        self.enrol(device);
    }

    fn evolve(&mut self) {
        if self.versions == 1 {
            self.session()
                .commit(|draft| draft.evolve_stream(STREAM, &schema(&FIELDS[2..])))
                .unwrap();
            self.versions = 2;
        }
    }

    fn erase(&mut self) {
        let device = self.some_device();
        let before = self.now - self.random.i64(0..3 * 3600);
        let plan = self.readings().plan_device_erasure(device, None, Some(at(before))).unwrap();
        if !plan.is_empty() {
            self.readings().erase(&plan).unwrap();
        }
        let step = self.history.len();
        for erased in
            self.list.erase(|row| row.values.device == device && row.is_older_than(before))
        {
            // What was sealed before an erased frame is as old, and need not count when it comes.
            let is_as_old = |frame: &Frame| {
                Origin::Key(frame.key) == erased.source && frame.values.n < erased.values.n
            };
            self.under_way.retain(|frame| !is_as_old(frame));
            let list = &self.list;
            self.delivered.retain(|frame| !is_as_old(frame) || list.was_erased(frame.values.n));
            if let Origin::Import(_) = erased.source {
                let resealed =
                    self.list.rows.values_mut().filter(|row| row.source == erased.source);
                resealed.for_each(|row| row.stored_at = step);
            }
        }
    }

    fn import(&mut self) {
        let device = self.some_device();
        let stored_at = self.history.len();
        let mut text = "time,n\n".to_owned();
        for _ in 0..self.random.usize(2..20) {
            let values = self.next_values(device);
            text += &format!("{},{}\n", at(values.time), values.n);
            let arrival = Timestamp::now().as_second();
            self.list.add(Row { values, source: Origin::Import(stored_at), arrival, stored_at });
        }
        fs::write(self.path("rows.csv"), text).unwrap();
        let request = ImportRequest {
            stream: STREAM.into(),
            files: vec![self.path("rows.csv")],
            device: Some(device.into()),
            ..ImportRequest::default()
        };
        self.readings().import(&request, &|_| {}).unwrap();
    }

    fn back_up(&mut self) {
        fs::remove_file(self.path("backup")).ok();
        Store::back_up_file(&self.path("home/store.sqlite"), &self.path("backup")).unwrap();
        self.backed_up_at = Some(self.history.len());
    }

    /// By the command, or as a snapshot of the disk would.
    fn restore(&mut self) {
        let Some(backed_up_at) = self.backed_up_at else { return };
        let mut owner = Owner::at(self.path("home"));
        self.session = None;
        if self.random.bool() {
            let keep = self.path(&format!("replaced-{}", self.history.len()));
            let restore = Restore {
                store: WhichStore::OfTheHome,
                file: self.path("backup"),
                keep: Some(keep),
            };
            owner.perform(restore, &Sure).unwrap();
        } else {
            for suffix in ["-wal", "-shm"] {
                fs::remove_file(self.path(&format!("home/store.sqlite{suffix}"))).ok();
            }
            fs::copy(self.path("backup"), self.path("home/store.sqlite")).unwrap();
            owner.perform(Republish, &Sure).unwrap();
        }
        self.session = Some(owner.take_session(&Unattended).unwrap());
        self.list.rows.retain(|_, row| row.stored_at < backed_up_at);
    }

    fn delete_stream(&mut self) {
        let plan = self.readings().plan_stream_deletion(STREAM).unwrap();
        self.readings().erase(&plan).unwrap();
        self.list.erase(|_| true);
        self.keys.iter_mut().for_each(|key| key.state = State::Ended);
        self.add_stream();
    }
}
