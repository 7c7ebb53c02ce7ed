//! `weir list`.

use anyhow::Result;
use serde_json::json;
use weir_core::index::Target;
use weir_index::Indexed;

use super::{check, print, print_json, table};

fn upstreams(target: &Target) -> Vec<&str> {
    target.upstreams.iter().map(|upstream| upstream.target.as_str()).collect()
}

pub fn run(Indexed { index, .. }: &Indexed, json: bool) -> Result<()> {
    if json {
        let describe = |target: &Target| {
            json!({
                "id": target.id,
                "component": target.component,
                "environment": target.environment,
                "depends_on": upstreams(target),
                "tool": target.execution.tool,
                "state": target.execution.backend.location(),
                "fingerprint": target.fingerprint,
                "stopped": target.stopped,
            })
        };
        let targets: Vec<_> = index.targets.iter().map(describe).collect();
        return print_json(&json!({ "targets": targets, "diagnostics": index.diagnostics }));
    }
    let row = |target: &Target| {
        let after = (!target.upstreams.is_empty()).then(|| format!("after {}", upstreams(target).join(", ")));
        let notes: Vec<_> = target.stopped.then(|| "stopped".to_owned()).into_iter().chain(after).collect();
        [target.id.to_string(), notes.join("; ")]
    };
    print(&table(&index.targets.iter().map(row).collect::<Vec<_>>()))?;
    check::mention(&index.diagnostics);
    if index.targets.is_empty() && index.diagnostics.is_empty() {
        eprintln!(
            "No targets. A component is a directory with an `s3` backend block, or one named in weir.toml."
        );
    }
    Ok(())
}
