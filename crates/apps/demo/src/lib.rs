//! The whole system on loopback, in a temporary folder: a real HTTPS server, an owner's home,
//! sealed readings, and a training.

pub mod fleet;
mod greenhouse;

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use priviot_error::{Error, Result, Warning};
use priviot_frame::Header;
use priviot_host::{Settings, WorkerCommand};
use priviot_owner::{Access, Home, ImportRequest, Owner, RunOptions, Scope, TrainRequest, Trained};
use priviot_server::{Config, Server};

use crate::greenhouse::Greenhouse;

const LIVE_INTERVAL: Duration = Duration::from_secs(5);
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
    pub trained: Trained,
}

/// A server and an owner's home, which are gone when this is dropped.
pub struct Stage {
    /// Dropping it stops the greenhouse.
    _playing: Option<mpsc::Sender<()>>,
    server: Server,
    pub folder: tempfile::TempDir,
}

impl Stage {
    fn new(simulator: WorkerCommand) -> Result<(Self, Owner)> {
        let folder = tempfile::tempdir()
            .map_err(|error| Error::file("create a folder in", &std::env::temp_dir(), &error))?;
        let server = Server::start(Config::on_loopback(
            folder.path().join("server"),
            Settings::unlimited(Some(simulator)),
        ))?;
        let (owner, _) = Owner::init(
            Home::at(folder.path().join("home")),
            Some(server.invite()),
            Access::default(),
        )?;
        Ok((Self { _playing: None, server, folder }, owner))
    }
}

impl Demo {
    /// Leaves the file's rows in a home, or a greenhouse that goes on sending.
    pub fn stage(self, options: &RunOptions<'_>) -> Result<(Stage, Owner)> {
        let (mut stage, mut owner) = Stage::new(self.simulator)?;
        if let Some((path, table)) = self.file {
            return import(&mut owner, &path, table, options).map(|_| (stage, owner));
        }
        let now = || priviot_host::unix_time().as_secs();
        let mut greenhouse = Greenhouse::start(&mut owner, "greenhouse", now())?;
        let (playing, stopped) = mpsc::channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(LIVE_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout)
                && greenhouse.play([now()]).is_ok()
            {}
        });
        stage._playing = Some(playing);
        Ok((stage, owner))
    }

    pub fn run(mut self, options: &RunOptions<'_>) -> Result<Shown> {
        let (stage, mut owner) = Stage::new(self.simulator)?;
        let midnight = priviot_host::unix_time().as_secs() / 86_400 * 86_400;
        let (source, file_warnings) = match self.file {
            Some((path, table)) => import(&mut owner, &path, table, options)?,
            None => Greenhouse::start(&mut owner, STREAM, midnight)
                .map(|_| (Greenhouse::description(), Vec::new()))?,
        };
        if self.train.target.is_empty() {
            self.train.target = greenhouse::TARGET.into();
        }
        self.train.scope = Scope::of(STREAM);
        let mut trained = owner.train(&self.train, options)?;
        // The folder is about to go.
        trained.model.provenance.receipt = None;
        trained.model.warnings.splice(0..0, file_warnings);
        Ok(Shown {
            source,
            server: stage.server.invite().address.authority.clone(),
            frames: owner
                .exposure(SAMPLES)?
                .frames
                .into_iter()
                .map(|(header, _, body)| (header, body))
                .collect(),
            trained,
        })
    }
}

fn import(
    owner: &mut Owner,
    path: &Path,
    options: priviot_table::Options,
    run: &RunOptions<'_>,
) -> Result<(String, Vec<Warning>)> {
    let request = ImportRequest {
        stream: STREAM.into(),
        files: vec![path.into()],
        options,
        ..ImportRequest::default()
    };
    let report = owner.import(&request, run.progress)?.remove(0);
    Ok((format!("{} rows of {}, one frame each", report.rows, report.file), report.warnings))
}
