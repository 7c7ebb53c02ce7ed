//! A repository's standing, as one value for both JSON and text.

use std::collections::HashSet;
use std::fmt::Write;

use serde::Serialize;
use weir_core::grant::Grants;
use weir_core::ids::{JobId, RepositoryId, TargetId};
use weir_core::index::{Commit, Diagnostic, Index, Severity};
use weir_core::ledger::{Applied, AttemptResult, Entry, Ledger, OpenJob};
use weir_core::settings::Settings;
use weir_core::standing::{Standing, positions};

use crate::text::{field, line};
use crate::{alert, changes, failure};

#[derive(Debug, Serialize)]
pub struct Status {
    pub id: RepositoryId,
    /// The newest commit that has been indexed.
    pub commit: Option<Commit>,
    /// A newer commit is being indexed.
    pub indexing: bool,
    /// Why the deploy branch cannot be read or indexed.
    pub trouble: Option<String>,
    pub errors: Vec<Diagnostic>,
    pub targets: Vec<TargetStatus>,
}

#[derive(Debug, Serialize)]
pub struct TargetStatus {
    pub id: TargetId,
    pub status: &'static str,
    pub detail: String,
    /// The running job, or else the last one.
    pub job: Option<JobId>,
    pub applied: Option<Applied>,
}

impl Status {
    pub fn new(settings: &Settings, id: &RepositoryId, ledger: &Ledger, index: Option<&Index>) -> Self {
        let nothing = Index::default();
        let known = index.unwrap_or(&nothing);
        let bindings = settings.repositories.get(id).map_or(&[][..], |repository| &repository.bindings);
        let grants = Grants::new(known, bindings, &settings.state_bucket);
        let mut targets = Vec::new();
        let mut add = |id: &TargetId, otherwise: &dyn Fn(Option<&Entry>) -> (&'static str, String)| {
            let entry = ledger.entries.get(id);
            let open = ledger.head.running(id);
            let (status, detail) = open.map_or_else(|| otherwise(entry), progress);
            let job = open.map(OpenJob::id).or(entry.and_then(|entry| entry.last_job.as_ref())).cloned();
            targets.push(TargetStatus {
                id: id.clone(),
                status,
                detail,
                job,
                applied: entry.and_then(|entry| entry.applied.clone()),
            });
        };
        for (target, position) in known.targets.iter().zip(positions(known, ledger, &grants)) {
            add(&target.id, &|entry| describe(&position.standing, entry));
        }
        let present: HashSet<_> = known.targets.iter().map(|target| &target.id).collect();
        for id in ledger.entries.keys().filter(|id| !present.contains(id)) {
            add(id, &|entry| match entry.and_then(Entry::state) {
                _ if index.is_none() || !known.unknown.is_empty() => {
                    ("unknown", "the commit cannot be read in full".to_owned())
                }
                Some(state) => ("removed", format!("nothing was destroyed; its state is {state}")),
                None => ("removed", "it never applied".to_owned()),
            });
        }
        let head = &ledger.head;
        let index_failure = head.indexing.as_ref().and_then(|indexing| indexing.last_failure.clone());
        Self {
            id: id.clone(),
            commit: index.map(|index| index.commit.clone()),
            indexing: head.indexing.is_some(),
            trouble: head.outage.as_ref().map(|outage| outage.message.clone()).or(index_failure),
            errors: known
                .diagnostics
                .iter()
                .filter(|found| found.severity == Severity::Error)
                .cloned()
                .collect(),
            targets,
        }
    }

    pub fn text(&self) -> String {
        let at = self.commit.as_ref().map_or_else(
            || "has no commit yet".to_owned(),
            |commit| format!("at {}: {}", commit.id.short(), commit.subject),
        );
        let indexing = if self.indexing { " (reading a newer commit)" } else { "" };
        let mut out = format!("{}\n", line(&format!("{} {at}{indexing}", self.id)));
        out.extend(self.trouble.iter().map(|trouble| field("Error", trouble)));
        out.extend(self.errors.iter().map(|error| alert::diagnostic(error, None)));
        let width = self.targets.iter().map(|target| target.id.as_str().chars().count()).max().unwrap_or(0);
        for target in &self.targets {
            let row = format!("  {:<width$}  {:<11}  {}", target.id, target.status, target.detail);
            let _ = writeln!(out, "{}", line(row.trim_end()));
        }
        out
    }
}

fn progress(open: &OpenJob) -> (&'static str, String) {
    let job = format!("job {}", open.id());
    match (&open.deferred, open.build()) {
        (_, Some(_)) => ("running", job),
        (Some(deferred), None) => ("queued", deferred.message.clone()),
        (None, None) => ("queued", "for a build slot".to_owned()),
    }
}

fn describe(standing: &Standing, entry: Option<&Entry>) -> (&'static str, String) {
    let attempt = entry.and_then(|entry| entry.attempt.as_ref());
    let last_try = || match attempt.map(|attempt| (&attempt.result, &attempt.job)) {
        Some((AttemptResult::Waiting { plan, .. }, job)) => {
            format!("plan {job}: {}", changes::summary(&plan.summary))
        }
        Some((AttemptResult::Rejected { by }, _)) => format!("by {by}"),
        Some((AttemptResult::Failed(failed), _)) => {
            format!(
                "{}: {}",
                failure::verdict(failed),
                failed.errors.first().map(failure::headline).unwrap_or_default()
            )
        }
        Some((AttemptResult::Continue { .. } | AttemptResult::Previewed { .. }, _)) | None => String::new(),
    };
    match standing {
        Standing::Clean => {
            let applied = entry.and_then(|entry| entry.applied.as_ref());
            ("clean", applied.map(|applied| format!("since {}", applied.commit.short())).unwrap_or_default())
        }
        Standing::Running(job) => ("running", format!("job {job}")),
        Standing::Ready(_) => ("queued", String::new()),
        Standing::Behind(upstream) => ("behind", format!("after {upstream}")),
        Standing::Blocked(cause) => ("blocked", format!("by {cause}")),
        Standing::Waiting => ("waiting", last_try()),
        Standing::Rejected => ("rejected", last_try()),
        Standing::Failed => ("failed", last_try()),
        Standing::Interrupted => ("interrupted", last_try()),
        Standing::Refused(refusal) => ("refused", refusal.to_string()),
        Standing::Stopped => ("stopped", "by an error in the repository".to_owned()),
    }
}
