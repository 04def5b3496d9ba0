//! Turns rows of any schema version into the plan's columns, matching fields by name.

use priviot_error::{Code, Result, name_key, setting::OBLIVIOUS};
use priviot_frame::{Cell, FieldType, Layout, Slot};
use priviot_learn::{Block, ColumnKind, Condition, Conversion, mask, select};

use crate::{Plan, Row, Selection, Timeline, input::malformed};

pub struct Decoder<'a> {
    /// For each layout, one for each selection.
    bindings: Vec<Vec<Binding<'a>>>,
    selections: &'a [Selection],
    filter: &'a Condition,
    pub columns: usize,
}

enum Binding<'a> {
    Absent,
    Number(&'a Slot),
    Converted(&'a Slot, Conversion),
    /// The column's value for each level of the field.
    Levels(&'a Slot, Vec<f64>),
    TextEquals(&'a Slot, &'a str),
    Label(&'a [Timeline]),
}

impl<'a> Decoder<'a> {
    pub fn new(plan: &'a Plan, layouts: &'a [Layout]) -> Result<Self> {
        if !plan.filter.fits(plan.selections.len()) {
            return Err(malformed("the filter reads a column that is not selected"));
        }
        if plan.oblivious && plan.selections.iter().any(|selection| selection.equals.is_some()) {
            return Err(Code::Usage.error(
                format!("comparing free text would branch on readings, which {OBLIVIOUS} forbids"),
                format!("filter on a category, or drop {OBLIVIOUS}"),
            ));
        }
        let keys: Vec<_> =
            plan.selections.iter().map(|selection| name_key(&selection.column.name)).collect();
        let bind_all = |(schema, layout): (usize, &'a Layout)| {
            let slots: std::collections::BTreeMap<_, _> =
                layout.slots().iter().map(|slot| (name_key(&slot.field().name), slot)).collect();
            let bind = |(selection, key): (&'a Selection, _)| match &selection.timelines {
                Some(timelines) => Binding::Label(timelines),
                None => slots
                    .get(key)
                    .map_or(Binding::Absent, |slot| Binding::new(selection, schema, slot)),
            };
            plan.selections.iter().zip(&keys).map(bind).collect()
        };
        Ok(Self {
            bindings: layouts.iter().enumerate().map(bind_all).collect(),
            selections: &plan.selections,
            filter: &plan.filter,
            columns: keys.len(),
        })
    }

    /// Adds rows to a block that has room for them, and filters it.
    pub fn append(&self, rows: &[Row<'_>], block: &mut Block) {
        for rows in rows.chunk_by(|a, b| a.layout == b.layout) {
            let places = block.rows..block.rows + rows.len();
            for (binding, column) in
                self.bindings[rows[0].layout as usize].iter().zip(&mut block.columns)
            {
                binding.read(rows, &mut column[places.clone()]);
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
        self.filter.apply(block);
    }
}

impl<'a> Binding<'a> {
    fn new(selection: &'a Selection, schema: usize, slot: &'a Slot) -> Self {
        match (&selection.equals, &selection.column.kind, &slot.field().kind) {
            (Some(text), ..) => Self::TextEquals(slot, text),
            (None, ColumnKind::Category(merged), FieldType::Category { levels }) => {
                let index =
                    |level| merged.binary_search(level).map_or(f64::NAN, |index| index as f64);
                Self::Levels(slot, levels.iter().map(index).collect())
            }
            (None, ColumnKind::Category(_), _) => Self::Absent,
            (None, ..) => match selection.conversions.get(&schema) {
                Some(conversion) => Self::Converted(slot, *conversion),
                None => Self::Number(slot),
            },
        }
    }

    fn read(&self, rows: &[Row<'_>], values: &mut [f64]) {
        let bytes = rows.iter().map(|row| row.bytes);
        match self {
            Self::Absent => values.fill(f64::NAN),
            Self::Number(slot) => slot.numbers(bytes, values),
            Self::Converted(slot, conversion) => {
                slot.numbers(bytes, values);
                values.iter_mut().for_each(|value| *value = conversion.apply(*value));
            }
            Self::Levels(slot, merged) => {
                let mut stored = vec![0.0; values.len()];
                slot.numbers(bytes, &mut stored);
                // By comparison, since a table look-up would show the level in its address.
                values.fill(f64::NAN);
                for (level, &merged) in merged.iter().enumerate() {
                    for (value, &stored) in values.iter_mut().zip(&stored) {
                        *value = select(mask(stored == level as f64), merged, *value);
                    }
                }
            }
            Self::Label(timelines) => {
                for (value, row) in values.iter_mut().zip(rows) {
                    *value = timelines.get(row.device as usize).into_iter().flatten().fold(
                        f64::NAN,
                        |earlier, &(from, level)| {
                            select(
                                std::hint::black_box(mask(row.time >= from)),
                                level.map_or(f64::NAN, f64::from),
                                earlier,
                            )
                        },
                    );
                }
            }
            Self::TextEquals(slot, wanted) => {
                for (value, row) in values.iter_mut().zip(bytes) {
                    *value = if let Cell::Text(text) = slot.read(row) {
                        f64::from(text == *wanted)
                    } else {
                        f64::NAN
                    };
                }
            }
        }
    }
}
