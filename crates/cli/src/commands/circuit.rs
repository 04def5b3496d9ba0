use std::path::PathBuf;

use priviot_error::Result;
use priviot_sdk::{
    jobs::circuits::{BuildUniversal, CircuitInfo, DescribeCircuit, EvaluateCircuit, LowBit},
    values::read_text,
};

use crate::{context::Context, flags, output};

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
    #[arg(long, value_parser = flags::choice::<LowBit>(["first", "last"]))]
    pub table_order: Option<LowBit>,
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

/// Each `@FILE` gives way to the file's text, which other users of the machine cannot see.
pub fn values(inputs: &[String]) -> Result<Vec<String>> {
    inputs
        .iter()
        .map(|input| {
            input.strip_prefix('@').map_or(Ok(input.clone()), |path| read_text(path.as_ref()))
        })
        .collect()
}

impl Circuit {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Eval { circuit: CircuitFile { file, order }, input, program } => {
                let request = EvaluateCircuit {
                    file,
                    table_order: order.table_order,
                    inputs: values(&input)?,
                    program,
                };
                context.show(request, |evaluated| evaluated.outputs.join("\n"))
            }
            Self::Info(CircuitFile { file, order }) => {
                context.show(DescribeCircuit { file, table_order: order.table_order }, text)
            }
            Self::Universal(universal) => universal.run(context),
        }
    }
}

fn text(info: &CircuitInfo) -> String {
    let CircuitInfo { summary, registers, .. } = info;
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
    let mut facts = vec![
        ("format", output::name_of(info.format)),
        ("hash", info.hash.clone()),
        ("inputs", bits(&summary.inputs)),
        ("outputs", bits(&summary.outputs)),
        ("gates", format!("{}: {kinds}", summary.gates)),
        ("depth", format!("{}, with up to {registers} wires in use at once", summary.depth)),
    ];
    if summary.program_bits > 0 {
        facts.push(("programming", format!("{} bits", summary.program_bits)));
    }
    facts.extend(
        info.gates_as_secret.map(|gates| ("as a secret", format!("it needs --gates {gates}"))),
    );
    output::facts(facts)
}

impl Universal {
    fn run(self, context: &Context) -> Result<()> {
        let info = output::write_if(self.program.as_deref(), |program_out| {
            output::write_if(self.output.as_deref(), |circuit_out| {
                context.call()?.perform(BuildUniversal {
                    function: self.function,
                    table_order: self.order.table_order,
                    input_bits: self.inputs,
                    gates: self.gates,
                    output_bits: self.outputs,
                    circuit_out: circuit_out.map(|out| out as _),
                    program_out: program_out.map(|out| out as _),
                })
            })
        })?;
        context.print(&info, text)
    }
}
