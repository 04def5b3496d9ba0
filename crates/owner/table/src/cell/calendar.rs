//! Dates in words and figures, before their order and zone are settled. jiff parses each form.

use jiff::{
    civil::{Date, DateTime},
    fmt::{strtime::BrokenDownTime, temporal::Pieces},
};

use super::clock::{Clock, Zone};
use crate::DateOrder;

pub const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// Those with a month's name. A space stands for any amount of space, or none.
const WORDED: [&str; 15] = [
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
    "%d-%B-%Y",
    "%d/%b/%Y",
    "%d. %B %Y",
    "%d.%b.%Y",
    "%d %B, %Y",
    "%d %b, %Y",
    "%b-%d-%Y",
    "%b/%d/%Y",
];
const YEAR_FIRST: [&str; 4] = ["%Y年%m月%d日", "%Y-%b-%d", "%Y/%b/%d", "%Y %b %d"];

#[derive(Clone, Debug)]
pub struct Written {
    day: Day,
    pub clock: Option<Clock>,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Known(Date),
    /// Such as 01/02/2024 or 01-02-03, as each of [`ORDERS`] reads it.
    Figures {
        dmy: Option<Date>,
        mdy: Option<Date>,
        ymd: Option<Date>,
        separator: u8,
    },
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_in(text, None)
    }

    /// A known `order` saves trying the others.
    pub fn parse_in(text: &str, order: Option<DateOrder>) -> Option<Self> {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        match (digits, &text.as_bytes()[digits..]) {
            (4, [separator @ (b'-' | b'/' | b'.'), b'0'..=b'9' | b' ', ..]) => {
                iso(text).or_else(|| {
                    let (date, rest) = date_by(&with_separator(*b"%Y_%m_%d", *separator), text)?;
                    Self::with_clock(Day::Known(date), rest)
                })
            }
            (4, [_, _, _, _, _, ..]) => Self::by_any(&YEAR_FIRST, text),
            (8, [b'T' | b'_' | b' ' | b':', ..]) => Self::by_any(&["%Y%m%d"], text),
            (
                1 | 2,
                [separator @ (b'-' | b'/' | b'.'), b'0'..=b'9', ..]
                | [separator @ b'.', b' ', b'0'..=b'9', ..],
            ) => Self::in_figures(text, *separator, order),
            (0..=2, _) => Self::in_words(text),
            _ => None,
        }
    }

    fn with_clock(day: Day, rest: &str) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self { day, clock: None });
        }
        let clock = rest.strip_prefix(['T', 't', ' ', ',', '_', ':', '\u{a0}'])?.trim_start();
        let clock =
            Clock::after_date(clock.strip_prefix("at ").unwrap_or(clock), rest.starts_with('T'))?;
        Some(Self { day, clock: Some(clock) })
    }

    fn by_any(formats: &[&str], text: &str) -> Option<Self> {
        formats.iter().find_map(|format| {
            let (date, rest) = date_by(format.as_bytes(), text)?;
            Self::with_clock(Day::Known(date), rest)
        })
    }

    fn in_figures(text: &str, separator: u8, only: Option<DateOrder>) -> Option<Self> {
        let mut rest = None;
        let mut read = |order, format| {
            only.is_none_or(|only| only == order).then_some(())?;
            let (date, after) = date_by(&with_separator(format, separator), text)?;
            rest = Some(after);
            Some(date)
        };
        let dmy = read(DateOrder::Dmy, *b"%d_%m_%Y");
        let mdy = read(DateOrder::Mdy, *b"%m_%d_%Y");
        let ymd = read(DateOrder::Ymd, *b"%y_%m_%d");
        // 1.2.10 is a version and 1-2-10 a part number.
        let is_short = text.len() - rest?.len() < "01.02.10".len();
        (separator == b'/' || !is_short).then_some(())?;
        Self::with_clock(Day::Figures { dmy, mdy, ymd, separator }, rest?)
    }

    fn in_words(text: &str) -> Option<Self> {
        let has_figures = text.len() >= 7 && text.bytes().filter(u8::is_ascii_digit).count() >= 3;
        let is_month =
            |word: &str| word.len() >= 3 && BrokenDownTime::parse_prefix("%b", word).is_ok();
        let mut words =
            text.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|word| word.len() >= 3);
        (has_figures && words.by_ref().take(2).any(is_month)).then_some(())?;
        // As C's ctime prints it.
        if let Ok(local) = DateTime::strptime("%a %b %e %H:%M:%S %Y", text) {
            return Some(Self {
                day: Day::Known(local.date()),
                clock: Some(Clock::at(local.time())),
            });
        }
        let weekday =
            ["%A", "%a"].iter().find_map(|name| BrokenDownTime::parse_prefix(name, text).ok());
        let text = text[weekday.map_or(0, |(_, length)| length)..].trim_start_matches([',', ' ']);
        Self::by_any(&WORDED, text).or_else(|| Self::by_any(&WORDED, &without_flourishes(text)))
    }

    pub fn date(&self, order: DateOrder) -> Option<Date> {
        match self.day {
            Day::Known(date) => Some(date),
            Day::Figures { dmy, mdy, ymd, .. } => match order {
                DateOrder::Dmy => dmy,
                DateOrder::Mdy => mdy,
                DateOrder::Ymd => ymd,
            },
        }
    }

    /// Whether anybody writes this shape of date in this order. Only the day comes first with dots.
    pub fn is_customary(&self, order: DateOrder) -> bool {
        match (self.day, order) {
            (Day::Known(_), _) | (_, DateOrder::Dmy) => true,
            (Day::Figures { separator, .. }, DateOrder::Mdy) => {
                separator != b'.' || self.date(DateOrder::Dmy).is_none()
            }
            (Day::Figures { separator, .. }, DateOrder::Ymd) => separator == b'-',
        }
    }

    pub fn has_order(&self) -> bool {
        matches!(self.day, Day::Known(_))
    }

    /// The date, if every customary order that gives one gives the same.
    pub fn only_date(&self) -> Option<Date> {
        let customary = ORDERS.into_iter().filter(|&order| self.is_customary(order));
        let mut dates = customary.filter_map(|order| self.date(order));
        dates.next().filter(|first| dates.all(|other| other == *first))
    }
}

