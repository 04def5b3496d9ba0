//! Sharded jobs, under a scheduler that the test plays. python/tests has them on Ray.

use std::{
    io::BufReader,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, Mutex},
};

use priviot_job::{
    decode, encode,
    shards::{Candidate, Partial},
    wire::{self, Kind},
};
use serde_json::Value;

use crate::support::{Server, User};

const ENGINE: &str = "--engine insecure-simulator";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Conduct {
    #[default]
    Honest,
    RunsEachTwice,
    Drops(usize),
    Repeats,
    PassesOneOffAsAnother,
    SwapsResults,
    SwapsAssignments,
    ReplaysAnEarlierScan,
    RunsAnotherProgram,
    /// The shard's host is the scheduler's to choose, and so is what it shows.
    ShowsLessOnTheSecondScan,
    HangsUp,
}

#[derive(Default)]
struct State {
    conduct: Conduct,
    earlier: Option<Vec<u8>>,
    /// All that the scheduler has carried.
    seen: Vec<u8>,
}

struct Cluster {
    owner: User,
    state: Arc<Mutex<State>>,
    _server: Server,
}

fn relabelled(partial: &[u8], shard: u32) -> Vec<u8> {
    encode(&Partial { shard, ..decode("", partial).unwrap() }).to_vec()
}

fn round(mut socket: UnixStream, node: &User, state: &mut State) -> Option<()> {
    let mut server = wire::Reader::new(socket.try_clone().unwrap(), "the server", usize::MAX);
    let mut orders = Vec::new();
    let conduct = state.conduct;
    while let (Kind::Order, order) = server.expect(&[Kind::Order, Kind::End]).ok()? {
        orders.push(order.to_vec());
    }
    if conduct == Conduct::ShowsLessOnTheSecondScan && state.earlier.is_some() {
        // An order ends with the last epoch of its last sender.
        *orders[0].last_mut().unwrap() = 0;
    }
    let mut scan = |order: &[u8]| {
        let other = format!("{} insecure-simulator --debug", crate::support::PRIVIOT);
        let mut command = node.command("shard");
        if conduct == Conduct::RunsAnotherProgram {
            command.args(["--simulator", &other]);
        }
        let mut host = command.spawn().unwrap();
        let mut to = host.stdin.take().unwrap();
        let output = BufReader::new(host.stdout.take().unwrap());
        let mut from = wire::Reader::new(output, "the host", usize::MAX);
        let mut converse = || {
            wire::write(&mut to, Kind::Order, order).unwrap();
            let mut candidate: Candidate =
                decode("", from.expect(&[Kind::Candidate]).unwrap().1).unwrap();
            candidate.shard ^= u32::from(conduct == Conduct::SwapsAssignments);
            wire::write(&mut socket, Kind::Candidate, &encode(&candidate)).ok()?;
            let assignment = server.expect(&[Kind::Assignment]).ok()?.1;
            wire::write(&mut to, Kind::Assignment, assignment).unwrap();
            let partial = from.expect(&[Kind::Partial]).unwrap().1;
            state.seen.extend([order, assignment, partial].concat());
            Some(partial.to_vec())
        };
        let partial = converse();
        drop(to);
        host.wait().unwrap();
        partial
    };
    if conduct == Conduct::RunsEachTwice {
        orders.iter().try_for_each(|order| scan(order).map(drop))?;
    }
    let mut partials = orders.iter().map(|order| scan(order)).collect::<Option<Vec<_>>>()?;
    let earlier = state.earlier.replace(partials[0].clone());
    match conduct {
        Conduct::Drops(shard) => drop(partials.remove(shard)),
        Conduct::Repeats => partials.push(partials[1].clone()),
        Conduct::PassesOneOffAsAnother => partials[2] = relabelled(&partials[1], 2),
        Conduct::SwapsResults | Conduct::SwapsAssignments => {
            (partials[0], partials[1]) = (relabelled(&partials[0], 1), relabelled(&partials[1], 0));
        }
        Conduct::ReplaysAnEarlierScan => partials[0] = earlier.unwrap_or(partials[0].clone()),
        Conduct::HangsUp => return None,
        _ => {}
    }
    for partial in partials.iter().rev() {
        wire::write(&mut socket, Kind::Partial, partial).ok()?;
    }
    wire::write(&mut socket, Kind::End, &[]).ok()
}

