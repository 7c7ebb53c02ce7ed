//! The runner's calls to the broker.

use std::cell::Cell;

use weir_aws::SdkConfig;
use weir_aws::broker::Broker;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::job::{Access, JobRef, Verdict};
use weir_core::protocol::{Assignment, Request, Response, Sessions, Step};

/// About a minute in all, because an apply's result is worth waiting to deliver.
const ATTEMPTS: u32 = 9;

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
        match self.call(Step::Claim).await? {
            Response::Assignment(assignment) => Ok(*assignment),
            _ => Err(self.misunderstood()),
        }
    }

    pub async fn sessions(&self, access: Access) -> Result<Sessions, Failure> {
        match self.call(Step::Credentials(access)).await? {
            Response::Sessions(sessions) => Ok(*sessions),
            _ => Err(self.misunderstood()),
        }
    }

    pub async fn gate(&self, reused: bool) -> Result<Verdict, Failure> {
        match self.call(Step::Gate { reused }).await? {
            Response::Verdict(verdict) => Ok(verdict),
            _ => Err(self.misunderstood()),
        }
    }

    pub async fn record(&self, step: Step) -> Result<(), Failure> {
        self.call(step).await.map(drop)
    }

    async fn call(&self, step: Step) -> Result<Response, Failure> {
        match self.broker.call(&Request::Job { job: self.job.clone(), step }).await {
            Ok(Response::Refused(reason)) => {
                println!("weir: the broker refused: {reason}");
                Err(self.failure(Cause::Refused, reason))
            }
            Ok(response) => Ok(response),
            Err(error) => Err(self.fault(error)),
        }
    }

    fn misunderstood(&self) -> Failure {
        self.fault("the broker's answer does not fit the request")
    }
}
