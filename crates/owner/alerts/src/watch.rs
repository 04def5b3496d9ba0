//! An alert's rule, checked against its stream and its model.

use priviot_analytics::{
    Analytics, CALM_ERRORS, ODD_ERRORS, Predicted, RunOptions, oddity, predict_reading, value_in,
};
use priviot_catalogue::{Alert, Label};
use priviot_error::{
    Code, Result,
    setting::{
        ANOMALY, DEVICE, HYSTERESIS, MODEL, SILENT, UNTIL, WEBHOOK, WHEN, first_given, needs,
        one_at_most,
    },
};
use priviot_learn::{
    Class, Column, ColumnKind, Input,
    expression::{Binary, Comparison, Constant, Step},
};
use priviot_model::{Derived, Model, age, class_index, json_value, table_value};
use priviot_readings::{Query, Reading, Scope};
use priviot_sql::Derivation;
use priviot_table::Value;

use crate::Verdict;

const TEXT_BYTES_MAX: usize = 10_000;

pub struct Watch {
    model: Option<Model>,
    /// What a condition may read of a prediction.
    predicted_columns: Vec<Column>,
    sense: Sense,
}

enum Sense {
    Condition {
        when: Box<Derived>,
        until: Option<Box<Derived>>,
    },
    /// A classifier predicts its positive class.
    Positive,
    Anomaly,
    Silence,
}

/// In words.
pub fn describe(alert: &Alert) -> String {
    let model = alert
        .model
        .as_ref()
        .and_then(|path| path.file_name())
        .map(|name| name.display().to_string());
    let mut words = match (&alert.when, alert.silent_seconds, model) {
        (_, Some(seconds), _) => format!("silent for {}", age(seconds)),
        (Some(when), _, Some(model)) => format!("{when}, by {model}"),
        (None, _, Some(model)) if alert.anomaly => format!("far from what {model} predicts"),
        (None, _, Some(model)) => format!("{model} predicts its positive class"),
        (when, ..) => when.clone().unwrap_or_default(),
    };
    words.extend((alert.for_seconds > 0.0).then(|| format!(", for {}", age(alert.for_seconds))));
    words.extend(alert.until.as_ref().map(|until| format!(", until {until}")));
    words.extend(alert.hysteresis.map(|margin| format!(", until it is back by {margin}")));
    words
}

fn check_settings(alert: &Alert) -> Result<()> {
    let is_silence = alert.silent_seconds.is_some();
    one_at_most([(WHEN, alert.when.is_some()), (ANOMALY, alert.anomaly), (SILENT, is_silence)])?;
    one_at_most([(MODEL, alert.model.is_some()), (SILENT, is_silence)])?;
    let recoveries = [(UNTIL, alert.until.is_some()), (HYSTERESIS, alert.hysteresis.is_some())];
    one_at_most(recoveries)?;
    needs(first_given(recoveries), WHEN, alert.when.is_some())?;
    needs(alert.anomaly.then_some(ANOMALY), MODEL, alert.model.is_some())?;
    if [&alert.when, &alert.until, &alert.webhook]
        .into_iter()
        .flatten()
        .any(|own| own.len() > TEXT_BYTES_MAX)
    {
        let cause =
            format!("{WHEN}, {UNTIL} and {WEBHOOK} each have at most {TEXT_BYTES_MAX} bytes");
        return Err(Code::Limit.error(cause, "shorten it"));
    }
    let is_address = |text: &String| {
        text.parse::<http::Uri>()
            .is_ok_and(|own| matches!(own.scheme_str(), Some("http" | "https")))
    };
    if !alert.webhook.iter().all(is_address) {
        let cause = format!("{WEBHOOK} is not an address");
        return Err(Code::Usage.error(cause, "write http://HOST/PATH, or https://"));
    }
    Ok(())
}

fn predicted_columns(model: &Model) -> Vec<Column> {
    let kind = match model.classes.as_deref() {
        Some([Class::Bool(_), ..]) => ColumnKind::Bool,
        Some(classes @ [Class::Level(_), ..]) => {
            ColumnKind::Category(classes.iter().map(Class::to_string).collect())
        }
        _ => ColumnKind::Number,
    };
    let probability = model.classes.as_ref().map(|_| "probability");
    let bounds = model.interval.iter().flat_map(|_| ["lower", "upper"]);
    let figures =
        probability.into_iter().chain(bounds).map(|name| Column::new(name, ColumnKind::Number));
    [Column::new("prediction", kind)].into_iter().chain(figures).collect()
}

