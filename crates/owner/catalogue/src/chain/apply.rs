//! What each change does to the catalogue.

use std::collections::HashMap;

use priviot_api::{Blob, TokenHash};
use priviot_frame::{Layout, Position, SenderId};
use priviot_job::Digest;

use super::{
    Adopter, Catalogue, Change, Erased, IssuedToken, Origin, Role, Sender, Stream,
    change::AddedSender, keys::wrapped_digest,
};

/// What the changes of one entry share.
pub(super) struct Occasion<'a> {
    pub author: usize,
    pub time: i64,
    pub secrets: HashMap<SenderId, &'a Blob>,
}

impl Occasion<'_> {
    /// Empty if the store no longer has it.
    fn secret(&self, sender: SenderId, digest: Digest) -> Vec<u8> {
        self.secrets
            .get(&sender)
            .filter(|wrapped| wrapped_digest(wrapped) == digest)
            .map(|wrapped| wrapped.0.clone())
            .unwrap_or_default()
    }
}

impl Stream {
    /// Applies `edit` to each sender that has an item.
    fn edit_senders<T>(
        &mut self,
        items: impl IntoIterator<Item = (SenderId, T)>,
        mut edit: impl FnMut(&mut Sender, T),
    ) {
        let mut items: HashMap<_, _> = items.into_iter().collect();
        for sender in &mut self.senders {
            if let Some(item) = items.remove(&sender.id) {
                edit(sender, item);
            }
        }
    }

    fn erase(&mut self, senders: Vec<Erased>) {
        self.edit_senders(
            senders.into_iter().map(|erased| (erased.sender, erased)),
            |sender, erased| {
                sender.erased_frames = sender.erased_frames.saturating_add(erased.frames);
                match (erased.before, sender.origin) {
                    (_, Origin::Erased(_)) => {}
                    (Some(first), _) => sender.first = sender.first.max(first),
                    (None, Origin::Import(import, _)) => {
                        sender.origin = Origin::Erased(Some(import))
                    }
                    (None, _) => sender.origin = Origin::Erased(None),
                }
                if sender.is_erased() {
                    sender.wrapped_key.clear();
                }
            },
        );
        self.imports.iter_mut().for_each(|import| import.undone = true);
        for sender in &self.senders {
            if let Origin::Import(import, sealed) = sender.origin {
                let import = &mut self.imports[import];
                import.undone &= sealed.is_none() && import.finished_at.is_some();
            }
        }
    }
}

