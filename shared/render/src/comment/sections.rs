//! The parts of a comment that grow with a change. Each keeps within the bytes that it is given.

use std::collections::HashMap;
use std::fmt::Write;

use weir_core::changeset::Action;
use weir_core::failure::{ErrorReport, shorten};
use weir_core::ids::CommitId;
use weir_core::index::Severity;
use weir_core::job::WaitReason;
use weir_core::preview::excerpt::Shown;
use weir_core::preview::rows::State;
use weir_core::preview::view::{Deployment, TargetView};

use super::markdown::{block, code, entities, fit, row};
use super::{Page, words};
use crate::{changes, links};

/// A larger graph is a tangle at a comment's width.
const MAX_GRAPH_TARGETS: usize = 25;
const MAX_MESSAGE_BYTES: usize = 700;
/// A diff gets at least this much room, so that a few are readable rather than all cut short.
const MIN_DIFF_BYTES: usize = 1500;

/// An error or a warning.
pub struct Finding<'a> {
    pub is_warning: bool,
    pub subject: Vec<&'a str>,
    pub place: Option<(&'a str, Option<u32>)>,
    pub commit: &'a CommitId,
    pub message: String,
}

fn titled(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n**{title}**\n\n{body}") }
}

impl Page<'_> {
    pub(super) fn destroys(&self, bytes: usize) -> String {
        let changes = self.view.targets.iter().flat_map(|target| {
            target.excerpt.iter().flat_map(|excerpt| &excerpt.changes).map(move |change| (target, change))
        });
        let describe = |(target, change): (&TargetView, &Shown)| {
            let causes: Vec<_> = change.forced_by.iter().map(|path| code(path)).collect();
            let cause =
                if causes.is_empty() { String::new() } else { format!(", forced by {}", causes.join(", ")) };
            format!(
                "- {} {} in {}{cause}\n",
                changes::verb(change.action),
                code(&change.address),
                code(target.id.as_str())
            )
        };
        let lines: Vec<_> = changes.filter(|(_, change)| change.action.destroys()).map(describe).collect();
        let total = words::total(self.view);
        let missing = (total.delete + total.replace).saturating_sub(lines.len());
        titled("Destroys and replacements", &fit(lines, missing, bytes))
    }

    /// What a person has to decide or mend before anything goes on.
    pub(super) fn holds(&self, bytes: usize) -> String {
        let view = self.view;
        let mut lines: Vec<_> = view.trouble.iter().map(|trouble| block("text", &message(trouble))).collect();
        lines.extend(view.conflicts.iter().map(|path| match path.as_str() {
            "." => "- The two have no commit in common.\n".to_owned(),
            path => format!("- {} does not merge.\n", code(path)),
        }));
        if view
            .targets
            .iter()
            .any(|target| target.deploy.is_none() && matches!(target.preview, State::Held(_)))
            && view.is_untrusted
        {
            lines.push("- This comes from a fork, or from someone without write access. A plan runs its author's code.\n".to_owned());
        }
        for target in &view.targets {
            let id = code(target.id.as_str());
            match (&target.deploy, &target.preview) {
                (None, State::Held(held)) => lines.extend(held.iter().map(|found| {
                    let place = self.place(&view.head, &found.file, found.line);
                    format!(
                        "- {id} would run {}: {} at {place}\n",
                        words::code_kind(found.kind),
                        code(&found.name)
                    )
                })),
                (Some(Deployment::Waiting { reason, .. }), _) => lines.push(waiting(&id, reason)),
                _ => {}
            }
        }
        lines.extend(view.removed.iter().map(|id| {
            format!("- {} is removed. Its resources and state stay as they are.\n", code(id.as_str()))
        }));
        titled("Needs attention", &fit(lines, 0, bytes))
    }

    /// Errors first.
    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        let view = self.view;
        let mut findings = Vec::new();
        findings.extend(view.diagnostics.iter().map(|diagnostic| Finding {
            is_warning: diagnostic.severity != Severity::Error,
            subject: Vec::new(),
            place: diagnostic.file.as_deref().map(|file| (file, diagnostic.line)),
            commit: &view.head,
            message: message(&format!(
                "{}\n{}",
                diagnostic.message,
                diagnostic.hint.as_deref().unwrap_or_default()
            )),
        }));
        for target in &view.targets {
            let errors: &[ErrorReport] = match (&target.deploy, &target.preview) {
                (Some(Deployment::Failed(failure)), _) | (None, State::Failed(failure)) => &failure.errors,
                _ => &[],
            };
            let warnings =
                target.excerpt.iter().flat_map(|excerpt| &excerpt.warnings).map(|warning| (true, warning));
            findings.extend(errors.iter().map(|error| (false, error)).chain(warnings).map(
                |(is_warning, error)| {
                    Finding {
                        is_warning,
                        subject: [target.id.as_str()].into_iter().chain(error.address.as_deref()).collect(),
                        place: error
                            .location
                            .as_ref()
                            .filter(|at| at.in_repository)
                            .map(|at| (at.file.as_str(), Some(at.line))),
                        commit: target.commit.as_ref().unwrap_or(&view.head),
                        message: message(&format!("{}\n{}", error.summary, error.detail)),
                    }
                },
            ));
        }
        findings.sort_by_key(|finding| finding.is_warning);
        findings
    }

    pub(super) fn problems(&self, warnings: bool, bytes: usize) -> String {
        let describe = |finding: Finding| {
            let place = finding.place.map(|(file, line)| self.place(finding.commit, file, line));
            let heading: Vec<_> = finding.subject.iter().map(|part| code(part)).chain(place).collect();
            format!("{}\n\n{}\n", heading.join(" · "), block("text", &finding.message))
        };
        let chosen = self.findings().into_iter().filter(|finding| finding.is_warning == warnings);
        titled(if warnings { "Warnings" } else { "Errors" }, &fit(chosen.map(describe), 0, bytes))
    }

    fn place(&self, commit: &CommitId, file: &str, line: Option<u32>) -> String {
        let text = code(&line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")));
        links::source(self.settings, self.repository, commit, file, line)
            .map_or_else(|| text.clone(), |link| format!("[{text}]({link})"))
    }

    pub(super) fn table(&self, bytes: usize) -> String {
        let Some(first) = self.view.targets.first() else { return String::new() };
        let titles: &[&str] = if first.deploy.is_some() {
            &["Target", "Preview", "Deploy"]
        } else {
            &["Target", "Preview", "Why"]
        };
        let describe = |target: &TargetView| {
            let preview = match (&target.deploy, &target.preview) {
                (Some(_), state) if !matches!(state, State::Previewed(_)) => "none".to_owned(),
                (_, state) => words::preview(state, code),
            };
            let last =
                target.deploy.as_ref().map_or_else(|| why(target), |deploy| words::deploy(deploy, code));
            row(&[code(target.id.as_str()), preview, last])
        };
        // When not all fit, those with nothing to say are the ones to lose.
        let mut targets: Vec<_> = self.view.targets.iter().collect();
        targets.sort_by_key(|target| {
            target.deploy.is_none() && matches!(&target.preview, State::Previewed(preview) if preview.empty)
        });
        format!(
            "\n| {} |\n|---|---|---|\n{}",
            titles.join(" | "),
            fit(targets.into_iter().map(describe), 0, bytes)
        )
    }

    /// Only GitHub draws these.
    pub(super) fn graph(&self, bytes: usize) -> String {
        let targets = &self.view.targets;
        if !self.is_on_github()
            || targets.len() > MAX_GRAPH_TARGETS
            || targets.iter().all(|target| target.after.is_empty())
        {
            return String::new();
        }
        let places: HashMap<_, _> =
            targets.iter().enumerate().map(|(place, target)| (&target.id, place)).collect();
        let mut chart = "flowchart LR\n".to_owned();
        for (place, target) in targets.iter().enumerate() {
            let _ = writeln!(chart, "  t{place}[\"{}\"]", entities(target.id.as_str(), "#"));
            chart.extend(
                target.after.iter().map(|upstream| format!("  t{} --> t{place}\n", places[upstream])),
            );
        }
        Some(titled("Order", &block("mermaid", &chart)))
            .filter(|graph| graph.len() <= bytes)
            .unwrap_or_default()
    }

    pub(super) fn diffs(&self, bytes: usize) -> String {
        let changed = self.view.targets.iter().filter_map(|target| Some((target, target.excerpt.as_ref()?)));
        let changed: Vec<_> =
            changed.filter(|(_, excerpt)| excerpt.other || !excerpt.changes.is_empty()).collect();
        let share = (bytes / changed.len().max(1)).max(MIN_DIFF_BYTES).min(bytes);
        let folds = changed.into_iter().map(|(target, excerpt)| {
            let summary = changes::summary(&target.summary().unwrap_or_default());
            // CodeCommit shows no HTML, so nothing can be folded there.
            let (open, close) = if self.is_on_github() {
                let name = entities(target.id.as_str(), "&#");
                (
                    format!("\n<details><summary><code>{name}</code>: {summary}</summary>\n\n"),
                    "\n</details>\n",
                )
            } else {
                (format!("\n{}: {summary}\n\n", code(target.id.as_str())), "")
            };
            let lines = excerpt
                .other
                .then(|| format!("{}\n", changes::OTHER_EFFECTS))
                .into_iter()
                .chain(excerpt.changes.iter().map(diff));
            // The rest of the allowance is for the fences, and for the count of folds left out.
            let body = fit(lines, excerpt.omitted, share.saturating_sub(open.len() + 500));
            format!("{open}{}{close}", block("diff", &body))
        });
        fit(folds, 0, bytes)
    }
}

