//! Aggregates that follow each device's readings through time.

use std::f64::consts::PI;

use priviot_learn::expression::{Binary, Comparison, Unary};

use super::{Binder, aggregates::Totals, functions::Call};
use crate::{
    Problem, Type,
    fault::{Result, unsupported},
    tree::{Expr, Fold, Kind},
};

pub const NAMES: [&str; 7] =
    ["circular_avg", "duration", "first", "increase", "integral", "last", "time_avg"];

impl<'a> Binder<'a> {
    /// None if there is no such aggregate of so many arguments.
    pub(super) fn of_sensor(
        &mut self,
        call: &Call<'a>,
        mut totals: Totals,
    ) -> Result<Option<Expr>> {
        let name = &*call.name;
        let at_end = |value: &Expr, time: &Expr| {
            let order = if name == "first" { time.clone() } else { time.negated() };
            totals.fold(Fold::First, super::settled(value.ty), &[value, &order])
        };
        Ok(Some(match (name, &call.arguments[..]) {
            ("circular_avg", [degrees]) => circular_mean(&totals, &self.float(degrees)?),
            ("first" | "last", [value]) => at_end(value, &self.row_time(name)?),
            ("first" | "last", [value, time])
                if time.ty.is_held_as_integer() || time.ty == Type::Float =>
            {
                at_end(value, time)
            }
            _ if call.over.is_some() => return Err(unsupported(format!("{name} over a window"))),
            ("increase", [counter]) => {
                let counter = self.number(counter)?;
                let counter = counter.typed(counter.ty.max(Type::Whole));
                totals.sum(&step(&counter.only_if(&self.is_reading_of(&counter)?)))
            }
            ("integral" | "time_avg" | "duration", [value, longest @ ..]) if longest.len() <= 1 => {
                let value = match name {
                    "duration" => self.coerce(value.clone(), Type::Bool)?.typed(Type::Float),
                    _ => self.float(value)?,
                };
                let time = self.row_time(name)?;
                let longest = longest.first().map(|own| self.fixed_interval(own)).transpose()?;
                let (held, microseconds) = held(&value, &time, longest.map(|own| own.length()));
                totals.takes_copies = true;
                let area = totals.sum(&held.times(&microseconds));
                match name {
                    "time_avg" => area.over(&totals.sum(&microseconds.only_if(&held.is_present()))),
                    _ => area.over(&Expr::float(1e6)),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn row_time(&mut self, function: &str) -> Result<Expr> {
        self.scope().row_time.clone().ok_or_else(|| {
            let hint = match function {
                "first" | "last" => format!("say what orders the rows, as in {function}(x, time)"),
                _ => "use it in a query of that stream alone, and join the result".into(),
            };
            Problem::Unsupported
                .fault(format!("{function} needs the rows of one stream that has a time"), hint)
        })
    }

    /// A condition on the counter itself leaves out readings, such as a meter's false zeros. Any
    /// other only picks steps, since bridging the rows that it drops would count those as well.
    fn is_reading_of(&mut self, counter: &Expr) -> Result<Expr> {
        let time = self.row_time("increase")?;
        let is_of_counter = |kind: &Kind| {
            matches!(kind, Kind::Column(..))
                && kind != time.kind()
                && counter.find(&|own| own == kind).is_some()
        };
        let own = self.scope().conditions.iter().filter(|own| own.find(&is_of_counter).is_some());
        Ok(Expr::joined(Binary::And, &Vec::from_iter(own.cloned().chain([time.is_present()]))))
    }
}

fn previous(value: &Expr) -> Expr {
    Expr::new(Kind::Previous, value.ty, [value.clone()])
}

/// Since the reading before. A fall is a reset, and a device's first reading has no step.
fn step(counter: &Expr) -> Expr {
    let rise = counter.minus(&previous(counter).or_else(counter));
    Expr::choose(&rise.compare(Comparison::Less, &Expr::integer(0)), counter, &rise)
}

/// The value that holds from each row on, and for how many microseconds.
fn held(value: &Expr, time: &Expr, longest: Option<i64>) -> (Expr, Expr) {
    let latest = |own: &Expr| own.or_else(&previous(own));
    let value = value.only_if(&time.is_present());
    let span = Expr::new(Kind::Span, Type::Float, []);
    let Some(longest) = longest else { return (latest(&value), span) };
    let is_new = Expr::new(Kind::IsReading, Type::Bool, []).with(Binary::And, &value.is_present());
    let left = latest(&time.only_if(&is_new)).minus(time).plus(&Expr::float(longest as f64));
    let still_holds = left.compare(Comparison::Greater, &Expr::float(0.0));
    (latest(&value).only_if(&still_holds), span.with(Binary::Least, &left))
}

/// Null where the directions cancel.
fn circular_mean(totals: &Totals, degrees: &Expr) -> Expr {
    let radians = degrees.times(&Expr::float(PI / 180.0));
    let [east, north] = [Unary::Sine, Unary::Cosine].map(|wave| totals.sum(&radians.apply(wave)));
    let length = east.apply(Unary::Abs).plus(&north.apply(Unary::Abs)).over(&totals.count(degrees));
    let mean = east.with(Binary::Atan2, &north).over(&Expr::float(PI / 180.0));
    // Rounding first keeps a mean that is due north from showing as 359.99999999999994.
    let turn = Expr::float(360.0);
    let bearing =
        super::maths::round(&mean, &Expr::integer(11)).plus(&turn).with(Binary::Remainder, &turn);
    bearing.only_if(&length.compare(Comparison::Greater, &Expr::float(1e-12)))
}
