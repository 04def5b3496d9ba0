//! Several servers on one PostgreSQL. These run only under `scripts/checks/postgres`.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use priviot_api::{Cloud, JobRef, Nothing};
use priviot_client::Client;
use priviot_error::Code;
use priviot_frame::{BatchBuilder, Header, Position, SenderId};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    circuits::SUM,
    parties::SIMULATOR,
    proxy::Proxy,
    server::{open_job, raw_owner},
    support::{PRIVIOT, Server, User, plane, psql},
};

const TRAIN: &str = "train plane --target y --engine insecure-simulator";

/// A PostgreSQL that one test has to itself, and may kill.
struct Database {
    folder: TempDir,
    url: String,
}

impl Database {
    fn start() -> Self {
        let mut database =
            Self { folder: tempfile::tempdir_in("/tmp").unwrap(), url: String::new() };
        database.url = database.order("start");
        database
    }

    fn command(&self, action: &str) -> Command {
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        command.arg(action).arg(self.folder.path());
        command
    }

    fn order(&self, action: &str) -> String {
        let output = self.command(action).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    fn servers(&self, flags: &str) -> [Server; 2] {
        [flags, ""].map(|flags| Server::on(Some(format!("{}?schema=priviot", self.url)), flags))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        drop(self.command("stop").output());
    }
}

fn two_servers() -> [Server; 2] {
    let url = priviot_testdata::postgres();
    // At once, so that both try to make the tables and the identity.
    thread::scope(|scope| {
        let starting = [(); 2].map(|()| scope.spawn(|| Server::on(Some(url.clone()), "")));
        starting.map(|thread| thread.join().unwrap())
    })
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to pass");
        thread::sleep(Duration::from_millis(20));
    }
}

/// What a command that must fail says.
#[track_caller]
fn complaint(mut child: Child) -> String {
    wait_until(|| child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains("hint: "), "{said}");
    said
}

/// Makes a worker that takes no more from its host once the file `hold` is there, and then makes
/// the file `held`. A job on enough rows is then stuck in the middle of its frames.
fn hold_workers(server: &mut Server) {
    let script = format!(
        "[ -e hold ] || exec {PRIVIOT} insecure-simulator
         {{ dd bs=1 count=60000 2>/dev/null; touch held; timeout 90 sh -c 'while [ -e hold ]; do sleep 0.05; done'; cat; }} |
         {PRIVIOT} insecure-simulator"
    );
    server.operator.write("worker.sh", script);
    server.restart("--simulator 'sh worker.sh'");
}

fn start_held_job(holder: &Server, owner: &User) -> Child {
    holder.operator.write("hold", "");
    let child = owner.command(&format!("{TRAIN} --json")).spawn().unwrap();
    wait_until(|| holder.operator.path("held").exists());
    child
}

fn release(holder: &Server) {
    std::fs::remove_file(holder.operator.path("hold")).unwrap();
}

/// p0 is at the first server and p1 at the second. The job is at the first, and p1 has joined.
fn half_joined(servers: &[Server; 2]) -> ([User; 2], String) {
    let users = servers.each_ref().map(|server| User::on(&server.invite));
    for (role, user) in users.iter().enumerate() {
        user.ok(&format!("job card -o {}", users[0].path(&format!("p{role}.json")).display()));
    }
    users[0].write("sum.rule", SUM);
    let job = propose(&users[0]);
    assert!(users[1].ok("job list").contains(&job[..12]));
    users[1].ok(&format!("job join {job} --input 2 --allow unseen-circuit --yes {SIMULATOR}"));
    (users, job)
}

fn propose(user: &User) -> String {
    let roles = "--input p0 --input p1 --recipient p1 --party p0=p0.json --party p1=p1.json";
    user.ok(&format!("job new circuit sum.rule {roles} {SIMULATOR}")).trim().into()
}

