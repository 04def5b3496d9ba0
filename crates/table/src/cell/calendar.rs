//! Dates and times of day in words and figures, before their order and zone are settled.

use jiff::{
    civil::{Date, DateTime, Time},
    tz::Offset,
};

use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy, Debug)]
pub struct Written {
    day: Day,
    pub clock: Option<Clock>,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Known(Date),
    /// Such as 01/02/2024 or 01-02-03.
    Figures {
        figures: [Figure; 3],
        separator: char,
    },
}

#[derive(Clone, Copy, Debug)]
struct Figure {
    value: i32,
    digits: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub time: Time,
    /// 24:00, the midnight that ends the day.
    pub next_day: bool,
    pub offset: Option<Offset>,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        if cursor.name(&WEEKDAYS).is_some() {
            cursor.skip(&[',', ' ']);
            // As C's ctime prints it.
            if let Ok(local) = DateTime::strptime("%b %e %H:%M:%S %Y", cursor.0) {
                let clock = Clock { time: local.time(), next_day: false, offset: None };
                return Some(Self { day: Day::Known(local.date()), clock: Some(clock) });
            }
        }
        let (day, compact) = cursor.day()?;
        let mut written = Self { day, clock: None };
        if !cursor.0.is_empty() || compact {
            if !cursor.skip(&['T', 't', ' ', ',', '_', '\u{a0}']) && !cursor.eat(":") {
                return None;
            }
            cursor.eat("at ");
            written.clock = Some(cursor.clock(true)?);
        }
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        let exists = orders.iter().any(|&order| written.date(order).is_some());
        (cursor.0.is_empty() && exists).then_some(written)
    }

    pub fn date(&self, order: DateOrder) -> Option<Date> {
        match (self.day, order) {
            (Day::Known(date), _) => Some(date),
            (Day::Figures { figures: [day, month, year], .. }, DateOrder::Dmy)
            | (Day::Figures { figures: [month, day, year], .. }, DateOrder::Mdy)
            | (Day::Figures { figures: [year, month, day], .. }, DateOrder::Ymd) => {
                date(year, month.value, day)
            }
        }
    }

    /// Whether anybody writes this shape of date in this order. Only the day comes first with dots.
    pub fn is_customary(&self, order: DateOrder) -> bool {
        match (self.day, order) {
            (Day::Known(_), _) | (_, DateOrder::Dmy) => true,
            (Day::Figures { separator, .. }, DateOrder::Mdy) => {
                separator != '.' || self.date(DateOrder::Dmy).is_none()
            }
            (Day::Figures { separator, .. }, DateOrder::Ymd) => separator == '-',
        }
    }

    pub fn has_order(&self) -> bool {
        matches!(self.day, Day::Known(_))
    }

    /// The date, if every customary order that gives one gives the same.
    pub fn only_date(&self) -> Option<Date> {
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter();
        let mut dates = orders.filter(|&o| self.is_customary(o)).filter_map(|o| self.date(o));
        dates.next().filter(|first| dates.all(|other| other == *first))
    }
}

impl Clock {
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        cursor.clock(false).filter(|_| cursor.0.is_empty())
    }
}

/// An offset from UTC on its own, such as "+02:00" or "UTC-5".
pub fn parse_offset(text: &str) -> Option<Offset> {
    let mut cursor = Cursor(text);
    cursor.offset().filter(|_| cursor.0.is_empty())
}

