//! Each target's section: its jobs in order, its errors and warnings, and its changes.

use maud::{Markup, html};
use weir_core::changeset::Summary;
use weir_core::event::JobFacts;
use weir_core::failure::ErrorReport;
use weir_core::ids::TargetId;
use weir_core::job::Outcome;
use weir_core::settings::Settings;

use super::story::{Attempt, Changes, State, Story};
use super::{Run, anchor, clock, diff, timeline, verdict};
use crate::commands::Commands;
use crate::text::{block, counted, line};
use crate::{changes, failure, links};

/// How many targets begin unfolded.
const MAX_UNFOLDED: usize = 20;
/// Shared among the failed jobs, each of which keeps its first error whatever this says.
const MAX_ERRORS: usize = 1000;
const MAX_UPSTREAMS: usize = 10;

pub fn symbol(state: State) -> Markup {
    html! { span.symbol aria-hidden="true" { (state.symbol()) } }
}

pub fn link(target: &TargetId) -> Markup {
    html! { a href={ "#" (anchor(target)) } { (line(target.as_str())) } }
}

pub struct Targets<'a> {
    run: &'a Run,
    settings: &'a Settings,
    commands: Commands<'a>,
    errors_per_job: usize,
}

impl<'a> Targets<'a> {
    pub fn new(run: &'a Run, settings: &'a Settings) -> Self {
        let failures = run.attempts().filter_map(Attempt::failure).count();
        let commands = Commands { settings, repository: &run.repository };
        Self { run, settings, commands, errors_per_job: (MAX_ERRORS / failures.max(1)).max(1) }
    }

    pub fn all(&self) -> Markup {
        html! {
            @for (place, story) in self.run.stories.iter().enumerate() {
                @let state = story.state();
                @let has_news = state == State::Failed || story.summary() != Summary::default();
                details.target id=(anchor(story.target())) open[has_news && place < MAX_UNFOLDED] {
                    summary {
                        span.badge.(state.word()) { (symbol(state)) (state.word()) }
                        " " h3 { (line(story.target().as_str())) }
                        @if let Some(plan) = story.plan() {
                            " " span.counts { (diff::summary(&plan.summary)) }
                        }
                    }
                    div.story {
                        (place_line(story.last()))
                        ol { @for attempt in &story.attempts { (self.job(attempt)) } }
                        (self.next_steps(story.last()))
                    }
                    (self.changes(story))
                }
            }
        }
    }

    fn job(&self, attempt: &Attempt) -> Markup {
        let (state, plan) = (attempt.state(), attempt.plan().map(|plan| changes::summary(&plan.summary)));
        let told = match (&attempt.progress.outcome, plan) {
            (Some(Outcome::Failed(failed)), _) => failure::verdict(failed),
            (Some(Outcome::Waiting(_, reason)), Some(plan)) => {
                format!("planned {plan}, and waited: {}", changes::wait_reason(reason))
            }
            _ => state.word().to_owned(),
        };
        let phases: Vec<_> = timeline::phases(attempt, self.run.written).map(|phase| phase.text()).collect();
        html! {
            li.(state.word()) {
                (symbol(state)) "Job " code { (attempt.facts.id) } ": " (told)
                @if let Some(approval) = verdict::approval(attempt) { ", " (approval) }
                @if let Some(approval) = &attempt.approval { " at " (clock::moment(approval.at)) }
                small { (clock::moment(attempt.created)) @for phase in phases { " · " (phase) } }
                @if let Some(failed) = attempt.failure() {
                    @for error in failed.errors.iter().take(self.errors_per_job) {
                        (self.diagnostic("error", error, &attempt.facts))
                    }
                    @if failed.errors.len() > self.errors_per_job {
                        (self.left_out(failed.errors.len() - self.errors_per_job, "error", &attempt.facts))
                    }
                }
            }
        }
    }

    fn diagnostic(&self, severity: &str, report: &ErrorReport, job: &JobFacts) -> Markup {
        let at = report.location.as_ref();
        let link = at.filter(|at| at.in_repository).and_then(|at| {
            links::source(self.settings, &self.run.repository, &job.commit.id, &at.file, Some(at.line))
        });
        html! {
            div.diagnostic.(severity) {
                p { b.verb { (severity) } " " strong { (line(&report.summary)) } }
                p {
                    @if let Some(at) = at { a href=[link] { code { (line(&at.file)) ":" (at.line) } } " " }
                    @if let Some(address) = &report.address { span.muted { "in " } code { (line(address)) } }
                }
                @if let Some(code) = &report.code {
                    pre.source { @if let Some(at) = at { span.muted { (at.line) " │ " } } (block(code)) }
                }
                p.detail { (block(&report.detail)) }
            }
        }
    }

    fn next_steps(&self, attempt: &Attempt) -> Markup {
        let (job, commands) = (&attempt.facts, &self.commands);
        let steps = match &attempt.progress.outcome {
            Some(Outcome::Failed(_)) if attempt.change.is_some() => vec![commands.logs(&job.target, &job.id)],
            Some(Outcome::Failed(failure)) => {
                failure::Report { settings: self.settings, repository: &self.run.repository, job, failure }
                    .next_steps()
            }
            Some(Outcome::Waiting(..)) => {
                vec![commands.approve(&job.target, &job.id), commands.reject(&job.target, &job.id)]
            }
            _ => return html! {},
        };
        html! { h4 { "Next" } pre { (steps.join("\n")) } }
    }

    fn changes(&self, story: &Story) -> Markup {
        let job = &story.last().facts;
        html! {
            @match &story.changes {
                Changes::Listed(listing) => {
                    @for warning in &listing.warnings { (self.diagnostic("warning", warning, job)) }
                    (self.left_out(listing.omitted_warnings, "warning", job))
                    (diff::rows(listing))
                    (self.left_out(listing.omitted_rows, "change", job))
                    (self.left_out(listing.omitted_attributes(), "attribute", job))
                    @if listing.has_other_effects { p.note { (changes::OTHER_EFFECTS) } }
                }
                Changes::Absent if story.summary() == Summary::default() => {}
                Changes::Absent => p.note { "The plan's changes are no longer stored." },
                Changes::Altered => p.note.error {
                    "The stored changes are not those that the job recorded, so they are not shown. "
                    "Do not approve this plan."
                },
                Changes::Unreadable(reason) => p.note { "The changes are not shown: " (line(reason)) },
            }
        }
    }

    fn left_out(&self, number: usize, noun: &str, job: &JobFacts) -> Markup {
        html! {
            @if number > 0 {
                p.note {
                    (counted(number, noun)) " left out. See "
                    code { (self.commands.show(&job.target, &job.id)) }
                }
            }
        }
    }
}

fn place_line(Attempt { facts, upstreams, .. }: &Attempt) -> Markup {
    let mut text = format!("{} in account {}, {}", facts.tool, facts.account, facts.region);
    for (place, upstream) in upstreams.iter().take(MAX_UPSTREAMS).enumerate() {
        text.extend([if place == 0 { " · after " } else { ", " }, upstream.as_str()]);
    }
    html! {
        p.muted {
            (line(&text))
            @if upstreams.len() > MAX_UPSTREAMS { " and " (upstreams.len() - MAX_UPSTREAMS) " more" }
        }
    }
}
