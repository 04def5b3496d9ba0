//! Attesting a job's enclave, and sending it this party's input or consent.

use std::path::PathBuf;

use priviot_circuit::{Code as Steps, Format};
use priviot_error::{
    Code, Doubt, Result, Setting,
    setting::{
        COLUMN, DEVICE, FROM, FUNCTION, INPUT, MIN_DEVICES, MIN_ROWS, PROGRAM, PROTECT, STORE_AS,
        STORED, STREAM, TIMEZONE, TO, WHERE, first_given, needs, one_at_most,
    },
};
use priviot_joint::{Brought, Consent, Demands, Invitation, Joined, Joining, JointResult};
use priviot_learn::Minimum;
use serde::{Deserialize, Serialize};

use super::{
    NamedCard,
    circuits::{self, LowBit},
};
use crate::{
    Owner, Request, Rows, User,
    values::{self, in_file},
};

/// What a party lets a job do beyond an aggregate.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allowance {
    Exact,
    Noisy,
    Extremes,
    Quantiles,
    Levels,
    Mlp,
    Trees,
    UnseenCircuit,
}

impl Allowance {
    pub(crate) fn consent(
        allowed: &[Self],
        protect: Option<&str>,
        minimum: Option<Setting>,
    ) -> Consent {
        Consent {
            allows_exact: allowed.contains(&Self::Exact),
            allows_noisy: allowed.contains(&Self::Noisy),
            protects: crate::budgets::protected(protect),
            minimum,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JoinJob {
    pub job: String,
    /// Parties, each with the card that it must have.
    pub expect: Vec<NamedCard>,
    /// The one that this party brings, as it is now.
    pub stream: Option<String>,
    pub rows: Rows,
    /// No figure is released that rests on fewer of this party's rows, or devices.
    pub min_rows: Option<u64>,
    pub min_devices: Option<u64>,
    pub allow: Vec<Allowance>,
    /// What one person is in the stream, if a private job protects another unit than the device.
    pub protect: Option<String>,
    /// Each is a name in the job's terms, with this party's own for that column.
    pub columns: Vec<(String, String)>,
    /// Lets the job branch on readings, if every party does.
    pub no_oblivious: bool,
    pub secrets: Secrets,
    /// Until the job has ended.
    pub wait: bool,
}

/// What a party brings to a circuit or a rule.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    /// One in hexadecimal for each of this party's values.
    pub inputs: Vec<String>,
    /// This party's copy of the job's public circuit, which must be the same.
    pub circuit: Option<PathBuf>,
    pub function: Option<SecretFunction>,
    /// A secret programming, as a file of numbers.
    pub program: Option<PathBuf>,
    pub table_order: Option<LowBit>,
    /// Leaves the function, or else the input, sealed at the server under this name.
    pub store_as: Option<String>,
    /// The name of what was left there.
    pub stored: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretFunction {
    /// A circuit or a rule.
    File(PathBuf),
    /// Its text.
    Rule(String),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum JoinedOrEnded {
    Joined(Box<Joined>),
    Ended(JointResult),
}

impl Secrets {
    fn fill(&self, invitation: &Invitation, joining: &mut Joining) -> Result<()> {
        let stored = (STORED, self.stored.is_some());
        one_at_most([
            (FUNCTION, self.function.is_some()),
            (PROGRAM, self.program.is_some()),
            stored,
        ])?;
        one_at_most([(STORE_AS, self.store_as.is_some()), stored])?;
        let read = |path: &PathBuf| circuits::read(path, self.table_order);
        let public = self.circuit.as_ref().map(read).transpose()?.map(|file| file.circuit);
        joining.circuit = public.as_ref().map(|circuit| Steps::new(circuit).header);
        invitation.check_circuit(joining)?;
        if !self.inputs.is_empty() {
            joining.input = Some(Brought::Bits(invitation.input(&self.inputs)?));
        }
        let program = match (&self.function, &self.program) {
            (Some(SecretFunction::File(path)), _) => Some(match read(path)? {
                file if file.format == Format::Rule => {
                    invitation.program_for_rule(&values::read_text(path)?)
                }
                file => invitation.program_for(&file.circuit),
            }),
            (Some(SecretFunction::Rule(rule)), _) => Some(invitation.program_for_rule(rule)),
            (None, Some(path)) => Some(
                invitation
                    .read_program(circuits::open(path)?, public.as_ref())
                    .map_err(in_file(path)),
            ),
            (None, None) => None,
        };
        joining.program = program.transpose()?.map(Brought::Bits);
        if let Some(name) = &self.stored {
            *joining.largest(invitation) = Some(Brought::Stored(name.clone()));
        }
        Ok(())
    }
}

impl JoinJob {
    /// All but the secrets, which only the job's terms give a meaning.
    fn joining(&self, owner: &Owner) -> Result<Joining> {
        let of_readings = first_given([
            (FROM, self.rows.from.is_some()),
            (TO, self.rows.to.is_some()),
            (WHERE, !self.rows.filters.is_empty()),
            (TIMEZONE, self.rows.timezone.is_some()),
            (DEVICE, !self.rows.devices.is_empty()),
            (MIN_ROWS, self.min_rows.is_some()),
            (MIN_DEVICES, self.min_devices.is_some()),
            (PROTECT, self.protect.is_some()),
            (COLUMN, !self.columns.is_empty()),
        ]);
        needs(of_readings, STREAM, self.stream.is_some())?;
        let pin = |named: &NamedCard| {
            Ok((named.name.clone(), named.card.clone().ok_or_else(|| named.lacks_card())?))
        };
        let minimum = first_given([
            (MIN_ROWS, self.min_rows.is_some()),
            (MIN_DEVICES, self.min_devices.is_some()),
        ]);
        let allows = |what| self.allow.contains(&what);
        Ok(Joining {
            engine: super::engine(owner),
            pinned: self.expect.iter().map(pin).collect::<Result<_>>()?,
            scope: self
                .stream
                .clone()
                .map(|stream| self.rows.clone().scope(stream, owner))
                .transpose()?,
            demands: Demands {
                minimum: Minimum {
                    rows: self.min_rows.unwrap_or(Minimum::ROWS_DEFAULT),
                    devices: self.min_devices.unwrap_or(0),
                },
                allows_extremes: allows(Allowance::Extremes),
                allows_quantiles: allows(Allowance::Quantiles),
                allows_levels: allows(Allowance::Levels),
            },
            consent: Allowance::consent(&self.allow, self.protect.as_deref(), minimum),
            columns: self.columns.clone(),
            allowed_models: [
                (Allowance::Mlp, crate::training::ModelKind::Mlp),
                (Allowance::Trees, crate::training::ModelKind::Trees),
            ]
            .into_iter()
            .filter_map(|(allowance, kind)| allows(allowance).then_some(kind))
            .collect(),
            allows_unseen_circuit: allows(Allowance::UnseenCircuit),
            waives_oblivious: self.no_oblivious,
            wait: self.wait,
            ..Joining::default()
        })
    }
}

impl Request for JoinJob {
    type Reply = JoinedOrEnded;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<JoinedOrEnded> {
        let mut joining = self.joining(owner)?;
        let (mut jobs, invitation) = super::invited(&self.job, owner, user)?;
        self.secrets.fill(&invitation, &mut joining)?;
        invitation.check(&joining)?;
        jobs.check_affordable(&invitation, &joining)?;
        user.consent(&(&invitation).into())?;
        if let Some(name) = self.secrets.store_as {
            let stored = Brought::Stored(name.clone());
            let Some(Brought::Bits(bits)) = joining.largest(&invitation).replace(stored) else {
                let hint = format!("{STORE_AS} keeps an {INPUT}, a {FUNCTION} or a {PROGRAM}");
                return Err(Code::Usage.error("there is nothing to store", hint));
            };
            jobs.store_input(&name, &bits)?;
        }
        let joined = jobs.join(&invitation, &joining, &|progress| user.progress(progress))?;
        if !self.wait {
            user.warn_all(&joined.warnings);
            return Ok(JoinedOrEnded::Joined(joined.into()));
        }
        // The result says again that it was simulated.
        let others = joined.warnings.iter().filter(|warning| warning.code != Doubt::Simulated);
        others.for_each(|warning| user.warn(warning));
        let result = jobs.result(&invitation, Some(joined), true)?;
        user.warn_all(result.warnings());
        Ok(JoinedOrEnded::Ended(result))
    }
}
