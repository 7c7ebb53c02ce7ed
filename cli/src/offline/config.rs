//! `weir config`.

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};
use weir_core::index::{Index, Target};
use weir_index::{Detail, Repository, Site};

use super::{Revision, affected, check, print, print_json, table};

#[derive(Debug, Args)]
pub struct Arguments {
    /// A target's id, or a component that has one target
    target: String,
    #[command(flatten)]
    revision: Revision,
    /// Also list the files that its plan can read
    #[arg(long)]
    files: bool,
}

#[derive(Serialize)]
struct Setting<'a> {
    key: String,
    value: Value,
    /// `None` for a default.
    origin: Option<&'a Site>,
}

pub fn run(repository: &Repository, arguments: &Arguments, json: bool) -> Result<()> {
    let (snapshot, indexed) = arguments.revision.read(repository)?;
    let index = &indexed.index;
    let position = find(index, &arguments.target)?;
    let target = &index.targets[position];
    let mut settings = settings(target, &indexed.details[position]);
    settings.extend(indexed.edges.iter().filter(|edge| edge.target == position && !edge.dropped).map(
        |edge| Setting {
            key: format!("upstream ({})", edge.kind),
            value: json!(index.targets[edge.upstream].id),
            origin: edge.site.as_ref(),
        },
    ));
    let files = indexed.inputs(&snapshot, position);
    if json {
        let files: Vec<_> =
            files.map(|(path, kind, via)| json!({ "path": path, "kind": kind, "via": via })).collect();
        return print_json(&json!({
            "id": target.id,
            "component": target.component,
            "fingerprint": target.fingerprint,
            "stopped": target.stopped,
            "settings": settings,
            "files": files,
        }));
    }

    let row = |Setting { key, value, origin }: &Setting| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        [key.clone(), value, origin.map_or_else(|| "default".to_owned(), Site::to_string)]
    };
    print(&table(&settings.iter().map(row).collect::<Vec<_>>()))?;
    if arguments.files {
        let rows: Vec<_> =
            files.map(|(path, role, via)| [path.to_owned(), affected::describe(role, via)]).collect();
        print(&format!("\n{}", table(&rows)))?;
    }
    if target.stopped {
        eprintln!("An error stops {}; `weir check` shows it.", target.id);
    }
    Ok(())
}

fn find(index: &Index, name: &str) -> Result<usize> {
    let name = name.trim_start_matches("./").trim_end_matches('/').trim_end_matches("@default");
    let id = |position: usize| index.targets[position].id.as_str();
    let all = 0..index.targets.len();
    let of_component: Vec<_> =
        all.clone().filter(|position| index.targets[*position].component == name).collect();
    match (all.clone().find(|position| id(*position) == name), of_component.as_slice()) {
        (Some(position), _) | (None, &[position]) => Ok(position),
        (None, []) => {
            check::mention(&index.diagnostics);
            match weir_index::nearest(name, all.map(id)) {
                Some(meant) => bail!("there is no target `{name}`; did you mean `{meant}`?"),
                None => bail!("there is no target `{name}`; `weir list` shows them"),
            }
        }
        (None, several) => {
            let ids: Vec<_> = several.iter().copied().map(id).collect();
            bail!("{name} has several targets; name one of {}", ids.join(", "))
        }
    }
}

fn settings<'a>(target: &Target, detail: &'a Detail) -> Vec<Setting<'a>> {
    let (execution, backend) = (&target.execution, &target.execution.backend);
    let version = if execution.tool_version.is_empty() {
        "the newest on offer that fits"
    } else {
        &execution.tool_version
    };
    let fixed = [
        ("environment", json!(target.environment.as_deref().unwrap_or("default"))),
        ("tool", json!(execution.tool)),
        ("tool_version", json!(version)),
        ("region", json!(execution.region)),
        ("workspace", json!(backend.workspace.as_deref().unwrap_or("default"))),
        ("backend.bucket", json!(backend.bucket)),
        ("backend.key", json!(backend.key)),
        ("backend.region", json!(backend.region)),
        ("backend.workspace_key_prefix", json!(backend.workspace_key_prefix)),
        ("backend.dynamodb_table", json!(backend.lock_table)),
        ("backend_files", json!(backend.files)),
        ("var_files", json!(execution.var_files)),
        ("approval", target.approval.map_or_else(|| json!("as the binding says"), |mode| json!(mode))),
        ("timeout", json!(duration(target.timeout_seconds))),
        ("preview", json!(!target.skip_preview)),
        ("order", json!((detail.order != 0).then_some(detail.order))),
    ];
    let fixed = fixed.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]));
    let maps = [("vars", &execution.vars), ("env", &execution.env)].into_iter();
    let entries = maps
        .flat_map(|(key, map)| map.iter().map(move |(name, value)| (format!("{key}.{name}"), json!(value))));
    let single = fixed.map(|(key, value)| (key.to_owned(), value)).chain(entries);
    let listed = detail.lists.iter().flat_map(|(key, items)| {
        items.iter().map(|(item, site)| Setting {
            key: (*key).to_owned(),
            value: json!(item),
            origin: Some(site),
        })
    });
    single
        .map(|(key, value)| Setting { origin: detail.origins.get(&key), key, value })
        .chain(listed)
        .collect()
}

fn duration(seconds: u64) -> String {
    let whole = [(3600, 'h'), (60, 'm')].into_iter().find(|(length, _)| seconds.is_multiple_of(*length));
    let (length, unit) = whole.unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}