/// The fast path. Without its seconds, a time such as 04:00-05:00 may be a range, and goes the slow way.
fn iso(text: &str) -> Option<Written> {
    let is_likely = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, rest @ ..]
        if matches!(rest, [] | [b'Z'] | [b':', .., b'0'..=b'9' | b'Z']));
    let pieces = is_likely.then(|| Pieces::parse(text).ok())??;
    let zone = pieces.to_numeric_offset().map_or(Zone::Unstated, Zone::Offset);
    Some(Written {
        day: Day::Known(pieces.date()),
        clock: Some(Clock { zone, ..Clock::at(pieces.time()?) }),
    })
}

fn with_separator(format: [u8; 8], separator: u8) -> [u8; 8] {
    format.map(|byte| if byte == b'_' { separator } else { byte })
}

/// The date at the start of the text, and the rest. A year may have two digits, unless it comes first.
fn date_by<'a>(format: &[u8], text: &'a str) -> Option<(Date, &'a str)> {
    let (mut parsed, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let (date, rest) = text.split_at_checked(length)?;
    (!rest.starts_with(|letter: char| letter.is_ascii_digit())).then_some(())?;
    if let Some(year @ ..1000) = parsed.year() {
        let digits = date.bytes().rev().take_while(u8::is_ascii_digit).count();
        (digits == 2 && year >= 0 && format.ends_with(b"Y")).then_some(())?;
        parsed.set_year(Some(full_year(year))).ok()?;
    }
    Some((parsed.to_date().ok()?, rest))
}

/// By the pivot of POSIX.
pub fn full_year(year: i16) -> i16 {
    match year {
        0..69 => year + 2000,
        69..100 => year + 1900,
        _ => year,
    }
}

/// "Sept. 1st" becomes "Sep 1".
fn without_flourishes(text: &str) -> String {
    fn plain(word: &str) -> &str {
        let bare = word.trim_end_matches(',');
        let is_ordinal = |day: &&str| day.parse::<u8>().is_ok();
        let day = ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|end| bare.strip_suffix(end).filter(is_ordinal));
        let month = bare.strip_suffix('.').filter(|month| month.chars().all(char::is_alphabetic));
        match day.or(month).unwrap_or(word) {
            "Sept" => "Sep",
            other => other,
        }
    }
    Vec::from_iter(text.split(' ').map(plain)).join(" ")
}
