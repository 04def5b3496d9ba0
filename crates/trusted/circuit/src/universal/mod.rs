//! Valiant's universal circuit. Its wiring follows from three sizes, and its programming bits make
//! it any circuit within them.
//!
//! Inputs, gates and outputs stand in a row of poles. Once each has at most two readers, the wires
//! split into two sets with one wire into and one out of each pole, and a `network` routes each set.

mod network;

use std::io::{self, Write};

use priviot_error::{Code, Result};
use serde::{Deserialize, Serialize};

use self::network::{Network, Port, Wiring, two_colours};
use crate::{Bits, Circuit, Gate, Table, builder::simplified};

pub const POLES_MAX: usize = 1 << 18;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    pub input_bits: usize,
    pub gates: usize,
    pub output_bits: usize,
}

/// A circuit in which nothing has more than two readers. Its poles are its inputs, then its gates.
pub struct Function {
    input_bits: usize,
    /// A gate whose table ignores an operand lacks it.
    gates: Vec<(Table, [Option<usize>; 2])>,
    outputs: Vec<usize>,
}

impl Function {
    pub fn new(circuit: &Circuit) -> Result<Self> {
        let circuit = simplified(circuit)?;
        let operands =
            |&(_, [a, b]): &(Gate, [u32; 2])| [Some(a as usize), (a != b).then_some(b as usize)];
        let mut readers = vec![0; circuit.wires as usize];
        let outputs = circuit.output_wires.iter().map(|wire| *wire as usize);
        circuit
            .gates
            .iter()
            .flat_map(operands)
            .flatten()
            .chain(outputs.clone())
            .for_each(|wire| readers[wire] += 1);

        let input_bits = circuit.input_bits();
        let mut function = Self { input_bits, gates: Vec::new(), outputs: Vec::new() };
        // For each wire, the pole that carries it now, and whether that has a reader already.
        let mut carriers = Vec::from_iter((0..input_bits).map(|pole| (pole, false)));
        let mut read = |function: &mut Self, carriers: &mut Vec<(usize, bool)>, wire: usize| {
            readers[wire] -= 1;
            let (mut pole, is_read) = carriers[wire];
            if is_read && readers[wire] > 0 {
                pole = function.push(Table::FIRST, [Some(pole), None]);
            }
            carriers[wire] = (pole, true);
            pole
        };
        for entry in &circuit.gates {
            let Gate::Fixed(table) = entry.0 else { continue };
            let poles = operands(entry).map(|wire| Some(read(&mut function, &mut carriers, wire?)));
            let table = if poles[1].is_some() { table } else { Table::of(|a, _| table.at(a, a)) };
            carriers.push((function.push(table, poles), false));
        }
        function.outputs = outputs.map(|wire| read(&mut function, &mut carriers, wire)).collect();
        Ok(function)
    }

    fn push(&mut self, table: Table, operands: [Option<usize>; 2]) -> usize {
        self.gates.push((table, operands));
        self.input_bits + self.gates.len() - 1
    }

    /// The least that hold it.
    pub fn sizes(&self) -> Sizes {
        Sizes {
            input_bits: self.input_bits,
            gates: self.gates.len().max(1),
            output_bits: self.outputs.len(),
        }
    }

    pub fn program(&self, sizes: Sizes) -> Result<Bits> {
        let own = self.sizes();
        if (own.input_bits, own.output_bits) != (sizes.input_bits, sizes.output_bits)
            || own.gates > sizes.gates
        {
            return Err(Code::Limit.error(
                format!("the function needs {own}, and the universal circuit has {sizes}"),
                "agree on sizes that hold it",
            ));
        }
        Ok(sizes.build(self)?.program)
    }
}

impl std::fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} input bits, {} gates and {} output bits",
            self.input_bits, self.gates, self.output_bits
        )
    }
}

impl Sizes {
    pub fn check(self) -> Result<usize> {
        let counts = [self.input_bits, self.gates, self.output_bits];
        let poles = counts.iter().fold(0_usize, |sum, count| sum.saturating_add(*count));
        if counts.contains(&0) || poles > POLES_MAX {
            return Err(Code::Limit.error(format!("a universal circuit has at least one input bit, gate and output bit, and at most {POLES_MAX} together"), "choose other sizes"));
        }
        Ok(poles)
    }

