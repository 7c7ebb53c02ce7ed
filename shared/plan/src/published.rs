//! The values that a state offers to other targets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use weir_core::hash::HashKey;
use weir_core::job::Published;

use crate::document::ReadError;

#[derive(Deserialize)]
struct State {
    #[serde(default)]
    outputs: BTreeMap<String, Value>,
    #[serde(default)]
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    instances: Vec<Value>,
}

/// Hashes the outputs and parameters in the output of `state pull`, which is empty with no state.
pub fn published(state: &[u8], key: &HashKey) -> Result<Published, ReadError> {
    if state.trim_ascii().is_empty() {
        return Ok(Published::new());
    }
    let state: State = serde_json::from_slice(state)?;
    let mut values: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
    for (name, output) in &state.outputs {
        values.insert(format!("output:{name}"), vec![&output["value"], &output["type"]]);
    }
    let parameters = state
        .resources
        .iter()
        .filter(|resource| resource.mode == "managed" && resource.kind == "aws_ssm_parameter");
    for attributes in
        parameters.flat_map(|resource| &resource.instances).map(|instance| &instance["attributes"])
    {
        // One name can stand in several regions. A write-only value shows only in its version.
        let fields = ["value", "insecure_value", "value_wo_version", "type"].map(|field| &attributes[field]);
        let name = format!("parameter:{}", attributes["name"].as_str().unwrap_or_default());
        values.entry(name).or_default().extend(fields);
    }
    Ok(values.into_iter().map(|(name, value)| (name.clone(), key.hash(&(name, value)))).collect())
}
