//! Decides which columns a table has and how each is read.

mod reader;
mod request;
mod times;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use priviot_error::{
    Code, Result, Warning,
    setting::{INTERVAL, START},
};

use self::{reader::Judge, times::Columns};
pub use self::{
    request::Request,
    times::{DayCells, Parts},
};
use crate::{
    Class, DateOrder, Decimal, Options, RepeatedHour, TimeUnit,
    cell::{
        names,
        number::Digits,
        zone::{self, Stated},
    },
    evidence::Evidence,
    parse_duration, parse_time,
    record::Cell,
    source::RecordSource,
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub fields: Vec<Field>,
    pub time: Option<usize>,
    pub device: Option<usize>,
    pub zone: TimeZone,
    /// None if the zone is UTC only for want of another.
    pub zone_name: Option<String>,
    pub repeated_hour: Option<RepeatedHour>,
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
    /// What the heading of a column of times says of their zone.
    pub zone: Option<Stated>,
}

#[derive(Clone, Copy, Debug)]
pub enum Reader {
    Empty,
    Number(NumberStyle),
    Bool,
    Time(TimeStyle),
    /// A time that is spread over several columns, which stay as they are.
    Parts(Parts),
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
    /// The cell that gives each value's unit, where that has a column of its own.
    pub unit_cell: Option<usize>,
    /// Whether some values are known to have another unit than their column.
    pub converts: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TimeStyle {
    pub order: Option<DateOrder>,
    /// The decimal mark of times that are numbers, or `None` if they may not be.
    pub counts: Option<Decimal>,
    pub unit: Option<TimeUnit>,
    /// The cell that holds the time of day, where that has a column of its own.
    pub clock: Option<usize>,
    /// The same for the zone.
    pub zone_cell: Option<usize>,
    /// Times such as 04:00-05:00 are intervals, and have no offset.
    pub has_ranges: bool,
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
        source: &RecordSource,
        request: &Request,
        evidence: &[Evidence],
        options: &Options,
    ) -> Result<Self> {
        let mut judge = Judge::new(source, request, evidence, options);
        let columns = Columns { request, evidence, options };
        let pairs = columns.dates_with_clocks();
        let mut fields = Vec::new();
        for (cell, column) in request.columns.iter().enumerate() {
            let is_clock = pairs.iter().any(|pair| pair.clock == cell);
            let clock = pairs.iter().find(|pair| pair.date == cell).map(|pair| pair.clock);
            let has_time = fields.iter().any(|field: &Field| {
                matches!(field.reader, Reader::Time(_)) && names::names_a_time(&field.name)
            });
            let may_be_rows_time = columns.may_hold_times(cell)
                && (!has_time || request.time.contains(&cell) || clock.is_some());
            let is_needless = column.is_left_out && !may_be_rows_time;
            if !column.is_dropped && !is_clock && !is_needless && !judge.is_spent_unit(cell) {
                fields.push(judge.field(cell, clock)?);
            }
        }
        let made = match (ticks(options)?, columns.parts(&pairs)) {
            (Some(ticks), _) => Some(ticks),
            (None, Some(parts)) => Some(Reader::Parts(judge.settle(parts)?)),
            (None, None) => None,
        };
        let time_cell =
            choose_time(&fields, request).filter(|_| made.is_none() && !options.no_time_column);
        fields.retain(|field| {
            !request.columns[field.cell].is_left_out || Some(field.cell) == time_cell
        });
        let time = match made {
            Some(reader) => {
                fields.insert(0, made_time(reader, &fields, request, options));
                Some(0)
            }
            None => fields.iter().position(|field| Some(field.cell) == time_cell),
        };
        if let Some(field) = time
            .map(|time| &mut fields[time])
            .filter(|field| !field.is_named && source.detected.units_row)
        {
            field.name =
                request::unused("time", request.columns.iter().map(|column| column.name.as_str()));
        }
        let zone_name = options
            .timezone
            .clone()
            .or(source.shape.zone.clone())
            .or(options.usual_timezone.clone());
        Ok(Self {
            time,
            device: fields
                .iter()
                .position(|field| matches!(field.reader, Reader::Label(Labels::Device))),
            fields,
            zone: zone_name
                .as_deref()
                .and_then(zone::named)
                .map_or_else(|| zone::parse_zone(zone_name.as_deref()), Ok)?,
            zone_name,
            repeated_hour: options.repeated_hour,
            missing: Missing::new(options),
            warnings: request.warnings.iter().cloned().chain(judge.warnings).collect(),
        })
    }
}

fn ticks(options: &Options) -> Result<Option<Reader>> {
    let Some(interval) = &options.interval else { return Ok(None) };
    let start = options.start.as_ref().ok_or_else(|| {
        Code::Usage.error(
            format!("{INTERVAL} needs {START}"),
            format!("give the time of the first row with {START}"),
        )
    })?;
    let start = parse_time(start, options.zone_name())?;
    Ok(Some(Reader::Ticks { start, interval: parse_duration(interval)? }))
}

/// The field for a time that is no column of the file.
fn made_time(reader: Reader, others: &[Field], request: &Request, options: &Options) -> Field {
    let known = options.expected.iter().find(|(name, class)| {
        *class == Class::Time && others.iter().all(|field| field.name != *name)
    });
    let wanted = known.map_or("time", |(name, _)| name);
    let name = request::unused(wanted, others.iter().map(|field| field.name.as_str()));
    let cells = if let Reader::Parts(parts) = reader { parts.cells() } else { Vec::new() };
    let zone = cells.iter().find_map(|&cell| zone::stated_in(&request.columns[cell].heading));
    Field {
        name,
        unit: None,
        is_named: true,
        cell: cells.first().copied().unwrap_or(0),
        reader,
        zone,
    }
}

/// The cell of the least nested column of times whose name says so, else of the first column of times.
fn choose_time(fields: &[Field], request: &Request) -> Option<usize> {
    let times = || fields.iter().filter(|field| matches!(field.reader, Reader::Time(_)));
    let is_given = |field: &&Field| match field.reader {
        Reader::Time(TimeStyle { clock: Some(clock), .. }) if request.time.contains(&clock) => true,
        _ => request.time.contains(&field.cell),
    };
    let named = || {
        times()
            .filter(|field| names::names_a_time(&field.name))
            .min_by_key(|field| field.name.matches('.').count())
    };
    let merged = || {
        times().find(|field| matches!(field.reader, Reader::Time(style) if style.clock.is_some()))
    };
    times()
        .find(is_given)
        .or_else(merged)
        .or_else(named)
        .or_else(|| times().next())
        .map(|field| field.cell)
}
