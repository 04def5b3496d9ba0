//! The server as operators and several owners use it.

use priviot_api::{
    Cloud, EntriesFrom, Feed, Invite, JobRef, Nothing, OpenJob, Scope, Senders, Span, Spans, Token,
    TokenRecord, WorkerKind,
};
use priviot_client::Client;
use priviot_error::Code;
use priviot_frame::{BatchBuilder, Cell, Epoch, Position, SenderId};
use priviot_job::{Identity, Job, JobKind};

use crate::support::{PRIVIOT, Server, User, plane};

const SIMULATE: &str = "train plane --target y --engine insecure-simulator";

/// An owner who talks to the API directly.
pub fn raw_owner(server: &Server) -> (Client, Token) {
    let invite = server.invite.parse::<Invite>().unwrap();
    let token = Token::generate();
    Client::new(invite.clone())
        .create_owner(&priviot_api::NewOwner { tokens: vec![token.hash()] })
        .unwrap();
    (Client::new(Invite { token: token.clone(), ..invite }), token)
}

pub fn open_job(client: &Client) -> priviot_error::Result<JobRef> {
    let job =
        Job::new(JobKind::Coverage, Default::default(), 1 << 20, Identity::generate().public());
    let reference = JobRef { job: job.id };
    client
        .open_job(OpenJob { job, worker: WorkerKind::InsecureSimulator, nonce: [0; 32] })
        .map(|_| reference)
}

#[test]
fn one_owners_token_reaches_nothing_of_anothers() {
    let server = Server::start("");
    let alice = User::on(&server.invite);
    alice.import("plane", &plane(50, 1), "");
    let sender = SenderId(alice.json("device list")[0]["sender_id"].as_u64().unwrap() as u32);
    let (mallory, _) = raw_owner(&server);
    let (carol, carols_token) = raw_owner(&server);
    let spans = vec![Span { sender, first: Position::FIRST, last: Epoch::LAST }];

    assert!(mallory.entries(EntriesFrom { number: 0 }).unwrap().entries.is_empty());
    assert_eq!(mallory.inventory(Spans { spans: spans.clone() }).unwrap().epochs, [[]]);
    let mut bytes = 0;
    mallory
        .read(&Feed { cursor: u64::MAX, spans }, &mut |chunk| {
            bytes += chunk.len();
            Ok(())
        })
        .unwrap();
    assert_eq!(bytes, 0);
    assert_eq!(mallory.tokens(Nothing {}).unwrap().len(), 1);
    let revocation = TokenRecord { hash: carols_token.hash(), scope: Scope::Owner, revoked: true };
    assert!(mallory.put_token(revocation).is_err());
    let job = open_job(&carol).unwrap();
    assert_eq!(mallory.job_status(job).unwrap_err().code, Code::NotFound);
    mallory.close_job(job).unwrap();
    assert!(carol.job_status(job).is_ok());
    mallory.discard(Senders { senders: vec![sender], ..Senders::default() }).unwrap();
    let mut batch = BatchBuilder::default();
    batch.push(None, &[&[1], &sender.0.to_be_bytes()[..], &[0; 30]].concat()).unwrap();
    mallory.ingest(batch.batch()).unwrap();

    let result = alice.json("stats plane");
    assert_eq!([&result["frames"]["read"], &result["groups"][0]["rows"]], [1, 50]);
    assert_eq!(User::on(&server.invite).json("stream list"), serde_json::json!([]));
}

#[test]
fn an_ingest_token_only_sends_and_can_be_revoked() {
    let mut server = Server::start("");
    let owner = User::on(&server.invite);
    owner.ok("stream add live --field x:u8");
    let frame = hex::encode(owner.device("live", "north", "").seal(&[Cell::Integer(7)]));
    let issued = owner.json("token add");
    let gateway = User::without_home();
    let invite = issued["invite"].as_str().unwrap();
    assert_eq!(
        gateway.run_with_input(&format!("ingest - --server {invite}"), &frame).stdout,
        "Stored 1 frames.\n"
    );

    server.restart("");
    assert_eq!(
        owner.json("stats live")["groups"][0]["fields"]["x"]["max"],
        7.0,
        "an acknowledged frame outlives a kill"
    );
    let client = Client::new(invite.parse().unwrap());
    assert_eq!(client.entries(EntriesFrom { number: 0 }).unwrap_err().code, Code::Denied);
    assert_eq!(
        client.read(&Feed { cursor: 1, spans: Vec::new() }, &mut |_| Ok(())).unwrap_err().code,
        Code::Denied
    );
    gateway.fails(&format!("init --server {invite}"), 1, "does not accept this invite");
    assert_eq!(
        Client::new(server.invite.parse().unwrap()).tokens(Nothing {}).unwrap_err().code,
        Code::Denied
    );

    owner.ok(&format!("token revoke {}", issued["id"]));
    gateway.write("frames.hex", frame);
    gateway.fails(&format!("ingest frames.hex --server {invite}"), 1, "revoked");
    owner.fails(&format!("token revoke {}", owner.json("token list")[1]["id"]), 2, "member remove");
}

