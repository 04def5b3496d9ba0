//! Opens the enclave's reply, and gives its answer the names of the terms.

use std::io::{self, Write};

use jiff::Timestamp;
use priviot_analytics::{Group, GroupNames, Statistics, groups, read_result};
use priviot_api::Standing;
use priviot_attest::Trust;
use priviot_circuit::rule::{Interface, Port};
use priviot_engine::{
    joint::{CircuitValues, Circumstances, JointSummary, RuleRecords, RuleRow, RuleStatus, Work},
    tasks::Fitted,
};
use priviot_error::{Code, Doubt, Result, Warning, setting::WAIT, unused_name};
use priviot_job::{Conclusion, Counts, Receipt};
use priviot_learn::Clock;
use priviot_model::{Frames, Memory, Model, Provenance};
use priviot_privacy::{NoisyFit, Privacy};
use priviot_readings::name_some;
use priviot_table::{Format, Value, Writer};
use serde::{Deserialize, Serialize};

use super::{Invitation, Jobs, Joined, join::Record, shortfall};
use crate::{PrivateStatistics, noise::found_ranges};

#[derive(Serialize)]
#[serde(untagged)]
pub enum JointResult {
    /// This party is no recipient. The job has run, and only its recipients know how it ended.
    #[serde(serialize_with = "no_recipient")]
    NotForThisParty,
    Statistics(Box<Statistics>),
    PrivateStatistics(Box<PrivateStatistics>),
    Model(Box<Model>),
    Outputs(CircuitOutputs),
    Rule(Box<RuleResults>),
}

/// A server keeps a result for weeks. In one of format 1, these stand in place of the summary.
#[derive(Deserialize)]
struct Format1 {
    groups: Option<Vec<Group>>,
}

fn no_recipient<S: serde::Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("recipient", false)])
}

impl JointResult {
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::NotForThisParty => &[],
            Self::Statistics(statistics) => &statistics.warnings,
            Self::PrivateStatistics(statistics) => &statistics.warnings,
            Self::Model(model) => &model.warnings,
            Self::Outputs(outputs) => &outputs.warnings,
            Self::Rule(results) => &results.warnings,
        }
    }
}

#[derive(Serialize)]
pub struct CircuitOutputs {
    /// Each value in hexadecimal.
    pub outputs: Vec<String>,
    pub trust: Trust,
    pub oblivious: bool,
    pub job: String,
    pub receipt: Option<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
pub struct RuleResults {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    interface: Interface,
    #[serde(skip)]
    devices: Vec<String>,
    #[serde(skip)]
    records: Vec<u8>,
}

impl RuleResults {
    /// One row for each reading that the party brought.
    pub fn write(&self, out: impl Write, format: Format, escape_formulas: bool) -> io::Result<()> {
        let outputs = Vec::from_iter(self.interface.outputs.iter().map(|port| port.name.clone()));
        let names =
            [&["device", "time"].map(|name| unused_name(name, &outputs))[..], &outputs].concat();
        let mut writer = Writer::new(out, format, &names, escape_formulas)?;
        for row in RuleRow::unpack(&self.records, &self.interface) {
            let output = |(port, steps): (&Port, u64)| match port.scale {
                _ if row.status != RuleStatus::Computed => Value::Missing,
                None => Value::Bool(steps == 1),
                Some(scale) => Value::Number(scale.value(steps)),
            };
            let device = self
                .devices
                .get(row.device as usize)
                .map_or(Value::Missing, |name| Value::Text(name));
            let time = row
                .time
                .and_then(|time| Timestamp::from_microsecond(time).ok())
                .map_or(Value::Missing, Value::Time);
            writer.write_row(&Vec::from_iter(
                [device, time]
                    .into_iter()
                    .chain(self.interface.outputs.iter().zip(row.outputs).map(output)),
            ))?;
        }
        writer.finish()?.flush()
    }

    fn warn_of_odd_rows(&mut self) {
        let kinds = [
            (RuleStatus::Missing, Doubt::Missing, "miss an input of the rule, and have no result"),
            (
                RuleStatus::OutOfRange,
                Doubt::OutOfRange,
                "have an input outside the rule's range, and have no result",
            ),
        ];
        for (status, code, fault) in kinds {
            let count = RuleRow::unpack(&self.records, &self.interface)
                .filter(|row| row.status == status)
                .count();
            self.warnings
                .extend((count > 0).then(|| code.warning(format!("{count} rows {fault}"))));
        }
    }
}

impl Jobs<'_> {
    /// `joined` spares a request if the job ended while this party joined. Without `wait`, a job
    /// that has not ended is an error.
    pub fn result(
        &self,
        invitation: &Invitation,
        joined: Option<Joined>,
        wait: bool,
    ) -> Result<JointResult> {
        let ask = || self.session().cloud().standing(invitation.inquiry(wait));
        let mut standing = joined.map_or_else(ask, |joined| Ok(joined.standing))?;
        let record: Option<Record> = self.session().load(&invitation.record_name())?;
        let reply = loop {
            let status = invitation.status(&standing);
            status.error.map_or(Ok(()), Err)?;
            match standing {
                _ if record.is_none() => break None,
                Standing::Ended(reply) => break Some(reply),
                _ if wait => standing = ask()?,
                _ if status.missing.is_empty() => {
                    return Err(
                        Code::Unavailable.error("the job is still running", format!("pass {WAIT}"))
                    );
                }
                _ => {
                    return Err(Code::Unavailable.error(
                        format!(
                            "the job waits for {}",
                            name_some(status.missing.iter().map(String::as_str))
                        ),
                        format!("pass {WAIT}, or ask again later"),
                    ));
                }
            }
        };
        let (record, reply) = record.zip(reply).ok_or_else(|| {
            Code::NotFound.error("this home has not joined that job", "run `priviot job join`")
        })?;
        let opened = record.attempts.iter().find_map(|(key, devices)| {
            Some((key.open(&invitation.job, &reply.0)?, devices.clone()))
        });
        let (ending, devices) = opened.ok_or_else(|| {
            Code::Tampered.error(
                "the reply does not come from the enclave that this home attested",
                "the server swapped or altered it",
            )
        })?;
        ending?.map_or(Ok(JointResult::NotForThisParty), |conclusion| {
            self.interpret(invitation, record, conclusion, devices)
        })
    }

