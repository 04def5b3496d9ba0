//! Aggregates, in terms of the few totals that merge. The same spellings serve over a window.

use priviot_learn::expression::{Binary, Comparison, Unary};

use super::{
    Binder, expression::of_one_row, functions::Call, select::direction, sensors, windows::Frame,
};
use crate::{
    Problem, Type, Value,
    fault::{Result, unsupported},
    tree::{Aggregate, Direction, Expr, Fold, Kind, WindowFunction},
};

pub const NAMES: [&str; 27] = [
    "avg",
    "bool_and",
    "bool_or",
    "corr",
    "count",
    "covar_pop",
    "covar_samp",
    "every",
    "max",
    "median",
    "min",
    "percentile_cont",
    "percentile_disc",
    "regr_avgx",
    "regr_avgy",
    "regr_count",
    "regr_intercept",
    "regr_r2",
    "regr_slope",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "string_agg",
    "sum",
    "var_pop",
    "var_samp",
    "variance",
];

/// Makes the totals of one call, each with its `FILTER`, `DISTINCT` and `OVER`.
pub struct Totals {
    filter: Option<Expr>,
    is_distinct: bool,
    frame: Option<Frame>,
    pub takes_copies: bool,
}

impl Totals {
    pub fn fold(&self, fold: Fold, ty: Type, arguments: &[&Expr]) -> Expr {
        let mut arguments = Vec::from_iter(arguments.iter().map(|own| (*own).clone()));
        if let Some(filter) = &self.filter {
            arguments[0] = arguments[0].only_if(filter);
        }
        let is_distinct = self.is_distinct && !matches!(fold, Fold::Least | Fold::Greatest);
        match &self.frame {
            Some(frame) => frame.of(WindowFunction::Fold(fold), ty, &arguments),
            None => Expr::new(
                Kind::Aggregate(Aggregate { fold, is_distinct, takes_copies: self.takes_copies }),
                ty,
                arguments,
            ),
        }
    }

    pub fn count(&self, value: &Expr) -> Expr {
        self.fold(Fold::Count, Type::BigInt, &[value])
    }

    pub fn sum(&self, value: &Expr) -> Expr {
        self.fold(Fold::Sum, value.ty, &[value])
    }

    fn mean(&self, value: &Expr) -> Expr {
        self.sum(&value.typed(Type::Float)).over(&self.count(value))
    }

    fn varies(&self, value: &Expr) -> Expr {
        let [least, greatest] =
            [Fold::Least, Fold::Greatest].map(|fold| self.fold(fold, value.ty, &[value]));
        least.compare(Comparison::Less, &greatest)
    }

    /// Exactly zero if either is constant, where rounding would leave a little.
    fn products(&self, x: &Expr, y: &Expr) -> Expr {
        let products = self.fold(Fold::Products, Type::Float, &[x, y]);
        let vary =
            if x == y { self.varies(x) } else { self.varies(x).with(Binary::And, &self.varies(y)) };
        products.times(&vary.typed(Type::Float))
    }

    fn covariance(&self, x: &Expr, y: &Expr, is_of_sample: bool) -> Expr {
        self.products(x, y).over(&self.count(x).minus(&Expr::integer(is_of_sample.into())))
    }
}

impl<'a> Binder<'a> {
    /// None if there is no such aggregate of so many arguments.
    pub(super) fn aggregate(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let name = &*call.name;
        if !NAMES.contains(&name) && !sensors::NAMES.contains(&name) {
            return Ok(None);
        }
        let frame = call.over.map(|over| self.frame(over)).transpose()?;
        let mut order = Vec::new();
        for key in call.order {
            order.push((self.expr(&key.expr)?, direction(key)?));
        }
        for argument in call
            .arguments
            .iter()
            .chain(order.iter().map(|(key, _)| key))
            .filter(|_| frame.is_none())
        {
            of_one_row(argument.clone(), name)?;
        }
        if call.is_distinct
            && (frame.is_some() || !["count", "sum", "avg", "min", "max"].contains(&name))
        {
            return Err(unsupported(format!("DISTINCT in this call of {name}")));
        }
        let totals = Totals {
            filter: call.filter.clone(),
            is_distinct: call.is_distinct,
            frame,
            takes_copies: false,
        };
        match (name, &call.arguments[..], &order[..]) {
            ("percentile_cont" | "percentile_disc", [share], [(value, direction)]) => self
                .percentile(&totals, share, value, *direction, name == "percentile_disc")
                .map(Some),
            ("median", [value], []) => self
                .percentile(&totals, &Expr::float(0.5), value, Direction::default(), false)
                .map(Some),
            ("string_agg", [value, separator], [] | [_]) if call.over.is_none() => {
                let [value, separator] = [
                    self.coerce(value.clone(), Type::Text)?,
                    self.coerce(separator.clone(), Type::Text)?,
                ];
                let (key, direction) =
                    order.first().cloned().unwrap_or((value.clone(), Direction::default()));
                Ok(Some(totals.fold(
                    Fold::Joined(direction),
                    Type::Text,
                    &[&value, &separator, &key],
                )))
            }
            (_, _, [_, ..]) => Err(unsupported(format!("an order for {name}"))),
            _ if sensors::NAMES.contains(&name) => self.of_sensor(call, totals),
            ("count", [], _) => Ok(Some(totals.count(&Expr::integer(1)))),
            (_, [value], _) => self.of_one(name, &totals, value),
            (_, [y, x], _) => self.of_pair(name, &totals, y, x),
            _ => Ok(None),
        }
    }

