//! Rows as bytes: one presence bit for each optional field, then the fields in order.

use alloc::{collections::BTreeSet, vec::Vec};

use crate::{
    Error, FIELDS_MAX, FRAME_BYTES_MAX, Field, FieldType, HEADER_BYTES, NAME_BYTES_MAX, Schema,
    TimeUnit, Width,
};

/// Stands for the time of a row that has none.
pub const NO_TIME: i64 = i64::MIN;
const ROW_BYTES_MAX: usize = FRAME_BYTES_MAX - HEADER_BYTES - 1 - 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Integer(i64),
    Number(f64),
    Bool(bool),
    /// Nanoseconds from the Unix epoch.
    Time(i128),
    /// A text, or the level of a category.
    Text(&'a str),
}

/// A valid schema with the place of each field.
#[derive(Clone, Debug)]
pub struct Layout {
    slots: Vec<Slot>,
    time_field: Option<usize>,
    row_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Slot {
    field: Field,
    offset: usize,
    presence_bit: Option<usize>,
    scaling: Scaling,
}

/// `(stored * multiplier + addend) / divisor`. A decimal scale makes all three whole, so that 2153
/// at a scale of 0.01 reads as 21.53, and not as 21.530000000000001.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Scaling {
    multiplier: f64,
    addend: f64,
    divisor: f64,
}

impl Scaling {
    const NONE: Self = Self { multiplier: 1.0, addend: 0.0, divisor: 1.0 };

    fn new(scale: f64, offset: f64) -> Self {
        let decimal = (0..=12).map(|digits| 10_i64.pow(digits) as f64).find_map(|divisor| {
            let [multiplier, addend] = [scale, offset].map(|x| nearest(x * divisor) as f64);
            let exact = multiplier / divisor == scale && addend / divisor == offset;
            exact.then_some(Self { multiplier, addend, divisor })
        });
        decimal.unwrap_or(Self { multiplier: scale, addend: offset, divisor: 1.0 })
    }

    #[inline]
    fn value(self, stored: i64) -> f64 {
        (stored as f64 * self.multiplier + self.addend) / self.divisor
    }

    fn stored(self, value: f64) -> Option<i64> {
        let stored = (value * self.divisor - self.addend) / self.multiplier;
        (stored.abs() < i64::MAX as f64).then(|| nearest(stored))
    }
}

/// Left in the open, the optimiser would turn it back into a branch.
#[inline]
fn mask(truth: bool) -> u64 {
    core::hint::black_box(u64::from(truth).wrapping_neg())
}

fn nearest(number: f64) -> i64 {
    (number + 0.5_f64.copysign(number)) as i64
}

impl Layout {
    pub fn new(schema: &Schema) -> Result<Self, Error> {
        check(schema).map_err(Error::BadSchema)?;
        let mut row_bytes = schema.fields.iter().filter(|field| field.optional).count().div_ceil(8);
        let mut presence_bits = 0..;
        let mut slots = Vec::new();
        for field in &schema.fields {
            let scaling = match field.kind {
                FieldType::Integer { scale, offset, .. } => Scaling::new(scale, offset),
                FieldType::Time(unit) => Scaling::new(unit.nanoseconds() as f64 / 1e9, 0.0),
                _ => Scaling::NONE,
            };
            let presence_bit = if field.optional { presence_bits.next() } else { None };
            slots.push(Slot { field: field.clone(), offset: row_bytes, presence_bit, scaling });
            row_bytes += field.kind.bytes();
        }
        if row_bytes > ROW_BYTES_MAX {
            return Err(Error::BadSchema("a row must fit in one frame of 65,535 bytes"));
        }
        Ok(Self { slots, time_field: schema.time_field, row_bytes })
    }

    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn time_slot(&self) -> Option<&Slot> {
        self.time_field.map(|index| &self.slots[index])
    }

    /// Appends a row to `payload`, or nothing. Fields past the end of `cells` are missing.
    pub fn pack<'a>(
        &self,
        cells: impl IntoIterator<Item = Cell<'a>>,
        payload: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let start = payload.len();
        payload.resize(start + self.row_bytes, 0);
        let mut cells = cells.into_iter();
        for (index, slot) in self.slots.iter().enumerate() {
            if slot.write(cells.next().unwrap_or(Cell::Missing), &mut payload[start..]).is_none() {
                payload.truncate(start);
                return Err(Error::DoesNotFit(index));
            }
        }
        Ok(())
    }
}

