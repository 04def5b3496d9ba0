//! Statistics and models over several owners' readings. Each owner's frames are read apart, under
//! its own keys, schemas and filter, and only the blocks of rows come together.

use std::{cell::RefCell, collections::BTreeSet};

use priviot_error::{
    Code, Result,
    setting::{ALLOW, BOOL, BY, CATEGORY, MIN_DEVICES, MIN_ROWS, NUMBER},
};
use priviot_job::Counts;
use priviot_learn::{Block, Column, ColumnKind, Group, Grouping, Limits, Minimum, Rows};

use super::{Answer, Computed, Demands, Meeting, Pool, Share, Terms, Work, blind};
use crate::{Plan, decode::Decoder, reader::Reader, source::Source};

struct Pooled<'a, 's, 'r> {
    terms: &'a Terms,
    /// With the role and the demands of each.
    sources: Vec<(u16, Demands, Source<'s, 'r>)>,
    columns: Vec<Column>,
    limits: Limits,
}

impl Meeting<'_> {
    pub(super) fn pool(mut self, pool: &Pool) -> Result<Computed> {
        let brought: Vec<_> = pool
            .owners
            .iter()
            .map(|role| self.readings(*role, &pool.columns))
            .collect::<Result<_>>()?;
        let (mut plans, readings): (Vec<_>, Vec<_>) = brought.into_iter().unzip();
        let units = Vec::from_iter(readings.iter().map(|own| &own.units));
        let units_assumed = super::units::align(self.terms, pool, &mut plans, &units)?;
        let columns = merge(self.terms, pool, &mut plans)?;
        let (task_bytes, hold_bytes) =
            crate::divide(self.memory_bytes, readings.iter().map(|own| own.input.bytes()).sum());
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
            Vec::from_iter(pool.owners.iter().map(|&role| Share { supplies: &supplies, role }));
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
        let sources = readers
            .iter_mut()
            .zip(&decoders)
            .map(|(reader, decoder)| Source::new(reader, decoder, hold_bytes / decoders.len()));
        let sources = pool
            .owners
            .iter()
            .zip(demands)
            .zip(sources)
            .map(|((role, demands), source)| (*role, demands, source))
            .collect();
        let mut answer = Pooled {
            terms,
            sources,
            columns,
            limits: Limits { memory_bytes: task_bytes, oblivious: false },
        }
        .answer()?;
        answer.shortfalls = shortfalls;
        answer.units_assumed = units_assumed;

        let mut counts = Counts::default();
        let mut frames = Vec::new();
        for (own, digest, coverage) in readers.into_iter().map(Reader::finish) {
            counts = counts.beside(own);
            answer.gaps += coverage.iter().map(|sender| sender.gaps).sum::<u64>();
            frames.push(digest);
        }
        Ok(Computed {
            result: serde_json::to_string(&answer).expect("an answer has only string keys"),
            counts,
            frames,
        })
    }
}

/// Gives each category the levels of all owners, in every plan.
fn merge(terms: &Terms, pool: &Pool, plans: &mut [Plan]) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for (index, name) in pool.columns.iter().enumerate() {
        let kinds = || plans.iter().map(|plan| &plan.selections[index].column.kind);
        // A bool does not pass for a number, or one owner could lift another's minimum for its levels.
        let class = std::mem::discriminant::<ColumnKind>;
        let first = &plans[0].selections[index].column.kind;
        if let Some(odd) = kinds().position(|kind| class(kind) != class(first)) {
            let [one, other] = [0, odd].map(|owner| terms.name(pool.owners[owner]));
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

impl Rows for Pooled<'_, '_, '_> {
    fn scan(&mut self, visit: &mut dyn FnMut(&[Block]) -> Result<()>) -> Result<()> {
        self.each(|_, source| source.scan(visit).map(|()| true))
    }
}

impl Pooled<'_, '_, '_> {
    /// `scan` reads an owner's rows, and says whether they are enough. Blocks are numbered on from
    /// owner to owner, alike in every scan.
    fn each(&mut self, mut scan: impl FnMut(Minimum, &mut dyn Rows) -> Result<bool>) -> Result<()> {
        let mut next = 0;
        for (role, demands, source) in &mut self.sources {
            source.numbers.start = next;
            if !scan(demands.minimum, source)? {
                let cause = format!(
                    "some figure would rest on fewer rows or devices of {:?} than it demands",
                    self.terms.name(*role)
                );
                return Err(Code::NoResult.error(
                    cause,
                    format!("widen the job's rows, leave out fields with rare levels or values, or have that party join with a lower {MIN_ROWS} or {MIN_DEVICES}"),
                ));
            }
            next = source.numbers.end;
        }
        Ok(())
    }

    fn refuser(&self, allows: fn(&Demands) -> bool) -> Option<&str> {
        self.sources
            .iter()
            .find(|(_, demands, _)| !allows(demands))
            .map(|(role, ..)| self.terms.name(*role))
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

    fn answer(mut self) -> Result<Answer> {
        let columns = self.columns.clone();
        let limits = self.limits;
        let has_minimum =
            self.sources.iter().any(|(_, demands, _)| demands.minimum != Minimum::NONE);
        let mut answer = Answer { blind: blind(), ..Answer::default() };
        match self.terms.work {
            Work::Training { ref training, .. } => {
                self.require_levels(&columns)?;
                if has_minimum {
                    self.each(|minimum, rows| {
                        minimum.allows_training(rows, &columns, training, limits)
                    })?;
                }
                answer.fit = Some(priviot_learn::train(&mut self, &columns, training, limits)?);
            }
            Work::Statistics { is_grouped, ref clock, .. } => {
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
                if has_minimum {
                    // A second owner would see from its own missing groups where the first has few rows.
                    let may_withhold = self.sources.len() == 1;
                    self.each(|minimum, rows| {
                        Ok(minimum
                            .thin_groups(rows, fields, &grouping, limits)?
                            .filter(|own| may_withhold || own.is_empty())
                            .map(|own| thin.extend(own))
                            .is_some())
                    })?;
                }
                let mut groups = priviot_learn::statistics(&mut self, fields, grouping, limits)?;
                answer.groups_withheld =
                    groups.extract_if(.., |group| thin.contains(&group.key())).count();
                answer.withheld = self.redact(&mut groups);
                answer.columns = self.shown_columns(&groups);
                answer.groups = Some(groups);
            }
            Work::Circuit { .. } | Work::Rule { .. } => {}
        }
        answer.held = self.sources.iter().all(|(.., source)| source.holds_rows());
        Ok(answer)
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
