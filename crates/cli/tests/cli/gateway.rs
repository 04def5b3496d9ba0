//! A real gateway between real links and a real server. `scripts/checks/gateway` adds a broker and
//! emulated devices.

use std::{
    fs,
    io::{BufReader, Read, Write},
    net::{TcpStream, UdpSocket},
    process::{Child, Command},
    time::Duration,
};

use priviot_frame::Cell;
use serde_json::{Value, json};

use crate::support::{Device, Server, User, files_under, warning, warnings};

pub const SECRET: &str = "a-secret-of-enough-length";
const LINKS: &str = "status = '127.0.0.1:0'
    tls.listen = '127.0.0.1:0'
    udp.listen = '127.0.0.1:0'
    webhook = { listen = '127.0.0.1:0', secret_file = '../secret', tls = false }";

pub struct Gateway {
    child: Child,
    listening: Value,
}

#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    assert!((0..6_000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        is_done()
    }));
}

/// The status and the body.
pub fn http(address: &str, request: &str, secret: &str, body: &[u8]) -> (u16, String) {
    let mut socket = TcpStream::connect(address).unwrap();
    let head = format!(
        "{request} HTTP/1.1\r\nHost: x\r\nConnection: close\r\nAuthorization: Bearer {secret}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
}

impl Gateway {
    /// Writes its settings into the folder `name`, with a token of its own.
    fn configure(user: &User, name: &str, settings: &str) {
        fs::create_dir_all(user.path(&format!("{name}/state/keys"))).unwrap();
        user.write("secret", SECRET);
        user.write(&format!("{name}/invite"), user.json("token add")["invite"].as_str().unwrap());
        let settings = format!("state = 'state'\ninvite_file = 'invite'\n{LINKS}\n{settings}");
        user.write(&format!("{name}/gateway.toml"), settings);
    }

    pub fn start(user: &User, name: &str) -> Self {
        let log = fs::File::create(user.path(&format!("{name}/log"))).unwrap();
        let mut child = user
            .command(&format!("gateway {name}/gateway.toml --json"))
            .stderr(log)
            .spawn()
            .unwrap();
        let output =
            serde_json::Deserializer::from_reader(BufReader::new(child.stdout.as_mut().unwrap()));
        let ready = output.into_iter::<Value>().next();
        let mut ready =
            ready.unwrap_or_else(|| panic!("{}", user.read(&format!("{name}/log")))).unwrap();
        Self { child, listening: ready["listening"].take() }
    }

    fn new(user: &User, name: &str, settings: &str) -> Self {
        Self::configure(user, name, settings);
        Self::start(user, name)
    }

    fn at(&self, link: &str) -> &str {
        self.listening[link].as_str().unwrap()
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> u16 {
        http(self.at("webhook"), &format!("POST {path}"), SECRET, body.as_ref()).0
    }

    /// The sum of the samples whose line holds `text`.
    fn metric(&self, text: &str) -> u64 {
        let page = http(self.at("status"), "GET /metrics", "", b"").1;
        let samples = page.lines().filter(|line| !line.starts_with('#') && line.contains(text));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub fn drain(&self) {
        wait_until(|| self.metric("backlog_frames") == 0);
    }

    fn send_tls(&self, user: &User, name: &str, frames: &[Vec<u8>]) {
        use priviot_gateway::emit::{Credentials, Emitter};
        let ca_file = Some(user.path(&format!("{name}/state/certificate.pem")));
        let link = format!("tls://{}", self.at("tls").replace("127.0.0.1", "localhost"));
        let mut link =
            Emitter::connect(&link, &Credentials { ca_file, ..Credentials::default() }).unwrap();
        frames.iter().for_each(|frame| link.send(frame).unwrap());
        link.finish().unwrap();
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn beds(server: &Server) -> User {
    let user = User::on(&server.invite);
    user.ok("stream add beds --field t:i16");
    user
}

fn readings(device: &mut Device, values: std::ops::Range<i64>) -> Vec<Vec<u8>> {
    values.map(|value| device.seal(&[Cell::Integer(value)])).collect()
}

#[test]
fn frames_sent_twice_through_two_gateways_and_across_restarts_count_once() {
    let mut server = Server::start("");
    let user = beds(&server);
    let mut devices = ["a", "b"].map(|name| user.device("beds", name, "--epoch-length 100"));
    let mut frames =
        Vec::from_iter(devices.iter_mut().flat_map(|device| readings(device, 0..2_500)));
    user.ok("stream add once --field t:i16");
    user.ingest(
        &["a", "b"].map(|name| readings(&mut user.device("once", name, ""), 0..2_500)).concat(),
    );

    frames.extend(frames.clone());
    fastrand::Rng::with_seed(6).shuffle(&mut frames);
    let one = Gateway::new(&user, "one", "");
    let two = Gateway::new(&user, "two", "");
    one.send_tls(&user, "one", &frames[..2_500]);
    one.drain();
    two.send_tls(&user, "two", &frames[2_500..5_000]);
    server.kill();
    one.send_tls(&user, "one", &frames[5_000..7_500]);
    two.send_tls(&user, "two", &frames[7_500..]);
    wait_until(|| http(one.at("status"), "GET /health", "", b"").0 == 503);
    drop(one);
    let one = Gateway::start(&user, "one");
    assert_eq!(one.metric("backlog_frames"), 2_500);
    server.restart("");
    one.drain();
    two.drain();

    let twice = user.json("stats beds --by device");
    assert_eq!(twice["groups"], user.json("stats once --by device")["groups"]);
    assert_eq!((&twice["frames"]["used"], warnings(&twice)), (&json!(5_000), vec![]));

    devices[0].restore(0);
    two.send_tls(&user, "two", &readings(&mut devices[0], 7..10));
    two.drain();
    assert!(warning(&user.json("stats beds"), "cloned_device").contains("\"a\""));
}

#[test]
fn a_full_spool_pushes_back_or_counts_the_loss_and_a_noisy_device_takes_only_its_share() {
    let mut server = Server::start("");
    let user = beds(&server);
    let mut noisy = user.device("beds", "noisy", "");
    let mut quiet = user.device("beds", "quiet", "");
    let mut gateway = Gateway::new(&user, "g", "spool_limit = '64KiB'\nframes_per_minute = 5");
    server.kill();
    let junk = [[1; 10].as_slice(), &[0; 25_000]].concat();
    assert_eq!([(); 3].map(|()| gateway.post("/frame", &junk)), [204, 204, 503]);

    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.connect(gateway.at("udp")).unwrap();
    let send = |frame: &Vec<u8>| assert_eq!(udp.send(frame).unwrap(), frame.len());
    [readings(&mut noisy, 0..20), vec![b"bad".into()], readings(&mut quiet, 0..3)]
        .concat()
        .iter()
        .for_each(send);
    wait_until(|| gateway.metric("spooled_frames_total{link=\"udp\"") == 8);
    assert_eq!((gateway.metric("noisy"), gateway.metric("not_a_frame")), (15, 1));
    send(&junk);
    wait_until(|| gateway.metric("spooled_frames_total{link=\"udp\"") == 9);
    readings(&mut quiet, 3..4).iter().for_each(send);
    wait_until(|| gateway.metric("link=\"udp\",reason=\"no_room\"") == 1);

    server.restart("");
    gateway.drain();
    assert_eq!(gateway.post("/frame", &readings(&mut quiet, 4..5)[0]), 204);
    gateway.drain();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", gateway.child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(gateway.child.wait().unwrap().success());
    let frames = &user.json("stats beds")["frames"];
    assert_eq!((&frames["used"], &frames["gaps"]), (&json!(9), &json!(1)));
    assert!(user.read("g/log").lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn simulate_plays_a_fleet_or_a_file_over_each_link() {
    let server = Server::start("");
    let user = beds(&server);
    let gateway = Gateway::new(&user, "g", "");
    let webhook =
        |format| format!("http://{}/{format} --secret-file secret", gateway.at("webhook"));
    let tls = format!(
        "tls://{} --ca-file g/state/certificate.pem",
        gateway.at("tls").replace("127.0.0.1", "localhost")
    );
    let udp = format!("udp://{}", gateway.at("udp"));
    for (index, link) in
        [&tls, &udp, &webhook("frame"), &webhook("things-stack"), &webhook("chirpstack")]
            .iter()
            .enumerate()
    {
        user.ok(&format!("simulate beds --devices 2 --readings 5 --prefix p{index} --over {link}"));
    }
    user.write("rows.csv", "device,t\nx,10\ny,70000\n");
    user.fails(&format!("simulate beds rows.csv --over {tls}"), 1, "row 2");
    user.write("rows.csv", "device,t\nx,10\ny,20\nx,30\n");
    user.ok(&format!("simulate beds rows.csv --device-column device --over {tls}"));
    user.fails("simulate beds --over pigeon", 2, "udp://");
    wait_until(|| gateway.metric("forwarded_frames") == 53);
    assert_eq!(user.json("stats beds")["frames"]["used"], 53);
    assert_eq!(
        user.json("stats beds --device simulated-x")["groups"][0]["fields"]["t"]["mean"],
        20.0
    );
}

/// Enrols a device in `stream`, and returns its entry for the gateway `g`.
fn sealed(user: &User, stream: &str, name: &str, device: &str) -> String {
    fs::create_dir_all(user.path("g/state/keys")).unwrap();
    user.ok(&format!(
        "device add {name} --stream {stream} --by-gateway --epoch-length 2 -o g/state/keys/{name}"
    ));
    user.write(&format!("g/{stream}.json"), user.ok(&format!("stream show {stream} --json")));
    format!("[[seal]]\ndevice = '{device}'\nkey = '{name}'\nstream_file = '{stream}.json'\n")
}

#[test]
fn plain_readings_are_sealed_before_the_disk_and_no_restart_repeats_a_nonce() {
    let mut server = Server::start("");
    let user = User::on(&server.invite);
    user.ok("stream add rooms --field time:time --field temperature:i16,scale=0.01 --field note:text,bytes=20,optional");
    let entries =
        [("plug", "tele/plug/SENSOR"), ("pack", "urn:dev:1"), ("lora", "00000000000000AB")];
    let entries = entries.map(|(name, device)| sealed(&user, "rooms", name, device)).concat();
    let root_key =
        serde_json::from_str::<Value>(&user.read("g/state/keys/plug")).unwrap()["root_key"].take();
    Gateway::configure(&user, "g", &entries);
    server.kill();

    let tasmota =
        r#"{"Time":"2026-01-01T10:00:00","AM2301":{"Temperature":20.5},"note":"plain-marker"}"#;
    for _ in 0..2 {
        let gateway = Gateway::start(&user, "g");
        assert_eq!([(); 3].map(|()| gateway.post("/json/tele/plug/SENSOR", tasmota)), [204; 3]);
    }
    let gateway = Gateway::start(&user, "g");
    for (path, body, status) in [
        (
            "/senml",
            r#"[{"bn":"urn:dev:1:","bt":1.7e9,"n":"temperature","v":1},{"n":"temperature","t":60,"v":2}]"#,
            204,
        ),
        (
            "/chirpstack?event=up",
            r#"{"deviceInfo":{"devEui":"00000000000000ab"},"object":{"temperature":3}}"#,
            204,
        ),
        (
            "/things-stack",
            r#"{"end_device_ids":{"dev_eui":"00000000000000AB"},"uplink_message":{"decoded_payload":{"temperature":4}}}"#,
            204,
        ),
        ("/things-stack", r#"{"end_device_ids":{},"join_accept":{}}"#, 204),
        ("/json/tele/plug/SENSOR", r#"{"linkquality":3}"#, 204),
        ("/json/tele/plug/SENSOR", r#"{"temperature":"plain-marker"}"#, 400),
        ("/json/tele/plug/SENSOR", r#"{"temperature":1e9}"#, 400),
        ("/json/tele/plug/SENSOR", r#"{"a":{"temperature":1},"b":{"temperature":2}}"#, 400),
        ("/json/stranger", tasmota, 400),
        ("/senml", "plain-marker", 400),
    ] {
        assert_eq!(gateway.post(path, body), status, "{body}");
    }
    assert_eq!(http(gateway.at("webhook"), "POST /frame", "wrong", b"").0, 401);
    for file in files_under(&user.path("g")) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(
            !text.contains("plain-marker") && !text.contains(root_key.as_str().unwrap()),
            "{file:?}"
        );
    }
    server.restart("");
    gateway.drain();
    let stats = user.json("stats rooms");
    let temperature = &stats["groups"][0]["fields"]["temperature"];
    assert_eq!(
        (&stats["frames"]["used"], &temperature["min"], &temperature["max"]),
        (&json!(10), &json!(1.0), &json!(20.5))
    );
    assert_eq!(warnings(&stats), ["sealed_by_gateway"]);
    assert!(user.ok("export rooms --device pack").contains("2023-11-14T22:14:20"));
}

/// A gateway that seals for one device, and whose key file can be put back.
struct Restorable {
    user: User,
    _server: Server,
}

impl Restorable {
    const KEY: &str = "g/state/keys/hall";
    const START_UNIX: u64 = 1_700_000_000;

    fn new() -> Self {
        let server = Server::start("");
        let user = User::on(&server.invite);
        user.ok("stream add rooms --field time:time --field value:i32");
        Gateway::configure(&user, "g", &sealed(&user, "rooms", "hall", "hall"));
        Self { user, _server: server }
    }

    /// Starts the gateway for these readings, which are a second apart.
    fn seal(&self, values: std::ops::Range<u64>) {
        let gateway = Gateway::start(&self.user, "g");
        let record = |value| json!({"n": "value", "t": Self::START_UNIX + value, "v": value});
        let pack = Value::from_iter(values.map(record));
        assert_eq!(gateway.post("/senml/hall", pack.to_string()), 204);
        gateway.drain();
    }

    fn time(value: u64) -> jiff::Timestamp {
        jiff::Timestamp::from_second((Self::START_UNIX + value) as i64).unwrap()
    }

    /// The number of rows, and the codes of the warnings.
    fn stats(&self, flags: &str) -> (u64, String) {
        let stats = self.user.json(&format!("stats rooms {flags}"));
        (stats["groups"][0]["rows"].as_u64().unwrap(), warnings(&stats).join(" "))
    }
}

#[test]
fn a_restored_gateway_loses_no_reading_and_raises_no_alarm() {
    let site = Restorable::new();
    site.seal(0..3);
    let backup = site.user.read(Restorable::KEY);
    site.seal(3..400);
    // This leaves checkpoints far past the backup.
    assert_eq!(site.stats(""), (400, "sealed_by_gateway".into()));
    site.user.ok("abe setup");
    let share = || site.user.json("share rooms --policy staff -o rooms.share")["rows"].clone();
    assert_eq!(share(), 400);

    site.user.write(Restorable::KEY, backup);
    site.seal(400..405);
    for _ in 0..2 {
        let recent = site.stats(&format!("--from {}", Restorable::time(400)));
        assert_eq!(recent, (5, "sealed_by_gateway".into()));
    }
    assert_eq!(site.stats(""), (405, "sealed_by_gateway".into()));
    assert_eq!(site.user.json("latest rooms")["readings"][0]["values"]["value"], 404);
    assert_eq!(share(), 5);
}

#[test]
fn a_restored_gateway_seals_anew_where_frames_were_erased() {
    let site = Restorable::new();
    site.seal(500..501);
    let backup = site.user.read(Restorable::KEY);
    site.seal(0..20);
    site.user.write(Restorable::KEY, backup);
    site.user.ok(&format!("device erase hall --before {} --yes", Restorable::time(100)));
    site.seal(501..504);
    site.user.ok("key rotate --yes");
    assert_eq!(site.stats(""), (4, "sealed_by_gateway".into()));
}

#[test]
fn a_gateway_seals_an_added_field_and_readings_that_lack_it() {
    let server = Server::start("");
    let user = User::on(&server.invite);
    user.ok("stream add rooms --field time:time --field value:i32");
    Gateway::configure(&user, "g", &sealed(&user, "rooms", "hall", "hall"));
    user.ok("stream evolve rooms --field lux:u16");
    user.write("g/rooms.json", user.ok("stream show rooms --json"));
    let gateway = Gateway::start(&user, "g");
    for (reading, status) in [
        (json!({"value": 1}), 204),
        (json!({"value": 2, "lux": 50}), 204),
        (json!({"value": 3, "lux": -1}), 400),
    ] {
        assert_eq!(gateway.post("/json/hall", reading.to_string()), status);
    }
    gateway.drain();
    let readings = user.json("export rooms")["readings"].take();
    assert_eq!(
        json!([readings[0]["lux"], readings[1]["lux"], readings[2]]),
        json!([null, 50, null])
    );
}

#[test]
fn a_bare_value_a_time_in_milliseconds_and_a_failed_measurement_are_read_after_a_reload() {
    let server = Server::start("");
    let user = User::on(&server.invite);
    user.ok("stream add bare --field time:time --field level:f32,optional");
    user.ok("stream add rooms --field time:time-us --field t:i16,scale=0.1,optional --field lux:u8,optional");
    let gateway = Gateway::new(&user, "g", &sealed(&user, "bare", "tank", "tank"));
    assert_eq!(["20.5", "nan", "20.75"].map(|value| gateway.post("/json/tank", value)), [204; 3]);

    let hall = sealed(&user, "rooms", "hall", "hall") + "fields = { time = 'last_seen' }\n";
    user.write("g/gateway.toml", user.read("g/gateway.toml") + &hall);
    wait_until(|| gateway.post("/json/hall", "{}") == 204);
    for rest in
        [r#""t":19.5"#, r#""t":nan,"lux":1"#, r#""t":"unavailable","lux":2"#, r#""t":1e9,"lux":3"#]
    {
        assert_eq!(
            gateway.post("/json/hall", format!(r#"{{"last_seen":1709280000123,{rest}}}"#)),
            204
        );
    }
    assert_eq!(gateway.metric("value_left_out"), 1);
    gateway.drain();
    let rows = |sql| user.json(&format!("query '{sql}'"))["rows"].take();
    assert_eq!(rows("SELECT count(*), sum(level) FROM bare"), json!([[3, 41.25]]));
    let all = rows("SELECT max(time), count(*), sum(t), sum(lux) FROM rooms");
    assert_eq!(all, json!([["2024-03-01T08:00:00.123Z", 4, 19.5, 6]]));
}

#[test]
fn an_old_backup_skips_past_erased_keys_and_frames_that_do_not_are_reported() {
    let site = Restorable::new();
    site.seal(0..1);
    let mut backup: Value = serde_json::from_str(&site.user.read(Restorable::KEY)).unwrap();
    site.seal(1..20);
    site.user.ok(&format!("device erase hall --before {} --yes", Restorable::time(15)));

    let recent = backup.to_string();
    let ten_days_earlier = backup["written_unix"].as_u64().unwrap() - 10 * 86_400;
    backup["written_unix"] = ten_days_earlier.into();
    site.user.write(Restorable::KEY, backup.to_string());
    site.seal(20..23);
    assert_eq!(site.stats(""), (8, "sealed_by_gateway".into()));

    site.user.write(Restorable::KEY, recent);
    site.seal(23..25);
    assert!(warning(&site.user.json("stats rooms"), "erased_keys").starts_with("2 frames"));
}

#[priviot_testdata::needs_data]
#[test]
fn the_published_lorawan_and_senml_messages_are_understood() {
    let folder = priviot_testdata::reference("lorawan");
    let server = Server::start("");
    let user = User::on(&server.invite);
    user.ok("stream add s --field temperature:f64,optional --field current:f64,optional");
    let entries =
        sealed(&user, "s", "lora", "0004a30b001c0530") + &sealed(&user, "s", "meter", "meter");
    let gateway = Gateway::new(&user, "g", &entries);
    for (path, file, status) in [
        ("/things-stack", "tts_v3_join_accept", 204),
        ("/chirpstack", "chirpstack_v4_join", 204),
        ("/chirpstack", "chirpstack_v4_status", 204),
        ("/things-stack", "tts_v3_uplink_data_formats", 204),
        ("/senml/meter", "senml_5.1.2_time_series", 204),
        // Their payloads are not frames, which is no fault of the server that sends them.
        ("/things-stack", "tts_v3_uplink_mqtt", 204),
        ("/chirpstack", "chirpstack_v4_up", 204),
    ] {
        assert_eq!(
            gateway.post(path, fs::read(folder.join(format!("{file}.json"))).unwrap()),
            status,
            "{file}"
        );
    }
    assert_eq!(["ignored", "not_a_frame", "spooled"].map(|name| gateway.metric(name)), [3, 2, 7]);
    gateway.drain();
    let fields = &user.json("stats s")["groups"][0]["fields"];
    assert_eq!(
        (&fields["temperature"]["max"], &fields["current"]["max"]),
        (&json!(1.0), &json!(1.7))
    );
}

#[test]
fn init_writes_settings_that_check_accepts_once_the_invite_is_there() {
    let server = Server::start("");
    let user = beds(&server);
    user.ok("gateway init");
    user.fails("gateway init", 1, "exists already");
    user.fails("gateway check", 1, "token add");
    user.write("invite", user.ok("token add").repeat(2));
    user.fails("gateway check", 1, "two invites");
    user.write("invite", user.ok("token add"));
    assert_eq!(user.json("gateway check")["sealed"], json!([]));
    assert!(!user.path("state").exists());

    let entry = sealed(&user, "beds", "a", "a");
    user.ok("device add b --stream beds -o g/state/keys/b");
    for (entries, problem) in [
        (entry.clone() + &entry.replace("device = 'a'", "device = 'b'"), "repeats an earlier"),
        (entry.replace("key = 'a'", "key = 'b'"), "--by-gateway"),
        (entry + "fields = { tt = 'x' }", "no field named"),
    ] {
        Gateway::configure(&user, "g", &entries);
        user.fails(
            "gateway check g/gateway.toml",
            if problem.starts_with("--") { 2 } else { 1 },
            problem,
        );
    }
}

#[test]
fn a_token_is_limited_and_purged_and_strangers_are_counted() {
    use priviot_api::{CALL_PATHS, Cloud};
    use priviot_client::Client;
    let server = Server::start("--token-storage 1KiB --token-rate 8KiB");
    let user = beds(&server);
    let frames = readings(&mut user.device("beds", "a", ""), 0..10);
    user.ingest(&frames[..4]);
    let token = user.json("token add");
    let client = Client::new(token["invite"].as_str().unwrap().parse().unwrap());
    let send = |frames: &[Vec<u8>]| {
        let mut batch = priviot_frame::BatchBuilder::default();
        frames.iter().for_each(|frame| batch.push(None, frame).unwrap());
        client.ingest(batch.batch())
    };
    send(&[&frames[2..6], &[vec![1; 30]]].concat()).unwrap();
    assert!(send(&[vec![1; 1_000]]).unwrap_err().hint.contains("--token-storage"));
    assert!((0..10).find_map(|_| send(&[]).err()).unwrap().hint.contains("--token-rate"));
    user.ingest(&frames[6..]);

    let listed = |column: &str| user.json("device list")[0][column].clone();
    assert!(listed("frames") == 10 && listed("gaps") == 0 && listed("last_seen").is_string());
    assert!(user.run("device list").stderr.contains("1 frames"));
    let id = token["id"].as_str().unwrap();
    user.fails(&format!("token purge {id} --yes"), 2, "revoke it first");
    user.ok(&format!("token revoke {id}"));
    assert_eq!(user.json(&format!("token purge {id} --yes"))["frames"], 1);
    assert!(listed("frames") == 10 && listed("gaps") == 0);
    assert!(!user.run("device list").stderr.contains("unknown"));

    let described: Value =
        serde_json::from_str(include_str!("../../../../docs/reference/openapi.json")).unwrap();
    assert!(CALL_PATHS.iter().all(|path| described["paths"][path]["post"].is_object()));
    assert_eq!(described["paths"].as_object().unwrap().len(), CALL_PATHS.len() + 5);
}
