//! Decides which columns a table has and how each is read.

mod names;
mod reader;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use priviot_error::{Code, Result, Warning};

pub use self::names::Request;
use self::{names::Wish, reader::Judge};
use crate::{
    Class, DateOrder, Decimal, Options, TimeUnit,
    cell::{number::Digits, time, words},
    evidence::Evidence,
    parse_duration, parse_time,
    record::Cell,
    source::Source,
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub fields: Vec<Field>,
    pub time: Option<usize>,
    pub device: Option<usize>,
    pub zone: TimeZone,
    pub missing: Missing,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub unit: Option<String>,
    /// Whether the file or a flag gave the name. A column with no name and no value is dropped.
    pub is_named: bool,
    /// The place of its cell in a record.
    pub cell: usize,
    pub reader: Reader,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Empty,
    Number(NumberStyle),
    Bool,
    Time(TimeStyle),
    Label(Labels),
    /// Times made from --start and --interval.
    Ticks {
        start: Timestamp,
        interval: SignedDuration,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct NumberStyle {
    pub is_integer: bool,
    /// `None` if no cell has shown a mark.
    pub decimal: Option<Decimal>,
    pub has_groups: bool,
    pub unit: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub struct TimeStyle {
    pub order: Option<DateOrder>,
    /// The decimal mark of times that are numbers, or `None` if they may not be.
    pub counts: Option<Decimal>,
    pub unit: Option<TimeUnit>,
    /// The cell that holds the time of day, where that has a column of its own.
    pub clock: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labels {
    /// Labels by their looks alone.
    Guessed,
    /// Labels for certain; a category if they repeat.
    Known,
    Category,
    Device,
    Text,
}

/// The values of --missing.
#[derive(Clone, Debug)]
pub struct Missing {
    texts: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(options: &Options) -> Self {
        let texts: Vec<_> = options.missing.iter().map(|text| text.trim().to_owned()).collect();
        let numbers = texts.iter().filter_map(|text| text.parse().ok()).collect();
        Self { texts, numbers }
    }

    /// -999 also matches -999.0 and -999,0.
    #[inline]
    pub fn matches(&self, cell: Cell<'_>) -> bool {
        !self.texts.is_empty() && self.matches_text(cell.text())
    }

    fn matches_text(&self, text: &str) -> bool {
        let digits =
            || Digits::parse(text, Decimal::Point).or_else(|| Digits::parse(text, Decimal::Comma));
        self.texts.iter().any(|missing| missing == text)
            || !self.numbers.is_empty()
                && digits().and_then(|d| d.float()).is_some_and(|n| self.numbers.contains(&n))
    }
}

impl Plan {
    pub fn new(
        source: &Source,
        request: &Request,
        evidence: &[Evidence],
        options: &Options,
    ) -> Result<Self> {
        let mut judge = Judge::new(source, request, evidence, options);
        let pair =
            request.date_and_clock.or_else(|| find_date_and_clock(request, evidence, options));
        let mut fields = Vec::new();
        for (cell, column) in request.columns.iter().enumerate() {
            if column.is_dropped || pair.is_some_and(|(_, clock)| clock == cell) {
                continue;
            }
            let mut field = Field {
                name: column.name.clone(),
                unit: column.unit.clone(),
                is_named: column.is_named,
                cell,
                reader: Reader::Empty,
            };
            field.reader = match pair.filter(|(date, _)| *date == cell) {
                Some((_, clock)) => {
                    if column.expected != Some(Class::Time) {
                        field.name.clone_from(&request.columns[clock].name);
                    }
                    Reader::Time(TimeStyle { clock: Some(clock), ..judge.time_style(cell)? })
                }
                None => judge.reader(cell)?,
            };
            if let Reader::Number(NumberStyle { unit: Some(unit), .. }) = field.reader {
                field.unit = Some(unit.to_owned());
            }
            fields.push(field);
        }
        let time = match ticks(options)? {
            Some(reader) => {
                let known = options.expected.iter().find(|(name, class)| {
                    *class == Class::Time && fields.iter().all(|field| field.name != *name)
                });
                let wanted = known.map_or("time", |(name, _)| name);
                let name = names::unused(wanted, fields.iter().map(|field| field.name.as_str()));
                fields.insert(0, Field { name, unit: None, is_named: true, cell: 0, reader });
                Some(0)
            }
            None if options.no_time_column => None,
            None => choose_time(&fields, request.time.or(pair.map(|(date, _)| date))),
        };
        let device = fields.iter().position(|f| matches!(f.reader, Reader::Label(Labels::Device)));
        let zone = time::parse_zone(options.timezone.as_deref())?;
        let warnings = request.warnings.iter().cloned().chain(judge.warnings).collect();
        Ok(Self { fields, time, device, zone, missing: Missing::new(options), warnings })
    }
}

fn ticks(options: &Options) -> Result<Option<Reader>> {
    let Some(interval) = &options.interval else { return Ok(None) };
    let start = options.start.as_ref().ok_or_else(|| {
        Code::Usage.error("--interval needs --start", "give the time of the first row with --start")
    })?;
    let start = parse_time(start, options.timezone.as_deref())?;
    Ok(Some(Reader::Ticks { start, interval: parse_duration(interval)? }))
}

/// The least nested column of times whose name says so, else the first column of times.
fn choose_time(fields: &[Field], cell: Option<usize>) -> Option<usize> {
    let times = || fields.iter().enumerate().filter(|(_, f)| matches!(f.reader, Reader::Time(_)));
    let given = times().find(|(_, field)| Some(field.cell) == cell);
    let named = || {
        let named = times().filter(|(_, field)| words::names_a_time(&field.name));
        named.min_by_key(|(_, field)| field.name.matches('.').count())
    };
    given.or_else(named).or_else(|| times().next()).map(|(index, _)| index)
}

/// A column of bare dates, and a column of times of day that belongs to it.
fn find_date_and_clock(
    request: &Request,
    evidence: &[Evidence],
    options: &Options,
) -> Option<(usize, usize)> {
    let free = |cell: &usize| {
        let column = &request.columns[*cell];
        !column.is_dropped && matches!(column.wish, None | Some(Wish::Time))
    };
    let cells = || (0..evidence.len()).filter(free);
    let is_clock = |cell: usize| {
        evidence[cell].mostly(evidence[cell].clocks) && evidence[cell].clocks > evidence[cell].dates
    };
    let is_date = |cell: &usize| {
        let seen = &evidence[*cell];
        let is_counted =
            words::names_a_date(&request.columns[*cell].name) && seen.mostly(seen.day_numbers);
        (seen.mostly(seen.dates) && seen.dates_with_clock == 0 || is_counted) && !is_clock(*cell)
    };
    let pair = cells().filter(is_date).find_map(|date| {
        let belongs = |clock: &usize| {
            let column = &request.columns[*clock];
            let is_next = *clock == date + 1 && !column.is_named;
            is_clock(*clock) && (is_next || words::names_a_time(&column.name))
        };
        cells().filter(belongs).min_by_key(|clock| clock.abs_diff(date)).map(|clock| (date, clock))
    });
    let is_wanted =
        |&(date, clock): &(usize, usize)| request.time.is_none_or(|t| t == date || t == clock);
    pair.filter(is_wanted).filter(|_| !options.no_time_column)
}
