//! Makes the plan and turns it into JSON, where it can with a stand-in for the AWS provider.

use std::path::Path;

use weir_core::failure::Failure;
use weir_core::hash::Hash;
use weir_core::keys;
use weir_core::task::Task;
use weir_plan::LockedProvider;

use super::Job;
use crate::arguments;
use crate::process::Finished;
use crate::schemas::{self, Installed, Names, REATTACH, StandIn};
use crate::workspace::{self, PLAN, SCRATCH};

/// With changes, and without.
const PLANNED: [i32; 2] = [2, 0];
/// In `init`'s warning that the CLI configuration replaces some provider.
const DEV_OVERRIDES: &str = "development overrides are in effect";

pub(super) struct Made<'a> {
    /// `None` for a saved plan.
    pub finished: Option<Finished>,
    /// Of the file that the JSON was read from.
    pub hash: Hash,
    pub json: Vec<u8>,
    /// It is known to cover the plan, and may serve its apply.
    pub stand_in: Option<StandIn<'a>>,
    /// The provider's types in the plan, which the apply leaves for the target's later jobs.
    pub types: Names,
}

impl Job<'_> {
    /// Makes the plan unless it is `reused`, and reads it.
    pub(super) async fn make_plan(&self, reused: bool, aws: Option<Installed>) -> Result<Made<'_>, Failure> {
        let Some((stand_in, forwards)) = self.stand_in(aws).await else {
            return self.plan_alone(reused).await;
        };
        // A destroy configures each provider twice, and the stand-in cannot tell when one is done with.
        // An apply cannot start again, so it is served only once its plan has been.
        let serves_plan = forwards && !reused && !matches!(self.order().task, Task::Destroy);
        let finished = if serves_plan {
            let finished = stand_in.plan(&arguments::plan(self.order()), &self.encryption()).await;
            match finished.map_err(|error| self.lost(&error))? {
                Ok(finished) => Some(self.judge(finished, &PLANNED).await?),
                Err(reason) => return self.plan_again(&stand_in, &reason).await,
            }
        } else {
            stand_in.rest().await;
            self.run_plan(reused).await?
        };

        let hash = self.plan_hash()?;
        let shown = stand_in.show(&arguments::show(self.execution(), Some(PLAN)), &self.encryption()).await;
        let json = match shown {
            Ok(json) => json,
            Err(reason) if serves_plan => return self.plan_again(&stand_in, &reason).await,
            Err(_) => self.show_plan().await?,
        };
        Ok(Made {
            finished,
            hash,
            types: stand_in.named(&json),
            json,
            stand_in: serves_plan.then_some(stand_in),
        })
    }

    async fn plan_again(&self, stand_in: &StandIn<'_>, reason: &str) -> Result<Made<'_>, Failure> {
        self.remark(&format!("planning again with the tool's own AWS provider, as {reason}"));
        let _ = std::fs::remove_file(PLAN);
        let made = self.plan_alone(false).await?;
        Ok(Made { types: stand_in.named(&made.json), ..made })
    }

    async fn plan_alone(&self, reused: bool) -> Result<Made<'_>, Failure> {
        let (finished, hash) = (self.run_plan(reused).await?, self.plan_hash()?);
        Ok(Made { finished, hash, json: self.show_plan().await?, stand_in: None, types: Names::new() })
    }

    async fn run_plan(&self, reused: bool) -> Result<Option<Finished>, Failure> {
        if reused {
            return Ok(None);
        }
        self.run_tool(&arguments::plan(self.order()), &self.encryption(), &PLANNED).await.map(Some)
    }

    fn plan_hash(&self) -> Result<Hash, Failure> {
        workspace::plan_hash().map_err(|error| self.link.fault(error))
    }

    async fn show_plan(&self) -> Result<Vec<u8>, Failure> {
        self.show(Some(PLAN)).await.map_err(|error| self.link.fault(error))
    }

    /// Also says whether it may serve more than `show`.
    async fn stand_in(&self, aws: Option<Installed>) -> Option<(StandIn<'_>, bool)> {
        let locked = LockedProvider::all(&workspace::lock_file(&self.tool.directory));
        let provider = aws?;
        let address = provider.address.clone();
        let names = self.tool.environment.borrow().variables().into_keys();
        if names.into_iter().any(|name| takes_charge(&name))
            || self.tool.log.borrow().text().contains(DEV_OVERRIDES)
        {
            return None;
        }
        let (mut words, mut calls_functions) = (Names::new(), false);
        for text in workspace::sources(&self.tool.directory) {
            words.extend(schemas::words(&text).map(str::to_owned));
            // The tool may open a connection for each call, and closes none.
            calls_functions |= text.contains("provider::aws::");
        }
        // A program that runs the tool again would inherit the way to the stand-in.
        let runs_programs =
            words.contains("local-exec") || locked.iter().any(|each| may_run_programs(&each.address));
        let wanted = async {
            words.extend(self.kept_types().await);
            words
        };
        match StandIn::start(&self.tool, provider, &Path::new(SCRATCH).join("sockets"), wanted).await {
            Ok(stand_in) => {
                let forwards = stand_in.can_forward() && !runs_programs && !calls_functions;
                let commands = if forwards { "the tool" } else { "`show` alone" };
                self.remark(&format!("serving {address} to {commands}"));
                Some((stand_in, forwards))
            }
            Err(error) => {
                self.remark(&format!("not serving {address}: {error}"));
                None
            }
        }
    }

    /// They only say whose schemas to keep, so wrong ones cost time and nothing else.
    async fn kept_types(&self) -> Names {
        // The session cannot list the store, so a miss may come as a denial.
        let kept = self.artifacts().await.get(&keys::schemas(self.order()), None).await.ok().flatten();
        kept.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Only an apply's session may. Without them, a job that removes a type's last resource plans twice.
    pub(super) async fn keep_types(&self, types: &Names) {
        if !types.is_empty()
            && let Ok(bytes) = serde_json::to_vec(types)
            && let Err(error) = self.artifacts().await.put(&keys::schemas(self.order()), bytes).await
        {
            self.remark(&error.to_string());
        }
    }
}

/// Whether a variable chooses the providers, or asks for their logs.
fn takes_charge(name: &str) -> bool {
    [REATTACH, "TF_DATA_DIR"].contains(&name) || name.starts_with("TF_LOG")
}

fn may_run_programs(address: &str) -> bool {
    !matches!(address.split('/').collect::<Vec<_>>()[..], [_, "hashicorp", name] if name != "external")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_providers_and_variables_leave_room_for_the_stand_in() {
        let runs = |name| may_run_programs(&format!("registry.terraform.io/{name}"));
        assert_eq!(["hashicorp/random", "hashicorp/external", "acme/shell"].map(runs), [false, true, true]);
        assert_eq!(["TF_INPUT", "TF_LOG_PROVIDER", REATTACH].map(takes_charge), [false, true, true]);
    }
}
