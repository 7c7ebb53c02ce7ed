//! Takes a promotion's job from claim to result, over as many invocations as it needs.
//!
//! What this logs goes to CloudWatch, so it holds no value. The diff goes to the job's log in S3.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod documents;
mod secrets;
mod source;
mod steps;
mod stop;
mod writer;

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use lambda_runtime::{Error, LambdaEvent, service_fn};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use weir_aws::SdkConfig;
use weir_aws::link::Link;
use weir_core::failure::{Cause, Stage};
use weir_core::job::{JobRef, LEASE_SECONDS};
use weir_core::protocol::Step;

const RENEWAL: Duration = Duration::from_secs(5);
/// Time for a write that is under way to land, before another invocation may take the job.
const LANDING: Duration = Duration::from_secs(3);
/// The end of an invocation is kept for handing the job back.
const HANDOVER: Duration = Duration::from_secs(20);
/// Of an invocation's time. With the handing back, it stays under half.
const WRITING_SHARE: f32 = 0.45;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::tracing::init_default_subscriber();
    let config = weir_aws::config(Duration::from_secs(15)).await;
    let installation = weir_aws::variable(weir_aws::INSTALLATION_VARIABLE)?;
    lambda_runtime::run(service_fn(|event| Box::pin(serve(&config, &installation, event)))).await
}

/// The conductor invokes this again for as long as the job is open and nobody holds its lease.
async fn serve(config: &SdkConfig, installation: &str, event: LambdaEvent<JobRef>) -> Result<(), Error> {
    let (job, holder) = (event.payload, weir_aws::unique_id());
    let left = event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
    let (link, started) = (Link::new(config, installation, job.clone()), Instant::now());
    if let Err(refusal) = link.lease(&holder, true).await {
        tracing::info!(%job, reason = refusal.errors[0].summary, "not leased");
        return Ok(());
    }
    let interrupted = Cell::new(false);
    // Dropping the work is as safe as a kill: the next invocation sees for itself what was written.
    let result = tokio::select! {
        biased;
        () = hold(&link, &holder, started) => {
            tracing::info!(%job, "the job has ended, or its lease has lapsed");
            return Ok(());
        }
        () = run_out(&link, started, left) => None,
        result = Box::pin(steps::run(config, &link, &interrupted)) => Some(result),
        never = listen(&link, &interrupted) => match never {},
    };
    let told = match result {
        Some(Ok(())) => Ok(()),
        None if link.stage.get() == Stage::Apply => {
            tracing::info!(%job, "handing the rest to the next invocation");
            sleep(LANDING).await;
            link.lease(&holder, false).await
        }
        None => {
            let failure =
                link.failure(Cause::TimedOut, "The parameters could not be read in the function's time");
            link.record(Step::Fail(failure)).await
        }
        Some(Err(failure)) => {
            tracing::info!(%job, cause = ?failure.cause, stage = ?failure.stage, "failed; `weir show` says why");
            link.record(Step::Fail(failure.bounded())).await
        }
    };
    if let Err(unheard) = told {
        tracing::warn!(%job, reason = unheard.errors[0].summary, "the broker was not told");
    }
    Ok(())
}

/// Writing can go on in the next invocation, so it stops well short of the timeout. Reading cannot.
async fn run_out(link: &Link, started: Instant, left: Duration) {
    sleep_until(started + left.mul_f32(WRITING_SHARE)).await;
    if link.stage.get() != Stage::Apply {
        sleep_until(started + left.saturating_sub(HANDOVER.min(left / 2))).await;
    }
}

/// Renews the lease, and returns before anyone else can have it.
async fn hold(link: &Link, holder: &str, mut asked: Instant) {
    let lasts = Duration::from_secs(LEASE_SECONDS).saturating_sub(LANDING);
    loop {
        sleep_until(asked + RENEWAL).await;
        let (lapses, now) = (asked + lasts, Instant::now());
        if !matches!(timeout_at(lapses, link.lease(holder, true)).await, Ok(Ok(()))) {
            return;
        }
        asked = now;
    }
}

async fn listen(link: &Link, interrupted: &Cell<bool>) -> std::convert::Infallible {
    loop {
        sleep(RENEWAL).await;
        if link.stage.get() == Stage::Apply && link.pulse().await {
            interrupted.set(true);
        }
    }
}
