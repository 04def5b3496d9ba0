//! What the server does with a request once its token is accepted. `fuzz/http` covers the rest.

use priviot_api::{CALL_PATHS, Feed, NewsSince, Nothing, WorkerKind, dispatch};
use priviot_error::Code;
use priviot_frame::{Batch, BatchBuilder};
use priviot_job::{
    Digest, Envelope, Identity, Job, JobKind, decode, encode,
    wire::{self, Kind},
};
use priviot_store::Store;
use serde_json::json;

use crate::{
    Parser, gateway::FRAME, join, json, owner::home_in, parser, split, text_parser, write,
};

const DATABASES: [&str; 3] = [
    "postgres://user:se%40cret@localhost:5432,[::1]/db?schema=farm&pool_size=4&sslmode=require",
    "postgresql:///db?host=/run/postgresql&connect_timeout=5&password=x",
    "postgres://db.invalid/db?sslmode=disable&hostaddr=127.0.0.1",
];

pub fn parsers() -> Vec<Parser> {
    let cloud =
        Box::leak(Box::new(home_in("home").0)).session(&priviot_sdk::Unattended).unwrap().cloud();
    let party = Identity::generate();
    let digest = Digest::default();
    let [job, joint] = [JobKind::Training, JobKind::Rule]
        .map(|kind| Job::new(kind, digest, 1 << 26, party.public()));
    let envelope = Envelope::seal(&joint, &[0; 32], "").unwrap();
    let signature = party.sign(digest);
    let imported = cloud.census(Nothing {}).unwrap()[0].0;
    let position = json!({"epoch": 0, "index": 1});
    let spans =
        [7, imported.0].map(|sender| json!({"sender": sender, "first": position, "last": 9}));
    let feed = json!({"cursor": 99, "spans": spans});
    let worker = "insecure-simulator";
    let inquiry = json!({"job": digest, "role": 0, "wait": false});
    let calls = json!({
        "catalogue/read": {"number": 1},
        "catalogue/append": {"number": 3, "sealed": "AAAA", "secrets": [[7, "AAAA"]], "destroys": [8]},
        "frames/inventory": {"spans": spans},
        "frames/news": {"after": 0},
        "frames/discard": {"senders": [8], "before": [[7, position]]},
        "frames/census": {},
        "frames/purge": {"token": digest, "authentic": [], "forged": [digest]},
        "tokens/list": {},
        "tokens/put": {"hash": digest, "scope": "ingest", "revoked": true},
        "studies/contribute": {"sum": "AAAA"},
        "studies/status": {"study": digest},
        "studies/close": {"study": digest, "proof": digest},
        "jobs/open": {"job": job, "worker": worker, "nonce": digest},
        "jobs/input": {"job": job.id, "message": "AAAA"},
        "jobs/start": {"job": job.id, "feed": feed},
        "jobs/status": {"job": job.id},
        "jobs/close": {"job": job.id},
        "joint/propose": {"job": joint, "worker": worker, "deadline": 1_u64 << 31, "envelope": envelope},
        "joint/invitations": {"keys": party.public(), "signature": signature},
        "joint/proposal": {"job": digest},
        "joint/challenge": {"job": digest, "nonce": digest},
        "joint/standing": inquiry,
        "joint/cancel": {"job": digest, "role": 0, "signature": signature},
        "pieces/put": {"digest": digest, "number": 0, "bytes": "AAAA"},
        "pieces/count": {"digest": digest},
        "pieces/first": {"digest": digest},
        "pieces/remove": {"digest": digest},
    });
    let calls = CALL_PATHS.iter().map(|path| join(path, json(&calls[&path["/v1/".len()..]])));
    let delivery =
        json!({"inquiry": inquiry, "greeting": "AAAA", "batches": ["AAAA"], "feed": feed});
    let delivery: priviot_api::Delivery = serde_json::from_value(delivery).unwrap();
    let mut order = Vec::new();
    let shard_feed: Feed = serde_json::from_value(feed.clone()).unwrap();
    let fields = (1_i64, &job, WorkerKind::Enclave, [0_u8; 32], 0_u32, shard_feed);
    wire::write(&mut order, Kind::Order, &encode(&fields)).unwrap();
    let mut batch = BatchBuilder::default();
    [None, Some(1 << 40)].into_iter().for_each(|time| batch.push(time, FRAME).unwrap());

    vec![
        parser("calls", calls, |input| {
            let (path, body) = split(input);
            // Such a call rightly takes a second.
            let waits = serde_json::from_slice(body).is_ok_and(|since: NewsSince| since.wait);
            (!waits).then_some(())?;
            dispatch(cloud, str::from_utf8(path).ok()?, body).ok().map(drop)
        }),
        parser("ingest", [batch.batch().as_bytes()], |input| {
            cloud.ingest(Batch::parse(input).ok()?).ok().map(drop)
        }),
        parser("ingest", [hex::encode(FRAME) + "\r\n"], |input| {
            priviot_api::ingest_hex_lines(cloud, write("input", input)).ok().map(drop)
        }),
        parser("calls", [json(&feed)], |input| {
            let feed: Feed = serde_json::from_slice(input).ok()?;
            let whole = &mut |mut chunk: &[u8]| {
                while !chunk.is_empty() {
                    priviot_frame::Segment::take(&mut chunk).unwrap();
                }
                Ok(())
            };
            cloud.read(&feed, whole).ok()
        }),
        // This only parses, and connects to nothing.
        text_parser("database", DATABASES, |input| Store::name_of(input).ok().map(drop)),
        parser("calls", [order], |input| {
            let mut is_read = false;
            let no_host = || {
                is_read = true;
                Err(Code::Unavailable.error("", ""))
            };
            priviot_host::serve_shard(input, std::io::sink(), no_host).unwrap();
            is_read.then_some(())
        }),
        parser("calls", [encode(&delivery)], |input| {
            drop(cloud.deliver(decode("", input).ok()?));
            Some(())
        }),
    ]
}
