//! Circuits in the clear, for a party to look at before it makes or joins a job. They need no home.

use std::{
    fs::File,
    io::{BufReader, Write},
    path::{Path, PathBuf},
};

use priviot_circuit::{
    Circuit, CircuitFile, Code as Steps, Format, Summary, TableOrder,
    universal::{self, Function, Sizes},
};
use priviot_error::{Error, Result, Warning};
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, User, values::in_file};

/// Which input of an SHDL gate is the lowest bit of its table's index.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LowBit {
    /// As in Fairplay's files.
    First,
    /// As in ENCRYPTO's.
    Last,
}

pub(super) fn open(path: &Path) -> Result<BufReader<File>> {
    let file = File::open(path).map_err(|error| Error::file("read", path, &error))?;
    Ok(BufReader::with_capacity(1 << 18, file))
}

pub(super) fn read(path: &Path, order: Option<LowBit>) -> Result<CircuitFile> {
    let order = order.map(|order| match order {
        LowBit::First => TableOrder::FirstLow,
        LowBit::Last => TableOrder::FirstHigh,
    });
    priviot_circuit::read(open(path)?, order).map_err(in_file(path))
}

pub struct EvaluateCircuit {
    pub file: PathBuf,
    pub table_order: Option<LowBit>,
    /// One in hexadecimal for each value.
    pub inputs: Vec<String>,
    /// Of a universal circuit.
    pub program: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Evaluated {
    pub outputs: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Request for EvaluateCircuit {
    type Reply = Evaluated;

    fn perform(self, _: &mut Owner, _: &dyn User) -> Result<Evaluated> {
        let file = read(&self.file, self.table_order)?;
        let read_program = |path: PathBuf| {
            let widths = universal::program_widths(&file.circuit);
            priviot_circuit::read_program(open(&path)?, widths).map_err(in_file(&path))
        };
        let program = self.program.map(read_program).transpose()?.unwrap_or_default();
        let bits = Steps::new(&file.circuit).evaluate(&file.input(&self.inputs)?, &program)?;
        Ok(Evaluated { outputs: bits.to_hex(file.circuit.outputs()), warnings: Vec::new() })
    }
}

pub struct DescribeCircuit {
    pub file: PathBuf,
    pub table_order: Option<LowBit>,
}

#[derive(Serialize)]
pub struct CircuitInfo {
    #[serde(flatten)]
    pub summary: Summary,
    pub format: Format,
    pub hash: String,
    /// The most wires that are in use at once.
    pub registers: u64,
    /// The gates of the least universal circuit that can be this one.
    pub gates_as_secret: Option<usize>,
}

impl CircuitInfo {
    fn new(circuit: &Circuit, format: Format) -> Self {
        let summary = circuit.summary();
        let header = Steps::new(circuit).header;
        let function = (summary.gates <= universal::POLES_MAX).then(|| Function::new(circuit));
        let gates_as_secret = function.and_then(Result::ok).map(|function| function.sizes().gates);
        Self {
            summary,
            format,
            hash: header.hash(),
            registers: header.registers as u64,
            gates_as_secret,
        }
    }
}

impl Request for DescribeCircuit {
    type Reply = CircuitInfo;

    fn perform(self, _: &mut Owner, _: &dyn User) -> Result<CircuitInfo> {
        let file = read(&self.file, self.table_order)?;
        Ok(CircuitInfo::new(&file.circuit, file.format))
    }
}

/// A universal circuit from its sizes, and the programming that makes it a given function.
pub struct BuildUniversal<'a> {
    /// It also gives the sizes that are not stated.
    pub function: Option<PathBuf>,
    pub table_order: Option<LowBit>,
    pub input_bits: Option<usize>,
    pub gates: Option<usize>,
    pub output_bits: Option<usize>,
    pub circuit_out: Option<&'a mut dyn Write>,
    pub program_out: Option<&'a mut dyn Write>,
}

impl Request for BuildUniversal<'_> {
    type Reply = CircuitInfo;

    fn perform(self, _: &mut Owner, _: &dyn User) -> Result<CircuitInfo> {
        let function =
            self.function.map(|path| Function::new(&read(&path, self.table_order)?.circuit));
        let function = function.transpose()?;
        let least = function.as_ref().map(Function::sizes).unwrap_or_default();
        let sizes = Sizes {
            input_bits: self.input_bits.unwrap_or(least.input_bits),
            gates: self.gates.unwrap_or(least.gates),
            output_bits: self.output_bits.unwrap_or(least.output_bits),
        };
        let program = function.map(|function| function.program(sizes)).transpose()?;
        let circuit = sizes.circuit()?;
        if let Some(out) = self.circuit_out {
            universal::write_circuit(&circuit, out).map_err(Error::output)?;
        }
        if let Some((out, program)) = self.program_out.zip(program) {
            universal::write_program(&circuit, &program, out).map_err(Error::output)?;
        }
        Ok(CircuitInfo::new(&circuit, Format::Universal))
    }
}
