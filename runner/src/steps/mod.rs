//! One job from claim to result: init, plan, gate, apply.

mod secrecy;
mod upkeep;

use std::cell::RefCell;
use std::io::ErrorKind;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use weir_aws::SdkConfig;
use weir_core::changeset::Changeset;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::format;
use weir_core::index::Execution;
use weir_core::job::{Access, Published, Verdict};
use weir_core::keys::{self, Artifact};
use weir_core::protocol::{Assignment, Step};
use weir_plan::{Document, Secrets, ToolError};

use self::upkeep::Held;
use crate::link::Link;
use crate::process::{Exit, Finished, ToolRunner};
use crate::{arguments, workspace};

const ERRORED_STATE: &str = "errored.tfstate";

struct Job<'a> {
    config: &'a SdkConfig,
    link: &'a Link,
    assignment: Assignment,
    tool: ToolRunner,
    secrets: RefCell<Secrets>,
    /// Every value of the latest plan or state that was read.
    values: RefCell<Secrets>,
    /// Locked for a whole renewal, so that a late plan session cannot replace the apply's.
    held: Mutex<Option<Held>>,
}

pub async fn run(config: &SdkConfig, link: &Link) -> Result<(), Failure> {
    let assignment = link.claim().await?;
    let target = &assignment.order.target;
    println!(
        "weir: job {} for {:?} at {}",
        assignment.order.job,
        target.id.as_str(),
        assignment.order.commit.id
    );
    let tool = ToolRunner {
        program: target.execution.tool.program(),
        directory: workspace::source_path(&target.component),
        environment: arguments::environment(&target.execution, std::env::vars()),
        interrupt_at: Instant::now() + Duration::from_secs(assignment.interrupt_after),
        kill_at: Instant::now() + Duration::from_secs(assignment.kill_after),
        log: RefCell::default(),
        warnings: RefCell::default(),
    };
    let job = Job {
        config,
        link,
        assignment,
        tool,
        secrets: RefCell::default(),
        values: RefCell::default(),
        held: Mutex::default(),
    };
    job.renew(Some(Access::Plan)).await?;

    let result = tokio::select! {
        result = job.work() => result,
        never = job.keep_up() => match never {},
    };
    if !matches!(result, Ok(None)) && job.upload_log().await.is_err() {
        println!("weir: the end of the log could not be uploaded");
    }
    match result? {
        Some(published) => link.record(Step::Succeed(published)).await,
        None => Ok(()),
    }
}

