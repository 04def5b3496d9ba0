//! `priviot-bench-ingest FRAMES_EACH`. `docs/reference/performance.md` gives the method.

mod processes;

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use priviot_api::{Cloud, Nothing};
use priviot_client::Client;
use priviot_frame::{BatchBuilder, Epoch, HEADER_BYTES, Header, SenderId};
use priviot_gateway::emit::{Credentials, Emitter};
use serde_json::json;

use crate::processes::{Gateway, Server, mosquitto, wait_until};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Frame = [u8; 44];

const DEVICES: u32 = 10_000;
const BATCH_FRAMES: usize = 1_000;
/// About what fills one file of the spool.
const GATEWAY_BATCH_FRAMES: usize = 20_000;
/// What the gateway asks of an MQTT 5 broker.
const IN_FLIGHT: u32 = 8_192;

fn main() -> Result<()> {
    let each: u16 = std::env::args().nth(1).ok_or("give the frames of each device")?.parse()?;
    let frames = fleet(each);
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let rate = |name: &str, seconds: f64| {
        println!("{name:<56}{:>10.0} frames/s", frames.len() as f64 / seconds);
        seconds
    };

    let peer = rate("SQLite, a row each, in batches of 1,000", sqlite(folder, &frames)?);
    rate("HTTPS, in batches of 1,000", https(folder, &frames, BATCH_FRAMES)?.0);
    let (seconds, compaction, size) = https(folder, &frames, GATEWAY_BATCH_FRAMES)?;
    let ingest = peer / rate("HTTPS, in a gateway's batches", seconds);
    rate("the same, and then compacted", seconds + compaction);
    let mut broker = f64::MAX;
    for version in ["3.1.1", "5"] {
        let (peer, ours) = mqtt(folder, &frames, version)?;
        let peer = rate(&format!("MQTT {version}, mosquitto_sub"), peer);
        broker = broker
            .min(peer / rate(&format!("MQTT {version}, through the gateway into the store"), ours));
    }
    let memory = backlog(folder, &frames)?;

    let targets = [
        ("HTTPS ingest over SQLite", ingest, 1.0, ingest >= 1.0),
        ("MQTT ingest over mosquitto_sub, the worse version", broker, 0.8, broker >= 0.8),
        ("compacted store over the frames' bytes", size, 1.3, size <= 1.3),
        ("gateway's peak MiB with all frames as backlog", memory, 32.0, memory < 32.0),
    ];
    let targets = targets.map(|(figure, value, target, holds)| {
        println!("{figure:<56}{value:>10.2} (target {target})");
        json!({"figure": figure, "value": value, "target": target, "holds": holds})
    });
    println!("{}", json!(targets));
    Ok(())
}

/// To all that is measured here, random bytes are as good as ciphertext.
fn fleet(each: u16) -> Vec<Frame> {
    let mut random = fastrand::Rng::with_seed(1);
    let senders =
        Vec::from_iter((0..DEVICES).map(|device| SenderId(device.wrapping_mul(0x9e37_79b1))));
    let turns = (0..each).flat_map(|index| senders.iter().map(move |&sender| (sender, index)));
    Vec::from_iter(turns.map(|(sender, index)| {
        let mut frame = [0; _];
        random.fill(&mut frame);
        frame[..HEADER_BYTES]
            .copy_from_slice(&Header { sender, position: Epoch::FIRST.at(index) }.to_bytes());
        frame
    }))
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// With no index, which is SQLite at its fastest.
fn sqlite(folder: &Path, frames: &[Frame]) -> Result<f64> {
    let mut database = rusqlite::Connection::open(folder.join("peer.sqlite"))?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE frames (frame BLOB)",
    )?;
    timed(|| {
        for batch in frames.chunks(BATCH_FRAMES) {
            let transaction = database.transaction()?;
            let mut insert = transaction.prepare("INSERT INTO frames VALUES (?)")?;
            batch.iter().try_for_each(|frame| insert.execute([frame]).map(drop))?;
            drop(insert);
            transaction.commit()?;
        }
        Ok(())
    })
}

