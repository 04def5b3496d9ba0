//! Sharing rows with outsiders. Frame keys could forge, so readers get none: the chosen values are
//! sealed again, in an archive that the authority signs.

pub mod authority;
mod batch;
mod ledger;
mod projection;
mod reading;
mod writing;

pub use reading::OpenShare;
pub use writing::{ShareRequest, Shared, share};
