//! Whether a node secures each kind of frame as the other nodes do (RFC 8180 §4.6).

use dissector::packet::{FrameType, Kind, Security};

use crate::findings::{Repeated, Rule, violation};
use crate::model::PerNode;
use crate::model::link::MajorityValue;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// During a key change, one node can differ from the others for one or two frames.
rules! {
    KEY: Must Repeated(Clustered) "security.key-fits-frame-type" "RFC 8180 §4.6"
        "If a network has two keys, K1 protects EBs and K2 protects data frames and ACKs."
        (observed, expected, other_role: Text);
    LEVEL: Should Repeated(Clustered) "security.level-same-as-network" "RFC 8180 §4.6"
        "A node uses the same security levels for EBs, data frames and ACKs as the other nodes."
        (observed, expected, frame_type: Text);
}

const EB_CLASS: usize = 0;
const BROADCAST_CLASS: usize = 1;
const UNICAST_CLASS: usize = 2;
const ACK_CLASS: usize = 3;
/// Frames are compared within these classes: EB, broadcast data, unicast data and ACK.
const CLASS_COUNT: usize = 4;

#[derive(Default)]
struct KeyUsageNodeState {
    /// The class of the latest frame with a wrong key index, and of the latest with a wrong level.
    wrong_key_class: usize,
    wrong_level_class: usize,
}

#[derive(Default)]
pub(super) struct KeyUsageRules {
    nodes: PerNode<KeyUsageNodeState>,
    key_indices: [MajorityValue<Option<u8>>; CLASS_COUNT],
    /// For each class, whether its last frame used the majority key index.
    last_frame_used_majority_key: [bool; CLASS_COUNT],
    /// Several nodes have used one key for both EBs and data. The nodes replace such a key in no defined order.
    has_single_key: bool,
    levels: [MajorityValue<u8>; CLASS_COUNT],
}

impl KeyUsageRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, security: &Security, context: &mut RuleContext<'_>) {
        let class = match (view.mac.r#type, view.observed.receiver) {
            (FrameType::Beacon, _) => EB_CLASS,
            (FrameType::Data, None) => BROADCAST_CLASS,
            (FrameType::Data, Some(_)) => UNICAST_CLASS,
            (FrameType::Ack, _) => ACK_CLASS,
            _ => return,
        };
        // A join proxy cannot encrypt frames to a pledge, and may use either key for them (RFC 9031 §5.1).
        let is_to_pledge = view
            .observed
            .receiver
            .map_or(view.has_frame_type(FrameType::Ack), |peer| !view.link.activity(peer).has_keys);
        let is_join_message =
            matches!(view.packet.kind, Kind::JoinResponse | Kind::Oscore | Kind::Fragment) && !security.is_encrypted();
        if is_to_pledge || is_join_message || view.observed.acked_frame.is_some_and(|frame| !frame.is_secured) {
            return;
        }
        self.check_level(view, class, security.level, context);
        self.check_key_index(view, class, security.key_index, context);
    }

    fn check_level(&mut self, view: &FrameView<'_>, class: usize, level: u8, context: &mut RuleContext<'_>) {
        let levels = &mut self.levels[class];
        levels.apply_merges(view.link.node_merges());
        levels.set(view.sender, level);
        let wrong_class = &mut self.nodes.entry(view.sender).wrong_level_class;
        if let Some(&expected) = levels.find_majority_conflict(view.sender) {
            *wrong_class = class;
            context.check_repeated(&LEVEL, view.attribution(), false, || {
                violation!(
                    "security level is {observed}; expected {expected} (as the other nodes use)",
                    observed = level,
                    expected,
                    frame_type = view.mac.r#type.name()
                )
            });
        } else {
            record_agreement(view, &LEVEL, levels.vote_count(view.sender), *wrong_class == class, context);
        }
    }

    /// When a single key is replaced, EBs can change to the new key before data frames do. Evidence of two keys
    /// therefore requires a later frame of another node that still uses the majority key.
    fn check_key_index(
        &mut self,
        view: &FrameView<'_>,
        class: usize,
        key_index: Option<u8>,
        context: &mut RuleContext<'_>,
    ) {
        self.key_indices.iter_mut().for_each(|keys| keys.apply_merges(view.link.node_merges()));
        self.key_indices[class].set(view.sender, key_index);
        let (eb_keys, data_keys) = (&self.key_indices[EB_CLASS], &self.key_indices[UNICAST_CLASS]);
        self.has_single_key |=
            eb_keys.is_confirmed() && data_keys.is_confirmed() && eb_keys.majority() == data_keys.majority();
        let is_majority_key = self.key_indices[class].majority() == Some(&key_index);
        let is_majority_key_active = std::mem::replace(&mut self.last_frame_used_majority_key[class], is_majority_key);
        let (class_keys, (eb_classes, other_classes)) =
            (&self.key_indices[class], self.key_indices.split_at(EB_CLASS + 1));
        let is_key_of_other_role = if class == EB_CLASS { other_classes } else { eb_classes }
            .iter()
            .any(|keys| keys.majority() == Some(&key_index));
        let wrong_class = &mut self.nodes.entry(view.sender).wrong_key_class;
        match class_keys.find_majority_conflict(view.sender) {
            Some(&expected) if is_key_of_other_role && is_majority_key_active && !self.has_single_key => {
                *wrong_class = class;
                context.check_repeated(&KEY, view.attribution(), false, || {
                    violation!(
                        "key index is {observed} (the key for {other_role}); expected {expected} (as the other nodes \
                         use)",
                        observed = key_index,
                        expected,
                        other_role = if class == EB_CLASS { "data frames" } else { "EBs" }
                    )
                });
            }
            Some(_) => context.skip_check(&KEY, "the network may be replacing a key"),
            None => record_agreement(view, &KEY, class_keys.vote_count(view.sender), *wrong_class == class, context),
        }
    }
}

/// Records a frame that no majority contradicts. It counts against pending violations only if it has their class.
fn record_agreement(
    view: &FrameView<'_>,
    rule: &'static Rule<Repeated>,
    vote_count: u32,
    has_class_of_violations: bool,
    context: &mut RuleContext<'_>,
) {
    if vote_count <= 1 {
        context.skip_check(rule, "no other node has sent a comparable frame");
    } else if has_class_of_violations {
        context.record_pass(rule, view.sender);
    } else {
        context.record_weak_pass(rule, view.sender);
    }
}
