use priviot_api::{Scope, TokenHash, TokenRecord};
use priviot_error::{Code, Result};
use priviot_job::Digest;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Attempt, OwnerId, Store};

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
        self.write(|database| {
            database.execute("INSERT INTO owners DEFAULT VALUES", [])?;
            let owner = OwnerId(database.last_insert_rowid());
            for &hash in tokens {
                put(database, owner, TokenRecord { hash, scope: Scope::Owner, revoked: false })?;
            }
            Ok(owner)
        })
    }

    pub fn authenticate(&self, hash: TokenHash) -> Result<Caller> {
        let caller = self.read(|database| {
            let mut find = database.prepare_cached(
                "SELECT id, owner, scope FROM tokens WHERE hash = ? AND NOT revoked",
            )?;
            let caller = |row: &rusqlite::Row<'_>| {
                Ok(Caller {
                    token: row.get(0)?,
                    owner: OwnerId(row.get(1)?),
                    scope: scope(row.get(2)?),
                })
            };
            Ok(find.query_row([hash.0.0], caller).optional()?)
        })?;
        caller.ok_or_else(|| {
            Code::Denied.error(
                "the store does not know this token, or it was revoked",
                "check that this is the right server; an owner issues tokens with `priviot token add`",
            )
        })
    }

    pub fn tokens(&self, owner: OwnerId) -> Result<Vec<TokenRecord>> {
        self.read(|database| {
            let mut list = database
                .prepare("SELECT hash, scope, revoked FROM tokens WHERE owner = ? ORDER BY id")?;
            let records = list.query_map([owner.0], |row| {
                Ok(TokenRecord {
                    hash: TokenHash(Digest(row.get(0)?)),
                    scope: scope(row.get(1)?),
                    revoked: row.get(2)?,
                })
            })?;
            Ok(records.collect::<Result<_, _>>()?)
        })
    }

    pub fn put_token(&self, owner: OwnerId, record: TokenRecord) -> Result<()> {
        self.write(|database| put(database, owner, record))
    }
}

fn scope(stored: i64) -> Scope {
    [Scope::Owner, Scope::Member]
        .into_iter()
        .find(|scope| *scope as i64 == stored)
        .unwrap_or(Scope::Ingest)
}

fn put(database: &Connection, owner: OwnerId, record: TokenRecord) -> Attempt<()> {
    let changed = database.execute(
        "INSERT INTO tokens (hash, owner, scope, revoked) VALUES (?, ?, ?, ?)
         ON CONFLICT (hash) DO UPDATE SET revoked = revoked OR excluded.revoked WHERE owner = excluded.owner",
        params![record.hash.0.0, owner.0, record.scope as i64, record.revoked],
    )?;
    if changed == 0 {
        return Err(Code::AlreadyExists
            .error("that token cannot be used", "make a new one")
            .into());
    }
    if database.query_row("SELECT count(*) FROM tokens WHERE owner = ?", [owner.0], |row| {
        row.get::<_, i64>(0)
    })? > TOKENS_MAX
    {
        return Err(Code::Limit
            .error(format!("an owner has at most {TOKENS_MAX} tokens"), "share one among gateways")
            .into());
    }
    Ok(())
}
