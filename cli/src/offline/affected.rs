//! `weir affected`.

use anyhow::Result;
use clap::Args;
use weir_core::ids::TargetId;
use weir_index::affected::{Affected, Change, Reason, ReasonKind, Side, affected};
use weir_index::{Cache, Repository, Role};
use weir_render::text::counted;

use super::{check, print, print_json};

/// The most reasons printed for one target. The JSON has them all.
const SHOWN: usize = 10;

#[derive(Debug, Args)]
pub struct Arguments {
    /// The commit to compare with [default: the merge base with the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The commit to look at [default: the work tree]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Compare with the commit where the head left --base, as a pull request does
    #[arg(long)]
    merge_base: bool,
}

pub fn run(repository: &Repository, arguments: &Arguments, json: bool) -> Result<()> {
    let head = arguments.head.as_deref();
    let base = match &arguments.base {
        Some(base) if !arguments.merge_base => base.clone(),
        branch => repository.merge_base(branch.as_deref(), head)?,
    };
    let base = repository.snapshot(Some(&base), None)?;
    let head = repository.snapshot(head, Some(&base))?;
    let cache = Cache::default();
    let before = weir_index::survey(&base, &cache)?;
    let now = weir_index::survey(&head, &cache)?;
    let affected =
        affected(Side { snapshot: &base, indexed: &before }, Side { snapshot: &head, indexed: &now });
    let since = base.commit().id.clone();
    // The process is about to end, and freeing all this piece by piece would take a tenth of its time.
    std::mem::forget((base, head, before, now, cache));
    if json {
        return print_json(&affected);
    }
    print(&text(&affected))?;
    check::mention(&affected.diagnostics);
    eprintln!(
        "{} changed since {}, and {} downstream.",
        counted(affected.targets.len(), "target"),
        since.short(),
        affected.downstream.len()
    );
    Ok(())
}

fn text(affected: &Affected) -> String {
    let mut lines = Vec::new();
    for target in &affected.targets {
        let change = match target.change {
            Change::Added => "added",
            Change::Modified => "modified",
            Change::Removed => "removed",
            Change::Moved => "moved",
        };
        lines.push(format!("{change:10}  {}{}\n", target.id, if target.not_run { " (not run)" } else { "" }));
        let more = target.reasons.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more", more + 1));
        let reasons = target.reasons.iter().take(SHOWN).map(explain).chain(more);
        lines.extend(reasons.map(|reason| format!("{:14}{reason}\n", "")));
    }
    for target in &affected.downstream {
        let after: Vec<_> = target.after.iter().map(TargetId::as_str).collect();
        lines.push(format!("downstream  {}, after {}\n", target.id, after.join(", ")));
    }
    lines.concat()
}

fn explain(Reason { kind, path, via, setting }: &Reason) -> String {
    match kind {
        ReasonKind::Added => format!("{path}: a new target"),
        ReasonKind::Removed => format!("{path}: no longer a target"),
        ReasonKind::Moved => format!("from {path}"),
        ReasonKind::Setting => format!("{path}: changes {}", setting.unwrap_or("the settings")),
        ReasonKind::Unreadable => format!("{path}: a broken file here hides the target"),
        ReasonKind::File(role) => format!("{path}: {}", describe(*role, via.as_ref())),
    }
}

/// Says why a file is an input.
pub fn describe(role: Role, via: Option<&weir_index::Site>) -> String {
    let (what, link) = match role {
        Role::Component => ("in the component", " by"),
        Role::Module => ("in a module", " called at"),
        Role::VarFile => ("a variable file", " listed at"),
        Role::BackendFile => ("a backend file", " listed at"),
        Role::Read => ("read", " at"),
        Role::Input => ("an input", " listed at"),
        Role::Unsure => ("may be read", " by what is not known at"),
    };
    via.map_or_else(|| what.to_owned(), |site| format!("{what}{link} {site}"))
}
