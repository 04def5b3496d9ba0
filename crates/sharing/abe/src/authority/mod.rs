//! The key management service: it issues keys, revokes them, and opens group signatures.

mod folder;
mod seed;

use std::time::{SystemTime, UNIX_EPOCH};

use blstrs::{Gt, Scalar};
use group::Group as _;
use priviot_error::{
    Code, Error, Result,
    setting::{AGENT, ATTRIBUTES, AUTHORITY, DEVICE},
};
use priviot_job::{Digest, Identity, Signature};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Access, Bulletin, Holder, Key, Parameters, Policy, Proof, REVOKED_MAX, Secret,
    bulletin::Notice,
    curve::{Coins, Points, Target, powers},
    fabeo::{self, Scheme},
    group::{Group, Manager},
    key::pairing_secret,
};
use folder::Folder;
pub use seed::{HomeLock, Protection};

/// So that all of them fit in one message to an agent.
const KEYS_MAX: usize = 40_000;
const NAME_BYTES_MAX: usize = 255;

/// An open authority. No other process can open its folder until it is dropped.
pub struct Authority {
    folder: Folder,
    master: Master,
    register: Register,
}

struct Master {
    seed: Secret,
    signer: Identity,
}

#[derive(Clone, Serialize, Deserialize)]
struct Register {
    /// By serial number.
    records: Vec<Record>,
    bulletin: Bulletin,
    /// One for each generation of the group after the first. Without them, a restored backup would
    /// come to a key again for which a device that it now revokes has a certificate.
    group_salts: Vec<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub serial: u32,
    pub role: Role,
    pub access: Option<Access>,
    /// Unix seconds.
    pub issued_at: u64,
    pub revoked_at: Option<u64>,
    /// Keeps secrets apart even if a restored backup gives out a serial number again.
    salt: Digest,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Reader,
    /// A member of the group.
    Device,
    /// Its key goes only into an attested enclave at this address, which serves the named devices.
    Agent {
        address: String,
        serves: Vec<String>,
    },
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl Master {
    fn new(seed: Secret) -> Self {
        let signing = Secret::derive("priviot 1 authority signer", &[seed.expose()]);
        Self { seed, signer: Identity::from_seed(signing.0.into()) }
    }

    fn alpha(&self, scheme: Scheme) -> Zeroizing<Scalar> {
        Coins::new("priviot 1 master secret", &[self.seed.expose(), &[scheme as u8]])
            .scalar()
            .into()
    }

    fn first_bulletin(&self) -> Bulletin {
        let base = |scheme| Target::new(&powers(&[(Gt::generator(), *self.alpha(scheme))]));
        let parameters = Parameters {
            keys: self.signer.public().clone(),
            ciphertext_policy: base(Scheme::CiphertextPolicy),
            key_policy: base(Scheme::KeyPolicy),
        };
        let group = self.group(&[], &[]);
        Notice { parameters, version: 1, revoked: Vec::new(), group }.sign(&self.signer)
    }

    fn secret_of(&self, record: &Record) -> Secret {
        Secret::derive("priviot 1 holder secret", &[self.seed.expose(), &record.salt.0])
    }

    /// Of the generation that the last of `salts` started.
    fn manager(&self, salts: &[Digest]) -> Manager {
        Manager::new(&self.seed, salts.len() as u32, salts.last().copied().unwrap_or_default())
    }

    fn group(&self, salts: &[Digest], records: &[Record]) -> Group {
        let manager = self.manager(salts);
        let members = records.iter().filter(|record| record.is_current_device());
        let certify = |record: &Record| (record.serial, manager.certify(&self.secret_of(record)));
        Group { key: manager.key(), certificates: members.map(certify).collect() }
    }
}

impl Role {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Device => "device",
            Self::Agent { .. } => "agent",
        }
    }
}

impl Record {
    pub fn is_current(&self) -> bool {
        self.revoked_at.is_none()
    }

    fn is_current_device(&self) -> bool {
        self.is_current() && self.role == Role::Device
    }
}

impl Authority {
    pub fn bulletin(&self) -> &Bulletin {
        &self.register.bulletin
    }

    pub fn records(&self) -> &[Record] {
        &self.register.records
    }

    fn current(&self) -> impl Iterator<Item = &Record> {
        self.records().iter().filter(|record| record.is_current())
    }

