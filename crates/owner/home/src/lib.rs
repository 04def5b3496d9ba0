//! A [`Home`] is the folder of one member. It knows nothing of streams, and talks to no store.

mod external;
mod folder;
mod recovery;
mod settings;
mod timezone;

pub use folder::{CHECKPOINTS, Home, TALLIES, file_key};
pub use recovery::RecoveryKey;
pub use settings::{EMBEDDED_STORE, Place, Settings, store_token};
