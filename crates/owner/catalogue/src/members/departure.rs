//! Removing members and replacing the recovery key. Either is planned first, so that it can be
//! shown. Then one entry gives the catalogue and every stream a key that no leaver gets.

use std::collections::BTreeSet;

use priviot_api::{Scope, TokenHash, TokenRecord};
use priviot_error::{Code, Error, Result, setting::KEEP};
use priviot_home::{RecoveryKey, store_token};
use priviot_job::Identity;
use serde::Serialize;

use super::Members;
use crate::{
    DeviceInfo, Tokens,
    chain::{Catalogue, Change, Draft, Role},
    members::lineage::Lineage,
};

/// What would happen. Nothing has yet.
#[derive(Debug, Serialize)]
pub struct Departure {
    #[serde(rename = "members_removed")]
    pub members: Vec<String>,
    /// The ids of the tokens that a leaver issued, or may have.
    #[serde(rename = "tokens_revoked")]
    pub tokens: Vec<String>,
    pub devices_to_rekey: Vec<DeviceInfo>,
    #[serde(skip)]
    terms: Terms,
}

#[derive(Debug)]
struct Terms {
    leaving: Vec<usize>,
    /// Every member and recovery key, past ones too, that a leaver may have held.
    held: BTreeSet<usize>,
    cause: Reason,
    revoked_tokens: Vec<TokenHash>,
    kept_tokens: Vec<TokenHash>,
    /// How many members the plan has looked at.
    members_seen: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Removal,
    Rotation,
    /// Of a recovery key.
    Theft,
}

/// Whom and what the admin vouches for, by a member's name or a token's id.
struct Vouched {
    members: Vec<usize>,
    tokens: Vec<TokenHash>,
}

fn people(catalogue: &Catalogue) -> impl Iterator<Item = (usize, &str)> {
    let people = catalogue.current_members().filter(|(_, member)| member.role != Role::Recovery);
    people.map(|(index, member)| (index, member.name.as_str()))
}

fn person(catalogue: &Catalogue, name: &str) -> Result<usize> {
    let found = people(catalogue).find(|(_, known)| *known == name);
    let names = people(catalogue).map(|(_, name)| name);
    found.map(|(index, _)| index).ok_or_else(|| Error::unknown_name("member", name, names))
}

fn recovery_keys(catalogue: &Catalogue) -> impl Iterator<Item = usize> {
    (0..catalogue.members.len()).filter(|&index| catalogue.members[index].role == Role::Recovery)
}

