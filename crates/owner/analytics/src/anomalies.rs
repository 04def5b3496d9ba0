//! Episodes in which a model's target was out of the ordinary. The engine scores the history, and the
//! episodes are found at home, in the target and its predictions.

use std::ops::Range;

use jiff::Timestamp;
use priviot_error::{
    Code, Result, Warning,
    setting::{DEVICE, FROM, TO},
};
use priviot_model::{Model, Provenance, age, short};
use priviot_readings::Scope;
use serde::Serialize;

use crate::{Analytics, Predicted, RunOptions, history::HeldOut};

/// In usual errors. An episode has a row past the first, and lasts while rows are past the second.
pub const ODD_ERRORS: f64 = 5.0;
pub const CALM_ERRORS: f64 = 3.0;
/// A class that was given this chance is as odd as [`ODD_ERRORS`].
const ODD_CHANCE: f64 = 0.01;
const JUMP_STEPS: f64 = 8.0;
/// So many ordinary rows do not end an episode.
const LULL_ROWS: usize = 2;
const STUCK_ROWS_MIN: usize = 8;
/// Times the run of equal values that 95% of a device's runs stay within.
const STUCK_RUNS: usize = 5;
/// A value that has so many long runs is one at which the sensor rests, as light does at night.
const RESTING_RUNS: usize = 3;
/// Times a device's usual interval.
const SILENT_INTERVALS: f64 = 10.0;

#[derive(Clone, Debug, Serialize)]
pub struct Anomalies {
    pub target: String,
    #[serde(flatten)]
    pub provenance: Option<Provenance>,
    /// That have both a prediction and a real value.
    pub rows: usize,
    /// The highest score first.
    pub episodes: Vec<Episode>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Episode {
    pub device: Option<String>,
    /// Of its first and its last row. A silence lies between two rows.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// Among the device's rows, from 1.
    pub first_row: usize,
    pub rows: usize,
    pub kind: Kind,
    /// About how many times the usual it is, over all of its rows.
    pub score: f64,
    pub reason: String,
}

/// The first that applies names an episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Silent,
    Stuck,
    Jump,
    Residual,
}

struct Finding {
    rows: Range<usize>,
    kind: Kind,
    score: f64,
    reason: String,
}

/// One device's rows, in the order of their times.
struct Track<'a> {
    model: &'a Model,
    rows: &'a [Predicted],
    usual_error: f64,
}

