//! The sentences of a comment. `quote` wraps whatever users wrote.

use weir_core::changeset::Summary;
use weir_core::preview::ask::Answer;
use weir_core::preview::proposal::CodeKind;
use weir_core::preview::rows::State;
use weir_core::preview::view::{Deployment, TargetView, Verdict, View};

use crate::{changes, failure, text};

pub type Quote = fn(&str) -> String;

pub const HELP: &str = "\
| Command | What it does |
|---|---|
| `weir plan [TARGET…] [--commit SHA]` | Plans again, and releases previews that wait for a maintainer |
| `weir retry [TARGET…]` | Runs failed previews again, or after the merge, failed deploys |
| `weir approve [TARGET…] --plan ID` | After the merge, approves the waiting plans that `ID` names |
| `weir reject [TARGET…] --plan ID` | Rejects them |

A target is an id or a component's path, with `*` as a wildcard.
";

fn targets(count: usize) -> String {
    text::counted(count, "target")
}

pub fn total(view: &View) -> Summary {
    view.targets.iter().filter_map(TargetView::summary).sum()
}

/// A mark that tells verdicts apart at a glance, and the verdict, which holds no user's text.
pub fn verdict(view: &View) -> (&'static str, String) {
    let previews =
        |test: fn(&State) -> bool| view.targets.iter().filter(|target| test(&target.preview)).count();
    let (all, total) = (view.targets.len(), total(view));
    match view.verdict {
        Verdict::Reading => ("⏳", "Reading the change".to_owned()),
        Verdict::Unreadable => ("❌", "Weir cannot read this change".to_owned()),
        Verdict::Conflict => ("❌", "This change conflicts with the deploy branch".to_owned()),
        Verdict::NothingAffected => ("✅", "No target is affected".to_owned()),
        Verdict::Planning => {
            ("⏳", format!("Planning: {} of {} done", all - previews(State::is_pending), targets(all)))
        }
        Verdict::Failed => ("❌", "The preview failed".to_owned()),
        Verdict::Held => (
            "✋",
            format!(
                "Waiting for a maintainer to release {}",
                targets(previews(|state| matches!(state, State::Held(_))))
            ),
        ),
        Verdict::Ready => {
            let unplanned = all - previews(|state| matches!(state, State::Previewed(_)));
            let rest = [(unplanned, "not previewed"), (view.removed.len(), "removed")];
            let rest = rest
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{} {what}", targets(*count)));
            let planned = (unplanned < all)
                .then(|| format!("{} in {}", changes::summary(&total), targets(all - unplanned)));
            let mark = if total.delete + total.replace + view.removed.len() > 0 { "⚠️" } else { "✅" };
            (mark, format!("Plan: {}", planned.into_iter().chain(rest).collect::<Vec<_>>().join("; ")))
        }
        Verdict::Closed => ("⚪", "Closed: nothing is previewed or deployed".to_owned()),
        Verdict::Deploying => {
            let done = view
                .targets
                .iter()
                .filter(|target| matches!(target.deploy, Some(Deployment::Applied { .. })));
            ("⏳", format!("Deploying: {} of {} done", done.count(), targets(all)))
        }
        Verdict::DeployFailed => ("❌", "The deploy failed".to_owned()),
        Verdict::DeployWaiting => {
            ("✋", format!("Waiting for approval of {}", targets(view.waiting().count())))
        }
        Verdict::Deployed => {
            let skipped = view
                .targets
                .iter()
                .filter(|target| matches!(target.deploy, Some(Deployment::NotRun(_))))
                .count();
            let rest =
                if skipped > 0 { format!("; {} did not run", targets(skipped)) } else { String::new() };
            ("✅", format!("Deployed {}{rest}", targets(all - skipped)))
        }
    }
}

pub fn preview(state: &State, quote: Quote) -> String {
    match state {
        State::Ready | State::Queued => "queued".to_owned(),
        State::Running => "planning".to_owned(),
        State::Previewed(preview) if preview.empty => "no changes".to_owned(),
        State::Previewed(preview) => changes::summary(&preview.summary),
        State::Failed(failed) => failure::verdict(failed),
        State::Deferred(upstream) => format!("planned only after {} applies", quote(upstream.as_str())),
        State::Held(_) => "waits for a maintainer".to_owned(),
        State::Skipped => "not previewed, by its settings".to_owned(),
        State::Refused(refusal) => format!("may not run: {}", quote(&refusal.to_string())),
        State::Stopped => "stopped by an error".to_owned(),
    }
}

pub fn deploy(deployment: &Deployment, quote: Quote) -> String {
    match deployment {
        Deployment::Queued => "queued".to_owned(),
        Deployment::Running => "running".to_owned(),
        Deployment::Blocked(cause) => format!("blocked by {}", quote(cause.as_str())),
        Deployment::Waiting { plan, summary, .. } => {
            format!("plan `{plan}` waits: {}", changes::summary(summary))
        }
        Deployment::Rejected(by) => format!("rejected by {}", quote(by.as_str())),
        Deployment::Failed(failed) => failure::verdict(failed),
        Deployment::Applied { approver: None } => "applied".to_owned(),
        Deployment::Applied { approver: Some(by) } => format!("applied, approved by {}", quote(by.as_str())),
        Deployment::NotRun(Some(refusal)) => format!("may not run: {}", quote(&refusal.to_string())),
        Deployment::NotRun(None) => "not run".to_owned(),
    }
}

pub fn code_kind(kind: CodeKind) -> &'static str {
    match kind {
        CodeKind::Provider => "a provider that is not allowed",
        CodeKind::ExternalProgram => "a new external program",
        CodeKind::Provisioner => "a new provisioner",
        CodeKind::RemoteModule => "a new remote module",
        CodeKind::Other => "something new that can run code",
    }
}

pub fn answer(answer: &Answer, quote: Quote) -> String {
    let refusal = match answer {
        Answer::Help => return "see the commands below".to_owned(),
        Answer::Done => return "done".to_owned(),
        Answer::Sent => return "on its way".to_owned(),
        Answer::Refused(target, refusal) => {
            return format!("refused for {}: {}", quote(target.as_str()), quote(&refusal.to_string()));
        }
        Answer::NotUnderstood => "it is not one of the commands below",
        Answer::Edited => "the comment was edited; write a new one",
        Answer::NoWriteAccess => "it takes write access to the repository",
        Answer::NotMaintainer => {
            "what waits must be released by one of the binding's approvers, and not by its author if the binding forbids that"
        }
        Answer::NewerCommit => "it must name the newest commit; read that, and paste the command given here",
        Answer::NothingMatches => "no target that it could act on matches",
        Answer::NotMerged => "nothing waits for approval before the merge",
        Answer::NotOpen => "the pull request is no longer open against the deploy branch",
        Answer::NamesNoPlan => "it must name what it decides; paste the command given here",
        Answer::NewerPlan => {
            "the plans that it names are no longer the ones that wait; read the new ones first"
        }
    };
    format!("refused: {refusal}")
}
