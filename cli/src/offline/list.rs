//! `weir list`.

use anyhow::Result;
use serde_json::json;
use weir_core::index::Target;
use weir_index::{Detail, Indexed};

use super::{check, print, print_json, table};

fn upstreams(target: &Target) -> Vec<&str> {
    target.upstreams.iter().map(|upstream| upstream.target.as_str()).collect()
}

pub fn run(Indexed { index, details, .. }: &Indexed, json: bool) -> Result<()> {
    if json {
        let describe = |(target, detail): (&Target, &Detail)| {
            json!({
                "id": target.id,
                "component": target.component,
                "environment": target.environment,
                "depends_on": upstreams(target),
                "tool": target.execution.tool,
                "state": Some(target.execution.backend.location()).filter(|state| !state.key.is_empty()),
                "fingerprint": target.fingerprint,
                "stopped": target.stopped,
                "not_run": detail.not_run,
            })
        };
        let targets: Vec<_> = index.targets.iter().zip(details).map(describe).collect();
        return print_json(&json!({ "targets": targets, "diagnostics": index.diagnostics }));
    }
    let row = |(target, detail): (&Target, &Detail)| {
        let after = (!target.upstreams.is_empty()).then(|| format!("after {}", upstreams(target).join(", ")));
        let flags = [(target.stopped, "stopped"), (detail.not_run, "not run")].into_iter();
        let notes: Vec<_> = flags.filter(|flag| flag.0).map(|flag| flag.1.to_owned()).chain(after).collect();
        [target.id.to_string(), notes.join("; ")]
    };
    print(&table(&index.targets.iter().zip(details).map(row).collect::<Vec<_>>()))?;
    check::mention(&index.diagnostics);
    if index.targets.is_empty() && index.diagnostics.is_empty() {
        eprintln!(
            "No targets. A component is a directory with an `s3` backend block, or one named in weir.toml."
        );
    }
    Ok(())
}
