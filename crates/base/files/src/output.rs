//! Output replaces older output, but never what exists nowhere else.

use std::{fs::File, io::Read, path::Path, sync::LazyLock};

use priviot_error::{Code, Result};
use regex_lite::Regex;
use zeroize::Zeroizing;

use crate::{Draft, folder_of};

/// Each kind of file shows what it is within so many bytes.
const HEAD_BYTES: usize = 4 << 10;

/// What a file is, and a pattern that its start matches.
const IRREPLACEABLE: [(&str, &str); 7] = [
    ("a database or a backup", r"\ASQLite format 3\x00"),
    ("a gateway's spool", r"\Aprvs"),
    ("a recovery key", r"(?i)priviotrecovery1"),
    ("a token", r"priviot://[0-9a-f]{64}|\Apriviot-invite-"),
    ("a private key", r"PRIVATE KEY-----"),
    ("a key", r#""(root_key|chain_key|seed)":\s*"[0-9a-f]{32}"#),
    ("a key", r#"\A\{\s*"format":\s*\d+,\s*"kind":\s*"[a-z ]*(key|secret|session)"#),
];

static PATTERNS: LazyLock<[Regex; IRREPLACEABLE.len()]> = LazyLock::new(|| {
    IRREPLACEABLE.map(|(_, pattern)| Regex::new(pattern).expect("the patterns are sound"))
});

/// Fails if the path lies in a home, or names a file that holds a key or a store.
pub fn check_output(path: &Path) -> Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let refuse = |reason: String| {
        let cause = format!("{} {reason}, so it is not written", path.display());
        Err(Code::AlreadyExists.error(cause, "choose another path for the output"))
    };
    if let Ok(folder) = folder_of(&real).canonicalize()
        && let Some(home) = folder.ancestors().take(2).find(|folder| is_home(folder))
    {
        return refuse(format!("lies in the home {}", home.display()));
    }
    content(&real).map_or(Ok(()), |content| refuse(format!("holds {content}")))
}

/// Writes to a path that a user chose.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    Draft::output(path)?.with(bytes)?.replace()
}

fn is_home(folder: &Path) -> bool {
    content(&folder.join("home.json")).is_some()
}

/// None for a file that output may replace.
fn content(path: &Path) -> Option<&'static str> {
    if !path.is_file() {
        return None;
    }
    let mut head = Zeroizing::new(Vec::with_capacity(HEAD_BYTES));
    File::open(path).ok()?.take(HEAD_BYTES as u64).read_to_end(&mut head).ok()?;
    if is_storage_image(&head) {
        return Some("a device's key");
    }
    let text = Zeroizing::new(String::from_utf8_lossy(&head).into_owned());
    let found = PATTERNS.iter().position(|pattern| pattern.is_match(&text))?;
    Some(IRREPLACEABLE[found].0)
}

/// An image has no magic number. Its first slot starts with the format, a cipher and a tag length.
fn is_storage_image(head: &[u8]) -> bool {
    matches!(head, [1, 1..=13, 4..=16, ..])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn output_replaces_output_but_no_key_and_nothing_in_a_home() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let key = format!(r#"{{"format": 1, "seed": "{}"}}"#, "ab".repeat(32));
        for replaceable in ["", "seed,x\nwheat,1\n", r#"{"seed": "wheat"}"#] {
            fs::write(&file, replaceable).unwrap();
            write_output(&file, b"rows").unwrap();
        }
        for kept in [
            &key,
            &key.replace("seed", "chain_key"),
            "PRIVIOTRECOVERY1QQQ",
            "SQLite format 3\0",
            "\x01\x01\x10",
        ] {
            fs::write(&file, kept).unwrap();
            assert!(write_output(&file, b"rows").is_err(), "{kept}");
            assert_eq!(fs::read_to_string(&file).unwrap(), kept);
        }

        let home = folder.path().join("home");
        fs::create_dir_all(home.join("jobs")).unwrap();
        fs::write(home.join("home.json"), key).unwrap();
        fs::write(home.join("stored-inputs"), "sealed").unwrap();
        std::os::unix::fs::symlink(home.join("stored-inputs"), folder.path().join("link")).unwrap();
        for path in ["home/store.sqlite-wal", "home/jobs/new", "home/jobs/../home.json", "link"] {
            let refusal = check_output(&folder.path().join(path)).unwrap_err();
            assert!(refusal.cause.contains("lies in the home"), "{path}");
        }
    }
}
