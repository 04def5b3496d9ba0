use std::path::PathBuf;

use priviot_error::Result;
use priviot_frame::Cipher;
use priviot_sdk::{
    erasure::Erase,
    imports::{self, ImportFiles, Imported, ListImports, OnConflict, SealedFrames},
};

use crate::{
    context::Context,
    flags::{self, Confirm},
    output,
};

#[derive(clap::Subcommand)]
enum Past {
    /// List the imports
    List {
        /// Only of this stream
        #[arg(long)]
        stream: Option<String>,
    },
    /// Erase an import's frames and keys
    Undo {
        /// As `import list` shows it
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
}

impl Past {
    fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List { stream } => context.show(ListImports { stream }, |imports| {
                let rows = imports.iter().cloned().map(|import| {
                    let time =
                        import.imported_at.map_or("not finished".into(), |time| time.to_string());
                    [import.id, import.stream, import.file, import.rows.to_string(), time]
                });
                output::listing(["id", "stream", "file", "rows", "imported"], rows, "No imports.")
            }),
            Self::Undo { id, confirm } => super::erase::erase(context, &confirm, Erase::Import(id)),
        }
    }
}

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Import {
    #[command(subcommand)]
    past: Option<Past>,
    /// CSV, TSV, whitespace tables, xlsx, Parquet, JSON Lines or SenML, gzipped or not; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The stream to add to, which is created if it is new
    #[arg(long, value_name = "NAME", required_unless_present = "dry_run")]
    stream: Option<String>,
    /// The device of a file with no device column [default: the file's name]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The cipher that seals the frames [default: aes-128-gcm, or ascon-aead128 with --tag-bytes]
    #[arg(long, value_name = "NAME", value_parser = flags::cipher())]
    cipher: Option<Cipher>,
    /// A shorter tag makes forging easier [default: the cipher's full length]
    #[arg(long, value_name = "N")]
    tag_bytes: Option<u8>,
    /// Pad every text to the longest of its column, even if that makes the rows many times as large
    #[arg(long)]
    pad_text: bool,
    /// How many of a device's rows are sealed together [default: as many as fit in 32 KiB]
    #[arg(long, value_name = "N")]
    rows_per_frame: Option<usize>,
    /// Import every row, even if the stream has it already
    #[arg(long)]
    again: bool,
    /// What to do with a row for whose device and time the stream has other values
    #[arg(long, value_name = "CHOICE")]
    on_conflict: Option<Choice>,
    /// Use none of the flags with which the stream's last file was read
    #[arg(long)]
    fresh: bool,
    /// Show what is detected, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: priviot_table::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Keep the stream's values
    Keep,
    /// Erase the stream's row, and add the file's
    Replace,
    /// They are different readings
    Both,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(past) = self.past {
            return past.run(context);
        }
        let request = ImportFiles {
            stream: self.stream,
            files: self.files,
            reading: self.options,
            device: self.device,
            cipher: self.cipher,
            tag_bytes: self.tag_bytes,
            pad_text: self.pad_text,
            rows_per_frame: self.rows_per_frame,
            again: self.again,
            on_conflict: self.on_conflict.map(|choice| match choice {
                Choice::Keep => OnConflict::Keep,
                Choice::Replace => OnConflict::Replace,
                Choice::Both => OnConflict::Both,
            }),
            fresh: self.fresh,
            dry_run: self.dry_run,
        };
        context.show(request, text)
    }
}

fn text(imported: &Imported) -> String {
    let Imported { rows, repeated_rows, skipped_rows, frames, .. } = imported;
    let mut text = String::new();
    for file in &imported.files {
        let detected = file.detected.to_string();
        let fields = super::stream::fields(&file.schema);
        text +=
            &format!("{}: {} rows\n{}\n{fields}\n\n", file.file, file.rows, detected.trim_end());
    }
    match imported.stream.as_ref().filter(|_| !imported.dry_run) {
        Some(stream) => {
            text += &format!("Sealed {rows} rows into {frames} frames of stream {stream}.")
        }
        None => text += "Nothing was stored.",
    }
    if *repeated_rows > 0 {
        text += &format!(" It had {repeated_rows} more already.");
    }
    if *skipped_rows > 0 {
        text += &format!(" Skipped {skipped_rows} bad rows.");
    }
    text
}

#[derive(clap::Args)]
pub struct Ingest {
    /// - is standard input
    file: PathBuf,
    /// Send with this ingest token's invite, from a machine with no home
    #[arg(long, value_name = "INVITE", env = "PRIVIOT_INGEST", hide_env_values = true)]
    server: Option<String>,
}

impl Ingest {
    pub fn run(self, context: &Context) -> Result<()> {
        let request =
            imports::Ingest { frames: SealedFrames::File(self.file), invite: self.server };
        context.show(request, |ingested| format!("Stored {} frames.", ingested.stored))
    }
}
