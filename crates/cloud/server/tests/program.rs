//! `priviot-server` on its own. The gateway's end-to-end test runs a job through it.

use std::{
    io::{self, Write},
    net::TcpStream,
    process::{Command, Stdio},
};

use serde_json::{Deserializer, Value};

const SERVER: &str = env!("CARGO_BIN_EXE_priviot-server");

#[test]
fn it_prints_an_invite_and_is_healthy() {
    let data = tempfile::tempdir().unwrap();
    let mut server = Command::new(SERVER)
        .args(["--listen", "127.0.0.1:0", "--status", "127.0.0.1:0", "--json", "--data"])
        .arg(data.path())
        .env_clear()
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let stdout = server.stdout.take().unwrap();
    let started: Value = Deserializer::from_reader(stdout).into_iter().next().unwrap().unwrap();
    let health = TcpStream::connect(started["status"].as_str().unwrap()).and_then(|mut socket| {
        socket.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        io::read_to_string(socket)
    });
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(health.unwrap().starts_with("HTTP/1.0 200"));
    assert!(started["invite"].as_str().unwrap().parse::<priviot_api::Invite>().is_ok());
}

#[test]
fn it_refuses_a_wrong_flag_as_the_command_does() {
    let ran = Command::new(SERVER).args(["--job-time", "soon"]).output().unwrap();
    let said = String::from_utf8(ran.stderr).unwrap();
    assert_eq!(ran.status.code(), Some(2));
    assert!(said.contains("not a positive length of time") && said.contains("hint: "), "{said}");
}
