//! What the commands that erase have in common.

use priviot_error::Result;
use priviot_sdk::erasure::{self, Erase};

use crate::{context::Context, flags::Confirm};

#[derive(clap::Args)]
pub struct Expire {
    #[command(flatten)]
    confirm: Confirm,
}

impl Expire {
    pub fn run(self, context: &Context) -> Result<()> {
        erase(context, &self.confirm, Erase::Expired)
    }
}

pub fn erase(context: &Context, confirm: &Confirm, request: Erase) -> Result<()> {
    context.confirmed(confirm)?.show(request, |reply| match &reply.erased[..] {
        [] => "Nothing to erase.".into(),
        erased => format!("Erased {}.", erasure::describe(erased)),
    })
}
