//! A model's predictions for a stream's history, beside the real values.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Applied, Applying, Grid, GridReport, Limits, Rows};
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};
use crate::Packed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Apply {
    pub model: Applying,
    pub examples: Examples,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Examples {
    /// Of so many columns: the target, then the features.
    Rows(usize),
    Periods(Box<Grid>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    pub history: Applied<Packed>,
    pub grid: GridReport,
}

impl Task for Apply {
    type Outcome = History;

    fn needs(&self) -> Needs {
        let mixes_streams = matches!(self.examples, Examples::Periods(_));
        Needs { uses_time: true, mixes_streams, ..Needs::plain(JobKind::Prediction) }
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<History> {
        let Context { columns, limits, spare_bytes } = context;
        let limits = Limits { memory_bytes: limits.memory_bytes + spare_bytes, ..limits };
        let (applied, grid) = match &self.examples {
            Examples::Rows(count) => (
                self.model.scores(rows, context.first_columns(*count), limits)?,
                GridReport::default(),
            ),
            Examples::Periods(grid) => grid.apply(rows, columns, &self.model, limits)?,
        };
        Ok(History { history: applied.map(Packed), grid })
    }
}
