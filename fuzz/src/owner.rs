//! What an owner types, and the files that others hand to an owner.

use std::{cell::RefCell, io::sink, path::Path, rc::Rc, time::Duration};

use priviot_api::Invite;
use priviot_attest::Policy;
use priviot_cipher_tools::known_answers;
use priviot_frame::{Layout, Suite};
use priviot_job::Receipt;
use priviot_learn::{ModelKind, Solver, Training};
use priviot_model::{Model, Predictor};
use priviot_owner::{
    Access, GridRequest, Home, ImportRequest, MemberRequest, NewRole, Owner, RecoveryKey,
    RunOptions, Scope, StatsRequest, TrainRequest, Welcome,
};
use priviot_table::{Format, Options};

use crate::{Parser, folder, json, parser, tables::READINGS, text_parser, write};

const STREAM: &str = "beds";
const FILTERS: [&str; 3] = [
    "temp > 20 and (site = north or 'yield' is missing)",
    "not wet = true or site in (north, \"south\")",
    "time >= '2024-03-01 02:00' and temp is not missing",
];
const FIELDS: [&str; 2] = [
    "at:time t:i16,scale=0.01,offset=-3,unit=C,optional",
    "s:category,levels=a/b n:text,bytes=9 f:f32 b:bool",
];
const KNOWN_ANSWER: &str = "Count = 1\nKey = 000102030405060708090A0B0C0D0E0F\n\
    Nonce = 000102030405060708090A0B0C0D0E0F\nPT = 00\nAD = \nCT = 00112233445566778899AABBCCDDEEFF00\n";

/// A new home, with an embedded store that holds one stream.
pub fn home_in(name: &str) -> (Owner, RecoveryKey) {
    let (mut owner, key) = Owner::init(Home::at(folder(name)), None, Access::default()).unwrap();
    let options = Options {
        device_column: Some("probe".into()),
        category: vec!["site".into()],
        ..Options::default()
    };
    let files = vec![write("readings.csv", READINGS).into()];
    let request = ImportRequest { stream: STREAM.into(), files, options, ..Default::default() };
    owner.import(&request, &|_| ()).unwrap();
    (owner, key)
}

fn training(target: &str) -> TrainRequest {
    TrainRequest { scope: Scope::of(STREAM), target: target.into(), ..TrainRequest::default() }
}

/// The lags, and then any features and aggregates, apart by semicolons.
fn forecast(text: &str) -> TrainRequest {
    let mut parts = text.split(';').map(String::from);
    let lags = Vec::from_iter(parts.next());
    let features = Vec::from_iter(parts.next());
    let every = Duration::from_secs(3_600);
    let aggregates = parts.collect();
    let grid = GridRequest { every, horizon: every, lags, aggregates, ..GridRequest::default() };
    TrainRequest { grid: Some(grid), features, ..training("yield") }
}

pub fn parsers() -> Vec<Parser> {
    let (mut owner, key) = home_in("home");
    let network = Training {
        model: Some(ModelKind::Mlp),
        solver: Solver::Sgd,
        units: Some(2),
        ..Training::default()
    };
    let network = TrainRequest { training: network, ..training("yield") };
    let trained = [training("yield"), training("wet"), network, forecast("1h;temp")]
        .map(|request| owner.train(&request, &RunOptions::default()).unwrap());
    let request = Home::at(folder("colleague")).request_membership(Access::default()).unwrap();
    let welcome = owner.add_member("colleague", &NewRole::Admin, &request).unwrap();
    let cursor = json(&owner.first_cursor(STREAM));
    let token = priviot_api::Token::generate();
    let invite = Invite { address: priviot_api::Address::new("[::1]:7443", None).unwrap(), token };
    let owner = Rc::new(RefCell::new(owner));
    let forecaster = owner.clone();
    let follower = owner.clone();

    vec![
        text_parser("filter", FILTERS, move |input| {
            let scope = Scope { filters: vec![input.into()], ..Scope::of(STREAM) };
            let request = StatsRequest { scope, ..StatsRequest::default() };
            owner.borrow_mut().stats(&request, &RunOptions::default()).ok().map(drop)
        }),
        text_parser("lags", ["1h;temp", "temp=1h;beds.temp,a/yield;temp=max"], move |input| {
            forecaster.borrow_mut().train(&forecast(input), &RunOptions::default()).ok().map(drop)
        }),
        parser("documents", [cursor], move |input| {
            follower.borrow().read_cursor(write("input", input), STREAM).ok().map(drop)
        }),
        text_parser("words", FIELDS, |input| {
            let fields = Vec::from_iter(input.split(' ').map(String::from));
            let schema = priviot_owner::parse_schema(&fields).ok()?;
            schema.fields.iter().for_each(|field| drop(priviot_owner::describe_type(field)));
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
        text_parser("words", [&invite.expose(), &*key.expose(), "EU868/DR3"], |input| {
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
