//! The language of `--where`: comparisons joined by `and`, `or`, `not` and parentheses.

use priviot_engine::Selection;
use priviot_error::{Code, Error, Result, setting::WHERE};
use priviot_learn::{Column, ColumnKind, Comparison, Condition};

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
    find: &'a dyn Fn(&str) -> Result<Column>,
    terms: Terms<'a>,
    /// Columns that the filter reads are added here.
    selections: &'a mut Vec<Selection>,
}

pub fn parse(
    text: &str,
    find: &dyn Fn(&str) -> Result<Column>,
    terms: Terms<'_>,
    selections: &mut Vec<Selection>,
) -> Result<Condition> {
    if text.chars().count() > CHARACTERS_MAX {
        return Err(Code::Limit
            .error(format!("{WHERE} has more than {CHARACTERS_MAX} characters"), "shorten it"));
    }
    let mut parser = Parser { text, rest: text.trim(), find, terms, selections };
    let condition = parser.alternatives(false, 0)?;
    if parser.rest.is_empty() {
        Ok(condition)
    } else {
        Err(parser.expected("`and`, `or` or the end"))
    }
}

/// By De Morgan's laws, a negated "all" is an "any" of negated parts.
fn join(mut parts: Vec<Condition>, all: bool) -> Condition {
    match parts.len() {
        1 => parts.remove(0),
        _ if all => Condition::All(parts),
        _ => Condition::Any(parts),
    }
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

    fn alternatives(&mut self, negated: bool, depth: usize) -> Result<Condition> {
        let mut alternatives = Vec::new();
        loop {
            let mut all = vec![self.single(negated, depth)?];
            while self.keyword("and") {
                all.push(self.single(negated, depth)?);
            }
            alternatives.push(join(all, !negated));
            if !self.keyword("or") {
                return Ok(join(alternatives, negated));
            }
        }
    }

    fn single(&mut self, mut negated: bool, depth: usize) -> Result<Condition> {
        while self.keyword("not") {
            negated = !negated;
        }
        if self.symbol("(") {
            if depth == DEPTH_MAX {
                return Err(Code::Limit.error(
                    format!("{WHERE} nests more than {DEPTH_MAX} parentheses"),
                    "simplify it",
                ));
            }
            let inner = self.alternatives(negated, depth + 1)?;
            return if self.symbol(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let column = (self.find)(self.phrase("a field")?)?;
        if self.keyword("is") {
            let present = self.keyword("not") != negated;
            if !self.keyword("missing") && !self.keyword("null") {
                return Err(self.expected("`missing`"));
            }
            return Ok(Condition::Present { column: self.select(&column, None), present });
        }
        if let Some((_, comparison)) =
            COMPARISONS.into_iter().find(|(symbol, _)| self.symbol(symbol))
        {
            return self.compare(&column, if negated { comparison.opposite() } else { comparison });
        }
        negated ^= self.keyword("not");
        if !self.keyword("in") || !self.symbol("(") {
            return Err(self.expected("a comparison, `is missing` or `in (...)`"));
        }
        let comparison = if negated { Comparison::Unequal } else { Comparison::Equal };
        let mut listed = vec![self.compare(&column, comparison)?];
        while self.symbol(",") {
            listed.push(self.compare(&column, comparison)?);
        }
        if self.symbol(")") { Ok(join(listed, negated)) } else { Err(self.expected("`)`")) }
    }

    fn compare(&mut self, column: &Column, comparison: Comparison) -> Result<Condition> {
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
        Ok(Condition::Compare { column: self.select(column, equals), comparison, value })
    }

    fn select(&mut self, column: &Column, equals: Option<String>) -> usize {
        let same = |selection: &Selection| {
            selection.column.name == column.name
                && selection.column.unit == column.unit
                && selection.equals == equals
        };
        self.selections.iter().position(same).unwrap_or_else(|| {
            self.selections.push(Selection { equals, ..Selection::of(column.clone()) });
            self.selections.len() - 1
        })
    }
}
