//! Resource usage of a process, from `/proc`.

use std::fs::read_to_string;
use std::time::Duration;

use broker_kit::{BrokerNode, Process};

const TICKS_PER_SECOND: f64 = 100.0;
/// The indexes of `utime` and `stime` in `stat`, counted from the field after the program's name.
const TIME_FIELDS: std::ops::Range<usize> = 11..13;

/// Returns the user and system CPU time of `pid`.
pub fn read_cpu_seconds(pid: u32) -> f64 {
    let stat = read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields: Vec<_> = stat.rsplit(')').next().unwrap().split_whitespace().collect();
    fields[TIME_FIELDS].iter().map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

/// Returns the peak resident set size of `pid`, or `None` if it has exited.
pub fn read_peak_memory_mb(pid: u32) -> Option<u64> {
    let status = read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? * 1024 / 1_000_000)
}

/// Waits for `process` to exit with code 0. Returns its CPU time in seconds and its peak memory in MB.
pub fn measure_until_exit(process: Process) -> (f64, u64) {
    let mut peak = 0;
    while let Some(current_peak) = read_peak_memory_mb(process.id()) {
        peak = current_peak;
        std::thread::sleep(Duration::from_millis(20));
    }
    let cpu_seconds = read_cpu_seconds(process.id());
    process.wait().assert_exit_code(0);
    (cpu_seconds, peak)
}

/// Returns the process id of the Erlang VM, which is the child of RabbitMQ's start script.
pub fn find_broker_pid(node: &BrokerNode) -> u32 {
    let script_pid = read_to_string(node.directory.join("node.pid")).unwrap();
    read_to_string(format!("/proc/{0}/task/{0}/children", script_pid.trim())).unwrap().trim().parse().unwrap()
}
