//! Errors of a frame's start time that are within the guard time (IEEE 802.15.4-2015 §6.5.4).
//!
//! Drift moves a node away from the slot clock slowly, and synchronisation moves it towards its time source. A fast
//! move away from both is an error of the node.

use dissector::packet::Kind;
use frame::{Duration, Timestamp};

use super::correction_series::{estimate_max_drift, is_time_source};
use super::phy::PhyEstimator;
use super::slot_phase::SlotPhase;
use crate::capture_quality::estimate_timing_uncertainty;
use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::AckedFrame;
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    SAME_OFFSET: Must Repeated(Consecutive) "slot.same-offset-for-all-frames" "IEEE 802.15.4-2015 §6.5.4"
        "A node starts EBs, other broadcast frames and unicast frames at the same offset in the slot."
        (observed_us, direction: Text, frame_type: Text, other_frame_type: Text);
    FOLLOWS_TIME_SOURCE: Must Repeated(Consecutive) "slot.offset-follows-time-source" "IEEE 802.15.4-2015 §6.5.4.2"
        "After a frame from its time source, a node starts its frames at the same offset in the slot as that frame."
        (observed_us, direction: Text, expected_us, time_source: Address);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FrameClass {
    Eb,
    Broadcast,
    Unicast,
}

impl FrameClass {
    fn from_view(view: &FrameView<'_>) -> Self {
        match view.observed.receiver {
            Some(_) => Self::Unicast,
            None if view.packet.kind == Kind::Eb => Self::Eb,
            None => Self::Broadcast,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Eb => "EB",
            Self::Broadcast => "broadcast data",
            Self::Unicast => "unicast",
        }
    }
}

/// The change of the offset from an earlier frame to the current one.
#[derive(Clone, Copy)]
enum OffsetChange {
    Unchanged,
    /// The current frame is further from the slot clock by `difference`, and drift explains at most `limit`.
    Step {
        difference: Duration,
        limit: Duration,
    },
}

#[derive(Default)]
struct OffsetNodeState {
    latest_frame: Option<(FrameClass, SlotPhase)>,
    /// The time and the absolute value of the largest recent offset from the slot clock.
    peak_offset: (Timestamp, Duration),
    /// For each pair of classes, the offset of the lower class minus that of the higher one at the latest step.
    class_differences: [Option<Duration>; 3],
    /// A frame of the time source that the node has acknowledged since its latest transmission.
    source_frame: Option<(NodeId, SlotPhase)>,
}

#[derive(Default)]
pub(super) struct TxOffsetRules {
    nodes: PerNode<OffsetNodeState>,
}

impl TxOffsetRules {
    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame) {
        if let Some(source) = frame.sender.filter(|source| is_time_source(*source, view.sender, view.network)) {
            self.nodes.entry(view.sender).source_frame =
                SlotPhase::from_acked_frame(frame).map(|phase| (source, phase));
        }
    }

    pub fn observe_frame(&mut self, view: &FrameView<'_>, phy: &PhyEstimator, context: &mut RuleContext<'_>) {
        let Some(phase) = SlotPhase::from_packet(view.packet) else { return };
        let (class, state) = (FrameClass::from_view(view), self.nodes.entry(view.sender));
        let (previous_frame, source_frame) = (state.latest_frame.replace((class, phase)), state.source_frame.take());
        if phase.offset.abs() * 2 >= state.find_peak_offset(phase.time) {
            state.peak_offset = (phase.time, phase.offset.abs());
        }
        if let Some((source, source_phase)) = source_frame {
            match self.measure_change(view, source_phase, phase, phy) {
                Err(reason) => context.skip_check(&FOLLOWS_TIME_SOURCE, reason),
                Ok(change) => check_source_offset(view, source, source_phase, change, context),
            }
        }
        if let Some(previous) = previous_frame.filter(|(previous_class, _)| *previous_class != class) {
            match self.measure_change(view, previous.1, phase, phy) {
                Err(reason) => context.skip_check(&SAME_OFFSET, reason),
                Ok(change) => self.nodes.entry(view.sender).check_class_offset(view, previous, change, context),
            }
        }
    }

    /// Returns an error with the reason if a conforming node or the sniffer can cause the change.
    fn measure_change(
        &self,
        view: &FrameView<'_>,
        previous: SlotPhase,
        current: SlotPhase,
        phy: &PhyEstimator,
    ) -> Result<OffsetChange, &'static str> {
        let references = phy.list_references(view)?;
        let tolerance = ASSUMPTIONS.correction_tolerance
            + estimate_timing_uncertainty(previous.uncertainty_us, current.uncertainty_us)?;
        let differences = references.iter().map(|reference| current.subtract_offset(previous, *reference));
        let difference = differences.min_by_key(|difference| difference.map(Duration::abs)).flatten();
        let difference = difference.ok_or("the length of a truncated frame is unknown")?;
        if difference.abs() <= tolerance {
            return Ok(OffsetChange::Unchanged);
        }
        let limit = tolerance + estimate_max_drift(current.time.abs_diff(previous.time));
        if difference.abs() <= limit || previous.offset.abs() * 3 > current.offset.abs() {
            return Err("clock drift or a synchronisation explains the offset of the frame");
        }
        // A node follows the offset of any frame of its time source, including one that was not captured.
        let activity = view.link.activity(view.sender);
        let parent = view.network.routing.parent(view.sender).or(activity.peer);
        let mut sources = [parent, activity.time_source].into_iter().filter_map(|source| self.nodes.get(source?));
        if sources.any(|source| source.find_peak_offset(current.time) * 2 > difference.abs()) {
            return Err("the frames of the node's time source also differ from the slot clock");
        }
        Ok(OffsetChange::Step { difference, limit })
    }
}

