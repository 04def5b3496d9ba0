//! Universal circuits and their programming, as ENCRYPTO's compiler writes them.

use std::io::BufRead;

use priviot_error::Result;

use super::{
    lines::{Lines, cut_short, malformed},
    wires::Wires,
};
use crate::{Bits, Circuit, Gate};

pub fn read(lines: &mut Lines<impl BufRead>) -> Result<Circuit> {
    let mut first = lines.next()?.ok_or_else(|| cut_short("is empty"))?;
    let inputs: Vec<i64> = first.word().and_then(|_| first.numbers())?;
    let mut wires = Wires::new(vec![inputs.len()], inputs)?;
    while let Some(mut line) = lines.next()? {
        match line.word()? {
            "X" => line
                .exactly()
                .and_then(|[a, b, left, right]| wires.gate(Gate::Switch, [a, b], &[left, right])),
            "Y" => line
                .exactly()
                .and_then(|[a, b, result]| wires.gate(Gate::Choice, [a, b], &[result])),
            "U" => line
                .exactly()
                .and_then(|[a, b, result]| wires.gate(Gate::Universal, [a, b], &[result])),
            "O" => wires.output(line.numbers()?),
            _ => Err(malformed("a line of a universal circuit starts with X, Y, U or O")),
        }?;
    }
    Ok(wires.circuit)
}

/// One number a line, for each gate that takes programming bits. `widths` has their numbers.
pub fn read_program(file: impl BufRead, widths: impl IntoIterator<Item = usize>) -> Result<Bits> {
    let mut lines = Lines::new(file);
    let mut program = Bits::default();
    let fill = || {
        for width in widths {
            let line = lines
                .next()?
                .ok_or_else(|| cut_short("has fewer numbers than the circuit has gates"))?;
            // The number is a secret, so the error does not quote it.
            let value = line.exactly::<u8, 1>().ok().filter(|[value]| value >> width == 0);
            let [value] = value.ok_or_else(|| {
                malformed(format!("this gate takes one number below {}", 1 << width))
            })?;
            program.extend((0..width).map(|place| value >> place));
        }
        lines.next()?.map_or(Ok(()), |_| {
            Err(malformed("the file has more numbers than the circuit has gates"))
        })
    };
    fill().map_err(|error| lines.locate(error)).map(|()| program)
}