    /// About the most that building one takes.
    pub fn memory_bytes(self) -> Result<usize> {
        self.check().map(|poles| poles * (poles.ilog2() as usize + 1) * 200)
    }

    pub fn circuit(self) -> Result<Circuit> {
        Ok(self
            .build(&Function {
                input_bits: self.input_bits,
                gates: Vec::new(),
                outputs: Vec::new(),
            })?
            .circuit)
    }

    /// The function decides only the programming bits.
    fn build(self, function: &Function) -> Result<Wiring> {
        let poles = self.check()?;
        let first_output = self.input_bits + self.gates;
        let of_gates =
            (self.input_bits..).zip(&function.gates).flat_map(|(pole, (_, operands))| {
                operands.iter().flatten().map(move |from| (*from, pole))
            });
        let edges =
            Vec::from_iter(of_gates.chain(function.outputs.iter().copied().zip(first_output..)));
        let colours = two_colours(&edges, poles);
        // Which network brings each pole its first operand.
        let mut first_from = vec![0; poles];
        edges.iter().zip(&colours).rev().for_each(|((_, to), colour)| first_from[*to] = *colour);

        let ports =
            Vec::from_iter((0..poles).map(|pole| Port {
                sends: pole < first_output,
                receives: pole >= self.input_bits,
            }));
        let mut networks = [0, 1].map(|own| {
            Network::new(
                ports.clone(),
                &Vec::from_iter(
                    edges
                        .iter()
                        .zip(&colours)
                        .filter(|(_, colour)| **colour == own)
                        .map(|(edge, _)| *edge),
                ),
            )
        });
        let mut wiring =
            Wiring { circuit: Circuit::new(vec![self.input_bits])?, program: Bits::default() };
        let mut outputs = Vec::new();
        for (pole, is_crossed) in first_from.into_iter().map(|network| network == 1).enumerate() {
            let arriving =
                [networks[0].receive(pole, &mut wiring)?, networks[1].receive(pole, &mut wiring)?];
            let wire = match arriving {
                [Some(a), Some(b)] if pole >= first_output => {
                    outputs.push(wiring.gate(Gate::Choice, [a, b], u8::from(!is_crossed))?);
                    None
                }
                [Some(a), Some(b)] => {
                    let table = function
                        .gates
                        .get(pole - self.input_bits)
                        .map_or(Table(0), |(table, _)| *table);
                    let table = if is_crossed { Table::of(|a, b| table.at(b, a)) } else { table };
                    Some(wiring.gate(Gate::Universal, [a, b], table.0)?)
                }
                _ => Some(pole as u32),
            };
            networks.iter_mut().try_for_each(|network| network.send(pole, wire, &mut wiring))?;
        }
        wiring.circuit.output(outputs).map(|()| wiring)
    }
}

/// How many programming bits each line of a programming file holds.
pub fn program_widths(circuit: &Circuit) -> impl Iterator<Item = usize> {
    circuit.gates.iter().map(|(gate, _)| gate.program_bits()).filter(|bits| *bits > 0)
}

fn list(out: &mut dyn Write, kind: char, mut wires: impl Iterator<Item = u32>) -> io::Result<()> {
    write!(out, "{kind}")?;
    wires.try_for_each(|wire| write!(out, " {wire}"))?;
    writeln!(out)
}

/// In the format of ENCRYPTO's compiler, which has no fixed gates.
pub fn write_circuit(circuit: &Circuit, out: &mut dyn Write) -> io::Result<()> {
    let mut next = circuit.input_bits() as u32;
    list(out, 'C', 0..next)?;
    for &(gate, operands) in &circuit.gates {
        let kind = match gate {
            Gate::Switch => 'X',
            Gate::Choice => 'Y',
            Gate::Universal => 'U',
            Gate::Fixed(_) => {
                return Err(io::Error::other("a universal circuit has no fixed gate"));
            }
        };
        list(out, kind, operands.into_iter().chain(next..next + gate.outputs()))?;
        next += gate.outputs();
    }
    list(out, 'O', circuit.output_wires.iter().copied())
}

pub fn write_program(circuit: &Circuit, program: &Bits, out: &mut dyn Write) -> io::Result<()> {
    let mut bits = program.iter();
    program_widths(circuit).try_for_each(|width| {
        writeln!(
            out,
            "{}",
            (0..width).zip(bits.by_ref()).map(|(place, bit)| bit << place).sum::<u8>()
        )
    })
}
