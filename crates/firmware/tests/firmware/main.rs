mod codegen;
mod link;
mod lorawan;
#[cfg(unix)]
mod provision;
