use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
};

use priviot_abe::{Capsule, Document, Key, envelope};
use priviot_error::{Code, Error, Result};
use priviot_sdk::{authority::Terms, values::file_stem};
use serde::Serialize;

use super::{AccessFlags, AuthorityFlag, PublicFlag};
use crate::{
    context::Context,
    flags::named_file,
    output::{self, Saved},
};

#[derive(clap::Args)]
pub struct Encrypt {
    #[command(flatten)]
    streams: Streams,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    public: PublicFlag,
}

#[derive(clap::Args)]
pub struct Decrypt {
    #[command(flatten)]
    streams: Streams,
    /// From `priviot abe keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Leave the pairings to `priviot agent transform` there, and check its answer
    #[arg(long, value_name = "HOST:PORT")]
    via: Option<String>,
}

#[derive(clap::Args)]
pub struct Blind {
    /// From `priviot abe keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// [default: NAME.transform]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Streams {
    /// [default: standard input]
    #[arg(value_name = "FILE")]
    input: Option<PathBuf>,
    /// It appears only once it is whole [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Size {
    bytes: u64,
}

impl Streams {
    /// `work` returns the size of the plaintext.
    fn run(
        &self,
        verb: &str,
        context: &Context,
        work: impl FnOnce(&mut dyn Read, &mut dyn Write) -> Result<u64>,
    ) -> Result<()> {
        if context.json && named_file(&self.output).is_none() {
            return Err(Code::Usage.error("--json takes the standard output", "pass -o FILE"));
        }
        let mut input: Box<dyn Read> = match named_file(&self.input) {
            Some(path) => {
                Box::new(File::open(path).map_err(|error| Error::file("read", path, &error))?)
            }
            None => Box::new(io::stdin().lock()),
        };
        let bytes = output::write_to(named_file(&self.output), |out| work(&mut input, out))?;
        let Some(path) = named_file(&self.output) else { return Ok(()) };
        context.print(&Saved::new(Size { bytes }, path), |saved| {
            format!("{verb} {bytes} bytes into {}.", saved.file)
        })
    }
}

impl Encrypt {
    pub fn run(self, authority: &AuthorityFlag, context: &Context) -> Result<()> {
        let access = Terms::from(self.access).access()?.ok_or_else(|| {
            Code::Usage.error("nothing says who may decrypt", "pass --policy, or --attributes")
        })?;
        if named_file(&self.streams.output).is_none() && io::stdout().is_terminal() {
            return Err(Code::Usage.error("a ciphertext would garble the terminal", "pass -o FILE"));
        }
        let bulletin = self.public.read(authority, context)?;
        let fingerprint = bulletin.parameters().fingerprint();
        output::note(&format!(
            "note: the authority is {fingerprint}, at version {}",
            bulletin.version()
        ));
        self.streams.run("Encrypted", context, |from, to| {
            envelope::seal(&bulletin, &access, envelope::FILE, from, to)
        })
    }
}

impl Decrypt {
    pub fn run(self, context: &Context) -> Result<()> {
        let key = Key::read(&self.key)?;
        let unlock = |capsule: &Capsule| match &self.via {
            Some(address) => priviot_edge::helper::open(address, &key, capsule),
            None => capsule.open(&key),
        };
        self.streams
            .run("Decrypted", context, |from, to| envelope::open(unlock, envelope::FILE, from, to))
    }
}

impl Blind {
    pub fn run(self, context: &Context) -> Result<()> {
        let key = Key::read(&self.key)?;
        let path =
            self.output.unwrap_or_else(|| (file_stem(&key.holder.name) + ".transform").into());
        priviot_files::create_private(&path, &key.transform_key()?.to_json())?;
        context.print(&Saved::new((), &path), |Saved { file, .. }| {
            format!("Wrote {file}. It shows the key's name and attributes, and opens nothing.\nThe agent runs: priviot agent transform {}", output::word(file))
        })
    }
}
