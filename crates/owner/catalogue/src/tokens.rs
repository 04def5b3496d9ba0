//! Who may talk to the store. A token opens no frame.

use std::collections::HashSet;

use priviot_api::{Invite, Nothing, Scope, Token, TokenHash, TokenRecord};
use priviot_error::{Code, Error, Result};
use priviot_home::Place;
use serde::Serialize;

use crate::{Catalogue, Session, chain::Change};

#[derive(Clone, Debug, Serialize)]
pub struct TokenInfo {
    pub id: String,
    pub scope: Scope,
    pub revoked: bool,
    /// The member whose token it is.
    pub holder: Option<String>,
}

/// Those that the store accepts for this owner.
pub struct Tokens<'a> {
    session: &'a mut Session,
}

impl<'a> Tokens<'a> {
    pub fn of(session: &'a mut Session) -> Self {
        Self { session }
    }

    fn catalogue(&self) -> &Catalogue {
        self.session.catalogue()
    }

    /// The store is the only judge of tokens, so this list is the store's word.
    pub fn list(&self) -> Result<Vec<TokenInfo>> {
        Ok(self.records()?.into_iter().map(|(_, info)| info).collect())
    }

    fn records(&self) -> Result<Vec<(TokenRecord, TokenInfo)>> {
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
        Ok(self.session.cloud().tokens(Nothing {})?.into_iter().map(describe).collect())
    }

    /// A token that can only send frames, with the server's address and pin.
    pub fn issue_for_ingest(&mut self) -> Result<Invite> {
        let Place::Server(address) = self.session.place() else {
            return Err(Code::Usage.error(
                "this home's store is embedded, so nothing can connect to it",
                "use `priviot ingest FILE`, or run `priviot serve --data HOME` and `priviot reconnect INVITE`",
            ));
        };
        let invite = Invite { address: address.clone(), token: Token::generate() };
        let hash = invite.token.hash();
        self.record(&[hash], Change::TokenIssued)?;
        self.session.cloud().put_token(TokenRecord {
            hash,
            scope: Scope::Ingest,
            revoked: false,
        })?;
        Ok(invite)
    }

    /// On record, a token goes when its issuer does, and stays revoked whatever the store forgets.
    fn record(&mut self, tokens: &[TokenHash], change: fn(TokenHash) -> Change) -> Result<()> {
        self.session.commit(|draft| {
            draft.changes.extend(tokens.iter().copied().map(change));
            Ok(())
        })
    }

    /// Returns their ids.
    pub(crate) fn revoke_unrecorded(&mut self) -> Result<Vec<String>> {
        self.session.refresh()?;
        let unrecorded = self.session.unrecorded_tokens()?;
        if !unrecorded.is_empty() {
            self.session.mark_untidy()?;
            self.record(&unrecorded, Change::TokenRevoked)?;
            self.session.tidy()?;
        }
        Ok(unrecorded.iter().map(TokenHash::id).collect())
    }

    pub fn hash_of(&self, id: &str) -> Result<TokenHash> {
        Ok(self.named(id)?.0.hash)
    }

    fn named(&self, id: &str) -> Result<(TokenRecord, TokenInfo)> {
        let tokens = self.records()?;
        let found = tokens.iter().find(|(_, info)| info.id == id);
        found.cloned().ok_or_else(|| {
            Error::unknown_name("token", id, tokens.iter().map(|(_, info)| info.id.as_str()))
        })
    }

    pub fn revoke(&mut self, id: &str) -> Result<()> {
        let (record, info) = self.named(id)?;
        if let Some(holder) = &info.holder {
            return Err(Code::Usage.error(
                format!("that is the token of member {holder:?}"),
                "`priviot member remove` and `priviot key rotate` revoke those",
            ));
        }
        // The store comes first, since this must work when its disk is too full for an entry.
        self.session.cloud().put_token(TokenRecord { revoked: true, ..record })?;
        self.record(&[record.hash], Change::TokenRevoked)
    }
}

impl Session {
    pub(crate) fn ingest_tokens(&self) -> Result<Vec<TokenHash>> {
        let active = self.cloud().tokens(Nothing {})?.into_iter().filter(|token| !token.revoked);
        Ok(active.filter(|token| token.scope == Scope::Ingest).map(|token| token.hash).collect())
    }

    /// Those that the store accepts and the catalogue does not know, so that any admin may have them.
    pub(crate) fn unrecorded_tokens(&self) -> Result<Vec<TokenHash>> {
        let catalogue = self.catalogue();
        let members = catalogue.members.iter().map(|member| member.token);
        let issued = catalogue.registers.tokens.iter().map(|token| token.hash);
        let known: HashSet<_> = members.chain(issued).map(|hash| hash.0.0).collect();
        let active = self.cloud().tokens(Nothing {})?.into_iter().filter(|token| !token.revoked);
        Ok(active.map(|token| token.hash).filter(|hash| !known.contains(&hash.0.0)).collect())
    }
}
