//! Statistics and models over several owners' readings. Each owner's frames are read apart, under
//! its own keys, schemas and filter, and only the blocks of rows come together.

use std::{cell::RefCell, collections::BTreeSet};

use priviot_error::{
    Code, Doubt, Result,
    setting::{ALLOW, BOOL, BY, CATEGORY, MIN_DEVICES, MIN_ROWS, NUMBER},
};
use priviot_job::Counts;
use priviot_learn::{
    Clock, Column, ColumnKind, Figures, Grouping, Limits, Minimum, Rows, Statistics, Summary,
    ThinGroups, Training, Visit, oblivious::Mode,
};
use serde::{Deserialize, Serialize};

use super::{
    Circumstances, Computed, Dataset, Demands, Meeting, Share, Terms, Work, blind, private,
};
use crate::{Plan, blocks::Blocks, decode::Decoder, memory::Budget, reader::Reader, tasks::Fitted};

#[derive(Debug, Serialize, Deserialize)]
pub struct JointSummary {
    #[serde(default)]
    pub summary: Summary,
    /// Of the summary's fields, then of what it is grouped by. They name only the levels that it shows.
    pub columns: Vec<Column>,
    pub groups_withheld: f64,
    /// What some party does not allow.
    pub withheld: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Summary(JointSummary),
    Model(Box<Fitted>),
    Private(private::Outcome),
}

struct Owner<'s, 'r> {
    role: u16,
    demands: Demands,
    blocks: Blocks<'s, 'r>,
}

struct Owners<'a, 's, 'r> {
    terms: &'a Terms,
    owners: Vec<Owner<'s, 'r>>,
    columns: Vec<Column>,
    /// Whether the last column is a label for every owner.
    ends_with_label: bool,
    limits: Limits,
}

impl Meeting<'_> {
    pub(super) fn dataset(mut self, dataset: &Dataset) -> Result<Computed> {
        let terms = self.terms;
        let brought: Vec<_> = dataset
            .owners
            .iter()
            .map(|role| self.readings(*role, &terms.columns(*role).unwrap_or_default()))
            .collect::<Result<_>>()?;
        let (mut plans, readings): (Vec<_>, Vec<_>) = brought.into_iter().unzip();
        let oblivious = terms.privacy.is_some()
            || !self.contributions.iter().all(|party| party.waives_oblivious);
        plans.iter_mut().for_each(|plan| plan.oblivious = oblivious);
        let units = Vec::from_iter(readings.iter().map(|own| &own.units));
        let units_assumed = super::units::align(self.terms, dataset, &mut plans, &units)?;
        let columns = merge(self.terms, dataset, &mut plans)?;
        let input_bytes = match terms.privacy {
            Some(_) => readings.len() * self.allotment.input_bytes,
            None => readings.iter().map(|own| own.input.bytes()).sum(),
        };
        let widest = plans.iter().map(|plan| plan.selections.len()).max().unwrap_or(0);
        let Budget { task_bytes, spare_bytes } =
            Budget::new(self.memory_bytes, input_bytes, widest)?;
        let demands = Vec::from_iter(readings.iter().map(|own| own.demands));
        let shortfalls = readings.iter().map(|own| own.shortfall.clone()).collect();

        let supplies = RefCell::new(self.supplies);
        let layouts: Vec<_> = plans.iter().map(Plan::layouts).collect::<Result<_>>()?;
        let decoders: Vec<_> = plans
            .iter()
            .zip(&layouts)
            .map(|(plan, layouts)| Decoder::new(plan, layouts))
            .collect::<Result<_>>()?;
        let mut shares =
            Vec::from_iter(dataset.owners.iter().map(|&role| Share { supplies: &supplies, role }));
        let mut readers = Vec::new();
        for (((plan, layouts), own), share) in
            plans.iter().zip(&layouts).zip(readings).zip(&mut shares)
        {
            let name = terms.name(share.role);
            readers.push(
                Reader::new(plan, layouts, own.input.senders, share)?
                    .committed_to(own.frames, name),
            );
        }
        let mut owners = Vec::new();
        for (index, reader) in readers.iter_mut().enumerate() {
            let blocks = Blocks::new(reader, &decoders[index], spare_bytes / decoders.len());
            owners.push(Owner { role: dataset.owners[index], demands: demands[index], blocks });
        }
        let limits = Limits { memory_bytes: task_bytes, mode: Mode::new(oblivious) };
        let ends_with_label =
            plans.iter().all(|plan| plan.selections[columns.len() - 1].timelines.is_some());
        let mut owners = Owners { terms, owners, columns, ends_with_label, limits };
        let outcome = owners.compute(self.allotment)?;
        let held = owners.are_held();

        let mut counts = Counts::default();
        let mut gaps = 0;
        let mut frames = Vec::new();
        for reader in readers {
            let seen = reader.finish()?;
            counts = counts.beside(seen.counts);
            gaps += seen.coverage.iter().map(|sender| sender.gaps).sum::<u64>();
            frames.push(seen.frames);
        }
        let common =
            Circumstances { blind: blind(), units_assumed, oblivious, ..Circumstances::default() };
        // What frames there were, and how many, would tell on their senders.
        let (circumstances, counts) = match terms.privacy {
            Some(_) => (common, Counts::default()),
            None => (Circumstances { gaps, shortfalls, held, ..common }, counts),
        };
        Ok(Computed {
            result: crate::result::json(limits.mode, circumstances, outcome),
            counts,
            frames,
        })
    }
}