#[track_caller]
fn finish(users: &[User; 2], job: &str) {
    users[0].ok(&format!("job join {job} --input 40 --allow unseen-circuit --yes {SIMULATOR}"));
    assert_eq!(users[1].json(&format!("job result {job} --wait"))["outputs"], json!(["042"]));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn one_invite_works_at_all_servers_until_any_replaces_it() {
    let [first, mut second] = two_servers();
    assert_eq!(first.invite.replace(&first.address(), &second.address()), second.invite);
    second.restart("--new-invite");
    User::without_home().fails(&format!("init --server {}", first.invite), 1, "does not accept");
    User::on(&second.invite.replace(&second.address(), &first.address()));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_jobs_parties_arrive_at_different_servers_and_its_result_outlives_its_server() {
    let mut servers = two_servers();
    let (users, job) = half_joined(&servers);
    finish(&users, &job);
    let orphan = propose(&users[0]);
    servers[0].kill();
    users[1].ok(&format!("job result {job}"));
    users[1].fails(
        &format!("job join {orphan} --input 2 --allow unseen-circuit --yes {SIMULATOR}"),
        1,
        "the server stopped",
    );
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_job_answers_at_any_server_to_its_owner_alone_and_fails_clearly_with_its_server() {
    let [mut first, second] = two_servers();
    let (near, token) = raw_owner(&first);
    let (stranger, _) = raw_owner(&second);
    let far = Client::new(priviot_api::Invite { token, ..second.invite.parse().unwrap() });
    let status =
        |client: &Client, job: JobRef| client.job_status(job).map(drop).map_err(|error| error.code);
    let job = open_job(&near).unwrap();
    stranger.close_job(job).unwrap();
    assert_eq!([status(&stranger, job), status(&far, job)], [Err(Code::NotFound), Ok(())]);
    far.close_job(job).unwrap();
    assert_eq!(status(&near, job), Err(Code::NotFound));

    let job = open_job(&near).unwrap();
    first.kill();
    assert!(
        far.job_status(job).unwrap_err().cause.contains("the server that had the job has stopped")
    );
    assert_eq!(second.count("SELECT count(*) FROM calls"), 0);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_training_gives_one_model_through_any_servers_and_after_one_is_killed_in_mid_job() {
    let [mut first, second] = two_servers();
    hold_workers(&mut first);
    let owner = User::on(&first.invite);
    owner.import("plane", &plane(20_000, 1), "");
    let expected = owner.json("train plane --target y")["coefficients"].take();
    let job = start_held_job(&first, &owner);
    first.kill();
    release(&first);
    assert!(complaint(job).contains("cannot reach the server"));
    let balancer = Proxy::before(&second);
    owner.ok(&format!("reconnect {}", balancer.invite));
    assert_eq!(owner.json(TRAIN)["coefficients"], expected);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn killing_the_database_in_mid_job_ends_in_a_clear_error_and_a_waiting_job_goes_on() {
    let database = Database::start();
    let mut servers = database.servers("");
    hold_workers(&mut servers[0]);
    let (users, waiting) = half_joined(&servers);
    users[0].import("plane", &plane(20_000, 1), "");
    let expected = users[0].json("train plane --target y")["coefficients"].take();
    let job = start_held_job(&servers[0], &users[0]);
    database.order("kill");
    assert!(complaint(job).contains("the database failed"));
    release(&servers[0]);
    database.order("start");
    assert_eq!(users[0].json(TRAIN)["coefficients"], expected);
    finish(&users, &waiting);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn killing_a_server_or_the_database_in_mid_ingest_loses_nothing_acknowledged() {
    const SENDERS: u32 = 20;
    let database = Database::start();
    // The store must not take this over.
    psql(
        &format!("{}?schema=public", database.url),
        "ALTER ROLE priviot SET synchronous_commit = off",
    );
    // An address of its own, where no other test takes the port meanwhile.
    let status = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let mut servers = database.servers(&format!("--status {status}"));
    let is_healthy = || {
        let mut socket = TcpStream::connect(status).unwrap();
        let mut page = String::new();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut page).unwrap();
        page.contains("\"healthy\":true")
    };
    let (reader, token) = raw_owner(&servers[0]);
    let clients = [0, 0, 1, 1].map(|at| {
        Client::new(priviot_api::Invite {
            token: token.clone(),
            ..servers[at].invite.parse().unwrap()
        })
    });
    let next = AtomicUsize::new(0);
    let done = AtomicUsize::new(0);
    let refused = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let start = Instant::now();
    // Each batch has its own senders, and is never sent again. Returns those that were acknowledged.
    let send = |client: &Client| {
        let mut acknowledged = Vec::new();
        while !is_over.load(SeqCst) && start.elapsed() < Duration::from_secs(120) {
            let number = next.fetch_add(1, SeqCst) as u32;
            let mut batch = BatchBuilder::default();
            for sender in (number * SENDERS..).take(SENDERS as usize) {
                let header = Header { sender: SenderId(sender), position: Position::FIRST };
                batch.push(None, &[&header.to_bytes()[..], &[0; 30]].concat()).unwrap();
            }
            match client.ingest(batch.batch()) {
                Ok(_) => {
                    acknowledged.push(number);
                    done.fetch_add(1, SeqCst);
                }
                Err(error) => {
                    assert_eq!(error.code, Code::Unavailable, "{error}");
                    refused.fetch_add(1, SeqCst);
                    thread::sleep(Duration::from_millis(20));
                }
            }
        }
        acknowledged
    };
    let grow = |count: &AtomicUsize, more| {
        let goal = count.load(SeqCst) + more;
        wait_until(|| count.load(SeqCst) >= goal);
    };
    let acknowledged: Vec<u32> = thread::scope(|scope| {
        let senders = clients.each_ref().map(|client| scope.spawn(|| send(client)));
        grow(&done, 40);
        database.order("kill");
        grow(&refused, 8);
        assert!(!is_healthy());
        database.order("start");
        grow(&done, 40);
        servers[1].kill();
        grow(&done, 40);
        is_over.store(true, SeqCst);
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    let census = reader.census(Nothing {}).unwrap();
    let stored = BTreeSet::from_iter(census.iter().map(|(sender, _)| sender.0 / SENDERS));
    assert!(acknowledged.iter().all(|number| stored.contains(number)));
    assert_eq!(census.len(), stored.len() * SENDERS as usize, "a batch is whole or absent");
    assert!(is_healthy());
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn tls_to_the_database_refuses_a_wrong_certificate_name_or_password() {
    let database = Database::start();
    let by_address = &database.url;
    let operator = User::without_home();
    let by_name = &by_address.replace("127.0.0.1", "localhost");
    let password = by_address.split([':', '@']).nth(2).unwrap();
    let root = database.folder.path().join("root.crt").display().to_string();
    operator.write(
        "other.crt",
        rcgen::generate_simple_self_signed(["localhost".into()]).unwrap().cert.pem(),
    );

    let url = format!("{by_name}?sslmode=verify-full&sslrootcert={root}&schema=priviot");
    let server = Server::on(Some(url), "");
    User::on(&server.invite);
    let sessions =
        "FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'priviot'";
    let all_have_tls =
        format!("SELECT count(*) > 1 AND bool_and(ssl) {sessions} AND state = 'idle'");
    wait_until(|| psql(server.database_url.as_ref().unwrap(), &all_have_tls) == "t");
    operator.ok(&format!("backup a --database {by_address}?sslmode=verify-ca&sslrootcert={root}"));
    assert!(!server.operator.read("log").contains(password));
    assert!(!server.operator.ok("serve --help").contains(password));

    let refuses = |url: String, reason: &str| {
        let said =
            complaint(operator.command(&format!("backup b --database {url}")).spawn().unwrap());
        assert!(said.contains(reason) && !said.contains(&password[1..]), "{said}");
    };
    for mode in ["require", "verify-ca", "verify-full"] {
        refuses(
            format!("{by_name}?sslmode={mode}&sslrootcert=other.crt"),
            "invalid peer certificate",
        );
    }
    refuses(format!("{by_name}?sslmode=verify-full"), "invalid peer certificate");
    refuses(format!("{by_address}?sslmode=verify-full&sslrootcert={root}"), "not valid for name");
    refuses(by_address.replace(password, &password[1..]), "password authentication failed");

    let restart_with = |setting: &str| {
        psql(&format!("{by_address}?schema=public"), &format!("ALTER SYSTEM SET {setting}"));
        database.order("stop");
        database.order("start");
    };
    for name in ["own", "forged"] {
        let mut subject = rcgen::CertificateParams::default();
        let key = rcgen::KeyPair::generate().unwrap();
        subject.distinguished_name.push(rcgen::DnType::CommonName, "priviot");
        operator.write(&format!("{name}.crt"), subject.self_signed(&key).unwrap().pem());
        operator.write(&format!("{name}.key"), key.serialize_pem());
    }
    let rules = "hostssl all all 127.0.0.1/32 cert\nhostnossl all all 127.0.0.1/32 scram-sha-256\n";
    for (file, text) in [("data/pg_hba.conf", rules), ("clients.crt", &operator.read("own.crt"))] {
        std::fs::write(database.folder.path().join(file), text).unwrap();
    }
    restart_with("ssl_ca_file = '../clients.crt'");
    let url = format!("{}?sslmode=require", by_address.replace(&format!(":{password}"), ""));
    operator.ok(&format!("backup c --database {url}&sslcert=own.crt&sslkey=own.key"));
    refuses(url.clone(), "valid client certificate");
    refuses(format!("{url}&sslcert=forged.crt&sslkey=forged.key"), "`sslcert`");
    refuses(format!("{url}&sslcert=own.crt&sslkey=forged.key"), "cannot use forged.key");

    restart_with("ssl = off");
    refuses(format!("{by_address}?sslmode=require"), "does not support TLS");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_newer_store_and_a_foreign_schema_are_refused_untouched() {
    let url = priviot_testdata::postgres();
    let server = Server::on(Some(url.clone()), "");
    let serve =
        || complaint(server.operator.command("serve --listen 127.0.0.1:0").spawn().unwrap());
    server.execute("UPDATE format SET version = 99");
    assert!(serve().contains("has format 99"));
    User::without_home().fails(&format!("init --server {}", server.invite), 1, "has format 99");
    assert_eq!(server.count("SELECT version + (SELECT count(*) FROM owners) FROM format"), 99);
    server.execute("DROP TABLE format");
    assert!(serve().contains("not a priviot store"));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_copied_server_keeps_its_owners_and_its_invite() {
    let url = priviot_testdata::postgres();
    let mut server = Server::on(None, "");
    let owner = User::on(&server.invite);
    let invite = server.invite.clone();
    owner.import("plane", &plane(500, 1), "");
    let before = owner.json("stats plane")["groups"].take();
    server.kill();
    server.operator.fails("store copy data", 2, "PRIVIOT_DATABASE");
    server.operator.environment.push(("PRIVIOT_DATABASE", url.clone()));
    assert_eq!(server.operator.json("store copy data")["rows_found"], 0);
    std::fs::rename(server.operator.path("data"), server.operator.path("old")).unwrap();
    server.restart("");
    assert_eq!(server.invite, invite);
    assert_eq!(owner.json("stats plane")["groups"], before);
    owner.import("later", &plane(5, 2), "");
    server.operator.fails("store copy old", 1, "holds a store already");
}
