//! Turns rows of any schema version into the plan's columns, matching fields by name.

use priviot_error::{Result, name_key};
use priviot_frame::{FieldType, Layout, Slot};
use priviot_learn::{
    BLOCK_ROWS, Block, ColumnKind, Conversion,
    expression::{Filter, Operand},
    oblivious::{Mode, look_up, opaque, select, smaller},
};

use crate::{Plan, Row, Selection, input::malformed};

/// So many rows stay in the first-level cache while each of their fields is read.
const CACHED_ROWS: usize = 64;

pub struct Decoder<'a> {
    /// For each layout, one for each selection.
    bindings: Vec<Vec<Binding<'a>>>,
    selections: &'a [Selection],
    filter: Filter,
    /// Columns, each with the step of the filter that gives it.
    computed: Vec<(usize, Operand)>,
    mode: Mode,
    rows_at_once: usize,
    pub columns: usize,
}

enum Binding<'a> {
    Absent,
    Number(&'a Slot),
    Converted(&'a Slot, Conversion),
    /// A category that has just the column's levels, and their number.
    SameLevels(&'a Slot, usize),
    Levels(&'a Slot, LevelMap),
    TextEquals(&'a Slot, &'a str),
    Label(&'a Selection),
}

/// The column's value for each level of a field, and then NaN for any other.
struct LevelMap {
    stored: Vec<f64>,
    merged: Vec<f64>,
}

impl<'a> Decoder<'a> {
    pub fn new(plan: &'a Plan, layouts: &'a [Layout]) -> Result<Self> {
        let filter = &plan.filter;
        let computed = plan.selections.iter().enumerate();
        let computed =
            Vec::from_iter(computed.filter_map(|(column, own)| Some((column, own.computed?))));
        let is_sound = filter.fits(plan.selections.len())
            && !filter.is_sequential()
            && computed.iter().all(|(_, step)| *step < filter.steps.len());
        if !is_sound || plan.oblivious && !filter.can_be_oblivious() {
            return Err(malformed("the filter cannot run on the selected columns"));
        }
        let keys: Vec<_> =
            plan.selections.iter().map(|selection| name_key(&selection.column.name)).collect();
        let bind_all = |(schema, layout): (usize, &'a Layout)| {
            let slots: std::collections::BTreeMap<_, _> =
                layout.slots().iter().map(|slot| (name_key(&slot.field().name), slot)).collect();
            let bind = |(selection, key): (&'a Selection, _)| match &selection.timelines {
                Some(_) => Binding::Label(selection),
                None => slots
                    .get(key)
                    .map_or(Binding::Absent, |slot| Binding::new(selection, schema, slot)),
            };
            plan.selections.iter().zip(&keys).map(bind).collect()
        };
        let bindings: Vec<Vec<_>> = layouts.iter().enumerate().map(bind_all).collect();
        // A look-up that hides its index costs less for each row, the more rows it takes.
        let looks_up =
            bindings.iter().flatten().any(|binding| matches!(binding, Binding::Levels(..)));
        Ok(Self {
            bindings,
            rows_at_once: if looks_up && plan.oblivious { BLOCK_ROWS } else { CACHED_ROWS },
            selections: &plan.selections,
            filter: Filter::new(filter.clone(), plan.mode()),
            computed,
            mode: plan.mode(),
            columns: keys.len(),
        })
    }

    /// Adds rows to a block that has room for them, and filters it.
    pub fn append(&self, rows: &[Row<'_>], block: &mut Block) {
        let alike = rows.chunk_by(|a, b| a.layout == b.layout);
        for rows in alike.flat_map(|rows| rows.chunks(self.rows_at_once)) {
            let places = block.rows..block.rows + rows.len();
            for (binding, column) in
                self.bindings[rows[0].layout as usize].iter().zip(&mut block.columns)
            {
                binding.read(self.mode, rows, &mut column[places.clone()]);
            }
            for (selection, column) in self.selections.iter().zip(&mut block.columns) {
                if let Some(wave) = selection.wave {
                    column[places.clone()].iter_mut().for_each(|value| *value = wave.of(*value));
                }
            }
            for (place, row) in places.zip(rows) {
                block.time[place] = row.time;
                block.device[place] = row.device;
            }
            block.rows += rows.len();
        }
        self.filter.apply(block, &self.computed);
    }
}

impl<'a> Binding<'a> {
    fn new(selection: &'a Selection, schema: usize, slot: &'a Slot) -> Self {
        match (&selection.equals, &selection.column.kind, &slot.field().kind) {
            (Some(text), ..) => Self::TextEquals(slot, text),
            (None, ColumnKind::Category(merged), FieldType::Category { levels })
                if merged == levels =>
            {
                Self::SameLevels(slot, levels.len())
            }
            (None, ColumnKind::Category(merged), FieldType::Category { levels }) => {
                let index =
                    |level| merged.binary_search(level).map_or(f64::NAN, |index| index as f64);
                let stored = (0..=levels.len()).map(|level| level as f64).collect();
                let merged = levels.iter().map(index).chain([f64::NAN]).collect();
                Self::Levels(slot, LevelMap { stored, merged })
            }
            (None, ColumnKind::Category(_), _) => Self::Absent,
            (None, ..) => match selection.conversions.get(&schema) {
                Some(conversion) => Self::Converted(slot, *conversion),
                None => Self::Number(slot),
            },
        }
    }

    fn read(&self, mode: Mode, rows: &[Row<'_>], values: &mut [f64]) {
        let bytes = rows.iter().map(|row| row.bytes);
        match self {
            Self::Absent => values.fill(f64::NAN),
            Self::Number(slot) => slot.numbers(bytes, values),
            Self::Converted(slot, conversion) => {
                slot.numbers(bytes, values);
                values.iter_mut().for_each(|value| *value = conversion.apply(*value));
            }
            Self::SameLevels(slot, count) => {
                slot.numbers(bytes, values);
                for value in values {
                    *value = select(opaque(*value < *count as f64), *value, f64::NAN);
                }
            }
            Self::Levels(slot, LevelMap { stored, merged }) => {
                slot.numbers(bytes, values);
                values.iter_mut().for_each(|level| *level = smaller(*level + 0.5, f64::MAX));
                let found = look_up(mode, [stored; 2], merged, [values; 2]);
                values.copy_from_slice(&found);
            }
            Self::Label(label) => {
                for (value, row) in values.iter_mut().zip(rows) {
                    *value = label.level_at(row).map_or(f64::NAN, f64::from);
                }
            }
            Self::TextEquals(slot, wanted) => slot.equals(wanted, bytes, values),
        }
    }
}
