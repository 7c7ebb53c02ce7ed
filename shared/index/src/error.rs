//! Failures that are not the fault of one file. Those that are become diagnostics.

use std::path::PathBuf;

use weir_core::hash::Hash;

use crate::limits;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not {action}")]
    Git { action: String, source: Cause },
    #[error("{} is not in a git repository; run `git init` there, or name one with -C", .0.display())]
    NoRepository(PathBuf),
    #[error("`{0}` does not name a commit here; check the spelling, or fetch it")]
    NoRevision(String),
    #[error(
        "`{0}` does not name a commit in this shallow clone; check the spelling, or run `git fetch --unshallow`"
    )]
    Shallow(String),
    #[error(
        "`{0}` is a range, not a commit; give its ends as --base and --head, with --merge-base for `...`"
    )]
    Range(String),
    #[error(
        "found no `origin/HEAD`, `main` or `master` to compare with; name the branch with --base BRANCH --merge-base"
    )]
    NoBranch,
    #[error("found no commit to compare with; name one with --base, or fetch more history")]
    NoBase,
    #[error("the commit has more than {} files and directories, which is Weir's limit", limits::TREE_ENTRIES)]
    TooManyFiles,
    #[error("no target has the bundle {0}")]
    NoBundle(Hash),
    #[error("the target's files pass Weir's limit of {limit} MiB at {0}", limit = limits::BUNDLE_BYTES >> 20)]
    BundleTooLarge(String),
    #[error("could not write the archive")]
    Write(#[from] std::io::Error),
    #[error("could not start worker threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// Wraps one of git's many error types with what was being tried.
pub(crate) fn git<E: Into<Cause>>(action: impl std::fmt::Display) -> impl FnOnce(E) -> Error {
    move |source| Error::Git { action: action.to_string(), source: source.into() }
}
