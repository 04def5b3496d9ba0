//! Finds what tests need and the repository lacks: published reference data, and a PostgreSQL.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// The path of `relative` under `PRIVIOT_TEST_DATA`, or `None` after saying that the test skips.
///
/// # Panics
/// When the data is absent under `CI=true`.
pub fn reference(relative: &str) -> Option<PathBuf> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let root = env::var_os("PRIVIOT_TEST_DATA").unwrap_or_else(|| "../shared/data".into());
    let path = repository.join(root).join(relative);
    if path.exists() {
        return Some(path);
    }
    assert!(env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
    // `eprintln!` would be captured by the test runner, and the skip would go unseen.
    let _ = writeln!(io::stderr(), "skipped: PRIVIOT_TEST_DATA has no {relative}");
    None
}

/// The URL of a new, empty store in the database at `PRIVIOT_TEST_POSTGRES`, if that is set.
/// `scripts/checks/postgres` sets it.
pub fn postgres() -> Option<String> {
    let url = env::var("PRIVIOT_TEST_POSTGRES").ok()?;
    let separator = if url.contains('?') { '&' } else { '?' };
    Some(format!("{url}{separator}schema=test_{:x}", RandomState::new().hash_one(0)))
}
