//! Circuits and sealed inputs, by their digests. Whoever reads one checks it.

use priviot_api::{PIECE_BYTES, Piece};
use priviot_error::{Code, Result};
use priviot_job::Digest;
use rusqlite::params;

use crate::{OwnerId, Store};

/// Of one owner: 16 GiB at most.
const PIECES_MAX: i64 = 1 << 14;

impl Store {
    pub fn put_piece(&self, owner: OwnerId, piece: &Piece) -> Result<()> {
        self.write(|database| {
            let held: i64 = database.query_row("SELECT count(*) FROM pieces WHERE owner = ?", [owner.0], |row| row.get(0))?;
            if piece.bytes.0.len() > PIECE_BYTES || held >= PIECES_MAX {
                let cause = format!("an owner keeps at most {PIECES_MAX} pieces of circuits and inputs, of {PIECE_BYTES} bytes each");
                return Err(Code::Limit.error(cause, "remove some with `priviot job forget`").into());
            }
            database.execute("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?, ?)", params![owner.0, piece.digest.0, piece.number, piece.bytes.0])?;
            Ok(())
        })
    }

    pub fn count_pieces(&self, owner: OwnerId, digest: Digest) -> Result<u32> {
        self.read(|database| {
            Ok(database.query_row(
                "SELECT count(*) FROM pieces WHERE owner = ? AND digest = ?",
                params![owner.0, digest.0],
                |row| row.get(0),
            )?)
        })
    }

    pub fn read_pieces(
        &self,
        owner: OwnerId,
        digest: Digest,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.read(|database| {
            let mut pieces = database.prepare_cached(
                "SELECT bytes FROM pieces WHERE owner = ? AND digest = ? ORDER BY number",
            )?;
            let mut rows = pieces.query(params![owner.0, digest.0])?;
            while let Some(row) = rows.next()? {
                visit(row.get_ref(0)?.as_blob()?)?;
            }
            Ok(())
        })
    }

    pub fn remove_pieces(&self, owner: OwnerId, digest: Digest) -> Result<()> {
        self.write(|database| {
            Ok(database
                .execute(
                    "DELETE FROM pieces WHERE owner = ? AND digest = ?",
                    params![owner.0, digest.0],
                )
                .map(drop)?)
        })
    }
}
