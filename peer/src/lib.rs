//! The reference node: a small conforming 6TiSCH node.
//!
//! [`ReferenceNode`] is a deterministic state machine behind the node protocol. It encodes frames with `encoder`, and
//! decodes them with the dissector. A [`Profile`] adapts it to the deviations of another stack.

mod addressing;
mod console;
mod context;
mod ipv6;
mod node;
mod profile;
mod rpl;
mod sixp;
mod stimulus;
mod tsch;

pub use console::COMMAND_ERROR_PREFIX;
pub use context::{LinkKeys, NodeConfig};
pub use node::ReferenceNode;
pub use profile::{BuiltInProfile, HoppingSequence, Profile};
