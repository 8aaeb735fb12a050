//! The built-in probes, and probe files.

use std::collections::BTreeMap;

use peer::Profile;
use serde::Deserialize;
use tests_engine::test_cases::{ProbeSetup, find_built_in_source, validate_file};
use tests_engine::yaml::{Diagnostic, Located, OneOrMany, YamlSource};

use crate::scenario::override_keys;

/// Each file has the probes of one group of clauses, as YAML documents.
const BUILT_IN_FILES: [&str; 9] = [
    include_str!("../../probes/tsch.yaml"),
    include_str!("../../probes/security.yaml"),
    include_str!("../../probes/sixp.yaml"),
    include_str!("../../probes/msf.yaml"),
    include_str!("../../probes/rpl.yaml"),
    include_str!("../../probes/iphc.yaml"),
    include_str!("../../probes/fragments.yaml"),
    include_str!("../../probes/ipv6.yaml"),
    include_str!("../../probes/nd.yaml"),
];
const BUILT_IN_TESTS: &str = include_str!("../../probes/built-in-tests.yaml");

pub struct Probe {
    pub id: String,
    pub title: String,
    pub source: YamlSource,
    /// The value of `--test` that selects it.
    pub(super) selector: String,
    pub(super) references: Vec<String>,
    pub(super) requirements: Vec<String>,
    pub(super) setup: ProbeSetup,
    /// `None` unless `source` is a built-in test.
    pub(super) binding: Option<TestBinding>,
}

/// How the nodes of a probe's network perform a built-in test.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TestBinding {
    test: String,
    probe: ProbeSetup,
    /// The node of each role.
    pub roles: BTreeMap<String, String>,
    /// For the label of a stimulus step, the node that performs it and its command.
    #[serde(default)]
    pub stimuli: BTreeMap<String, (Located<String>, Located<String>)>,
}

/// The keys of a test case that the lab reads itself.
#[derive(Deserialize)]
struct ProbeHeader {
    id: String,
    title: Option<String>,
    #[serde(default)]
    references: OneOrMany<String>,
    #[serde(default)]
    requires: OneOrMany<String>,
    probe: Option<Located<ProbeSetup>>,
}

impl Probe {
    pub fn parse(source: YamlSource) -> Result<Self, Diagnostic> {
        validate_file(&source)?;
        Self::from_source(source, None)
    }

    fn from_source(source: YamlSource, binding: Option<TestBinding>) -> Result<Self, Diagnostic> {
        let ProbeHeader { id, title, references, requires, probe } = source.parse()?;
        if let Some(probe) = &probe {
            override_keys(&Profile::default(), &probe.profile)
                .map_err(|error| source.build_diagnostic(probe.to_error(format!("invalid profile: {error}"))))?;
        }
        let setup = probe.map(|probe| probe.value).or(binding.as_ref().map(|binding| binding.probe.clone()));
        let setup = setup.ok_or_else(|| {
            Diagnostic::from_message(format!("{} is not a probe; add `probe: {{device: leaf}}`", source.name()))
        })?;
        let [references, requirements] =
            [references, requires].map(|items| items.0.into_iter().map(|item| item.value).collect());
        let (title, selector) = (title.unwrap_or_else(|| id.clone()), source.name().to_owned());
        Ok(Self { id, title, source, selector, references, requirements, setup, binding })
    }
}

/// The steps of a built-in probe are validated when it runs.
pub fn list_built_in_probes() -> Result<Vec<Probe>, Diagnostic> {
    let documents = BUILT_IN_FILES.iter().flat_map(|file| file.split("---\n"));
    let own_probes = documents.map(|text| Probe::from_source(YamlSource::new("a built-in probe", text), None));
    let bindings: Vec<TestBinding> = YamlSource::new("the bindings of the built-in tests", BUILT_IN_TESTS).parse()?;
    let tests =
        bindings.into_iter().map(|binding| Probe::from_source(find_built_in_source(&binding.test)?, Some(binding)));
    own_probes.chain(tests).map(|probe| probe.map(|probe| Probe { selector: probe.id.clone(), ..probe })).collect()
}
