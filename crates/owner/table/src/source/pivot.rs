//! Rows that are put together from values which lie all over a file, and so are held in memory.

use std::{collections::HashMap, ops::Range};

use priviot_error::{Code, Doubt, Result, name_key, setting::KEEP_LONG};

use super::{Heading, Ignored, Rows, Shape, too_many_columns};
use crate::{
    COLUMNS_MAX,
    input::Input,
    record::{Cell, Form, Record, Visit},
    twins::near_twins,
};

const CELLS_MAX: usize = 30_000_000;
const TEXT_BYTES_MAX: usize = 1 << 30;

#[derive(Debug)]
struct Entry {
    row: u32,
    column: u16,
    form: Form,
    text: Range<u32>,
}

#[derive(Debug, Default)]
struct Held {
    /// For each row, the line of its first value.
    lines: Vec<u64>,
    entries: Vec<Entry>,
    text: String,
    problems: Vec<Record>,
}

pub struct Pivot<'a> {
    input: &'a Input,
    pub headings: Vec<Heading>,
    held: Held,
    columns: HashMap<String, usize>,
    /// The first row of each key.
    rows: HashMap<String, u32>,
    /// For a row and a column that has a value there, the last row of that key that has one.
    taken: HashMap<(u32, u16), u32>,
    /// The next row with the same key.
    twins: HashMap<u32, u32>,
}

impl<'a> Pivot<'a> {
    /// `headings` are those of the cells that say which row a value belongs to.
    pub fn new(input: &'a Input, headings: Vec<Heading>) -> Self {
        Self {
            input,
            headings,
            held: Held::default(),
            columns: HashMap::new(),
            rows: HashMap::new(),
            taken: HashMap::new(),
            twins: HashMap::new(),
        }
    }

    /// It is added if it is new.
    pub fn column(&mut self, name: &str, unit: Option<&str>) -> Result<usize> {
        let column = *self.columns.entry(name_key(name)).or_insert(self.headings.len());
        if column == self.headings.len() {
            self.headings.push(Heading { unit: unit.map(String::from), ..Heading::named(name) });
        }
        if column < COLUMNS_MAX { Ok(column) } else { Err(too_many_columns(self.input)) }
    }

    /// Puts a value into the first row of this key that has none in its column.
    pub fn add(
        &mut self,
        line: u64,
        key: &[Cell<'_>],
        column: usize,
        value: Cell<'_>,
    ) -> Result<()> {
        let joined = String::from_iter(key.iter().flat_map(|cell| [cell.text(), "\0"]));
        let first = match self.rows.get(&joined) {
            Some(&first) => first,
            None => {
                let row = self.add_row(line, key)?;
                self.rows.insert(joined, row);
                row
            }
        };
        let row = match self.taken.get(&(first, column as u16)).copied() {
            None => first,
            Some(last) if let Some(&twin) = self.twins.get(&last) => twin,
            Some(last) => {
                let twin = self.add_row(line, key)?;
                self.twins.insert(last, twin);
                twin
            }
        };
        self.taken.insert((first, column as u16), row);
        self.put(row, column, value)
    }

    /// For a column whose values come in the order of the rows.
    pub fn add_to_row(
        &mut self,
        line: u64,
        row: usize,
        column: usize,
        value: Cell<'_>,
    ) -> Result<()> {
        self.held.lines.resize(self.held.lines.len().max(row + 1), line);
        self.put(row as u32, column, value)
    }

    pub fn add_problem(&mut self, line: u64, problem: String) -> Result<()> {
        self.held.problems.push(Record::bad(line, problem));
        self.check_size()
    }

    fn add_row(&mut self, line: u64, key: &[Cell<'_>]) -> Result<u32> {
        let row = self.held.lines.len() as u32;
        self.held.lines.push(line);
        key.iter().enumerate().try_for_each(|(column, cell)| self.put(row, column, *cell))?;
        Ok(row)
    }

    fn put(&mut self, row: u32, column: usize, cell: Cell<'_>) -> Result<()> {
        let start = self.held.text.len() as u32;
        self.held.text.push_str(cell.raw);
        let text = start..self.held.text.len() as u32;
        self.held.entries.push(Entry { row, column: column as u16, form: cell.form, text });
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        let Held { entries, problems, text, .. } = &self.held;
        if entries.len() + 8 * problems.len() <= CELLS_MAX && text.len() <= TEXT_BYTES_MAX {
            return Ok(());
        }
        let cause =
            format!("rows are put together from at most {CELLS_MAX} cells, and 1 GiB of text");
        Err(self.input.error(
            Code::Limit,
            cause,
            format!("split the file, or pass {KEEP_LONG} for a long table"),
        ))
    }

    pub fn finish(mut self) -> Shape {
        self.held.entries.sort_by_key(|entry| entry.row);
        let names = Vec::from_iter(self.headings.iter().map(|heading| heading.text().to_owned()));
        let warning = near_twins(&names).map(|(first, second)| {
            let message = format!("there are both {first} and {second}, which count as different");
            Doubt::SimilarLevels.warning(message)
        });
        Shape { warning, ..Shape::new(self.headings, self.held) }
    }
}

impl Rows for Held {
    fn scan(&self, _: &Input, visit: Visit<'_>) -> Result<Ignored> {
        for problem in &self.problems {
            if visit(problem)?.is_break() {
                return Ok(Ignored::default());
            }
        }
        let mut record = Record::default();
        for entries in self.entries.chunk_by(|a, b| a.row == b.row) {
            record.reset(self.lines[entries[0].row as usize]);
            for Entry { column, form, text, .. } in entries {
                record.set(
                    usize::from(*column),
                    &self.text[text.start as usize..text.end as usize],
                    *form,
                );
            }
            if visit(&record)?.is_break() {
                break;
            }
        }
        Ok(Ignored::default())
    }
}
