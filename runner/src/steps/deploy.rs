//! Init, plan, gate and apply, with the hooks between them.

use std::time::Duration;

use tokio::time::{sleep, timeout_at};
use weir_core::changeset::Changeset;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::format;
use weir_core::hash::Hash;
use weir_core::hook::Point;
use weir_core::index::Tool;
use weir_core::job::{Access, Verdict};
use weir_core::keys::Artifact;
use weir_core::protocol::Step;
use weir_core::settings::ApprovalMode;
use weir_core::task::Task;
use weir_plan::{Document, LockedProvider, StateFile};

use super::planning::Made;
use super::{ERRORED_STATE, Job};
use crate::environment::{Variables, variables};
use crate::process::Exit;
use crate::schemas::{Installed, Names, StandIn};
use crate::{arguments, overrides, workspace};

pub(super) const ENCRYPTION: &str = "TF_ENCRYPTION";
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How much of the time between the tool's kill and the build's end goes to keeping a state.
const LAST_TRY: Duration = Duration::from_secs(30);

struct Plan<'a> {
    document: Document,
    changeset: Changeset,
    /// Of the file that both were read from.
    hash: Hash,
    stand_in: Option<StandIn<'a>>,
    types: Names,
}

impl Job<'_> {
    /// Returns the step that ends the job, or `None` if it has ended with its plan.
    pub(super) async fn deploy(&self) -> Result<Option<Step>, Failure> {
        self.enter(Stage::Init);
        self.unpack().await?;
        let (order, reused) = (self.order(), self.reuses.get());
        self.read_parameters().await?;
        self.run_hooks(Point::BeforeInit).await?;
        self.init().await?;
        let aws = Installed::find(&self.tool.directory, LockedProvider::is_implied_aws);
        self.run_hooks(Point::AfterInit).await?;

        self.enter(Stage::Plan);
        let plan = self.plan(reused, aws).await?;
        let has_changes = !plan.changeset.is_empty();
        // Before the hooks, so that nothing of theirs travels with it.
        if !reused && !order.only_plans() {
            let packed = workspace::pack_plan().map_err(|error| self.link.fault(error))?;
            tokio::try_join!(
                self.upload(Artifact::Plan, packed),
                self.upload(Artifact::Changeset, format::encode(&plan.changeset))
            )?;
        } else {
            self.upload(Artifact::Changeset, format::encode(&plan.changeset)).await?;
        }
        self.run_hooks(Point::AfterPlan).await?;

        if order.change.is_some() || (order.only_plans() && has_changes) {
            return Ok(Some(Step::Preview));
        }
        if has_changes {
            if !self.pass_gate(&plan, reused).await? {
                self.progress.say("the plan waits for approval");
                return Ok(None);
            }
            self.enter(Stage::Apply);
            self.renew(Some(Access::Apply)).await?;
            tokio::join!(self.apply(&plan), self.keep_types(&plan.types)).0?;
            self.run_hooks(Point::AfterApply).await?;
        }
        let state = self.pull_state(&Variables::new()).await?;
        let state = StateFile::read(&state).map_err(|error| self.link.fault(error))?;
        let mut notes = self.notes.borrow_mut();
        (notes.homes, notes.types) = (state.homes(), state.types(&self.secrets.borrow().masker()));
        Ok(Some(Step::Succeed(state.published(&self.assignment.hash_key))))
    }

    /// Makes the plan, or reads the approved one.
    async fn plan(&self, reused: bool, aws: Option<Installed>) -> Result<Plan<'_>, Failure> {
        let order = self.order();
        if !reused {
            self.run_hooks(Point::BeforePlan).await?;
            self.guard_providers()?;
        }
        self.encrypts.set(self.execution().tool == Tool::OpenTofu && !order.only_plans());
        let Made { finished, hash, json, stand_in, types } = Box::pin(self.make_plan(reused, aws)).await?;
        let (has_changes, warnings) = finished
            .map_or((true, Vec::new()), |finished| (finished.exit == Exit::Code(2), finished.warnings));

        let document = Document::read(&json).map_err(|error| self.link.failure(Cause::Tool, error))?;
        self.plan_json.replace(self.has_hooks().then_some(json));
        self.learn(&document);
        self.check(&document)?;
        let masker = self.secrets.borrow().masker();
        let changeset = document.changeset(has_changes, &masker, &self.assignment.hash_key);
        let mut changeset = changeset.map_err(|error| self.link.failure(Cause::Tool, error))?;
        let mut warnings = self.reports(&warnings, &masker);
        // Only a plan that a person may read on the git host needs this.
        let may_be_shown = !changeset.is_empty() && (order.only_plans() || order.can_wait());
        if !reused && (order.change.is_some() || may_be_shown) {
            changeset.quotable = self.keep_to_source(&changeset, &mut warnings).await?;
        }
        Ok(Plan { document, changeset: Changeset { warnings, ..changeset }, hash, stand_in, types })
    }

    pub(super) fn guard_providers(&self) -> Result<(), Failure> {
        let Some(accounts) = self.order().grant.binding.accounts() else { return Ok(()) };
        overrides::providers(&self.tool.directory, self.execution().tool, &accounts)
            .map_err(|error| self.link.fault(format!("could not write the providers' override: {error}")))
    }

    /// For the commands that write or read the plan. Deriving the key would slow the others down.
    pub(super) fn encryption(&self) -> Variables {
        if !self.encrypts.get() {
            return Variables::new();
        }
        let own = self.tool.environment.borrow().variables().remove(ENCRYPTION).unwrap_or_default();
        let root = workspace::module(&self.tool.directory, Tool::OpenTofu);
        let settings = weir_plan::plan_encryption(&root, &own, &self.assignment.plan_key.0);
        variables(settings.as_deref().map(|settings| (ENCRYPTION, settings)))
    }

    /// Refuses a plan that the tool would apply.
    fn check(&self, plan: &Document) -> Result<(), Failure> {
        let order = self.order();
        if let Some(error) =
            order.grant.binding.accounts().and_then(|accounts| plan.stray_provider(&accounts))
        {
            return Err(Failure { stage: Stage::Plan, cause: Cause::Refused, errors: vec![error] });
        }
        // The tools ignore an address that matches nothing.
        if let Task::Replace { addresses } = &order.task
            && let Some(address) = addresses.iter().find(|address| !plan.makes(address))
        {
            let message = format!(
                "there is no {address} to replace; give an instance's whole address, as a plan spells it"
            );
            return Err(self.link.failure(Cause::Refused, message));
        }
        Ok(())
    }

    /// All that can stop an apply comes before the gate, because passing it leaves the target dirty.
    async fn pass_gate(&self, plan: &Plan<'_>, reused: bool) -> Result<bool, Failure> {
        let order = self.order();
        let must_wait = order.approval.is_none()
            && (order.grant.approval == ApprovalMode::Manual || order.caution.is_some());
        if !must_wait {
            self.run_hooks(Point::BeforeApply).await?;
        }
        self.check_unchanged(plan)?;
        tokio::try_join!(self.upload_log(), self.send_notes())?;
        Ok(self.link.gate(reused).await? == Verdict::Apply)
    }

    fn check_unchanged(&self, plan: &Plan) -> Result<(), Failure> {
        if !self.has_hooks() || workspace::plan_hash().is_ok_and(|hash| hash == plan.hash) {
            return Ok(());
        }
        Err(self
            .link
            .failure(Cause::Hook, "The plan file changed after Weir had read it; a hook must leave it alone"))
    }

    async fn apply(&self, plan: &Plan<'_>) -> Result<(), Failure> {
        // One that came with the commit must not pass for this apply's.
        let errored = self.tool.directory.join(ERRORED_STATE);
        let _ = std::fs::remove_file(&errored);
        self.check_unchanged(plan)?;
        let (arguments, encryption) = (arguments::apply(self.execution()), self.encryption());
        let apply = async {
            let Some(stand_in) = &plan.stand_in else {
                return self.run_tool(&arguments, &encryption, &[0]).await;
            };
            let finished = stand_in.apply(&arguments, &encryption).await;
            self.judge(finished.map_err(|error| self.lost(&error))?, &[0]).await
        };
        let result = tokio::select! {
            result = Box::pin(apply) => result,
            never = self.keep_pulse() => match never {},
        };
        let Err(mut failure) = result else { return Ok(()) };
        if let Ok(state) = std::fs::read(errored) {
            let kept = timeout_at(self.tool.kill_at + LAST_TRY, self.keep_errored(&state)).await;
            failure.cause = if kept.is_ok() { Cause::StateRecovered } else { Cause::StateLost };
        }
        let binding = &self.order().grant.binding;
        if binding.accounts().is_some_and(|accounts| accounts.len() == 1) {
            let masker = self.secrets.borrow().masker();
            for error in &mut failure.errors {
                plan.document.complete_import(error, &binding.apply_role_arn, &masker);
            }
        }
        Err(failure)
    }

    /// This is the only copy, and what stopped the tool's upload may well stop this one for a while.
    /// Even a denial is tried again, since a person may mend it.
    async fn keep_errored(&self, state: &[u8]) {
        let mut pause = Duration::from_secs(1);
        while let Err(failure) = self.upload(Artifact::ErroredState, state.to_vec()).await {
            let message = format!("{ERRORED_STATE} is not kept yet: {}", failure.errors[0].summary);
            self.remark(&message);
            self.progress.warn(&message);
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub(super) async fn pull_state(&self, added: &Variables) -> Result<Vec<u8>, Failure> {
        self.tool
            .read(&arguments::pull_state(self.execution()), added)
            .await
            .map_err(|error| self.link.fault(error))
    }
}
