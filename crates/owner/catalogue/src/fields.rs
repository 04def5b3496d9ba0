//! Fields as people write them, and as queries see them across schemas.

use std::collections::{BTreeSet, HashMap};

use priviot_error::{
    Code, Error, Result, name_key,
    setting::{CATEGORY, NUMBER, TEXT},
};
use priviot_frame::{Field, FieldType, Layout, Schema, TimeUnit, Width};
use priviot_learn::{Column, ColumnKind};
use priviot_table::Class;

const SYNTAX: &str = "write NAME:TYPE[,OPTION]..., such as temperature:i16,scale=0.01,unit=C; `priviot stream add --help` lists them";
const TIME_TYPES: [(&str, TimeUnit); 3] = [
    ("time", TimeUnit::Seconds),
    ("time-us", TimeUnit::Microseconds),
    ("time-ns", TimeUnit::Nanoseconds),
];

/// The first time field says when a row was measured.
pub fn parse_schema(specifications: &[String]) -> Result<Schema> {
    let parse = |text: &String| {
        parse_field(text)
            .map_err(|reason| Code::Usage.error(format!("field {text:?}: {reason}"), SYNTAX))
    };
    let fields: Vec<_> = specifications.iter().map(parse).collect::<Result<_>>()?;
    let schema = Schema {
        time_field: fields.iter().position(|field| matches!(field.kind, FieldType::Time(_))),
        fields,
    };
    layout(&schema)?;
    Ok(schema)
}

pub fn layout(schema: &Schema) -> Result<Layout> {
    Layout::new(schema).map_err(|error| {
        Code::Limit.error(
            format!("these fields cannot be stored: {error}"),
            "rename, shorten or leave out some",
        )
    })
}

fn parse_field(text: &str) -> Result<Field, String> {
    let (name, rest) = text.split_once(':').ok_or("it has no type")?;
    let mut parts = rest.split(',').map(str::trim);
    let type_name = parts.next().unwrap_or_default();
    let mut options: HashMap<_, _> =
        parts.map(|part| part.split_once('=').unwrap_or((part, ""))).collect();
    let mut number = |key, default: f64| {
        options.remove(key).map_or(Ok(default), |value| {
            value.parse().map_err(|_| format!("{key} is not a number"))
        })
    };
    let kind = if let Some(width) = Width::ALL.into_iter().find(|width| width.name() == type_name) {
        FieldType::Integer { width, scale: number("scale", 1.0)?, offset: number("offset", 0.0)? }
    } else if let Some((_, unit)) = TIME_TYPES.into_iter().find(|(name, _)| *name == type_name) {
        FieldType::Time(unit)
    } else {
        match type_name {
            "f32" => FieldType::F32,
            "f64" => FieldType::F64,
            "bool" => FieldType::Bool,
            "category" => {
                let levels = options.remove("levels").ok_or("a category needs levels=a/b/c")?;
                FieldType::Category {
                    levels: levels.split(['/', '|']).map(|level| level.trim().into()).collect(),
                }
            }
            "text" => FieldType::Text {
                bytes_max: options
                    .remove("bytes")
                    .and_then(|bytes| bytes.parse().ok())
                    .ok_or("a text needs bytes=N, up to 65,000")?,
            },
            _ => return Err(format!("{type_name:?} is not a type")),
        }
    };
    let optional = options.remove("optional") == Some("");
    let unit = options.remove("unit").map(String::from);
    match options.keys().min() {
        Some(unknown) => Err(format!("{type_name} has no option {unknown:?}")),
        None => Ok(Field { name: name.trim().into(), kind, optional, unit }),
    }
}

/// The type and options of a field, as [`parse_schema`] reads them.
pub fn describe_type(field: &Field) -> String {
    let mut text = match &field.kind {
        FieldType::Integer { width, scale, offset } => {
            let option = |name, value: f64, usual| {
                if value == usual { String::new() } else { format!(",{name}={value}") }
            };
            format!(
                "{}{}{}",
                width.name(),
                option("scale", *scale, 1.0),
                option("offset", *offset, 0.0)
            )
        }
        FieldType::F32 => "f32".into(),
        FieldType::F64 => "f64".into(),
        FieldType::Bool => "bool".into(),
        FieldType::Category { levels } if levels.is_empty() => "category".into(),
        FieldType::Category { levels } if levels.len() > 8 => {
            format!("category of {} levels", levels.len())
        }
        FieldType::Category { levels } => format!("category,levels={}", levels.join("/")),
        FieldType::Time(unit) => {
            TIME_TYPES.iter().filter(|(_, own)| own == unit).map(|(name, _)| *name).collect()
        }
        FieldType::Text { bytes_max } => format!("text,bytes={bytes_max}"),
    };
    text.extend(field.unit.iter().map(|unit| format!(",unit={unit}")));
    text.extend(field.optional.then_some(",optional"));
    text
}