    fn interpret(
        &self,
        invitation: &Invitation,
        record: Record,
        mut conclusion: Conclusion,
        devices: Vec<String>,
    ) -> Result<JointResult> {
        conclusion.disclosure.task.clone_from(&invitation.json);
        let Circumstances { gaps, shortfalls, units_assumed, held, oblivious, .. } =
            read_result(&conclusion.disclosure.result)?;
        let Counts { read, used, duplicate, rejected, passes } = conclusion.statement.frames;
        let Record { attestation, nonce, attested_at, mut warnings, .. } = record;
        warnings.extend(shortfall::warnings(&invitation.terms, &shortfalls));
        warnings.extend(super::units::warnings(&invitation.terms, &units_assumed));
        // The evidence was verified when this home joined, and its file is sealed.
        let trust = if priviot_attest::is_simulated(&attestation.evidence) {
            priviot_attest::Trust::Simulated
        } else {
            self.catalogue().trust_policy()?.kind_of(&attestation.evidence)?
        };
        let receipt =
            Receipt::new(invitation.job.clone(), conclusion, Some(attestation), nonce, attested_at);
        // Finding them fetches the whole log, and a circuit reads none.
        let streams = match invitation.terms.work {
            Work::Circuit { .. } => Vec::new(),
            _ => self.session().streams_brought_to(invitation.job.hash())?,
        };
        let provenance = Provenance {
            trust,
            oblivious,
            frames: Frames {
                read,
                used,
                duplicate,
                rejected,
                gaps,
                ..shortfall::frames(&shortfalls)
            },
            memory: Memory { held, passes },
            job: invitation.job.id.to_string(),
            receipt: Some(self.session().keep_receipt(&receipt, streams)?),
        };
        let result = receipt.disclosure.as_ref().map_or("", |disclosure| &disclosure.result);
        if let Some(privacy) = &invitation.terms.privacy {
            let provenance = Provenance { frames: Frames::withheld(), ..provenance };
            return private_result(&invitation.terms.work, privacy, result, provenance, warnings);
        }
        Ok(match &invitation.terms.work {
            Work::Circuit { .. } => {
                let CircuitValues { outputs } = read_result(result)?;
                let Provenance { trust, oblivious, job, receipt, .. } = provenance;
                JointResult::Outputs(CircuitOutputs {
                    outputs,
                    trust,
                    oblivious,
                    job,
                    receipt,
                    warnings,
                })
            }
            Work::Training { training, .. } => {
                let (mut model, _) = Model::new(
                    read_result::<Fitted>(result)?.fit,
                    provenance,
                    Vec::new(),
                    format!("a sample with seed {}", training.seed),
                )?;
                model.warnings.extend(warnings);
                JointResult::Model(model.into())
            }
            Work::Rule { interface, .. } => {
                let mut results = RuleResults {
                    provenance,
                    warnings,
                    interface: interface.clone(),
                    devices,
                    records: read_result::<RuleRecords>(result)?.rows,
                };
                results.warn_of_odd_rows();
                JointResult::Rule(results.into())
            }
            Work::Statistics { is_grouped, dataset, clock, .. } => {
                let JointSummary { summary, columns, groups_withheld, withheld } =
                    read_result(result)?;
                let (fields, by) =
                    columns.split_at(columns.len().saturating_sub((*is_grouped).into()));
                let levels = by.first().map_or(&[][..], |column| column.levels());
                warnings.extend((!withheld.is_empty()).then(|| {
                    Doubt::NotAllowed
                        .warning(format!("some owner does not allow {}", withheld.join(" or ")))
                }));
                warnings.extend((groups_withheld > 0.0).then(|| {
                    Doubt::GroupsWithheld.warning(format!(
                        "{groups_withheld} groups are left out, since they have fewer rows or \
                         devices of some owner than it demands"
                    ))
                }));
                let columns = Vec::from_iter(fields);
                let Format1 { groups: stored } = read_result(result)?;
                let groups = stored.unwrap_or_else(|| groups(&summary, &columns));
                let names = GroupNames { columns: &columns, devices: &[], levels };
                let statistics = Statistics::new(groups, names, provenance, warnings, receipt);
                let zone = dataset.timezone.as_deref().filter(|_| *clock != Clock::default());
                JointResult::Statistics(
                    statistics.in_zone(invitation.terms.work.period(), zone).into(),
                )
            }
        })
    }
}

fn private_result(
    work: &Work,
    privacy: &Privacy,
    result: &str,
    provenance: Provenance,
    mut warnings: Vec<Warning>,
) -> Result<JointResult> {
    if let Work::Statistics { dataset, .. } = work {
        let zone = work.period().map(|_| dataset.timezone.clone().unwrap_or("UTC".into()));
        let statistics =
            PrivateStatistics::new(read_result(result)?, privacy, zone, provenance, warnings);
        return Ok(JointResult::PrivateStatistics(statistics.into()));
    }
    let found: NoisyFit = read_result(result)?;
    warnings.extend(found_ranges(privacy, &found.ranges));
    let mut model = Model::noised(found, privacy.guarantee(), provenance)?;
    model.warnings.extend(warnings);
    Ok(JointResult::Model(model.into()))
}