#[test]
fn a_changed_certificate_is_refused_until_the_owner_reconnects() {
    let mut server = Server::start("");
    let owner = User::on(&server.invite);
    let old_invite = server.invite.clone();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    server.operator.write("chain.pem", made.cert.pem());
    server.operator.write("key.pem", made.signing_key.serialize_pem());
    server.restart("--cert chain.pem --key key.pem --new-invite");
    owner.fails("stream list", 3, "not the one that the invite pins");
    owner.ok(&format!("reconnect {}", server.invite));
    owner.ok("stream list");
    let stale = format!(
        "{}@{}",
        old_invite.split_once('@').unwrap().0,
        server.invite.split_once('@').unwrap().1
    );
    User::without_home().fails(&format!("init --server {stale}"), 1, "does not accept this invite");

    server.restart(&format!(
        "--cert chain.pem --key key.pem --no-pin --advertise {}",
        server.address()
    ));
    let mut newcomer = User::without_home();
    newcomer.fails(&format!("init --server {}", server.invite), 3, "is refused");
    newcomer
        .environment
        .push(("SSL_CERT_FILE", server.operator.path("chain.pem").display().to_string()));
    newcomer.ok(&format!("init --server {}", server.invite));
}

#[test]
fn a_worker_that_dies_or_hangs_fails_its_job_and_the_next_job_works() {
    let mut server = Server::start("");
    let script = format!(
        "if [ -e fate ]; then fate=$(cat fate); rm fate; eval \"$fate\"; fi; exec {PRIVIOT} insecure-simulator"
    );
    server.operator.write("worker.sh", script);
    server.restart("--simulator 'sh worker.sh' --workers 1");
    let owner = User::on(&server.invite);
    owner.import("plane", &plane(50, 1), "");
    let fates = [
        ("kill -9 $$", "the worker died (signal: 9"),
        ("exit 7", "exit status: 7"),
        ("echo nonsense; sleep 9", "does not allow"),
    ];
    for (fate, cause) in fates {
        server.operator.write("fate", fate);
        owner.fails(SIMULATE, 1, cause);
        assert_eq!(owner.json(SIMULATE)["trust"], "simulated");
    }
    server.restart("--simulator 'sleep 600' --job-time 1s");
    owner.fails(SIMULATE, 1, "limit of 1 s");
}

