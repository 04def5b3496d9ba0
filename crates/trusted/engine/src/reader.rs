//! One pass over the frames: check their order, open them, and admit those that count.

use std::num::NonZeroU32;

use priviot_cipher::{Cipher, Opening};
use priviot_error::{Code, Error, Result, setting::MEMORY};
use priviot_frame::{
    Arrival, FrameKey, Header, Layout, NO_TIME, Position, Record, Salt, Segment, Suite, open_frames,
};
use priviot_job::{Counts, Digest};
use priviot_secrecy::{classify, declassified};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Coverage, Frames, Plan, Sender,
    coverage::FrameCheck,
    feed::{Open, in_turn, overlapped},
    input::malformed,
    opened::{Admitted, Opened, Row, RowVisitor, own_time},
};

/// What the first pass saw.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub counts: Counts,
    /// Of the frames that were used, and their arrival times.
    pub frames: Digest,
    /// Of each sender.
    pub coverage: Vec<Coverage>,
}

/// The frames that a party saw when it joined a job. Each pass must use exactly those.
#[derive(Clone, Copy)]
struct Committed<'a> {
    frames: Digest,
    party: &'a str,
}

type SentRowVisitor<'v> = dyn FnMut(&[Row<'_>]) -> Result<()> + Send + 'v;

pub struct Reader<'a> {
    frames: &'a mut dyn Frames,
    opener: Opener<'a>,
    committed: Option<Committed<'a>>,
    first_pass: Option<Seen>,
    passes: u64,
}

struct Opener<'a> {
    senders: Vec<Sender>,
    layouts: &'a [Layout],
    version_tables: &'a [Vec<(u8, u32)>],
}

struct Pass<'a> {
    opener: &'a Opener<'a>,
    check: FrameCheck<'a>,
    place: Place,
}

/// Where the admitted frames of a chunk are noted.
struct Admissions<'a> {
    frames: &'a mut Vec<Admitted>,
    /// The address of the buffer that they were opened into.
    plaintext: usize,
}

/// How far a pass has come.
#[derive(Default)]
struct Place {
    sender: usize,
    position: Option<Position>,
    key: usize,
}

/// A segment, with the number of frames in it that have a key.
struct Piece<'a> {
    sender: usize,
    segment: Segment<'a>,
    openings: usize,
}

fn disorder(what: impl std::fmt::Display) -> Error {
    Code::Tampered.error(
        format!("the server sent frames that the job cannot use: {what}"),
        "the store is damaged or the server misbehaves; restore it from a backup",
    )
}

impl<'a> Reader<'a> {
    pub fn new(
        plan: &'a Plan,
        layouts: &'a [Layout],
        mut senders: Vec<Sender>,
        frames: &'a mut dyn Frames,
    ) -> Result<Self> {
        let version_tables = &plan.version_tables[..];
        if version_tables.iter().flatten().any(|(_, schema)| *schema as usize >= layouts.len())
            || senders.iter().any(|sender| sender.version_table as usize >= version_tables.len())
        {
            return Err(malformed("a sender has no schema"));
        }
        senders.iter_mut().flat_map(|sender| &mut sender.keys).for_each(|(_, key)| classify(key));
        let opener = Opener { senders, layouts, version_tables };
        Ok(Self { frames, opener, committed: None, first_pass: None, passes: 0 })
    }

    pub fn committed_to(self, frames: Digest, party: &'a str) -> Self {
        Self { committed: Some(Committed { frames, party }), ..self }
    }

    /// Visits on other threads, while this one fetches and opens. It fails, after the last row, unless the pass
    /// used exactly what the first one did.
    pub fn pass(&mut self, visit: &mut SentRowVisitor<'_>) -> Result<()> {
        let layouts = self.opener.layouts;
        self.pass_by(|frames, open| {
            overlapped(frames, open, &mut |batches| Opened::show(batches, layouts, visit))
        })
    }

    /// Likewise, for a visitor that must stay on this thread.
    pub fn pass_here(&mut self, visit: &mut RowVisitor<'_>) -> Result<()> {
        let layouts = self.opener.layouts;
        self.pass_by(|frames, open| {
            in_turn(frames, open, &mut |batches| Opened::show(batches, layouts, visit))
        })
    }