    /// Whether a key has that name, be it current or revoked.
    pub fn has_issued(&self, name: &str) -> bool {
        self.records().iter().any(|record| record.name == name)
    }

    /// The current key of that name.
    pub fn record(&self, name: &str) -> Result<&Record> {
        if let Some(record) = self.current().find(|record| record.name == name) {
            return Ok(record);
        }
        if self.has_issued(name) {
            let cause = format!("the key of {name:?} is revoked");
            return Err(Code::NotFound
                .error(cause, "`priviot abe keygen` issues a new one, under a new name"));
        }
        Err(Error::unknown_name("key", name, self.current().map(|record| record.name.as_str())))
    }

    /// The names on the current keys that open what is encrypted under `policy`.
    pub fn readers(&self, policy: &Policy) -> Vec<&str> {
        let reads = |record: &&Record| match &record.access {
            Some(Access::Attributes(own)) => policy.admits(own, Some(&record.name)),
            _ => false,
        };
        self.current().filter(reads).map(|record| record.name.as_str()).collect()
    }

    /// Only digests are signed, and each names its purpose.
    pub fn sign(&self, digest: Digest) -> Signature {
        self.master.signer.sign(digest)
    }

    /// A secret that only this authority can derive.
    pub fn derive(&self, purpose: &str, salt: &[u8]) -> Secret {
        Secret::derive(purpose, &[self.master.seed.expose(), salt])
    }

    /// The key is on record before it exists, so that it can always be revoked.
    pub fn issue(&mut self, name: &str, role: Role, access: Option<Access>) -> Result<Key> {
        self.check_request(name, &role, access.as_ref())?;
        let record = Record {
            name: name.into(),
            serial: self.records().len() as u32,
            role,
            access,
            issued_at: now(),
            revoked_at: None,
            salt: Digest(priviot_job::random()),
        };
        let mut register = self.register.clone();
        if record.role == Role::Device {
            let manager = self.master.manager(&register.group_salts);
            let certificate = manager.certify(&self.master.secret_of(&record));
            register.bulletin =
                self.amended(|notice| notice.group.certificates.push((record.serial, certificate)));
        }
        register.records.push(record.clone());
        self.save(register).map(|()| self.key(&record))
    }

    fn check_request(&self, name: &str, role: &Role, access: Option<&Access>) -> Result<()> {
        if name.trim().is_empty() || name.len() > NAME_BYTES_MAX {
            let cause =
                format!("a key's name is not blank, and has at most {NAME_BYTES_MAX} bytes");
            return Err(Code::Usage.error(cause, "choose another name"));
        }
        if self.record(name).is_ok() {
            let cause = format!("{name:?} has a key already");
            return Err(Code::AlreadyExists.error(cause, "choose another name"));
        }
        // Ciphertexts for `@name` outlive the revocation, and agents serve devices by their names.
        if self.has_issued(name) {
            return Err(Code::AlreadyExists.error(
                format!("{name:?} is the name of a revoked key, and a new one would open what was for that"),
                "choose a name that `priviot abe list` does not show",
            ));
        }
        if self.records().len() >= KEYS_MAX {
            let cause = format!("this authority has issued its {KEYS_MAX} keys");
            return Err(Code::Limit.error(cause, format!("set up another with {AUTHORITY}")));
        }
        if matches!(access, Some(Access::Policy(policy)) if policy.names_a_holder()) {
            let cause = "the policy of a key cannot use @, since a ciphertext has no holder";
            return Err(Code::Usage.error(cause, "use plain attributes"));
        }
        if *role != Role::Reader && matches!(access, Some(Access::Policy(_))) {
            let cause = "messages carry a policy, so the key of a device or an agent cannot";
            return Err(Code::Usage.error(cause, format!("give it {ATTRIBUTES}")));
        }
        if *role != Role::Device && access.is_none() {
            return Err(
                Code::Usage.error("this key would open nothing", format!("give it {ATTRIBUTES}"))
            );
        }
        let Role::Agent { address, serves } = role else { return Ok(()) };
        let is_there = |record: &&Record| matches!(&record.role, Role::Agent { address: own, .. } if own == address);
        if let Some(other) = self.current().find(is_there) {
            let cause = format!("the agent {:?} is at {address} already", other.name);
            return Err(Code::AlreadyExists.error(cause, "revoke it, or choose another address"));
        }
        self.check_devices(serves)
    }

