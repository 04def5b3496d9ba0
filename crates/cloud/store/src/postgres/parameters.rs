//! The parameters of a database's URL that its driver does not read.

use std::collections::BTreeMap;

use priviot_error::{Code, Error};

pub type Parameters = BTreeMap<&'static str, String>;

pub fn unusable(reason: impl std::fmt::Display, hint: &str) -> Error {
    Code::Usage.error(format!("the database's URL cannot be used: {reason}"), hint)
}
