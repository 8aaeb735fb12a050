//! The thresholds and the time limits on which the model and the rules rely where no standard gives a value.

use frame::Duration;

/// Declares [`NetworkAssumptions`] and [`ASSUMPTIONS`], so that each value stands beside its documentation.
macro_rules! assumptions {
    ($($(#[$documentation:meta])+ $name:ident: $type:ty = $value:expr;)+) => {
        /// What Slotwise assumes of every network and sniffer. A value that a standard specifies, or that bounds
        /// memory, is a constant beside its use.
        #[derive(Debug)]
        pub struct NetworkAssumptions {
            $($(#[$documentation])+ pub $name: $type,)+
        }

        pub const ASSUMPTIONS: NetworkAssumptions = NetworkAssumptions { $($name: $value,)+ };
    };
}

#[derive(Clone, Copy, Debug)]
pub struct LossLimit {
    pub rate: f32,
    /// This many losses are within the limit at any rate.
    pub tolerated_count: f32,
}

assumptions! {
    // The evidence that a violation requires

    /// The number of violations that one coincidence, such as two exchanges in one slot, does not explain.
    coincidence_count: u32 = 2;
    /// The number of violations that random sniffer loss or late timestamps do not explain.
    repeat_count: u32 = 3;
    /// The number of violations that a transient, such as the drift of a node that lost its time source, does not
    /// explain.
    persistent_count: u32 = 8;
    /// The number of consecutive broadcasts of which a neighbour on a reliable link receives at least one.
    consecutive_count: u32 = 5;
    /// This many consecutive passes discard the unconfirmed violations before them, so that rare sniffer errors do not
    /// accumulate over a long capture.
    clearing_pass_count: u32 = 4;
    /// A conforming node produces a series of observations with a probability of 2 to the power of minus this value.
    min_evidence_bits: u32 = 24;
    /// Without an FCS, a finding is inconclusive if damaged frames produce it with a higher probability than this.
    max_damage_probability: f64 = 1e-3;

    // The sniffer's loss

    /// The number of complete exchanges, or of consecutive sequence numbers, that shows that a sniffer works.
    min_sample_count: u64 = 8;
    /// The number of recent samples from which a rate of loss is estimated.
    loss_rate_window: f32 = 128.0;
    /// The highest share of missed frames at `CoverageLevel::LowLoss`.
    low_loss_limit: LossLimit = LossLimit { rate: 0.04, tolerated_count: 0.0 };
    /// The same at the higher levels.
    lossless_limit: LossLimit = LossLimit { rate: 0.01, tolerated_count: 0.0 };
    /// The highest share of sequence numbers that follow a skip. Stacks restart, and number unsent frames.
    skip_limit: LossLimit = LossLimit { rate: 0.2, tolerated_count: 2.0 };
    /// A sequence number that exceeds the highest by more than this is a restart of the counter.
    max_sequence_step: u8 = 32;
    /// A hypothesis is accepted if it makes the observations this many times as likely as its alternative.
    min_likelihood_ratio: f64 = 15.0;
    /// A pause is a silence if it exceeds this many mean broadcast intervals.
    silence_interval_count: i64 = 6;
    /// A shorter pause is never a silence.
    min_silence: Duration = Duration::from_secs(4);
    /// Frames in a window for each channel. With 16, a channel is absent by chance in about one of a million windows.
    frames_per_channel: u64 = 16;
    /// A radio that scans the channels usually stays on each for at least this time.
    min_dwell_time: Duration = Duration::from_secs(1);
    /// A sniffer's host delivers a copy of a frame within this time.
    max_duplicate_delay: Duration = Duration::from_millis(60);
    /// Equal frames further apart than this are retransmissions, regardless of the timestamp uncertainty.
    max_duplicate_interval: Duration = Duration::from_millis(30);
    /// An address is confirmed after at most this many occurrences, regardless of the number of corrupt frames.
    max_address_confirmation_count: u64 = 8;

    // Statistics

    /// A larger share of missing frames, ACKs or hops is reported as a bias of the statistics.
    negligible_loss_share: f64 = 0.02;
    /// A node that retransmits more also misses enough time corrections to bias the estimate of its drift.
    max_drift_retransmission_rate: f64 = 0.2;

    // The sniffer's clock

    /// The time for which the sniffer's host slews its clock by more than a crystal's error.
    max_slew_duration: Duration = Duration::from_secs(60);
    /// The guard time of the default timeslot template. With a larger error, every frame appears to be on time.
    max_usable_uncertainty: Duration = Duration::from_micros(1100);
    /// By default, chrony corrects a clock by changing its rate by up to 1 part in this many.
    max_slew_divisor: i64 = 12;
    /// With a larger timestamp uncertainty, an ACK may be assigned to the slot of another frame.
    max_pairing_uncertainty_us: u32 = 1000;
    /// The amount by which sniffer clock error can shorten a measured interval.
    clock_tolerance: Duration = Duration::from_secs(1);
    /// A host that polls its sniffer over USB produces timestamps at multiples of this interval.
    poll_interval: Duration = Duration::from_millis(1);
    /// The deviation of those timestamps from a multiple.
    poll_jitter: Duration = Duration::from_micros(100);
    /// Within this time, the USB clock and the host's clock diverge by much less than `poll_jitter`.
    max_poll_phase_age: Duration = Duration::from_millis(300);
    /// To distinguish bit rates, two frames must differ by this many bytes, and by more than the timestamp error.
    min_length_difference: i64 = 16;
    /// A poll interval that is close to the slotframe period gives a stable but wrong slot length for a few seconds.
    min_wrong_slot_length_duration: Duration = Duration::from_secs(10);

    // The nodes' clocks

    /// Two ticks of the 32,768 Hz slot timer that most nodes use.
    tick_tolerance: Duration = Duration::from_micros(62);
    /// A 32,768 Hz crystal cannot produce most slot lengths exactly, and the sniffer's clock also has an error.
    slot_length_tolerance_percent: u64 = 1;
    /// The time for which a node's measured offset from the slot clock is assumed to be constant.
    max_phase_age: Duration = Duration::from_secs(10);
    /// The error of a time correction: timer resolution, radio delays and a few seconds of clock drift.
    correction_tolerance: Duration = Duration::from_micros(130);
    /// The smallest correction whose sign is measurable.
    min_signed_correction: Duration = Duration::from_micros(20);
    /// This many corrections without a measurable sign count as one pass, so that rare late timestamps are outnumbered.
    small_corrections_per_pass: u32 = 100;
    /// The minimum time over which corrections are summed before a drift is reported.
    min_drift_span: Duration = Duration::from_secs(20);

    // Joining, and the causes of a failure

    /// A node that receives its neighbours completes its join within this time of its first attempt.
    join_timeout: Duration = Duration::from_secs(240);
    /// Two failures of a node that are further apart than this are unrelated.
    min_stable_duration: Duration = Duration::from_secs(600);
    /// A node that leaves the network again within this time, without an external cause, has a recurring fault.
    max_recurrence_interval: Duration = Duration::from_secs(360);
    /// The rates of two crystals differ by less than this.
    max_crystal_difference_ppm: f64 = 200.0;
    /// In a shorter interval between two frames, timer resolution hides a difference in slot length.
    min_drift_interval: Duration = Duration::from_millis(200);
    /// In a longer one, a difference of 1000 ppm approaches half of a 10 ms slot, which makes it ambiguous.
    max_drift_interval: Duration = Duration::from_millis(4500);

    // Links and synchronisation

    /// The number of frames that fail, or are mishandled, before a link or a node is reported.
    min_failed_frame_count: u32 = 5;
    /// A link that fails for a shorter time is never reported. A node that lost its time source leaves sooner.
    min_link_failure_duration: Duration = Duration::from_secs(180);
    /// A link that fails for this long is reported without waiting for the end of the capture.
    max_link_outage: Duration = Duration::from_secs(600);
    /// On a link that works, frames regularly need at most this many attempts.
    typical_attempt_count: u32 = 2;
    /// Like `min_evidence_bits`, for a node that has not retransmitted any frame, which is evidence in itself.
    min_missing_retry_evidence_bits: u32 = 16;
    /// The evidence of one failed frame of a burst, on a link that has just delivered a frame but never a burst.
    missed_burst_evidence_bits: u32 = 2;
    /// The highest drift between two nodes: twice the 40 ppm of IEEE 802.15.4, and a margin.
    max_relative_drift_ppm: i64 = 100;
    /// Two exchanges that are at most this far apart usually have no clock adjustment between them.
    max_reciprocal_exchange_interval: Duration = Duration::from_secs(2);
    /// A node that is outside the guard time sends a keep-alive within this time, if it sends any.
    max_keep_alive_delay: Duration = Duration::from_secs(40);
    /// A node that has lost its time source stops transmitting within this time.
    max_desynchronisation_timeout: Duration = Duration::from_secs(300);

    // The nodes' behaviour

    /// The time for which a frame stays queued on a link that is not congested.
    typical_queue_delay: Duration = Duration::from_secs(5);
    /// The time within which a node sends a response to a neighbour, if it sends one.
    max_response_delay: Duration = Duration::from_secs(10);
    /// The time for which a packet stays in a router's queue, retransmissions included.
    max_queue_delay: Duration = Duration::from_secs(60);
    /// A node that restarts and rejoins within this time shows it by a silence and a jump of its sequence number.
    min_restart_time: Duration = Duration::from_secs(20);
    /// A node that restarts is silent for longer than this.
    min_reboot_silence: Duration = Duration::from_secs(2);
    /// A joined node sends at least one frame, and receives at least one of its parent's DIOs, within this time.
    max_node_silence: Duration = Duration::from_secs(120);
    /// A node that sent no frame for this long before its first captured frame has no negotiated cell yet.
    min_silence_before_boot: Duration = Duration::from_secs(60);
    /// A wraparound of the sequence number takes 256 frames, and so at least 256 slots.
    min_wraparound_time: Duration = Duration::from_secs(2);
    /// A frame whose sequence number is this far from the sender's latest is not tracked: the number will be reused.
    stale_sequence_distance: u8 = 64;
    /// The back-off window doubles with each failure. In every stack it can reach 2 to the power of this value.
    reachable_backoff_exponent: u32 = 3;
    /// This many back-offs within the limit count as one pass, because an unbounded window also produces them.
    short_backoffs_per_pass: u32 = 8;
    /// A back-off of 2^7 shared cells, in a slotframe of over a second, stays below this.
    max_backoff: Duration = Duration::from_secs(180);
    /// The same limit for a frame without ACK Request, which is repeated without a back-off.
    max_repeat_interval: Duration = Duration::from_secs(3);
    /// The evidence of one retransmission after an ACK, on a link that loses one ACK in four.
    ignored_ack_evidence_bits: u32 = 2;
    /// A node with fewer hops does not count for or against a hopping sequence.
    min_hops_per_node: u32 = 4;
    /// The time that a stack may take to apply a 6P response to its schedule.
    max_schedule_update_delay: Duration = Duration::from_millis(500);
    /// No scheduling function has a shorter 6P timeout.
    min_sixp_timeout: Duration = Duration::from_secs(1);
    /// The maximum delay between a 6P request and its response. MSF's own timeout is about 90 s (RFC 9033 §9).
    max_sixp_timeout: Duration = Duration::from_secs(100);
    /// The window in which broadcasts are counted. Windows are fixed, so sniffer loss can only decrease a count.
    broadcast_window_slotframes: u64 = 90;
    /// A capture that starts below this ASN includes the start of the network.
    max_initial_asn: u64 = 1024;
    /// A node that sends EBs sends at least one while its parent sends this many.
    min_parent_eb_count: u64 = 16;
    /// A neighbour is assumed to receive at least one of this many DIOs.
    recent_dio_count: usize = 6;
    /// The time that a node may take to find a parent.
    parent_timeout: Duration = Duration::from_secs(60);

    // Requests and responses

    /// A node with a queued frame transmits within this time, unless it backs off. It exceeds a usual slotframe.
    max_backlog_pause: Duration = Duration::from_secs(2);
    /// A node that sends this many unicast frames without a pause may have had a full queue.
    min_backlog_frame_count: u32 = 6;
    /// This many consecutive transmissions without an ACK are not loss, if other frames show that the receiver runs.
    min_failed_attempt_count: u32 = 24;
    /// The time within which two neighbours recover from 6P errors.
    max_sixp_recovery_time: Duration = Duration::from_secs(120);
    /// A scheduling function does not clear a consistent schedule this many times at short intervals.
    min_clear_cycle_count: u32 = 24;

    // Forwarding

    /// A node's queue is empty if its latest unicast frame was acknowledged at least this long ago.
    min_idle_time: Duration = Duration::from_secs(2);
    /// The same limit in slotframes. The longer one applies.
    min_idle_slotframes: u16 = 3;
    /// A router that has a route and an empty queue does not drop this many consecutive packets of one class.
    min_dropped_packet_count: u32 = 6;
    /// The minimum time between the first and the last of those packets.
    min_drop_duration: Duration = Duration::from_secs(120);
    /// A receiver that rejects duplicate frames stores a sequence number for at least this time.
    min_duplicate_rejection_time: Duration = Duration::from_secs(15);
    /// The number of forwarded duplicates that a full table of sequence numbers does not explain.
    min_forwarded_duplicate_count: u32 = 4;
    /// RPL repairs a routing loop within this time.
    max_loop_duration: Duration = Duration::from_secs(300);
    /// The factor, in percent, by which a rank can differ from the ranks in the node's previous and next DIO.
    max_rank_variation_percent: u32 = 150;

    // Upward routes

    /// On a reliable link, the time within which a node acts on its parent's DIO and sends the frames that were queued.
    max_parent_update_delay: Duration = Duration::from_secs(30);
    /// A node that solicits a parent sends at least one DIS within this time.
    max_dis_interval: Duration = Duration::from_secs(90);
    /// Resets of a Trickle timer do not produce this many consecutive DIOs that fit one interval length.
    constant_interval_dio_count: u32 = 24;
    /// The same number if the interval is much longer than Imin.
    long_interval_dio_count: u32 = 12;
    /// The evidence of one missing DIO of a node with reliable links, in a capture that shows no loss.
    missing_dio_evidence_bits: u32 = 5;

    // Downward routes and control traffic

    /// The time within which a node sends a DAO that is due, or repeats one that has no DAO-ACK.
    max_dao_delay: Duration = Duration::from_secs(30);
    /// The time for which a router may use an expired or withdrawn route. Contiki-NG keeps it for up to two minutes.
    max_route_removal_delay: Duration = Duration::from_secs(180);
    /// Two routes that the same timer removes differ in age by at most this: a timer tick, and a queue delay.
    route_timer_tolerance: Duration = Duration::from_secs(2);
    /// A node's links are reliable if at most this share of its unicast transmissions are retransmissions.
    max_reliable_retransmission_percent: u64 = 33;
    /// A shorter failure of control traffic may be part of a repair.
    min_control_failure_duration: Duration = Duration::from_secs(300);
    /// The window in which a node's control messages, parent changes and local repairs are counted.
    control_rate_window: Duration = Duration::from_secs(100);
    /// This many control messages of one type in each window are a flood.
    min_flood_count: u32 = 50;
    /// A node with this many parent changes in each window has no stable parent.
    min_flapping_count: u32 = 5;
}
