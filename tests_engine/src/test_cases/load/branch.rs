//! Resolves what a step selects, asserts and saves.

use std::sync::Arc;

use dissector::Packet;
use dissector::field::{self, Field};
use serde_json::Value;

use super::file::{StepFile, Text};
use super::{LoadResult, Loader};
use crate::expression::{Expression, Type, unknown_field_error};
use crate::findings::{Level, Stimulus};
use crate::rules;
use crate::test_cases::case::{Branch, RuleAssertion, Selector, StepStimulus, Target};
use crate::yaml::Located;

impl Loader<'_> {
    /// A step with `repeat` can read the values from its previous iteration, so its variables are declared first.
    pub(super) fn load_branch(&mut self, file: &StepFile, next: Target) -> LoadResult<Branch> {
        if file.repeat.is_some() {
            self.load_saves(file)?;
        }
        let selector = self.load_selector(file, file.expect.as_ref())?;
        let assertions = self.load_assertions(&file.assert, &file.should)?;
        let rule_assertions = file.holds.iter().map(|name| self.resolve_rule_assertion(name, true));
        let rule_assertions = rule_assertions
            .chain(file.unbroken.iter().map(|name| self.resolve_rule_assertion(name, false)))
            .collect::<LoadResult<_>>()?;
        let SavedSlots { packet, values } = self.load_saves(file)?;
        Ok(Branch {
            selector,
            assertions,
            rule_assertions,
            stimulus: self.load_stimulus(file)?,
            save: packet,
            values,
            next,
        })
    }

    pub(super) fn load_assertions(&self, must: &[Text], should: &[Text]) -> LoadResult<Vec<(Level, Expression)>> {
        let texts = must.iter().map(|text| (Level::Must, text)).chain(should.iter().map(|text| (Level::Should, text)));
        texts.map(|(level, text)| Ok((level, self.parse_expression(text, Some(&Type::Bool))?))).collect()
    }

    fn load_stimulus(&self, file: &StepFile) -> LoadResult<Option<StepStimulus>> {
        let mut rules = Vec::new();
        for name in file.violates.iter() {
            rules.extend(self.resolve_rule_assertion(name, false)?.rules);
        }
        if rules.is_empty() {
            let error = file.persistent.as_ref().map(|flag| self.build_error(flag, "`persistent` requires `violates`"));
            return error.map_or(Ok(None), Err);
        }
        let reason = format!("the stimulus of the test {} violates this rule on purpose", self.test_id).into();
        let is_persistent = file.persistent.as_ref().is_some_and(|flag| flag.value);
        Ok(Some(StepStimulus { stimulus: Arc::new(Stimulus { rules, reason }), is_persistent }))
    }

    pub(super) fn load_selector(&self, file: &StepFile, condition: Option<&Text>) -> LoadResult<Selector> {
        let always_true = Text { value: "true".to_owned(), span: 0..0 };
        let resolve = |name: &Option<Text>| name.as_ref().map(|name| self.resolve_role(name)).transpose();
        let bindings = file.bind.iter().flat_map(|bindings| bindings.iter());
        let bindings = bindings.map(|(role_name, text)| {
            Ok((self.resolve_role(role_name)?, self.parse_expression(text, Some(&Type::Address))?))
        });
        if let Some(to) = file.to.as_ref().filter(|_| file.to == file.from) {
            return Err(self.build_error(to, "`from` and `to` name the same role"));
        }
        Ok(Selector {
            condition: self.parse_expression(condition.unwrap_or(&always_true), Some(&Type::Bool))?,
            from: resolve(&file.from)?,
            to: resolve(&file.to)?,
            bindings: bindings.collect::<LoadResult<_>>()?,
            schema: file.schema.as_ref().map(|schema| self.compile_schema(schema)).transpose()?,
            retransmissions: file.retransmissions.as_ref().is_some_and(|flag| flag.value),
        })
    }

    fn load_saves(&mut self, file: &StepFile) -> LoadResult<SavedSlots> {
        let mut values = Vec::new();
        for (name, text) in file.r#let.iter().flat_map(|values| values.iter()) {
            values.push((name, self.parse_expression(text, None)?));
        }
        let values = values.into_iter().map(|(name, value)| Ok((self.allocate_slot(name, value.value_type())?, value)));
        let values = values.collect::<LoadResult<_>>()?;
        Ok(SavedSlots {
            packet: file.save.as_ref().map(|name| self.allocate_slot(name, &Type::packet())).transpose()?,
            values,
        })
    }

    fn resolve_rule_assertion(&self, name: &Text, must_be_exercised: bool) -> LoadResult<RuleAssertion> {
        let rules: Vec<_> = rules::list_rules().filter(|rule| matches_pattern(rule.id, name)).collect();
        if rules.is_empty() {
            let mut error = name.to_unknown_name_error("rule", rules::list_rules().map(|rule| rule.id));
            error.help.get_or_insert_with(|| "`slotwise list rules` lists them".to_owned());
            return Err(self.source.build_diagnostic(error));
        }
        Ok(RuleAssertion { name: name.value.clone(), rules, must_be_exercised })
    }

    fn compile_schema(&self, schema: &Located<Value>) -> LoadResult<Arc<jsonschema::Validator>> {
        let validator = jsonschema::validator_for(schema)
            .map_err(|error| self.build_error(schema, format!("invalid JSON Schema: {error}")))?;
        match find_unknown_property(schema, Packet::TYPE, "") {
            Some(path) => Err(self.source.build_diagnostic(unknown_field_error(schema.span.clone(), &path))),
            None => Ok(Arc::new(validator)),
        }
    }
}

struct SavedSlots {
    packet: Option<usize>,
    values: Vec<(usize, Expression)>,
}

/// Whether `id` matches `pattern`, in which `*` matches any substring.
fn matches_pattern(id: &str, pattern: &str) -> bool {
    // Fast path: each pattern is compared with every rule at startup, and most pairs differ in the first bytes.
    if pattern
        .bytes()
        .zip(id.bytes())
        .find(|(expected, actual)| expected != actual)
        .is_some_and(|(expected, _)| expected != b'*')
    {
        return false;
    }
    let Some((head, tail)) = pattern.split_once('*') else { return id == pattern };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = id.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Returns the path of a property in `schema` that is not a packet field. JSON Schema validation would ignore it.
fn find_unknown_property(schema: &Value, record_type: field::Type, prefix: &str) -> Option<String> {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let described = schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (name.as_str(), inner));
    let in_properties = described.chain(required.map(|name| (name, &Value::Null))).find_map(|(name, inner)| {
        let Some((_, field)) = record_type.item().find_member(name) else { return Some(format!("{prefix}{name}")) };
        find_unknown_property(inner, field.field_type, &format!("{prefix}{name}."))
    });
    let subschema_lists =
        ["allOf", "anyOf", "oneOf", "prefixItems"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let subschemas = ["not", "if", "then", "else", "items", "contains"].iter().filter_map(|key| schema.get(key));
    in_properties.or_else(|| {
        subschema_lists.chain(subschemas).find_map(|inner| find_unknown_property(inner, record_type, prefix))
    })
}
