//! A model in words and tables, for a terminal or a page.

use std::collections::HashSet;

use priviot_learn::Metrics;

use crate::{Inference, Model, Recipe, Rows, Start, TrainedOn, short};

impl Model {
    /// A header and rows: the coefficients, or the importances of trees. Empty for a perceptron.
    pub fn estimates_table(&self) -> Vec<Vec<String>> {
        if self.forest.is_some() {
            let row = |(name, share): (&String, &f64)| vec![name.clone(), format!("{share:.4}")];
            let header = vec!["field".into(), "importance".into()];
            return [header].into_iter().chain(self.importances.iter().map(row)).collect();
        }
        if !self.by_class.is_empty() {
            return self.table_by_class();
        }
        if let Some(noised) = &self.privacy {
            return noised.estimates_table(self);
        }
        let mut header = vec!["term", "coefficient"];
        header.extend(
            self.intercept_inference.iter().flat_map(|_| ["std. error", "95% from", "to", "p"]),
        );
        let row = |(name, estimate, inference): (&str, f64, Option<Inference>)| {
            let mut row = vec![name.to_owned(), short(estimate)];
            if let Some(Inference { standard_error, confidence_interval: [from, to], p_value }) =
                inference
            {
                row.extend([standard_error, from, to].map(short));
                row.push(if p_value < 1e-4 { "<0.0001".into() } else { format!("{p_value:.4}") });
            }
            row
        };
        let header = self.intercept.map(|_| header.into_iter().map(String::from).collect());
        header.into_iter().chain(self.estimates().map(row)).collect()
    }

    fn table_by_class(&self) -> Vec<Vec<String>> {
        let row = |name: &str, cell: &dyn Fn(&crate::ClassLine) -> String| {
            [name.into()].into_iter().chain(self.by_class.iter().map(cell)).collect()
        };
        let heads = [
            row("term", &|own| own.class.to_string()),
            row("(intercept)", &|own| short(own.intercept)),
        ];
        let term = |term: &priviot_learn::Term| {
            let name = term.name();
            row(&name, &|own| own.coefficients.get(&name).copied().map(short).unwrap_or_default())
        };
        heads.into_iter().chain(self.terms.iter().map(term)).collect()
    }

    /// A header and rows, of the held-out rows if there are any. Empty but for a classifier.
    pub fn confusion_table(&self) -> Vec<Vec<String>> {
        let (corner, counts) = match &self.holdout {
            Some(holdout) => ("held-out rows", &holdout.confusion),
            None => ("training rows", &self.confusion),
        };
        let Some(classes) = self.classes.as_ref().filter(|_| !counts.is_empty()) else {
            return Vec::new();
        };
        let header =
            [corner.into()].into_iter().chain(classes.iter().map(|own| format!("predicted {own}")));
        let row = |(class, counts): (_, &Vec<u64>)| {
            [format!("really {class}")]
                .into_iter()
                .chain(counts.iter().map(u64::to_string))
                .collect()
        };
        [header.collect()].into_iter().chain(classes.iter().zip(counts).map(row)).collect()
    }

