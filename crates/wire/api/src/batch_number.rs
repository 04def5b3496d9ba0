//! A batch's number is above that of the last, and no lower than the clock gives. So a store that
//! is put back from a snapshot gives out no number that a follower has seen.

/// The start of 2026.
const START_MS: u64 = 1_767_225_600_000;
const TICK_MS: u64 = 2;
/// Segments have 40 bits for the number, and a clock that is far ahead must not use them up.
const BY_CLOCK_MAX: u64 = (1 << 40) - (1 << 36);

/// The least number of a batch that arrives at this Unix time.
pub fn batch_number_at(time_ms: u64) -> u64 {
    (time_ms.saturating_sub(START_MS) / TICK_MS).min(BY_CLOCK_MAX)
}
