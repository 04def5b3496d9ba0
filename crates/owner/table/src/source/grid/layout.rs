//! Finds the table in a grid of cells: what stands above it, its header, and its row names.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use priviot_error::{
    Code, Doubt, Result, Warning, name_key,
    setting::{HEADER, NAMES, SHORT_ROWS, SKIP_LINES},
};

use super::{header, preamble};
use crate::{
    Detected, Options, Separator,
    cell::{self, clock::Clock, names, words},
    input::Input,
    record::{Cell, Form, Record},
    source::Heading,
};

#[derive(Debug)]
pub struct Layout {
    /// The line of the first row of data.
    pub first_line: u64,
    /// A row has at least `cells_min` cells, and none filled past `cells_max`.
    pub cells_min: usize,
    pub cells_max: usize,
    /// The header, if no row of data can look like it.
    pub header: Option<Record>,
    /// Such as a row of units.
    pub further_header_rows: Vec<Record>,
    pub warning: Option<Warning>,
}

/// The row length that covers the most cells, where one long row counts for no more than two.
pub fn usual_width(rows: &[Record]) -> usize {
    let mut counts = BTreeMap::new();
    for (index, row) in rows.iter().enumerate() {
        *counts.entry(row.len()).or_insert(0) += usize::from(index > 0 || rows.len() == 1);
    }
    let first = rows.first().map_or(0, Record::len);
    let weight = |&(width, count): &(usize, usize)| {
        let count = count + usize::from(width == first && count > 0);
        (count * if count > 1 { width } else { 1 }, width == first)
    };
    counts.into_iter().max_by_key(weight).map_or(0, |(width, _)| width)
}

/// `rows` are the first records that are not blank. `separator` is `None` where rows may end early.
pub fn find(
    input: &Input,
    rows: &[Record],
    separator: Option<Separator>,
    options: &Options,
    detected: &mut Detected,
) -> Result<(Layout, Vec<Heading>)> {
    let grid = Grid::new(rows, separator, options);
    let (top, header) = grid.top();
    let above = top.checked_sub(1).filter(|_| header.is_none()).map(|index| &rows[index]);
    // A row that cannot be read must pass neither for a header nor for a title.
    let doubtful =
        above.filter(|row| !row.starts_as_comment()).or(header.as_ref().map(|_| &rows[top]));
    if let Some(Record { line, problem: Some(problem), .. }) = doubtful {
        return Err(input.error_at(
            Code::BadInput,
            *line,
            problem,
            format!("correct the line, or pass {SKIP_LINES}"),
        ));
    }
    let mut headings = vec![Heading::default(); grid.width];
    let mut layout = Layout {
        first_line: rows[top].line,
        cells_min: if separator.is_some() { grid.extent } else { 0 },
        cells_max: grid.width,
        header: None,
        further_header_rows: Vec::new(),
        warning: None,
    };
    detected.header = Some(header.is_some());
    detected.skipped_lines = rows[top].line - 1;
    let Some(names) = header else {
        layout.warning = grid.check_no_header_was_missed(input, top)?;
        return Ok((layout, headings));
    };

    headings.resize(grid.width.max(names.len()), Heading::default());
    for (heading, name) in headings.iter_mut().zip(&names) {
        let text =
            if name.is_literal() { words::unescape_formula(name.text()) } else { name.text() };
        heading.name = Some(text.replace(char::is_control, " ")).filter(|name| !name.is_empty());
    }
    layout.first_line += 1;
    layout.cells_max = headings.len();
    if separator.is_some() {
        let named = headings.iter().rposition(|heading| heading.name.is_some());
        layout.cells_min = layout.cells_min.max(named.map_or(0, |index| index + 1));
    }
    layout.header = grid.typed.contains(&true).then(|| rows[top].clone());
    let below = grid.header_rows_below(top);
    let body = &rows[top + 1 + below.len()..];
    layout.first_line = below.last().map_or(layout.first_line, |last| last.line + 1);
    layout.further_header_rows = below.to_vec();
    let units = below.iter().find(|row| options.units_row == Some(true) || grid.is_units(row));
    detected.units_row = units.is_some();
    for (heading, cell) in headings.iter_mut().zip(units.into_iter().flat_map(Record::cells)) {
        let unit = cell.text().trim_matches(['[', ']', '(', ')']);
        heading.unit = (!words::is_missing(unit)).then(|| unit.to_owned());
    }
    let above = grid.header_rows_above(top);
    let joined = match (&above[..], below) {
        (_, [lower, ..]) if grid.continues_names(&rows[top], lower) => {
            header::join(&mut headings, &header::texts(&rows[top]), &header::texts(lower));
            Some(rows[top].line)
        }
        (_, [lower, ..]) if grid.divides_groups(&rows[top], lower) => {
            header::divide(&mut headings, lower);
            Some(rows[top].line)
        }
        ([upper], []) if grid.continues_names(upper, &rows[top]) => {
            header::join(&mut headings, &header::texts(upper), &header::texts(&rows[top]));
            Some(upper.line)
        }
        _ => header::tell_apart(&mut headings, &above),
    };
    if let Some(line) = joined {
        detected.shape = Some("names from two rows".into());
        layout
            .further_header_rows
            .extend(above.into_iter().filter(|row| row.line >= line).cloned());
    }
    let is_implied = rows[top].len() < names.len();
    let is_numbered = || is_rising(body.iter().map(|row| row.cell(0)));
    if grid.width > 1 && headings[0].name.is_none() && !options.keep_row_names {
        detected.row_names = is_implied || names[0].form == Form::Quoted || is_numbered();
        headings[0].is_dropped = detected.row_names;
    }
    Ok((layout, headings))
}