/// That the number which `when` compares is back on the good side, by `margin` or more.
fn recovery(when: &Derived, margin: f64) -> Result<Derived> {
    let steps = &when.program.steps;
    let bound = match steps[when.value] {
        Step::Binary(Binary::Compare(comparison), value, limit) if margin >= 0.0 => {
            match (comparison, &steps[limit]) {
                (Comparison::Greater | Comparison::AtLeast, Step::Constant(Constant(limit))) => {
                    Some((value, Comparison::AtMost, limit - margin))
                }
                (Comparison::Less | Comparison::AtMost, Step::Constant(Constant(limit))) => {
                    Some((value, Comparison::AtLeast, limit + margin))
                }
                _ => None,
            }
        }
        _ => None,
    };
    let (value, comparison, limit) = bound.ok_or_else(|| {
        Code::Usage.error(
            format!(
                "{HYSTERESIS} is a margin of 0 or more, for a {WHEN} such as \"temperature > 30\""
            ),
            format!("for any other, say when it recovers with {UNTIL}"),
        )
    })?;
    let mut until = when.clone();
    until.value = until.program.compare(value, comparison, limit);
    Ok(until)
}

impl Watch {
    pub fn new(analytics: &Analytics<'_>, stream: &str, alert: &Alert) -> Result<Self> {
        check_settings(alert)?;
        let scope = Scope { devices: alert.devices.clone(), ..Scope::of(stream) };
        let query = Query::new(analytics.readings.catalogue(), &scope)?;
        let model = alert.model.as_deref().map(Model::read).transpose()?;
        model.iter().try_for_each(|model| analytics.check_inputs(model, stream))?;
        let predicted_columns = model.as_ref().map(predicted_columns).unwrap_or_default();
        let condition = |setting, expression: &String| {
            let derivation = Derivation {
                stream,
                name: &alert.name,
                expression,
                timezone: alert.timezone.as_deref(),
                further_columns: &predicted_columns,
            };
            let derived = derivation
                .derive(analytics, &RunOptions::default())
                .map_err(|error| error.within(setting))?;
            if derived.column.kind != ColumnKind::Bool {
                let cause = format!("{setting} is neither true nor false");
                return Err(
                    Code::Usage.error(cause, "write a condition, such as \"temperature > 30\"")
                );
            }
            Ok(Box::new(derived))
        };
        let sense = match (&alert.when, &model) {
            (Some(when), _) => {
                let when = condition(WHEN, when)?;
                let until = alert.until.as_ref().map(|until| condition(UNTIL, until));
                let until =
                    until.or(alert.hysteresis.map(|margin| recovery(&when, margin).map(Box::new)));
                Sense::Condition { when, until: until.transpose()? }
            }
            (None, Some(model)) if alert.anomaly => {
                if model.recipe.is_none()
                    && !model.derived.iter().any(|own| own.column.name == model.target)
                {
                    query.column(&model.target)?;
                }
                Sense::Anomaly
            }
            (None, Some(Model { classes: Some(classes), .. })) if classes.len() == 2 => {
                Sense::Positive
            }
            (None, None) if alert.silent_seconds.is_some() => Sense::Silence,
            (None, Some(_)) => {
                let hint = format!("add {}, or {ANOMALY}", WHEN.to("\"prediction > 30\""));
                return Err(
                    Code::Usage.error("the alert does not say which predictions are bad", hint)
                );
            }
            (None, None) => {
                let hint = format!("give {WHEN}, {MODEL} or {SILENT}");
                return Err(Code::Usage.error("the alert has nothing to watch", hint));
            }
        };
        let watch = Self { model, predicted_columns, sense };
        watch.check_forecast(alert).map(|()| watch)
    }

