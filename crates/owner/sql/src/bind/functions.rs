//! Calls of functions, and those that work on any value or on texts.

use priviot_error::Error;
use priviot_learn::expression::{Binary, Comparison};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::{Binder, aggregates, calendar, idents, maths, sensors, spelled, windows};
use crate::{
    Fault, Problem, Type,
    fault::{Result, unsupported},
    tree::{Expr, Kind},
};

const GENERAL: [&str; 8] =
    ["coalesce", "concat", "greatest", "interpolate", "least", "locf", "nullif", "width_bucket"];

/// Each with its arguments' types, its result's, and its spelling in SQLite.
const OF_TEXTS: &[(&str, &[Type], Type, &str)] = {
    use Type::{Bool, Integer, List, Text, Whole};
    &[
        ("lower", &[Text], Text, "lower({0})"),
        ("upper", &[Text], Text, "upper({0})"),
        ("length", &[Text], Integer, "length({0})"),
        ("char_length", &[Text], Integer, "length({0})"),
        ("btrim", &[Text], Text, "trim({0})"),
        ("btrim", &[Text, Text], Text, "trim({0}, {1})"),
        ("ltrim", &[Text], Text, "ltrim({0})"),
        ("ltrim", &[Text, Text], Text, "ltrim({0}, {1})"),
        ("rtrim", &[Text], Text, "rtrim({0})"),
        ("rtrim", &[Text, Text], Text, "rtrim({0}, {1})"),
        ("replace", &[Text, Text, Text], Text, "replace({0}, {1}, {2})"),
        ("strpos", &[Text, Text], Integer, "instr({0}, {1})"),
        ("starts_with", &[Text, Text], Bool, "(instr({0}, {1}) = 1)"),
        ("substr", &[Text, Whole], Text, "substr({0}, max({1}, 1))"),
        (
            "substr",
            &[Text, Whole, Whole],
            Text,
            "substr({0}, max({1}, 1), max({2} + min({1}, 1) - 1, 0))",
        ),
        (
            "left",
            &[Text, Whole],
            Text,
            "substr({0}, 1, max(iif({1} < 0, length({0}) + {1}, {1}), 0))",
        ),
        (
            "right",
            &[Text, Whole],
            Text,
            "substr({0}, 1 + max(iif({1} < 0, -{1}, length({0}) - {1}), 0))",
        ),
        ("split_part", &[Text, Text, Whole], Text, "split_part({0}, {1}, {2})"),
        ("like", &[Text, Text], Bool, "is_like({0}, {1})"),
        ("ilike", &[Text, Text], Bool, "is_like(lower({0}), lower({1}))"),
        ("regexp_like", &[Text, Text], Bool, "matches({0}, {1})"),
        ("regexp_ilike", &[Text, Text], Bool, "matches({0}, '(?i)' || {1})"),
        ("quote_ident", &[Text], Text, "quote_ident({0})"),
        ("parse_ident", &[Text], List, "parse_ident({0})"),
        ("string_to_array", &[Text, Text], List, "string_to_array({0}, {1})"),
        ("array_length", &[List, Whole], Integer, "nullif(json_array_length({0}), 0)"),
        ("array_upper", &[List, Whole], Integer, "nullif(json_array_length({0}), 0)"),
        ("array_lower", &[List, Whole], Integer, "nullif(json_array_length({0}) > 0, 0)"),
    ]
};

