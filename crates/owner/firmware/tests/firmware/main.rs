mod codegen;
mod lorawan;
#[cfg(unix)]
mod provision;
