//! The devices of a run in virtual time, and the order in which they run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::rc::Rc;

use frame::{Frame, TimeMark, Timestamp, Timing, Trailer, compute_fcs16, secure_fs};
use node_protocol::{Action, Boot, ParseError};
use peer::{LinkKeys, NodeConfig, ReferenceNode};
use rand::RngExt;

use super::START_TIME;
use super::connection::Connection;
use super::node::{Firmware, RunningNode};
use super::watchdog::Watchdog;
use crate::hosts::{build_cooja_command, build_openwsn_command};
use crate::medium::derive_rng;
use crate::report::{DeviceState, ExecutionError, ProgramFailure};
use crate::runtime::executor::Programs;
use crate::runtime::process::{MAX_LOG_BYTES, build_shell_command};
use crate::runtime::{Run, RunError};
use crate::scenario::{Device, NodeId, NodeSpec};

const MAX_DEFAULT_DRIFT_PPM: f64 = 10.0;
/// The first words of the decision keys for a node's drift and for its seed. Those of the medium start differently.
const DRIFT_KEY_PREFIX: u64 = u64::MAX - 1;
const BOOT_KEY_PREFIX: u64 = u64::MAX - 2;
/// A node that resets itself more often than this cannot boot.
const MAX_RESET_COUNT: u32 = 100;
const EXACT_TIMING: Timing = Timing { mark: TimeMark::Delimiter, uncertainty_us: 0 };

struct DeviceSlot<'a> {
    spec: &'a NodeSpec,
    running: Option<RunningNode<'a>>,
    /// The time of the node's valid entry in the queue.
    due_time: Option<Timestamp>,
    boot_time: Timestamp,
    boot_count: u64,
    reset_count: u32,
    is_ready: bool,
    failure: Option<ExecutionError>,
    log_path: PathBuf,
    log: BufWriter<File>,
    logged_bytes: u64,
}

pub(super) struct Devices<'a> {
    run: Run<'a>,
    watchdog: &'a Watchdog,
    /// Indexed by node. `None` for a replay.
    slots: Vec<Option<DeviceSlot<'a>>>,
    /// An entry is stale unless its time is the `due_time` of its node.
    queue: BinaryHeap<Reverse<(Timestamp, NodeId)>>,
    now: Timestamp,
    has_failure: bool,
}

