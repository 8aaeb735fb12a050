//! Counts, ratios and percentiles over the exchanges of each node.

use tests_engine::Verdict::{Fail, Inconclusive, Pass};
use tests_engine::test_cases::{Runner, TestReport};
use trace::ip::{dio, udp};
use trace::{A, B, C, E, Trace};

use crate::{assert_verdict, build_lossless_trace, build_lossy_trace, build_plan, run_case};

const SENSOR_TEST: &str = include_str!("../../../examples/sensor-reports.yaml");

/// What happens to one report of C, which B forwards to the root.
#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Prompt,
    Delayed,
    Dropped,
    NotSent,
}

/// B and C each report 20 times. `get_delivery` receives the index of a report.
fn evaluate_reports(mut trace: Trace, text: &str, get_delivery: impl Fn(u8) -> Delivery) -> TestReport {
    trace.broadcast(A, dio(1, 256));
    for index in 0..20 {
        let (delivery, packet) = (get_delivery(index), || udp(3, 1, &[index]));
        trace.data(B, A, udp(2, 1, &[index])).acked();
        if delivery != Delivery::NotSent {
            trace.data(C, B, packet()).acked();
        }
        trace.idle_seconds(if delivery == Delivery::Delayed { 3 } else { 0 });
        if matches!(delivery, Delivery::Prompt | Delivery::Delayed) {
            trace.data(B, A, packet().forwarded()).acked();
        }
        trace.idle_seconds(if delivery == Delivery::Delayed { 21 } else { 24 });
    }
    run_case(&text.replace("sensor != root()", &format!("sensor not in [root(), {E}]")), &trace)
}

fn evaluate_lossless(get_delivery: impl Fn(u8) -> Delivery) -> TestReport {
    evaluate_reports(build_lossless_trace(), SENSOR_TEST, get_delivery)
}

#[test]
fn every_sensor_that_meets_the_limits_passes() {
    let report = evaluate_lossless(|index| if index == 7 { Delivery::Delayed } else { Delivery::Prompt });
    assert_verdict(&report, Pass, "");
    let counts: Vec<_> =
        report.summaries.iter().map(|summary| (summary.node, summary.exchanges, summary.completed)).collect();
    assert_eq!(counts, [(Some(B), 20, 20), (Some(C), 20, 20)]);
}

#[test]
fn each_limit_fails_for_the_sensor_that_exceeds_it() {
    let evaluate = |delivery, count: u8| {
        evaluate_lossless(|index| if (5_u8..5 + count).contains(&index) { delivery } else { Delivery::Prompt })
    };
    for (report, text) in [
        (evaluate(Delivery::Dropped, 1), "ratio(completed, exchanges) is 95%"),
        (evaluate(Delivery::Delayed, 2), "percentile(latency, 95%) is"),
        (evaluate(Delivery::NotSent, 1), "longest_gap is"),
        (evaluate(Delivery::NotSent, 15), "longest_gap is"),
        (
            evaluate_reports(build_lossless_trace(), &SENSOR_TEST.replace("<= 4", "<= 1"), |_| Delivery::Prompt),
            "max(hop_count) is 2",
        ),
    ] {
        assert_verdict(&report, Fail, text);
        assert_eq!((report.roles["sensor"], report.summaries[0].verdict), (C, Pass));
    }
}

#[test]
fn a_sensor_that_never_reports_fails() {
    let mut trace = build_lossless_trace();
    trace.keep_alive(C, A).acked();
    assert_verdict(&evaluate_reports(trace, SENSOR_TEST, |_| Delivery::NotSent), Fail, &format!("summary of {C}"));
}

#[test]
fn a_missing_report_is_inconclusive_if_the_sniffer_loses_frames() {
    for delivery in [Delivery::Dropped, Delivery::NotSent] {
        let report =
            evaluate_reports(
                build_lossy_trace(),
                SENSOR_TEST,
                |index| if index == 1 { delivery } else { Delivery::Prompt },
            );
        assert_verdict(&report, Inconclusive, "the sniffer may have missed frames");
    }
}

#[test]
fn a_summary_that_could_not_detect_a_loss_is_rejected() {
    for (old, new, message) in [("    within: 20s\n", "", "needs `within`"), ("99%", "99", "write a percentage")] {
        let result = Runner::new_passive(&build_plan(&SENSOR_TEST.replace(old, new)));
        assert!(result.is_err_and(|error| error.to_string().contains(message)), "{message}");
    }
}
