//! Builds a circuit of fixed gates, and leaves out what it can: constants fold, a negation goes
//! into the table of its reader, equal gates are one, and gates that reach no output are dropped.

use std::collections::BTreeMap;

use priviot_error::{Code, Result};

use crate::{Circuit, Gate, Table, Wire};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bit {
    Constant(bool),
    /// With whether it is negated.
    Wire(Wire, bool),
}

impl std::ops::Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Wire(wire, negated) => Self::Wire(wire, !negated),
        }
    }
}

impl Bit {
    fn wire(self) -> Option<Wire> {
        if let Self::Wire(wire, _) = self { Some(wire) } else { None }
    }

    /// Its value when its wire has `value`.
    fn given(self, value: bool) -> bool {
        match self {
            Self::Constant(own) => own,
            Self::Wire(_, negated) => value ^ negated,
        }
    }
}

pub struct Builder {
    circuit: Circuit,
    known: BTreeMap<(u8, [Wire; 2]), Wire>,
}

impl Builder {
    pub fn new(inputs: Vec<usize>) -> Result<(Self, Vec<Bit>)> {
        let circuit = Circuit::new(inputs)?;
        let bits = (0..circuit.wires).map(|wire| Bit::Wire(wire, false)).collect();
        Ok((Self { circuit, known: BTreeMap::new() }, bits))
    }

    pub fn gates(&self) -> usize {
        self.circuit.gates.len()
    }

    pub fn gate(&mut self, table: Table, a: Bit, b: Bit) -> Result<Bit> {
        let (Some(x), Some(y)) = (a.wire().or(b.wire()), b.wire().or(a.wire())) else {
            return Ok(Bit::Constant(table.at(a.given(false), b.given(false))));
        };
        let wires = [x.min(y), x.max(y)];
        let value =
            |bit: Bit, low, high| bit.given(if bit.wire() == Some(wires[0]) { low } else { high });
        let table = Table::of(|low, high| table.at(value(a, low, high), value(b, low, high)));
        // Each function is kept as the one of it and its negation that gives 0 for two zeros.
        let negated = table.at(false, false);
        let wire = match if negated { table.0 ^ 0b1111 } else { table.0 } {
            0b0000 => return Ok(Bit::Constant(negated)),
            0b1100 => wires[0],
            0b1010 => wires[1],
            table => match self.known.get(&(table, wires)) {
                Some(wire) => *wire,
                None => *self
                    .known
                    .entry((table, wires))
                    .or_insert(self.circuit.push(Gate::Fixed(Table(table)), wires)?),
            },
        };
        Ok(Bit::Wire(wire, negated))
    }

    pub fn select(&mut self, condition: Bit, yes: Bit, no: Bit) -> Result<Bit> {
        match (yes, no) {
            (Bit::Constant(value), other) => self.gate(
                Table::of(|condition, other| if condition { value } else { other }),
                condition,
                other,
            ),
            (_, Bit::Constant(_)) => self.select(!condition, no, yes),
            _ => {
                let difference = self.gate(Table::XOR, yes, no)?;
                let change = self.gate(Table::AND, difference, condition)?;
                self.gate(Table::XOR, change, no)
            }
        }
    }

    pub fn finish(mut self, outputs: &[Vec<Bit>]) -> Result<Circuit> {
        for value in outputs {
            let wire = |bit: &Bit| match *bit {
                Bit::Wire(wire, false) => Ok(wire),
                other => self.circuit.push(
                    Gate::Fixed(Table::of(|own, _| other.given(own))),
                    [other.wire().unwrap_or(0); 2],
                ),
            };
            let wires: Vec<_> = value.iter().map(wire).collect::<Result<_>>()?;
            self.circuit.output(wires)?;
        }
        Ok(without_dead_gates(self.circuit))
    }
}

fn without_dead_gates(mut circuit: Circuit) -> Circuit {
    let inputs = circuit.input_bits();
    let mut is_live = vec![false; circuit.wires as usize];
    circuit.output_wires.iter().for_each(|wire| is_live[*wire as usize] = true);
    for (index, (_, operands)) in circuit.gates.iter().enumerate().rev() {
        if is_live[inputs + index] {
            operands.iter().for_each(|wire| is_live[*wire as usize] = true);
        }
    }
    let mut renamed = Vec::from_iter(0..inputs as Wire);
    let mut kept = Vec::new();
    for ((gate, operands), is_live) in circuit.gates.iter().zip(&is_live[inputs..]) {
        renamed.push((inputs + kept.len()) as Wire);
        kept.extend(is_live.then(|| (*gate, operands.map(|wire| renamed[wire as usize]))));
    }
    circuit.output_wires.iter_mut().for_each(|wire| *wire = renamed[*wire as usize]);
    circuit.wires = (inputs + kept.len()) as Wire;
    circuit.gates = kept;
    circuit
}

/// The same function, with no more gates.
pub fn simplified(circuit: &Circuit) -> Result<Circuit> {
    let (mut builder, mut bits) = Builder::new(circuit.inputs.clone())?;
    for (gate, [a, b]) in &circuit.gates {
        let Gate::Fixed(table) = gate else {
            return Err(Code::Usage.error(
                "the circuit is a universal one itself",
                "name the circuit of the function",
            ));
        };
        bits.push(builder.gate(*table, bits[*a as usize], bits[*b as usize])?);
    }
    let mut wires = circuit.output_wires.iter().map(|wire| bits[*wire as usize]);
    builder.finish(&Vec::from_iter(
        circuit.outputs.iter().map(|width| wires.by_ref().take(*width).collect()),
    ))
}
