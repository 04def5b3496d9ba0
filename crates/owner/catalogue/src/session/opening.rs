//! The ways into a catalogue: as its founder, as a member, and by its recovery key.

use priviot_error::{
    Code, Error, Result,
    setting::{SERVER, STORE},
};
use priviot_home::{RecoveryKey, Settings, store_token};
use priviot_job::{Digest, Identity};

use super::{Connection, Session};
use crate::{
    Catalogue, Receipts, Role,
    chain::Member,
    replica::{self, Replica, Senders},
};

/// An admin named after the user of this machine, and unlike any other member.
fn admin(identity: &Identity, catalogue: &Catalogue) -> Member {
    let user =
        std::env::var("USER").ok().filter(|user| !user.trim().is_empty()).unwrap_or("owner".into());
    let is_taken = catalogue.members.iter().any(|member| member.name == user);
    let name = if is_taken {
        format!("{user}-{}", &identity.public().fingerprint().to_string()[..4])
    } else {
        user
    };
    Member {
        name,
        role: Role::Admin,
        keys: identity.public().clone(),
        token: store_token(identity).hash(),
        removed: false,
    }
}

impl Session {
    /// Appends a new catalogue's first entry. The folder is no home until it is [settled](Self::settle).
    pub fn found(connection: Connection, recovery: &RecoveryKey) -> Result<Self> {
        let mut replica = Replica::new(Catalogue::generate());
        replica.append(&*connection.cloud, recovery.identity(), |draft| {
            draft.add_recovery_key(recovery.identity());
            draft.add_member(admin(&connection.identity, draft.catalogue))
        })?;
        Ok(Self { connection, replica })
    }

    /// Makes `newcomer` an admin of the catalogue that the recovery key has endorsed. Nothing can
    /// tell whether the store shows all of that catalogue.
    pub fn recover(
        recovery: &RecoveryKey,
        newcomer: Identity,
        connect: impl Fn(Identity) -> Result<Connection>,
    ) -> Result<Self> {
        let wrong_store = |error: Error| {
            match error.code {
            Code::Denied => Code::Denied.error(
                "this store has no owner with that recovery key",
                format!("check {SERVER} or {STORE}; after `priviot key rotate`, only the newest key works"),
            ),
            _ => error,
        }
        };
        let recovery = recovery.identity();
        let cloud = connect(recovery.clone()).map_err(wrong_store)?.cloud;
        let entries = replica::fetch(&*cloud, 0, None).map_err(wrong_store)?;
        let mut replica = Replica::new(Catalogue::unlock(&entries, recovery).map_err(wrong_store)?);
        replica.accept(entries, recovery).map_err(wrong_store)?;
        let endorsed = replica.catalogue.member(recovery.public()).map_err(wrong_store)?;
        if endorsed.role != Role::Recovery {
            return Err(Code::Tampered.error(
                "the store shows a catalogue that this recovery key did not endorse",
                "do not trust this store",
            ));
        }
        cloud.put_token(admin(&newcomer, &replica.catalogue).token_record())?;
        replica.append(&*cloud, recovery, |draft| {
            draft.add_member(admin(&newcomer, draft.catalogue))
        })?;
        let connection = connect(newcomer)?;
        if let Some(zone) = &replica.catalogue.registers.timezone {
            connection.home.set_timezone(zone)?;
        }
        Ok(Self { connection, replica })
    }

    /// The settings come last: until they are there, the folder is no home.
    pub fn settle(mut self, mut settings: Settings) -> Result<Self> {
        self.remember()?;
        if self.home().is_scratch() {
            return Ok(self);
        }
        settings.catalogue = Some(self.catalogue().id);
        self.home().save_settings(&settings).map(|()| self)
    }

    /// The current state of the catalogue whose first entry has the digest `id`.
    pub fn open(connection: Connection, id: Digest, senders: Senders) -> Result<Self> {
        let Connection { home, identity, cloud, open_log, .. } = &connection;
        let is_untidy = super::tidy::is_due(home);
        let senders = if is_untidy { Senders::All } else { senders };
        let replica = Replica::current(home, identity, &**cloud, &*open_log(home)?, id, senders)?;
        replica.catalogue.member(identity.public())?;
        Receipts::of(home).seal_plain(identity, &replica.catalogue)?;
        let session = Self { connection, replica };
        match is_untidy.then(|| session.tidy()) {
            // A store that cannot be written can still be read. The next command tries again.
            Some(Err(error)) if !error.is_failure_to_write() => Err(error),
            _ => Ok(session),
        }
    }
}
