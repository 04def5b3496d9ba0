//! The report of what was guessed about a file.

use std::fmt;

use priviot_error::shown;
use serde::Serialize;

/// Choices are spelt as the flag that overrides them takes them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Detected {
    pub format: String,
    pub gzip: bool,
    pub sheet: Option<String>,
    /// The member of a JSON object that holds the rows.
    pub rows_key: Option<String>,
    pub encoding: Option<String>,
    pub separator: Option<String>,
    pub quoting: Option<String>,
    /// Lines above the table.
    pub skipped_lines: u64,
    /// `None` for formats that name every value.
    pub header: Option<bool>,
    pub units_row: bool,
    pub row_names: bool,
    /// Comments and repeated headers among the rows.
    pub ignored_lines: u64,
    /// How the rows were put together, where the file has no plain table.
    pub shape: Option<String>,
    /// Flags of the stream's last file apply to this one.
    pub as_last_time: bool,
    pub decimal: Option<String>,
    pub date_order: Option<String>,
    pub time_column: Option<String>,
    /// What the rows' time was made from, if not from one column.
    #[serde(skip)]
    pub time_origin: Option<&'static str>,
    /// Of times that name none.
    pub timezone: Option<String>,
    pub device_column: Option<String>,
}

impl fmt::Display for Detected {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |name: &str, value: &Option<String>| {
            value.as_ref().map(|value| format!("{name}{value}"))
        };
        let flag = |set: bool, text: &str| set.then(|| text.to_owned());
        let count = |count: u64, text: &str| (count > 0).then(|| format!("{text}: {count}"));
        let file = vec![
            Some(self.format.clone()),
            flag(self.gzip, "gzip"),
            self.sheet.as_ref().map(|sheet| format!("sheet {sheet:?}")),
            self.rows_key.as_ref().map(|key| format!("rows under {key:?}")),
            self.encoding.clone(),
            named("separator ", &self.separator),
            named("quoting ", &self.quoting.clone().filter(|quoting| quoting != "double")),
        ];
        let layout = vec![
            self.header.map(|header| if header { "header" } else { "no header" }.to_owned()),
            self.shape.clone(),
            flag(self.units_row, "a row of units"),
            flag(self.row_names, "row names dropped"),
            count(self.skipped_lines, "lines above the table"),
            count(self.ignored_lines, "comments, banners and repeated headers"),
        ];
        let values = vec![named("decimal ", &self.decimal), named("dates ", &self.date_order)];
        let time = vec![
            Some(self.time_column.as_deref().map_or("none".into(), shown)),
            self.time_origin.map(|origin| format!("from {origin}")),
            self.timezone.as_ref().map(|zone| format!("in {zone} unless it names a zone")),
        ];
        let lines = [
            ("format", file),
            (
                "flags",
                vec![flag(
                    self.as_last_time,
                    "as for the stream's last file; --fresh forgets them",
                )],
            ),
            ("layout", layout),
            ("values", values),
            ("time", time),
            ("device", vec![self.device_column.as_deref().map(shown)]),
        ];
        let lines = lines.into_iter().filter_map(|(title, parts)| {
            let parts: Vec<String> = parts.into_iter().flatten().collect();
            (!parts.is_empty()).then(|| format!("{title}: {}", parts.join(", ")))
        });
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
