//! Each form of expression that the parser knows.

use priviot_learn::expression::{Binary, Comparison, Unary};
use sqlparser::ast::{self, BinaryOperator, Expr as Syntax};

use super::{Binder, casts, idents, spelled, too_complex};
use crate::{
    Parameter, Place, Problem, Type, USER, Value,
    fault::{Result, unsupported},
    text::list_items,
    tree::{Asks, Expr, Kind, Subquery},
};

/// Of all of a statement's expressions, once their functions are spelled out.
const SIZE_MAX: usize = 200_000;
/// SQLite takes 1,000.
const DEPTH_MAX: usize = 450;

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, syntax: &'a Syntax) -> Result<Expr> {
        let place = place_of(syntax);
        let size_before = self.size;
        let mut bound =
            self.nested(|binder| binder.form(syntax)).map_err(|fault| fault.at(place))?;
        self.size = self.size.max(size_before.saturating_add(bound.size()));
        if self.size > SIZE_MAX || bound.depth() > DEPTH_MAX {
            return Err(too_complex(format!(
                "the query's expressions have more than {SIZE_MAX} parts, or {DEPTH_MAX} levels"
            ))
            .at(place));
        }
        bound.place = place;
        Ok(bound)
    }

    pub(super) fn condition(&mut self, syntax: &'a Syntax) -> Result<Expr> {
        self.typed(syntax, Type::Bool)
    }

    pub(super) fn row_value(&mut self, syntax: &'a Syntax, clause: &str) -> Result<Expr> {
        of_one_row(self.expr(syntax)?, clause)
    }

    pub(super) fn row_condition(&mut self, syntax: &'a Syntax, clause: &str) -> Result<Expr> {
        of_one_row(self.condition(syntax)?, clause)
    }

    fn typed(&mut self, syntax: &'a Syntax, ty: Type) -> Result<Expr> {
        let value = self.expr(syntax)?;
        self.coerce(value, ty)
    }

    fn each(&mut self, all: impl IntoIterator<Item = &'a Syntax>) -> Result<Vec<Expr>> {
        all.into_iter().map(|own| self.expr(own)).collect()
    }

    fn form(&mut self, syntax: &'a Syntax) -> Result<Expr> {
        match syntax {
            Syntax::Identifier(name) => match self.column(None, &name.value) {
                Err(_) if name.quote_style.is_none() && spelled(name) == "user" => {
                    Ok(Expr::text(USER))
                }
                found => found,
            },
            Syntax::CompoundIdentifier(names) => {
                let mut parts = names.iter().rev().map(|name| &*name.value);
                let name = parts.next().unwrap_or_default();
                self.column(parts.next(), name)
            }
            Syntax::Value(literal) => self.literal(&literal.value),
            Syntax::TypedString(ast::TypedString { data_type, value, .. }) => {
                let text = self.literal(&value.value)?;
                self.cast_to_named(text, data_type)
            }
            Syntax::Interval(interval) => self.interval(interval),
            Syntax::Nested(inner) | Syntax::Collate { expr: inner, .. } => self.expr(inner),
            Syntax::Cast { expr, data_type, format: None, .. } => {
                let value = self.expr(expr)?;
                self.cast_to_named(value, data_type)
            }
            Syntax::UnaryOp { op, expr } => {
                let value = self.expr(expr)?;
                self.prefixed(op, value)
            }
            Syntax::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. } => {
                self.chain(syntax)
            }
            Syntax::BinaryOp { left, op, right } => {
                let [left, right] = [self.expr(left)?, self.expr(right)?];
                self.infix(op, left, right)
            }
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Syntax::Function(call) => self.call(call),
            Syntax::Subquery(query) => self.ask(Asks::Value, query, None),
            Syntax::Exists { subquery, negated } => {
                Ok(negated_if(*negated, self.ask(Asks::Exists, subquery, None)?))
            }
            _ => self.predicate(syntax),
        }
    }

    fn predicate(&mut self, syntax: &'a Syntax) -> Result<Expr> {
        let is = |value: Expr, truth| {
            value.compare(Comparison::Equal, &Expr::truth(truth)).or_else(&Expr::truth(false))
        };
        Ok(match syntax {
            Syntax::IsNull(own) | Syntax::IsUnknown(own) => self.expr(own)?.apply(Unary::IsMissing),
            Syntax::IsNotNull(own) | Syntax::IsNotUnknown(own) => self.expr(own)?.is_present(),
            Syntax::IsTrue(own) => is(self.condition(own)?, true),
            Syntax::IsFalse(own) => is(self.condition(own)?, false),
            Syntax::IsNotTrue(own) => is(self.condition(own)?, true).apply(Unary::Not),
            Syntax::IsNotFalse(own) => is(self.condition(own)?, false).apply(Unary::Not),
            Syntax::IsDistinctFrom(left, right) | Syntax::IsNotDistinctFrom(left, right) => {
                let sides = [self.expr(left)?, self.expr(right)?];
                let [left, right] = self.alike(sides)?;
                let both_missing =
                    left.apply(Unary::IsMissing).with(Binary::And, &right.apply(Unary::IsMissing));
                let is_same = left.compare(Comparison::Equal, &right).or_else(&both_missing);
                negated_if(matches!(syntax, Syntax::IsDistinctFrom(..)), is_same)
            }
            Syntax::Between { expr, negated, low, high } => {
                let value = self.expr(expr)?;
                let [low, high] = [self.expr(low)?, self.expr(high)?];
                let above = self.compared(value.clone(), Comparison::AtLeast, low)?;
                negated_if(
                    *negated,
                    above.with(Binary::And, &self.compared(value, Comparison::AtMost, high)?),
                )
            }
            Syntax::In { expr, target, negated, global: false } => {
                let value = self.expr(expr)?;
                let is_in = match target {
                    ast::InTarget::List(items) => {
                        let items = self.each(items)?;
                        self.among(value, items)?
                    }
                    ast::InTarget::Subquery(query) => self.ask(Asks::In, query, Some(value))?,
                    _ => return Err(unsupported("this form of IN")),
                };
                negated_if(*negated, is_in)
            }
            Syntax::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                self.any(left, right)?
            }
            Syntax::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                self.any(left, right)?.apply(Unary::Not)
            }
            Syntax::Like { negated, any: false, expr, pattern, escape_char: None } => {
                let arguments = self.each([&**expr, pattern])?;
                negated_if(*negated, self.scalar_function("like", &arguments)?)
            }
            Syntax::ILike { negated, any: false, expr, pattern, escape_char: None } => {
                let arguments = self.each([&**expr, pattern])?;
                negated_if(*negated, self.scalar_function("ilike", &arguments)?)
            }
            _ => return self.function_with_keywords(syntax),
        })
    }

    /// The functions that SQL spells in ways of their own.
    fn function_with_keywords(&mut self, syntax: &'a Syntax) -> Result<Expr> {
        let no_field = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        let (name, arguments) = match syntax {
            Syntax::Extract { field, expr, .. } => {
                let field = field.to_string().replace('\'', "");
                ("extract", vec![Expr::text(&field), self.expr(expr)?])
            }
            Syntax::AtTimeZone { timestamp, time_zone } => {
                ("timezone", self.each([&**time_zone, timestamp])?)
            }
            Syntax::Ceil { expr, field } if *field == no_field => ("ceil", vec![self.expr(expr)?]),
            Syntax::Floor { expr, field } if *field == no_field => {
                ("floor", vec![self.expr(expr)?])
            }
            Syntax::Position { expr, r#in } => ("strpos", self.each([&**r#in, expr])?),
            Syntax::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                ("substr", self.each([&**expr, from].into_iter().chain(substring_for.as_deref()))?)
            }
            Syntax::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "btrim",
                };
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                (name, self.each([&**expr].into_iter().chain(characters))?)
            }
            Syntax::CompoundFieldAccess { root, access_chain } => match &access_chain[..] {
                [ast::AccessExpr::Subscript(ast::Subscript::Index { index })] => {
                    let arguments =
                        [self.typed(root, Type::List)?, self.typed(index, Type::Whole)?];
                    return Ok(Expr::sqlite(
                        "(CASE WHEN {1} > 0 THEN {0} ->> ({1} - 1) END)",
                        Type::Text,
                        arguments,
                    ));
                }
                _ => return Err(unsupported("this kind of access")),
            },
            Syntax::Rollup(_) | Syntax::Cube(_) | Syntax::GroupingSets(_) => {
                return Err(unsupported("grouping by several sets"));
            }
            Syntax::Array(_) => return Err(unsupported("an array outside of ANY")),
            Syntax::Tuple(_) => return Err(unsupported("a row of several values")),
            Syntax::SimilarTo { .. } => return Err(unsupported("SIMILAR TO")),
            _ => return Err(unsupported("this kind of expression")),
        };
        self.scalar_function(name, &arguments)
    }

    fn literal(&mut self, literal: &ast::Value) -> Result<Expr> {
        match literal {
            ast::Value::Null => Ok(Expr::null(Type::Unknown)),
            ast::Value::Boolean(truth) => Ok(Expr::truth(*truth)),
            ast::Value::Number(digits, _) => match digits.replace('_', "").parse::<i64>() {
                Ok(integer) if i32::try_from(integer).is_ok() => Ok(Expr::integer(integer)),
                Ok(integer) => Ok(Expr::literal(integer, Type::BigInt)),
                Err(_) => self
                    .coerce(Expr::literal(&*digits.replace('_', ""), Type::Unknown), Type::Float),
            },
            ast::Value::Placeholder(name) => {
                let (index, parameter) = self.parameter(name)?;
                self.parameter_value(index, parameter)
            }
            ast::Value::HexStringLiteral(_) => Err(unsupported("a string of bits")),
            text => match text.clone().into_string() {
                Some(text) => Ok(Expr::literal(Value::Text(text), Type::Unknown)),
                None => Err(unsupported("this kind of literal")),
            },
        }
    }

    fn parameter(&self, name: &str) -> Result<(usize, &'a Parameter)> {
        let index =
            name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        index.and_then(|index| Some((index, self.parameters.get(index)?))).ok_or_else(|| {
            Problem::Value
                .fault(format!("{name} has no value"), "pass one for each of $1, $2 and so on")
        })
    }

    fn parameter_value(&mut self, index: usize, parameter: &Parameter) -> Result<Expr> {
        match parameter {
            Parameter::Given(ty, value) => Ok(Expr::literal(value.clone(), *ty)),
            Parameter::Written(ty, text) => self.coerce(Expr::literal(&**text, Type::Unknown), *ty),
            Parameter::Interval(interval) => Ok(casts::interval(*interval)),
            Parameter::Open(ty) => Ok(Expr::new(Kind::Parameter(index), *ty, [])),
            Parameter::List(_) => Err(unsupported("a list outside of ANY")),
        }
    }

    fn interval(&mut self, interval: &'a ast::Interval) -> Result<Expr> {
        let value = self.expr(&interval.value)?;
        let text = match (value.literal_value(), &interval.leading_field, &interval.last_field) {
            (Some(Value::Text(text)), None, None) => text.clone(),
            (Some(Value::Text(amount)), Some(unit), None) => format!("{amount} {unit}"),
            (Some(Value::Integer(amount)), Some(unit), None) => format!("{amount} {unit}"),
            _ => return Err(unsupported("this form of interval")),
        };
        self.coerce(Expr::literal(&*text, Type::Unknown), Type::Interval)
    }

    /// A run of `AND`s or of `OR`s, which may be far longer than expressions may be deep.
    fn chain(&mut self, mut syntax: &'a Syntax) -> Result<Expr> {
        let is_and = matches!(syntax, Syntax::BinaryOp { op: BinaryOperator::And, .. });
        let (operator, how) = if is_and {
            (BinaryOperator::And, Binary::And)
        } else {
            (BinaryOperator::Or, Binary::Or)
        };
        let mut parts = Vec::new();
        while let Syntax::BinaryOp { left, op, right } = syntax
            && *op == operator
        {
            parts.push(&**right);
            syntax = left;
        }
        let parts =
            [syntax].into_iter().chain(parts.into_iter().rev()).map(|part| self.condition(part));
        Ok(Expr::joined(how, &parts.collect::<Result<Vec<_>>>()?))
    }

    fn case(
        &mut self,
        subject: Option<&'a Syntax>,
        branches: &'a [ast::CaseWhen],
        otherwise: Option<&'a Syntax>,
    ) -> Result<Expr> {
        let subject = subject.map(|own| self.expr(own)).transpose()?;
        let mut conditions = Vec::new();
        let mut values = Vec::new();
        for branch in branches {
            let condition = self.expr(&branch.condition)?;
            conditions.push(match &subject {
                Some(subject) => self.compared(subject.clone(), Comparison::Equal, condition)?,
                None => self.coerce(condition, Type::Bool)?,
            });
            values.push(self.expr(&branch.result)?);
        }
        values.push(otherwise.map_or(Ok(Expr::null(Type::Unknown)), |own| self.expr(own))?);
        let mut values = self.unified(values)?;
        let otherwise = values.split_off(conditions.len());
        let ty = otherwise[0].ty;
        let pairs = conditions.into_iter().zip(values).flat_map(<[Expr; 2]>::from);
        Ok(Expr::new(Kind::Choose, ty, Vec::from_iter(pairs.chain(otherwise))))
    }

    fn among(&mut self, value: Expr, items: Vec<Expr>) -> Result<Expr> {
        if items.is_empty() {
            return Ok(Expr::truth(false));
        }
        Ok(Expr::new(Kind::In, Type::Bool, self.unified([vec![value], items].concat())?))
    }

    /// `= ANY`, of a subquery, an array, or an array's text.
    fn any(&mut self, value: &'a Syntax, mut items: &'a Syntax) -> Result<Expr> {
        let value = self.expr(value)?;
        while let Syntax::Nested(inner) | Syntax::Cast { expr: inner, .. } = items {
            items = inner;
        }
        let items = match items {
            Syntax::Subquery(query) => return self.ask(Asks::In, query, Some(value)),
            Syntax::Array(array) => self.each(&array.elem)?,
            Syntax::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. })
                if let (index, Parameter::List(items)) = self.parameter(name)? =>
            {
                items.iter().map(|item| self.parameter_value(index, item)).collect::<Result<_>>()?
            }
            _ => {
                let list = self.expr(items)?;
                let texts = match list.kind() {
                    Kind::Literal(Value::Text(text)) => list_items(text),
                    Kind::Literal(Value::Null) => Some(vec![None]),
                    Kind::Parameter(index) => {
                        self.parameter_types[*index] = Type::List;
                        Some(vec![None])
                    }
                    _ => None,
                };
                let texts = texts.ok_or_else(|| {
                    unsupported("ANY of anything but a subquery or a fixed array")
                })?;
                texts.iter().map(|text| Expr::literal(text.as_deref(), Type::Unknown)).collect()
            }
        };
        self.among(value, items)
    }

    fn ask(&mut self, asks: Asks, query: &'a ast::Query, mut wanted: Option<Expr>) -> Result<Expr> {
        let (id, mut select, mut arguments) = self.subquery(query)?;
        let ty = match &mut select.outputs[..] {
            _ if asks == Asks::Exists => Type::Bool,
            [(_, only)] => match &mut wanted {
                Some(wanted) => {
                    [*wanted, *only] = self.alike([wanted.clone(), only.clone()])?;
                    Type::Bool
                }
                None => super::settled(only.ty),
            },
            _ => {
                return Err(
                    Problem::Type.fault("this subquery must have one column", "select only one")
                );
            }
        };
        arguments.extend(wanted);
        Ok(Expr::new(Kind::Subquery(Subquery { id, asks, select: select.into() }), ty, arguments))
    }
}

