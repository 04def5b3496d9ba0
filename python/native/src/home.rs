use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use priviot_error::{Error, Result};
use priviot_host::WorkerCommand;
use priviot_model::Model;
use priviot_owner::{
    Access, Engine, Enrolment, Owner, PredictRequest, Progress, RunOptions,
    joint::{JointResult, parse_hash},
};
use priviot_table::Format;
use pyo3::prelude::*;
use serde_json::json;

use crate::{
    arguments::{self, Import, Join, Rows, Stats, Train},
    call::{json, parse, released},
};

#[pyclass(frozen)]
pub struct Home {
    owner: Mutex<Owner>,
    engine: Option<Engine>,
    memory_bytes: u64,
    #[pyo3(get)]
    recovery_key: Option<String>,
}

impl Home {
    /// With the catalogue as it is now, since a notebook stays open for days.
    fn with<T: Send>(
        &self,
        python: Python<'_>,
        work: impl FnOnce(&mut Owner, &RunOptions<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        released(python, |progress: &dyn Fn(Progress)| {
            let owner = &mut *self.owner.lock().unwrap_or_else(PoisonError::into_inner);
            owner.refresh()?;
            work(
                owner,
                &RunOptions {
                    engine: self.engine.unwrap_or_default(),
                    memory_bytes: self.memory_bytes,
                    oblivious: false,
                    progress,
                },
            )
        })
    }
}

#[pymethods]
impl Home {
    /// `create` is None to open a home, and else holds the invite of its server, or is empty.
    #[new]
    fn new(
        python: Python<'_>,
        folder: Option<PathBuf>,
        create: Option<&str>,
        passphrase: Option<&str>,
        job: (Option<String>, u64),
        mut launcher: Vec<OsString>,
    ) -> PyResult<Self> {
        let (engine, memory_bytes) = job;
        released(python, |_| {
            let home = folder.map_or_else(priviot_owner::Home::usual, |folder| {
                Ok(priviot_owner::Home::at(folder))
            })?;
            launcher.push("insecure-simulator".into());
            let simulator = WorkerCommand { program: launcher.remove(0), arguments: launcher };
            let (access, engine) = (
                Access { passphrase, simulator: Some(&simulator) },
                engine.as_deref().map(arguments::engine).transpose()?,
            );
            let (owner, recovery_key) = match create {
                None => (Owner::open(home, access)?, None),
                Some(invite) => {
                    let invite = Some(invite)
                        .filter(|invite| !invite.is_empty())
                        .map(str::parse)
                        .transpose()?;
                    Owner::init(home, invite.as_ref(), access)
                        .map(|(owner, key)| (owner, Some(key.expose().to_string())))?
                }
            };
            Ok(Self { owner: owner.into(), engine, memory_bytes, recovery_key })
        })
    }

    fn streams(&self, python: Python<'_>) -> PyResult<String> {
        self.with(python, |owner, _| Ok(json(&owner.streams()?)))
    }

    fn stream(&self, python: Python<'_>, name: &str) -> PyResult<String> {
        self.with(python, |owner, _| Ok(json(&owner.stream(name)?)))
    }

    fn add_stream(&self, python: Python<'_>, name: &str, fields: Vec<String>) -> PyResult<()> {
        self.with(python, |owner, _| owner.add_stream(name, &priviot_owner::parse_schema(&fields)?))
    }

    fn enrol(
        &self,
        python: Python<'_>,
        stream: &str,
        device: String,
        key_file: PathBuf,
    ) -> PyResult<()> {
        self.with(python, |owner, _| {
            if key_file.exists() {
                return Err(priviot_error::Code::AlreadyExists.error(
                    format!("{} exists already", key_file.display()),
                    "choose another name",
                ));
            }
            let draft = priviot_files::Draft::new(&key_file)?;
            draft.with(&owner.enrol(&Enrolment::new(stream, vec![device]))?[0].key_file())?.create()
        })
    }

    fn devices(&self, python: Python<'_>, stream: Option<&str>) -> PyResult<String> {
        self.with(python, |owner, _| {
            owner
                .activity(stream)
                .map(|(devices, warnings)| json(&json!({"devices": devices, "warnings": warnings})))
        })
    }

