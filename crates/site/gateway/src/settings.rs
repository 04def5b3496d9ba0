//! What the sections of the gateway's file share.

use std::path::Path;

use priviot_error::Result;
use zeroize::Zeroizing;

const SECRET_BYTES_MAX: u64 = 16 << 10;

pub fn number<const N: u64>() -> u64 {
    N
}

pub fn yes() -> bool {
    true
}

/// The complaint of the first rule that is broken.
pub fn first_broken<const N: usize>(rules: [(bool, &'static str); N]) -> Option<&'static str> {
    rules.into_iter().find_map(|(is_broken, complaint)| is_broken.then_some(complaint))
}

/// The file's text, without the line break at its end.
pub fn secret(path: &Path) -> Result<Zeroizing<String>> {
    let bytes = priviot_files::read(path, SECRET_BYTES_MAX)?;
    Ok(Zeroizing::new(priviot_text::decode(&bytes).trim_end_matches(['\r', '\n']).into()))
}
