//! The host's side of the C library in `device/`.

pub mod codegen;
pub mod lorawan;
pub mod provision;
pub mod storage;
