//! A call from Python: it lets other threads run, stops at Ctrl-C, and fails with a typed exception.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use priviot_error::{Code, Result, Warning};
use priviot_sdk::{Passphrase, Progress, Unattended, User, jobs::JobDescription};
use pyo3::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

use crate::wording::{keyword, worded};

const SIGNAL_TIME: Duration = Duration::from_millis(50);

pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self) -> PyResult<T> {
        self.or_else(|error| {
            let parts = (json(&error.code)?, worded(&error.cause), worded(&error.hint));
            Python::attach(|python| {
                let module = python.import("priviot._errors")?;
                Err(PyErr::from_value(module.call_method1("of_code", parts)?))
            })
        })
    }
}

pub fn json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value)
        .map_err(|error| pyo3::exceptions::PyValueError::new_err(error.to_string()))
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            let field = error.path().iter().rev().find_map(|segment| match segment {
                serde_path_to_error::Segment::Map { key } => Some(format!("{}=", keyword(key))),
                _ => None,
            });
            let reason = error.inner().to_string();
            // The place is one in JSON that the user never saw.
            let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
            let cause = format!("{} is wrong: {reason}", field.unwrap_or("an argument".into()));
            Code::Usage.error(cause, "see the function's help")
        },
    )
}

/// The Python program behind one call.
pub struct Caller {
    /// It passed `yes=True`.
    pub is_sure: bool,
    pub passphrase: Option<Zeroizing<String>>,
    warnings: RefCell<Vec<Warning>>,
    signals_checked: Cell<Instant>,
}

impl User for Caller {
    /// An interrupt unwinds from here. Every step of an owner survives a kill, and unwinding also
    /// closes a job at the server.
    fn progress(&self, _: Progress) {
        if self.signals_checked.get().elapsed() > SIGNAL_TIME {
            Python::attach(|python| python.check_signals())
                .unwrap_or_else(|interrupt| resume_unwind(Box::new(interrupt)));
            self.signals_checked.set(Instant::now());
        }
    }

    fn warn(&self, warning: &Warning) {
        self.warnings.borrow_mut().push(warning.clone());
    }

    fn confirm(&self, consequence: &str) -> Result<()> {
        if self.is_sure { Ok(()) } else { Unattended.confirm(consequence) }
    }

    /// A program reads the terms with `Home.job`, and has nobody to ask.
    fn consent(&self, _: &JobDescription) -> Result<()> {
        Ok(())
    }

    fn passphrase(&self, which: Passphrase) -> Result<Option<Zeroizing<String>>> {
        Ok(match which {
            Passphrase::Home => self.passphrase.clone(),
            Passphrase::Authority => {
                std::env::var("PRIVIOT_AUTHORITY_PASSPHRASE").ok().map(Into::into)
            }
        })
    }
}

/// Runs `work` while other threads may, and then raises its warnings.
pub fn released<T: Send>(
    python: Python<'_>,
    work: impl FnOnce(&mut Caller) -> Result<T> + Send,
) -> PyResult<T> {
    let (ending, warnings) = python.detach(|| {
        let mut caller = Caller {
            is_sure: false,
            passphrase: None,
            warnings: RefCell::default(),
            signals_checked: Instant::now().into(),
        };
        (catch_unwind(AssertUnwindSafe(|| work(&mut caller))), caller.warnings.take())
    });
    let result = ending.map_err(|payload| {
        *payload.downcast::<PyErr>().unwrap_or_else(|panic| resume_unwind(panic))
    })?;
    // A signal can also end a wait on the network, whose error then says little.
    python.check_signals()?;
    for Warning { code, message } in warnings {
        python.import("priviot._errors")?.call_method1("warn", (code.name(), worded(&message)))?;
    }
    result.raise()
}
