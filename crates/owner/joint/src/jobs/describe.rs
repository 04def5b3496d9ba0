//! A job in plain words, for the party that is asked to join it.

use jiff::Timestamp;
use priviot_engine::joint::{Dataset, RuleBody, Wiring, Work};
use priviot_learn::{About, Minimum, Period, Solver, Split, Training};
use serde::Serialize;

use super::Invitation;

#[derive(Clone, Debug, Serialize)]
pub struct PartyInfo {
    pub name: String,
    pub fingerprint: String,
    pub brings: String,
    pub receives: bool,
    pub this_home: bool,
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("{name:?}"))).join(", ")
}

fn rows(dataset: &Dataset) -> String {
    let times =
        [("from", dataset.from), ("before", dataset.to)].into_iter().filter_map(|(word, time)| {
            Some(format!("{word} {}", Timestamp::from_microsecond(time?).ok()?))
        });
    let limits = Vec::from_iter(
        times.chain(dataset.filters.iter().map(|filter| format!("where {filter:?}"))),
    );
    let zone = dataset
        .timezone
        .as_ref()
        .filter(|_| !dataset.filters.is_empty())
        .map(|zone| format!(" A time with no offset there is in {zone:?}."));
    format!(
        "It uses the rows that each owner brings{}{}.{}",
        if limits.is_empty() { "" } else { ", but only those " },
        limits.join(" and "),
        zone.unwrap_or_default()
    )
}

fn period(every: Period) -> String {
    match every {
        Period::Months(months) => format!("{months}mo"),
        Period::Microseconds(length) => {
            priviot_model::period_name(length.get().try_into().unwrap_or(i64::MAX))
        }
    }
}

fn model(training: &Training, is_private: bool) -> String {
    let kind = match training.model.map(|kind| kind.about()) {
        None if is_private => {
            "a linear model, or a logistic one if the target is a category or a bool,".into()
        }
        None => "a linear model, or a logistic one if the target is a category or has two values,"
            .into(),
        Some(About { noun, can_memorise_rows: true, .. }) => {
            format!("a {noun}, which can memorise single rows,")
        }
        Some(About { noun, .. }) => format!("a {noun}"),
    };
    let solver = if training.solver == Solver::Sgd { " by gradient descent" } else { "" };
    let penalty = if training.l2 > 0.0 {
        format!(" with a penalty of {}", training.l2)
    } else {
        String::new()
    };
    format!("{kind}{solver}{penalty}")
}

impl Invitation {
    pub fn parties(&self) -> Vec<PartyInfo> {
        let work = &self.terms.work;
        let info = |(role, keys): (u16, &priviot_job::PublicKeys)| {
            let bits = Some(work.widths(role)).filter(|widths| !widths.is_empty()).map(|widths| {
                format!("{} bits", Vec::from_iter(widths.iter().map(usize::to_string)).join(" + "))
            });
            let parts = [
                self.terms.columns(role).map(|_| "readings".into()),
                bits,
                (work.programmer() == Some(role)).then(|| "the secret function".into()),
            ];
            PartyInfo {
                name: self.terms.name(role).into(),
                fingerprint: keys.fingerprint().spoken(),
                brings: parts
                    .into_iter()
                    .flatten()
                    .reduce(|all, part| format!("{all} and {part}"))
                    .unwrap_or("nothing".into()),
                receives: self.job.recipients.contains(keys),
                this_home: role == self.role,
            }
        };
        (0..).zip(&self.job.parties).map(info).collect()
    }

