//! How a file was read, so that the next export from the same source needs no flags.

use priviot_error::name_key;
use serde::{Deserialize, Serialize};

use crate::{
    DateOrder, Decimal, Options, Quoting, RepeatedHour, Separator, TimeUnit, source::Heading,
};

/// A stream keeps it as JSON, so these names are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// Each name with its unit, as the file had them.
    headings: Vec<(Option<String>, Option<String>)>,
    separator: Option<Separator>,
    quoting: Option<Quoting>,
    skip_lines: Option<u64>,
    header: Option<bool>,
    units_row: Option<bool>,
    short_rows: bool,
    rows_key: Option<String>,
    long: Option<String>,
    names: Vec<String>,
    rename: Vec<(String, String)>,
    columns: Vec<String>,
    unit: Vec<(String, String)>,
    missing: Vec<String>,
    not_missing: Vec<f64>,
    pub device_column: Option<String>,
    time_column: Option<String>,
    time_unit: Option<TimeUnit>,
    repeated_hour: Option<RepeatedHour>,
    /// These settle only what the next file leaves open.
    pub(crate) encoding: Option<String>,
    pub(crate) timezone: Option<String>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal: Option<Decimal>,
}

fn key_of(heading: &Heading) -> (Option<String>, Option<String>) {
    (heading.name.as_deref().map(name_key), heading.unit.clone())
}

fn or_else<T: Clone>(given: &[T], remembered: &[T]) -> Vec<T> {
    if given.is_empty() { remembered } else { given }.to_vec()
}

/// The remembered items that are not given again, and then the given ones.
fn with<T: Clone + PartialEq>(given: &[T], remembered: &[T]) -> Vec<T> {
    remembered.iter().filter(|item| !given.contains(item)).chain(given).cloned().collect()
}

impl Recipe {
    pub(crate) fn new(options: &Options, headings: &[Heading]) -> Self {
        let options = options.clone();
        let earlier = options.last_time.unwrap_or_default();
        Self {
            headings: headings.iter().map(key_of).collect(),
            separator: options.separator,
            quoting: options.quoting,
            skip_lines: options.skip_lines,
            header: (options.header || options.no_header).then_some(options.header),
            units_row: options.units_row,
            short_rows: options.short_rows,
            rows_key: options.rows_key,
            long: options.long,
            names: options.names,
            rename: options.rename,
            columns: options.columns,
            unit: options.unit,
            missing: options.missing,
            not_missing: options.not_missing,
            device_column: options.device_column,
            time_column: options.time_column,
            time_unit: options.time_unit,
            repeated_hour: options.repeated_hour,
            timezone: options.timezone.or(earlier.timezone),
            encoding: options.encoding.or(earlier.encoding),
            date_order: earlier.date_order,
            decimal: earlier.decimal,
        }
    }

    /// The given flags, with the remembered ones that it takes to find the header.
    pub(crate) fn layout_under(&self, given: &Options) -> Options {
        let has_header_flag = given.header || given.no_header;
        Options {
            separator: given.separator.or(self.separator),
            quoting: given.quoting.or(self.quoting),
            skip_lines: given.skip_lines.or(self.skip_lines),
            header: if has_header_flag { given.header } else { self.header == Some(true) },
            no_header: if has_header_flag { given.no_header } else { self.header == Some(false) },
            units_row: given.units_row.or(self.units_row),
            short_rows: given.short_rows || self.short_rows,
            rows_key: given.rows_key.clone().or(self.rows_key.clone()),
            names: or_else(&given.names, &self.names),
            ..given.clone()
        }
    }

    /// Whether a file with these headings is of the same source.
    pub(crate) fn fits(&self, headings: &[Heading]) -> bool {
        let is_known =
            |heading: &&Heading| self.headings.iter().any(|(name, _)| *name == key_of(heading).0);
        let goes_by_place =
            !self.names.is_empty() || headings.iter().all(|heading| heading.name.is_none());
        let known = headings.iter().filter(is_known).count();
        if goes_by_place {
            known == headings.len() && known == self.headings.len()
        } else {
            known * 2 > headings.len()
        }
    }

    /// The given flags, with all remembered ones that still apply to a file that [fits](Self::fits).
    pub(crate) fn under(&self, given: &Options, headings: &[Heading]) -> Options {
        // A column has gone if the last file had it, under that name or a former one, and this has not.
        let former = |name: &str| {
            let renamed = self.rename.iter().find(|(_, new)| name_key(new) == name_key(name));
            Some(name_key(renamed.map_or(name, |(old, _)| old)))
        };
        let then = |name: &str| self.headings.iter().find(|(own, _)| *own == former(name));
        let is_there = |name: &str| {
            then(name).is_none_or(|(own, _)| headings.iter().any(|now| key_of(now).0 == *own))
        };
        let has_same_unit = |name: &str| {
            then(name).is_none_or(|then| headings.iter().any(|now| key_of(now) == *then))
        };
        let are_there = |list: &String| is_there(list) && list.split(',').all(is_there);
        let is_given = |name: &str| {
            given.missing.iter().any(|own| own == name)
                || name.parse().is_ok_and(|number| given.not_missing.contains(&number))
        };

        let mut kept = self.clone();
        kept.rename.retain(|(old, _)| {
            is_there(old) && given.rename.iter().all(|(own, _)| name_key(own) != name_key(old))
        });
        kept.unit.retain(|(name, _)| has_same_unit(name));
        kept.missing.retain(|text| !is_given(text));
        let takes_time = !given.no_time_column && given.start.is_none();
        Options {
            long: given
                .long
                .clone()
                .or(kept.long.filter(|list| !given.keep_long && are_there(list))),
            rename: with(&given.rename, &kept.rename),
            columns: or_else(&given.columns, &kept.columns),
            unit: with(&given.unit, &kept.unit),
            missing: with(&given.missing, &kept.missing),
            not_missing: with(&given.not_missing, &kept.not_missing),
            device_column: given.device_column.clone().or(kept.device_column),
            time_column: given
                .time_column
                .clone()
                .or(kept.time_column.filter(|list| takes_time && are_there(list))),
            time_unit: given.time_unit.or(kept.time_unit),
            repeated_hour: given.repeated_hour.or(kept.repeated_hour),
            usual_timezone: kept.timezone.or(given.usual_timezone.clone()),
            ..self.layout_under(given)
        }
    }
}
