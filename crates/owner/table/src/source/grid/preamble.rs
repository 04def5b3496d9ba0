//! What the lines above a table say about it.

use crate::{cell::zone, record::Record};

const ZONE_LABELS: [&str; 5] = ["timezone", "time zone", "time_zone", "zeitzone", "utc offset"];

/// A zone that stands after its label, in the next cell, or in the cell below.
pub fn zone(rows: &[Record]) -> Option<String> {
    for (index, row) in rows.iter().enumerate() {
        for (column, cell) in row.cells().enumerate() {
            let lowercase = cell.text().to_ascii_lowercase();
            let Some(end) =
                ZONE_LABELS.iter().find_map(|label| Some(lowercase.find(label)? + label.len()))
            else {
                continue;
            };
            let below = rows.get(index + 1).map_or("", |below| below.cell(column).text());
            let places = [&cell.text()[end..], row.cell(column + 1).text(), below];
            if let Some(found) = places.into_iter().find_map(zone_in) {
                return Some(found);
            }
        }
    }
    None
}

/// As in "(GMT+01:00) Europe/Berlin", a name says more than an offset.
pub fn zone_in(text: &str) -> Option<String> {
    let text = text.trim_matches([' ', ':', '=']);
    let words = || [text].into_iter().chain(text.split([' ', '(', ')', ',']));
    let named = words().find(|word| zone::named(word).is_some());
    named.or_else(|| words().find(|word| zone::offset(word).is_some())).map(String::from)
}