fn check(schema: &Schema) -> Result<(), &'static str> {
    if !(1..=FIELDS_MAX).contains(&schema.fields.len()) {
        return Err("a schema has 1 to 2,000 fields");
    }
    let mut names = BTreeSet::new();
    for field in &schema.fields {
        if field.name.trim().is_empty() || field.name.len() > NAME_BYTES_MAX {
            return Err("a field's name has 1 to 1,000 bytes");
        }
        if !names.insert(field.name.trim().to_lowercase()) {
            return Err("two fields have one name");
        }
        match &field.kind {
            FieldType::Integer { scale, offset, .. }
                if !scale.is_normal() || !offset.is_finite() =>
            {
                return Err("a scale is finite and not zero, and an offset is finite");
            }
            FieldType::Category { levels }
                if levels.len() > 1 << 16 || BTreeSet::from_iter(levels).len() != levels.len() =>
            {
                return Err("a category has at most 65,536 levels, all different");
            }
            _ => {}
        }
    }
    match schema.time_field.map(|index| schema.fields.get(index).map(|field| &field.kind)) {
        None | Some(Some(FieldType::Time(_))) => Ok(()),
        _ => Err("the row's time is not a time field"),
    }
}

impl Slot {
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// Where the field starts within a row.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The field's bit among the row's first bytes, lowest first, if it is optional.
    pub fn presence_bit(&self) -> Option<usize> {
        self.presence_bit
    }

    /// The field of one row. What no packer writes, such as an unknown level, reads as missing.
    pub fn read<'a>(&'a self, row: &'a [u8]) -> Cell<'a> {
        if self.presence_mask(row) == 0 {
            return Cell::Missing;
        }
        let stored = self.stored(self.field.kind.width(), row);
        let number = |x: f64| x.is_finite().then_some(Cell::Number(x));
        let cell = match &self.field.kind {
            FieldType::Integer { .. } if self.scaling == Scaling::NONE => {
                Some(Cell::Integer(stored))
            }
            FieldType::Integer { .. } => number(self.scaling.value(stored)),
            FieldType::F32 => number(f32::from_bits(stored as u32).into()),
            FieldType::F64 => number(f64::from_bits(stored as u64)),
            FieldType::Bool => Some(Cell::Bool(stored != 0)),
            FieldType::Category { levels } => levels.get(stored as usize).map(|l| Cell::Text(l)),
            FieldType::Time(unit) => {
                Some(Cell::Time(i128::from(stored) * i128::from(unit.nanoseconds())))
            }
            FieldType::Text { .. } => {
                let text = row[self.text_range()].get(..stored as usize);
                text.and_then(|text| str::from_utf8(text).ok()).map(Cell::Text)
            }
        };
        cell.unwrap_or(Cell::Missing)
    }

