//! `weir show` and `weir logs`.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde::Serialize;
use weir_core::changeset::Changeset;
use weir_core::event::JobFacts;
use weir_core::failure::Failure;
use weir_core::hash::Hash;
use weir_core::ids::{BuildId, JobId, RepositoryId};
use weir_core::job::{Job, Outcome, WaitReason};
use weir_core::keys::{self, Artifact};
use weir_render::failure::{Report, people, verdict, what};
use weir_render::{changes, text};

use super::JobChoice;
use super::installation::Installation;
use crate::output::{print, print_json};

#[derive(Serialize)]
pub struct Shown {
    repository: RepositoryId,
    job: JobFacts,
    build: Option<BuildId>,
    status: &'static str,
    reason: Option<WaitReason>,
    failure: Option<Failure>,
    digest: Option<Hash>,
    /// Absent before the plan is made, and after it has expired.
    changeset: Option<Changeset>,
}

pub async fn show(installation: &Installation, choice: &JobChoice, json: bool) -> Result<()> {
    let shown = Shown::read(installation, chosen_job(installation, choice).await?).await?;
    if json { print_json(&shown) } else { print(&shown.text(installation)) }
}

pub async fn logs(installation: &Installation, choice: &JobChoice, json: bool) -> Result<()> {
    let job = chosen_job(installation, choice).await?.order.job;
    let log = installation.store.get(&Artifact::Log.key(&job.repository, &job.id), None).await?;
    let log = log.with_context(|| {
        format!(
            "job {} has no log: it has not begun, never did, or its log has expired; see `weir show`",
            job.id
        )
    })?;
    let log = String::from_utf8_lossy(&log);
    if json { print_json(&serde_json::json!({"job": job.id, "log": log})) } else { print(&text::block(&log)) }
}

pub async fn chosen_job(installation: &Installation, choice: &JobChoice) -> Result<Job> {
    // A job is found by its id alone, since a preview's target may not be on the deploy branch.
    if let Some(id) = choice.job.as_deref().map(JobId::from) {
        let keys: Vec<_> =
            installation.repositories.iter().map(|repository| keys::job(repository, &id)).collect();
        let found = try_join_all(keys.iter().map(|key| installation.store.read::<Job>(key))).await?;
        let job = found
            .into_iter()
            .flatten()
            .next()
            .with_context(|| format!("there is no job {id} that has been started"))?;
        ensure!(
            job.order.target.id.as_str() == choice.target,
            "job {id} belongs to {}, not {}",
            job.order.target.id,
            choice.target
        );
        return Ok(job);
    }
    let (repository, target) = installation.target(&choice.target).await?;
    let id = target.job.with_context(|| {
        format!("{} has had no job yet; it is {}: {}", target.id, target.status, target.detail)
    })?;
    read_job(installation, &repository, &id).await
}

pub async fn read_job(installation: &Installation, repository: &RepositoryId, id: &JobId) -> Result<Job> {
    let job = installation.store.read(&keys::job(repository, id)).await?;
    job.with_context(|| {
        format!("{repository} has no job {id} that has been started; `weir status` shows what is queued")
    })
}

impl Shown {
    pub async fn read(installation: &Installation, Job { order, progress }: Job) -> Result<Self> {
        let key = Artifact::Changeset.key(&order.job.repository, &order.job.id);
        let changeset: Option<Changeset> = installation.store.read(&key).await?;
        let job = JobFacts::of(&order, &progress);
        let mut digest = progress.applying.map(|plan| plan.digest);
        let (mut reason, mut failure) = (None, None);
        let status = match progress.outcome {
            None if digest.is_some() => "applying",
            None if progress.claim.is_some() => "planning",
            None => "starting",
            Some(Outcome::Succeeded(_)) if digest.is_some() => "applied",
            Some(Outcome::Succeeded(_)) => "unchanged",
            Some(Outcome::Cancelled) => "cancelled",
            Some(Outcome::Previewed(preview)) => {
                digest = Some(preview.digest);
                "previewed"
            }
            Some(Outcome::Waiting(plan, why)) => {
                (digest, reason) = (Some(plan.digest), Some(why));
                "planned"
            }
            Some(Outcome::Failed(how)) => {
                failure = Some(how);
                "failed"
            }
        };
        if let (Some(changeset), Some(digest)) = (&changeset, &digest) {
            ensure!(
                changeset.digest() == *digest,
                "{key} was changed after its job passed the gate; do not approve that plan"
            );
        }
        let build = progress.claim.map(|claim| claim.build);
        Ok(Self { repository: order.job.repository, job, build, status, reason, failure, digest, changeset })
    }

    pub fn has_changes_to_show(&self) -> bool {
        self.changeset.is_some()
    }

    pub fn text(&self, installation: &Installation) -> String {
        let job = &self.job;
        let (result, mut body) = match &self.failure {
            Some(failure) => {
                let report =
                    Report { settings: &installation.settings, repository: &self.repository, job, failure };
                (verdict(failure), report.text())
            }
            None => (self.status.to_owned(), people(job) + &what(job)),
        };
        body.extend(self.reason.iter().map(|reason| text::field("Held", &changes::wait_details(reason))));
        body.extend(self.changeset.iter().map(|changeset| format!("\n{}", changes::changeset(changeset))));
        text::field("Job", &format!("{} ({result})", job.id)) + &body
    }
}
