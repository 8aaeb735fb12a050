use std::io::{BufRead, BufReader};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use manager::http::{CommandRequest, Server};
use manager::{Input, Session, SharedSession, SnifferHealth, SnifferState};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tests_engine::Settings;
use tokio::runtime::Runtime;
use ureq::http::{self, Response};
use ureq::{Agent, Body};

use crate::{FRAME_COUNT, TEST_ID, VIOLATED_RULE, load_batches, open_session};

/// A server on loopback, with a thread that commits its commands.
struct TestServer {
    url: String,
    session: SharedSession,
    runtime: Runtime,
    writer_thread: JoinHandle<()>,
}

impl TestServer {
    fn new(session: Session) -> Self {
        let (session, (commands, mut requests)) = (SharedSession::new(session), tokio::sync::mpsc::channel(1));
        let server = Server::bind(None, session.clone(), commands).unwrap();
        let (url, runtime, writer_session) = (server.url(), Runtime::new().unwrap(), session.clone());
        runtime.spawn(server.run());
        let writer_thread = std::thread::spawn(move || {
            while let Some(CommandRequest { command, reply }) = requests.blocking_recv() {
                let mut rejections = writer_session.lock().commit(vec![Input::Command(command)], 0).unwrap().rejections;
                reply.send(rejections.pop().map_or(Ok(()), Err)).unwrap();
            }
        });
        Self { url, session, runtime, writer_thread }
    }

    fn with_capture() -> (Self, TempDir) {
        let directory = tempdir().unwrap();
        let mut session = open_session(directory.path(), &Settings::default());
        session.commit(load_batches(), 0).unwrap();
        (Self::new(session), directory)
    }

    fn restart(self, directory: &Path) -> Self {
        drop((self.runtime, self.session));
        self.writer_thread.join().unwrap();
        Self::new(Session::open(directory, &Settings::default()).unwrap())
    }

    fn authorization(&self) -> String {
        format!("Bearer {}", self.url.split_once("token=").unwrap().1)
    }

    /// Sends a GET, or a POST if `body` is not empty.
    fn send(&self, path: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(Duration::from_secs(60))).build().new_agent();
        let request = http::Request::builder().uri(format!("{}{path}", self.url.split_once("/?").unwrap().0));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        agent.run(request.method(if body.is_empty() { "GET" } else { "POST" }).body(body).unwrap()).unwrap()
    }

    fn get(&self, path: &str) -> Response<Body> {
        self.send(path, &[("authorization", &self.authorization())], "")
    }

    fn get_json(&self, path: &str) -> Value {
        self.get(path).body_mut().read_json().unwrap()
    }

    fn post_command(&self, command: &Value) -> (u16, Value) {
        let headers = [("authorization", &*self.authorization()), ("content-type", "application/json")];
        let mut response = self.send("/api/commands", &headers, &command.to_string());
        (response.status().as_u16(), response.body_mut().read_json().unwrap())
    }
}

fn list_frame_numbers(page: &Value) -> Vec<u64> {
    page["packets"].as_array().unwrap().iter().map(|packet| packet["number"].as_u64().unwrap()).collect()
}

