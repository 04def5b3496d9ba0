mod fleet;
mod support;
