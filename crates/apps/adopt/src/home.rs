//! A gateway's own home. It connects when it is first needed, since its server may be away.

use std::{
    collections::HashSet,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use priviot_api::{Blob, BlobRef, Ingested, Piece};
use priviot_error::{Result, name_key};
use priviot_frame::{Batch, Field, Schema, SenderId};
use priviot_gateway::adoption::Home;
use priviot_job::Digest;
use priviot_sdk::{Owner, Session, Unattended};
use zeroize::Zeroizing;

struct Member(Mutex<Owner>);

pub fn open_home(folder: &Path) -> Result<Arc<dyn Home>> {
    let owner = Owner::at(folder);
    owner.home()?.settings()?;
    Ok(Arc::new(Member(Mutex::new(owner))))
}

impl Member {
    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        work(self.0.lock().unwrap_or_else(PoisonError::into_inner).session(&Unattended)?)
    }
}

impl Home for Member {
    fn enrol(&self, stream: &str, device: &str, waiting_max: usize) -> Result<Zeroizing<Vec<u8>>> {
        self.with_session(|session| {
            session.refresh()?;
            Ok(session.commit(|draft| draft.adopt(stream, device, waiting_max))?.key_file())
        })
    }

    fn add_fields(&self, stream: &str, fields: &[Field]) -> Result<Vec<Schema>> {
        self.with_session(|session| {
            session.refresh()?;
            let versions = &session.catalogue().stream(stream)?.1.versions;
            let known = || versions.last().into_iter().flat_map(|newest| &newest.fields);
            let is_new =
                |field: &&Field| known().all(|own| name_key(&own.name) != name_key(&field.name));
            let added = Schema {
                fields: fields.iter().filter(is_new).cloned().collect(),
                time_field: None,
            };
            if !added.fields.is_empty() {
                session.commit(|draft| draft.evolve_stream(stream, &added))?;
            }
            Ok(session.catalogue().stream(stream)?.1.versions.clone())
        })
    }

    fn ended_senders(&self) -> Result<HashSet<SenderId>> {
        self.with_session(|session| {
            session.refresh()?;
            let senders = session.catalogue().streams.iter().flat_map(|stream| &stream.senders);
            Ok(senders.filter(|sender| !sender.is_open()).map(|sender| sender.id).collect())
        })
    }

    fn deposit_share(&self, digest: Digest, share: &[u8]) -> Result<()> {
        let piece = Piece { digest, number: 0, bytes: Blob(share.into()) };
        self.with_session(|session| session.cloud().put_piece(piece).map(drop))
    }

    fn fetch_share(&self, digest: Digest) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let piece = self.with_session(|session| session.cloud().first_piece(BlobRef { digest }))?;
        Ok(piece.map(|Blob(share)| Zeroizing::new(share)))
    }

    fn ingest(&self, batch: Batch<'_>) -> Result<Ingested> {
        self.with_session(|session| session.cloud().ingest(batch))
    }
}
