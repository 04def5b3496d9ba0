use std::time::Duration;

/// Waits that double up to half a minute, spread so that clients do not return together.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn pause(&mut self) -> Duration {
        let longest = Duration::from_millis(250 << self.failures.min(7));
        self.failures = self.failures.saturating_add(1);
        let spread = fastrand::u8(..);
        longest.mul_f64(0.5 + f64::from(spread) / 512.0)
    }
}
