//! `priviot._native`. It converts, and calls the SDK.

mod call;
mod owner;
mod wording;

use std::{ffi::OsString, path::PathBuf};

use priviot_model::Model;
use pyo3::prelude::*;

use crate::call::{Raise, json, parse, released};

#[pyclass(frozen)]
struct Sensor(priviot_gateway::Sensor);

#[pymethods]
impl Sensor {
    #[new]
    fn new(key_file: PathBuf, versions: &str) -> PyResult<Self> {
        parse::<Vec<_>>(versions)
            .and_then(|versions| priviot_gateway::Sensor::open(&key_file, &versions))
            .map(Self)
            .raise()
    }

    fn seal(&self, python: Python<'_>, reading: &str) -> PyResult<Vec<u8>> {
        released(python, |_| self.0.seal(&parse(reading)?))
    }
}

/// The text and the HTML of a model, which also checks it.
#[pyfunction]
fn summarise(model: &str) -> PyResult<(String, String)> {
    Model::from_json(model.as_bytes())
        .map(|model| (priviot_cli::model_text(&model), model.summary()))
        .raise()
}

#[pyfunction]
fn load_model(path: PathBuf) -> PyResult<String> {
    json(&Model::read(&path).raise()?)
}

#[pyfunction]
fn save_model(model: &str, path: PathBuf) -> PyResult<()> {
    Model::from_json(model.as_bytes())
        .and_then(|model| priviot_files::write_output(&path, &model.bytes_for(&path)?))
        .raise()
}

/// The `priviot` command. `launcher` starts it again.
#[pyfunction]
fn main(python: Python<'_>, arguments: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
    python.detach(|| priviot_cli::main(arguments, launcher))
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<owner::Owner>()?;
    module.add_class::<Sensor>()?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(load_model, module)?)?;
    module.add_function(wrap_pyfunction!(save_model, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
