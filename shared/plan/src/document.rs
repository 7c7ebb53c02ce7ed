//! The output of `show -json`, for a plan or for a state.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::mask::Secrets;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Only the position is kept, because the parser's own message can quote a value.
    #[error("the tool's JSON is not as expected at line {line}, column {column}")]
    Shape { line: usize, column: usize },
    #[error("the tool's JSON has format {0:?}, and this release of Weir reads 1.x")]
    Format(String),
    #[error("the plan holds an action that this release of Weir does not know: {0}")]
    Action(String),
    #[error("the plan is marked as failed")]
    Errored,
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Shape { line: error.line(), column: error.column() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Document {
    format_version: String,
    pub(crate) errored: bool,
    pub(crate) resource_changes: Vec<RawResource>,
    pub(crate) output_changes: BTreeMap<String, RawChange>,
    pub(crate) action_invocations: Vec<Value>,
    resource_drift: Vec<RawResource>,
    variables: BTreeMap<String, Marked>,
    configuration: Configuration,
    prior_state: State,
    /// Present in a state, where a plan has `prior_state`.
    values: Values,
}

#[derive(Deserialize)]
pub(crate) struct RawResource {
    pub address: String,
    pub previous_address: Option<String>,
    pub deposed: Option<String>,
    pub change: RawChange,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RawChange {
    pub actions: Vec<String>,
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
    pub replace_paths: Vec<Vec<Value>>,
    pub importing: Option<Value>,
}

/// A variable or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Marked {
    value: Value,
    sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    root_module: ConfiguredModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfiguredModule {
    variables: BTreeMap<String, Marked>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    outputs: BTreeMap<String, Marked>,
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Instance>,
    child_modules: Vec<Module>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    values: Value,
    sensitive_values: Value,
}

impl Document {
    pub fn read(json: &[u8]) -> Result<Self, ReadError> {
        let document: Self = serde_json::from_slice(json)?;
        if document.format_version.starts_with("1.") {
            Ok(document)
        } else {
            Err(ReadError::Format(document.format_version))
        }
    }

    /// Adds every value that is marked sensitive anywhere in the document.
    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        let declared =
            self.configuration.root_module.variables.iter().filter(|(_, variable)| variable.sensitive);
        for variable in declared.filter_map(|(name, _)| self.variables.get(name)) {
            secrets.add_value(&variable.value);
        }
        let resources =
            self.resource_changes.iter().chain(&self.resource_drift).map(|resource| &resource.change);
        for change in resources.chain(self.output_changes.values()) {
            secrets.add_marked(&change.before, &change.before_sensitive);
            secrets.add_marked(&change.after, &change.after_sensitive);
        }
        for values in [&self.prior_state.values, &self.values] {
            for output in values.outputs.values().filter(|output| output.sensitive) {
                secrets.add_value(&output.value);
            }
            let mut modules = vec![&values.root_module];
            while let Some(module) = modules.pop() {
                modules.extend(&module.child_modules);
                for instance in &module.resources {
                    secrets.add_marked(&instance.values, &instance.sensitive_values);
                }
            }
        }
    }
}
