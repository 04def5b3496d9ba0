use std::path::{Path, PathBuf};

use priviot_abe::{Document, Key, Policy};
use priviot_error::{Code, Result};
use priviot_owner::{Access, Owner, ShareRequest};
use serde_json::json;

use super::abe::AuthorityFlag;
use crate::{
    context::{Context, simulator},
    flags::ScopeFlags,
    output,
};

const READERS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("readers").required(true))]
pub struct Share {
    /// Who may read, such as "(agronomist and site:north) or auditor"
    #[arg(long, group = "readers")]
    policy: Option<String>,
    /// Only the holder of the key with this name
    #[arg(long, value_name = "NAME", group = "readers")]
    with: Option<String>,
    /// Only these fields; name the time and `device` too if they are to be shared [default: all]
    #[arg(long, value_name = "A,B")]
    fields: Vec<String>,
    /// The share to make or add to [default: STREAM.share, or STREAM-NAME.share]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    authority: AuthorityFlag,
    #[command(flatten)]
    scope: ScopeFlags,
}

impl Share {
    pub fn run(self, context: &Context) -> Result<()> {
        let scope = self.scope.scope(context.timezone()?)?;
        let (policy, name) = match &self.with {
            Some(name) => (Policy::only(name)?, format!("{}-{name}", scope.stream)),
            None => (self.policy.unwrap_or_default().parse()?, scope.stream.clone()),
        };
        let (mut owner, location) = context.unlock(|home, access| {
            Ok((Owner::open(home.clone(), access)?, self.authority.locate_in(&home, access)?))
        })?;
        let authority = location.open()?;
        self.with.map(|name| authority.record(&name).map(drop)).transpose()?;
        let path = self.output.unwrap_or_else(|| (output::file_stem(&name) + ".share").into());
        let request = ShareRequest { scope, fields: self.fields, policy, path };
        let shared = output::with_progress(|progress| owner.share(&request, &authority, progress))?;
        output::warn_all(&shared.warnings);
        let path = request.path.display().to_string();
        let mut document = json!(shared);
        document["file"] = path.clone().into();
        document["policy"] = json!(request.policy);
        context.print(&document, |_| {
            let rows = shared.rows;
            let total = shared.total_rows;
            let mut readers = shared.readers.clone();
            if readers.len() > READERS_SHOWN {
                let more = readers.split_off(READERS_SHOWN).len();
                readers.push(format!("and {more} more"));
            }
            let readers = if readers.is_empty() { "nobody".into() } else { readers.join(", ") };
            let done = match rows {
                0 => format!("Nothing is new. {path} has {total} rows."),
                _ if rows == total => format!("Shared {rows} rows in {path}."),
                _ => format!("Added {rows} rows to {path}, which now has {total}."),
            };
            let from = shared.from.map(|from| format!(" This run took rows from {from} on."));
            let done = done + &from.unwrap_or_default();
            format!("{done}\nCurrent keys that meet the policy: {readers}\nA reader runs: priviot stats {} --key KEY", output::word(&path))
        })
    }
}

#[derive(clap::Args)]
pub struct ShareKey {
    /// Read a file from `priviot share` in place of a stream, with this key; it needs no home
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl ShareKey {
    /// The home's owner, or with a key the reader of the share at the path `stream`.
    pub fn owner(&self, context: &Context, stream: &str) -> Result<Owner> {
        let path = Path::new(stream);
        let Some(key) = &self.key else {
            let is_share = crate::flags::has_extension(path, "share") && path.is_file();
            return match context.owner() {
                Ok(owner) if !is_share || owner.stream(stream).is_ok() => Ok(owner),
                Err(error) if !is_share => Err(error),
                _ => Err(Code::Usage.error(format!("{stream} is a share"), "pass --key FILE")),
            };
        };
        let access = Access { passphrase: None, simulator: Some(&simulator()?) };
        let (owner, time) = Owner::of_share(path, &Key::read(key)?, stream, access)?;
        output::note(&format!("note: the share's owner last added to it at {time}"));
        Ok(owner)
    }
}
