//! Joining: a party attests the job's enclave itself, and sends its own input.

use std::collections::BTreeMap;

use jiff::Timestamp;
use priviot_analytics::{Attested, attest};
use priviot_api::{Blob, Challenge, Delivery, Feed, Standing};
use priviot_attest::Trust;
use priviot_catalogue::Action;
use priviot_engine::{
    Input, Seen,
    joint::{Contribution, Readings, Secret},
    tasks::Check,
};
use priviot_error::{
    Code, Error, Result, Warning, name_key,
    setting::{COLUMN, FROM, TO},
};
use priviot_job::{Attestation, ReplyKey, encode};
use priviot_model::Frames;
use priviot_readings::{Checked, Progress, Query, Scope};
use serde::{Deserialize, Serialize};

use super::{Brought, Invitation, Jobs, Joining, JointStatus};
use crate::noise::PublicSize;

const BATCHES_AT_ONCE: usize = 32;

#[derive(Debug, Serialize)]
pub struct Joined {
    pub trust: Trust,
    #[serde(flatten)]
    pub status: JointStatus,
    /// What this party has committed to.
    pub frames: Option<Frames>,
    /// Of the stream's privacy budget, after a private job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_left: Option<f64>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub(super) standing: Standing,
}

/// What a home keeps of a job, from before its input leaves.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub attestation: Attestation,
    pub nonce: [u8; 32],
    pub attested_at: u64,
    pub warnings: Vec<Warning>,
    /// For each attempt to join, with the names of its devices.
    pub attempts: Vec<(ReplyKey, Vec<String>)>,
}

struct Committed {
    readings: Readings,
    feed: Feed,
    frames: Frames,
    devices: Vec<String>,
}

impl Invitation {
    pub(super) fn record_name(&self) -> String {
        format!("jobs/{}", self.job.hash())
    }

    fn scope(&self, own: &Scope) -> Scope {
        let Some(dataset) = self.terms.work.dataset() else { return own.clone() };
        let [from, to] =
            [dataset.from, dataset.to].map(|time| Timestamp::from_microsecond(time?).ok());
        Scope { from: own.from.max(from), to: own.to.into_iter().chain(to).min(), ..own.clone() }
    }
}

