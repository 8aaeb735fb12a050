//! systemd readiness and watchdog notifications, and stop signals. Without systemd, no notifications are sent.

#[cfg(unix)]
use sd_notify::NotifyState;

use crate::StopSignals;

/// Sends `READY=1`.
pub fn notify_ready() {
    #[cfg(unix)]
    send_notification(NotifyState::Ready);
}

/// Runs `future`, and sends watchdog notifications from the same task, so they stop if `future` stops yielding.
pub async fn run_with_watchdog<T>(future: impl Future<Output = T>) -> T {
    #[cfg(unix)]
    if let Some(timeout) = sd_notify::watchdog_enabled() {
        return tokio::select! {
            output = future => output,
            never = send_watchdog_notifications(timeout) => never,
        };
    }
    future.await
}

/// Installs the handlers of [`StopSignals`], and returns a future that completes on the first of these signals.
pub fn listen_for_stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut signals = StopSignals::install_handlers()?;
    Ok(async move {
        signals.wait_for_signal().await;
        #[cfg(unix)]
        send_notification(NotifyState::Stopping);
    })
}

#[cfg(unix)]
async fn send_watchdog_notifications(timeout: std::time::Duration) -> ! {
    loop {
        send_notification(NotifyState::Watchdog);
        tokio::time::sleep(timeout / 3).await;
    }
}

#[cfg(unix)]
fn send_notification(state: NotifyState) {
    if let Err(cause) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {cause}");
    }
}
