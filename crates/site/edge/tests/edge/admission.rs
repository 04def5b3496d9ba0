use std::{sync::atomic::Ordering::SeqCst, thread};

use priviot_abe::{Access, Capsule, Role};
use priviot_agent::{admission::Hello, frame};
use priviot_attest::InsecureSimulator;
use priviot_edge::{AgentAccess, Route, Verifier, helper};
use priviot_error::{Code, Result};
use priviot_job::encode;

use crate::{
    assert_refused,
    site::{Agent, Inbox, Site, any_port, policy, send},
    tap::{Tap, play},
};

fn add_agent(site: &Site, name: &str, address: &str) {
    let role = Role::Agent { address: address.into(), serves: vec!["sensor".into()] };
    site.authority().issue(name, role, Some(Access::Attributes("x".parse().unwrap()))).unwrap();
}

fn call(site: &Site, address: &str, verifier: Verifier) -> Result<()> {
    let access = AgentAccess { address: address.into(), verifier, ..site.access(0) };
    site.device_on(0, Route::Enhanced(access)).listen(any_port(), "").map(drop)
}

/// Answers each connection's first frame with `answer`.
fn parrot(answer: Vec<u8>) -> String {
    let (listener, address) = priviot_edge::listen(any_port()).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(|stream| stream.unwrap()) {
            frame::read(&mut stream, usize::MAX)
                .and_then(|_| frame::write(&mut stream, &answer))
                .unwrap();
        }
    });
    address.to_string()
}

fn first_answer(address: &str, question: &[u8]) -> Vec<u8> {
    let mut stream = std::net::TcpStream::connect(address).unwrap();
    frame::write(&mut stream, question).and_then(|()| frame::read(&mut stream, usize::MAX)).unwrap()
}

#[test]
fn an_unattested_agent_gets_nothing_from_a_device_or_the_authority() {
    let site = Site::new();
    let id = site.keys[0].holder.authority.id();
    let honest = InsecureSimulator::default();
    let recorded = first_answer(&site.agents[0].address, &encode(&Hello::Attest([0; 32])));
    for (address, text) in [
        (
            Agent::start(id, InsecureSimulator { measurement: [1; 32], ..honest }).address,
            "measurement",
        ),
        (Agent::start(id, InsecureSimulator { debug: true, ..honest }).address, "debug"),
        (parrot(recorded), "replayed"),
    ] {
        let tap = Tap::passive(&address);
        assert_refused(
            call(&site, &tap.address, Verifier::InsecureSimulator),
            Code::TrustRefused,
            text,
        );
        add_agent(&site, text, &tap.address);
        assert_refused(site.provision(&[text]), Code::TrustRefused, text);
        let nonces = tap.take();
        assert!(nonces.len() == 2 && nonces.iter().all(|call| call.len() == 33));
    }
}

#[test]
fn a_device_attests_once_until_the_enclave_or_the_trust_changes() {
    let site = Site::new();
    let first = &site.agents[0];
    let tap = Tap::passive(&site.agents[0].address);
    let by_authority = first.attestations.load(SeqCst);
    (0..3).for_each(|_| call(&site, &tap.address, Verifier::InsecureSimulator).unwrap());
    assert_eq!(first.attestations.load(SeqCst), by_authority + 1);
    let hardware = call(&site, &tap.address, Verifier::Hardware(Default::default()));
    assert_refused(hardware, Code::TrustRefused, "simulator");

    let restarted = Agent::start(site.keys[0].holder.authority.id(), InsecureSimulator::default());
    restarted.address.clone_into(&mut tap.target.lock().unwrap());
    let keyless = call(&site, &tap.address, Verifier::InsecureSimulator);
    assert_refused(keyless, Code::Unavailable, "no key yet");
    add_agent(&site, "restarted", &restarted.address);
    site.provision(&[]).unwrap();
    call(&site, &tap.address, Verifier::InsecureSimulator).unwrap();
}

#[test]
fn an_agent_serves_only_its_own_devices_and_authority() {
    let site = Site::new();
    let other = Site::new();
    let valves = &site.agents[1].address;
    assert_refused(
        call(&site, valves, Verifier::InsecureSimulator),
        Code::Denied,
        "does not serve",
    );
    let alien = call(&other, &site.agents[0].address, Verifier::InsecureSimulator);
    assert_refused(alien, Code::Denied, "does not serve");
    add_agent(&other, "squatter", valves);
    assert_refused(other.provision(&["squatter"]), Code::Denied, "another authority");

    let inbox = Inbox::of(site.device(1, "enhanced"));
    assert_refused(send(&other.device(0, "direct"), &inbox.to, &[]), Code::Denied, "not valid");
    let elsewhere = send(&site.device(0, "enhanced"), &format!("{}/pump", inbox.to), &[]);
    assert_refused(elsewhere, Code::NotFound, "no device has the inbox");

    let state = site.folder.path().join("authority.json");
    let backup = site.folder.path().join("backup");
    std::fs::copy(&state, &backup).unwrap();
    site.authority().attach("valve's agent", &["sensor".into()]).unwrap();
    site.provision(&[]).unwrap();
    assert_refused(call(&site, valves, Verifier::InsecureSimulator), Code::AlreadyExists, "inbox");
    std::fs::rename(backup, state).unwrap();
    assert_refused(site.provision(&[]), Code::Rollback, "newer revocations");
}

#[test]
fn nonsense_does_not_stop_an_agent() {
    let site = Site::new();
    let inbox = Inbox::of(site.device(1, "enhanced"));
    let share = encode(&Hello::Converse { inbox: String::new(), share: [9; 32] }).to_vec();
    for opening in [vec![], vec![0xff; 100], encode(&Hello::Attest([0; 32])).to_vec(), share] {
        for next in [vec![], vec![0; 3], vec![1; 5000]] {
            play(&inbox.to, &[opening.clone(), next]);
        }
    }
    assert_eq!(send(&site.device(0, "enhanced"), &inbox.to, &[b"open"]).unwrap(), 1);
}

#[test]
fn a_helper_that_repeats_an_old_answer_is_caught() {
    let site = Site::new();
    let key = &site.keys[1];
    let (listener, address) = priviot_edge::listen(any_port()).unwrap();
    let keys = vec![key.transform_key().unwrap()];
    let address = address.to_string();
    thread::spawn(move || helper::serve(listener, keys));
    let seal = || Capsule::seal(site.authority().bulletin(), &Access::Policy(policy())).unwrap();
    let (capsule, secret) = seal();
    let tap = Tap::passive(&address);
    assert!(helper::open(&tap.address, key, &capsule).unwrap() == secret);
    assert_refused(helper::open(&address, &site.keys[0], &capsule), Code::Denied, "does not meet");
    let liar = parrot(play(&address, &tap.take()).remove(0));
    assert_refused(helper::open(&liar, key, &seal().0), Code::Tampered, "answer is wrong");
}
