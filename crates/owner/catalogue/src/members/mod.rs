//! Who has keys to what.

mod departure;
mod lineage;

use priviot_api::TokenHash;
use priviot_error::{Code, Error, Result};
use priviot_home::{Place, store_token};
use priviot_job::{Digest, Identity, PublicKeys};
use serde::{Deserialize, Serialize};

use crate::{
    Session,
    chain::{Catalogue, Member, Role},
};

pub use departure::Departure;

const FORMAT: u64 = 1;

/// What a newcomer hands to an admin. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberRequest {
    format: u64,
    keys: PublicKeys,
    token: TokenHash,
}

/// What the admin hands back: where the store is, and which catalogue to expect there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    format: u64,
    pub place: Place,
    pub catalogue: Digest,
}

#[derive(Clone, Debug)]
pub enum NewRole {
    Admin,
    Enroller,
    /// Of these streams.
    Analyst(Vec<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct MemberInfo {
    pub name: String,
    pub role: &'static str,
    /// An analyst's.
    pub streams: Vec<String>,
    pub fingerprint: String,
    pub removed: bool,
    pub this_home: bool,
}

fn parse<T: serde::de::DeserializeOwned>(what: &str, source: &str, json: &[u8]) -> Result<T> {
    let malformed = |error| {
        Code::BadInput
            .error(format!("this is not {what}: {error}"), format!("`{source}` writes one"))
    };
    priviot_json::parse(what, FORMAT, json, malformed)
}

impl MemberRequest {
    pub fn of(identity: &Identity) -> Self {
        Self {
            format: FORMAT,
            keys: identity.public().clone(),
            token: store_token(identity).hash(),
        }
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        parse("a member's request", "priviot member request", json)
    }

    pub fn fingerprint(&self) -> String {
        self.keys.fingerprint().spoken()
    }
}

impl Welcome {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        parse("a welcome", "priviot member add", json)
    }
}

/// The people and programs that hold keys.
pub struct Members<'a> {
    session: &'a mut Session,
}

impl<'a> Members<'a> {
    pub fn of(session: &'a mut Session) -> Self {
        Self { session }
    }

    fn catalogue(&self) -> &Catalogue {
        self.session.catalogue()
    }

    pub fn list(&self) -> Vec<MemberInfo> {
        let catalogue = self.catalogue();
        let own = self.session.identity().public();
        let describe = |member: &Member| MemberInfo {
            name: member.name.clone(),
            role: member.role.name(),
            streams: match &member.role {
                Role::Analyst(streams) => streams
                    .iter()
                    .filter_map(|&index| Some(catalogue.streams.get(index)?.name.clone()))
                    .collect(),
                _ => Vec::new(),
            },
            fingerprint: member.keys.fingerprint().spoken(),
            removed: member.removed,
            this_home: member.keys == *own,
        };
        catalogue.members.iter().map(describe).collect()
    }

    /// Adding the same member again only gives the welcome again.
    pub fn add(&mut self, name: &str, role: &NewRole, request: &MemberRequest) -> Result<Welcome> {
        let member = |catalogue: &Catalogue| -> Result<Member> {
            let role = match role {
                NewRole::Admin => Role::Admin,
                NewRole::Enroller => Role::Enroller,
                NewRole::Analyst(streams) => Role::Analyst(
                    streams
                        .iter()
                        .map(|name| Ok(catalogue.stream(name)?.0))
                        .collect::<Result<_>>()?,
                ),
            };
            Ok(Member {
                name: name.into(),
                role,
                keys: request.keys.clone(),
                token: request.token,
                removed: false,
            })
        };
        self.session.require_admin()?;
        // A request that named another's token would get that token revoked when its member leaves.
        if self
            .catalogue()
            .members
            .iter()
            .any(|known| known.token == request.token && known.keys != request.keys)
        {
            return Err(Code::BadInput.error(
                "the request names another member's token",
                "ask for a new one from `priviot member request`",
            ));
        }
        let wanted = member(self.catalogue())?;
        if !self
            .catalogue()
            .member(&request.keys)
            .is_ok_and(|known| (&known.name, &known.role) == (&wanted.name, &wanted.role))
        {
            self.session.commit_and_tidy(|draft| draft.add_member(member(draft.catalogue)?))?;
        }
        let place = match self.session.place() {
            Place::Embedded(path) => {
                let path = self.session.home().folder().join(path);
                Place::Embedded(
                    std::path::absolute(&path)
                        .map_err(|error| Error::file("find", &path, &error))?,
                )
            }
            server => server.clone(),
        };
        Ok(Welcome { format: FORMAT, place, catalogue: self.catalogue().id })
    }
}
