//! The model file, which is also what `train --json` prints. `docs/models.md` describes it.

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{CALENDAR, EXCLUDE, FEATURES, LAG, MEMORY},
};
use priviot_learn::{
    Class, Fit, Input, Line, Metrics, ModelKind, Network, Parameters, Term, Uncertainty,
};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{Named, Plots, Provenance, Recipe};

const FORMAT: u64 = 1;
const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub format: u64,
    pub model: ModelKind,
    pub target: String,
    pub target_unit: Option<String>,
    /// A classifier's negative and positive class.
    pub classes: Option<[Class; 2]>,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub rows: Rows,
    pub l2: f64,
    /// Of a linear or logistic model, in the file's units.
    pub intercept: Option<f64>,
    pub coefficients: Named<f64>,
    /// These three are empty unless the fit is exact and unpenalised, and they hold.
    pub standard_errors: Named<f64>,
    pub confidence_intervals: Named<[f64; 2]>,
    pub p_values: Named<f64>,
    pub intercept_inference: Option<Inference>,
    /// Set if those allow for autocorrelation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newey_west: Option<NeweyWest>,
    /// Terms that earlier ones determine.
    pub dropped: Vec<String>,
    /// Time, device and free text, which are no features unless asked for.
    pub left_out: Vec<String>,
    pub metrics: Metrics,
    /// Always "training rows".
    pub metrics_describe: String,
    pub baseline: Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<Holdout>,
    pub warnings: Vec<Warning>,
    pub inputs: Vec<Input>,
    pub terms: Vec<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// How readings become the inputs, if the model was trained on a grid of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rows {
    /// For training.
    pub used: u64,
    /// Skipped, for lack of a used value.
    pub missing: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Inference {
    pub standard_error: f64,
    /// At 95%.
    pub confidence_interval: [f64; 2],
    /// Two-sided, against a coefficient of zero.
    pub p_value: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NeweyWest {
    /// In rows of one device.
    pub lags: u64,
    /// Of Student's t.
    pub degrees_of_freedom: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdout {
    #[serde(flatten)]
    pub metrics: Metrics,
    pub rows: u64,
    /// Which rows they are, in words.
    pub chosen: String,
    pub baseline: Metrics,
    /// For a forecast: of predicting the target's last known value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_change: Option<Metrics>,
}

/// For the intercept, then each coefficient. Empty where there is none.
fn infer(estimates: &[f64], uncertainty: Option<Uncertainty>) -> Vec<Inference> {
    /// Past this, Student's t is normal to seven digits, and its own series lose more than that.
    const FREEDOM_MAX: u64 = 10_000_000;
    let Some(Uncertainty { standard_errors, degrees_of_freedom, .. }) = uncertainty else {
        return Vec::new();
    };
    let student = degrees_of_freedom
        .filter(|&freedom| freedom < FREEDOM_MAX)
        .and_then(|freedom| StudentsT::new(0.0, 1.0, freedom as f64).ok());
    let tail = |ratio: f64| {
        student.map_or_else(|| Normal::standard().sf(ratio), |student| student.sf(ratio))
    };
    let share = (1.0 + CONFIDENCE) / 2.0;
    let critical = student.map_or_else(
        || Normal::standard().inverse_cdf(share),
        |student| student.inverse_cdf(share),
    );
    let inference = |(&estimate, standard_error): (&f64, f64)| Inference {
        standard_error,
        confidence_interval: [
            estimate - critical * standard_error,
            estimate + critical * standard_error,
        ],
        // A perfect fit has standard errors of zero.
        p_value: if estimate == 0.0 {
            1.0
        } else {
            2.0 * tail((estimate / standard_error).abs().min(1e100))
        },
    };
    estimates.iter().zip(standard_errors).map(inference).collect()
}

impl Model {
    pub fn new(
        fit: Fit,
        provenance: Provenance,
        left_out: Vec<String>,
        held_out: String,
    ) -> Result<(Self, Plots)> {
        let (estimates, network) = match fit.parameters {
            Parameters::Linear(Line { intercept, coefficients }) => {
                ([vec![intercept], coefficients].concat(), None)
            }
            Parameters::Network(network) => (Vec::new(), Some(network)),
        };
        let newey_west = fit.uncertainty.as_ref().and_then(|own| {
            Some(NeweyWest { lags: own.lags?, degrees_of_freedom: own.degrees_of_freedom? })
        });
        let inferences = infer(&estimates, fit.uncertainty);
        let names = || fit.terms.iter().map(Term::name);
        let inferred = || names().zip(inferences.iter().skip(1));
        let plots = Plots {
            deviations: fit.deviations,
            training: fit.training.plot,
            holdout: fit.holdout.as_ref().and_then(|scores| scores.plot.clone()),
        };
        let mut model = Self {
            format: FORMAT,
            model: fit.kind,
            target: fit.target,
            target_unit: fit.target_unit,
            classes: fit.classes,
            provenance,
            rows: Rows { used: fit.training.rows, missing: fit.rows_missing },
            l2: fit.l2,
            intercept: estimates.first().copied(),
            coefficients: names().zip(estimates.iter().copied().skip(1)).collect(),
            standard_errors: inferred()
                .map(|(name, inference)| (name, inference.standard_error))
                .collect(),
            confidence_intervals: inferred()
                .map(|(name, inference)| (name, inference.confidence_interval))
                .collect(),
            p_values: inferred().map(|(name, inference)| (name, inference.p_value)).collect(),
            intercept_inference: inferences.first().copied(),
            newey_west,
            dropped: fit.dropped,
            left_out,
            metrics: fit.training.metrics,
            metrics_describe: "training rows".into(),
            baseline: fit.training.baseline,
            holdout: fit.holdout.map(|scores| Holdout {
                metrics: scores.metrics,
                rows: scores.rows,
                chosen: held_out,
                baseline: scores.baseline,
                no_change: None,
            }),
            warnings: fit.warnings,
            inputs: fit.inputs,
            terms: fit.terms,
            network,
            recipe: None,
        };
        if model.intercept.is_some() && model.coefficients.len() != model.terms.len() {
            return Err(Code::Ambiguous.error(
                "a field is named like the level of a category, as in a=b",
                format!("leave one of them out with {EXCLUDE}"),
            ));
        }
        model.warn_of_weak_results();
        Ok((model, plots))
    }

    pub fn set_recipe(&mut self, recipe: Recipe, no_change: Option<Metrics>) {
        self.recipe = Some(recipe);
        let Some((holdout, no_change)) = self.holdout.as_mut().zip(no_change) else { return };
        let loss = |metrics: &Metrics| metrics.rmse.or(metrics.accuracy.map(|accuracy| -accuracy));
        if loss(&holdout.metrics) >= loss(&no_change) {
            let message = format!(
                "on the held-out periods the forecast does no better than predicting no change; try other {FEATURES}, {LAG} or {CALENDAR}"
            );
            self.warnings.push(Doubt::BelowNoChange.warning(message));
        }
        holdout.no_change = Some(no_change);
    }

    fn warn_of_weak_results(&mut self) {
        if self.rows.missing > self.rows.used {
            let message = format!(
                "{} rows miss a used value, which is most of them; `priviot stats` shows in which fields",
                self.rows.missing
            );
            self.warnings.push(Doubt::MostlyMissing.warning(message));
        }
        let loss = |metrics: &Metrics| metrics.rmse.or(metrics.log_loss);
        if self
            .holdout
            .as_ref()
            .is_some_and(|holdout| loss(&holdout.metrics) >= loss(&holdout.baseline))
        {
            self.warnings.push(Doubt::BelowBaseline.warning(
                "on the held-out rows the model does no better than always predicting the mean",
            ));
        }
        let holdout = self.holdout.as_ref().and_then(|holdout| holdout.metrics.auc_error);
        if let Some(error) = self.metrics.auc_error.into_iter().chain(holdout).reduce(f64::max) {
            let message = format!(
                "the scores do not fit in memory, so AUC may be off by {error:.1e}; raise {MEMORY} for the exact one"
            );
            self.warnings.push(Doubt::Sketched.warning(message));
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("a model has only string keys")
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        let malformed = |reason: &dyn std::fmt::Display| {
            Code::BadInput.error(
                format!("this is not a priviot model: {reason}"),
                "write one with `priviot train -o FILE.json`; ONNX files are for other tools",
            )
        };
        let model: Self =
            priviot_json::parse("the model", FORMAT, json, |error| malformed(&error))?;
        if model.is_consistent() {
            Ok(model)
        } else {
            Err(malformed(&"its parameters do not match its terms"))
        }
    }

    /// None if the file lacks some.
    pub(crate) fn parameters(&self) -> Option<Parameters> {
        if let Some(network) = &self.network {
            return Some(Parameters::Network(network.clone()));
        }
        let coefficient = |term: &Term| self.coefficients.get(&term.name()).copied();
        let coefficients = self.terms.iter().map(coefficient).collect::<Option<_>>()?;
        Some(Parameters::Linear(Line { intercept: self.intercept?, coefficients }))
    }

    fn is_consistent(&self) -> bool {
        let terms = self.terms.len();
        if terms.max(self.inputs.len()) > priviot_learn::TERMS_MAX {
            return false;
        }
        self.parameters().is_some_and(|parameters| parameters.formula().fits(terms))
            && self
                .terms
                .iter()
                .all(|term| self.inputs.iter().any(|input| input.name == term.field))
    }

    /// The intercept and each coefficient, with what is known of its uncertainty.
    pub fn estimates(&self) -> impl Iterator<Item = (&str, f64, Option<Inference>)> {
        let inference = |name: &String| {
            let standard_error = *self.standard_errors.get(name)?;
            let confidence_interval = *self.confidence_intervals.get(name)?;
            Some(Inference {
                standard_error,
                confidence_interval,
                p_value: *self.p_values.get(name)?,
            })
        };
        let intercept =
            self.intercept.map(|intercept| ("(intercept)", intercept, self.intercept_inference));
        intercept.into_iter().chain(
            self.coefficients
                .iter()
                .map(move |(name, &estimate)| (name.as_str(), estimate, inference(name))),
        )
    }
}