pub fn negated_if(is_negated: bool, condition: Expr) -> Expr {
    if is_negated { condition.apply(Unary::Not) } else { condition }
}

/// Fails if the value takes other rows.
pub fn of_one_row(value: Expr, clause: &str) -> Result<Expr> {
    match value
        .find(&|kind| matches!(kind, Kind::Aggregate(_) | Kind::Window(_) | Kind::Fill { .. }))
    {
        Some(inner) => {
            let cause = format!("{clause} cannot hold an aggregate or a window function");
            Err(Problem::Grouping
                .fault(cause, "use HAVING, or a subquery")
                .at(inner.place.or(value.place)))
        }
        None => Ok(value),
    }
}

/// The heading that PostgreSQL gives an output with no name.
pub fn name_of(syntax: &Syntax) -> String {
    match syntax {
        Syntax::Identifier(name) => spelled(name),
        Syntax::CompoundIdentifier(names) => names.last().map(spelled).unwrap_or_default(),
        Syntax::Function(call) => {
            idents(&call.name).last().map(|name| spelled(name)).unwrap_or_default()
        }
        Syntax::Nested(inner) | Syntax::Cast { expr: inner, .. } => name_of(inner),
        Syntax::Extract { .. } => "extract".into(),
        Syntax::AtTimeZone { .. } => "timezone".into(),
        Syntax::Floor { .. } => "floor".into(),
        Syntax::Ceil { .. } => "ceil".into(),
        Syntax::Case { .. } => "case".into(),
        _ => "?column?".into(),
    }
}