    /// A forecast is of periods, and has no reading or device beside it.
    fn check_forecast(&self, alert: &Alert) -> Result<()> {
        let refuse = |cause: String, hint: &str| Err(Code::Usage.error(cause, hint));
        match &self.sense {
            _ if self.forecast().is_none() => Ok(()),
            _ if !alert.devices.is_empty() => refuse(
                format!("a forecast has its own devices, so {DEVICE} cannot apply"),
                "leave it out",
            ),
            Sense::Anomaly => refuse(
                format!("{ANOMALY} judges each reading, and this model reads periods of time"),
                "train one on single rows",
            ),
            Sense::Condition { when, until } => {
                let mut inputs = [when].into_iter().chain(until).flat_map(|own| own.inputs());
                match inputs.find(|input| !self.is_predicted(input)) {
                    Some(field) => refuse(
                        format!("a forecast comes with no {:?}", field.name),
                        "use prediction, probability, lower or upper",
                    ),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn is_predicted(&self, input: &Input) -> bool {
        self.predicted_columns.iter().any(|column| column.name == input.name)
    }

    /// Its model, if that reads periods of time.
    pub fn forecast(&self) -> Option<&Model> {
        self.model.as_ref().filter(|model| model.recipe.is_some())
    }

    /// None if the reading does not tell. `labels` are its stream's.
    pub fn judge_reading(&self, labels: &[Label], reading: &Reading) -> Option<Verdict> {
        if self.forecast().is_some() {
            return None;
        }
        let field = |input: &Input| value_in(labels, reading, input);
        let predicted = self.model.as_ref().map(|model| {
            let actual = match model.derived.iter().find(|own| own.column.name == model.target) {
                Some(derived) => derived.of(field),
                None => field(&Input {
                    unit: model.target_unit.clone(),
                    ..Input::new(&model.target, ColumnKind::Number)
                }),
            };
            Predicted {
                actual: Some(json_value(actual)),
                ..predict_reading(&model.scorer(), labels, reading)
            }
        });
        self.judge(predicted.as_ref(), field)
    }

    /// The worst of its horizons. None if one is missing and none is bad.
    pub fn judge_forecasts(&self, forecasts: &[Option<Predicted>]) -> Option<Verdict> {
        let verdict = |own: &Option<Predicted>| self.judge(Some(own.as_ref()?), |_| Value::Missing);
        let verdicts = Vec::from_iter(forecasts.iter().map(verdict));
        let by_gravity = [Some(Verdict::Bad), None, Some(Verdict::Between), Some(Verdict::Good)];
        by_gravity.into_iter().find(|own| verdicts.contains(own))?
    }

    fn judge<'v>(
        &self,
        predicted: Option<&'v Predicted>,
        field: impl Fn(&Input) -> Value<'v>,
    ) -> Option<Verdict> {
        let verdict = |is_bad, is_good| match (is_bad, is_good) {
            (true, _) => Verdict::Bad,
            (false, true) => Verdict::Good,
            (false, false) => Verdict::Between,
        };
        match &self.sense {
            Sense::Silence => None,
            Sense::Positive => {
                let classes = self.model.as_ref()?.classes.as_ref()?;
                Some(verdict(
                    class_index(classes, table_value(&predicted?.estimate.prediction))? == 1,
                    true,
                ))
            }
            Sense::Anomaly => {
                let model = self.model.as_ref()?;
                let errors = oddity(model, predicted?, model.usual_error())?;
                Some(verdict(errors > ODD_ERRORS, errors <= CALM_ERRORS))
            }
            Sense::Condition { when, until } => {
                let number = |figure: Option<f64>| figure.map_or(Value::Missing, Value::Number);
                let column = |input: &Input| match (
                    predicted.filter(|_| self.is_predicted(input)),
                    &*input.name,
                ) {
                    (Some(own), "probability") => number(own.estimate.probability),
                    (Some(own), "lower") => number(own.estimate.lower),
                    (Some(own), "upper") => number(own.estimate.upper),
                    (Some(own), _) => table_value(&own.estimate.prediction),
                    (None, _) => field(input),
                };
                let holds = |condition: &Derived| match condition.of(column) {
                    Value::Bool(truth) => Some(truth),
                    _ => None,
                };
                let has_recovered = until.as_deref().map(holds);
                match holds(when) {
                    Some(is_bad) => {
                        Some(verdict(is_bad, has_recovered.is_none_or(|own| own == Some(true))))
                    }
                    None => has_recovered??.then_some(Verdict::Good),
                }
            }
        }
    }
}
