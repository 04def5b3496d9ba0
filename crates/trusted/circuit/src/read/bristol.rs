//! Bristol Fashion, and the older format with two inputs and one output.

use std::io::BufRead;

use priviot_error::Result;

use super::{
    Format,
    lines::{Lines, Words, cut_short, malformed},
    wires::Wires,
};
use crate::{BITS_MAX, Circuit, GATES_MAX, Gate, Table, too_large};

fn head<R: BufRead>(lines: &mut Lines<R>) -> Result<Words<'_>> {
    lines.next()?.ok_or_else(|| cut_short("ends within its header"))
}

fn widths(mut line: Words<'_>) -> Result<Vec<usize>> {
    let count = line.number::<usize>()?;
    let widths = line.numbers()?;
    if widths.len() == count {
        Ok(widths)
    } else {
        Err(malformed(format!("the line promises {count} values, and has {}", widths.len())))
    }
}

pub fn read(lines: &mut Lines<impl BufRead>, format: Format) -> Result<Circuit> {
    let [gates, wire_count] = head(lines)?.exactly::<usize, 2>()?;
    if gates > GATES_MAX || wire_count > 2 * GATES_MAX {
        return Err(too_large("gates, or twice as many wires", GATES_MAX));
    }
    let (inputs, outputs) = match format {
        Format::BristolOld => head(lines)?
            .exactly()
            .map(|[first, second, output]| (vec![first, second], vec![output]))?,
        _ => (widths(head(lines)?)?, widths(head(lines)?)?),
    };
    let output_bits = outputs.iter().fold(0_usize, |sum, bits| sum.saturating_add(*bits));
    if output_bits > BITS_MAX.min(wire_count) {
        return Err(too_large("output bits", BITS_MAX.min(wire_count)));
    }
    let mut wires = Wires::new(inputs, 0..)?;
    let mut names = Vec::new();
    for done in 0..gates {
        let mut line = lines
            .next()?
            .ok_or_else(|| cut_short(&format!("ends after {done} of its {gates} gates")))?;
        let operation = line.0.next_back().unwrap_or_default();
        let counts = (line.number::<usize>()?, line.number::<usize>()?);
        names.clear();
        for word in line.0 {
            names.push(super::lines::number::<i64>(word)?);
        }
        let (operands, results) = names
            .split_at_checked(counts.0)
            .filter(|(_, results)| results.len() == counts.1)
            .ok_or_else(|| malformed("the gate does not have as many wires as it says"))?;
        if results.iter().any(|name| !(0..wire_count as i64).contains(name)) {
            return Err(malformed(format!(
                "the gate sets a wire outside the {wire_count} of the header"
            )));
        }
        gate(&mut wires, operation, operands, results)?;
    }
    if lines.next()?.is_some() {
        return Err(malformed(format!("the header promises only {gates} gates")));
    }
    let mut last_wires = (wire_count - output_bits) as i64..;
    outputs.into_iter().try_for_each(|width| wires.output(last_wires.by_ref().take(width)))?;
    Ok(wires.circuit)
}

fn gate(wires: &mut Wires, operation: &str, operands: &[i64], results: &[i64]) -> Result<()> {
    match (operation, operands, results) {
        ("XOR", &[a, b], [_]) => wires.gate(Gate::Fixed(Table::XOR), [a, b], results),
        ("AND", &[a, b], [_]) => wires.gate(Gate::Fixed(Table::AND), [a, b], results),
        ("INV" | "NOT", &[a], [_]) => wires.gate(Gate::Fixed(Table::NOT_FIRST), [a, a], results),
        ("EQW", &[a], [_]) => wires.gate(Gate::Fixed(Table::FIRST), [a, a], results),
        ("EQ", &[value @ (0 | 1)], &[result]) => {
            wires.constant(value == 1).and_then(|wire| wires.name(result, wire))
        }
        ("MAND", ..) if operands.len() == 2 * results.len() => {
            let pairs = operands.iter().zip(&operands[results.len()..]);
            pairs.zip(results).try_for_each(|((a, b), result)| {
                wires.gate(Gate::Fixed(Table::AND), [*a, *b], &[*result])
            })
        }
        _ => Err(malformed(format!(
            "there is no gate {:?} with {} inputs and {} outputs",
            String::from_iter(operation.chars().take(20)),
            operands.len(),
            results.len()
        ))),
    }
}
