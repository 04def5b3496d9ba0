//! What each party misses of its own frames, on its way to the job's recipients.

use priviot_engine::joint::{Shortfall, Terms};
use priviot_error::{Doubt, Warning};
use priviot_model::Frames;

/// Another party's words are shown, so they are bounded.
const CODES_MAX: usize = 20;
const CODE_BYTES_MAX: usize = 40;

pub fn of(frames: &Frames, doubts: &[Warning]) -> Shortfall {
    Shortfall {
        warnings: doubts.iter().map(|warning| warning.code.to_string()).collect(),
        unreached: frames.unreached,
        revoked: frames.revoked,
        erased: frames.erased,
        empty_epochs: frames.empty_epochs,
        early_ends: frames.early_ends,
    }
}

/// With nothing but the sums of the parties' counts.
pub fn frames(shortfalls: &[Shortfall]) -> Frames {
    let sum =
        |count: fn(&Shortfall) -> u64| shortfalls.iter().map(count).fold(0, u64::saturating_add);
    Frames {
        unreached: sum(|own| own.unreached),
        revoked: sum(|own| own.revoked),
        erased: sum(|own| own.erased),
        empty_epochs: sum(|own| own.empty_epochs),
        early_ends: sum(|own| own.early_ends),
        ..Frames::default()
    }
}

pub fn warnings(terms: &Terms, shortfalls: &[Shortfall]) -> Vec<Warning> {
    let Some(dataset) = terms.work.dataset() else { return Vec::new() };
    let is_code = |code: &&str| {
        code.len() <= CODE_BYTES_MAX && code.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    };
    let warning = |(role, own): (&u16, &Shortfall)| {
        let codes = own.warnings.iter().map(String::as_str).filter(is_code).take(CODES_MAX);
        let codes = Vec::from_iter(codes.map(|code| match code {
            "silent_device" => "silent_device (a device has no frame at all)",
            code => code,
        }));
        let name = terms.name(*role);
        let message = format!("when it joined, {name:?} was warned of: {}", codes.join(", "));
        (!codes.is_empty()).then(|| Doubt::OwnerWasWarned.warning(message))
    };
    dataset.owners.iter().zip(shortfalls).filter_map(warning).collect()
}
