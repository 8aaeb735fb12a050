//! Resolves the summary of a test case.

use super::file::{StepFile, SummaryFile};
use super::{LoadResult, Loader};
use crate::expression::{Scope, Type};
use crate::test_cases::case::{Action, Step, Summary};
use crate::yaml::Located;

impl Loader<'_> {
    pub(super) fn load_summary(
        &self,
        file: &Located<SummaryFile>,
        steps: &[Step],
        step_files: &[Located<StepFile>],
    ) -> LoadResult<Summary> {
        let mut expects = steps.iter().zip(step_files).filter(|(step, _)| matches!(step.action, Action::Expect(_)));
        let (first_step, _) =
            expects.next().ok_or_else(|| self.build_error(file, "a summary needs an `expect` step"))?;
        if let Some((_, step_file)) =
            expects.find(|(step, _)| step.timeout().is_some_and(|timeout| timeout.limit.is_none()))
        {
            let message = "with a summary, this step needs `within`: its timeout marks an exchange as not completed";
            return Err(self.build_error(step_file, message));
        }
        if file.assert.is_empty() && file.should.is_empty() {
            return Err(self.build_error(file, "a summary needs `assert` or `should`"));
        }
        let role = file.each.as_ref().map(|name| self.resolve_role(name)).transpose()?;
        match (&file.each, role, &file.r#where) {
            (Some(name), Some(role), _) if !first_step.can_bind(role) => {
                return Err(self.build_error(name, "the first `expect` must name this role in `from`, `to` or `bind`"));
            }
            (None, _, Some(condition)) => return Err(self.build_error(condition, "`where` requires `each`")),
            _ => {}
        }
        if let Some(name) = self.scope.names().find(|name| Summary::VALUES.contains(name)) {
            return Err(
                self.build_error(file, format!("a summary defines `{name}`; give the test's value another name"))
            );
        }
        let role_name = file.each.as_ref().map_or_default(|name| name.value.clone());
        let mut loader = self.with_variables(vec![(role_name, Type::Address)]);
        let node_condition =
            file.r#where.as_ref().map(|text| loader.parse_expression(text, Some(&Type::Bool))).transpose()?;
        let to_list = |item_type: &Type| Type::List(Box::new(item_type.clone()));
        let value_types = [Type::Number, Type::Number, Type::Duration, to_list(&Type::Duration)];
        loader.scope.variables.extend(Summary::VALUES.map(str::to_owned).into_iter().zip(value_types));
        let mut series = Vec::new();
        for (slot, (name, item_type)) in
            self.scope.variables.iter().enumerate().filter(|(_, (_, item_type))| item_type.is_numeric())
        {
            series.push(slot);
            loader.scope.variables.push((name.clone(), to_list(item_type)));
        }
        Ok(Summary { role, node_condition, series, assertions: loader.load_assertions(&file.assert, &file.should)? })
    }

    /// A loader for expressions that read only `variables`, the parameters and the network model.
    fn with_variables(&self, variables: Vec<(String, Type)>) -> Self {
        let scope = Scope { variables, parameters: self.scope.parameters.clone(), has_packet: false, has_model: true };
        Self { source: self.source, test_id: String::new(), scope, role_count: 1, step_names: Vec::new() }
    }
}
