//! The rows below a header, without the comments, banners and totals among them.

use std::ops::ControlFlow;

use priviot_error::{Result, setting::SHORT_ROWS};

use super::{Cells, layout::Layout};
use crate::{
    cell::{self, words},
    input::Input,
    record::{Form, Record, Visit},
    source::{Ignored, Rows},
};

const BANNER_LINES_MAX: usize = 50;

#[derive(Debug)]
pub(super) struct Body {
    pub cells: Cells,
    pub layout: Layout,
    pub keep_totals: bool,
}

/// One pass. It holds rows back until the next one shows what they are.
struct Pass<'a, 'v> {
    body: &'a Body,
    visit: Visit<'v>,
    ignored: Ignored,
    last_line: u64,
    /// They are a banner if the header comes again after them.
    banner: Vec<Record>,
    /// A blank line or a comment came before the first of them.
    is_set_apart: bool,
    names_start_with_words: bool,
}

fn starts_with_figure(row: &Record) -> bool {
    row.cell(0).raw.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

impl Rows for Body {
    fn scan(&self, input: &Input, visit: Visit<'_>) -> Result<Ignored> {
        let mut pass = Pass {
            body: self,
            visit,
            ignored: Ignored::default(),
            last_line: self.layout.first_line,
            banner: Vec::new(),
            is_set_apart: false,
            names_start_with_words: !self.header_rows().any(starts_with_figure),
        };
        let mut flow = ControlFlow::Continue(());
        self.cells.scan(input, &mut |row| {
            if row.line >= self.layout.first_line {
                flow = pass.take(row)?;
            }
            Ok(flow)
        })?;
        if flow.is_continue() {
            let _ = pass.release_banner()?;
        }
        Ok(pass.ignored)
    }
}

impl Body {
    fn fits(&self, row: &Record) -> bool {
        let Layout { cells_min, cells_max, .. } = self.layout;
        row.len() >= cells_min && (row.len() <= cells_max || row.extent() <= cells_max)
    }

    fn is_remark(&self, row: &Record) -> bool {
        let first = row.cell(0).text();
        let is_marked =
            || first == "#" || ["# ", "// ", "```"].iter().any(|start| first.starts_with(start));
        let is_rule = first.len() >= 5
            && row.extent() == 1
            && first.bytes().all(|byte| b"=-*_".contains(&byte));
        is_rule || row.starts_as_comment() && (!self.fits(row) || is_marked())
    }

    fn header_rows(&self) -> impl Iterator<Item = &Record> {
        self.layout.header.iter().chain(&self.layout.further_header_rows)
    }

    fn repeats_header(&self, row: &Record) -> bool {
        let is_same = |other: &Record| {
            other.cells().map(|cell| cell.text()).eq(row.cells().map(|cell| cell.text()))
        };
        self.header_rows().any(is_same)
    }

    /// A row that was cut short starts with a value, and is no banner.
    fn may_be_banner(&self, row: &Record, is_set_apart: bool) -> bool {
        let is_odd = !self.fits(row) || is_set_apart && row.is_all_words();
        is_odd && self.layout.header.is_some() && !cell::is_typed(row.cell(0).text())
    }

    fn misfit(&self, row: &Record) -> Record {
        let found = row.len();
        let wanted = self.layout.cells_min.max(self.layout.cells_max.min(found));
        let cells = if found == 1 { "cell" } else { "cells" };
        let remedy =
            if found < wanted { format!(" ({SHORT_ROWS} allows that)") } else { String::new() };
        Record::bad(
            row.line,
            format!("the row has {found} {cells}, but the table has {wanted} columns{remedy}"),
        )
    }
}

impl Pass<'_, '_> {
    /// The fast path: nothing waits, and the row goes on from the last one with a figure.
    fn is_ordinary(&self, row: &Record) -> bool {
        self.names_start_with_words
            && self.banner.is_empty()
            && self.ignored.totals.is_none()
            && row.line == self.last_line + 1
            && starts_with_figure(row)
            && self.body.fits(row)
    }

    fn take(&mut self, row: &Record) -> Result<ControlFlow<()>> {
        if self.is_ordinary(row) {
            self.last_line = row.line;
            return (self.visit)(row);
        }
        if self.body.is_remark(row) {
            self.ignored.remarks += 1;
            return Ok(ControlFlow::Continue(()));
        }
        let is_set_apart = row.line > std::mem::replace(&mut self.last_line, row.line) + 1;
        if self.body.repeats_header(row) {
            self.ignored.remarks += 1 + self.banner.drain(..).count() as u64;
            return Ok(ControlFlow::Continue(()));
        }
        let label = row.cells().find(|cell| !cell.raw.is_empty());
        let is_totals =
            label.is_some_and(|cell| cell.form == Form::Bare && words::is_total(cell.text()));
        if !is_totals
            && self.banner.len() < BANNER_LINES_MAX
            && self.body.may_be_banner(row, is_set_apart || !self.banner.is_empty())
        {
            self.is_set_apart = is_set_apart || self.is_set_apart && !self.banner.is_empty();
            self.banner.push(row.clone());
            return Ok(ControlFlow::Continue(()));
        }
        if self
            .banner
            .last()
            .is_some_and(|last| self.is_set_apart && self.heads_another_table(last))
        {
            self.ignored.has_further_table = true;
            return Ok(ControlFlow::Break(()));
        }
        // A row that starts with "Total" is data after all if a row follows.
        if let Some(held) = self.ignored.totals.take() {
            self.banner.insert(0, held);
        }
        if self.release_banner()?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        if is_totals && !self.body.keep_totals {
            self.ignored.totals = Some(row.clone());
            return Ok(ControlFlow::Continue(()));
        }
        self.pass_on(row)
    }

    fn heads_another_table(&self, row: &Record) -> bool {
        let names = self.body.layout.header.iter().flat_map(Record::cells);
        let mut names = names.map(|name| name.text()).filter(|name| !name.is_empty());
        row.is_all_words() && names.any(|name| row.cells().any(|cell| cell.text() == name))
    }

    fn release_banner(&mut self) -> Result<ControlFlow<()>> {
        for row in std::mem::take(&mut self.banner) {
            if self.pass_on(&row)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn pass_on(&mut self, row: &Record) -> Result<ControlFlow<()>> {
        if self.body.fits(row) || row.problem.is_some() {
            (self.visit)(row)
        } else {
            (self.visit)(&self.body.misfit(row))
        }
    }
}
