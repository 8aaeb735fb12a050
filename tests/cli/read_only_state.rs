//! A session's store is readable in a directory where no file can be created.

use std::fs;
use std::path::Path;
use std::process::Command;

use manager::{Input, STORE_FILE, Session};
use serde_json::Value;
use tests_engine::Settings;

use crate::ProcessOutput;

const NOTE: &str = "a committed note";

/// Each script runs in a user namespace, and makes the directory `$1` read-only for the command that follows.
const READ_ONLY_SCRIPTS: [&str; 2] = [
    r#"mount --bind -o ro "$1" "$1" && shift && exec "$@""#,
    r#"directory=$1 && shift && chmod -R a-w "$directory" && unshare --user "$@"
       status=$? && chmod -R u+w "$directory" && exit $status"#,
];

fn read_report(script: &str, directory: &Path) -> Value {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(directory);
    command.args([env!("CARGO_BIN_EXE_slotwise"), "session", "report", "--format", "json", "--state"]).arg(directory);
    ProcessOutput::from_command(&mut command, &[]).assert_exit_status(3).json()
}

#[test]
fn a_read_only_store_is_reported_with_or_without_its_wal_files() {
    let source = tempfile::tempdir().unwrap();
    let mut session = Session::open(source.path(), &Settings::default()).unwrap();
    session.commit(vec![Input::Note(NOTE.into())], 0).unwrap();
    let assert_copy_has_note = |suffixes: &[&str]| {
        for script in READ_ONLY_SCRIPTS {
            // These characters have a special meaning in an SQLite URI.
            let copy = tempfile::TempDir::with_prefix("a %41?#").unwrap();
            for name in suffixes.iter().map(|suffix| format!("{STORE_FILE}{suffix}")) {
                fs::copy(source.path().join(&name), copy.path().join(&name)).unwrap();
            }
            let notes = read_report(script, copy.path())["capture"]["notes"].to_string();
            assert!(notes.contains(NOTE), "{suffixes:?}: {notes}");
        }
    };
    assert_copy_has_note(&["", "-wal", "-shm"]);
    assert_copy_has_note(&["", "-wal"]);
    drop(session);
    assert_copy_has_note(&[""]);
}
