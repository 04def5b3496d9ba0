//! The changes in a catalogue's entry, as an admin with a modified client could write them, and what
//! the other members then do with that catalogue.

use std::{fs, io::sink, path::Path, time::Duration};

use priviot_analytics::{Analytics, RunOptions, StatsRequest};
use priviot_api::{Blob, EntriesFrom, Entry};
use priviot_catalogue::{Enrolment, Members, Session};
use priviot_job::{Digest, Identity, Sealed, SecretKey, Signature, decode, encode};
use priviot_readings::{Readings, Scope};
use priviot_sdk::{Owner, Style, Unattended, fleet::ShowFleet, members::RoleName};
use priviot_table::Format;
use serde_json::{Value, json};

use crate::{
    Parser, folder, json,
    owner::{admit, home_in},
    parser,
};

/// Format, number, previous entry, grants, earlier key and body.
type Signed = (u8, u64, Digest, Vec<Sealed>, Option<Vec<u8>>, Vec<u8>);

const ORIGINAL: &str = "original";

fn signed(entry: &Entry) -> Signed {
    decode::<(Signed, Signature)>("", &entry.sealed.0).unwrap().0
}

fn history() -> Vec<Entry> {
    let (mut owner, _) = home_in(ORIGINAL);
    let schema = priviot_catalogue::parse_schema(&["at:time".into(), "t:i16,scale=0.5".into()]);
    let schema = schema.unwrap();
    let session = owner.session(&Unattended).unwrap();
    session.commit(|draft| draft.add_stream("live", &schema)).unwrap();
    let enrolment = Enrolment::new("live", ["kept", "revoked", "erased"].map(String::from).into());
    session.commit(|draft| draft.enrol(&enrolment, None)).unwrap();
    session.commit(|draft| draft.label("kept", "live", "site=north", None)).unwrap();
    session
        .commit(|draft| draft.set_retention("live", Some(Duration::from_secs(1 << 20))))
        .unwrap();
    let mut readings = Readings::of(session);
    readings.revoke_device("revoked", None).unwrap();
    readings.erase(&readings.plan_device_erasure("erased", None, None).unwrap()).unwrap();
    admit(&mut owner, "installer", RoleName::Enroller);
    owner.session(&Unattended).unwrap().cloud().entries(EntriesFrom { number: 0 }).unwrap().entries
}

fn copy_of_home() -> Session {
    let copy = folder("copy");
    for path in fs::read_dir(ORIGINAL).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_file() {
            fs::write(copy.join(path.file_name().unwrap()), fs::read(&path).unwrap()).unwrap();
        }
    }
    Owner::at(copy).take_session(&Unattended).unwrap()
}

fn look_around(session: &mut Session) -> Option<()> {
    let catalogue = session.catalogue();
    drop((session.audit_trail(), catalogue.imports(None), catalogue.trust_policy()));
    let members = Members::of(session);
    drop((members.list(), members.plan_rotation(true, &[])));
    let readings = Readings::of(session);
    drop((readings.activity(None), readings.losses()));
    drop(readings.plan_expiry("2100-01-01T00:00:00Z".parse().unwrap()));
    for stream in session.catalogue().stream_infos().ok()? {
        let catalogue = session.catalogue();
        drop((catalogue.stream_details(&stream.name), catalogue.live_layout(&stream.name)));
        drop(catalogue.budget(&stream.name).map(|budget| budget.left().to_string()));
        let scope = Scope::of(&stream.name);
        let mut readings = Readings::of(session);
        drop((readings.latest(&scope), readings.plan_stream_deletion(&stream.name)));
        let style = Style { format: Format::Csv, escapes_formulas: true };
        drop(readings.export(&scope, &mut sink(), style, &|_| ()));
        let request = StatsRequest { scope, by_device: true, ..StatsRequest::default() };
        drop(Analytics::of(readings).stats(&request, &RunOptions::default()));
    }
    Some(())
}

pub fn parser_of_changes() -> Parser {
    let entries = history();
    let settings = fs::read(Path::new(ORIGINAL).join("home.json")).unwrap();
    let settings: Value = serde_json::from_slice(&settings).unwrap();
    let seed = hex::decode(settings["seed"].as_str().unwrap()).unwrap();
    let admin = Identity::from_seed(<[u8; 32]>::try_from(seed).unwrap().into());
    let context = Digest::of("priviot 1 catalogue key", &[]);
    let mut grants = entries.iter().flat_map(|entry| signed(entry).3);
    let key =
        grants.find_map(|grant| SecretKey::from_slice(&admin.open(context, &grant)?)).unwrap();
    let seeds = Vec::from_iter(entries.iter().map(signed).map(|(_, _, previous, _, _, body)| {
        let body: Value = serde_json::from_slice(&key.open(&previous.0, &body).unwrap()).unwrap();
        json(&body["changes"])
    }));
    let rare = [
        json!([{"member_removed": {"member": 2, "exposes": true}}, {"stream_deleted": {"stream": 1}}]),
        json!([{"adopter_named": {"stream": 1, "member": 2}}, {"senders_accepted": {"stream": 1, "senders": [7]}}]),
        json!([{"alert_added": {"stream": 0, "alert": {"name": "hot", "when": "temp > 20", "hysteresis": 1, "for_seconds": 60}}}]),
        json!([{"alert_added": {"stream": 1, "alert": {"name": "quiet", "silent_seconds": 9, "timezone": "UTC"}}}]),
        json!([{"size_stated": {"stream": 0, "size": {"devices": 3}}}, {"timezone_set": {"zone": "Europe/Berlin"}}]),
        json!([{"alert_removed": {"stream": 0, "name": "hot"}}]),
        json!([{"budget_set": {"stream": 0, "total": 9}}, {"disclosed": {"stream": 0, "disclosure":
            {"to": "job", "attempt": Digest::default(), "cost": 5, "protects": "row", "recipients": ["a"], "terms": ""}}}]),
        json!([{"republished": {"from": 3}}]),
        json!([{"queried": {"streams": [0], "action": "stats", "engine": "local", "detail": ""}}]),
    ];
    let number = entries.len() as u64;
    let previous = entries.last().unwrap().digest();

    parser("catalogue", seeds.into_iter().chain(rare.iter().map(json)), move |input| {
        let changes: Value = serde_json::from_slice(input).ok()?;
        let body =
            json!({"author": admin.public().fingerprint(), "time": 1 << 30, "changes": changes});
        let body = key.seal(&previous.0, &json(&body));
        let signed: Signed = (1, number, previous, Vec::new(), None, body);
        let signature = admin.sign(Digest::of("priviot 1 signed entry", &[&encode(&signed)]));
        let sealed = Blob(encode(&(signed, signature)).to_vec());
        let mut session = copy_of_home();
        let entry = Entry { number, sealed, secrets: Vec::new(), destroys: Vec::new() };
        session.cloud().append_entry(entry).unwrap();
        Readings::of(&mut session).refresh().ok()?;
        look_around(&mut session)?;
        drop(session);
        let mut owner = Owner::at("copy");
        drop(owner.perform(ShowFleet { stream: None }, &Unattended));
        Some(())
    })
}