impl Catalogue {
    /// None if the change does not fit the catalogue.
    pub(super) fn apply(&mut self, change: Change, occasion: &Occasion<'_>) -> Option<()> {
        // Every reader of the catalogue relies on its schemas being sound.
        change.schema().map(Layout::new).transpose().ok()?;
        if matches!(change, Change::Erased { .. } | Change::Republished { .. }) {
            self.erased_at = self.length + 1;
        }
        if change.changes_senders() {
            self.senders_changed_at = self.length + 1;
        }
        match change {
            Change::MemberAdded(member) => {
                self.members.push(Some(member).filter(|member| member.role != Role::Recovery)?)
            }
            Change::RecoveryKeyAdded { member, endorsement } => {
                // There is no head before the first entry, so a founder's endorsement could be copied into a stranger's.
                let is_bound = self.length > 0 || self.members.is_empty();
                (is_bound && member.keys.signed(self.endorsement_digest(), &endorsement))
                    .then_some(())?;
                self.members.push(member);
            }
            Change::MemberRemoved { member, exposes } => self.remove_member(member, exposes)?,
            Change::StreamAdded { name, public } => {
                let stream = Stream {
                    name,
                    public,
                    grants: Vec::new(),
                    enrolment_keys: Vec::new(),
                    versions: Vec::new(),
                    imports: Vec::new(),
                    labels: Vec::new(),
                    retention_seconds: None,
                    deleted: false,
                    senders: Vec::new(),
                };
                self.streams.push(stream);
            }
            Change::StreamKeyReplaced { stream, public } => {
                let stream = self.streams.get_mut(stream)?;
                stream.public = public;
                stream.grants = Vec::new();
                stream.enrolment_keys = Vec::new();
            }
            Change::StreamKeyGranted { stream, member, key } => {
                self.streams.get_mut(stream)?.grants.push((member, key))
            }
            Change::StreamDeleted { stream } => self.streams.get_mut(stream)?.deleted = true,
            Change::RetentionSet { stream, seconds } => {
                self.streams.get_mut(stream)?.retention_seconds = seconds
            }
            Change::VersionAdded { stream, schema } => {
                self.streams.get_mut(stream)?.versions.push(schema)
            }
            Change::Labelled { stream, label } => self.streams.get_mut(stream)?.labels.push(label),
            Change::ImportBegun { stream, import } => {
                self.streams.get_mut(stream)?.imports.push(import)
            }
            Change::SendersAdded {
                stream,
                import,
                suite,
                epoch_length,
                by_gateway,
                enrolment_key,
                senders,
            } => {
                if self.registers.adopters.iter().any(|adopter| adopter.member == occasion.author) {
                    self.registers.waiting.extend(senders.iter().map(|sender| sender.id));
                }
                let stream = self.streams.get_mut(stream)?;
                let origin = match import {
                    Some(import) => {
                        stream.imports.get(import).map(|_| Origin::Import(import, None))?
                    }
                    None => Origin::Live,
                };
                let enrolment_key = enrolment_key.map(|sealed| {
                    stream.enrolment_keys.push(sealed);
                    stream.enrolment_keys.len() - 1
                });
                stream.senders.extend(senders.into_iter().map(
                    |AddedSender { id, device, secret }| Sender {
                        id,
                        device,
                        suite,
                        epoch_length,
                        by_gateway,
                        origin,
                        first: Position::FIRST,
                        erased_frames: 0,
                        frames_when_revoked: None,
                        enrolled_by: occasion.author,
                        exposed: false,
                        wrapped_key: occasion.secret(id, secret),
                        enrolment_key,
                    },
                ));
            }
            Change::ImportFinished { stream, import, senders } => {
                let stream = self.streams.get_mut(stream)?;
                let finished_at = &mut stream.imports.get_mut(import)?.finished_at;
                // A first finish shows in the import itself.
                if finished_at.is_some() {
                    self.senders_changed_at = self.length + 1;
                }
                finished_at.get_or_insert(occasion.time);
                stream.edit_senders(senders, |sender, sealed| {
                    if matches!(sender.origin, Origin::Import(own, None) if own == import) {
                        sender.origin = Origin::Import(import, Some(sealed));
                    }
                });
            }
            Change::SenderRevoked { stream, sender, last, frames, last_batch } => {
                self.streams.get_mut(stream)?.edit_senders([(sender, ())], |sender, ()| {
                    if sender.is_open() {
                        sender.origin = Origin::Revoked(last);
                        sender.frames_when_revoked = Some(frames);
                        self.registers
                            .last_batches
                            .extend(last_batch.map(|last| (sender.id, last)));
                    }
                })
            }
            Change::SenderReplaced { stream, sender } => {
                self.streams.get_mut(stream)?.edit_senders([(sender, ())], |sender, ()| {
                    if sender.is_active() {
                        sender.origin = Origin::Replaced;
                    }
                })
            }
            Change::AdopterNamed { stream, member } => {
                self.streams.get(stream)?;
                self.members.get(member).filter(|member| member.role == Role::Enroller)?;
                self.registers.adopters.insert(Adopter { stream, member });
            }
            Change::SendersAccepted { senders, .. } => {
                senders.iter().for_each(|sender| _ = self.registers.waiting.remove(sender))
            }
            Change::KeysRewrapped { stream, senders } => {
                self.streams.get_mut(stream)?.edit_senders(senders, |sender, digest| {
                    sender.wrapped_key = occasion.secret(sender.id, digest);
                    sender.enrolment_key = None;
                })
            }
            Change::Erased { stream, senders, .. } => {
                if senders.iter().any(|erased| erased.frames > 0) {
                    self.registers.erased_at.insert(stream, self.length + 1);
                }
                senders.iter().for_each(|erased| self.note_cut(erased));
                self.streams.get_mut(stream)?.erase(senders)
            }
            Change::LevelsSealed { id, stream, schema, secret } => {
                self.note_sealed_levels(id, stream, schema, occasion.secret(id, secret))?
            }
            Change::RecipeKept { stream, recipe } => {
                _ = self.registers.recipes.insert(stream, *recipe)
            }
            Change::LevelsErased { stream, schema } => self.forget_levels(stream, schema)?,
            Change::AlertAdded { stream, alert } => {
                self.streams.get(stream)?;
                self.registers.alerts.insert(alert.name.clone(), (stream, *alert));
            }
            Change::AlertRemoved { stream, name } => {
                self.registers.alerts.remove(&name).filter(|(own, _)| *own == stream)?;
            }
            Change::BudgetSet { stream, total } => {
                self.streams.get(stream)?;
                self.registers.budgets.entry(stream).or_default().total = total;
            }
            Change::SizeStated { stream, size } => {
                self.streams.get(stream)?;
                self.registers.budgets.entry(stream).or_default().size = size;
            }
            Change::Disclosed { stream, disclosure } => {
                self.streams.get(stream)?;
                let member = self.members.get(occasion.author)?.name.clone();
                let disclosed =
                    crate::Disclosed { time: occasion.time, member, disclosure: *disclosure };
                self.registers.budgets.entry(stream).or_default().disclosures.push(disclosed);
            }
            Change::TokenIssued(hash) => self.token(hash, occasion.author).issuer = occasion.author,
            Change::TokenRevoked(hash) => self.token(hash, occasion.author).revoked = true,
            Change::PolicySet(policy) => self.policy = Some(serde_json::to_string(&policy).ok()?),
            Change::TimezoneSet { zone } => self.registers.timezone = Some(zone),
            Change::Republished { .. } | Change::Queried { .. } => {}
        }
        Some(())
    }

