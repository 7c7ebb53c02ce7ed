//! Assumes each role as a job would, and then in ways that it should refuse.

use weir_core::doctor::Finding;
use weir_core::doctor::roles::trials;
use weir_core::policy::roles::Assumption;
use weir_core::settings::Settings;

use super::{Deadline, Examined, all};
use crate::Broker;

impl Broker {
    pub(super) async fn try_roles(
        &self,
        settings: Settings,
        names: &[String],
        deadline: Deadline,
    ) -> Vec<Finding> {
        let settings = match self.store.add_accounts(settings).await {
            Ok(settings) => settings,
            Err(error) => return vec![Finding::unchecked(error)],
        };
        let broker =
            format!("arn:{}:iam::{}:role/{}-broker", settings.partition, settings.account, settings.name);
        let trials = trials(&settings, |role| names.iter().any(|name| name == role));
        let wanted = trials.values().flatten();
        all(wanted.map(|trial| deadline.on(&trial.role, self.try_role(trial, &broker))).collect()).await
    }

    async fn try_role(&self, trial: &Assumption, broker: &str) -> Examined {
        let (role, broker, mut trial) = (trial.role.clone(), broker.to_owned(), trial.clone());
        let mut findings = Vec::new();
        match self.admits(&trial).await {
            Ok(true) => {}
            Err(error) if error.transient => return Err(error),
            Err(error) => return Ok(vec![Finding::RoleUnusable { role, reason: error.to_string() }]),
            Ok(false) => {
                let had_tags = !std::mem::take(&mut trial.tags).is_empty();
                if !had_tags || !self.admits(&trial).await? {
                    let sends_external_id = trial.external_id.is_some();
                    return Ok(vec![Finding::RoleRefuses { role, broker, sends_external_id }]);
                }
                findings.push(Finding::RoleRefusesTags { role: role.clone(), broker });
            }
        }
        let Some(right) = trial.external_id.take() else { return Ok(findings) };
        if self.admits(&trial).await? {
            findings.push(Finding::RoleNeedsNoExternalId { role });
        } else if self.admits(&Assumption { external_id: Some(format!("{right}-wrong")), ..trial }).await? {
            findings.push(Finding::RoleTakesWrongExternalId { role });
        }
        Ok(findings)
    }

    async fn admits(&self, trial: &Assumption) -> Result<bool, weir_aws::Error> {
        match self.roles.assume(trial).await {
            Err(error) if error.role_denied => Ok(false),
            result => result.map(|_| true),
        }
    }
}