/// Gives each category the levels of all owners, in every plan.
fn merge(terms: &Terms, dataset: &Dataset, plans: &mut [Plan]) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for (index, name) in dataset.columns.iter().enumerate() {
        let kinds = || plans.iter().map(|plan| &plan.selections[index].column.kind);
        // A bool does not pass for a number, or one owner could lift another's minimum for its levels.
        let class = std::mem::discriminant::<ColumnKind>;
        let first = &plans[0].selections[index].column.kind;
        if let Some(odd) = kinds().position(|kind| class(kind) != class(first)) {
            let [one, other] = [0, odd].map(|owner| terms.name(dataset.owners[owner]));
            return Err(Code::BadInput.error(
                format!("{name:?} has one type for {one:?} and another for {other:?}"),
                format!("one of them imports it again, with {CATEGORY}, {BOOL} or {NUMBER}"),
            ));
        }
        let levels = kinds().flat_map(|kind| {
            if let ColumnKind::Category(levels) = kind { &levels[..] } else { &[] }
        });
        let levels = Vec::from_iter(BTreeSet::from_iter(levels).into_iter().cloned());
        let kind = match first {
            ColumnKind::Category(_) => ColumnKind::Category(levels.clone()),
            _ => first.clone(),
        };
        for selection in plans.iter_mut().map(|plan| &mut plan.selections[index]) {
            let ColumnKind::Category(own) =
                std::mem::replace(&mut selection.column.kind, kind.clone())
            else {
                continue;
            };
            for (_, level) in selection.timelines.iter_mut().flatten().flatten() {
                *level = level.and_then(|level| {
                    Some(levels.binary_search(own.get(level as usize)?).ok()? as u32)
                });
            }
        }
        let unit = plans[0].selections[index].column.unit.clone();
        columns.push(Column { name: name.clone(), kind, unit });
    }
    Ok(columns)
}

impl Rows for Owners<'_, '_, '_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        self.each(|_, rows| rows.scan(visit).map(|()| true))
    }

    fn are_held(&self) -> bool {
        self.owners.iter().all(|owner| owner.blocks.are_held())
    }
}

