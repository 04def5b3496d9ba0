//! ```text
//! policy     = all { "or" all }
//! all        = term { "and" term }
//! term       = "(" policy ")" | COUNT "of" "(" policy { "," policy } ")"
//!            | "@" NAME | NAME [ COMPARISON NUMBER ]
//! attributes = NAME [ "=" NUMBER ] { "," NAME [ "=" NUMBER ] }
//! ```

use std::cmp::Ordering::Equal;

use priviot_error::Result;

use super::{
    Attributes, Condition,
    lexer::{Token, Tokens},
};

const DEPTH_MAX: usize = 32;
const POLICY_HINT: &str = "write it like `(agronomist and site:north) or 2 of (a, b, level >= 3)`";
const LIST_HINT: &str = "write them like `agronomist, site:north, level=3`";

pub fn policy(text: &str) -> Result<Condition> {
    let mut tokens = Tokens::new("the policy", text)?;
    let root = any(&mut tokens, 0)?;
    match tokens.peek() {
        Token::End => Ok(root),
        Token::Close => Err(tokens.error("this parenthesis closes nothing", "remove it")),
        _ => Err(tokens.error("`and` or `or` is missing", POLICY_HINT)),
    }
}

pub fn attributes(text: &str) -> Result<Attributes> {
    let mut tokens = Tokens::new("the attributes", text)?;
    let mut attributes = Attributes::default();
    loop {
        let place = tokens.place();
        let name = name(&mut tokens, LIST_HINT)?;
        if tokens.skip(&Token::Comparison(&[Equal])) {
            let value = number(&mut tokens)?;
            if attributes.numbers.insert(name, value).is_some_and(|earlier| earlier != value) {
                return Err(tokens.error_at(place, "this gets a second value", "keep one"));
            }
        } else {
            attributes.names.insert(name);
        }
        if tokens.skip(&Token::End) {
            return Ok(attributes);
        }
        if !tokens.skip(&Token::Comma) {
            return Err(tokens.error("a comma is missing", LIST_HINT));
        }
    }
}

fn any(tokens: &mut Tokens<'_>, depth: usize) -> Result<Condition> {
    let all = |tokens: &mut Tokens<'_>| {
        let terms = list(tokens, &Token::Keyword("and"), |tokens| term(tokens, depth))?;
        Ok(gate(terms.len(), terms))
    };
    list(tokens, &Token::Keyword("or"), all).map(|parts| gate(1, parts))
}

fn list(
    tokens: &mut Tokens<'_>,
    separator: &Token,
    item: impl Fn(&mut Tokens<'_>) -> Result<Condition>,
) -> Result<Vec<Condition>> {
    let mut items = vec![item(tokens)?];
    while tokens.skip(separator) {
        items.push(item(tokens)?);
    }
    Ok(items)
}

fn gate(count: usize, mut parts: Vec<Condition>) -> Condition {
    if parts.len() == 1 { parts.remove(0) } else { Condition::AtLeast(count, parts) }
}

fn term(tokens: &mut Tokens<'_>, depth: usize) -> Result<Condition> {
    let place = tokens.place();
    if *tokens.peek() == Token::Open {
        return enclosed(tokens, depth, |tokens| any(tokens, depth + 1));
    }
    if *tokens.peek() == Token::Keyword("not") {
        let hint = "a holder can always hide an attribute; name those who may read instead";
        return Err(tokens.error("a policy cannot say `not`", hint));
    }
    if tokens.skip(&Token::At) {
        return name(tokens, POLICY_HINT).map(Condition::Holder);
    }
    let name = name(tokens, POLICY_HINT)?;
    if let Token::Comparison(orders) = *tokens.peek() {
        tokens.advance();
        return Ok(Condition::Compare(name, orders, number(tokens)?));
    }
    if !tokens.skip(&Token::Keyword("of")) {
        return Ok(Condition::Has(name));
    }
    let parts = enclosed(tokens, depth, |tokens| {
        list(tokens, &Token::Comma, |tokens| any(tokens, depth + 1))
    })?;
    match name.parse().ok().filter(|count| (1..=parts.len()).contains(count)) {
        Some(count) => Ok(gate(count, parts)),
        None => {
            let problem = format!("the count must lie between 1 and {}", parts.len());
            Err(tokens.error_at(place, &problem, "write it like `2 of (a, b, c)`"))
        }
    }
}

fn enclosed<T>(
    tokens: &mut Tokens<'_>,
    depth: usize,
    inside: impl FnOnce(&mut Tokens<'_>) -> Result<T>,
) -> Result<T> {
    let place = tokens.place();
    if depth == DEPTH_MAX {
        let problem = format!("parentheses nest deeper than {DEPTH_MAX}");
        return Err(tokens.error(&problem, "flatten the policy"));
    }
    if !tokens.skip(&Token::Open) {
        return Err(tokens.error("an opening parenthesis is missing", POLICY_HINT));
    }
    let found = inside(tokens)?;
    if *tokens.peek() == Token::End {
        return Err(tokens.error_at(place, "this parenthesis is never closed", "add a `)`"));
    }
    if !tokens.skip(&Token::Close) {
        return Err(tokens.error("`and`, `or` or `)` is missing", POLICY_HINT));
    }
    Ok(found)
}

fn name(tokens: &mut Tokens<'_>, hint: &str) -> Result<String> {
    let Token::Name(name) = tokens.peek().clone() else {
        return Err(tokens.error("a name is missing", hint));
    };
    tokens.advance();
    Ok(name)
}

fn number(tokens: &mut Tokens<'_>) -> Result<i64> {
    let parsed = if let Token::Name(word) = tokens.peek() { word.parse().ok() } else { None };
    let number = parsed.ok_or_else(|| {
        let hint = "only whole numbers of 64 bits compare; write a word as in `site:north`, \
                    and a date as in `until >= 20271231`";
        tokens.error("a whole number is missing", hint)
    })?;
    tokens.advance();
    Ok(number)
}
