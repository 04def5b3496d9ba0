//! Reads JSON objects as rows. Nested members become columns named `outer.inner`.

use std::{borrow::Cow, collections::HashMap, fmt, ops::ControlFlow};

use priviot_error::{Result, name_key};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Heading,
    encoding::Decoder,
    objects::{self, Piece, VisitPiece},
};
use crate::{
    COLUMNS_MAX,
    input::Input,
    record::{Form, Record, Visit, shown},
};

const DEPTH_MAX: usize = 32;
const ROWS_KEYS: [&str; 8] =
    ["data", "rows", "records", "results", "items", "readings", "measurements", "feeds"];

#[derive(Debug)]
pub struct Json {
    columns: HashMap<String, usize>,
    /// The file is one object, and the rows are the array of objects under this key.
    pub wrapper: Option<String>,
}

impl Json {
    /// Reads the whole file for its keys, since any row may bring a new one.
    pub fn open(input: &Input, decoder: &Decoder) -> Result<(Self, Vec<Heading>)> {
        let mut json = Self { columns: HashMap::new(), wrapper: find_wrapper(input, decoder)? };
        let mut columns = HashMap::new();
        let (mut headings, mut by_key) = (Vec::new(), HashMap::new());
        json.pieces(input, decoder, &mut |piece| {
            let Ok(text) = piece.text else { return Ok(ControlFlow::Continue(())) };
            // A row that cannot be read is reported when the rows are read.
            let _ = flatten_object(text, &mut |name, value, _| {
                if !columns.contains_key(name) && columns.len() <= 2 * COLUMNS_MAX {
                    let index = *by_key.entry(name_key(name)).or_insert_with(|| {
                        headings.push((name.trim().to_owned(), false));
                        headings.len() - 1
                    });
                    columns.insert(name.to_owned(), index);
                }
                if let Some(&index) = columns.get(name) {
                    headings[index].1 |= !value.is_empty();
                }
                Ok(())
            });
            Ok(ControlFlow::Continue(()))
        })?;
        if columns.len() > COLUMNS_MAX {
            return Err(super::too_many_columns(input));
        }
        json.columns = columns;
        // An object that is null in some rows is no column of its own.
        let is_parent = |name: &str| {
            headings.iter().any(|(other, _)| {
                other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
            })
        };
        let heading = |(name, has_value): &(String, bool)| Heading {
            name: Some(name.replace(char::is_control, " ")).filter(|name| !name.is_empty()),
            is_dropped: !has_value && is_parent(name),
            ..Heading::default()
        };
        Ok((json, headings.iter().map(heading).collect()))
    }

    pub fn scan(&self, input: &Input, decoder: &Decoder, visit: Visit<'_>) -> Result<()> {
        let mut record = Record::default();
        self.pieces(input, decoder, &mut |piece| {
            record.reset(piece.line);
            let mut store = |name: &str, text: &str, form| {
                let index = *self.columns.get(name).ok_or("the file has changed")?;
                if !record.cell(index).raw.is_empty() {
                    return Err(format!("the object has {} twice", shown(name)));
                }
                record.set(index, text, form);
                Ok(())
            };
            let problem = piece.text.and_then(|text| flatten_object(text, &mut store)).err();
            record.problem = problem;
            visit(&record)
        })
    }

    fn pieces(&self, input: &Input, decoder: &Decoder, visit: VisitPiece<'_>) -> Result<()> {
        objects::scan(input, decoder, &mut |piece| {
            let (Some(key), Ok(text)) = (&self.wrapper, &piece.text) else {
                return visit(piece);
            };
            let rows =
                tables(text).into_iter().filter(|(name, _)| name == key).flat_map(|(_, rows)| rows);
            let (mut line, mut counted) = (piece.line, 0);
            for row in rows {
                let offset = row.get().as_ptr().addr() - text.as_ptr().addr();
                line += text[counted..offset].matches('\n').count() as u64;
                counted = offset;
                if visit(Piece { line, text: Ok(row.get()), array: 1 })?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

/// The key of the rows in a file such as `{"count": 2, "data": [{...}, {...}]}`.
fn find_wrapper(input: &Input, decoder: &Decoder) -> Result<Option<String>> {
    let (mut count, mut wrapper) = (0, None);
    objects::scan(input, decoder, &mut |piece| {
        count += 1;
        let mut tables = piece.text.map(tables).unwrap_or_default();
        let is_only = count == 1 && piece.array == 0 && tables.len() == 1;
        // One uplink message may list the one gateway that heard it.
        let is_table = |(key, rows): &(Cow<'_, str>, Vec<_>)| {
            rows.len() > 1 || ROWS_KEYS.contains(&&*name_key(key))
        };
        wrapper = tables
            .pop()
            .filter(|table| is_only && is_table(table))
            .map(|(key, _)| key.into_owned());
        Ok(if count == 1 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(wrapper)
}

/// The members of an object that are arrays of objects.
fn tables(object: &str) -> Vec<(Cow<'_, str>, Vec<&RawValue>)> {
    let members =
        serde_json::from_str::<Members<'_>>(object).map_or(Vec::new(), |members| members.0);
    let arrays = members.into_iter().filter_map(|(Text(key), value)| {
        Some((key, serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?))
    });
    arrays.filter(|(_, rows)| rows.first().is_some_and(|row| row.get().starts_with('{'))).collect()
}

type Store<'a> = &'a mut dyn FnMut(&str, &str, Form) -> Result<(), String>;

fn flatten_object(text: &str, store: Store<'_>) -> Result<(), String> {
    if !text.starts_with('{') {
        return Err(format!("{} is not a JSON object", shown(text)));
    }
    flatten(text, &mut String::new(), 0, store)
}

/// Numbers are passed on as written, so that no digit is lost on the way.
fn flatten(value: &str, name: &mut String, depth: usize, store: Store<'_>) -> Result<(), String> {
    let members: Vec<(Cow<'_, str>, &RawValue)> = match value.as_bytes().first() {
        Some(b'{' | b'[') if depth == DEPTH_MAX => {
            return Err(format!("the JSON nests deeper than {DEPTH_MAX} levels"));
        }
        Some(b'{') => {
            parse::<Members<'_>>(value)?.0.into_iter().map(|(key, value)| (key.0, value)).collect()
        }
        Some(b'[') => (0..)
            .map(|index: usize| index.to_string().into())
            .zip(parse::<Vec<_>>(value)?)
            .collect(),
        Some(b'"') => return store(name, &parse::<Text<'_>>(value)?.0, Form::String),
        Some(b'n') => return store(name, "", Form::Bare),
        Some(b't' | b'f') => return store(name, value, Form::Bare),
        _ => return store(name, value, Form::Number),
    };
    let length = name.len();
    for (key, value) in members {
        name.push_str(if depth == 0 { "" } else { "." });
        name.push_str(&key);
        if name.len() > crate::NAME_BYTES_MAX {
            return Err(format!("the key {} is too long", shown(name)));
        }
        flatten(value.get(), name, depth + 1, store)?;
        name.truncate(length);
    }
    Ok(())
}

pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| {
        // serde_json counts lines from the start of this piece, not of the file.
        let message = error.to_string();
        let reason =
            message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason);
        format!("the JSON is not valid ({reason})")
    })
}

#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's members in order, with any repeats.
pub struct Members<'a>(pub Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
