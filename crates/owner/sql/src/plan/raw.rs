//! A stream's rows themselves. They are decrypted at home, as an export's are.

use priviot_attest::Trust;
use priviot_catalogue::units;
use priviot_engine::{Row, tasks::Check};
use priviot_error::{Doubt, Error, name_key, setting::ENGINE};
use priviot_frame::Layout;
use priviot_learn::{Conversion, NO_TIME, expression::Program};
use priviot_model::converted;
use priviot_readings::{Checked, Engine, Query, Selected};

use super::{
    Planner,
    lower::{Lowering, Refusal},
    reading::Reading,
};
use crate::{
    Problem, Value,
    fault::Result,
    tables::{Origin, Table, TableColumn},
    tree::{Expr, Id, Kind},
};

/// Under a limit, rows that cannot be among the result are dropped after this many.
const ROWS_BETWEEN_CUTS: usize = 20_000;

/// The query shows only the first few of the rows.
pub struct Wanted<'a> {
    pub rows: usize,
    /// Its `WHERE` and `ORDER BY`.
    pub choice: &'a str,
    pub is_ordered: bool,
}

/// Where the values of one column come from.
enum Source<'q> {
    Time,
    Device(&'q [&'q str]),
    Label(&'q priviot_engine::Selection),
    /// For each schema that has it, its slot.
    Field(Vec<Option<(usize, Conversion)>>),
}

impl Planner<'_> {
    /// Returns the relation, with those of its columns that have been read so far.
    pub(super) fn decrypted(
        &mut self,
        id: Id,
        table: &Table,
        conditions: &[Expr],
        wanted: Option<Wanted<'_>>,
    ) -> Result<String> {
        let obstacle = self.aggregates_at_home.clone();
        if let Some(obstacle) = obstacle.as_ref().filter(|_| self.options.engine != Engine::Local) {
            let hint = format!(
                "aggregate each stream in a subquery of its own, or decrypt the rows at home with {}",
                ENGINE.to("local")
            );
            return Err(Problem::Unsupported
                .fault(obstacle.error.cause.clone(), hint)
                .at(obstacle.place));
        }
        let reading = self.narrowed(id, table, conditions)?;
        let query = self.query(&reading)?;
        let (filter, selected) = self.early_filter(id, table, &query, conditions)?;
        let mut indices = Vec::from_iter(self.read_columns.remove(&id).unwrap_or_default());
        let columns = Vec::from_iter(indices.iter().map(|index| &table.columns[*index]));
        let fields = columns.iter().map(|column| column.name.clone()).collect();
        let obstacle = obstacle.map(|obstacle| obstacle.error.cause.to_string());
        self.readings.push(Reading { scope: reading.scope.clone(), fields, obstacle, ..reading });

        let mut sources =
            columns.iter().map(|column| Source::of(column, &query)).collect::<Result<Vec<_>>>()?;
        if sources.is_empty() {
            indices.push(0);
            sources.push(Source::Time);
        }
        let name = self.database.table(indices)?;
        let relation = format!("{name} AS s{id}");
        if self.is_dry {
            return Ok(relation);
        }
        let mut inserter = self.database.inserter(&name, sources.len())?;
        let mut values = Vec::new();
        let mut held = 0;
        let mut is_full = false;
        let mut keep = |layout: &Layout, row: &Row<'_>| -> Result<()> {
            if is_full {
                return Ok(());
            }
            values.clear();
            values.extend(sources.iter().map(|source| source.value(layout, row)));
            inserter.insert(&values)?;
            held += 1;
            if let Some(Wanted { rows, choice, is_ordered }) =
                wanted.as_ref().filter(|own| held / 2 >= own.rows.max(ROWS_BETWEEN_CUTS))
            {
                let first = format!("SELECT s{id}.rowid FROM {relation}{choice} LIMIT {rows}");
                self.database
                    .rows_at_once(&format!("DELETE FROM {name} WHERE rowid NOT IN ({first})"))?;
                held = self.database.rows_at_once(&format!("SELECT count(*) FROM {name}"))?[0]
                    .integer()
                    .unwrap_or(0) as usize;
                is_full = held == *rows && !is_ordered;
            }
            Ok(())
        };
        let plan = query.plan_with(Check, selected, filter)?;
        let visit = &mut |layout: &Layout, row: &Row<'_>| keep(layout, row).map_err(Error::from);
        let Checked { frames, mut warnings, .. } =
            self.analytics.readings.read_planned(&query, plan, self.options.progress, visit)?;
        drop(inserter);
        let message = format!(
            "the query reads raw rows of {:?}, so they were decrypted on this machine",
            table.stream
        );
        warnings.push(Doubt::DecryptedAtHome.warning(message));
        warnings.extend(self.analytics.readings.session().home().standing_warnings());
        self.record(Trust::Local, false, frames, warnings);
        Ok(relation)
    }

    /// Those conditions that the engine can apply, so that fewer rows are held. SQLite applies all.
    fn early_filter(
        &mut self,
        id: Id,
        table: &Table,
        query: &Query<'_>,
        conditions: &[Expr],
    ) -> Result<(Program, Selected)> {
        let mut lowering = Lowering::new(self, id, table, query);
        let is_foreign = |kind: &Kind| matches!(kind, Kind::Column(own, _) if *own != id);
        for condition in conditions.iter().filter(|own| own.find(&is_foreign).is_none()) {
            match lowering.number(condition) {
                Ok(condition) => lowering.program.conditions.push(condition),
                Err(Refusal::Fault(fault)) if fault.problem == Problem::Limit => {
                    return Ok(Default::default());
                }
                Err(Refusal::Fault(fault)) if fault.problem != Problem::Unsupported => {
                    return Err(fault);
                }
                Err(_) => {}
            }
        }
        Ok((lowering.program, lowering.selected))
    }
}

