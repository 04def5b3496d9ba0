//! Runs the real program in a temporary folder.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use priviot_frame::{Cell, Chain, Epoch, Key, Layout, Schema, Sealer, SenderId};
use serde_json::Value;
use tempfile::TempDir;

pub const PRIVIOT: &str = env!("CARGO_BIN_EXE_priviot");
pub const ENGINES: [&str; 2] = ["local", "insecure-simulator"];

/// A user with a working folder, and a home in it.
pub struct User {
    pub folder: TempDir,
    pub recovery_key: String,
    pub environment: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl User {
    pub fn without_home() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            recovery_key: String::new(),
            environment: Vec::new(),
        }
    }

    /// With an embedded store.
    pub fn new() -> Self {
        Self::without_home().init("init")
    }

    pub fn on(invite: &str) -> Self {
        Self::without_home().init(&format!("init --server {invite}"))
    }

    pub fn init(mut self, line: &str) -> Self {
        self.recovery_key = self.json(line)["recovery_key"].as_str().unwrap().into();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PRIVIOT);
        command.args(shlex::split(line).unwrap()).current_dir(self.folder.path());
        command.env_clear().env("PRIVIOT_HOME", self.path("home")).envs(self.environment.clone());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_with_input(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| {
            let text = String::from_utf8(bytes).unwrap();
            assert!(!text.contains('\u{FDD0}'), "{line} shows the mark of a setting:\n{text}");
            text
        };
        Ran {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_with_input(line, "")
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, 0, "{line}\n{}", ran.stderr);
        ran.stdout
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// It must exit with `status`, and say `text` in an error that has a hint.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, text: &str) {
        let ran = self.run(line);
        let explained = ran.stderr.contains("error: ")
            && ran.stderr.contains("hint: ")
            && ran.stderr.contains(text);
        assert!(
            ran.status == status && explained,
            "{line}\nexpected {status} and {text:?}, got {ran:#?}"
        );
    }

    #[track_caller]
    pub fn import(&self, stream: &str, content: &str, flags: &str) {
        self.write("data.csv", content);
        self.ok(&format!("import data.csv --stream {stream} {flags}"));
    }

    /// Enrols a device in a stream that exists.
    pub fn device(&self, stream: &str, name: &str, flags: &str) -> Device {
        let file = format!("{stream}-{name}.key.json");
        self.ok(&format!("device add {name} --stream {stream} -o {file} {flags}"));
        let key: Value = serde_json::from_str(&self.read(&file)).unwrap();
        fs::remove_file(self.path(&file)).unwrap();
        let schema: Schema = serde_json::from_value(
            self.json(&format!("stream show {stream}"))["versions"][0].take(),
        )
        .unwrap();
        let id = SenderId(key["sender_id"].as_u64().unwrap() as u32);
        let suite =
            serde_json::from_value(serde_json::json!([key["cipher"], key["tag_bytes"]])).unwrap();
        let root = Key::new(hex::FromHex::from_hex(key["root_key"].as_str().unwrap()).unwrap());
        let chain = Chain::new(id, suite, Epoch::FIRST, root);
        let epoch_length = key["epoch_length"].as_u64().unwrap() as u32;
        Device {
            id,
            sealer: Sealer::new(chain.clone(), epoch_length),
            chain,
            epoch_length,
            layout: Layout::new(&schema).unwrap(),
        }
    }

    #[track_caller]
    pub fn ingest<'a>(&self, frames: impl IntoIterator<Item = &'a Vec<u8>>) {
        self.write(
            "frames.hex",
            frames.into_iter().map(|frame| hex::encode(frame) + "\n").collect::<String>(),
        );
        self.ok("ingest frames.hex");
    }
}

pub struct Device {
    pub id: SenderId,
    pub sealer: Sealer,
    chain: Chain,
    epoch_length: u32,
    layout: Layout,
}

impl Device {
    pub fn seal(&mut self, cells: &[Cell]) -> Vec<u8> {
        let mut payload = vec![1];
        let mut frame = Vec::new();
        self.layout.pack(cells.iter().copied(), &mut payload).unwrap();
        self.sealer.seal(&payload, &mut frame).unwrap();
        frame
    }

    /// As if its storage were put back, or had moved on, to that epoch.
    pub fn restore(&mut self, epoch: u32) {
        let mut chain = self.chain.clone();
        chain.seek(epoch.try_into().unwrap());
        self.sealer = Sealer::new(chain, self.epoch_length);
    }
}

/// `priviot serve` on loopback. Under `PRIVIOT_TEST_POSTGRES` its store is there.
pub struct Server {
    pub operator: User,
    pub invite: String,
    pub database_url: Option<String>,
    flags: String,
    child: Child,
}

