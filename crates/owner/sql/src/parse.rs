//! From text to statements, within limits that keep all later work small.

use sqlparser::{
    ast::{self, Set},
    dialect::PostgreSqlDialect,
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Span, Token, TokenWithSpan, Tokenizer},
};

use crate::{
    Fault, Place, Problem,
    fault::{Result, unsupported},
};

const BYTES_MAX: usize = 1 << 20;
/// A chain of them is as deep as it is long.
const OPERATORS_MAX: usize = 10_000;
const NESTING_MAX: usize = 64;

#[derive(Debug)]
pub struct Statement {
    pub command: Command,
    pub(crate) query: Option<Box<ast::Query>>,
    /// The number of the highest `$n` in the text.
    pub parameters: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Select,
    Explain,
    Show(String),
    /// With no value, to its default.
    Set(String, Option<String>),
    Begin,
    Commit,
    Rollback,
    RollbackToSavepoint,
    /// A prepared statement, or all.
    Deallocate(Option<String>),
    /// It has no effect where nothing is written. This is its tag.
    Nothing(&'static str),
}

impl Command {
    pub fn returns_rows(&self) -> bool {
        matches!(self, Self::Select | Self::Explain | Self::Show(_))
    }
}

/// With the number of the highest `$n` in the text.
fn parser(text: &str) -> Result<(Parser<'static>, usize)> {
    if text.len() > BYTES_MAX {
        return Err(too_much(format!("the query has more than {BYTES_MAX} bytes")));
    }
    let dialect = &PostgreSqlDialect {};
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location().map_err(|error| {
        syntax(&error.message).at(Place::of(Span::new(error.location, error.location)))
    })?;
    if tokens.iter().filter(|own| is_operator(&own.token)).count() > OPERATORS_MAX {
        return Err(too_much(format!(
            "the query has more than {OPERATORS_MAX} operators and keywords"
        )));
    }
    let parameters = tokens.iter().filter_map(parameter_number).max().unwrap_or(0).into();
    let parser = Parser::new(dialect).with_recursion_limit(NESTING_MAX);
    Ok((parser.with_tokens_with_locations(tokens), parameters))
}

/// The query for one expression's value in each row of a stream.
pub fn of_each_row(expression: &str, stream: &str) -> Result<Statement> {
    let (mut parser, _) = parser(expression)?;
    let value = parser.parse_expr().and_then(|value| match parser.peek_token() {
        next if next.token == Token::EOF => Ok(value),
        next => parser.expected("the end of the expression", next),
    });
    let value = value.map_err(|error| refusal(error, expression))?;
    let mut statement =
        parse(&format!("SELECT 1 FROM \"{}\"", stream.replace('"', "\"\"")))?.remove(0);
    if let Some(ast::SetExpr::Select(select)) =
        statement.query.as_mut().map(|query| &mut *query.body)
    {
        select.projection = vec![ast::SelectItem::UnnamedExpr(value)];
    }
    Ok(statement)
}

pub fn parse(text: &str) -> Result<Vec<Statement>> {
    let (mut parser, parameters) = parser(text)?;
    let mut statements = Vec::new();
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        let first = parser.peek_token();
        if first.token == Token::EOF {
            return Ok(statements);
        }
        let parsed = parser.parse_statement().and_then(|parsed| match parser.peek_token() {
            next if matches!(next.token, Token::SemiColon | Token::EOF) => Ok(parsed),
            next => parser.expected("the end of the statement", next),
        });
        let (command, query) =
            classify(parsed.map_err(|error| refusal(error, text))?, &first.token)
                .map_err(|fault| fault.at(Place::of(first.span)))?;
        statements.push(Statement { command, query, parameters });
    }
}

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword != Keyword::NoKeyword,
        Token::Whitespace(_) | Token::Comma | Token::LParen | Token::RParen => false,
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => false,
        _ => true,
    }
}

fn parameter_number(token: &TokenWithSpan) -> Option<u16> {
    let Token::Placeholder(name) = &token.token else { return None };
    name.strip_prefix('$')?.parse().ok()
}

fn too_much(cause: String) -> Fault {
    Problem::Limit.fault(cause, "split it into several queries")
}

