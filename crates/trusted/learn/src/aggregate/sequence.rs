//! Gives each row the time to its device's next. Where that span crosses into another period, a copy
//! of the row starts there, so that each period gets its own share. All this goes by public times.

use std::collections::{BTreeMap, BTreeSet};

use priviot_error::{Code, Result};

use super::Add;
use crate::{
    BLOCK_ROWS, Block, Clock, DAY, NO_TIME, Period,
    expression::{Program, Step, TimeOperator},
};

const COPIES_MAX: u64 = 100_000_000;

pub struct Sequence<'a> {
    /// Each device's latest row, whose span is not known yet.
    latest: BTreeMap<u32, (i64, Vec<f64>)>,
    output: Output<'a>,
}

struct Output<'a> {
    /// Each gives the start of a period that the program tells apart.
    periods: Vec<(TimeOperator, &'a Clock)>,
    copies: u64,
    block: Block,
    add: Add<'a>,
}

impl<'a> Sequence<'a> {
    pub fn new(program: &'a Program, add: Add<'a>) -> Self {
        let period = |step: &Step| match *step {
            Step::Calendar(operator, clock, input) if program.steps[input] == Step::Time => {
                Some((operator.period_start()?, &program.clocks[clock]))
            }
            _ => None,
        };
        let has_spans = program.steps.contains(&Step::Span);
        let periods = program.steps.iter().filter_map(period).filter(|_| has_spans).collect();
        let output = Output { periods, copies: 0, block: Block::new(0), add };
        Self { latest: BTreeMap::new(), output }
    }

    /// False if the row is earlier than the device's last, and so cannot be taken.
    pub fn push(&mut self, device: u32, time: i64, values: &[f64]) -> Result<bool> {
        if time == NO_TIME {
            return self.output.row(device, time..time, values, true).map(|()| true);
        }
        match self.latest.get_mut(&device) {
            Some((earlier, _)) if time < *earlier => return Ok(false),
            Some((earlier, held)) => {
                self.output.span(device, *earlier..time, held)?;
                *earlier = time;
                held.copy_from_slice(values);
            }
            None => _ = self.latest.insert(device, (time, values.to_vec())),
        }
        Ok(true)
    }

    /// Returns the devices that it followed.
    pub fn finish(mut self) -> Result<BTreeSet<u32>> {
        for (device, (time, values)) in &self.latest {
            self.output.row(*device, *time..*time, values, true)?;
        }
        self.output.flush()?;
        Ok(self.latest.into_keys().collect())
    }
}

type Times = std::ops::Range<i64>;

impl Output<'_> {
    fn span(&mut self, device: u32, times: Times, values: &[f64]) -> Result<()> {
        let mut copies = Vec::new();
        let mut end = times.end;
        while let Some(start) = self.start_before(end).filter(|start| *start > times.start) {
            self.copies += 1;
            if self.copies > COPIES_MAX || copies.len() == BLOCK_ROWS * BLOCK_ROWS {
                return Err(Code::Limit.error(
                    "the gaps between readings span too many periods",
                    "group by longer periods, or choose a time without the gaps",
                ));
            }
            copies.push(start..end);
            end = start;
        }
        self.row(device, times.start..end, values, true)?;
        copies.into_iter().rev().try_for_each(|times| self.row(device, times, values, false))
    }

    /// The latest time before `end` at which a period starts.
    fn start_before(&self, end: i64) -> Option<i64> {
        let starts = self.periods.iter().filter_map(|(start, clock)| match *start {
            // Where the clocks move by half an hour, an hour begins later than its name says.
            TimeOperator::Start(period @ Period::Microseconds(length))
                if length.get() < DAY as u64 =>
            {
                Some(clock.stretch_around(period, end - 1).start)
            }
            start => start.of(clock, end - 1),
        });
        starts.filter(|start| *start < end).max()
    }

    fn row(&mut self, device: u32, times: Times, values: &[f64], is_reading: bool) -> Result<()> {
        let block = &mut self.block;
        block.columns.resize(values.len() + 2, [0.0; BLOCK_ROWS]);
        let own = [times.end.saturating_sub(times.start) as f64, f64::from(is_reading)];
        for (column, value) in block.columns.iter_mut().zip(values.iter().chain(&own)) {
            column[block.rows] = *value;
        }
        block.time[block.rows] = times.start;
        block.device[block.rows] = device;
        block.rows += 1;
        if block.rows == BLOCK_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.block.rows > 0 {
            self.block.keep_all();
            (self.add)(&self.block)?;
            self.block.rows = 0;
        }
        Ok(())
    }
}