/// What an import stores for a column with no value at all. It says nothing of the column's type.
pub const EMPTY: FieldType = FieldType::Text { bytes_max: 0 };

/// None for [`EMPTY`].
pub fn class(kind: &FieldType) -> Option<Class> {
    Some(match kind {
        FieldType::Text { bytes_max: 0 } => return None,
        FieldType::Integer { .. } | FieldType::F32 | FieldType::F64 => Class::Number,
        FieldType::Bool => Class::Bool,
        FieldType::Time(_) => Class::Time,
        FieldType::Category { .. } | FieldType::Text { .. } => Class::Label,
    })
}

/// One column for each name, in the order in which the names first occur.
pub fn merge<'a>(schemas: impl IntoIterator<Item = &'a Schema>) -> Result<Vec<Column>> {
    let mut places = HashMap::new();
    let mut merged = Vec::<(&str, Vec<&FieldType>)>::new();
    for field in schemas.into_iter().flat_map(|schema| &schema.fields) {
        let place = *places.entry(name_key(&field.name)).or_insert(merged.len());
        if place == merged.len() {
            merged.push((&field.name, Vec::new()));
        }
        merged[place].1.extend((field.kind != EMPTY).then_some(&field.kind));
    }
    merged
        .into_iter()
        .map(|(name, kinds)| Ok(Column::new(name, merged_kind(name, &kinds)?)))
        .collect()
}

fn merged_kind(name: &str, kinds: &[&FieldType]) -> Result<ColumnKind> {
    let first = kinds.first().and_then(|kind| class(kind));
    if let Some(other) =
        kinds.iter().filter_map(|kind| class(kind)).find(|other| Some(*other) != first)
    {
        return Err(conflict(name, first, other));
    }
    let levels = kinds
        .iter()
        .map(|kind| if let FieldType::Category { levels } = kind { Some(levels) } else { None });
    Ok(match (first, levels.collect::<Option<Vec<_>>>()) {
        (Some(Class::Number), _) => ColumnKind::Number,
        (Some(Class::Bool), _) => ColumnKind::Bool,
        (Some(Class::Time), _) => ColumnKind::Time,
        (Some(Class::Label), Some(levels)) => ColumnKind::Category(
            levels
                .into_iter()
                .flatten()
                .filter(|level| !level.starts_with(ERASED_LEVEL))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .cloned()
                .collect(),
        ),
        _ => ColumnKind::Text,
    })
}

fn conflict(name: &str, first: Option<Class>, other: Class) -> Error {
    let kinds: Vec<_> =
        first.into_iter().chain([other]).map(|class| format!("{class:?}").to_lowercase()).collect();
    Code::BadInput.error(
        format!("{name:?} is a {} in different parts of the data", kinds.join(" and a ")),
        format!("import the file again so that the types agree; {CATEGORY}, {NUMBER} and {TEXT} set a column's type"),
    )
}

/// Starts the stand-in for a level whose rows are all erased. It keeps the later levels in place.
pub const ERASED_LEVEL: &str = "\0erased ";

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(fields: &str) -> Result<Schema> {
        parse_schema(&Vec::from_iter(fields.split(' ').map(String::from)))
    }

    #[test]
    fn a_field_is_described_as_it_was_declared() {
        for kind in [
            "i16,scale=0.01,offset=-3,unit=C,optional",
            "category,levels=a/b",
            "text,bytes=9",
            "time-us",
            "bool",
        ] {
            assert_eq!(describe_type(&schema(&format!("x:{kind}")).unwrap().fields[0]), kind);
        }
        for wrong in ["x", "x:real", "x:f32,scale=2", "x:category", "x:u8 X:u8"] {
            assert!(schema(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn schemas_merge_by_name_unless_their_kinds_disagree() {
        let earlier = schema("t:i16 site:category,levels=b").unwrap();
        let merged = merge([&earlier, &schema("SITE:category,levels=a T:f64").unwrap()]).unwrap();
        let levels = ColumnKind::Category(vec!["a".into(), "b".into()]);
        let found = Vec::from_iter(merged.iter().map(|column| (&*column.name, &column.kind)));
        assert_eq!(found, [("t", &ColumnKind::Number), ("site", &levels)]);
        assert_eq!(merge([&earlier, &schema("t:bool").unwrap()]).unwrap_err().code, Code::BadInput);
    }
}
