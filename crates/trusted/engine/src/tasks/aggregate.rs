//! The scan of an SQL query.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{
    Limits, Rows,
    aggregate::{Aggregation, Grouped},
};
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};
use crate::Packed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aggregated {
    pub groupings: Vec<Grouped<Packed>>,
}

impl Task for Aggregation {
    type Outcome = Aggregated;

    fn needs(&self) -> Needs {
        let uses_time = self.program.uses_time();
        Needs { uses_time, is_divisible: true, ..Needs::plain(JobKind::Statistics) }
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<Aggregated> {
        let Context { columns, limits, spare_bytes } = context;
        let limits = Limits { memory_bytes: limits.memory_bytes + spare_bytes, ..limits };
        let pack = |Grouped { keys, rows, totals }| Grouped {
            keys: keys.into_iter().map(Packed).collect(),
            rows: Packed(rows),
            totals: totals.into_iter().map(Packed).collect(),
        };
        let groupings = self.groups(rows, columns.len(), limits)?;
        Ok(Aggregated { groupings: groupings.into_iter().map(pack).collect() })
    }
}
