//! Makes a plan for a source, and checks every row by it.

use std::ops::ControlFlow;

use priviot_error::{
    Code, Error, Result,
    setting::{MISSING, NOT_MISSING},
    shown,
};

use crate::{
    Options,
    convert::{Converter, Verdicts},
    evidence::Evidence,
    plan::{Missing, Plan, Request},
    source::{Ignored, RecordSource},
    tally::Tally,
    totals,
};

/// The number of cells from which the first plan is made.
const SAMPLE_CELLS: usize = 100_000;

/// The outcome of reading every row by a plan.
pub struct Measured {
    pub plan: Plan,
    pub tallies: Vec<Tally>,
    pub verdicts: Verdicts,
    pub rows: u64,
    pub skipped: u64,
    pub first_skipped: Option<Error>,
    pub ignored: Ignored,
}

impl Measured {
    pub fn new(source: &RecordSource, request: &Request, options: &Options) -> Result<Self> {
        let plan = |evidence: &[Evidence]| Plan::new(source, request, evidence, options);
        // A plan made from the first rows nearly always fits the rest. Only if it does not are
        // all the rows weighed, which costs two more readings.
        let (mut evidence, is_whole) = gather(source, options, SAMPLE_CELLS)?;
        if !is_whole {
            let hopeful = plan(&evidence).and_then(|plan| Self::by(source, plan, false));
            match hopeful.ok().filter(|measured| !measured.tallies.iter().any(Tally::belies_guess))
            {
                Some(measured) => return Ok(measured),
                None => evidence = gather(source, options, usize::MAX)?.0,
            }
        }
        Self::by(source, plan(&evidence)?, options.skip_bad_rows)
    }

    fn by(source: &RecordSource, plan: Plan, skip_bad_rows: bool) -> Result<Self> {
        let mut tallies: Vec<_> = plan.fields.iter().map(Tally::new).collect();
        let mut converter = Converter::new(&plan, &source.input, None);
        let mut rows = 0;
        let mut skipped = 0;
        let mut first_skipped = None;
        let ignored = source.scan(&mut |record| {
            match converter.row(record) {
                Ok(values) => {
                    rows += 1;
                    for ((tally, field), value) in tallies.iter_mut().zip(&plan.fields).zip(values)
                    {
                        tally.add(value, record.line, field, &source.input)?;
                    }
                }
                Err(error) if skip_bad_rows => {
                    skipped += 1;
                    first_skipped.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let verdicts = converter.clock_changes.judge(plan.repeated_hour, &source.input)?;
        Ok(Self { plan, tallies, verdicts, rows, skipped, first_skipped, ignored })
    }

    /// Fails for what only all the rows together show to have two readings.
    pub fn check(&self, source: &RecordSource, options: &Options) -> Result<()> {
        for (field, tally) in self.plan.fields.iter().zip(&self.tallies) {
            if let Some(sentinel) = tally.spread.sentinel(&options.not_missing) {
                let number = sentinel.number;
                return Err(source.input.error_at(
                    Code::Ambiguous,
                    sentinel.line,
                    format!("{number} lies far from the other values of column {}, and may stand for no value", shown(&field.name)),
                    format!("pass {} if it does, or {} if it is a reading", MISSING.to(number), NOT_MISSING.to(number)),
                ));
            }
        }
        match self.ignored.totals.as_ref().filter(|_| !options.drop_totals) {
            Some(row) => totals::check(row, &self.plan, &self.tallies, &source.input),
            None => Ok(()),
        }
    }
}

/// The evidence of the first `cells_max` cells, and whether those were all.
fn gather(
    source: &RecordSource,
    options: &Options,
    cells_max: usize,
) -> Result<(Vec<Evidence>, bool)> {
    let missing = Missing::new(options);
    let mut evidence = vec![Evidence::default(); source.shape.headings.len()];
    let mut cells_left = cells_max;
    source.scan(&mut |record| {
        for (seen, cell) in evidence.iter_mut().zip(record.cells()) {
            if record.problem.is_none() && !missing.matches(cell) {
                seen.observe(cell, record.line);
            }
        }
        cells_left = cells_left.saturating_sub(evidence.len());
        Ok(if cells_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok((evidence, cells_left > 0))
}
