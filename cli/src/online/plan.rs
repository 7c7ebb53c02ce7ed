//! `weir plan --ref`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_aws::ledgers;
use weir_aws::watches::StoredRegistry;
use weir_core::command::Command;
use weir_core::decide::{PreviewObservations, Survey};
use weir_core::exchange::Directory;
use weir_core::ids::RepositoryId;
use weir_core::keys;
use weir_core::ledger::Entries;
use weir_core::preview::ask::Answer;
use weir_core::preview::change::Change;
use weir_core::preview::registry::{Deploys, Registry};
use weir_core::preview::rows::State;
use weir_core::preview::view::{Verdict, View};
use weir_core::protocol::Group;
use weir_render::comment::words;
use weir_render::{alert, text};

use super::follow::pause;
use super::installation::Installation;
use super::orders::post;
use super::show::{Shown, read_job};
use crate::exit::Exit;
use crate::output::{print_json, print_marked, progress};

/// Long enough to fetch and index a large repository.
const PATIENCE: Duration = Duration::from_mins(10);

pub async fn plan(
    installation: &Installation,
    reference: &str,
    commit: Option<String>,
    json: bool,
) -> Result<Exit> {
    let repository = installation.only_repository()?;
    let branch = reference.strip_prefix("refs/heads/").unwrap_or(reference);
    ensure!(
        branch != installation.settings.repositories[repository].branch,
        "{branch} is the deploy branch; `weir status` shows how it stands"
    );
    let change = Change::Branch(branch.to_owned());
    let group = Group::previews(repository, change.clone());
    let number = post(installation, &group, &Command::Plan { commit }).await?;

    let sent = Instant::now();
    while ledgers::head(&installation.store, &group).await?.answered < number {
        ensure!(sent.elapsed() < PATIENCE, "the conductor has not answered; check its log in CloudWatch");
        pause(sent).await;
    }
    let neighbours = neighbours(installation, repository).await?;
    let mut said = String::new();
    let view = loop {
        let view = read_view(installation, &group, &change, &neighbours).await?;
        let view = view
            .filter(|view| view.verdict != Verdict::Closed)
            .with_context(|| format!("{repository} has no branch {branch}; push it first"))?;
        if !view.verdict.is_pending() {
            break view;
        }
        let news = words::verdict(&view).1;
        if news != said {
            progress(&news);
            said = news;
        }
        pause(sent).await;
    };
    if json {
        print_json(&view)?;
    } else {
        print_marked(&describe(installation, &group, &view).await?)?;
    }
    Ok(match view.verdict {
        Verdict::Ready | Verdict::NothingAffected => Exit::Success,
        Verdict::Held => Exit::Waiting,
        _ => Exit::Failure,
    })
}

/// The repositories that may read what the branch takes away.
async fn neighbours(installation: &Installation, id: &RepositoryId) -> Result<Vec<(RepositoryId, Entries)>> {
    let directory: Directory = installation.store.read(keys::EXCHANGE).await?.unwrap_or_default();
    let mut found = Vec::new();
    for other in directory.neighbours(id) {
        match ledgers::read(&installation.store, &Group::deploys(other)).await {
            Ok(ledger) => found.push((other.clone(), ledger.entries)),
            Err(error) => progress(&format!("Readers in {other} are left out: {error}")),
        }
    }
    Ok(found)
}

async fn read_view(
    installation: &Installation,
    group: &Group,
    change: &Change,
    neighbours: &[(RepositoryId, Entries)],
) -> Result<Option<View>> {
    let (settings, deploy_group) = (&installation.settings, Group::deploys(&group.repository));
    let ((ledger, index), (deployed, deploy_index)) =
        tokio::try_join!(installation.read(group), installation.read(&deploy_group))?;
    let repository = &settings.repositories[&group.repository];
    // Only the merge queue's view depends on other changes.
    let registry = if change.is_queued_for(&repository.branch) {
        StoredRegistry::default().read(&installation.store, &group.repository).await?
    } else {
        Registry::default()
    };
    let deploys =
        Deploys { ledger: &deployed, index: deploy_index.as_ref(), id: &group.repository, neighbours };
    let seen = PreviewObservations { change, host: None, deploys, caught_up: false, registry: &registry };
    let survey = Survey::new(settings, repository, &seen, index.as_ref());
    Ok(ledger.head.thread.as_ref().map(|thread| survey.view(&ledger, thread)))
}

async fn describe(installation: &Installation, group: &Group, view: &View) -> Result<String> {
    let mut parts = vec![format!("{}\n", words::verdict(view).1)];
    let refusal = view.replies.last().filter(|reply| reply.answer != Answer::Done);
    parts.extend(refusal.map(|reply| text::field("Request", &words::answer(&reply.answer, text::line))));
    if view.verdict == Verdict::Held {
        parts.push(text::field(
            "Next",
            &format!("An approver who has read the code can add --commit {}", view.head),
        ));
    }
    parts.extend(view.trouble.iter().map(|trouble| text::field("Error", trouble)));
    parts.extend(view.conflicts.iter().map(|path| text::field("Merge", path)));
    parts.extend(view.diagnostics.iter().map(|diagnostic| alert::diagnostic(diagnostic, None)));
    parts.extend(view.removed.iter().map(|gone| text::field("Removed", &words::removed(gone, text::line))));
    for target in &view.targets {
        let mut part =
            format!("{}: {}\n", text::line(target.id.as_str()), words::preview_of(target, text::line));
        if let State::Held(held) = &target.preview {
            part.extend(held.iter().map(|code| {
                text::field(
                    "Runs",
                    &format!("{}: {} in {}", words::code_kind(code.kind), code.name, code.file),
                )
            }));
        }
        part.extend(
            target
                .withdrawals
                .iter()
                .map(|gone| text::field("Warning", &words::withdrawal(gone, text::line))),
        );
        if let Some(job) = &target.job {
            part += &Shown::read(installation, read_job(installation, &group.repository, job).await?)
                .await?
                .text(installation);
        }
        parts.push(part);
    }
    Ok(parts.join("\n"))
}
