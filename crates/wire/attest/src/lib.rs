//! Attestation: making evidence inside an enclave, and judging it against an owner's policy.
//!
//! The enclave links this crate, so it has no network and no clock. Time is a parameter.

mod attester;
pub mod bytes;
mod collateral;
mod dcap;
mod evidence;
mod gap;
mod policy;
mod profile;
mod refusal;
mod release;
mod simulator;
mod snp;
mod verify;

pub use attester::{Attester, ConfigfsTsm, Gramine};
pub use bytes::Bytes;
pub use collateral::{Collateral, IntelCollateral};
pub use dcap::IntelPlatform;
pub use evidence::{Evidence, Platform, Trust};
pub use gap::Check;
pub use policy::{AllowedEnclave, Policy};
pub use profile::Profile;
pub use release::{Enclave, Release};
pub use simulator::{InsecureSimulator, SIMULATOR_MEASUREMENT, is_simulated, simulator_collateral};
pub use snp::{AmdProduct, SnpReport, SnpTcb};
pub use verify::{
    Findings, Verified, inspect_hardware, verify_hardware, verify_insecure_simulator,
};

// These tests stand inside the crate because they swap the vendors' roots for their own, which
// no public function allows.
#[cfg(test)]
mod tests;
