//! The enclave's worker. Its host can make a job of its own, and so controls all that is sealed too.

use std::io::sink;

use priviot_attest::InsecureSimulator;
use priviot_circuit::{Code, rule::Rule};
use priviot_engine::{
    Input, Plan, Sender,
    joint::{
        self, Contribution, Demands, Readings, RuleBody, Secret, Supplies, Terms, Wiring, Work,
    },
    tasks::{AnyTask, Train, TrainOnGrid},
};
use priviot_error::Result;
use priviot_frame::{
    Arrival, Cell, Chain, Epoch, Frame, Key, Layout, Position, Record, Schema, Sealer,
    SegmentBuilder, SenderId, Suite,
};
use priviot_job::{
    Digest, Envelope, Identity, Job, JobKind, decode, encode,
    wire::{self, Kind, Relayed},
};
use priviot_learn::Training;
use serde_json::{Value, json};

use crate::{
    Parser,
    circuits::{HALF_ADDER, bits},
    join, json, parser, scheduler,
    shards::Chunk,
    split,
};

const FIELDS: &str = "y:f64 x:i16,scale=0.1,optional site:category,levels=a/b/c wet:bool at:time-us note:text,bytes=2";
const MEMORY_BYTES: u64 = 64 << 20;
const SALT: [u8; 32] = [0; 32];
const HOUR: i64 = 3_600_000_000;
const RULE: &str = "input y: 0 to 7\noutput high: bool = y > 3";

impl Supplies for &Fixture {
    fn pass(&mut self, _: u16, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        visit(&self.segments)
    }

    fn fetch(&mut self, _: Digest, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        visit(&self.adder.steps)
    }
}

struct Fixture {
    parties: [Identity; 2],
    schema: Schema,
    row_bytes: usize,
    rows: Vec<u8>,
    senders: Vec<Sender>,
    segments: Vec<u8>,
    adder: Code,
}

pub fn parsers() -> Vec<Parser> {
    let fixture = &*Box::leak(Box::new(Fixture::new()));
    let plans = Vec::from_iter(tasks().map(|task| json(&fixture.plan(task))));
    let senders = &fixture.senders;
    let segments = &fixture.segments;
    let coverage = json(&fixture.plan(json!("coverage")));
    let terms = fixture.terms();
    let contributions = terms.iter().zip(0..).map(|(terms, number)| {
        let contribution = fixture.contribution(&serde_json::from_slice(terms).unwrap(), 0);
        [&[number], &encode(&contribution.unwrap())[..]].concat()
    });
    let sharded = crate::shards::parsers(&plans, senders, segments);
    let mut parsers = vec![
        parser("stream", fixture.streams(), |mut input| {
            priviot_enclave::serve(&mut input, &mut sink(), Ok(&InsecureSimulator::default()), &[])
                .ok();
            Some(())
        }),
        parser("plans", &plans, |plan| fixture.run(input(plan, senders)?, plan, segments)),
        parser("plans", plans.iter().map(|plan| join(plan, &fixture.rows)), |both| {
            let (plan, rows) = split(both);
            fixture.run(input(plan, senders)?, plan, &seal(rows, fixture.row_bytes).1)
        }),
        parser("plans", [encode(senders)], {
            let plan = plans[1].clone();
            move |senders| {
                fixture.run(input(&plan, &decode::<Vec<_>>("", senders).ok()?)?, &plan, segments)
            }
        }),
        parser("scheduler", scheduler::EDITS, {
            let statistics = plans[1].clone();
            move |edits| {
                let input = input(&statistics, senders)?;
                let job = fixture.job(JobKind::Statistics, input.task_digest());
                scheduler::run(&job, &fixture.parties[0], input, segments, edits)
            }
        }),
        parser("segments", [segments], move |segments| {
            fixture.run(input(&coverage, senders)?, &coverage, segments)
        }),
        parser("joint", &terms, |terms| fixture.meet(terms, None)),
        parser("joint", Vec::from_iter(contributions), move |input| {
            let (choice, contribution) = input.split_first()?;
            fixture.meet(terms.get(usize::from(*choice))?, Some(contribution))
        }),
    ];
    parsers.extend(sharded);
    parsers
}

