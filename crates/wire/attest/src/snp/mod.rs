//! SEV-SNP reports: signed by a chip's VCEK, which AMD's ASK and ARK certify.

mod chain;
mod report;
mod tcb;
mod verifier;

pub use report::SnpReport;
pub use tcb::{AmdProduct, SnpTcb};
pub(crate) use verifier::Snp;
