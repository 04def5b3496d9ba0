//! Agents and devices, each a process of its own.

use std::{
    io::{BufRead, BufReader, Read},
    process::Child,
};

use crate::support::User;

const SIMULATED: &str = "--engine insecure-simulator";

/// A program that runs until it is dropped.
struct Running {
    child: Child,
    log: Box<dyn BufRead>,
    address: String,
}

impl Running {
    /// Waits for the word after `marker`, on the standard output or else the standard error.
    fn start(user: &User, line: &str, marker: &str, on_stdout: bool) -> Self {
        let mut child = user.command(line).spawn().unwrap();
        let mut log: Box<dyn BufRead> = match on_stdout {
            true => Box::new(BufReader::new(child.stdout.take().unwrap())),
            false => Box::new(BufReader::new(child.stderr.take().unwrap())),
        };
        let address =
            word_after(&mut log, marker).unwrap_or_else(|| panic!("{line} did not start"));
        Self { child, log, address }
    }

    fn agent(user: &User, listen: &str) -> Self {
        Self::start(
            user,
            &format!("agent serve --listen {listen} {SIMULATED}"),
            "Serving at ",
            true,
        )
    }

    fn output(mut self) -> String {
        let mut text = String::new();
        self.child.stdout.take().unwrap().read_to_string(&mut text).unwrap();
        assert!(self.child.wait().unwrap().success());
        text
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn word_after(log: &mut dyn BufRead, marker: &str) -> Option<String> {
    log.lines().map(Result::unwrap).find_map(|line| {
        Some(line.split_once(marker)?.1.split(' ').next()?.trim_end_matches([',', '.']).to_owned())
    })
}

#[test]
fn devices_exchange_messages_on_all_three_routes() {
    let user = User::without_home();
    user.ok("abe setup");
    user.ok("abe keygen sensor --device");
    user.ok("abe keygen valve --device --attributes controller");
    let [west, east] = [0, 1].map(|_| Running::agent(&user, "127.0.0.1:0"));
    user.ok(&format!("abe keygen west --agent {} --serves sensor --attributes x", west.address));
    user.ok(&format!("abe keygen east --agent {} --attributes controller", east.address));
    user.ok("abe attach east valve");
    let send = |to: &str, flags: &str| format!("agent send --key sensor.key --to {to} {flags}");
    let by_west = format!("--policy controller --agent {} hello", west.address);
    user.fails("abe provision", 3, "comes from the insecure simulator");
    user.fails(&send(&east.address, &by_west), 3, "comes from the insecure simulator");
    user.fails(&send(&east.address, &format!("{by_west} {SIMULATED}")), 1, "no key yet");
    assert_eq!(user.json(&format!("abe provision {SIMULATED}"))[1]["trust"], "simulated");

    for route in ["direct", "reference", "enhanced"] {
        let flags = |agent: &Running| match route {
            "direct" => String::new(),
            _ => format!("--route {route} --agent {} {SIMULATED}", agent.address),
        };
        let place = if route == "enhanced" { "--inbox valve" } else { "--listen 127.0.0.1:0" };
        let line = format!("agent receive --key valve.key --once {place} {}", flags(&east));
        let mut receiver = Running::start(&user, &line, "--to ", false);
        let line = send(&receiver.address, &format!("--policy 'controller or y' {}", flags(&west)));
        let sent = user.run_with_input(&line, "open\r\nshut \x1b[2J\n");
        assert_eq!(sent.stdout, "Delivered 2 messages.\n", "{sent:?}");
        let signature = word_after(&mut receiver.log, "signed by: ").unwrap();
        assert_eq!(user.ok(&format!("abe identify {signature}")), "sensor\n");
        assert_eq!(receiver.output(), "open\nshut \\u{1b}[2J\n");
    }

    // The authority's service brings a revocation to the agents with no further command.
    let line = format!("agent receive --key valve.key --agent {} {SIMULATED}", east.address);
    let receiver = Running::start(&user, &line, "--to ", false);
    user.fails(&send(&receiver.address, "--policy nobody hello"), 1, "could not decrypt 1 of 1");
    user.write("stale.json", user.read("home/authority/public.json"));
    user.ok("abe attach west sensor");
    let line = format!("abe provision east --every 1s {SIMULATED}");
    let mut service = Running::start(&user, &line, "provisioned ", false);
    user.ok("abe revoke sensor --yes");
    word_after(&mut service.log, "provisioned ").unwrap();
    let stale = send(&receiver.address, "--policy controller --public stale.json hello");
    user.fails(&stale, 1, "before the last revocation");
}

#[test]
fn an_agent_with_no_enclave_does_the_pairings_of_a_file() {
    let user = User::without_home();
    user.ok("abe setup");
    for name in ["ann", "bob"] {
        user.ok(&format!("abe keygen {name} --attributes 'auditor, level=4'"));
    }
    user.ok("abe blind --key ann.key");
    user.write("plain", "21.5");
    user.ok("abe encrypt plain --policy 'auditor and level > 3' -o sealed");
    let line = "agent transform ann.transform --listen 127.0.0.1:0";
    let agent = Running::start(&user, line, "Serving at ", true);
    let decrypt =
        |name: &str| format!("abe decrypt sealed --key {name}.key --via {}", agent.address);
    assert_eq!(user.ok(&decrypt("ann")), "21.5");
    user.fails(&decrypt("bob"), 1, "no transformation key");
    user.fails("abe decrypt sealed --key ann.transform", 1, "of the kind");
}
