//! A party's consent: it attests the job's enclave itself, and sends its own input.

use std::io::BufRead;

use jiff::Timestamp;
use priviot_analytics::{Attested, attest, usable, zone};
use priviot_api::{Blob, Challenge, Delivery, Feed, Standing};
use priviot_attest::Trust;
use priviot_catalogue::Action;
use priviot_circuit::{
    Bits, Circuit, Header,
    rule::Rule,
    universal::{Function, program_widths},
};
use priviot_engine::{
    Input, Seen, Selection,
    joint::{Contribution, Demands, Readings, RuleBody, Secret, Wiring, Work},
    tasks::Check,
};
use priviot_error::{
    Code, Result, Warning,
    setting::{ALLOW, BOOL, CIRCUIT, FUNCTION, INPUT, NUMBER, PROGRAM, STORED, STREAM},
};
use priviot_job::{Attestation, ReplyKey, encode};
use priviot_learn::ColumnKind;
use priviot_model::Frames;
use priviot_readings::{Checked, Engine, Progress, Query, Scope};
use serde::{Deserialize, Serialize};

use super::{Card, Invitation, Jobs, JointStatus};

const BATCHES_AT_ONCE: usize = 32;

#[derive(Clone)]
pub enum Brought {
    Bits(Bits),
    /// By the name that it was stored under.
    Stored(String),
}

#[derive(Default)]
pub struct Joining {
    pub engine: Engine,
    /// Names with the cards that they must have.
    pub pinned: Vec<(String, Card)>,
    pub scope: Option<Scope>,
    pub demands: Demands,
    /// Let a neural network be trained on this party's rows, which it can memorise.
    pub allows_mlp: bool,
    /// Bring an input to a circuit whose gates this party does not know.
    pub allows_unseen_circuit: bool,
    /// This party's own copy of the job's circuit.
    pub circuit: Option<Header>,
    pub input: Option<Brought>,
    pub program: Option<Brought>,
    /// Wait a while for the reply, in the request that brings the input.
    pub wait: bool,
}

#[derive(Debug, Serialize)]
pub struct Joined {
    pub trust: Trust,
    #[serde(flatten)]
    pub status: JointStatus,
    /// What this party has committed to.
    pub frames: Option<Frames>,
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

fn usage(
    cause: impl Into<priviot_error::Message>,
    hint: impl Into<priviot_error::Message>,
) -> priviot_error::Error {
    Code::Usage.error(cause, hint)
}

impl Joining {
    /// What is worth storing: the function of a party that has one, and else its input.
    pub fn largest(&mut self, invitation: &Invitation) -> &mut Option<Brought> {
        if invitation.terms.work.programmer() == Some(invitation.role) {
            &mut self.program
        } else {
            &mut self.input
        }
    }
}

impl Invitation {
    pub(super) fn record_name(&self) -> String {
        format!("jobs/{}", self.job.hash())
    }

    /// From one hexadecimal number for each of this party's values.
    pub fn input(&self, values: &[impl AsRef<str>]) -> Result<Bits> {
        let widths = self.terms.work.widths(self.role);
        let mut bits = Bits::default();
        if widths.len() != values.len() {
            return Err(usage(
                format!(
                    "this party brings values of {widths:?} bits, and {} were given",
                    values.len()
                ),
                format!("give one {INPUT} for each, in order"),
            ));
        }
        values.iter().zip(widths).try_for_each(|(value, width)| {
            Bits::from_hex(value.as_ref(), width).map(|value| bits.extend(value.iter()))
        })?;
        Ok(bits)
    }

    /// The programming bits that make the job's universal circuit this one.
    pub fn program_for(&self, circuit: &Circuit) -> Result<Bits> {
        let sizes = match &self.terms.work {
            Work::Circuit { wiring: Wiring::Universal(sizes), .. } => *sizes,
            Work::Rule { interface, body: RuleBody::Secret { gates, .. }, .. } => {
                RuleBody::sizes(interface, *gates)
            }
            _ => {
                return Err(usage(
                    "the job has no universal circuit that is built from its sizes",
                    format!("for one from a file, pass {CIRCUIT} and {PROGRAM}"),
                ));
            }
        };
        Function::new(circuit)?.program(sizes)
    }

    pub fn program_for_rule(&self, source: &str) -> Result<Bits> {
        let rule = Rule::parse(source)?;
        if matches!(&self.terms.work, Work::Rule { interface, .. } if *interface != rule.interface)
        {
            return Err(usage(
                "the rule's inputs and outputs are not the job's",
                "`priviot job show` lists them, with their ranges",
            ));
        }
        self.program_for(&rule.compile()?)
    }

    /// A programming file. `circuit` is needed unless the job's is built from its sizes.
    pub fn read_program(&self, file: impl BufRead, circuit: Option<&Circuit>) -> Result<Bits> {
        match (circuit, &self.terms.work) {
            (Some(circuit), _) => priviot_circuit::read_program(file, program_widths(circuit)),
            (None, Work::Circuit { wiring: Wiring::Universal(sizes), .. }) => {
                self.read_program(file, Some(&sizes.circuit()?))
            }
            _ => Err(usage(
                "a programming file can be read only beside its circuit",
                format!("pass {CIRCUIT} too"),
            )),
        }
    }

