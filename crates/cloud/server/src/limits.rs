//! How much one token may send. One that lives on a gateway is the likeliest to be stolen, and so
//! gets the least.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use priviot_api::Scope;

const WINDOW: Duration = Duration::from_secs(60);
/// A small request costs a sync all the same.
const INGEST_REQUEST_BYTES_MIN: u64 = 4 << 10;
/// At the default rates, both kinds of token may make as many requests.
const OWNER_REQUEST_BYTES_MIN: u64 = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct TokenLimits {
    pub ingest_bytes_per_minute: u64,
    pub ingest_bytes_in_all: u64,
    /// Also for a member's token, and for the invite's.
    pub owner_bytes_per_minute: u64,
}

/// What one request takes of its token's rate.
pub struct Charge {
    pub bytes: u64,
    pub bytes_per_minute: u64,
    /// Sets that rate.
    pub flag: &'static str,
}

impl TokenLimits {
    pub const NONE: Self = Self {
        ingest_bytes_per_minute: u64::MAX,
        ingest_bytes_in_all: u64::MAX,
        owner_bytes_per_minute: u64::MAX,
    };

    pub(crate) fn charge(&self, scope: Scope, body_bytes: usize) -> Charge {
        let (bytes_min, bytes_per_minute, flag) = match scope {
            Scope::Ingest => {
                (INGEST_REQUEST_BYTES_MIN, self.ingest_bytes_per_minute, "--token-rate")
            }
            _ => (OWNER_REQUEST_BYTES_MIN, self.owner_bytes_per_minute, "--owner-rate"),
        };
        Charge { bytes: bytes_min.max(body_bytes as u64), bytes_per_minute, flag }
    }
}

pub struct Meter(Mutex<Minute>);

struct Minute {
    start: Instant,
    /// What each token has sent in it. The invite's has no id.
    sent: HashMap<Option<i64>, u64>,
}

impl Meter {
    pub fn new(now: Instant) -> Self {
        Self(Mutex::new(Minute { start: now, sent: HashMap::new() }))
    }

    /// Counts the request, or says how long to wait. The last one may pass the limit, so that no
    /// batch is too large for ever.
    pub fn admit(&self, token: Option<i64>, charge: &Charge, now: Instant) -> Result<(), Duration> {
        let Minute { start, sent } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if now - *start >= WINDOW {
            *start = now;
            sent.clear();
        }
        let sent = sent.entry(token).or_default();
        if *sent >= charge.bytes_per_minute {
            return Err(WINDOW - (now - *start));
        }
        *sent += charge.bytes;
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
        let limits = TokenLimits { ingest_bytes_per_minute: 5_000, ..TokenLimits::NONE };
        let charge = limits.charge(Scope::Ingest, 1);
        let admit = |token, seconds| {
            meter.admit(Some(token), &charge, start + Duration::from_secs(seconds))
        };
        assert_eq!([admit(1, 0), admit(1, 1)], [Ok(()); 2]);
        assert_eq!(admit(1, 20), Err(Duration::from_secs(40)));
        assert_eq!([admit(2, 21), admit(1, 60)], [Ok(()); 2]);
    }
}
