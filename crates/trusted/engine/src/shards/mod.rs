//! A job over many enclaves. `merger` runs the task with no rows of its own, and has each scan
//! made by shards, of whole senders. A shard's enclave lives for one scan.

mod merger;

pub(crate) use merger::{Merged, Merger};
use priviot_error::Result;
use priviot_job::{Job, decode, encode};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Frames, Seen, Sender, blocks::Blocks, decode::Decoder, input::parse_plan, reader::Reader,
};

/// What a shard's enclave is given: the keys of its own senders, and no others.
#[derive(Serialize, Deserialize)]
struct Work {
    plan: String,
    senders: Vec<Sender>,
    #[serde(with = "priviot_job::bytes")]
    question: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Report {
    seen: Seen,
    #[serde(with = "priviot_job::bytes")]
    answer: Vec<u8>,
}

/// The most that an assignment or a partial result may take.
pub fn message_bytes_max(job: &Job) -> usize {
    crate::memory::memory_bytes(job).clamp(64 << 20, priviot_job::wire::REPLY_BYTES_MAX)
}

/// Scans one shard. The result may be a failure, which is for the merger alone to read.
pub fn scan(work: &[u8], frames: &mut dyn Frames) -> Zeroizing<Vec<u8>> {
    encode(&report(work, frames))
}

fn report(work: &[u8], frames: &mut dyn Frames) -> Result<Report> {
    let Work { plan, senders, question } = decode("a shard's work", work)?;
    let plan = parse_plan(&plan)?;
    let layouts = plan.layouts()?;
    let mut reader = Reader::new(&plan, &layouts, senders, frames)?;
    let decoder = Decoder::new(&plan, &layouts)?;
    let answer = priviot_learn::answer(
        &question,
        decoder.columns,
        &mut Blocks::new(&mut reader, &decoder, 0),
    )?;
    Ok(Report { seen: reader.finish()?, answer })
}
