//! The ways in which jobs would assume each bound role.

use std::collections::BTreeMap;

use crate::ids::RepositoryId;
use crate::index::Account;
use crate::policy::roles::{Assumption, beside, tags};
use crate::settings::{AccountSet, Binding, Settings};

/// Stands for the target and the author, in the session's name and tags.
const NAME: &str = "weir-doctor";
/// The doctor's sessions are thrown away, and could do nothing if they were not.
const NOTHING: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"*","Resource":"*"}]}"#;

/// By role, for the wanted ones, in every account of the bindings' sets.
pub fn trials(settings: &Settings, is_wanted: impl Fn(&str) -> bool) -> BTreeMap<String, Vec<Assumption>> {
    let mut trials = BTreeMap::<_, Vec<_>>::new();
    for (id, repository) in &settings.repositories {
        let bindings =
            repository.bindings.iter().flat_map(|binding| in_each_account(settings, binding, &is_wanted));
        for trial in bindings.flat_map(|binding| of_binding(id, &binding)).filter(|it| is_wanted(&it.role)) {
            let known = trials.entry(trial.role.clone()).or_default();
            if !known.contains(&trial) {
                known.push(trial);
            }
        }
    }
    trials
}

/// Leaves out the accounts that have no wanted role.
fn in_each_account(settings: &Settings, binding: &Binding, is_wanted: impl Fn(&str) -> bool) -> Vec<Binding> {
    if binding.account_sets.is_empty() {
        return vec![binding.clone()];
    }
    let sets = binding.account_sets.iter().filter_map(|name| settings.account_sets.get(name));
    let ids =
        sets.flat_map(AccountSet::members).filter(|id| binding.roles_in(id).any(|role| is_wanted(&role)));
    ids.map(|id| binding.in_account(Some(&Account { id, ..Account::default() }))).collect()
}

fn of_binding(repository: &RepositoryId, binding: &Binding) -> Vec<Assumption> {
    let bound = |role: &String| Assumption {
        role: role.clone(),
        name: binding.session_name.clone().unwrap_or_else(|| NAME.to_owned()),
        external_id: binding.external_id.clone(),
        policy: Some(NOTHING.to_owned()),
        ..Assumption::default()
    };
    let own = ([&binding.plan_role_arn, &binding.apply_role_arn], &None);
    let profiles =
        binding.profiles.values().map(|it| ([&it.plan_role_arn, &it.apply_role_arn], &it.external_id));
    let mut trials: Vec<_> = binding.state_role_arn.iter().map(bound).collect();
    for (roles, external_id) in profiles.chain([own]) {
        // An observer's apply role need not exist yet.
        trials.extend(roles.into_iter().take(if binding.observe { 1 } else { 2 }).map(|role| Assumption {
            external_id: external_id.clone().or_else(|| binding.external_id.clone()),
            boundary: binding.permissions_boundary_arn.as_ref().map(|arn| beside(arn, role)),
            tags: if binding.session_tags { tags(repository, NAME, NAME) } else { Vec::new() },
            ..bound(role)
        }));
    }
    trials
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Profile, Repository};

    #[test]
    fn every_role_that_a_job_could_take_is_tried_once_as_it_would_be() {
        let dns = Profile {
            plan_role_arn: "dns".into(),
            apply_role_arn: "dns".into(),
            external_id: Some("d".into()),
        };
        let members = Binding {
            account_sets: vec!["members".into()],
            plan_role_arn: "plan-{account}".into(),
            apply_role_arn: "apply-{account}".into(),
            state_role_arn: Some("states".into()),
            external_id: Some("id-{account}".into()),
            session_tags: true,
            observe: true,
            ..Binding::default()
        };
        let own = Binding {
            plan_role_arn: "plan".into(),
            apply_role_arn: "apply".into(),
            profiles: [("dns".into(), dns)].into(),
            ..Binding::default()
        };
        let set = AccountSet { accounts: vec!["1".into(), "2".into()], ..AccountSet::default() };
        let settings = Settings {
            account_sets: [("members".into(), set)].into(),
            repositories: [(
                "r".into(),
                Repository { bindings: vec![members, own], ..Repository::default() },
            )]
            .into(),
            ..Settings::default()
        };
        let all = trials(&settings, |_| true);
        let tried =
            all.values().flatten().map(|it| (it.role.as_str(), it.external_id.as_deref(), it.tags.len()));
        assert_eq!(
            tried.collect::<Vec<_>>(),
            [
                ("apply", None, 0),
                ("dns", Some("d"), 0),
                ("plan", None, 0),
                ("plan-1", Some("id-1"), 3),
                ("plan-2", Some("id-2"), 3),
                ("states", Some("id-1"), 0),
                ("states", Some("id-2"), 0),
            ]
        );
        for (role, alone) in &all {
            assert!(trials(&settings, |wanted| wanted == role).iter().eq([(role, alone)]), "{role}");
        }
    }
}