impl OffsetNodeState {
    fn find_peak_offset(&self, now: Timestamp) -> Duration {
        let (time, offset) = self.peak_offset;
        if now - time <= ASSUMPTIONS.max_node_silence { offset } else { Duration::ZERO }
    }

    /// Steps count only while they have the same size, which excludes a fast drift and late timestamps.
    fn check_class_offset(
        &mut self,
        view: &FrameView<'_>,
        (previous_class, previous_phase): (FrameClass, SlotPhase),
        change: OffsetChange,
        context: &mut RuleContext<'_>,
    ) {
        let class = FrameClass::from_view(view);
        let stored_difference = &mut self.class_differences[class as usize + previous_class as usize - 1];
        let OffsetChange::Step { difference, .. } = change else {
            return match stored_difference.take() {
                Some(_) => context.record_pass(&SAME_OFFSET, view.sender),
                None => context.record_weak_pass(&SAME_OFFSET, view.sender),
            };
        };
        let class_difference = if class < previous_class { difference } else { Duration::ZERO - difference };
        if (*stored_difference.get_or_insert(class_difference) - class_difference).abs()
            > ASSUMPTIONS.correction_tolerance
        {
            *stored_difference = Some(class_difference);
            context.discard_violations(&SAME_OFFSET, view.sender);
        }
        context.check_repeated(&SAME_OFFSET, view.attribution(), false, || {
            violation!(
                "{frame_type} frame starts {observed_us} µs {direction} in its slot than the node's \
                 {other_frame_type} frame {previous}; expected the same offset (TxOffset)",
                observed_us = difference.abs().as_micros(), direction = describe_direction(difference),
                frame_type = class.name(), other_frame_type = previous_class.name(); previous = previous_phase.number
            )
        });
    }
}

fn check_source_offset(
    view: &FrameView<'_>,
    source: NodeId,
    source_phase: SlotPhase,
    change: OffsetChange,
    context: &mut RuleContext<'_>,
) {
    let OffsetChange::Step { difference, limit } = change else {
        return context.record_pass(&FOLLOWS_TIME_SOURCE, view.sender);
    };
    context.check_repeated(&FOLLOWS_TIME_SOURCE, view.attribution(), false, || {
        violation!(
            "frame starts {observed_us} µs {direction} in its slot than frame {source_frame} of the time source \
             {time_source}, which the node acknowledged; expected at most {expected_us} µs (the clock drift since then)",
            observed_us = difference.abs().as_micros(), direction = describe_direction(difference),
            expected_us = limit.as_micros(), time_source = view.link.address(source); source_frame = source_phase.number
        )
    });
}

fn describe_direction(difference: Duration) -> &'static str {
    if difference > Duration::ZERO { "later" } else { "earlier" }
}
