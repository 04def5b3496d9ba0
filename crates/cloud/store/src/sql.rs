//! What the store's logic needs of a database. Statements are in the SQL that both have, with
//! parameters written `?1`, and every column is an integer or bytes.

use priviot_frame::SenderId;
use priviot_job::Digest;

use crate::{Attempt, OwnerId, damaged};

pub const COLUMNS_MAX: usize = 9;
/// So many runs of one statement go to the database without a wait for the answers.
pub const PIPELINE_LENGTH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Bytes(&'a [u8]),
}

pub type Row<'a> = [Value<'a>];
pub type Visit<'a> = &'a mut dyn FnMut(usize, &Row<'_>) -> Attempt<()>;

macro_rules! values {
    ($($value:expr),*) => { [$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

/// What a write must have to itself. SQLite has one writer at a time, which serves for all.
#[derive(Clone, Copy, Debug)]
pub enum Lock {
    /// The locks that its statements take on rows are enough.
    Rows,
    Segments(OwnerId),
    Catalogue(OwnerId),
    Tokens(OwnerId),
    Pieces(OwnerId),
    Proposals,
    Studies,
    /// Keeps every other writer out.
    Everything,
}

pub trait Sql {
    /// Runs `statement` with each list of parameters in turn, shows each row with the index of its
    /// list, and counts the rows that it changed. `visit` must not use this connection.
    fn run(&self, statement: &str, calls: &[&Row<'_>], visit: Visit<'_>) -> Attempt<u64>;

    /// Runs the statements in turn, in one trip if the database is far.
    fn execute_all(&self, statements: &[(&str, &Row<'_>)]) -> Attempt<()> {
        statements.iter().try_for_each(|(statement, parameters)| {
            self.run(statement, &[parameters], &mut |_, _| Ok(())).map(drop)
        })
    }
}

impl dyn Sql + '_ {
    pub fn execute(&self, statement: &str, parameters: &Row<'_>) -> Attempt<u64> {
        self.run(statement, &[parameters], &mut |_, _| Ok(()))
    }

    pub fn execute_each<'a, const N: usize>(
        &self,
        statement: &str,
        calls: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Attempt<u64> {
        self.run_each(statement, calls, &mut |_, _| Ok(()))
    }

    pub fn run_each<'a, const N: usize>(
        &self,
        statement: &str,
        calls: impl IntoIterator<Item = [Value<'a>; N]>,
        visit: Visit<'_>,
    ) -> Attempt<u64> {
        let mut calls = calls.into_iter().fuse();
        let mut done = 0;
        let mut changed = 0;
        loop {
            let some = Vec::from_iter(calls.by_ref().take(PIPELINE_LENGTH));
            if some.is_empty() {
                return Ok(changed);
            }
            let lists = Vec::from_iter(some.iter().map(|call| &call[..]));
            changed += self.run(statement, &lists, &mut |index, row| visit(done + index, row))?;
            done += some.len();
        }
    }

    pub fn all<T: for<'a> FromRow<'a>>(
        &self,
        query: &str,
        parameters: &Row<'_>,
    ) -> Attempt<Vec<T>> {
        let mut rows = Vec::new();
        self.run(query, &[parameters], &mut |_, row| T::from_row(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn optional<T: for<'a> FromRow<'a>>(
        &self,
        query: &str,
        parameters: &Row<'_>,
    ) -> Attempt<Option<T>> {
        Ok(self.all(query, parameters)?.pop())
    }

    pub fn one<T: for<'a> FromRow<'a>>(&self, query: &str, parameters: &Row<'_>) -> Attempt<T> {
        self.optional(query, parameters)?.ok_or_else(|| damaged("a row is missing").into())
    }
}

/// Reads the leading columns of a row.
pub trait FromRow<'a>: Sized {
    fn from_row(row: &Row<'a>) -> Attempt<Self>;
}

pub fn columns<'a, T: FromRow<'a>>(row: &Row<'a>) -> Attempt<T> {
    T::from_row(row)
}

macro_rules! conversions {
    ($($kind:ty: $variant:ident($stored:ident) => $read:expr, $own:ident => $written:expr;)*) => {$(
        impl<'a> FromRow<'a> for $kind {
            fn from_row(row: &Row<'a>) -> Attempt<Self> {
                let read = match row.first() {
                    Some(&Value::$variant($stored)) => $read,
                    _ => None,
                };
                read.ok_or_else(|| damaged("a column holds a value that it cannot have").into())
            }
        }

        impl<'a> From<$kind> for Value<'a> {
            fn from($own: $kind) -> Self {
                Self::$variant($written)
            }
        }
    )*};
}

conversions! {
    i64: Integer(stored) => Some(stored), own => own;
    u64: Integer(stored) => stored.try_into().ok(), own => own.try_into().unwrap_or(i64::MAX);
    u32: Integer(stored) => stored.try_into().ok(), own => own.into();
    u16: Integer(stored) => stored.try_into().ok(), own => own.into();
    bool: Integer(stored) => Some(stored != 0), own => own.into();
    OwnerId: Integer(stored) => Some(OwnerId(stored)), own => own.0;
    SenderId: Integer(stored) => stored.try_into().ok().map(SenderId), own => own.0.into();
    &'a [u8]: Bytes(stored) => Some(stored), own => own;
}

impl<'a> From<&'a Digest> for Value<'a> {
    fn from(digest: &'a Digest) -> Self {
        Self::Bytes(&digest.0)
    }
}

impl From<Option<i64>> for Value<'_> {
    fn from(integer: Option<i64>) -> Self {
        integer.map_or(Self::Null, Self::Integer)
    }
}

impl FromRow<'_> for Vec<u8> {
    fn from_row(row: &Row<'_>) -> Attempt<Self> {
        columns::<&[u8]>(row).map(Vec::from)
    }
}

impl FromRow<'_> for Digest {
    fn from_row(row: &Row<'_>) -> Attempt<Self> {
        Ok(Self(columns::<&[u8]>(row)?.try_into().map_err(damaged)?))
    }
}

impl<'a, T: FromRow<'a>> FromRow<'a> for Option<T> {
    fn from_row(row: &Row<'a>) -> Attempt<Self> {
        if matches!(row.first(), Some(Value::Null)) { Ok(None) } else { columns(row).map(Some) }
    }
}

macro_rules! tuples {
    ($(($($column:ident $index:literal),*))*) => {$(
        impl<'a, $($column: FromRow<'a>),*> FromRow<'a> for ($($column,)*) {
            fn from_row(row: &Row<'a>) -> Attempt<Self> {
                Ok(($($column::from_row(row.get($index..).unwrap_or_default())?,)*))
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
