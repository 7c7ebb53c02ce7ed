//! `weir init`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;
use weir_index::{Indexed, Repository, Role, Snapshot};
use weir_render::text::counted;

use super::{Revision, print, print_json};

const HEADER: &str = r#"# Weir's settings. All are optional: without them, each directory with an `s3` backend
# block is one target. `weir check` tests this file, and `weir config TARGET` explains it.

# tool = "opentofu"             # or "terraform"
# exclude = ["templates/**"]    # directories that are not to be run
"#;

const EXAMPLE: &str = r#"
# [environments.dev]
# [environments.prod]
# after = ["dev"]
# approval = "manual"
#
# [[components]]
# paths = ["services/*"]
# environments = ["dev", "prod"]
# var_files = ["{environment}.tfvars"]
"#;

pub fn run(repository: &Repository, json: bool) -> Result<()> {
    let root =
        repository.work_directory().context("a bare repository has no work tree to write weir.toml in")?;
    let (snapshot, indexed) = Revision { rev: None }.read(repository)?;
    let path = root.join("weir.toml");
    match File::create_new(&path).and_then(|mut file| file.write_all(starter(&snapshot, &indexed).as_bytes()))
    {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists already; `weir check` tests it", path.display())
        }
        written => written.with_context(|| format!("could not write {}", path.display()))?,
    }
    let targets = Revision { rev: None }.read(repository)?.1.index.targets.len();
    if json {
        return print_json(&json!({ "path": path, "target_count": targets }));
    }
    print(&format!(
        "Wrote {}, which gives {}. Next, run `weir list`.\n",
        path.display(),
        counted(targets, "target")
    ))
}

/// Proposes environments for the components that have a variable file for each.
fn starter(snapshot: &Snapshot, indexed: &Indexed) -> String {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for (position, target) in indexed.index.targets.iter().enumerate() {
        let prefix = if target.component == "." { String::new() } else { format!("{}/", target.component) };
        let own = indexed.inputs(snapshot, position).filter(|(_, role, _)| *role == Role::Component);
        let mut by_template = BTreeMap::<_, BTreeSet<_>>::new();
        for file in own.filter_map(|(path, ..)| path.strip_prefix(&prefix)?.strip_suffix(".tfvars")) {
            let (directory, name) = file.split_at(file.rfind('/').map_or(0, |slash| slash + 1));
            if weir_index::is_environment_name(name) {
                by_template.entry(format!("{directory}{{environment}}.tfvars")).or_default().insert(name);
            }
        }
        if let Some((template, names)) = by_template.into_iter().find(|(_, names)| names.len() > 1) {
            groups
                .entry((!target.execution.backend.managed, template, names))
                .or_default()
                .push(&target.component);
        }
    }
    if groups.is_empty() {
        return [HEADER, EXAMPLE].concat();
    }

    let names: BTreeSet<_> = groups.keys().flat_map(|(_, _, names)| names).collect();
    let tables = names.into_iter().map(|name| format!("\n[environments.{name}]\n"));
    let entries = groups.iter().map(|((has_own_state, template, names), paths)| {
        let lines = [
            "[[components]]".to_owned(),
            format!("paths = {}", json!(paths)),
            format!("environments = {}", json!(names)),
            format!("var_files = {}", json!([template])),
        ];
        if *has_own_state {
            // Guessing where existing states are could make a plan that creates everything again.
            let advice = "These name their own state. Say where each environment's is, with\n# `workspace`, `backend_files` or `state_key`, before you switch this on.";
            format!("\n# {advice}\n# {}\n", lines.join("\n# "))
        } else {
            format!("\n{}\n", lines.join("\n"))
        }
    });
    std::iter::once(HEADER.to_owned()).chain(tables).chain(entries).collect()
}
