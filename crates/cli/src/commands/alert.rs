use std::{path::PathBuf, time::Duration};

use priviot_error::Result;
use priviot_sdk::alerts::{AddAlert, AlertInfo, ListAlerts, RemoveAlert};

use crate::{context::Context, flags, output};

#[derive(clap::Subcommand)]
pub enum Alert {
    /// Store a rule, which `priviot bridge` then watches
    Add(Box<Add>),
    /// List the rules
    List,
    /// Remove a rule
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The stream to watch
    #[arg(long, value_name = "NAME")]
    stream: String,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME")]
    device: Vec<String>,
    /// Fire while this holds, in SQL. With a model it may read prediction, probability, lower and upper
    #[arg(long, value_name = "CONDITION")]
    when: Option<String>,
    /// Recover only once the number that --when compares is back by this much
    #[arg(long, value_name = "MARGIN")]
    hysteresis: Option<f64>,
    /// Recover only once this holds
    #[arg(long, value_name = "CONDITION")]
    until: Option<String>,
    /// A model or a forecast. With no --when, fire while it predicts its positive class
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Fire while the model's target is far from its prediction
    #[arg(long)]
    anomaly: bool,
    /// Fire when a device has sent nothing for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    silent: Option<Duration>,
    /// Fire only once it has held for this long
    #[arg(long = "for", value_name = "DURATION", value_parser = flags::duration)]
    duration: Option<Duration>,
    /// Post each firing and recovery here, as JSON
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
}

impl Alert {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut call = context.call()?;
        match self {
            Self::Add(add) => call.show(add.request(), |AlertInfo { stream, rule, alert }| {
                let bridge = format!("priviot bridge {}", output::word(stream));
                let added = format!("Added the alert {:?}: {rule}.", alert.name);
                format!("{}\n`{bridge}` watches it.", priviot_error::printable(&added))
            }),
            Self::List => call.show(ListAlerts {}, |alerts| {
                let row = |AlertInfo { stream, rule, alert }: &AlertInfo| {
                    let devices = if alert.devices.is_empty() {
                        "all".into()
                    } else {
                        alert.devices.join(", ")
                    };
                    let webhook = if alert.webhook.is_some() { "yes" } else { "no" };
                    [alert.name.clone(), stream.clone(), devices, rule.clone(), webhook.into()]
                };
                let header = ["alert", "stream", "devices", "fires when", "webhook"];
                output::listing(
                    header,
                    alerts.iter().map(row),
                    "There are no alerts. `priviot alert add` makes one.",
                )
            }),
            Self::Remove { name } => call.show(RemoveAlert { name }, |removed| {
                format!("Removed the alert {:?}.", removed.name)
            }),
        }
    }
}

impl Add {
    fn request(self) -> AddAlert {
        let Self {
            name,
            stream,
            device,
            when,
            hysteresis,
            until,
            model,
            anomaly,
            silent,
            duration,
            webhook,
        } = self;
        AddAlert {
            name,
            stream,
            devices: device,
            when,
            until,
            hysteresis,
            model,
            anomaly,
            silent,
            duration,
            webhook,
        }
    }
}
