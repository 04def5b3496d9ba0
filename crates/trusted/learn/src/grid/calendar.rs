//! A grid's numbered periods, with the hour and weekday of each.

use serde::{Deserialize, Serialize};

use crate::clock::{Clock, DAY, FIRST_MONDAY, HOUR};

/// All times are microseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calendar {
    pub every: i64,
    /// A reading counts for the start that is nearest to it, and not for the one before it.
    pub nearest: bool,
    /// Periods of whole days follow it. Others keep their length, so that lags do too.
    pub clock: Clock,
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

    fn grid_offset(&self, time: i64) -> i64 {
        if self.every % DAY == 0 { self.clock.offset(time) } else { self.clock.standard_offset() }
    }

    pub fn period(&self, time: i64) -> i64 {
        let lead = if self.nearest { self.every / 2 } else { 0 };
        time.saturating_add(self.grid_offset(time) + lead - FIRST_MONDAY).div_euclid(self.every)
    }

    /// The time by which a period is known.
    pub fn start(&self, period: i64) -> i64 {
        let local = period.saturating_mul(self.every).saturating_add(FIRST_MONDAY);
        if self.every % DAY == 0 {
            self.clock.first_reaches(local)
        } else {
            local.saturating_sub(self.clock.standard_offset())
        }
    }

    /// The first time that counts for a period.
    pub fn opening(&self, period: i64) -> i64 {
        self.start(period).saturating_sub(if self.nearest { self.every / 2 } else { 0 })
    }

    pub fn level(&self, feature: CalendarFeature, period: i64) -> f64 {
        let start = self.start(period);
        let local = start.saturating_add(self.clock.offset(start) - FIRST_MONDAY);
        match feature {
            CalendarFeature::Hour => (local.rem_euclid(DAY) / HOUR) as f64,
            CalendarFeature::Weekday => local.div_euclid(DAY).rem_euclid(7) as f64,
        }
    }
}
