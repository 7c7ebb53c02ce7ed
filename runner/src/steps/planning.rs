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
use crate::schemas::{self, Installed, Names, REATTACH, Reach, StandIn};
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
        let Some((stand_in, reach)) = self.stand_in(aws, reused).await else {
            return self.plan_alone(reused).await;
        };
        let serves_plan = reach >= Reach::Plan;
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
            stand_in: (reach == Reach::Apply).then_some(stand_in),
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

    async fn stand_in(&self, aws: Option<Installed>, reused: bool) -> Option<(StandIn<'_>, Reach)> {
        let locked = LockedProvider::all(&workspace::lock_file(&self.tool.directory));
        let provider = aws?;
        let address = provider.address.clone();
        let names = self.tool.environment.borrow().variables().into_keys();
        if names.into_iter().any(|name| takes_charge(&name))
            || self.tool.log.borrow().text().contains(DEV_OVERRIDES)
        {
            return None;
        }
        let by_providers = locked.iter().map(|each| Reach::of_provider(&each.address));
        let sources: Vec<_> = workspace::sources(&self.tool.directory).collect();
        let mut reach = by_providers.fold(Reach::of_source(&sources), Reach::min);
        let mut words: Names =
            sources.iter().flat_map(|text| schemas::words(text)).map(str::to_owned).collect();
        let wanted = async {
            words.extend(self.kept_types().await);
            words
        };
        match StandIn::start(&self.tool, provider, &Path::new(SCRATCH).join("sockets"), wanted).await {
            Ok(stand_in) => {
                // An apply cannot start again, so it is served only once its plan has been.
                // A destroy configures each provider twice, and the stand-in cannot tell when one is done with.
                if reused || matches!(self.order().task, Task::Destroy) || !stand_in.can_forward() {
                    reach = Reach::Show;
                }
                self.remark(&format!("serving {address} to {}", reach.commands()));
                Some((stand_in, reach))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_choose_providers_or_their_logs_leave_no_room_for_the_stand_in() {
        assert_eq!(["TF_INPUT", "TF_LOG_PROVIDER", REATTACH].map(takes_charge), [false, true, true]);
    }
}
