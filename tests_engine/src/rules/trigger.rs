//! The frame that obliges a node to react.

use std::hash::Hash;

use frame::Duration;

use super::attribution::{Attribution, FrameRef};
use super::history::compute_digest;
use crate::model::{NodeId, ObservedFrame};

#[derive(Clone, Copy)]
pub(super) struct Trigger {
    /// The node that must react.
    pub node: NodeId,
    /// The frame that a finding lists, and the start of the timeout.
    pub frame_ref: FrameRef,
    pub timeout: Duration,
    /// The digest of the key that the reaction must have.
    pub key_digest: u64,
    /// The first attempt of a frame that `node` must acknowledge before the timeout starts.
    pub unacked_frame: Option<u64>,
    /// See [`Attribution::alternative`].
    pub alternative: Option<&'static str>,
}

impl Trigger {
    /// `node` is known to be in the state that requires the reaction.
    pub fn new(node: NodeId, frame_ref: impl Into<FrameRef>, timeout: Duration) -> Self {
        let (frame_ref, key_digest) = (frame_ref.into(), compute_digest(()));
        Self { node, frame_ref, timeout, key_digest, unacked_frame: None, alternative: None }
    }

    /// The receiver of `request` must react if it acknowledges one of the attempts. `None` for a broadcast.
    pub fn from_request(request: &ObservedFrame<'_>, timeout: Duration) -> Option<Self> {
        let trigger = Self::new(request.receiver?, request.packet, timeout);
        Some(Self { unacked_frame: Some(request.first_attempt_frame), ..trigger })
    }

    /// Only a reaction with an equal `key` meets the obligation. The default key is `()`.
    #[must_use]
    pub fn with_key(self, key: impl Hash) -> Self {
        Self { key_digest: compute_digest(key), ..self }
    }

    pub fn attribution(self) -> Attribution {
        Attribution { alternative: self.alternative, ..Attribution::new(self.node, self.frame_ref) }
    }
}
