//! Under `PRIVIOT_TEST_POSTGRES` the same tests run on PostgreSQL.

mod postgres;

use std::{collections::BTreeMap, thread};

use priviot_api::{
    Blob, Entry, Feed, NewsSince, Piece, Purge, Scope, Senders, Span, Token, TokenRecord,
};
use priviot_error::Code;
use priviot_frame::{BatchBuilder, Epoch, Header, Position, Segment, SenderId};
use priviot_job::Digest;
use priviot_store::{Backup, Caller, Store};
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

/// With the path or URL that opens it again.
fn new_store() -> (Store, (String, tempfile::TempDir)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    match priviot_testdata::postgres_if_set() {
        Some(url) => (Store::connect(&url).unwrap(), (url, folder)),
        None => (Store::create(&path).unwrap(), (path.display().to_string(), folder)),
    }
}

fn new_caller(store: &Store) -> Caller {
    Caller { owner: store.create_owner(&[]).unwrap(), scope: Scope::Owner, token: None }
}

fn ingest(store: &Store, caller: Caller, items: impl IntoIterator<Item = Item>) {
    let mut batch = BatchBuilder::default();
    items.into_iter().for_each(|item| batch.push(None, &frame(item)).unwrap());
    store.ingest(caller, batch.batch(), 0).unwrap();
}

/// Of the first `senders`, each with the cursor that it came under.
fn read(store: &Store, caller: Caller, senders: u32, cursor: u64) -> Vec<(Item, u64)> {
    let span =
        |sender| Span { sender: SenderId(sender), first: Position::FIRST, last: Epoch::LAST };
    let feed = Feed { cursor, spans: (0..senders).map(span).collect() };
    let mut fed = Vec::new();
    let mut take = |mut chunk: &[u8]| {
        while !chunk.is_empty() {
            let segment = Segment::take(&mut chunk).unwrap();
            for record in segment.records() {
                fed.push((
                    item(segment.sender(), record.position, record.body),
                    record.arrival.cursor,
                ));
            }
        }
        Ok(())
    };
    store.read_frames(caller.owner, &feed, &mut take).unwrap();
    fed
}

