//! The fix for each failure that Weir knows.

use weir_core::failure::{Failure, Stage};
use weir_core::ids::{TargetId, Time};
use weir_core::index::Tool;
use weir_core::remedy::Remedy;
use weir_core::task::LostApply;

use crate::commands::Commands;
use crate::sheet::Step;
use crate::{clock, paste};

/// Where a failure happened.
pub struct Site<'a> {
    pub commands: &'a Commands<'a>,
    pub target: &'a TargetId,
    pub component: &'a str,
    /// `None` where it is not known.
    pub tool: Option<Tool>,
    pub lost_apply: Option<&'a LostApply>,
}

impl Site<'_> {
    /// For each of its errors, once. The imports come first, together.
    pub fn fixes(&self, failure: &Failure) -> Vec<Step> {
        let (mut imports, mut others) = (Vec::new(), Vec::new());
        for remedy in failure.errors.iter().filter_map(|error| error.remedy.as_ref()) {
            match remedy {
                Remedy::Import { address, id } => add_once(&mut imports, (address.as_str(), id.as_deref())),
                _ => add_once(&mut others, self.fix(remedy, failure.stage)),
            }
        }
        [self.import(&imports), others.concat()].concat()
    }

    pub fn fix(&self, remedy: &Remedy, stage: Stage) -> Vec<Step> {
        let component = self.component;
        let advice = match remedy {
            Remedy::Import { address, id } => return self.import(&[(address, id.as_deref())]),
            Remedy::Lock { id, who, created } => return self.lock(id, who, *created),
            Remedy::Allow { action, resource, role, denied_by } => {
                let own = if stage == Stage::Apply {
                    "the binding's apply role"
                } else {
                    "the binding's plan role"
                };
                let role = role.as_deref().map_or_else(|| own.to_owned(), holder);
                let on = resource.as_ref().map(|resource| format!(" on {resource}")).unwrap_or_default();
                match (denied_by, resource.as_deref().filter(|resource| is_whole(resource))) {
                    (Some(policy), _) => format!(
                        "{action}{on} is denied to {role} by {policy}. Change that: an allow on the role will not help."
                    ),
                    (None, None) => format!("Allow {action}{on} in a policy of {role}."),
                    (None, Some(resource)) => {
                        let advice = format!("Allow {action}{on} in a policy of {role}:");
                        return vec![Step::say(&advice), Step::Paste(paste::statement(action, resource))];
                    }
                }
            }
            Remedy::Variable { name } => format!(
                "Give the variable {name} a value: in `vars` or `var_files` of weir.toml, or if it is secret, as TF_VAR_{name} in the binding's `secrets`."
            ),
            Remedy::ToolVersion { required } => format!(
                "Set `tool_version` in weir.toml to one that {}, and that the module's `images` offers.",
                required.as_ref().map_or_else(
                    || "fits the configuration and the state".to_owned(),
                    |required| format!("fits {required}")
                )
            ),
            Remedy::LockFile { provider } => {
                let program = self.tool.unwrap_or_default().program();
                let or = if self.tool.is_none() { " (or the same with terraform)" } else { "" };
                let of = provider.as_ref().map(|provider| format!(" for {provider}")).unwrap_or_default();
                format!(
                    "Update the lock file{of}: in {component}, run `{program} init -backend=false -upgrade`, then `{program} providers lock -platform=linux_amd64 -platform=linux_arm64`{or}, and commit .terraform.lock.hcl."
                )
            }
            Remedy::Quota { service, code } => format!(
                "A quota{} is used up ({code}). Delete what is not needed, or ask for more in Service Quotas.",
                service.as_ref().map(|service| format!(" of {service}")).unwrap_or_default()
            ),
            Remedy::WrongAccount { account } => format!(
                "A provider points at account {account}. Correct the provider, or add that account to the binding's `other_accounts`."
            ),
            Remedy::Profile { name } => format!(
                "Add the profile {name} to the binding's `profiles`, or take `profile` out of the provider."
            ),
        };
        vec![Step::say(&advice)]
    }

    /// One piece of advice for all of these resources, each with its address and its id.
    fn import(&self, resources: &[(&str, Option<&str>)]) -> Vec<Step> {
        let component = self.component;
        let (mut blocks, mut unpasted, mut lacks_id) = (Vec::new(), Vec::new(), false);
        for (address, id) in resources {
            let id = id.filter(|id| is_whole(id));
            match paste::import(address, id.unwrap_or("ID")) {
                Some(block) => {
                    lacks_id |= id.is_none();
                    blocks.push(Step::Paste(block));
                }
                None => unpasted.push(*address),
            }
        }
        let mut steps = match unpasted[..] {
            [] => Vec::new(),
            [address] => vec![Step::say(&format!(
                "{address} exists already. If it is yours, add an `import` block for it to {component}."
            ))],
            _ => vec![Step::say(&format!(
                "{} exist already. For each that is yours, add an `import` block to {component}.",
                unpasted.join(", ")
            ))],
        };
        let advice = match blocks.len() {
            0 => return steps,
            1 => "It exists already. If it is yours, add this",
            _ => "They exist already. For each that is yours, add its block",
        };
        let fill = if lacks_id { ", with its id for ID" } else { "" };
        steps.push(Step::say(&format!("{advice} to a .tf file in {component}{fill}:")));
        steps.extend(blocks);
        if self.target.as_str() != component {
            steps.push(Step::say(
                "The component's other targets read the block too; `for_each` can keep it to this one.",
            ));
        }
        steps
    }

    fn lock(&self, id: &str, who: &str, created: Option<Time>) -> Vec<Step> {
        let since = created.map(|created| format!(" since {}", clock::moment(created))).unwrap_or_default();
        let whose = match (self.lost_apply, created) {
            (Some(lost), Some(created)) if lost.took_lock(created) => {
                format!("That is job {}, whose build {} has ended. Free the lock:", lost.job, lost.build)
            }
            (Some(lost), None) => {
                format!(
                    "That may be job {}, whose build {} has ended. If so, free the lock:",
                    lost.job, lost.build
                )
            }
            _ => "That is not a build of Weir's. Ask them, and only once their run has ended, free the lock:"
                .to_owned(),
        };
        vec![
            Step::say(&format!("{who} holds the state's lock{since}.")),
            Step::say(&whose),
            Step::Run(self.commands.unlock(self.target, Some(id))),
        ]
    }
}

fn add_once<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// An error names a role by the ARN of its sessions, which IAM's console does not know.
fn holder(arn: &str) -> String {
    let session = arn.split_once(":sts::").and_then(|(_, rest)| rest.split_once(":assumed-role/"));
    session.map_or_else(|| arn.to_owned(), |(account, name)| format!("the role {name} in account {account}"))
}

/// A text that was cut or masked is no use to paste.
fn is_whole(text: &str) -> bool {
    !text.ends_with("...")
        && !text.contains("(sensitive)")
        && !text.contains(weir_core::preview::excerpt::WITHHELD)
}