/// This also compacts.
fn require_stored(server: &Server, frames: &[Frame]) -> Result<()> {
    let census = Client::new(server.invite.clone()).census(Nothing {})?;
    let stored: u64 = census.iter().map(|(_, frames)| frames).sum();
    if stored == frames.len() as u64 {
        Ok(())
    } else {
        Err(format!("only {stored} frames are stored").into())
    }
}

/// The seconds to ingest and to compact, and the store's size over the frames'.
fn https(folder: &Path, frames: &[Frame], batch_frames: usize) -> Result<(f64, f64, f64)> {
    let mut server = Server::start(folder.join(format!("https-{batch_frames}")))?;
    let client = Client::new(server.invite.clone());
    let mut batch = BatchBuilder::default();
    let ingest = timed(|| {
        for frames in frames.chunks(batch_frames) {
            batch.clear();
            frames.iter().try_for_each(|frame| batch.push(None, frame))?;
            client.ingest(batch.batch())?;
        }
        Ok(())
    })?;
    let compaction = timed(|| require_stored(&server, frames))?;
    server.kill();
    let store = server.folder.join("store.sqlite");
    rusqlite::Connection::open(&store)?.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    Ok((ingest, compaction, store.metadata()?.len() as f64 / size_of_val(frames) as f64))
}

fn emit(link: &str, credentials: &Credentials, frames: &[Frame]) -> Result<()> {
    let mut link = Emitter::connect(link, credentials)?;
    frames.iter().try_for_each(|frame| link.send(frame))?;
    Ok(link.finish()?)
}

/// Both drain a queue that is full already, so that no publisher sets their pace.
fn mqtt(folder: &Path, frames: &[Frame], version: &str) -> Result<(f64, f64)> {
    let (_broker, port) = mosquitto(folder, IN_FLIGHT)?;
    let server = Server::start(folder.join(format!("mqtt-{version}")))?;
    let inputs = format!(
        "[[mqtt]]\nbroker = '127.0.0.1:{port}'\ntls = false\nversion = '{version}'
        client_id = 'gateway'\ntopics = ['frames']\nformat = 'frame'"
    );
    let subscribe = |until: &str| -> Result<()> {
        let dialect = if version == "5" {
            format!("-V 5 -D connect receive-maximum {IN_FLIGHT}")
        } else {
            "-V 311".into()
        };
        let arguments =
            format!("-h 127.0.0.1 -p {port} -t frames -q 1 -c -i peer {dialect} {until}");
        let status = Command::new("mosquitto_sub")
            .args(arguments.split(' '))
            .stdout(Stdio::null())
            .status()?;
        if status.success() { Ok(()) } else { Err("mosquitto_sub failed".into()) }
    };
    subscribe("-E")?;
    let gateway = Gateway::start(&server, &inputs)?;
    wait_until(|| gateway.says("/health", "\"healthy\":true"))?;
    drop(gateway);
    emit(&format!("mqtt://127.0.0.1:{port}/frames"), &Credentials::default(), frames)?;

    let peer = timed(|| subscribe(&format!("-C {}", frames.len())))?;
    let ours = timed(|| {
        Gateway::start(&server, &inputs)?.wait_for("forwarded_frames_total", frames.len())
    })?;
    require_stored(&server, frames)?;
    Ok((peer, ours))
}

/// The peak while the backlog builds, and while a restarted gateway delivers it.
fn backlog(folder: &Path, frames: &[Frame]) -> Result<f64> {
    const INPUTS: &str = "tls.listen = '127.0.0.1:0'";
    let mut server = Server::start(folder.join("backlog"))?;
    server.kill();
    let gateway = Gateway::start(&server, INPUTS)?;
    let ca_file = Some(server.folder.join("gateway/certificate.pem"));
    let link = format!("tls://{}", gateway.address("tls")?.replace("127.0.0.1", "localhost"));
    emit(&link, &Credentials { ca_file, ..Credentials::default() }, frames)?;
    gateway.wait_for("backlog_frames", frames.len())?;
    let filling = gateway.peak_mib()?;
    drop(gateway);
    server.restart()?;
    let gateway = Gateway::start(&server, INPUTS)?;
    gateway.wait_for("backlog_frames", 0)?;
    require_stored(&server, frames)?;
    Ok(filling.max(gateway.peak_mib()?))
}