fn date(year: Figure, month: i32, day: Figure) -> Option<Date> {
    let year = match year {
        Figure { digits: 4, value } => value,
        // The pivot of POSIX strptime.
        Figure { digits: 2, value } => value + if value < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    let day = i8::try_from(day.value).ok().filter(|_| day.digits <= 2)?;
    Date::new(year as i16, i8::try_from(month).ok()?, day).ok()
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    /// The day, and whether it was eight bare digits, which are a date only before a time.
    fn day(&mut self) -> Option<(Day, bool)> {
        let known = |date: Option<Date>| date.map(|date| (Day::Known(date), false));
        if let Some(month) = self.name(&MONTHS) {
            self.skip(&[' ', '.', '-', '/']);
            let day = self.figure(2)?;
            self.ordinal();
            self.skip(&[' ', ',', '-', '/']).then_some(())?;
            return known(date(self.figure(4)?, month, day));
        }
        let first = self.figure(4)?;
        if first.digits == 4 && self.0.starts_with(|c: char| c.is_ascii_digit()) {
            let date = date(first, self.figure(2)?.value, self.figure(2)?)?;
            return self.0.starts_with(['T', '_']).then_some((Day::Known(date), true));
        }
        self.ordinal();
        let separator = self.0.chars().next().filter(|c| "-/. 年".contains(*c))?;
        self.skip(&[separator, ' ']);
        if let Some(month) = self.name(&MONTHS) {
            self.skip(&[separator, ' ', '.', ',']);
            let last = self.figure(4)?;
            let (year, day) = if first.digits == 4 { (first, last) } else { (last, first) };
            return known(date(year, month, day));
        }
        let second = self.figure(2).filter(|_| separator != ' ')?;
        self.skip(&[if separator == '年' { '月' } else { separator }]).then_some(())?;
        let third = self.figure(4)?;
        self.eat("日");
        if first.digits == 4 {
            return known(date(first, second.value, third));
        }
        // 1.2.10 is a version and 1-2-10 a part number.
        let is_short = third.digits < 4 && (first.digits < 2 || second.digits < 2);
        let figures = [first, second, third];
        (separator == '/' || !is_short).then_some((Day::Figures { figures, separator }, false))
    }

    fn clock(&mut self, after_date: bool) -> Option<Clock> {
        let hour = self.figure(2)?;
        let separator = [":", "."].into_iter().find(|separator| self.eat(separator));
        if separator.is_none() && !after_date {
            return None;
        }
        let pair = |cursor: &mut Self| cursor.figure(2).filter(|f| f.digits == 2).map(|f| f.value);
        let minute = pair(self)?;
        let has_seconds = match separator {
            Some(separator) => self.eat(separator),
            None => self.0.starts_with(|c: char| c.is_ascii_digit()),
        };
        if separator == Some(".") && !has_seconds && !after_date {
            return None;
        }
        let second = if has_seconds { pair(self)? } else { 0 };
        let mut nanosecond = 0;
        if has_seconds && (self.eat(".") || self.eat(",")) {
            let fraction = self.figure(9)?;
            nanosecond = fraction.value * 10_i32.pow(9 - fraction.digits as u32);
        }
        self.skip(&[' ', '\u{a0}', '\u{202f}']);
        let mut hour = hour.value;
        for (word, added) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
            if hour <= 12 && self.eat(word) {
                hour = hour % 12 + added;
            }
        }
        self.skip(&[' ']);
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        // The offset settles the instant, so a zone's name after it adds nothing.
        let name = self.0.trim_start();
        let is_enclosed = name.starts_with(['[', '(']) && name.ends_with([']', ')']);
        if is_enclosed || name.len() <= 5 && name.bytes().all(|b| b.is_ascii_uppercase()) {
            self.0 = "";
        }
        let next_day = (hour, minute, second, nanosecond) == (24, 0, 0, 0);
        let hour = if next_day { 0 } else { hour };
        let second = if second == 60 { 59 } else { second };
        let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok()?;
        Some(Clock { time, next_day, offset })
    }

    fn offset(&mut self) -> Option<Offset> {
        let is_utc = self.eat("z") || self.eat("utc") || self.eat("gmt");
        let sign = match () {
            () if self.eat("+") => 1,
            () if self.eat("-") || self.eat("−") => -1,
            () => return is_utc.then_some(Offset::UTC),
        };
        let hours = self.figure(2)?.value;
        self.eat(":");
        let minutes = self.figure(2).map_or(0, |figure| figure.value);
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok().filter(|_| minutes < 60)
    }

    fn figure(&mut self, digits_max: usize) -> Option<Figure> {
        let digits = self.0.bytes().take(digits_max).take_while(u8::is_ascii_digit).count();
        let (figure, rest) = self.0.split_at(digits);
        self.0 = rest;
        figure.parse().ok().map(|value| Figure { value, digits })
    }

    /// The place from 1 of the name that comes next, whole or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i32> {
        let length = self.0.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (word, rest) = self.0.split_at(length);
        let begins = |name: &&str| name.get(..length).is_some_and(|n| n.eq_ignore_ascii_case(word));
        let index = (length >= 3).then(|| names.iter().position(begins))??;
        self.0 = rest;
        Some(index as i32 + 1)
    }

    fn ordinal(&mut self) {
        let _ = self.eat("st") || self.eat("nd") || self.eat("rd") || self.eat("th");
    }

    fn eat(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let rest = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn skip(&mut self, letters: &[char]) -> bool {
        let length = self.0.len();
        self.0 = self.0.trim_start_matches(letters);
        self.0.len() < length
    }
}