/// Campbell Scientific's loggers put a row of units and then a row such as "Avg" below the names.
fn is_campbell_units(row: &Record) -> bool {
    (row.cell(0).text(), row.cell(1).text()) == ("TS", "RN")
}

/// The USGS puts widths and types such as "15s" and "20d" below the names.
fn is_column_formats(row: &Record) -> bool {
    let is_format = |cell: Cell<'_>| {
        cell.text().strip_suffix(['s', 'd', 'n']).is_some_and(|width| width.parse::<u8>().is_ok())
    };
    row.cells().all(is_format) && row.cells().any(|cell| cell.text().ends_with(['d', 'n']))
}

/// As the buoys of NOAA write "#YY" above "#yr".
fn starts_as_tag(row: &Record) -> bool {
    row.cell(0).text().strip_prefix('#').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn is_rising<'a>(cells: impl Iterator<Item = Cell<'a>>) -> bool {
    let numbers: Option<Vec<u32>> = cells.map(|cell| cell.text().parse().ok()).collect();
    numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b))
}

struct Grid<'a> {
    rows: &'a [Record],
    /// The later rows of the usual width, which are taken to be data.
    body: Vec<&'a Record>,
    separator: Option<Separator>,
    options: &'a Options,
    width: usize,
    /// The number of columns up to the last that holds a value in `body`.
    extent: usize,
    /// How many columns hold a value in `body`.
    used: usize,
    /// For each column, whether `body` mostly has numbers, times or booleans there.
    typed: Vec<bool>,
}

impl<'a> Grid<'a> {
    fn new(rows: &'a [Record], separator: Option<Separator>, options: &'a Options) -> Self {
        let width = match separator {
            Some(_) => usual_width(rows),
            None => rows.iter().map(Record::extent).max().unwrap_or(0),
        };
        let mut body: Vec<_> =
            rows.iter().filter(|r| separator.is_none() || r.len() == width).collect();
        body.drain(..body.len() / 2);
        let count = |column: usize, test: fn(&str) -> bool| {
            body.iter().filter(|row| test(row.cell(column).text())).count()
        };
        let is_typed = |column| {
            let typed = count(column, cell::is_typed);
            typed > 0 && typed * 2 >= count(column, |text| !words::is_missing(text))
        };
        let typed = (0..width).map(is_typed).collect();
        let used = (0..width).filter(|&column| count(column, |text| !text.is_empty()) > 0).count();
        let extent = body.iter().map(|row| row.extent()).max().unwrap_or(0);
        Self { rows, body, separator, options, width, extent, used, typed }
    }

