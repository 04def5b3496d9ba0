//! Long tables, which have a row for each quantity, as Home Assistant and InfluxDB export them.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use priviot_error::{Code, Error, Result, setting::LONG, shown};

use super::{Heading, Ignored, Rows, Shape, pivot::Pivot};
use crate::{
    Detected, Options,
    cell::{is_number, names, words},
    input::Input,
    record::{Cell, Form, Record, Visit},
};

/// Tables with these are long whatever they hold.
const KNOWN_QUANTITY_NAMES: [&str; 2] = ["entity_id", "_field"];
const SURVEYED_ROWS: usize = 20_000;

/// The places of the cells that make a table long.
#[derive(Clone, Copy)]
struct Roles {
    quantity: usize,
    value: usize,
    unit: Option<usize>,
}

/// What the rows of each quantity hold.
#[derive(Default)]
struct Survey {
    with_numbers: HashSet<String>,
    with_words: HashSet<String>,
    first_unit: Option<String>,
    /// Some unit does not convert to the first.
    has_unlike_units: bool,
}

/// A table stays long unless one column for all its values would be wrong.
pub fn widen(
    input: &Input,
    shape: Shape,
    options: &Options,
    detected: &mut Detected,
) -> Result<Shape> {
    if let Some(names) = &options.long {
        let roles = Roles::given(&shape.headings, names)?;
        return spread(input, shape, roles, detected);
    }
    let Some(roles) = Roles::find(&shape.headings, options) else { return Ok(shape) };
    let quantity = &shape.headings[roles.quantity];
    let is_device = options.device_column.as_deref().is_some_and(|name| quantity.is(name));
    let is_known = KNOWN_QUANTITY_NAMES.contains(&quantity.text());
    let is_in_stream =
        options.expects(quantity.text()) && options.expects(shape.headings[roles.value].text());
    if is_known && !is_device && !is_in_stream {
        return spread(input, shape, roles, detected);
    }
    let survey =
        Survey::take(input, &shape, roles, if is_known { usize::MAX } else { SURVEYED_ROWS })?;
    let has_numbers =
        !survey.with_numbers.is_empty() || options.expects(shape.headings[roles.value].text());
    let is_mixed = has_numbers
        && !survey.with_words.is_subset(&survey.with_numbers)
        && Some(roles.quantity) != roles.unit;
    match (roles.unit.filter(|_| survey.has_unlike_units), is_device || is_in_stream) {
        (Some(unit), true) => spread(input, shape, Roles { quantity: unit, ..roles }, detected),
        (Some(_), false) => spread(input, shape, roles, detected),
        (None, false) if is_mixed => spread(input, shape, roles, detected),
        (None, true) if is_mixed => {
            let survey =
                if is_known { survey } else { Survey::take(input, &shape, roles, usize::MAX)? };
            Ok(WordsApart::wrap(shape, roles, &survey.with_words - &survey.with_numbers))
        }
        _ => Ok(shape),
    }
}

impl Roles {
    fn given(headings: &[Heading], list: &str) -> Result<Self> {
        let place = |name| {
            let found = headings.iter().position(|heading| heading.is(name));
            found.ok_or_else(|| {
                Error::unknown_name("column", name, headings.iter().map(Heading::text))
            })
        };
        let (quantity, value) =
            list.split_once(',').filter(|(one, other)| one != other).ok_or_else(|| {
                Code::Usage.error(
                    format!("{LONG} takes two columns"),
                    format!("write it as {}", LONG.to("entity_id,state")),
                )
            })?;
        let unit = headings.iter().position(|heading| names::names_a_unit(heading.text()));
        Ok(Self { quantity: place(quantity)?, value: place(value)?, unit })
    }

    fn find(headings: &[Heading], options: &Options) -> Option<Self> {
        let place =
            |test: fn(&str) -> bool| headings.iter().position(|heading| test(heading.text()));
        let unit = place(names::names_a_unit);
        let value = value_beside(headings, unit)?;
        let known = place(|name| KNOWN_QUANTITY_NAMES.contains(&name));
        let quantity = known.or(place(names::names_a_quantity)).or(unit)?;
        let mut typed_by_flag =
            options.category.iter().chain(&options.text).chain(&options.boolean);
        let is_left_alone = options.keep_long
            || !options.names.is_empty()
            || typed_by_flag.any(|name| headings[value].is(name));
        (!is_left_alone).then_some(Self { quantity, value, unit })
    }
}

/// The column of values: by its name, or else the one before the column of units.
pub fn value_beside(headings: &[Heading], unit: Option<usize>) -> Option<usize> {
    let named = headings
        .iter()
        .position(|heading| names::names_a_value(heading.text()) && heading.text().len() > 1);
    named.or_else(|| unit?.checked_sub(1))
}

