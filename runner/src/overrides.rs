//! What Weir adds to a commit's files.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::Path;
use std::{fs, io};

use weir_core::index::{Execution, Tool};
use weir_core::job::Order;
use weir_plan::{LOCK_FILE, LockedProvider};

use crate::credentials::read_profile;
use crate::workspace::{self, BACKEND_FILE, source_path};

/// Override files apply in the order of their names, and these must be last.
const STATES: &str = "zzz_weir_override.tf";
const PROVIDERS: &str = "zzz_weir_providers_override.tf";
pub const FILES: [&str; 2] = [STATES, PROVIDERS];

/// Adds a backend where there is none, and state sessions for remote states.
pub fn states(order: &Order, stateless: bool) -> io::Result<()> {
    let mut files: BTreeMap<&str, String> = BTreeMap::new();
    files.extend(backend(order, stateless).map(|text| (order.target.component.as_str(), text)));
    for (place, read) in order.grant.reads.iter().enumerate() {
        let _ = write!(
            files.entry(&read.module).or_default(),
            "data \"terraform_remote_state\" \"{}\" {{\n  config = merge(\n{}\n  , {{ profile = \"{}\" }})\n}}\n",
            read.name,
            read.config,
            read_profile(place),
        );
    }
    files.into_iter().try_for_each(|(module, text)| fs::write(source_path(module).join(STATES), text))
}

/// An empty local state plans the same as the one that does not exist yet.
fn backend(order: &Order, is_local: bool) -> Option<String> {
    let kind = if is_local { "local" } else { "s3" };
    (is_local || !order.target.execution.backend.declared)
        .then(|| format!("terraform {{\n  backend \"{kind}\" {{}}\n}}\n"))
}

/// Cuts the component down to its backend, or a local one, so that `init` downloads nothing.
pub fn only_backend(order: &Order, is_local: bool, encrypts: bool) -> io::Result<()> {
    let directory = source_path(&order.target.component);
    for (name, text) in workspace::module(&directory, order.target.execution.tool).bare(encrypts) {
        // It may be a link to a file that others share.
        fs::remove_file(directory.join(name))?;
        fs::write(directory.join(name), text)?;
    }
    let _ = fs::remove_file(directory.join(LOCK_FILE));
    fs::write(directory.join(STATES), backend(order, is_local).unwrap_or_default())
}

/// Unsets a backend's own credentials, so that it uses the state session.
pub fn backend_credentials(directory: &Path, execution: &Execution) -> io::Result<()> {
    let files = execution.backend.files.iter();
    let files: Vec<_> =
        files.filter_map(|file| Some((file.as_str(), fs::read_to_string(source_path(file)).ok()?))).collect();
    fs::write(
        BACKEND_FILE,
        weir_plan::backend_credentials(&workspace::module(directory, execution.tool), &files),
    )
}

/// Keeps the AWS providers of every installed module to `accounts`.
pub fn providers(directory: &Path, tool: Tool, accounts: &[&str]) -> io::Result<()> {
    let locked = LockedProvider::all(&workspace::lock_file(directory));
    if locked.is_empty() {
        return Ok(());
    }
    let root = directory.canonicalize()?;
    for module in workspace::installed_modules(directory) {
        let inherited = (module == root).then(|| locked.iter().any(LockedProvider::is_implied_aws));
        let text = workspace::module(&module, tool).account_guard(accounts, inherited);
        if !text.is_empty() {
            fs::write(module.join(PROVIDERS), text)?;
        }
    }
    Ok(())
}
