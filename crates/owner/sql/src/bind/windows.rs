//! Window functions. SQLite computes them.

use priviot_error::{Error, name_key};
use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};

use super::{Binder, functions::Call, select::direction};
use crate::{
    Problem, Type, Value,
    fault::{Result, unsupported},
    tree::{Direction, Expr, Kind, Window, WindowFunction},
};

pub const NAMES: [&str; 11] = [
    "cume_dist",
    "dense_rank",
    "first_value",
    "lag",
    "last_value",
    "lead",
    "nth_value",
    "ntile",
    "percent_rank",
    "rank",
    "row_number",
];

/// What follows `OVER`.
#[derive(Default)]
pub struct Frame {
    partition: Vec<Expr>,
    order: Vec<(Expr, Direction)>,
    /// In SQL.
    extent: String,
}

pub fn window(
    function: WindowFunction,
    ty: Type,
    arguments: &[Expr],
    partition: &[Expr],
    order: &[(Expr, Direction)],
    extent: &str,
) -> Expr {
    let (keys, order): (Vec<_>, _) = order.iter().cloned().unzip();
    let window = Window { function, arguments: arguments.len(), order, frame: extent.into() };
    Expr::new(Kind::Window(window.into()), ty, [arguments, partition, &keys].concat())
}

impl Frame {
    pub fn of(&self, function: WindowFunction, ty: Type, arguments: &[Expr]) -> Expr {
        window(function, ty, arguments, &self.partition, &self.order, &self.extent)
    }
}

impl<'a> Binder<'a> {
    /// None unless it is one of the functions that need `OVER`.
    pub(super) fn window_function(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let inner = call
            .arguments
            .iter()
            .find_map(|own| own.find(&|kind| matches!(kind, Kind::Window(_) | Kind::Fill { .. })));
        if let Some(inner) = inner.filter(|_| call.over.is_some()) {
            let fault = Problem::Grouping
                .fault("one window function cannot hold another", "use a subquery");
            return Err(fault.at(inner.place));
        }
        let Some(name) = NAMES.into_iter().find(|name| *name == call.name) else { return Ok(None) };
        let over = call
            .over
            .filter(|_| call.filter.is_none() && !call.is_distinct && call.order.is_empty());
        let over = over.ok_or_else(|| {
            Problem::Type.fault(
                format!("{name} is a window function"),
                "follow it with just OVER (ORDER BY ...)",
            )
        })?;
        let (ty, arguments) = match (name, &call.arguments[..]) {
            ("row_number" | "rank" | "dense_rank", []) => (Type::BigInt, Vec::new()),
            ("percent_rank" | "cume_dist", []) => (Type::Float, Vec::new()),
            ("ntile", [count]) => (Type::Integer, vec![self.coerce(count.clone(), Type::Whole)?]),
            ("first_value" | "last_value" | "lag" | "lead", [value]) => {
                (value.ty, vec![value.clone()])
            }
            ("nth_value" | "lag" | "lead", [value, count]) => {
                (value.ty, vec![value.clone(), self.coerce(count.clone(), Type::Whole)?])
            }
            ("lag" | "lead", [value, count, default]) => {
                let [value, default] = self.alike([value.clone(), default.clone()])?;
                (value.ty, vec![value, self.coerce(count.clone(), Type::Whole)?, default])
            }
            _ => return Ok(None),
        };
        Ok(Some(self.frame(over)?.of(WindowFunction::Named(name), super::settled(ty), &arguments)))
    }

    pub(super) fn frame(&mut self, over: &'a ast::WindowType) -> Result<Frame> {
        match over {
            ast::WindowType::WindowSpec(specification) => self.specified_frame(specification),
            ast::WindowType::NamedWindow(name) => self.named_frame(name),
        }
    }

    fn named_frame(&mut self, name: &ast::Ident) -> Result<Frame> {
        let defined = self.scope().windows;
        let found = defined.iter().find(|own| name_key(&own.0.value) == name_key(&name.value));
        let found = found.ok_or_else(|| {
            Error::unknown_name("window", &name.value, defined.iter().map(|own| &*own.0.value))
        })?;
        self.nested(|binder| match &found.1 {
            ast::NamedWindowExpr::WindowSpec(specification) => {
                binder.specified_frame(specification)
            }
            ast::NamedWindowExpr::NamedWindow(other) => binder.named_frame(other),
        })
    }

    fn specified_frame(&mut self, specification: &'a ast::WindowSpec) -> Result<Frame> {
        let mut frame = specification
            .window_name
            .as_ref()
            .map(|name| self.named_frame(name))
            .transpose()?
            .unwrap_or_default();
        for key in &specification.partition_by {
            frame.partition.push(self.expr(key)?);
        }
        for key in &specification.order_by {
            frame.order.push((self.expr(&key.expr)?, direction(key)?));
        }
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) =
            &specification.window_frame
        {
            let measure = match (units, &frame.order[..]) {
                (WindowFrameUnits::Range, [(key, _)])
                    if key.ty.is_time() || key.ty == Type::Interval =>
                {
                    Type::Interval
                }
                (WindowFrameUnits::Range, _) => Type::Float,
                _ => Type::BigInt,
            };
            let start = self.bound(start_bound, measure)?;
            let end =
                self.bound(end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow), measure)?;
            frame.extent = format!("{units} BETWEEN {start} AND {end}");
        }
        Ok(frame)
    }

    fn bound(&mut self, bound: &'a WindowFrameBound, measure: Type) -> Result<String> {
        let (distance, side) = match bound {
            WindowFrameBound::CurrentRow => return Ok("CURRENT ROW".into()),
            WindowFrameBound::Preceding(distance) => (distance, "PRECEDING"),
            WindowFrameBound::Following(distance) => (distance, "FOLLOWING"),
        };
        let Some(distance) = distance else { return Ok(format!("UNBOUNDED {side}")) };
        let distance = self.expr(distance)?;
        let distance = match self.coerce(distance.clone(), measure)?.kind() {
            Kind::Interval(interval) if interval.months == 0 => interval.length().to_string(),
            Kind::Literal(Value::Integer(integer)) => integer.to_string(),
            Kind::Literal(Value::Float(number)) => format!("{number:e}"),
            Kind::Parameter(_) => "0".into(),
            _ => return Err(unsupported("a frame whose length is not fixed").at(distance.place)),
        };
        Ok(format!("{distance} {side}"))
    }
}