/// Each thread opens the store for itself, as a server would.
fn at_once<T: Send>(location: &str, work: impl Fn(&Store, u16) -> T + Sync) -> Vec<T> {
    let stores = [(); 4].map(|()| Store::open_at(location).unwrap());
    let work = &work;
    thread::scope(|scope| {
        let start = |(number, store)| scope.spawn(move || work(store, number));
        let threads = Vec::from_iter((0..).zip(&stores).map(start));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn entry(number: u64, bytes: usize) -> Entry {
    let secrets = vec![(SenderId(number as u32), Blob(vec![7; bytes]))];
    Entry { number, sealed: Blob(vec![number as u8; bytes]), secrets, destroys: Vec::new() }
}

#[test]
fn a_cursor_never_passes_a_batch_while_many_write_and_compact() {
    let (store, (location, _folder)) = new_store();
    let caller = new_caller(&store);
    at_once(&location, |store, writer| {
        for turn in 0..12 {
            // Every third batch is large enough to go straight into segments.
            let index = turn * 4 + writer;
            let fill = if turn % 3 == 0 { 2 } else { 0 };
            ingest(store, caller, (0..2).map(|sender| (sender, 0, index, fill)));
            let news = store.news(caller.owner, NewsSince { after: 0, wait: false }).unwrap();
            let mut cursors =
                Vec::from_iter(read(store, caller, 1, news.cursor).iter().map(|fed| fed.1));
            cursors.sort_unstable();
            assert_eq!(cursors, Vec::from_iter(1..=news.cursor));
        }
    });
    assert_eq!(store.census(caller.owner).unwrap(), [(SenderId(0), 48), (SenderId(1), 48)]);
    assert!(read(&store, caller, 2, 48).is_sorted());
}

#[test]
fn of_writers_at_once_each_entry_has_one_and_a_study_has_all() {
    let (store, (location, _folder)) = new_store();
    let owner = new_caller(&store).owner;
    let study = Digest([1; 32]);
    let won = at_once(&location, |store, _| {
        let add = |last: Option<&[u8]>| Ok(vec![last.map_or(1, |last| last[0] + 1)]);
        store.contribute(new_caller(store).owner, study, 0, add).unwrap();
        let wins = |&number: &u64| {
            let appended = store.append_entries(owner, &[entry(number, 1)], false);
            appended.inspect_err(|error| assert_eq!(error.code, Code::Conflict)).is_ok()
        };
        (0..20).filter(wins).count()
    });
    assert_eq!((won.iter().sum(), store.head(owner).unwrap().unwrap().0), (20_usize, 20));
    assert_eq!(store.close_study(study, |_| Ok(())).unwrap(), [4]);
}

#[test]
fn a_long_catalogue_comes_in_pages_and_a_refused_entry_leaves_nothing() {
    let (store, _folder) = new_store();
    let owner = new_caller(&store).owner;
    let entries = Vec::from_iter((0..50).map(|number| entry(number, 100_000)));
    store.append_entries(owner, &entries, false).unwrap();
    let destroyer = Entry { destroys: vec![SenderId(0)], ..entry(50, 1) };
    assert_eq!(store.append_entries(owner, &[destroyer], false).unwrap_err().code, Code::Denied);

    let first = store.entries(owner, 0).unwrap();
    let second = store.entries(owner, first.entries.len() as u64).unwrap();
    assert_eq!((first.more, second.more), (true, false));
    assert_eq!(second.previous, first.entries.last().map(Entry::digest));
    let parts = |entry: &Entry| (entry.number, entry.sealed.clone(), entry.secrets.clone());
    assert!(first.entries.iter().chain(&second.entries).map(parts).eq(entries.iter().map(parts)));
}

#[test]
fn the_frames_of_many_senders_are_cut_purged_backed_up_and_restored() {
    const SENDERS: u32 = 600;
    let (store, (_, folder)) = new_store();
    let owner = new_caller(&store);
    let hash = Token::generate().hash();
    let put =
        |revoked| store.put_token(owner.owner, TokenRecord { hash, scope: Scope::Ingest, revoked });
    put(false).unwrap();
    let all = |index| (0..SENDERS).map(move |sender| (sender, 0, index, 0));
    for (index, caller) in (0..).zip([owner, owner, store.authenticate(hash).unwrap()]) {
        ingest(&store, caller, all(index));
        store.compact(owner.owner).unwrap();
    }
    let whole = read(&store, owner, SENDERS, 3);
    assert_eq!(whole.len(), 3 * SENDERS as usize);
    let backup = folder.path().join("backup");
    store.back_up(&backup).unwrap();

    let before =
        (0..SENDERS).flat_map(|id| [1, 0].map(|index| (SenderId(id), Epoch::FIRST.at(index))));
    store
        .discard(
            owner.owner,
            &Senders { senders: vec![SenderId(0)], before: before.collect(), ..Senders::default() },
        )
        .unwrap();
    [true, false].into_iter().try_for_each(put).unwrap();
    assert_eq!(
        store
            .purge(owner.owner, Purge { token: hash, authentic: Vec::new(), forged: Vec::new() })
            .unwrap()
            .frames,
        u64::from(SENDERS) - 1
    );
    assert!(read(&store, owner, SENDERS, 3).into_iter().map(|fed| fed.0).eq(all(1).skip(1)));

    let (other, _folder) = new_store();
    for (store, kept) in [(store, "kept"), (other, "empty")] {
        let restored = store.restore(&Backup::open(&backup).unwrap(), &folder.path().join(kept));
        assert_eq!(restored.unwrap().replaced.is_some(), kept == "kept");
        assert_eq!(read(&store, owner, SENDERS, 3), whole);
        assert_ne!(new_caller(&store).owner, owner.owner);
        ingest(&store, owner, all(3));
        assert_eq!(store.compact(owner.owner).unwrap(), 4);
    }
}

#[test]
fn a_reader_that_stops_early_leaves_the_store_usable() {
    let (store, _folder) = new_store();
    let caller = new_caller(&store);
    ingest(&store, caller, (0..150).map(|index| (0, 0, index, 2)));
    let spans = vec![Span { sender: SenderId(0), first: Position::FIRST, last: Epoch::LAST }];
    let mut refuse = |_: &[u8]| Err(Code::OutputClosed.error("", ""));
    let stopped = store.read_frames(caller.owner, &Feed { cursor: 1, spans }, &mut refuse);
    assert_eq!(stopped.unwrap_err().code, Code::OutputClosed);
    assert_eq!(read(&store, caller, 1, 1).len(), 150);
}

#[test]
fn a_backup_that_is_served_as_it_is_takes_writes_during_a_read() {
    let (store, (_, folder)) = new_store();
    let caller = new_caller(&store);
    let path = folder.path().join("backup");
    let piece = Piece { digest: Digest([1; 32]), number: 0, bytes: Blob(vec![1]) };
    store.put_piece(caller.owner, &piece).unwrap();
    store.back_up(&path).unwrap();
    let served = Store::create(&path).unwrap();
    let mut write = |_: &[u8]| {
        ingest(&served, caller, [(0, 0, 0, 0)]);
        Ok(())
    };
    served.read_pieces(caller.owner, piece.digest, &mut write).unwrap();
    assert_eq!(served.census(caller.owner).unwrap(), [(SenderId(0), 1)]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_copy_that_was_cut_short_serves_nobody_and_resumes_only_from_its_own_source() {
    let url = priviot_testdata::postgres();
    let folder = tempfile::tempdir().unwrap();
    let [source, other] = ["a", "b"].map(|name| Store::create(&folder.path().join(name)).unwrap());
    let caller = new_caller(&source);
    ingest(&source, caller, (0..5_000).map(|sender| (sender, 0, 0, 0)));
    source.compact(caller.owner).unwrap();
    ingest(&source, caller, [(0, 0, 1, 0)]);
    let die = |done, _| assert!(done < 4_000, "dies in the middle of the segments");
    thread::scope(|scope| scope.spawn(|| source.copy_to(&url, &[], &die)).join().unwrap_err());

    let copy = |store: &Store| store.copy_to(&url, &[], &|_, _| {});
    assert!(Store::connect(&url).err().unwrap().cause.contains("unfinished copy"));
    assert_eq!(copy(&other).unwrap_err().code, Code::Conflict);
    let copied = copy(&source).unwrap();
    assert!((4_000..copied.rows).contains(&copied.rows_found));
    assert_eq!(copy(&source).unwrap().rows_found, copied.rows);
    assert_eq!(copy(&other).unwrap_err().code, Code::AlreadyExists);

    let target = Store::open_at(&url).unwrap();
    let [theirs, ours] = [&source, &target]
        .map(|store| read(store, caller, 5_000, store.compact(caller.owner).unwrap()));
    assert!(theirs == ours && ours.len() == 5_001);
    assert_ne!(new_caller(&target).owner, caller.owner);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The model is a map from each distinct frame to the first batch that brought it.
    #[test]
    fn a_feed_has_each_frame_up_to_its_cursor_once_and_in_order(
        batches in vec((vec((0..3_u32, 0..4_u32, 0..6_u16, 0..3_u8), 1..30), any::<bool>()), 1..8),
        cursor in 1..9_u64, first in 0..2_u32, last in 2..4_u32,
    ) {
        let (store, _folder) = new_store();
        let caller = new_caller(&store);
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
