//! Picks one column's reader from the evidence, or says that the evidence allows two.

use priviot_error::{
    Code, Doubt, Error, Result, Warning, name_key,
    setting::{BOOL, DATE_ORDER, DECIMAL, TIME_COLUMN},
    shown,
};

use super::{
    DayCells, Field, Labels, NumberStyle, Parts, Reader, Request, TimeStyle, request::Wish,
};
use crate::{
    Class, DateOrder, Decimal, Options, TimeUnit,
    cell::{names, words, zone},
    evidence::{Evidence, Example},
    source::{RecordSource, long},
};

pub struct Judge<'a> {
    source: &'a RecordSource,
    request: &'a Request,
    evidence: &'a [Evidence],
    options: &'a Options,
    /// What all the columns that prove anything agree on. It settles those that prove nothing.
    file_decimal: Option<Decimal>,
    file_order: Option<DateOrder>,
    /// The cells of a value and of its unit, where that has a column of its own.
    value_and_unit: Option<(usize, usize)>,
    pub warnings: Vec<Warning>,
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

impl<'a> Judge<'a> {
    pub fn new(
        source: &'a RecordSource,
        request: &'a Request,
        evidence: &'a [Evidence],
        options: &'a Options,
    ) -> Self {
        let voters = || {
            let columns = evidence.iter().zip(&request.columns);
            columns.filter(|(_, c)| !matches!(c.wish, Some(Wish::Label(_)))).map(|(seen, _)| seen)
        };
        let numbers = voters().filter(|seen| seen.mostly(seen.numbers));
        let dates = voters().filter(|seen| seen.mostly(seen.dates));
        let file_decimal = unanimous(numbers.filter_map(Evidence::decimal));
        let file_order = unanimous(dates.filter_map(Evidence::date_order));
        let headings = &source.shape.headings;
        let holds_units = |cell: &usize| {
            names::names_a_unit(headings[*cell].text())
                && evidence[*cell].first.as_deref().is_some_and(words::is_unit)
                && request.columns[*cell].wish != Some(Wish::Label(Labels::Device))
        };
        let unit = (0..headings.len()).find(holds_units).filter(|_| !options.keep_long);
        let value = long::value_beside(headings, unit)
            .filter(|&value| evidence[value].mostly(evidence[value].numbers));
        let value_and_unit = value.zip(unit);
        Self {
            source,
            request,
            evidence,
            options,
            file_decimal,
            file_order,
            value_and_unit,
            warnings: Vec::new(),
        }
    }

    /// A column of several units says nothing true once its values are converted.
    pub fn is_spent_unit(&self, cell: usize) -> bool {
        self.value_and_unit.is_some_and(|(_, unit)| unit == cell) && self.evidence[cell].varies
    }

    /// `clock` is the cell with the times of day, if this one has their dates.
    pub fn field(&mut self, cell: usize, clock: Option<usize>) -> Result<Field> {
        let column = &self.request.columns[cell];
        let mut field = Field {
            name: column.name.clone(),
            unit: column.unit.clone(),
            is_named: column.is_named,
            cell,
            reader: Reader::Empty,
            zone: None,
        };
        field.reader = match clock {
            Some(clock) => {
                if column.expected != Some(Class::Time) && column.name == column.heading {
                    field.name.clone_from(&self.request.columns[clock].name);
                }
                let has_ranges = self.evidence[clock].has_ranges();
                Reader::Time(TimeStyle { clock: Some(clock), has_ranges, ..self.time_style(cell)? })
            }
            None => self.reader(cell)?,
        };
        match field.reader {
            Reader::Number(style) => field.unit = self.unit(cell, style),
            Reader::Time(_) => {
                let cells = [cell].into_iter().chain(clock);
                field.zone = cells.flat_map(|cell| self.headings(cell)).find_map(zone::stated_in);
                field.unit = None;
            }
            _ => {}
        }
        Ok(field)
    }

    /// What stands above a column: its name, and what is in the row of units.
    fn headings(&self, cell: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let column = &self.request.columns[cell];
        [column.heading.as_str()].into_iter().chain(column.unit.as_deref())
    }

