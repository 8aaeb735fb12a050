//! The rules, one for each requirement, grouped by protocol. They run on every capture.

/// Declares a file's rules, and `RULES`, which lists them. The syntax of a rule is:
///
/// ```text
/// NAME: Must Absence(Lossless) "id" "clause" "Summary of the requirement." (observed, expected, code: Text);
/// ```
///
/// The evidence is `Direct`, `Absence(CoverageLevel)`, `Repeated(Threshold)` or `Obligation(CoverageLevel, Threshold)`.
/// The optional list declares the values of a violation. A value without a `ValueType` is a number.
macro_rules! rules {
    ($(
        $name:ident: $level:ident $evidence:ident $(($($parameter:ident),+))? $id:literal $clause:literal $summary:literal
        $(($($value:ident $(: $value_type:ident)?),+))?;
    )+) => {
        $(static $name: $crate::findings::Rule<$crate::findings::$evidence> = $crate::findings::Rule {
            metadata: $crate::findings::RuleMetadata {
                id: $id,
                clause: $clause,
                level: $crate::findings::Level::$level,
                summary: $summary,
                evidence: <$crate::findings::$evidence as $crate::findings::Evidence>::CLASS,
                values: &[$($($crate::findings::ValueDeclaration {
                    name: stringify!($value),
                    value_type: rules!(@type $($value_type)?),
                }),+)?],
                index: $crate::rules::count_rules_before($id),
            },
            evidence: rules!(@$evidence $($($parameter)+)?),
        };)+
        pub(super) static RULES: $crate::rules::RuleList = &[$(($id, &$name.metadata)),+];
    };
    (@type) => { $crate::findings::ValueType::Number };
    (@type $name:ident) => { $crate::findings::ValueType::$name };
    (@Direct) => { $crate::findings::Direct };
    (@Absence $level:ident) => { $crate::findings::Absence($crate::findings::CoverageLevel::$level) };
    (@Obligation $level:ident $threshold:ident) => {
        $crate::findings::Obligation($crate::findings::CoverageLevel::$level, $crate::findings::Threshold::$threshold)
    };
    (@Repeated $threshold:ident) => { $crate::findings::Repeated($crate::findings::Threshold::$threshold) };
}

mod attribution;
mod channel_evidence;
mod coap;
mod cojp;
mod context;
mod decoding;
mod frame_view;
mod health;
mod history;
mod ipv6;
mod link_sample;
mod lowpan;
mod mac;
mod monitors;
mod msf;
mod nd;
mod packet_view;
mod requests;
mod rpl;
mod security;
mod series;
mod sixp;
mod trigger;
mod tsch;

pub(crate) use health::find_symptom;
pub(crate) use lowpan::REASSEMBLY_TIMEOUT;
pub(crate) use monitors::Monitors;

use crate::findings::MAX_RULE_COUNT;
pub use crate::findings::{Level, RuleMetadata};

/// The rules of one file. Each id is stored separately, because a `Rule` cannot be read during the constant evaluation
/// of its own `index`.
type RuleList = &'static [(&'static str, &'static RuleMetadata)];

static GROUPS: [&[RuleList]; 19] = [
    mac::RULE_LISTS,
    tsch::RULE_LISTS,
    security::RULE_LISTS,
    sixp::RULE_LISTS,
    msf::RULE_LISTS,
    rpl::RULE_LISTS,
    rpl::data_plane::RULE_LISTS,
    lowpan::RULE_LISTS,
    ipv6::RULE_LISTS,
    nd::RULE_LISTS,
    coap::RULE_LISTS,
    cojp::RULE_LISTS,
    requests::RULE_LISTS,
    health::link::RULE_LISTS,
    health::join::RULE_LISTS,
    health::upward::RULE_LISTS,
    health::forwarding::RULE_LISTS,
    health::control::RULE_LISTS,
    health::requests::RULE_LISTS,
];

// No rule has the empty id, so this counts all rules.
const _: () = assert!(count_rules_before("") <= MAX_RULE_COUNT, "raise MAX_RULE_COUNT");

const fn count_rules_before(id: &str) -> usize {
    let (mut groups, mut count) = (GROUPS.as_slice(), 0);
    while let &[mut files, ref later_groups @ ..] = groups {
        while let &[mut rules, ref later_files @ ..] = files {
            while let [(rule_id, _), later_rules @ ..] = rules {
                if rule_id.eq_ignore_ascii_case(id) {
                    return count;
                }
                (rules, count) = (later_rules, count + 1);
            }
            files = later_files;
        }
        groups = later_groups;
    }
    count
}

/// Every rule, in the order of the report.
pub fn list_rules() -> impl Iterator<Item = &'static RuleMetadata> {
    GROUPS.into_iter().flatten().copied().flatten().map(|(_, rule)| *rule)
}

pub fn find_rule(id: &str) -> Option<&'static RuleMetadata> {
    list_rules().find(|rule| rule.id == id)
}
