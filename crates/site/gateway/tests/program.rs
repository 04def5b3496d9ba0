//! `priviot-gateway` on its own. `end-to-end` sends frames through it.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
};

use serde_json::{Deserializer, Value};

#[test]
fn it_writes_its_settings_checks_them_and_starts() {
    let folder = tempfile::tempdir().unwrap();
    let gateway = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_priviot-gateway"));
        command.args(arguments).current_dir(&folder).stdout(Stdio::piped());
        command
    };
    assert!(gateway(&["init"]).output().unwrap().status.success());
    let with_no_invite = gateway(&["check"]).output().unwrap();
    assert_eq!(with_no_invite.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&with_no_invite.stderr).contains("priviot token add"));

    let silent_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = silent_server.local_addr().unwrap().to_string();
    let invite = format!("priviot://{0}@{server}/{0}", "ab".repeat(32));
    fs::write(folder.path().join("invite"), invite).unwrap();
    let settings = "state = 'state'\ninvite_file = 'invite'\nudp.listen = '127.0.0.1:0'";
    fs::write(folder.path().join("gateway.toml"), settings).unwrap();
    let checked = gateway(&["check"]).output().unwrap().stdout;
    assert_eq!(
        String::from_utf8(checked).unwrap(),
        format!("server  {server}\ninputs  udp 127.0.0.1:0\nkeys    none\n")
    );

    let mut running = gateway(&["--json"]).spawn().unwrap();
    let stdout = running.stdout.take().unwrap();
    let started: Value = Deserializer::from_reader(stdout).into_iter().next().unwrap().unwrap();
    running.kill().unwrap();
    running.wait().unwrap();
    assert!(started["server"] == server && started["listening"]["udp"].is_string(), "{started}");
}