impl Job<'_> {
    /// Returns the state's values, or `None` if the job has ended with its plan.
    async fn work(&self) -> Result<Option<Published>, Failure> {
        self.enter(Stage::Init);
        let reused = self.unpack().await?;
        self.run_tool(&arguments::init(&self.assignment, reused), &[0]).await?;

        self.enter(Stage::Plan);
        let has_changes = reused || self.run_tool(&arguments::plan(self.execution()), &[0, 2]).await? == 2;
        let mut changeset = self.changeset(has_changes).await?;
        let order = &self.assignment.order;
        // Only a plan that a person may read on the git host needs this.
        if !reused && (order.change.is_some() || (!changeset.is_empty() && order.can_wait())) {
            let mut warnings = std::mem::take(&mut changeset.warnings);
            changeset.quotable = self.keep_to_source(&changeset, &mut warnings).await?;
            changeset.warnings = warnings;
        }
        let plan = async {
            if reused || order.change.is_some() {
                return Ok(());
            }
            self.upload(Artifact::Plan, workspace::pack_plan().map_err(|error| self.link.fault(error))?).await
        };
        tokio::try_join!(
            plan,
            self.upload(Artifact::Changeset, format::encode(&changeset)),
            self.upload_log()
        )?;

        if order.change.is_some() {
            return self.link.record(Step::Preview).await.map(|()| None);
        }
        if !changeset.is_empty() {
            if self.link.gate(reused).await? != Verdict::Apply {
                println!("weir: the plan waits for approval");
                return Ok(None);
            }
            self.enter(Stage::Apply);
            self.renew(Some(Access::Apply)).await?;
            self.apply().await?;
        }
        let state = self
            .tool
            .read(&arguments::pull_state(self.execution()))
            .await
            .map_err(|error| self.link.fault(error))?;
        weir_plan::published(&state, &self.assignment.hash_key)
            .map(Some)
            .map_err(|error| self.link.fault(error))
    }

    fn enter(&self, stage: Stage) {
        println!("weir: {stage:?}");
        self.link.stage.set(stage);
    }

    fn execution(&self) -> &Execution {
        &self.assignment.order.target.execution
    }

    /// Returns whether the approved plan is reused.
    async fn unpack(&self) -> Result<bool, Failure> {
        let order = &self.assignment.order;
        let (key, version) = match &self.assignment.reuse {
            Some(plan) => (Artifact::Plan.key(&order.job.repository, &plan.job), Some(plan.version.as_str())),
            None => (keys::bundle(&order.job.repository, &order.target.bundle), None),
        };
        let archive =
            self.artifacts().await.get(&key, version).await.map_err(|error| self.link.fault(error))?;
        let archive = archive.ok_or_else(|| self.link.fault(format!("{key} is missing from the store")))?;
        let reused = version.is_some();
        let unpacked = if reused {
            workspace::unpack_plan(&archive)
        } else {
            workspace::unpack_source(&archive, order, self.assignment.stateless)
        };
        unpacked.map(|()| reused).map_err(|error| self.link.fault(format!("could not unpack {key}: {error}")))
    }

    async fn changeset(&self, has_changes: bool) -> Result<Changeset, Failure> {
        let json = self
            .tool
            .read(&arguments::show(self.execution(), Some(workspace::PLAN)))
            .await
            .map_err(|error| self.link.fault(error))?;
        let changeset = Document::read(&json).and_then(|plan| {
            self.learn(&plan);
            let masker = self.secrets.borrow().masker();
            let warnings = self.reports(&self.tool.warnings.borrow(), &masker);
            Ok(Changeset { warnings, ..plan.changeset(has_changes, &masker, &self.assignment.hash_key)? })
        });
        changeset.map_err(|error| self.link.failure(Cause::Tool, error))
    }

    async fn apply(&self) -> Result<(), Failure> {
        // One that came with the commit must not pass for this apply's.
        let errored = self.tool.directory.join(ERRORED_STATE);
        let _ = std::fs::remove_file(&errored);
        let Err(mut failure) = self.run_tool(&arguments::apply(self.execution()), &[0]).await else {
            return Ok(());
        };
        if let Ok(state) = std::fs::read(errored) {
            let kept = self.upload(Artifact::ErroredState, state).await;
            failure.cause = if kept.is_ok() { Cause::StateRecovered } else { Cause::StateLost };
        }
        Err(failure)
    }

    /// Returns the exit code, if it is one of those `expected`.
    async fn run_tool(&self, arguments: &[String], expected: &[i32]) -> Result<i32, Failure> {
        let program = self.tool.program;
        let Finished { exit, mut errors } =
            self.tool.run(arguments).await.map_err(|error| match error.kind() {
                ErrorKind::NotFound => self
                    .link
                    .failure(Cause::Refused, format!("the build image has no `{program}` on its PATH")),
                // The tool may have been in the middle of anything.
                _ => self.link.failure(Cause::Died, format!("lost hold of `{program}`: {error}")),
            })?;
        let limit = self.assignment.interrupt_after;
        let mut failure = match exit {
            Exit::Code(code) if expected.contains(&code) && errors.is_empty() => return Ok(code),
            // A crash prints no diagnostic, and saves no state.
            Exit::Code(code) if errors.is_empty() => {
                let cause = if code == 1 { Cause::Tool } else { Cause::Died };
                self.link.failure(cause, format!("`{program}` ended with status {code}; its log says why"))
            }
            Exit::Code(_) => {
                let cause =
                    if errors.iter().all(ToolError::is_download_fault) { Cause::Fault } else { Cause::Tool };
                Failure { stage: self.link.stage.get(), cause, errors: Vec::new() }
            }
            Exit::Interrupted => self
                .link
                .failure(Cause::TimedOut, format!("`{program}` was interrupted; its limit is {limit} s")),
            Exit::Killed => self.link.failure(
                Cause::Died,
                format!("`{program}` was killed: out of memory, or deaf to its interrupt"),
            ),
        };
        if !errors.is_empty() {
            if self.learn_secrets().await.is_none() {
                errors = errors.into_iter().map(ToolError::without_values).collect();
            }
            failure.errors.extend(self.reports(&errors, &self.secrets.borrow().masker()));
            if self.assignment.order.change.is_some() {
                self.keep_to_source(&Changeset::default(), &mut failure.errors).await?;
            }
        }
        Err(failure)
    }
}
