//! Guesses the separator and quoting of delimited text from its first rows.

use priviot_error::Result;

use super::{Sample, delimited::Dialect, layout::usual_width};
use crate::{
    Options, Quoting, Separator, cell,
    input::Input,
    record::{Form, Record},
};

/// `head` is the start of the file, decoded.
pub fn sniff(input: &Input, head: &str, options: &Options) -> Result<Dialect> {
    let first_line = head.lines().next().unwrap_or_default().split('\r').next().unwrap_or_default();
    let declared = first_line.trim_matches('"').strip_prefix("sep=").and_then(|s| s.parse().ok());
    let start = Dialect {
        separator: Separator::None,
        quoting: options.quoting.unwrap_or_else(|| usual_quote(head)),
        skip_lines: options.skip_lines.unwrap_or(u64::from(declared.is_some())),
        quoted_form: Form::Quoted,
    };
    let attempt = |dialect: Dialect| {
        let sample = Sample::take(|visit| dialect.scan(input, visit));
        Trial::new(dialect, sample)
    };
    let trial = |separator| {
        let first = attempt(Dialect { separator, ..start });
        if options.quoting.is_none() && head.contains("\\\"") && first.is_troubled {
            let second = attempt(Dialect { separator, quoting: Quoting::Backslash, ..start });
            return if second.is_troubled { first } else { second };
        }
        first
    };
    let chosen = match options.separator.or(declared) {
        Some(separator) => trial(separator),
        None => choose(trial),
    };
    let cells = || chosen.rows.iter().flat_map(Record::cells).filter(|cell| !cell.raw.is_empty());
    let quotes_all = cells().all(|cell| cell.form == Form::Quoted)
        && chosen
            .rows
            .iter()
            .skip(1)
            .flat_map(Record::cells)
            .any(|cell| cell::is_typed(cell.text()));
    let quoted_form = if quotes_all { Form::Bare } else { Form::Quoted };
    Ok(Dialect { quoted_form, ..chosen.dialect })
}

/// Single quotes count only if whole cells stand in them and no double quote is in sight.
fn usual_quote(head: &str) -> Quoting {
    let cells = || head.split([',', ';', '\t', '\r', '\n']).map(str::trim);
    let opened = cells().filter(|cell| cell.starts_with('\'')).count();
    let closed = cells().filter(|cell| cell.ends_with('\'')).count();
    let is_whole =
        cells().any(|cell| cell.len() > 2 && cell.starts_with('\'') && cell.ends_with('\''));
    let is_single = is_whole && opened > 1 && opened.abs_diff(closed) <= 1 && !head.contains('"');
    if is_single { Quoting::Single } else { Quoting::Double }
}

fn choose(trial: impl Fn(Separator) -> Trial) -> Trial {
    // Of equal scores the last wins, so a comma, which may be a decimal mark, yields to ; and tab.
    let marks = b"|,;\t".iter().map(|&byte| trial(Separator::Byte(byte)));
    let marked = marks.filter(Trial::is_table).max_by(|a, b| a.score().total_cmp(&b.score()));
    let spaced = Some(trial(Separator::Whitespace)).filter(|t| t.is_table() && t.typed > 0.0);
    let best = match (marked, spaced) {
        (Some(marked), Some(spaced)) if spaced.improves_on(&marked) => Some(spaced),
        (marked, spaced) => marked.or(spaced),
    };
    // One name above "21,5" or "2024-03-01 10:00" heads one column.
    let single = trial(Separator::None);
    let is_one_value = |row: &Record| cell::is_typed(row.cell(0).text());
    let is_single = |best: &Trial| {
        let is_marked = best.dialect.separator != Separator::Whitespace;
        let has_one_name = if is_marked { best.rows[0].len() == 1 } else { !best.starts_full() };
        has_one_name
            && !single.is_troubled
            && single
                .rows
                .iter()
                .skip(1)
                .all(|row| is_one_value(row) || cell::words::is_missing(row.cell(0).text()))
    };
    let is_phrases = |best: &Trial| {
        best.dialect.separator == Separator::Whitespace
            && best.typed < 0.5
            && best.rows[0].len() == 1
            && best.rows.get(1).is_some_and(|row| row.line == best.rows[0].line + 1)
    };
    // An open quote in the header leaves no rows to judge by, and its error is the answer.
    let broken = || {
        Some(trial(Separator::Byte(b',')))
            .filter(|comma| comma.is_troubled && comma.rows.is_empty())
    };
    best.filter(|best| !is_single(best) && !is_phrases(best)).or_else(broken).unwrap_or(single)
}

struct Trial {
    dialect: Dialect,
    rows: Vec<Record>,
    is_troubled: bool,
    width: usize,
    /// The share of rows that have the usual width.
    regular: f64,
    /// The share of those rows' text that is numbers, times and booleans.
    typed: f64,
}

impl Trial {
    fn new(dialect: Dialect, sample: Sample) -> Self {
        let mut rows = sample.records;
        let is_troubled = sample.error.is_some() || rows.iter().any(|row| row.problem.is_some());
        if !rows.iter().all(Record::starts_as_comment) {
            rows.retain(|row| !row.starts_as_comment());
        }
        let width = usual_width(&rows);
        let regular = || rows.iter().filter(|row| row.len() == width && row.problem.is_none());
        let texts = || regular().flat_map(Record::cells).map(|cell| cell.text());
        let typed: usize = texts().filter(|text| cell::is_typed(text)).map(str::len).sum();
        let typed = typed as f64 / texts().map(str::len).sum::<usize>().max(1) as f64;
        let regular = regular().count() as f64 / rows.len().max(1) as f64;
        Self { dialect, rows, is_troubled, width, regular, typed }
    }

    fn starts_full(&self) -> bool {
        self.rows.first().is_some_and(|row| row.len() == self.width)
    }

    fn is_table(&self) -> bool {
        let ends_full = self.rows.iter().rev().take(2).all(|row| row.len() == self.width);
        let has_header = self.starts_full() && self.dialect.separator != Separator::Whitespace;
        self.width > 1 && (self.regular >= 0.5 || has_header || ends_full)
    }

    fn score(&self) -> f64 {
        self.regular + self.typed + if self.starts_full() { 0.5 } else { 0.0 }
    }

    /// Whether splitting at whitespace, as `self` does, is better than splitting at a mark.
    fn improves_on(&self, marked: &Self) -> bool {
        let holds_numbers = |text: &str| {
            let numbers = text.split_whitespace().filter(|word| cell::is_number(word)).count();
            numbers > 1 && numbers == text.split_whitespace().count() && !cell::is_typed(text)
        };
        let lumped = marked.rows.iter().filter(|row| row.cells().any(|c| holds_numbers(c.text())));
        let frees_numbers = lumped.count() * 2 >= marked.rows.len() && self.typed > marked.typed;
        // A header typed with spaces above rows with tabs.
        let fits_header = marked.dialect.separator == Separator::Byte(b'\t')
            && self.width == marked.width
            && self.regular > marked.regular;
        let is_stray_mark = marked.regular < 0.5 && self.score() > marked.score();
        frees_numbers && self.regular >= marked.regular || fits_header || is_stray_mark
    }
}
