use std::path::PathBuf;

use priviot_error::{Error, Result};
use priviot_firmware::codegen;
use priviot_frame::Schema;
use priviot_owner::{StreamDetails, describe_type, parse_retention, parse_schema};
use serde_json::json;

use crate::{
    context::Context,
    flags::{Confirm, named_file},
    output,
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
        let mut owner = context.owner()?;
        match self {
            Self::Evolve { name, fields } => {
                let version = owner.evolve_stream(&name, &parse_schema(&fields)?)?;
                context.print(&owner.stream(&name)?, |_| format!("Added schema version {version}. Devices keep their keys.\nNext: priviot stream codegen {}", output::word(&name)))
            }
            Self::Retention { name, keep } => {
                owner.set_retention(
                    &name,
                    (keep != "off").then(|| parse_retention(&keep)).transpose()?,
                )?;
                context.print(&owner.stream(&name)?, |_| format!("Retention of {name}: {keep}. Run `priviot expire --yes` regularly to apply it."))
            }
            Self::Delete { name, confirm } => {
                let plan = owner.plan_stream_deletion(&name)?;
                super::erase::erase(context, owner, &confirm, vec![plan])
            }
            Self::Add { name, fields } => {
                owner.add_stream(&name, &parse_schema(&fields)?)?;
                context.print(&owner.stream(&name)?, |stream| {
                    format!(
                        "{}\n\nNext: priviot device add NAME --stream {}",
                        details(stream),
                        output::word(&name)
                    )
                })
            }
            Self::List => context.print(&owner.streams()?, |streams| {
                let rows = streams.iter().map(|stream| {
                    [
                        stream.name.clone(),
                        stream.fields.len().to_string(),
                        stream.devices.to_string(),
                        stream.imported_rows.to_string(),
                    ]
                });
                output::listing(
                    ["stream", "fields", "devices", "imported rows"],
                    rows,
                    "No streams yet. Try: priviot import FILE --stream NAME",
                )
            }),
            Self::Show { name } => context.print(&owner.stream(&name)?, details),
            Self::Codegen { name, schema_version, output } => {
                let (version, schema) = owner.live_schema(&name, schema_version)?;
                let header = codegen::header(&name, version, schema)?;
                let Some(path) = named_file(&output) else {
                    let result = json!({"schema_version": version, "header": header});
                    return context.print(&result, |_| header);
                };
                output::write_to(Some(path), |file| {
                    file.write_all(header.as_bytes())
                        .map_err(|error| Error::file("write", path, &error))
                })?;
                let path = path.display().to_string();
                context.print(&json!({"schema_version": version, "file": path}), |_| {
                    format!("Wrote schema version {version} of {name} to {path}.")
                })
            }
        }
    }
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
