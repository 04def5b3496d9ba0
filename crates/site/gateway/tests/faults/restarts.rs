//! A whole adopting gateway, between a scripted broker and a store that comes and goes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, MutexGuard},
    time::Duration,
};

use priviot_api::Ingested;
use priviot_error::{Code, Result};
use priviot_frame::{
    Batch, Cell, Chain, Epoch, Field, FieldType, Header, Key, Layout, Schema, SenderId, Suite,
    TimeUnit,
};
use priviot_gateway::{Config, Gateway, Plan, adoption::Home, disk::Folder};
use priviot_job::Digest;
use zeroize::Zeroizing;

static STORE: LazyLock<Mutex<Store>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Store {
    is_away: bool,
    devices: Vec<String>,
    versions: Vec<Schema>,
    shares: HashMap<[u8; 32], Vec<u8>>,
    /// Each frame's header with its body.
    frames: BTreeMap<Header, Vec<u8>>,
}

struct Member;

fn store() -> MutexGuard<'static, Store> {
    STORE.lock().unwrap()
}

fn reach() -> Result<MutexGuard<'static, Store>> {
    Some(store()).filter(|store| !store.is_away).ok_or(Code::Unavailable.error("it is away", ""))
}

impl Home for Member {
    fn enrol(&self, _: &str, device: &str, _: usize) -> Result<Zeroizing<Vec<u8>>> {
        let mut store = reach()?;
        store.devices.push(device.into());
        let file = serde_json::json!({
            "format": 1, "sender_id": store.devices.len() - 1, "cipher": "ascon-aead128",
            "tag_bytes": 16, "epoch_length": 100, "schema_version": 1, "root_key": "00".repeat(16),
        });
        Ok(file.to_string().into_bytes().into())
    }

    fn add_fields(&self, _: &str, fields: &[Field]) -> Result<Vec<Schema>> {
        let mut store = reach()?;
        let kind = FieldType::Time(TimeUnit::Microseconds);
        let time = Field { name: "time".into(), kind, optional: false, unit: None };
        let first = Schema { fields: vec![time], time_field: Some(0) };
        let mut schema = store.versions.last().cloned().unwrap_or(first);
        schema.fields.extend_from_slice(fields);
        store.versions.push(schema);
        Ok(store.versions.clone())
    }

    fn ended_senders(&self) -> Result<HashSet<SenderId>> {
        reach().map(|_| HashSet::new())
    }

    fn deposit_share(&self, digest: Digest, share: &[u8]) -> Result<()> {
        reach().map(|mut store| drop(store.shares.insert(digest.0, share.into())))
    }

    fn fetch_share(&self, digest: Digest) -> Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(reach()?.shares.get(&digest.0).cloned().map(Into::into))
    }

    fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
        let frames = batch.frames().map(|(_, frame)| frame.unwrap());
        reach()?.frames.extend(frames.map(|frame| (frame.header, frame.body.into())));
        Ok(Ingested { stored: batch.frames().count() as u64, malformed: 0 })
    }
}

impl Store {
    /// Each as its device and its texts.
    fn readings(&self) -> Vec<String> {
        let open = |(header, body): (&Header, &Vec<u8>)| {
            let suite = Suite::default();
            let mut chain = Chain::new(header.sender, suite, Epoch::FIRST, Key::new([0; 16]));
            chain.seek(header.position.epoch);
            let key = chain.advance().unwrap().1;
            let mut room = vec![0; body.len() - suite.tag_bytes()];
            let mut openings = [priviot_cipher::Opening {
                key: &key.0,
                nonce: header.to_bytes(),
                sealed: body,
                plaintext: &mut room,
                authentic: false,
            }];
            priviot_frame::open_frames(suite, &mut openings);
            let (version, row) = openings[0].plaintext.split_first().unwrap();
            let layout = Layout::new(&self.versions[usize::from(*version) - 1]).unwrap();
            let mut reading = self.devices[header.sender.0 as usize].clone();
            for slot in layout.slots() {
                if let Cell::Text(text) = slot.read(row) {
                    reading += &format!(" {}={text}", slot.field().name);
                }
            }
            reading
        };
        let mut readings = Vec::from_iter(self.frames.iter().map(open));
        readings.sort();
        readings
    }
}

struct Site {
    folder: tempfile::TempDir,
    broker: TcpListener,
}

