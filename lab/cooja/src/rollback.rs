//! Lets a mote run ahead of the lab.
//!
//! An exchange with the lab costs much more than a slot in which the mote listens and receives nothing. So the mote
//! assumes that nothing arrives. If an event then has an earlier time, it returns to a snapshot and runs up to that time
//! again, with the same result.

use frame::Duration;
use node_protocol::{Event, MAX_RUN_AHEAD, Node, Reply};

use crate::memory::Snapshot;
use crate::mote::{HostState, Mote};

/// An ACK is likely within this time after the mote's own frame.
const ACK_WINDOW: Duration = Duration::from_millis(2);

/// Whether a call of the libc function `name` changes nothing outside a snapshot, other than the log. The
/// mote's `printf` calls `vasprintf` and `free` within one tick.
pub fn is_safe_to_repeat(name: &str) -> bool {
    const NAMES: &str = "abort assert_fail atoi atol ctype_b_loc ctype_tolower_loc ctype_toupper_loc errno_location exit \
        getcontext makecontext memchr memcmp memcpy memmove memset perror pthread_attr_getstack pthread_getattr_np \
        pthread_self rand snprintf sprintf srand stack_chk_fail strcasecmp strcat strchr strcmp strcpy strlen \
        strncasecmp strncat strncmp strncpy strnlen strrchr strstr strtok_r strtol strtoul swapcontext tolower toupper \
        vsnprintf vasprintf free";
    let name = name.trim_start_matches('_').trim_start_matches("isoc23_").trim_end_matches("_chk");
    NAMES.split(' ').any(|candidate| candidate == name)
}

pub(crate) struct MoteNode {
    mote: Mote,
    can_roll_back: bool,
    /// The host's state when the mote first ran ahead while listening, in the latest reply.
    saved_state: Option<HostState>,
    saved_memory: Snapshot,
}

impl MoteNode {
    pub fn new(mote: Mote, can_roll_back: bool) -> Self {
        Self { mote, can_roll_back, saved_state: None, saved_memory: Snapshot::default() }
    }

    /// Repeats the ticks since the snapshot up to `time`. The lab has already executed their actions.
    fn roll_back(&mut self, state: HostState, time: Duration) {
        self.mote.library.memory.restore(&self.saved_memory);
        self.mote.state = state;
        let mut discarded_reply = Reply::default();
        while let Some(wake_time) = self.mote.find_wake_time().filter(|wake_time| *wake_time <= time) {
            discarded_reply.time = wake_time;
            self.mote.run_tick(&mut discarded_reply);
        }
    }
}

impl Node for MoteNode {
    fn can_roll_back(&self) -> bool {
        self.can_roll_back
    }

    fn handle_event(&mut self, event: &Event, reply: &mut Reply) {
        let horizon = reply.time + MAX_RUN_AHEAD;
        if let Some(state) = self.saved_state.take().filter(|_| reply.time < self.mote.state.time) {
            self.roll_back(state, reply.time);
        }
        self.mote.apply_event(event, reply.time);
        loop {
            self.mote.run_tick(reply);
            reply.wake_time = self.mote.find_wake_time();
            let Some(wake_time) = reply.wake_time.filter(|time| *time <= horizon) else { return };
            let state = &self.mote.state;
            if state.listening_channel.is_some() {
                if !self.can_roll_back
                    || self.mote.is_channel_busy()
                    || reply.time < state.latest_transmission_end + ACK_WINDOW
                {
                    return;
                }
                if self.saved_state.is_none() {
                    self.saved_state = Some(state.clone());
                    self.mote.library.memory.save_into(&mut self.saved_memory);
                }
            }
            reply.time = wake_time;
        }
    }
}
