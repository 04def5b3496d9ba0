//! Past each limit of `docs/reference/limits.md` comes a clear refusal, within little memory and time.

use std::{
    fs::File,
    io::{self, Read},
    process::{Command, Stdio},
};

use flate2::{Compression, write::GzEncoder};
use priviot_api::{
    Blob, Cloud, DELIVER_PATH, Delivery, INGEST_PATH, Inquiry, Nothing, OpenJob, Piece, Span,
    Spans, WorkerKind,
};
use priviot_error::{Code, Result};
use priviot_frame::{Epoch, Position, SenderId};
use priviot_job::{Digest, Identity, Job, JobKind};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    server::raw_owner,
    support::{PRIVIOT, Server, User, plane},
};

/// For prlimit: 192 MiB of heap and stacks, and 20 s of processor time. Past either, the process dies.
const CAPS: [&str; 2] = ["--data=201326592", "--cpu=20"];

#[track_caller]
fn refuses(user: &User, line: &str, text: &str) {
    refuses_with(user, line, Stdio::null(), text);
}

#[track_caller]
fn refuses_with(user: &User, line: &str, input: Stdio, text: &str) {
    let mut command = Command::new("prlimit");
    command.stdin(input);
    command.args(CAPS).arg(PRIVIOT).args(shlex::split(line).unwrap());
    command.current_dir(user.folder.path()).env("PRIVIOT_HOME", user.path("home"));
    let output = command.env("RAYON_NUM_THREADS", "2").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).replace(',', "");
    let is_clear = [text, "error: ", "hint: "].iter().all(|part| said.contains(part));
    assert!(
        matches!(output.status.code(), Some(1..=3)) && is_clear && said.len() < 2_000,
        "{line:.80}\nexpected {text:?}, got {} and {said:.600}",
        output.status
    );
}

