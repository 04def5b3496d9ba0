//! A circuit laid out for evaluation, which is also what is hashed, stored and sent.
//!
//! A wire holds a register from its gate to its last reader, so memory follows the circuit's width
//! and not its size. Each step is a byte, then its registers as LEB128 numbers:
//!
//! | Byte | Step | Registers |
//! |---|---|---|
//! | 0 to 15 | a gate with that table | two operands, the result |
//! | 16, 17 | a universal gate, a choice | the same |
//! | 18 | a switch | two operands, two results |
//! | 19 | the next output bit | its register |

use priviot_error::{Error, Result, setting::PROGRAM};
use serde::{Deserialize, Serialize};

use crate::{BITS_MAX, Bits, Circuit, Gate, Machine, Table, machine::Step};

const FORMAT: u32 = 1;
const UNIVERSAL: u8 = 16;
const CHOICE: u8 = 17;
const SWITCH: u8 = 18;
const OUTPUT: u8 = 19;
const STEP_BYTES_MAX: usize = 1 + 4 * 5;

/// All that a party must know of a circuit. The inputs start in the first registers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub input_bits: usize,
    pub outputs: Vec<usize>,
    pub program_bits: usize,
    pub gates: usize,
    pub registers: usize,
    pub bytes: u64,
    /// Plain BLAKE3 of the steps.
    #[serde(with = "hex::serde")]
    pub steps: [u8; 32],
}

pub struct Code {
    pub header: Header,
    pub steps: Vec<u8>,
}

impl Header {
    /// Names the circuit. It does not depend on how a file was spaced, or numbered its wires.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new_derive_key("priviot 1 circuit");
        for number in [self.input_bits, self.outputs.len()].iter().chain(&self.outputs) {
            hasher.update(&(*number as u64).to_le_bytes());
        }
        hasher.update(&self.steps).finalize().to_string()
    }

    pub fn output_bits(&self) -> usize {
        self.outputs.iter().fold(0, |sum, bits| sum.saturating_add(*bits))
    }

    pub fn check(&self) -> Result<()> {
        if self.format != FORMAT {
            return Err(Error::newer_format("the circuit", self.format));
        }
        if self.input_bits > self.registers.min(BITS_MAX)
            || self.output_bits().max(self.outputs.len()) > BITS_MAX
        {
            Err(swapped())
        } else {
            Ok(())
        }
    }
}

fn swapped() -> Error {
    priviot_error::Code::Tampered.error(
        "the circuit is not the one that the job names",
        "the server swapped or damaged it; make the job again",
    )
}