    /// The index of the table's first row, and the names in it if it is a header.
    fn top(&self) -> (usize, Option<Vec<Cell<'a>>>) {
        let options = self.options;
        let is_first_row_given = options.skip_lines.is_some();
        let rows = if is_first_row_given { &self.rows[..1] } else { self.rows };
        let first_data = rows.iter().position(|row| self.is_data(row));
        let follows_gap = |index: usize| index > 0 && rows[index].line > rows[index - 1].line + 1;
        let names = |index: usize| self.names(&rows[index]).filter(|names| self.is_header(names));
        let best = if self.typed.contains(&true) {
            let after_gap = (0..rows.len().min(30)).find(|&i| follows_gap(i) && names(i).is_some());
            let start = after_gap.filter(|&index| self.is_preamble(index)).unwrap_or(0);
            let end = (start..rows.len()).find(|&i| self.is_data(&rows[i]) && names(i).is_none());
            let rank = |&index: &usize| {
                let row = &rows[index];
                let distinct: HashSet<_> =
                    row.cells().map(Cell::text).filter(|t| !t.is_empty()).collect();
                let block = (0..=index).rfind(|&index| follows_gap(index));
                let is_remark = row.starts_as_comment() && row.cell(0).text() != "#";
                (
                    !self.is_units(row)
                        && (index == 0 || !self.divides_groups(&rows[index - 1], row)),
                    !is_remark,
                    distinct.len(),
                    self.names_time(row),
                    block,
                    Reverse(index),
                )
            };
            let candidates = (start..end.unwrap_or(rows.len())).filter(|&i| names(i).is_some());
            self.names_in_block(candidates.clone()).or_else(|| candidates.max_by_key(rank))
        } else {
            first_data.filter(|&index| names(index).is_some())
        };
        let first_fitting = || {
            // Values that are too few are a bad row, not a title.
            let is_cut =
                |row: &Record| row.len() > 1 && row.cells().all(|cell| cell::is_typed(cell.text()));
            let is_row =
                |row: &Record| is_cut(row) || self.names(row).is_some() && !row.starts_as_comment();
            rows.iter().position(is_row).into_iter().chain(first_data).min().unwrap_or(0)
        };
        let top = best.unwrap_or_else(first_fitting);
        let has_header = options.header || best.is_some() && !options.no_header;
        let row = &self.rows[top];
        (top, has_header.then(|| self.names(row).unwrap_or_else(|| row.cells().collect())))
    }

    /// In a block that ends with units, the row whose words go with those units: columns with one name
    /// have one unit. Of several such rows it is the most varied, and then the first.
    fn names_in_block(&self, candidates: impl Iterator<Item = usize> + Clone) -> Option<usize> {
        let units =
            &self.rows[candidates.clone().find(|&index| self.is_units(&self.rows[index]))?];
        let block = candidates.filter(|&index| {
            self.rows[index].line < units.line && self.rows[index].cell(0).text().is_empty()
        });
        let variety = |&index: &usize| {
            let words = header::texts(&self.rows[index]);
            let with_units: HashSet<_> = words.iter().zip(header::texts(units)).collect();
            let distinct = HashSet::<_>::from_iter(&words).len();
            (with_units.len() == distinct, distinct, Reverse(index))
        };
        block.max_by_key(variety).filter(|_| !units.cell(0).text().is_empty())
    }

