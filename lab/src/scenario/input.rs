//! Lines for the console of a node, and their placeholders.

use std::collections::BTreeMap;

use tests_engine::yaml::YamlError;

use super::schema::LocatedString;
use super::topology::{NodeId, TopologySpec};

pub(crate) type Roles = BTreeMap<String, NodeId>;

#[derive(Clone)]
pub(crate) struct ConsoleInput {
    pub node: NodeId,
    pub line: String,
}

impl ConsoleInput {
    /// Braces that do not enclose a name are kept, so that `template` can contain JSON.
    pub(crate) fn new(
        node: NodeId,
        template: &LocatedString,
        roles: &Roles,
        topology: &TopologySpec,
    ) -> Result<Self, YamlError> {
        if topology.nodes[node].replay.is_some() {
            return Err(
                template.to_error(format!("`{}` is a replay, which accepts no input", topology.node_name(node)))
            );
        }
        let mut segments = template.split('{');
        let mut line = segments.next().unwrap_or_default().to_owned();
        let is_name = |text: &str| text.starts_with(char::is_alphanumeric) && !text.contains([' ', ':', ',']);
        for segment in segments {
            match segment.split_once('}').filter(|(placeholder, _)| is_name(placeholder)) {
                Some((placeholder, suffix)) => {
                    line += &(resolve_placeholder(placeholder, template, roles, topology)? + suffix)
                }
                None => line.extend(["{", segment]),
            }
        }
        Ok(Self { node, line })
    }
}

fn resolve_placeholder(
    placeholder: &str,
    template: &LocatedString,
    roles: &Roles,
    topology: &TopologySpec,
) -> Result<String, YamlError> {
    let name = placeholder.strip_suffix(".link_local").unwrap_or(placeholder);
    let find_node = || topology.find_node(&LocatedString { value: name.to_owned(), span: template.span.clone() });
    let address = topology.nodes[roles.get(name).copied().map_or_else(find_node, Ok)?].address;
    Ok(if name == placeholder { address.to_string() } else { address.to_link_local_address().to_string() })
}
