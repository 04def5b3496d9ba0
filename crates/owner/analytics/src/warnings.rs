//! The warnings of a result that takes several jobs.

use priviot_error::Warning;

/// Jobs over the same frames warn of the same things, and once is enough.
pub fn add_new_warnings(known: &mut Vec<Warning>, further: impl IntoIterator<Item = Warning>) {
    for warning in further {
        if !known.contains(&warning) {
            known.push(warning);
        }
    }
}
