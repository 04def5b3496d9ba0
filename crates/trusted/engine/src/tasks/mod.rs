//! The list of what one owner can have the engine do.

mod aggregate;
mod apply;
mod check;
mod grid;
mod summarise;
mod task;
mod train;

pub use aggregate::Aggregated;
pub use apply::{Apply, Examples, History};
pub use check::{Check, NoOutcome};
pub use grid::{FindFeatures, FittedOnGrid, FoundFeatures, TrainOnGrid};
use priviot_error::Result;
use priviot_learn::{Rows, Statistics, aggregate::Aggregation, oblivious::Mode};
use serde::{Deserialize, Serialize};
pub use task::{Context, Needs, Task};
pub use train::{Fitted, Train};

macro_rules! tasks {
    ($($name:ident($task:ty),)*) => {
        /// A task as a plan names it.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum AnyTask {
            /// [`Check`], which has no input to write.
            Coverage,
            $($name($task),)*
        }

        $(impl From<$task> for AnyTask {
            fn from(task: $task) -> Self {
                Self::$name(task)
            }
        })*

        impl AnyTask {
            pub fn needs(&self) -> Needs {
                match self {
                    Self::Coverage => Check.needs(),
                    $(Self::$name(task) => task.needs(),)*
                }
            }

            /// The result, as JSON.
            pub fn run(&self, rows: &mut dyn Rows, context: Context<'_>) -> Result<String> {
                match self {
                    Self::Coverage => run(&Check, rows, context),
                    $(Self::$name(task) => run(task, rows, context),)*
                }
            }
        }
    };
}

tasks! {
    Statistics(Statistics),
    Training(Train),
    GridTraining(TrainOnGrid),
    GridFeatures(FindFeatures),
    Aggregation(Aggregation),
    Applying(Apply),
}

impl From<Check> for AnyTask {
    fn from(_: Check) -> Self {
        Self::Coverage
    }
}

/// What a result says whatever its task. Its JSON reads as this, and as the task's outcome.
#[derive(Serialize, Deserialize)]
pub struct Circumstances {
    /// Whether the rows stayed in memory after the first pass.
    pub held: bool,
    #[serde(default)]
    pub oblivious: bool,
}

fn run(task: &impl Task, rows: &mut dyn Rows, context: Context<'_>) -> Result<String> {
    let outcome = task.run(rows, context)?;
    let mode = context.limits.mode;
    let circumstances = Circumstances { held: rows.are_held(), oblivious: mode == Mode::Oblivious };
    Ok(crate::result::json(mode, circumstances, outcome))
}
