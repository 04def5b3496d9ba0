//! A forecast as a known value, its anchor, plus a model of the change since then. A model that has
//! learned little then falls back on a baseline, and not on the mean.

use priviot_error::{Code, Doubt, Result};

use super::{GridReport, examples::Examples};
use crate::{
    Column, ColumnKind, Fit, Limits, Metrics, ModelKind, Term, Training,
    apply::apply,
    classes::Counting,
    design::Design,
    evaluate::Evaluator,
    folds,
    learner::Goal,
    oblivious::{larger, masked, opaque, reveal, smaller},
    scan::Scan,
    split::Partition,
    train::fit_on,
};

const FOLDS: usize = 4;

pub struct Change<'a> {
    examples: Examples<'a>,
    columns: &'a [Column],
    training: &'a Training,
    limits: Limits,
    /// The features that are the two baselines: the target now, and at that hour yesterday.
    now: usize,
    yesterday: Option<usize>,
}

pub struct Anchored {
    pub fit: Fit,
    /// A feature.
    anchor: usize,
    /// Of the modelled change.
    share: f64,
}

impl<'a> Change<'a> {
    /// None where the target's own value is to be fitted. Whether it has two values is revealed.
    pub fn of(
        examples: &Examples<'a>,
        columns: &'a [Column],
        training: &'a Training,
        partition: &Partition,
        limits: Limits,
    ) -> Result<Option<Self>> {
        let grid = examples.grid;
        let own = |lag| grid.features.iter().position(|own| (own.series, own.periods) == (0, lag));
        // A line through the target's own value is the same either way.
        let is_curved = matches!(training.model, Some(ModelKind::Mlp | ModelKind::Trees));
        let may_be_number = columns[0].kind == ColumnKind::Number && training.goal() != Goal::Class;
        let is_wanted = grid.horizon > 0 && may_be_number && (grid.is_automatic || is_curved);
        let Some(now) = own(0).filter(|_| is_wanted) else { return Ok(None) };
        if training.goal() == Goal::Either
            && !Counting(partition.clone()).run(&mut examples.clone())?.are_more_than(2)
        {
            return Ok(None);
        }
        let yesterday = grid.yesterday_lag.and_then(own).filter(|_| grid.is_automatic);
        Ok(Some(Self { examples: examples.clone(), columns, training, limits, now, yesterday }))
    }

    /// None if the change cannot be modelled, as when it is constant.
    pub fn fit(&self, partition: &Partition) -> Result<Option<Anchored>> {
        let anchor = self.better_baseline(partition);
        let Some(change) = self.fit_change(anchor, partition)? else { return Ok(None) };
        let is_automatic = self.examples.grid.is_automatic;
        let share = if is_automatic { self.trusted_share(anchor, partition)? } else { 1.0 };
        self.anchored(change, anchor, share, partition).map(Some)
    }

    /// An automatic forecast that loses to a baseline on the held-out periods becomes that baseline.
    /// Whether it does is revealed.
    pub fn settle(
        &self,
        mut forecast: Anchored,
        partition: &Partition,
        report: &mut GridReport,
    ) -> Result<Fit> {
        let rmse = |metrics: Option<&Metrics>| metrics.and_then(|own| own.rmse).unwrap_or(f64::NAN);
        let baselines = [(Some(self.now), &report.no_change), (self.yesterday, &report.yesterday)];
        for (anchor, baseline) in baselines {
            let own = forecast.fit.holdout.as_ref().map(|scores| &scores.metrics);
            let loses = || reveal(rmse(own) > rmse(baseline.as_ref()) * (1.0 + 1e-9));
            if let Some(anchor) = anchor.filter(|_| self.examples.grid.is_automatic && loses())
                && let Some(change) = self.fit_change(anchor, partition)?
            {
                forecast = self.anchored(change, anchor, 0.0, partition)?;
            }
        }
        report.anchor = Some((self.columns[1 + forecast.anchor].name.clone(), forecast.share));
        Ok(forecast.fit)
    }

    /// On the training periods. Which it is, is revealed.
    fn better_baseline(&self, partition: &Partition) -> usize {
        let Some(yesterday) = self.yesterday else { return self.now };
        let [now_squares, yesterday_squares] =
            [self.now, yesterday].map(|anchor| self.examples.squared_change(anchor, partition));
        if reveal(yesterday_squares < now_squares) { yesterday } else { self.now }
    }

    fn fit_change(&self, anchor: usize, partition: &Partition) -> Result<Option<Fit>> {
        let training = Training {
            goal: Goal::Number,
            interval: None,
            plots: false,
            are_rows_independent: true,
            ..self.training.clone()
        };
        let mut changes = self.examples.since(anchor);
        match fit_on(&mut changes, self.columns, &training, partition.clone(), self.limits) {
            Err(error) if error.code == Code::NoResult => Ok(None),
            fit => fit.map(Some),
        }
    }

    /// The share of the modelled change that comes true, where each model predicts later periods.
    fn trusted_share(&self, anchor: usize, partition: &Partition) -> Result<f64> {
        let mut changes = self.examples.since(anchor);
        let mut agreement = 0.0;
        let mut squares = 0.0;
        for fold in folds::partitions(&mut changes, partition, FOLDS, self.limits)? {
            let Some(fit) = self.fit_change(anchor, &fold)? else { continue };
            let design = self.design(&fit, &fold);
            let applied = apply(&mut changes, &design, &fit.parameters, usize::MAX)?;
            for (predicted, real) in applied.scores[0].iter().zip(&applied.targets) {
                let is_known = opaque(!(predicted * real).is_nan());
                agreement += masked(is_known, predicted * real);
                squares += masked(is_known, predicted * predicted);
            }
        }
        Ok(smaller(larger(agreement / squares, 0.0), 1.0))
    }

    fn design(&self, fit: &Fit, partition: &Partition) -> Design {
        let known = if fit.parameters.takes_gaps() { &[] } else { &fit.inputs[..] };
        let design =
            Design::of_terms(self.columns, &fit.terms, known, partition.clone(), self.limits.mode);
        Design {
            rows: fit.training.rows as f64,
            ..design.expect("a fit's terms are of its columns")
        }
    }

    /// From a fit of the change to one of the target, with its scores.
    fn anchored(
        &self,
        mut fit: Fit,
        anchor: usize,
        share: f64,
        partition: &Partition,
    ) -> Result<Anchored> {
        let column = &self.columns[1 + anchor];
        let term = Term { field: column.name.clone(), level: None };
        let place = fit.terms.iter().position(|own| *own == term).unwrap_or(fit.terms.len());
        if place == fit.terms.len() {
            fit.dropped.retain(|name| *name != column.name);
            fit.terms.push(term);
            fit.deviations.push(1.0);
            fit.inputs.push(column.clone());
        }
        fit.parameters.anchor(place, share);
        fit.uncertainty = None;
        // Lags are alike by their nature, and nobody reads these coefficients one by one.
        fit.warnings.retain(|warning| warning.code != Doubt::Collinear);

        let holdout_rows = fit.holdout.as_ref().map_or(0, |scores| scores.rows);
        let evaluator = Evaluator {
            design: self.design(&fit, partition),
            model: fit.parameters.clone(),
            counts: [fit.training.rows, holdout_rows],
            boundary: 0.0,
            interval: self.training.interval,
            plots: self.training.plots,
            limits: self.limits,
        };
        let evaluation = evaluator.evaluate(&mut self.examples.clone(), &mut Vec::new())?;
        fit.training = evaluation.training;
        fit.holdout = evaluation.holdout;
        fit.interval = evaluation.interval;
        Ok(Anchored { fit, anchor, share })
    }
}