fn why(target: &TargetView) -> String {
    const SHOWN: usize = 2;
    let mut reasons: Vec<_> = target.reasons.iter().take(SHOWN).map(|reason| code(reason)).collect();
    let more = target.more_reasons + target.reasons.len() - reasons.len();
    reasons.extend((more > 0).then(|| format!("{more} more")));
    if target.only_reads { "it reads a value that changes".to_owned() } else { reasons.join(", ") }
}

fn waiting(id: &str, reason: &WaitReason) -> String {
    let sentence = changes::wait_reason(reason);
    let mut out = format!(
        "- {id} waits: {}\n",
        if matches!(reason, WaitReason::StateMoved { .. }) { code(&sentence) } else { sentence }
    );
    if let WaitReason::Differs { difference, .. } = reason {
        out += &fit(
            difference.changes.iter().map(|change| format!("  - {}\n", changes::differing(change, code))),
            difference.omitted,
            1200,
        );
    }
    out
}

fn diff(change: &Shown) -> String {
    let sign = match change.action {
        Action::Create => '+',
        Action::Delete | Action::Replace => '-',
        Action::Update => '!',
        Action::Forget | Action::Read | Action::Keep => ' ',
    };
    let title = changes::title(&change.address, change.moved_from.as_deref(), change.imported);
    let mut out = format!("{sign} {} {}\n", changes::verb(change.action), crate::text::line(&title));
    // One resource must not crowd the others out of a small comment.
    let attributes = change
        .attributes
        .iter()
        .map(|attribute| format!("      {}\n", changes::attribute(attribute, change.action)));
    out += &fit(attributes, change.omitted, 900).replace("\n\n…", "\n      …");
    out
}

fn message(text: &str) -> String {
    let mut text = crate::text::block(text.trim());
    shorten(&mut text, MAX_MESSAGE_BYTES);
    text
}
