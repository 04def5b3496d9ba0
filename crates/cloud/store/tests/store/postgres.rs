//! What only PostgreSQL has. `format-1.sql` is a dump of what [`fill`] wrote in the first release,
//! in the schema `released`. Neither ever changes.

use std::{fmt::Debug, process::Command, time::Duration};

use priviot_api::{Proposal, Standing, WorkerKind};
use priviot_job::{Envelope, Job, JobId, JobKind, PublicKeys};
use priviot_store::OwnerId;

use crate::*;

const DIGEST: Digest = Digest([1; 32]);
const TOKENS: [Token; 2] = [Token([2; 32]), Token([3; 32])];

/// Runs one of PostgreSQL's programs on the store at `url`. Its schema is called `released` here.
fn run(url: &str, program: &str, arguments: &[&str]) -> String {
    let (database, schema) = url.rsplit_once("schema=").unwrap();
    let output = Command::new(program)
        .args(arguments.iter().map(|argument| argument.replace("released", schema)))
        .arg(&database[..database.len() - 1])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().replace(schema, "released")
}

/// Without the lines that differ in each dump.
fn dump(url: &str, flag: &str) -> Vec<String> {
    let dump = run(url, "pg_dump", &[flag, "--schema=released"]);
    dump.lines().filter(|line| !line.contains("restrict ")).map(String::from).collect()
}

fn load_format_1(url: &str) {
    run(url, "psql", &["-Xq", "-c", include_str!("format-1.sql")]);
}

fn proposal() -> Proposal {
    let party = PublicKeys { signing: [4; 32], receiving: vec![5] };
    Proposal {
        job: Job { id: JobId([6; 16]), ..Job::new(JobKind::Circuit, DIGEST, 1 << 20, &party) },
        worker: WorkerKind::Enclave,
        deadline: 1_000,
        envelope: Envelope { terms: vec![7], salts: Vec::new() },
    }
}

/// Leaves a row in each table.
fn fill(store: &Store) {
    let owner = store.create_owner(&[TOKENS[0].hash()]).unwrap();
    let record = TokenRecord { hash: TOKENS[1].hash(), scope: Scope::Ingest, revoked: false };
    store.put_token(owner, record).unwrap();
    let [home, gateway] = TOKENS.map(|token| store.authenticate(token.hash()).unwrap());
    store.append_entries(owner, &[entry(0, 3), entry(1, 4)], false).unwrap();
    ingest(store, home, [(0, 0, 0, 0), (0, 1, 0, 0), (1, 0, 5, 0)]);
    store.compact(owner).unwrap();
    ingest(store, gateway, [(0, 1, 1, 0)]);
    store.put_token(owner, TokenRecord { revoked: true, ..record }).unwrap();
    store.put_piece(owner, &Piece { digest: DIGEST, number: 0, bytes: Blob(vec![8]) }).unwrap();
    store.add_proposal(&proposal(), 0).unwrap();
    store.end_job(proposal().job.hash(), &[Standing::Ended(Blob(vec![9]))]).unwrap();
    store.contribute(owner, DIGEST, 0, |_| Ok(vec![10])).unwrap();
    store.join().unwrap().unwrap().replace_setting("invite-token", &[11]).unwrap();
}

/// All that [`fill`] wrote, and then what writing on gives.
fn contents(store: &Store) -> String {
    let caller = store.authenticate(TOKENS[0].hash()).unwrap();
    let owner = caller.owner;
    let job = proposal().job.hash();
    let mut pieces = Vec::new();
    let mut gather = |piece: &[u8]| {
        pieces.push(piece.to_vec());
        Ok(())
    };
    store.read_pieces(owner, DIGEST, &mut gather).unwrap();
    let span = Span { sender: SenderId(0), first: Position::FIRST, last: Epoch::LAST };
    let found: &[&dyn Debug] = &[
        &pieces,
        &store.tokens(owner).unwrap(),
        &store.bytes_brought(caller).unwrap(),
        &store.entries(owner, 0).unwrap(),
        &store.head(owner).unwrap(),
        &store.inventory(owner, &[span]).unwrap(),
        &read(store, caller, 2, 2),
        &store.proposal(job).unwrap(),
        &store.ending(job, 0).unwrap().unwrap(),
        &store.study_status(DIGEST).unwrap(),
        &store.close_study(DIGEST, |_| Ok(())).unwrap(),
        &store.join().unwrap().unwrap().setting("invite-token", || Ok(Vec::new())).unwrap(),
        &store
            .purge(
                owner,
                priviot_api::Purge {
                    token: TOKENS[1].hash(),
                    authentic: Vec::new(),
                    forged: Vec::new(),
                },
            )
            .unwrap(),
        &store.create_owner(&[Token([12; 32]).hash()]).unwrap(),
    ];
    format!("{found:#?}")
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_store_of_format_1_is_read_whole_and_has_the_tables_of_a_new_one() {
    let old = priviot_testdata::postgres();
    let new = priviot_testdata::postgres();
    fill(&Store::connect(&new).unwrap());
    load_format_1(&old);
    let stores = [&old, &new].map(|url| Store::connect(url).unwrap());
    assert_eq!(contents(&stores[0]), contents(&stores[1]));
    assert_eq!(stores[0].census(OwnerId(1)).unwrap(), [(SenderId(0), 2), (SenderId(1), 1)]);
    assert_eq!(dump(&old, "--schema-only"), dump(&new, "--schema-only"));
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_store_of_a_newer_format_is_refused_and_no_row_changes() {
    let url = priviot_testdata::postgres();
    load_format_1(&url);
    run(&url, "psql", &["-Xq", "-c", "UPDATE released.format SET version = 99"]);
    let before = dump(&url, "--inserts");
    let (source, _folder) = new_store();
    let copied = source.copy_to(&url, &[], &|_, _| ());
    for refusal in [Store::connect(&url).err(), Store::open_at(&url).err(), copied.err()] {
        assert!(refusal.unwrap().cause.contains("has format 99"));
    }
    assert_eq!(dump(&url, "--inserts"), before);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/checks/postgres runs it"]
fn a_job_whose_holder_lets_go_during_a_claim_gets_the_claimant() {
    let url = priviot_testdata::postgres();
    let store = Store::connect(&url).unwrap();
    let [first, second] = [(); 2].map(|()| store.join().unwrap().unwrap());
    let life = Duration::MAX;
    assert_eq!(first.claim(b"job", life).unwrap(), None);
    assert_eq!(second.claim(b"job", life).unwrap(), Some(first.id));
    // The holder's row goes right after an insert has lost to it.
    let trap = "CREATE FUNCTION released.let_go() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                    DELETE FROM holders WHERE NOT EXISTS (SELECT FROM inserted); RETURN NULL;
                END $$;
                CREATE TRIGGER let_go AFTER INSERT ON released.holders REFERENCING NEW TABLE AS inserted
                FOR EACH STATEMENT EXECUTE FUNCTION released.let_go()";
    run(&url, "psql", &["-Xq", "-c", trap]);
    assert_eq!(second.claim(b"job", life).unwrap(), None);
    assert_eq!(first.holder(b"job").unwrap(), Some(second.id));
}
