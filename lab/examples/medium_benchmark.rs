//! Measures the latency of the medium: 50 nodes send a total of 10,000 frames/s for 10 seconds.
//!
//! The nodes form a ring in which each has four neighbours. A fault forces the dissection of every frame before
//! delivery, and a sniffer captures every frame for evaluation. The latency is measured from before a node's `send` to
//! after its neighbour's `recv`.

use std::error::Error;
use std::net::UdpSocket;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use frame::Frame;
use frame::link_type::zep;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const NODE_COUNT: usize = 50;
const NEIGHBOUR_COUNT: usize = 4;
const FRAME_COUNT: usize = 100_000;
const SEND_INTERVAL: Duration = Duration::from_micros(100);
const STATE_DIRECTORY_VARIABLE: &str = "BENCHMARK_STATE_DIRECTORY";
const RESULT_FILE: &str = "delays.md";

fn build_scenario() -> String {
    let nodes: String = (0..NODE_COUNT).map(|node| format!("n{node:02}: , ")).collect();
    let format_link =
        |node: usize, step: usize| format!("{{between: [n{node:02}, n{:02}]}}, ", (node + step) % NODE_COUNT);
    let links: String =
        (0..NODE_COUNT).flat_map(|node| (1..=NEIGHBOUR_COUNT / 2).map(move |step| format_link(node, step))).collect();
    format!(
        "duration: 15s\n\
         topology: {{ring: {{nodes: {{{nodes}}}, links: [{links}]}}}}\n\
         faults: {{frames: [{{if: udp.dst_port == 9, then: drop}}]}}"
    )
}

/// Encodes a broadcast frame with a UDP datagram, whose last 8 bytes are `send_time` in nanoseconds.
fn encode_datagram(node: usize, sequence: u8, send_time: Duration) -> Vec<u8> {
    let header = [&[0x41, 0xd8, sequence, 0xcd, 0xab, 0xff, 0xff][..], &[node as u8 + 1, 0, 0, 0, 0, 0, 0, 2]].concat();
    let compressed_headers = [0x7e, 0x3b, 0x01, 0xf7, 0x11];
    let data = [&header[..], &compressed_headers, &[0; 40], &(send_time.as_nanos() as u64).to_be_bytes()].concat();
    zep::encode(&Frame { channel: Some(26), data, ..Frame::default() })
}

/// Each node's program only prints its port, so that this process can simulate all nodes.
fn connect_node(state_directory: &Path, node: usize) -> io::Result<UdpSocket> {
    let port = loop {
        match fs::read_to_string(state_directory.join(format!("n{node:02}.log")))
            .unwrap_or_default()
            .trim()
            .parse::<u16>()
        {
            Ok(port) => break port,
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    };
    let socket = UdpSocket::bind("[::1]:0")?;
    socket.connect(("::1", port))?;
    socket.send(&zep::encode_sniffer_hello())?;
    Ok(socket)
}

fn send_frames(sockets: &[UdpSocket], start: Instant) -> io::Result<()> {
    for index in 0..FRAME_COUNT {
        thread::sleep((SEND_INTERVAL * index as u32).saturating_sub(start.elapsed()));
        sockets[index % NODE_COUNT].send(&encode_datagram(
            index % NODE_COUNT,
            (index / NODE_COUNT) as u8,
            start.elapsed(),
        ))?;
    }
    Ok(())
}

fn receive_frames(sockets: &[UdpSocket], start: Instant) -> io::Result<Vec<Duration>> {
    let (mut delays, mut datagram) = (Vec::with_capacity(FRAME_COUNT * NEIGHBOUR_COUNT), [0; 256]);
    let mut poll_fds: Vec<_> = sockets.iter().map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
    while poll(&mut poll_fds, PollTimeout::from(1000_u16))? > 0 {
        for (socket, _) in sockets.iter().zip(&poll_fds).filter(|(_, poll_fd)| poll_fd.any() == Some(true)) {
            let size = socket.recv(&mut datagram)?;
            let send_time = datagram[..size - 2].last_chunk().copied().unwrap_or_default();
            delays.push(start.elapsed() - Duration::from_nanos(u64::from_be_bytes(send_time)));
        }
    }
    Ok(delays)
}

fn measure_delays(state_directory: &Path) -> io::Result<Vec<Duration>> {
    let sockets = (0..NODE_COUNT).map(|node| connect_node(state_directory, node)).collect::<io::Result<Vec<_>>>()?;
    thread::sleep(Duration::from_millis(200));
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(|| send_frames(&sockets, start));
        receive_frames(&sockets, start)
    })
}

/// Runs as the first node's program, inside the lab's namespace.
fn simulate_nodes(state_directory: &Path) -> io::Result<()> {
    let mut delays = measure_delays(state_directory)?;
    delays.sort();
    let get_percentile =
        |percent: usize| delays.get(delays.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default();
    let row = format!(
        "| {} of {} | {:.0?} | {:.0?} |",
        delays.len(),
        FRAME_COUNT * NEIGHBOUR_COUNT,
        get_percentile(50),
        get_percentile(99)
    );
    fs::write(state_directory.join(RESULT_FILE), row)
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(state_directory) = env::var_os(STATE_DIRECTORY_VARIABLE) {
        return Ok(simulate_nodes(Path::new(&state_directory))?);
    }
    let slotwise = env::args().nth(1).ok_or("usage: medium_benchmark PATH_OF_SLOTWISE")?;
    let temp_directory = tempfile::tempdir()?;
    let (path, state_directory) = (temp_directory.path().join("ring.yaml"), temp_directory.path().join("state"));
    fs::write(&path, build_scenario())?;
    let simulator_node = format!(
        "n00=sh -c 'echo $LAB_PORT; {STATE_DIRECTORY_VARIABLE}=\"{}\" \"{}\"'",
        state_directory.display(),
        env::current_exe()?.display()
    );
    let mut lab = Command::new(slotwise);
    lab.args(["lab", "run", "--node", &simulator_node, "--node", "*=echo $LAB_PORT"])
        .arg(path)
        .arg("--state")
        .arg(&state_directory);
    let stderr = lab.output()?.stderr;
    let row = fs::read_to_string(state_directory.join(RESULT_FILE))
        .map_err(|_| String::from_utf8_lossy(&stderr).into_owned())?;
    println!("| Deliveries | Median delay | 99th percentile |\n|---|---|---|\n{row}");
    Ok(())
}
