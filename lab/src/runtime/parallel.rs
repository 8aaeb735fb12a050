//! Executes independent runs on all cores.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

/// Calls `execute` for each of `items`, until one call fails or `stop_flag` is set. `collect` receives the results in
/// the order of completion.
pub(crate) fn execute_in_parallel<T, R: Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    threads_per_core: usize,
    stop_flag: &AtomicBool,
    execute: impl Fn(T) -> Result<R, E> + Sync,
    mut collect: impl FnMut(R),
) -> Result<(), E> {
    let remaining_items = Mutex::new(items);
    let take_item = || remaining_items.lock().ok()?.next().filter(|_| !stop_flag.load(Ordering::Relaxed));
    thread::scope(|scope| {
        let (sender, results) = mpsc::sync_channel(0);
        for _ in 0..threads_per_core * thread::available_parallelism().map_or(1, NonZero::get) {
            let (sender, execute) = (sender.clone(), &execute);
            // A send fails after an error, when the receiver is dropped.
            scope.spawn(move || std::iter::from_fn(take_item).all(|item| sender.send(execute(item)).is_ok()));
        }
        drop(sender);
        results.into_iter().try_for_each(|result| result.map(&mut collect))
    })
}
