//! Each check gathers its own facts, and reports its own failure as a finding.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde_json::Value;
use weir_aws::builds::Builds;
use weir_aws::store::Store;
use weir_core::course::Course;
use weir_core::doctor::{self, Finding, Probe};
use weir_core::ids::RepositoryId;
use weir_core::ledger::Obstacle;
use weir_core::protocol::Group;
use weir_core::standing::Standing;
use weir_core::{github_app, keys};
use weir_render::doctor::Check;
use weir_render::text::counted;

use super::probes;
use crate::online::installation::Installation;

/// Reads one field, whatever the document's format is.
pub async fn version(store: &Store) -> Check {
    let cli = env!("CARGO_PKG_VERSION");
    let finding = match store.get(keys::SETTINGS, None).await {
        Err(error) => Some(Finding::unchecked(error)),
        Ok(bytes) => {
            let settings: Value = serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
            let stack = settings["version"].as_str().map(str::to_owned);
            (stack.as_deref() != Some(cli)).then(|| Finding::VersionsDiffer { cli: cli.to_owned(), stack })
        }
    };
    Check::new("version", cli, finding)
}

pub async fn roles(installation: &Installation) -> Check {
    let settings = &installation.settings;
    let names: Vec<_> = doctor::roles::trials(settings, |_| true).into_keys().collect();
    let mut findings = probes::in_batches(installation, &names, Probe::Roles).await;
    findings.extend(settings.unanswered(settings.account_sets.keys()).map(|set| {
        Finding::unchecked(format!(
            "the organization has not listed the set `{set}`; the conductor's log says why"
        ))
    }));
    Check::new("roles", counted(names.len(), "role"), findings)
}

pub async fn quota(installation: &Installation) -> Check {
    let Installation { config, settings, .. } = installation;
    let pools = settings.pools.values().map(|pool| pool.project.clone());
    let (builds, projects) =
        (Builds::new(config), pools.chain([settings.build_project.clone()]).collect::<Vec<_>>());
    let findings =
        match tokio::try_join!(builds.quota_names(&projects), weir_aws::quotas::of_codebuild(config)) {
            Err(error) => vec![Finding::unchecked(error)],
            Ok((names, quotas)) => {
                let judge = |name: String| match quotas.iter().find(|quota| quota.name == name) {
                    Some(quota) => doctor::quota::judge(settings, quota.clone()),
                    None => Some(Finding::unchecked(format!("Service Quotas does not list {name:?}"))),
                };
                names.into_iter().filter_map(judge).collect()
            }
        };
    Check::new("quota", format!("room for {} at once", counted(settings.max_builds, "build")), findings)
}

pub async fn github(installation: &Installation) -> Check {
    let names = github_app::repositories(&installation.settings);
    if names.is_empty() {
        return Check::new("github", "no repository is on GitHub", []);
    }
    let (app, installations) = tokio::join!(
        probes::findings(installation, Probe::App),
        probes::in_batches(installation, &names, Probe::Installations),
    );
    Check::new(
        "github",
        "the App, its last webhook and its installations",
        app.into_iter().chain(installations),
    )
}

pub async fn subscriptions(installation: &Installation) -> Check {
    let topics: BTreeSet<_> =
        doctor::subscriptions::audiences(&installation.settings).into_iter().flatten().collect();
    let findings = probes::findings(installation, Probe::Subscriptions).await;
    Check::new("subscriptions", counted(topics.len(), "topic"), findings)
}

pub async fn targets(installation: &Installation) -> Check {
    let examined = join_all(installation.repositories.iter().map(|id| targets_of(installation, id))).await;
    let (counts, findings): (Vec<_>, Vec<_>) = examined.into_iter().unzip();
    Check::new("targets", counted(counts.into_iter().sum(), "target"), findings.concat())
}

async fn targets_of(installation: &Installation, id: &RepositoryId) -> (usize, Vec<Finding>) {
    let (ledger, index) = match installation.read(&Group::deploys(id)).await {
        Ok((ledger, index)) => (ledger, index.unwrap_or_default()),
        Err(error) => return (0, vec![Finding::unchecked(error)]),
    };
    let (settings, repository) = (&installation.settings, || id.clone());
    let mut findings = Vec::new();
    if let Some(outage) = &ledger.head.outage {
        findings.push(Finding::BranchUnreadable { repository: repository(), reason: outage.message.clone() });
    }
    let mut waits = ledger.head.open.iter().filter_map(|open| open.deferred.as_ref());
    if let Some(wait) = waits.find(|wait| wait.obstacle == Some(Obstacle::BuildQuota)) {
        findings.push(Finding::BuildsRefused { repository: repository(), reason: wait.message.clone() });
    }
    let course = Course::new(settings, &settings.repositories[id].bindings, &index, &ledger);
    let mut refused = BTreeMap::<_, Vec<_>>::new();
    for (_, target, position) in course.targets() {
        if let Standing::Refused(refusal) = &position.standing {
            refused.entry(refusal.clone()).or_default().push(target.id.clone());
        }
    }
    let describe =
        |(refusal, targets)| Finding::TargetsRefused { repository: repository(), targets, refusal };
    findings.extend(refused.into_iter().map(describe));
    (index.targets.len(), findings)
}
