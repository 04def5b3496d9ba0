//! Opens a file, checks every row, and then yields the rows.

use std::{ops::ControlFlow, path::Path};

use priviot_error::{Code, Error, Result, Warning, name_key};

use crate::{
    Column, Decimal, Detected, InputFormat, Kind, Options, Value,
    convert::Converter,
    evidence::Evidence,
    input::Input,
    options::spelling,
    parse_time,
    plan::{Field, Missing, Plan, Reader, Request},
    source::{self, Ignored, Source},
    tally::Tally,
};

/// The number of cells from which the first plan is made.
const SAMPLE_CELLS: usize = 100_000;

#[derive(Debug)]
pub struct Table {
    source: Source,
    /// With the fields that are dropped too, since a cell in one of them can make its row bad.
    plan: Plan,
    /// For each of the plan's fields, whether it is one of `columns`.
    kept: Vec<bool>,
    columns: Vec<Column>,
    time: Option<usize>,
    device: Option<usize>,
    rows: u64,
    skipped: u64,
    digest: [u8; 32],
    detected: Detected,
    warnings: Vec<Warning>,
}

/// The outcome of reading every row by a plan.
struct Measured {
    plan: Plan,
    tallies: Vec<Tally>,
    rows: u64,
    skipped: u64,
    first_skipped: Option<Error>,
    repeated_times: u64,
    ignored: Ignored,
}

impl Table {
    /// Reads the whole file, so every error comes before any row is used. "-" is standard input.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let mut detected = Detected::default();
        let source = Source::open(Input::open(path)?, options, &mut detected)?;
        let takes_start = source.format == InputFormat::Senml;
        if options.start.is_some() && options.interval.is_none() && !takes_start {
            let hint = "give the time between rows, such as --interval 10s";
            return Err(Code::Usage.error("--start needs --interval", hint));
        }
        let request = Request::new(&source, options)?;
        let plan = |evidence: &[Evidence]| Plan::new(&source, &request, evidence, options);