#[track_caller]
fn refuses_file(user: &User, line: &str, content: &str, text: &str) {
    user.write("input", content);
    refuses(user, line, text);
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[test]
fn tables() {
    let user = User::new();
    let refuses = |flags, content: String, text| {
        refuses_file(&user, &format!("import input --stream s {flags}"), &content, text);
    };
    let row = |columns| list(columns, ",", |column| format!("c{column}")) + "\n";
    refuses("", row(2_001).repeat(3), "2000");
    refuses("", row(1_000_000), "16384");
    refuses("--header", format!("a,{}\n1,2\n", "n".repeat(1_001)), "1000");
    refuses("", format!("a,b\n1,x\n2,{}\n", "x".repeat(16_001)), "16000");
    refuses("", format!("a,b\n1,\"{}", "x".repeat(17 << 20)), "16 MiB");
    refuses("", format!("{{\"a\":\"{}\"}}", "x".repeat(17 << 20)), "16 MiB");
    refuses("", nested(100_000, "{\"a\":", "1", "}"), "32");
    refuses(
        "--header --category a",
        list(65_537, "\n", |row| format!("{},1", ["a".into(), format!("l{row}")][row.min(1)])),
        "65535",
    );
    assert_eq!(user.json("stream list"), serde_json::json!([]));
}

#[test]
fn packed_tables() {
    let user = User::new();
    // Each unpacks to more than the process may hold.
    let filler = || io::repeat(b' ').take(257 << 20);
    let mut gzip = GzEncoder::new(File::create(user.path("long.gz")).unwrap(), Compression::fast());
    io::copy(&mut b"a,b\n1,\"".chain(filler()), &mut gzip).unwrap();
    gzip.finish().unwrap();
    refuses(&user, "import long.gz --stream s", "16 MiB");

    let mut workbook = ZipWriter::new(File::create(user.path("large.xlsx")).unwrap());
    let quickly = SimpleFileOptions::default().compression_level(Some(1));
    workbook.start_file("xl/workbook.xml", quickly).unwrap();
    io::copy(&mut filler(), &mut workbook).unwrap();
    workbook.finish().unwrap();
    refuses(&user, "import large.xlsx --stream s", "256 MiB");
}

#[test]
fn sql() {
    let user = User::new();
    user.import("plane", &plane(50, 1), "");
    let refuses = |sql: String, text| {
        user.write("input", sql);
        refuses_with(&user, "query -", File::open(user.path("input")).unwrap().into(), text);
    };
    refuses(format!("SELECT 1 -- {}", "x".repeat(1 << 20)), "1048576");
    refuses(format!("SELECT {}", nested(100_000, "(", "1", ")")), "64");
    refuses(format!("SELECT {} FROM plane", list(10_002, " + ", |_| "a".into())), "10000");
    refuses(format!("SELECT {} FROM plane", list(202, " + ", |_| "a".into())), "200");
    refuses(format!("SELECT {} FROM plane", list(2_001, ", ", |_| "a".into())), "2000");
    let keys = list(51, ", ", |key| format!("a > {key}"));
    refuses(format!("SELECT count(*) FROM plane GROUP BY {keys}"), "50");
    refuses("SELECT count(*) FROM generate_series(1, 10000001)".into(), "10000000");
}

#[test]
fn models_alerts_and_private_terms() {
    let server = Server::start("");
    let user = User::on(&server.invite);
    user.import("plane", &plane(300, 1), "--start 2026-01-01 --interval 1h");
    let refuses_training =
        |flags: &str, text| refuses(&user, &format!("train plane --target y {flags}"), text);
    refuses_training("--model trees --trees 10001", "10000");
    refuses_training("--model trees --leaves 1025", "1024");
    refuses_training("--model trees --trees 10000 --leaves 1024", "500000");
    refuses_training("--classify", "100");
    refuses_training("--folds 21", "20");
    refuses_training(&list(201, " ", |column| format!("--derive d{column}=a+{column}")), "200");
    refuses_training(&format!("--horizon {}", list(49, ",", |at| format!("{}h", at + 1))), "48");
    refuses_training("--every 1s --lag 1000001s", "1000000");

    let condition = list(2_000, " OR ", |_| "a > 1".into());
    refuses(&user, &format!("alert add hot --stream plane --when '{condition}'"), "10000");

    let refuses_job = |flags: &str, text| {
        let parties = "--party a --recipient a --engine insecure-simulator";
        refuses(&user, &format!("job new stats {parties} {flags}"), text);
    };
    refuses_job("--fields a --epsilon 21", "20");
    refuses_job("--fields a --epsilon 1 --max-rows 100001", "100000");
    let names = |count| list(count, ",", |name| format!("n{name}"));
    refuses_job(&format!("--fields {} --epsilon 1", names(101)), "100");
    refuses_job(&format!("--fields a --epsilon 1 --levels a={}", names(1_001)), "1000");
    refuses_job("--fields a --epsilon 1 --every 1h --from 2026-01-01 --to 2027-01-01", "1000");
}

#[test]
fn frames_schemas_and_queries() {
    let user = User::new();
    user.import("plane", &plane(50, 1), "");
    refuses_file(&user, "ingest input", &"01".repeat(65_536), "65535");
    refuses_file(&user, "ingest input", &"01".repeat(1 << 20), "65535");
    let fields = list(2_001, " ", |field| format!("--field f{field}:u8"));
    refuses(&user, &format!("stream add s {fields}"), "2000");
    refuses(&user, "stream add s --field a:text,bytes=40000 --field b:text,bytes=40000", "65535");
    refuses(&user, &format!("stream add {} --field a:u8", "s".repeat(1_001)), "1000");
    let filtered = |filter: String| format!("stats plane --where '{filter}'");
    refuses(&user, &filtered(nested(4_000, "(", "a > 1", ")")), "20");
    refuses(&user, &filtered(list(2_000, " or ", |_| "a > 1".into())), "10000");
    refuses(&user, "train plane --target y --model mlp --units 1025", "1024");
    let levels = list(4_004, "\n", |row| format!("{row},l{}", row / 2));
    user.import("levels", &format!("y,site\n{levels}"), "--category site");
    refuses(&user, "train levels --target y", "2000");
}

#[test]
fn circuits_and_rules() {
    let user = User::without_home();
    let refuses_circuit =
        |content: &str, text| refuses_file(&user, "circuit info input", content, text);
    refuses_circuit("33554433 33554435\n1 1 1\n\n2 1 0 1 2 XOR\n", "33554432");
    refuses_circuit("1 16777218\n1 16777217\n1 1\n\n2 1 0 1 16777217 XOR\n", "16777216");
    refuses_circuit("0 input\n1 output gate arity 40 table [ 0 ] inputs [ 0 ]\n", "12");
    refuses(&user, "circuit info /dev/zero", "67108864");
    refuses(&user, "circuit universal --inputs 1 --gates 262144 --outputs 1 -o out", "262144");
    let rule = |value: String| format!("input a: 0 to 1000000\noutput b: bool = {value} > 0\n");
    refuses_circuit(&rule(nested(100_000, "(", "a", ")")), "200");
    refuses_circuit(&rule(list(7, " * ", |_| "a".into())), "120 bits");
    refuses_circuit(&(rule("a".into()) + &"# padding\n".repeat(110_000)), "1048576");
}

#[test]
fn policies() {
    let user = User::without_home();
    user.ok("abe setup");
    let refuses =
        |policy: String, text| refuses(&user, &format!("abe keygen k --policy '{policy}'"), text);
    refuses(nested(30_000, "(", "a", ")"), "32");
    refuses(list(4_097, " or ", |name| format!("a{name}")), "4096");
    refuses(list(20_000, " or ", |_| "a".into()), "65536");
    refuses("a".repeat(256), "255");
}

#[test]
fn files_that_are_read_whole() {
    let user = User::new();
    // It is sparse, and so takes no room on the disk.
    File::create(user.path("huge")).unwrap().set_len(5 << 30).unwrap();
    user.write("small", include_bytes!("../../../wire/attest/simulator/quote.bin"));
    let measurement = "00".repeat(32);
    for (line, bytes_max) in [
        (&*format!("attest verify huge --measurement {measurement}"), 64 << 10),
        (&format!("attest verify small --collateral huge --measurement {measurement}"), 1 << 20),
        ("trust release huge", 1 << 20),
        ("he status --study huge", 4 << 20),
        ("predict huge small", 256 << 20),
        ("receipt verify huge", 1 << 30),
        ("gateway check huge", 16 << 20),
        ("abe decrypt small --key huge", 256 << 20),
        ("member add ann --request huge --role admin", 1 << 20),
    ] {
        refuses(&user, line, &bytes_max.to_string());
    }
    refuses(&user, "cipher check huge --cipher xoodyak", "64 MiB");
}

#[test]
fn requests() {
    let server = Server::start("--job-memory 1GiB");
    let capped =
        Command::new("prlimit").args(CAPS).arg(format!("--pid={}", server.process_id())).status();
    assert!(capped.unwrap().success());
    let (client, _) = raw_owner(&server);
    #[track_caller]
    fn is_refused<T>(outcome: Result<T>, code: Code, text: &str) {
        let error = outcome.err().unwrap();
        assert!(error.code == code && error.cause.contains(text), "{error:?}");
    }

    is_refused(client.post(INGEST_PATH, &vec![1; 17 << 20]), Code::Limit, "16777216");
    is_refused(client.post("/v1/frames/census", &vec![0; 257 << 20]), Code::Limit, "268435456");
    let deep = nested(1_000_000, "{\"a\":", "1", "}");
    is_refused(client.post("/v1/frames/inventory", deep.as_bytes()), Code::BadInput, "malformed");

    let inquiry = Inquiry { job: Digest::default(), role: 0, wait: false };
    let delivery = Delivery { inquiry, greeting: None, batches: Vec::new(), feed: None };
    // Its last two bytes become a count of 2^24 empty batches, those batches, and no feed.
    let mut flood = priviot_job::encode(&delivery).to_vec();
    flood.splice(flood.len() - 2.., [0x80, 0x80, 0x80, 0x08]);
    flood.resize(flood.len() + (1 << 24) + 1, 0);
    is_refused(client.post(DELIVER_PATH, &flood), Code::BadInput, "malformed");

    let spans = vec![Span { sender: SenderId(1), first: Position::FIRST, last: Epoch::LAST }; 17];
    is_refused(client.inventory(Spans { spans }), Code::Limit, "16 times");
    let piece = Piece { digest: Digest::default(), number: 0, bytes: Blob(vec![0; (1 << 20) + 1]) };
    is_refused(client.put_piece(piece), Code::Limit, "1048576");

    let party = Identity::generate();
    let job = |kind, memory_bytes| Job::new(kind, Digest::default(), memory_bytes, party.public());
    let open = |job| {
        client.open_job(OpenJob { job, worker: WorkerKind::InsecureSimulator, nonce: [0; 32] })
    };
    is_refused(open(job(JobKind::Training, 2 << 30)), Code::Limit, "1024 MiB");
    let crowded =
        Job { parties: vec![party.public().clone(); 257], ..job(JobKind::Circuit, 1 << 20) };
    is_refused(open(crowded), Code::Limit, "256");

    assert!(client.census(Nothing {}).unwrap().is_empty());
}
