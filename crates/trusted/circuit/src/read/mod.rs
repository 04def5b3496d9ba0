//! Circuit files. Their first lines tell the formats apart.

mod aby;
mod bristol;
mod encrypto;
mod lines;
mod shdl;
mod wires;

use std::io::BufRead;

use priviot_error::{Code, Result, setting::INPUT};
use serde::Serialize;

pub use encrypto::read_program;

use self::lines::Lines;
use crate::{Bits, Circuit, rule::Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Aby,
    BristolFashion,
    BristolOld,
    Shdl,
    /// A universal circuit, in the format of ENCRYPTO's compiler.
    Universal,
    Rule,
}

/// Which input of an SHDL gate is the lowest bit of the index into its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableOrder {
    FirstLow,
    FirstHigh,
}

pub struct CircuitFile {
    pub format: Format,
    pub circuit: Circuit,
}

pub fn read(file: impl BufRead, order: Option<TableOrder>) -> Result<CircuitFile> {
    let file = std::io::BufReader::new(priviot_text::decode_stream(file, None));
    let mut lines = Lines::new(file);
    let format = detect(&lines.peek(3)?).ok_or_else(|| {
        Code::BadInput.error("this is not a circuit", "give a rule, or a circuit in ABY, Bristol, SHDL or ENCRYPTO's universal format, as text")
    })?;
    let circuit = match format {
        Format::Aby => aby::read(&mut lines),
        Format::BristolFashion | Format::BristolOld => bristol::read(&mut lines, format),
        Format::Shdl => shdl::read(&mut lines, order),
        Format::Universal => encrypto::read(&mut lines),
        Format::Rule => {
            return Ok(CircuitFile {
                format,
                circuit: Rule::parse(&lines.whole_text()?)?.compile()?,
            });
        }
    };
    let has_output = |circuit: Circuit| {
        (!circuit.output_wires.is_empty())
            .then_some(circuit)
            .ok_or_else(|| lines::cut_short("names no output"))
    };
    Ok(CircuitFile {
        format,
        circuit: circuit.and_then(has_output).map_err(|error| lines.locate(error))?,
    })
}

fn detect(lines: &[String]) -> Option<Format> {
    let words = Vec::from_iter(lines.iter().map(|line| Vec::from_iter(line.split_whitespace())));
    let is_number = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
    let second = words.get(1).map_or(&[][..], |words| words);
    Some(match words.first()?[..] {
        ["input" | "output" | "let", ..] => Format::Rule,
        [_, "input", ..] => Format::Shdl,
        ["C", ..] if matches!(second, ["X", _, _, _, _] | ["Y" | "U", _, _, _]) => {
            Format::Universal
        }
        ["S" | "C", ..] | ["0" | "1", _]
            if !second.first().is_some_and(is_number)
                || second.iter().any(|word| word.starts_with('-'))
                || matches!(words[0][0], "S" | "C") =>
        {
            Format::Aby
        }
        [gates, wires] if is_number(&gates) && is_number(&wires) => match words.get(2) {
            Some(third) if !third.iter().all(is_number) => Format::BristolOld,
            _ => Format::BristolFashion,
        },
        _ => return None,
    })
}

impl CircuitFile {
    /// Whether the file says where one input value ends and the next begins.
    fn groups_inputs(&self) -> bool {
        self.circuit.inputs.len() > 1
            || matches!(self.format, Format::BristolFashion | Format::BristolOld | Format::Rule)
    }

    /// The width of each of `count` values. `stated` has a width for those that come with one, and
    /// `written` their numbers of hexadecimal digits.
    pub fn widths(&self, stated: &[Option<usize>], written: &[usize]) -> Result<Vec<usize>> {
        let total = self.circuit.input_bits();
        let own = &self.circuit.inputs;
        let filled = Vec::from_iter(own.iter().copied().filter(|bits| *bits > 0));
        let widths = match stated.iter().copied().collect::<Option<Vec<_>>>() {
            Some(stated) => Some(stated),
            None if stated.iter().any(Option::is_some) => None,
            None if stated.len() == own.len() => Some(own.clone()),
            None if self.groups_inputs() => {
                Some(filled).filter(|filled| filled.len() == stated.len())
            }
            None => written.split_last().and_then(|(last, others)| {
                let rest = total
                    .checked_sub(4 * others.iter().sum::<usize>())
                    .filter(|rest| rest.div_ceil(4) == *last)?;
                Some(others.iter().map(|digits| 4 * digits).chain([rest]).collect())
            }),
        };
        widths.filter(|widths| widths.iter().try_fold(0_usize, |sum, bits| sum.checked_add(*bits)) == Some(total)).ok_or_else(|| {
            if self.groups_inputs() {
                return Code::Usage.error(format!("the circuit takes values of {own:?} bits, and {} were given", stated.len()), format!("give one {INPUT} for each, in order"));
            }
            Code::Usage.error(format!("the circuit has {total} input bits, and its file does not say where one value ends"), format!("end each {INPUT} with its width, as in :16, so that they add up"))
        })
    }

    /// From numbers in hexadecimal, each of which may end in `:BITS`.
    pub fn input(&self, values: &[String]) -> Result<Bits> {
        let (numbers, stated): (Vec<_>, Vec<_>) =
            values.iter().map(|value| split_width(value)).unzip();
        let widths = self.widths(
            &stated,
            &Vec::from_iter(numbers.iter().map(|number| Bits::hex_digits(number))),
        )?;
        let mut bits = Bits::default();
        for (number, width) in numbers.into_iter().zip(widths) {
            bits.extend(Bits::from_hex(number, width)?.iter());
        }
        Ok(bits)
    }
}

/// Splits off `:BITS`, if the text ends so.
pub fn split_width(text: &str) -> (&str, Option<usize>) {
    text.rsplit_once(':')
        .and_then(|(head, width)| Some((head, Some(width.trim().parse().ok()?))))
        .unwrap_or((text, None))
}
