//! Finds an installation, and targets in it.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use secrecy::ExposeSecret;
use weir_aws::SdkConfig;
use weir_aws::ledgers::StoredLedger;
use weir_aws::parameters::Parameters;
use weir_aws::store::Store;
use weir_core::ids::RepositoryId;
use weir_core::index::Index;
use weir_core::ledger::Ledger;
use weir_core::protocol::Group;
use weir_core::settings::Settings;
use weir_render::status::{Status, TargetStatus};

use super::Scope;

pub struct Installation {
    pub config: SdkConfig,
    pub store: Store,
    pub settings: Settings,
    /// The one that the caller named, or else all.
    pub repositories: Vec<RepositoryId>,
}

impl Installation {
    pub async fn find(scope: Scope) -> Result<Self> {
        let config = weir_aws::config(Duration::from_secs(40)).await;
        let (name, region) = (&scope.installation, weir_aws::region(&config)?);
        let bucket = match Parameters::new(&config).read(name, "store").await {
            Err(error) if error.code.as_deref() == Some("ParameterNotFound") => {
                bail!(
                    "this account has no installation named {name:?} in {region}; check AWS_PROFILE, AWS_REGION and --installation"
                )
            }
            result => {
                result.context("the CLI needs AWS credentials that hold the module's operator policy")?
            }
        };
        let store = Store::new(&config, bucket.expose_secret());
        let settings = store.settings().await?;
        let wanted = |id: &&RepositoryId| scope.repository.as_ref().is_none_or(|named| named == id.as_str());
        let repositories: Vec<_> = settings.repositories.keys().filter(wanted).cloned().collect();
        if let (Some(named), []) = (&scope.repository, repositories.as_slice()) {
            bail!("{name} has no repository {named:?}; it has {}", list(settings.repositories.keys()));
        }
        Ok(Self { config, store, settings, repositories })
    }

    /// A group's ledger, and the index that it names.
    pub async fn read(&self, group: &Group) -> Result<(Ledger, Option<Index>)> {
        let mut stored = StoredLedger::default();
        stored.refresh(&self.store, group).await?;
        let index = match &stored.head().index {
            Some(key) => self.store.read(key).await?,
            None => None,
        };
        Ok((stored.ledger(), index))
    }

    pub async fn status(&self, id: &RepositoryId) -> Result<Status> {
        let (ledger, index) = self.read(&Group::deploys(id)).await?;
        Ok(Status::new(&self.settings, id, &ledger, index.as_ref()))
    }

    /// The target with this id, and the one repository in scope that has it.
    pub async fn target(&self, name: &str) -> Result<(RepositoryId, TargetStatus)> {
        let statuses = try_join_all(self.repositories.iter().map(|id| self.status(id))).await?;
        let all = statuses
            .into_iter()
            .flat_map(|status| status.targets.into_iter().map(move |target| (status.id.clone(), target)));
        let (mut found, others): (Vec<_>, Vec<_>) = all.partition(|(_, target)| target.id.as_str() == name);
        if found.len() > 1 {
            bail!("{name} is a target of {}; choose with --repository", list(found.iter().map(|(id, _)| id)));
        }
        found.pop().with_context(|| {
            match weir_index::nearest(name, others.iter().map(|(_, target)| target.id.as_str())) {
                Some(near) => format!("there is no target {name:?}; did you mean {near:?}?"),
                None => format!("there is no target {name:?}; `weir status` lists them"),
            }
        })
    }
}

fn list<'a>(ids: impl Iterator<Item = &'a RepositoryId>) -> String {
    ids.map(RepositoryId::as_str).collect::<Vec<_>>().join(", ")
}
