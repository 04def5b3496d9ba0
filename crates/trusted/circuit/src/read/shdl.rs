//! Fairplay's SHDL, and its variant with several results for each gate.

use std::io::BufRead;

use priviot_error::{Code, Error, Result, setting::TABLE_ORDER};

use super::{
    TableOrder,
    lines::{Lines, cut_short, malformed, number},
    wires::Wires,
};
use crate::{BITS_MAX, Circuit, Table, Wire, too_large};

const ARITY_MAX: usize = 12;

struct Definition {
    results: Vec<i64>,
    is_output: bool,
    tables: Vec<Vec<bool>>,
    operands: Vec<i64>,
}

pub fn read(lines: &mut Lines<impl BufRead>, order: Option<TableOrder>) -> Result<Circuit> {
    let mut inputs = Vec::new();
    let mut marked = Vec::new();
    let mut listed = None;
    let mut started = None;
    while let Some(line) = lines.next()? {
        let text = Vec::from_iter(line.0).join(" ").replace('[', " [ ").replace(']', " ] ");
        let words = Vec::from_iter(text.split_whitespace());
        match words[..] {
            [_, "input"] if inputs.len() == BITS_MAX => {
                return Err(too_large("input bits", BITS_MAX));
            }
            [name, "input"] if started.is_none() => inputs.push(number(name)?),
            [_, "input"] => return Err(malformed("an input comes after a gate")),
            ["outputs", ref names @ ..] => {
                listed = Some(names.iter().map(|name| number(name)).collect::<Result<_>>()?)
            }
            _ => {
                let wires = match &mut started {
                    Some(wires) => wires,
                    None => started.insert(Wires::new(vec![inputs.len()], inputs.iter().copied())?),
                };
                let gate = definition(&words).ok_or_else(|| {
                    malformed(format!(
                        "this is no input, list of outputs, or gate of up to {ARITY_MAX} inputs"
                    ))
                })?;
                let mut operands: Vec<_> =
                    gate.operands.iter().map(|name| wires.get(*name)).collect::<Result<_>>()?;
                if order != Some(TableOrder::FirstHigh) {
                    operands.reverse();
                }
                for (name, table) in gate.results.iter().zip(&gate.tables) {
                    let mirrored = |row: usize| {
                        row.reverse_bits()
                            .checked_shr(usize::BITS - operands.len() as u32)
                            .unwrap_or(0)
                    };
                    let is_symmetric =
                        (0..table.len()).all(|row| table[row] == table[mirrored(row)]);
                    if order.is_none() && !is_symmetric {
                        return Err(unknown_order());
                    }
                    look_up(wires, table, &operands).and_then(|wire| wires.name(*name, wire))?;
                }
                marked.extend(gate.results.iter().filter(|_| gate.is_output));
            }
        }
    }
    let mut wires = started.ok_or_else(|| cut_short("has no gate"))?;
    wires.output(listed.unwrap_or(marked)).map(|()| wires.circuit)
}

fn unknown_order() -> Error {
    Code::Ambiguous.error(
        "SHDL does not say in which order a gate's table runs, and here it matters",
        format!(
            "pass {} for a file from Fairplay, or {} for one from ENCRYPTO's tools",
            TABLE_ORDER.to("first"),
            TABLE_ORDER.to("last")
        ),
    )
}

fn definition(words: &[&str]) -> Option<Definition> {
    let (head, rest) = words.split_at(words.iter().position(|word| *word == "gate")?);
    let (["gate", "arity", arity, "table", tables @ ..], ["inputs", "[", operands @ .., "]"]) =
        rest.split_at(rest.iter().position(|word| *word == "inputs")?)
    else {
        return None;
    };
    let arity = arity
        .parse::<usize>()
        .ok()
        .filter(|arity| *arity == operands.len() && *arity <= ARITY_MAX)?;
    let table = |words: &[&str]| {
        let bits = words
            .strip_prefix(&["["])?
            .strip_suffix(&["]"])
            .filter(|bits| bits.len() == 1 << arity)?;
        bits.iter().map(|bit| ["0", "1"].contains(bit).then_some(*bit == "1")).collect()
    };
    let numbers =
        |words: &[&str]| words.iter().map(|word| word.parse().ok()).collect::<Option<Vec<_>>>();
    let results = head.strip_suffix(&["output"]);
    let gate = Definition {
        results: numbers(results.unwrap_or(head))?,
        is_output: results.is_some(),
        tables: tables.chunks((1_usize << arity) + 2).map(table).collect::<Option<_>>()?,
        operands: numbers(operands)?,
    };
    (gate.results.len() == gate.tables.len()).then_some(gate)
}

/// The first operand is the highest bit of the index.
fn look_up(wires: &mut Wires, table: &[bool], operands: &[Wire]) -> Result<Wire> {
    match *operands {
        [] => wires.constant(table[0]),
        [a] => wires.fixed(Table::of(|a, _| table[usize::from(a)]), a, a),
        [a, b] => wires.fixed(Table::of(|a, b| table[2 * usize::from(a) + usize::from(b)]), a, b),
        [first, ref others @ ..] => {
            let (no, yes) = table.split_at(table.len() / 2);
            let no = look_up(wires, no, others)?;
            let yes = look_up(wires, yes, others)?;
            wires.select(first, yes, no)
        }
    }
}
