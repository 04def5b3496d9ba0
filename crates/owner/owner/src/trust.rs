//! Which enclaves get the owner's keys. The policy is in the catalogue, so all members share it.

use priviot_attest::Policy;
use priviot_error::{Error, Result};

use crate::{
    Access, Home, Owner,
    catalogue::{Catalogue, Change},
    sync,
};

fn policy(catalogue: &Catalogue) -> Result<Policy> {
    let parsed = catalogue.policy.as_deref().map(serde_json::from_str).transpose();
    Ok(parsed
        .map_err(|_| Error::newer_format("the trust policy", "1 with additions"))?
        .unwrap_or_default())
}

impl Home {
    /// The policy as this home last saw it, with no word to the store.
    pub fn remembered_policy(&self, access: Access<'_>) -> Result<Policy> {
        let identity = self.settings()?.identity(access.passphrase)?;
        policy(&sync::Replica::remembered(self, &identity)?.catalogue)
    }
}

impl Owner {
    pub fn policy(&self) -> Result<Policy> {
        policy(self.catalogue())
    }

    /// `edit` runs again if another member changes the catalogue meanwhile.
    pub fn edit_policy(&mut self, edit: impl Fn(&mut Policy) -> Result<()>) -> Result<Policy> {
        self.commit(|draft| {
            let mut policy = policy(draft.catalogue)?;
            edit(&mut policy)?;
            draft.changes.push(Change::PolicySet(policy.clone()));
            Ok(policy)
        })
    }
}
