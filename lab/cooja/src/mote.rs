//! Translates between the node protocol and the variables of a mote.

use std::path::Path;

use frame::{Address, Duration};
use node_protocol::{Action, Boot, CHANNELS, Event, MAX_FRAME_BYTES, Reply, compute_frame_duration};

use crate::busy_wait::BusyWaitTracker;
use crate::library::{Buffer, LoadError, MoteLibrary, Variable};

/// The time between the ticks of a mote that has events to process. CSMA uses it as the radio's turnaround time.
const PROCESS_STEP: Duration = Duration::from_micros(192);
const SIGNAL_DBM: i32 = -60;
const NO_SIGNAL_DBM: i32 = -110;
const MAX_PRINTED_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BootError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("a Cooja mote cannot have the address {0}; expected its id four times, such as 00:07:00:07:00:07:00:07")]
    Address(Address),
    #[error("its `cooja_init` returned {0}; expected 0")]
    Initialisation(i32),
}

pub(crate) struct Mote {
    pub library: MoteLibrary,
    clock_ms: Variable<u64>,
    clock_us: Variable<u64>,
    has_rtimer: Variable<i32>,
    rtimer_time_us: Variable<u64>,
    has_etimer: Variable<i32>,
    etimer_time_ms: Variable<u64>,
    needs_tick: Variable<i32>,
    is_radio_on: Variable<u8>,
    channel: Variable<i32>,
    is_receiving: Variable<u8>,
    frame_start_us: Variable<u64>,
    signal_dbm: Variable<i32>,
    transmitted_frame: Buffer,
    received_frame: Buffer,
    log: Buffer,
    serial_input: Buffer,
    has_serial_input: Variable<u8>,
    pub state: HostState,
}

/// The state outside the mote's memory.
#[derive(Clone, Default)]
pub(crate) struct HostState {
    /// The time of the latest tick.
    pub time: Duration,
    pub listening_channel: Option<u16>,
    pub latest_transmission_end: Duration,
    is_transmitting: bool,
    busy_waits: BusyWaitTracker,
    /// The output after the latest newline.
    partial_line: Vec<u8>,
}

impl Mote {
    pub fn from_library(library_path: &Path, boot: Boot) -> Result<Self, BootError> {
        let id = boot.address.interface_identifier() as u16;
        if boot.address != Address::Extended(u64::from(id) * 0x0001_0001_0001_0001) {
            return Err(BootError::Address(boot.address));
        }
        let mut library = MoteLibrary::load(library_path)?;
        #[cfg(target_arch = "x86_64")]
        crate::context_switch::replace_swapcontext(&mut library.memory);
        library.find_variable("simMoteID")?.set(i32::from(id));
        library.find_variable("simRandomSeed")?.set(boot.seed.cast_signed());
        library.find_variable("simMoteIDChanged")?.set(1_u8);
        let status = library.initialise();
        if status != 0 {
            return Err(BootError::Initialisation(status));
        }
        Ok(Self {
            clock_ms: library.find_variable("simCurrentTime")?,
            clock_us: library.find_variable("simRtimerCurrentTicks")?,
            has_rtimer: library.find_variable("simRtimerPending")?,
            rtimer_time_us: library.find_variable("simRtimerNextExpirationTime")?,
            has_etimer: library.find_variable("simEtimerPending")?,
            etimer_time_ms: library.find_variable("simEtimerNextExpirationTime")?,
            needs_tick: library.find_variable("simProcessRunValue")?,
            is_radio_on: library.find_variable("simRadioHWOn")?,
            channel: library.find_variable("simRadioChannel")?,
            is_receiving: library.find_variable("simReceiving")?,
            frame_start_us: library.find_variable("simLastPacketTimestamp")?,
            signal_dbm: library.find_variable("simSignalStrength")?,
            transmitted_frame: library.find_buffer("simOutDataBuffer", "simOutSize")?,
            received_frame: library.find_buffer("simInDataBuffer", "simInSize")?,
            log: library.find_buffer("simLoggedData", "simLoggedLength")?,
            serial_input: library.find_buffer("simSerialReceivingData", "simSerialReceivingLength")?,
            has_serial_input: library.find_variable("simSerialReceivingFlag")?,
            library,
            state: HostState::default(),
        })
    }