    /// What is computed, and what its recipients learn. A name never spans lines.
    pub fn explanation(&self) -> Vec<String> {
        let mut lines = self.computation();
        if self.terms.work.dataset().is_none() {
            return lines;
        }
        if let Some((privacy, outlook)) = self.terms.privacy.as_ref().zip(self.terms.outlook()) {
            let (fields, _) = self.terms.fields_and_group();
            lines.extend(crate::noise::explanation(privacy, &outlook, fields));
            return lines;
        }
        lines.extend([
            match self.terms.work {
                Work::Training { .. } => "A model shows how the fields move together, their spread, the number of rows and the names of levels.",
                _ => "Extremes, quantiles and the names of levels are shown only if every owner allows them.",
            }
            .into(),
            format!(
                "No figure rests on fewer than {} rows of an owner, unless that owner sets another minimum. Recipients learn what kinds of frames each owner misses, but no name of a device.",
                Minimum::ROWS_DEFAULT
            ),
            "It adds no noise, so two such jobs can give away a single reading. A recipient that brings readings can subtract its own share, and so learn the others' together: with two owners, the other's.".into(),
        ]);
        lines
    }

    pub(super) fn computation(&self) -> Vec<String> {
        let secret = |role: u16| {
            format!("Only {:?} knows the function, and gets no output.", self.terms.name(role))
        };
        match &self.terms.work {
            Work::Statistics { dataset, .. } => {
                let (fields, by) = self.terms.fields_and_group();
                let by = by.into_iter().map(|name| format!(", for each {name:?}"));
                let every = self.terms.work.period().map(|every| {
                    let zone = dataset.timezone.as_deref().unwrap_or("UTC");
                    format!(", for each {} in {zone:?}", period(every))
                });
                let figures = match &self.terms.privacy {
                    None => "count, mean and deviation",
                    Some(privacy) if privacy.has_quantiles => {
                        "count, sum, mean, deviation, histogram and quantiles"
                    }
                    Some(_) => "count, sum, mean and deviation",
                };
                vec![
                    format!(
                        "It gives the {figures} of {}{}.",
                        quoted(fields),
                        String::from_iter(by.chain(every))
                    ),
                    rows(dataset),
                ]
            }
            Work::Training { dataset, training } => {
                let holdout = if let Split::Sample(share) = training.split {
                    format!(" A share of {share} of the rows is held out to score it.")
                } else {
                    String::new()
                };
                let model = model(training, self.terms.privacy.is_some());
                vec![
                    format!(
                        "It fits {model} of {:?} on {}.{holdout}",
                        dataset.columns[0],
                        quoted(&dataset.columns[1..])
                    ),
                    rows(dataset),
                ]
            }
            Work::Circuit { wiring, programmer, .. } => {
                let (what, output_bits) = match wiring {
                    Wiring::Stored(header) => (
                        format!("the circuit {}, of {} gates,", header.hash(), header.gates),
                        header.output_bits(),
                    ),
                    Wiring::Universal(sizes) => (
                        format!("a secret function of up to {} gates", sizes.gates),
                        sizes.output_bits,
                    ),
                };
                let outputs = format!(
                    "Each recipient learns {output_bits} output bits, which can be any function of the inputs that the circuit computes."
                );
                [format!("It evaluates {what} once."), outputs]
                    .into_iter()
                    .chain(programmer.map(secret))
                    .collect()
            }
            Work::Rule { interface, reader, body } => {
                let list = |ports: &[priviot_circuit::rule::Port]| {
                    quoted(&Vec::from_iter(ports.iter().map(ToString::to_string)))
                };
                let mut lines = vec![
                    format!(
                        "It runs a rule over each row of {:?}, which reads {}.",
                        self.terms.name(*reader),
                        list(&interface.inputs)
                    ),
                    format!(
                        "For each row, that owner learns {} output bits: {}.",
                        interface.output_bits(),
                        list(&interface.outputs)
                    ),
                ];
                match body {
                    RuleBody::Secret { vendor, gates } => lines.push(format!("{} It has up to {gates} gates. Many outputs for chosen rows can give it away.", secret(*vendor))),
                    RuleBody::Public { source, hash } => lines.extend([format!("The rule compiles to {hash}:")].into_iter().chain(source.lines().map(|line| format!("  | {line}")))),
                }
                lines
            }
        }
    }
}
