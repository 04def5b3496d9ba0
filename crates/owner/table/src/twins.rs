//! Texts that were probably meant to be one.

use std::collections::HashMap;

use priviot_error::{name_key, shown};
use unicode_normalization::UnicodeNormalization;

/// Two levels that differ only in case, spacing, a full stop or how their letters are encoded.
pub fn near_twins(levels: &[String]) -> Option<(String, String)> {
    let mut seen = HashMap::new();
    levels.iter().find_map(|level| {
        let key = name_key(&level.trim_end_matches('.').nfkc().collect::<String>());
        seen.insert(key, level).map(|twin| (shown(twin), shown(level)))
    })
}
