//! Errors that know their place in the statement.

use priviot_error::{Code, Error, Message};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Fault {
    pub error: Box<Error>,
    pub problem: Problem,
    pub place: Option<Place>,
}

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub line: u32,
    pub column: u32,
}

/// The kinds of error that a client of PostgreSQL tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Syntax,
    Unsupported,
    Write,
    UnknownTable,
    UnknownColumn,
    UnknownFunction,
    Type,
    Grouping,
    Value,
    Limit,
    /// The error's code tells more.
    Other,
}

impl Problem {
    pub(crate) fn fault(self, cause: impl Into<Message>, hint: impl Into<Message>) -> Fault {
        let code = if self == Self::Limit { Code::Limit } else { Code::Usage };
        self.of(code.error(cause, hint))
    }

    pub(crate) fn of(self, error: Error) -> Fault {
        Fault { error: error.into(), problem: self, place: None }
    }
}

pub fn unsupported(what: impl std::fmt::Display) -> Fault {
    let hint = "`priviot query --help` lists what a query can hold";
    Problem::Unsupported.fault(format!("{what} is not supported"), hint)
}

impl Fault {
    /// Unless it has a more exact place already.
    pub(crate) fn at(self, place: Option<Place>) -> Self {
        Self { place: self.place.or(place), ..self }
    }
}

impl Place {
    /// None for what the parser did not place.
    pub(crate) fn of(span: sqlparser::tokenizer::Span) -> Option<Self> {
        let [line, column] = [span.start.line, span.start.column].map(|count| count as u32);
        (line > 0).then_some(Self { line, column })
    }

    /// Which character of the text it is, from 1.
    pub fn in_text(self, text: &str) -> usize {
        let earlier = text.split_inclusive('\n').take(self.line as usize - 1);
        earlier.map(|line| line.chars().count()).sum::<usize>() + self.column as usize
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        if error.code == Code::Limit { Problem::Limit } else { Problem::Other }.of(error)
    }
}

impl From<Fault> for Error {
    fn from(Fault { error, place, .. }: Fault) -> Self {
        match place {
            Some(Place { line, column }) => error.within(format!("line {line}, column {column}")),
            None => *error,
        }
    }
}
