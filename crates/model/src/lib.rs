//! Results as owners keep and use them. None of this runs in an enclave.

mod model;
mod onnx;
mod plots;
mod predict;
mod provenance;
mod recipe;
mod report;
mod score;

pub use model::{Holdout, Inference, Model, Rows};
pub use plots::Plots;
pub use predict::Predictor;
pub use provenance::{Frames, Memory, Provenance, trust_statement};
pub use recipe::{Ingredient, Recipe, Source, period_name};
pub use score::{Prediction, Scorer, json_value, table_value};

/// A JSON object whose keys keep their order.
pub type Named<T> = indexmap::IndexMap<String, T>;

/// A number for people: six digits, and an exponent where it would be long.
pub fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