fn tasks() -> impl Iterator<Item = Value> {
    let training = |model: &str, solver: &str, split: Value| {
        json!({"model": model, "solver": solver, "l2": 0.5, "split": split, "seed": 1,
            "epochs": (solver == "sgd").then_some(2), "units": (model == "mlp").then_some(2),
            "plots": true})
    };
    let train = |training| json!({"training": {"columns": 4, "training": training}});
    let clock = json!({"standard_offset": 0, "offsets": [[0, 3600]]});
    let grid = json!({
        "calendar": {"every": HOUR, "nearest": false, "clock": clock},
        "series": [
            {"column": 0, "devices": {"start": 0, "end": 2}, "filtered": true, "aggregate": "mean"},
            {"column": 1, "devices": {"start": 0, "end": 1}, "label": [4, 0], "filtered": false,
                "aggregate": "last"},
        ],
        "target": "y", "horizon": 1, "fill": 2, "calendar_features": [["weekday", "weekday"]],
        "features": [{"name": "lag", "series": 0, "periods": 1}, {"name": "x", "series": 1, "periods": 0}],
        "times": {"start": 0, "end": i64::MAX}, "future": i64::MAX,
    });
    let every = json!({"microseconds": 8 * HOUR});
    let grouping = json!({"by_device": true, "by_column": 2, "every": every, "clock": clock});
    let steps = json!([
        {"column": 1}, {"column": 2}, {"label": 4}, "time", "device", {"constant": 2},
        {"calendar": [{"start": every}, 0, 3]}, {"calendar": [{"part": "iso_week"}, 0, 3]},
        {"calendar": [{"bin": {"origin": 5, "width": 9 * HOUR}}, 0, 3]}, {"calendar": [{"add_months": 1}, 0, 3]},
        {"binary": ["power", 0, 5]}, {"unary": ["ln", 10]}, {"table": [1, [[0, null], [2, 1]]]},
        {"choose": {"condition": 12, "then": 11, "otherwise": 9}}, {"binary": [{"compare": "less"}, 2, 5]},
    ]);
    let in_sequence = [
        steps.as_array().unwrap().clone(),
        vec![json!({"previous": 0}), json!("span"), json!("is_reading")],
    ]
    .concat();
    let aggregation = |steps: &Value, last: usize| {
        let quantiles = json!({"quantiles": {"shares": [0.5], "are_discrete": false}});
        let totals = json!([
            {"of": [13, "squares"]}, {"of": [last, "sum"]}, {"of": [0, quantiles]}, {"of": [0, "distinct"]}, {"of": [0, "bins"]},
            {"products": [0, 13]}, {"first": {"value": 0, "order": 3}}, {"levels": [1, 3]},
        ]);
        let keys = json!([{"value": 4}, {"value": 6}, {"value": 1, "levels": 3}]);
        let program = json!({"steps": steps, "clocks": [clock], "conditions": [14]});
        json!({"aggregation": {"program": program, "groupings": [{"keys": keys, "totals": totals}]}})
    };
    let trees = json!({"model": "trees", "boosting": {"trees": 2, "leaves": 3}, "split": {"latest": 0.25},
        "interval": 0.5, "folds": 2});
    let classes = json!({"model": "logistic", "l2": 1, "class_weights": "balanced"});
    let mut automatic = grid.clone();
    automatic["is_automatic"] = true.into();
    automatic["yesterday_lag"] = 1.into();
    automatic["series"][1]["window"] = json!({"rolling": "mean", "periods": 3});
    automatic["features"][1]["series"] = 0.into();
    let branch = json!({"terms": [0], "threshold": 1, "missing_left": true, "gain": 1,
        "left": {"value": 1}, "right": {"value": 2}});
    let forest = json!({"forest": {"base": [1], "anchor": 0, "trees": [{"output": 0, "branches": [branch]}]}});
    let model = json!({"inputs": [], "terms": [{"field": "x"}], "parameters": forest, "split": "none", "seed": 0});
    [
        json!("coverage"),
        json!({"statistics": {"columns": 4, "grouping": grouping}}),
        aggregation(&steps, 8),
        aggregation(&json!(in_sequence), 16),
        train(training("linear", "exact", json!({"latest": 0.25}))),
        train(training("logistic", "exact", json!({"sample": 0.25}))),
        train(training("logistic", "sgd", json!({"devices": [true, false]}))),
        train(training("mlp", "sgd", json!("none"))),
        json!({"grid_training": {"grid": grid, "training": training("linear", "exact", json!("none"))}}),
        train(trees),
        train(classes),
        json!({"grid_training": {"grid": automatic, "training": {"split": {"latest": 0.25}, "interval": 0.5}}}),
        json!({"applying": {"model": model, "examples": {"periods": grid}}}),
        json!({"grid_features": {"grid": grid, "periods": {"start": 0, "end": 1 << 20}, "count": 2}}),
    ]
    .into_iter()
}

