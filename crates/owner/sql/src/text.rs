//! Values as PostgreSQL writes and reads them.

use jiff::{
    Timestamp,
    civil::{DateTime, Time},
    tz::{Offset, TimeZone},
};
use priviot_error::{Code, Result, shown};
use priviot_learn::{Clock, DAY, HOUR, SECOND};

use crate::{Interval, Type, Value};

/// A time zone, by name and as the engine gets it.
#[derive(Clone, Debug)]
pub struct Zone {
    pub name: String,
    rules: TimeZone,
    pub(crate) clock: Clock,
}

impl Zone {
    pub fn named(name: &str) -> Result<Self> {
        let rules = priviot_table::parse_zone(Some(name))?;
        let clock = priviot_analytics::zone::clock(Some(name))?;
        Ok(Self { name: rules.iana_name().unwrap_or(name).into(), rules, clock })
    }

    pub(crate) fn offset(&self, time: Timestamp) -> Offset {
        self.rules.to_offset(time)
    }
}

/// The date and time that a local time stands for.
pub(crate) fn civil(microseconds: i64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(microseconds).ok()?))
}

/// None for null, and for a time outside the years -9999 to 9999.
pub fn text_of(value: &Value, ty: Type, zone: &Zone) -> Option<String> {
    Some(match (value, ty) {
        (Value::Null, _) => return None,
        (Value::Text(json), Type::List) => {
            list_text(&serde_json::from_str::<Vec<String>>(json).ok()?)
        }
        (Value::Text(text), _) => text.clone(),
        (Value::Float(number), _) if *number != 0.0 && !(1e-4..1e15).contains(&number.abs()) => {
            format!("{number:e}")
        }
        (Value::Float(number), _) => number.to_string(),
        (&Value::Integer(truth), Type::Bool) => (truth != 0).to_string(),
        (&Value::Integer(time), Type::Date) => civil(time)?.date().to_string(),
        (&Value::Integer(time), Type::TimeOfDay) => civil(time)?.time().to_string(),
        (&Value::Integer(time), Type::Local) => civil(time)?.strftime("%F %T%.f").to_string(),
        (&Value::Integer(time), Type::Instant) => {
            let offset = zone.offset(Timestamp::from_microsecond(time).ok()?);
            let local = civil(time + i64::from(offset.seconds()) * SECOND)?;
            format!("{}{offset}", local.strftime("%F %T%.f"))
        }
        (&Value::Integer(length), Type::Interval) => interval_text(length)?,
        (Value::Integer(integer), _) => integer.to_string(),
    })
}

fn interval_text(length: i64) -> Option<String> {
    let sign = if length < 0 { "-" } else { "" };
    let clock = civil((length % DAY).abs())?.time();
    Some(match length / DAY {
        0 => format!("{sign}{clock}"),
        days => {
            let unit = if days == 1 { "day" } else { "days" };
            let rest = (length % DAY != 0).then(|| format!(" {sign}{clock}"));
            format!("{days} {unit}{}", rest.unwrap_or_default())
        }
    })
}

fn list_text(items: &[String]) -> String {
    let quoted = |item: &String| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""));
    format!("{{{}}}", Vec::from_iter(items.iter().map(quoted)).join(","))
}

/// A whole number that has a fraction stays a `Float`, where the type allows.
pub(crate) fn value_of(text: &str, ty: Type, zone: &Zone) -> Result<Value> {
    let trimmed = text.trim();
    let number = || trimmed.parse().ok().filter(|own: &f64| own.is_finite()).map(Value::Float);
    let integer = || trimmed.parse().ok().map(Value::Integer);
    let time = |zone| priviot_table::parse_time(trimmed, zone).map(Timestamp::as_microsecond);
    let value = match ty {
        Type::Unknown | Type::Text => Some(text.into()),
        Type::Bool => match trimmed.to_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "on" | "1" => Some(Value::Integer(1)),
            "f" | "false" | "n" | "no" | "off" | "0" => Some(Value::Integer(0)),
            _ => None,
        },
        Type::Integer | Type::BigInt => integer(),
        Type::Whole => integer().or_else(number),
        Type::Float => number(),
        Type::Date => Some((time(None)?.div_euclid(DAY) * DAY).into()),
        Type::Local => Some(time(None)?.into()),
        Type::Instant => Some(time(Some(&zone.name))?.into()),
        Type::TimeOfDay if trimmed.starts_with("24:00") => Some((24 * HOUR).into()),
        Type::TimeOfDay => (trimmed.parse::<Time>().ok())
            .map(|time| (time.duration_since(Time::MIN).as_micros() as i64).into()),
        Type::Interval => Interval::parse(text).map(|interval| interval.length().into()),
        Type::List => {
            list_items(text).and_then(|items| serde_json::to_string(&items).ok()).map(Value::Text)
        }
    };
    value.ok_or_else(|| {
        let example = match ty {
            Type::Bool => "true or false",
            Type::TimeOfDay => "'14:30'",
            Type::Interval => "'15 minutes' or '1 month'",
            Type::List => "'{a,b}'",
            Type::Float | Type::Whole => "21.5",
            _ => "42",
        };
        Code::Usage.error(
            format!("{} is no {}", shown(text), ty.name()),
            format!("write it like {example}"),
        )
    })
}

/// Of an array such as `{a,"b c",NULL}`.
pub(crate) fn list_items(text: &str) -> Option<Vec<Option<String>>> {
    let inner = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut items = Vec::new();
    let mut characters = inner.chars().peekable();
    while characters.peek().is_some() {
        while characters.next_if(|next| next.is_whitespace()).is_some() {}
        let is_quoted = characters.next_if_eq(&'"').is_some();
        let mut item = String::new();
        while let Some(next) = characters.next_if(|next| *next != if is_quoted { '"' } else { ',' })
        {
            item.push(if next == '\\' { characters.next()? } else { next });
        }
        if is_quoted {
            characters.next()?;
            items.push(Some(item));
        } else {
            items.push(
                Some(item.trim().to_owned()).filter(|item| !item.eq_ignore_ascii_case("null")),
            );
        }
        characters.find(|next| *next == ',');
    }
    Some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_back_from_its_text() {
        let zone = Zone::named("Asia/Kolkata").unwrap();
        for (ty, text) in [
            (Type::Bool, "true"),
            (Type::BigInt, "9007199254740993"),
            (Type::Float, "1.5e-7"),
            (Type::Date, "2026-02-28"),
            (Type::Local, "2026-02-28 23:59:59.25"),
            (Type::Instant, "2026-02-28 01:00:00+05:30"),
            (Type::TimeOfDay, "14:30:00"),
            (Type::Interval, "-2 days -03:00:00.5"),
            (Type::List, r#"{"a,\"b\"",""}"#),
        ] {
            assert_eq!(text_of(&value_of(text, ty, &zone).unwrap(), ty, &zone).unwrap(), text);
        }
        assert_eq!(list_items("{ a b ,NULL}").unwrap(), [Some("a b".into()), None]);
    }
}
