use jiff::{Timestamp, tz::TimeZone};
use priviot_error::Result;
use priviot_learn::Period;
use priviot_model::short;
use priviot_sdk::{
    Style,
    statistics::{self, Bin, FieldStats, Statistics},
};

use crate::{
    context::Context,
    flags::{self, JobFlags, RowsOutput, ScopeFlags},
    output,
};

#[derive(clap::Args)]
pub struct Stats {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    share: super::share::ShareKey,
    /// One group for each device, or for each value of a label or a category; may be given for both
    #[arg(long, value_name = "device|NAME")]
    by: Vec<String>,
    /// One group for each period, such as 15m, 1h, 1d, 1w, 1mo or 1y, in --timezone
    #[arg(long, value_name = "PERIOD", value_parser = flags::period)]
    every: Option<Period>,
    /// Only these fields
    #[arg(long, value_name = "A,B")]
    fields: Vec<String>,
    /// Leave out quantiles and histograms, which is quicker
    #[arg(long)]
    no_quantiles: bool,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten, next_help_heading = "As a table, with a row for each group")]
    table: RowsOutput,
}

impl Stats {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = self.share.call(context, &self.scope.stream)?;
        let request = statistics::Stats {
            rows: self.scope.rows(),
            stream: self.scope.stream,
            fields: self.fields,
            by: self.by,
            every: self.every,
            no_quantiles: self.no_quantiles,
            job: self.job.settings(),
            receipt: self.job.receipt,
        };
        let is_table = self.table.format.is_some() || self.table.output.is_some();
        if !is_table || self.table.is_in_document(context) {
            return call.show(request, text);
        }
        let statistics = call.perform(request)?;
        self.table.write(|out, format, escapes_formulas| {
            statistics.write(out, Style { format, escapes_formulas })
        })?;
        let Some(path) = self.table.file() else { return Ok(()) };
        context.print(&statistics, |Statistics { groups, provenance, .. }| {
            format!(
                "Wrote {} groups to {}.\n\n{}",
                groups.len(),
                path.display(),
                output::facts(provenance.facts())
            )
        })
    }
}

pub fn text(statistics: &Statistics) -> String {
    let zone = priviot_table::parse_zone(statistics.timezone.as_deref()).unwrap_or(TimeZone::UTC);
    let local = |time: Timestamp| match zone.to_offset(time) {
        offset if offset.is_zero() => time.to_string(),
        offset => time.display_with_offset(offset).to_string(),
    };
    let mut parts = Vec::new();
    for group in &statistics.groups {
        let labels = group
            .device
            .clone()
            .into_iter()
            .chain(group.level.clone())
            .chain(group.start.map(|start| format!("from {}", local(start))));
        let title: Vec<_> = labels.chain([format!("{} rows", group.rows)]).collect();
        let header = [
            "field",
            "count",
            "missing",
            "mean",
            "deviation",
            "min",
            "25%",
            "median",
            "75%",
            "max",
            "histogram",
        ];
        let mut rows = vec![header.map(String::from).to_vec()];
        let mut notes = Vec::new();
        for (name, field) in &group.fields {
            let label = with_unit(name, statistics.units.get(name));
            let mut row = vec![label, field.count.to_string(), field.missing.to_string()];
            if statistics.time_fields.contains(name) {
                let time = |seconds: Option<f64>| {
                    Timestamp::from_millisecond((seconds? * 1e3).round() as i64).ok()
                };
                notes.extend(
                    time(field.min)
                        .zip(time(field.max))
                        .map(|(first, last)| format!("{name}: {first} to {last}")),
                );
            } else if field.mean.is_some() {
                row.extend(numbers(field));
            }
            notes.extend(
                field.levels.as_ref().map(|levels| format!("{name}: {}", commonest(levels))),
            );
            rows.push(row);
        }
        parts.push(
            [title.join(", "), output::table(rows, 1)]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    if parts.is_empty() {
        parts.push("No row matches.".into());
    }
    let provenance = &statistics.provenance;
    parts.push(output::facts(
        provenance
            .facts()
            .chain(statistics.timezone.clone().map(|zone| ("periods in", zone)))
            .chain(provenance.receipt.clone().map(|path| ("receipt", path))),
    ));
    parts.join("\n\n")
}

pub fn with_unit(name: &str, unit: Option<&String>) -> String {
    match unit {
        Some(unit)
            if !name.ends_with(&format!("[{unit}]")) && !name.ends_with(&format!("({unit})")) =>
        {
            format!("{name} [{unit}]")
        }
        _ => name.into(),
    }
}

fn numbers(field: &FieldStats) -> impl Iterator<Item = String> {
    let quantile = |share| {
        field
            .distribution
            .as_ref()
            .and_then(|distribution| distribution.quantiles.get(share).copied())
    };
    let numbers = [
        field.mean,
        field.deviation,
        field.min,
        quantile("0.25"),
        quantile("0.5"),
        quantile("0.75"),
        field.max,
    ];
    let cells = numbers.into_iter().map(|number| number.map_or("-".into(), short));
    cells.chain(field.distribution.iter().map(|distribution| sparkline(&distribution.histogram)))
}

fn sparkline(bins: &[Bin]) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let tallest = bins.iter().map(|bin| bin.count).max().unwrap_or_default().max(1);
    bins.iter().map(|bin| BARS[(bin.count * 8).div_ceil(tallest) as usize]).collect()
}

fn commonest(levels: &std::collections::BTreeMap<String, u64>) -> String {
    const SHOWN: usize = 6;
    let mut counts: Vec<_> = levels.iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let shown = counts.iter().take(SHOWN).map(|(level, count)| format!("{level} {count}"));
    shown
        .chain((counts.len() > SHOWN).then(|| format!("and {} more", counts.len() - SHOWN)))
        .collect::<Vec<_>>()
        .join(", ")
}
