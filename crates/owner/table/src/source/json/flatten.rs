//! Turns one JSON value into cells. Nested members get names such as `outer.inner`.

use std::{borrow::Cow, fmt};

use priviot_error::shown;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::record::{Cell, Form};

const DEPTH_MAX: usize = 32;

type Store<'a> = &'a mut dyn FnMut(&str, &str, Form) -> Result<(), String>;

pub fn flatten_object(text: &str, store: Store<'_>) -> Result<(), String> {
    if !text.starts_with('{') {
        return Err(format!("{} is not a JSON object", shown(text)));
    }
    flatten(text, &mut String::new(), 0, store)
}

pub struct NamedCell {
    pub name: String,
    pub text: String,
    form: Form,
}

impl NamedCell {
    pub fn cell(&self) -> Cell<'_> {
        Cell { raw: &self.text, form: self.form }
    }
}

/// Each cell of a value of any kind.
pub fn cells(value: &str) -> Result<Vec<NamedCell>, String> {
    let mut cells = Vec::new();
    let value = parse::<&RawValue>(value)?.get();
    flatten(value, &mut String::new(), 0, &mut |name, text, form| {
        cells.push(NamedCell { name: name.into(), text: text.into(), form });
        Ok(())
    })?;
    Ok(cells)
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

/// Python and C write a missing float as a bare NaN, which JSON does not allow.
pub fn without_nan(text: &str) -> Cow<'_, str> {
    const SPELLINGS: [&str; 4] = ["-nan", "nan", "NaN", "NAN"];
    if !SPELLINGS[1..].iter().any(|nan| text.contains(nan)) {
        return text.into();
    }
    let mut mended = String::new();
    let mut in_string = false;
    for part in text.split_inclusive('"') {
        let spellings = if in_string { &[][..] } else { &SPELLINGS };
        mended += &spellings.iter().fold(part.to_owned(), |part, nan| part.replace(nan, "null"));
        let backslashes =
            part.trim_end_matches('"').bytes().rev().take_while(|&byte| byte == b'\\').count();
        in_string = !in_string || backslashes % 2 == 1;
    }
    mended.into()
}
