//! Counts the ways in which a column's cells can be read.

use std::collections::BTreeMap;

use crate::{
    DateOrder, Decimal,
    cell::{
        calendar::{ORDERS, Written},
        clock::{Clock, Zone},
        number::Digits,
        time::{self, Moment},
        words,
    },
    record::{Cell, Form},
};

#[derive(Clone, Debug)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Cells that are no spelling of "missing".
    pub present: u64,
    /// Cells that are missing among numbers but are labels among labels, such as "None".
    pub faint_labels: u64,
    pub first: Option<String>,
    /// Some cell differs from the first.
    pub varies: bool,
    pub booleans: u64,
    /// Cells that are 0 or 1.
    pub bits: u64,
    pub clocks: u64,
    /// Times such as 04:00-05:00.
    pub ranges: u64,

    pub dates: u64,
    pub dates_with_clock: u64,
    /// For each of `ORDERS`, the dates of unknown order that it can read.
    pub dates_by_order: [u64; 3],
    /// A date that two orders read differently.
    pub two_way_date: Option<Example>,

    pub numbers: u64,
    /// Numbers that could be Unix times, or dates such as 20240301.
    pub stamps: u64,
    pub day_numbers: u64,
    /// Numbers that read as packed dates, and those of them with no time of day.
    pub packed: u64,
    pub packed_days: u64,
    /// Numbers that are not whole, or are negative.
    pub uncounted: u64,
    pub greatest: f64,
    /// Numbers that are no time of day such as 1430.
    pub unlike_clocks: u64,
    /// What the numbers are under each decimal mark.
    under_point: Reading,
    under_comma: Reading,
    /// Such as 1,234.
    pub two_way_comma: Option<Example>,
    /// Such as 1.234.
    pub two_way_point: Option<Example>,
    pub units: BTreeMap<&'static str, u64>,
    /// Some cell is text by the file's own syntax, and padded or long like an id: "007" in JSON.
    pub has_code: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Numbers that the other mark cannot read.
    pub exclusive: u64,
    pub has_fraction: bool,
    pub has_groups: bool,
    /// Some whole number is too large for an `i64`.
    pub has_oversize: bool,
}

impl Evidence {
    pub fn observe(&mut self, cell: Cell<'_>, line: u64) {
        let text = cell.text();
        if words::is_missing(text) {
            let is_label = !words::is_missing_label(text) || cell.is_literal() && !text.is_empty();
            self.faint_labels += u64::from(is_label);
            return;
        }
        self.present += 1;
        self.varies |= self.first.get_or_insert_with(|| text.into()) != text;
        let example = || Example { line, text: text.to_owned() };
        if self.observe_number(cell, example) {
            return;
        }
        if words::boolean(text).is_some() {
            self.booleans += 1;
        } else if let Some(written) = Written::parse(text) {
            self.dates += 1;
            let is_midnight = |clock: &Clock| {
                clock.time == jiff::civil::Time::midnight() && clock.zone == Zone::Unstated
            };
            self.dates_with_clock += u64::from(!written.clock.iter().all(is_midnight));
            self.ranges += u64::from(written.clock.iter().any(Clock::may_be_range));
            if !written.has_order() {
                for (count, order) in self.dates_by_order.iter_mut().zip(ORDERS) {
                    *count +=
                        u64::from(written.is_customary(order) && written.date(order).is_some());
                }
                if written.only_date().is_none() {
                    self.two_way_date.get_or_insert_with(example);
                }
            }
        }
        // 10.05.00 is a date and a time of day.
        if let Some(clock) = Clock::parse(text) {
            self.clocks += 1;
            self.ranges += u64::from(clock.may_be_range());
        }
    }

    fn observe_number(&mut self, cell: Cell<'_>, example: impl Fn() -> Example) -> bool {
        let text = cell.text();
        let point = Digits::parse(text, Decimal::Point);
        let is_alike = cell.form == Form::Number || !text.contains(['.', ',', '．', '，']);
        let comma = if is_alike { point } else { Digits::parse(text, Decimal::Comma) };
        let Some(digits) = point.as_ref().or(comma.as_ref()) else { return false };
        self.numbers += 1;
        if let Some(unit) = digits.unit {
            *self.units.entry(unit).or_default() += 1;
        }
        if time::is_day_number(digits.value) {
            self.day_numbers += 1;
        } else if digits.value > 1e7 && Moment::counted(digits, None).is_some() {
            self.stamps += 1;
            let is_packed = time::packed(digits.as_str()).is_some();
            self.packed += u64::from(is_packed);
            self.packed_days += u64::from(is_packed && digits.value < 1e8);
        }
        self.bits += u64::from(digits.value == 0.0 || digits.value == 1.0);
        self.uncounted += u64::from(digits.value < 0.0 || digits.value.fract() != 0.0);
        self.unlike_clocks += u64::from(digits.value % 100.0 >= 60.0);
        self.greatest = self.greatest.max(digits.value);
        let is_code = text.len() > 1 && text.starts_with('0') || text.len() >= 16;
        self.has_code |= cell.is_literal() && is_code && digits.is_whole();
        for (reading, own, other) in
            [(&mut self.under_point, &point, &comma), (&mut self.under_comma, &comma, &point)]
        {
            let Some(own) = own else { continue };
            reading.exclusive += u64::from(other.is_none());
            reading.has_fraction |= !own.is_whole();
            reading.has_groups |= own.grouped;
            reading.has_oversize |= own.is_whole() && own.integer().is_none();
        }
        if point.is_some() && comma.is_some() && !is_alike {
            let slot =
                if digits.grouped { &mut self.two_way_comma } else { &mut self.two_way_point };
            slot.get_or_insert_with(example);
        }
        true
    }

    /// Whether `count` cells are at least half of those present.
    pub fn mostly(&self, count: u64) -> bool {
        count > 0 && count * 2 >= self.present
    }

    /// Whether the column has only whole numbers from 0 to `greatest`.
    pub fn counts_up_to(&self, greatest: f64) -> bool {
        self.present > 0
            && self.numbers == self.present
            && self.uncounted == 0
            && self.greatest <= greatest
    }

    /// Whether every time ends as a range does, which no real offset would.
    pub fn has_ranges(&self) -> bool {
        self.ranges > 0 && self.ranges * 10 >= self.present * 9
    }

    /// The decimal mark that the column's own cells prove.
    pub fn decimal(&self) -> Option<Decimal> {
        let point = self.under_point.exclusive;
        let comma = self.under_comma.exclusive;
        (point + comma > 0).then_some(if comma > point { Decimal::Comma } else { Decimal::Point })
    }

    /// A point stands in for a mark that is not known.
    pub fn under(&self, mark: Option<Decimal>) -> Reading {
        if mark == Some(Decimal::Comma) { self.under_comma } else { self.under_point }
    }

    /// The order that reads more of the column's dates than any other.
    pub fn date_order(&self) -> Option<DateOrder> {
        let most = self.dates_by_order.into_iter().max()?;
        let mut best =
            ORDERS.into_iter().zip(self.dates_by_order).filter(|(_, count)| *count == most);
        best.next().map(|(order, _)| order).filter(|_| best.next().is_none())
    }
}