impl Server {
    pub fn start(flags: &str) -> Self {
        Self::on(priviot_testdata::postgres_if_set(), flags)
    }

    pub fn on(database_url: Option<String>, flags: &str) -> Self {
        let mut operator = User::without_home();
        operator.environment.extend(database_url.clone().map(|url| ("PRIVIOT_DATABASE", url)));
        let (child, invite) = Self::spawn(&operator, "127.0.0.1:0", flags);
        Self { operator, invite, database_url, flags: flags.into(), child }
    }

    pub fn on_folder(data: &Path) -> Self {
        let operator = User::without_home();
        std::os::unix::fs::symlink(data, operator.path("data")).unwrap();
        let (child, invite) = Self::spawn(&operator, "127.0.0.1:0", "");
        Self { operator, invite, database_url: None, flags: String::new(), child }
    }

    /// Another server on the same store, if that can have two.
    pub fn twin(&self) -> Option<Self> {
        self.database_url.is_some().then(|| Self::on(self.database_url.clone(), &self.flags))
    }

    /// What names its store to `backup` and `restore`.
    pub fn store_flag(&self) -> &'static str {
        if self.database_url.is_some() { "--database" } else { "--data data" }
    }

    /// Its certificate and key.
    pub fn tls_pem(&self) -> String {
        let stored = "SELECT convert_from(value, 'UTF8') FROM settings WHERE name = 'tls.pem'";
        self.database_url
            .as_ref()
            .map_or_else(|| self.operator.read("data/tls.pem"), |url| psql(url, stored))
    }

    pub fn count(&self, query: &str) -> i64 {
        match &self.database_url {
            Some(url) => psql(url, query).parse().unwrap(),
            None => self.database().query_row(query, [], |row| row.get(0)).unwrap(),
        }
    }

    pub fn execute(&self, script: &str) {
        match &self.database_url {
            Some(url) => _ = psql(url, script),
            None => self.database().execute_batch(script).unwrap(),
        }
    }

    fn spawn(operator: &User, address: &str, flags: &str) -> (Child, String) {
        let log = fs::File::options().create(true).append(true).open(operator.path("log")).unwrap();
        let mut child = operator
            .command(&format!("serve --data data --listen {address} {flags}"))
            .stderr(log)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let invite = lines.find_map(|line| Some(line[line.find("priviot://")?..].to_owned()));
        (child, invite.unwrap_or_else(|| panic!("{}", operator.read("log"))))
    }

    pub fn address(&self) -> String {
        self.invite.parse::<priviot_api::Invite>().unwrap().address.authority
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn restart(&mut self, flags: &str) {
        self.kill();
        (self.child, self.invite) = Self::spawn(&self.operator, &self.address(), flags);
    }

    /// As `--database` takes it.
    pub fn store(&self) -> String {
        let file = || self.operator.path("data/store.sqlite").display().to_string();
        self.database_url.clone().unwrap_or_else(file)
    }

    pub fn database(&self) -> rusqlite::Connection {
        assert!(self.database_url.is_none(), "this test edits the SQLite file");
        rusqlite::Connection::open(self.operator.path("data/store.sqlite")).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// In the schema that ends the URL.
#[track_caller]
pub fn psql(url: &str, script: &str) -> String {
    let (url, schema) = url.rsplit_once("schema=").unwrap();
    let output = Command::new("psql")
        .args(["-XAtqw", "-c", script, &url[..url.len() - 1]])
        .env("PGOPTIONS", format!("-c search_path={schema} -c statement_timeout=60s"))
        .env("PGCONNECT_TIMEOUT", "30")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn warnings(result: &Value) -> Vec<&str> {
    result["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning["code"].as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn warning<'a>(result: &'a Value, code: &str) -> &'a str {
    let found =
        result["warnings"].as_array().unwrap().iter().find(|warning| warning["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {}", result["warnings"]))["message"]
        .as_str()
        .unwrap()
}

#[track_caller]
pub fn assert_close(found: &Value, expected: f64, relative: f64) {
    let found = found.as_f64().unwrap_or_else(|| panic!("{found} is not a number"));
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected}");
}

/// A CSV of `y = 1 + 2a - 3b` with a little noise, and `high`, which leans on `a`.
pub fn plane(rows: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let row = |_| {
        let a = random.f64() * 10.0;
        let b = random.f64();
        let high = u8::from(random.f64() < 1.0 / (1.0 + (5.0 - a).exp()));
        format!(
            "{a:.5},{b:.5},{:.5},{high}\n",
            1.0 + 2.0 * a - 3.0 * b + 0.1 * (random.f64() - 0.5)
        )
    };
    "a,b,y,high\n".to_owned() + &(0..rows).map(row).collect::<String>()
}