fn write_number(mut number: u32, bytes: &mut Vec<u8>) {
    while number > 0x7f {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

impl Code {
    pub fn new(circuit: &Circuit) -> Self {
        const FOR_EVER: u32 = u32::MAX;
        // Gates count from one, so that zero stands for a wire that nothing reads.
        let mut last_reader = vec![0; circuit.wires as usize];
        for (number, (_, operands)) in (1..).zip(&circuit.gates) {
            operands.iter().for_each(|wire| last_reader[*wire as usize] = number);
        }
        circuit.output_wires.iter().for_each(|wire| last_reader[*wire as usize] = FOR_EVER);

        let input_bits = circuit.input_bits();
        let mut register_of = Vec::from_iter(0..input_bits as u32);
        let mut fresh = input_bits as u32..;
        let mut free = Vec::new();
        let mut steps = Vec::new();
        for (number, &(gate, [a, b])) in (1..).zip(&circuit.gates) {
            steps.push(match gate {
                Gate::Fixed(Table(table)) => table,
                Gate::Universal => UNIVERSAL,
                Gate::Choice => CHOICE,
                Gate::Switch => SWITCH,
            });
            for wire in [a, b].map(|wire| wire as usize) {
                write_number(register_of[wire], &mut steps);
                if last_reader[wire] == number {
                    free.push(register_of[wire]);
                    last_reader[wire] = 0;
                }
            }
            let results = register_of.len()..register_of.len() + gate.outputs() as usize;
            register_of.extend(results.clone().flat_map(|_| free.pop().or_else(|| fresh.next())));
            results.clone().for_each(|wire| write_number(register_of[wire], &mut steps));
            free.extend(
                results.filter(|wire| last_reader[*wire] == 0).map(|wire| register_of[wire]),
            );
        }
        for wire in &circuit.output_wires {
            steps.push(OUTPUT);
            write_number(register_of[*wire as usize], &mut steps);
        }
        let header = Header {
            format: FORMAT,
            input_bits,
            outputs: circuit.outputs.clone(),
            program_bits: circuit.program_bits(),
            gates: circuit.gates.len(),
            registers: fresh.start as usize,
            bytes: steps.len() as u64,
            steps: blake3::hash(&steps).into(),
        };
        Self { header, steps }
    }

    /// For many evaluations.
    pub fn decoded(&self) -> Vec<Step> {
        let mut rest = &self.steps[..];
        std::iter::from_fn(|| take_step(&mut rest, self.header.registers)).collect()
    }

    pub fn evaluate(&self, inputs: &Bits, program: &Bits) -> Result<Bits> {
        let mut run = StreamedRun::new(&self.header, inputs, program)?;
        run.feed(&self.steps);
        run.finish()
    }
}

/// None if the bytes are cut off, or are no step.
#[inline]
fn take_step(bytes: &mut &[u8], registers: usize) -> Option<Step> {
    let (&kind, mut rest) = bytes.split_first()?;
    let mut register = || {
        let mut number = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = rest.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return u32::try_from(number).ok().filter(|number| (*number as usize) < registers);
            }
        }
        None
    };
    let step = match kind {
        0..UNIVERSAL => Step::Fixed(Table(kind), [register()?, register()?, register()?]),
        UNIVERSAL => Step::Universal([register()?, register()?, register()?]),
        CHOICE => Step::Choice([register()?, register()?, register()?]),
        SWITCH => Step::Switch([register()?, register()?, register()?, register()?]),
        OUTPUT => Step::Output(register()?),
        _ => return None,
    };
    *bytes = rest;
    Some(step)
}

/// One evaluation of steps that come in pieces from someone hostile. They are run before their hash
/// is known, which shows nothing, and only [`Self::finish`] lets a bit out.
pub struct StreamedRun<'a> {
    header: &'a Header,
    machine: Machine<'a, u8>,
    hasher: blake3::Hasher,
    /// The start of a step that the last piece cut off.
    pending: Vec<u8>,
    steps: usize,
    is_broken: bool,
}

impl<'a> StreamedRun<'a> {
    pub fn new(header: &'a Header, inputs: &Bits, program: &'a Bits) -> Result<Self> {
        header.check()?;
        for (what, given, wanted) in [
            ("input", inputs.len(), header.input_bits),
            ("programming", program.len(), header.program_bits),
        ] {
            if given != wanted {
                return Err(priviot_error::Code::Usage.error(
                    format!("the circuit takes {wanted} {what} bits, not {given}"),
                    format!(
                        "`priviot circuit info` describes it; {PROGRAM} gives programming bits"
                    ),
                ));
            }
        }
        let mut machine = Machine::new(header.registers, program);
        machine.start(inputs.iter());
        Ok(Self {
            header,
            machine,
            hasher: blake3::Hasher::new(),
            pending: Vec::new(),
            steps: 0,
            is_broken: false,
        })
    }

    pub fn feed(&mut self, piece: &[u8]) {
        self.hasher.update(piece);
        if self.is_broken {
            return;
        }
        self.pending.extend_from_slice(piece);
        let mut rest = &self.pending[..];
        let output_bits = self.header.output_bits();
        while self.machine.outputs().len() <= output_bits
            && let Some(step) = take_step(&mut rest, self.header.registers)
        {
            self.machine.run(step);
            self.steps += 1;
        }
        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        self.is_broken = self.pending.len() > STEP_BYTES_MAX;
    }

    pub fn finish(self) -> Result<Bits> {
        let header = self.header;
        let outputs = self.machine.outputs();
        let is_whole = self.pending.is_empty()
            && outputs.len() == header.output_bits()
            && self.steps - outputs.len() == header.gates;
        if is_whole && self.hasher.finalize() == header.steps {
            Ok(outputs.iter().copied().collect())
        } else {
            Err(swapped())
        }
    }
}
