use std::path::{Path, PathBuf};

use priviot_error::{Code, Result};
use priviot_sdk::{
    shares::{self, ReadShare, Readers, ShareFile},
    streams::ShowStream,
};

use super::abe::AuthorityFlag;
use crate::{
    call::Call,
    context::Context,
    flags::{self, ScopeFlags},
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
        let request = shares::Share {
            rows: self.scope.rows(),
            stream: self.scope.stream,
            fields: self.fields,
            readers: self
                .with
                .map_or(Readers::Policy(self.policy.unwrap_or_default()), Readers::Only),
            file: self.output,
            authority: self.authority.folder,
        };
        context.show(request, text)
    }
}

fn text(ShareFile { shared, file, .. }: &ShareFile) -> String {
    let total = shared.total_rows;
    let done = match shared.rows {
        0 => format!("Nothing is new. {file} has {total} rows."),
        rows if rows == total => format!("Shared {rows} rows in {file}."),
        rows => format!("Added {rows} rows to {file}, which now has {total}."),
    };
    let from = shared.from.map(|from| format!(" This run took rows from {from} on."));
    let mut readers = shared.readers.clone();
    if readers.len() > READERS_SHOWN {
        let more = readers.split_off(READERS_SHOWN).len();
        readers.push(format!("and {more} more"));
    }
    let readers = if readers.is_empty() { "nobody".into() } else { readers.join(", ") };
    format!(
        "{done}{}\nCurrent keys that meet the policy: {readers}\nA reader runs: priviot stats {} --key KEY",
        from.unwrap_or_default(),
        output::word(file)
    )
}

#[derive(clap::Args)]
pub struct ShareKey {
    /// Read a file from `priviot share` in place of a stream, with this key; it needs no home
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl ShareKey {
    /// To the home, or with a key to the share at the path `stream`.
    pub fn call<'a>(&self, context: &'a Context, stream: &str) -> Result<Call<'a>> {
        let mut call = context.call()?;
        let path = Path::new(stream);
        if let Some(key) = self.key.clone() {
            read(&mut call, ReadShare { file: path.into(), key, stream: stream.into() })?;
        } else if flags::has_extension(path, "share")
            && path.is_file()
            && call.perform(ShowStream { name: stream.into() }).is_err()
        {
            return Err(Code::Usage.error(format!("{stream} is a share"), "pass --key FILE"));
        }
        Ok(call)
    }
}

/// From then on, the call's one stream is the share.
pub fn read(call: &mut Call<'_>, request: ReadShare) -> Result<()> {
    let share = call.perform(request)?;
    output::note(&format!("note: the share's owner last added to it at {}", share.last_added_at));
    Ok(())
}
