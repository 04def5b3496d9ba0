//! Periods and local time. An enclave has no database of zones, so the owner sends the offsets.

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3_600 * SECOND;
const DAY: i64 = 24 * HOUR;
const FIRST_MONDAY: i64 = 4 * DAY;

/// All times are microseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calendar {
    pub every: i64,
    /// A reading counts for the start that is nearest to it, and not for the one before it.
    pub nearest: bool,
    /// Periods of whole days follow the local clock. Others keep their length, on a clock this many
    /// seconds ahead of UTC.
    pub standard_offset: i32,
    /// From each time on, in order, the local clock is this many seconds ahead of UTC.
    pub offsets: Vec<(i64, i32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CalendarFeature {
    Hour,
    Weekday,
}

impl CalendarFeature {
    pub fn levels(self) -> Vec<String> {
        match self {
            Self::Hour => (0..24).map(|hour| format!("{hour:02}")).collect(),
            Self::Weekday => ["1-mon", "2-tue", "3-wed", "4-thu", "5-fri", "6-sat", "7-sun"]
                .map(String::from)
                .into(),
        }
    }
}

impl Calendar {
    pub const EVERY: std::ops::RangeInclusive<i64> = 1_000..=366 * DAY;

    pub fn is_sound(&self) -> bool {
        Self::EVERY.contains(&self.every)
    }

    fn local_offset(&self, time: i64) -> i64 {
        let past = &self.offsets[..self.offsets.partition_point(|(from, _)| *from <= time)];
        i64::from(past.last().map_or(self.standard_offset, |(_, offset)| *offset)) * SECOND
    }

    fn grid_offset(&self, time: i64) -> i64 {
        if self.every % DAY == 0 {
            self.local_offset(time)
        } else {
            i64::from(self.standard_offset) * SECOND
        }
    }

    pub fn period(&self, time: i64) -> i64 {
        let lead = if self.nearest { self.every / 2 } else { 0 };
        time.saturating_add(self.grid_offset(time) + lead - FIRST_MONDAY).div_euclid(self.every)
    }

    /// The time by which a period is known.
    pub fn start(&self, period: i64) -> i64 {
        let local = period.saturating_mul(self.every).saturating_add(FIRST_MONDAY);
        // Clocks that change at midnight skip it, or show it twice. The day starts when they first reach it.
        let [before, after] = [-DAY, DAY]
            .map(|step| local.saturating_sub(self.grid_offset(local.saturating_add(step))));
        let early = before.min(after);
        if early.saturating_add(self.grid_offset(early)) >= local {
            early
        } else {
            before.max(after)
        }
    }

    /// The first time that counts for a period.
    pub fn opening(&self, period: i64) -> i64 {
        self.start(period).saturating_sub(if self.nearest { self.every / 2 } else { 0 })
    }

    pub fn level(&self, feature: CalendarFeature, period: i64) -> f64 {
        let start = self.start(period);
        let local = start.saturating_add(self.local_offset(start) - FIRST_MONDAY);
        match feature {
            CalendarFeature::Hour => (local.rem_euclid(DAY) / HOUR) as f64,
            CalendarFeature::Weekday => local.div_euclid(DAY).rem_euclid(7) as f64,
        }
    }
}
