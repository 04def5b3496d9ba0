//! Who may talk to the store. A token opens no frame.

use std::collections::HashSet;

use priviot_api::{Invite, Nothing, Scope, Token, TokenHash, TokenRecord};
use priviot_error::{Code, Error, Result};
use serde::Serialize;

use crate::{Owner, Place, catalogue::Change};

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
    pub fn add_ingest_token(&mut self) -> Result<Invite> {
        let Place::Server(address) = &self.place else {
            return Err(Code::Usage.error(
                "this home's store is embedded, so nothing can connect to it",
                "use `priviot ingest FILE`, or run `priviot serve --data HOME` and `priviot reconnect INVITE`",
            ));
        };
        let invite = Invite { address: address.clone(), token: Token::generate() };
        let hash = invite.token.hash();
        self.record(&[hash], Change::TokenIssued)?;
        self.cloud.put_token(TokenRecord { hash, scope: Scope::Ingest, revoked: false })?;
        Ok(invite)
    }

    /// On record, a token goes when its issuer does, and stays revoked whatever the store forgets.
    fn record(&mut self, tokens: &[TokenHash], change: fn(TokenHash) -> Change) -> Result<()> {
        self.commit(|draft| {
            draft.changes.extend(tokens.iter().copied().map(change));
            Ok(())
        })
    }

    pub(crate) fn ingest_tokens(&self) -> Result<Vec<TokenHash>> {
        let active = self.cloud.tokens(Nothing {})?.into_iter().filter(|token| !token.revoked);
        Ok(active.filter(|token| token.scope == Scope::Ingest).map(|token| token.hash).collect())
    }

    /// Those that the store accepts and the catalogue does not know, so that any admin may have them.
    pub(crate) fn unrecorded_tokens(&self) -> Result<Vec<TokenHash>> {
        let catalogue = self.catalogue();
        let members = catalogue.members.iter().map(|member| member.token);
        let issued = catalogue.registers.tokens.iter().map(|token| token.hash);
        let known: HashSet<_> = members.chain(issued).map(|hash| hash.0.0).collect();
        let active = self.cloud.tokens(Nothing {})?.into_iter().filter(|token| !token.revoked);
        Ok(active.map(|token| token.hash).filter(|hash| !known.contains(&hash.0.0)).collect())
    }

    /// Returns their ids.
    pub(crate) fn revoke_unrecorded_tokens(&mut self) -> Result<Vec<String>> {
        self.refresh()?;
        let unrecorded = self.unrecorded_tokens()?;
        if !unrecorded.is_empty() {
            self.mark_untidy()?;
            self.record(&unrecorded, Change::TokenRevoked)?;
            self.tidy()?;
        }
        Ok(unrecorded.iter().map(TokenHash::id).collect())
    }

    /// Removes the frames that a revoked ingest token brought and that are not authentic, and counts them.
    pub fn purge_token(&self, id: &str) -> Result<u64> {
        let (record, _) = self.token_named(id)?;
        Ok(self.cloud.purge(self.sift(record.hash)?)?.frames)
    }

    fn token_named(&self, id: &str) -> Result<(TokenRecord, TokenInfo)> {
        let tokens = self.token_records()?;
        let found = tokens.iter().find(|(_, info)| info.id == id);
        found.cloned().ok_or_else(|| {
            Error::unknown_name("token", id, tokens.iter().map(|(_, info)| info.id.as_str()))
        })
    }

    pub fn revoke_token(&mut self, id: &str) -> Result<()> {
        let (record, info) = self.token_named(id)?;
        if let Some(holder) = &info.holder {
            return Err(Code::Usage.error(
                format!("that is the token of member {holder:?}"),
                "`priviot member remove` and `priviot key rotate` revoke those",
            ));
        }
        // The store comes first, since this must work when its disk is too full for an entry.
        self.cloud.put_token(TokenRecord { revoked: true, ..record })?;
        self.record(&[record.hash], Change::TokenRevoked)
    }
}
