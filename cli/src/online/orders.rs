//! `weir approve`, `weir reject` and `weir retry`.

use std::io::{IsTerminal, stdin};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use weir_aws::broker::Broker;
use weir_aws::ledgers;
use weir_core::command::Command;
use weir_core::ids::{JobId, RepositoryId};
use weir_core::protocol::{Group, Request, Response};
use weir_render::commands::Commands;
use weir_render::status::TargetStatus;
use weir_render::text;

use super::PlanChoice;
use super::installation::Installation;
use super::show::{Shown, read_job};
use crate::output::{print, print_json};

/// Long enough for the sweep to make up for a lost hint.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy)]
pub enum Decision {
    Approve,
    Reject,
}

pub async fn decide(
    installation: &Installation,
    decision: Decision,
    choice: PlanChoice,
    json: bool,
) -> Result<()> {
    let (repository, status) = installation.target(&choice.target).await?;
    let plan = match choice.plan {
        Some(plan) => plan.into(),
        None => ask(installation, decision, &repository, &status).await?,
    };
    let command = match decision {
        Decision::Approve => Command::Approve { target: status.id, plan },
        Decision::Reject => Command::Reject { target: status.id, plan },
    };
    send(installation, &repository, &command).await?;
    if json { print_json(&command) } else { print(&done(&command)) }
}

pub async fn retry(installation: &Installation, targets: &[String], json: bool) -> Result<()> {
    // Every name is checked before any is acted on.
    let mut commands = Vec::new();
    for name in targets {
        let (repository, status) = installation.target(name).await?;
        commands.push((repository, Command::Retry { target: status.id }));
    }
    for (repository, command) in &commands {
        send(installation, repository, command).await?;
        if !json {
            print(&done(command))?;
        }
    }
    if json { print_json(&commands.iter().map(|(_, command)| command).collect::<Vec<_>>()) } else { Ok(()) }
}

/// Shows the waiting plan, and returns its name if the person says yes.
async fn ask(
    installation: &Installation,
    decision: Decision,
    repository: &RepositoryId,
    status: &TargetStatus,
) -> Result<JobId> {
    let Some(plan) = status.job.as_ref().filter(|_| status.status == "waiting") else {
        bail!("{} has no waiting plan; it is {}", status.id, status.status);
    };
    let commands = Commands { settings: &installation.settings, repository };
    let (verb, scripted) = match decision {
        Decision::Approve => ("Approve", commands.approve(&status.id, plan)),
        Decision::Reject => ("Reject", commands.reject(&status.id, plan)),
    };
    ensure!(stdin().is_terminal(), "name the plan that you have read with `weir show`: {scripted}");
    let shown = Shown::read(installation, read_job(installation, repository, plan).await?).await?;
    ensure!(
        shown.has_changes_to_show(),
        "plan {plan} has expired; make it again: {}",
        commands.retry(&status.id)
    );
    eprint!("{}\n{verb} plan {plan}? [y/N] ", shown.text(installation));
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was sent");
    Ok(plan.clone())
}

/// Sends a command with proof of who the caller is, and returns its number in the group's inbox.
pub async fn post(installation: &Installation, group: &Group, command: &Command) -> Result<u64> {
    let broker = Broker::new(&installation.config, &installation.settings.name, 3);
    let request =
        Request::Command { group: group.clone(), command: command.clone(), nonce: weir_aws::unique_id() };
    match broker.call(&request).await? {
        Response::Queued(number) => Ok(number),
        Response::Refused(reason) => bail!(reason),
        _ => bail!("the broker's answer does not fit the request; use the CLI of the installation's release"),
    }
}

/// Waits before the next look, the longer the longer it has been.
pub async fn pause(since: Instant) {
    tokio::time::sleep((since.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(5))).await;
}

/// Posts a command to a repository's deploys, and waits for the conductor's answer.
async fn send(installation: &Installation, repository: &RepositoryId, command: &Command) -> Result<()> {
    let group = Group::deploys(repository);
    let (number, sent) = (post(installation, &group, command).await?, Instant::now());
    while sent.elapsed() < PATIENCE {
        pause(sent).await;
        if let Some(answer) = ledgers::head(&installation.store, &group).await?.answers.remove(&number) {
            let target = command.target().cloned().unwrap_or_default();
            return answer.map_or(Ok(()), |refusal| Err(anyhow!("{target}: {refusal}")));
        }
    }
    bail!(
        "the command is stored and still holds, but the conductor has not answered; check its log in CloudWatch"
    )
}

fn done(command: &Command) -> String {
    let sentence = match command {
        Command::Plan { .. } => "The branch will be previewed.".to_owned(),
        Command::Approve { target, plan } => {
            format!("Approved plan {plan} of {target}. `weir status` shows its apply.")
        }
        Command::Reject { target, plan } => {
            format!("Rejected plan {plan} of {target}. It stays so until a new commit or `weir retry`.")
        }
        Command::Retry { target } => format!("{target} will be planned again."),
    };
    text::line(&sentence) + "\n"
}
