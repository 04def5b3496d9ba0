//! The real spool and the real store, between simulated sources, a simulated disk and a bad network.
//!
//! `PRIVIOT_TEST_SEEDS=0..1000` chooses the seeds. Each one replays exactly.

mod disk;
mod journal;
mod restarts;

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Mutex};

use fastrand::Rng;
use priviot_api::{Feed, Ingested, Scope, Span};
use priviot_error::{Code, Result};
use priviot_frame::{Batch, BatchBuilder, Epoch, Header, Segment, SenderId};
use priviot_gateway::spool::{Patience, Spool};
use priviot_store::{Caller, Store};
use tempfile::TempDir;

use crate::disk::SimulatedDisk;

const SENDERS: u32 = 4;
const SPOOL_BYTES: u64 = 6_000;
const STEPS: usize = 150;

struct Server {
    store: Store,
    folder: TempDir,
    caller: Caller,
}

impl Server {
    fn folder() -> TempDir {
        // Syncs prove nothing here, so memory will do where there is some.
        tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
    }

    fn new() -> Self {
        let folder = Self::folder();
        let store = Store::create(&folder.path().join("store")).unwrap();
        let owner = store.create_owner(&[]).unwrap();
        Self { store, folder, caller: Caller { owner, scope: Scope::Ingest, token: None } }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
        self.store.ingest(self.caller, batch, 1)
    }

    /// Dies in `work`. Of what that wrote to the log, a part is lost or torn.
    fn cut_power_during(&mut self, random: &mut Rng, work: impl FnOnce(&Self)) {
        let log = |server: &Self| fs::read(server.file("store-wal")).unwrap_or_default();
        let database = fs::read(self.file("store")).unwrap();
        let before = log(self);
        work(self);
        let mut after = log(self);
        let untouched = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
        if after.len() > untouched {
            let place = random.usize(untouched..after.len());
            match random.u8(..3) {
                0 => drop(after.splice(place.., before.iter().skip(place).copied())),
                1 => after[place..].iter_mut().take(512).for_each(|byte| *byte = 0),
                _ => {}
            }
        }
        let folder = Self::folder();
        fs::write(folder.path().join("store"), database).unwrap();
        fs::write(folder.path().join("store-wal"), after).unwrap();
        self.store = Store::open(&folder.path().join("store")).unwrap();
        self.folder = folder;
    }

    /// Closing the last connection folds the log into the database.
    fn restart(self) -> Self {
        let Self { store, folder, caller } = self;
        drop(store);
        Self { store: Store::open(&folder.path().join("store")).unwrap(), folder, caller }
    }

    fn frames(&self) -> Vec<Vec<u8>> {
        let span = |sender| Span {
            sender: SenderId(sender),
            first: Epoch::FIRST.at(0),
            last: Epoch::LAST,
        };
        let cursor = self.store.compact(self.caller.owner).unwrap();
        let feed = Feed { cursor, spans: (0..SENDERS).map(span).collect() };
        let mut frames = Vec::new();
        let mut collect = |mut chunk: &[u8]| {
            while !chunk.is_empty() {
                let segment = Segment::take(&mut chunk).unwrap();
                let sender = segment.sender();
                frames.extend(segment.records().map(|record| {
                    [&Header { sender, position: record.position }.to_bytes(), record.body].concat()
                }));
            }
            Ok(())
        };
        self.store.read_frames(self.caller.owner, &feed, &mut collect).unwrap();
        frames
    }
}

struct Gateway {
    disk: SimulatedDisk,
    spool: Mutex<Spool<SimulatedDisk>>,
}

impl Gateway {
    fn start(disk: SimulatedDisk) -> Self {
        disk.revive();
        Self { spool: Spool::open(disk.clone(), SPOOL_BYTES).unwrap().into(), disk }
    }
}