    fn check_devices(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| match self.record(name)?.role {
            Role::Device => Ok(()),
            _ => Err(Code::Usage.error(
                format!("{name:?} is no device"),
                format!("issue a device's key with {DEVICE}"),
            )),
        })
    }

    /// A key for the record, with fresh randomness.
    pub fn key(&self, record: &Record) -> Key {
        let holder = Holder {
            name: record.name.clone(),
            serial: record.serial,
            access: record.access.clone(),
            authority: self.bulletin().parameters().clone(),
        };
        let scheme = match record.access {
            Some(Access::Policy(_)) => Scheme::KeyPolicy,
            _ => Scheme::CiphertextPolicy,
        };
        let issue = |side| fabeo::issue(&self.master.alpha(scheme), &side);
        let points = holder.side().map_or_else(Points::default, issue);
        Key { holder, points, secret: self.master.secret_of(record) }
    }

    /// Lets an agent serve more devices.
    pub fn attach(&mut self, agent: &str, devices: &[String]) -> Result<()> {
        self.check_devices(devices)?;
        let mut register = self.register.clone();
        let record = &mut register.records[self.record(agent)?.serial as usize];
        let Role::Agent { serves, .. } = &mut record.role else {
            let hint = format!("issue an agent's key with {AGENT}");
            return Err(Code::Usage.error(format!("{agent:?} is no agent"), hint));
        };
        serves.extend_from_slice(devices);
        serves.sort();
        serves.dedup();
        register.bulletin = self.amended(|_| {});
        self.save(register)
    }

    /// The current devices that an agent serves, each with the secret that the two share.
    pub fn pairings(&self, agent: &Record) -> Vec<(u32, Secret)> {
        let Role::Agent { serves, .. } = &agent.role else { return Vec::new() };
        let names: std::collections::HashSet<_> = serves.iter().collect();
        (self.records().iter())
            .filter(|record| record.is_current_device() && names.contains(&record.name))
            .map(|device| {
                (device.serial, pairing_secret(&self.master.secret_of(device), agent.serial))
            })
            .collect()
    }

    /// Whatever is encrypted with the new bulletin is closed to the key. Nothing older changes.
    pub fn revoke(&mut self, name: &str) -> Result<Record> {
        let serial = self.record(name)?.serial;
        let mut register = self.register.clone();
        register.records[serial as usize].revoked_at = Some(now());
        let record = register.records[serial as usize].clone();
        if record.access.is_some() && self.bulletin().notice.revoked.len() >= REVOKED_MAX {
            return Err(Code::Limit.error(
                format!("this authority has revoked {REVOKED_MAX} keys that decrypt, its limit"),
                format!("set up another with {AUTHORITY}, and issue keys to those who stay"),
            ));
        }
        register.bulletin = self.amended(|notice| {
            notice.revoked.extend(record.access.as_ref().map(|_| serial));
            notice.revoked.sort_unstable();
            if record.role == Role::Device {
                register.group_salts.push(Digest(priviot_job::random()));
                notice.group = self.master.group(&register.group_salts, &register.records);
            }
        });
        self.save(register).map(|()| record)
    }

    /// The device that made a signature, in this generation or an earlier one.
    pub fn identify(&self, proof: &Proof) -> Result<&Record> {
        let salts = &self.register.group_salts;
        let manager =
            self.master.manager(salts.get(..proof.generation() as usize).unwrap_or(salts));
        let mut devices = self.records().iter().filter(|record| record.role == Role::Device);
        let signer = manager.open(proof).and_then(|certificate| {
            devices.find(|device| manager.certify(&self.master.secret_of(device)) == certificate)
        });
        signer.ok_or_else(|| {
            let cause = "no device of this authority made that signature";
            Code::Tampered.error(cause, format!("check {AUTHORITY}, and that it was copied whole"))
        })
    }

    fn amended(&self, edit: impl FnOnce(&mut Notice)) -> Bulletin {
        let mut notice = self.bulletin().notice.clone();
        notice.version += 1;
        edit(&mut notice);
        notice.sign(&self.master.signer)
    }
}