    /// A header and rows: the model beside the baseline, on each set of rows.
    pub fn metrics_table(&self) -> Vec<Vec<String>> {
        type Metric = (&'static str, fn(&Metrics) -> Option<f64>);
        let shown: &[Metric] = match self.classes.as_ref().map(Vec::len) {
            Some(2) => &[
                ("log loss", |metrics| metrics.log_loss),
                ("accuracy", |metrics| metrics.accuracy),
                ("AUC", |metrics| metrics.auc),
                ("precision", |metrics| metrics.precision),
                ("recall", |metrics| metrics.recall),
                ("avg. precision", |metrics| metrics.average_precision),
            ],
            Some(_) => &[
                ("log loss", |metrics| metrics.log_loss),
                ("accuracy", |metrics| metrics.accuracy),
                ("macro F1", |metrics| metrics.macro_f1),
            ],
            None => &[("R²", |metrics| metrics.r2), ("RMSE", |metrics| metrics.rmse)],
        };
        let mut rows = vec![("training rows", &self.metrics), ("  baseline", &self.baseline)];
        if let Some(holdout) = &self.holdout {
            rows.extend([("held-out rows", &holdout.metrics), ("  baseline", &holdout.baseline)]);
            rows.extend(holdout.no_change.iter().map(|metrics| ("  no change", metrics)));
            rows.extend(holdout.yesterday.iter().map(|metrics| ("  as yesterday", metrics)));
        }
        let starts =
            self.folds.iter().map(|fold| format!("fold from {}", fold.from.unwrap_or_default()));
        let starts = Vec::from_iter(starts);
        rows.extend(
            starts.iter().zip(&self.folds).map(|(start, fold)| (start.as_str(), &fold.metrics)),
        );
        let is_shown =
            |(_, value): &&Metric| self.privacy.is_none() || value(&self.metrics).is_some();
        let shown = Vec::from_iter(shown.iter().filter(is_shown));
        let cell = |(name, value): &Metric, metrics| match value(metrics) {
            Some(value) if *name == "RMSE" => short(value),
            Some(value) => format!("{:.4}", (value * 1e4).round() / 1e4 + 0.0),
            None => "-".into(),
        };
        let header = ["scored on"]
            .into_iter()
            .chain(shown.iter().map(|(name, _)| *name))
            .map(String::from)
            .collect();
        let row = |(label, metrics): (&str, _)| {
            [label.into()]
                .into_iter()
                .chain(shown.iter().map(|metric| cell(metric, metrics)))
                .collect()
        };
        [header].into_iter().chain(rows.into_iter().map(row)).collect()
    }

    /// The one that says most about its kind, on the held-out rows if there are any.
    pub fn main_score(&self) -> Option<(&'static str, f64)> {
        let metrics = self.holdout.as_ref().map_or(&self.metrics, |holdout| &holdout.metrics);
        let scores = match self.classes.as_ref().map(Vec::len) {
            None => [("R²", metrics.r2), ("RMSE", metrics.rmse)],
            Some(2) => [("AUC", metrics.auc), ("accuracy", metrics.accuracy)],
            Some(_) => [("macro F1", metrics.macro_f1), ("accuracy", metrics.accuracy)],
        };
        scores.into_iter().find_map(|(name, value)| Some((name, value?)))
    }

    pub fn title(&self) -> String {
        let kind = self.model.about().title;
        let class = match self.classes.as_deref() {
            Some([_, positive]) => format!(" = {positive}"),
            Some(classes) => format!(", in {} classes", classes.len()),
            None => String::new(),
        };
        let penalty =
            if self.l2 > 0.0 { format!(", with l2 = {}", self.l2) } else { String::new() };
        let ahead = self
            .recipe
            .as_ref()
            .and_then(Recipe::lead)
            .map(|lead| format!(", {lead} ahead"))
            .unwrap_or_default();
        format!("{kind} of {}{class}{ahead}{penalty}", self.target)
    }

    fn settings(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let TrainedOn { stream: Some(stream), filters, .. } = &self.trained_on {
            let conditions = String::from_iter(filters.iter().map(|own| format!(", where {own}")));
            facts.push(("stream", format!("{stream}{conditions}")));
        }
        facts.extend(
            self.derived
                .iter()
                .map(|own| ("derived", format!("{} = {}", own.column.name, own.expression))),
        );
        facts.extend(self.forest.iter().map(|forest| ("trees", forest.trees.len().to_string())));
        facts.extend(self.recipe.iter().flat_map(|recipe| &recipe.start).map(
            |Start { feature, share }| {
                (
                    "forecast",
                    format!("{feature}, plus {:.0}% of the modelled change", 100.0 * share),
                )
            },
        ));
        if let Some(classes) = self.classes.as_ref().filter(|_| !self.class_weights.is_empty()) {
            let each = classes
                .iter()
                .zip(&self.class_weights)
                .map(|(class, own)| format!("{class}={}", short(*own)));
            facts.push(("weights", Vec::from_iter(each).join(", ")));
        }
        facts.extend(self.threshold.map(|own| {
            (
                "threshold",
                format!("a probability above {}, chosen on the held-out rows", short(own)),
            )
        }));
        facts.extend(self.interval.map(|own| {
            let [level, coverage] =
                [own.level, own.coverage].map(|share| short((1e3 * share).round() / 10.0));
            let width = short(own.half_width);
            (
                "interval",
                format!(
                    "±{width} for {level}%; it covers {coverage}% of {} further held-out rows",
                    own.rows
                ),
            )
        }));
        facts
    }

    /// What was used and what was not, as labels and values.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::from_iter(self.provenance.facts());
        let Rows { used, missing } = self.rows;
        let memory = self.provenance.memory;
        facts.extend(missing.map(|missing| {
            ("rows", format!("{used} used, {missing} skipped for a missing value; {memory}"))
        }));
        facts.extend(self.privacy.iter().flat_map(|noised| noised.facts(used)));
        facts.extend(
            self.holdout
                .iter()
                .map(|holdout| ("held out", format!("{} rows: {}", holdout.rows, holdout.chosen))),
        );
        facts.extend(self.recipe.iter().map(|recipe| ("grid", recipe.to_string())));
        facts.extend(self.settings());
        let inputs = self.inputs.iter().map(|input| (&input.name, &input.unit));
        let named = [(&self.target, &self.target_unit)].into_iter().chain(inputs);
        // A forecast has its target among its inputs.
        let mut listed = HashSet::new();
        let units = named
            .filter_map(|(name, unit)| Some(format!("{name} in {}", unit.as_ref()?)))
            .filter(|unit| listed.insert(unit.clone()))
            .collect();
        let lists = [("units", &units), ("left out", &self.left_out), ("dropped", &self.dropped)];
        facts.extend(
            lists
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(label, names)| (label, names.join(", "))),
        );
        facts
    }
}
