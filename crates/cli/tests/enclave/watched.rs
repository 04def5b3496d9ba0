//! A server whose workers run under valgrind, and a user of it.

use std::{
    fs,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
};

use priviot_job::wire::{self, Kind};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    given,
    support::{Server, User, files_under},
};

pub const ENGINE: &str = "--engine insecure-simulator";

pub struct Watched {
    pub server: Server,
    pub user: User,
    logs: TempDir,
}

impl Watched {
    /// `valgrind` is the command up to the worker's. With more than one shard, jobs are divided.
    pub fn new(valgrind: &str, shards: u32) -> Self {
        let logs = tempfile::tempdir().unwrap();
        let worker = format!(
            "{valgrind} --quiet --log-file={}/%p.log {} insecure-simulator --no-sandbox",
            logs.path().display(),
            given("PRIVIOT_DYNAMIC_WORKER")
        );
        let simulator = format!("--simulator {}", shlex::try_quote(&worker).unwrap());
        let mut node = User::without_home();
        let socket = node.path("scheduler");
        let listener = UnixListener::bind(&socket).unwrap();
        let cluster =
            format!("--scheduler {} --shards {shards} --shard-frames 1", socket.display());
        let cluster = if shards > 1 { &cluster[..] } else { "" };
        let server = Server::start(&format!("--job-time 5m {simulator} {cluster}"));
        node.environment.push(("PRIVIOT_DATABASE", server.store()));
        std::thread::spawn(move || {
            listener.incoming().for_each(|socket| schedule(socket.unwrap(), &node, &simulator));
        });
        Self { user: User::on(&server.invite), server, logs }
    }

    /// The job's result, and what valgrind said of each of its workers.
    pub fn watch(&self, job: &str) -> (Value, Vec<String>) {
        let result = self.user.json(&format!("{job} {ENGINE}"));
        (result, self.reports())
    }

    fn reports(&self) -> Vec<String> {
        let take = |log: PathBuf| {
            let report = fs::read_to_string(&log).unwrap();
            fs::remove_file(log).unwrap();
            report
        };
        let reports = Vec::from_iter(files_under(self.logs.path()).into_iter().map(take));
        assert!(!reports.is_empty(), "no worker ran under valgrind");
        reports
    }
}

/// One round, with the shards in turn.
fn schedule(mut socket: UnixStream, node: &User, simulator: &str) {
    let mut server = wire::Reader::new(socket.try_clone().unwrap(), "the server", usize::MAX);
    let mut orders = Vec::new();
    while let (Kind::Order, order) = server.expect(&[Kind::Order, Kind::End]).unwrap() {
        orders.push(order.to_vec());
    }
    let mut partials = Vec::new();
    for order in orders {
        let mut host = node.command(&format!("shard {simulator}")).spawn().unwrap();
        let mut to = host.stdin.take().unwrap();
        let mut from = wire::Reader::new(host.stdout.take().unwrap(), "the host", usize::MAX);
        wire::write(&mut to, Kind::Order, &order).unwrap();
        let candidate = from.expect(&[Kind::Candidate]).unwrap().1;
        wire::write(&mut socket, Kind::Candidate, candidate).unwrap();
        let assignment = server.expect(&[Kind::Assignment]).unwrap().1;
        wire::write(&mut to, Kind::Assignment, assignment).unwrap();
        partials.push(from.expect(&[Kind::Partial]).unwrap().1.to_vec());
        drop(to);
        host.wait().unwrap();
    }
    partials.iter().for_each(|own| wire::write(&mut socket, Kind::Partial, own).unwrap());
    wire::write(&mut socket, Kind::End, &[]).unwrap();
}
