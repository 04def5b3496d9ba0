//! A field's unit across a stream's schemas. Values are stored as they came, and converted when read.

use std::collections::{BTreeMap, HashMap};

use priviot_error::{
    Doubt, Result, Warning, name_key,
    setting::{DEVICE, UNIT},
};
use priviot_frame::{Field, Schema};
use priviot_learn::{Column, ColumnKind, Conversion};
use priviot_model::unit::{conflict, conversion};
use priviot_table::Class;

use crate::fields;

pub const STREAM_AND_MODEL: [&str; 2] = ["in the stream", "in the model"];

/// By the key of each field, the schemas that give it a unit, in order.
#[derive(Default)]
pub struct Units<'a>(HashMap<String, Vec<(usize, &'a str)>>);

/// A column of an export.
pub struct Gathered {
    pub column: Column,
    /// For each of the query's schemas, the field's slot and the way into the column's unit.
    pub sources: Vec<Option<(usize, Conversion)>>,
}

fn unit_of(field: &Field) -> Option<&str> {
    let unit = field.unit.as_deref().filter(|unit| !unit.trim().is_empty());
    unit.filter(|_| fields::class(&field.kind) == Some(Class::Number))
}

impl<'a> Units<'a> {
    pub fn new(schemas: impl IntoIterator<Item = &'a Schema>) -> Self {
        let mut units = Self::default();
        for (index, schema) in schemas.into_iter().enumerate() {
            for field in &schema.fields {
                if let Some(unit) = unit_of(field) {
                    units.0.entry(name_key(&field.name)).or_default().push((index, unit));
                }
            }
        }
        units
    }

    fn of(&self, name: &str) -> &[(usize, &'a str)] {
        self.0.get(&name_key(name)).map_or(&[], Vec::as_slice)
    }

    /// Of a stream's schemas, this is the stream's unit.
    pub fn first(&self, name: &str) -> Option<&'a str> {
        Some(self.of(name).first()?.1)
    }

    /// Gives a query's numbers the stream's units, so that a choice of devices changes no figure.
    pub fn settle(&self, columns: &mut [Column], stream: &Units<'_>) {
        for column in columns.iter_mut().filter(|column| column.kind == ColumnKind::Number) {
            let own = self.first(&column.name);
            let usual = stream.first(&column.name);
            column.unit = conversion(own, usual).and(usual).or(own).map(String::from);
        }
    }

    /// For each schema whose unit differs from the column's, and converts to it.
    pub fn conversions(&self, column: &Column) -> BTreeMap<usize, Conversion> {
        let needed = |&(schema, unit): &(usize, &str)| {
            let conversion = conversion(Some(unit), column.unit.as_deref())?;
            (conversion != Conversion::NONE).then_some((schema, conversion))
        };
        self.of(&column.name).iter().filter_map(needed).collect()
    }

    /// Fails unless every schema's unit converts to the column's.
    pub fn check(&self, column: &Column) -> Result<()> {
        let hint = format!(
            "leave out that field, choose rows of one unit with {DEVICE}, or take an import back with `priviot import undo`"
        );
        self.check_against(column, ["in some readings", "in others"], &hint)
    }

    pub fn check_against(&self, column: &Column, places: [&str; 2], hint: &str) -> Result<()> {
        let wanted = column.unit.as_deref();
        let mut units = self.of(&column.name).iter().map(|(_, unit)| Some(*unit));
        match units.find(|unit| conversion(*unit, wanted).is_none()) {
            Some(odd) => Err(conflict(&column.name, [odd, wanted], places, hint)),
            None => Ok(()),
        }
    }
}

/// Fails unless a further schema's units convert to the stream's. The warnings name those that differ.
pub fn admit<'a>(
    known: impl IntoIterator<Item = &'a Schema>,
    new: &Schema,
) -> Result<Vec<Warning>> {
    let known = Units::new(known);
    let mut warnings = Vec::new();
    for field in &new.fields {
        let name = &field.name;
        let Some((own, usual)) = unit_of(field).zip(known.first(name)) else { continue };
        let conversion = conversion(Some(own), Some(usual)).ok_or_else(|| {
            let hint = format!("use another stream or another name; or, if these values are in {usual:?} too, give that as their unit, as in {}", UNIT.to(format!("{:?}", format!("{name}={usual}"))));
            conflict(name, [Some(own), Some(usual)], ["here", "in the stream"], &hint)
        })?;
        if conversion != Conversion::NONE {
            let message = format!("{name:?} is in {own} here, and is read in the stream's {usual}");
            warnings.push(Doubt::ConvertedUnit.warning(message));
        }
    }
    Ok(warnings)
}

/// The stream's usual unit and the way into it, or the field's own if there is no way.
pub fn shown<'u>(field: &'u Field, usual: Option<&'u str>) -> (Option<&'u str>, Conversion) {
    match usual.and_then(|_| conversion(unit_of(field), usual)) {
        Some(conversion) => (usual, conversion),
        None => (field.unit.as_deref(), Conversion::NONE),
    }
}

/// The columns, and after them one for each unit that does not convert. A stream that
/// holds such units can so still be read whole.
pub fn gather(columns: &[Column], schemas: &[&Schema]) -> Vec<Gathered> {
    let empty = |column| Gathered { column, sources: vec![None; schemas.len()] };
    let mut all = Vec::from_iter(columns.iter().cloned().map(empty));
    let mut places: HashMap<_, _> =
        columns.iter().zip(0..).map(|(own, place)| (name_key(&own.name), vec![place])).collect();
    for (schema, fields) in schemas.iter().map(|schema| &schema.fields).enumerate() {
        for (slot, field) in fields.iter().enumerate() {
            let unit = unit_of(field);
            let places = places.entry(name_key(&field.name)).or_default();
            let fits = |&place: &usize| {
                Some((place, conversion(unit, all[place].column.unit.as_deref())?))
            };
            let (place, conversion) = places.iter().find_map(fits).unwrap_or_else(|| {
                let taken = Vec::from_iter(all.iter().map(|own| own.column.name.clone()));
                let name = format!("{} [{}]", field.name, unit.unwrap_or_default());
                let name = priviot_error::unused_name(&name, &taken);
                places.push(all.len());
                all.push(empty(Column {
                    name,
                    kind: ColumnKind::Number,
                    unit: field.unit.clone(),
                }));
                (all.len() - 1, Conversion::NONE)
            });
            all[place].sources[schema] = Some((slot, conversion));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_that_do_not_convert_are_exported_apart_and_never_summed() {
        let schema = |unit| fields::parse_schema(&[format!("sugar:f32,unit={unit}")]).unwrap();
        let schemas = ["mg/dL", "mmol/L", "g/L", "mol/L"].map(schema);
        let units = Units::new(&schemas);
        let mut columns = fields::merge(&schemas).unwrap();
        units.settle(&mut columns, &units);
        assert!(units.check(&columns[0]).unwrap_err().cause.contains("mmol/L"));

        let gathered = gather(&columns, &schemas.each_ref());
        let scales = |own: &Gathered| {
            Vec::from_iter(own.sources.iter().map(|source| Some(source.as_ref()?.1.scale)))
        };
        assert_eq!(
            Vec::from_iter(gathered.iter().map(|own| &own.column.name)),
            ["sugar", "sugar [mmol/L]"]
        );
        assert_eq!(scales(&gathered[0]), [Some(1.0), None, Some(100.0), None]);
        assert_eq!(scales(&gathered[1]), [None, Some(1.0), None, Some(1_000.0)]);
    }
}
