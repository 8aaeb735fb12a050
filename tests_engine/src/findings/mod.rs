//! The results of rules: their metadata, the violations that they record, and the store that holds those.

mod assumptions;
mod damage;
mod evidence;
mod pass_counts;
mod rule;
mod stimuli;
mod store;
mod subject;
mod summary;
mod value;
mod violation;

pub use assumptions::{ASSUMPTIONS, LossLimit, NetworkAssumptions};
pub use damage::DamageEvidence;
pub use evidence::{
    Absence, CoverageGap, CoverageLevel, Direct, Evidence, EvidenceClass, Obligation, Reason, Repeated, Threshold,
};
pub(crate) use pass_counts::{PassCounts, PassRow};
pub(crate) use rule::MAX_RULE_COUNT;
pub use rule::{Level, Rule, RuleMetadata, ValueDeclaration};
pub use stimuli::Stimulus;
pub(crate) use stimuli::StimulusFrames;
pub use store::{
    FindingEntries, FindingEntry, FindingEvent, FindingStore, GroupId, MAX_FINDINGS, MAX_LISTED_FRAMES, ViolationGroup,
};
pub(crate) use store::{Occurrence, WaiverConditions};
pub use subject::FindingSubject;
pub use summary::{CauseReport, Finding, RuleReport, RuleStatus, SkippedChecks};
pub use value::{FindingValue, ValueType};
pub use violation::Violation;
pub(crate) use violation::violation;
