//! A circuit under construction, with the numbers that its file gives to its wires.

use std::collections::HashMap;

use priviot_error::{Code, Result};

use super::lines::malformed;
use crate::{Circuit, GATES_MAX, Gate, Table, Wire};

const UNSET: Wire = Wire::MAX;

pub struct Wires {
    pub circuit: Circuit,
    /// Most files number their wires from zero, with few holes.
    dense: Vec<Wire>,
    sparse: HashMap<i64, Wire>,
}

impl Wires {
    pub fn new(widths: Vec<usize>, names: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut wires =
            Self { circuit: Circuit::new(widths)?, dense: Vec::new(), sparse: HashMap::new() };
        names
            .into_iter()
            .zip(0..wires.circuit.wires)
            .try_for_each(|(name, wire)| wires.name(name, wire))
            .map(|()| wires)
    }

    fn find(&self, name: i64) -> Option<Wire> {
        let dense = usize::try_from(name).ok().and_then(|index| self.dense.get(index));
        dense.filter(|wire| **wire != UNSET).or_else(|| self.sparse.get(&name)).copied()
    }

    pub fn get(&self, name: i64) -> Result<Wire> {
        self.find(name).ok_or_else(|| {
            Code::BadInput.error(
                format!("wire {name} is read before any gate sets it"),
                "the circuit has a cycle, or its gates are out of order",
            )
        })
    }

    pub fn name(&mut self, name: i64, wire: Wire) -> Result<()> {
        if self.find(name).is_some() {
            return Err(malformed(format!("wire {name} is set twice")));
        }
        if self.sparse.len() > GATES_MAX {
            return Err(crate::too_large("wires", GATES_MAX));
        }
        match usize::try_from(name) {
            Ok(index) if index < 2 * self.circuit.wires as usize + (1 << 16) => {
                self.dense.resize(self.dense.len().max(index + 1), UNSET);
                self.dense[index] = wire;
            }
            _ => drop(self.sparse.insert(name, wire)),
        }
        Ok(())
    }

    pub fn fixed(&mut self, table: Table, a: Wire, b: Wire) -> Result<Wire> {
        self.circuit.push(Gate::Fixed(table), [a, b])
    }

    pub fn constant(&mut self, value: bool) -> Result<Wire> {
        self.fixed(Table::of(|_, _| value), 0, 0)
    }

    pub fn select(&mut self, condition: Wire, yes: Wire, no: Wire) -> Result<Wire> {
        let difference = self.fixed(Table::XOR, yes, no)?;
        let change = self.fixed(Table::AND, difference, condition)?;
        self.fixed(Table::XOR, change, no)
    }

    pub fn gate(&mut self, gate: Gate, [a, b]: [i64; 2], results: &[i64]) -> Result<()> {
        let first = self.circuit.push(gate, [self.get(a)?, self.get(b)?])?;
        results.iter().zip(first..).try_for_each(|(name, wire)| self.name(*name, wire))
    }

    pub fn output(&mut self, names: impl IntoIterator<Item = i64>) -> Result<()> {
        let wires: Vec<_> = names.into_iter().map(|name| self.get(name)).collect::<Result<_>>()?;
        self.circuit.output(wires)
    }
}
