//! Opens a file, checks every row, and then yields the rows.

use std::{ops::ControlFlow, path::Path, sync::Arc};

use jiff::Timestamp;
use priviot_error::{
    Code, Doubt, Error, Result, Warning, name_key,
    setting::{INTERVAL, KEEP_TOTALS, ROWS_KEY, START},
};

use crate::{
    Column, Decimal, Detected, InputFormat, Kind, Options, Recipe, Value,
    cell::zone::Stated,
    convert::{Converter, Verdicts},
    input::Input,
    measure::Measured,
    options::spelling,
    parse_time,
    plan::{Field, Plan, Reader, Request},
    source::{self, RecordSource},
};

#[derive(Debug)]
pub struct Table {
    source: RecordSource,
    /// With the fields that are dropped too, since a cell in one of them can make its row bad.
    plan: Plan,
    /// For each of the plan's fields, whether it is one of `columns`.
    kept: Vec<bool>,
    verdicts: Verdicts,
    columns: Vec<Column>,
    time: Option<usize>,
    times: Option<(Timestamp, Timestamp)>,
    device: Option<usize>,
    rows: u64,
    skipped: u64,
    digest: [u8; 32],
    recipe: Recipe,
    warnings: Vec<Warning>,
}

/// The file's source, with the flags that apply to it: the given ones, and perhaps those of last time.
fn open_source(
    input: &Arc<Input>,
    given: &Options,
    has_several_tables: bool,
) -> Result<(RecordSource, Options)> {
    if let Some(recipe) = &given.last_time
        && let Ok(mut source) =
            RecordSource::open(input, &recipe.layout_under(given), has_several_tables)
        && recipe.fits(&source.shape.headings)
    {
        let options = recipe.under(given, &source.shape.headings);
        let fresh = Options { last_time: None, ..given.clone() };
        source.detected.as_last_time = Recipe::new(&options, &[]) != Recipe::new(&fresh, &[]);
        return Ok((source, options));
    }
    let options = Options { last_time: None, ..given.clone() };
    Ok((RecordSource::open(input, &options, has_several_tables)?, options))
}

