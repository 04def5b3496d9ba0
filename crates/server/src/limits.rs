//! How much one ingest token may send. A token that lives on a gateway is the likeliest to be stolen.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

const WINDOW: Duration = Duration::from_secs(60);
/// A small request costs a sync all the same.
const REQUEST_BYTES_MIN: u64 = 4 << 10;

#[derive(Clone, Copy, Debug)]
pub struct TokenLimits {
    pub bytes_per_minute: u64,
    pub bytes_in_all: u64,
}

impl TokenLimits {
    pub const NONE: Self = Self { bytes_per_minute: u64::MAX, bytes_in_all: u64::MAX };
}

/// What each token has sent in this minute.
pub struct Meter(Mutex<(Instant, HashMap<Option<i64>, u64>)>);

impl Meter {
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new((now, HashMap::new())))
    }

    /// Counts the request, or says how long to wait. The last one may pass the limit, so that no
    /// batch is too large for ever.
    pub fn admit(
        &self,
        token: Option<i64>,
        bytes: u64,
        limit: u64,
        now: Instant,
    ) -> Result<(), Duration> {
        let (start, sent) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if now - *start >= WINDOW {
            *start = now;
            sent.clear();
        }
        let sent = sent.entry(token).or_default();
        if *sent >= limit {
            return Err(WINDOW - (now - *start));
        }
        *sent += bytes.max(REQUEST_BYTES_MIN);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_waits_for_the_next_minute_and_others_do_not() {
        let start = Instant::now();
        let meter = Meter::new(start);
        let admit = |token, seconds| {
            meter.admit(Some(token), 1, 5_000, start + Duration::from_secs(seconds))
        };
        assert_eq!([admit(1, 0), admit(1, 1)], [Ok(()); 2]);
        assert_eq!(admit(1, 20), Err(Duration::from_secs(40)));
        assert_eq!([admit(2, 21), admit(1, 60)], [Ok(()); 2]);
    }
}
