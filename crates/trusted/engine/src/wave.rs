//! The sine and cosine of a bearing.

use priviot_learn::expression::maths;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Wave {
    Sine,
    Cosine,
}

impl Wave {
    pub(crate) fn of(self, degrees: f64) -> f64 {
        match self {
            Self::Sine => maths::sine(degrees.to_radians()),
            Self::Cosine => maths::cosine(degrees.to_radians()),
        }
    }
}
