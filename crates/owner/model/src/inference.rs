//! Intervals and p-values of coefficients.

use priviot_learn::Uncertainty;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Inference {
    pub standard_error: f64,
    /// At 95%.
    pub confidence_interval: [f64; 2],
    /// Two-sided, against a coefficient of zero.
    pub p_value: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NeweyWest {
    /// In rows of one device.
    pub lags: u64,
    /// Of Student's t.
    pub degrees_of_freedom: u64,
}

/// For the intercept, then each coefficient. Empty where there is none.
pub(crate) fn infer(estimates: &[f64], uncertainty: Option<Uncertainty>) -> Vec<Inference> {
    /// Past this, Student's t is normal to seven digits, and its own series lose more than that.
    const FREEDOM_MAX: u64 = 10_000_000;
    let Some(Uncertainty { standard_errors, degrees_of_freedom, .. }) = uncertainty else {
        return Vec::new();
    };
    let student = degrees_of_freedom
        .filter(|&freedom| freedom < FREEDOM_MAX)
        .and_then(|freedom| StudentsT::new(0.0, 1.0, freedom as f64).ok());
    let tail = |ratio: f64| {
        student.map_or_else(|| Normal::standard().sf(ratio), |student| student.sf(ratio))
    };
    let share = (1.0 + CONFIDENCE) / 2.0;
    let critical = student.map_or_else(
        || Normal::standard().inverse_cdf(share),
        |student| student.inverse_cdf(share),
    );
    let inference = |(&estimate, standard_error): (&f64, f64)| Inference {
        standard_error,
        confidence_interval: [
            estimate - critical * standard_error,
            estimate + critical * standard_error,
        ],
        // A perfect fit has standard errors of zero.
        p_value: if estimate == 0.0 {
            1.0
        } else {
            2.0 * tail((estimate / standard_error).abs().min(1e100))
        },
    };
    estimates.iter().zip(standard_errors).map(inference).collect()
}