impl Owners<'_, '_, '_> {
    fn compute(&mut self, allotment: private::Allotment) -> Result<Outcome> {
        let terms = self.terms;
        if let Work::Statistics { is_grouped: true, .. } = terms.work
            && !matches!(self.columns.last(), Some(Column { kind: ColumnKind::Category(_), .. }))
        {
            return Err(Code::BadInput.error(
                "the job groups by what is neither a label nor a category",
                format!("make it again with another {BY}"),
            ));
        }
        Ok(match (&terms.privacy, &terms.work) {
            (Some(privacy), _) => {
                let rows = self.owners.iter_mut().map(|owner| &mut owner.blocks);
                Outcome::Private(private::compute(terms, privacy, rows, &self.columns, allotment)?)
            }
            (None, Work::Training { training, .. }) => Outcome::Model(self.train(training)?.into()),
            (None, Work::Statistics { is_grouped, clock, .. }) => {
                Outcome::Summary(self.summarise(*is_grouped, clock)?)
            }
            (None, Work::Circuit { .. } | Work::Rule { .. }) => {
                unreachable!("these have no dataset")
            }
        })
    }

    /// `scan` reads an owner's rows, and says whether they are enough. Blocks are numbered on from
    /// owner to owner, alike in every scan.
    fn each(&mut self, mut scan: impl FnMut(Minimum, &mut dyn Rows) -> Result<bool>) -> Result<()> {
        let mut next = 0;
        for Owner { role, demands, blocks } in &mut self.owners {
            blocks.numbers.start = next;
            if !scan(demands.minimum, blocks)? {
                let cause = format!(
                    "some figure would rest on fewer rows or devices of {:?} than it demands",
                    self.terms.name(*role)
                );
                return Err(Code::NoResult.error(
                    cause,
                    format!("widen the job's rows, leave out fields with rare levels or values, or have that party join with a lower {MIN_ROWS} or {MIN_DEVICES}"),
                ));
            }
            next = blocks.numbers.end;
        }
        Ok(())
    }

    fn refuser(&self, allows: fn(&Demands) -> bool) -> Option<&str> {
        let refuser = self.owners.iter().find(|owner| !allows(&owner.demands));
        refuser.map(|owner| self.terms.name(owner.role))
    }

    fn require_levels(&self, columns: &[Column]) -> Result<()> {
        let category = columns.iter().find(|column| matches!(column.kind, ColumnKind::Category(_)));
        category.zip(self.refuser(|demands| demands.allows_levels)).map_or(
            Ok(()),
            |(column, party)| {
                Err(Code::NoResult.error(
                    format!(
                        "the result would name the levels of {:?}, which {party:?} does not allow",
                        column.name
                    ),
                    format!(
                        "leave that field out, or have that party join with {}",
                        ALLOW.to("levels")
                    ),
                ))
            },
        )
    }

    fn has_minimum(&self) -> bool {
        self.owners.iter().any(|owner| owner.demands.minimum != Minimum::NONE)
    }

    fn train(&mut self, training: &Training) -> Result<Fitted> {
        let columns = self.columns.clone();
        let limits = self.limits;
        self.require_levels(&columns)?;
        if self.has_minimum() {
            self.each(|minimum, rows| minimum.allows_training(rows, &columns, training, limits))?;
        }
        let mut fit = priviot_learn::train(self, &columns, training, limits)?;
        // The minimums count the rows of each level, and not those of each value of a number.
        if columns[0].levels().is_empty() && fit.classes.as_ref().is_some_and(|own| own.len() > 2) {
            return Err(Code::NoResult.error(
                format!("the classes would list the values of {:?}", columns[0].name),
                format!("have each party import it with {CATEGORY}"),
            ));
        }
        // The held-out rows that are left to score were not held against the minimums.
        if self.has_minimum() && fit.warnings.iter().any(|own| own.code == Doubt::UnseenLevel) {
            fit.holdout = None;
        }
        Ok(Fitted { fit })
    }

    fn summarise(&mut self, is_grouped: bool, clock: &Clock) -> Result<JointSummary> {
        let columns = self.columns.clone();
        let limits = self.limits;
        let (fields, by) = columns.split_at(columns.len() - usize::from(is_grouped));
        self.require_levels(by)?;
        let grouping = Grouping {
            by_device: false,
            by_column: is_grouped.then_some(fields.len()),
            is_label: self.ends_with_label,
            every: self.terms.work.period(),
            clock: clock.clone(),
        };
        let mut thin = ThinGroups::new();
        let statistics = Statistics {
            columns: fields.len(),
            grouping,
            omits_distributions: self.refuser(|own| own.allows_quantiles).is_some(),
        };
        if self.has_minimum() {
            // A second owner would see from its own missing groups where the first has few rows.
            let may_withhold = self.owners.len() == 1;
            self.each(|minimum, rows| {
                let own = minimum.thin_groups(rows, &columns, &statistics, may_withhold, limits)?;
                Ok(own.map(|own| thin.extend(own)).is_some())
            })?;
        }
        let mut summary = statistics.summary(self, &columns, limits)?;
        let groups_withheld =
            summary.withhold(limits.mode, |key| thin.get(&key).copied().unwrap_or(0));
        let withheld = self.redact(&mut summary);
        let columns = shown_columns(columns, statistics.columns, &mut summary);
        Ok(JointSummary { summary, columns, groups_withheld, withheld })
    }

    /// Removes what some owner does not allow, and names it.
    fn redact(&self, summary: &mut Summary) -> Vec<String> {
        let consents: [fn(&Demands) -> bool; 3] =
            [|own| own.allows_extremes, |own| own.allows_quantiles, |own| own.allows_levels];
        let refused @ [extremes, _, levels] = consents.map(|allows| self.refuser(allows).is_some());
        for field in &mut summary.fields {
            if levels {
                field.levels = Figures::default();
            }
            if extremes {
                // The bins' edges are the extremes.
                [field.min, field.max, field.bins] = Default::default();
            }
        }
        ["extremes", "quantiles", "levels"]
            .into_iter()
            .zip(refused)
            .filter(|(_, refused)| *refused)
            .map(|(what, _)| what.into())
            .collect()
    }
}

/// A schema can have levels that no released group has. The first `fields` columns are summarised.
fn shown_columns(mut columns: Vec<Column>, fields: usize, summary: &mut Summary) -> Vec<Column> {
    for (index, column) in columns.iter_mut().enumerate() {
        let ColumnKind::Category(levels) = &mut column.kind else { continue };
        if index < fields && summary.fields.get(index).is_none_or(|field| !field.is_key) {
            let counted =
                summary.fields.get_mut(index).map(|own| own.drop_absent_levels(levels.len()));
            let mut stays = counted.into_iter().flatten();
            levels.retain(|_| stays.next() == Some(true));
        } else {
            let shown = Vec::from_iter((0..levels.len()).map(|level| summary.has_level(level)));
            levels
                .iter_mut()
                .zip(&shown)
                .filter(|(_, shown)| !**shown)
                .for_each(|(name, _)| name.clear());
            levels.truncate(shown.iter().rposition(|shown| *shown).map_or(0, |last| last + 1));
        }
    }
    columns
}
