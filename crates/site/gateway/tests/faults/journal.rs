//! The real journal and spool, between a broker that resends and a disk that loses power.

use std::{collections::BTreeMap, sync::Mutex};

use fastrand::Rng;
use priviot_api::Ingested;
use priviot_error::Result;
use priviot_frame::{Epoch, Header, SenderId};
use priviot_gateway::{
    journal::{Group, Journal, Mark, Taken},
    spool::{Patience, Spool},
};

use crate::disk::SimulatedDisk;

const SUBSCRIPTION: Mark = [1; 8];

struct Gateway {
    journal: Journal<SimulatedDisk>,
    spool: Spool<SimulatedDisk>,
    /// It stays as it is until it is durable.
    unsaved: Option<(Taken, Group)>,
}

impl Gateway {
    fn start([journal, spool]: &[SimulatedDisk; 2]) -> Self {
        journal.revive();
        spool.revive();
        Self {
            journal: Journal::open(journal.clone()).unwrap(),
            spool: Spool::open(spool.clone(), 1 << 20).unwrap(),
            unsaved: None,
        }
    }

    /// Holds every third message, and releases earlier ones. No two sealings give the same frame.
    fn take(&mut self, messages: &[Mark], random: &mut Rng) -> (Taken, Group) {
        let known = self.journal.marks(SUBSCRIPTION);
        let mut group = Group::default();
        let mut ready = Vec::new();
        for message in messages.iter().filter(|message| !known.contains(message)) {
            if message[7] % 3 == 0 { &mut group.held } else { &mut ready }.push(message.to_vec());
        }
        if let Ok(Some(held)) = self.journal.claim() {
            ready.extend(held.messages);
            group.released.push(held.number);
        }
        for message in ready {
            let header = Header { sender: SenderId(random.u32(..)), position: Epoch::FIRST.at(0) };
            group.frames.push(None, &[&header.to_bytes(), &message[..]].concat()).unwrap();
        }
        let added = messages.to_vec();
        (Taken { subscription: SUBSCRIPTION, in_doubt: added.len(), added }, group)
    }

    /// Returns how many of the messages may be acknowledged.
    fn receive(&mut self, messages: &[Mark], random: &mut Rng) -> usize {
        let (taken, group) = self.unsaved.take().unwrap_or_else(|| self.take(messages, random));
        let committed = self.journal.commit(Some(taken.clone()), &group, |batch| {
            self.spool.append(batch, Patience::CannotWait)
        });
        if committed.is_err() {
            self.unsaved = Some((taken, group));
            return 0;
        }
        taken.added.len()
    }

    fn finish(&mut self) -> Result<()> {
        self.journal.finish(|batch| self.spool.append(batch, Patience::CannotWait))
    }
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let disks = [(); 2].map(|()| SimulatedDisk::new(random.fork(), false));
    let mut gateway = Gateway::start(&disks);
    let mut in_flight = Vec::new();
    let published = Vec::from_iter((0..200_u64).map(u64::to_be_bytes));
    for message in &published {
        in_flight.push(*message);
        let disk = &disks[random.usize(..2)];
        match random.u8(..8) {
            0 | 1 => disk.die_within(random.u32(..10)),
            2 => disk.fail_a_sync(),
            _ => {}
        }
        let acknowledged = gateway.receive(&in_flight, &mut random);
        let mut dies = disks.iter().any(SimulatedDisk::is_dead) || random.u8(..8) == 0;
        if !dies {
            // The broker may not get the acknowledgements, and then sends those messages again.
            in_flight.drain(..if random.bool() { acknowledged } else { 0 });
            drop(gateway.finish());
            dies = disks.iter().any(SimulatedDisk::is_dead);
        }
        if dies {
            if random.bool() {
                disks.iter().for_each(SimulatedDisk::cut_power);
            }
            gateway = Gateway::start(&disks);
        }
    }
    gateway = Gateway::start(&disks);
    while !in_flight.is_empty() || gateway.finish().is_err() || gateway.journal.held_bytes() > 0 {
        let acknowledged = gateway.receive(&in_flight, &mut random);
        in_flight.drain(..acknowledged);
    }

    // As the store does, this drops a frame that it has.
    let mut stored = BTreeMap::new();
    let spool = Mutex::new(gateway.spool);
    while Spool::forward(&spool, |batch| {
        let frames = batch.frames().map(|(_, frame)| frame.unwrap());
        stored.extend(frames.map(|frame| (frame.header, frame.body.to_vec())));
        Ok(Ingested { stored: batch.frames().count() as u64, malformed: 0 })
    })
    .unwrap()
    .is_some()
    {}
    let mut readings = Vec::from_iter(stored.into_values());
    readings.sort();
    assert_eq!(readings, published, "seed {seed}");
}

#[test]
fn each_message_counts_once_wherever_the_power_is_cut() {
    priviot_testdata::seeds(0..300).for_each(run);
}
