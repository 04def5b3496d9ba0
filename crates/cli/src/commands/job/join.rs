use std::path::PathBuf;

use priviot_circuit::{Code as Steps, Format};
use priviot_error::{Code, Doubt, Result};
use priviot_learn::Minimum;
use priviot_owner::{
    Scope,
    joint::{Brought, Demands, Invitation, Joining},
};

use super::{Named, explanation, named_card, needs_card, show_result, status_text};
use crate::{
    commands::circuit::{Order, open, read_text, values},
    context::Context,
    flags::{Confirm, RowFlags, RowsOutput, in_file},
    output,
};

#[derive(clap::Args)]
pub struct Join {
    #[command(flatten)]
    job: Named,
    /// Refuse unless the party of this name has this card; may be repeated
    #[arg(long, value_name = "NAME=CARD")]
    expect: Vec<String>,
    /// Then wait for the result, and show it
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    rows: RowsOutput,
    #[command(flatten)]
    readings: Readings,
    #[command(flatten)]
    bits: Secrets,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Readings", mut_group("RowFlags", |group| group.requires("stream")))]
pub struct Readings {
    /// The stream that you bring, as it is now
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
    #[command(flatten)]
    chosen: RowFlags,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME", requires = "stream", help_heading = "Rows")]
    device: Vec<String>,
    /// Release no figure that rests on fewer of your rows
    #[arg(long, value_name = "N", default_value_t = Minimum::ROWS_DEFAULT, requires = "stream")]
    min_rows: u64,
    /// Release no figure that rests on fewer of your devices
    #[arg(long, value_name = "N", default_value_t = 0, requires = "stream")]
    min_devices: u64,
    /// Let the result show extremes, quantiles or levels, be a neural network, or come from a circuit that you have not seen
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = ["extremes", "quantiles", "levels", "mlp", "unseen-circuit"], help_heading = "Consent")]
    allow: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Circuits and rules")]
struct Secrets {
    /// One for each of your values, or @FILE, which other users of this machine cannot see
    #[arg(long, value_name = "HEX")]
    input: Vec<String>,
    /// Your copy of the job's public circuit, which must be the same
    #[arg(long, value_name = "FILE")]
    circuit: Option<PathBuf>,
    /// Your secret circuit or rule
    #[arg(long, value_name = "FILE")]
    function: Option<PathBuf>,
    /// Your secret programming, as a file of numbers
    #[arg(long, value_name = "FILE", conflicts_with = "function")]
    program: Option<PathBuf>,
    /// Leave your function, or else your input, sealed at the server under this name
    #[arg(long, value_name = "NAME")]
    store_as: Option<String>,
    /// Use what you stored, and send only its key
    #[arg(long, value_name = "NAME", conflicts_with_all = ["store_as", "function", "program"])]
    stored: Option<String>,
    #[command(flatten)]
    order: Order,
}

impl Readings {
    pub fn fill(self, joining: &mut Joining, home_zone: Option<String>) -> Result<()> {
        let chosen = self.chosen.scope(home_zone)?;
        joining.scope = self.stream.map(|stream| Scope { stream, devices: self.device, ..chosen });
        let allows = |what| self.allow.iter().any(|allowed| allowed == what);
        let minimum = Minimum { rows: self.min_rows, devices: self.min_devices };
        joining.demands = Demands {
            minimum,
            allows_extremes: allows("extremes"),
            allows_quantiles: allows("quantiles"),
            allows_levels: allows("levels"),
        };
        joining.allows_mlp = allows("mlp");
        joining.allows_unseen_circuit = allows("unseen-circuit");
        Ok(())
    }
}

impl Secrets {
    fn fill(&self, invitation: &Invitation, joining: &mut Joining) -> Result<()> {
        let public = self
            .circuit
            .as_ref()
            .map(|path| self.order.read(path).map(|source| source.circuit))
            .transpose()?;
        joining.circuit = public.as_ref().map(|circuit| Steps::new(circuit).header);
        invitation.check_circuit(joining)?;
        if !self.input.is_empty() {
            joining.input = Some(Brought::Bits(invitation.input(&values(&self.input)?)?));
        }
        if let Some(path) = &self.function {
            let source = self.order.read(path)?;
            let program = if source.format == Format::Rule {
                invitation.program_for_rule(&read_text(path)?)
            } else {
                invitation.program_for(&source.circuit)
            };
            joining.program = Some(Brought::Bits(program?));
        }
        if let Some(path) = &self.program {
            joining.program = Some(Brought::Bits(
                invitation.read_program(open(path)?, public.as_ref()).map_err(in_file(path))?,
            ));
        }
        if let Some(name) = &self.stored {
            *joining.largest(invitation) = Some(Brought::Stored(name.clone()));
        }
        Ok(())
    }
}

impl Join {
    pub fn run(self, context: &Context) -> Result<()> {
        let (mut owner, invitation) = self.job.open(context)?;
        let pin = |text: &String| {
            named_card(text)
                .and_then(|(name, card)| Ok((name.clone(), card.ok_or_else(|| needs_card(&name))?)))
        };
        let mut joining = Joining {
            engine: super::engine(context),
            pinned: self.expect.iter().map(pin).collect::<Result<_>>()?,
            wait: self.wait,
            ..Joining::default()
        };
        self.readings.fill(&mut joining, context.timezone()?)?;
        self.bits.fill(&invitation, &mut joining)?;
        invitation.check(&joining)?;
        self.confirm.ask(&explanation(&invitation))?;
        if let Some(name) = self.bits.store_as {
            let Some(Brought::Bits(bits)) =
                joining.largest(&invitation).replace(Brought::Stored(name.clone()))
            else {
                return Err(Code::Usage.error(
                    "there is nothing to store",
                    "--store-as keeps an --input, a --function or a --program",
                ));
            };
            owner.store_input(&name, &bits)?;
        }
        let joined =
            output::with_progress(|progress| owner.join_job(&invitation, &joining, progress))?;
        if self.wait {
            output::warn_all(&Vec::from_iter(
                joined.warnings.iter().filter(|warning| warning.code != Doubt::Simulated).cloned(),
            ));
            return show_result(
                context,
                owner.job_result(&invitation, Some(joined), true)?,
                &self.rows,
            );
        }
        context.print(&joined, |joined| {
            let facts = [("trust", joined.trust.statement().into())]
                .into_iter()
                .chain(joined.frames.map(|frames| ("your frames", frames.to_string())));
            format!("Joined. {}\n{}", status_text(&joined.status), output::facts(facts))
        })?;
        output::warn_all(&joined.warnings);
        Ok(())
    }
}
