//! Finds which of its usual layouts a JSON file has.

mod columns;
mod flatten;
mod objects;
mod outline;
mod rows;
pub mod senml;
mod series;
mod split;

use priviot_error::{Code, Error, Result, name_key, setting::ROWS_KEY};

use self::{
    outline::{Array, Outline},
    rows::Json,
};
use super::Shape;
use crate::{Detected, Options, cell::zone, input::Input};

const ROWS_KEYS: [&str; 11] = [
    "data",
    "rows",
    "records",
    "result",
    "results",
    "series",
    "values",
    "items",
    "readings",
    "measurements",
    "feeds",
];

pub fn open(input: &Input, options: &Options, detected: &mut Detected) -> Result<Shape> {
    let Some(mut outline) = Outline::of(input)? else {
        return series::in_objects(input, None, detected)?
            .map_or_else(|| Json::open(input, None), Ok);
    };
    if let Some(key) = &options.rows_key {
        let is_under = |array: &Array| array.path == *key || array.parent() == key;
        if !outline.arrays.iter().any(is_under) {
            return Err(Error::unknown_name(
                "member",
                key,
                outline.arrays.iter().map(|array| &*array.path),
            ));
        }
        outline.arrays.retain(is_under);
    }
    let zone = outline.scalar("timezone").filter(|name| zone::parse_zone(Some(name)).is_ok());
    Ok(Shape {
        zone: zone.map(String::from),
        ..within_one_object(input, &outline, options, detected)?
    })
}

fn within_one_object(
    input: &Input,
    outline: &Outline,
    options: &Options,
    detected: &mut Detected,
) -> Result<Shape> {
    if let Some(shape) = split::open(input, outline, detected)? {
        return Ok(shape);
    }
    if let Some(shape) = columns::open(input, outline, detected)? {
        return Ok(shape);
    }
    let tables =
        Vec::from_iter(outline.arrays.iter().filter(|array| array.first.starts_with(['{', '['])));
    if series::are_series(&tables) && !options.expects("value") {
        return series::in_arrays(input, &tables, detected);
    }
    // One uplink message may list the gateways that heard it.
    let is_named_so = |array: &&Array| {
        ROWS_KEYS.contains(&&*name_key(array.name())) || options.rows_key.is_some()
    };
    let is_long = |array: &&Array| array.length > 1 && array.parent().is_empty();
    let named = Vec::from_iter(tables.iter().copied().filter(is_named_so));
    let candidates =
        if named.is_empty() { tables.into_iter().filter(is_long).collect() } else { named };
    match candidates[..] {
        [] => Json::open(input, None),
        [array] => {
            detected.rows_key = Some(array.path.clone());
            let series = series::in_objects(input, Some(array), detected)?;
            series.map_or_else(|| Json::open(input, Some(array.clone())), Ok)
        }
        _ => Err(several_tables(input, candidates.iter().map(|array| &*array.path))),
    }
}

fn several_tables<'a>(input: &Input, keys: impl Iterator<Item = &'a str>) -> Error {
    let keys = Vec::from_iter(keys.take(10).map(priviot_error::shown)).join(", ");
    input.error(
        Code::Ambiguous,
        format!("the JSON holds several tables: {keys}"),
        format!("choose one with {ROWS_KEY}"),
    )
}
