//! The [`Catalogue`] is what an owner's signed entries add up to: streams, devices, members and keys.
//! A [`Draft`] is the next entry. A [`Session`] keeps one member's copy in step with the store's.

mod adoption;
mod alerts;
mod budgets;
mod chain;
mod devices;
pub mod fields;
mod fleet;
mod labels;
mod members;
mod receipts;
mod replica;
mod session;
mod streams;
mod tokens;
mod trail;
mod trust;
pub mod units;

pub use alerts::Alert;
pub use budgets::{Budget, Disclosed, Disclosure, Epsilon, StatedSize};
pub use chain::{
    Action, Catalogue, Cause, Change, Cut, Draft, Erased, Import, Label, NewSender, NewSenders,
    Origin, Role, SchemaRef, SealedRows, Sender, Stream, check_name, has_levels,
};
pub use devices::{DeviceInfo, DeviceStatus, Enrolled, Enrolment};
pub use fields::{describe_type, parse_schema};
pub use fleet::read_device_names;
pub use labels::LabelInfo;
pub use members::{Departure, MemberInfo, MemberRequest, Members, NewRole, Welcome};
pub use receipts::{ReceiptFile, ReceiptInfo, Receipts};
pub use replica::{Log, OpenLog, Senders, remembered_catalogue};
pub use session::{Connection, Note, Session};
pub use streams::{ImportInfo, StreamDetails, StreamInfo};
pub use tokens::{TokenInfo, Tokens};
pub use trail::Event;
