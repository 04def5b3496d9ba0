//! Homomorphic aggregation: an owner's contribution, and what the analyst makes of the total.

use priviot_api::{Blob, Closing, EncryptedSum, StudyRef, StudyStatus};
use priviot_attest::Trust;
use priviot_error::{Code, Error, Result, Warning, name_key};
use priviot_learn::{
    Column, ColumnKind, Fit, Metrics, ModelKind, Parameters, Scores, Split, Term, Uncertainty,
};
use priviot_model::{Frames, Memory, Model, Named, Provenance, Rows};
use priviot_pool::{AnalystKey, COUNTERS, Moments, Study, Sum, Tally};
use priviot_table::Value;
use serde::Serialize;

use crate::{
    Engine, Owner, Place, Progress, Scope, catalogue::Action, export::Columns, query::Query,
};

#[derive(Serialize)]
pub struct Contribution {
    pub study: String,
    pub contribution: String,
    pub rows: Rows,
    pub frames: Frames,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub sum: Sum,
}

#[derive(Serialize)]
pub struct Pooled {
    pub study: String,
    /// The total is of exactly these. Each owner was shown its own.
    #[serde(rename = "contribution_ids")]
    pub contributions: Vec<String>,
    pub rows: Rows,
    pub frames: Frames,
    pub fields: Named<PooledField>,
    pub model: Option<Model>,
}

#[derive(Serialize)]
pub struct PooledField {
    pub sum: f64,
    pub mean: f64,
    pub deviation: f64,
    pub covariances: Named<f64>,
}

/// A linear model to fit, as places among a study's fields.
pub struct Formula {
    target: usize,
    features: Vec<usize>,
}

impl Owner {
    /// Opens the rows here, and encrypts their sums for the study's analyst.
    pub fn contribution(
        &mut self,
        scope: &Scope,
        study: &Study,
        progress: &dyn Fn(Progress),
    ) -> Result<Contribution> {
        let id = study.terms().id().to_string();
        let detail = format!("{}, for study {id}", scope.summary());
        self.note_query(Action::Stats, &[&scope.stream], Engine::Local, &detail)?;
        let query = Query::new(self.catalogue(), scope)?;
        let columns = Columns::new(&query, false);
        let place = |field: &String| {
            let column = query.column(field)?;
            let place = columns.names.iter().position(|name| *name == column.name);
            place
                .filter(|_| matches!(column.kind, ColumnKind::Number | ColumnKind::Bool))
                .ok_or_else(|| {
                    Code::Usage.error(
                        format!("{field:?} is not a number or a bool"),
                        "a study can pool only those",
                    )
                })
        };
        let places = study.fields().iter().map(place).collect::<Result<Vec<_>>>()?;

        let (mut tally, mut missing) = (Tally::new(study.fields()), 0);
        let (frames, warnings) = self.read_rows(&query, progress, &mut |layout, row| {
            let values = columns.values(layout, row);
            match places.iter().map(|&place| number(&values[place])).collect::<Option<Vec<_>>>() {
                Some(numbers) => tally.add(&numbers)?,
                None => missing += 1,
            }
            Ok(())
        })?;
        let mut moments = tally.finish(to_counters(missing, &frames))?;
        for (is_bool, field) in moments.bools.iter_mut().zip(study.fields()) {
            *is_bool = query.column(field)?.kind == ColumnKind::Bool;
        }
        let sum = study.seal(&moments)?;
        let (contribution, rows) =
            (sum.contributions()[0].to_string(), Rows { used: moments.rows(), missing });
        Ok(Contribution { study: id, contribution, rows, frames, warnings, sum })
    }

    pub fn contribute(&self, contribution: &Sum) -> Result<StudyStatus> {
        self.require_shared_server()?;
        self.cloud.contribute(EncryptedSum { sum: Blob(contribution.to_bytes()) })
    }

    pub fn study_status(&self, study: &Study) -> Result<StudyStatus> {
        self.require_shared_server()?;
        self.cloud.study_status(StudyRef { study: study.terms().id() })
    }

    /// The server takes no contribution after this, and gives the same total each time.
    pub fn close_study(&self, key: &AnalystKey) -> Result<Sum> {
        self.require_shared_server()?;
        let closing = Closing { study: key.study()?.terms().id(), proof: key.closing_proof() };
        Sum::from_bytes(&self.cloud.close_study(closing)?.sum.0)
    }

    fn require_shared_server(&self) -> Result<()> {
        if matches!(self.place, Place::Server(_)) {
            return Ok(());
        }
        Err(Code::Usage.error(
            "this home has no server that other owners can reach",
            "use files: `he contribute -o FILE`, `he add` and `he result --total FILE`",
        ))
    }
}

fn number(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Integer(whole) => Some(whole as f64),
        Value::Number(number) => Some(number).filter(|number| !number.is_nan()),
        Value::Bool(truth) => Some(truth.into()),
        _ => None,
    }
}

