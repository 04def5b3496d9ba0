//! Words with a meaning of their own in a table.

pub fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

const TRUTHS: [&str; 5] = ["true", "yes", "on", "wahr", "vrai"];
const FALSEHOODS: [&str; 5] = ["false", "no", "off", "falsch", "faux"];

/// Spellings that mean "missing" even among labels.
pub fn is_missing_label(text: &str) -> bool {
    matches!(text, "" | "?" | "NA" | "NaN" | "nan" | "\\N" | "<NA>")
        || is_among(text, &["n/a", "null"])
        || text.starts_with('#') && is_among(text, &SPREADSHEET_ERRORS)
}

const SPREADSHEET_ERRORS: [&str; 9] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"];

/// Spellings that mean "missing" among numbers, times and booleans. "None" and "-" are fine labels.
pub fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 16] = [
        "na",
        "nan",
        "-nan",
        "nat",
        "none",
        "nil",
        "n.a.",
        "missing",
        "unknown",
        "unavailable",
        "undefined",
        "-",
        "--",
        "---",
        "–",
        "—",
    ];
    is_missing_label(text) || text == "." || is_among(text, &WORDS)
}

pub fn boolean(text: &str) -> Option<bool> {
    choose(text, &TRUTHS, &FALSEHOODS)
}

/// Which pair of spellings a boolean is from.
pub fn boolean_pair(text: &str) -> Option<usize> {
    TRUTHS.into_iter().zip(FALSEHOODS).position(|pair| is_among(text, &<[_; 2]>::from(pair)))
}

/// Also the spellings that are booleans only where one is expected.
pub fn expected_boolean(text: &str) -> Option<bool> {
    boolean(text).or_else(|| choose(text, &["1", "1.0", "t", "y"], &["0", "0.0", "f", "n"]))
}

fn choose(text: &str, yes: &[&str], no: &[&str]) -> Option<bool> {
    if is_among(text, yes) { Some(true) } else { is_among(text, no).then_some(false) }
}

/// Whether a line starts as a comment or a Markdown fence does.
pub fn starts_as_comment(text: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| text.starts_with(start))
}

pub fn is_total(text: &str) -> bool {
    const WORDS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];
    is_among(text.trim_end_matches(':'), &WORDS)
}

/// Whether a spreadsheet would run the text, after any apostrophes that escape it.
pub fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    !matches!(text, "+" | "-")
        && (text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(signs))
}

/// Undoes the escape that `Writer` puts before a formula.
pub fn unescape_formula(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

const UNITS: &str = "% %RH ‰ ° °C °F ºC ℃ ℉ C F K degC degF Cel deg Pa hPa kPa MPa bar mbar psi \
    mmHg inHg V mV kV A mA uA µA Ah mAh W mW kW MW GW Wh kWh MWh GWh VA kVA J kJ Ω ohm Hz kHz MHz rpm \
    Nm N kN g mg kg t lb lbs m mm cm km µm um ft in mi m2 m² m3 m³ l L ml mL m/s km/h mph m/s2 \
    m/s² l/min L/min m3/h m³/h W/m2 W/m² ug/m3 µg/m3 µg/m³ μg/m³ mg/m3 mg/m³ mg/L mg/l ppm ppb \
    lx lux dB dBm dBA s sec ms us µs min h kB KB MB GB $ € £ ¥ ₹ USD EUR GBP JPY CNY CHF";

/// The known unit that `text` spells. Case counts: 5G is not a weight.
pub fn unit(text: &str) -> Option<&'static str> {
    static KNOWN: std::sync::LazyLock<std::collections::HashSet<&str>> =
        std::sync::LazyLock::new(|| UNITS.split(' ').collect());
    KNOWN.get(text).copied()
}

/// As `unit`, for headers, where case counts only in a single letter.
pub fn is_unit(text: &str) -> bool {
    UNITS.split(' ').any(|unit| unit == text || unit.len() > 1 && unit.eq_ignore_ascii_case(text))
}