    /// The one into which the column's values are converted.
    fn unit(&self, cell: usize, style: NumberStyle) -> Option<String> {
        let seen = &self.evidence[cell];
        let usual =
            seen.units.iter().max_by_key(|(_, count)| **count).map(|(unit, _)| (*unit).to_owned());
        let is_on_most = seen.units.values().sum::<u64>() * 2 >= seen.numbers;
        let in_own_column = style.unit_cell.and_then(|unit| self.evidence[unit].first.clone());
        let in_heading = self.request.columns[cell].unit.clone();
        let is_on_all = seen.units.values().sum::<u64>() == seen.numbers;
        in_own_column
            .or(usual.clone().filter(|_| is_on_all))
            .or(in_heading)
            .or(usual.filter(|_| is_on_most))
    }

    pub fn settle(&self, mut parts: Parts) -> Result<Parts> {
        if let DayCells::Date { cell, order } = &mut parts.day {
            *order = self.time_style(*cell)?.order;
        }
        Ok(parts)
    }

    fn reader(&mut self, cell: usize) -> Result<Reader> {
        let seen = &self.evidence[cell];
        let column = &self.request.columns[cell];
        match column.wish {
            Some(Wish::Number) => return self.number_style(cell).map(Reader::Number),
            Some(Wish::Bool) => return Ok(Reader::Bool),
            Some(Wish::Time) => return self.time_style(cell).map(Reader::Time),
            Some(Wish::Label(labels)) => return Ok(Reader::Label(labels)),
            None => {}
        }
        let name = shown(&column.name);
        let is_timely = (names::names_a_time(&column.name) || names::names_a_time(&column.heading))
            && seen.units.is_empty();
        let day_numbers = if names::names_a_date(&column.name) { seen.day_numbers } else { 0 };
        let counted = if is_timely { seen.stamps + day_numbers } else { 0 };
        if seen.mostly(seen.dates + counted) {
            let style = self.time_style(cell)?;
            return Ok(Reader::Time(TimeStyle {
                counts: style.counts.filter(|_| counted > 0),
                ..style
            }));
        }
        // Some exports write 0 in the rows to which a yes or no does not apply.
        if seen.booleans > 0 && seen.booleans + seen.bits == seen.present {
            return Ok(Reader::Bool);
        }
        // Half is enough: the rest are then bad rows, and do not turn the column into labels.
        if seen.mostly(seen.numbers) && !seen.has_code {
            let style = self.number_style(cell)?;
            let reading = seen.under(style.decimal);
            if reading.has_oversize && !reading.has_fraction {
                self.warnings.push(Doubt::ReadAsText.warning(format!(
                    "column {name} has too many digits for a number, and is kept as text"
                )));
                return Ok(Reader::Label(Labels::Text));
            }
            if is_timely && seen.day_numbers == seen.numbers {
                self.warnings.push(Doubt::ReadAsNumbers.warning(format!(
                    "column {name} is read as numbers; if they are a \
                        spreadsheet's dates, pass {}",
                    TIME_COLUMN.to(&name)
                )));
            }
            return Ok(Reader::Number(style));
        }
        if seen.booleans < seen.present && seen.booleans * 10 >= seen.present * 9 {
            self.warnings.push(Doubt::ReadAsLabels.warning(format!(
                "column {name} is read as labels, since a few of its values \
                are neither true nor false; {} finds them",
                BOOL.to(&name)
            )));
        } else if seen.present > 0
            && (names::names_a_date(&column.name) || name_key(&column.name) == "time")
        {
            self.warnings.push(Doubt::ReadAsLabels.warning(format!(
                "column {name} is read as labels, since it holds no dates in a known form"
            )));
        }
        Ok(match seen.present {
            0 if seen.faint_labels == 0 => Reader::Empty,
            _ if seen.has_code => Reader::Label(Labels::Known),
            _ => Reader::Label(Labels::Guessed),
        })
    }