    /// The field of many rows as numbers, with no branch or address that depends on a value.
    /// Missing is NaN. A category gives its level's index, a time seconds, a text its length.
    pub fn numbers<'a>(&self, rows: impl Iterator<Item = &'a [u8]>, numbers: &mut [f64]) {
        let width = self.field.kind.width();
        match self.field.kind {
            FieldType::F64 => {
                self.fill(rows, numbers, |row| f64::from_bits(self.stored(Width::I64, row) as u64));
            }
            FieldType::F32 => self.fill(rows, numbers, |row| {
                f32::from_bits(self.stored(Width::U32, row) as u32).into()
            }),
            FieldType::Bool => {
                self.fill(rows, numbers, |row| ((self.stored(Width::U8, row) + 255) >> 8) as f64);
            }
            _ if self.scaling == Scaling::NONE => {
                self.fill(rows, numbers, |row| self.stored(width, row) as f64);
            }
            _ => self.fill(rows, numbers, |row| self.scaling.value(self.stored(width, row))),
        }
    }

    /// Likewise, 1 for each row in which the field is this text or level, and 0 where it is another.
    pub fn equals<'a>(
        &self,
        text: &str,
        rows: impl Iterator<Item = &'a [u8]>,
        numbers: &mut [f64],
    ) {
        let (wanted, end, bytes) = match &self.field.kind {
            FieldType::Text { bytes_max } => {
                (text.len(), usize::from(*bytes_max) + 1, text.as_bytes())
            }
            FieldType::Category { levels } => {
                let level = levels.iter().position(|level| level == text);
                (level.unwrap_or(levels.len()), levels.len(), &[][..])
            }
            _ => return numbers.fill(f64::NAN),
        };
        self.fill(rows, numbers, |row| {
            let stored = self.stored(self.field.kind.width(), row) as u64;
            let pairs = row[self.text_range()].iter().zip(bytes);
            let differences = pairs.fold(0, |any, (own, wanted)| any | (own ^ wanted));
            let is_same = mask((stored ^ wanted as u64) | u64::from(differences) == 0);
            f64::from_bits(1.0_f64.to_bits() & is_same | mask(stored >= end as u64))
        });
    }

    /// A time field in microseconds, or [`NO_TIME`], with no branch that depends on it.
    #[inline]
    pub fn microseconds(&self, row: &[u8]) -> i64 {
        let time = match self.field.kind {
            FieldType::Time(TimeUnit::Seconds) => {
                self.stored(Width::U32, row).wrapping_mul(1_000_000)
            }
            FieldType::Time(TimeUnit::Nanoseconds) => self.stored(Width::I64, row) / 1_000,
            _ => self.stored(Width::I64, row),
        };
        let present = self.presence_mask(row) as i64;
        time & present | NO_TIME & !present
    }

    #[inline]
    #[expect(clippy::eq_op, reason = "x - x is NaN for an infinity, and 0 for any finite number")]
    fn fill<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u8]>,
        numbers: &mut [f64],
        value: impl Fn(&[u8]) -> f64,
    ) {
        let finite = |row: &[u8]| {
            let value = value(row);
            (value + (value - value)).to_bits()
        };
        let places = rows.zip(numbers);
        if self.presence_bit.is_none() {
            places.for_each(|(row, number)| *number = f64::from_bits(finite(row)));
        } else {
            places.for_each(|(row, number)| {
                *number = f64::from_bits(finite(row) | !self.presence_mask(row))
            });
        }
    }

    /// All ones where the field is present, else all zeros.
    #[inline]
    fn presence_mask(&self, row: &[u8]) -> u64 {
        self.presence_bit.map_or(!0, |bit| mask(row[bit / 8] >> (bit % 8) & 1 == 1))
    }

    #[inline(always)]
    fn stored(&self, width: Width, row: &[u8]) -> i64 {
        macro_rules! load {
            ($integer:ty) => {{
                let bytes = row[self.offset..].first_chunk().expect("a row has its layout's width");
                <$integer>::from_le_bytes(*bytes)
            }};
        }
        match width {
            Width::U8 => load!(u8).into(),
            Width::I8 => load!(i8).into(),
            Width::U16 => load!(u16).into(),
            Width::I16 => load!(i16).into(),
            Width::U32 => load!(u32).into(),
            Width::I32 => load!(i32).into(),
            Width::I64 => load!(i64),
        }
    }

    fn text_range(&self) -> core::ops::Range<usize> {
        self.offset + self.field.kind.width().bytes()..self.offset + self.field.kind.bytes()
    }

    fn write(&self, cell: Cell<'_>, row: &mut [u8]) -> Option<()> {
        let stored = match (&self.field.kind, cell) {
            (_, Cell::Missing) => return self.field.optional.then_some(()),
            (FieldType::F64, Cell::Number(number)) => number.to_bits() as i64,
            (FieldType::F32, Cell::Number(number)) => (number as f32).to_bits().into(),
            (FieldType::Integer { .. }, Cell::Integer(whole)) if self.scaling == Scaling::NONE => {
                whole
            }
            (FieldType::Integer { .. }, Cell::Number(number)) => self.scaling.stored(number)?,
            (_, Cell::Integer(whole)) => return self.write(Cell::Number(whole as f64), row),
            (FieldType::Bool, Cell::Bool(truth)) => truth.into(),
            (FieldType::Time(unit), Cell::Time(nanoseconds)) => {
                nanoseconds.div_euclid(unit.nanoseconds().into()).try_into().ok()?
            }
            (FieldType::Category { levels }, Cell::Text(text)) => {
                // Imports keep their levels sorted; a hand-written schema need not.
                let found = levels.binary_search_by(|level| level.as_str().cmp(text)).ok();
                found.or_else(|| levels.iter().position(|level| level == text))? as i64
            }
            (FieldType::Text { .. }, Cell::Text(text)) => {
                row[self.text_range()].get_mut(..text.len())?.copy_from_slice(text.as_bytes());
                text.len() as i64
            }
            _ => return None,
        };
        let width = self.field.kind.width();
        width.holds(stored).then_some(())?;
        row[self.offset..][..width.bytes()].copy_from_slice(&stored.to_le_bytes()[..width.bytes()]);
        if let Some(bit) = self.presence_bit {
            row[bit / 8] |= 1 << (bit % 8);
        }
        Some(())
    }
}
