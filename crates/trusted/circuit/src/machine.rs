//! Runs steps. Which registers it touches depends only on the steps, and what it puts there is
//! computed by masks. Each bit of a register belongs to another evaluation.

use std::hint::black_box;

use zeroize::{Zeroize, Zeroizing};

use crate::{Bits, Table};

/// The evaluations that share a `[u64; 8]`.
pub const LANES: usize = 512;

/// Registers: the operands, then the results.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Fixed(Table, [u32; 3]),
    Universal([u32; 3]),
    Choice([u32; 3]),
    Switch([u32; 4]),
    Output(u32),
}

pub trait Word: Copy + Default + Zeroize {
    /// Applies a bitwise function.
    fn mix(self, other: Self, function: impl Fn(u64, u64) -> u64) -> Self;
}

impl Word for u8 {
    #[inline(always)]
    fn mix(self, other: Self, function: impl Fn(u64, u64) -> u64) -> Self {
        function(self.into(), other.into()) as u8
    }
}

impl Word for [u64; LANES / 64] {
    #[inline(always)]
    fn mix(self, other: Self, function: impl Fn(u64, u64) -> u64) -> Self {
        std::array::from_fn(|part| function(self[part], other[part]))
    }
}

pub struct Machine<'a, W: Word> {
    registers: Zeroizing<Vec<W>>,
    outputs: Zeroizing<Vec<W>>,
    program: &'a Bits,
    programmed: usize,
}

/// `rows` are masks, in the order of a [`Table`]'s bits.
#[inline(always)]
fn look_up(rows: [u64; 4], a: u64, b: u64) -> u64 {
    let unset = rows[0] ^ (rows[0] ^ rows[1]) & b;
    let set = rows[2] ^ (rows[2] ^ rows[3]) & b;
    unset ^ (unset ^ set) & a
}

impl<'a, W: Word> Machine<'a, W> {
    pub fn new(registers: usize, program: &'a Bits) -> Self {
        Self {
            registers: vec![W::default(); registers].into(),
            outputs: Zeroizing::default(),
            program,
            programmed: 0,
        }
    }

    pub fn start(&mut self, inputs: impl IntoIterator<Item = W>) {
        self.registers.iter_mut().zip(inputs).for_each(|(register, input)| *register = input);
        self.outputs.clear();
        self.programmed = 0;
    }

    pub fn outputs(&self) -> &[W] {
        &self.outputs
    }

    #[inline(always)]
    fn next_mask(&mut self) -> u64 {
        self.programmed += 1;
        // Left in the open, the optimiser would see that it has two values, and branch.
        black_box(u64::from(self.program.get(self.programmed - 1)).wrapping_neg())
    }

    #[inline(always)]
    fn gate(&mut self, [a, b, result]: [u32; 3], function: impl Fn(u64, u64) -> u64) {
        self.registers[result as usize] =
            self.registers[a as usize].mix(self.registers[b as usize], function);
    }

    /// # Panics
    /// If the step names a register that the machine lacks.
    #[inline(always)]
    pub fn run(&mut self, step: Step) {
        match step {
            Step::Fixed(Table(table), registers) => {
                let rows = [0, 1, 2, 3].map(|row| u64::from(table >> row & 1).wrapping_neg());
                self.gate(registers, |a, b| look_up(rows, a, b));
            }
            Step::Universal(registers) => {
                let rows = [(); 4].map(|()| self.next_mask());
                self.gate(registers, |a, b| look_up(rows, a, b));
            }
            Step::Choice(registers) => {
                let first = self.next_mask();
                self.gate(registers, |a, b| b ^ (a ^ b) & first);
            }
            Step::Switch([a, b, left, right]) => {
                let swap = self.next_mask();
                let a = self.registers[a as usize];
                let b = self.registers[b as usize];
                self.registers[left as usize] = a.mix(b, |a, b| a ^ (a ^ b) & swap);
                self.registers[right as usize] = a.mix(b, |a, b| b ^ (a ^ b) & swap);
            }
            Step::Output(register) => self.outputs.push(self.registers[register as usize]),
        }
    }
}
