use priviot_error::Result;
use priviot_sdk::tokens::{AddToken, ListTokens, NewToken, PurgeToken, RevokeToken};

use crate::{context::Context, flags::Confirm, output};

#[derive(clap::Subcommand)]
pub enum Token {
    /// Issue a token that can only send frames, for a gateway
    Add,
    /// List the tokens
    List,
    /// Make the server refuse a token from now on
    Revoke { id: String },
    /// Remove the forged frames that a revoked ingest token brought
    Purge {
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

impl Token {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add => context.show(AddToken, |NewToken { id, invite, .. }| {
                format!("Token {id} can send frames, and nothing else. It is shown only now:\n\n  {invite}")
            }),
            Self::List => context.show(ListTokens, |tokens| {
                let rows = tokens.iter().cloned().map(|token| {
                    let scope = format!("{:?}", token.scope).to_lowercase();
                    let status = if token.revoked { "revoked" } else { "active" };
                    [token.id, scope, status.into(), token.holder.unwrap_or_default()]
                });
                output::listing(["id", "scope", "status", "holder"], rows, "No tokens.")
            }),
            Self::Revoke { id } => context.show(RevokeToken { id }, |token| format!("Revoked token {}.", token.id)),
            Self::Purge { id, confirm } => context
                .confirmed(&confirm)?
                .show(PurgeToken { id }, |purged| format!("Removed {} frames.", purged.frames)),
        }
    }
}
