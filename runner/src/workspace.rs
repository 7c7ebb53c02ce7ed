//! The job's files. Their paths are the same in every build, because a plan can depend on them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};
use weir_core::hash::Hash;
use weir_core::index::Tool;
use weir_plan::{LOCK_FILE, Module};

use crate::{overrides, packages};

pub const ROOT: &str = "/tmp/weir";
/// All that a saved plan travels with.
const WORK: &str = "/tmp/weir/work";
const SOURCE: &str = "/tmp/weir/work/source";
pub const PLAN: &str = "/tmp/weir/work/plan";
/// Says what made the plan.
const MAKER: &str = "/tmp/weir/work/maker";
/// What must not travel with it.
pub const SCRATCH: &str = "/tmp/weir/scratch";
pub const BACKEND_FILE: &str = "/tmp/weir/scratch/backend.hcl";

pub fn source_path(from_root: &str) -> PathBuf {
    Path::new(SOURCE).join(from_root).components().collect()
}

/// A host that is used again may still have an earlier job's files.
pub fn prepare() -> io::Result<()> {
    for directory in [WORK, SCRATCH] {
        fresh_directory(Path::new(directory))?;
    }
    Ok(())
}

pub fn fresh_directory(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(directory),
    }
}

pub fn unpack_source(bundle: &[u8]) -> io::Result<()> {
    unpack(bundle, SOURCE)
}

/// Returns whether this runner can apply it, and if not, leaves none of it behind.
pub fn unpack_plan(saved: &[u8]) -> io::Result<bool> {
    unpack(saved, WORK)?;
    if fs::read_to_string(MAKER)? == maker() {
        return Ok(true);
    }
    fresh_directory(Path::new(WORK)).map(|()| false)
}

/// A saved plan holds the paths and overrides of one release, and the provider checksums of one platform.
fn maker() -> String {
    format!("{} on {}", concat!("weir-runner/", env!("CARGO_PKG_VERSION")), packages::platform())
}

fn unpack(archive: &[u8], directory: &str) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    archive.set_preserve_permissions(true);
    archive.unpack(directory)
}

/// Hands over the content of each file in a bundle.
pub fn read_files(bundle: &[u8], mut take: impl FnMut(&[u8])) -> io::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(bundle)).entries()? {
        let mut content = Vec::new();
        entry?.read_to_end(&mut content)?;
        take(&content);
    }
    Ok(())
}

/// The plan with its lock file, its modules and the files that planning generated.
pub fn pack_plan() -> io::Result<Vec<u8>> {
    // `init` installs providers again from the lock file, and sets the backend up again.
    let left_out = |entry: &DirEntry| {
        let path = entry.path();
        path.ends_with(".terraform/providers")
            || path.ends_with(".terraform/terraform.tfstate")
            || path.ends_with(".git")
    };
    fs::write(MAKER, maker())?;
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.follow_symlinks(false);
    for entry in WalkDir::new(WORK).min_depth(1).into_iter().filter_entry(|entry| !left_out(entry)) {
        let entry = entry?;
        archive.append_path_with_name(
            entry.path(),
            entry.path().strip_prefix(WORK).map_err(io::Error::other)?,
        )?;
    }
    archive.into_inner()?.finish()
}

pub fn plan_hash() -> io::Result<Hash> {
    fs::read(PLAN).map(|plan| Hash::of_bytes(&plan))
}

/// Whether a path from the repository root is one that the git host can show.
pub fn is_from_commit(file: &str) -> bool {
    let is_foreign = |segment| matches!(segment, ".." | ".terraform") || overrides::FILES.contains(&segment);
    !file.starts_with('/') && !file.split('/').any(is_foreign)
}

/// A module as its authors and hooks wrote it. What cannot be read is for the tool to report.
pub fn module(directory: &Path, tool: Tool) -> Module {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let names = names.filter(|name| !overrides::FILES.contains(&name.as_str())).collect();
    Module::new(tool, &names, |name| fs::read_to_string(directory.join(name)).ok())
}

/// The root module in `directory`, and all that `init` found it to call.
pub fn installed_modules(directory: &Path) -> BTreeSet<PathBuf> {
    let manifest = fs::read(directory.join(".terraform/modules/modules.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let listed =
        manifest["Modules"].as_array().into_iter().flatten().filter_map(|module| module["Dir"].as_str());

    listed.chain(["."]).filter_map(|module| directory.join(module).canonicalize().ok()).collect()
}

/// The text of each of those modules' files.
pub fn sources(directory: &Path) -> impl Iterator<Item = String> {
    let is_source = |path: &PathBuf| {
        let name = path.to_string_lossy();
        [".tf", ".tofu"].iter().any(|ending| name.trim_end_matches(".json").ends_with(ending))
    };
    let entries = installed_modules(directory).into_iter().flat_map(fs::read_dir).flatten().flatten();
    let files = entries.map(|entry| entry.path()).filter(is_source).flat_map(fs::read);
    files.map(|text| String::from_utf8_lossy(&text).into_owned())
}

/// Empty where there is none.
pub fn lock_file(directory: &Path) -> String {
    fs::read_to_string(directory.join(LOCK_FILE)).unwrap_or_default()
}
