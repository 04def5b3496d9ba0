//! Adds owners' encrypted sums. Each study gives out one total, since two would show their difference.

use priviot_api::{Blob, Closing, EncryptedSum, StudyStatus};
use priviot_error::{Code, Result};
use priviot_pool::{FILE_BYTES_MAX, Sum};
use priviot_store::OwnerId;

use crate::{Host, unix_time};

impl Host {
    pub(crate) fn contribute(&self, owner: OwnerId, request: &EncryptedSum) -> Result<StudyStatus> {
        let not_one = || {
            Code::BadInput.error(
                "this is not one owner's contribution",
                "send it with `priviot he contribute`",
            )
        };
        let bytes = Some(&request.sum.0)
            .filter(|bytes| bytes.len() as u64 <= FILE_BYTES_MAX)
            .ok_or_else(not_one)?;
        let own = Some(Sum::from_bytes(bytes)?)
            .filter(|sum| sum.contributions().len() == 1)
            .ok_or_else(not_one)?;
        self.store.contribute(owner, own.terms().id(), unix_time().as_secs() as i64, |last| {
            match last {
                Some(last) => Ok(Sum::from_bytes(last)?.plus(&own)?.to_bytes()),
                None => Ok(own.to_bytes()),
            }
        })
    }

    pub(crate) fn close_study(&self, Closing { study, proof }: Closing) -> Result<EncryptedSum> {
        let total = self.store.close_study(study, |total| {
            let total = Sum::from_bytes(total)?;
            if !total.terms().is_closed_by(proof) {
                return Err(
                    Code::Denied.error("only its analyst may close a study", "use the study's key")
                );
            }
            total.require_enough()
        })?;
        Ok(EncryptedSum { sum: Blob(total) })
    }
}
