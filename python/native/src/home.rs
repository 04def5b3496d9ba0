use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use priviot_cli::calls::{self, Run, Words};
use priviot_error::{Code, Error, Result};
use priviot_host::WorkerCommand;
use priviot_model::Model;
use priviot_owner::{
    Access, Engine, Enrolment, Owner, Progress,
    joint::{Brought, Card, JointResult, parse_hash},
};
use priviot_table::Format;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{json, released};

#[pyclass(frozen)]
pub struct Home {
    owner: Mutex<Owner>,
    engine: Option<Engine>,
    #[pyo3(get)]
    folder: PathBuf,
    #[pyo3(get)]
    recovery_key: Option<String>,
}

fn engine_named(name: &str) -> Result<Engine> {
    let engines = [Engine::Local, Engine::Enclave, Engine::InsecureSimulator];
    engines.into_iter().find(|engine| engine.name() == name).ok_or_else(|| {
        let hint = "choose local, enclave or insecure-simulator";
        Code::Usage.error(format!("there is no engine {name:?}"), hint)
    })
}

impl Home {
    /// With the catalogue as it is now, since a notebook stays open for days.
    fn with<T: Send>(
        &self,
        python: Python<'_>,
        work: impl FnOnce(Run<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        released(python, |progress: &dyn Fn(Progress)| {
            let owner = &mut *self.owner.lock().unwrap_or_else(PoisonError::into_inner);
            owner.refresh()?;
            work((owner, self.engine.unwrap_or_default(), progress))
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
        engine: Option<&str>,
        mut launcher: Vec<OsString>,
    ) -> PyResult<Self> {
        released(python, |_| {
            let home = folder.map_or_else(priviot_owner::Home::usual, |folder| {
                Ok(priviot_owner::Home::at(folder))
            })?;
            let folder = home.folder().into();
            launcher.push("insecure-simulator".into());
            let simulator = WorkerCommand { program: launcher.remove(0), arguments: launcher };
            let access = Access { passphrase, simulator: Some(&simulator) };
            let engine = engine.map(engine_named).transpose()?;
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
            Ok(Self { owner: owner.into(), engine, folder, recovery_key })
        })
    }

    fn streams(&self, python: Python<'_>) -> PyResult<String> {
        self.with(python, |(owner, ..)| Ok(json(&owner.streams()?)))
    }

    fn stream(&self, python: Python<'_>, name: &str) -> PyResult<String> {
        self.with(python, |(owner, ..)| Ok(json(&owner.stream(name)?)))
    }

    fn add_stream(&self, python: Python<'_>, name: &str, fields: Vec<String>) -> PyResult<()> {
        self.with(python, |(owner, ..)| {
            owner.add_stream(name, &priviot_owner::parse_schema(&fields)?)
        })
    }

    fn enrol(
        &self,
        python: Python<'_>,
        stream: &str,
        device: String,
        key_file: PathBuf,
    ) -> PyResult<()> {
        self.with(python, |(owner, ..)| {
            if key_file.exists() {
                return Err(Code::AlreadyExists.error(
                    format!("{} exists already", key_file.display()),
                    "choose another name",
                ));
            }
            let draft = priviot_files::Draft::new(&key_file)?;
            draft.with(&owner.enrol(&Enrolment::new(stream, vec![device]))?[0].key_file())?.create()
        })
    }

    fn devices(&self, python: Python<'_>, stream: Option<&str>) -> PyResult<String> {
        self.with(python, |(owner, ..)| {
            owner
                .activity(stream)
                .map(|(devices, warnings)| json(&json!({"devices": devices, "warnings": warnings})))
        })
    }

    fn ingest(&self, python: Python<'_>, frames: Vec<Vec<u8>>) -> PyResult<u64> {
        self.with(python, |(owner, ..)| crate::ingest(owner.cloud(), &frames))
    }

    fn import_file(&self, python: Python<'_>, flags: Words) -> PyResult<String> {
        self.with(python, |(owner, _, progress)| {
            Ok(json(&owner.import(&calls::import_request(owner, flags)?, progress)?[0]))
        })
    }

    fn read(&self, python: Python<'_>, flags: Words) -> PyResult<(Vec<u8>, String)> {
        self.with(python, |(owner, _, progress)| {
            let scope = calls::scope(owner, flags)?;
            let mut table = Vec::new();
            let exported = owner.export(&scope, &mut table, (Format::Parquet, false), progress)?;
            Ok((table, json(&exported)))
        })
    }

    fn latest(&self, python: Python<'_>, flags: Words) -> PyResult<String> {
        self.with(python, |(owner, ..)| Ok(json(&owner.latest(&calls::scope(owner, flags)?)?)))
    }

    fn stats(&self, python: Python<'_>, flags: Words) -> PyResult<String> {
        self.with(python, |run| Ok(json(&calls::stats(run, flags)?)))
    }

    fn train(&self, python: Python<'_>, flags: Words) -> PyResult<String> {
        self.with(python, |run| Ok(json(&calls::train(run, flags)?)))
    }

    fn predict(
        &self,
        python: Python<'_>,
        model: &str,
        stream: &str,
        flags: Words,
    ) -> PyResult<String> {
        self.with(python, |run| {
            Ok(json(&calls::predict(run, &Model::from_json(model.as_bytes())?, stream, flags)?))
        })
    }

    fn card(&self, python: Python<'_>) -> PyResult<String> {
        self.with(python, |(owner, ..)| Ok(json(&owner.card())))
    }

    fn job(&self, python: Python<'_>, hash: &str) -> PyResult<String> {
        self.with(python, |(owner, ..)| {
            let invitation = owner.invitation(parse_hash(hash)?)?;
            Ok(json(&invitation.document(&owner.job_status(&invitation)?)))
        })
    }

    /// `cards` are JSON, each with its party's name.
    fn join(
        &self,
        python: Python<'_>,
        hash: &str,
        flags: Words,
        inputs: Vec<String>,
        rule: Option<String>,
        cards: Vec<(String, String)>,
    ) -> PyResult<String> {
        self.with(python, |(owner, _, progress)| {
            let invitation = owner.invitation(parse_hash(hash)?)?;
            let mut joining = calls::joining(owner, self.engine.unwrap_or(Engine::Enclave), flags)?;
            for (name, card) in cards {
                joining.pinned.push((name, Card::from_json(card.as_bytes())?));
            }
            if !inputs.is_empty() {
                joining.input = Some(Brought::Bits(invitation.input(&inputs)?));
            }
            if let Some(rule) = rule {
                joining.program = Some(Brought::Bits(invitation.program_for_rule(&rule)?));
            }
            Ok(json(&owner.join_job(&invitation, &joining, progress)?))
        })
    }

    /// Its kind, its document, and a rule's rows as Parquet.
    fn job_result(
        &self,
        python: Python<'_>,
        hash: &str,
    ) -> PyResult<(&'static str, String, Vec<u8>)> {
        self.with(python, |(owner, ..)| {
            let mut table = Vec::new();
            let (kind, document) =
                match owner.job_result(&owner.invitation(parse_hash(hash)?)?, None, false)? {
                    JointResult::NotForThisParty => ("none", json!({"warnings": []})),
                    JointResult::Model(model) => ("model", json!(model)),
                    JointResult::Statistics(statistics) => ("document", json!(statistics)),
                    JointResult::Outputs(outputs, provenance, warnings) => {
                        ("document", calls::outputs_document(&outputs, &provenance, &warnings))
                    }
                    JointResult::Rule(results) => results
                        .write(&mut table, Format::Parquet, false)
                        .map(|()| ("rows", json!({"warnings": results.warnings})))
                        .map_err(Error::output)?,
                };
            Ok((kind, document.to_string(), table))
        })
    }
}
