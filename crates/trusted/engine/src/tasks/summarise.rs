//! Statistics of fields, in groups.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Limits, Rows, Statistics, Summary};

use super::{Context, Needs, Task};

impl Task for Statistics {
    type Outcome = Summary;

    fn needs(&self) -> Needs {
        let uses_time = self.grouping.every.is_some();
        Needs { uses_time, is_divisible: true, ..Needs::plain(JobKind::Statistics) }
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<Summary> {
        let Context { columns, limits, spare_bytes } = context;
        let memory_bytes = limits.memory_bytes + spare_bytes;
        self.summary(rows, columns, Limits { memory_bytes, ..limits })
    }
}