impl Jobs<'_> {
    pub fn join(
        &mut self,
        invitation: &Invitation,
        joining: &Joining,
        progress: &dyn Fn(Progress),
    ) -> Result<Joined> {
        invitation.check(joining)?;
        joining.engine.worker()?;
        let status = self.status(invitation)?;
        status.error.map_or(Ok(()), Err)?;
        if !status.missing.iter().any(|name| name == invitation.terms.name(invitation.role)) {
            return Err(Code::AlreadyExists.error(
                "this home has joined that job already",
                "`priviot job result` shows how it ends",
            ));
        }

        let bits = self.secret(&joining.input)?;
        let program = self.secret(&joining.program)?;
        let mut warnings = Vec::new();
        let committed = joining
            .scope
            .as_ref()
            .map(|scope| self.commit_frames(invitation, scope, joining, progress, &mut warnings))
            .transpose()?;
        let (frames, devices) =
            committed.as_ref().map(|own| (own.frames, own.devices.clone())).unzip();
        let (readings, mut feed) = committed.map(|own| (own.readings, own.feed)).unzip();

        priviot_files::create_folder(&self.session().home().folder().join("jobs"))?;
        let lock = self.session().home().lock("jobs/lock")?;
        let job = &invitation.job;
        let nonce = priviot_job::random();
        let attested_at = Timestamp::now().as_second().unsigned_abs();

        let opened = self.session().cloud().challenge(Challenge { job: job.hash(), nonce })?;
        let Attested { enclave, attestation, warnings: of_evidence } =
            attest(opened, job, joining.engine, self.catalogue(), nonce, attested_at)?;
        let earlier: Option<Record> = self.session().load(&invitation.record_name())?;
        // With two enclaves, another party could try two inputs against this one's.
        if earlier.as_ref().is_some_and(|earlier| earlier.attestation.keys != attestation.keys) {
            return Err(Code::TrustRefused.error(
                "this home has sent its input for that job to another enclave",
                "do not trust this server; a job has one enclave",
            ));
        }
        let budget_left = match &joining.scope {
            Some(scope) => self.spend(invitation, scope, &attestation.keys)?,
            None => None,
        };
        let mut messages = Vec::new();
        let contribution = Contribution {
            salt: invitation.salt,
            bits,
            program,
            readings,
            waives_oblivious: joining.waives_oblivious,
        };
        let key = enclave.send_input(
            self.session().identity(),
            invitation.role,
            &encode(&contribution),
            |message| {
                messages.push(Blob(message));
                Ok(())
            },
        )?;
        let attempts = earlier
            .into_iter()
            .flat_map(|earlier| earlier.attempts)
            .chain([(key, devices.unwrap_or_default())])
            .collect();
        warnings.extend(of_evidence.iter().cloned());
        self.session().save(
            &invitation.record_name(),
            &Record { attestation, nonce, attested_at, warnings: of_evidence, attempts },
        )?;
        drop(lock);

        let mut messages = messages.into_iter();
        let mut greeting = messages.next();
        loop {
            let batches = messages.by_ref().take(BATCHES_AT_ONCE).collect();
            let is_last = messages.len() == 0;
            let inquiry = invitation.inquiry(joining.wait && is_last);
            let standing = self.session().cloud().deliver(Delivery {
                inquiry,
                greeting: greeting.take(),
                batches,
                feed: feed.take_if(|_| is_last),
            })?;
            if is_last {
                return Ok(Joined {
                    trust: enclave.trust(),
                    status: invitation.status(&standing),
                    frames,
                    budget_left,
                    warnings,
                    standing,
                });
            }
        }
    }

    fn secret(&self, brought: &Option<Brought>) -> Result<Option<Secret>> {
        let secret = |brought: &Brought| match brought {
            Brought::Bits(bits) => Ok(Secret::Inline(bits.clone())),
            Brought::Stored(name) => self.stored_secret(name),
        };
        brought.as_ref().map(secret).transpose()
    }

    /// Reads the frames here once, so that the enclave can hold the host to exactly those.
    fn commit_frames(
        &mut self,
        invitation: &Invitation,
        scope: &Scope,
        joining: &Joining,
        progress: &dyn Fn(Progress),
        warnings: &mut Vec<Warning>,
    ) -> Result<Committed> {
        let within_times = invitation.scope(scope);
        // If a private job's times chose the senders, the input's size would tell who has rows then.
        let is_private = invitation.terms.privacy.is_some();
        let scope = if is_private { scope } else { &within_times };
        self.readings.note_query(
            Action::Join,
            &[&scope.stream],
            joining.engine,
            &format!("job {}; {}", invitation.job.hash(), scope.summary()),
        )?;
        let mut query = Query::new(self.catalogue(), scope)?;
        let names = invitation.terms.columns(invitation.role).unwrap_or_default();
        let own_names = own_names(&query, &joining.columns)?;
        let column = |name: &String| {
            query.column(own_names.get(&name_key(name)).unwrap_or(name)).map_err(|error| Error {
                hint: format!(
                    "{}; if you have it under another name, pass {}",
                    error.hint,
                    COLUMN.to(format!("{name}=NAME"))
                )
                .into(),
                ..error
            })
        };
        let mut plan =
            query.plan_apart(Check, names.iter().map(column).collect::<Result<_>>()?)?.erase();
        if let Some((from, to)) = within_times.times().filter(|_| is_private) {
            query.require_time(format!("the job's {FROM} and {TO}"))?;
            plan.filter.require_times(from, to);
        }
        let own_selections = plan.selections.len();
        // The party's own filters have been read in its own names. The job's are in the job's.
        query.own_names.clone_from(&own_names);
        if let Some(dataset) = invitation.terms.work.dataset() {
            query.add_agreed_filters(&mut plan, &dataset.filters, dataset.timezone.as_deref())?;
        }
        let (own, filtered) = plan.selections.split_at_mut(own_selections);
        let units = super::units::declare(&mut own[..names.len()], filtered, &own_names);
        invitation.check_columns(&plan.selections[..names.len()], joining.demands)?;

        let release = self.readings.release(&query)?;
        let senders = release.senders.clone();
        let feed = release.feed.clone();
        let mut download = release.download(self.session().cloud(), progress);
        let (Seen { counts, frames: digest, coverage }, rows) =
            priviot_engine::survey_and_count(Input::new(&plan, senders.clone()), &mut download)?;
        let Checked { frames, warnings: doubts, .. } =
            self.readings.check(&query, release, counts, coverage, plan.uses_time())?;
        let shortfall = super::shortfall::of(&frames, &doubts);
        warnings.extend(doubts);
        let input = Input::new(&plan, senders);
        if let Some(privacy) = &invitation.terms.privacy {
            let size = PublicSize::of(self.catalogue(), &scope.stream)?;
            // The size may have been stated anew while the user was asked.
            invitation.check_room(privacy, &size)?;
            super::fitting::check_brought(privacy, &size, &query, rows, input.bytes())?;
        }
        let readings = Readings {
            input,
            frames: digest,
            demands: joining.demands,
            shortfall,
            units,
            own_names,
        };
        Ok(Committed {
            readings,
            feed,
            frames,
            devices: query.devices.iter().map(|name| name.to_string()).collect(),
        })
    }
}

/// By the keys of the job's names.
fn own_names(query: &Query<'_>, columns: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let mut own_names = BTreeMap::new();
    for (name, own) in columns {
        if own_names.insert(name_key(name), query.column(own)?.name.clone()).is_some() {
            return Err(Code::Usage
                .error(format!("{name:?} is mapped twice"), format!("give it one {COLUMN}")));
        }
    }
    Ok(own_names)
}
