//! The whole system on loopback, in a temporary folder: a real HTTPS server, an owner's home,
//! sealed readings, and a training.

pub mod fleet;
mod greenhouse;

use std::path::{Path, PathBuf};

use priviot_api::{Feed, Span};
use priviot_error::{Code, Error, Result};
use priviot_frame::{Epoch, Header, Position, Segment};
use priviot_host::{Settings, WorkerCommand};
use priviot_owner::{Access, Home, ImportRequest, Owner, RunOptions, Scope, TrainRequest, Trained};
use priviot_server::{Config, Server};

const STREAM: &str = "readings";
const SAMPLES: usize = 3;

pub struct Demo {
    /// A simulated greenhouse, if there is none.
    pub file: Option<(PathBuf, priviot_table::Options)>,
    /// Its scope is set by the demo, and so is the greenhouse's target if it has none.
    pub train: TrainRequest,
    pub simulator: WorkerCommand,
}

pub struct Shown {
    /// Where the readings came from, in words.
    pub source: String,
    pub server: String,
    /// The first frames that the server holds.
    pub frames: Vec<(Header, Vec<u8>)>,
    pub file_warnings: Vec<String>,
    pub trained: Trained,
}

impl Demo {
    pub fn run(mut self, options: &RunOptions<'_>) -> Result<Shown> {
        let folder = tempfile::tempdir()
            .map_err(|error| Error::file("create a folder in", &std::env::temp_dir(), &error))?;
        let server = Server::start(Config::on_loopback(
            folder.path().join("server"),
            Settings::unlimited(Some(self.simulator)),
        ))?;
        let (mut owner, _) = Owner::init(
            Home::at(folder.path().join("home")),
            Some(server.invite()),
            Access::default(),
        )?;
        let (source, file_warnings) = match self.file {
            Some((path, table)) => import(&mut owner, &path, table, options)?,
            None => (greenhouse::play(&mut owner, STREAM)?, Vec::new()),
        };
        if self.train.target.is_empty() {
            self.train.target = greenhouse::TARGET.into();
        }
        self.train.scope = Scope::of(STREAM);
        let mut trained = owner.train(&self.train, options)?;
        // The folder is about to go.
        trained.model.provenance.receipt = None;
        Ok(Shown {
            source,
            server: server.invite().address.authority.clone(),
            frames: samples(&owner)?,
            file_warnings,
            trained,
        })
    }
}

fn import(
    owner: &mut Owner,
    path: &Path,
    options: priviot_table::Options,
    run: &RunOptions<'_>,
) -> Result<(String, Vec<String>)> {
    let request = ImportRequest {
        stream: STREAM.into(),
        files: vec![path.into()],
        options,
        ..ImportRequest::default()
    };
    let report = owner.import(&request, run.progress)?.remove(0);
    Ok((format!("{} rows of {}, one frame each", report.rows, report.file), report.warnings))
}

/// Asks the server for frames, and does not open them.
fn samples(owner: &Owner) -> Result<Vec<(Header, Vec<u8>)>> {
    let span = |device: priviot_owner::DeviceInfo| Span {
        sender: device.sender_id,
        first: Position::FIRST,
        last: Epoch::FIRST,
    };
    let spans: Vec<_> = owner.devices(Some(STREAM))?.into_iter().take(SAMPLES).map(span).collect();
    let (each, mut frames) = (SAMPLES.div_ceil(spans.len().max(1)), Vec::new());
    owner.cloud().read(&Feed { cursor: u64::MAX, spans }, &mut |mut chunk| {
        while !chunk.is_empty() {
            let segment = Segment::take(&mut chunk)
                .map_err(|error| Code::Tampered.error(error.to_string(), "try again"))?;
            let sender = segment.sender();
            frames.extend(
                segment.records().take(each).map(|record| {
                    (Header { sender, position: record.position }, record.body.into())
                }),
            );
        }
        Ok(())
    })?;
    frames.truncate(SAMPLES);
    Ok(frames)
}
