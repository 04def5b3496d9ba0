use priviot_error::Result;
use priviot_sdk::homes::{self, HomeZone};

use crate::context::Context;

#[derive(clap::Args)]
pub struct Timezone {
    /// Such as Europe/Berlin, +02:00 or UTC; leave it out to see the present one
    #[arg(allow_hyphen_values = true)]
    zone: Option<String>,
}

impl Timezone {
    pub fn run(self, context: &Context) -> Result<()> {
        context.show(homes::Timezone { zone: self.zone }, |HomeZone { timezone }| {
            format!(
                "Periods, and times with no offset, are in {timezone} unless --timezone is given."
            )
        })
    }
}
