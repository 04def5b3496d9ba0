//! Runs a program on a block, one step at a time for all of its rows.

use std::collections::BTreeMap;

use super::{Constant, Operand, Program, Step, row::entry};
use crate::{
    BLOCK_ROWS, Block, NO_TIME,
    oblivious::{Mode, look_up, masks, opaque, select, smaller},
    processor::vectorized,
};

/// A table with more entries is looked up, and not passed over once for each.
const TABLE_PASSES_MAX: usize = 32;

pub type Values = [f64; BLOCK_ROWS];

pub struct Evaluator<'p> {
    program: &'p Program,
    mode: Mode,
    are_public: &'p [bool],
    /// Of each step. Steps share one if they are never needed at once.
    register_of: Vec<usize>,
    registers: Vec<Box<Values>>,
    /// A step writes here, and this then changes places with its register.
    spare: Box<Values>,
    /// Of [`Step::Previous`], by step and device.
    carried: BTreeMap<(Operand, u32), f64>,
}

/// The values of the steps that were asked for.
#[derive(Clone, Copy)]
pub struct Evaluated<'a> {
    steps: &'a [Step],
    register_of: &'a [usize],
    registers: &'a [Box<Values>],
    pub block: &'a Block,
}

impl<'p> Evaluator<'p> {
    /// `are_public` is the program's [`Program::publicity`].
    pub fn new(
        program: &'p Program,
        are_public: &'p [bool],
        wanted: impl IntoIterator<Item = Operand>,
        mode: Mode,
    ) -> Self {
        let mut last_use = Vec::from_iter(0..program.steps.len());
        for (place, step) in program.steps.iter().enumerate() {
            step.inputs().for_each(|input| last_use[input] = place);
        }
        wanted.into_iter().for_each(|operand| last_use[operand] = usize::MAX);

        let mut busy_until: Vec<usize> = Vec::new();
        let register = |(place, step): (usize, &Step)| {
            if stored_column(step, 2).is_some() {
                return usize::MAX;
            }
            let free = busy_until.iter().position(|until| *until < place);
            let register = free.unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(register + 1), 0);
            busy_until[register] = last_use[place];
            register
        };
        let register_of = program.steps.iter().enumerate().map(register).collect();
        let spare = Box::new([0.0; BLOCK_ROWS]);
        let registers = vec![spare.clone(); busy_until.len()];
        Self { program, mode, are_public, register_of, registers, spare, carried: BTreeMap::new() }
    }

    pub fn bytes(&self) -> usize {
        self.registers.len() * size_of::<Values>() + 40 * self.carried.len()
    }

    pub fn evaluate<'a>(&'a mut self, block: &'a Block) -> Evaluated<'a> {
        let steps = &self.program.steps[..];
        let register_of = &self.register_of[..];
        for (place, step) in steps.iter().enumerate() {
            let known = Evaluated { steps, register_of, registers: &self.registers, block };
            let out = &mut *self.spare;
            match *step {
                Step::Column(_) | Step::Label(_) | Step::Span | Step::IsReading => continue,
                Step::Constant(Constant(number)) => out.fill(number),
                Step::Time => {
                    for (out, &time) in out.iter_mut().zip(&*block.time) {
                        *out = if time == NO_TIME { f64::NAN } else { time as f64 };
                    }
                }
                Step::Device => out
                    .iter_mut()
                    .zip(&*block.device)
                    .for_each(|(out, device)| *out = (*device).into()),
                Step::Unary(operator, input) => operator.apply(known.of(input), out),
                Step::Binary(operator, left, right) => {
                    operator.apply(known.of(left), known.of(right), out);
                }
                Step::Choose { condition, then, otherwise } => {
                    choose(known.of(condition), known.of(then), known.of(otherwise), out);
                }
                Step::Table(input, ref table) => {
                    let mode = if self.are_public[input] { Mode::Plain } else { self.mode };
                    read_table(mode, table, known.of(input), out);
                }
                Step::Calendar(operator, clock, input) => {
                    let times = &known.of(input)[..block.rows];
                    operator.apply(&self.program.clocks[clock], times, out);
                }
                Step::Previous(input) => {
                    carry(&mut self.carried, place, block, known.of(input), out);
                }
            }
            std::mem::swap(&mut self.registers[register_of[place]], &mut self.spare);
        }
        Evaluated { steps, register_of, registers: &self.registers, block }
    }
}

impl<'a> Evaluated<'a> {
    pub fn of(&self, operand: Operand) -> &'a Values {
        match stored_column(&self.steps[operand], self.block.columns.len()) {
            Some(column) => &self.block.columns[column],
            None => &self.registers[self.register_of[operand]],
        }
    }
}

/// The blocks of a sequence end in two columns of its own.
fn stored_column(step: &Step, columns: usize) -> Option<usize> {
    match *step {
        Step::Column(column) | Step::Label(column) => Some(column),
        Step::Span => Some(columns - 2),
        Step::IsReading => Some(columns - 1),
        _ => None,
    }
}

fn choose(condition: &Values, then: &Values, otherwise: &Values, out: &mut Values) {
    vectorized!({
        let holds = masks::<BLOCK_ROWS>(|row| condition[row] == 1.0);
        (0..BLOCK_ROWS).for_each(|row| out[row] = select(holds[row], then[row], otherwise[row]));
    });
}

fn read_table(mode: Mode, table: &[(u32, Constant)], levels: &Values, out: &mut Values) {
    if mode == Mode::Plain {
        let mut start = 0;
        for alike in levels.chunk_by(|a, b| a.to_bits() == b.to_bits()) {
            out[start..][..alike.len()].fill(entry(table, alike[0]));
            start += alike.len();
        }
        return;
    }
    if table.len() <= TABLE_PASSES_MAX {
        out.fill(table.first().map_or(f64::NAN, |(_, value)| value.0));
        return vectorized!(for &(place, Constant(value)) in table.iter().skip(1) {
            let reaches = masks::<BLOCK_ROWS>(|row| levels[row] + 1.0 >= f64::from(place));
            (0..BLOCK_ROWS).for_each(|row| out[row] = select(reaches[row], value, out[row]));
        });
    }
    let places = Vec::from_iter(table.iter().map(|(place, _)| f64::from(*place)));
    let values = Vec::from_iter(table.iter().map(|(_, value)| value.0));
    let past = |level: f64| select(opaque(level.is_nan()), 0.5, smaller(level + 1.5, f64::MAX));
    let queries = levels.map(past);
    out.copy_from_slice(&look_up(mode, [&places; 2], &values, [&queries; 2]));
}

fn carry(
    carried: &mut BTreeMap<(Operand, u32), f64>,
    step: Operand,
    block: &Block,
    values: &Values,
    out: &mut Values,
) {
    let is_missing = vectorized!(masks::<BLOCK_ROWS>(|row| values[row].is_nan()));
    let mut row = 0;
    for run in block.device[..block.rows].chunk_by(|a, b| a == b) {
        let kept = carried.entry((step, run[0])).or_insert(f64::NAN);
        let mut last = *kept;
        for _ in run {
            out[row] = last;
            last = select(is_missing[row], last, values[row]);
            row += 1;
        }
        *kept = last;
    }
}