        // A plan made from the first rows nearly always fits the rest. Only if it does not are
        // all the rows weighed, which costs two more readings.
        let (mut evidence, is_whole) = gather(&source, options, SAMPLE_CELLS)?;
        if !is_whole {
            let hopeful = plan(&evidence).and_then(|plan| measure(&source, plan, false));
            match hopeful.ok().filter(|measured| !measured.tallies.iter().any(Tally::belies_guess))
            {
                Some(measured) => return Self::assemble(source, measured, detected, options),
                None => evidence = gather(&source, options, usize::MAX)?.0,
            }
        }
        let measured = measure(&source, plan(&evidence)?, options.skip_bad_rows)?;
        Self::assemble(source, measured, detected, options)
    }

    fn assemble(
        source: Source,
        measured: Measured,
        mut detected: Detected,
        options: &Options,
    ) -> Result<Self> {
        let Measured { mut plan, tallies, rows, skipped, first_skipped, repeated_times, ignored } =
            measured;
        if rows == 0 {
            let all_bad =
                |first: Error| Error { cause: format!("every row is bad; {first}"), ..first };
            return Err(first_skipped.map_or_else(|| source::no_rows(&source.input), all_bad));
        }
        let mut warnings = std::mem::take(&mut plan.warnings);
        warnings.extend(source.warning());
        let (mut columns, mut kept, mut time, mut device) = (Vec::new(), Vec::new(), None, None);
        for (index, (field, tally)) in plan.fields.iter().zip(tallies).enumerate() {
            let column = tally.finish(field, rows, &mut warnings);
            let has_values = column.kind != Kind::Empty;
            if has_values {
                time = time.or((plan.time == Some(index)).then_some(columns.len()));
                device = device.or((plan.device == Some(index)).then_some(columns.len()));
            }
            kept.push(has_values || field.is_named);
            columns.extend(kept[index].then_some(column));
        }
        if columns.is_empty() {
            return Err(source::no_rows(&source.input));
        }
        for (name, unit) in &options.unit {
            let names = || columns.iter().map(|column: &Column| column.name.as_str());
            let place = names().position(|own| name_key(own) == name_key(name));
            let place = place.ok_or_else(|| Error::unknown_name("column", name, names()))?;
            columns[place].unit = Some(unit.clone()).filter(|unit| !unit.is_empty());
        }
        warnings.extend(first_skipped.map(|first| {
            Warning::new(
                "skipped_rows",
                format!("bad rows skipped: {skipped}; the first is {first}"),
            )
        }));
        warnings.extend(ignored.totals_line.map(|line| {
            let message = format!(
                "line {line} looks like a row of totals and is left out; --keep-totals keeps it"
            );
            Warning::new("totals_row", message)
        }));
        if repeated_times > 0 {
            warnings.push(Warning::new(
                "repeated_hour",
                format!(
                    "times in the hour that the clocks repeat: {repeated_times}; \
                    they are placed by the order of the rows"
                ),
            ));
        }
        if source.format == InputFormat::Json
            && rows == 1
            && columns.iter().any(|c| c.name.ends_with(".1"))
        {
            let message = "the JSON is read as one row; a table needs one object for each row";
            warnings.push(Warning::new("single_row", message));
        }
        detected.encoding = source.encoding();
        detected.ignored_lines = ignored.remarks;
        let mut fields = Vec::from_iter(&plan.fields);
        retain(&mut fields, &kept);
        describe(&fields, time, device, options, &mut detected);
        let digest = digest(&source, &detected, options)?;
        Ok(Self {
            source,
            plan,
            kept,
            columns,
            time,
            device,
            rows,
            skipped,
            digest,
            detected,
            warnings,
        })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column that holds each row's time.
    pub fn time_column(&self) -> Option<usize> {
        self.time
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

    /// Identifies the decompressed content, the sheet and the --start.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    pub fn detected(&self) -> &Detected {
        &self.detected
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Yields one value for each of `columns`. If the file has changed since `open` this fails,
    /// at the latest after the last row, so nothing may be committed before it returns.
    pub fn for_each_row(&self, mut visit: impl FnMut(&[Value<'_>]) -> Result<()>) -> Result<()> {
        let input = &self.source.input;
        input.check_unchanged()?;
        let mut converter = Converter::new(&self.plan, input);
        let (mut rows, mut skipped) = (0, 0);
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

/// The evidence of the first `cells_max` cells, and whether those were all.
fn gather(source: &Source, options: &Options, cells_max: usize) -> Result<(Vec<Evidence>, bool)> {
    let missing = Missing::new(options);
    let mut evidence = vec![Evidence::default(); source.headings.len()];
    let mut cells_left = cells_max;
    source.scan(&mut |record| {
        for (seen, cell) in evidence.iter_mut().zip(record.cells()) {
            if record.problem.is_none() && !missing.matches(cell) {
                seen.observe(cell, record.line);
            }
        }
        cells_left = cells_left.saturating_sub(evidence.len());
        Ok(if cells_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok((evidence, cells_left > 0))
}

fn measure(source: &Source, plan: Plan, skip_bad_rows: bool) -> Result<Measured> {
    let mut tallies: Vec<_> = plan.fields.iter().map(Tally::new).collect();
    let mut converter = Converter::new(&plan, &source.input);
    let (mut rows, mut skipped, mut first_skipped) = (0, 0, None);
    let ignored = source.scan(&mut |record| {
        match converter.row(record) {
            Ok(values) => {
                rows += 1;
                for ((tally, field), value) in tallies.iter_mut().zip(&plan.fields).zip(values) {
                    tally.add(value, field, &source.input)?;
                }
            }
            Err(error) if skip_bad_rows => {
                skipped += 1;
                first_skipped.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let repeated_times = converter.repeated_count;
    Ok(Measured { plan, tallies, rows, skipped, first_skipped, repeated_times, ignored })
}

fn describe(
    fields: &[&Field],
    time: Option<usize>,
    device: Option<usize>,
    options: &Options,
    detected: &mut Detected,
) {
    for field in fields {
        match field.reader {
            Reader::Number(style)
                if style.decimal == Some(Decimal::Comma) || detected.decimal.is_none() =>
            {
                detected.decimal = style.decimal.as_ref().map(spelling);
            }
            Reader::Time(style) if detected.date_order.is_none() => {
                detected.date_order = style.order.as_ref().map(spelling);
            }
            _ => {}
        }
    }
    let time = time.map(|index| fields[index]);
    detected.device_column = device.map(|index| fields[index].name.clone());
    detected.time_column = time.map(|field| field.name.clone());
    detected.time_origin = time.and_then(|field| match field.reader {
        Reader::Time(style) if style.clock.is_some() => Some("a date and a time of day"),
        Reader::Ticks { .. } => Some("--start and --interval"),
        _ => None,
    });
    detected.timezone = time.map(|_| options.timezone.as_deref().unwrap_or("UTC").into());
}

fn digest(source: &Source, detected: &Detected, options: &Options) -> Result<[u8; 32]> {
    let content = source.input.digest().ok_or_else(|| source.input.changed())?;
    let start =
        options.start.as_deref().map(|start| parse_time(start, options.timezone.as_deref()));
    let start = start.transpose()?.map(|start| start.to_string());
    let mut hasher = blake3::Hasher::new_derive_key("priviot table digest 1");
    hasher.update(content.as_bytes());
    for part in [&detected.sheet, &start] {
        hasher.update(blake3::hash(part.as_deref().unwrap_or_default().as_bytes()).as_bytes());
    }
    Ok(hasher.finalize().into())
}
