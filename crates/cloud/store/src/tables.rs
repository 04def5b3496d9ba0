//! Whole tables, row by row. Both databases give them the same columns in the same order.

use priviot_job::Digest;

use crate::{
    Attempt,
    sql::{Row, Sql, Value},
};

/// Rows are handed on once they have so many bytes, or are so many.
const LOT_BYTES: usize = 8 << 20;
const LOT_ROWS: usize = 4_096;

pub struct Table {
    pub name: &'static str,
    /// Gives each row its place.
    key: &'static str,
}

pub const TABLES: &[Table] = &[
    Table { name: "owners", key: "id" },
    Table { name: "tokens", key: "id" },
    Table { name: "entries", key: "owner, number" },
    Table { name: "secrets", key: "owner, sender" },
    Table { name: "origins", key: "owner, cursor" },
    Table { name: "arrivals", key: "owner, cursor" },
    Table { name: "segments", key: "id" },
    Table { name: "pieces", key: "owner, digest, number" },
    Table { name: "proposals", key: "job" },
    Table { name: "endings", key: "job, role" },
    Table { name: "pools", key: "study" },
    Table { name: "contributors", key: "study, owner" },
];

/// A value that outlives its query.
enum Kept {
    Plain(Value<'static>),
    Bytes(Vec<u8>),
}

impl Kept {
    fn new(value: &Value<'_>) -> Self {
        match *value {
            Value::Null => Self::Plain(Value::Null),
            Value::Integer(integer) => Self::Plain(Value::Integer(integer)),
            Value::Bytes(bytes) => Self::Bytes(bytes.into()),
        }
    }

    fn value(&self) -> Value<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::Bytes(bytes) => Value::Bytes(bytes),
        }
    }
}

fn size(row: &Row<'_>) -> usize {
    row.iter().map(|value| if let Value::Bytes(bytes) = value { bytes.len() } else { 8 }).sum()
}

impl Table {
    pub fn count(&self, database: &dyn Sql) -> Attempt<u64> {
        database.one(&format!("SELECT count(*) FROM {}", self.name), &[])
    }

    pub fn copy(&self, from: &dyn Sql, to: &dyn Sql) -> Attempt<()> {
        self.in_lots(from, 0, &mut |rows| self.insert(to, rows))
    }

    /// A row that the table has already stays as it is.
    pub fn insert(&self, database: &dyn Sql, rows: &[&Row<'_>]) -> Attempt<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let parameters = Vec::from_iter((1..=first.len()).map(|number| format!("?{number}")));
        let parameters = parameters.join(", ");
        let insert =
            format!("INSERT INTO {} VALUES ({parameters}) ON CONFLICT DO NOTHING", self.name);
        database.run(&insert, rows, &mut |_, _| Ok(())).map(drop)
    }

    /// Shows the rows after the first `skipped`, in order and many at a time.
    pub fn in_lots(
        &self,
        database: &dyn Sql,
        skipped: u64,
        visit: &mut dyn FnMut(&[&Row<'_>]) -> Attempt<()>,
    ) -> Attempt<()> {
        let mut hand_on = |lot: Vec<Vec<Kept>>| {
            let rows =
                Vec::from_iter(lot.iter().map(|row| Vec::from_iter(row.iter().map(Kept::value))));
            visit(&Vec::from_iter(rows.iter().map(Vec::as_slice)))
        };
        let mut lot = Vec::new();
        let mut bytes = 0;
        self.each_row(database, skipped, &mut |row| {
            lot.push(row.iter().map(Kept::new).collect());
            bytes += size(row);
            if bytes >= LOT_BYTES || lot.len() >= LOT_ROWS {
                bytes = 0;
                hand_on(std::mem::take(&mut lot))?;
            }
            Ok(())
        })?;
        if lot.is_empty() { Ok(()) } else { hand_on(lot) }
    }

    fn each_row(
        &self,
        database: &dyn Sql,
        skipped: u64,
        visit: &mut dyn FnMut(&Row<'_>) -> Attempt<()>,
    ) -> Attempt<()> {
        let query = format!("SELECT * FROM {} ORDER BY {} LIMIT ?1 OFFSET ?2", self.name, self.key);
        database
            .run(&query, &[&[i64::MAX.into(), skipped.into()]], &mut |_, row| visit(row))
            .map(drop)
    }
}

/// Of all that a store holds. It does not depend on the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub digest: Digest,
    pub rows: u64,
    pub bytes: u64,
}

impl Fingerprint {
    pub fn of(database: &dyn Sql) -> Attempt<Self> {
        let mut hasher = blake3::Hasher::new();
        let mut rows = 0;
        let mut bytes = 0;
        for (number, table) in (0_u8..).zip(TABLES) {
            table.each_row(database, 0, &mut |row| {
                hasher.update(&[number]);
                for value in row {
                    match value {
                        Value::Null => hasher.update(&[0]),
                        Value::Integer(integer) => {
                            hasher.update(&[1]).update(&integer.to_le_bytes())
                        }
                        Value::Bytes(bytes) => hasher
                            .update(&[2])
                            .update(&(bytes.len() as u64).to_le_bytes())
                            .update(bytes),
                    };
                }
                rows += 1;
                bytes += size(row) as u64;
                Ok(())
            })?;
        }
        Ok(Self { digest: Digest(hasher.finalize().into()), rows, bytes })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_table_is_listed() {
        let declared = include_str!("schema.sql")
            .lines()
            .filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next());
        assert!(declared.eq(super::TABLES.iter().map(|table| table.name)));
    }
}
