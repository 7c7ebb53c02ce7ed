//! The separate sessions that one job gets.

use futures::future::try_join_all;
use weir_aws::store::{Condition, Store};
use weir_core::job::{Access, Order};
use weir_core::policy::{Policies, TooLarge, session_name};
use weir_core::protocol::{Session, Sessions};
use weir_core::settings::Settings;

use crate::{Broker, Stop};

impl Broker {
    pub async fn sessions(
        &self,
        settings: &Settings,
        order: &Order,
        access: Access,
    ) -> Result<Sessions, Stop> {
        let policies = Policies { partition: &settings.partition };
        let binding = &order.grant.binding;
        let role = match access {
            Access::Plan => &binding.plan_role_arn,
            Access::Apply => &binding.apply_role_arn,
        };
        let provider = async {
            Ok(self.roles.assume(role, &session_name(order), binding.external_id.as_deref(), None).await?)
        };
        let reads = (order.grant.reads.iter()).map(|read| {
            self.narrowed(&settings.state_role_arn, order, policies.read(&read.name, &read.locations))
        });
        let (provider, state, artifacts, reads) = tokio::try_join!(
            provider,
            self.state_session(settings, order, access),
            self.narrowed(&settings.artifact_role_arn, order, policies.artifacts(self.store.bucket(), order)),
            try_join_all(reads),
        )?;
        Ok(Sessions { provider, state, artifacts, reads })
    }

    async fn state_session(
        &self,
        settings: &Settings,
        order: &Order,
        access: Access,
    ) -> Result<Session, Stop> {
        let policy =
            Policies { partition: &settings.partition }.state(&order.target.execution.backend, access);
        self.narrowed(&settings.state_role_arn, order, policy).await
    }

    async fn narrowed(
        &self,
        role: &str,
        order: &Order,
        policy: Result<String, TooLarge>,
    ) -> Result<Session, Stop> {
        Ok(self.roles.assume(role, &session_name(order), None, Some(policy.map_err(Stop::refused)?)).await?)
    }

    /// Returns the state's ETag, which tells later whether a saved plan is stale.
    ///
    /// A deploy's new workspace gets an empty state here. Otherwise `init` would try to write one, and a
    /// build may write nothing before its gate.
    pub async fn prepare_state(&self, settings: &Settings, order: &Order) -> Result<Option<String>, Stop> {
        let backend = &order.target.execution.backend;
        let state = backend.location();
        let may_seed = backend.is_in_workspace() && order.change.is_none();
        let session =
            self.state_session(settings, order, if may_seed { Access::Apply } else { Access::Plan }).await?;
        let bucket = Store::with_session(&self.config, &session, &state.bucket, Some(&backend.region));
        match bucket.stamp(&state.key).await? {
            None if may_seed => {
                let empty = serde_json::json!({
                    "version": 4,
                    "terraform_version": order.target.execution.tool_version,
                    "serial": 1,
                    "lineage": weir_aws::unique_id(),
                    "outputs": {},
                    "resources": [],
                });
                Ok(bucket.put_if(&state.key, empty.to_string().as_bytes(), Condition::Absent).await?)
            }
            found => Ok(found.map(|stamp| stamp.tag)),
        }
    }
}
