//! What the destructive commands share: show, confirm, erase.

use priviot_error::Result;
use priviot_owner::{Erasure, Owner};
use serde_json::json;

use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Args)]
pub struct Expire {
    #[command(flatten)]
    confirm: Confirm,
}

impl Expire {
    pub fn run(self, context: &Context) -> Result<()> {
        let owner = context.owner()?;
        let now = jiff::Timestamp::now();
        let plans = owner.plan_expiry(now)?;
        owner.expire_receipts(now)?;
        erase(context, owner, &self.confirm, plans)
    }
}

pub fn describe(plan: &Erasure) -> String {
    const NAMED_MAX: usize = 10;
    let mut devices: Vec<_> = plan.devices.iter().take(NAMED_MAX).cloned().collect();
    devices.extend(
        (plan.devices.len() > NAMED_MAX)
            .then(|| format!("{} more", plan.devices.len() - NAMED_MAX)),
    );
    let devices = if devices.is_empty() { "no device".into() } else { devices.join(", ") };
    format!("{} frames of stream {}, from {devices}", plan.frames, plan.stream)
}

pub fn erase(
    context: &Context,
    mut owner: Owner,
    confirm: &Confirm,
    mut plans: Vec<Erasure>,
) -> Result<()> {
    plans.iter().for_each(|plan| output::warn_all(&plan.warnings));
    plans.retain(|plan| !plan.is_empty());
    let described = plans.iter().map(describe).collect::<Vec<_>>().join("; ");
    for plan in &plans {
        if plan.frames_whose_key_is_kept > 0 {
            let count = plan.frames_whose_key_is_kept;
            output::warn(&format!(
                "{count} of the frames have a key that a kept frame needs too: they leave the store, but that key stays until the kept frame is erased"
            ));
        }
        if plan.older_rows_kept > 0 {
            output::warn(&format!(
                "{} older rows share a frame with a newer one, and stay",
                plan.older_rows_kept
            ));
        }
    }
    if !plans.is_empty() {
        confirm.ask(&format!("This erases for good: {described}."))?;
    }
    plans.iter().try_for_each(|plan| owner.erase(plan))?;
    context.print(&json!({"erased": plans}), |_| {
        if plans.is_empty() { "Nothing to erase.".into() } else { format!("Erased {described}.") }
    })
}
