use std::os::unix::fs::PermissionsExt;

use dissector::{Key, LinkKey};
use frame::{CaptureReader, Event, Trailer};
use manager::{Error, EventKind, Input, STORE_FILE, Session, StoreReader};
use tempfile::tempdir;
use tests_engine::test_cases::{OperatorCommand, PromptKind, TestEvent, TestPlan};
use tests_engine::{Settings, Verdict};
use trace::{A, B, Trace};

use crate::{FRAME_COUNT, VIOLATED_RULE, VIOLATING_NODE, build_start_command, load_batches, open_session};

fn build_yes_answer() -> Input {
    Input::Command(OperatorCommand::Answer { prompt: None, yes: true }.into())
}

fn build_session_inputs() -> Vec<Input> {
    [build_start_command(), build_yes_answer()]
        .into_iter()
        .chain(load_batches())
        .chain([Input::Note("a note".into()), build_yes_answer(), Input::Finish])
        .collect()
}

#[test]
fn a_restart_after_every_input_changes_no_event_and_no_verdict() {
    let (uninterrupted_directory, restarted_directory) = (tempdir().unwrap(), tempdir().unwrap());
    let mut uninterrupted = open_session(uninterrupted_directory.path(), &Settings::default());
    let expected = uninterrupted.commit(build_session_inputs(), 0).unwrap();
    assert!(expected.rejections.is_empty());

    drop(open_session(restarted_directory.path(), &Settings::default()));
    let mut events = Vec::new();
    for (position, input) in (0_u64..).zip(build_session_inputs()) {
        let mut session =
            Session::open(restarted_directory.path(), &Settings { strict: true, ..Settings::default() }).unwrap();
        assert_eq!((session.epoch(), session.position()), (Some("first"), position.checked_sub(1)));
        events.extend(session.commit(vec![input], position).unwrap().events);
    }
    assert_eq!(events, expected.events);
    assert_eq!(StoreReader::open(restarted_directory.path()).unwrap().build_report().unwrap(), uninterrupted.report());
    assert_eq!(uninterrupted.read_events_after(1).unwrap(), events);
    assert_eq!(events.last().unwrap().kind, EventKind::Finished { verdict: Verdict::Fail });
}

#[test]
fn a_finding_is_emitted_once_with_its_first_frame() {
    let directory = tempdir().unwrap();
    let events = open_session(directory.path(), &Settings::default()).commit(load_batches(), 0).unwrap().events;
    let findings = events.iter().filter_map(|event| match &event.kind {
        EventKind::Finding(finding) if finding.rule == VIOLATED_RULE => {
            Some((finding.node?.to_string(), finding.frame))
        }
        _ => None,
    });
    assert_eq!(findings.collect::<Vec<_>>(), [(VIOLATING_NODE.to_owned(), 174)]);
}

#[test]
fn without_an_fcs_the_first_violating_frame_is_emitted_as_inconclusive() {
    let mut trace = Trace::tsch();
    trace.trailer = Trailer::None;
    for _ in 0..4 {
        trace.keep_alive(B, A).acked().time_correction(None);
    }
    let directory = tempdir().unwrap();
    let inputs = vec![Input::from_outputs(trace.dissect()).unwrap(), Input::Finish];
    let events = open_session(directory.path(), &Settings::default()).commit(inputs, 0).unwrap().events;
    let verdicts = events.iter().filter_map(|event| match &event.kind {
        EventKind::Finding(finding) if finding.rule == "ack.has-time-correction" => Some(finding.verdict),
        _ => None,
    });
    assert_eq!(verdicts.collect::<Vec<_>>(), [Verdict::Inconclusive, Verdict::Fail]);
}

#[test]
fn the_open_prompt_and_step_contexts_persist_across_a_restart() {
    let directory = tempdir().unwrap();
    let inputs = [build_start_command(), build_yes_answer()].into_iter().chain(load_batches()).collect();
    open_session(directory.path(), &Settings::default()).commit(inputs, 0).unwrap();
    let session = Session::open(directory.path(), &Settings::default()).unwrap();
    assert_eq!(session.test_status().prompt.unwrap().kind, PromptKind::Verify);
    let has_saved_request = |kind: &EventKind| match kind {
        EventKind::Test(TestEvent::Step { context, .. }) => context.contains_key("request"),
        _ => false,
    };
    assert!(session.read_events_after(0).unwrap().iter().any(|event| has_saved_request(&event.kind)));
}

