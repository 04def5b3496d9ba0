use std::path::{Path, PathBuf};

use priviot_error::{Error, Result};
use priviot_frame::Schema;
use priviot_sdk::{
    erasure::Erase,
    streams::{
        AddStream, EvolveStream, GenerateHeader, Header, ListStreams, SetRetention, ShowStream,
        StreamDetails, StreamInfo, describe_type,
    },
};
use serde::Serialize;

use super::erase::erase;
use crate::{
    context::Context,
    flags::{Confirm, named_file},
    output::{self, Saved},
};

const FIELD_HELP: &str = "\
A field is NAME:TYPE[,OPTION]...

Types:
  u8 i8 u16 i16 u32 i32 i64   an integer; its value is stored * scale + offset
  f32 f64 bool
  category,levels=a/b/c
  text,bytes=N
  time time-us time-ns        Unix time; the first such field says when a row was measured

Options: scale=X, offset=X, unit=TEXT, optional";

#[derive(clap::Subcommand)]
pub enum Stream {
    /// Say which fields the devices of a stream send
    #[command(after_help = FIELD_HELP)]
    Add {
        name: String,
        /// One field; repeat it for each, in the order of the row
        #[arg(long = "field", value_name = "NAME:TYPE", required = true)]
        fields: Vec<String>,
    },
    /// Add fields as a new schema version; old and new firmware then run side by side
    #[command(after_help = FIELD_HELP)]
    Evolve {
        name: String,
        /// A field to add at the end of the row; may be repeated
        #[arg(long = "field", value_name = "NAME:TYPE", required = true)]
        fields: Vec<String>,
    },
    /// Say how long readings are kept; `priviot expire` erases the older ones
    Retention {
        name: String,
        /// A duration such as 30min, 90d, 6mo or 2y, or `off`
        keep: String,
    },
    /// Erase a stream's frames and keys
    Delete {
        name: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// List the streams
    List,
    /// Show a stream's fields and imports
    Show { name: String },
    /// Write a C header with a struct and a packer for the stream's rows; it holds no secret
    Codegen {
        name: String,
        /// [default: the newest]
        #[arg(long, value_name = "N")]
        schema_version: Option<u8>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

impl Stream {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add { name, fields } => context.show(AddStream { name, fields }, |stream| {
                let name = output::word(&stream.info.name);
                format!("{}\n\nNext: priviot device add NAME --stream {name}", details(stream))
            }),
            Self::Evolve { name, fields } => context.show(EvolveStream { name, fields }, |stream| {
                let version = stream.versions.len();
                let name = output::word(&stream.info.name);
                format!("Added schema version {version}. Devices keep their keys.\nNext: priviot stream codegen {name}")
            }),
            Self::Retention { name, keep } => {
                let text = format!("Retention of {name}: {keep}. Run `priviot expire --yes` regularly to apply it.");
                context.show(SetRetention { name, keep }, |_| text)
            }
            Self::Delete { name, confirm } => erase(context, &confirm, Erase::Stream(name)),
            Self::List => context.show(ListStreams {}, |streams| list(streams)),
            Self::Show { name } => context.show(ShowStream { name }, details),
            Self::Codegen { name, schema_version, output } => {
                let request = GenerateHeader { name, schema_version };
                match named_file(&output) {
                    Some(path) => save_header(context, request, path),
                    None => context.show(request, |reply| reply.header.clone()),
                }
            }
        }
    }
}

fn save_header(context: &Context, request: GenerateHeader, path: &Path) -> Result<()> {
    #[derive(Serialize)]
    struct Version {
        schema_version: u8,
    }
    let name = request.name.clone();
    let Header { schema_version, header } = context.call()?.perform(request)?;
    output::write_to(Some(path), |file| {
        file.write_all(header.as_bytes()).map_err(|error| Error::file("write", path, &error))
    })?;
    context.print(&Saved::new(Version { schema_version }, path), |saved| {
        format!("Wrote schema version {schema_version} of {name} to {}.", saved.file)
    })
}

fn list(streams: &[StreamInfo]) -> String {
    let rows = streams.iter().map(|stream| {
        [
            stream.name.clone(),
            stream.fields.len().to_string(),
            stream.devices.to_string(),
            stream.imported_rows.to_string(),
        ]
    });
    let empty = "No streams yet. Try: priviot import FILE --stream NAME";
    output::listing(["stream", "fields", "devices", "imported rows"], rows, empty)
}

pub fn fields(schema: &Schema) -> String {
    let rows = schema.fields.iter().enumerate().map(|(index, field)| {
        let role = if schema.time_field == Some(index) { "the row's time" } else { "" };
        [format!("  {}", field.name), describe_type(field), role.into()]
    });
    output::table(rows, 3)
}

fn details(stream: &StreamDetails) -> String {
    let mut parts =
        vec![format!("Stream {}, with {} devices", stream.info.name, stream.info.devices)];
    parts.extend(
        (1..)
            .zip(&stream.versions)
            .map(|(version, schema)| format!("Schema version {version}:\n{}", fields(schema))),
    );
    for import in &stream.imports {
        parts.push(format!(
            "{}, {} rows, imported {}:\n{}",
            import.file,
            import.rows,
            import.imported_at.unwrap_or_default(),
            fields(&import.schema)
        ));
    }
    parts.join("\n\n")
}