/// A row's distance from its prediction, in usual errors.
pub fn oddity(model: &Model, row: &Predicted, usual_error: f64) -> Option<f64> {
    match &model.classes {
        Some(classes) => Some(
            ODD_ERRORS * (row.chance_of_actual(classes)?.max(1e-12).ln() / ODD_CHANCE.ln()).sqrt(),
        ),
        None => Some(row.residual()?.abs() / usual_error),
    }
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// The deviation of errors about zero, if most of them are normal.
fn robust_deviation(errors: impl Iterator<Item = f64>) -> f64 {
    1.4826 * quantile(errors.map(f64::abs), 0.5).unwrap_or(0.0)
}

fn seconds(from: Option<Timestamp>, to: Option<Timestamp>) -> Option<f64> {
    Some(to?.duration_since(from?).as_secs_f64())
}

impl Track<'_> {
    fn actual(&self, row: usize) -> Option<f64> {
        self.rows[row].actual.as_ref()?.as_f64().filter(|_| self.model.classes.is_none())
    }

    fn residuals(&self) -> Vec<Finding> {
        let each = Vec::from_iter(
            self.rows.iter().map(|row| oddity(self.model, row, self.usual_error).unwrap_or(0.0)),
        );
        let restless = Vec::from_iter((0..each.len()).filter(|&row| each[row] > CALM_ERRORS));
        let finding = |rows: &[usize]| {
            let peak = *rows.iter().max_by(|a, b| each[**a].total_cmp(&each[**b]))?;
            let row = &self.rows[peak];
            let actual = row.actual.as_ref().filter(|_| each[peak] > ODD_ERRORS)?;
            let reason =
                match (actual.as_f64(), row.estimate.prediction.as_f64(), &self.model.classes) {
                    (Some(actual), Some(predicted), None) => format!(
                        "{} where {} was predicted, {:.0} times the usual error",
                        short(actual),
                        short(predicted),
                        each[peak]
                    ),
                    (.., classes) => {
                        let chance = row.chance_of_actual(classes.as_deref()?)?;
                        format!("{actual}, which had a chance of {chance:.1e}")
                    }
                };
            let score = rows.iter().map(|&row| each[row].powi(2)).sum::<f64>().sqrt();
            Some(Finding {
                rows: rows[0]..rows[rows.len() - 1] + 1,
                kind: Kind::Residual,
                score,
                reason,
            })
        };
        restless.chunk_by(|a, b| b - a <= LULL_ROWS + 1).filter_map(finding).collect()
    }

    fn stuck_values(&self) -> Vec<Finding> {
        let known =
            Vec::from_iter((0..self.rows.len()).filter_map(|row| Some((row, self.actual(row)?))));
        let runs = Vec::from_iter(known.chunk_by(|a, b| a.1 == b.1));
        let usual = quantile(runs.iter().map(|run| run.len() as f64), 0.95).unwrap_or(1.0) as usize;
        // A device with few runs is judged by whether the model expected it to move.
        let has_habit = runs.len() >= 20;
        let long_rows = STUCK_ROWS_MIN.max(if has_habit { STUCK_RUNS * usual } else { 0 });
        let mut long = Vec::from_iter(runs.into_iter().filter(|run| run.len() >= long_rows));
        long.sort_by(|a, b| a[0].1.total_cmp(&b[0].1));
        let should_move = |run: &[(usize, f64)]| {
            let predicted =
                || run.iter().filter_map(|(row, _)| self.rows[*row].estimate.prediction.as_f64());
            let range = predicted().fold(f64::MIN, f64::max) - predicted().fold(f64::MAX, f64::min);
            range > ODD_ERRORS * self.usual_error
        };
        let rare =
            long.chunk_by(|a, b| a[0].1 == b[0].1).filter(|alike| alike.len() < RESTING_RUNS);
        let finding = |run: &&[(usize, f64)]| Finding {
            rows: run[0].0..run[run.len() - 1].0 + 1,
            kind: Kind::Stuck,
            score: ODD_ERRORS * (run.len() as f64 / long_rows as f64),
            reason: format!("stuck at {} for {} rows", short(run[0].1), run.len()),
        };
        rare.flatten().filter(|run| has_habit || should_move(run)).map(finding).collect()
    }

    /// Steps of the value that neither its habit nor the model explains.
    fn jumps(&self) -> Vec<Finding> {
        let step = |row: usize| {
            let unexplained = self.rows[row].residual()? - self.rows[row - 1].residual()?;
            Some((row, self.actual(row)? - self.actual(row - 1)?, unexplained))
        };
        let steps = Vec::from_iter((1..self.rows.len()).filter_map(step));
        let usual = robust_deviation(steps.iter().map(|step| step.2)).max(self.usual_error);
        let interval = self.usual_interval().unwrap_or(f64::INFINITY);
        let is_jump = |&&(row, step, unexplained): &&(usize, f64, f64)| {
            let is_prompt = seconds(self.rows[row - 1].time, self.rows[row].time)
                .is_none_or(|gap| gap <= SILENT_INTERVALS * interval);
            step.abs().min(unexplained.abs()) > JUMP_STEPS * usual && is_prompt
        };
        let finding = |&(row, step, unexplained): &(usize, f64, f64)| Finding {
            rows: row..row + 1,
            kind: Kind::Jump,
            score: unexplained.abs() / usual,
            reason: format!("a jump of {} from one row to the next", short(step)),
        };
        steps.iter().filter(is_jump).map(finding).collect()
    }

    fn gaps(&self) -> impl Iterator<Item = f64> {
        self.rows.windows(2).filter_map(|pair| seconds(pair[0].time, pair[1].time))
    }

    /// Of a device that reports in bursts, it is the pause between those.
    fn usual_interval(&self) -> Option<f64> {
        let positive = || self.gaps().filter(|gap| *gap > 0.0);
        quantile(positive(), if positive().count() < 20 { 0.5 } else { 0.9 })
    }

    /// Between its rows, and from its last one to `end`.
    fn silences(&self, end: Option<Timestamp>) -> Vec<Episode> {
        let Some(usual) = self.usual_interval() else { return Vec::new() };
        let silence = |(place, row): (usize, &Predicted)| {
            let next = self.rows.get(place + 1).map_or(end, |next| next.time);
            let gap = seconds(row.time, next).filter(|gap| *gap > SILENT_INTERVALS * usual)?;
            let ending = if place + 1 == self.rows.len() { " and still silent" } else { "" };
            Some(Episode {
                device: row.device.clone(),
                from: row.time,
                to: next,
                first_row: place + 1,
                rows: 0,
                kind: Kind::Silent,
                score: gap / usual,
                reason: format!("silent for {}{ending}, where {} is usual", age(gap), age(usual)),
            })
        };
        self.rows.iter().enumerate().filter_map(silence).collect()
    }

    /// Findings that touch are one episode.
    fn episodes(&self) -> Vec<Episode> {
        let mut findings = Vec::from_iter(
            [self.stuck_values(), self.jumps(), self.residuals()].into_iter().flatten(),
        );
        findings.sort_by_key(|finding| finding.rows.start);
        let mut groups: Vec<(Range<usize>, Vec<Finding>)> = Vec::new();
        for finding in findings {
            match groups.last_mut().filter(|(rows, _)| finding.rows.start <= rows.end) {
                Some((rows, group)) => {
                    rows.end = rows.end.max(finding.rows.end);
                    group.push(finding);
                }
                None => groups.push((finding.rows.clone(), vec![finding])),
            }
        }
        let episode = |(rows, mut group): (Range<usize>, Vec<Finding>)| {
            let score = group.iter().map(|own| own.score.powi(2)).sum::<f64>().sqrt();
            group.sort_by_key(|own| own.kind);
            group.dedup_by_key(|own| own.kind);
            Episode {
                device: self.rows[rows.start].device.clone(),
                from: self.rows[rows.start].time,
                to: self.rows[rows.end - 1].time,
                first_row: rows.start + 1,
                rows: rows.len(),
                kind: group[0].kind,
                score,
                reason: Vec::from_iter(group.into_iter().map(|own| own.reason)).join("; "),
            }
        };
        groups.into_iter().map(episode).collect()
    }
}

