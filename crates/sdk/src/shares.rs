//! Rows for outsiders, who read them by their attributes.

use std::path::PathBuf;

use jiff::Timestamp;
use priviot_abe::{Document, Key, Policy};
use priviot_error::Result;
use priviot_home::Home;
use priviot_share::{OpenShare, ShareRequest, Shared};
use serde::{Deserialize, Serialize};

use crate::{Owner, Request, Rows, User, authority, homes::Init, values};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readers {
    /// Such as "(agronomist and site:north) or auditor".
    Policy(String),
    /// Only the holder of the key with this name.
    Only(String),
}

/// Makes a share, or adds the chosen rows that it lacks.
#[derive(Deserialize)]
pub struct Share {
    pub stream: String,
    pub rows: Rows,
    /// Names, or lists of names with commas. All, if empty.
    pub fields: Vec<String>,
    pub readers: Readers,
    /// STREAM.share or STREAM-NAME.share, unless set.
    pub file: Option<PathBuf>,
    pub authority: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct ShareFile {
    #[serde(flatten)]
    pub shared: Shared,
    pub file: String,
    pub policy: Policy,
}

impl Request for Share {
    type Reply = ShareFile;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<ShareFile> {
        let scope = self.rows.scope(self.stream, owner)?;
        let (policy, name) = match &self.readers {
            Readers::Only(name) => (Policy::only(name)?, format!("{}-{name}", scope.stream)),
            Readers::Policy(policy) => (policy.parse()?, scope.stream.clone()),
        };
        // First, so that the authority's lock finds the home unlocked.
        owner.session(user)?;
        let authority = authority::open(self.authority, owner, user)?;
        if let Readers::Only(name) = &self.readers {
            authority.record(name)?;
        }
        let path = self.file.unwrap_or_else(|| (values::file_stem(&name) + ".share").into());
        let request = ShareRequest { scope, fields: self.fields, policy, path };
        let progress = |progress| user.progress(progress);
        let shared =
            priviot_share::share(&mut owner.readings(user)?, &request, &authority, &progress)?;
        user.warn_all(&shared.warnings);
        Ok(ShareFile { shared, file: request.path.display().to_string(), policy: request.policy })
    }
}

/// From then on, the owner's one stream is the rows that the key opens, and it answers only queries.
/// It needs no home. All that it puts on disk is sealed, and goes when the owner is dropped.
#[derive(Deserialize)]
pub struct ReadShare {
    pub file: PathBuf,
    pub key: PathBuf,
    /// The name that the rows get.
    pub stream: String,
}

#[derive(Serialize)]
pub struct OpenedShare {
    /// All that tells an older copy from the newest.
    pub last_added_at: Timestamp,
}

impl Request for ReadShare {
    type Reply = OpenedShare;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<OpenedShare> {
        let share = OpenShare::open(&self.file, &Key::read(&self.key)?)?;
        Init::default().create(Home::scratch(share.warnings.clone())?, owner)?;
        share.import(owner.session(user)?, &self.stream)?;
        Ok(OpenedShare { last_added_at: share.time() })
    }
}
