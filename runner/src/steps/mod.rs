//! One job from claim to result.

mod checks;
mod deploy;
mod hooks;
mod init;
mod moving;
mod notes;
mod planning;
mod repair;
mod secrecy;
mod upkeep;

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;
use weir_aws::SdkConfig;
use weir_aws::link::Link;
use weir_core::changeset::Changeset;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::index::Execution;
use weir_core::job::{Access, Notes, Order};
use weir_core::protocol::{Assignment, Step};
use weir_plan::{Secrets, ToolError};

use self::upkeep::Held;
use crate::environment::{Environment, Variables};
use crate::process::{Exit, Finished, ToolRunner};
use crate::progress::Progress;
use crate::workspace;

const ERRORED_STATE: &str = "errored.tfstate";

struct Job<'a> {
    config: &'a SdkConfig,
    link: &'a Link,
    progress: &'a Progress,
    assignment: Assignment,
    tool: ToolRunner,
    secrets: RefCell<Secrets>,
    /// Set once a plan or state could not be read, so that some secrets may not be known.
    lacks_secrets: Cell<bool>,
    /// Every value of the plans and states that were read.
    values: RefCell<Secrets>,
    /// Whether the approved plan is applied as it was saved.
    reuses: Cell<bool>,
    /// Whether Weir has the tool encrypt the plan.
    encrypts: Cell<bool>,
    /// For hooks, and only if there are any.
    plan_json: RefCell<Option<Vec<u8>>>,
    /// Hooks' summaries in it are not masked yet.
    notes: RefCell<Notes>,
    sent_notes: RefCell<Notes>,
    uploaded_lines: Mutex<Option<u64>>,
    /// Locked for a whole renewal, so that a late plan session cannot replace the apply's.
    held: Mutex<Option<Held>>,
}

pub async fn run(config: &SdkConfig, link: &Link, progress: &Progress) -> Result<(), Failure> {
    let assignment = link.claim().await?;
    let order = &assignment.order;
    progress.identify(order);
    progress.say(&format!("claimed at {}", order.commit.id));
    let access = if order.task.is_repair() { Access::Repair } else { Access::Plan };
    let tool = ToolRunner {
        program: order.target.execution.tool.program(),
        directory: workspace::source_path(&order.target.component),
        environment: RefCell::new(Environment::new(order, std::env::vars())),
        interrupt_at: Instant::now() + Duration::from_secs(assignment.interrupt_after),
        kill_at: Instant::now() + Duration::from_secs(assignment.kill_after),
        cancel: Notify::new(),
        log: RefCell::default(),
    };
    let job = Job {
        config,
        link,
        progress,
        assignment,
        tool,
        secrets: RefCell::default(),
        lacks_secrets: Cell::default(),
        values: RefCell::default(),
        reuses: Cell::default(),
        encrypts: Cell::default(),
        plan_json: RefCell::default(),
        notes: RefCell::default(),
        sent_notes: RefCell::default(),
        uploaded_lines: Mutex::default(),
        held: Mutex::default(),
    };
    workspace::prepare()
        .map_err(|error| link.fault(format!("could not prepare {}: {error}", workspace::ROOT)))?;
    job.renew(Some(access)).await?;

    tokio::select! {
        result = job.work() => result,
        never = job.keep_log() => match never {},
        never = job.keep_sessions() => match never {},
    }
}

