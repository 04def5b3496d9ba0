//! Names that are spread over several rows.

use std::collections::HashSet;

use priviot_error::name_key;

use crate::{record::Record, source::Heading};

/// "Temp" above "Out" makes "Temp Out".
pub fn join(headings: &mut [Heading], upper: &[&str], lower: &[&str]) {
    for (column, heading) in headings.iter_mut().enumerate() {
        let [upper, lower] = [upper, lower].map(|row| row.get(column).copied().unwrap_or_default());
        heading.name = Heading::named(&format!("{upper} {lower}")).name;
    }
}

pub fn texts(row: &Record) -> Vec<&str> {
    row.cells().map(|cell| cell.text()).collect()
}

/// A group's name may stand only above the first of its columns.
fn spread<'a>(groups: &[&'a str], width: usize) -> Vec<&'a str> {
    let spread = groups.iter().copied().chain(std::iter::repeat("")).scan("", |group, text| {
        *group = if text.is_empty() { *group } else { text };
        Some(*group)
    });
    spread.take(width).collect()
}

/// Makes the headings the names of groups, with the columns of each in `lower`.
pub fn divide(headings: &mut [Heading], lower: &Record) {
    let groups = headings.to_vec();
    let upper = spread(&Vec::from_iter(groups.iter().map(Heading::text)), groups.len());
    // Below the time there is at most its zone.
    join(&mut headings[1..], &upper[1..], &texts(lower)[1..]);
}

/// Joins the names with the nearest row above that tells equal ones apart, and returns its line.
pub fn tell_apart(headings: &mut Vec<Heading>, above: &[&Record]) -> Option<u64> {
    (!are_distinct(headings)).then_some(())?;
    let names = headings.clone();
    let lower = Vec::from_iter(names.iter().map(Heading::text));
    for row in above {
        for upper in [texts(row), spread(&texts(row), names.len())] {
            join(headings, &upper, &lower);
            if are_distinct(headings) {
                return Some(row.line);
            }
        }
    }
    *headings = names;
    None
}

fn are_distinct(headings: &[Heading]) -> bool {
    let mut seen = HashSet::new();
    headings
        .iter()
        .filter_map(|heading| heading.name.as_deref())
        .all(|name| seen.insert(name_key(name)))
}
