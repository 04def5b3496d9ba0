//! The language of `--where`: comparisons joined by `and`, `or`, `not` and parentheses.

use priviot_error::{Code, Error, Result, setting::WHERE};
use priviot_learn::{
    Column, ColumnKind,
    expression::{Binary, Comparison, Operand, Program, STEPS_MAX, Step, Unary},
};

use crate::{Query, Selected};

const NO_LEVEL: f64 = -1.0;
const CHARACTERS_MAX: usize = 10_000;
const DEPTH_MAX: usize = 20;
/// Longer spellings come before their prefixes.
const COMPARISONS: [(&str, Comparison); 8] = [
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("!=", Comparison::Unequal),
    ("<>", Comparison::Unequal),
    ("==", Comparison::Equal),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];
const KEYWORDS: [&str; 5] = ["and", "or", "not", "is", "in"];

/// How a filter's times and levels are understood.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub timezone: Option<&'a str>,
    /// Several owners apply the filter, so it may name a level that only others have.
    pub is_shared: bool,
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    query: &'a Query<'a>,
    terms: Terms<'a>,
    selected: &'a mut Selected,
    program: &'a mut Program,
}

/// Adds the condition to `program`, and the columns that it reads to `selected`.
pub fn parse(
    text: &str,
    query: &Query<'_>,
    terms: Terms<'_>,
    selected: &mut Selected,
    program: &mut Program,
) -> Result<()> {
    if text.chars().count() > CHARACTERS_MAX {
        return Err(Code::Limit
            .error(format!("{WHERE} has more than {CHARACTERS_MAX} characters"), "shorten it"));
    }
    let mut parser = Parser { text, rest: text.trim(), query, terms, selected, program };
    let condition = parser.alternatives(0)?;
    if !parser.rest.is_empty() {
        return Err(parser.expected("`and`, `or` or the end"));
    }
    program.conditions.push(condition);
    if program.steps.len() > STEPS_MAX {
        let cause = format!("the conditions of {WHERE} take more than {STEPS_MAX} steps");
        return Err(Code::Limit.error(cause, "shorten them"));
    }
    Ok(())
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let place = self.text[..self.text.trim_end().len() - self.rest.len()].chars().count() + 1;
        Code::Usage.error(
            format!("{WHERE} needs {what} at character {place} of {:?}", self.text),
            "write it like: temperature > 20 and (site = north or 'fan speed' is missing)",
        )
    }

    fn symbol(&mut self, symbol: &str) -> bool {
        self.rest.strip_prefix(symbol).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn peek_word(&self) -> &'a str {
        &self.rest[..self
            .rest
            .find(|c: char| c.is_whitespace() || "<>=!(),".contains(c))
            .unwrap_or(self.rest.len())]
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.peek_word().eq_ignore_ascii_case(keyword) && self.symbol(self.peek_word())
    }

    /// A name or a value: quoted, or bare words up to a keyword or a symbol.
    fn phrase(&mut self, what: &str) -> Result<&'a str> {
        let start = self.rest;
        if let Some(quote) = start.chars().next().filter(|first| "'\"`".contains(*first)) {
            let (phrase, rest) = start[1..]
                .split_once(quote)
                .ok_or_else(|| self.expected("a closing quote for the one"))?;
            self.rest = rest.trim_start();
            return Ok(phrase);
        }
        while !self.peek_word().is_empty()
            && !KEYWORDS.iter().any(|keyword| self.peek_word().eq_ignore_ascii_case(keyword))
        {
            self.symbol(self.peek_word());
        }
        Some(start[..start.len() - self.rest.len()].trim_end())
            .filter(|phrase| !phrase.is_empty())
            .ok_or_else(|| self.expected(what))
    }

    fn join(&mut self, how: Binary, left: Operand, right: Operand) -> Operand {
        self.program.push(Step::Binary(how, left, right))
    }

    fn negated_if(&mut self, is_negated: bool, condition: Operand) -> Operand {
        if is_negated { self.program.push(Step::Unary(Unary::Not, condition)) } else { condition }
    }

    fn alternatives(&mut self, depth: usize) -> Result<Operand> {
        let mut any = self.conjunction(depth)?;
        while self.keyword("or") {
            let next = self.conjunction(depth)?;
            any = self.join(Binary::Or, any, next);
        }
        Ok(any)
    }

    fn conjunction(&mut self, depth: usize) -> Result<Operand> {
        let mut all = self.negation(depth)?;
        while self.keyword("and") {
            let next = self.negation(depth)?;
            all = self.join(Binary::And, all, next);
        }
        Ok(all)
    }

    fn negation(&mut self, depth: usize) -> Result<Operand> {
        let mut is_negated = false;
        while self.keyword("not") {
            is_negated = !is_negated;
        }
        let condition = self.single(depth)?;
        Ok(self.negated_if(is_negated, condition))
    }

    fn single(&mut self, depth: usize) -> Result<Operand> {
        if self.symbol("(") {
            if depth == DEPTH_MAX {
                return Err(Code::Limit.error(
                    format!("{WHERE} nests more than {DEPTH_MAX} parentheses"),
                    "simplify it",
                ));
            }
            let inner = self.alternatives(depth + 1)?;
            return if self.symbol(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let column = self.query.column(self.phrase("a field")?)?;
        if self.keyword("is") {
            let is_negated = self.keyword("not");
            if !self.keyword("missing") && !self.keyword("null") {
                return Err(self.expected("`missing`"));
            }
            let value = self.program.push(self.selected.read(self.query, column, None));
            let is_missing = self.program.push(Step::Unary(Unary::IsMissing, value));
            return Ok(self.negated_if(is_negated, is_missing));
        }
        if let Some((_, comparison)) =
            COMPARISONS.into_iter().find(|(symbol, _)| self.symbol(symbol))
        {
            return self.compare(column, comparison);
        }
        let is_negated = self.keyword("not");
        if !self.keyword("in") || !self.symbol("(") {
            return Err(self.expected("a comparison, `is missing` or `in (...)`"));
        }
        let mut any = self.compare(column, Comparison::Equal)?;
        while self.symbol(",") {
            let next = self.compare(column, Comparison::Equal)?;
            any = self.join(Binary::Or, any, next);
        }
        if self.symbol(")") {
            Ok(self.negated_if(is_negated, any))
        } else {
            Err(self.expected("`)`"))
        }
    }

    fn compare(&mut self, column: &Column, comparison: Comparison) -> Result<Operand> {
        let name = &column.name;
        let text = self.phrase("a value")?;
        let mut equals = None;
        let misfit = |kind: &str, hint: &str| {
            Code::Usage
                .error(format!("{WHERE} compares {name:?}, which is {kind}, with {text:?}"), hint)
        };
        let value = match &column.kind {
            ColumnKind::Number => (text.parse().ok().filter(|number: &f64| number.is_finite()))
                .ok_or_else(|| misfit("a number", "write the number with a decimal point"))?,
            ColumnKind::Bool => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => 1.0,
                "false" | "no" | "off" | "0" => 0.0,
                _ => return Err(misfit("true or false", "write true or false")),
            },
            ColumnKind::Time => {
                priviot_table::parse_time(text, self.terms.timezone)?.as_microsecond() as f64 / 1e6
            }
            _ if !matches!(comparison, Comparison::Equal | Comparison::Unequal) => {
                return Err(misfit("a label", "labels have no order; use =, != or in"));
            }
            ColumnKind::Category(levels) => match levels.iter().position(|level| level == text) {
                Some(index) => index as f64,
                None if self.terms.is_shared => NO_LEVEL,
                None => {
                    return Err(Error::unknown_name(
                        &format!("level of {name:?}"),
                        text,
                        levels.iter().map(String::as_str),
                    ));
                }
            },
            ColumnKind::Text => {
                equals = Some(text.to_owned());
                1.0
            }
        };
        let read = self.program.push(self.selected.read(self.query, column, equals));
        Ok(self.program.compare(read, comparison, value))
    }
}
