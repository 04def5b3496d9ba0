//! What every operation has in common, and what it may need from whoever asked for it.

use priviot_error::{Code, Result, Warning, setting::YES};
use priviot_readings::Progress;
use serde::Serialize;
use zeroize::Zeroizing;

use crate::{Owner, jobs::JobDescription};

pub trait Request {
    /// As JSON, it is what `--json` prints and what Python returns.
    type Reply: Serialize;

    /// It only reads rows, so the reader of a share may make it.
    const IS_QUERY: bool = false;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passphrase {
    Home,
    Authority,
}

/// Whoever made a request, as their front end reaches them. The defaults suit nobody being there.
pub trait User {
    fn progress(&self, _progress: Progress) {}

    /// Every warning comes here, also one that the reply holds.
    fn warn(&self, _warning: &Warning) {}

    /// Fails unless the user agrees to what cannot be undone.
    fn confirm(&self, consequence: &str) -> Result<()> {
        let cause = format!("nothing was done, since it was not confirmed. {consequence}");
        Err(Code::Usage.error(cause.trim_end(), format!("pass {YES}")))
    }

    /// Fails unless the user agrees to the terms of a job that they have asked to join.
    fn consent(&self, job: &JobDescription) -> Result<()> {
        self.confirm(&job.explanation.join("\n"))
    }

    /// It may be asked for more than once.
    fn passphrase(&self, _which: Passphrase) -> Result<Option<Zeroizing<String>>> {
        Ok(None)
    }
}

impl dyn User + '_ {
    pub(crate) fn warn_all(&self, warnings: &[Warning]) {
        warnings.iter().for_each(|warning| self.warn(warning));
    }
}

/// Nobody: it confirms nothing and knows no passphrase.
pub struct Unattended;

impl User for Unattended {}
