//! Times of day, with what follows them: half of the day, a zone, or the end of an interval.

use jiff::{civil::Time, fmt::temporal::DateTimeParser, tz::Offset};

use super::zone;

const MERIDIEMS: [(&str, i8); 6] =
    [("a.m.", 0), ("am", 0), ("a", 0), ("p.m.", 12), ("pm", 12), ("p", 12)];
/// A row that covers an interval bears its start.
const RANGE_MARKS: [&str; 7] = ["to ", "bis ", "- ", "–", "—", "/", "~"];

#[derive(Clone, Debug)]
pub struct Clock {
    pub time: Time,
    /// 24:00, the midnight that ends the day.
    pub next_day: bool,
    pub zone: Zone,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Zone {
    Unstated,
    Offset(Offset),
    /// As in 04:00-05:00. Only the whole column shows which it is.
    OffsetOrEnd(Offset),
    /// Such as CEST or Europe/Berlin.
    Named(String),
}

impl Clock {
    pub fn at(time: Time) -> Self {
        Self { time, next_day: false, zone: Zone::Unstated }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let marks = text.bytes().take(8).filter(|byte| *byte == b'.').count();
        // On their own, 14.30 and 1430 are numbers.
        (text.contains(':') || marks >= 2).then(|| Self::after_date(text, false))?
    }

    /// `is_iso` says that a `T` came before it, so that a dash starts an offset.
    pub fn after_date(text: &str, is_iso: bool) -> Option<Self> {
        // The fast path, for the form that most files have.
        if let [_, _, b':', _, _] | [_, _, b':', _, _, b':', _, _] = text.as_bytes()
            && let Ok(time) = DateTimeParser::new().parse_time(text)
        {
            return Some(Self::at(time));
        }
        let length = text.bytes().take_while(|byte| b"0123456789:.,".contains(byte)).count();
        let (figures, rest) = text.split_at(length);
        let (meridiem, rest) = meridiem(rest.trim_start());
        let next_day = figures.strip_prefix("24").is_some_and(|zeros| {
            zeros.len() >= 2 && zeros.bytes().all(|byte| b"0:.".contains(&byte))
        });
        let mut time =
            if next_day { Time::midnight() } else { time_of(figures, meridiem.is_some())? };
        if let Some(added) = meridiem.filter(|_| time.hour() <= 12) {
            time = time.with().hour(time.hour() % 12 + added).build().ok()?;
        }
        let zone = match zone_after(rest)? {
            Zone::Offset(offset) if !is_iso && figures.len() <= 5 && may_end(time, offset) => {
                Zone::OffsetOrEnd(offset)
            }
            zone => zone,
        };
        Some(Self { time, next_day, zone })
    }

    pub fn may_be_range(&self) -> bool {
        matches!(self.zone, Zone::OffsetOrEnd(_))
    }
}

fn time_of(figures: &str, has_meridiem: bool) -> Option<Time> {
    let hour_digits = figures.bytes().take_while(u8::is_ascii_digit).count();
    let format = match (hour_digits, &figures.as_bytes()[hour_digits..]) {
        (1 | 2, []) if has_meridiem => "%H",
        (1 | 2, [b':', _, _]) => "%H:%M",
        (1 | 2, [b':', _, _, b':', _, _, b',', ..]) => "%H:%M:%S,%f",
        (1 | 2, [b':', _, _, b':', _, _, ..]) => "%H:%M:%S%.f",
        (1 | 2, [b'.', _, _]) => "%H.%M",
        (1 | 2, [b'.', _, _, b'.', _, _, ..]) => "%H.%M.%S%.f",
        (4, []) => "%H%M",
        (6, _) => "%H%M%S%.f",
        _ => return None,
    };
    Time::strptime(format, figures).ok()
}

/// The hours that AM or PM adds, if the text starts with one, and the rest.
fn meridiem(text: &str) -> (Option<i8>, &str) {
    let found = MERIDIEMS.iter().find_map(|(word, added)| {
        let (start, rest) = text.split_at_checked(word.len())?;
        let is_word = start.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_alphabetic);
        is_word.then(|| (Some(*added), rest.trim_start()))
    });
    found.unwrap_or((None, text))
}

fn zone_after(text: &str) -> Option<Zone> {
    if text.is_empty() {
        return Some(Zone::Unstated);
    }
    if let Some(end) = RANGE_MARKS.iter().find_map(|mark| text.strip_prefix(mark)).map(str::trim) {
        // The zone of an interval may stand after its end.
        let last_word =
            end.rsplit_once(' ').map(|(_, word)| word).filter(|word| meridiem(word).0.is_none());
        let zone = last_word.and_then(zone_after).unwrap_or(Zone::Unstated);
        return end.starts_with(|letter: char| letter.is_ascii_digit()).then_some(zone);
    }
    // An offset settles the instant, so what comes after it adds nothing.
    let first_word = text.split([' ', '[', '(', '/']).next().unwrap_or(text);
    if let Some(offset) = zone::offset(text).or_else(|| zone::offset(first_word)) {
        return Some(Zone::Offset(offset));
    }
    let name = text.trim_matches(['[', ']', '(', ')']);
    zone::is_name(name).then(|| Zone::Named(name.into()))
}

/// Whether what reads as an offset is a time of day within the hour after `start`.
fn may_end(start: Time, offset: Offset) -> bool {
    let since_midnight = start.duration_since(Time::midnight()).as_secs();
    let length = (-i64::from(offset.seconds()) - since_midnight).rem_euclid(24 * 3600);
    offset.seconds() <= 0 && (1..=3600).contains(&length)
}
