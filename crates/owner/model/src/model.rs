//! The model file, which is also what `train --json` prints. `docs/reference/models.md` describes it.

use std::sync::OnceLock;

use jiff::Timestamp;
use priviot_error::{Code, Error, Result, Warning, setting::EXCLUDE};
use priviot_learn::{
    Class, ColumnKind, Fit, Forest, GridReport, Input, Interval, Line, Metrics, ModelKind, Network,
    Parameters, Split, Term,
};
use serde::{Deserialize, Serialize};

use crate::{
    Confusion, Derived, Fold, Holdout, Inference, Named, NeweyWest, Plots, Provenance, Recipe,
    Start, assessment::confusion, inference::infer,
};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub format: u64,
    pub model: ModelKind,
    pub target: String,
    pub target_unit: Option<String>,
    /// A classifier's, in order. Of two, the later is the positive one.
    pub classes: Option<Vec<Class>>,
    /// How much the rows of each counted in training.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_weights: Vec<f64>,
    /// The probability above which a row is positive, if that is not one half.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    #[serde(flatten)]
    pub(crate) trained_on: TrainedOn,
    /// It has learned from no later row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_until: Option<Timestamp>,
    #[serde(flatten)]
    pub provenance: Provenance,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub privacy: Option<crate::Noised>,
    pub rows: Rows,
    pub l2: f64,
    /// Of a linear or logistic model, in the file's units.
    pub intercept: Option<f64>,
    pub coefficients: Named<f64>,
    /// Of a logistic model of more than two classes, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_class: Vec<ClassLine>,
    /// Of trees: each field's share of what their branches gained, the largest first.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub importances: Named<f64>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confusion: Confusion,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<Holdout>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Fold>,
    pub warnings: Vec<Warning>,
    pub inputs: Vec<Input>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived: Vec<Derived>,
    pub terms: Vec<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forest: Option<Forest>,
    /// How readings become the inputs, if the model was trained on a grid of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
    /// A forecast's models for its later horizons.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further_horizons: Vec<Model>,
    /// As [`Self::parameters`] first found them.
    #[serde(skip)]
    parameters: OnceLock<Option<Parameters>>,
}