impl Site {
    fn new() -> Self {
        let broker = TcpListener::bind("127.0.0.1:0").unwrap();
        let folder = tempfile::tempdir().unwrap();
        let settings = format!(
            "state = 'state'\nhome = 'home'\nfamily = [{{ topic = 'rooms/+', stream = 'rooms' }}]
            [[mqtt]]\nbroker = '{}'\nclient_id = 'a'\ntopics = ['#']\nformat = 'json'\ntls = false",
            broker.local_addr().unwrap()
        );
        fs::write(folder.path().join("gateway.toml"), settings).unwrap();
        Self { folder, broker }
    }

    fn start(&self) -> (Gateway, Connection) {
        // The last gateway's threads let go of its folders a moment after it has stopped.
        let is_free = |name| Folder::lock(&self.folder.path().join("state").join(name)).is_ok();
        wait_until(|| is_free("spool") && is_free("journal"));
        let config = Config::read(&self.folder.path().join("gateway.toml")).unwrap();
        let gateway = Plan::new(config, |_| Ok(Arc::new(Member))).unwrap().start().unwrap();
        let mut connection = Connection(self.broker.accept().unwrap().0);
        connection.0.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        // The session is there.
        connection.0.write_all(&[0x20, 2, 1, 0]).unwrap();
        (gateway, connection)
    }
}

struct Connection(TcpStream);

impl Connection {
    /// Returns once the message is acknowledged.
    fn deliver(&mut self, id: u8, is_resent: bool, device: &str, json: &str) {
        let topic = format!("rooms/{device}");
        let body = [&[0, topic.len() as u8], topic.as_bytes(), &[0, id], json.as_bytes()].concat();
        let head = [if is_resent { 0x3a } else { 0x32 }, body.len() as u8];
        self.0.write_all(&[&head[..], &body].concat()).unwrap();
        loop {
            let mut head = [0; 2];
            self.0.read_exact(&mut head).unwrap();
            let mut rest = vec![0; head[1].into()];
            self.0.read_exact(&mut rest).unwrap();
            if head[0] == 0x40 {
                return assert_eq!(rest, [0, id]);
            }
        }
    }
}

#[track_caller]
fn wait_until(is_done: impl Fn() -> bool) {
    assert!((0..3_000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        is_done()
    }));
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn new_sensors_and_fields_outlast_a_stop_while_the_store_is_away_and_resends_count_once() {
    let site = Site::new();
    let (gateway, mut broker) = site.start();
    broker.deliver(1, false, "hall", r#"{"a":"secret-1"}"#);
    wait_until(|| site.folder.path().join("state/holding.json").exists());
    store().is_away = true;
    let messages = [
        (2, "attic", r#"{"a":"secret-2"}"#),
        (3, "hall", r#"{"a":"secret-3","b":"secret-4"}"#),
        (4, "hall", r#"{"a":"secret-5"}"#),
    ];
    messages.iter().for_each(|(id, device, json)| broker.deliver(*id, false, device, json));
    drop(gateway);

    let (gateway, mut broker) = site.start();
    messages.iter().for_each(|(id, device, json)| broker.deliver(*id, true, device, json));
    broker.deliver(5, true, "attic", r#"{"a":"secret-6-is-far-longer-than-the-others"}"#);
    drop(gateway);
    let share = store().shares.values().next().unwrap().clone();
    let files = || files_under(site.folder.path()).into_iter();
    for bytes in files().map(|file| fs::read(file).unwrap()) {
        for hidden in [b"secret-", &share[..], hex::encode(&share).as_bytes()] {
            assert!(!bytes.windows(hidden.len()).any(|part| part == hidden));
        }
    }
    let held = || files().filter(|file| file.extension().is_some_and(|own| own == "held1"));
    let sizes = HashSet::<_>::from_iter(held().map(|file| file.metadata().unwrap().len()));
    assert_eq!((held().count(), sizes.len()), (3, 2), "only the number of values shows");

    store().is_away = false;
    let (gateway, _broker) = site.start();
    wait_until(|| store().frames.len() >= 5);
    drop(gateway);
    let expected = [
        "attic a=secret-2",
        "attic a=secret-6-is-far-longer-than-the-others",
        "hall a=secret-1",
        "hall a=secret-3 b=secret-4",
        "hall a=secret-5",
    ];
    assert_eq!(store().readings(), expected);
    assert_eq!(held().count(), 0);
}