    fn number_style(&mut self, cell: usize) -> Result<NumberStyle> {
        let seen = &self.evidence[cell];
        let name = shown(&self.request.columns[cell].name);
        let is_two_way = seen.two_way_comma.is_some() || seen.two_way_point.is_some();
        let last_time = self.options.last_time.as_ref().and_then(|recipe| recipe.decimal);
        let borrowed = self.file_decimal.or(last_time).filter(|_| is_two_way);
        let mut decimal = self.options.decimal.or(seen.decimal()).or(borrowed);
        match (decimal, &seen.two_way_comma, &seen.two_way_point) {
            (None, Some(example), _) => {
                let doubt = "may have a decimal comma or a thousands separator";
                let hint = format!(
                    "pass {} if 1,234 is a little over one, or \
                    {} if it is over a thousand",
                    DECIMAL.to("comma"),
                    DECIMAL.to("point")
                );
                return Err(self.ambiguous(cell, example, doubt, &hint));
            }
            (None, None, Some(example)) if self.source.has_semicolons() => {
                let doubt =
                    "may have a decimal point or, between semicolons, a thousands separator";
                let hint = format!(
                    "pass {} if 1.234 is a little over one, or \
                    {} if it is over a thousand",
                    DECIMAL.to("point"),
                    DECIMAL.to("comma")
                );
                return Err(self.ambiguous(cell, example, doubt, &hint));
            }
            (None, None, Some(_)) => decimal = Some(Decimal::Point),
            (Some(Decimal::Comma), _, Some(example))
                if self.options.decimal.or(seen.decimal()).is_none() =>
            {
                self.warnings.push(Doubt::DecimalMark.warning(format!(
                    "{} in column {name} is read as thousands, since other \
                        columns have a decimal comma",
                    shown(&example.text)
                )));
            }
            _ => {}
        }
        let reading = seen.under(decimal);
        let unit_cell =
            self.value_and_unit.filter(|(value, _)| *value == cell).map(|(_, unit)| unit);
        let own_unit = self.request.columns[cell].unit.as_deref();
        let converts = seen.units.len() > 1
            || own_unit.is_some_and(|own| seen.units.keys().any(|unit| *unit != own))
            || unit_cell.is_some_and(|unit| self.evidence[unit].varies);
        Ok(NumberStyle {
            is_integer: !reading.has_fraction && !converts,
            decimal,
            has_groups: reading.has_groups,
            unit_cell,
            converts,
        })
    }

    fn time_style(&self, cell: usize) -> Result<TimeStyle> {
        let seen = &self.evidence[cell];
        let last_time = self.options.last_time.as_ref().and_then(|recipe| recipe.date_order);
        let elsewhere =
            self.headings(cell).find_map(names::date_order_in).or(self.file_order).or(last_time);
        let borrowed = elsewhere.filter(|_| seen.two_way_date.is_some());
        let order = self.options.date_order.or(seen.date_order()).or(borrowed);
        if let (None, Some(example)) = (order, &seen.two_way_date) {
            let doubt = "can be read with its day and month in more than one order";
            let hint =
                format!("pass {} (day first), mdy (month first) or ymd", DATE_ORDER.to("dmy"));
            return Err(self.ambiguous(cell, example, doubt, &hint));
        }
        let decimal = self.options.decimal.or(seen.decimal()).unwrap_or(Decimal::Point);
        // 2024030114 is a Unix time too, but not every number of a column is by chance.
        let is_packed = seen.packed > 0 && seen.packed == seen.numbers;
        Ok(TimeStyle {
            order,
            counts: Some(decimal),
            unit: self.options.time_unit.or(is_packed.then_some(TimeUnit::Packed)),
            clock: None,
            zone_cell: self.zone_cell(),
            has_ranges: seen.has_ranges(),
        })
    }

    fn zone_cell(&self) -> Option<usize> {
        let is_zone = |text: &str| zone::is_name(text) || zone::offset(text).is_some();
        let holds_zones = |(column, seen): (&super::request::Requested, &Evidence)| {
            names::names_a_zone(&column.heading) && seen.first.as_deref().is_some_and(is_zone)
        };
        let cell = self.request.columns.iter().zip(self.evidence).position(holds_zones);
        cell.filter(|_| self.options.timezone.is_none() || self.evidence[cell.unwrap_or(0)].varies)
    }

    fn ambiguous(&self, cell: usize, example: &Example, doubt: &str, hint: &str) -> Error {
        let name = shown(&self.request.columns[cell].name);
        let text = shown(&example.text);
        let place = format!("{}, line {}, column {name}", self.source.input.label, example.line);
        Code::Ambiguous
            .error(format!("{place}: {text} {doubt}, and no other cell settles it"), hint)
    }
}
