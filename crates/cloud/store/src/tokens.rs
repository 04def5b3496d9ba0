use priviot_api::{Scope, TokenHash, TokenRecord};
use priviot_error::{Code, Result};

use crate::{
    Attempt, OwnerId, Store,
    sql::{Lock, Sql, values},
};

const TOKENS_MAX: i64 = 100_000;

/// Whom a valid token stands for.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub owner: OwnerId,
    pub scope: Scope,
    /// None for a home that opens its embedded store.
    pub token: Option<i64>,
}

impl Store {
    pub fn create_owner(&self, tokens: &[TokenHash]) -> Result<OwnerId> {
        self.write(Lock::Rows, |database| {
            let owner = database.one("INSERT INTO owners DEFAULT VALUES RETURNING id", &[])?;
            for &hash in tokens {
                put(database, owner, TokenRecord { hash, scope: Scope::Owner, revoked: false })?;
            }
            Ok(owner)
        })
    }

    pub fn authenticate(&self, hash: TokenHash) -> Result<Caller> {
        let find = "SELECT id, owner, scope FROM tokens WHERE hash = ?1 AND revoked = 0";
        let found = self.glance(|database| database.optional(find, &values![&hash.0]))?;
        let caller =
            found.map(|(token, owner, stored)| Caller { token, owner, scope: scope(stored) });
        caller.ok_or_else(|| {
            Code::Denied.error(
                "the store does not know this token, or it was revoked",
                "check the server, and ask an admin whether this member or token was removed; \
                 `priviot token add` issues a gateway's",
            )
        })
    }

    pub fn tokens(&self, owner: OwnerId) -> Result<Vec<TokenRecord>> {
        let list = "SELECT hash, scope, revoked FROM tokens WHERE owner = ?1 ORDER BY id";
        let record = |(hash, stored, revoked)| TokenRecord {
            hash: TokenHash(hash),
            scope: scope(stored),
            revoked,
        };
        Ok(self
            .glance(|database| database.all(list, &values![owner]))?
            .into_iter()
            .map(record)
            .collect())
    }

    pub fn put_token(&self, owner: OwnerId, record: TokenRecord) -> Result<()> {
        self.urgently(|| self.write(Lock::Tokens(owner), |database| put(database, owner, record)))
    }
}

fn scope(stored: i64) -> Scope {
    [Scope::Owner, Scope::Member]
        .into_iter()
        .find(|scope| *scope as i64 == stored)
        .unwrap_or(Scope::Ingest)
}

fn put(database: &dyn Sql, owner: OwnerId, record: TokenRecord) -> Attempt<()> {
    let changed = database.execute(
        "INSERT INTO tokens (hash, owner, scope, revoked) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (hash) DO UPDATE SET revoked = tokens.revoked | excluded.revoked
         WHERE tokens.owner = excluded.owner",
        &values![&record.hash.0, owner, record.scope as i64, record.revoked],
    )?;
    if changed == 0 {
        return Err(Code::AlreadyExists
            .error("that token cannot be used", "make a new one")
            .into());
    }
    let count = "SELECT count(*) FROM tokens WHERE owner = ?1";
    if database.one::<i64>(count, &values![owner])? > TOKENS_MAX {
        return Err(Code::Limit
            .error(format!("an owner has at most {TOKENS_MAX} tokens"), "share one among gateways")
            .into());
    }
    Ok(())
}
