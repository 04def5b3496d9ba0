//! What an owner types, and the files that others hand to an owner.

use std::{cell::RefCell, io::sink, path::Path, rc::Rc, time::Duration};

use priviot_api::Invite;
use priviot_attest::Policy;
use priviot_cipher_tools::known_answers;
use priviot_frame::{Layout, Suite};
use priviot_home::RecoveryKey;
use priviot_job::Receipt;
use priviot_learn::{ModelKind, Solver};
use priviot_model::{Model, Predictor};
use priviot_sdk::{
    Owner, Rows, Unattended,
    homes::Init,
    imports::ImportFiles,
    members::{AddMember, MemberRequest, RequestMembership, RoleName, Welcome},
    queries::Query,
    statistics::{JobSettings, Stats},
    training::{Fit, Grid, Train},
};
use priviot_table::{Format, Options};

use crate::{Parser, folder, json, parser, tables::READINGS, text_parser, write};

const STREAM: &str = "beds";
const FILTERS: [&str; 3] = [
    "temp > 20 and (site = north or 'yield' is missing)",
    "not wet = true or site in (north, \"south\")",
    "time >= '2024-03-01 02:00' and temp is not missing",
];
const QUERIES: [&str; 5] = [
    "SELECT device, time::date, avg(temp), corr(temp, yield), median(yield) FROM beds WHERE site LIKE 'n%' GROUP BY 1, 2 HAVING count(DISTINCT wet) > 0",
    "SELECT time_bucket_gapfill('1 hour', time) AS t, locf(last(site)), interpolate(increase(yield)), duration(wet, '2 h') FROM beds GROUP BY t",
    "WITH a AS (SELECT *, round(temp / 3, 1) r FROM beds) SELECT DISTINCT ON (site) r, lag(r) OVER (ORDER BY time) FROM a ORDER BY site, r DESC LIMIT 3",
    "SELECT to_char(time - interval '1 month', 'YYYY-MM'), CASE WHEN temp IN (1, 2) THEN upper(site) END FROM beds b FULL JOIN (VALUES (20.5)) v (temp) USING (temp)",
    "EXPLAIN SELECT extract(hour FROM time AT TIME ZONE 'Asia/Tokyo') FROM beds WHERE temp > (SELECT avg(temp) FROM beds) UNION SELECT * FROM generate_series(1, 3)",
];
const FIELDS: [&str; 2] = [
    "at:time t:i16,scale=0.01,offset=-3,unit=C,optional",
    "s:category,levels=a/b n:text,bytes=9 f:f32 b:bool",
];
const KNOWN_ANSWER: &str = "Count = 1\nKey = 000102030405060708090A0B0C0D0E0F\n\
    Nonce = 000102030405060708090A0B0C0D0E0F\nPT = 00\nAD = \nCT = 00112233445566778899AABBCCDDEEFF00\n";

/// A new home, with an embedded store that holds one stream, and its recovery key.
pub fn home_in(name: &str) -> (Owner, String) {
    let mut owner = Owner::at(folder(name));
    let key = owner.perform(Init::default(), &Unattended).unwrap().recovery_key.to_string();
    let reading = Options {
        device_column: Some("probe".into()),
        category: vec!["site".into()],
        ..Options::default()
    };
    let files = vec![write("readings.csv", READINGS).into()];
    let request = ImportFiles { stream: Some(STREAM.into()), files, reading, ..Default::default() };
    owner.perform(request, &Unattended).unwrap();
    (owner, key)
}

/// Returns the newcomer's request and welcome.
pub fn admit(owner: &mut Owner, name: &str, role: RoleName) -> (MemberRequest, Welcome) {
    let candidate =
        Owner::at(folder(name)).perform(RequestMembership { passphrase: None }, &Unattended);
    let request = candidate.unwrap().request;
    let add = AddMember { name: name.into(), request: request.clone(), role, streams: Vec::new() };
    (request, owner.perform(add, &Unattended).unwrap().welcome)
}

fn training(target: &str) -> Train {
    Train { stream: STREAM.into(), target: target.into(), ..Train::default() }
}