    fn ingest(&self, python: Python<'_>, frames: Vec<Vec<u8>>) -> PyResult<u64> {
        self.with(python, |owner, _| crate::ingest(owner.cloud(), &frames))
    }

    fn import_file(&self, python: Python<'_>, file: PathBuf, arguments: &str) -> PyResult<String> {
        self.with(python, |owner, run| {
            Ok(json(&owner.import(&parse::<Import>(arguments)?.request(file), run.progress)?[0]))
        })
    }

    fn read(&self, python: Python<'_>, rows: &str) -> PyResult<(Vec<u8>, String)> {
        self.with(python, |owner, run| {
            let mut table = Vec::new();
            let exported = owner.export(
                &parse::<Rows>(rows)?.scope()?,
                &mut table,
                (Format::Parquet, false),
                run.progress,
            )?;
            Ok((table, json(&exported)))
        })
    }

    fn latest(&self, python: Python<'_>, rows: &str) -> PyResult<String> {
        self.with(python, |owner, _| Ok(json(&owner.latest(&parse::<Rows>(rows)?.scope()?)?)))
    }

    fn stats(&self, python: Python<'_>, rows: &str, arguments: &str) -> PyResult<String> {
        self.with(python, |owner, run| {
            Ok(json(
                &owner.stats(
                    &parse::<Stats>(arguments)?.request(parse::<Rows>(rows)?.scope()?)?,
                    run,
                )?,
            ))
        })
    }

    fn train(&self, python: Python<'_>, rows: &str, arguments: &str) -> PyResult<String> {
        self.with(python, |owner, run| {
            Ok(json(
                &owner
                    .train(
                        &parse::<Train>(arguments)?.request(parse::<Rows>(rows)?.scope()?)?,
                        run,
                    )?
                    .model,
            ))
        })
    }

    fn predict(
        &self,
        python: Python<'_>,
        model: &str,
        stream: String,
        last: usize,
    ) -> PyResult<String> {
        self.with(python, |owner, run| {
            Ok(json(&owner.predict(
                &Model::from_json(model.as_bytes())?,
                &PredictRequest { stream, at: None, last },
                run,
            )?))
        })
    }

    fn card(&self, python: Python<'_>) -> PyResult<String> {
        self.with(python, |owner, _| Ok(json(&owner.card())))
    }

    fn job(&self, python: Python<'_>, hash: &str) -> PyResult<String> {
        self.with(python, |owner, _| {
            let invitation = owner.invitation(parse_hash(hash)?)?;
            Ok(json(&invitation.document(&owner.job_status(&invitation)?)))
        })
    }

    fn join(&self, python: Python<'_>, hash: &str, arguments: &str) -> PyResult<String> {
        self.with(python, |owner, run| {
            let invitation = owner.invitation(parse_hash(hash)?)?;
            let joining = parse::<Join>(arguments)?
                .joining(&invitation, self.engine.unwrap_or(Engine::Enclave))?;
            Ok(json(&owner.join_job(&invitation, &joining, run.progress)?))
        })
    }

    /// Its kind, its document, and a rule's rows as Parquet.
    fn job_result(
        &self,
        python: Python<'_>,
        hash: &str,
    ) -> PyResult<(&'static str, String, Vec<u8>)> {
        self.with(python, |owner, _| {
            let mut table = Vec::new();
            let (kind, document) = match owner.job_result(
                &owner.invitation(parse_hash(hash)?)?,
                None,
                false,
            )? {
                JointResult::NotForThisParty => ("none", json!({"warnings": []})),
                JointResult::Model(model) => ("model", json!(model)),
                JointResult::Statistics(statistics) => ("document", json!(statistics)),
                JointResult::Outputs(outputs, provenance, warnings) => (
                    "document",
                    json!({"outputs": outputs, "trust": provenance.trust, "warnings": warnings}),
                ),
                JointResult::Rule(results) => results
                    .write(&mut table, Format::Parquet, false)
                    .map(|()| ("rows", json!({"warnings": results.warnings})))
                    .map_err(Error::output)?,
            };
            Ok((kind, document.to_string(), table))
        })
    }
}