impl Job<'_> {
    async fn work(&self) -> Result<(), Failure> {
        let result = if self.order().task.is_repair() {
            Box::pin(self.repair()).await.map(|()| Some(Step::Succeed([].into())))
        } else {
            Box::pin(self.deploy()).await
        };
        let last = match result {
            Ok(None) => return Ok(()),
            Ok(Some(last)) => Ok(last),
            Err(failure) => {
                Box::pin(self.run_failure_hooks(&failure)).await;
                Err(failure)
            }
        };
        let (log, notes) = tokio::join!(self.upload_log(), self.send_notes());
        if let Err(failure) = log.and(notes) {
            // A job that applied nothing can run again, but neither is worth an apply's result.
            if last.is_ok() && self.link.stage.get() == Stage::Plan {
                return Err(failure);
            }
            self.progress.warn("the end of the log or the job's notes could not be recorded");
        }
        self.link.record(last?).await
    }

    fn enter(&self, stage: Stage) {
        self.progress.say(&format!("{stage:?}"));
        self.link.stage.set(stage);
    }

    fn order(&self) -> &Order {
        &self.assignment.order
    }

    fn execution(&self) -> &Execution {
        &self.order().target.execution
    }

    /// A line of Weir's own in the job's log.
    fn remark(&self, text: &str) {
        self.tool.note(&format!("weir: {text}"));
    }

    /// A fault if AWS may answer otherwise next time, and else a refusal with its fix.
    fn aws_failure(&self, error: &weir_aws::Error) -> Failure {
        let mut failure =
            self.link.failure(if error.transient { Cause::Fault } else { Cause::Refused }, error);
        failure.errors[0].remedy = weir_plan::remedy(&failure.errors[0]);
        failure
    }

    async fn run_tool(
        &self,
        arguments: &[String],
        added: &Variables,
        expected: &[i32],
    ) -> Result<Finished, Failure> {
        let finished = self.tool.run(arguments, added, self.tool.interrupt_at).await;
        self.judge(finished.map_err(|error| self.lost(&error))?, expected).await
    }

    fn lost(&self, error: &io::Error) -> Failure {
        let program = self.tool.program;
        match error.kind() {
            ErrorKind::NotFound => {
                self.link.failure(Cause::Refused, format!("the build image has no `{program}` on its PATH"))
            }
            ErrorKind::ArgumentListTooLong => self.link.failure(
                Cause::Refused,
                format!(
                    "`{program}` could not start: Linux takes 128 KiB for one variable, and about 2 MiB for all. \
                     Move large `vars` to a file in `var_files`, or give `parameter_env` a narrower path"
                ),
            ),
            // The tool may have been in the middle of anything.
            _ => self.link.failure(Cause::Died, format!("lost hold of `{program}`: {error}")),
        }
    }

    /// Passes a run that has no errors and one of the `expected` exit codes.
    async fn judge(&self, finished: Finished, expected: &[i32]) -> Result<Finished, Failure> {
        let (program, limit) = (self.tool.program, self.assignment.interrupt_after);
        let mut failure = match (finished.exit, finished.errors.is_empty()) {
            (Exit::Code(code), true) if expected.contains(&code) => return Ok(finished),
            // A crash prints no diagnostic, and saves no state.
            (Exit::Code(code), true) => {
                let cause = if code == 1 { Cause::Tool } else { Cause::Died };
                self.link.failure(cause, format!("`{program}` ended with status {code}; its log says why"))
            }
            (Exit::Code(_), false) => {
                let is_fault = finished.errors.iter().all(ToolError::is_download_fault);
                let cause = if is_fault { Cause::Fault } else { Cause::Tool };
                Failure { stage: self.link.stage.get(), cause, errors: Vec::new() }
            }
            (Exit::Interrupted, _) => self
                .link
                .failure(Cause::TimedOut, format!("`{program}` was interrupted; its limit is {limit} s")),
            (Exit::Cancelled, _) => {
                self.link.failure(Cause::Cancelled, format!("`{program}` was interrupted on request"))
            }
            (Exit::Killed, _) => self.link.failure(
                Cause::Died,
                format!("`{program}` was killed: out of memory, or deaf to its interrupt"),
            ),
        };
        let mut errors = finished.errors;
        if !errors.is_empty() {
            self.learn_secrets().await;
            if self.lacks_secrets.get() {
                errors = errors.into_iter().map(ToolError::without_values).collect();
            }
            let mut reports = self.reports(&errors, &self.secrets.borrow().masker());
            self.notes.borrow_mut().reads.extend(reports.iter().filter_map(weir_plan::missing_parameter));
            // Only the first few are kept.
            reports.sort_by_key(|report| report.remedy.is_none());
            failure.errors.extend(reports);
            if self.order().change.is_some() {
                self.keep_to_source(&Changeset::default(), &mut failure.errors).await?;
            }
        }
        Err(failure)
    }
}
