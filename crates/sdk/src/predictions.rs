//! Applying a model to a stream's newest readings, to its history, or to a file.

use std::{io::Write, path::PathBuf};

use priviot_analytics::PredictRequest;
use priviot_attest::Trust;
use priviot_error::{Doubt, Result, Warning};
use priviot_model::{Model, Predictor};
use priviot_readings::Style;
use priviot_table::Options;
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, Rows, User, statistics::JobSettings, values};

pub use priviot_analytics::{Anomalies, Episode, Estimate, Predictions};

/// What a simulated model predicts is no more to be trusted, wherever it is applied.
fn doubt_about(model: &Model) -> Option<Warning> {
    let message = "the model is SIMULATED: no enclave protected its training, so whoever ran the store could have altered it";
    (model.provenance.trust == Trust::Simulated).then(|| Doubt::Simulated.warning(message))
}

pub struct PredictStream<'a> {
    pub model: &'a Model,
    pub stream: String,
    pub newest: Newest,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Newest {
    /// How many of the newest periods. One, unless set.
    pub last: Option<usize>,
    /// Only the readings before this time count.
    pub at: Option<String>,
    /// The zone of `at`, if that names none. Unless set, the model's or else the home's.
    pub timezone: Option<String>,
    pub job: JobSettings,
}

impl Request for PredictStream<'_> {
    type Reply = Predictions;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Predictions> {
        let Newest { last, at, timezone, job } = self.newest;
        let models_zone = self.model.recipe.as_ref().map(|recipe| recipe.timezone.clone());
        let zone = timezone.or(models_zone).or(owner.timezone()?);
        let at = values::moment(at.as_deref(), zone.as_deref())?;
        let request = PredictRequest { stream: self.stream, at, last: last.unwrap_or(1) };
        let mut found = job.run(owner, user, |analytics, options| {
            analytics.predict(self.model, &request, options)
        })?;
        found.warnings.extend(doubt_about(self.model));
        user.warn_all(&found.warnings);
        Ok(found)
    }
}

/// Which part of a stream's history a model is applied to.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Span {
    pub rows: Rows,
    pub job: JobSettings,
}

/// The predictions stand beside the real values.
pub struct PredictHistory<'a> {
    pub model: &'a Model,
    pub stream: String,
    pub span: Span,
}

impl Request for PredictHistory<'_> {
    type Reply = Predictions;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Predictions> {
        let scope = self.span.rows.scope(self.stream, owner)?;
        let mut found = self.span.job.run(owner, user, |analytics, options| {
            analytics.predict_history(self.model, &scope, options)
        })?;
        found.warnings.extend(doubt_about(self.model));
        user.warn_all(&found.warnings);
        Ok(found)
    }
}

pub struct FindAnomalies<'a> {
    pub model: &'a Model,
    pub stream: String,
    pub span: Span,
}

impl Request for FindAnomalies<'_> {
    type Reply = Anomalies;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Anomalies> {
        let scope = self.span.rows.scope(self.stream, owner)?;
        let mut found = self.span.job.run(owner, user, |analytics, options| {
            analytics.anomalies(self.model, &scope, options)
        })?;
        found.warnings.extend(doubt_about(self.model));
        user.warn_all(&found.warnings);
        Ok(found)
    }
}

/// It needs no home.
pub struct PredictFile<'a> {
    pub model: &'a Model,
    pub file: PathBuf,
    pub reading: Options,
    /// Takes the file's rows, each with its prediction.
    pub out: Option<&'a mut dyn Write>,
    pub style: Style,
    /// Whether the reply lists the predictions, which takes memory for each row.
    pub lists: bool,
}

#[derive(Serialize)]
pub struct FilePredictions {
    pub target: String,
    pub predictions: Vec<Estimate>,
    pub warnings: Vec<Warning>,
}

impl Request for PredictFile<'_> {
    type Reply = FilePredictions;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<FilePredictions> {
        let reading = Options { usual_timezone: owner.timezone()?, ..self.reading };
        let predictor = Predictor::open(self.model, &self.file, reading)?;
        let mut warnings = Vec::new();
        let mut predictions = Vec::new();
        if let Some(out) = self.out {
            warnings = predictor.write(out, self.style.format, self.style.escapes_formulas)?;
        }
        if self.lists {
            warnings = predictor.run(|_, found| {
                predictions.push(found.into());
                Ok(())
            })?;
        }
        warnings.extend(doubt_about(self.model));
        user.warn_all(&warnings);
        Ok(FilePredictions { target: self.model.target.clone(), predictions, warnings })
    }
}
