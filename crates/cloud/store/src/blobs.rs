//! Circuits, sealed inputs and gateways' key shares, by their digests. Whoever reads one checks it.

use priviot_api::{PIECE_BYTES, Piece};
use priviot_error::{Code, Result};
use priviot_job::Digest;

use crate::{
    OwnerId, Store,
    sql::{Lock, columns, values},
};

/// Of one owner: 16 GiB at most.
const PIECES_MAX: i64 = 1 << 14;

impl Store {
    pub fn put_piece(&self, owner: OwnerId, piece: &Piece) -> Result<()> {
        self.write(Lock::Pieces(owner), |database| {
            let held: i64 = database.one("SELECT count(*) FROM pieces WHERE owner = ?1", &values![owner])?;
            if piece.bytes.0.len() > PIECE_BYTES || held >= PIECES_MAX {
                let cause = format!("an owner keeps at most {PIECES_MAX} pieces of circuits and inputs, of {PIECE_BYTES} bytes each");
                return Err(Code::Limit.error(cause, "remove some with `priviot job forget`").into());
            }
            let insert = "INSERT INTO pieces VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
            database.execute(insert, &values![owner, &piece.digest, piece.number, &piece.bytes.0[..]]).map(drop)
        })
    }

    pub fn count_pieces(&self, owner: OwnerId, digest: Digest) -> Result<u32> {
        let count = "SELECT count(*) FROM pieces WHERE owner = ?1 AND digest = ?2";
        self.glance(|database| database.one(count, &values![owner, &digest]))
    }

    pub fn first_piece(&self, owner: OwnerId, digest: Digest) -> Result<Option<Vec<u8>>> {
        let first = "SELECT bytes FROM pieces WHERE owner = ?1 AND digest = ?2 AND number = 0";
        self.glance(|database| database.optional(first, &values![owner, &digest]))
    }

    pub fn read_pieces(
        &self,
        owner: OwnerId,
        digest: Digest,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let pieces = "SELECT bytes FROM pieces WHERE owner = ?1 AND digest = ?2 ORDER BY number";
        self.stream(|database| {
            database
                .run(pieces, &[&values![owner, &digest]], &mut |_, row| Ok(visit(columns(row)?)?))
                .map(drop)
        })
    }

    pub fn remove_pieces(&self, owner: OwnerId, digest: Digest) -> Result<()> {
        let delete = "DELETE FROM pieces WHERE owner = ?1 AND digest = ?2";
        self.write(Lock::Pieces(owner), |database| {
            database.execute(delete, &values![owner, &digest]).map(drop)
        })
    }
}
