//! The async runtimes and the signal handling of the live commands.

use std::process::ExitCode;
#[cfg(target_os = "linux")]
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use bus::StopSignals;
use tokio::runtime::{Builder, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

/// The shell's convention: 128 + SIGINT.
const INTERRUPTED_EXIT_STATUS: i32 = 130;
/// With a handler for this signal, a write past `ulimit -f` fails as on a full disk, and does not kill the process.
#[cfg(unix)]
const SIGXFSZ: i32 = 25;

/// Creates a runtime with one worker thread, for tasks that run while the main thread blocks.
pub fn create_background_runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

/// The first stop signal calls `stop`, so that the run ends with its report. The second exits immediately.
pub fn stop_on_signal(runtime: &Runtime, stop: impl FnOnce() + Send + 'static) -> anyhow::Result<()> {
    let _runtime_guard = runtime.enter();
    #[cfg(unix)]
    drop(signal(SignalKind::from_raw(SIGXFSZ)).context("cannot install the SIGXFSZ handler")?);
    let mut signals = StopSignals::install_handlers().context("cannot install the Ctrl-C handler")?;
    runtime.spawn(async move {
        signals.wait_for_signal().await;
        stop();
        signals.wait_for_signal().await;
        std::process::exit(INTERRUPTED_EXIT_STATUS);
    });
    Ok(())
}

#[cfg(target_os = "linux")]
pub static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Until the result is dropped, a stop signal sets [`STOP_REQUESTED`].
#[cfg(target_os = "linux")]
pub fn set_stop_flag_on_signal() -> anyhow::Result<Runtime> {
    let runtime = create_background_runtime()?;
    stop_on_signal(&runtime, || STOP_REQUESTED.store(true, Ordering::Relaxed)).map(|()| runtime)
}

/// Runs `task` on the same thread as the systemd keep-alive, so that the watchdog fires if `task` stops yielding.
pub fn block_on<T>(task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    Builder::new_current_thread().enable_all().build()?.block_on(bus::systemd::run_with_watchdog(task))
}

/// Drops `service` at the stop signal. That is safe at any await point, because a service loses no data in a crash.
pub fn run_until_stopped(service: impl Future<Output = anyhow::Result<!>>) -> anyhow::Result<ExitCode> {
    block_on(async {
        tokio::select! {
            () = bus::systemd::listen_for_stop_signal()? => Ok(ExitCode::SUCCESS),
            Err(error) = service => Err(error),
        }
    })
}
