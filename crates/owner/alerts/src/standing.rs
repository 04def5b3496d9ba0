//! Whether one alert fires for one device.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Bad,
    /// Within the hysteresis: not bad enough to fire, and not good enough to recover.
    Between,
    Good,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub is_firing: bool,
    /// Set while it is bad, but not yet for long enough.
    bad_since: Option<Timestamp>,
}

impl Standing {
    /// A verdict holds until the next one. Each of these returns the firings and recoveries that it
    /// brings about, as whether the alert fires from then on.
    pub fn judge(&mut self, verdict: Verdict, time: Timestamp, for_seconds: f64) -> Option<bool> {
        match verdict {
            Verdict::Bad if self.is_firing => None,
            Verdict::Bad => {
                self.bad_since = Some(self.bad_since.map_or(time, |since| since.min(time)));
                self.wait_until(time, for_seconds)
            }
            Verdict::Between | Verdict::Good => {
                self.bad_since = None;
                let recovers = self.is_firing && verdict == Verdict::Good;
                self.is_firing &= !recovers;
                recovers.then_some(false)
            }
        }
    }

    pub fn wait_until(&mut self, time: Timestamp, for_seconds: f64) -> Option<bool> {
        self.bad_since.take_if(|since| time.duration_since(*since).as_secs_f64() >= for_seconds)?;
        self.is_firing = true;
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn it_fires_once_after_its_duration_and_recovers_only_when_all_is_good() {
        let mut standing = Standing::default();
        let at = |second| Timestamp::from_second(second).unwrap();
        let verdicts = [Bad, Bad, Between, Bad, Bad, Bad, Bad, Between, Bad, Good, Good, Bad];
        let changes = (0..).zip(verdicts).filter_map(|(second, verdict)| {
            Some((second, standing.judge(verdict, at(second), 2.0)?))
        });
        assert_eq!(Vec::from_iter(changes), [(5, true), (9, false)]);
        assert_eq!(
            [12, 13, 14].map(|second| standing.wait_until(at(second), 2.0)),
            [None, Some(true), None]
        );
    }
}
