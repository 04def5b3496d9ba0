use priviot_error::Result;

use super::{Decimal, Place};

/// The longer signs first.
const SIGNS: [&str; 15] =
    ["<=", ">=", "==", "!=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ",", ":"];
const KEYWORDS: [&str; 17] = [
    "input", "output", "let", "bool", "to", "step", "if", "then", "else", "and", "or", "not",
    "true", "false", "min", "max", "abs",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A sign or a keyword.
    Fixed(&'static str),
    Name(String),
    Number(Decimal),
    End,
}

/// The last one is [`Token::End`].
pub(super) fn split(text: &str) -> Result<Vec<(Token, Place)>> {
    let mut tokens = Vec::new();
    let mut place = Place { line: 1, column: 1 };
    for (line, number) in text.lines().zip(1..) {
        place = Place { line: number, column: 1 };
        let mut rest = line;
        while let Some(first) = rest.chars().next().filter(|first| *first != '#') {
            let run = |belongs: fn(char) -> bool| {
                &rest[..rest.find(|sign| !belongs(sign)).unwrap_or(rest.len())]
            };
            let (token, written) = if first.is_whitespace() {
                (None, run(char::is_whitespace))
            } else if first.is_ascii_digit() {
                let digits = run(|sign| sign.is_alphanumeric() || sign == '.');
                let number = Decimal::parse(digits).ok_or_else(|| {
                    place.error(
                        "this is not a number",
                        "write up to 18 digits, with a point, as in 12.5",
                    )
                })?;
                (Some(Token::Number(number)), digits)
            } else if first.is_alphabetic() || first == '_' {
                let word = run(|sign| sign.is_alphanumeric() || sign == '_');
                (
                    Some(
                        KEYWORDS
                            .into_iter()
                            .find(|keyword| *keyword == word)
                            .map_or(Token::Name(word.into()), Token::Fixed),
                    ),
                    word,
                )
            } else if first == '"' {
                let (name, _) = rest[1..].split_once('"').ok_or_else(|| {
                    place.error("the quote does not end", "close it on the same line")
                })?;
                (Some(Token::Name(name.into())), &rest[..name.len() + 2])
            } else {
                let sign = SIGNS.into_iter().find(|sign| rest.starts_with(sign));
                sign.map(|sign| (Some(Token::Fixed(sign)), sign)).ok_or_else(|| {
                    place.error(
                        format!("{first:?} means nothing here"),
                        "put a name with such signs in double quotes",
                    )
                })?
            };
            tokens.extend(token.map(|token| (token, place)));
            place.column += written.chars().count();
            rest = &rest[written.len()..];
        }
    }
    tokens.push((Token::End, place));
    Ok(tokens)
}
