//! Streams as tables.

use priviot_catalogue::Catalogue;
use priviot_error::{Error, Result, name_key, unused_name};
use priviot_frame::{FieldType, Schema};
use priviot_learn::{Column, ColumnKind, Conversion};
use priviot_readings::{Query, Scope};

use crate::Type;

pub struct Table {
    pub stream: String,
    pub columns: Vec<TableColumn>,
}

pub struct TableColumn {
    pub name: String,
    pub ty: Type,
    pub origin: Origin,
    /// It is another name for a column, so `*` leaves it out.
    pub is_hidden: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The row's own, or that of its arrival.
    Time,
    Device,
    Label,
    /// `is_single` if it is always stored as an `f32`.
    Field {
        is_single: bool,
    },
}

pub fn streams(catalogue: &Catalogue) -> impl Iterator<Item = &str> + Clone {
    catalogue.streams.iter().filter(|stream| stream.exists()).map(|stream| &*stream.name)
}

impl Table {
    /// Case counts only where it tells two streams apart.
    pub fn named(catalogue: &Catalogue, name: &str) -> Result<Self> {
        let mut alike = streams(catalogue).filter(|own| name_key(own) == name_key(name));
        let stream = alike.clone().find(|own| *own == name).or(alike.next());
        let stream =
            stream.ok_or_else(|| Error::unknown_name("stream", name, streams(catalogue)))?;
        let scope = Scope::of(stream);
        Ok(Self { stream: stream.into(), columns: columns(&Query::new(catalogue, &scope)?) })
    }

    /// With further columns, which hide any of their names.
    pub fn with(mut self, further: &[Column]) -> Self {
        for Column { name, kind, .. } in further {
            let ty = match kind {
                ColumnKind::Bool => Type::Bool,
                ColumnKind::Category(_) | ColumnKind::Text => Type::Text,
                ColumnKind::Number | ColumnKind::Time => Type::Float,
            };
            let origin = Origin::Field { is_single: false };
            self.columns.retain(|own| name_key(&own.name) != name_key(name));
            self.columns.push(TableColumn { name: name.clone(), ty, origin, is_hidden: false });
        }
        self
    }
}

fn columns(query: &Query<'_>) -> Vec<TableColumn> {
    let shown =
        |name: &str, ty, origin| TableColumn { name: name.into(), ty, origin, is_hidden: false };
    let labels =
        query.labels.iter().map(|label| shown(&label.column.name, Type::Text, Origin::Label));
    let fields = query.columns.iter().map(|column| {
        let (ty, origin) = describe(query, column);
        shown(&column.name, ty, origin)
    });
    let mut columns = Vec::from_iter(fields.chain(labels));
    columns.sort_by_key(|column| column.origin != Origin::Time);

    let has_time_field = columns.first().is_some_and(|column| column.origin == Origin::Time);
    let has_time = query.has_time() || query.takes_live_senders();
    let mut add = |place: usize, name: &str, ty, origin, is_hidden: bool| {
        let names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        let free = unused_name(name, &names);
        if free == name || !is_hidden {
            columns.insert(place, TableColumn { name: free, ty, origin, is_hidden });
        }
    };
    add(has_time_field.into(), "device", Type::Text, Origin::Device, false);
    if has_time {
        add(0, "time", Type::Instant, Origin::Time, has_time_field);
    }
    if let Some((name, _)) = query.device_column {
        add(0, name, Type::Text, Origin::Device, true);
    }
    columns
}

fn describe(query: &Query<'_>, column: &Column) -> (Type, Origin) {
    let key = name_key(&column.name);
    let place =
        |schema: &Schema| schema.fields.iter().position(|field| name_key(&field.name) == key);
    let places = Vec::from_iter(query.schemas.iter().filter_map(|own| Some((*own, place(own)?))));
    let is_always = |holds: fn(&FieldType) -> bool| {
        places.iter().map(|(schema, place)| &schema.fields[*place]).all(|field| {
            field.kind == priviot_catalogue::fields::EMPTY
                || holds(&field.kind) && query.shown_unit(field).1 == Conversion::NONE
        })
    };
    let ty = match column.kind {
        ColumnKind::Time
            if places.iter().all(|(schema, place)| schema.time_field == Some(*place)) =>
        {
            return (Type::Instant, Origin::Time);
        }
        ColumnKind::Time => Type::Instant,
        ColumnKind::Number if is_always(|kind| *kind == FieldType::whole(kind.width())) => {
            Type::Whole
        }
        ColumnKind::Number => Type::Float,
        ColumnKind::Bool => Type::Bool,
        ColumnKind::Category(_) | ColumnKind::Text => Type::Text,
    };
    (
        ty,
        Origin::Field { is_single: ty == Type::Float && is_always(|kind| *kind == FieldType::F32) },
    )
}
