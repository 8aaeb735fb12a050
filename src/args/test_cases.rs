//! The flags that select test cases and set their roles and parameters.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tests_engine::Settings;
use tests_engine::settings::NodeSelector;
use tests_engine::test_cases::{TestPlan, find_built_in_source};
use tests_engine::yaml::YamlSource;

#[derive(clap::Args)]
#[command(next_help_heading = "Test cases")]
pub struct TestArgs {
    /// A test that must complete: a built-in test, a YAML file, or a directory of them [default: try every built-in test]
    #[arg(long = "test", value_name = "ID|FILE|DIRECTORY")]
    tests: Vec<PathBuf>,

    /// Give a role to one node, by its address, the end of its address or its name [default: every node that matches]
    #[arg(long = "role", value_name = "ROLE=NODE", value_parser = parse_role)]
    roles: Vec<(String, NodeSelector)>,

    /// Set a test parameter
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    parameters: Vec<(String, String)>,
}

impl TestArgs {
    /// Every `--test` value, including the ids of built-in tests, with each directory replaced by its YAML files.
    pub fn list_input_files(&self) -> anyhow::Result<Vec<PathBuf>> {
        let is_directory = |test: &Path| test.is_dir() && find_built_in_source(&test.to_string_lossy()).is_err();
        let expand = |test: &PathBuf| if is_directory(test) { list_yaml_files(test) } else { Ok(vec![test.clone()]) };
        Ok(self.tests.iter().map(expand).collect::<anyhow::Result<Vec<_>>>()?.concat())
    }

    /// The plan contains the text of each test file.
    pub fn load_plan(&self, settings: &Settings) -> anyhow::Result<TestPlan> {
        let mut plan = TestPlan::default();
        for test in self.list_input_files()? {
            let id = test.to_string_lossy();
            let is_file = find_built_in_source(&id).is_err() && (test.exists() || id.contains(['/', '.']));
            if is_file { plan.add_file(&YamlSource::read(&test)?) } else { plan.add_built_in(&id) }
        }
        plan.roles.extend(self.roles.iter().cloned());
        plan.parameters.extend(self.parameters.iter().cloned());
        plan.resolve_names(settings)?;
        Ok(plan)
    }
}

/// Includes subdirectories, and omits hidden files, such as those that editors and macOS create.
fn list_yaml_files(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths = entries.map(|entry| Ok(entry?.into_path())).collect::<anyhow::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| ["yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
    });
    ensure!(!paths.is_empty(), "the directory {} contains no .yaml file", directory.display());
    Ok(paths)
}

pub fn parse_assignment(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected a name, `=` and a value")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

pub fn parse_role(text: &str) -> anyhow::Result<(String, NodeSelector)> {
    let (role, node) = parse_assignment(text)?;
    Ok((role, node.as_str().into()))
}
