use std::sync::Arc;

use priviot_api::{
    Blob, BlobRef, Cancellation, Challenge, Closing, Cloud, Delivery, EncryptedSum, Entries,
    EntriesFrom, Entry, Feed, Ingested, Inquiry, Inventory, JobInput, JobRef, JobStatus, JointRef,
    News, NewsSince, Nothing, OpenJob, Opened, Piece, Proposal, Purge, Purged, Scope, Senders,
    Spans, Standing, StartJob, StudyRef, StudyStatus, TokenRecord,
};
use priviot_error::{Code, Result};
use priviot_frame::{Batch, SenderId};
use priviot_store::{Caller, OwnerId};

use crate::{Host, unix_time};

/// The host as one caller sees it. Nothing of another owner's can be named through it, but a job
/// of several parties, by its hash.
pub struct Account {
    pub host: Arc<Host>,
    pub caller: Caller,
}

fn nothing((): ()) -> Nothing {
    Nothing {}
}

impl Account {
    fn as_owner(&self) -> Result<OwnerId> {
        if self.caller.scope == Scope::Owner {
            return Ok(self.caller.owner);
        }
        Err(Code::Denied
            .error("this token may neither remove frames nor manage tokens", "ask an admin"))
    }
}

impl Cloud for Account {
    fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
        self.host.store.ingest(self.caller, batch, unix_time().as_millis() as u64)
    }

    fn read(&self, feed: &Feed, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.host.store.read_frames(self.caller.owner, feed, visit)
    }

    fn entries(&self, request: EntriesFrom) -> Result<Entries> {
        self.host.store.entries(self.caller.owner, request.number)
    }

    fn append_entry(&self, entry: Entry) -> Result<Nothing> {
        self.host
            .store
            .append_entries(self.caller.owner, &[entry], self.as_owner().is_ok())
            .map(nothing)
    }

    fn inventory(&self, request: Spans) -> Result<Inventory> {
        // Each repeat would add all of a sender's epochs to the reply once more.
        const REPEATS_MAX: usize = 16;
        let mut senders = Vec::from_iter(request.spans.iter().map(|span| span.sender));
        senders.sort_unstable();
        if senders.chunk_by(PartialEq::eq).any(|same| same.len() > REPEATS_MAX) {
            let cause = format!("an inventory names a sender at most {REPEATS_MAX} times");
            return Err(Code::Limit.error(cause, "merge that sender's spans"));
        }
        self.host.store.inventory(self.caller.owner, &request.spans)
    }

    fn news(&self, request: NewsSince) -> Result<News> {
        self.host.store.news(self.caller.owner, request)
    }

    fn discard(&self, request: Senders) -> Result<Nothing> {
        self.host.store.discard(self.as_owner()?, &request).map(nothing)
    }

    fn census(&self, _: Nothing) -> Result<Vec<(SenderId, u64)>> {
        self.host.store.census(self.caller.owner)
    }

    fn purge(&self, request: Purge) -> Result<Purged> {
        self.host.store.purge(self.as_owner()?, request)
    }

    fn tokens(&self, _: Nothing) -> Result<Vec<TokenRecord>> {
        self.host.store.tokens(self.as_owner()?)
    }

    fn put_token(&self, record: TokenRecord) -> Result<Nothing> {
        self.host.store.put_token(self.as_owner()?, record).map(nothing)
    }

    fn contribute(&self, request: EncryptedSum) -> Result<StudyStatus> {
        self.host.contribute(self.caller.owner, &request)
    }

    fn study_status(&self, request: StudyRef) -> Result<StudyStatus> {
        self.host.store.study_status(request.study)
    }

    fn close_study(&self, request: Closing) -> Result<EncryptedSum> {
        self.host.close_study(request)
    }

    fn open_job(&self, request: OpenJob) -> Result<Opened> {
        self.host.open(self.caller.owner, &request)
    }

    fn send_input(&self, input: JobInput) -> Result<Nothing> {
        self.host.session(self.caller.owner, input.job)?.relay(&input.message.0).map(nothing)
    }

    fn start_job(&self, request: StartJob) -> Result<Nothing> {
        self.host.start(self.caller.owner, request).map(nothing)
    }

    fn job_status(&self, request: JobRef) -> Result<JobStatus> {
        Ok(self.host.session(self.caller.owner, request.job)?.status())
    }

    fn propose(&self, proposal: Proposal) -> Result<Nothing> {
        self.host.propose(self.caller.owner, proposal).map(nothing)
    }

    fn invitations(&self, invitee: priviot_api::Invitee) -> Result<Vec<priviot_job::Digest>> {
        Ok(self.host.invitations(&invitee))
    }

    fn proposal(&self, request: JointRef) -> Result<Proposal> {
        self.host.store.proposal(request.job)
    }

    fn challenge(&self, challenge: Challenge) -> Result<Opened> {
        self.host.challenge(challenge)
    }

    fn deliver(&self, delivery: Delivery) -> Result<Standing> {
        self.host.deliver(self.caller.owner, delivery)
    }

    fn standing(&self, inquiry: Inquiry) -> Result<Standing> {
        self.host.standing(inquiry)
    }

    fn cancel(&self, cancellation: Cancellation) -> Result<Nothing> {
        self.host.cancel(cancellation).map(nothing)
    }

    fn put_piece(&self, piece: Piece) -> Result<Nothing> {
        self.host.store.put_piece(self.caller.owner, &piece).map(nothing)
    }

    fn count_pieces(&self, request: BlobRef) -> Result<u32> {
        self.host.store.count_pieces(self.caller.owner, request.digest)
    }

    fn first_piece(&self, request: BlobRef) -> Result<Option<Blob>> {
        Ok(self.host.store.first_piece(self.caller.owner, request.digest)?.map(Blob))
    }

    fn remove_pieces(&self, request: BlobRef) -> Result<Nothing> {
        self.host.store.remove_pieces(self.as_owner()?, request.digest).map(nothing)
    }

    fn close_job(&self, request: JobRef) -> Result<Nothing> {
        self.host.close(self.caller.owner, request.job);
        Ok(Nothing {})
    }
}