impl Members<'_> {
    /// Fails while a leaver may hold the recovery key, or a home that is neither named nor kept.
    pub fn plan_removal(&self, names: &[String], keep: &[String]) -> Result<Departure> {
        self.session.require_admin()?;
        let catalogue = self.catalogue();
        let leaving: Vec<_> =
            names.iter().map(|name| person(catalogue, name)).collect::<Result<_>>()?;
        if leaving.contains(&self.own_index()) {
            let cause = "a member cannot remove itself, since it would know the new keys";
            return Err(Code::Usage.error(cause, "have another admin do it"));
        }
        let vouched = self.vouched(keep)?;
        if let Some(both) = leaving.iter().find(|member| vouched.members.contains(member)) {
            let cause =
                format!("{:?} is to be both removed and kept", catalogue.members[*both].name);
            return Err(Code::Usage.error(cause, "name it once"));
        }
        let reached = self.lineage()?.reach(&catalogue.members, &leaving, &vouched.members);
        let is_unsettled = |index: &usize| reached.contains(index) && !leaving.contains(index);
        let names = names.join(", ");
        if recovery_keys(catalogue).any(|key| !catalogue.members[key].removed && is_unsettled(&key))
        {
            return Err(Code::Usage.error(
                format!("{names} may have the recovery key, and could come back with it"),
                "nothing was changed; run `priviot key rotate`, and then this command again",
            ));
        }
        let others = people(catalogue).filter(|(index, _)| is_unsettled(index));
        let others = Vec::from_iter(others.map(|(_, name)| name));
        if !others.is_empty() {
            return Err(Code::Ambiguous.error(
                format!("{names} let in these members, and may hold their homes: {}", others.join(", ")),
                format!("nothing was changed; name each for removal too, or pass {} for one that is someone else's", KEEP.to("NAME")),
            ));
        }
        self.departure(leaving, reached, Reason::Removal, &vouched)
    }

    /// `stolen` says that someone else may have had a recovery key. Then each home that one of
    /// them made goes too, with all whom it let in, unless it is this one or is kept.
    pub fn plan_rotation(&self, stolen: bool, keep: &[String]) -> Result<Departure> {
        self.session.require_admin()?;
        let catalogue = self.catalogue();
        let vouched = self.vouched(keep)?;
        if !stolen {
            return self.departure(Vec::new(), BTreeSet::new(), Reason::Rotation, &vouched);
        }
        let keys = Vec::from_iter(recovery_keys(catalogue));
        let reached = self.lineage()?.reach(&catalogue.members, &keys, &vouched.members);
        let leaving =
            people(catalogue).map(|(index, _)| index).filter(|index| reached.contains(index));
        self.departure(leaving.collect(), reached, Reason::Theft, &vouched)
    }

    pub fn remove(&mut self, plan: &Departure) -> Result<()> {
        self.session.commit_and_tidy(|draft| plan.terms.draft(draft, None))?;
        self.sweep_tokens(&plan.terms)
    }

    /// Replaces the recovery key, once `show` has handed over the new one. The old one works until then.
    pub fn rotate_keys(
        &mut self,
        plan: &Departure,
        key: &RecoveryKey,
        show: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Before the old one stops working, so that there is always a way back in.
        let hash = store_token(key.identity()).hash();
        self.session.cloud().put_token(TokenRecord {
            hash,
            scope: Scope::Owner,
            revoked: false,
        })?;
        show().map_err(RecoveryKey::unseen)?;
        self.session
            .commit_and_tidy(|draft| plan.terms.draft(draft, Some(key.identity())))
            .and_then(|()| self.sweep_tokens(&plan.terms))
            .map_err(|error| Error {
                hint: format!(
                    "{}. Keep both recovery keys until `priviot key rotate` succeeds",
                    error.hint.marked()
                )
                .into(),
                ..error
            })
    }

    /// A restored store may accept tokens again that a removed admin issued. Returns their ids.
    pub fn revoke_tokens_of_former_admins(&mut self) -> Result<Vec<String>> {
        let members = &self.catalogue().members;
        if members.iter().any(|member| member.removed && member.role == Role::Admin) {
            return Tokens::of(self.session).revoke_unrecorded();
        }
        Ok(Vec::new())
    }

    fn own_index(&self) -> usize {
        let members = &self.catalogue().members;
        members
            .iter()
            .position(|member| member.keys == *self.session.identity().public())
            .unwrap_or_default()
    }

    fn lineage(&self) -> Result<Lineage> {
        let mut lineage = Lineage::default();
        self.session.replay(&mut |catalogue, author, _, change| {
            let author = catalogue.members.iter().position(|member| member.keys == author.keys);
            lineage.note(catalogue.length, author.unwrap_or_default(), change);
        })?;
        Ok(lineage)
    }

    fn vouched(&self, keep: &[String]) -> Result<Vouched> {
        let tokens = self.session.ingest_tokens()?;
        let mut vouched = Vouched { members: vec![self.own_index()], tokens: Vec::new() };
        for name in keep {
            match tokens.iter().find(|hash| hash.id() == *name) {
                Some(hash) => vouched.tokens.push(*hash),
                None => vouched.members.push(person(self.catalogue(), name)?),
            }
        }
        Ok(vouched)
    }

    fn departure(
        &self,
        leaving: Vec<usize>,
        held: BTreeSet<usize>,
        cause: Reason,
        vouched: &Vouched,
    ) -> Result<Departure> {
        let catalogue = self.catalogue();
        let mut terms = Terms {
            leaving,
            held,
            cause,
            revoked_tokens: Vec::new(),
            kept_tokens: vouched.tokens.clone(),
            members_seen: catalogue.members.len(),
        };
        let unrecorded = if terms.ends_an_admin(catalogue) {
            self.session.unrecorded_tokens()?
        } else {
            Vec::new()
        };
        terms.revoked_tokens = terms.tokens_of_leavers(catalogue).chain(unrecorded).collect();
        terms.revoked_tokens.retain(|hash| !vouched.tokens.contains(hash));

        let mut after = catalogue.clone();
        let stolen_keys = recovery_keys(catalogue).filter(|_| cause == Reason::Theft);
        for member in terms.leaving.iter().copied().chain(stolen_keys) {
            after.remove_member(member, true);
        }
        Ok(Departure {
            members: terms
                .leaving
                .iter()
                .map(|&index| catalogue.members[index].name.clone())
                .collect(),
            tokens: terms.revoked_tokens.iter().map(TokenHash::id).collect(),
            devices_to_rekey: crate::devices::exposed(&after),
            terms,
        })
    }

    /// A leaver's token worked until a moment ago, and may have issued more since the plan.
    fn sweep_tokens(&mut self, terms: &Terms) -> Result<()> {
        if terms.ends_an_admin(self.catalogue()) {
            Tokens::of(self.session).revoke_unrecorded()?;
        }
        Ok(())
    }
}

impl Terms {
    /// A stolen recovery key is an admin too.
    fn ends_an_admin(&self, catalogue: &Catalogue) -> bool {
        self.cause == Reason::Theft
            || self.leaving.iter().any(|&member| catalogue.members[member].role.is_admin())
    }

    fn tokens_of_leavers(&self, catalogue: &Catalogue) -> impl Iterator<Item = TokenHash> {
        let active = catalogue.registers.tokens.iter().filter(|token| !token.revoked);
        active.filter(|token| self.held.contains(&token.issuer)).map(|token| token.hash)
    }

    fn draft(&self, draft: &mut Draft<'_>, new_recovery_key: Option<&Identity>) -> Result<()> {
        let catalogue = draft.catalogue;
        let is_outdated =
            self.ends_an_admin(catalogue) && catalogue.members.len() != self.members_seen;
        if is_outdated || self.leaving.iter().any(|&member| catalogue.members[member].removed) {
            let cause = "another admin changed the members meanwhile";
            return Err(Code::Conflict.error(cause, "nothing was changed; run the command again"));
        }
        let mut revoked = self.revoked_tokens.clone();
        revoked.extend(self.tokens_of_leavers(catalogue).filter(|hash| {
            !self.revoked_tokens.contains(hash) && !self.kept_tokens.contains(hash)
        }));
        draft.changes.extend(revoked.into_iter().map(Change::TokenRevoked));
        draft.changes.extend(self.kept_tokens.iter().copied().map(Change::TokenIssued));
        let old_keys = recovery_keys(catalogue)
            .filter(|&key| new_recovery_key.is_some() && !catalogue.members[key].removed);
        let leaving = Vec::from_iter(self.leaving.iter().copied().chain(old_keys));
        draft.rotate(&leaving, self.cause != Reason::Rotation, new_recovery_key)
    }
}