/// In the order in which a contribution holds them.
fn counters<'a>(missing: &'a mut u64, frames: &'a mut Frames) -> [&'a mut u64; COUNTERS] {
    [
        missing,
        &mut frames.read,
        &mut frames.used,
        &mut frames.duplicate,
        &mut frames.rejected,
        &mut frames.unreached,
        &mut frames.revoked,
        &mut frames.erased,
        &mut frames.gaps,
        &mut frames.empty_epochs,
        &mut frames.early_ends,
    ]
}

fn to_counters(mut missing: u64, frames: &Frames) -> [u64; COUNTERS] {
    counters(&mut missing, &mut { *frames }).map(|counter| *counter)
}

fn from_counters(values: [u64; COUNTERS]) -> (u64, Frames) {
    let (mut missing, mut frames) = (0, Frames::default());
    for (counter, value) in counters(&mut missing, &mut frames).into_iter().zip(values) {
        *counter = value;
    }
    (missing, frames)
}

impl Formula {
    /// With no `features`, all but the target are.
    pub fn new(study: &Study, target: &str, features: &[String]) -> Result<Self> {
        let fields = study.fields();
        let place = |name: &str| {
            let place = fields.iter().position(|field| name_key(field) == name_key(name));
            place.ok_or_else(|| {
                Error::unknown_name("field", name, fields.iter().map(String::as_str))
            })
        };
        let (target, named) =
            (place(target)?, features.iter().map(|name| place(name)).collect::<Result<Vec<_>>>()?);
        if named.contains(&target) {
            return Err(
                Code::Usage.error("the target is among the features", "leave it out of --features")
            );
        }
        let is_feature =
            |&field: &usize| field != target && (named.is_empty() || named.contains(&field));
        Ok(Self { target, features: (0..fields.len()).filter(is_feature).collect() })
    }

    fn fit(&self, fields: &[String], moments: &Moments, rows_missing: u64) -> Result<Fit> {
        let found = moments.regress(self.target, &self.features)?;
        let rows = moments.rows() as f64;
        let variance = |field: usize| moments.covariance(field, field) * (rows - 1.0) / rows;
        let metrics = |mean_square: f64| Metrics {
            r2: Some(1.0 - mean_square / variance(self.target)),
            rmse: Some(mean_square.sqrt()),
            ..Metrics::default()
        };
        let input = |&field: &usize| Column {
            name: fields[field].clone(),
            kind: if moments.bools[field] { ColumnKind::Bool } else { ColumnKind::Number },
        };
        let dropped = self.features.iter().filter(|field| !found.kept.contains(field));
        let dropped: Vec<_> = dropped.map(|&field| fields[field].clone()).collect();
        let warn = |name| {
            Warning::new(
                "collinear",
                format!("{name:?} is constant or determined by earlier fields, so it is left out"),
            )
        };
        Ok(Fit {
            kind: ModelKind::Linear,
            target: fields[self.target].clone(),
            classes: None,
            inputs: found.kept.iter().map(input).collect(),
            terms: found
                .kept
                .iter()
                .map(|&field| Term { field: fields[field].clone(), level: None })
                .collect(),
            deviations: found.kept.iter().map(|&field| variance(field).sqrt()).collect(),
            warnings: dropped.iter().map(warn).collect(),
            dropped,
            parameters: Parameters::Linear {
                intercept: found.estimates[0],
                coefficients: found.estimates[1..].into(),
            },
            uncertainty: Some(Uncertainty {
                standard_errors: found.standard_errors,
                degrees_of_freedom: Some(found.degrees_of_freedom),
            }),
            l2: 0.0,
            rows_missing,
            training: Scores {
                rows: moments.rows(),
                metrics: metrics(found.residual_squares / rows),
                baseline: metrics(variance(self.target)),
                plot: None,
            },
            split: Split::None,
            holdout: None,
        })
    }
}

impl Pooled {
    pub fn open(key: &AnalystKey, total: &Sum, formula: Option<&Formula>) -> Result<Self> {
        let (study, moments) = (key.study()?, key.open(total)?);
        let (names, id) = (study.fields(), study.terms().id().to_string());
        let (missing, frames) = from_counters(moments.counters);
        let field = |place: usize| PooledField {
            sum: moments.sum(place),
            mean: moments.mean(place),
            deviation: moments.covariance(place, place).sqrt(),
            covariances: names
                .iter()
                .cloned()
                .zip((0..).map(|other| moments.covariance(place, other)))
                .collect(),
        };
        let model = |formula: &Formula| -> Result<Model> {
            // Every row was opened on its own owner's machine.
            let memory = Memory { held: false, passes: 1 };
            let provenance =
                Provenance { trust: Trust::Local, frames, memory, job: id.clone(), receipt: None };
            Ok(Model::new(
                formula.fit(names, &moments, missing)?,
                provenance,
                Vec::new(),
                String::new(),
            )?
            .0)
        };
        Ok(Self {
            model: formula.map(model).transpose()?,
            contributions: total.contributions().iter().map(ToString::to_string).collect(),
            rows: Rows { used: moments.rows(), missing },
            frames,
            fields: names.iter().cloned().zip((0..).map(field)).collect(),
            study: id,
        })
    }
}
