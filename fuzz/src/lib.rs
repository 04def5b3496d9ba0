//! Every parser, with seeds and with what usually follows a successful parse. A target is named
//! GROUP/NAME. Where several parsers share a name, an input's first byte picks one.
//! `fuzz/README.md` says how to run them.

mod agent;
mod attestation;
mod catalogue;
mod circuits;
mod dashboard;
mod gateway;
mod mutate;
mod owner;
mod scheduler;
mod server;
mod shards;
mod sharing;
mod tables;
mod worker;

use std::{fs, panic, path::Path, sync::Mutex};

pub use mutate::mutate_text;

const SEED_BYTES_MAX: usize = 64 << 10;

/// Its file and line, and its whole report.
static LAST_PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

pub struct Target(Vec<Parser>);

/// Gives `None` if the input is refused.
type Run = dyn Fn(&[u8]) -> Option<()>;

struct Parser {
    name: &'static str,
    seeds: Vec<Vec<u8>>,
    run: Box<Run>,
}

impl Target {
    /// Keeps its files in the current folder.
    pub fn start(target: &str) -> Self {
        let (group, name) = target.split_once('/').unwrap_or_default();
        let mut parsers = match group {
            "attestation" => attestation::parsers(),
            "circuits" => circuits::parsers(),
            "gateway" => gateway::parsers(),
            "owner" if name == "catalogue" => vec![catalogue::parser_of_changes()],
            "owner" if name == "dashboard" => vec![dashboard::parser_of_forms()],
            "owner" => owner::parsers(),
            "server" => server::parsers(),
            "sharing" => sharing::parsers(),
            "tables" => tables::parsers(),
            "worker" => worker::parsers(),
            _ => Vec::new(),
        };
        parsers.retain(|parser| parser.name == name);
        assert!(!parsers.is_empty(), "no target is named {target:?}");
        Self(parsers)
    }

    /// Writes the seeds, and from then on keeps panics for [`Self::run`] to report.
    ///
    /// # Panics
    /// If a parser refuses all its seeds, since then the fuzzer would not get far into it.
    pub fn prepare(&self) {
        for (choice, Parser { name, seeds, run }) in (0..).zip(&self.0) {
            let accepted = seeds.iter().filter_map(|seed| run(seed)).count();
            eprintln!("{name}: {accepted} of {} seeds are accepted", seeds.len());
            assert!(accepted > 0);
            for (number, seed) in seeds.iter().enumerate() {
                write(&format!("corpus/{choice}-{name}-{number}"), [&[choice], &seed[..]].concat());
            }
        }
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().unwrap();
            let file = place.file().rsplit('/').next().unwrap();
            *LAST_PANIC.lock().unwrap() = (format!("{file}-{}", place.line()), panic.to_string());
        }));
    }

    /// A panic does not end the run. The first input to reach its line is saved as `panic-*`.
    pub fn run(&self, input: &[u8]) {
        let Some((choice, rest)) = input.split_first() else { return };
        let Parser { name, run, .. } = &self.0[usize::from(*choice) % self.0.len()];
        if panic::catch_unwind(panic::AssertUnwindSafe(|| run(rest))).is_err() {
            let (place, report) = &*LAST_PANIC.lock().unwrap();
            let file = format!("panic-{name}-{place}");
            if !Path::new(&file).exists() {
                eprintln!("{file}: {report}");
                write(&file, input);
            }
        }
    }
}

fn parser(
    name: &'static str,
    seeds: impl IntoIterator<Item = impl AsRef<[u8]>>,
    run: impl Fn(&[u8]) -> Option<()> + 'static,
) -> Parser {
    let seeds = seeds.into_iter().map(|seed| seed.as_ref().into()).collect();
    Parser { name, seeds, run: Box::new(run) }
}

fn text_parser(
    name: &'static str,
    seeds: impl IntoIterator<Item = impl AsRef<[u8]>>,
    run: impl Fn(&str) -> Option<()> + 'static,
) -> Parser {
    parser(name, seeds, move |input| run(&String::from_utf8_lossy(input)))
}

/// Two inputs in one, apart at the first zero byte.
fn split(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn join(text: impl AsRef<[u8]>, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [text.as_ref(), &[0], rest.as_ref()].concat()
}

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap()
}

fn write(name: &str, content: impl AsRef<[u8]>) -> &Path {
    // Truncating a file would have some file systems flush it.
    drop(fs::remove_file(name));
    fs::write(name, content).unwrap();
    Path::new(name)
}

/// An empty folder.
fn folder(name: &str) -> &Path {
    drop(fs::remove_dir_all(name));
    fs::create_dir_all(name).unwrap();
    Path::new(name)
}

/// The small files below a folder of the reference data whose names have `part`, if it is there.
fn references(folder: &str, part: &str) -> Vec<Vec<u8>> {
    let mut paths = vec![priviot_testdata::data_folder().join(folder)];
    let mut files = Vec::new();
    while let Some(path) = paths.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.file_name().unwrap().to_string_lossy().contains(part)
            && path.extension().is_none_or(|extension| extension != "md")
        {
            files.extend(fs::read(path).ok().filter(|file| file.len() <= SEED_BYTES_MAX));
        }
    }
    files
}
