//! Health rules for nodes that do not join or exchange no data, and the causes of their findings.

mod causes;
mod connectivity;
mod membership;
mod silent_leaves;

use trace::ip::{dio, dis};
use trace::{A, D, Trace};

/// Repeats the latest frame up to the retry limit.
fn retransmit_to_limit(trace: &mut Trace) {
    (0..3).for_each(|_| _ = trace.retransmit());
}

/// Applies `step` 10 times, 30 s apart, while the root keeps advertising.
fn repeat_for_five_minutes(trace: &mut Trace, mut step: impl FnMut(&mut Trace, u8)) {
    for index in 0..10 {
        step(trace, index);
        trace.broadcast(A, dio(1, 256));
        for _ in 0..10 {
            trace.idle_seconds(3);
            trace.eb(A);
        }
    }
}

fn solicit_for_five_minutes(trace: &mut Trace) {
    repeat_for_five_minutes(trace, |trace, _| _ = trace.broadcast(D, dis(4)));
}
