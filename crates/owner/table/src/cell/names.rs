//! What the name of a column says about it.

use super::words::{self, is_among};
use crate::DateOrder;

/// Whether one of the words of a name such as "createdAt" or "unix_time" is among `words`.
fn mentions(name: &str, words: &str) -> bool {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for letter in name.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphabetic())
        .any(|own| words.split(' ').any(|word| word == own))
}

/// Whether the name's letters, up to any bracket, spell one of `words`.
pub fn spells(name: &str, words: &str) -> bool {
    let start = name.split(['(', '[']).next().unwrap_or(name);
    let letters =
        String::from_iter(start.chars().filter(|letter| letter.is_alphabetic())).to_lowercase();
    words.split(' ').any(|word| word == letters)
}

pub fn names_a_date(name: &str) -> bool {
    mentions(name, "date datetime timestamp datum fecha zeitstempel yyyymmdd")
}

pub fn names_a_time(name: &str) -> bool {
    const WORDS: &str = "time ts epoch unix unixtime utc created updated changed received hour zeit uhrzeit \
        heure horodate hora ora tijd tijdstip tid klokkeslett aika godzina czas čas saat время 时间 時刻";
    names_a_date(name) || mentions(name, WORDS) || name == "t" || name.ends_with("_at")
}

/// Such as "From", above the times of day at which intervals begin.
pub fn names_a_start_or_end(name: &str) -> bool {
    mentions(
        name,
        "start from begin end to until von beginn bis ende van tot début fin desde hasta dalle fra från",
    )
}

/// Such as "wind_dir" or "heading". `has_degrees` says that its unit is the degree.
pub fn names_a_direction(name: &str, has_degrees: bool) -> bool {
    const WORDS: &str =
        "bearing heading azimuth wd wdir winddir winddirection windrichtung windrichting drct";
    let is_qualified = has_degrees || mentions(name, "wind gust vent viento vento");
    mentions(name, WORDS)
        || is_qualified && mentions(name, "dir direction deg course richtung dirección direzione")
}

pub fn names_a_zone(name: &str) -> bool {
    spells(name, "tz tzcd timezone zeitzone utcoffset")
}

pub fn names_a_unit(name: &str) -> bool {
    spells(
        name,
        "unit units uom unitofmeasure unitofmeasurement einheit eenheid unité unidad unità enhet jednostka",
    )
}

/// Of a long table's column that holds the values of all quantities.
pub fn names_a_value(name: &str) -> bool {
    spells(name, "value val v y state reading wert messwert waarde valeur valor valore")
}

/// Of a long table's column that says which quantity a row has.
pub fn names_a_quantity(name: &str) -> bool {
    const WORDS: &str = "entityid statisticid field quantity parameter variable metric measurement \
        property datapoint key name sensor channel tag item topic";
    spells(name, WORDS)
}

/// The order in a heading such as "Date (MM/DD/YYYY)".
pub fn date_order_in(heading: &str) -> Option<DateOrder> {
    let letters =
        String::from_iter(heading.chars().filter(char::is_ascii_alphabetic)).to_lowercase();
    let orders =
        [("ddmmyy", DateOrder::Dmy), ("mmddyy", DateOrder::Mdy), ("yymmdd", DateOrder::Ymd)];
    orders.into_iter().find(|(pattern, _)| letters.contains(pattern)).map(|(_, order)| order)
}

/// The unit in a name such as "Torque [Nm]", "temp (°C)", "Energie in kWh" or "Temp, °C (S/N 1)".
/// `has_phases` says that the file has columns such as "Current (B)".
pub fn unit_in(name: &str, has_phases: bool) -> Option<&str> {
    const NOT_IN_AMPERES_OR_DEGREES: &str = "voltage power energy phase factor frequency channel";
    let square = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    let square = square.filter(|(_, unit)| unit.chars().any(|letter| !letter.is_ascii_digit()));
    let round = name.strip_suffix([')', '）']).and_then(|rest| rest.rsplit_once(['(', '（']));
    let is_phase = |text: &str| {
        is_among(text, &["A", "B", "C"])
            && (has_phases || mentions(name, NOT_IN_AMPERES_OR_DEGREES))
    };
    let Some((start, enclosed)) = square.or(round) else { return unit_after_words(name, false) };
    let enclosed = enclosed.trim();
    if !is_phase(enclosed) && (square.is_some() || words::is_unit(enclosed)) {
        return Some(enclosed);
    }
    let start = start.trim_end();
    let inner = start.ends_with([')', ']']).then(|| unit_in(start, false)).flatten();
    inner.or_else(|| unit_after_words(start, is_phase(enclosed)))
}

/// A last word such as "A" may be a label, so it counts only after a comma or "in", or before a phase.
fn unit_after_words(name: &str, is_before_phase: bool) -> Option<&str> {
    let (start, last) = name.rsplit_once(' ')?;
    let is_set_apart = is_before_phase || start.ends_with(',') || start.ends_with(" in");
    let is_label = is_among(last, &["A", "C"]) && !is_before_phase;
    (is_set_apart && !is_label && words::unit(last).is_some()).then_some(last)
}
