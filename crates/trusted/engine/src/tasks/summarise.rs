//! Statistics of fields, in groups.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Group, Grouping, Rows};
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summarise {
    /// The number of columns to summarise, from the first on.
    pub columns: usize,
    pub grouping: Grouping,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub groups: Vec<Group>,
}

impl Task for Summarise {
    type Outcome = Summary;

    fn needs(&self) -> Needs {
        let uses_time = self.grouping.every.is_some();
        Needs { uses_time, is_divisible: true, ..Needs::plain(JobKind::Statistics) }
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<Summary> {
        let columns = context.first_columns(self.columns);
        let groups =
            priviot_learn::statistics(rows, columns, self.grouping.clone(), context.limits)?;
        Ok(Summary { groups })
    }
}