impl Table {
    /// Reads the whole file, so every error comes before any row is used. "-" is standard input.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        options.check()?;
        let usual = options.last_time.as_ref().and_then(|recipe| recipe.encoding.as_deref());
        Self::read(
            &Arc::new(Input::open(path, options.encoding.as_deref(), usual)?),
            options,
            false,
        )
    }

    fn read(input: &Arc<Input>, given: &Options, has_several_tables: bool) -> Result<Self> {
        let (source, options) = open_source(input, given, has_several_tables)?;
        if options.start.is_some()
            && options.interval.is_none()
            && source.format != InputFormat::Senml
        {
            let hint = format!("give the time between rows, such as {}", INTERVAL.to("10s"));
            return Err(Code::Usage.error(format!("{START} needs {INTERVAL}"), hint));
        }
        let recipe = Recipe::new(&options, &source.shape.headings);
        let source = source.widened(&options)?;
        let request = Request::new(&source, &options)?;
        let measured = Measured::new(&source, &request, &options)?;
        if measured.ignored.has_further_table {
            return Self::read(input, given, true);
        }
        if measured.rows == 0 {
            let all_bad = |first: Error| Error {
                cause: format!("every row is bad; {}", first.cause.marked()).into(),
                ..first
            };
            return Err(measured.first_skipped.map_or_else(|| source::no_rows(input), all_bad));
        }
        measured.check(&source, &options)?;
        let mut table = Self::assemble(source, measured, recipe)?;
        table.set_units(&request, &options)?;
        table.check_single_row()?;
        table.describe();
        table.digest = digest(&table.source, &options)?;
        Ok(table)
    }

    fn assemble(mut source: RecordSource, measured: Measured, recipe: Recipe) -> Result<Self> {
        let Measured { mut plan, tallies, verdicts, rows, skipped, first_skipped, ignored } =
            measured;
        let mut warnings = std::mem::take(&mut plan.warnings);
        warnings.extend(source.shape.warning.take());
        let times = plan.time.and_then(|time| tallies[time].times);
        let all = plan
            .fields
            .iter()
            .zip(tallies)
            .map(|(field, tally)| tally.finish(field, rows, &mut warnings));
        let mut columns = Vec::from_iter(all);
        let has_values = Vec::from_iter(columns.iter().map(|column| column.kind != Kind::Empty));
        let kept = Vec::from_iter(
            plan.fields.iter().zip(&has_values).map(|(field, has)| *has || field.is_named),
        );
        let place = |field: Option<usize>| {
            field
                .filter(|field| has_values[*field])
                .map(|field| kept[..field].iter().filter(|kept| **kept).count())
        };
        retain(&mut columns, &kept);
        if columns.is_empty() {
            return Err(source::no_rows(&source.input));
        }
        warnings.extend(first_skipped.map(|first| {
            Doubt::SkippedRows.warning(format!(
                "bad rows skipped: {skipped}; the first is {}",
                first.cause.marked()
            ))
        }));
        warnings.extend(ignored.totals.map(|row| {
            let message = format!(
                "line {} is a row of totals and is left out; {KEEP_TOTALS} keeps it",
                row.line
            );
            Doubt::TotalsRow.warning(message)
        }));
        source.detected.ignored_lines = ignored.remarks;
        Ok(Self {
            time: place(plan.time),
            device: place(plan.device),
            source,
            plan,
            kept,
            verdicts,
            columns,
            times,
            rows,
            skipped,
            digest: [0; 32],
            recipe,
            warnings,
        })
    }

    fn set_units(&mut self, request: &Request, options: &Options) -> Result<()> {
        for (name, unit) in &options.unit {
            let name = name_key(&request.columns[request.find(&self.source, name)?].name);
            for column in self.columns.iter_mut().filter(|column| name_key(&column.name) == name) {
                column.unit = Some(unit.clone()).filter(|unit| !unit.is_empty());
            }
        }
        Ok(())
    }

    /// One message may hold a short list. A longer one is a table in a layout that is not known.
    fn check_single_row(&mut self) -> Result<()> {
        let has_element = |place: &str| {
            self.columns
                .iter()
                .any(|column| column.name.split('.').skip(1).any(|part| part == place))
        };
        if self.source.format != InputFormat::Json || self.rows > 1 {
            return Ok(());
        }
        if has_element("9") {
            let hint = format!(
                "name the member that holds the rows with {ROWS_KEY}, or write one object for each row"
            );
            return Err(self.source.input.error(
                Code::Ambiguous,
                "the JSON would be one row with long lists in it",
                hint,
            ));
        }
        if has_element("1") {
            let message = "the JSON is read as one row; a table needs one object for each row";
            self.warnings.push(Doubt::SingleRow.warning(message));
        }
        Ok(())
    }

    fn describe(&mut self) {
        let mut fields = Vec::from_iter(&self.plan.fields);
        retain(&mut fields, &self.kept);
        let marks = || {
            fields.iter().filter_map(|field| match field.reader {
                Reader::Number(style) => style.decimal,
                _ => None,
            })
        };
        let decimal = marks().find(|mark| *mark == Decimal::Comma).or(marks().next());
        let order = fields.iter().find_map(|field| match field.reader {
            Reader::Time(style) => style.order,
            _ => None,
        });
        self.recipe.decimal = decimal.or(self.recipe.decimal);
        self.recipe.date_order = order.or(self.recipe.date_order);

        let time = self.time.map(|index| fields[index]);
        let detected = &mut self.source.detected;
        detected.decimal = decimal.as_ref().map(spelling);
        detected.date_order = order.as_ref().map(spelling);
        detected.device_column = self.device.map(|index| fields[index].name.clone());
        detected.time_column = time.map(|field| field.name.clone());
        detected.time_origin = time.and_then(|field| match field.reader {
            Reader::Time(style) if style.clock.is_some() => Some("a date and a time of day"),
            Reader::Parts(_) => Some("several columns"),
            Reader::Ticks { .. } => Some("--start and --interval"),
            _ => None,
        });
        detected.timezone = time.map(|field| zone_name(field, &self.plan));
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column that holds each row's time.
    pub fn time_column(&self) -> Option<usize> {
        self.time
    }

    /// The earliest and the latest of the rows' times.
    pub fn times(&self) -> Option<(Timestamp, Timestamp)> {
        self.times
    }

    /// For [`Options::last_time`].
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The column that names each row's device: a category that is never missing.
    pub fn device_column(&self) -> Option<usize> {
        self.device
    }

    /// The number of rows that `for_each_row` yields.
    pub fn row_count(&self) -> u64 {
        self.rows
    }

    pub fn skipped_rows(&self) -> u64 {
        self.skipped
    }

    /// Identifies the decompressed content, the sheet or member that was read, and the --start.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    pub fn detected(&self) -> &Detected {
        &self.source.detected
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Yields one value for each of `columns`. If the file has changed since `open` this fails,
    /// at the latest after the last row, so nothing may be committed before it returns.
    pub fn for_each_row(&self, mut visit: impl FnMut(&[Value<'_>]) -> Result<()>) -> Result<()> {
        let input = &self.source.input;
        input.check_unchanged()?;
        let mut converter = Converter::new(&self.plan, input, Some(&self.verdicts));
        let mut rows = 0;
        let mut skipped = 0;
        self.source.scan(&mut |record| {
            match converter.row(record) {
                Ok(mut values) if rows < self.rows => {
                    rows += 1;
                    if values.len() > self.columns.len() {
                        retain(&mut values, &self.kept);
                    }
                    visit(&values)?;
                }
                Err(_) if skipped < self.skipped => skipped += 1,
                _ => return Err(input.changed()),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(())
    }
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

fn zone_name(field: &Field, plan: &Plan) -> String {
    match &field.zone {
        Some(Stated::Zone(zone)) => match zone.iana_name() {
            Some(name) => name.into(),
            None => format!("UTC{}", zone.to_offset(Timestamp::UNIX_EPOCH)),
        },
        Some(Stated::Abbreviation(name)) => name.clone(),
        None => plan.zone_name.clone().unwrap_or("UTC".into()),
    }
}

fn digest(source: &RecordSource, options: &Options) -> Result<[u8; 32]> {
    let content = source.input.digest().ok_or_else(|| source.input.changed())?;
    let start = options.start.as_deref().map(|start| parse_time(start, options.zone_name()));
    let start = start.transpose()?.map(|start| start.to_string());
    let mut hasher = blake3::Hasher::new_derive_key("priviot table digest 1");
    hasher.update(content.as_bytes());
    let parts = [&source.detected.sheet, &start];
    for part in parts.into_iter().chain(options.rows_key.is_some().then_some(&options.rows_key)) {
        hasher.update(blake3::hash(part.as_deref().unwrap_or_default().as_bytes()).as_bytes());
    }
    Ok(hasher.finalize().into())
}