/// A call, with its arguments bound.
pub struct Call<'a> {
    pub name: String,
    /// `count(*)` has none.
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    /// `WITHIN GROUP`, or the `ORDER BY` after the arguments.
    pub order: &'a [ast::OrderByExpr],
    pub filter: Option<Expr>,
    pub over: Option<&'a ast::WindowType>,
}

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, syntax: &'a ast::Function) -> Result<Expr> {
        let name = idents(&syntax.name).last().map(|name| spelled(name)).unwrap_or_default();
        let filter =
            syntax.filter.as_ref().map(|own| self.row_condition(own, "FILTER")).transpose()?;
        let order = &syntax.within_group;
        let over = syntax.over.as_ref();
        let mut call =
            Call { name, arguments: Vec::new(), is_distinct: false, order, filter, over };
        match &syntax.args {
            FunctionArguments::List(list) => {
                let is_star =
                    matches!(list.args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]);
                if !(is_star && call.name == "count") {
                    call.arguments = self.argument_list(&list.args)?;
                }
                call.is_distinct =
                    list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
                match &list.clauses[..] {
                    [] => {}
                    [ast::FunctionArgumentClause::OrderBy(order)] if call.order.is_empty() => {
                        call.order = order
                    }
                    _ => return Err(unsupported("this clause among a function's arguments")),
                }
            }
            FunctionArguments::Subquery(_) => {
                return Err(unsupported("a bare subquery as an argument"));
            }
            FunctionArguments::None => {}
        }
        if syntax.null_treatment.is_some() || syntax.parameters != FunctionArguments::None {
            return Err(unsupported("this form of call"));
        }
        if let Some(found) = self.window_function(&call)? {
            return Ok(found);
        }
        if let Some(found) = self.aggregate(&call)? {
            return Ok(found);
        }
        let found = self.scalar_function(&call.name, &call.arguments)?;
        if call.is_distinct
            || call.filter.is_some()
            || call.over.is_some()
            || !call.order.is_empty()
        {
            let cause = format!("{} is no aggregate", call.name);
            return Err(Problem::Type.fault(cause, "leave out DISTINCT, ORDER BY, FILTER and OVER"));
        }
        Ok(found)
    }

    pub(super) fn argument_list(&mut self, arguments: &'a [FunctionArg]) -> Result<Vec<Expr>> {
        let argument = |argument: &'a FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(own)) => self.expr(own),
            FunctionArg::Unnamed(_) => Err(unsupported("* outside of count")),
            _ => Err(unsupported("an argument by name")),
        };
        arguments.iter().map(argument).collect()
    }

    pub(super) fn scalar_function(&mut self, name: &str, arguments: &[Expr]) -> Result<Expr> {
        for family in
            [Self::general, Self::mathematical, Self::of_calendar, Self::of_texts, Self::of_system]
        {
            if let Some(found) = family(self, name, arguments)? {
                return Ok(found);
            }
        }
        Err(unknown_function(name, arguments.len()))
    }

    fn general(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        let mut fold = |operator| {
            let values = self.unified(arguments.into())?;
            Ok(Some(Expr::joined(operator, &values)))
        };
        Ok(Some(match (name, arguments) {
            ("coalesce", [_, ..]) => return fold(Binary::Coalesce),
            ("least", [_, ..]) => return fold(Binary::Least),
            ("greatest", [_, ..]) => return fold(Binary::Greatest),
            ("nullif", [value, other]) => {
                let [value, other] = self.alike([value.clone(), other.clone()])?;
                Expr::choose(
                    &value.compare(Comparison::Equal, &other),
                    &Expr::null(value.ty),
                    &value,
                )
            }
            ("concat", [_, ..]) => arguments.iter().try_fold(Expr::text(""), |start, next| {
                let next = self.cast(next.clone(), Type::Text)?;
                Ok::<_, Fault>(Expr::sqlite("concat({0}, {1})", Type::Text, [start, next]))
            })?,
            ("locf", [value]) => {
                Expr::new(Kind::Fill { is_line: false }, value.ty, [value.clone()])
            }
            ("interpolate", [value]) => {
                Expr::new(Kind::Fill { is_line: true }, Type::Float, [self.float(value)?])
            }
            _ => return Ok(None),
        }))
    }

    fn of_texts(&mut self, name: &str, arguments: &[Expr]) -> Result<Option<Expr>> {
        let found =
            OF_TEXTS.iter().find(|(own, types, ..)| *own == name && types.len() == arguments.len());
        let Some((_, types, result, spelling)) = found else { return Ok(None) };
        let arguments = arguments.iter().zip(*types).map(|(own, ty)| self.coerce(own.clone(), *ty));
        Ok(Some(Expr::sqlite(spelling, *result, arguments.collect::<Result<Vec<_>>>()?)))
    }
}

fn unknown_function(name: &str, arguments: usize) -> Fault {
    let lists = [
        &GENERAL[..],
        &maths::NAMES,
        &calendar::NAMES,
        &aggregates::NAMES,
        &sensors::NAMES,
        &windows::NAMES,
    ];
    let known =
        || lists.into_iter().flatten().copied().chain(OF_TEXTS.iter().map(|(name, ..)| *name));
    if known().any(|known| known == name) {
        let cause = format!("{name} cannot be called so, with {arguments} arguments");
        return Problem::UnknownFunction
            .fault(cause, "`priviot query --help` shows how each function is called");
    }
    Problem::UnknownFunction.of(Error::unknown_name("function", name, known()))
}
