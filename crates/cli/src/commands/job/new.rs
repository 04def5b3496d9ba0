use std::{path::PathBuf, time::Duration};

use priviot_error::Result;
use priviot_learn::{Period, Split, Training};
use priviot_owner::joint::{Party, Plan, Proposing};
use serde_json::json;

use crate::{
    commands::{
        circuit::{Order, read_text},
        train::FitFlags,
    },
    context::Context,
    flags::{self, RowFlags},
};

#[derive(clap::Subcommand)]
pub enum New {
    /// Fit one model to several owners' readings
    Train {
        #[arg(long, value_name = "COL")]
        target: String,
        #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
        features: Vec<String>,
        /// Score the model on a sample of this share of the rows
        #[arg(long, value_name = "SHARE")]
        holdout: Option<f64>,
        #[command(flatten)]
        fit: FitFlags,
        #[command(flatten)]
        rows: RowFlags,
        #[command(flatten)]
        parties: Parties,
    },
    /// Summarise fields over several owners' readings
    Stats {
        #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
        fields: Vec<String>,
        /// One group for each value of this label or category
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// One group for each period, such as 1h, 1d or 1mo, in --timezone
        #[arg(long, value_name = "PERIOD", value_parser = flags::period)]
        every: Option<Period>,
        #[command(flatten)]
        rows: RowFlags,
        #[command(flatten)]
        parties: Parties,
    },
    /// Evaluate a public circuit, or one party's secret one, on the parties' secret bits
    Circuit {
        /// Leave it out for a universal circuit that is built from --input, --gates and --outputs
        #[arg(required_unless_present = "gates")]
        file: Option<PathBuf>,
        /// Who brings each value, in the circuit's order
        #[arg(long, value_name = "PARTY[:BITS]", required = true)]
        input: Vec<String>,
        /// Who programs the universal circuit
        #[arg(long, value_name = "PARTY")]
        secret_of: Option<String>,
        #[arg(long, value_name = "N", conflicts_with = "file", requires_all = ["outputs", "secret_of"])]
        gates: Option<usize>,
        #[arg(long, value_name = "BITS", requires = "gates")]
        outputs: Option<usize>,
        #[command(flatten)]
        order: Order,
        #[command(flatten)]
        parties: Parties,
    },
    /// Run a rule, public or secret, over each of one party's readings
    Rule {
        /// Of a secret rule, only the `input` and `output` declarations go into the job
        file: PathBuf,
        /// Who keeps the rule secret
        #[arg(long, value_name = "PARTY")]
        secret_of: Option<String>,
        /// The public bound on a secret rule's size [default: the next power of two]
        #[arg(long, value_name = "N", requires = "secret_of")]
        gates: Option<usize>,
        #[command(flatten)]
        parties: Parties,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Parties")]
pub struct Parties {
    /// Someone who brings an input, with their card; with no card, this home
    #[arg(long, value_name = "NAME[=CARD]", required = true)]
    party: Vec<String>,
    /// Someone who gets the result: a party, or else with their card
    #[arg(long, value_name = "NAME[=CARD]", required = true)]
    recipient: Vec<String>,
    /// How long the job waits for all to join
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, default_value = "1d")]
    timeout: Duration,
    /// The enclave's memory
    #[arg(long, value_name = "SIZE", value_parser = flags::bytes, default_value = "1GiB")]
    memory: u64,
}

impl Parties {
    fn list(&self) -> Result<Vec<Party>> {
        let mut parties = Vec::<Party>::new();
        for (text, receives) in self
            .party
            .iter()
            .map(|text| (text, false))
            .chain(self.recipient.iter().map(|text| (text, true)))
        {
            let (name, card) = super::named_card(text)?;
            let has_this_home = parties.iter().any(|party| party.card.is_none());
            match parties.iter_mut().find(|party| party.name == name) {
                Some(party) if receives && card.is_none() => party.receives = true,
                _ if card.is_none() && has_this_home => return Err(super::needs_card(&name)),
                _ => parties.push(Party { name, card, brings: !receives, receives }),
            }
        }
        Ok(parties)
    }
}

impl New {
    pub fn run(self, context: &Context) -> Result<()> {
        let (plan, parties) = match self {
            Self::Train { target, features, holdout, fit, rows, parties } => {
                let training = Training {
                    split: holdout.map_or(Split::None, Split::Sample),
                    ..fit.training()
                };
                (
                    Plan::Training {
                        scope: rows.scope(context.timezone()?)?,
                        target,
                        features,
                        training,
                    },
                    parties,
                )
            }
            Self::Stats { fields, by, every, rows, parties } => (
                Plan::Statistics { scope: rows.scope(context.timezone()?)?, fields, by, every },
                parties,
            ),
            Self::Circuit { file: Some(file), input, secret_of, order, parties, .. } => {
                (Plan::Circuit { source: order.read(&file)?, inputs: input, secret_of }, parties)
            }
            Self::Circuit { file: None, input, secret_of, gates, outputs, parties, .. } => (
                Plan::Universal {
                    gates: gates.unwrap_or(0),
                    output_bits: outputs.unwrap_or(0),
                    inputs: input,
                    secret_of: secret_of.unwrap_or_default(),
                },
                parties,
            ),
            Self::Rule { file, secret_of, gates, parties } => {
                (Plan::Rule { source: read_text(&file)?, secret_of, gates }, parties)
            }
        };
        let proposing = Proposing {
            parties: parties.list()?,
            plan,
            engine: super::engine(context),
            memory_bytes: parties.memory,
            timeout: parties.timeout,
        };
        let hash = context.owner()?.propose(proposing)?;
        crate::output::note(
            "Hand this hash to each party, and not through the server. Each of them, you too if you are one, runs `priviot job join HASH`.",
        );
        context.print(&json!({"job_hash": hash}), |_| hash.to_string())
    }
}
