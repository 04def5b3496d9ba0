//! One party for each process, so that `abe.py` can measure a device alone. Each runs in the site's
//! folder, and all use the library that `priviot agent` does.

use std::{
    hint::black_box,
    io,
    net::SocketAddr,
    ops::ControlFlow,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use priviot_abe::{Access, Authority, Bulletin, Capsule, Document, Key, Policy, Role, envelope};
use priviot_edge::{AgentAccess, Device, Event, Host, Route, Verifier};
use priviot_error::Result;

const ATTRIBUTES: [&str; 10] = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9"];
const DEVICES: [&str; 2] = ["sender", "receiver"];
const BYTE: u8 = 7;
/// Long enough for a message to arrive before the next one leaves.
const PAUSE: Duration = Duration::from_millis(20);

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse().expect("a number");
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["site", worker] => site(worker),
        ["idle", count] => {
            key("sender").map(|_| (0..number(count)).for_each(|_| thread::sleep(PAUSE)))
        }
        ["sender", route, agent, count, bytes, to, pace] => send(
            &device("sender", route, agent)?,
            to,
            (number(count), number(bytes)),
            pace == "lone",
        ),
        ["receiver", route, agent, count, bytes] => {
            receive(device("receiver", route, agent)?, number(count), number(bytes))
        }
        [work, folder, count] => repeat(work, folder, number(count)),
        _ => panic!("bench/abe/abe.py gives the arguments"),
    }
}

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn policy() -> Result<Policy> {
    ATTRIBUTES.join(" and ").parse()
}

fn attributes() -> Result<Option<Access>> {
    ATTRIBUTES.join(",").parse().map(Access::Attributes).map(Some)
}

fn key(name: &str) -> Result<Key> {
    Key::read(Path::new(&format!("{name}.key")))
}

fn save(name: &str, key: &Key) -> Result<()> {
    priviot_files::create_private(Path::new(&format!("{name}.key")), &key.to_json())
}

/// Prints the addresses of two provisioned agents, and hosts them until its input ends.
fn site(worker: &str) -> Result<()> {
    let mut revoking = Authority::create(Path::new("revoking"), None)?;
    save("revoking/reader", &revoking.issue("reader", Role::Reader, attributes()?)?)?;
    for number in 1..100 {
        revoking.issue(&number.to_string(), Role::Reader, attributes()?)?;
        if number % 10 == 5 {
            revoking.revoke(&number.to_string())?;
        }
    }

    let mut authority = Authority::create(Path::new("plain"), None)?;
    let mut agents = Vec::new();
    save("plain/reader", &authority.issue("reader", Role::Reader, attributes()?)?)?;
    let mut workers = Vec::new();
    for name in DEVICES {
        save(name, &authority.issue(name, Role::Device, attributes()?)?)?;
        let mut command = Command::new(worker);
        command.arg("insecure-simulator").stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = workers.push_mut(command.spawn().expect("the worker starts"));
        let to_worker = child.stdin.take().expect("it is piped");
        let from_worker = child.stdout.take().expect("it is piped");
        let host = Host::new(to_worker, from_worker, authority.bulletin().parameters().id(), None)?;
        let (listener, address) = priviot_edge::listen(any_port())?;
        thread::spawn(move || host.run(listener));
        let role = Role::Agent { address: address.to_string(), serves: vec![name.into()] };
        authority.issue(&format!("{name}'s agent"), role, attributes()?)?;
        agents.push(address.to_string());
    }
    let outcomes = Verifier::InsecureSimulator.provision_all(authority, &[])?;
    outcomes.into_iter().try_for_each(|(_, outcome)| outcome.map(drop))?;
    println!("{}", agents.join(" "));
    io::read_to_string(io::stdin()).map(drop).map_err(priviot_error::Error::output)
}

fn device(name: &str, route: &str, agent: &str) -> Result<Device> {
    let verifier = Verifier::InsecureSimulator;
    let session = format!("{name}.session").into();
    let access = AgentAccess { address: agent.into(), verifier, session };
    let route = match route {
        "direct" => Route::Direct(Authority::public_path(Path::new("plain"))),
        "reference" => Route::Reference(access),
        _ => Route::Enhanced(access),
    };
    Device::new(key(name)?, route)
}

fn send(device: &Device, to: &str, (count, bytes): (usize, usize), is_lone: bool) -> Result<()> {
    let mut sender = device.connect(to, &policy()?)?;
    let message = vec![BYTE; bytes];
    for _ in 0..count {
        sender.send(&message)?;
        if is_lone {
            thread::sleep(PAUSE);
        }
    }
    assert_eq!(sender.finish()?.delivered, count as u64);
    println!("{}", priviot_edge::bytes_exchanged());
    Ok(())
}

fn receive(device: Device, count: usize, bytes: usize) -> Result<()> {
    let (receiver, to) = device.listen(any_port(), "")?;
    println!("{to}");
    let expected = vec![BYTE; bytes];
    let mut received = 0;
    receiver.run(move |event| match event {
        Event::Opened(..) => Ok(ControlFlow::Continue(())),
        Event::Message(_, message) => {
            received += usize::from(message == expected);
            Ok(ControlFlow::Continue(()))
        }
        Event::Ended(_, None) => {
            assert_eq!(received, count);
            Ok(ControlFlow::Break(()))
        }
        Event::Undecryptable(_, error) | Event::Ended(_, Some(error)) | Event::Refused(error) => {
            Err(error)
        }
    })?;
    println!("{}", priviot_edge::bytes_exchanged());
    Ok(())
}

/// From bytes to bytes, with the policy parsed and all points checked each time.
fn repeat(work: &str, folder: &str, count: usize) -> Result<()> {
    let bulletin = Bulletin::read(&Authority::public_path(Path::new(folder)))?;
    let key = key(&format!("{folder}/reader"))?;
    let message = [BYTE; 32];
    let encrypt = || -> Result<_> {
        let access = Access::Policy(policy()?);
        let mut sealed = Vec::new();
        envelope::seal(&bulletin, &access, envelope::FILE, &message[..], &mut sealed)
            .map(|_| sealed)
    };
    let sealed = encrypt()?;
    let helper = key.transform_key()?;
    let mut answer = None;
    let transform =
        |capsule: &Capsule| capsule.finish(&key, answer.insert(helper.transform(capsule)?));
    envelope::open(transform, envelope::FILE, &sealed[..], io::sink())?;
    let unlock = |capsule: &Capsule| match answer.as_ref().filter(|_| work == "finish") {
        Some(answer) => capsule.finish(&key, answer),
        None => capsule.open(&key),
    };
    for _ in 0..count {
        if work == "encrypt" {
            black_box(encrypt()?);
        } else {
            let mut opened = Vec::new();
            envelope::open(unlock, envelope::FILE, &sealed[..], &mut opened)?;
            assert_eq!(opened, message);
        }
    }
    println!("{}", sealed.len());
    Ok(())
}