#[test]
fn workers_are_limited_in_number_and_memory() {
    let server = Server::start("--workers 1 --job-memory 100MiB");
    let owner = User::on(&server.invite);
    let (other, _) = raw_owner(&server);
    owner.import("plane", &plane(50, 1), "");
    owner.fails(&format!("{SIMULATE} --memory 1GiB"), 1, "--memory 100MiB");
    let job = open_job(&other).unwrap();
    owner.fails(&format!("{SIMULATE} --memory 100MiB"), 1, "busy");
    other.close_job(job).unwrap();
    owner.ok(&format!("{SIMULATE} --memory 100MiB"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_simulator_is_a_process_of_its_own_under_seccomp() {
    let mut server = Server::start("");
    server.restart(&format!(
        "--simulator 'sh -c \"echo $$ > pid; exec {PRIVIOT} insecure-simulator\"'"
    ));
    open_job(&raw_owner(&server).0).unwrap();
    let threads =
        std::fs::read_dir(format!("/proc/{}/task", server.operator.read("pid").trim())).unwrap();
    let statuses: Vec<_> = threads
        .map(|thread| std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap())
        .collect();
    assert!(
        statuses.len() > 1
            && statuses
                .iter()
                .all(|status| status.contains("Seccomp:\t2") && status.contains("NoNewPrivs:\t1"))
    );
}

#[test]
fn malformed_requests_are_refused_and_the_server_goes_on() {
    let server = Server::start("");
    let (client, _) = raw_owner(&server);
    for (path, body) in [
        ("/v1/frames", &[1, 0, 0][..]),
        ("/v1/frames", &[2]),
        ("/v1/frames/read", b"{"),
        ("/v1/jobs/open", b"[]"),
        ("/v1/tokens/list", b"[]"),
    ] {
        assert_eq!(client.post(path, body).err().unwrap().code, Code::BadInput, "{path}");
    }
    let zeros = "0".repeat(64);
    let keys = serde_json::json!({"signing": zeros, "receiving": ""});
    let salt = serde_json::json!({"encapsulation": "", "ciphertext": ""});
    for (parties, recipients, code) in [
        (0, 1, Code::BadInput),
        (1, 0, Code::BadInput),
        (1, 2, Code::BadInput),
        (257, 1, Code::Limit),
    ] {
        let body = serde_json::json!({
            "job": {
                "format": 1, "id": zeros[..32], "kind": "rule", "task": zeros, "memory_bytes": 0,
                "parties": vec![&keys; parties], "recipients": vec![&keys; recipients],
            },
            "worker": "enclave", "nonce": zeros, "deadline": 0,
            "envelope": {"terms": "", "salts": vec![&salt; parties]},
        });
        for path in ["/v1/jobs/open", "/v1/joint/propose"] {
            let error = client.post(path, body.to_string().as_bytes()).err().unwrap();
            assert!(error.code == code && error.cause.contains("parties"), "{path}: {error}");
        }
    }
    for (path, code) in [
        ("/v1/no/such", Code::NotFound),
        ("/v2/frames", Code::NotFound),
        ("/v1/openapi.json", Code::Usage),
    ] {
        assert_eq!(client.post(path, b"{}").err().unwrap().code, code, "{path}");
    }
    let mut batch = BatchBuilder::default();
    batch.push(None, b"no frame").unwrap();
    batch.push(None, &[1; 30]).unwrap();
    let ingested = client.ingest(batch.batch()).unwrap();
    assert_eq!((ingested.stored, ingested.malformed), (1, 1));
    User::without_home().fails("serve --data data --listen 0.0.0.0:0", 2, "--advertise");
}

#[test]
fn a_client_that_is_still_sending_hears_why_it_is_refused() {
    let server = Server::start("");
    let (owner, _) = raw_owner(&server);
    let invite = server.invite.parse::<Invite>().unwrap();
    let stranger = Client::new(Invite { token: Token::generate(), ..invite });
    let body = vec![0; 32 << 20];
    for (client, path, code) in [
        (&stranger, "/v1/frames", Code::Denied),
        (&stranger, "/v1/owners", Code::Denied),
        (&owner, "/v2/frames", Code::NotFound),
        (&owner, "/v1/openapi.json", Code::Usage),
        (&owner, "/v1/frames", Code::Limit),
    ] {
        assert_eq!(client.post(path, &body).err().unwrap().code, code, "{path}");
    }
}

#[test]
fn each_owner_and_the_invite_have_a_rate_of_their_own() {
    let server = Server::start("--owner-rate 1MiB");
    let [(greedy, _), (modest, _)] = [(); 2].map(|()| raw_owner(&server));
    let is_limited = |call: &dyn Fn() -> priviot_error::Result<()>| {
        (0..10).find_map(|_| call().err()).is_some_and(|error| error.hint.contains("--owner-rate"))
    };
    let feed = Feed { cursor: 0, spans: Vec::new() };
    assert!(is_limited(&|| greedy.tokens(Nothing {}).map(drop)));
    assert!(is_limited(&|| greedy.read(&feed, &mut |_| Ok(()))));
    assert!(is_limited(&|| greedy.ingest(BatchBuilder::default().batch()).map(drop)));
    modest.tokens(Nothing {}).unwrap();
    let invited = Client::new(server.invite.parse().unwrap());
    let new = priviot_api::NewOwner { tokens: Vec::new() };
    assert!(is_limited(&|| invited.create_owner(&new).map(drop)));
}