/// Of its first word that the parser has placed. The parser's own way recurses through all of it.
fn place_of(mut syntax: &Syntax) -> Option<Place> {
    loop {
        syntax = match syntax {
            Syntax::Identifier(name) => return Place::of(name.span),
            Syntax::CompoundIdentifier(names) => return Place::of(names.first()?.span),
            Syntax::Value(value) | Syntax::TypedString(ast::TypedString { value, .. }) => {
                return Place::of(value.span);
            }
            Syntax::Function(call) => return Place::of(idents(&call.name).first()?.span),
            Syntax::Case { case_token, .. } => return Place::of(case_token.0.span),
            Syntax::Subquery(query) | Syntax::Exists { subquery: query, .. } => {
                return super::select::place_of(&query.body);
            }
            Syntax::Tuple(items) | Syntax::Array(ast::Array { elem: items, .. }) => {
                items.first()?
            }
            Syntax::Rollup(sets) | Syntax::Cube(sets) | Syntax::GroupingSets(sets) => {
                sets.first()?.first()?
            }
            Syntax::BinaryOp { left: first, .. }
            | Syntax::AnyOp { left: first, .. }
            | Syntax::AllOp { left: first, .. }
            | Syntax::Nested(first)
            | Syntax::IsNull(first)
            | Syntax::IsNotNull(first)
            | Syntax::IsDistinctFrom(first, _)
            | Syntax::Interval(ast::Interval { value: first, .. })
            | Syntax::AtTimeZone { timestamp: first, .. }
            | Syntax::CompoundFieldAccess { root: first, .. }
            | Syntax::UnaryOp { expr: first, .. }
            | Syntax::Cast { expr: first, .. }
            | Syntax::Between { expr: first, .. }
            | Syntax::In { expr: first, .. }
            | Syntax::Like { expr: first, .. }
            | Syntax::SimilarTo { expr: first, .. }
            | Syntax::Extract { expr: first, .. }
            | Syntax::Floor { expr: first, .. }
            | Syntax::Ceil { expr: first, .. } => first,
            _ => return None,
        };
    }
}