impl Survey {
    fn take(input: &Input, shape: &Shape, roles: Roles, rows_max: usize) -> Result<Self> {
        let mut survey = Self::default();
        let mut rows = 0;
        shape.rows.scan(input, &mut |row| {
            survey.observe(row, roles);
            rows += 1;
            Ok(if rows < rows_max { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(survey)
    }

    fn observe(&mut self, row: &Record, roles: Roles) {
        let value = row.cell(roles.value).text();
        if words::is_missing(value) {
            return;
        }
        let quantity = row.cell(roles.quantity).text();
        let is_numeric = is_number(value);
        let quantities = if is_numeric { &mut self.with_numbers } else { &mut self.with_words };
        if !quantities.contains(quantity) {
            quantities.insert(quantity.into());
        }
        if let Some(unit) = unit_of(row, roles).filter(|_| is_numeric) {
            let first = self.first_unit.get_or_insert_with(|| unit.into());
            let is_known = words::is_unit(first) || words::is_unit(unit);
            self.has_unlike_units |=
                is_known && priviot_unit::conversion(Some(unit), Some(first)).is_none();
        }
    }
}

fn unit_of(row: &Record, roles: Roles) -> Option<&str> {
    Some(row.cell(roles.unit?).text()).filter(|unit| !words::is_missing(unit))
}

/// Values whose other cells are all the same go into one row.
fn spread(input: &Input, shape: Shape, roles: Roles, detected: &mut Detected) -> Result<Shape> {
    let has_role =
        |cell: usize| [Some(roles.quantity), Some(roles.value), roles.unit].contains(&Some(cell));
    let others = (0..shape.headings.len())
        .filter(|&cell| !has_role(cell) && !shape.headings[cell].is_dropped);
    let others = Vec::from_iter(others);
    let mut pivot =
        Pivot::new(input, others.iter().map(|&cell| shape.headings[cell].clone()).collect());
    let value_name = shape.headings[roles.value].text();
    let mut columns: HashMap<(String, Option<String>), usize> = HashMap::new();
    let ignored = shape.rows.scan(input, &mut |row| {
        if let Some(problem) = &row.problem {
            return pivot.add_problem(row.line, problem.clone()).map(ControlFlow::Continue);
        }
        let unit = unit_of(row, roles);
        let quantity =
            Some(row.cell(roles.quantity).text()).filter(|_| Some(roles.quantity) != roles.unit);
        let key = (quantity.unwrap_or_default().to_owned(), unit.map(String::from));
        let column = match columns.get(&key) {
            Some(&column) => column,
            None => {
                *columns.entry(key).or_insert(column_for(&mut pivot, quantity, value_name, unit)?)
            }
        };
        // A value in another unit than its column's bears it, and is converted when it is read.
        let mut value = row.cell(roles.value);
        let own_unit = unit
            .filter(|_| unit != pivot.headings[column].unit.as_deref() && is_number(value.text()));
        let with_unit = own_unit.map(|unit| format!("{} {unit}", value.text()));
        value.raw = with_unit.as_deref().unwrap_or(value.raw);
        let key = Vec::from_iter(others.iter().map(|&cell| row.cell(cell)));
        pivot.add(row.line, &key, column, value).map(ControlFlow::Continue)
    })?;
    if ignored.has_further_table {
        return Ok(shape);
    }
    let spread = format!("a column for each {}", shown(shape.headings[roles.quantity].text()));
    detected.shape =
        Some(detected.shape.take().map_or(spread.clone(), |tables| format!("{tables}, {spread}")));
    let wide = pivot.finish();
    Ok(Shape { zone: shape.zone, warning: shape.warning.or(wide.warning), ..wide })
}

/// The quantity's column, or one beside it for a unit that does not convert to that column's.
fn column_for(
    pivot: &mut Pivot<'_>,
    quantity: Option<&str>,
    value_name: &str,
    unit: Option<&str>,
) -> Result<usize> {
    let name = quantity.filter(|name| !name.is_empty()).unwrap_or(value_name);
    if quantity.is_some() || unit.is_none() {
        let column = pivot.column(name, unit)?;
        let usual = pivot.headings[column].unit.as_deref();
        let converts =
            unit.and_then(words::unit).is_some() && priviot_unit::conversion(unit, usual).is_some();
        if unit.is_none() || unit == usual || usual.is_some() && converts {
            return Ok(column);
        }
    }
    pivot.column(&format!("{name} [{}]", unit.unwrap_or_default()), unit)
}

/// Each quantity is a device. Those whose values are all words, such as switches, get a second column.
#[derive(Debug)]
struct WordsApart {
    rows: Box<dyn Rows>,
    quantity: usize,
    value: usize,
    text_column: usize,
    wordy: HashSet<String>,
}

impl WordsApart {
    fn wrap(mut shape: Shape, roles: Roles, wordy: HashSet<String>) -> Shape {
        let text_column = shape.headings.len();
        shape
            .headings
            .push(Heading::named(&format!("{}_text", shape.headings[roles.value].text())));
        let rows = Self {
            rows: shape.rows,
            quantity: roles.quantity,
            value: roles.value,
            text_column,
            wordy,
        };
        Shape { rows: Box::new(rows), ..shape }
    }
}

impl Rows for WordsApart {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored> {
        self.rows.scan(input, &mut |row| {
            let Cell { raw, form } = row.cell(self.value);
            if !self.wordy.contains(row.cell(self.quantity).text()) || words::is_missing(raw.trim())
            {
                return visit(row);
            }
            let mut moved = row.clone();
            moved.set(self.text_column, raw, form);
            moved.set(self.value, "", Form::Bare);
            visit(&moved)
        })
    }
}
