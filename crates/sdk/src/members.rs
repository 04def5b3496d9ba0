//! Admitting and removing members, and replacing the recovery key.

use priviot_catalogue::{Members, NewRole, Senders};
use priviot_error::{Code, Result, setting::STREAM};
use priviot_home::{Place, RecoveryKey, Settings};
use priviot_job::Identity;
use serde::{Deserialize, Deserializer, Serialize};
use zeroize::Zeroizing;

use crate::{
    Owner, Request, User,
    homes::{HandOver, claim},
    values,
};

pub use priviot_catalogue::{Departure, MemberInfo, MemberRequest, Welcome};

/// On the newcomer's machine: makes the keys of a home that belongs to no catalogue yet, or shows them again.
#[derive(Deserialize)]
pub struct RequestMembership {
    pub passphrase: Option<Zeroizing<String>>,
}

#[derive(Serialize)]
pub struct Candidate {
    /// To read to the admin, by a way that the cloud does not carry.
    pub fingerprint: String,
    pub request: MemberRequest,
}

impl Candidate {
    fn of(identity: &Identity) -> Self {
        let request = MemberRequest::of(identity);
        Self { fingerprint: request.fingerprint(), request }
    }
}

impl Request for RequestMembership {
    type Reply = Candidate;

    fn perform(self, owner: &mut Owner, _: &dyn User) -> Result<Candidate> {
        let home = owner.home()?;
        let passphrase = values::exposed(&self.passphrase);
        if let Some(settings) = home.settings().ok().filter(|settings| settings.catalogue.is_none())
        {
            return Ok(Candidate::of(&settings.identity(passphrase)?));
        }
        let _claim = claim(&home)?;
        let identity = Identity::generate();
        home.save_settings(&Settings::new(Place::default(), None, &identity, passphrase)?)?;
        Ok(Candidate::of(&identity))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoleName {
    Admin,
    Enroller,
    Analyst,
}

/// Adding the same member again only gives the welcome again.
#[derive(Deserialize)]
pub struct AddMember {
    pub name: String,
    #[serde(deserialize_with = "request")]
    pub request: MemberRequest,
    pub role: RoleName,
    /// Those that an analyst may read.
    pub streams: Vec<String>,
}

#[derive(Serialize)]
pub struct AddedMember {
    pub name: String,
    /// Of the newcomer's keys.
    pub fingerprint: String,
    /// Its fingerprint, to read to the newcomer.
    pub catalogue: String,
    pub welcome: Welcome,
}

impl Request for AddMember {
    type Reply = AddedMember;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<AddedMember> {
        let role = match (self.role, self.streams.is_empty()) {
            (RoleName::Analyst, false) => NewRole::Analyst(self.streams),
            (RoleName::Admin, true) => NewRole::Admin,
            (RoleName::Enroller, true) => NewRole::Enroller,
            (RoleName::Analyst, true) => {
                let hint = format!("name each with {STREAM}");
                return Err(
                    Code::Usage.error("an analyst reads only the streams that are named", hint)
                );
            }
            (_, false) => {
                let hint = format!("leave out {STREAM}");
                return Err(Code::Usage.error("only an analyst is limited to streams", hint));
            }
        };
        let welcome = Members::of(owner.session(user)?).add(&self.name, &role, &self.request)?;
        Ok(AddedMember {
            name: self.name,
            fingerprint: self.request.fingerprint(),
            catalogue: welcome.catalogue.spoken(),
            welcome,
        })
    }
}

/// On the newcomer's machine: enters the catalogue that a welcome names.
#[derive(Deserialize)]
pub struct AcceptWelcome {
    #[serde(deserialize_with = "welcome")]
    pub welcome: Welcome,
}

#[derive(Serialize)]
pub struct Membership {
    pub member: Option<MemberInfo>,
    /// Its fingerprint.
    pub catalogue: String,
}

impl Request for AcceptWelcome {
    type Reply = Membership;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Membership> {
        let Welcome { place, catalogue, .. } = self.welcome;
        let home = owner.home()?;
        let mut settings = home.settings()?;
        if settings.catalogue.is_some_and(|own| own != catalogue) {
            return Err(Code::AlreadyExists.error(
                "this home belongs to another catalogue",
                "ask for membership again, from a new home",
            ));
        }
        settings.place = place;
        settings.catalogue = Some(catalogue);
        let session = owner.open(&settings, Senders::All, user)?;
        home.save_settings(&settings)?;
        let members = Members::of(owner.session.insert(session)).list();
        let member = members.into_iter().find(|member| member.this_home);
        Ok(Membership { member, catalogue: catalogue.spoken() })
    }
}

#[derive(Deserialize)]
pub struct ListMembers {}

impl Request for ListMembers {
    type Reply = Vec<MemberInfo>;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Self::Reply> {
        Ok(Members::of(owner.session(user)?).list())
    }
}

/// Also replaces every key that they had, and revokes the tokens that they issued.
#[derive(Deserialize)]
pub struct RemoveMembers {
    pub names: Vec<String>,
    /// Members whom they let in, and the ids of tokens, that are known to be in other hands.
    pub keep: Vec<String>,
}

#[derive(Serialize)]
pub struct RemovedMembers {
    #[serde(flatten)]
    pub departure: Departure,
    /// The first of them.
    pub name: String,
    pub removed: bool,
}

impl Request for RemoveMembers {
    type Reply = RemovedMembers;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<RemovedMembers> {
        let name = self.names.first().cloned();
        let name =
            name.ok_or_else(|| Code::Usage.error("no member is named", "name at least one"))?;
        let mut members = Members::of(owner.session(user)?);
        let departure = members.plan_removal(&self.names, &self.keep)?;
        user.confirm(&format!(
            "This is for good, and replaces the keys of the catalogue and of every stream.\n{}",
            describe(&departure)
        ))?;
        members.remove(&departure)?;
        Ok(RemovedMembers { departure, name, removed: true })
    }
}

/// Replaces the recovery key, and the keys of the catalogue and of every stream.
pub struct RotateKeys<'a> {
    /// Someone else may have had the old recovery key, so the homes made with it are removed.
    pub stolen: bool,
    /// Members, and the ids of tokens, that are known to be in the right hands.
    pub keep: Vec<String>,
    /// The old recovery key works until this has succeeded.
    pub hand_over: HandOver<'a, Rotated>,
}

#[derive(Serialize)]
pub struct Rotated {
    #[serde(flatten)]
    pub departure: Departure,
    pub recovery_key: Zeroizing<String>,
}

impl Request for RotateKeys<'_> {
    type Reply = Rotated;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Rotated> {
        let mut members = Members::of(owner.session(user)?);
        let departure = members.plan_rotation(self.stolen, &self.keep)?;
        user.confirm(&format!(
            "The present recovery key will stop working, and a new one will be shown once.\n{}",
            describe(&departure)
        ))?;
        let key = RecoveryKey::generate();
        let reply = Rotated { departure, recovery_key: key.expose() };
        members.rotate_keys(&reply.departure, &key, || (self.hand_over)(&reply))?;
        Ok(reply)
    }
}

/// A line for the members who go, and one for the tokens.
pub fn describe(departure: &Departure) -> String {
    let lists = [("Members removed", &departure.members), ("Tokens revoked", &departure.tokens)];
    let filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
    filled.map(|(heading, names)| format!("{heading}: {}\n", names.join(", "))).collect()
}

fn request<'de, D: Deserializer<'de>>(input: D) -> Result<MemberRequest, D::Error> {
    values::document(input, MemberRequest::from_json)
}

fn welcome<'de, D: Deserializer<'de>>(input: D) -> Result<Welcome, D::Error> {
    values::document(input, Welcome::from_json)
}
