//! The JSON Schema of `weir.toml`, made from the types that read it.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::Settings;

static SETTINGS: LazyLock<Value> = LazyLock::new(|| {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>().to_value();
    // TOML has no null, and what applies to an unset key depends on the other tables.
    for property in schema["properties"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        property.as_object_mut().map(|property| property.remove("default"));
    }
    schema
});

pub fn setting_names<'a>() -> impl Iterator<Item = &'a str> {
    SETTINGS["properties"]
        .as_object()
        .into_iter()
        .flat_map(|properties| properties.keys())
        .map(String::as_str)
}

/// A table that takes every setting, and these keys too.
fn table(mut properties: Value) -> Value {
    for name in setting_names() {
        properties[name] = json!({ "$ref": format!("#/definitions/Settings/properties/{name}") });
    }
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

pub fn schema() -> Value {
    let list = |item: &str, description: &str| json!({ "description": description, "type": "array", "items": { "$ref": format!("#/definitions/{item}") } });
    let environments = list("Name", "One target for each of these environments.");
    let environment =
        table(json!({ "after": list("Name", "Environments in which a component must apply first.") }));
    let mut entry = table(json!({
        "paths": list("Pattern", "Directories from the repository root."),
        "environments": environments,
    }));
    entry["required"] = json!(["paths"]);

    let mut schema = table(json!({
        "exclude": list("Pattern", "Directories that hold no components. Only in the root file."),
        "components": { "description": "Settings by path. Only in the root file.", "type": "array", "items": entry },
        "environments": { "oneOf": [environments, { "type": "object", "additionalProperties": environment }] },
    }));
    schema["$schema"] = SETTINGS["$schema"].clone();
    schema["title"] = json!("weir.toml");
    schema["definitions"] = SETTINGS["definitions"].clone();
    schema["definitions"]["Settings"] = json!({ "properties": SETTINGS["properties"] });
    schema
}