impl<'a> Devices<'a> {
    pub fn new(run: Run<'a>, watchdog: &'a Watchdog) -> io::Result<Self> {
        let create_slot = |spec: &'a NodeSpec| {
            let log_path = run.create_log(spec)?;
            Ok(DeviceSlot {
                spec,
                running: None,
                due_time: None,
                boot_time: START_TIME,
                boot_count: 0,
                reset_count: 0,
                is_ready: false,
                failure: None,
                log: BufWriter::new(secure_fs::open_for_append(&log_path)?),
                log_path,
                logged_bytes: 0,
            })
        };
        let slots =
            run.scenario.topology.nodes.iter().map(|spec| spec.replay.is_none().then(|| create_slot(spec)).transpose());
        let slots = slots.collect::<io::Result<_>>()?;
        Ok(Self { run, watchdog, slots, queue: BinaryHeap::new(), now: START_TIME, has_failure: false })
    }

    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    /// Runs the nodes in time order until one transmits or fails, or else advances the time to `deadline`.
    pub fn run_until(&mut self, deadline: Timestamp) -> Result<Option<(NodeId, Frame)>, RunError> {
        while !self.has_failure {
            let Some(&Reverse((time, id))) = self.queue.peek().filter(|entry| entry.0.0 < deadline) else {
                self.now = self.now.max(deadline);
                break;
            };
            let slot = self.slots[id].as_mut().filter(|slot| slot.due_time == Some(time));
            let Some((slot, action)) = slot
                .and_then(|slot| slot.running.as_mut().map(|node| node.take_action(time)).map(|action| (slot, action)))
            else {
                self.queue.pop();
                continue;
            };
            self.now = time;
            match action {
                Ok(Some(Action::Send { channel, frame })) => {
                    let data = [&frame[..], &compute_fcs16(&frame)].concat();
                    let (timing, trailer) = (EXACT_TIMING, Trailer::Fcs16);
                    return Ok(Some((
                        id,
                        Frame { time, timing, trailer, channel: Some(channel), data, ..Frame::default() },
                    )));
                }
                Ok(Some(Action::Print(line))) => slot.log_line(&line, time)?,
                Ok(Some(Action::Reset)) if slot.reset_count == MAX_RESET_COUNT => {
                    self.record_failure(id, ProgramFailure::ResetLoop { reset_count: MAX_RESET_COUNT });
                }
                Ok(Some(Action::Reset)) => {
                    slot.reset_count += 1;
                    slot.log_line("the firmware reset the node", time)?;
                    self.start_node(id, time)?;
                }
                Ok(_) => {
                    slot.due_time = slot.running.as_ref().and_then(RunningNode::next_due_time);
                    self.queue.pop();
                    self.queue.extend(slot.due_time.map(|due_time| Reverse((due_time, id))));
                }
                Err(failure) => self.record_failure(id, failure),
            }
        }
        Ok(None)
    }

    /// Makes the node run at the current time.
    fn schedule_node(&mut self, id: NodeId) {
        if self.slots[id].as_mut().is_some_and(|slot| slot.due_time.replace(self.now) != Some(self.now)) {
            self.queue.push(Reverse((self.now, id)));
        }
    }

    fn record_failure(&mut self, id: NodeId, failure: ProgramFailure) {
        let Some(slot) = &mut self.slots[id] else { return };
        // The log only adds detail to the failure, so an error in writing or reading it is ignored.
        let _ = slot.log.flush();
        let last_frame = slot.running.take().and_then(|node| node.radio.last_received_frame);
        let log = fs::read(&slot.log_path).unwrap_or_default();
        let state = DeviceState::new(
            self.now - START_TIME,
            last_frame.map(|frame| (frame.time - START_TIME, frame.mac_frame().to_vec())),
            &log,
        );
        let (node, log_path) = (slot.spec.name.clone(), slot.log_path.clone());
        (slot.failure, self.has_failure) =
            (Some(ExecutionError::DeviceFailed { node, failure, state: Box::new(state), log_path }), true);
    }

    /// The inner error is the failure of a program that was started.
    fn boot_firmware(&self, slot: &DeviceSlot<'a>, boot: Boot) -> Result<Result<Firmware<'a>, ProgramFailure>, String> {
        let (scenario, spec) = (self.run.scenario, slot.spec);
        let command =
            match spec.command.as_deref().and_then(Device::parse).ok_or(format!("expected {}", Device::SYNTAX))? {
                Device::Reference => {
                    let keys = LinkKeys::select(&scenario.settings.dissector.keys);
                    let config = NodeConfig { profile: scenario.profile.clone(), is_leaf: spec.is_leaf, keys };
                    return Ok(Ok(Firmware::Reference(Box::new(ReferenceNode::new(boot, config)))));
                }
                _ if spec.is_leaf => return Err("`leaf` applies only to a reference node".to_owned()),
                Device::Cooja(path) => build_cooja_command(path).map_err(|error| error.to_string())?,
                Device::Openwsn(path) => {
                    build_openwsn_command(path, self.run.hosts).map_err(|error| error.to_string())?
                }
                Device::Simulator(script) => build_shell_command(script, spec, self.run),
            };
        let program = command.get_program().display().to_string();
        let mut connection =
            Connection::spawn(command, &slot.log_path, self.watchdog).map_err(|error| format!("{program}: {error}"))?;
        match connection.boot_node(boot, scenario.ready_timeout.into()) {
            Err(ProgramFailure::InvalidLine { error: ParseError::Refused(reason), .. }) => Err(reason),
            result => Ok(result.map(|()| Firmware::Process(connection))),
        }
    }
}

