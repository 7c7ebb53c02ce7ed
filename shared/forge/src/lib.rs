//! GitHub and CodeCommit behind one interface.

mod codecommit;
mod github;

use base64::Engine;
use secrecy::SecretString;
use weir_aws::{Error, SdkConfig};
use weir_core::ids::CommitId;
use weir_core::settings::{Host, Repository, Settings};

pub struct Forge {
    github: github::GitHub,
    codecommit: codecommit::CodeCommit,
}

/// Where to fetch a repository over HTTP, read-only.
pub struct Remote {
    pub url: String,
    /// The value of the `Authorization` header.
    pub authorization: SecretString,
}

impl Remote {
    fn basic(url: String, user: &str, password: &str) -> Self {
        let encoded = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
        Self { url, authorization: format!("Basic {encoded}").into() }
    }
}

impl Forge {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        Ok(Self { github: github::GitHub::new(config)?, codecommit: codecommit::CodeCommit::new(config) })
    }

    /// The deploy branch's tip, or `None` if the repository has no such branch.
    pub async fn tip(&self, settings: &Settings, repository: &Repository) -> Result<Option<CommitId>, Error> {
        match repository.host {
            Host::GitHub => self.github.tip(settings, repository).await,
            Host::CodeCommit => self.codecommit.tip(repository).await,
        }
    }

    pub async fn remote(&self, settings: &Settings, repository: &Repository) -> Result<Remote, Error> {
        match repository.host {
            Host::GitHub => self.github.remote(settings, repository).await,
            Host::CodeCommit => self.codecommit.remote(repository).await,
        }
    }
}