impl<'q> Source<'q> {
    fn of(column: &TableColumn, query: &'q Query<'q>) -> Result<Self> {
        let is_it = |own: &priviot_learn::Column| name_key(&own.name) == name_key(&column.name);
        let label = query.labels.iter().find(|label| is_it(&label.column));
        Ok(match (column.origin, label) {
            (Origin::Time, _) => Self::Time,
            (Origin::Device, _) => Self::Device(&query.devices),
            (Origin::Label, Some(label)) => Self::Label(label),
            _ => {
                query
                    .columns
                    .iter()
                    .filter(|own| is_it(own))
                    .try_for_each(|own| query.units.check(own))?;
                let found = units::gather(&query.columns, &query.schemas)
                    .into_iter()
                    .find(|own| is_it(&own.column));
                Self::Field(found.map(|own| own.sources).unwrap_or_default())
            }
        })
    }

    fn value(&self, layout: &Layout, row: &Row<'_>) -> Value {
        use priviot_table::Value as Stored;
        match self {
            Self::Time => (row.time != NO_TIME).then_some(row.time).into(),
            Self::Device(names) => names[row.device as usize].into(),
            Self::Label(label) => {
                label.level_at(row).map(|level| &*label.column.levels()[level as usize]).into()
            }
            Self::Field(slots) => {
                let Some(&Some((slot, conversion))) = slots.get(row.layout as usize) else {
                    return Value::Null;
                };
                match converted(
                    priviot_readings::value(&layout.slots()[slot], row.bytes),
                    conversion,
                ) {
                    Stored::Missing => Value::Null,
                    Stored::Integer(integer) => integer.into(),
                    Stored::Number(number) => Value::of_number(number),
                    Stored::Bool(truth) => i64::from(truth).into(),
                    Stored::Time(time) => time.as_microsecond().into(),
                    Stored::Text(text) => text.into(),
                }
            }
        }
    }
}
