use std::num::NonZeroU64;

use priviot_error::Result;
use priviot_sdk::budgets::{SetBudget, ShowBudgets, StatedSize, StreamBudget};

use crate::{context::Context, output};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Budget {
    /// Only this stream
    stream: Option<String>,
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// As an admin: set the most that all private jobs and studies together may spend of a stream, or state its size
    Set {
        stream: String,
        #[arg(required_unless_present_any = ["devices", "rows"])]
        epsilon: Option<f64>,
        /// The most devices that it brings to a private result; give a round number, since other parties may learn it
        #[arg(long, value_name = "N")]
        devices: Option<NonZeroU64>,
        /// Likewise, the most rows
        #[arg(long, value_name = "N")]
        rows: Option<NonZeroU64>,
    },
}

impl Budget {
    pub fn run(self, context: &Context) -> Result<()> {
        match self.change {
            Some(Change::Set { stream, epsilon, devices, rows }) => {
                context.show(SetBudget { stream, epsilon, devices, rows }, |set| {
                    let left = format!(
                        "{:?} has {} left of a budget of {}.",
                        set.stream, set.left, set.budget
                    );
                    Vec::from_iter([left].into_iter().chain(stated_size(set))).join("\n")
                })
            }
            None => context.show(ShowBudgets { stream: self.stream }, |budgets| text(budgets)),
        }
    }
}

fn stated_size(StreamBudget { stream, size, .. }: &StreamBudget) -> Option<String> {
    (*size != StatedSize::default()).then(|| format!("{stream:?} is stated to have up to {size}."))
}

fn text(budgets: &[StreamBudget]) -> String {
    let totals = budgets.iter().map(|own| {
        let exact = own.disclosures.iter().filter(|past| past.epsilon.is_none()).count();
        [
            own.stream.clone(),
            own.budget.to_string(),
            own.spent.to_string(),
            own.left.to_string(),
            exact.to_string(),
        ]
    });
    let mut parts = vec![output::listing(
        ["stream", "budget", "spent", "left", "exact results"],
        totals,
        "There are no streams.",
    )];
    parts.extend(budgets.iter().filter_map(stated_size));
    for (stream, past) in
        budgets.iter().flat_map(|own| own.disclosures.iter().map(|past| (&own.stream, past)))
    {
        let cost = past.epsilon.zip(past.protects.as_ref());
        parts.push(output::facts([
            ("stream", format!("{stream}, at {}, by {}", past.disclosed_at, past.member)),
            ("given to", past.to.clone()),
            ("recipients", past.recipients.join(", ")),
            (
                "cost",
                cost.map_or("none; exact figures".into(), |(cost, unit)| {
                    format!("ε = {cost}, protecting each {unit}")
                }),
            ),
            ("terms", past.terms.clone()),
        ]));
    }
    parts.join("\n\n")
}
