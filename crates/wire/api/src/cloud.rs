//! The calls of the API, listed once for the trait, the client and the server.

use std::io::Read;

use priviot_error::{Code, Result};
use priviot_frame::{Batch, SenderId};
use priviot_job::wire;
use serde::de::DeserializeOwned;

use crate::{Interruptible, joint::*, messages::*, pool::*};

pub const OWNERS_PATH: &str = "/v1/owners";
pub const INGEST_PATH: &str = "/v1/frames";
pub const DELIVER_PATH: &str = "/v1/joint/deliver";
pub const READ_PATH: &str = "/v1/frames/read";

const JOB_STATUS_PATH: &str = "/v1/jobs/status";
const REPLY: &str = "the server's reply";

pub fn parse_json<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        let hint = "use one version of priviot at home and on the server";
        Code::BadInput.error(format!("{what} is malformed: {error}"), hint).untrusted()
    })
}

/// Serde alone would also take an array of the fields' values.
pub fn parse_request<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    if !json.trim_ascii_start().starts_with(b"{") {
        let cause = "the request is malformed: it is no JSON object";
        return Err(Code::BadInput.error(cause, "see /v1/openapi.json"));
    }
    parse_json("the request", json)
}

pub fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("messages have only string keys")
}

/// A way to post requests to a server. Whatever has one is a [`Cloud`].
pub trait Remote: Send + Sync {
    /// The body of a successful reply, as it arrives.
    fn stream(&self, path: &str, body: &[u8]) -> Result<impl Read>;

    /// The whole body of a successful reply.
    fn exchange(&self, path: &str, body: &[u8]) -> Result<Vec<u8>>;

    fn call<T: DeserializeOwned>(&self, path: &str, request: &impl serde::Serialize) -> Result<T> {
        parse_json(REPLY, &self.exchange(path, &to_json(request))?)
    }
}

macro_rules! calls {
    ($($(#[$doc:meta])* $path:literal $name:ident($request:ty) -> $reply:ty;)*) => {
        /// One owner's part of a cloud. Nothing that it returns is trusted.
        pub trait Cloud: Send + Sync {
            /// Returns once the frames are durable.
            fn ingest(&self, batch: Batch<'_>) -> Result<Ingested>;

            /// Shows the feed's segments in its order, a chunk at a time.
            fn read(&self, feed: &Feed, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

            /// Passes a party's input to the enclave of its job.
            fn deliver(&self, delivery: Delivery) -> Result<Standing>;

            $($(#[$doc])* fn $name(&self, request: $request) -> Result<$reply>;)*
        }

        impl<R: Remote> Cloud for R {
            fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
                parse_json(REPLY, &self.exchange(INGEST_PATH, batch.as_bytes())?)
            }

            fn read(&self, feed: &Feed, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
                let request = to_json(feed);
                let body = self.stream(READ_PATH, &request)?;
                wire::Reader::new(body, "the server", wire::REQUEST_BYTES_MAX).segments(visit)
            }

            fn deliver(&self, delivery: Delivery) -> Result<Standing> {
                let reply = self.exchange(DELIVER_PATH, &priviot_job::encode(&delivery))?;
                priviot_job::decode(REPLY, &reply)
            }

            $(fn $name(&self, request: $request) -> Result<$reply> {
                self.call($path, &request)
            })*
        }

        impl Cloud for Interruptible {
            fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
                self.interruption.check()?;
                self.interruption.ask(|| self.cloud.ingest(batch))
            }

            fn read(&self, feed: &Feed, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
                self.interruption.check()?;
                self.cloud.read(feed, &mut |chunk| self.interruption.check().and_then(|()| visit(chunk)))
            }

            fn deliver(&self, delivery: Delivery) -> Result<Standing> {
                self.interruption.ask(|| self.cloud.deliver(delivery))
            }

            $(fn $name(&self, request: $request) -> Result<$reply> {
                if $path == JOB_STATUS_PATH {
                    self.interruption.check()?;
                }
                self.interruption.ask(|| self.cloud.$name(request))
            })*
        }

        /// The paths that [`dispatch`] answers.
        pub const CALL_PATHS: &[&str] = &[$($path),*];

        /// Answers the JSON call at `path`.
        pub fn dispatch(cloud: &dyn Cloud, path: &str, body: &[u8]) -> Result<Vec<u8>> {
            match path {
                $($path => Ok(to_json(&cloud.$name(parse_request(body)?)?)),)*
                _ => Err(Code::NotFound.error("the server has no such route", "upgrade the server")),
            }
        }
    };
}

calls! {
    "/v1/catalogue/read" entries(EntriesFrom) -> Entries;
    /// Fails with [`Code::Conflict`] unless the entry's number is the next one.
    "/v1/catalogue/append" append_entry(Entry) -> Nothing;
    "/v1/frames/inventory" inventory(Spans) -> Inventory;
    "/v1/frames/news" news(NewsSince) -> News;
    "/v1/frames/discard" discard(Senders) -> Nothing;
    /// Each sender id that has frames, known to the catalogue or not, with their number.
    "/v1/frames/census" census(Nothing) -> Vec<(SenderId, u64)>;
    /// Removes the frames that a revoked ingest token brought, but for the authentic ones.
    "/v1/frames/purge" purge(Purge) -> Purged;
    "/v1/tokens/list" tokens(Nothing) -> Vec<TokenRecord>;
    /// Adds a token or revokes it. A revoked token stays revoked.
    "/v1/tokens/put" put_token(TokenRecord) -> Nothing;
    /// Adds an owner's one contribution to its study's total.
    "/v1/studies/contribute" contribute(EncryptedSum) -> StudyStatus;
    "/v1/studies/status" study_status(StudyRef) -> StudyStatus;
    /// Fixes the total for good, and returns it.
    "/v1/studies/close" close_study(Closing) -> EncryptedSum;
    /// Starts a worker and returns its evidence.
    "/v1/jobs/open" open_job(OpenJob) -> Opened;
    "/v1/jobs/input" send_input(JobInput) -> Nothing;
    "/v1/jobs/start" start_job(StartJob) -> Nothing;
    /// Waits a moment for the job to end.
    "/v1/jobs/status" job_status(JobRef) -> JobStatus;
    /// Stops the worker and forgets the job.
    "/v1/jobs/close" close_job(JobRef) -> Nothing;
    /// Starts the worker of a job of several parties.
    "/v1/joint/propose" propose(Proposal) -> Nothing;
    /// The hashes of the jobs that wait for a party.
    "/v1/joint/invitations" invitations(Invitee) -> Vec<priviot_job::Digest>;
    "/v1/joint/proposal" proposal(JointRef) -> Proposal;
    "/v1/joint/challenge" challenge(Challenge) -> Opened;
    "/v1/joint/standing" standing(Inquiry) -> Standing;
    "/v1/joint/cancel" cancel(Cancellation) -> Nothing;
    "/v1/pieces/put" put_piece(Piece) -> Nothing;
    "/v1/pieces/count" count_pieces(BlobRef) -> u32;
    /// The first piece under a digest, if there is one.
    "/v1/pieces/first" first_piece(BlobRef) -> Option<Blob>;
    "/v1/pieces/remove" remove_pieces(BlobRef) -> Nothing;
}
