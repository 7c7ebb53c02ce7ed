//! Drives Terraform or OpenTofu through one job inside CodeBuild.
//!
//! What this prints goes to CloudWatch, so it prints only its own progress. The tool's output
//! goes to the job's log in S3.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod arguments;
mod credentials;
mod link;
mod process;
mod steps;
mod workspace;

use std::process::ExitCode;
use std::time::Duration;

use weir_core::failure::Stage;
use weir_core::job::JOB_VARIABLE;
use weir_core::protocol::Step;

use crate::link::Link;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<ExitCode> {
    let config = weir_aws::config(Duration::from_mins(2)).await;
    let installation = weir_aws::variable(weir_aws::INSTALLATION_VARIABLE)?;
    let link = Link::new(&config, &installation, weir_aws::variable(JOB_VARIABLE)?.parse()?);
    let Err(failure) = Box::pin(steps::run(&config, &link)).await else { return Ok(ExitCode::SUCCESS) };

    let failure = failure.bounded();
    println!("weir: the job failed ({:?} at {:?}); `weir show` says why", failure.cause, failure.stage);
    // Until the tool has run, a failure holds only Weir's own words.
    if failure.stage == Stage::Start {
        println!("weir: {}", failure.errors[0].summary);
    }
    if let Err(unheard) = link.record(Step::Fail(failure)).await {
        println!("weir: the failure was not recorded: {}", unheard.errors[0].summary);
    }
    Ok(ExitCode::FAILURE)
}
