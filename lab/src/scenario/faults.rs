//! The `faults.frames` section of a scenario.

use std::ops::Range;

use frame::Duration;
use tests_engine::yaml::{Located, YamlError};

use super::context::{FrameCondition, LoadContext, ScenarioError, clamp_duration, resolve_probability};
use super::schema::{FaultAction, FcsMode, FrameFaultFile};
use super::topology::{NodeId, TopologySpec};

const DEFAULT_DUPLICATE_DELAY: Duration = Duration::from_millis(1);
const DEFAULT_REORDER_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct FrameFault {
    pub condition: FrameCondition,
    pub sender: Option<NodeId>,
    /// If set, only this node's copy is affected. Otherwise all copies are, including those of the sniffers.
    pub receiver: Option<NodeId>,
    pub effect: FaultEffect,
    pub trigger: FaultTrigger,
}

#[derive(Clone, Copy)]
pub(crate) enum FaultEffect {
    Drop,
    Delay {
        delay: Duration,
    },
    Duplicate {
        delay: Duration,
    },
    /// The frame is emitted after its sender's next frame, or when `timeout` expires.
    Reorder {
        timeout: Duration,
    },
    Corrupt {
        /// An offset into the MAC frame. A negative offset counts from the end.
        byte_offset: i16,
        mask: u8,
        recompute_fcs: bool,
    },
}

/// Selects which of the matching frames a fault is applied to.
#[derive(Clone, Copy)]
pub(crate) enum FaultTrigger {
    Always,
    Nth(u64),
    Probability(f64),
}

impl FrameFault {
    pub(super) fn from_file(
        file: &FrameFaultFile,
        topology: &TopologySpec,
        context: &LoadContext<'_>,
    ) -> Result<Self, ScenarioError> {
        let sender = file.from.as_ref().map(|name| topology.find_node(name)).transpose()?;
        let receiver = file.to.as_ref().map(|name| topology.find_node(name)).transpose()?;
        if let (Some(sender), Some(receiver), Some(name)) = (sender, receiver, &file.to)
            && !topology.has_link(sender, receiver)
        {
            let message = format!("there is no link from `{}` to `{}`", topology.node_name(sender), name.value);
            return Err(name.to_error(message).into());
        }
        Ok(Self {
            condition: context.parse_condition(&file.condition)?,
            sender,
            receiver,
            effect: resolve_effect(file)?,
            trigger: resolve_trigger(file)?,
        })
    }
}

fn resolve_effect(file: &FrameFaultFile) -> Result<FaultEffect, YamlError> {
    if file.action.value != FaultAction::Corrupt {
        let spans = [get_span(&file.byte), get_span(&file.mask), get_span(&file.fcs)];
        if let Some(span) = spans.into_iter().flatten().next() {
            return Err(YamlError::new(span, "`byte`, `mask` and `fcs` require `then: corrupt`"));
        }
    }
    let delay = file.delay.as_ref().map(|delay| clamp_duration(delay.value));
    match (file.action.value, &file.delay) {
        (FaultAction::Drop | FaultAction::Corrupt, Some(delay)) => {
            Err(delay.to_error("`by` requires `then: delay`, `then: duplicate` or `then: reorder`"))
        }
        (FaultAction::Drop, None) => Ok(FaultEffect::Drop),
        (FaultAction::Corrupt, None) => resolve_corruption(file),
        (FaultAction::Delay, Some(delay)) => Ok(FaultEffect::Delay { delay: clamp_duration(delay.value) }),
        (FaultAction::Delay, None) => {
            Err(file.action.to_error("`then: delay` requires `by`").with_help("add `by: 50ms`"))
        }
        (FaultAction::Duplicate, _) => Ok(FaultEffect::Duplicate { delay: delay.unwrap_or(DEFAULT_DUPLICATE_DELAY) }),
        (FaultAction::Reorder, _) => Ok(FaultEffect::Reorder { timeout: delay.unwrap_or(DEFAULT_REORDER_TIMEOUT) }),
    }
}

fn get_span<T>(value: &Option<Located<T>>) -> Option<Range<usize>> {
    value.as_ref().map(|value| value.span.clone())
}

fn resolve_corruption(file: &FrameFaultFile) -> Result<FaultEffect, YamlError> {
    if let Some(mask) = file.mask.as_ref().filter(|mask| mask.value == 0) {
        return Err(mask.to_error("`mask` is 0; expected at least one bit to flip"));
    }
    Ok(FaultEffect::Corrupt {
        byte_offset: file.byte.as_ref().map_or(-1, |byte| byte.value),
        mask: file.mask.as_ref().map_or(u8::MAX, |mask| mask.value),
        recompute_fcs: file.fcs.as_ref().is_some_and(|fcs| fcs.value == FcsMode::Good),
    })
}

fn resolve_trigger(file: &FrameFaultFile) -> Result<FaultTrigger, YamlError> {
    match (&file.nth, &file.probability) {
        (Some(nth), Some(_)) => Err(nth.to_error("a fault cannot have both `nth` and `probability`")),
        (Some(nth), None) if nth.value == 0 => Err(nth.to_error("`nth` is 0; expected at least 1")),
        (Some(nth), None) => Ok(FaultTrigger::Nth(nth.value)),
        (None, Some(probability)) => resolve_probability(Some(probability)).map(FaultTrigger::Probability),
        (None, None) => Ok(FaultTrigger::Always),
    }
}
