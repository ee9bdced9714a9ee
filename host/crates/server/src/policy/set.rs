//! Named rules, and their verdict on a caller.

use std::collections::BTreeMap;

use serde_json::Value;

use super::rule::{MAX_DEPTH, Rule};
use crate::identity::Identity;
use diagnostics::{Error, Location, Result, code};

/// Armada's defaults (armada/common/policies). It has called the rule for `releases` both
/// `tiller:get_release` and `armada:get_release`, so a policy may set either.
const DEFAULTS: &str = r#"
admin_required: role:admin or role:admin_ucp
service_role: role:service
service_or_admin: rule:admin_required or rule:service_role
admin_viewer: role:admin_ucp_viewer or rule:service_or_admin
"armada:create_endpoints": rule:admin_required
"armada:test_release": rule:admin_required
"armada:test_manifest": rule:admin_required
"armada:rollback_release": rule:admin_required
"armada:validate_manifest": rule:admin_viewer
"armada:get_release": rule:tiller:get_release
"tiller:get_release": rule:admin_viewer
"tiller:get_status": rule:admin_viewer
"#;

/// Rules by name, with no cycle among their references.
#[derive(Debug)]
pub struct Policy {
    rules: BTreeMap<String, Rule>,
    /// The rule that stands in for one that is not defined.
    default_rule: String,
}

impl Policy {
    /// Lays each file, given by its name and text, over the defaults.
    pub fn parse(files: &[(String, String)], default_rule: &str) -> Result<Self> {
        let mut policy = Self {
            rules: BTreeMap::new(),
            default_rule: default_rule.to_owned(),
        };
        let files = files
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()));
        for (file, text) in [("", DEFAULTS)].into_iter().chain(files) {
            policy
                .read(text)
                .map_err(|why| invalid(why).at(&Location::file(file)))?;
        }
        for (name, rule) in &policy.rules {
            if !policy.is_within_depth(rule, MAX_DEPTH) {
                return Err(invalid(format!(
                    "rule `{name}` leads to rules that refer to each other in a cycle"
                )));
            }
        }
        Ok(policy)
    }

    fn read(&mut self, text: &str) -> Result<(), String> {
        let documents = manifest::yaml::parse_stream(text).map_err(|error| error.to_string())?;
        match documents.as_slice() {
            [] | [Value::Null] => {}
            [Value::Object(rules)] => {
                for (name, value) in rules {
                    let rule =
                        Rule::from_value(value).map_err(|why| format!("rule `{name}`: {why}"))?;
                    self.rules.insert(name.clone(), rule);
                }
            }
            _ => return Err("it is not one mapping of names to rules".into()),
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&Rule> {
        self.rules.get(name).or(self.rules.get(&self.default_rule))
    }

    /// Whether no chain of references from `rule` is longer than `depth`.
    fn is_within_depth(&self, rule: &Rule, depth: usize) -> bool {
        match rule {
            Rule::Named(name) => self
                .find(name)
                .is_none_or(|next| depth > 0 && self.is_within_depth(next, depth - 1)),
            Rule::Not(inner) => self.is_within_depth(inner, depth),
            Rule::All(rules) | Rule::Any(rules) => {
                rules.iter().all(|it| self.is_within_depth(it, depth))
            }
            Rule::Constant(_) | Rule::Role(_) | Rule::Credential { .. } => true,
        }
    }

    /// Whether the rule of this name admits the caller.
    pub fn allows(&self, name: &str, caller: &Identity) -> bool {
        self.find(name).is_some_and(|rule| self.holds(rule, caller))
    }

    fn holds(&self, rule: &Rule, caller: &Identity) -> bool {
        match rule {
            Rule::Constant(verdict) => *verdict,
            Rule::Role(wanted) => caller.roles().any(|role| role.to_lowercase() == *wanted),
            Rule::Named(name) => self.allows(name, caller),
            Rule::Credential { key, value } => caller.has(key, value),
            Rule::Not(inner) => !self.holds(inner, caller),
            Rule::All(rules) => rules.iter().all(|it| self.holds(it, caller)),
            Rule::Any(rules) => rules.iter().any(|it| self.holds(it, caller)),
        }
    }
}

pub(super) fn invalid(why: String) -> Error {
    Error::new(
        code::server::POLICY,
        format!("cannot use the policy: {why}"),
    )
    .hint(r#"write each rule in quotes, as in "armada:create_endpoints": "role:admin or role:ops""#)
}