    fn pass_by(
        &mut self,
        drive: impl FnOnce(&mut dyn Frames, Open<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut pass = Pass::new(&self.opener);
        drive(self.frames, &mut |chunk, opened| pass.take(chunk, opened))?;
        let (digest, coverage) = pass.check.finish()?;
        self.passes += 1;
        if let Some(Committed { party, .. }) = self.committed.filter(|own| own.frames != digest) {
            return Err(Code::Tampered.error(
                format!("the frames of {party:?} are not exactly those that it committed to"),
                "the server withheld or added some, or they were erased since; make the job again",
            ));
        }
        let seen = Seen { frames: digest, coverage, ..Seen::default() };
        if self.first_pass.get_or_insert(seen).frames != digest {
            return Err(Code::Tampered.error(
                format!("the server sent other frames on pass {} than on the first", self.passes),
                format!("try again; with a larger {MEMORY} there is only one pass"),
            ));
        }
        Ok(())
    }

    pub fn idle(&mut self) {
        self.frames.idle();
    }

    /// Makes a pass if there has been none, so that no result stands without a check of the frames.
    pub fn finish(mut self) -> Result<Seen> {
        if self.passes == 0 {
            self.pass(&mut |_| Ok(()))?;
        }
        let Seen { frames, coverage, .. } = self.first_pass.unwrap_or_default();
        let mut counts = Counts { passes: self.passes, ..Counts::default() };
        for sender in &coverage {
            counts.used += sender.used - sender.unreadable;
            counts.duplicate += sender.duplicate;
            counts.rejected += sender.rejected + sender.unreadable;
        }
        counts.read = counts.used + counts.duplicate + counts.rejected;
        Ok(Seen { counts, frames, coverage })
    }
}

impl<'a> Pass<'a> {
    fn new(opener: &'a Opener<'a>) -> Self {
        let check = FrameCheck::new(&opener.senders);
        Self { opener, check, place: Place::default() }
    }

