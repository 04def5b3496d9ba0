//! Adds the periods that have no rows, for each combination of the other keys.

use super::{Planner, narrow::ALL_TIMES};
use crate::{
    Problem, Value,
    database::column_list,
    fault::Result,
    tree::{Expr, Gaps, Groups, Kind},
};

const PERIODS_MAX: usize = 5_000_000;

impl Planner<'_> {
    /// `select` gives the groups that have rows.
    pub(super) fn with_gaps_filled(&mut self, groups: &Groups, select: String) -> Result<String> {
        let Some(gaps) = groups.gaps.as_ref().filter(|_| !self.is_dry) else { return Ok(select) };
        let key = groups.keys.iter().position(|key| *key == gaps.period).unwrap_or_default();
        let table = self.database.table_of(&select)?;
        let found =
            self.database.rows_at_once(&format!("SELECT min(c{key}), max(c{key}) FROM {table}"))?;
        let asked = self.times(&[&groups.conditions[..], &gaps.bounds].concat(), &gaps.time)?;
        let first =
            Some(asked.start).filter(|start| *start != ALL_TIMES.start).or(found[0].integer());
        let last =
            Some(asked.end - 1).filter(|_| asked.end != ALL_TIMES.end).or(found[1].integer());

        let periods = self.database.table([key])?;
        if let Some((first, last)) = first.zip(last) {
            let mut inserter = self.database.inserter(&periods, 1)?;
            self.starts(gaps, first, last)?
                .into_iter()
                .try_for_each(|start| inserter.insert(&[Value::Integer(start)]))?;
        }
        let keys = column_list(0..groups.keys.len());
        let others = match column_list((0..groups.keys.len()).filter(|other| *other != key)) {
            none if none.is_empty() => none,
            others => format!(", (SELECT DISTINCT {others} FROM {table})"),
        };
        let lacking =
            format!("SELECT {keys} FROM {periods}{others} EXCEPT SELECT {keys} FROM {table}");
        self.database.rows(&format!("INSERT INTO {table} ({keys}) {lacking}"))?;
        Ok(format!("SELECT * FROM {table}"))
    }

    /// Of the periods that hold these two times, and of all between them.
    fn starts(&self, gaps: &Gaps, first: i64, last: i64) -> Result<Vec<i64>> {
        let start_of =
            |time| self.period_start(&gaps.period, &gaps.time, time).filter(|start| *start <= time);
        let mut starts = Vec::new();
        let mut time = last;
        while let Some(start) = start_of(time).filter(|_| time >= first) {
            if starts.len() == PERIODS_MAX {
                let fault = Problem::Limit.fault(
                    format!("there are more than {PERIODS_MAX} periods to fill"),
                    "choose longer ones, or a shorter time",
                );
                return Err(fault.at(gaps.time.place));
            }
            starts.push(start);
            time = start - 1;
        }
        Ok(starts)
    }

    fn period_start(&self, period: &Expr, operand: &Expr, time: i64) -> Option<i64> {
        match (period.kind(), period.arguments()) {
            (&Kind::Calendar(operator, zone), [inner]) if period != operand => {
                operator.of(&self.zones[zone].clock, self.period_start(inner, operand, time)?)
            }
            _ => Some(time),
        }
    }
}
