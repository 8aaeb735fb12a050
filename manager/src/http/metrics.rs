//! The health check and the Prometheus metrics.

use std::fmt::Display;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use tests_engine::Verdict;

use super::error::ApiError;
use super::state::AppState;
use crate::{Session, SnifferHealth, SnifferState};

const VERDICTS: [Verdict; 5] = [Verdict::Pass, Verdict::Warn, Verdict::Inconclusive, Verdict::Fail, Verdict::Error];

/// Responds only if the session lock can be acquired and the store can be opened.
pub(super) async fn get_health(State(state): State<AppState>) -> Result<Json<Value>, ApiError> {
    state.read_store(|_| Ok(())).await?;
    let health = state.read_session(|session| {
        let silent_agents = session.agents().iter().filter(|agent| agent.state == SnifferState::Silent);
        let silent_agents: Vec<&str> = silent_agents.map(|agent| agent.name.as_str()).collect();
        let status = if silent_agents.is_empty() { "ok" } else { "degraded" };
        json!({
            "status": status,
            "silent_agents": silent_agents,
            "frames": session.frame_count(),
            "finished": session.is_finished(),
        })
    });
    health.await.map(Json)
}

pub(super) async fn get_metrics(State(state): State<AppState>) -> Result<impl IntoResponse, ApiError> {
    Ok((
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        state.read_session(format_metrics).await?,
    ))
}

fn format_metrics(session: &Session) -> String {
    let report = session.report();
    let unlabelled = |value: u64| [(String::new(), value)];
    let by_verdict =
        |count: &dyn Fn(Verdict) -> usize| VERDICTS.map(|verdict| (format_label("verdict", verdict), count(verdict)));
    let by_agent = |value: fn(&SnifferHealth) -> Option<f64>| {
        session.agents().iter().filter_map(move |agent| Some((format_label("agent", &agent.name), value(agent)?)))
    };
    let unwaived_findings = || report.rules.iter().flat_map(|rule| &rule.findings).filter(|finding| !finding.waived);
    let verdict = by_verdict(&|verdict| usize::from(verdict == report.verdict));
    let findings = by_verdict(&|verdict| unwaived_findings().filter(|finding| finding.verdict == verdict).count());
    let tests = by_verdict(&|verdict| report.tests.iter().filter(|test| test.verdict == verdict).count());
    let up = by_agent(|agent| Some(f64::from(agent.state == SnifferState::Live)));
    let delivered = by_agent(|agent| Some(agent.frame_count as f64));
    let dropped = by_agent(|agent| Some(agent.dropped_count as f64));
    let age = by_agent(|agent| Some(agent.last_frame_age_ms? as f64 / 1000.0));
    [
        format_family("frames_total", "Frames evaluated in this epoch.", unlabelled(report.capture.frames)),
        format_family("damaged_frames_total", "Frames with a wrong FCS.", unlabelled(report.capture.damaged)),
        format_family(
            "unread_frames_total",
            "Secured frames that could not be verified.",
            unlabelled(report.capture.unverified_frame_count),
        ),
        format_family("nodes", "Nodes seen in the capture.", unlabelled(report.nodes.len() as u64)),
        format_family("finished", "1 once the session is finished.", unlabelled(session.is_finished().into())),
        format_family("verdict", "1 for the overall verdict so far.", verdict),
        format_family("findings", "Findings that no waiver covers.", findings),
        format_family("tests", "Test cases that have a verdict.", tests),
        format_family("agent_up", "1 while the agent is live.", up),
        format_family("agent_frames_total", "Frames that the agent delivered.", delivered),
        format_family("agent_dropped_frames_total", "Frames that the agent reports as lost.", dropped),
        format_family("agent_last_frame_age_seconds", "Time since the agent's last frame.", age),
    ]
    .concat()
}

fn format_family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let preamble = format!("# HELP slotwise_{name} {help}\n# TYPE slotwise_{name} {kind}\n");
    samples.into_iter().fold(preamble, |text, (labels, value)| text + &format!("slotwise_{name}{labels} {value}\n"))
}

fn format_label(name: &str, value: impl Display) -> String {
    let escaped = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{name}=\"{escaped}\"}}")
}
