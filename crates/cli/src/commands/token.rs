use priviot_error::Result;
use serde_json::json;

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
        let mut owner = context.owner()?;
        match self {
            Self::Add => {
                let invite = owner.add_ingest_token()?;
                let id = invite.token.hash().id();
                let text = invite.expose();
                context.print(&json!({"id": id, "scope": "ingest", "token": *invite.token.expose_hex(), "invite": text}), |_| {
                    format!("Token {id} can send frames, and nothing else. It is shown only now:\n\n  {text}")
                })
            }
            Self::List => context.print(&owner.tokens()?, |tokens| {
                let rows = tokens.iter().map(|token| {
                    let status = if token.revoked { "revoked" } else { "active" };
                    [
                        token.id.clone(),
                        format!("{:?}", token.scope).to_lowercase(),
                        status.into(),
                        token.holder.clone().unwrap_or_default(),
                    ]
                });
                output::listing(["id", "scope", "status", "holder"], rows, "No tokens.")
            }),
            Self::Purge { id, confirm } => {
                confirm.ask(&format!(
                    "This removes for good the frames that token {id} brought and that are not authentic."
                ))?;
                let frames = owner.purge_token(&id)?;
                context.print(&json!({"id": id, "frames": frames}), |_| {
                    format!("Removed {frames} frames.")
                })
            }
            Self::Revoke { id } => {
                owner.revoke_token(&id)?;
                context
                    .print(&json!({"id": id, "revoked": true}), |_| format!("Revoked token {id}."))
            }
        }
    }
}