impl Analytics<'_> {
    /// A forecast is judged by its first horizon.
    pub fn anomalies(
        &mut self,
        model: &Model,
        scope: &Scope,
        options: &RunOptions<'_>,
    ) -> Result<Anomalies> {
        let scope = self.begin_history(model, scope, options)?;
        let history = self.history(model, &scope, &HeldOut::default(), options)?;
        let all = &history.predictions;
        let rows = all.iter().filter(|row| oddity(model, row, 1.0).is_some()).count();
        if rows == 0 {
            return Err(Code::NoResult.error(
                format!("no row has both a prediction and a value of {:?}", model.target),
                format!(
                    "widen {FROM}, {TO} or {DEVICE}; `priviot stats` shows which fields are missing"
                ),
            ));
        }
        // Faults among the training rows raise the model's own error, but hardly the median one.
        let own_error = model.usual_error();
        let usual_error = robust_deviation(all.iter().filter_map(Predicted::residual))
            .max(own_error / 3.0)
            .min(own_error);
        let end = all.iter().filter_map(|row| row.time).max();
        let mut episodes = Vec::new();
        for rows in all.chunk_by(|a, b| a.device == b.device) {
            let track = Track { model, rows, usual_error };
            episodes.extend(track.episodes());
            episodes.extend(track.silences(end));
        }
        episodes.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(Anomalies {
            target: history.target,
            provenance: history.provenance,
            rows,
            episodes,
            warnings: history.warnings,
        })
    }
}