fn syntax(cause: &str) -> Fault {
    let cause = String::from_iter(cause.chars().take(200)).replacen("Expected:", "expected", 1);
    let hint = "write it as PostgreSQL takes it: text in 'single quotes', and odd names in \"double quotes\"";
    Problem::Syntax.fault(format!("the query cannot be read: {cause}"), hint)
}

/// The parser gives a place only at the end of its message, and none for the end of the text.
fn refusal(error: ParserError, text: &str) -> Fault {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return too_much(format!("the query nests more than {NESTING_MAX} levels deep"));
    };
    let placed = message.rsplit_once(" at Line: ").and_then(|(cause, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        let place = Place {
            line: line.parse().ok().filter(|line| *line > 0)?,
            column: column.parse().ok()?,
        };
        Some((cause, place))
    });
    let lines = text.trim_end().split('\n');
    let column = lines.clone().next_back().map_or(0, |line| line.chars().count()) as u32 + 1;
    let (cause, place) = placed.unwrap_or((&message, Place { line: lines.count() as u32, column }));
    syntax(cause).at(Some(place))
}

fn classify(parsed: ast::Statement, first: &Token) -> Result<(Command, Option<Box<ast::Query>>)> {
    use ast::Statement as Parsed;
    let command = match parsed {
        Parsed::Query(query) => return Ok((Command::Select, Some(query))),
        Parsed::Explain { analyze: false, statement, options: None, format: None, .. } => {
            return match classify(*statement, first)? {
                (Command::Select, query) => Ok((Command::Explain, query)),
                _ => Err(unsupported("EXPLAIN of anything but a query")),
            };
        }
        Parsed::Explain { .. } => return Err(unsupported("EXPLAIN with options")),
        Parsed::ShowVariable { variable } => {
            let words = Vec::from_iter(variable.iter().map(|word| word.value.to_lowercase()));
            Command::Show(match words.join(" ").as_str() {
                "time zone" => "timezone".into(),
                "transaction isolation level" => "transaction_isolation".into(),
                name => name.into(),
            })
        }
        Parsed::Set(Set::SetTimeZone { value, .. }) => {
            Command::Set("timezone".into(), setting(&[value])?)
        }
        Parsed::Set(Set::SingleAssignment { variable, values, .. }) => {
            Command::Set(variable.to_string(), setting(&values)?)
        }
        Parsed::Set(Set::SetTransaction { .. }) => Command::Nothing("SET"),
        Parsed::Reset(ast::ResetStatement { reset: ast::Reset::ConfigurationParameter(name) }) => {
            Command::Set(name.to_string(), None)
        }
        Parsed::Reset(_) | Parsed::Discard { .. } => Command::Set("all".into(), None),
        Parsed::StartTransaction { .. } => Command::Begin,
        Parsed::Commit { .. } => Command::Commit,
        Parsed::Rollback { savepoint: None, .. } => Command::Rollback,
        Parsed::Rollback { .. } => Command::RollbackToSavepoint,
        Parsed::Savepoint { .. } => Command::Nothing("SAVEPOINT"),
        Parsed::ReleaseSavepoint { .. } => Command::Nothing("RELEASE"),
        Parsed::Deallocate { name, .. } => {
            Command::Deallocate(Some(name.value).filter(|name| !name.eq_ignore_ascii_case("all")))
        }
        _ => {
            let verb = first.to_string().to_uppercase();
            let writes =
                ["INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "DROP", "ALTER"];
            return Err(if writes.contains(&&*verb) { refused_write() } else { unsupported(verb) });
        }
    };
    Ok((command, None))
}

pub fn refused_write() -> Fault {
    Problem::Write.fault(
        "a query is read-only",
        "change readings with `priviot import` and `priviot device erase`",
    )
}

/// None for the default.
fn setting(values: &[ast::Expr]) -> Result<Option<String>> {
    let word = |value: &ast::Expr| match value {
        ast::Expr::Identifier(word) => Ok(word.value.clone()),
        ast::Expr::Value(own) => {
            Ok(own.value.clone().into_string().unwrap_or_else(|| own.to_string()))
        }
        _ => Err(unsupported("an expression as a setting")),
    };
    let text = values.iter().map(word).collect::<Result<Vec<_>>>()?.join(", ");
    Ok(Some(text).filter(|text| !["default", "local"].contains(&&*text.to_lowercase())))
}
