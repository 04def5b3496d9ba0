//! Time zones as files name them.

use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::temporal::DateTimeParser,
    tz::{Offset, TimeZone},
};
use priviot_error::{Code, Result, shown};

/// Those with one meaning: each with its offset in minutes, and a zone that uses it. CST, IST and
/// BST have several, so only a `--timezone` that uses them gives them one.
const ABBREVIATIONS: [(&str, i32, &str); 27] = [
    ("WET", 0, "Europe/Lisbon"),
    ("WEST", 60, "Europe/Lisbon"),
    ("CET", 60, "Europe/Berlin"),
    ("CEST", 120, "Europe/Berlin"),
    ("MEZ", 60, "Europe/Berlin"),
    ("MESZ", 120, "Europe/Berlin"),
    ("EET", 120, "Europe/Helsinki"),
    ("EEST", 180, "Europe/Helsinki"),
    ("MSK", 180, "Europe/Moscow"),
    ("SAST", 120, "Africa/Johannesburg"),
    ("EST", -300, "America/New_York"),
    ("EDT", -240, "America/New_York"),
    ("MST", -420, "America/Denver"),
    ("MDT", -360, "America/Denver"),
    ("PST", -480, "America/Los_Angeles"),
    ("PDT", -420, "America/Los_Angeles"),
    ("AKST", -540, "America/Anchorage"),
    ("AKDT", -480, "America/Anchorage"),
    ("HST", -600, "Pacific/Honolulu"),
    ("JST", 540, "Asia/Tokyo"),
    ("KST", 540, "Asia/Seoul"),
    ("AWST", 480, "Australia/Perth"),
    ("ACST", 570, "Australia/Adelaide"),
    ("AEST", 600, "Australia/Sydney"),
    ("AEDT", 660, "Australia/Sydney"),
    ("NZST", 720, "Pacific/Auckland"),
    ("NZDT", 780, "Pacific/Auckland"),
];
const SHARED_ABBREVIATIONS: [&str; 6] = ["CST", "CDT", "IST", "BST", "AST", "ADT"];

/// What a heading says of its column's times.
#[derive(Clone, Debug)]
pub enum Stated {
    Zone(TimeZone),
    /// Some write CET for all of the year, and others mean it.
    Abbreviation(String),
}

pub fn parse_zone(name: Option<&str>) -> Result<TimeZone> {
    let Some(name) = name.map(str::trim) else { return Ok(TimeZone::UTC) };
    offset(name).map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok()).ok_or_else(|| {
        Code::Usage.error(
            format!("there is no time zone named {}", shown(name)),
            "give a name such as Europe/Berlin or UTC, or an offset such as +02:00",
        )
    })
}

/// Such as Z, +02:00, -0500 or UTC-5.
pub fn offset(text: &str) -> Option<Offset> {
    let after_utc = ["z", "utc", "gmt"].iter().find_map(|word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then(|| rest.trim_start())
    });
    if after_utc == Some("") {
        return Some(Offset::UTC);
    }
    let signed = after_utc.unwrap_or(text);
    let digits = signed.strip_prefix(['+', '-', '−'])?;
    let sign = if signed.starts_with('+') { '+' } else { '-' };
    let padding = if digits.split(':').next()?.len() == 1 { "0" } else { "" };
    let zone = DateTimeParser::new().parse_time_zone(format!("{sign}{padding}{digits}")).ok()?;
    zone.to_fixed_offset().ok()
}

/// Whether the text has the shape of an abbreviation, or is a name such as Europe/Berlin.
pub fn is_name(text: &str) -> bool {
    (3..=5).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_uppercase())
        || named(text).is_some()
}

/// The zone of a name such as Europe/Berlin, or of a pair such as CET/CEST.
pub fn named(text: &str) -> Option<TimeZone> {
    let (first, _) = text.split_once('/')?;
    TimeZone::get(known(first).map_or(text, |(_, zone)| zone)).ok()
}

fn known(abbreviation: &str) -> Option<(Offset, &'static str)> {
    let (_, minutes, zone) = ABBREVIATIONS.iter().find(|(name, ..)| *name == abbreviation)?;
    Some((Offset::from_seconds(minutes * 60).ok()?, zone))
}

/// The instant of a time that bears an abbreviation. The user's zone says first what that means.
pub fn instant_by_abbreviation(local: DateTime, name: &str, zone: &TimeZone) -> Option<Timestamp> {
    let candidates = zone.to_ambiguous_timestamp(local);
    let mut candidates = [candidates.earlier(), candidates.later()].into_iter().flatten();
    let own = candidates.find(|instant| zone.to_offset_info(*instant).abbreviation() == name);
    own.or_else(|| known(name)?.0.to_timestamp(local).ok())
}

/// The same for an abbreviation in a heading, unless summer time leaves it open what that means.
pub fn instant_in_season(local: DateTime, name: &str) -> Option<Timestamp> {
    let (offset, zone) = known(name)?;
    let instant = offset.to_timestamp(local).ok()?;
    (TimeZone::get(zone).ok()?.to_offset(instant) == offset).then_some(instant)
}

/// In a heading such as "Date Time, GMT-05:00", "time_utc" or "Zeit (Europe/Berlin)".
pub fn stated_in(heading: &str) -> Option<Stated> {
    let joined = heading.replace(" +", "+").replace(" -", "-");
    let words = || joined.split([' ', ',', ';', '(', ')', '[', ']', '=']);
    let parts = || words().flat_map(|word| word.split(['_', '.', '/']));
    let is_offset = |part: &&str| part.len() >= 3;
    let zone = words()
        .find_map(named)
        .or_else(|| parts().filter(is_offset).find_map(offset).map(TimeZone::fixed));
    let is_abbreviation =
        |part: &&str| known(part).is_some() || SHARED_ABBREVIATIONS.contains(part);
    zone.map(Stated::Zone)
        .or_else(|| Some(Stated::Abbreviation(parts().find(is_abbreviation)?.into())))
}
