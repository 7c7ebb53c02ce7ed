//! The job's files. Their paths are the same in every build, because a plan can depend on them.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use walkdir::{DirEntry, WalkDir};
use weir_core::job::Order;

use crate::credentials::read_profile;

pub const ROOT: &str = "/tmp/weir";
/// All that a saved plan travels with.
const WORK: &str = "/tmp/weir/work";
const SOURCE: &str = "/tmp/weir/work/source";
pub const PLAN: &str = "/tmp/weir/work/plan";
/// Override files apply in the order of their names, and this one must be last.
const OVERRIDE: &str = "zzz_weir_override.tf";

pub fn source_path(from_root: &str) -> PathBuf {
    Path::new(SOURCE).join(from_root).components().collect()
}

/// Unpacks the commit's files, and adds Weir's overrides.
pub fn unpack_source(bundle: &[u8], order: &Order, stateless: bool) -> io::Result<()> {
    unpack(bundle, SOURCE)?;
    for (module, text) in overrides(order, stateless) {
        fs::write(source_path(module).join(OVERRIDE), text)?;
    }
    Ok(())
}

pub fn unpack_plan(saved: &[u8]) -> io::Result<()> {
    unpack(saved, WORK)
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

/// Whether a path from the repository root is one that the git host can show.
pub fn is_from_commit(file: &str) -> bool {
    !file.starts_with('/')
        && !file.split('/').any(|segment| matches!(segment, ".." | ".terraform" | OVERRIDE))
}

/// Override text by module: a backend where there is none, and state sessions for remote states.
fn overrides(order: &Order, stateless: bool) -> BTreeMap<&str, String> {
    let mut files: BTreeMap<&str, String> = BTreeMap::new();
    if stateless || !order.target.execution.backend.declared {
        // An empty local state plans the same as the one that does not exist yet.
        let backend = if stateless { "local" } else { "s3" };
        files.insert(&order.target.component, format!("terraform {{\n  backend \"{backend}\" {{}}\n}}\n"));
    }
    for (place, read) in order.grant.reads.iter().enumerate() {
        let _ = write!(
            files.entry(&read.module).or_default(),
            "data \"terraform_remote_state\" \"{}\" {{\n  config = merge(\n{}\n  , {{ profile = \"{}\" }})\n}}\n",
            read.name,
            read.config,
            read_profile(place),
        );
    }
    files
}
