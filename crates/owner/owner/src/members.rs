//! Who has keys to what.

use priviot_api::{Scope, TokenHash, TokenRecord};
use priviot_error::{Code, Error, Result, setting::HOME};
use priviot_job::{Digest, Identity, PublicKeys};
use serde::{Deserialize, Serialize};

use crate::{
    Access, Home, Owner, Place,
    catalogue::{Catalogue, Member, Role},
    home::Settings,
    setup::token,
};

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
    place: Place,
    catalogue: Digest,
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

pub(crate) fn parse<T: serde::de::DeserializeOwned>(
    what: &str,
    source: &str,
    json: &[u8],
) -> Result<T> {
    let malformed = |error| {
        Code::BadInput
            .error(format!("this is not {what}: {error}"), format!("`{source}` writes one"))
    };
    priviot_json::parse(what, FORMAT, json, malformed)
}

impl MemberRequest {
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

impl Member {
    pub(crate) fn token_record(&self) -> TokenRecord {
        TokenRecord {
            hash: self.token,
            scope: if self.role.is_admin() { Scope::Owner } else { Scope::Member },
            revoked: self.removed,
        }
    }
}

impl Home {
    /// Makes the keys of a home that belongs to no catalogue yet, or shows them again.
    pub fn request_membership(&self, access: Access<'_>) -> Result<MemberRequest> {
        let identity = match self.settings() {
            Ok(settings) if settings.catalogue.is_none() => settings.identity(access.passphrase)?,
            _ => {
                let _claim = self.claim()?;
                let identity = Identity::generate();
                self.save_settings(&Settings::new(
                    Place::default(),
                    None,
                    &identity,
                    access.passphrase,
                )?)?;
                identity
            }
        };
        Ok(MemberRequest {
            format: FORMAT,
            keys: identity.public().clone(),
            token: token(&identity).hash(),
        })
    }
}

impl Owner {
    pub fn join(home: Home, welcome: Welcome, access: Access<'_>) -> Result<Self> {
        let mut settings = home.settings()?;
        if settings.catalogue.is_some_and(|own| own != welcome.catalogue) {
            return Err(Code::AlreadyExists.error(
                "this home belongs to another catalogue",
                format!("run `priviot member request` with another {HOME}"),
            ));
        }
        settings.place = welcome.place;
        settings.catalogue = Some(welcome.catalogue);
        let owner = Self::open_with(home, &settings, access, true)?;
        owner.home.save_settings(&settings)?;
        Ok(owner)
    }

    pub fn members(&self) -> Vec<MemberInfo> {
        let catalogue = self.catalogue();
        let own = self.identity.public();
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

    /// For the member to compare with the admin, over a channel that the cloud does not carry.
    pub fn catalogue_fingerprint(&self) -> String {
        self.catalogue().id.spoken()
    }

    /// Adding the same member again only gives the welcome again.
    pub fn add_member(
        &mut self,
        name: &str,
        role: &NewRole,
        request: &MemberRequest,
    ) -> Result<Welcome> {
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
        self.require_admin()?;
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
            self.commit_and_tidy(|draft| draft.add_member(member(draft.catalogue)?))?;
        }
        let place = match &self.place {
            Place::Embedded(path) => {
                let path = self.home.folder().join(path);
                Place::Embedded(
                    std::path::absolute(&path)
                        .map_err(|error| Error::file("find", &path, &error))?,
                )
            }
            server => server.clone(),
        };
        Ok(Welcome { format: FORMAT, place, catalogue: self.catalogue().id })
    }

    pub(crate) fn require_admin(&self) -> Result<()> {
        let role = &self.catalogue().member(self.identity.public())?.role;
        if role.is_admin() { Ok(()) } else { Err(role.refusal()) }
    }
}
