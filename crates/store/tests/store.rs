use std::collections::BTreeMap;

use priviot_api::{Feed, Scope, Span};
use priviot_frame::{BatchBuilder, Epoch, Header, Position, Segment, SenderId};
use priviot_store::{Caller, Store};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// A sender, an epoch, an index, and the byte that fills the body.
type Item = (u32, u32, u16, u8);

fn frame((sender, epoch, index, fill): Item) -> Vec<u8> {
    let position = Epoch::try_from(epoch).unwrap().at(index);
    // Some bodies are so large that a few of them split a segment.
    let body = vec![fill; [20, 900, 60_000][usize::from(fill)]];
    [&Header { sender: SenderId(sender), position }.to_bytes()[..], &body].concat()
}

fn item(sender: SenderId, position: Position, body: &[u8]) -> Item {
    (sender.0, position.epoch.get(), position.index, body[0])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The model is a map from each distinct frame to the first batch that brought it.
    #[test]
    fn a_feed_has_each_frame_up_to_its_cursor_once_and_in_order(
        batches in vec((vec((0..3_u32, 0..4_u32, 0..6_u16, 0..3_u8), 1..30), any::<bool>()), 1..8),
        cursor in 1..9_u64, first in 0..2_u32, last in 2..4_u32,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(&folder.path().join("store")).unwrap();
        let caller = Caller { owner: store.create_owner(&[]).unwrap(), scope: Scope::Owner, token: None };
        let mut model = BTreeMap::new();
        for (number, (items, compact)) in (1..).zip(&batches) {
            let mut batch = BatchBuilder::default();
            for &item in items {
                batch.push(None, &frame(item)).unwrap();
                model.entry(item).or_insert(number);
            }
            prop_assert_eq!(store.ingest(caller, batch.batch(), 1000 + number).unwrap().stored, items.len() as u64);
            if *compact {
                store.compact(caller.owner).unwrap();
            }
        }
        let span = |sender| Span { sender: SenderId(sender), first: Epoch::try_from(first).unwrap().at(0), last: last.try_into().unwrap() };
        let feed = Feed { cursor, spans: vec![span(0), span(2)] };
        model.retain(|item, _| item.0 != 1 && (first..=last).contains(&item.1));

        let inventory = store.inventory(caller.owner, &feed.spans).unwrap();
        prop_assert_eq!(inventory.cursor, batches.len() as u64);
        let listed = [0, 2].into_iter().zip(&inventory.epochs).flat_map(|(sender, epochs)| epochs.iter().map(move |(epoch, _)| (sender, epoch.get())));
        let mut expected: Vec<_> = model.keys().map(|item| (item.0, item.1)).collect();
        expected.dedup();
        prop_assert_eq!(listed.collect::<Vec<_>>(), expected);

        let mut fed = Vec::new();
        store.read_frames(caller.owner, &feed, &mut |mut chunk| {
            while !chunk.is_empty() {
                let segment = Segment::take(&mut chunk).unwrap();
                fed.extend(segment.records().map(|record| (item(segment.sender(), record.position, record.body), record.arrival.time_ms - 1000)));
            }
            Ok(())
        }).unwrap();
        prop_assert!(fed.is_sorted_by_key(|(item, _)| (item.0, item.1, item.2)));
        model.retain(|_, number| *number <= cursor);
        fed.sort();
        prop_assert_eq!(fed, model.into_iter().collect::<Vec<_>>());
    }
}