/// The rows of a training. A joint model, and a file of the first release, name no stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainedOn {
    pub stream: Option<String>,
    pub devices: Vec<String>,
    pub filters: Vec<String>,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub timezone: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassLine {
    pub class: Class,
    pub intercept: f64,
    pub coefficients: Named<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rows {
    /// For training.
    pub used: u64,
    /// Skipped, for lack of a used value. A private model does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<u64>,
}

fn importances(forest: &Forest, terms: &[Term]) -> Named<f64> {
    let mut gains = Named::from_iter(terms.iter().map(|term| (term.field.clone(), 0.0)));
    for branch in forest.trees.iter().flat_map(|tree| &tree.branches) {
        gains[&terms[branch.terms[0]].field] += branch.gain;
    }
    let total = gains.values().sum::<f64>().max(f64::MIN_POSITIVE);
    gains.values_mut().for_each(|gain| *gain /= total);
    gains.sort_by(|_, a, _, b| b.total_cmp(a));
    gains
}

fn malformed(reason: impl std::fmt::Display) -> Error {
    Code::BadInput.error(
        format!("this is not a priviot model: {reason}"),
        "write one with `priviot train -o FILE.json`; ONNX files are for other tools",
    )
}

impl Model {
    pub fn new(
        fit: Fit,
        provenance: Provenance,
        left_out: Vec<String>,
        held_out: String,
    ) -> Result<(Self, Plots)> {
        if !fit.parameters.fits(fit.terms.len()) {
            return Err(malformed("its parameters do not match its terms"));
        }
        let mut estimates = Vec::new();
        let mut lines = Vec::new();
        let mut network = None;
        let mut forest = None;
        match fit.parameters {
            Parameters::Linear(line) => {
                estimates = [vec![line.intercept], line.coefficients].concat()
            }
            Parameters::Lines(each) => lines = each,
            Parameters::Network(own) => network = Some(own),
            Parameters::Forest(own) => forest = Some(own),
        }
        let newey_west = fit.uncertainty.as_ref().and_then(|own| {
            Some(NeweyWest { lags: own.lags?, degrees_of_freedom: own.degrees_of_freedom? })
        });
        let inferences = infer(&estimates, fit.uncertainty);
        let names = || fit.terms.iter().map(Term::name);
        let inferred = || names().zip(inferences.iter().skip(1));
        let class_line = |(line, class): (Line, &Class)| ClassLine {
            class: class.clone(),
            intercept: line.intercept,
            coefficients: names().zip(line.coefficients).collect(),
        };
        let by_class =
            lines.into_iter().zip(fit.classes.iter().flatten()).map(class_line).collect();
        let learned_until = match fit.split {
            Split::From(start) => Timestamp::from_microsecond(start.saturating_sub(1)).ok(),
            _ => None,
        };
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
            class_weights: fit.class_weights,
            threshold: fit.boundary.map(crate::score::probability),
            interval: fit.interval,
            trained_on: TrainedOn::default(),
            learned_until,
            by_class,
            importances: forest
                .as_ref()
                .map(|own| importances(own, &fit.terms))
                .unwrap_or_default(),
            provenance,
            privacy: None,
            rows: Rows { used: fit.training.rows, missing: Some(fit.rows_missing) },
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
            confusion: confusion(&fit.training.confusion),
            holdout: fit.holdout.map(|scores| Holdout {
                metrics: scores.metrics,
                rows: scores.rows,
                chosen: held_out,
                baseline: scores.baseline,
                confusion: confusion(&scores.confusion),
                no_change: None,
                yesterday: None,
            }),
            folds: fit.folds.into_iter().map(Fold::from).collect(),
            warnings: fit.warnings,
            inputs: fit.inputs,
            terms: fit.terms,
            derived: Vec::new(),
            network,
            forest,
            recipe: None,
            further_horizons: Vec::new(),
            parameters: OnceLock::new(),
        };
        let named = model.by_class.iter().map(|line| &line.coefficients);
        let mut named = named.chain(model.intercept.map(|_| &model.coefficients));
        if named.any(|coefficients| coefficients.len() != model.terms.len()) {
            return Err(Code::Ambiguous.error(
                "a field is named like the level of a category, as in a=b",
                format!("leave one of them out with {EXCLUDE}"),
            ));
        }
        model.warn_of_weak_results();
        Ok((model, plots))
    }

    pub fn set_recipe(&mut self, mut recipe: Recipe, report: &GridReport) {
        let is_read = |name: &String| self.inputs.iter().any(|input| input.name == *name);
        recipe.features.retain(|name, feature| !feature.carried || is_read(name));
        recipe.start = report.anchor.clone().map(|(feature, share)| Start { feature, share });
        self.recipe = Some(recipe);
        if let Some(holdout) = &mut self.holdout {
            holdout.no_change.clone_from(&report.no_change);
            holdout.yesterday.clone_from(&report.yesterday);
            self.warnings.extend(holdout.doubt_about_forecast());
        }
    }

    /// A model of single rows then reads the fields from which its derived features follow.
    pub fn set_rows(&mut self, trained_on: TrainedOn, derived: &[Derived]) {
        self.trained_on = trained_on;
        self.derived = derived.into();
        for derived in self.derived.iter_mut().filter(|_| self.recipe.is_none()) {
            let is_it = |input: &Input| input.name == derived.column.name;
            let Some(place) = self.inputs.iter().position(is_it) else { continue };
            derived.keep_levels(self.inputs.remove(place).levels());
            for input in derived.inputs() {
                if self.inputs.iter().all(|known| known.name != input.name) {
                    self.inputs.push(input);
                }
            }
        }
    }

    pub fn trained_on(&self) -> TrainedOn {
        let Some(recipe) = &self.recipe else { return self.trained_on.clone() };
        TrainedOn {
            stream: Some(recipe.stream.clone()),
            devices: recipe.devices.clone(),
            filters: recipe.filters.clone(),
            timezone: Some(recipe.timezone.clone()),
            ..self.trained_on
        }
    }

    /// Itself, and then a forecast's later horizons.
    pub fn horizons(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.further_horizons)
    }

    /// The derived columns that its terms name. Those of a grid are among its inputs already.
    pub(crate) fn derived_features(&self) -> impl Iterator<Item = &Derived> {
        let is_read = |own: &&Derived| self.terms.iter().any(|term| term.field == own.column.name);
        self.derived.iter().filter(|_| self.recipe.is_none()).filter(is_read)
    }

    /// The columns that its formula reads, derived or not.
    pub fn features(&self) -> Vec<Input> {
        let is_feature = |input: &&Input| {
            matches!(input.kind, ColumnKind::Category(_))
                || self.terms.iter().any(|term| term.field == input.name)
        };
        let derived = self.derived_features().map(|own| &own.column);
        self.inputs.iter().filter(is_feature).chain(derived).cloned().collect()
    }

    /// A regression's root mean square error, on rows that it has not learned from if there were any.
    pub fn usual_error(&self) -> f64 {
        let metrics = self.holdout.as_ref().map_or(&self.metrics, |holdout| &holdout.metrics);
        // A perfect fit still has rounding errors.
        metrics.rmse.unwrap_or(0.0).max(1e-9 * self.baseline.rmse.unwrap_or(1.0))
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("a model has only string keys")
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        let model: Self = priviot_json::parse("the model", FORMAT, json, malformed)?;
        model.horizons().try_for_each(Self::check)?;
        Ok(model)
    }

    pub fn parameters(&self) -> Result<&Parameters> {
        let found = self.parameters.get_or_init(|| self.gathered_parameters());
        found.as_ref().ok_or_else(|| malformed("its parameters do not match its terms"))
    }

    fn gathered_parameters(&self) -> Option<Parameters> {
        let line = |intercept: Option<f64>, named: &Named<f64>| {
            let coefficient = |term: &Term| named.get(&term.name()).copied();
            let coefficients = self.terms.iter().map(coefficient).collect::<Option<_>>()?;
            Some(Line { intercept: intercept?, coefficients })
        };
        let found = match (&self.network, &self.forest, &self.by_class[..]) {
            (Some(network), ..) => Some(Parameters::Network(network.clone())),
            (_, Some(forest), _) => Some(Parameters::Forest(forest.clone())),
            (.., []) => line(self.intercept, &self.coefficients).map(Parameters::Linear),
            (.., each) => {
                let lines = each.iter().map(|own| line(Some(own.intercept), &own.coefficients));
                lines.collect::<Option<_>>().map(Parameters::Lines)
            }
        };
        let outputs = match self.classes.as_ref().map(Vec::len) {
            None | Some(2) => 1,
            Some(0 | 1) => 0,
            Some(classes) => classes,
        };
        found.filter(|own| own.fits(self.terms.len()) && own.outputs() == outputs)
    }

    fn check(&self) -> Result<()> {
        let sizes = [self.terms.len(), self.inputs.len() / 2, self.derived.len()];
        if sizes.iter().any(|size| *size > priviot_learn::TERMS_MAX) {
            return Err(malformed("it has too many terms"));
        }
        let features = self.features();
        let is_known = |term: &Term| features.iter().any(|own| own.name == term.field);
        if !self.terms.iter().all(is_known) || !self.derived.iter().all(Derived::is_sound) {
            return Err(malformed("its terms do not match its inputs"));
        }
        self.parameters().map(drop)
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