    fn note_cut(&mut self, erased: &Erased) {
        let mut cuts = self.registers.cuts.remove(&erased.sender).unwrap_or_default();
        cuts.extend(erased.cut.clone());
        cuts.retain(|cut| {
            erased.before.is_some_and(|first| cut.holes.iter().any(|hole| hole.last >= first))
        });
        self.registers.cuts.extend((!cuts.is_empty()).then_some((erased.sender, cuts)));
    }

    /// The token's record, which is made if there is none.
    fn token(&mut self, hash: TokenHash, issuer: usize) -> &mut IssuedToken {
        let tokens = &mut self.registers.tokens;
        let place = tokens.iter().position(|token| token.hash == hash).unwrap_or_else(|| {
            tokens.push(IssuedToken { hash, issuer, revoked: false });
            tokens.len() - 1
        });
        &mut tokens[place]
    }

    pub(super) fn endorsement_digest(&self) -> Digest {
        Digest::of("priviot 1 recovery endorsement", &[&self.head.0])
    }

    pub fn remove_member(&mut self, index: usize, exposes: bool) -> Option<()> {
        let member = self.members.get_mut(index)?;
        member.removed = true;
        for (number, stream) in self.streams.iter_mut().enumerate().filter(|_| exposes) {
            let could_know =
                |sender: &&mut Sender| member.role.reads(number) || sender.enrolled_by == index;
            stream.senders.iter_mut().filter(could_know).for_each(|sender| sender.exposed = true);
        }
        Some(())
    }
}
