//! A call from Python: it lets other threads run, stops at Ctrl-C, and fails with a typed exception.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use priviot_error::{Code, Result};
use priviot_owner::Progress;
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

const SIGNAL_TIME: Duration = Duration::from_millis(50);

pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self) -> PyResult<T> {
        self.or_else(|error| {
            Python::attach(|python| {
                Err(PyErr::from_value(
                    python.import("priviot._errors")?.call_method1("from_json", (json(&error),))?,
                ))
            })
        })
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Code::Usage.error(format!("an argument is wrong: {error}"), "see the function's help")
    })
}

/// An interrupt unwinds out of the work's progress. Every step of an owner survives a kill, and
/// unwinding also closes a job at the server.
pub fn released<T: Send>(
    python: Python<'_>,
    work: impl FnOnce(&dyn Fn(Progress)) -> Result<T> + Send,
) -> PyResult<T> {
    let ending = python.detach(|| {
        let checked = Cell::new(Instant::now());
        let progress = |_| {
            if checked.get().elapsed() > SIGNAL_TIME {
                Python::attach(|python| python.check_signals())
                    .unwrap_or_else(|interrupt| resume_unwind(Box::new(interrupt)));
                checked.set(Instant::now());
            }
        };
        catch_unwind(AssertUnwindSafe(|| work(&progress)))
    });
    match ending {
        // A signal can also end a wait on the network, whose error then says little.
        Ok(result) => python.check_signals().and_then(|()| result.raise()),
        Err(payload) => {
            Err(*payload.downcast::<PyErr>().unwrap_or_else(|panic| resume_unwind(panic)))
        }
    }
}
