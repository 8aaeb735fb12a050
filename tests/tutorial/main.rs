//! The examples in the docs on test cases and settings produce the documented output.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Returns the language and the body of each fenced block in `page`.
fn read_code_blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, body)| (language.to_owned(), body.to_owned())).collect()
}

/// Runs `line` in a shell, and returns its standard output and standard error.
fn run_shell(line: &str, directory: &Path) -> String {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_slotwise")).parent().unwrap().display();
    let path = format!("{binary_directory}:{}", std::env::var("PATH").unwrap());
    let script = format!("exec 2>&1; {line}");
    let output = Command::new("sh").args(["-c", &script]).env("PATH", path).current_dir(directory).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

/// A YAML block is saved under the name in its first line. A console block shows some lines of the output, in order.
#[test]
fn the_tutorial_runs_as_shown() {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(format!("{ROOT}/captures"), directory.path().join("captures")).unwrap();
    let mut command_count = 0;
    for (language, body) in read_code_blocks("tutorial") {
        if language == "yaml" {
            fs::write(directory.path().join(body.lines().next().unwrap().trim_start_matches("# ")), &body).unwrap();
        }
        for example in body.split("$ ").skip(1).filter(|_| language == "console") {
            let (line, expected_output) = example.split_once('\n').unwrap();
            let output = run_shell(line, directory.path());
            let mut output_lines = output.lines();
            for expected_line in expected_output.lines().filter(|line| *line != "...") {
                assert!(
                    output_lines.any(|actual| actual == expected_line),
                    "`{line}` did not print {expected_line:?}:\n{output}"
                );
            }
            command_count += 1;
        }
    }
    assert!(command_count >= 4);
}

#[test]
fn the_files_in_the_reference_pages_are_valid() {
    let directory = tempfile::tempdir().unwrap();
    let examples =
        ["writing-tests", "settings"].into_iter().flat_map(read_code_blocks).filter(|(language, _)| language == "yaml");
    let outputs: Vec<_> = examples
        .map(|(_, body)| {
            fs::write(directory.path().join("example.yaml"), body).unwrap();
            run_shell("slotwise validate example.yaml && echo accepted", directory.path())
        })
        .collect();
    assert!(!outputs.is_empty() && outputs.iter().all(|output| output.ends_with("accepted\n")), "{outputs:#?}");
}
