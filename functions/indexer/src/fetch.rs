//! A shallow fetch, with no git program.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use gix::remote::fetch::Shallow;
use secrecy::ExposeSecret;
use tempfile::TempDir;
use weir_forge::Remote;
use weir_index::Snapshot;

pub struct Clone {
    pub snapshot: Snapshot,
    _directory: TempDir,
}

/// Git's settings for reaching the host.
pub fn settings(remote: &Remote) -> [String; 2] {
    let header = format!("http.extraHeader=Authorization: {}", remote.authorization.expose_secret());
    [header, "gitoxide.credentials.terminalPrompt=false".to_owned()]
}

/// Fetches the branch and not a commit, which CodeCommit would refuse. If the branch has moved
/// since the conductor looked, the newer commit is the one that it will want.
pub fn tip(remote: &Remote, branch: &str) -> anyhow::Result<Clone> {
    let directory = tempfile::tempdir()?;
    let (kind, options) = (gix::create::Kind::Bare, gix::open::Options::isolated());
    let mut clone = gix::clone::PrepareFetch::new(
        remote.url.as_str(),
        directory.path(),
        kind,
        gix::create::Options::default(),
        options,
    )?
    .with_in_memory_config_overrides(settings(remote))
    .with_revision(Some(format!("refs/heads/{branch}")))?
    .with_shallow(Shallow::DepthAtRemote(NonZeroU32::MIN));
    let (repository, _) = (clone.fetch_only(gix::progress::Discard, &AtomicBool::new(false)))
        .with_context(|| format!("could not fetch the branch {branch} from {}", remote.url))?;
    let snapshot = Snapshot::at_commit(&repository, repository.head_id()?.detach())?;
    Ok(Clone { snapshot, _directory: directory })
}
