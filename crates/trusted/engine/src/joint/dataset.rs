//! Statistics and models over several owners' readings. Each owner's frames are read apart, under
//! its own keys, schemas and filter, and only the blocks of rows come together.

use std::{cell::RefCell, collections::BTreeSet};

use priviot_error::{
    Code, Result,
    setting::{ALLOW, BOOL, BY, CATEGORY, MIN_DEVICES, MIN_ROWS, NUMBER},
};
use priviot_job::Counts;
use priviot_learn::{
    Block, Clock, Column, ColumnKind, Group, Grouping, Limits, Minimum, Rows, Training,
};
use serde::{Deserialize, Serialize};

use super::{Circumstances, Computed, Dataset, Demands, Meeting, Share, Terms, Work, blind};
use crate::{
    Plan,
    blocks::Blocks,
    decode::Decoder,
    memory::Budget,
    reader::Reader,
    tasks::{Fitted, result_json},
};

#[derive(Debug, Serialize, Deserialize)]
pub struct JointSummary {
    pub groups: Vec<Group>,
    /// Of the groups' fields, then of what they are grouped by, which alone has levels.
    pub columns: Vec<Column>,
    pub groups_withheld: usize,
    /// What some party does not allow.
    pub withheld: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Summary(JointSummary),
    Model(Box<Fitted>),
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
    limits: Limits,
}

impl Meeting<'_> {
    pub(super) fn dataset(mut self, dataset: &Dataset) -> Result<Computed> {
        let brought: Vec<_> = dataset
            .owners
            .iter()
            .map(|role| self.readings(*role, &dataset.columns))
            .collect::<Result<_>>()?;
        let (mut plans, readings): (Vec<_>, Vec<_>) = brought.into_iter().unzip();
        let units = Vec::from_iter(readings.iter().map(|own| &own.units));
        let units_assumed = super::units::align(self.terms, dataset, &mut plans, &units)?;
        let columns = merge(self.terms, dataset, &mut plans)?;
        let Budget { task_bytes, spare_bytes } =
            Budget::new(self.memory_bytes, readings.iter().map(|own| own.input.bytes()).sum());
        let demands = Vec::from_iter(readings.iter().map(|own| own.demands));
        let shortfalls = readings.iter().map(|own| own.shortfall.clone()).collect();

        let terms = self.terms;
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
        let limits = Limits { memory_bytes: task_bytes, oblivious: false };
        let mut owners = Owners { terms, owners, columns, limits };
        let outcome = match &terms.work {
            Work::Training { training, .. } => Outcome::Model(owners.train(training)?.into()),
            Work::Statistics { is_grouped, clock, .. } => {
                Outcome::Summary(owners.summarise(*is_grouped, clock)?)
            }
            Work::Circuit { .. } | Work::Rule { .. } => unreachable!("these have no dataset"),
        };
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
        let circumstances = Circumstances { blind: blind(), gaps, shortfalls, units_assumed, held };
        Ok(Computed { result: result_json(circumstances, outcome), counts, frames })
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
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        self.each(|_, rows| rows.scan(visit).map(|()| true))
    }

    fn are_held(&self) -> bool {
        self.owners.iter().all(|owner| owner.blocks.are_held())
    }
}

impl Owners<'_, '_, '_> {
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
        Ok(Fitted { fit: priviot_learn::train(self, &columns, training, limits)? })
    }

    fn summarise(&mut self, is_grouped: bool, clock: &Clock) -> Result<JointSummary> {
        let columns = self.columns.clone();
        let limits = self.limits;
        let (fields, by) = columns.split_at(columns.len() - usize::from(is_grouped));
        if by.iter().any(|column| !matches!(column.kind, ColumnKind::Category(_))) {
            return Err(Code::BadInput.error(
                "the job groups by what is neither a label nor a category",
                format!("make it again with another {BY}"),
            ));
        }
        self.require_levels(by)?;
        let grouping = Grouping {
            by_device: false,
            by_column: is_grouped.then_some(fields.len()),
            every: self.terms.work.period(),
            clock: clock.clone(),
        };
        let mut thin = BTreeSet::new();
        if self.has_minimum() {
            // A second owner would see from its own missing groups where the first has few rows.
            let may_withhold = self.owners.len() == 1;
            self.each(|minimum, rows| {
                Ok(minimum
                    .thin_groups(rows, fields, &grouping, limits)?
                    .filter(|own| may_withhold || own.is_empty())
                    .map(|own| thin.extend(own))
                    .is_some())
            })?;
        }
        let mut groups = priviot_learn::statistics(self, fields, grouping, limits)?;
        let groups_withheld = groups.extract_if(.., |group| thin.contains(&group.key())).count();
        let withheld = self.redact(&mut groups);
        Ok(JointSummary { columns: self.shown_columns(&groups), groups, groups_withheld, withheld })
    }

    /// Removes what some owner does not allow, and names it.
    fn redact(&self, groups: &mut [Group]) -> Vec<String> {
        let consents: [fn(&Demands) -> bool; 3] =
            [|own| own.allows_extremes, |own| own.allows_quantiles, |own| own.allows_levels];
        let refused @ [extremes, quantiles, levels] =
            consents.map(|allows| self.refuser(allows).is_some());
        for field in groups.iter_mut().flat_map(|group| &mut group.fields) {
            field.distribution.take_if(|_| quantiles);
            field.levels.take_if(|_| levels);
            if extremes {
                field.min = None;
                field.max = None;
                // Its edges are the extremes.
                field
                    .distribution
                    .iter_mut()
                    .for_each(|distribution| distribution.histogram.clear());
            }
        }
        ["extremes", "quantiles", "levels"]
            .into_iter()
            .zip(refused)
            .filter(|(_, refused)| *refused)
            .map(|(what, _)| what.into())
            .collect()
    }

    /// A schema can have levels that no released group has.
    fn shown_columns(&self, groups: &[Group]) -> Vec<Column> {
        let mut columns = self.columns.clone();
        let shown = BTreeSet::from_iter(groups.iter().filter_map(|group| group.level));
        for (index, column) in columns.iter_mut().enumerate() {
            if let ColumnKind::Category(levels) = &mut column.kind {
                let is_last = index + 1 == self.columns.len();
                (0..)
                    .zip(&mut *levels)
                    .filter(|(level, _)| !is_last || !shown.contains(level))
                    .for_each(|(_, name)| name.clear());
                levels.truncate(
                    shown.last().filter(|_| is_last).map_or(0, |last| *last as usize + 1),
                );
            }
        }
        columns
    }
}
