//! A model of single rows.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::{Fit, ModelKind, Rows, Split, Training};
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Train {
    /// The number of columns to read: the target, then the features.
    pub columns: usize,
    pub training: Training,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fitted {
    pub fit: Fit,
}

impl Task for Train {
    type Outcome = Fitted;

    fn needs(&self) -> Needs {
        Needs {
            uses_time: matches!(self.training.split, Split::Latest(_) | Split::From(_))
                || self.training.folds.is_some(),
            is_divisible: self.training.is_divisible(),
            scans_again: !self.bins_its_rows(),
            ..Needs::plain(JobKind::Training)
        }
    }

    fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<Fitted> {
        let columns = context.first_columns(self.columns);
        let mut limits = context.limits;
        if self.bins_its_rows() {
            limits.memory_bytes += context.spare_bytes;
        }
        Ok(Fitted { fit: priviot_learn::train(rows, columns, &self.training, limits)? })
    }
}

impl Train {
    /// Then the bins take the memory in which the rows would be held.
    fn bins_its_rows(&self) -> bool {
        self.training.model == Some(ModelKind::Trees)
    }
}
