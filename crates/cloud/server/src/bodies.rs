//! Reads the bodies of requests, within a limit on each and one on all that are held at once.

use std::{ops::Deref, sync::Arc, time::Duration};

use axum::{body::HttpBody, extract::Request};
use priviot_error::{Code, Result};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_stream::StreamExt;

/// How long a client may take to send a body, or to accept one chunk of a reply.
pub const TRANSFER_TIME: Duration = Duration::from_secs(600);
const HELD_BYTES_MAX: usize = 1 << 30;
/// So much of each body is not counted, so that large requests cannot shut out small ones.
const FREE_BYTES: usize = 256 << 10;
const RESERVED_BYTES_MAX: u64 = 2 << 20;

#[derive(Clone)]
pub struct Bodies(Arc<Semaphore>);

/// It counts against the server's limit until it is dropped.
#[derive(Default)]
pub struct Held {
    bytes: Vec<u8>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Default for Bodies {
    fn default() -> Self {
        Self(Semaphore::new(HELD_BYTES_MAX).into())
    }
}

impl Bodies {
    pub async fn read(&self, request: Request, bytes_max: usize) -> Result<Held> {
        timeout(TRANSFER_TIME, self.receive(request, bytes_max)).await.unwrap_or_else(|_| {
            Err(Code::Unavailable.error("the request took too long to arrive", "send less at once"))
        })
    }

    async fn receive(&self, request: Request, bytes_max: usize) -> Result<Held> {
        let announced = request.body().size_hint().lower();
        let mut pieces = request.into_body().into_data_stream();
        // Growing would copy it. Pages that are only announced are never touched.
        let bytes = Vec::with_capacity(announced.min(RESERVED_BYTES_MAX) as usize);
        let mut held = Held { bytes, permit: None };
        while let Some(piece) = pieces.next().await {
            let piece = piece.map_err(|error| {
                Code::BadInput.error(format!("cannot read the request: {error}"), "send it again")
            })?;
            if announced.max((held.len() + piece.len()) as u64) > bytes_max as u64 {
                let cause = format!("the request is larger than {bytes_max} bytes");
                return Err(Code::Limit.error(cause, "send less at once"));
            }
            held = self.add(held, &piece)?;
        }
        Ok(held)
    }

    fn add(&self, mut held: Held, piece: &[u8]) -> Result<Held> {
        if held.len() + piece.len() > FREE_BYTES {
            let permit =
                self.0.clone().try_acquire_many_owned(piece.len() as u32).map_err(|_| {
                    Code::Unavailable
                        .error("the server is busy with other large requests", "try again")
                })?;
            match &mut held.permit {
                Some(earlier) => earlier.merge(permit),
                None => held.permit = Some(permit),
            }
        }
        held.bytes.extend_from_slice(piece);
        Ok(held)
    }
}

impl Deref for Held {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_bodies_share_one_limit_and_small_ones_pass_it() {
        let bodies = Bodies(Semaphore::new(3 * FREE_BYTES).into());
        let hold = |bytes| bodies.add(Held::default(), &vec![0; bytes]).map_err(|error| error.code);
        let first = hold(2 * FREE_BYTES).unwrap();
        assert_eq!(hold(2 * FREE_BYTES).err(), Some(Code::Unavailable));
        assert_eq!(hold(FREE_BYTES).unwrap().len(), FREE_BYTES);
        drop(first);
        assert!(hold(3 * FREE_BYTES).is_ok());
    }
}
