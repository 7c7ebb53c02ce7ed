//! One job's calls to the broker, from the runner or the parameters function.

use std::cell::Cell;
use std::time::{Duration, Instant};

use aws_config::SdkConfig;
use weir_core::build::STANDBY_PATIENCE_SECONDS;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::job::{Access, JobRef, Notes, Verdict};
use weir_core::protocol::{Assignment, Request, Response, Session, Sessions, Step};

use crate::broker::Broker;

/// About a minute in all, because an apply's result is worth waiting to deliver.
const ATTEMPTS: u32 = 9;
const STANDBY_PAUSE: Duration = Duration::from_secs(1);

pub struct Link {
    broker: Broker,
    job: JobRef,
    /// How far the job has got, for the failures that are made here.
    pub stage: Cell<Stage>,
}

impl Link {
    pub fn new(config: &SdkConfig, installation: &str, job: JobRef) -> Self {
        Self { broker: Broker::new(config, installation, ATTEMPTS), job, stage: Cell::new(Stage::Start) }
    }

    pub fn failure(&self, cause: Cause, message: impl std::fmt::Display) -> Failure {
        Failure::new(self.stage.get(), cause, format!("{message:#}"))
    }

    /// A failure that another build might not meet.
    pub fn fault(&self, message: impl std::fmt::Display) -> Failure {
        self.failure(Cause::Fault, message)
    }

    pub async fn claim(&self) -> Result<Assignment, Failure> {
        let until = Instant::now() + Duration::from_secs(STANDBY_PATIENCE_SECONDS);
        loop {
            match self.call(Step::Claim).await? {
                Response::Assignment(assignment) => return Ok(*assignment),
                Response::NotYet if Instant::now() < until => tokio::time::sleep(STANDBY_PAUSE).await,
                Response::NotYet => return Err(self.fault("this build stood by for a job that never came")),
                _ => return Err(self.misunderstood()),
            }
        }
    }

    pub async fn sessions(&self, access: Access) -> Result<Sessions, Failure> {
        match self.call(Step::Credentials(access)).await? {
            Response::Sessions(sessions) => Ok(*sessions),
            _ => Err(self.misunderstood()),
        }
    }

    /// A promotion's one session.
    pub async fn session(&self, access: Access) -> Result<Session, Failure> {
        match self.call(Step::Credentials(access)).await? {
            Response::Session(session) => Ok(session),
            _ => Err(self.misunderstood()),
        }
    }

    pub async fn gate(&self, reused: bool) -> Result<Verdict, Failure> {
        match self.call(Step::Gate { reused }).await? {
            Response::Verdict(verdict) => Ok(verdict),
            _ => Err(self.misunderstood()),
        }
    }

    pub async fn note(&self, notes: Notes) -> Result<(), Failure> {
        self.record(Step::Note(Box::new(notes))).await
    }

    /// Whether someone wants the apply interrupted. A broker that does not answer must not stop one.
    pub async fn pulse(&self) -> bool {
        matches!(self.call(Step::Pulse).await, Ok(Response::Interrupt))
    }

    /// It may be tried for a minute, so count the lease from before the call.
    pub async fn lease(&self, holder: &str, keep: bool) -> Result<(), Failure> {
        self.record(Step::Lease { holder: holder.to_owned(), keep }).await
    }

    pub async fn record(&self, step: Step) -> Result<(), Failure> {
        self.call(step).await.map(drop)
    }

    async fn call(&self, step: Step) -> Result<Response, Failure> {
        match self.broker.call(&Request::Job { job: self.job.clone(), step }).await {
            Ok(Response::Refused(reason)) => Err(self.failure(Cause::Refused, reason)),
            Ok(Response::RoleDenied(reason)) => Err(self.failure(Cause::RoleDenied, reason)),
            Ok(response) => Ok(response),
            Err(error) => Err(self.fault(error)),
        }
    }

    fn misunderstood(&self) -> Failure {
        self.fault("the broker's answer does not fit the request")
    }
}