/// As [`Input::new`], but with any text for a plan, and no padding for the fuzzer to waste time on.
fn input(plan: &[u8], senders: &[Sender]) -> Option<Input> {
    decode("", &encode(&(SALT, str::from_utf8(plan).ok()?, senders, None::<()>))).ok()
}

/// Two senders, who take turns to seal a row.
fn seal(rows: &[u8], row_bytes: usize) -> (Vec<Sender>, Vec<u8>) {
    let mut senders = Vec::new();
    let mut segments = Vec::new();
    for device in 0..2 {
        let id = SenderId(device);
        let suite = Suite::default();
        let mut chain = Chain::new(id, suite, Epoch::FIRST, Key::new([1; 16]));
        let mut sealer = Sealer::new(chain.clone(), 64);
        let own = rows.chunks(row_bytes).skip(device as usize).step_by(2).take(64);
        let frames = Vec::from_iter(own.map(|row| {
            let mut frame = Vec::new();
            sealer.seal(&[&[1], row].concat(), &mut frame).unwrap();
            frame
        }));
        let records = Vec::from_iter(frames.iter().map(|frame| {
            let Frame { header, body } = Frame::parse(frame).unwrap();
            Record { position: header.position, arrival: Arrival { time_ms: 1, cursor: 1 }, body }
        }));
        segments.extend(SegmentBuilder::default().pack(id, &records));
        senders.push(Sender {
            id,
            suite,
            epoch_length: 64,
            device,
            version_table: 0,
            first: Position::FIRST,
            last: None,
            last_batch: None,
            holes: Default::default(),
            erased_runs: Vec::new(),
            commitment: None,
            frames_expected: records.len() as u64,
            keys: vec![chain.advance().unwrap()],
        });
    }
    (senders, segments)
}

/// A job may take long, within its limits.
fn is_long(training: &Training) -> bool {
    let is_many =
        |count: Option<u32>, most| count.is_some_and(|count| (20..=most).contains(&count));
    is_many(training.epochs, 100_000)
        || is_many(training.units, 1_024)
        || is_many(training.boosting.trees, 10_000)
        || training.boosting.learning_rate.is_some_and(|rate| rate < 0.1)
}

impl Fixture {
    fn new() -> Self {
        let fields = Vec::from_iter(FIELDS.split(' ').map(String::from));
        let schema = priviot_catalogue::parse_schema(&fields).unwrap();
        let layout = Layout::new(&schema).unwrap();
        let mut rows = Vec::new();
        for step in 0..24_i64 {
            let cells = [
                Cell::Integer(step * step % 7 / 2 % 2),
                Cell::Integer(step * 5 % 11),
                Cell::Text(["a", "b", "c"][step as usize % 3]),
                Cell::Bool(step % 5 < 2),
                Cell::Time(i128::from((480_000 + step) * HOUR) * 1_000),
                Cell::Text("ok"),
            ];
            layout.pack(cells, &mut rows).unwrap();
        }
        let row_bytes = layout.row_bytes();
        let (senders, segments) = seal(&rows, row_bytes);
        let adder = Code::new(&priviot_circuit::read(HALF_ADDER.as_bytes(), None).unwrap().circuit);
        let parties = [1, 2].map(|seed| Identity::from_seed([seed; 32].into()));
        Self { parties, schema, row_bytes, rows, senders, segments, adder }
    }