    fn of_one(&mut self, name: &str, totals: &Totals, value: &Expr) -> Result<Option<Expr>> {
        let value = self.coerce(
            value.clone(),
            if value.ty == Type::Unknown && name == "count" { Type::Text } else { value.ty },
        )?;
        let mut variance =
            |is_of_sample| self.float(&value).map(|x| totals.covariance(&x, &x, is_of_sample));
        Ok(Some(match name {
            "variance" | "var_samp" => variance(true)?,
            "var_pop" => variance(false)?,
            "stddev" | "stddev_samp" => variance(true)?.apply(Unary::Sqrt),
            "stddev_pop" => variance(false)?.apply(Unary::Sqrt),
            "count" => totals.count(&value),
            "min" => totals.fold(Fold::Least, super::settled(value.ty), &[&value]),
            "max" => totals.fold(Fold::Greatest, super::settled(value.ty), &[&value]),
            "bool_and" | "every" => {
                totals.fold(Fold::Least, Type::Bool, &[&self.coerce(value, Type::Bool)?])
            }
            "bool_or" => {
                totals.fold(Fold::Greatest, Type::Bool, &[&self.coerce(value, Type::Bool)?])
            }
            "sum" if value.ty == Type::Interval => totals.sum(&value),
            "avg" if value.ty == Type::Interval => totals.mean(&value).rounded_to(Type::Interval),
            "sum" => {
                let value = self.number(&value)?;
                let wider = if value.ty == Type::Integer {
                    Type::BigInt
                } else {
                    value.ty.max(Type::Whole)
                };
                totals.sum(&value.typed(wider))
            }
            "avg" => totals.mean(&self.number(&value)?),
            _ => return Ok(None),
        }))
    }

    fn of_pair(&mut self, name: &str, totals: &Totals, y: &Expr, x: &Expr) -> Result<Option<Expr>> {
        let [y, x] = [self.float(y)?, self.float(x)?];
        let [y, x] = [y.only_if(&x.is_present()), x.only_if(&y.is_present())];
        let [xx, yy, xy] = [(&x, &x), (&y, &y), (&x, &y)].map(|(a, b)| totals.products(a, b));
        let slope = xy.over(&xx);
        let correlation = xy.over(&xx.apply(Unary::Sqrt).times(&yy.apply(Unary::Sqrt)));
        let within_one = correlation
            .with(Binary::Least, &Expr::float(1.0))
            .with(Binary::Greatest, &Expr::float(-1.0));
        let correlation = within_one.only_if(&correlation.is_present());
        Ok(Some(match name {
            "corr" => correlation,
            "covar_samp" | "covar_pop" => totals.covariance(&x, &y, name == "covar_samp"),
            "regr_slope" => slope,
            "regr_intercept" => totals.mean(&y).minus(&slope.times(&totals.mean(&x))),
            "regr_r2" => correlation
                .times(&correlation)
                .or_else(&Expr::float(1.0).only_if(&totals.varies(&x))),
            "regr_count" => totals.count(&x),
            "regr_avgx" => totals.mean(&x),
            "regr_avgy" => totals.mean(&y),
            _ => return Ok(None),
        }))
    }

    fn percentile(
        &mut self,
        totals: &Totals,
        share: &Expr,
        value: &Expr,
        direction: Direction,
        is_discrete: bool,
    ) -> Result<Expr> {
        let fixed = match self.float(share)?.kind() {
            Kind::Parameter(_) => Some(0.5),
            Kind::Literal(own) => Value::number(own).filter(|share| (0.0..=1.0).contains(share)),
            _ => None,
        };
        let wrong = || {
            Problem::Value
                .fault("a percentile takes a fixed share from 0 to 1", "write it like 0.95")
                .at(share.place)
        };
        let fold = Fold::Quantile { share: fixed.ok_or_else(wrong)?, is_discrete };
        let is_held = value.ty == Type::Interval || is_discrete && value.ty.is_held_as_integer();
        let number = if is_held { value.typed(Type::Float) } else { self.float(value)? };
        let found = match direction.is_descending {
            true => totals.fold(fold, Type::Float, &[&number.negated()]).negated(),
            false => totals.fold(fold, Type::Float, &[&number]),
        };
        Ok(if is_held { found.rounded_to(value.ty) } else { found })
    }
}