/// Returns how many acknowledged frames were lost, and how many were acknowledged.
fn run(seed: u64, disk_lies: bool) -> (usize, usize) {
    let mut random = Rng::with_seed(seed);
    let mut server = Server::new();
    let mut gateways =
        [(); 2].map(|()| Gateway::start(SimulatedDisk::new(random.fork(), disk_lies)));
    let mut made = Vec::<Vec<u8>>::new();
    let mut acknowledged = BTreeSet::new();
    // Requests that a gateway gave up on, and that the server may yet act on.
    let mut delayed: Vec<Vec<u8>> = Vec::new();
    for step in 0..STEPS {
        let gateway = &mut gateways[random.usize(..2)];
        match random.u8(..20) {
            0..9 => {
                let mut frames = Vec::new();
                for _ in 0..random.usize(1..8) {
                    if made.is_empty() || random.u8(..4) > 0 {
                        let position =
                            Epoch::try_from(random.u32(..3)).unwrap().at(made.len() as u16);
                        let header = Header { sender: SenderId(random.u32(..SENDERS)), position };
                        let body = Vec::from_iter((0..random.usize(8..80)).map(|_| random.u8(..)));
                        made.push([&header.to_bytes(), &body[..]].concat());
                        frames.push(made[made.len() - 1].clone());
                    } else {
                        frames.push(made[random.usize(..made.len())].clone());
                    }
                }
                random.shuffle(&mut frames);
                let mut batch = BatchBuilder::default();
                frames.iter().for_each(|frame| batch.push(Some(step as u64 + 1), frame).unwrap());
                let source = if random.bool() { Patience::CanWait } else { Patience::CannotWait };
                if gateway.spool.lock().unwrap().append(batch.batch(), source).is_ok() {
                    acknowledged.extend(frames);
                }
            }
            9..14 => drop(Spool::forward(&gateway.spool, |batch| {
                match random.u8(..10) {
                    0 => {}
                    1 => delayed.push(batch.as_bytes().into()),
                    2 => drop(server.ingest(batch)),
                    3 => server.cut_power_during(&mut random, |server| drop(server.ingest(batch))),
                    4 => return Ok(Ingested::default()),
                    _ => return server.ingest(batch),
                }
                Err(Code::Unavailable.error("no answer came", ""))
            })),
            14 => gateway.disk.die_within(random.u32(..6)),
            15 => gateway.disk.set_free_bytes(random.bool().then(|| random.usize(..600))),
            16 => gateway.disk.fail_a_sync(),
            17 if !delayed.is_empty() => {
                let request = delayed.swap_remove(random.usize(..delayed.len()));
                server.ingest(Batch::parse(&request).unwrap()).unwrap();
            }
            18 => server.cut_power_during(&mut random, |server| {
                drop(server.store.compact(server.caller.owner))
            }),
            _ => server = server.restart(),
        }
        if gateway.disk.is_dead() {
            if random.bool() {
                gateway.disk.cut_power();
            }
            *gateway = Gateway::start(gateway.disk.clone());
        }
    }
    for gateway in gateways {
        gateway.disk.cut_power();
        let Gateway { disk, spool } = Gateway::start(gateway.disk);
        while Spool::forward(&spool, |batch| server.ingest(batch)).unwrap().is_some() {}
        assert_eq!(
            (disk.file_count(), spool.lock().unwrap().backlog().frames),
            (0, 0),
            "seed {seed}"
        );
    }
    let stored = server.frames();
    let distinct = BTreeSet::from_iter(stored.iter().cloned());
    assert_eq!(stored.len(), distinct.len(), "seed {seed} counts a frame twice");
    assert!(distinct.is_subset(&made.into_iter().collect()), "seed {seed} invents a frame");
    (acknowledged.difference(&distinct).count(), acknowledged.len())
}

#[test]
fn no_acknowledged_frame_is_lost_and_none_is_counted_twice() {
    let seeds = priviot_testdata::seeds(0..50);
    let mut total = 0;
    for seed in seeds.clone() {
        let (lost, acknowledged) = run(seed, false);
        assert_eq!(lost, 0, "seed {seed}");
        total += acknowledged;
    }
    assert!(total > 0);
    println!("seeds {seeds:?}: {total} frames acknowledged");
}

#[test]
fn the_simulation_notices_a_disk_that_ignores_syncs() {
    assert!((0..10).any(|seed| run(seed, true).0 > 0));
}

#[test]
fn decay_costs_only_its_own_record_and_a_newer_format_is_left_alone() {
    use priviot_gateway::disk::{Disk, Folder};
    let folder = tempfile::tempdir().unwrap();
    let open = || Spool::open(Folder::lock(folder.path()).unwrap(), 1 << 20);
    let mut spool = open().unwrap();
    let mut batch = BatchBuilder::default();
    batch.push(Some(1), &[1; 30]).unwrap();
    (0..3).for_each(|_| spool.append(batch.batch(), Patience::CanWait).unwrap());
    assert_eq!(Folder::lock(folder.path()).err().unwrap().code, Code::Conflict);
    drop(spool);

    let file = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    bytes[20] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert_eq!(open().unwrap().backlog().frames, 2);

    Folder::lock(folder.path()).unwrap().append("0000000000000009.spool2", b"?").unwrap();
    assert_eq!(open().err().unwrap().code, Code::NewerFormat);
}
