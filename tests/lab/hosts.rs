//! The Cooja and OpenWSN hosts, with the libraries in `firmware/`.

use std::fs;
use std::process::Command;

use crate::support::*;

const PYTHON_FLAG: &str = "--python=/usr/bin/python3";

fn create_fixture(timeline: &str) -> LabFixture {
    let nodes = "topology: {net: {nodes: {a: {root: true}, b: , c: }}}";
    LabFixture::from_yaml(&format!("clock: virtual\nduration: 20s\n{nodes}\nfaults: {{timeline: [{timeline}]}}"))
}

/// Returns the path of the library.
fn compile_library(fixture: &LabFixture, source: &str, options: &str) -> String {
    let path = fixture.directory.path().join("library.so");
    let mut compiler = Command::new("gcc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"]).arg(&path).args(options.split_whitespace());
    let output = run_command(compiler.arg(get_project_path("tests/lab/firmware").join(source)));
    assert_eq!(output.status, 0, "{}", output.stderr);
    path.display().to_string()
}

fn compile_mote(fixture: &LabFixture, options: &str) -> String {
    format!("--node=*=cooja:{}", compile_library(fixture, "cooja_mote.c", options))
}

fn compile_module(fixture: &LabFixture) -> String {
    let options = run_command(Command::new("pkg-config").args(["--cflags", "python3"])).stdout;
    format!("--node=*=openwsn:{}", compile_library(fixture, "openwsn_module.c", &options))
}

#[test]
fn motes_exchange_frames_with_the_same_result_with_and_without_rollback() {
    let results = ["", "-DUSES_SYSTEM_CALL"].map(|options| {
        let fixture = create_fixture("{at: 5s, input: hello, to: b}, {at: 10s, restart: c}");
        fixture.run(&[&compile_mote(&fixture, options)]);
        (fs::read(fixture.capture_path()).unwrap(), ["a", "b", "c"].map(|node| fixture.read_log(node)))
    });
    let [a, b, c] = &results[0].1;
    // A frame of 15 bytes lasts 576 µs.
    assert!((90..=100).contains(&a.matches("from mote 2 after 576 us").count()), "{a}");
    assert_contains(b, "input hello");
    assert_eq!(c.matches(" mote 3\n").count(), 2);
    assert!(results[0] == results[1]);
}

#[test]
fn a_mote_that_hangs_or_crashes_ends_the_run() {
    for (command, expected) in [("hang", "node b hung"), ("crash", "node b crashed (signal: 6")] {
        let fixture = create_fixture(&format!("{{at: 2s, input: {command}, to: b}}"));
        let report = fixture.run_for_report(3, &[&compile_mote(&fixture, "")]);
        assert_contains(&report["lab"]["troubles"], expected);
        assert_contains(&report["lab"]["troubles"], "the last frame that it received is 41d8");
    }
}

#[test]
fn an_unusable_library_is_rejected_with_the_cause() {
    let fixture = create_fixture("");
    let assert_rejected = |flag: &str, expected| {
        let output = fixture.run(&[flag]);
        assert_eq!(output.status, 2);
        assert_contains(&output.stderr, expected);
    };
    assert_rejected("--node=*=cooja:missing.cooja", "No such file");
    assert_rejected(&format!("--node=*=cooja:{}", get_project_path("README.md").display()), "not an ELF file");
    assert_rejected(&compile_mote(&fixture, "-Dcooja_tick=tick"), "no symbol `cooja_tick`");
    assert_rejected(&compile_mote(&fixture, "-DCLOCK_TYPE=uint32_t"), "`simCurrentTime` has 4 bytes; expected 8");
    assert_rejected(&compile_mote(&fixture, "-c"), "expected a shared library");
    let path = compile_library(&fixture, "cooja_mote.c", "");
    assert_rejected(&format!("--node=*=openwsn:{path}"), "expected OpenWSN's Python module");
    let mut bytes = fs::read(&path).unwrap();
    // The field `e_machine` of the ELF header.
    bytes[18..20].copy_from_slice(&[105, 0]);
    fs::write(&path, bytes).unwrap();
    assert_rejected(&format!("--node=*=cooja:{path}"), "is built for Texas Instruments");
}

#[test]
fn openwsn_modules_exchange_frames_and_serial_data() {
    let fixture = create_fixture("{at: 5s, input: serial 417e7d, to: b}");
    fixture.run(&[&compile_module(&fixture), PYTHON_FLAG]);
    let log = fixture.read_log("b");
    assert_eq!(log.matches("E: component 1, code 2, arguments 17 and 3").count(), 20, "{log}");
    assert_contains(&log, "serial frame 417e7d");
    // The command `RY`, which only the root receives.
    assert_contains(&fixture.read_log("a"), "serial frame 5259bbbb");
    assert!(!log.contains("5259"));
}

#[test]
fn a_missing_interpreter_or_border_router_is_named() {
    let fixture = create_fixture("");
    let module_flag = compile_module(&fixture);
    assert_contains(&fixture.run(&[&module_flag, "--python=no-python"]).stderr, "no-python: No such file");
    assert_contains(
        &fixture.run(&[&module_flag, PYTHON_FLAG, "--openvisualizer=."]).stderr,
        "cannot load OpenVisualizer",
    );
}
