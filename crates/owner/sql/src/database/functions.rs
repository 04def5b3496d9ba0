//! The functions of one row that SQLite lacks, or has with another meaning.

use priviot_learn::expression::maths;
use regex_lite::Regex;
use rusqlite::{
    Connection, Error, Result,
    functions::{Context, FunctionFlags},
};
use sqlparser::{dialect::PostgreSqlDialect, keywords::ALL_KEYWORDS, parser::Parser};

use crate::{
    Type, Value, Zone,
    text::{text_of, value_of},
};

pub const FLAGS: FunctionFlags =
    FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

type OfNumber = fn(f64) -> f64;
type OfNumbers = fn(f64, f64) -> f64;

/// By the names of the engine's operators.
const UNARY: [(&str, OfNumber); 10] = [
    ("Floor", f64::floor),
    ("Truncate", f64::trunc),
    ("Round", f64::round),
    ("RoundToEven", f64::round_ties_even),
    ("Sqrt", f64::sqrt),
    ("Exp", f64::exp),
    ("Ln", f64::ln),
    ("Log10", f64::log10),
    ("Sine", f64::sin),
    ("Cosine", f64::cos),
];
const BINARY: [(&str, OfNumbers); 3] =
    [("Remainder", maths::remainder), ("Power", f64::powf), ("Atan2", f64::atan2)];

pub fn add<const COUNT: usize>(
    connection: &Connection,
    name: &str,
    function: impl Fn([Value; COUNT]) -> Value + Send + 'static,
) -> Result<()> {
    connection.create_scalar_function(name, COUNT as i32, FLAGS, move |context| {
        Ok(function(std::array::from_fn(|index| context.get(index).unwrap_or(Value::Null))))
    })
}

pub fn add_all(connection: &Connection, zone: &Zone) -> Result<()> {
    let number = |number: Option<f64>| {
        number.map_or(Value::Null, |own| Value::of_number(maths::finite(own)))
    };
    for (name, function) in UNARY {
        add(connection, name, move |[x]| number(x.number().map(function)))?;
    }
    for (name, function) in BINARY {
        add(connection, name, move |[x, y]| {
            number(x.number().zip(y.number()).map(|(x, y)| function(x, y)))
        })?;
    }
    add(connection, "Least", |[x, y]| extreme(x, y, false))?;
    add(connection, "Greatest", |[x, y]| extreme(x, y, true))?;
    add(connection, "whole", |[x]| match x {
        Value::Float(x) => (x.abs() < i64::MAX as f64).then_some(x as i64).into(),
        other => other,
    })?;
    add_conversions(connection, zone)?;
    add_texts(connection)
}

fn extreme(x: Value, y: Value, is_greatest: bool) -> Value {
    let takes_other = x == Value::Null || y != Value::Null && x.order(&y).is_lt() == is_greatest;
    if takes_other { y } else { x }
}

/// The second argument of each is a type, by its number.
fn add_conversions(connection: &Connection, zone: &Zone) -> Result<()> {
    let ty = |number: &Value| Type::ALL.get(number.integer()? as usize).copied();
    let own = zone.clone();
    add(connection, "text_of", move |[value, from]| {
        ty(&from).and_then(|from| text_of(&value, from, &own)).as_deref().into()
    })?;
    let own = zone.clone();
    add(connection, "value_of", move |[text, to]| {
        text.text().zip(ty(&to)).and_then(|(text, to)| value_of(text, to, &own).ok()).into()
    })
}

fn add_texts(connection: &Connection) -> Result<()> {
    let mapped = |text: &Value, change: fn(&str) -> Option<String>| {
        text.text().and_then(change).as_deref().into()
    };
    add(connection, "lower", move |[text]| mapped(&text, |text| Some(text.to_lowercase())))?;
    add(connection, "upper", move |[text]| mapped(&text, |text| Some(text.to_uppercase())))?;
    add(connection, "quote_ident", move |[name]| mapped(&name, |name| Some(quoted(name))))?;
    add(connection, "parse_ident", move |[name]| mapped(&name, parts_of_name))?;
    add(connection, "string_to_array", |[text, separator]| {
        let parts =
            text.text().zip(separator.text()).map(|(text, separator)| text.split(separator));
        parts.map(|parts| serde_json::Value::from_iter(parts).to_string()).as_deref().into()
    })?;
    add(connection, "split_part", |[text, separator, place]| {
        let part = || {
            let mut parts = Vec::from_iter(text.text()?.split(separator.text()?));
            if place.integer()? < 0 {
                parts.reverse();
            }
            Some(
                parts
                    .get(place.integer()?.unsigned_abs().checked_sub(1)? as usize)
                    .copied()
                    .unwrap_or(""),
            )
        };
        part().into()
    })?;
    connection
        .create_scalar_function("matches", 2, FLAGS, |context| matches(context, str::to_owned))?;
    connection
        .create_scalar_function("is_like", 2, FLAGS, |context| matches(context, like_as_regex))
}

fn matches(context: &mut Context<'_>, as_regex: fn(&str) -> String) -> Result<Option<bool>> {
    let [Some(text), Some(_)] = [context.get::<Option<String>>(0)?, context.get(1)?] else {
        return Ok(None);
    };
    let regex = context.get_or_create_aux(1, |pattern| {
        Regex::new(&as_regex(pattern.as_str()?))
            .map_err(|error| Error::UserFunctionError(error.into()))
    })?;
    Ok(Some(regex.is_match(&text)))
}

fn like_as_regex(pattern: &str) -> String {
    let mut regex = String::from("(?s)^");
    let mut characters = pattern.chars();
    while let Some(next) = characters.next() {
        regex += &match next {
            '%' => ".*".into(),
            '_' => ".".into(),
            '\\' => regex_lite::escape(&characters.next().unwrap_or(next).to_string()),
            _ => regex_lite::escape(&next.to_string()),
        };
    }
    regex + "$"
}

/// In double quotes, if a query would need them or might.
fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
        && (name == "public" || ALL_KEYWORDS.binary_search(&&*name.to_uppercase()).is_err());
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn parts_of_name(name: &str) -> Option<String> {
    let parts = Parser::new(&PostgreSqlDialect {})
        .try_with_sql(name)
        .ok()?
        .parse_multipart_identifier()
        .ok()?;
    Some(serde_json::Value::from_iter(parts.into_iter().map(|part| part.value)).to_string())
}
