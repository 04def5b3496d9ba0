//! Numbers and messages as people read them.

fn grouped(decimal: &str) -> String {
    let (sign, digits) = decimal.split_at(usize::from(decimal.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups = Vec::from_iter(whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{sign}{}{fraction}", groups.join(","))
}

/// With its thousands apart.
pub fn count(number: u64) -> String {
    grouped(&number.to_string())
}

/// `noun` must take an s.
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// To twelve digits, since the rest are rounding.
pub fn number(value: f64) -> String {
    // A sensor that sends an f32 meant its shortest decimal.
    let is_single = f64::from(value as f32) == value && value.abs() < 1e4;
    let digits = if is_single { (value as f32).to_string() } else { format!("{value:.11e}") };
    let rounded = digits.parse().unwrap_or(value) + 0.0;
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) {
        grouped(&rounded.to_string())
    } else {
        format!("{rounded:e}")
    }
}

/// Rounded to the place of the first digit of `resolution`.
pub fn number_to(value: f64, resolution: f64) -> String {
    let place = 10_f64.powf(resolution.log10().floor());
    let rounded = (value / place).round() * place;
    number(if rounded.is_finite() { rounded } else { value })
}

pub fn ago(seconds: f64) -> String {
    if seconds < 2.0 { "just now".into() } else { format!("{} ago", priviot_model::age(seconds)) }
}

pub fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.0005 => "<0.1%".into(),
        _ => format!("{}%", number_to(100.0 * share, 0.1)),
    }
}

/// The engine's warnings come home as JSON, in which a setting is spelt as its flag. This gives
/// each that has a `label` by that.
pub fn without_flags(text: &str, label: impl Fn(&str) -> Option<String>) -> String {
    let word = |word: &str| {
        let flag = word.trim_end_matches([' ', ',', ';', '.']);
        match flag.strip_prefix("--").and_then(&label) {
            Some(label) => format!("“{label}”{}", &word[flag.len()..]),
            None => word.into(),
        }
    };
    text.split_inclusive(' ').map(word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_the_digits_that_tell_them_apart() {
        let shown =
            [123_456_500.0, -1234.5, 0.1 + 0.2, f64::from(21.3_f32), -0.0, 2.5e-9].map(number);
        assert_eq!(shown, ["123,456,500", "-1,234.5", "0.3", "21.3", "0", "2.5e-9"]);
        assert_eq!([0, 1, 1_000].map(|own| plural(own, "row")), ["0 rows", "1 row", "1,000 rows"]);
    }
}
