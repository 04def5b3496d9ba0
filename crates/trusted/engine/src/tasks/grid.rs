//! A model of periods of time, and the features from which it predicts.

use std::ops::Range;

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Fit, Grid, GridReport, Limits, Rows, Training};
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};

const GRID_BYTES_MIN: usize = 2 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainOnGrid {
    pub grid: Grid,
    pub training: Training,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FittedOnGrid {
    pub fit: Fit,
    pub grid: GridReport,
}

/// Finds the features of the newest `count` periods among `periods`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindFeatures {
    pub grid: Grid,
    pub periods: Range<i64>,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundFeatures {
    pub grid: GridReport,
}

fn needs(kind: JobKind) -> Needs {
    Needs { uses_time: true, mixes_streams: true, ..Needs::plain(kind) }
}

impl Task for TrainOnGrid {
    type Outcome = FittedOnGrid;

    fn needs(&self) -> Needs {
        needs(JobKind::Training)
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<FittedOnGrid> {
        let Context { columns, limits, spare_bytes } = context;
        let grid_bytes = spare_bytes.max(GRID_BYTES_MIN);
        let (fit, grid) = self.grid.train(rows, columns, &self.training, grid_bytes, limits)?;
        Ok(FittedOnGrid { fit, grid })
    }
}

impl Task for FindFeatures {
    type Outcome = FoundFeatures;

    fn needs(&self) -> Needs {
        needs(JobKind::Prediction)
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<FoundFeatures> {
        let Context { columns, limits, spare_bytes } = context;
        let limits = Limits { memory_bytes: spare_bytes.max(GRID_BYTES_MIN), ..limits };
        let grid = self.grid.newest(rows, columns, self.periods.clone(), self.count, limits)?;
        Ok(FoundFeatures { grid })
    }
}
