//! What `priviot`, `priviot-server` and `priviot-gateway` share, so that they behave alike.

use std::{
    ffi::OsString,
    io::{self, Write},
    time::Duration,
};

use clap::{FromArgMatches, error::ErrorKind};
use priviot_error::{Code, Error, Result, printable};
use serde::Serialize;

/// Parses the arguments, does the work, reports a failure, and returns the exit status.
pub fn run<Flags: FromArgMatches>(
    parser: clap::Command,
    arguments: impl IntoIterator<Item = OsString>,
    work: impl FnOnce(Flags) -> Result<()>,
) -> u8 {
    let matches = parser.try_get_matches_from(arguments);
    match matches.and_then(|matches| Flags::from_arg_matches(&matches)) {
        Ok(flags) => work(flags).map_or_else(fail, |()| 0),
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => {
            let text = error.to_string().replace(
                "For more information, try '--help'.",
                "hint: --help lists the commands and flags",
            );
            note(text.trim_end());
            2
        }
    }
}

fn fail(error: Error) -> u8 {
    if error.code == Code::OutputClosed {
        return 0;
    }
    note(&format!("error: {}\nhint: {}", printable(&error.cause), printable(&error.hint)));
    match error.code {
        Code::Usage => 2,
        Code::TrustRefused => 3,
        _ => 1,
    }
}

/// Prints `value` as JSON, or else what `text` makes of it.
pub fn print<T: Serialize>(json: bool, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
    let text = if json {
        serde_json::to_string_pretty(value).map_err(|error| Error::output(error.into()))?
    } else {
        // Names come from files and devices, and must not steer the terminal.
        Vec::from_iter(text(value).trim_end().split('\n').map(printable)).join("\n")
    };
    writeln!(io::stdout(), "{text}").map_err(Error::output)
}

/// A line on the standard error.
pub fn note(text: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{text}");
}

/// One event on each line of the standard error: `key=value` pairs, or a JSON object.
pub fn start_log(json: bool) {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    if json { log.json().flatten_event(true).init() } else { log.init() }
}

/// Parses a flag's value.
pub fn bytes(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text)
        .ok()
        .filter(|&bytes| bytes > 0)
        .ok_or_else(|| "write a size such as 64MiB or 2GiB".into())
}

/// Parses a flag's value.
pub fn duration(text: &str) -> Result<Duration, String> {
    priviot_text::parse_duration(text)
        .map(|duration| duration.unsigned_abs())
        .map_err(|error| format!("{error}; {}", error.hint))
}