impl Cluster {
    fn start() -> Self {
        let mut node = User::without_home();
        let path = node.path("scheduler");
        let listener = UnixListener::bind(&path).unwrap();
        let flags = format!("--scheduler {} --shards 4 --shard-frames 10", path.display());
        let server = Server::start(&flags);
        let state = Arc::new(Mutex::new(State::default()));
        node.environment.push(("PRIVIOT_DATABASE", server.store()));
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                round(socket.unwrap(), &node, &mut shared.lock().unwrap());
            }
        });
        Self { owner: User::on(&server.invite), state, _server: server }
    }

    fn behave(&self, conduct: Conduct) {
        *self.state.lock().unwrap() = State { conduct, ..State::default() };
    }

    /// Returns the number of shards.
    #[track_caller]
    fn agrees_with_one_engine(&self, line: &str) -> usize {
        let alone = self.owner.json(line);
        let sharded = self.owner.json(&format!("{line} {ENGINE} --receipt receipt.json"));
        for (key, expected) in alone.as_object().unwrap() {
            if !["trust", "oblivious", "job", "jobs", "receipt", "receipts", "memory", "warnings"]
                .contains(&key.as_str())
            {
                assert_alike(&sharded[key], expected, &format!("{line}: {key}"));
            }
        }
        let codes = |result| crate::support::warnings(result);
        let mut own = codes(&sharded);
        own.retain(|code| !["simulated", "sandbox"].contains(code));
        assert_eq!(own, codes(&alone), "{line}");
        self.owner.json("receipt verify receipt.json")["shards"].as_array().unwrap().len()
    }
}

