//! A circuit as a list of gates. The inputs are the first wires, and each gate adds the next.

use priviot_error::{Code, Result};
use serde::Serialize;

use crate::{BITS_MAX, Bits, GATES_MAX, too_large};

pub type Wire = u32;

/// A function of two bits: bit `2a + b` is its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(pub u8);

impl Table {
    pub const AND: Self = Self(0b1000);
    pub const OR: Self = Self(0b1110);
    pub const XOR: Self = Self(0b0110);
    pub const FIRST: Self = Self(0b1100);
    pub const NOT_FIRST: Self = Self(0b0011);

    pub fn of(function: impl Fn(bool, bool) -> bool) -> Self {
        Self((0..4).map(|row| u8::from(function(row & 2 != 0, row & 1 != 0)) << row).sum())
    }

    pub fn at(self, a: bool, b: bool) -> bool {
        self.0 >> (2 * u8::from(a) + u8::from(b)) & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Fixed(Table),
    /// Four programming bits are its table, lowest first.
    Universal,
    /// Has two outputs: its operands, which one programming bit swaps.
    Switch,
    /// Its first operand if one programming bit is set, else its second.
    Choice,
}

impl Gate {
    pub fn outputs(self) -> u32 {
        1 + u32::from(self == Self::Switch)
    }

    pub fn program_bits(self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Universal => 4,
            Self::Switch | Self::Choice => 1,
        }
    }
}

/// A gate reads only earlier wires.
#[derive(Clone, Debug)]
pub struct Circuit {
    /// The bits of each value.
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
    pub(crate) gates: Vec<(Gate, [Wire; 2])>,
    pub(crate) output_wires: Vec<Wire>,
    pub(crate) wires: Wire,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub gates: usize,
    /// AND and its kin, such as OR. The other fixed gates are XOR, NOT, copies and constants.
    pub and_gates: usize,
    pub x_switches: usize,
    pub y_switches: usize,
    pub universal_gates: usize,
    /// What garbling would pay for: one for an AND or a switch, and three for a universal gate.
    pub and_size: usize,
    pub program_bits: usize,
    pub depth: u32,
}

impl Circuit {
    pub fn new(inputs: Vec<usize>) -> Result<Self> {
        match inputs.iter().try_fold(0_usize, |sum, bits| sum.checked_add(*bits)) {
            Some(0) => {
                Err(Code::BadInput.error("the circuit has no input", "give it at least one bit"))
            }
            Some(bits @ ..=BITS_MAX) => Ok(Self {
                inputs,
                outputs: Vec::new(),
                gates: Vec::new(),
                output_wires: Vec::new(),
                wires: bits as Wire,
            }),
            _ => Err(too_large("input bits", BITS_MAX)),
        }
    }

    /// Returns its first output.
    ///
    /// # Panics
    /// If an operand does not exist yet.
    pub fn push(&mut self, gate: Gate, operands: [Wire; 2]) -> Result<Wire> {
        assert!(operands.iter().all(|wire| *wire < self.wires));
        if self.gates.len() == GATES_MAX {
            return Err(too_large("gates", GATES_MAX));
        }
        self.gates.push((gate, operands));
        self.wires += gate.outputs();
        Ok(self.wires - gate.outputs())
    }

    /// Adds one output value.
    pub fn output(&mut self, wires: impl IntoIterator<Item = Wire>) -> Result<()> {
        let before = self.output_wires.len();
        self.output_wires.extend(wires.into_iter().inspect(|wire| assert!(*wire < self.wires)));
        self.outputs.push(self.output_wires.len() - before);
        if self.output_wires.len() > BITS_MAX {
            Err(too_large("output bits", BITS_MAX))
        } else {
            Ok(())
        }
    }

    pub fn input_bits(&self) -> usize {
        self.inputs.iter().sum()
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    pub fn program_bits(&self) -> usize {
        self.gates.iter().map(|(gate, _)| gate.program_bits()).sum()
    }

    /// One bit at a time, and with no care for time. [`crate::Machine`] is tested against it.
    pub fn evaluate_plainly(&self, inputs: &Bits, program: &Bits) -> Bits {
        let mut values = Vec::from_iter((0..self.input_bits()).map(|index| inputs.get(index) == 1));
        let mut program = program.iter();
        let mut next = || program.next().unwrap_or(0);
        for (gate, operands) in &self.gates {
            let [a, b] = operands.map(|wire| values[wire as usize]);
            match gate {
                Gate::Fixed(table) => values.push(table.at(a, b)),
                Gate::Universal => {
                    values.push(Table((0..4).map(|row| next() << row).sum()).at(a, b))
                }
                Gate::Switch => values.extend(if next() == 1 { [b, a] } else { [a, b] }),
                Gate::Choice => values.push(if next() == 1 { a } else { b }),
            }
        }
        self.output_wires.iter().map(|wire| u8::from(values[*wire as usize])).collect()
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            gates: self.gates.len(),
            program_bits: self.program_bits(),
            ..Summary::default()
        };
        let mut depths = vec![0; self.input_bits()];
        for (gate, operands) in &self.gates {
            match gate {
                Gate::Fixed(table) => summary.and_gates += table.0.count_ones() as usize % 2,
                Gate::Universal => summary.universal_gates += 1,
                Gate::Switch => summary.x_switches += 1,
                Gate::Choice => summary.y_switches += 1,
            }
            let depth = 1 + u32::max(depths[operands[0] as usize], depths[operands[1] as usize]);
            depths.extend(std::iter::repeat_n(depth, gate.outputs() as usize));
        }
        summary.depth =
            self.output_wires.iter().map(|wire| depths[*wire as usize]).max().unwrap_or(0);
        summary.and_size = summary.and_gates
            + summary.x_switches
            + summary.y_switches
            + 3 * summary.universal_gates;
        summary
    }
}
