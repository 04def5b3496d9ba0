//! An owner's one contribution to a study. The difference of two would show rows, so the home keeps
//! its own record, and does not rely on the server's.

use priviot_api::{Blob, EncryptedSum, StudyStatus};
use priviot_catalogue::Action;
use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{MIN_ROWS, UNIT},
};
use priviot_files::Draft;
use priviot_learn::{ColumnKind, Conversion, Minimum, Support, oblivious::Mode};
use priviot_model::{Frames, Rows, unit};
use priviot_pool::{Study, Tally};
use priviot_readings::{Checked, Columns, Engine, Progress, Query, Scope};
use priviot_table::Value;
use serde::{Deserialize, Serialize};

use super::{FOLDER, Studies, neighbours::Neighbours, to_counters};

pub struct Contributing<'a> {
    pub study: &'a Study,
    pub scope: Scope,
    /// Fields with the units that the owners agreed on, where the study names none.
    pub units: Vec<(String, String)>,
    /// No sum may rest on fewer rows.
    pub rows_min: u64,
    /// Takes the contribution in the server's place.
    pub file: Option<Draft>,
}

#[derive(Serialize)]
pub struct Contribution {
    pub study: String,
    pub contribution: String,
    pub rows: Rows,
    pub frames: Frames,
    pub warnings: Vec<Warning>,
    /// The server's answer, unless a file took the contribution.
    #[serde(skip)]
    pub status: Option<StudyStatus>,
}

/// Saved before the contribution leaves. If that fails midway, the very same bytes go again.
#[derive(Serialize, Deserialize)]
struct Record {
    contribution: String,
    /// The stream and its rows, in words.
    choice: String,
    /// The rows and the frames as JSON, which can gain keys where this encoding could not.
    counts: String,
    warnings: Vec<Warning>,
    /// None once it has arrived.
    undelivered: Option<Blob>,
}

impl Studies<'_> {
    /// Opens the rows here, encrypts their sums for the study's analyst, and hands those over.
    pub fn contribute(
        &mut self,
        request: Contributing<'_>,
        progress: &dyn Fn(Progress),
    ) -> Result<Contribution> {
        if request.file.is_none() {
            self.require_shared_server()?;
        }
        let study = request.study.terms().id().to_string();
        let name = format!("{FOLDER}/{study}.contribution");
        let _lock = super::lock(self.session().home())?;
        let earlier: Option<Record> = self.session().load(&name)?;
        let is_repeat = earlier.is_some();
        let mut record = earlier.map_or_else(|| self.seal_sums(&request, progress), Ok)?;
        if !is_repeat {
            self.session().save(&name, &record)?;
        }
        let sum = record.undelivered.take().ok_or_else(|| {
            Code::AlreadyExists.error(
                format!(
                    "this home has contributed to the study already, as {}",
                    record.contribution
                ),
                "a contribution is final; for other rows, ask the analyst for a new study",
            )
        })?;
        let status = match request.file {
            Some(file) => file.with(&sum.0)?.create().map(|()| None)?,
            None => Some(self.session().cloud().contribute(EncryptedSum { sum })?),
        };
        self.session().save(&name, &record)?;

        let Record { contribution, choice, counts, mut warnings, .. } = record;
        let (rows, frames) = priviot_api::parse_json(&name, counts.as_bytes())?;
        if is_repeat {
            let message = format!("this is the contribution of an earlier attempt, from {choice}");
            warnings.push(Doubt::EarlierContribution.warning(message));
        }
        Ok(Contribution { study, contribution, rows, frames, warnings, status })
    }

    fn seal_sums(
        &mut self,
        request: &Contributing<'_>,
        progress: &dyn Fn(Progress),
    ) -> Result<Record> {
        let Contributing { study, scope, rows_min, .. } = request;
        let detail = format!("{}, for study {}", scope.summary(), study.terms().id());
        self.readings.note_query(Action::Stats, &[&scope.stream], Engine::Local, &detail)?;
        let query = Query::new(self.catalogue(), scope)?;
        let (conversions, assumptions) = conversions(&query, request)?;
        let columns = Columns::new(&query, false);
        let locate = |field: &String| {
            let column = query.column(field)?;
            let place = columns.names.iter().position(|name| *name == column.name);
            place
                .filter(|_| matches!(column.kind, ColumnKind::Number | ColumnKind::Bool))
                .map(|place| (place, column.kind.clone()))
                .ok_or_else(|| {
                    Code::Usage.error(
                        format!("{field:?} is not a number or a bool"),
                        "a study can pool only those",
                    )
                })
        };
        let (places, kinds): (Vec<_>, Vec<_>) =
            study.fields().iter().map(locate).collect::<Result<_>>()?;

        let minimum = Minimum { rows: *rows_min, devices: 0 };
        let mut supports = Vec::from_iter(kinds.iter().map(|kind| Support::new(kind, Mode::Plain)));
        let mut tally = Tally::new(study.fields());
        let mut neighbours = Neighbours::new(places.len());
        let mut missing = 0;
        let Checked { frames, mut warnings, .. } =
            self.readings.read_rows(&query, progress, &mut |layout, row| {
                let values = columns.values(layout, row);
                let numbers: Option<Vec<_>> = places
                    .iter()
                    .zip(&conversions)
                    .map(|(&place, conversion)| Some(conversion.apply(number(&values[place])?)))
                    .collect();
                let Some(numbers) = numbers else {
                    missing += 1;
                    return Ok(());
                };
                for (support, number) in supports.iter_mut().zip(&numbers) {
                    support.add(&[*number], &[!0], row.device, minimum);
                }
                tally.add(&numbers)?;
                neighbours.add(row.device, numbers);
                Ok(())
            })?;
        let mut moments = tally.finish(to_counters(missing, &frames))?;
        moments.bools = kinds.iter().map(|kind| *kind == ColumnKind::Bool).collect();
        moments.is_autocorrelated = neighbours.are_correlated();
        let is_uncounted =
            |own: &Warning| matches!(own.code, Doubt::SilentDevice | Doubt::WithheldFrames);
        moments.is_incomplete = warnings.iter().any(is_uncounted);
        let rows = Rows { used: moments.rows(), missing };
        require_support(study, rows.used, &supports, minimum)?;

        warnings.extend(assumptions);
        let sum = study.seal(&moments, self.catalogue().id)?;
        Ok(Record {
            contribution: sum.contributions()[0].to_string(),
            choice: format!("{:?}, {}", scope.stream, scope.summary()),
            counts: serde_json::json!([rows, frames]).to_string(),
            warnings,
            undelivered: Some(Blob(sum.to_bytes())),
        })
    }
}

