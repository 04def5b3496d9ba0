//! Statistics of several owners under homomorphic encryption, with no enclave.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use priviot_error::{Code, Result, setting::MIN_ROWS};
use priviot_files::Draft;
use priviot_job::Digest;
use priviot_joint::{Contributing, Formula, Studies, explain_study, opened_total, study_privacy};
use priviot_pool::{AnalystKey, FILE_BYTES_MAX, Study, Sum};
use serde::Serialize;

use crate::{
    Owner, Request, Rows, User,
    budgets::NoiseTerms,
    jobs::Allowance,
    values::{self, in_file},
};

pub use priviot_joint::{Concluded, Contribution, Pooled, PrivatePool};

fn load<T>(path: &Path, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    parse(&priviot_files::read(path, FILE_BYTES_MAX)?).map_err(in_file(path))
}

pub fn read_study(path: &Path) -> Result<Study> {
    load(path, Study::from_json)
}

/// As the analyst: a study for the owners, and the key that opens its total.
pub struct NewStudy {
    pub fields: Vec<String>,
    /// Fields, each with the unit into which every owner converts it.
    pub units: Vec<(String, String)>,
    /// No total is given out before this many have contributed.
    pub min_owners: u32,
    pub noise: NoiseTerms,
    pub file: PathBuf,
    pub key: PathBuf,
}

#[derive(Serialize)]
pub struct MadeStudy {
    pub study: Digest,
    pub fields: Vec<String>,
    pub min_owners: u32,
}

impl Request for NewStudy {
    type Reply = MadeStudy;

    fn perform(self, _: &mut Owner, _: &dyn User) -> Result<MadeStudy> {
        let fields = self.fields.iter().map(|field| field.trim().into()).collect();
        let key = AnalystKey::generate(fields, self.min_owners)?.with_units(self.units)?;
        let key = key.with_privacy(self.noise.privacy()?.map(|privacy| serde_json::json!(privacy)));
        let study = key.study()?;
        study_privacy(&study)?;
        let file = Draft::output(&self.file)?.with(&study.to_json())?;
        priviot_files::create_private(&self.key, &key.to_json())?;
        // Nobody has this key's study, and its file would block the next try.
        file.create().inspect_err(|_| drop(fs::remove_file(&self.key)))?;
        Ok(MadeStudy {
            study: study.terms().id(),
            fields: study.fields().into(),
            min_owners: self.min_owners,
        })
    }
}

/// As an owner: encrypts a stream's sums for the study's analyst.
pub struct Contribute<'a> {
    pub study: &'a Study,
    pub stream: String,
    pub rows: Rows,
    /// Fields with the units that the owners agreed on, where the study names none.
    pub units: Vec<(String, String)>,
    /// No exact sum may rest on fewer rows; ten unless set.
    pub min_rows: Option<u64>,
    pub allow: Vec<Allowance>,
    /// What one person is in the stream, if a private study protects another unit than the device.
    pub protect: Option<String>,
    /// Takes the contribution in the server's place.
    pub file: Option<PathBuf>,
}

impl Request for Contribute<'_> {
    type Reply = Contribution;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Contribution> {
        let request = Contributing {
            study: self.study,
            scope: self.rows.scope(self.stream, owner)?,
            units: self.units,
            rows_min: self.min_rows,
            consent: Allowance::consent(
                &self.allow,
                self.protect.as_deref(),
                self.min_rows.map(|_| MIN_ROWS),
            ),
            file: values::draft(self.file.as_deref())?,
        };
        if study_privacy(self.study)?.is_some() {
            user.confirm(&explain_study(self.study)?.join("\n"))?;
        }
        let progress = |progress| user.progress(progress);
        let contribution = Studies::of(owner.readings(user)?).contribute(request, &progress)?;
        user.warn_all(&contribution.warnings);
        Ok(contribution)
    }
}

pub struct ShowStudy<'a> {
    pub study: &'a Study,
}

#[derive(Serialize)]
pub struct StudyState {
    pub study: Digest,
    pub fields: Vec<String>,
    pub units: BTreeMap<String, String>,
    pub min_owners: u32,
    pub contributions: u64,
    pub closed: bool,
    /// What contributing costs.
    pub explanation: Vec<String>,
}

impl Request for ShowStudy<'_> {
    type Reply = StudyState;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<StudyState> {
        let Self { study } = self;
        let status = Studies::of(owner.readings(user)?).status(study)?;
        Ok(StudyState {
            study: study.terms().id(),
            fields: study.fields().into(),
            units: study.units().clone(),
            min_owners: study.terms().owners_min,
            contributions: status.contributions.into(),
            closed: status.closed,
            explanation: explain_study(study)?,
        })
    }
}

/// In place of a server: adds contributions that are files, with no key.
pub struct AddContributions {
    pub contributions: Vec<PathBuf>,
    pub total: PathBuf,
}

#[derive(Serialize)]
pub struct Total {
    pub study: Digest,
    pub contributions: usize,
    pub file: String,
}

impl Request for AddContributions {
    type Reply = Total;

    fn perform(self, _: &mut Owner, _: &dyn User) -> Result<Total> {
        let paths = self.contributions.split_first();
        let (first, rest) =
            paths.ok_or_else(|| Code::Usage.error("there is nothing to add", "name files"))?;
        let mut total = load(first, Sum::from_bytes)?;
        for path in rest {
            total = total.plus(&load(path, Sum::from_bytes)?).map_err(in_file(path))?;
        }
        total.require_enough()?;
        priviot_files::create_private(&self.total, &total.to_bytes())?;
        Ok(Total {
            study: total.terms().id(),
            contributions: total.contributions().len(),
            file: self.total.display().to_string(),
        })
    }
}

/// As the analyst: closes the study, and opens its total.
pub struct ConcludeStudy {
    pub key: PathBuf,
    /// A total's file. With one, no server is asked.
    pub total: Option<PathBuf>,
    /// Of a linear model that is also fitted.
    pub target: Option<String>,
    /// All but the target, if empty.
    pub features: Vec<String>,
    pub model_file: Option<PathBuf>,
}

impl Request for ConcludeStudy {
    type Reply = Concluded;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Concluded> {
        // Closing is final, so whatever can be wrong is tried first.
        let key = load(&self.key, AnalystKey::from_json)?;
        let study = key.study()?;
        let formula =
            self.target.map(|target| Formula::new(&study, &target, &self.features)).transpose()?;
        let file = values::draft(self.model_file.as_deref())?;
        let home = owner.home()?;
        let total = match &self.total {
            Some(path) => load(path, Sum::from_bytes)?,
            None => match opened_total(&home, &study)? {
                Some(total) => total,
                None => Studies::of(owner.readings(user)?).close(&key)?,
            },
        };
        let pooled = Concluded::open(&home, &key, &total, formula.as_ref())?;
        if let Some((model, path)) = pooled.model().zip(self.model_file) {
            let bytes = model.bytes_for(&path)?;
            values::finish(file, || bytes)?;
        }
        user.warn_all(pooled.warnings());
        Ok(pooled)
    }
}
