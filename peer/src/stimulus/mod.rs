//! The console commands with which a probe makes the node deviate: `send`, `frame` and `set`.

mod behaviour;
mod fields;
mod frame;
mod packet;
mod security;

pub(crate) use behaviour::{AckMode, Behaviour};
pub(crate) use fields::Fields;
pub(crate) use frame::CustomFrame;
pub(crate) use security::SecurityFault;

/// The longest byte string in a command.
const MAX_FIELD_BYTES: usize = 1280;