/// The lags, and then any features and aggregates, apart by semicolons.
fn forecast(text: &str) -> Train {
    let mut parts = text.split(';').map(String::from);
    let lag = Vec::from_iter(parts.next());
    let features = Vec::from_iter(parts.next());
    let horizon = vec![Duration::from_secs(3_600)];
    let grid = Grid { horizon, lag, aggregate: parts.collect(), ..Grid::default() };
    Train { grid, features, ..training("yield") }
}

pub fn parsers() -> Vec<Parser> {
    let (mut owner, key) = home_in("home");
    let fit =
        Fit { model: Some(ModelKind::Mlp), solver: Solver::Sgd, units: Some(2), ..Fit::default() };
    let network = Train { fit, ..training("yield") };
    let trained = [training("yield"), training("wet"), network, forecast("1h;temp")]
        .map(|request| owner.perform(request, &Unattended).unwrap());
    let (request, welcome) = admit(&mut owner, "colleague", RoleName::Admin);
    let cursor = json(&owner.readings(&Unattended).unwrap().first_cursor(STREAM));
    let token = priviot_api::Token::generate();
    let invite = Invite { address: priviot_api::Address::new("[::1]:7443", None).unwrap(), token };
    let owner = Rc::new(RefCell::new(owner));
    let forecaster = owner.clone();
    let follower = owner.clone();
    let asker = owner.clone();

    vec![
        text_parser("filter", FILTERS, move |input| {
            let rows = Rows { filters: vec![input.into()], ..Rows::default() };
            let request = Stats { stream: STREAM.into(), rows, ..Stats::default() };
            owner.borrow_mut().perform(request, &Unattended).ok().map(drop)
        }),
        text_parser("sql", QUERIES, move |input| {
            let job = JobSettings {
                memory: Some(64 << 20),
                oblivious: Some(input.len() % 2 == 0),
                is_view: true,
            };
            let request = Query { sql: input.into(), job, ..Query::default() };
            let answer = asker.borrow_mut().perform(request, &Unattended).ok()?;
            answer.table.write(&mut sink(), priviot_sdk::Style::plain(Format::Csv)).ok()
        }),
        text_parser("lags", ["1h;temp", "temp=1h;beds.temp,a/yield;temp=max"], move |input| {
            forecaster.borrow_mut().perform(forecast(input), &Unattended).ok().map(drop)
        }),
        parser("documents", [cursor], move |input| {
            follower
                .borrow_mut()
                .readings(&Unattended)
                .ok()?
                .read_cursor(write("input", input), STREAM)
                .ok()
                .map(drop)
        }),
        text_parser("words", FIELDS, |input| {
            let fields = Vec::from_iter(input.split(' ').map(String::from));
            let schema = priviot_catalogue::parse_schema(&fields).ok()?;
            schema.fields.iter().for_each(|field| drop(priviot_catalogue::describe_type(field)));
            Layout::new(&schema).ok().map(drop)
        }),
        parser("documents", trained.iter().map(|trained| json(&trained.model)), |input| {
            let model = Model::from_json(input).ok()?;
            drop((model.summary(), model.to_onnx(), model.findings(None)));
            let predictor = Predictor::open(&model, Path::new("readings.csv"), Options::default());
            predictor.ok()?.write(sink(), Format::Csv, true).ok().map(drop)
        }),
        parser("documents", [json(&trained[0].receipt)], |input| {
            Receipt::from_json(input).ok()?.verify(&Policy::default(), 1 << 30).ok().map(drop)
        }),
        parser("documents", [json(&request), json(&welcome)], |input| {
            let request =
                MemberRequest::from_json(input).map(|request| drop(request.fingerprint()));
            request.or(Welcome::from_json(input).map(drop)).ok()
        }),
        text_parser("words", [&invite.expose(), &*key, "EU868/DR3"], |input| {
            drop(input.parse::<RecoveryKey>());
            if let Ok(link) = input.parse::<priviot_firmware::lorawan::Link>() {
                drop(link.rows_per_frame(4, Suite::default()));
            }
            input.parse::<Invite>().ok().map(drop)
        }),
        text_parser("words", [KNOWN_ANSWER], |input| {
            drop(known_answers::check(
                &known_answers::parse(input).ok()?,
                Suite::default().cipher(),
            ));
            Some(())
        }),
    ]
}
