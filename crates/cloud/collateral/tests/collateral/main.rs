mod files;
mod kds;
mod mock;
mod pccs;

use std::fmt::Debug;

use priviot_collateral::{Endpoints, Fetcher};
use priviot_error::{Code, Result};
use tempfile::TempDir;

/// In the year 2027.
const NOW: u64 = 1_800_000_000;

fn fetcher(endpoints: &Endpoints) -> (Fetcher, TempDir) {
    let cache = TempDir::new().unwrap();
    (Fetcher::new(endpoints, cache.path()).unwrap(), cache)
}

#[track_caller]
fn assert_unavailable<T: Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.expect_err(cause);
    assert!(error.code == Code::Unavailable && error.cause.contains(cause), "{error:?}");
}
