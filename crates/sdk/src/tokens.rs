//! The tokens that the server accepts. A token opens no frame.

use priviot_api::Scope;
use priviot_catalogue::Tokens;
use priviot_error::Result;
use serde::Serialize;
use zeroize::Zeroizing;

use crate::{Owner, Request, User};

pub use priviot_catalogue::TokenInfo;

/// A token that can only send frames, for a gateway.
pub struct AddToken;

#[derive(Serialize)]
pub struct NewToken {
    pub id: String,
    pub scope: Scope,
    pub token: Zeroizing<String>,
    /// The token with the server's address and pin.
    pub invite: String,
}

impl Request for AddToken {
    type Reply = NewToken;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<NewToken> {
        let invite = Tokens::of(owner.session(user)?).issue_for_ingest()?;
        Ok(NewToken {
            id: invite.token.hash().id(),
            scope: Scope::Ingest,
            token: invite.token.expose_hex(),
            invite: invite.expose(),
        })
    }
}

pub struct ListTokens;

impl Request for ListTokens {
    type Reply = Vec<TokenInfo>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        Tokens::of(owner.session(user)?).list()
    }
}

pub struct RevokeToken {
    pub id: String,
}

#[derive(Serialize)]
pub struct RevokedToken {
    pub id: String,
    pub revoked: bool,
}

impl Request for RevokeToken {
    type Reply = RevokedToken;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<RevokedToken> {
        Tokens::of(owner.session(user)?).revoke(&self.id)?;
        Ok(RevokedToken { id: self.id, revoked: true })
    }
}

/// Removes the forged frames that a revoked ingest token brought.
pub struct PurgeToken {
    pub id: String,
}

#[derive(Serialize)]
pub struct Purged {
    pub id: String,
    pub frames: u64,
}

impl Request for PurgeToken {
    type Reply = Purged;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Purged> {
        let Self { id } = self;
        let token = Tokens::of(owner.session(user)?).hash_of(&id)?;
        user.confirm(&format!(
            "This removes for good the frames that token {id} brought and that are not authentic."
        ))?;
        Ok(Purged { id, frames: owner.readings(user)?.purge(token)? })
    }
}
