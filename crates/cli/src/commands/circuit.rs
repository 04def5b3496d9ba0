use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use priviot_circuit::{
    Bits, Code, Source, TableOrder,
    universal::{self, Function, Sizes},
};
use priviot_error::{Error, Result};
use serde_json::json;

use crate::{context::Context, flags::in_file, output};

const VALUE_BYTES_MAX: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Circuit {
    /// Evaluate a circuit or a rule here, in the clear
    Eval {
        #[command(flatten)]
        circuit: CircuitFile,
        /// One for each value, or @FILE. Where the file does not group its inputs, each digit is 4 bits, unless the value ends in :BITS
        #[arg(long, value_name = "HEX", num_args = 1..)]
        input: Vec<String>,
        /// The programming of a universal circuit
        #[arg(long, value_name = "FILE")]
        program: Option<PathBuf>,
    },
    /// Describe a circuit or a rule, and give its hash
    Info(CircuitFile),
    /// Build a universal circuit from its sizes, and the programming that makes it a given circuit
    Universal(Universal),
}

#[derive(clap::Args)]
pub struct CircuitFile {
    /// ABY, Bristol Fashion, old Bristol, SHDL, a universal circuit or a rule
    file: PathBuf,
    #[command(flatten)]
    order: Order,
}

#[derive(clap::Args)]
pub struct Order {
    /// Which input of an SHDL gate is the lowest bit of its table's index: first in Fairplay's files, last in ENCRYPTO's
    #[arg(long, value_parser = ["first", "last"])]
    table_order: Option<String>,
}

#[derive(clap::Args)]
pub struct Universal {
    /// The secret function, which also gives the sizes that are not stated
    #[arg(required_unless_present_all = ["inputs", "gates", "outputs"])]
    function: Option<PathBuf>,
    #[arg(long, value_name = "BITS")]
    inputs: Option<usize>,
    /// With the copies that leave no gate more than two readers; `circuit info` counts them
    #[arg(long, value_name = "N")]
    gates: Option<usize>,
    #[arg(long, value_name = "BITS")]
    outputs: Option<usize>,
    /// Write the public circuit here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the function's secret programming here
    #[arg(long, value_name = "FILE", requires = "function")]
    program: Option<PathBuf>,
    #[command(flatten)]
    order: Order,
}

pub fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path)
        .map(|file| BufReader::with_capacity(1 << 18, file))
        .map_err(|error| Error::file("read", path, &error))
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(priviot_text::decode(&priviot_files::read(path, VALUE_BYTES_MAX)?).into_owned())
}

/// Each `@FILE` gives way to the file's text, which other users of the machine cannot see.
pub fn values(inputs: &[String]) -> Result<Vec<String>> {
    inputs
        .iter()
        .map(|input| {
            input.strip_prefix('@').map_or(Ok(input.clone()), |path| read_text(path.as_ref()))
        })
        .collect()
}

impl Order {
    pub fn read(&self, path: &Path) -> Result<Source> {
        let order = self.table_order.as_deref().map(|order| {
            if order == "first" { TableOrder::FirstLow } else { TableOrder::FirstHigh }
        });
        priviot_circuit::read(open(path)?, order).map_err(in_file(path))
    }
}

impl Circuit {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Eval { circuit, input, program } => {
                let source = circuit.order.read(&circuit.file)?;
                let read = |path: PathBuf| {
                    priviot_circuit::read_program(
                        open(&path)?,
                        universal::program_widths(&source.circuit),
                    )
                    .map_err(in_file(&path))
                };
                let program: Bits = program.map(read).transpose()?.unwrap_or_default();
                let outputs = Code::new(&source.circuit)
                    .evaluate(&source.input(&values(&input)?)?, &program)?
                    .to_hex(source.circuit.outputs());
                context.print(&json!({"outputs": outputs, "warnings": []}), |_| outputs.join("\n"))
            }
            Self::Info(circuit) => {
                let source = circuit.order.read(&circuit.file)?;
                describe(context, &source.circuit, json!(source.format))
            }
            Self::Universal(universal) => universal.run(context),
        }
    }
}

fn describe(
    context: &Context,
    circuit: &priviot_circuit::Circuit,
    format: serde_json::Value,
) -> Result<()> {
    let summary = circuit.summary();
    let header = Code::new(circuit).header;
    let as_secret = (summary.gates <= universal::POLES_MAX)
        .then(|| Function::new(circuit).ok())
        .flatten()
        .map(|function| function.sizes().gates);
    let mut document = json!(summary);
    document["format"] = format.clone();
    document["hash"] = json!(header.hash());
    document["registers"] = json!(header.registers);
    document["gates_as_secret"] = json!(as_secret);
    context.print(&document, |_| {
        let bits = |widths: &[usize]| {
            format!("{} bits", Vec::from_iter(widths.iter().map(usize::to_string)).join(" + "))
        };
        let kinds = match summary.program_bits {
            0 => format!("{} of them AND or OR", summary.and_gates),
            _ => format!(
                "{} X switches, {} Y switches, {} universal; AND size {}",
                summary.x_switches, summary.y_switches, summary.universal_gates, summary.and_size
            ),
        };
        let facts = [
            ("format", format.as_str().unwrap_or_default().into()),
            ("hash", header.hash()),
            ("inputs", bits(&summary.inputs)),
            ("outputs", bits(&summary.outputs)),
            ("gates", format!("{}: {kinds}", summary.gates)),
            (
                "depth",
                format!("{}, with up to {} wires in use at once", summary.depth, header.registers),
            ),
        ];
        let programming = (summary.program_bits > 0)
            .then(|| ("programming", format!("{} bits", summary.program_bits)));
        output::facts(
            facts
                .into_iter()
                .chain(programming)
                .chain(as_secret.map(|gates| ("as a secret", format!("it needs --gates {gates}")))),
        )
    })
}

impl Universal {
    fn run(self, context: &Context) -> Result<()> {
        let function = self
            .function
            .map(|path| Function::new(&self.order.read(&path)?.circuit))
            .transpose()?;
        let least = function.as_ref().map(Function::sizes).unwrap_or_default();
        let sizes = Sizes {
            input_bits: self.inputs.unwrap_or(least.input_bits),
            gates: self.gates.unwrap_or(least.gates),
            output_bits: self.outputs.unwrap_or(least.output_bits),
        };
        let program = function.map(|function| function.program(sizes)).transpose()?;
        let circuit = sizes.circuit()?;
        if let Some(path) = &self.output {
            output::write_to(Some(path), |out| {
                universal::write_circuit(&circuit, out).map_err(Error::output)
            })?;
        }
        if let Some((path, program)) = self.program.zip(program) {
            output::write_to(Some(&path), |out| {
                universal::write_program(&circuit, &program, out).map_err(Error::output)
            })?;
        }
        describe(context, &circuit, json!(priviot_circuit::Format::Universal))
    }
}
