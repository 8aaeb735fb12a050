//! A device for the tests of the probes: the reference node behind a filter that makes it misbehave.
//!
//! Its arguments are link keys. It reads the fault of a run from `$LAB_STATE/fault`, as `BOOT TIME MODE [COMMAND]`. In
//! boot number BOOT, from TIME in microseconds on, it applies MODE and repeats the console command COMMAND.
//!
//! | MODE | The device |
//! |---|---|
//! | `normal` | is not changed |
//! | `mute`, `late`, `flip` | transmits nothing, transmits 300 µs late, or inverts a bit of each frame's last byte |
//! | `single`, `repeat` | omits retransmissions, or repeats its latest data frame instead of listening |
//! | `stale-eb` | repeats its latest EB instead of listening |
//! | `deaf`, `deaf-to-acks` | receives no data frame, or no ACK |
//! | `ack` | acknowledges every data frame |
//! | `root` | starts a network |

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs, io};

use frame::{Address, Duration};
use node_protocol::{Action, Boot, Event, Node, Reply};
use peer::{LinkKeys, NodeConfig, Profile, ReferenceNode};
use tests_engine::settings::parse_key;

const COMMAND_INTERVAL: Duration = Duration::from_secs(2);
const FRAME_TYPE_MASK: u8 = 7;
const BEACON: u8 = 0;
const DATA_FRAME: u8 = 1;
const ACK_FRAME: u8 = 2;
/// The frame control field of an Enhanced ACK with only an extended source address.
const ACK_FRAME_CONTROL: [u8; 2] = [0x42, 0xe0];
const LATENESS: Duration = Duration::from_micros(300);
const ACK_DELAY: Duration = Duration::from_millis(1);

struct FaultyNode {
    node: ReferenceNode,
    address: Address,
    /// `None` without a fault.
    start_time: Option<Duration>,
    mode: String,
    command: Option<String>,
    next_command_time: Duration,
    /// The latest EB and the latest data frame, by frame type.
    latest_frames: [Vec<u8>; 2],
    /// The channel on which the node last listened.
    channel: u16,
}

impl FaultyNode {
    fn new(mut boot: Boot) -> Result<Self, Box<dyn Error>> {
        let directory = PathBuf::from(env::var("LAB_STATE")?);
        let boot_number = fs::read(directory.join("boots")).map_or(1, |marks| marks.len() + 1);
        fs::write(directory.join("boots"), ".".repeat(boot_number))?;
        let fault = fs::read_to_string(directory.join("fault")).unwrap_or_default();
        let mut words = fault.strip_prefix(&format!("{boot_number} ")).into_iter().flat_map(|rest| rest.splitn(3, ' '));
        let start_time = words.next().map(str::parse).transpose()?.map(Duration::from_micros);
        let (mode, command) = (words.next().unwrap_or_default().to_owned(), words.next().map(str::to_owned));
        let keys = env::args().skip(1).map(|key| parse_key(&key)).collect::<Result<Vec<_>, _>>()?;
        let request_cell = directory.to_string_lossy().contains("probe-msf-");
        let profile = Profile { udp_period_s: 0, request_cell, ..Profile::default() };
        boot.is_root |= mode == "root";
        let node = ReferenceNode::new(boot, NodeConfig { profile, is_leaf: false, keys: LinkKeys::select(&keys) });
        Ok(Self {
            node,
            address: boot.address,
            start_time,
            mode,
            command,
            next_command_time: Duration::ZERO,
            latest_frames: Default::default(),
            channel: 0,
        })
    }

    fn insert_ack(&self, seq: u8, frame_end_time: Duration, reply: &mut Reply) {
        let address = self.address.extended().unwrap_or_default().to_le_bytes();
        let ack = Action::Send { channel: self.channel, frame: [&ACK_FRAME_CONTROL[..], &[seq], &address].concat() };
        reply.actions.retain(|(time, _)| *time > frame_end_time + ACK_DELAY);
        reply.actions.splice(..0, [(frame_end_time, Action::Off), (frame_end_time + ACK_DELAY, ack)]);
    }

    fn alter_action(&mut self, time: &mut Duration, action: &mut Action) {
        let mode = if self.start_time.is_some_and(|start_time| *time >= start_time) { self.mode.as_str() } else { "" };
        match action {
            Action::Listen { channel } => {
                self.channel = *channel;
                let frame = &mut self.latest_frames[usize::from(if mode == "repeat" { DATA_FRAME } else { BEACON })];
                if let Some(seq) = frame.get_mut(2).filter(|_| ["repeat", "stale-eb"].contains(&mode)) {
                    *seq = seq.wrapping_add((mode == "stale-eb").into());
                    *action = Action::Send { channel: *channel, frame: frame.clone() };
                }
            }
            Action::Send { frame, .. } => {
                let latest = self.latest_frames.get_mut(usize::from(frame[0] & FRAME_TYPE_MASK));
                let is_retransmission = latest.is_some_and(|latest| std::mem::replace(latest, frame.clone()) == *frame);
                match (mode, frame.last_mut()) {
                    ("mute", _) => *action = Action::Off,
                    ("single", _) if is_retransmission => *action = Action::Off,
                    ("late", _) => *time += LATENESS,
                    ("flip", Some(byte)) => *byte ^= 1,
                    _ => {}
                }
            }
            _ => {}
        }
    }
}

impl Node for FaultyNode {
    fn handle_event(&mut self, event: &Event, reply: &mut Reply) {
        let (event_time, is_active) = (reply.time, self.start_time.is_some_and(|time| reply.time >= time));
        let header = match event {
            Event::FrameEnd(Some(frame)) if is_active => {
                Some((frame[0] & FRAME_TYPE_MASK, self.mode.as_str(), frame[2]))
            }
            _ => None,
        };
        let is_ignored = matches!(header, Some((DATA_FRAME, "deaf", _) | (ACK_FRAME, "deaf-to-acks", _)));
        self.node.handle_event(if is_ignored { &Event::FrameEnd(None) } else { event }, reply);
        if let Some((DATA_FRAME, "ack", seq)) = header {
            self.insert_ack(seq, event_time, reply);
        }
        if let Some(command) = self.command.clone().filter(|_| is_active && reply.time >= self.next_command_time) {
            self.next_command_time = reply.time + COMMAND_INTERVAL;
            self.node.handle_event(&Event::Input(command), reply);
        }
        reply.actions.iter_mut().for_each(|(time, action)| self.alter_action(time, action));
    }
}

fn main() -> io::Result<()> {
    node_protocol::serve_node(io::stdin().lock(), io::stdout(), FaultyNode::new)
}