    /// Fails unless the party brings what the terms ask of it, and nothing else.
    pub fn check(&self, joining: &Joining) -> Result<()> {
        for (name, card) in &joining.pinned {
            if !self
                .terms
                .parties
                .iter()
                .zip(&self.job.parties)
                .any(|party| party == (name, &card.keys))
            {
                return Err(Code::TrustRefused.error(
                    format!("the job has no party {name:?} with that card"),
                    "do not join; someone else may stand in its place",
                ));
            }
        }
        self.check_circuit(joining)?;
        self.check_clock()?;
        let work = &self.terms.work;
        let parts = [
            (
                work.columns(self.role).is_some(),
                joining.scope.is_some(),
                "readings",
                STREAM.to_string(),
            ),
            (
                !work.widths(self.role).is_empty(),
                joining.input.is_some(),
                "bits",
                format!("{INPUT} or {STORED}"),
            ),
            (
                work.programmer() == Some(self.role),
                joining.program.is_some(),
                "function",
                format!("{FUNCTION}, {PROGRAM} or {STORED}"),
            ),
        ];
        match parts.into_iter().find(|(wanted, given, ..)| wanted != given) {
            Some((true, _, what, flag)) => {
                Err(usage(format!("the job needs this party's {what}"), format!("pass {flag}")))
            }
            Some((_, _, what, flag)) => Err(usage(
                format!("the job takes no {what} from this party"),
                format!("leave out {flag}"),
            )),
            None => match work {
                Work::Rule { interface, body: body @ RuleBody::Public { .. }, .. } => {
                    body.compile(interface).map(drop)
                }
                _ => self.check_consent(joining),
            },
        }
    }

    /// The enclave cuts periods by the terms' offsets, and a party reads only the zone's name.
    fn check_clock(&self) -> Result<()> {
        let Work::Statistics { dataset, clock, .. } = &self.terms.work else { return Ok(()) };
        let zone = dataset.timezone.as_deref();
        if self.terms.work.period().is_none() || zone::is_clock_of(zone, clock)? {
            return Ok(());
        }
        Err(Code::Conflict.error(
            format!(
                "the job's periods are not those that this machine has for {}",
                zone.unwrap_or("UTC")
            ),
            "update the time zone data here and at the job's maker, and make the job again",
        ))
    }

    fn scope(&self, own: &Scope) -> Scope {
        let (Work::Statistics { dataset, .. } | Work::Training { dataset, .. }) = &self.terms.work
        else {
            return own.clone();
        };
        let [from, to] =
            [dataset.from, dataset.to].map(|time| Timestamp::from_microsecond(time?).ok());
        Scope { from: own.from.max(from), to: own.to.into_iter().chain(to).min(), ..own.clone() }
    }

    /// The enclave checks this too, but only once all have joined.
    fn check_columns(&self, selections: &[Selection], demands: Demands) -> Result<()> {
        for (index, Selection { column, .. }) in selections.iter().enumerate() {
            let is_category = matches!(column.kind, ColumnKind::Category(_));
            let names_levels = match &self.terms.work {
                Work::Training { .. } => usable(column).map(|_| is_category)?,
                Work::Statistics { is_grouped, .. } => *is_grouped && index + 1 == selections.len(),
                _ if matches!(
                    column.kind,
                    ColumnKind::Number | ColumnKind::Bool | ColumnKind::Time
                ) =>
                {
                    false
                }
                _ => {
                    return Err(usage(
                        format!(
                            "the rule reads {:?}, which is no number or bool here",
                            column.name
                        ),
                        format!("import it with {NUMBER} or {BOOL}"),
                    ));
                }
            };
            if names_levels && !demands.allows_levels {
                return Err(usage(
                    format!("the result would name the levels of {:?}", column.name),
                    format!("consent with {}, or do not join", ALLOW.to("levels")),
                ));
            }
        }
        Ok(())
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
        let mut messages = Vec::new();
        let contribution = Contribution { salt: invitation.salt, bits, program, readings };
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
        let scope = invitation.scope(scope);
        self.readings.note_query(
            Action::Join,
            &[&scope.stream],
            joining.engine,
            &format!("job {}; {}", invitation.job.hash(), scope.summary()),
        )?;
        let query = Query::new(self.catalogue(), &scope)?;
        let names = invitation.terms.work.columns(invitation.role).unwrap_or_default();
        let mut plan = query
            .plan_apart(Check, names.iter().map(|name| query.column(name)).collect::<Result<_>>()?)?
            .erase();
        let own_selections = plan.selections.len();
        if let Work::Statistics { dataset, .. } | Work::Training { dataset, .. } =
            &invitation.terms.work
        {
            for text in &dataset.filters {
                query.add_agreed_filter(&mut plan, text, dataset.timezone.as_deref())?;
            }
        }
        let (own, filtered) = plan.selections.split_at_mut(own_selections);
        let units = super::units::declare(&mut own[..names.len()], filtered);
        invitation.check_columns(&plan.selections[..names.len()], joining.demands)?;

        let release = self.readings.release(&query)?;
        let senders = release.senders.clone();
        let feed = release.feed.clone();
        let mut download = release.download(self.session().cloud(), progress);
        let Seen { counts, frames: digest, coverage } =
            priviot_engine::joint::commit(Input::new(&plan, senders.clone()), &mut download)?;
        let Checked { frames, warnings: doubts, .. } =
            self.readings.check(&query, release, counts, coverage, plan.uses_time())?;
        let shortfall = super::shortfall::of(&frames, &doubts);
        warnings.extend(doubts);
        let readings = Readings {
            input: Input::new(&plan, senders),
            frames: digest,
            demands: joining.demands,
            shortfall,
            units,
        };
        Ok(Committed {
            readings,
            feed,
            frames,
            devices: query.devices.iter().map(|name| name.to_string()).collect(),
        })
    }
}
