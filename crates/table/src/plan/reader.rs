//! Picks one column's reader from the evidence, or says that the evidence allows two.

use priviot_error::{Code, Error, Result, Warning, name_key};

use super::{Labels, NumberStyle, Reader, Request, TimeStyle, names::Wish};
use crate::{
    DateOrder, Decimal, Options,
    cell::words,
    evidence::{Evidence, Example},
    record::shown,
    source::Source,
};

pub struct Judge<'a> {
    source: &'a Source,
    request: &'a Request,
    evidence: &'a [Evidence],
    options: &'a Options,
    /// What all the columns that prove anything agree on. It settles those that prove nothing.
    file_decimal: Option<Decimal>,
    file_order: Option<DateOrder>,
    pub warnings: Vec<Warning>,
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}

impl<'a> Judge<'a> {
    pub fn new(
        source: &'a Source,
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
        Self { source, request, evidence, options, file_decimal, file_order, warnings: Vec::new() }
    }

    pub fn reader(&mut self, cell: usize) -> Result<Reader> {
        let (seen, column) = (&self.evidence[cell], &self.request.columns[cell]);
        match column.wish {
            Some(Wish::Number) => return self.number_style(cell).map(Reader::Number),
            Some(Wish::Bool) => return Ok(Reader::Bool),
            Some(Wish::Time) => return self.time_style(cell).map(Reader::Time),
            Some(Wish::Label(labels)) => return Ok(Reader::Label(labels)),
            None => {}
        }
        let name = shown(&column.name);
        let is_timely = words::names_a_time(&column.name) && seen.units.is_empty();
        let day_numbers = if words::names_a_date(&column.name) { seen.day_numbers } else { 0 };
        let counted = if is_timely { seen.stamps + day_numbers } else { 0 };
        if seen.mostly(seen.dates + counted) {
            let style = self.time_style(cell)?;
            return Ok(Reader::Time(TimeStyle {
                counts: style.counts.filter(|_| counted > 0),
                ..style
            }));
        }
        // Half is enough: the rest are then bad rows, and do not turn the column into labels.
        if seen.mostly(seen.numbers) && !seen.has_code {
            let style = self.number_style(cell)?;
            let reading = seen.by_mark[usize::from(style.decimal == Some(Decimal::Comma))];
            if reading.has_oversize && !reading.has_fraction {
                self.warnings.push(Warning::new(
                    "read_as_text",
                    format!("column {name} has too many digits for a number, and is kept as text"),
                ));
                return Ok(Reader::Label(Labels::Text));
            }
            if is_timely && seen.day_numbers == seen.numbers {
                self.warnings.push(Warning::new(
                    "read_as_numbers",
                    format!(
                        "column {name} is read as numbers; if they are a \
                        spreadsheet's dates, pass --time-column {name}"
                    ),
                ));
            }
            return Ok(Reader::Number(style));
        }
        if seen.booleans < seen.present && seen.booleans * 10 >= seen.present * 9 {
            self.warnings.push(Warning::new(
                "read_as_labels",
                format!(
                    "column {name} is read as labels, since a few of its values \
                are neither true nor false; --bool {name} finds them"
                ),
            ));
        } else if seen.present > 0
            && (words::names_a_date(&column.name) || name_key(&column.name) == "time")
        {
            self.warnings.push(Warning::new(
                "read_as_labels",
                format!("column {name} is read as labels, since it holds no dates in a known form"),
            ));
        }
        Ok(match seen.present {
            0 if seen.faint_labels == 0 => Reader::Empty,
            1.. if seen.booleans == seen.present => Reader::Bool,
            _ if seen.has_code => Reader::Label(Labels::Known),
            _ => Reader::Label(Labels::Guessed),
        })
    }

    fn number_style(&mut self, cell: usize) -> Result<NumberStyle> {
        let seen = &self.evidence[cell];
        let name = shown(&self.request.columns[cell].name);
        let is_two_way = seen.two_way_comma.is_some() || seen.two_way_point.is_some();
        let borrowed = self.file_decimal.filter(|_| is_two_way);
        let mut decimal = self.options.decimal.or(seen.decimal()).or(borrowed);
        match (decimal, &seen.two_way_comma, &seen.two_way_point) {
            (None, Some(example), _) => {
                let doubt = "may have a decimal comma or a thousands separator";
                let hint = "pass --decimal comma if 1,234 is a little over one, or \
                    --decimal point if it is over a thousand";
                return Err(self.ambiguous(cell, example, doubt, hint));
            }
            (None, None, Some(example)) => {
                decimal = Some(Decimal::Point);
                if self.source.has_semicolons() {
                    self.warnings.push(Warning::new(
                        "decimal_mark",
                        format!(
                            "{} in column {name} is read with a decimal point; if the \
                        point marks thousands, pass --decimal comma",
                            shown(&example.text)
                        ),
                    ));
                }
            }
            (Some(Decimal::Comma), _, Some(example))
                if self.options.decimal.or(seen.decimal()).is_none() =>
            {
                self.warnings.push(Warning::new(
                    "decimal_mark",
                    format!(
                        "{} in column {name} is read as thousands, since other \
                        columns have a decimal comma",
                        shown(&example.text)
                    ),
                ));
            }
            _ => {}
        }
        let reading = seen.by_mark[usize::from(decimal == Some(Decimal::Comma))];
        let unit = seen.units.iter().max_by_key(|(_, count)| **count);
        let unit = unit.filter(|(_, count)| **count * 2 >= seen.numbers).map(|(unit, _)| *unit);
        Ok(NumberStyle {
            is_integer: !reading.has_fraction,
            decimal,
            has_groups: reading.has_groups,
            unit,
        })
    }

    pub fn time_style(&self, cell: usize) -> Result<TimeStyle> {
        let seen = &self.evidence[cell];
        let borrowed = self.file_order.filter(|_| seen.two_way_date.is_some());
        let order = self.options.date_order.or(seen.date_order()).or(borrowed);
        if let (None, Some(example)) = (order, &seen.two_way_date) {
            let doubt = "can be read with its day and month in more than one order";
            let hint = "pass --date-order dmy (day first), mdy (month first) or ymd";
            return Err(self.ambiguous(cell, example, doubt, hint));
        }
        let decimal = self.options.decimal.or(seen.decimal()).unwrap_or(Decimal::Point);
        Ok(TimeStyle { order, counts: Some(decimal), unit: self.options.time_unit, clock: None })
    }

    fn ambiguous(&self, cell: usize, example: &Example, doubt: &str, hint: &str) -> Error {
        let (name, text) = (shown(&self.request.columns[cell].name), shown(&example.text));
        let place = format!("{}, line {}, column {name}", self.source.input.label, example.line);
        Code::Ambiguous
            .error(format!("{place}: {text} {doubt}, and no other cell settles it"), hint)
    }
}
