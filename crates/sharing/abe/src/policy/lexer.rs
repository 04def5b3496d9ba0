//! Splits a policy or a list of attributes into tokens, and points at a place in it.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use priviot_error::{Code, Error, Result};

const TEXT_BYTES_MAX: usize = 64 << 10;
const NAME_BYTES_MAX: usize = 255;
/// Characters that an error quotes on each side of its place.
const QUOTED_CHARS: usize = 30;
const KEYWORDS: [&str; 4] = ["and", "or", "of", "not"];

/// Longest first, so that `<=` is not read as `<`.
const SYMBOLS: [(&str, Token); 11] = [
    ("<=", Token::Comparison(&[Less, Equal])),
    (">=", Token::Comparison(&[Greater, Equal])),
    ("!=", Token::Comparison(&[Less, Greater])),
    ("==", Token::Comparison(&[Equal])),
    ("=", Token::Comparison(&[Equal])),
    ("<", Token::Comparison(&[Less])),
    (">", Token::Comparison(&[Greater])),
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
    ("@", Token::At),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    Name(String),
    Keyword(&'static str),
    Comparison(&'static [Ordering]),
    Open,
    Close,
    Comma,
    At,
    End,
}

pub struct Tokens<'a> {
    what: &'static str,
    text: &'a str,
    /// Each with its first byte. The last is [`Token::End`].
    tokens: Vec<(usize, Token)>,
    next: usize,
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "_-.:/+".contains(character)
}

fn keyword(word: &str) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Text that reads back as the one name `name`.
pub fn quote(name: &str) -> String {
    if name.chars().all(is_plain) && keyword(name).is_none() {
        name.into()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

impl<'a> Tokens<'a> {
    pub fn new(what: &'static str, text: &'a str) -> Result<Self> {
        if text.len() > TEXT_BYTES_MAX {
            let cause = format!("{what} may have at most {TEXT_BYTES_MAX} bytes");
            return Err(Code::Limit.error(cause, "shorten it"));
        }
        let mut tokens = Self { what, text, tokens: Vec::new(), next: 0 };
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let place = text.len() - rest.len();
            let (token, bytes) = tokens.read(place)?;
            if matches!(&token, Token::Name(name) if !(1..=NAME_BYTES_MAX).contains(&name.len())) {
                let problem = format!("a name has 1 to {NAME_BYTES_MAX} bytes");
                return Err(tokens.error_at(place, &problem, "choose another"));
            }
            tokens.tokens.push((place, token));
            rest = rest[bytes..].trim_start();
        }
        tokens.tokens.push((text.trim_end().len(), Token::End));
        Ok(tokens)
    }

    /// The token at `place`, and its length.
    fn read(&self, place: usize) -> Result<(Token, usize)> {
        let rest = &self.text[place..];
        if let Some((symbol, token)) = SYMBOLS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
            return Ok((token.clone(), symbol.len()));
        }
        if rest.starts_with('"') {
            let mut end = 0;
            // Two quotes in a row stand for one.
            while rest[end..].starts_with('"') {
                let closing = rest[end + 1..].find('"').ok_or_else(|| {
                    self.error_at(place, "this quote is never closed", "add the closing \"")
                })?;
                end += closing + 2;
            }
            return Ok((Token::Name(rest[1..end - 1].replace("\"\"", "\"")), end));
        }
        let word = &rest[..rest.find(|character| !is_plain(character)).unwrap_or(rest.len())];
        if word.is_empty() {
            let hint = "join conditions with `and` and `or`, and put an unusual name in \"quotes\"";
            return Err(self.error_at(place, "this character has no meaning", hint));
        }
        Ok((keyword(word).map_or_else(|| Token::Name(word.into()), Token::Keyword), word.len()))
    }

    pub fn peek(&self) -> &Token {
        &self.tokens[self.next].1
    }

    /// Where the next token starts.
    pub fn place(&self) -> usize {
        self.tokens[self.next].0
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    pub fn skip(&mut self, token: &Token) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn error(&self, problem: &str, hint: &str) -> Error {
        self.error_at(self.place(), problem, hint)
    }

    pub fn error_at(&self, place: usize, problem: &str, hint: &str) -> Error {
        let (before, after) = self.text.split_at(place);
        let column = before.chars().count();
        let cut = |is_cut| if is_cut { "..." } else { "" };
        let shown: String = before.chars().skip(column.saturating_sub(QUOTED_CHARS)).collect();
        let following: String = after.chars().take(QUOTED_CHARS).collect();
        let start = cut(shown.len() < before.len());
        let end = cut(following.len() < after.len());
        let cause = format!(
            "in {}, at character {}, {problem}: `{start}{shown}▶{following}{end}`",
            self.what,
            column + 1
        );
        Code::Usage.error(cause, hint)
    }
}