impl DeviceSlot<'_> {
    fn log_line(&mut self, line: &str, time: Timestamp) -> io::Result<()> {
        self.is_ready |= self.spec.ready_text.as_ref().is_some_and(|text| line.contains(text));
        self.logged_bytes += line.len() as u64 + 1;
        let micros = (time - START_TIME).as_micros();
        match self.logged_bytes <= MAX_LOG_BYTES {
            true => writeln!(self.log, "{}.{:06} {line}", micros / 1_000_000, micros % 1_000_000),
            false => Ok(()),
        }
    }
}

impl Programs for Devices<'_> {
    /// The nodes evict the pipeline from the processor's caches, so a single frame costs several times as much.
    const MIN_BATCH_SIZE: usize = 1024;

    fn now(&self) -> Timestamp {
        self.now
    }

    fn start_node(&mut self, id: NodeId, time: Timestamp) -> Result<(), RunError> {
        self.stop_node(id);
        let (Some(slot), seed) = (self.slots[id].as_ref().filter(|_| !self.has_failure), self.run.seed) else {
            return Ok(());
        };
        let spec = slot.spec;
        let boot_seed = derive_rng(seed, &[BOOT_KEY_PREFIX, id as u64, slot.boot_count]).random();
        let firmware = self.boot_firmware(slot, Boot { address: spec.address, seed: boot_seed, is_root: spec.is_root });
        let firmware = firmware.map_err(|reason| RunError::UnusableDevice {
            node: spec.name.clone(),
            device: spec.command.clone().unwrap_or_default(),
            reason,
        })?;
        let random_drift = || {
            derive_rng(seed, &[DRIFT_KEY_PREFIX, id as u64])
                .random_range(-MAX_DEFAULT_DRIFT_PPM..=MAX_DEFAULT_DRIFT_PPM)
        };
        match (firmware, &mut self.slots[id]) {
            (Ok(firmware), Some(slot)) => {
                slot.running = Some(RunningNode::new(firmware, time, spec.drift_ppm.unwrap_or_else(random_drift)));
                (slot.boot_time, slot.boot_count, slot.is_ready) =
                    (time, slot.boot_count + 1, spec.ready_text.is_none());
                self.schedule_node(id);
            }
            (result, _) => result.err().into_iter().for_each(|failure| self.record_failure(id, failure)),
        }
        Ok(())
    }

    fn stop_node(&mut self, id: NodeId) {
        self.slots[id].iter_mut().for_each(|slot| (slot.running, slot.is_ready) = (None, false));
    }

    fn is_ready(&self, id: NodeId) -> bool {
        self.slots[id].as_ref().is_some_and(|slot| slot.is_ready)
    }

    fn check_health(&mut self, id: NodeId) -> Result<(), ExecutionError> {
        let Some(slot) = &self.slots[id] else { return Ok(()) };
        if slot.running.is_some() && !slot.is_ready && self.now - slot.boot_time > self.run.scenario.ready_timeout {
            self.record_failure(
                id,
                ProgramFailure::NoReadyText { ready_text: slot.spec.ready_text.clone().unwrap_or_default() },
            );
        }
        self.slots[id].as_mut().and_then(|slot| slot.failure.take()).map_or(Ok(()), Err)
    }

    fn write_line(&mut self, id: NodeId, line: &str) -> io::Result<()> {
        let node = self.slots[id].as_mut().and_then(|slot| slot.running.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
        node.input_lines.extend(line.lines().map(str::to_owned));
        self.schedule_node(id);
        Ok(())
    }

    fn deliver_frame(&mut self, id: NodeId, frame: &Rc<Frame>) {
        let node = self.slots[id].as_mut().and_then(|slot| slot.running.as_mut());
        if node.is_some_and(|node| node.deliver_frame(frame, self.now)) {
            self.schedule_node(id);
        }
    }
}
