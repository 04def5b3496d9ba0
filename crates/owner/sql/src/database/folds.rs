//! The engine's totals that SQLite lacks, as aggregates and over windows.

use std::{
    collections::VecDeque,
    marker::PhantomData,
    panic::{RefUnwindSafe, UnwindSafe},
};

use rusqlite::{
    Connection, Error, Result,
    functions::{Aggregate, Context, WindowAggregate},
};

use super::functions::FLAGS;
use crate::Value;

/// A value, and a number that goes with it. Neither is null.
type Row = (Value, f64);

/// What is kept while rows are added. The default is that of none.
trait Running: Default + Send + UnwindSafe + RefUnwindSafe + 'static {
    fn add(&mut self, row: &Row);

    fn value(&mut self, rows: &VecDeque<Row>) -> Result<Value>;
}

struct Fold<R> {
    rows_max: usize,
    running: PhantomData<R>,
}

#[derive(Default)]
struct State<R> {
    rows: VecDeque<Row>,
    /// None once a row has left the window. Taking one out again would lose digits.
    running: Option<R>,
}

pub fn add_all(connection: &Connection, bytes_max: usize) -> Result<()> {
    fn add<R: Running>(connection: &Connection, name: &str, bytes_max: usize) -> Result<()> {
        let fold = Fold::<R> { rows_max: bytes_max / size_of::<Row>() / 2, running: PhantomData };
        connection.create_window_function(name, 2, FLAGS, fold)
    }
    add::<Products>(connection, "products", bytes_max)?;
    add::<First>(connection, "first_by", bytes_max)?;
    add::<Quantile<false>>(connection, "quantile", bytes_max)?;
    add::<Quantile<true>>(connection, "discrete_quantile", bytes_max)?;
    add::<Only>(connection, "only", bytes_max)
}

fn row(context: &Context<'_>) -> Result<Option<Row>> {
    let value = Some(context.get(0)?).filter(|value| *value != Value::Null);
    Ok(value.zip(context.get::<Value>(1)?.number()))
}

impl<R: Running> Aggregate<State<R>, Value> for Fold<R> {
    fn init(&self, _: &mut Context<'_>) -> Result<State<R>> {
        Ok(State::default())
    }

    fn step(&self, context: &mut Context<'_>, state: &mut State<R>) -> Result<()> {
        if state.rows.len() >= self.rows_max {
            return Err(Error::UserFunctionError(
                "a group has more rows than fit in memory".into(),
            ));
        }
        if let Some(row) = row(context)? {
            state.running.iter_mut().for_each(|running| running.add(&row));
            state.rows.push_back(row);
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, mut state: Option<State<R>>) -> Result<Value> {
        self.value(state.as_mut())
    }
}

impl<R: Running> WindowAggregate<State<R>, Value> for Fold<R> {
    fn value(&self, state: Option<&mut State<R>>) -> Result<Value> {
        let Some(State { rows, running }) = state.filter(|state| !state.rows.is_empty()) else {
            return Ok(Value::Null);
        };
        let afresh = || {
            let mut running = R::default();
            rows.iter().for_each(|row| running.add(row));
            running
        };
        running.get_or_insert_with(afresh).value(rows)
    }

    fn inverse(&self, context: &mut Context<'_>, state: &mut State<R>) -> Result<()> {
        if row(context)?.is_some() {
            state.rows.pop_front();
            state.running = None;
        }
        Ok(())
    }
}

/// By Welford's method.
#[derive(Default)]
struct Products {
    count: f64,
    means: [f64; 2],
    sum: f64,
}

impl Running for Products {
    fn add(&mut self, (x, y): &Row) {
        let shift = x.number().unwrap_or(f64::NAN) - self.means[0];
        self.count += 1.0;
        self.means[0] += shift / self.count;
        self.means[1] += (y - self.means[1]) / self.count;
        self.sum += shift * (y - self.means[1]);
    }

    fn value(&mut self, _: &VecDeque<Row>) -> Result<Value> {
        Ok(Value::of_number(self.sum))
    }
}

#[derive(Default)]
struct First(Option<Row>);

impl Running for First {
    fn add(&mut self, row: &Row) {
        let is_earlier =
            |first: &Row| row.1.total_cmp(&first.1).then(row.0.order(&first.0)).is_lt();
        if self.0.as_ref().is_none_or(is_earlier) {
            self.0 = Some(row.clone());
        }
    }

    fn value(&mut self, _: &VecDeque<Row>) -> Result<Value> {
        Ok(self.0.clone().map(|(value, _)| value).into())
    }
}

/// Each row brings the share.
#[derive(Default)]
struct Quantile<const IS_DISCRETE: bool>(Vec<f64>);

impl<const IS_DISCRETE: bool> Running for Quantile<IS_DISCRETE> {
    fn add(&mut self, (value, _): &Row) {
        self.0.extend(value.number());
    }

    fn value(&mut self, rows: &VecDeque<Row>) -> Result<Value> {
        self.0.sort_by(f64::total_cmp);
        let count = self.0.len() as f64;
        let share = rows[0].1;
        let rank = if IS_DISCRETE {
            ((share * count).ceil() - 1.0).max(0.0)
        } else {
            share * (count - 1.0)
        };
        let [low, high] = [rank.floor(), rank.ceil()]
            .map(|rank| self.0.get(rank as usize).copied().unwrap_or(f64::NAN));
        Ok(Value::of_number(low + (high - low) * rank.fract()))
    }
}

/// For a subquery that stands for a value. SQLite would take the first of several.
#[derive(Default)]
struct Only;

impl Running for Only {
    fn add(&mut self, _: &Row) {}

    fn value(&mut self, rows: &VecDeque<Row>) -> Result<Value> {
        match rows.len() {
            1 => Ok(rows[0].0.clone()),
            _ => Err(Error::UserFunctionError(
                "a subquery that stands for one value gave several rows".into(),
            )),
        }
    }
}
