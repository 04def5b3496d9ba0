//! The error that reaches users. It crosses the HTTP API and the enclave's sealed channel whole.

mod message;
pub mod setting;
mod warning;

use std::{fmt, io, path::Path};

use serde::{Deserialize, Serialize};

pub use crate::{
    message::Message,
    setting::{Mention, Setting},
    warning::{Doubt, Warning},
};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// Flags or arguments that make no sense.
    Usage,
    /// A file, message or value that cannot be read.
    BadInput,
    /// Input with more than one reading.
    Ambiguous,
    /// Input past a documented limit.
    Limit,
    NotFound,
    AlreadyExists,
    /// Another writer came first.
    Conflict,
    /// A wrong token, passphrase or recovery key.
    Denied,
    /// Written by a later version.
    NewerFormat,
    Io,
    /// Whoever read the output has had enough, as `head` does.
    OutputClosed,
    /// The server or a worker is unreachable, busy or dead.
    Unavailable,
    /// The rows do not support the task.
    NoResult,
    /// The cloud altered or reordered something.
    Tampered,
    /// The cloud left out something that the catalogue commits to.
    Withheld,
    /// The cloud shows an older or forked catalogue.
    Rollback,
    /// Evidence or a certificate that the owner's policy does not accept.
    TrustRefused,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub cause: Message,
    pub hint: Message,
}

impl Code {
    pub fn error(self, cause: impl Into<Message>, hint: impl Into<Message>) -> Error {
        Error { code: self, cause: cause.into(), hint: hint.into() }
    }
}

impl Error {
    /// A failed file operation. `action` is a verb, such as "read".
    pub fn file(action: &str, path: &Path, error: &io::Error) -> Self {
        let (code, hint) = match error.kind() {
            io::ErrorKind::NotFound => (Code::NotFound, "check the path"),
            io::ErrorKind::PermissionDenied => (Code::Io, "check its owner and permissions"),
            io::ErrorKind::StorageFull => (Code::Io, "free some disk space and try again"),
            _ => (Code::Io, "check the path and the disk"),
        };
        code.error(format!("cannot {action} {}: {error}", path.display()), hint)
    }

    /// A failed write of results, to a file or a pipe.
    pub fn output(error: io::Error) -> Self {
        let code =
            if error.kind() == io::ErrorKind::BrokenPipe { Code::OutputClosed } else { Code::Io };
        code.error(format!("cannot write the output: {error}"), "check the disk")
    }

    /// The same error, with `place` in front of its cause.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause.marked()).into(), ..self }
    }

    /// Whether a full or failing disk could be the cause, under either kind of store.
    pub fn is_failure_to_write(&self) -> bool {
        matches!(self.code, Code::Io | Code::Unavailable)
    }

    /// An error that the cloud wrote: it is cut to a sane length and cannot steer a terminal.
    pub fn untrusted(self) -> Self {
        let tame = |text: Message| {
            printable(&text.marked().chars().take(2_000).collect::<String>()).into()
        };
        let code = if self.code == Code::OutputClosed { Code::Io } else { self.code };
        Self { code, cause: tame(self.cause), hint: tame(self.hint) }
    }

    pub fn newer_format(what: &str, version: impl fmt::Display) -> Self {
        Code::NewerFormat.error(
            format!("{what} has format {version}, which this version of priviot does not know"),
            "upgrade priviot; nothing was changed",
        )
    }

    /// `name` is not among `known`. The hint suggests the nearest one, or lists them.
    pub fn unknown_name<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const LISTED_MAX: usize = 20;
        let known: Vec<&str> = known.into_iter().collect();
        let wanted = name_key(name);
        let likeness = |other| strsim::normalized_damerau_levenshtein(&wanted, &name_key(other));
        let nearest = known.iter().map(|k| (likeness(k), k)).max_by(|a, b| a.0.total_cmp(&b.0));
        // A name is only text, even if it holds a setting's marks.
        let list =
            |names: &[&str]| names.join(", ").replace([setting::OPEN, setting::CLOSE], "\u{FFFD}");
        let hint = match nearest {
            Some((score, nearest)) if score >= 0.6 => format!("did you mean {nearest:?}?"),
            Some(_) if known.len() > LISTED_MAX => {
                format!("choose one of: {}, ...", list(&known[..LISTED_MAX]))
            }
            Some(_) => format!("choose one of: {}", list(&known)),
            None => format!("add a {what} first"),
        };
        Code::NotFound.error(format!("there is no {what} named {name:?}"), hint)
    }
}

/// Column names are equal when their keys are: case and surrounding space do not count.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// `name`, with as many underscores after it as it takes to differ from all of `taken`.
pub fn unused_name(name: &str, taken: &[String]) -> String {
    let mut name = name.to_owned();
    while taken.iter().any(|taken| name_key(taken) == name_key(&name)) {
        name.push('_');
    }
    name
}

/// Outside text as a message shows it: quoted, escaped and short.
pub fn shown(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Text for a terminal, with its control characters spelled out.
pub fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_gets_a_suggestion_and_a_stranger_gets_the_list() {
        let hint = |name| Error::unknown_name("column", name, ["Quality", "pH"]).hint;
        assert_eq!(hint("qualtiy"), "did you mean \"Quality\"?");
        assert_eq!(hint("colour"), "choose one of: Quality, pH");
    }

    #[test]
    fn a_name_cannot_pass_for_a_setting() {
        let hint = Error::unknown_name("column", "colour", ["a\u{FDD0}yes\u{FDD1}"]).hint;
        assert_eq!(hint, "choose one of: a\u{FFFD}yes\u{FFFD}");
    }
}
