//! The programs under test, on loopback.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use priviot_api::{Invite, NewOwner, Token};
use priviot_client::Client;
use serde_json::Value;

use crate::Result;

/// Killed when dropped.
pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

pub fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_done()? {
        if start.elapsed() > Duration::from_secs(900) {
            return Err("a program made no headway".into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Returns once it has printed that it is ready.
fn priviot(folder: &Path, arguments: &[&str]) -> Result<(Process, Value)> {
    let mut command = Command::new("priviot");
    command.args(arguments).arg("--json").current_dir(folder);
    let mut process = Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let output =
        serde_json::Deserializer::from_reader(process.0.stdout.as_mut().ok_or("no output")?);
    let ready = output.into_iter().next().ok_or("priviot did not start")??;
    Ok((process, ready))
}

fn text(value: &Value) -> Result<String> {
    Ok(value.as_str().ok_or("priviot printed something else")?.into())
}

/// A server with one owner, whose token `invite` has.
pub struct Server {
    pub folder: PathBuf,
    pub invite: Invite,
    process: Option<Process>,
}

impl Server {
    pub fn start(folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder)?;
        let (process, ready) =
            priviot(&folder, &["serve", "--data", ".", "--listen", "127.0.0.1:0"])?;
        let invite: Invite = text(&ready["invite"])?.parse()?;
        let token = Token::generate();
        Client::new(invite.clone()).create_owner(&NewOwner { tokens: vec![token.hash()] })?;
        Ok(Self { folder, invite: Invite { token, ..invite }, process: Some(process) })
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) -> Result<()> {
        let arguments = ["serve", "--data", ".", "--listen", &self.invite.address.authority];
        self.process = Some(priviot(&self.folder, &arguments)?.0);
        Ok(())
    }
}

pub struct Gateway {
    process: Process,
    listening: Value,
}

impl Gateway {
    /// Its state is the folder `gateway` in the server's.
    pub fn start(server: &Server, inputs: &str) -> Result<Self> {
        fs::write(server.folder.join("invite"), server.invite.expose())?;
        let settings =
            format!("state = 'gateway'\ninvite_file = 'invite'\nstatus = '127.0.0.1:0'\n{inputs}");
        fs::write(server.folder.join("gateway.toml"), settings)?;
        let (process, mut ready) = priviot(&server.folder, &["gateway"])?;
        Ok(Self { process, listening: ready["listening"].take() })
    }

    pub fn address(&self, link: &str) -> Result<String> {
        text(&self.listening[link])
    }

    pub fn says(&self, path: &str, line: &str) -> Result<bool> {
        let mut socket = TcpStream::connect(self.address("status")?)?;
        let mut page = String::new();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        socket.read_to_string(&mut page)?;
        Ok(page.contains(line))
    }

    pub fn wait_for(&self, metric: &str, value: usize) -> Result<()> {
        wait_until(|| self.says("/metrics", &format!("\npriviot_gateway_{metric} {value}\n")))
    }

    pub fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id()))?;
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        Ok(peak.ok_or("the kernel gives no peak")?.parse::<f64>()? / 1024.0)
    }
}

/// With its port.
pub fn mosquitto(folder: &Path, in_flight: u32) -> Result<(Process, u16)> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let settings = folder.join("mosquitto.conf");
    let limits = format!("max_queued_messages 0\nmax_inflight_messages {in_flight}");
    fs::write(&settings, format!("listener {port} 127.0.0.1\nallow_anonymous true\n{limits}\n"))?;
    let process =
        Process(Command::new("mosquitto").arg("-c").arg(settings).stderr(Stdio::null()).spawn()?);
    wait_until(|| Ok(TcpStream::connect(("127.0.0.1", port)).is_ok()))?;
    Ok((process, port))
}
