//! The patterns of `to_char`. A time's fields are packed into one number, so that the engine can
//! group by that, and only the groups are written out.

use priviot_learn::expression::Part;

const MONTHS: [&str; 13] = [
    "",
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Longer spellings come before their prefixes.
pub const FIELDS: [Field; 14] = [
    Field::new("YYYY", Some(Part::Year), 10_000, Look::Digits(4)),
    Field::new("IYYY", Some(Part::IsoYear), 10_000, Look::Digits(4)),
    Field::new("Month", Some(Part::Month), 13, Look::Name(&MONTHS)),
    Field::new("Mon", Some(Part::Month), 13, Look::ShortName(&MONTHS)),
    Field::new("MM", Some(Part::Month), 13, Look::Digits(2)),
    Field::new("DDD", Some(Part::DayOfYear), 367, Look::Digits(3)),
    Field::new("DD", Some(Part::Day), 32, Look::Digits(2)),
    Field::new("Day", Some(Part::DayOfWeek), 7, Look::Name(&WEEKDAYS)),
    Field::new("Dy", Some(Part::DayOfWeek), 7, Look::ShortName(&WEEKDAYS)),
    Field::new("IW", Some(Part::IsoWeek), 54, Look::Digits(2)),
    Field::new("Q", Some(Part::Quarter), 5, Look::Digits(1)),
    Field::new("HH24", Some(Part::Hour), 24, Look::Digits(2)),
    Field::new("MI", Some(Part::Minute), 60, Look::Digits(2)),
    Field::new("SS", None, 60, Look::Digits(2)),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub spelling: &'static str,
    /// None for the second.
    pub part: Option<Part>,
    /// Its values are below this.
    pub radix: i64,
    look: Look,
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Digits(usize),
    Name(&'static [&'static str]),
    ShortName(&'static [&'static str]),
}

#[derive(Clone, PartialEq)]
enum Piece {
    Text(String),
    Field { field: Field, is_padded: bool },
}

#[derive(Clone, PartialEq)]
pub struct Pattern(Vec<Piece>);

impl Field {
    const fn new(spelling: &'static str, part: Option<Part>, radix: i64, look: Look) -> Self {
        Self { spelling, part, radix, look }
    }

    fn starts(self, text: &str) -> bool {
        let start = text.get(..self.spelling.len()).unwrap_or_default();
        start == self.spelling
            || matches!(self.look, Look::Digits(_)) && start.eq_ignore_ascii_case(self.spelling)
    }

    fn write(self, value: i64, is_padded: bool) -> String {
        let padded = |width| if is_padded { width } else { 0 };
        match self.look {
            Look::Digits(width) => format!("{value:0width$}", width = padded(width)),
            Look::Name(names) => format!("{:width$}", names[value as usize], width = padded(9)),
            Look::ShortName(names) => format!("{:.3}", names[value as usize]),
        }
    }
}

impl Pattern {
    /// None if it has letters that are neither a field nor in double quotes, or too many fields.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut pieces = Vec::new();
        while let Some(next) = text.chars().next() {
            let (rest, is_padded) =
                text.strip_prefix("FM").map_or((text, true), |rest| (rest, false));
            if let Some(field) = FIELDS.into_iter().find(|field| field.starts(rest)) {
                pieces.push(Piece::Field { field, is_padded });
                text = &rest[field.spelling.len()..];
            } else {
                let literal;
                (literal, text) = match next {
                    '"' => text[1..].split_once('"')?,
                    _ if next.is_ascii_alphabetic() && next != 'T' => return None,
                    _ => text.split_at(next.len_utf8()),
                };
                pieces.push(Piece::Text(literal.into()));
            }
        }
        let pattern = Self(pieces);
        let numbers = pattern.fields().map(|field| field.radix as f64).product::<f64>();
        (numbers < (1_u64 << 53) as f64).then_some(pattern)
    }

    /// The first is the highest digit of the packed number.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Field { field, .. } => Some(*field),
            Piece::Text(_) => None,
        })
    }

    pub fn write(&self, mut packed: i64) -> String {
        let piece = |piece: &Piece| match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Field { field, is_padded } => {
                let value = packed.rem_euclid(field.radix);
                packed = packed.div_euclid(field.radix);
                field.write(value, is_padded)
            }
        };
        Vec::from_iter(self.0.iter().rev().map(piece)).into_iter().rev().collect()
    }
}
