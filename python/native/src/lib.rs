//! `priviot._native`. Arguments come as the command's flags, and results go as JSON or Parquet.

mod call;
mod home;

use std::{ffi::OsString, path::PathBuf};

use priviot_api::Cloud;
use priviot_cli::calls::{self, Words};
use priviot_client::Client;
use priviot_error::{Code, Result};
use priviot_frame::BatchBuilder;
use priviot_model::{Model, Predictor};
use priviot_table::Format;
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

fn ingest(cloud: &dyn Cloud, frames: &[Vec<u8>]) -> Result<u64> {
    const FRAMES_AT_ONCE: usize = 200;
    let mut stored = 0;
    for frames in frames.chunks(FRAMES_AT_ONCE) {
        let mut batch = BatchBuilder::default();
        let malformed = |error: priviot_frame::Error| {
            Code::BadInput
                .error(format!("this is no frame: {error}"), "pass what Device.seal returns")
        };
        frames
            .iter()
            .try_for_each(|frame| {
                priviot_frame::Frame::parse(frame).and_then(|_| batch.push(None, frame))
            })
            .map_err(malformed)?;
        stored += cloud.ingest(batch.batch())?.stored;
    }
    Ok(stored)
}

#[pyfunction]
fn send(python: Python<'_>, invite: &str, frames: Vec<Vec<u8>>) -> PyResult<u64> {
    released(python, |_| ingest(&Client::new(invite.parse()?), &frames))
}

/// The text and the HTML of a model, which also checks it.
#[pyfunction]
fn summarise(model: &str) -> PyResult<(String, String)> {
    Model::from_json(model.as_bytes())
        .map(|model| (calls::model_text(&model), model.summary()))
        .raise()
}

#[pyfunction]
fn load_model(path: PathBuf) -> PyResult<String> {
    Model::read(&path).map(|model| json(&model)).raise()
}

#[pyfunction]
fn save_model(model: &str, path: PathBuf) -> PyResult<()> {
    Model::from_json(model.as_bytes())
        .and_then(|model| priviot_files::write_output(&path, &model.bytes_for(&path)))
        .raise()
}

/// The file's rows with their predictions, as Parquet, and the warnings.
#[pyfunction]
fn predict(
    python: Python<'_>,
    model: &str,
    file: PathBuf,
    flags: Words,
) -> PyResult<(Vec<u8>, String)> {
    released(python, |_| {
        let model = Model::from_json(model.as_bytes())?;
        let mut table = Vec::new();
        let warnings = Predictor::open(&model, &file, calls::table_options(flags)?)?.write(
            &mut table,
            Format::Parquet,
            false,
        )?;
        Ok((table, json(&warnings)))
    })
}

/// The `priviot` command. `launcher` starts it again.
#[pyfunction]
fn main(python: Python<'_>, arguments: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
    python.detach(|| priviot_cli::main(arguments, launcher))
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<home::Home>()?;
    module.add_class::<Sensor>()?;
    module.add_function(wrap_pyfunction!(send, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(load_model, module)?)?;
    module.add_function(wrap_pyfunction!(save_model, module)?)?;
    module.add_function(wrap_pyfunction!(predict, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
