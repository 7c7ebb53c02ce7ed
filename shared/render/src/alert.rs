//! Events as alerts.

use weir_core::event::{Event, Problem, What};
use weir_core::failure::shorten;
use weir_core::ids::RunId;
use weir_core::index::{Commit, Diagnostic};
use weir_core::settings::Settings;

use crate::commands::Commands;
use crate::failure::{Report, people, verdict, what, who};
use crate::text::{field, line};
use crate::{changes, links};

/// SNS takes a subject of fewer than 100 characters.
const SUBJECT_BYTES: usize = 99;

#[derive(Debug, PartialEq, Eq)]
pub struct Alert {
    pub subject: String,
    pub body: String,
}

/// `None` for an event that needs nobody.
pub fn alert(event: &Event, settings: &Settings) -> Option<Alert> {
    let repository = &event.repository;
    let commands = Commands { settings, repository };
    let (title, body) = match &event.what {
        What::TargetFailed { job, failure, attempts } => {
            let tries = if *attempts > 1 { format!(" ({attempts} attempts)") } else { String::new() };
            (
                format!("{}{tries}: {}", verdict(failure), job.target),
                Report { settings, repository, job, failure }.text(),
            )
        }
        What::ApprovalNeeded { job, summary, reason, .. } => {
            let next = [Commands::show, Commands::approve, Commands::reject]
                .map(|command| command(&commands, &job.target, &job.id));
            let body = [
                people(job),
                what(job),
                field("Plan", &changes::summary(summary)),
                field("Why", &changes::wait_details(reason)),
                field("Next", &next.join("\n")),
            ];
            (format!("approval needed: {}", job.target), body.concat())
        }
        What::DeployBlocked { commit, problems, omitted } => {
            let mut parts: Vec<_> =
                problems.iter().map(|problem| describe(problem, event, commit.as_ref(), settings)).collect();
            if let Some(first) = parts.first_mut() {
                let author = commit.as_ref().map(|commit| who(commit, None)).unwrap_or_default();
                *first = format!("{author}{first}{}", field("Next", &commands.status()));
            }
            parts.extend((*omitted > 0).then(|| format!("There are {omitted} more.\n")));
            (format!("deploy blocked: {}", problems.first().map(topic).unwrap_or_default()), parts.join("\n"))
        }
        What::TargetApplied { .. } | What::PlanApproved { .. } | What::PlanRejected { .. } => return None,
    };
    let report = match &event.what {
        What::TargetFailed { job, .. } | What::ApprovalNeeded { job, .. } => {
            format!(
                "\n{}",
                field("Report", &links::report(settings, repository, &RunId::new(None, &job.commit.id)))
            )
        }
        _ => String::new(),
    };
    let title = line(&format!("[{}] {repository}: {title}", event.installation));
    let mut subject = title.clone();
    shorten(&mut subject, SUBJECT_BYTES);
    Some(Alert { subject, body: format!("{title}\n\n{body}{report}") })
}

fn topic(problem: &Problem) -> String {
    match problem {
        Problem::Configuration { diagnostic } => {
            format!("error in {}", diagnostic.file.as_deref().unwrap_or("the repository"))
        }
        Problem::Refused { target, .. } => format!("{target} may not run"),
        Problem::HostUnreadable { .. } => "the deploy branch cannot be read".to_owned(),
        Problem::IndexFailed { .. } => "the commit cannot be indexed".to_owned(),
        Problem::NoCapacity { .. } => "builds are not starting".to_owned(),
    }
}

fn describe(problem: &Problem, event: &Event, commit: Option<&Commit>, settings: &Settings) -> String {
    let (error, advice) = match problem {
        Problem::Configuration { diagnostic } => {
            let at = commit.zip(diagnostic.file.as_ref());
            let link = at.and_then(|(commit, file)| {
                links::source(settings, &event.repository, &commit.id, file, diagnostic.line)
            });
            return self::diagnostic(diagnostic, link.as_deref());
        }
        Problem::Refused { target, refusal } => {
            return field("Error", &line(&format!("{target} may not run: {refusal}")));
        }
        Problem::HostUnreadable { message } => {
            (message, "Check the git host, Weir's access to it, and the branch's name.")
        }
        Problem::IndexFailed { message } => (message, "See the indexer's log in CloudWatch."),
        Problem::NoCapacity { message } => {
            (message, "Check CodeBuild's quota of concurrent builds, and `max_builds`.")
        }
    };
    field("Error", error) + &field("Try", &format!("{advice} Weir keeps trying."))
}

pub fn diagnostic(diagnostic: &Diagnostic, link: Option<&str>) -> String {
    let number = diagnostic.line.map(|number| format!(":{number}")).unwrap_or_default();
    let place = diagnostic.file.as_ref().map(|file| line(&format!("{file}{number}")));
    let rows = [
        ("Error", Some(diagnostic.message.as_str())),
        ("Where", place.as_deref()),
        ("", link),
        ("Try", diagnostic.hint.as_deref()),
    ];
    rows.into_iter().filter_map(|(label, text)| Some(field(label, text?))).collect()
}
