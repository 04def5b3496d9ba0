//! A model in words and tables, for a terminal or a page.

use priviot_learn::Metrics;

use crate::{Inference, Model, Recipe, Rows};

impl Model {
    /// A header and rows. Empty for a perceptron.
    pub fn estimates_table(&self) -> Vec<Vec<String>> {
        let mut header = vec!["term", "coefficient"];
        header.extend(
            self.intercept_inference.iter().flat_map(|_| ["std. error", "95% from", "to", "p"]),
        );
        let row = |(name, estimate, inference): (&str, f64, Option<Inference>)| {
            let mut row = vec![name.to_owned(), crate::short(estimate)];
            if let Some(Inference { standard_error, confidence_interval: [from, to], p_value }) =
                inference
            {
                row.extend([standard_error, from, to].map(crate::short));
                row.push(if p_value < 1e-4 { "<0.0001".into() } else { format!("{p_value:.4}") });
            }
            row
        };
        let header = self.intercept.map(|_| header.into_iter().map(String::from).collect());
        header.into_iter().chain(self.estimates().map(row)).collect()
    }

    /// A header and rows: the model beside the baseline, on each set of rows.
    pub fn metrics_table(&self) -> Vec<Vec<String>> {
        type Metric = (&'static str, fn(&Metrics) -> Option<f64>);
        let shown: &[Metric] = if self.classes.is_some() {
            &[
                ("log loss", |metrics| metrics.log_loss),
                ("accuracy", |metrics| metrics.accuracy),
                ("AUC", |metrics| metrics.auc),
                ("precision", |metrics| metrics.precision),
                ("recall", |metrics| metrics.recall),
            ]
        } else {
            &[("R²", |metrics| metrics.r2), ("RMSE", |metrics| metrics.rmse)]
        };
        let mut rows = vec![("training rows", &self.metrics), ("  baseline", &self.baseline)];
        rows.extend(self.holdout.iter().flat_map(|holdout| {
            [("held-out rows", &holdout.metrics), ("  baseline", &holdout.baseline)]
        }));
        rows.extend(
            self.holdout
                .iter()
                .flat_map(|holdout| &holdout.no_change)
                .map(|metrics| ("  no change", metrics)),
        );
        let cell = |(name, value): &Metric, metrics| match value(metrics) {
            Some(value) if *name == "RMSE" => crate::short(value),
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

    pub fn title(&self) -> String {
        let kind = self.model.about().title;
        let class =
            self.classes.as_ref().map(|[_, positive]| format!(" = {positive}")).unwrap_or_default();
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

    /// What was used and what was not, as labels and values.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::from_iter(self.provenance.facts());
        let Rows { used, missing } = self.rows;
        let memory = self.provenance.memory;
        facts.push((
            "rows",
            format!("{used} used, {missing} skipped for a missing value; {memory}"),
        ));
        facts.extend(
            self.holdout
                .iter()
                .map(|holdout| ("held out", format!("{} rows: {}", holdout.rows, holdout.chosen))),
        );
        facts.extend(self.recipe.iter().map(|recipe| ("grid", recipe.to_string())));
        let inputs = self.inputs.iter().map(|input| (&input.name, &input.unit));
        let named = [(&self.target, &self.target_unit)].into_iter().chain(inputs);
        let units = named
            .filter_map(|(name, unit)| Some(format!("{name} in {}", unit.as_ref()?)))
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
