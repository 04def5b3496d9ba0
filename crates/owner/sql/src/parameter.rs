//! The values of `$1`, `$2` and so on. They never pass through the parser.

use crate::{Interval, Type, Value};

#[derive(Clone, Debug)]
pub enum Parameter {
    Given(Type, Value),
    /// It is read as a quoted literal is. If its type is unknown, its use decides.
    Written(Type, String),
    Interval(Interval),
    /// For `= ANY($1)`.
    List(Vec<Parameter>),
    /// Its value comes later, so the statement can only be described.
    Open(Type),
}

impl From<&serde_json::Value> for Parameter {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Given(Type::Unknown, Value::Null),
            Json::Bool(truth) => Self::Given(Type::Bool, i64::from(*truth).into()),
            Json::Number(number) => match number.as_i64() {
                Some(integer) => Self::Given(Type::BigInt, integer.into()),
                None => Self::Written(Type::Float, number.to_string()),
            },
            Json::String(text) => Self::Written(Type::Unknown, text.clone()),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(_) => Self::Written(Type::Text, json.to_string()),
        }
    }
}
