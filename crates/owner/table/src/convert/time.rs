//! Reads a row's time from its cells, and places it in its zone.

use jiff::civil::{Date, DateTime, Time};

use super::{Converter, Misfit, clock_changes::Occasion, digits};
use crate::{
    DateOrder, Decimal, Value,
    cell::{
        calendar::{Written, full_year},
        clock::Clock,
        time::Moment,
        words,
        zone::{self, Stated},
    },
    plan::{DayCells, Field, Parts, TimeStyle},
    record::{Cell, Record},
};

impl Converter<'_> {
    pub(super) fn time(
        &mut self,
        field: &Field,
        style: &TimeStyle,
        record: &Record,
    ) -> Result<Value<'static>, Misfit> {
        let mut moment = moment_in(record.cell(field.cell), style)?;
        if let Some(cell) = style.clock.map(|index| record.cell(index)) {
            if self.is_missing(cell) {
                return Ok(Value::Missing);
            }
            let clock = Clock::parse(cell.text()).ok_or(Misfit::Clock)?;
            moment = Moment::of(bare_date(moment)?, Some(clock), style.has_ranges)
                .ok_or(Misfit::Time)?;
        }
        let beside =
            style.zone_cell.map(|cell| record.cell(cell).text()).filter(|name| !name.is_empty());
        if let (&Moment::Local(local), Some(name), None) = (&moment, beside, &field.zone) {
            moment = match zone::offset(name) {
                Some(offset) => {
                    Moment::Instant(offset.to_timestamp(local).map_err(|_| Misfit::Time)?)
                }
                None => Moment::Named(local, name.into()),
            };
        }
        self.place(moment, field, record)
    }

    pub(super) fn time_from_parts(
        &mut self,
        field: &Field,
        parts: &Parts,
        record: &Record,
    ) -> Result<Value<'static>, Misfit> {
        if parts.cells().into_iter().any(|cell| self.is_missing(record.cell(cell))) {
            return Ok(Value::Missing);
        }
        let moment = date_of(parts.day, record)
            .and_then(|date| Moment::of(date, Some(clock_of(parts, record)?), true));
        self.place(moment.ok_or(Misfit::Parts)?, field, record)
    }

    fn is_missing(&self, cell: Cell<'_>) -> bool {
        words::is_missing(cell.text()) || self.plan.missing.matches(cell)
    }

    fn place(
        &mut self,
        moment: Moment,
        field: &Field,
        record: &Record,
    ) -> Result<Value<'static>, Misfit> {
        let plan = self.plan;
        let occasion =
            Occasion { cell: field.cell, device: self.device(record), line: record.line };
        let mut in_zone = |local: DateTime, zone| self.clock_changes.place(local, zone, occasion);
        let instant = match (moment, &field.zone) {
            (Moment::Instant(instant), _) => Ok(instant),
            (Moment::Named(local, name), _) => match zone::named(&name) {
                Some(zone) => self.clock_changes.place(local, &zone, occasion),
                None => zone::instant_by_abbreviation(local, &name, &plan.zone).ok_or(Misfit::Zone),
            },
            (Moment::Local(local), Some(Stated::Zone(zone))) => in_zone(local, zone),
            (Moment::Local(local), Some(Stated::Abbreviation(name))) => {
                match zone::instant_in_season(local, name) {
                    Some(instant) => Ok(instant),
                    None if plan.zone_name.is_some() => in_zone(local, &plan.zone),
                    None => Err(Misfit::Zone),
                }
            }
            (Moment::Local(local), None) => in_zone(local, &plan.zone),
        };
        instant.map(Value::Time)
    }
}

fn moment_in(cell: Cell<'_>, style: &TimeStyle) -> Result<Moment, Misfit> {
    match Written::parse_in(cell.text(), style.order) {
        Some(written) => {
            let date = style.order.map_or_else(|| written.only_date(), |order| written.date(order));
            date.and_then(|date| Moment::of(date, written.clock, style.has_ranges))
                .ok_or(Misfit::Time)
        }
        None => {
            let digits = style.counts.and_then(|mark| digits(cell, mark)).ok_or(Misfit::Time)?;
            Moment::counted(&digits, style.unit).ok_or(Misfit::Count)
        }
    }
}

fn bare_date(moment: Moment) -> Result<Date, Misfit> {
    match moment {
        Moment::Local(local) if local == local.start_of_day() => Ok(local.date()),
        _ => Err(Misfit::Time),
    }
}

fn whole<T: TryFrom<i64>>(record: &Record, cell: usize) -> Option<T> {
    let number = digits(record.cell(cell), Decimal::Point)?.value;
    (number.fract() == 0.0).then(|| T::try_from(number as i64).ok())?
}

fn date_of(cells: DayCells, record: &Record) -> Option<Date> {
    let year_in = |cell| whole(record, cell).map(full_year);
    match cells {
        DayCells::Date { cell, order } => {
            bare_date(moment_in(record.cell(cell), &date_style(order)).ok()?).ok()
        }
        DayCells::Calendar { year, month, day } => {
            Date::new(year_in(year)?, whole(record, month)?, whole(record, day)?).ok()
        }
        DayCells::Ordinal { year, day } => Date::new(year_in(year)?, 1, 1)
            .ok()?
            .with()
            .day_of_year(whole(record, day)?)
            .build()
            .ok(),
    }
}

fn date_style(order: Option<DateOrder>) -> TimeStyle {
    TimeStyle {
        order,
        counts: Some(Decimal::Point),
        unit: None,
        clock: None,
        zone_cell: None,
        has_ranges: false,
    }
}

fn clock_of(parts: &Parts, record: &Record) -> Option<Clock> {
    let Some(hour) = parts.hour else { return Some(Clock::at(Time::midnight())) };
    let Some(number) = whole::<u32>(record, hour) else {
        return Clock::parse(record.cell(hour).text());
    };
    let [minute, second] = [parts.minute, parts.second]
        .map(|cell| cell.map_or(Some(0), |cell| whole::<u8>(record, cell)));
    let text = match parts.packed_digits {
        Some(width) => format!("{number:0width$}"),
        None => format!("{number}:{:02}:{:02}", minute?, second?),
    };
    Clock::after_date(&text, false)
}
