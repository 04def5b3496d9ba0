//! Boolean circuits, with no I/O of their own.
//!
//! `read` and `rule` make a [`Circuit`] from text, and `universal` makes one from sizes alone.
//! `code` lays a circuit out for the `machine`, which evaluates it with no branch or address that
//! depends on an input or a programming bit.

mod bits;
mod builder;
mod circuit;
mod code;
mod machine;
mod read;
pub mod rule;
pub mod universal;

pub use bits::{Bits, hex};
pub use circuit::{Circuit, Gate, Summary, Table, Wire};
pub use code::{Code, Header, StreamedRun};
pub use machine::{LANES, Machine, Step, Word};
pub use read::{CircuitFile, Format, TableOrder, read, read_program, split_width};

use priviot_error::Error;

/// Gates of one circuit, and twice as many wires.
pub const GATES_MAX: usize = 1 << 25;
/// Input bits of one circuit, and output bits too.
pub const BITS_MAX: usize = 1 << 24;

fn too_large(what: &str, limit: usize) -> Error {
    priviot_error::Code::Limit.error(
        format!("the circuit has more than {limit} {what}"),
        "split the function, or make it smaller",
    )
}
