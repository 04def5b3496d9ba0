//! Who may talk to the store. A token opens no frame.

use priviot_api::{Invite, Nothing, Purge, Scope, Token, TokenRecord};
use priviot_error::{Code, Error, Result};
use serde::Serialize;

use crate::{Owner, Place};

#[derive(Clone, Debug, Serialize)]
pub struct TokenInfo {
    pub id: String,
    pub scope: Scope,
    pub revoked: bool,
    /// The member whose token it is.
    pub holder: Option<String>,
}

impl Owner {
    /// The store is the only judge of tokens, so this list is the store's word.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        Ok(self.token_records()?.into_iter().map(|(_, info)| info).collect())
    }

    fn token_records(&self) -> Result<Vec<(TokenRecord, TokenInfo)>> {
        let describe = |record: TokenRecord| {
            let holder = self
                .catalogue()
                .members
                .iter()
                .find(|member| member.token == record.hash)
                .map(|member| member.name.clone());
            (
                record,
                TokenInfo {
                    id: record.hash.id(),
                    scope: record.scope,
                    revoked: record.revoked,
                    holder,
                },
            )
        };
        Ok(self.cloud.tokens(Nothing {})?.into_iter().map(describe).collect())
    }

    /// A token that can only send frames, with the server's address and pin.
    pub fn add_ingest_token(&self) -> Result<Invite> {
        let Place::Server(address) = &self.place else {
            return Err(Code::Usage.error(
                "this home's store is embedded, so nothing can connect to it",
                "use `priviot ingest FILE`, or run `priviot serve --data HOME` and `priviot reconnect INVITE`",
            ));
        };
        let token = Token::generate();
        self.cloud.put_token(TokenRecord {
            hash: token.hash(),
            scope: Scope::Ingest,
            revoked: false,
        })?;
        Ok(Invite { address: address.clone(), token })
    }

    /// Removes the frames that a revoked ingest token brought, and counts them.
    pub fn purge_token(&self, id: &str) -> Result<u64> {
        Ok(self.cloud.purge(Purge { token: self.token_named(id)?.0.hash })?.frames)
    }

    fn token_named(&self, id: &str) -> Result<(TokenRecord, TokenInfo)> {
        let tokens = self.token_records()?;
        let found = tokens.iter().find(|(_, info)| info.id == id);
        found.cloned().ok_or_else(|| {
            Error::unknown_name("token", id, tokens.iter().map(|(_, info)| info.id.as_str()))
        })
    }

    pub fn revoke_token(&self, id: &str) -> Result<()> {
        let (record, info) = self.token_named(id)?;
        if let Some(holder) = &info.holder {
            return Err(Code::Usage.error(
                format!("that is the token of member {holder:?}"),
                "`priviot member remove` and `priviot key rotate` revoke those",
            ));
        }
        self.cloud.put_token(TokenRecord { revoked: true, ..record }).map(drop)
    }
}