    fn plan(&self, task: Value) -> Value {
        let column = |name, kind| json!({"name": name, "kind": kind});
        let number = json!("number");
        let levels = json!({"category": ["a", "b", "c"]});
        let truth = json!("bool");
        let steps = json!([
            {"column": 5}, {"label": 4}, "time", {"constant": 1},
            {"binary": [{"compare": "equal"}, 0, 3]}, {"binary": [{"compare": "at_least"}, 2, 3]},
            {"unary": ["is_missing", 1]}, {"binary": ["or", 5, 6]},
        ]);
        json!({
            "task": task,
            "selections": [
                {"column": column("y", &number)},
                {"column": column("x", &number)},
                {"column": column("site", &levels)},
                {"column": column("wet", &truth)},
                {"column": column("bed", &levels), "timelines": [[[0, 0]], [[0, 1], [5, null]]]},
                {"column": column("note", &number), "equals": "ok"},
            ],
            "filter": {"steps": steps, "clocks": [], "conditions": [4, 7]},
            "schemas": [self.schema], "version_tables": [[[1, 0]]],
            "oblivious": task["training"]["training"]["model"] != "trees",
        })
    }

    fn job(&self, kind: JobKind, task: Digest) -> Job {
        let mut job = Job::new(kind, task, MEMORY_BYTES, self.parties[0].public());
        job.parties.extend(kind.is_joint().then(|| self.parties[1].public().clone()));
        job
    }

    fn run(&self, input: Input, plan: &[u8], segments: &[u8]) -> Option<()> {
        let task = serde_json::from_slice::<Plan>(plan).ok()?.task;
        if let AnyTask::Training(Train { training, .. })
        | AnyTask::GridTraining(TrainOnGrid { training, .. }) = &task
        {
            (!is_long(training)).then_some(())?;
        }
        let job = self.job(task.needs().kind, input.task_digest());
        priviot_engine::run(&job, input, &mut Chunk(segments), &self.parties[0]).ok().map(drop)
    }

    /// They end where an input sealed to this very worker would have to come.
    fn streams(&self) -> [Vec<u8>; 4] {
        let job = |kind| encode(&self.job(kind, Digest::default())).to_vec();
        let signature = self.parties[0].sign(Digest::default());
        let greeting = encode(&(0_u16, vec![0_u8; 8], 9_u64, signature)).to_vec();
        let relayed = encode(&Relayed { role: 0, is_greeting: true, message: greeting.clone() });
        let trial = encode(&(Suite::default().cipher(), 0_u8, 16_u16, 1_u16)).to_vec();
        let streams = [
            vec![
                (Kind::Job, job(JobKind::Training)),
                (Kind::Nonce, vec![0; 32]),
                (Kind::Input, greeting),
            ],
            vec![
                (Kind::Job, job(JobKind::Rule)),
                (Kind::Terms, vec![]),
                (Kind::Input, relayed.to_vec()),
            ],
            vec![
                (Kind::Shard, job(JobKind::Training)),
                (Kind::Nonce, vec![0; 32]),
                (Kind::Segments, vec![0; 4]),
                (Kind::End, vec![]),
            ],
            vec![(Kind::Trials, vec![]), (Kind::Trials, trial)],
        ];
        streams.map(|messages| {
            let mut stream = Vec::new();
            messages
                .iter()
                .for_each(|(kind, bytes)| wire::write(&mut stream, *kind, bytes).unwrap());
            stream
        })
    }