#[test]
fn every_path_needs_the_token() {
    let (server, _directory) = TestServer::with_capture();
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let api =
        ["session", "view", "packets", "packets/1", "events", "report", "capture"].map(|route| format!("/api/{route}"));
    for path in api.iter().map(String::as_str).chain(["/", "/health", "/metrics"]) {
        assert_eq!(server.send(path, &[], "").status(), 401, "{path}");
        assert_eq!(server.send(&format!("{path}?token="), &[], "").status(), 401, "{path}");
        assert_eq!(server.send(path, &[("authorization", "Bearer 0123")], "").status(), 401, "{path}");
        assert_eq!(server.get(path).status(), 200, "{path}");
    }
    assert_eq!(server.send("/api/commands", &[], r#"{"command": "abort"}"#).status(), 401);
}

#[test]
fn cross_site_requests_are_rejected_even_with_the_token() {
    let (server, _directory) = TestServer::with_capture();
    let (bearer, start) = (server.authorization(), json!({"command": "start", "test": TEST_ID}).to_string());
    let post_with = |header| {
        let headers = [("authorization", &*bearer), ("content-type", "application/json"), header];
        server.send("/api/commands", &headers, &start).status()
    };
    for header in [("origin", "http://other.example"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
        assert_eq!(post_with(header), 403, "{header:?}");
    }
    assert_eq!(server.session.lock().test_status().prompt, None);
    assert_eq!(post_with(("origin", server.url.split_once("/?").unwrap().0)), 200);

    let response = server.send("/", &[("authorization", &bearer), ("sec-fetch-site", "cross-site")], "");
    assert_eq!(response.status(), 200);
    assert_eq!(response.headers()["content-security-policy"], "frame-ancestors 'none'");
}

#[test]
fn invalid_commands_are_rejected_with_the_reason() {
    let (server, _directory) = TestServer::with_capture();
    for (command, expected_status, reason) in [
        (json!({"command": "start", "test": "no-such-test"}), 409, "no-such-test"),
        (json!({"command": "bind", "role": "node", "address": "12"}), 409, "12"),
        (json!({"command": "bind", "role": "node", "address": 12}), 422, "expected a string"),
        (json!({"command": "select", "test": "x".repeat(20_000)}), 413, "limit"),
    ] {
        let (status, body) = server.post_command(&command);
        assert_eq!(status, expected_status);
        assert!(body["error"].as_str().unwrap().contains(reason), "{body}");
    }
}

#[test]
fn a_restart_keeps_the_url_and_the_open_prompt() {
    let (server, directory) = TestServer::with_capture();
    let (url, (_, before)) = (server.url.clone(), server.post_command(&json!({"command": "start", "test": TEST_ID})));
    assert_eq!(before["status"]["prompt"]["kind"], "stimulus");
    let server = server.restart(directory.path());
    assert_eq!((&server.url, server.get_json("/api/session")), (&url, before));
}

#[test]
fn packets_are_filtered_and_paged_without_a_gap() {
    let (server, _directory) = TestServer::with_capture();
    let (mut frame_numbers, mut before) = (Vec::new(), Some(u64::MAX));
    while let Some(bound) = before {
        let page = server.get_json(&format!("/api/packets?limit=150&before={bound}"));
        frame_numbers.splice(..0, list_frame_numbers(&page));
        before = page["resume_before"].as_u64();
    }
    assert_eq!(frame_numbers, (1..=FRAME_COUNT).collect::<Vec<_>>());

    let page = server.get_json("/api/packets?filter=sixp.type%3D%3D%22response%22&after=172&before=180");
    assert_eq!((list_frame_numbers(&page), &page["newest"]), (vec![174], &json!(179)));
    assert_eq!(server.get_json("/api/packets/174"), page["packets"][0]);
    assert_eq!(server.get("/api/packets/9999").status(), 404);
    assert!(server.get_json("/api/packets?filter=sixp.tpye")["error"].as_str().unwrap().contains("tpye"));
}

#[test]
fn the_stream_resumes_after_an_id_and_follows_the_session() {
    let directory = tempdir().unwrap();
    let server = TestServer::new(open_session(directory.path(), &Settings::default()));
    let response =
        server.send("/api/events", &[("authorization", &server.authorization()), ("last-event-id", "1")], "");
    let mut lines = BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "event: session");
    server.session.lock().commit(load_batches(), 0).unwrap();
    assert!(lines.any(|line| line.contains(VIOLATED_RULE)));
    assert!(lines.any(|line| line.contains(&format!("\"frames\":{FRAME_COUNT}"))));
}

#[test]
fn each_download_names_the_violated_rule() {
    let (server, _directory) = TestServer::with_capture();
    for path in ["report", "report?format=html", "report?format=junit", "report?format=text", "capture"] {
        let body = server.get(&format!("/api/{path}")).body_mut().read_to_vec().unwrap();
        let body = String::from_utf8_lossy(&body);
        assert!(body.contains(VIOLATED_RULE) && !body.contains(&server.authorization()["Bearer ".len()..]), "{path}");
    }
}

#[test]
fn health_and_metrics_show_a_silent_agent_with_its_name_escaped() {
    let (server, _directory) = TestServer::with_capture();
    assert_eq!(server.get_json("/health")["status"], "ok");
    let agent = SnifferHealth { name: "a\"} 1\nb".into(), state: SnifferState::Silent, ..SnifferHealth::default() };
    server.session.lock().set_agents(vec![agent]);
    assert_eq!(server.get_json("/health")["status"], "degraded");
    let metrics = server.get("/metrics").body_mut().read_to_string().unwrap();
    for line in [
        "slotwise_frames_total 473",
        r#"slotwise_verdict{verdict="fail"} 1"#,
        r#"slotwise_agent_up{agent="a\"} 1\nb"} 0"#,
    ] {
        assert!(metrics.lines().any(|actual| actual == line), "{line} is not in {metrics}");
    }
}