    pub fn apply_event(&mut self, event: &Event, now: Duration) {
        match event {
            Event::Wake => return,
            Event::FrameStart => {
                self.is_receiving.set(1);
                self.received_frame.length.set(0);
                self.frame_start_us.set(now.as_micros().cast_unsigned());
                self.signal_dbm.set(SIGNAL_DBM);
            }
            Event::FrameEnd(frame) => {
                self.end_reception();
                frame.iter().for_each(|frame| self.received_frame.write(frame));
            }
            Event::Busy => self.signal_dbm.set(SIGNAL_DBM),
            Event::Clear => self.signal_dbm.set(NO_SIGNAL_DBM),
            Event::Input(line) => {
                self.serial_input.write(line.as_bytes());
                self.has_serial_input.set(1);
            }
        }
        self.state.busy_waits.record_event();
    }

    fn end_reception(&self) {
        self.is_receiving.set(0);
        self.signal_dbm.set(NO_SIGNAL_DBM);
    }

    fn read_rtimer_time(&self) -> Option<Duration> {
        (self.has_rtimer.get() != 0).then(|| Duration::from_micros(self.rtimer_time_us.get().cast_signed()))
    }

    /// Runs the mote at `reply.time`.
    pub fn run_tick(&mut self, reply: &mut Reply) {
        let now = reply.time;
        self.state.time = now;
        if self.state.is_transmitting && self.state.latest_transmission_end <= now {
            self.state.is_transmitting = false;
            self.transmitted_frame.length.set(0);
        }
        self.clock_us.set(now.as_micros().cast_unsigned());
        self.clock_ms.set(now.as_millis().cast_unsigned());
        // An rtimer fires only if the clock equals its time, and a tick can set one for the current time.
        loop {
            let has_rtimer_fired = self.read_rtimer_time() == Some(now);
            self.library.run_tick();
            self.state.busy_waits.record_tick(
                now,
                has_rtimer_fired,
                self.needs_tick.get() != 0 && self.has_rtimer.get() == 0,
            );
            if self.read_rtimer_time() != Some(now) {
                break;
            }
        }
        self.forward_log(reply);
        self.forward_radio_state(reply);
    }

    fn forward_log(&mut self, reply: &mut Reply) {
        if self.log.length.get() == 0 {
            return;
        }
        self.log.read_into(&mut self.state.partial_line);
        self.log.length.set(0);
        let complete_length = match self.state.partial_line.iter().rposition(|byte| *byte == b'\n') {
            Some(index) => index + 1,
            None if self.state.partial_line.len() > MAX_PRINTED_BYTES => self.state.partial_line.len(),
            None => return,
        };
        for line in String::from_utf8_lossy(self.state.partial_line.drain(..complete_length).as_slice()).lines() {
            reply.push_action(Action::Print(line[..line.floor_char_boundary(MAX_PRINTED_BYTES)].to_owned()));
        }
    }

    fn forward_radio_state(&mut self, reply: &mut Reply) {
        let channel = u16::try_from(self.channel.get()).ok().filter(|channel| CHANNELS.contains(channel));
        if !self.state.is_transmitting && self.transmitted_frame.length.get() > 0 {
            let mut frame = Vec::new();
            self.transmitted_frame.read_into(&mut frame);
            self.state.is_transmitting = true;
            self.state.latest_transmission_end = reply.time + compute_frame_duration(frame.len());
            reply.push_action(match channel.filter(|_| frame.len() <= MAX_FRAME_BYTES) {
                Some(channel) => Action::Send { channel, frame },
                None => Action::Print(
                    "a frame was not sent; expected a channel from 11 to 26, and at most 125 bytes".into(),
                ),
            });
        }
        let listening_channel = channel.filter(|_| self.is_radio_on.get() != 0 && !self.state.is_transmitting);
        if std::mem::replace(&mut self.state.listening_channel, listening_channel) != listening_channel {
            self.end_reception();
            reply.push_action(listening_channel.map_or(Action::Off, |channel| Action::Listen { channel }));
        }
    }

    pub fn is_channel_busy(&self) -> bool {
        self.signal_dbm.get() != NO_SIGNAL_DBM
    }

    pub fn find_wake_time(&self) -> Option<Duration> {
        let now = self.state.time;
        let poll_time = self.state.busy_waits.find_poll_time(now);
        let etimer_time = Duration::from_micros(self.etimer_time_ms.get().saturating_mul(1000).cast_signed());
        let tick_time = match poll_time {
            _ if self.state.is_transmitting => Some(self.state.latest_transmission_end),
            // The wait lasts until the end of the frame, which is an event.
            Some(time) => (self.is_receiving.get() == 0).then_some(time),
            None if self.needs_tick.get() != 0 => Some(now + PROCESS_STEP),
            None => {
                (self.has_etimer.get() != 0).then(|| if etimer_time > now { etimer_time } else { now + PROCESS_STEP })
            }
        };
        tick_time.into_iter().chain(self.read_rtimer_time().filter(|time| *time > now)).min()
    }
}