#[track_caller]
pub fn assert_alike(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Number(found), Value::Number(expected)) => {
            let found = found.as_f64().unwrap();
            let expected = expected.as_f64().unwrap();
            // A large logistic fit starts from a sample, which the shards draw apart, and takes its
            // standard errors one step of under 1e-7 before its end.
            let is_rough = place.contains("large --target wet")
                && !place.contains("coefficients")
                && !place.ends_with(": intercept")
                && !place.contains("metrics");
            let relative = if is_rough { 1e-5 } else { 1e-9 };
            let is_close = (found - expected).abs() <= relative * expected.abs() + 1e-100;
            assert!(is_close, "{place}: {found} is not {expected}");
        }
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            found.iter().zip(expected).for_each(|(found, own)| assert_alike(found, own, place));
        }
        (Value::Object(found), Value::Object(expected)) if found.len() == expected.len() => {
            for (key, own) in expected {
                assert_alike(&found[key], own, &format!("{place}.{key}"));
            }
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

/// Eight devices that differ in their means. Only the last has the third kind of soil.
fn fields(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let row = |row: usize| {
        let device = row % 8;
        let time = 1_700_000_000 + 60 * row;
        let [a, b, c, d, e, f, g] = [(); 7].map(|()| random.f64());
        let a = a * 4.0 + device as f64;
        let year = 1e7 + f;
        let soil = ["clay", "loam", "peat"][random.usize(..2) + usize::from(device == 7)];
        let wet = u8::from(g < 1.0 / (1.0 + (5.0 - a).exp()));
        let y = 3.0 + 2.0 * a - 3.0 * b + c - d + e + f + 0.1 * random.f64();
        format!(
            "d{device},{time},{a:.5},{b:.5},{c:.5},{d:.5},{e:.5},{year:.5},{soil},{wet},{y:.5}\n"
        )
    };
    "device,time,a,b,c,d,e,year,soil,wet,y\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

const COLUMNS: &str = "--device-column device --time-column time";

#[test]
fn shards_give_the_result_of_one_engine() {
    let cluster = Cluster::start();
    cluster.owner.import("small", &fields(4_000), COLUMNS);
    for line in [
        "stats small",
        "stats small --by device --every 1d --where 'b > 0.5'",
        "query 'SELECT soil, time::date, avg(a), corr(a, y), median(b), last(c), count(DISTINCT wet) FROM small GROUP BY 1, 2 ORDER BY 1, 2'",
        "query 'SELECT extract(hour FROM time), increase(a), duration(wet = 1) FROM small GROUP BY 1 ORDER BY 1'",
        "train small --target y",
        "train small --target y --exclude year --l2 3 --holdout 0.2",
        "train small --target wet --features a,b,soil --holdout 0.25",
        "train small --target soil --features a,b,square --derive square=a*a --folds 2 --class-weight balanced",
        "train small --target y --model trees --trees 20 --holdout 0.25 --no-oblivious",
    ] {
        assert_eq!(cluster.agrees_with_one_engine(line), 4, "{line}");
    }
    // Without `a`, each device's residuals have an offset of their own.
    let rows = fields(4_000);
    let renamed = rows.lines().zip(0..).map(|(line, row)| match row {
        0 => format!("{line}\n"),
        _ => format!("g{}{line}\n", row / 400),
    });
    cluster.owner.import("many", &String::from_iter(renamed), COLUMNS);
    let line = "train many --target y --features b,c";
    assert!(cluster.owner.json(line)["newey_west"].is_object());
    assert_eq!(cluster.agrees_with_one_engine(line), 4);
    // Enough rows for cross products in one scan, and for a first fit on a sample.
    cluster.owner.import("large", &fields(300_000), &format!("{COLUMNS} --rows-per-frame 100"));
    for target in ["y", "wet"] {
        let line = format!("train large --target {target} --features a,b,c,d,e");
        assert_eq!(cluster.agrees_with_one_engine(&line), 4);
    }
    let seen = &cluster.state.lock().unwrap().seen;
    assert!(!seen.is_empty());
    for name in [&b"\"loam\""[..], b"\"soil\"", b"selections"] {
        assert!(!seen.windows(name.len()).any(|window| window == name));
    }
}

#[test]
fn what_cannot_be_divided_runs_in_one_enclave() {
    let cluster = Cluster::start();
    cluster.owner.import("s", &fields(400), COLUMNS);
    cluster.owner.import(
        "timeless",
        &fields(400).replacen("time", "n", 1),
        "--device-column device",
    );
    for line in [
        "train s --target y --features a,b --solver sgd --epochs 3",
        "train s --target y --features a,b --holdout 0.2 --holdout-by sample",
        "train timeless --target y --features a,b --holdout 0.2",
        "stats s --device d1",
    ] {
        assert_eq!(cluster.agrees_with_one_engine(line), 0, "{line}");
    }
    // A second import, of earlier rows, gives each device a sender in another shard.
    cluster.owner.import("s", &fields(400).replace(",1700", ",1600"), COLUMNS);
    assert_eq!(cluster.agrees_with_one_engine("query 'SELECT increase(a) FROM s'"), 0);
    // With newest rows first, each shard reads its own twice.
    let rows = fields(400);
    let (header, rows) = rows.split_once('\n').unwrap();
    cluster.owner.import(
        "back",
        &Vec::from_iter([header].into_iter().chain(rows.lines().rev())).join("\n"),
        COLUMNS,
    );
    assert_eq!(cluster.agrees_with_one_engine("query 'SELECT increase(a) FROM back'"), 4);
}

#[test]
fn a_scheduler_that_drops_repeats_or_swaps_a_shard_is_caught() {
    let cluster = Cluster::start();
    cluster.owner.import("s", &fields(400), &format!("{COLUMNS} --rows-per-frame 1"));
    let train = "train s --target y --features a,b";
    for (conduct, status, cause) in [
        (Conduct::Drops(1), 1, "the scheduler dropped shard 1"),
        (Conduct::Drops(3), 1, "the scheduler dropped shard 3"),
        (Conduct::Repeats, 1, "the scheduler repeated shard 1"),
        (Conduct::PassesOneOffAsAnother, 1, "swapped the result of shard 2"),
        (Conduct::SwapsResults, 1, "swapped the result of shard 0"),
        (Conduct::SwapsAssignments, 1, "is not in the job"),
        (Conduct::ReplaysAnEarlierScan, 1, "swapped the result of shard 0"),
        (Conduct::RunsAnotherProgram, 3, "the enclave of a shard is refused"),
        (Conduct::HangsUp, 1, "the scheduler stopped sending"),
    ] {
        cluster.behave(conduct);
        cluster.owner.fails(&format!("{train} {ENGINE}"), status, cause);
    }
    cluster.behave(Conduct::RunsEachTwice);
    assert_eq!(cluster.agrees_with_one_engine(train), 4);

    let receipt: Value = serde_json::from_str(&cluster.owner.read("receipt.json")).unwrap();
    let shards = receipt["statement"]["shards"].as_array().unwrap();
    assert!(shards.iter().all(|shard| shard["frames"]["used"] == 100), "{shards:?}");
    let mut altered = receipt.clone();
    altered["statement"]["shards"][1] = shards[0].clone();
    cluster.owner.write("receipt.json", altered.to_string());
    cluster.owner.fails("receipt verify receipt.json", 3, "signature");
}

#[test]
fn a_shard_must_show_the_same_live_frames_on_each_scan() {
    let cluster = Cluster::start();
    let owner = &cluster.owner;
    owner.ok("stream add s --field a:f64 --field y:f64");
    let mut frames = Vec::new();
    for name in ["first", "second"] {
        let mut device = owner.device("s", name, "--epoch-length 16");
        for a in (0..40).map(f64::from) {
            frames.push(device.seal(&[a, a * a].map(priviot_frame::Cell::Number)));
        }
    }
    owner.ingest(&frames);
    owner.device("s", "silent", "");
    assert_eq!(cluster.agrees_with_one_engine("train s --target y"), 2);
    cluster.behave(Conduct::ShowsLessOnTheSecondScan);
    owner.fails(&format!("train s --target y {ENGINE}"), 1, "shard 0 was given other frames");
}

#[test]
fn a_missing_scheduler_is_named() {
    let server = Server::start("--scheduler nowhere --shard-frames 10");
    let owner = User::on(&server.invite);
    owner.import("s", &fields(400), COLUMNS);
    owner.fails(&format!("stats s {ENGINE}"), 1, "cannot reach its scheduler at nowhere");
}