    fn take(&mut self, chunk: &[u8], opened: &mut Opened) -> Result<()> {
        let Opened { plaintext, used_bytes, frames } = opened;
        let room = *used_bytes..*used_bytes + chunk.len();
        *used_bytes = room.end;
        if plaintext.len() < room.end {
            plaintext.resize(room.end.next_multiple_of(1 << 16), 0);
        }
        let mut admissions = Admissions { frames, plaintext: plaintext.as_ptr().addr() };
        let (pieces, openings) = self.opener.open(chunk, &mut plaintext[room], &mut self.place)?;
        self.opener.admit(&pieces, &openings, &mut self.check, &mut admissions)
    }
}

/// Whether to open on the pool's threads. With two cores and a quick cipher, the other core has the
/// rows to work on, and waking it would cost more than it saves.
fn is_worth_sharing(suite: Suite) -> bool {
    rayon::current_num_threads() > 2
        || !matches!(suite.cipher(), Cipher::Aes128Gcm | Cipher::AsconAead128)
}

impl Opener<'_> {
    fn open<'c>(
        &'c self,
        mut chunk: &'c [u8],
        mut plaintext: &'c mut [u8],
        place: &mut Place,
    ) -> Result<(Vec<Piece<'c>>, Vec<Opening<'c>>)> {
        let mut pieces = Vec::new();
        let mut openings = Vec::new();
        while !chunk.is_empty() {
            let segment = Segment::take(&mut chunk)
                .map_err(|error| disorder(format!("a segment is refused, as {error}")))?;
            let sender = place.enter(&self.senders, segment)?;
            let before = openings.len();
            openings.reserve(segment.records().len());
            for Record { position, arrival, body } in segment.records() {
                if place.position.replace(position) > Some(position) {
                    return Err(disorder("they are out of order"));
                }
                let length = body.len().checked_sub(sender.suite.tag_bytes());
                let (Some(key), Some(length)) = (place.key(sender, position, arrival), length)
                else {
                    continue;
                };
                let plaintext =
                    plaintext.split_off_mut(..length).expect("the buffer is as long as the chunk");
                let nonce = Header { sender: sender.id, position }.to_bytes();
                openings.push(Opening {
                    key: &key.0,
                    nonce,
                    sealed: body,
                    plaintext,
                    authentic: false,
                });
            }
            pieces.push(Piece { sender: place.sender, segment, openings: openings.len() - before });
        }

        let suite = |piece: &Piece<'_>| self.senders[piece.sender].suite;
        let mut rest = &mut openings[..];
        let mut tasks = Vec::new();
        for alike in pieces.chunk_by(|a, b| suite(a) == suite(b)) {
            let own;
            (own, rest) = rest.split_at_mut(alike.iter().map(|piece| piece.openings).sum());
            let suite = suite(&alike[0]);
            if is_worth_sharing(suite) {
                let frames = (own.len() / rayon::current_num_threads()).next_power_of_two();
                tasks.extend(own.chunks_mut(frames).map(|task| (suite, task)));
            } else {
                open_frames(suite, own);
            }
        }
        tasks.into_par_iter().for_each(|(suite, task)| open_frames(suite, task));
        Ok((pieces, openings))
    }

    fn admit(
        &self,
        pieces: &[Piece<'_>],
        openings: &[Opening<'_>],
        check: &mut FrameCheck<'_>,
        admissions: &mut Admissions<'_>,
    ) -> Result<()> {
        let mut openings = openings.iter().peekable();
        let mut previous = None;
        for piece in pieces {
            check.advance_to(piece.sender)?;
            let sender = &self.senders[piece.sender];
            let bodies = piece.segment.bodies();
            // Bodies are hashed in stretches, which a frame that does not count interrupts.
            let mut stretch = 0..0;
            for record in piece.segment.records() {
                let opening = openings.next_if(|opening| std::ptr::eq(opening.sealed, record.body));
                let opening = opening.filter(|opening| opening.authentic);
                let salt = opening.and_then(|opening| Salt::of(opening, sender.suite));
                let run = salt.map(|salt| salt.run.abridged());
                let opening = opening.filter(|_| !sender.is_erased(record.position, run));
                check.coverage.rejected += u64::from(opening.is_none());
                let Some(opening) = opening.filter(|_| check.admit(&record, salt, previous)) else {
                    check.bodies.add(&bodies[stretch.clone()]);
                    stretch = stretch.end + record.body.len()..stretch.end + record.body.len();
                    continue;
                };
                stretch.end += record.body.len();
                previous = Some(record.body);
                self.note_rows(piece.sender, &record, run, opening.plaintext, check, admissions);
                check.mark(record.position);
            }
            check.bodies.add(&bodies[stretch]);
        }
        check.end_chunk(previous);
        Ok(())
    }

    #[inline]
    fn note_rows(
        &self,
        place: usize,
        record: &Record<'_>,
        run: Option<NonZeroU32>,
        payload: &[u8],
        check: &mut FrameCheck<'_>,
        admissions: &mut Admissions<'_>,
    ) {
        let sender = &self.senders[place];
        let readable = payload.split_first().and_then(|(&version, bytes)| {
            let version = declassified(version);
            let (_, index) = *self.version_tables[sender.version_table as usize]
                .iter()
                .find(|known| known.0 == version)?;
            let layout = &self.layouts[index as usize];
            let whole = bytes.len() == layout.row_bytes()
                || !bytes.is_empty() && bytes.len() % layout.row_bytes() == 0;
            whole.then_some((index, layout, bytes))
        });
        let Some((index, layout, bytes)) = readable else {
            check.coverage.unreadable += 1;
            return;
        };
        // When a file was imported says nothing about when its rows were measured.
        let live = sender.commitment.is_none();
        let arrival = if live { record.arrival.time_ms as i64 * 1_000 } else { NO_TIME };
        for bytes in bytes.chunks(layout.row_bytes()) {
            let own = own_time(layout, bytes);
            let time = if own == NO_TIME { arrival } else { own };
            check.coverage.rows_timed_by_arrival += u64::from(time != own);
            check.note_time(record, own, time);
        }
        let start = bytes.as_ptr().addr() - admissions.plaintext;
        let common = Row {
            bytes: &[],
            layout: index,
            device: sender.device,
            sender: place as u32,
            position: record.position,
            run,
            arrival: record.arrival,
            time: arrival,
        };
        admissions.frames.push(Admitted { rows: start..start + bytes.len(), common });
    }
}

impl Place {
    fn enter<'s>(&mut self, senders: &'s [Sender], segment: Segment<'_>) -> Result<&'s Sender> {
        let id = segment.sender();
        let ahead = (senders[self.sender..].iter().position(|sender| sender.id == id)).ok_or_else(
            || disorder(format!("sender {id} is not in the job, or is out of order")),
        )?;
        if ahead > 0 {
            *self = Self { sender: self.sender + ahead, ..Self::default() };
        }
        Ok(&senders[self.sender])
    }

    #[inline]
    fn key<'s>(
        &mut self,
        sender: &'s Sender,
        position: Position,
        arrival: Arrival,
    ) -> Option<&'s FrameKey> {
        while sender.keys.get(self.key)?.0 < position.epoch {
            self.key += 1;
        }
        let (epoch, key) = &sender.keys[self.key];
        (*epoch == position.epoch
            && position >= sender.first
            && sender.last.is_none_or(|last| position <= last)
            && sender.last_batch.is_none_or(|last| arrival.cursor <= last))
        .then_some(key)
    }
}
