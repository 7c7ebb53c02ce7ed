//! The commands that talk to an installation, under the caller's AWS credentials.

mod installation;
mod open;
mod orders;
mod plan;
mod show;

use anyhow::Result;
use clap::{Args, Subcommand};
use futures::future::try_join_all;
use serde_json::json;
use weir_render::status::Status;

use self::installation::Installation;
use self::orders::Decision;
use crate::output::{print, print_json};

#[derive(Debug, Args)]
pub struct Scope {
    /// The `name` that the module was deployed with
    #[arg(long, global = true, env = "WEIR_INSTALLATION", value_name = "NAME", default_value = "weir")]
    installation: String,
    /// A key of the module's `repositories`; needed only when two have the same target
    #[arg(long, global = true, env = "WEIR_REPOSITORY", value_name = "ID")]
    repository: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show where each target stands
    Status,
    /// Show a target's latest job: its changes, and its failure if it failed
    Show(JobChoice),
    /// Print what Terraform or OpenTofu printed in a target's latest job
    Logs(JobChoice),
    /// Open a run's report in a browser; by default the deploy that was last reported
    Open(open::Choice),
    /// Preview what merging a pushed branch would change
    Plan {
        #[arg(long = "ref", value_name = "BRANCH")]
        reference: String,
        /// Release the new code in this commit, which must be the branch's tip
        #[arg(long, value_name = "SHA")]
        commit: Option<String>,
    },
    /// Approve a target's waiting plan
    Approve(PlanChoice),
    /// Reject a target's waiting plan
    Reject(PlanChoice),
    /// Plan failed, interrupted, rejected or waiting targets again
    Retry {
        #[arg(required = true, value_name = "TARGET")]
        targets: Vec<String>,
    },
}

#[derive(Debug, Args)]
pub struct JobChoice {
    target: String,
    /// Take this job instead of the latest
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

#[derive(Debug, Args)]
pub struct PlanChoice {
    target: String,
    /// The plan that you have read. Without it, the plan is shown and you are asked
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
}

pub fn run(command: Command, scope: Scope, json: bool) -> Result<()> {
    let work = async {
        let installation = Installation::find(scope).await?;
        match command {
            Command::Status => status(&installation, json).await,
            Command::Show(choice) => show::show(&installation, &choice, json).await,
            Command::Logs(choice) => show::logs(&installation, &choice, json).await,
            Command::Open(choice) => open::open(&installation, &choice, json).await,
            Command::Plan { reference, commit } => plan::plan(&installation, &reference, commit, json).await,
            Command::Approve(choice) => orders::decide(&installation, Decision::Approve, choice, json).await,
            Command::Reject(choice) => orders::decide(&installation, Decision::Reject, choice, json).await,
            Command::Retry { targets } => orders::retry(&installation, &targets, json).await,
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(Box::pin(work))
}

async fn status(installation: &Installation, json: bool) -> Result<()> {
    let statuses = try_join_all(installation.repositories.iter().map(|id| installation.status(id))).await?;
    if json {
        return print_json(&json!({"repositories": statuses}));
    }
    print(&statuses.iter().map(Status::text).collect::<Vec<_>>().join("\n"))
}
