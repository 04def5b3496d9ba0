//! Only checks the frames, as the engine does under every task.

use priviot_error::Result;
use priviot_job::JobKind;
use priviot_learn::Rows;
use serde::{Deserialize, Serialize};

use super::{Context, Needs, Task};

#[derive(Clone, Copy, Debug)]
pub struct Check;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoOutcome {}

impl Task for Check {
    type Outcome = NoOutcome;

    fn needs(&self) -> Needs {
        Needs::plain(JobKind::Coverage)
    }

    fn run(&self, _: &mut dyn Rows, _: Context<'_>) -> Result<NoOutcome> {
        Ok(NoOutcome {})
    }
}
