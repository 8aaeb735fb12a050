//! Withdraws the failures of exchanges that undetected bit errors can explain.

use std::borrow::Cow;

use super::execution::{Execution, Interruption};
use super::inconclusive_reason::InconclusiveReason;
use crate::Verdict;
use crate::resolution::FindingResolver;

/// Each of `exchanges` is an execution with the number of exchanges that it stands for.
pub(super) fn withdraw_damaged_failures(exchanges: &mut [(Cow<'_, Execution>, u64)], resolver: &FindingResolver<'_>) {
    let has_unverified_violation = |execution: &Execution| {
        execution.has_unverified_frame && execution.results.iter().any(|result| result.verdict.is_violation())
    };
    let exchange_count = exchanges.iter().map(|(_, count)| count).sum();
    let mut violating: Vec<_> =
        exchanges.iter_mut().filter(|(execution, _)| has_unverified_violation(execution)).collect();
    let violation_count = violating.iter().map(|(_, count)| count).sum();
    violating.retain(|(execution, _)| {
        execution.site().is_some_and(|site| resolver.has_sufficient_damage(site, violation_count, exchange_count))
    });
    for (execution, _) in violating {
        let execution = execution.to_mut();
        execution.interruption = Some(Interruption::UnprovenFailure);
        for result in execution.results.iter_mut().filter(|result| result.verdict.is_violation()) {
            let message = result.message.take().unwrap_or_default();
            result.verdict = Verdict::Inconclusive;
            result.message = Some(format!("{message}; however, {}", InconclusiveReason::PossibleDamage));
        }
    }
}
