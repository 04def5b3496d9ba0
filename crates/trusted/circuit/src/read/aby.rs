//! The format of the ABY framework. A line's first word gives its kind.

use std::io::BufRead;

use priviot_error::Result;

use super::{
    lines::{Lines, Words, cut_short, malformed},
    wires::Wires,
};
use crate::{Circuit, Gate, Table};

pub fn read(lines: &mut Lines<impl BufRead>) -> Result<Circuit> {
    let mut values = Vec::<Vec<i64>>::new();
    let mut constants = Vec::new();
    let mut started = None;
    while let Some(mut line) = lines.next()? {
        match (line.word()?, &mut started) {
            ("S" | "C", None) => {
                values.extend(Some(line.numbers()?).filter(|names| !names.is_empty()))
            }
            ("S" | "C", Some(_)) => return Err(malformed("inputs come after a gate")),
            (value @ ("0" | "1"), None) if constants.len() < 2 => {
                constants.push((line.exactly::<i64, 1>()?[0], value == "1"))
            }
            (kind, Some(wires)) => gate(wires, kind, line)?,
            (kind, None) => {
                let mut wires = Wires::new(values.iter().map(Vec::len).collect(), values.concat())?;
                constants.iter().try_for_each(|&(name, value)| {
                    wires.constant(value).and_then(|wire| wires.name(name, wire))
                })?;
                gate(started.insert(wires), kind, line)?;
            }
        }
    }
    started.map(|wires| wires.circuit).ok_or_else(|| cut_short("has no gate"))
}

fn gate(wires: &mut Wires, kind: &str, line: Words<'_>) -> Result<()> {
    match kind {
        "X" => line
            .exactly()
            .and_then(|[a, b, result]| wires.gate(Gate::Fixed(Table::XOR), [a, b], &[result])),
        "A" => line
            .exactly()
            .and_then(|[a, b, result]| wires.gate(Gate::Fixed(Table::AND), [a, b], &[result])),
        "I" => line
            .exactly()
            .and_then(|[a, result]| wires.gate(Gate::Fixed(Table::NOT_FIRST), [a, a], &[result])),
        "M" => {
            let [no, yes, condition, result] = line.exactly()?;
            let wire = wires.select(wires.get(condition)?, wires.get(yes)?, wires.get(no)?)?;
            wires.name(result, wire)
        }
        "0" | "1" => wires
            .constant(kind == "1")
            .and_then(|wire| wires.name(line.exactly::<i64, 1>()?[0], wire)),
        "O" => wires.output(line.numbers()?),
        // ABY skips a line that it does not know. A gate that is missed so shows at its first reader.
        _ => Ok(()),
    }
}