    /// The rows of words between the names and the data, if they are units or the rest of the names.
    fn header_rows_below(&self, top: usize) -> &'a [Record] {
        const ROWS_MAX: usize = 6;
        let below = &self.rows[top + 1..];
        let wordy = below.iter().take(ROWS_MAX).take_while(|row| self.contrast(row.cells()).1 == 0);
        let adds_names = |lower| {
            self.continues_names(&self.rows[top], lower)
                || self.divides_groups(&self.rows[top], lower)
        };
        let count = match (self.options.units_row, wordy.clone().position(|row| self.is_units(row)))
        {
            (Some(true), _) => 1,
            (None, Some(0)) if is_campbell_units(&below[0]) => 2,
            (None, Some(units)) => units + 1,
            _ if below.first().is_some_and(is_column_formats) => 1,
            _ => wordy.take(1).filter(|lower| adds_names(lower)).count(),
        };
        &below[..count.min(below.len())]
    }

    /// The rows of words that stand right above the names, nearest first.
    fn header_rows_above(&self, top: usize) -> Vec<&'a Record> {
        let is_next = |(distance, row): &(u64, &Record)| {
            let has_columns =
                self.separator.is_none() || row.len() > 1 && row.extent() <= self.width;
            row.line + distance == self.rows[top].line
                && has_columns
                && !row.starts_as_comment()
                && self.contrast(row.cells()).1 == 0
        };
        (1..).zip(self.rows[..top].iter().rev()).take_while(is_next).map(|(_, row)| row).collect()
    }

    /// As weather stations write "Temp" above "Out", with nothing above "Date". A row of group names
    /// has more gaps, and a title starts at the left.
    fn continues_names(&self, upper: &'a Record, lower: &'a Record) -> bool {
        let filled = |row: &Record| row.cells().filter(|cell| !cell.text().is_empty()).count();
        let first_above = upper.cells().map(Cell::text).find(|text| !text.is_empty());
        upper.cell(0).text().is_empty()
            && self.names_time(lower)
            && filled(upper) * 2 > self.used
            && filled(lower) > filled(upper)
            && upper.cells().any(|cell| !cell.text().is_empty() && Some(cell.text()) != first_above)
            && !self.is_units(lower)
    }

    /// As "Temperature" and "Humidity" stand below "Outdoor", with no name below the time.
    fn divides_groups(&self, upper: &Record, lower: &'a Record) -> bool {
        let first = lower.cell(0).text();
        let (words, values) = self.contrast(lower.cells());
        self.names_time(upper)
            && (first.is_empty() || preamble::zone_in(first).is_some())
            && values == 0
            && words > 1
            && words * 2 >= self.used
            && !self.is_units(lower)
    }

    /// Whether the rows before `end` are details such as "Interval,60", which look like data but
    /// start with a word that starts no later row.
    fn is_preamble(&self, end: usize) -> bool {
        let (before, after) = self.rows.split_at(end);
        before.iter().all(|row| {
            let key = row.cell(0).text();
            let recurs = after.iter().any(|later| later.cell(0).text() == key);
            let is_detail = row.extent() <= 2 && !cell::is_typed(key) && !recurs;
            is_detail || !self.is_data(row)
        })
    }

    /// The row's cells, lined up with the columns, if it has about one for each.
    fn names(&self, row: &'a Record) -> Option<Vec<Cell<'a>>> {
        let mut names: Vec<_> = row.cells().collect();
        let first = names.first()?.text();
        let is_spaced =
            matches!(self.separator, Some(Separator::Whitespace | Separator::Byte(b'\t')));
        if names.len() == self.width + 1 && (first == "#" || first.ends_with(':')) {
            names.remove(0);
        } else if let Some(name) = first.strip_prefix("# ") {
            names[0].raw = name;
        } else if names.len() + 1 == self.width && self.extent == self.width {
            // R leaves out the name of its column of row names.
            let labels = || self.body.iter().map(|row| row.cell(0));
            let is_distinct =
                labels().map(Cell::text).collect::<HashSet<_>>().len() == self.body.len();
            let is_quoted = labels().chain([names[0]]).all(|cell| cell.form == Form::Quoted);
            let is_named = names.len() > 1 && (!self.typed[0] || is_rising(labels()));
            if is_distinct && (is_quoted || is_spaced && is_named) {
                names.insert(0, Cell { raw: "", form: Form::Bare });
            }
        }
        let filled = names.iter().filter(|cell| !cell.text().is_empty()).count();
        let fits = self.separator.is_none()
            || names.len() >= self.extent
                && names[self.width.min(names.len())..].iter().all(|c| c.raw.is_empty());
        let is_indexed = self.used == 2 && filled == 1 && names[0].text().is_empty();
        (fits && (filled * 2 > self.used || is_indexed)).then_some(names)
    }

    /// How many of the cells in typed columns are words, and how many are values.
    fn contrast(&self, cells: impl Iterator<Item = Cell<'a>>) -> (usize, usize) {
        let mut counts = (0, 0);
        for (column, cell) in cells.enumerate().take(self.width).filter(|(c, _)| self.typed[*c]) {
            let below = || self.body.iter().map(|row| row.cell(column));
            // "No" and "on" are names too, unless the column spells its booleans that way.
            let is_stray =
                |pair| below().all(|cell| words::boolean_pair(cell.text()) != Some(pair));
            let is_marked = cell.is_literal() && !below().any(|cell| cell.is_literal())
                || words::boolean_pair(cell.text()).is_some_and(is_stray)
                // A column of numbers for each quarter of an hour is named after its time of day.
                || Clock::parse(cell.text()).is_some() && below().any(|cell| cell::is_number(cell.text()));
            if cell::is_typed(cell.text()) && !is_marked {
                counts.1 += 1;
            } else if is_marked || !words::is_missing(cell.text()) {
                counts.0 += 1;
            }
        }
        counts
    }

    fn is_data(&self, row: &'a Record) -> bool {
        let (words, values) = self.contrast(row.cells());
        let fits =
            self.separator.is_none() || row.len() >= self.extent && row.extent() <= self.width;
        let is_tag = row
            .cell(0)
            .text()
            .strip_prefix('#')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()))
            && !self.body.last().is_some_and(|last| last.starts_as_comment());
        let is_remark = row.starts_as_comment() && (values == 0 || is_tag);
        let is_full = || self.names(row).is_some() && !self.typed.contains(&true);
        fits && !is_remark && words == 0 && (values > 0 || is_full())
    }

    fn is_header(&self, names: &[Cell<'a>]) -> bool {
        let keys: Vec<_> = names.iter().map(|name| name_key(name.text())).collect();
        let known = self.options.expected.iter().filter(|(name, _)| keys.contains(&name_key(name)));
        if known.count() * 2 > names.len() {
            return true;
        }
        if !self.typed.contains(&true) {
            // Among labels alone, a name is what does not come again below.
            let repeats = |(column, name): (usize, &Cell<'_>)| {
                let same = self.rows.iter().filter(|row| row.cell(column).text() == name.text());
                !name.text().is_empty() && same.count() > 1
            };
            return !names.iter().enumerate().any(repeats);
        }
        let (words, values) = self.contrast(names.iter().copied());
        // Channel numbers or years after a first name: "time,1,2,3" and "site,2023,2024".
        let rest = || names.iter().skip(1).copied().filter(|name| !name.text().is_empty());
        let are_years =
            rest().all(|name| name.text().parse().is_ok_and(|y: u32| (1900..2100).contains(&y)));
        let is_led = self.typed[0] && !cell::is_typed(names[0].text());
        let next_is_alike = || self.body.iter().any(|row| is_rising(row.cells().skip(1)));
        words > values
            || (is_led || are_years) && values > 1 && is_rising(rest()) && !next_is_alike()
    }

    fn is_units(&self, row: &'a Record) -> bool {
        let is_enclosed = |text: &str| text.starts_with(['[', '(']) && text.ends_with([']', ')']);
        let is_unit = |cell: &Cell<'_>| words::is_unit(cell.text()) || is_enclosed(cell.text());
        let typed = row.cells().zip(&self.typed).filter(|(_, typed)| **typed);
        let units = typed.filter(|(cell, _)| is_unit(cell)).count();
        let (words, values) = self.contrast(row.cells());
        // Names such as "t" and "m" spell units too, but units come second.
        let above = self.rows.iter().take_while(|above| above.line < row.line).last();
        let is_tagged = starts_as_tag(row) && above.is_some_and(starts_as_tag);
        let has_names_above = above.is_some_and(|above| {
            self.names(above).is_some_and(|names| self.is_header(&names))
                && (is_tagged || !above.starts_as_comment())
                && (is_tagged || self.names_time(above) || !self.names_time(row))
        });
        // Dashes stand for "no unit" or underline the names, unless they mean "missing" below.
        let is_dash = |cell: Cell<'_>| {
            cell.form == Form::Bare
                && !cell.text().is_empty()
                && cell.text().bytes().all(|b| b == b'-')
        };
        let is_rule = row
            .cells()
            .all(|cell| is_dash(cell) || cell.raw.trim().is_empty() && !cell.is_literal())
            && !self.rows.iter().any(|below| below.line > row.line && below.cells().any(is_dash));
        has_names_above
            && values == 0
            && (is_rule || is_campbell_units(row) || units > 0 && (is_tagged || units * 2 >= words))
    }

    fn names_time(&self, row: &Record) -> bool {
        row.cells().zip(&self.typed).any(|(cell, typed)| *typed && names::names_a_time(cell.text()))
    }

    /// Names that are too few or too many for the rows must not pass for a title.
    fn check_no_header_was_missed(&self, input: &Input, top: usize) -> Result<Option<Warning>> {
        let Some(above) = self.rows[..top].last() else { return Ok(None) };
        let is_marked = matches!(self.separator, Some(Separator::Byte(_)));
        let is_names = above.extent() > 1
            && !above.starts_as_comment()
            && above.line + 1 == self.rows[top].line
            && !above.cells().any(|cell| cell::is_typed(cell.text()));
        if !is_names || self.options.no_header || !self.options.names.is_empty() {
            return Ok(None);
        }
        if !is_marked {
            // Between spaces, a title looks just like names of two words.
            let message = format!(
                "line {} is taken for a title, since it has not one name for \
                    each column; {NAMES} names the columns",
                above.line
            );
            return Ok(Some(Doubt::TitleLine.warning(message)));
        }
        let cause = format!(
            "the header has {} names, but the rows have {} cells",
            above.extent(),
            self.width
        );
        let hint = format!(
            "give each column a name, quote cells that hold the \
            separator, or pass {NAMES}, {HEADER} or {SHORT_ROWS}"
        );
        Err(input.error_at(Code::BadInput, above.line, cause, hint))
    }
}
