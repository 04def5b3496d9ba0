//! JSON with an array of points for each quantity, as ThingsBoard, Grafana and Prometheus answer.
//! A point is `{"ts": ..., "value": ...}`, or a pair in either order.

use std::ops::ControlFlow;

use priviot_error::Result;
use serde_json::value::RawValue;

use super::{
    ROWS_KEYS,
    flatten::{self, Members, NamedCell},
    objects::{self, Piece},
    outline::Array,
};
use crate::{
    Detected,
    cell::{calendar::Written, names, time::unit_by_size},
    input::Input,
    source::{Heading, Shape, pivot::Pivot},
};

const NAME_KEYS: [&str; 8] =
    ["name", "target", "key", "label", "id", "entity_id", "metric", "sensor"];

struct Point {
    time: NamedCell,
    values: Vec<NamedCell>,
}

pub fn is_time(text: &str) -> bool {
    Written::parse(text).is_some()
        || text.parse().is_ok_and(|number: f64| number > 1e8 && unit_by_size(number).is_some())
}

impl Point {
    /// Once `time` is known from a series' first point, later ones need not look like a time.
    fn parse(text: &str, time: Option<&str>) -> Result<Self, String> {
        let mut values = flatten::cells(text)?;
        let is_pair = text.starts_with('[') && values.len() == 2;
        let is_its_time = |NamedCell { name, text, .. }: &NamedCell| match time {
            Some(time) => name == time,
            None => (is_pair || name == "x" || names::names_a_time(name)) && is_time(text),
        };
        let place = values.iter().position(is_its_time).ok_or("the point has no time")?;
        Ok(Self { time: values.remove(place), values })
    }

    fn has_one_value(&self) -> bool {
        matches!(&self.values[..], [only] if is_bare_value(&only.name))
    }
}

fn is_bare_value(name: &str) -> bool {
    names::names_a_value(name) || name == "0" || name == "1"
}

/// Several arrays of points, or one whose key names its quantity.
pub fn are_series(arrays: &[&Array]) -> bool {
    let first = |array: &&Array| Point::parse(&array.first, None).ok();
    match arrays {
        [] => false,
        [only] => first(only).is_some_and(|point| {
            point.has_one_value()
                && (only.first.starts_with('[') || !ROWS_KEYS.contains(&only.name()))
        }),
        _ => arrays.iter().all(|array| first(array).is_some()),
    }
}

/// Gathers points into rows by their time.
struct Gatherer<'a> {
    pivot: Pivot<'a>,
    /// The name of the time within the points of the current series.
    time: Option<String>,
}

impl<'a> Gatherer<'a> {
    fn new(input: &'a Input) -> Self {
        Self { pivot: Pivot::new(input, vec![Heading::default()]), time: None }
    }

    fn add(&mut self, series: &str, line: u64, point: Result<&str, String>) -> Result<()> {
        let point = match point.and_then(|text| Point::parse(text, self.time.as_deref())) {
            Ok(point) => point,
            Err(problem) => return self.pivot.add_problem(line, problem),
        };
        let time_name = &point.time.name;
        self.time.get_or_insert_with(|| time_name.clone());
        let heading = if names::names_a_time(time_name) { time_name } else { "time" };
        self.pivot.headings[0].name.get_or_insert_with(|| heading.into());
        for value in &point.values {
            let member = &value.name;
            let name =
                if is_bare_value(member) { series.into() } else { format!("{series}.{member}") };
            let column = self.pivot.column(&name, None)?;
            self.pivot.add(line, &[point.time.cell()], column, value.cell())?;
        }
        Ok(())
    }

    fn finish(self, detected: &mut Detected) -> Shape {
        detected.shape = Some("a column for each series".into());
        self.pivot.finish()
    }
}

/// Each array is named by its key.
pub fn in_arrays(input: &Input, arrays: &[&Array], detected: &mut Detected) -> Result<Shape> {
    let are_siblings = arrays.iter().all(|array| array.parent() == arrays[0].parent());
    let mut gatherer = Gatherer::new(input);
    let mut current = 0;
    objects::scan_arrays(input, arrays, &mut |index, piece| {
        if std::mem::replace(&mut current, index) != index {
            gatherer.time = None;
        }
        let name = if are_siblings { arrays[index].name() } else { &arrays[index].path };
        gatherer.add(name, piece.line, piece.text).map(ControlFlow::Continue)
    })?;
    Ok(gatherer.finish(detected))
}

/// Each object holds a name and its points. None if the first object is not of that kind.
pub fn in_objects(
    input: &Input,
    array: Option<&Array>,
    detected: &mut Detected,
) -> Result<Option<Shape>> {
    let mut gatherer = None;
    let mut take = |piece: Piece<'_>| {
        let series = piece.text.as_ref().ok().and_then(|text| named_points(text));
        if gatherer.is_none() && series.as_ref().is_none_or(|(_, points)| points.len() < 2) {
            return Ok(ControlFlow::Break(()));
        }
        let gatherer = gatherer.get_or_insert_with(|| Gatherer::new(input));
        gatherer.time = None;
        match series {
            Some((name, points)) => points
                .iter()
                .try_for_each(|point| gatherer.add(&name, piece.line, Ok(point.get())))?,
            None => gatherer
                .pivot
                .add_problem(piece.line, "the object is no series with a name".into())?,
        }
        Ok(ControlFlow::Continue(()))
    };
    match array {
        Some(array) => objects::scan_arrays(input, &[array], &mut |_, piece| take(piece))?,
        None => objects::scan(input, &mut take)?,
    }
    Ok(gatherer.map(|gatherer| gatherer.finish(detected)))
}

fn named_points(object: &str) -> Option<(String, Vec<&RawValue>)> {
    let Members(members) = flatten::parse(object).ok()?;
    let name = members.iter().find(|(key, _)| NAME_KEYS.contains(&&*key.0))?.1;
    // Prometheus names a series by several labels.
    let name = Vec::from_iter(flatten::cells(name.get()).ok()?.into_iter().map(|part| part.text))
        .join(" ");
    let mut arrays =
        members.iter().filter_map(|(_, value)| flatten::parse::<Vec<&RawValue>>(value.get()).ok());
    let is_point = |point: &&RawValue| {
        Point::parse(point.get(), None).is_ok_and(|point| point.has_one_value())
    };
    Some((name, arrays.find(|points| points.first().is_none_or(is_point))?))
}