/// Of each field into the study's unit, with a warning for each that has none of its own.
fn conversions(
    query: &Query<'_>,
    request: &Contributing<'_>,
) -> Result<(Vec<Conversion>, Vec<Warning>)> {
    let mut agreed = priviot_pool::name_units(request.study.fields(), request.units.clone())?;
    agreed.extend(request.study.units().clone());
    let mut warnings = Vec::new();
    let conversion = |name: &String| {
        let column = query.column(name)?;
        query.units.check(column)?;
        let units = [column.unit.as_deref(), agreed.get(name).map(String::as_str)];
        match units {
            [Some(own), None] => {
                return Err(Code::Usage.error(
                    format!("{name:?} is in {own:?} here, and the study names no unit for it"),
                    format!(
                        "ask the analyst which unit all owners use, and pass it, as in {}",
                        UNIT.to(format!("{:?}", format!("{name}={own}")))
                    ),
                ));
            }
            [None, Some(unit)] => {
                let message = format!("{name:?} has no unit here, and is taken to be in {unit}");
                warnings.push(Doubt::UnitAssumed.warning(message));
            }
            _ => {}
        }
        unit::conversion(units[0], units[1]).ok_or_else(|| {
            let hint = format!(
                "export the readings, convert them, and import them into a new stream with {UNIT}"
            );
            unit::conflict(name, units, ["here", "in the study"], &hint)
        })
    };
    let conversions = request.study.fields().iter().map(conversion).collect::<Result<_>>()?;
    Ok((conversions, warnings))
}

/// An analyst who knows the other contributions gets this one's sums from the total.
fn require_support(study: &Study, rows: u64, supports: &[Support], minimum: Minimum) -> Result<()> {
    let cause = match supports.iter().position(|support| support.is_thin(minimum) != 0) {
        None => return Ok(()),
        Some(_) if rows < minimum.rows => format!(
            "the sums would rest on {rows} rows, fewer than {}, and could give those away",
            minimum.rows
        ),
        Some(place) => format!(
            "{:?} has one value in all but a few rows, and the sums could give those away",
            study.fields()[place]
        ),
    };
    Err(Code::NoResult
        .error(cause, format!("choose more rows, or consent with a lower {MIN_ROWS}")))
}

fn number(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Integer(whole) => Some(whole as f64),
        Value::Number(number) => Some(number).filter(|number| !number.is_nan()),
        Value::Bool(truth) => Some(truth.into()),
        _ => None,
    }
}
