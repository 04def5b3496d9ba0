//! What a host and its worker say. The host first sends the id of the authority, and the worker
//! answers with notes on its sandbox, or an error. Then each [`Event`] gets a list of [`Action`]s.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::admission::Greeting;
pub use crate::line::ConnectionId;

pub const FIRST_DIALLED: ConnectionId = 1 << 40;

#[derive(Serialize, Deserialize)]
pub enum Event {
    Accepted(ConnectionId),
    Received(ConnectionId, ByteBuf),
    Closed(ConnectionId),
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Send(ConnectionId, ByteBuf),
    /// Add the collateral, and send it.
    Greet(ConnectionId, Box<Greeting>),
    Dial(ConnectionId, String),
    /// The other end has proved who it is, and may now stay as long as it likes.
    Admit(ConnectionId),
    /// Once all that was sent has left.
    Close(ConnectionId),
    /// For the operator. It never holds a message, a name or an attribute.
    Log(String),
}
