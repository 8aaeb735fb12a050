//! Reads one live source, and reconnects it after a disconnection.

use std::thread;
use std::time::{Duration, Instant};

use frame::{Gap, GapCause};

use super::drivers::{self, Driver, POLL_INTERVAL, StopReason};
use super::event_sender::EventSender;
use super::spec::Source;
use crate::error::{InputError, SourceError};

const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);
/// Enough reads to empty a full input buffer, but few enough that a busy source stops within about two seconds.
const MAX_DRAIN_READS: usize = 40;

pub(super) struct Supervisor {
    source: Source,
    channel: Option<u16>,
    driver: Box<dyn Driver>,
    sender: EventSender,
}

impl Supervisor {
    pub fn connect(source: &Source, channel: Option<u16>, sender: EventSender) -> Result<Self, SourceError> {
        let driver =
            drivers::open_driver(source, channel).map_err(|cause| SourceError::from_input(source.name(), cause))?;
        sender.set_diagnostic(driver.diagnostic());
        Ok(Self { source: source.clone(), channel, driver, sender })
    }

    pub fn run(self) {
        let Self { source, channel, driver, mut sender } = self;
        let mut connection = Some(driver);
        while let Some(driver) = connection.take() {
            match read_until_stopped(driver, &mut sender) {
                StopReason::EndOfInput => {}
                StopReason::Fatal(cause) => {
                    sender.handle().record_failure(SourceError::from_input(source.name(), cause));
                }
                StopReason::Disconnected(cause) => {
                    report_disconnection(&cause, &mut sender);
                    connection = reconnect(&source, channel, &mut sender);
                }
            }
        }
        sender.close();
    }
}

/// Reads until the driver stops or the source set is stopped, then closes the device.
fn read_until_stopped(mut driver: Box<dyn Driver>, sender: &mut EventSender) -> StopReason {
    sender.open();
    while !sender.handle().is_stopped() {
        if driver.supports_backpressure() {
            sender.flush();
        } else {
            sender.try_flush();
        }
        if let Err(stop_reason) = driver.read(sender) {
            // Ctrl-C also terminates the program that writes to a pipe, which is not a failure.
            return if sender.handle().is_stopped() { StopReason::EndOfInput } else { stop_reason };
        }
        sender.push_heartbeat(driver.clock_properties());
    }
    drain_input(driver.as_mut(), sender);
    StopReason::EndOfInput
}

/// Reads the input that arrived before the stop. A read that times out shows that none is left.
fn drain_input(driver: &mut dyn Driver, sender: &mut EventSender) {
    for _ in 0..MAX_DRAIN_READS {
        sender.flush();
        let (start_time, previous_counters) = (Instant::now(), sender.counters);
        if driver.read(sender).is_err() || sender.counters == previous_counters && start_time.elapsed() >= POLL_INTERVAL
        {
            return;
        }
    }
}

fn report_disconnection(cause: &InputError, sender: &mut EventSender) {
    let detail = format!("{} was disconnected: {cause}", sender.source_name());
    tracing::warn!("{detail}; waiting for it to reconnect");
    sender.set_connected(false);
    sender.push_gap(Gap { cause: GapCause::Disconnected, frame_count: None, detail });
    sender.report_silence();
}

/// Returns `None` if the source set is stopped before the source reconnects.
fn reconnect(source: &Source, channel: Option<u16>, sender: &mut EventSender) -> Option<Box<dyn Driver>> {
    let (disconnect_time, mut last_attempt_time) = (Instant::now(), Instant::now());
    while !sender.handle().is_stopped() {
        sender.try_flush();
        thread::sleep(POLL_INTERVAL);
        if last_attempt_time.elapsed() < RECONNECT_INTERVAL {
            continue;
        }
        match drivers::open_driver(source, channel) {
            Ok(driver) => {
                tracing::info!("{source} reconnected after {:.1} s", disconnect_time.elapsed().as_secs_f64());
                sender.set_diagnostic(driver.diagnostic());
                return Some(driver);
            }
            Err(cause) => sender.set_diagnostic(cause.to_string()),
        }
        last_attempt_time = Instant::now();
    }
    None
}
