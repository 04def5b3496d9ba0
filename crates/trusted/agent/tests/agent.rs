//! The measured program. Its protocols are tested with their other ends, in `priviot-edge`.

use std::process::{Child, Command, Stdio};

use priviot_agent::{
    admission::Hello,
    events::{Action, Event},
    frame,
};
use priviot_attest::{simulator_collateral, verify_insecure_simulator};
use priviot_error::Result;
use priviot_job::{Digest, encode};

fn start(source: &str) -> (Child, Result<Vec<String>>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_priviot-agent"));
    command.arg(source).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let notes = ask(&mut child, &Digest::default());
    (child, notes)
}

fn ask<T: serde::de::DeserializeOwned>(child: &mut Child, message: &impl serde::Serialize) -> T {
    frame::write(child.stdin.as_mut().unwrap(), &encode(message)).unwrap();
    frame::parse(&frame::read(child.stdout.as_mut().unwrap(), usize::MAX).unwrap()).unwrap()
}

#[test]
fn it_binds_its_keys_to_the_nonce_and_ends_with_its_host() {
    let (mut child, notes) = start("insecure-simulator");
    let nonce = [7; 32];
    notes.unwrap();
    ask::<Vec<Action>>(&mut child, &Event::Accepted(0));
    let hello = Event::Received(0, encode(&Hello::Attest(nonce)).to_vec().into());
    let actions: Vec<Action> = ask(&mut child, &hello);
    let [Action::Greet(0, greeting)] = &actions[..] else { panic!("it did not greet") };
    let verified =
        verify_insecure_simulator(&greeting.evidence, &simulator_collateral(), 1 << 30).unwrap();
    assert_eq!(*verified.report_data(), greeting.claims.report_data(&nonce));
    assert!(child.wait().unwrap().success());
}

#[test]
fn with_no_hardware_it_says_so_and_does_not_simulate() {
    let (mut child, notes) = start("gramine");
    assert!(notes.unwrap_err().cause.contains("/dev/attestation"));
    assert!(!child.wait().unwrap().success());
}