#[test]
fn a_new_epoch_clears_inputs_and_events_but_keeps_metadata() {
    let directory = tempdir().unwrap();
    let mut session = open_session(directory.path(), &Settings::default());
    let last = session.commit(build_session_inputs(), 7).unwrap().events.pop().unwrap();
    session.put_metadata("cursor", &3).unwrap();
    let epoch = session.begin_epoch("second", &Settings::default(), TestPlan::default()).unwrap();
    drop(session);
    let session = Session::open(directory.path(), &Settings::default()).unwrap();
    assert_eq!((session.frame_count(), session.is_finished(), session.position()), (0, false, Some(7)));
    assert_eq!(session.get_metadata("cursor").unwrap(), Some(3));
    assert!(epoch.id > last.id);
    assert_eq!(session.read_events_after(0).unwrap(), [epoch]);
}

#[test]
fn rejected_inputs_are_not_stored() {
    let directory = tempdir().unwrap();
    let inputs = [build_yes_answer(), Input::Finish].into_iter().chain(load_batches().pop()).collect();
    let rejections = open_session(directory.path(), &Settings::default()).commit(inputs, 0).unwrap().rejections;
    let messages: Vec<_> = rejections.iter().map(ToString::to_string).collect();
    assert_eq!(messages, ["no prompt is open", "the session is finished"]);
    let capture = StoreReader::open(directory.path()).unwrap().build_report().unwrap().capture;
    assert_eq!((capture.frames, capture.notes), (0, vec![]));
}

#[test]
fn the_store_is_owner_only_and_contains_no_key() {
    let parent = tempdir().unwrap();
    let directory = parent.path().join("state");
    let mut settings = Settings::default();
    settings.dissector.keys.push(LinkKey { index: None, key: Key([0xd7; 16]) });
    let _session = open_session(&directory, &settings);
    assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for entry in directory.read_dir().unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let content = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
        assert!(!content.contains("215,215") && !content.contains("d7d7"));
    }
}

#[test]
fn an_open_session_excludes_writers_but_not_readers() {
    let directory = tempdir().unwrap();
    let mut session = open_session(directory.path(), &Settings::default());
    session.commit(load_batches(), 0).unwrap();
    assert!(matches!(Session::open(directory.path(), &Settings::default()), Err(Error::InUse(_))));

    let reader = StoreReader::open(directory.path()).unwrap();
    let capture = reader.build_report().unwrap().capture;
    assert_eq!(capture.frames, FRAME_COUNT);
    assert!(capture.notes.iter().any(|note| note.contains("not finished")));
    let mut pcapng = Vec::new();
    reader.export_pcapng(&mut pcapng).unwrap();
    let exported = CaptureReader::new(pcapng.as_slice()).unwrap().filter(|event| matches!(event, Event::Frame(_)));
    assert_eq!(exported.count() as u64, FRAME_COUNT);
}

#[test]
fn missing_invalid_newer_and_corrupt_stores_have_distinct_errors() {
    let directory = tempdir().unwrap();
    let (path, open) = (directory.path().join(STORE_FILE), || Session::open(directory.path(), &Settings::default()));
    assert!(matches!(StoreReader::open(directory.path()), Err(Error::NoSession(_))));

    std::fs::write(&path, "another program's file").unwrap();
    assert!(matches!(open(), Err(Error::NotAStore(_))));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "another program's file");

    std::fs::remove_file(&path).unwrap();
    open().unwrap().commit(load_batches(), 0).unwrap();
    let execute_sql = |sql| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    execute_sql("UPDATE inputs SET body = x'ffffffff00'");
    assert!(matches!(open(), Err(Error::Corrupt(_))));
    execute_sql("PRAGMA user_version = 2");
    assert!(matches!(open(), Err(Error::NewerFormat { format: 2, .. })));
    assert!(matches!(StoreReader::open(directory.path()), Err(Error::NewerFormat { format: 2, .. })));
}
