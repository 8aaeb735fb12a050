//! A parallel map that preserves the order of its inputs.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

/// More workers would only wait for the single dissector thread.
const MAX_WORKERS: usize = 3;

/// Maps each input on a worker, which then calls `consume` in the order of the inputs. Stops at the first error.
pub fn map_in_order<T, U, E: Send, C: FnMut(U) -> Result<(), E> + Send>(
    inputs: impl Iterator<Item = T> + Send,
    map: impl Fn(T) -> U + Sync,
    consume: C,
) -> Result<(), E> {
    // `consume` is the ordering token: the worker of each input receives it from the worker of the previous input.
    let (first_sender, first_token) = sync_channel(1);
    first_sender.send(consume).ok();
    let queue: Mutex<(_, Receiver<C>)> = Mutex::new((inputs, first_token));
    let next_task = || {
        let (inputs, latest_token) = &mut *queue.lock().ok()?;
        let (token_sender, ordering_token) = sync_channel(1);
        Some((inputs.next()?, std::mem::replace(latest_token, ordering_token), token_sender))
    };
    let run_worker = || {
        while let Some((input, ordering_token, token_sender)) = next_task() {
            let result = map(input);
            let Ok(mut consume) = ordering_token.recv() else { break };
            consume(result)?;
            token_sender.send(consume).ok();
        }
        Ok(())
    };
    let worker_count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
    thread::scope(|scope| {
        let handles: Vec<_> = (1..worker_count).map(|_| scope.spawn(run_worker)).collect();
        run_worker()
            .and(handles.into_iter().try_for_each(|handle| handle.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}
