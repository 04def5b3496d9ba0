//! Finds what tests need and the repository lacks: published reference data, and a PostgreSQL.

use std::{
    env,
    hash::{BuildHasher, RandomState},
    ops::Range,
    path::{Path, PathBuf},
};

pub use priviot_testdata_macros::needs_data;

/// The folder that `PRIVIOT_TEST_DATA` names, which may be absent.
pub fn data_folder() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    repository.join(env::var_os("PRIVIOT_TEST_DATA").unwrap_or_else(|| "../shared/data".into()))
}

/// A file or folder of the published data, for a test that is marked [`needs_data`].
#[track_caller]
pub fn reference(relative: &str) -> PathBuf {
    let path = data_folder().join(relative);
    assert!(path.exists(), "{} is missing; set PRIVIOT_TEST_DATA", path.display());
    path
}

/// The URL of a new, empty store in the database at `PRIVIOT_TEST_POSTGRES`, for a test that is
/// marked `#[ignore]`. `scripts/checks/postgres` sets the variable and runs such tests.
#[track_caller]
pub fn postgres() -> String {
    postgres_if_set().expect("PRIVIOT_TEST_POSTGRES is set")
}

/// The same, for a test that otherwise runs on SQLite.
pub fn postgres_if_set() -> Option<String> {
    let url = env::var("PRIVIOT_TEST_POSTGRES").ok()?;
    let separator = if url.contains('?') { '&' } else { '?' };
    Some(format!("{url}{separator}schema=test_{:x}", RandomState::new().hash_one(0)))
}

/// The seeds that `PRIVIOT_TEST_SEEDS` names, such as `0..1000`, or else the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("PRIVIOT_TEST_SEEDS") else { return usual };
    let parse = |(first, end): (&str, &str)| Some(first.parse().ok()?..end.parse().ok()?);
    text.split_once("..").and_then(parse).expect("PRIVIOT_TEST_SEEDS is FIRST..END")
}