    fn terms(&self) -> Vec<Vec<u8>> {
        let pool = json!({"owners": [0], "columns": ["y", "x", "site"], "filters": []});
        let rule = Rule::parse(RULE).unwrap();
        let hash = Code::new(&rule.compile().unwrap()).header.hash();
        let on_rows =
            |body| json!({"rule": {"interface": rule.interface, "reader": 0, "body": body}});
        let sizes = json!({"input_bits": 2, "gates": 2, "output_bits": 1});
        let works = [
            json!({"statistics": {"pool": pool, "is_grouped": true, "every_microseconds": 8 * HOUR}}),
            json!({"training": {"pool": pool, "training": Training::default()}}),
            json!({"circuit": {"wiring": {"stored": self.adder.header}, "inputs": [[0, 1], [1, 1]]}}),
            json!({"circuit": {"wiring": {"universal": sizes}, "inputs": [[0, 2]], "programmer": 1}}),
            on_rows(json!({"public": {"source": RULE, "hash": hash}})),
            on_rows(json!({"secret": {"vendor": 1, "gates": 3}})),
        ];
        let privacy = json!({
            "epsilon": 20, "protects": "row", "max_rows": 1, "has_quantiles": false,
            "ranges": {"y": {"from": 0, "to": 9}}, "levels": {"site": ["north"]},
        });
        let terms = |work: &serde_json::Value, privacy: Option<&serde_json::Value>| {
            json(&json!({"parties": ["a", "b"], "deadline": 0, "work": work, "privacy": privacy}))
        };
        let plain_statistics = json!({"statistics": {"pool": pool, "is_grouped": true}});
        let private = [&plain_statistics, &works[1]].map(|work| terms(work, Some(&privacy)));
        works.iter().map(|work| terms(work, None)).chain(private).collect()
    }

    /// What an honest party brings. `None` if the job would only take long.
    fn contribution(&self, terms: &Terms, role: u16) -> Option<Contribution> {
        let sizes = match &terms.work {
            Work::Training { training, .. } if is_long(training) => return None,
            Work::Circuit { wiring: Wiring::Universal(sizes), .. } => Some(*sizes),
            Work::Rule { interface, body: RuleBody::Secret { gates, .. }, .. } => {
                Some(RuleBody::sizes(interface, *gates))
            }
            _ => None,
        };
        let program = match sizes {
            Some(sizes) if sizes.check().ok()? > 300 => return None,
            Some(sizes) => Some(Secret::Inline(bits(sizes.circuit().ok()?.program_bits()))),
            None => None,
        };
        let input = || input(&json(&self.plan(json!("coverage"))), &self.senders).unwrap();
        let readings = terms.columns(role).map(|_| Readings {
            input: input(),
            frames: priviot_engine::survey(input(), &mut Chunk(&self.segments)).unwrap().frames,
            shortfall: joint::Shortfall::default(),
            units: joint::Units::default(),
            own_names: Default::default(),
            demands: Demands {
                minimum: priviot_learn::Minimum::NONE,
                allows_levels: true,
                allows_quantiles: true,
                allows_extremes: false,
            },
        });
        let count = terms.work.widths(role).iter().sum::<usize>().min(1 << 12);
        Some(Contribution {
            salt: SALT,
            bits: Some(Secret::Inline(bits(count))),
            program,
            readings,
            waives_oblivious: false,
        })
    }

    /// `first` stands in for the first party's contribution.
    fn meet(&self, text: &[u8], first: Option<&[u8]>) -> Option<()> {
        let text = str::from_utf8(text).ok()?;
        let terms: Terms = serde_json::from_str(text).ok()?;
        let job = self.job(terms.work.kind(), Job::task_digest(&SALT, text));
        terms.check(&job).ok()?;
        let honest = |role| Some(encode(&self.contribution(&terms, role)?));
        let inputs =
            vec![first.map_or_else(|| honest(0), |own| Some(own.to_vec().into()))?, honest(1)?];
        let sealed = Envelope::seal(&job, &SALT, text).unwrap().terms;
        joint::run(&job, &sealed, inputs, Digest::default(), &mut { self }, &self.parties[0])
            .ok()
            .map(drop)
    }
}
