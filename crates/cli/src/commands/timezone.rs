use priviot_error::Result;
use serde_json::json;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Timezone {
    /// Such as Europe/Berlin, +02:00 or UTC; leave it out to see the present one
    #[arg(allow_hyphen_values = true)]
    zone: Option<String>,
}

impl Timezone {
    pub fn run(self, context: &Context) -> Result<()> {
        let home = context.home()?;
        match &self.zone {
            Some(zone) => home.set_timezone(zone)?,
            None => home.is_locked().map(drop)?,
        }
        let zone = home.timezone()?.unwrap_or("UTC".into());
        context.print(&json!({"timezone": zone}), |_| {
            format!("Periods, and times with no offset, are in {zone} unless --timezone is given.")
        })
    }
}
