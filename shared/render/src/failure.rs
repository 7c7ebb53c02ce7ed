//! A failure as text: who, what, where, and what to run next.

use weir_core::event::JobFacts;
use weir_core::failure::{Cause, ErrorReport, Failure, Stage, shorten};
use weir_core::ids::{Principal, RepositoryId};
use weir_core::index::Commit;
use weir_core::keys::Artifact;
use weir_core::preview::review::Review;
use weir_core::settings::Settings;

use crate::commands::{Commands, shell};
use crate::links;
use crate::text::{field, line};

/// Keeps the first lines within a phone's screen. The whole error follows below.
const HEADLINE_BYTES: usize = 300;

/// Such as `apply failed`.
pub fn verdict(failure: &Failure) -> String {
    let stage = match failure.stage {
        Stage::Start => "build",
        Stage::Init => "init",
        Stage::Plan => "plan",
        Stage::Apply => "apply",
    };
    let fate = match failure.cause {
        Cause::Tool | Cause::Fault => "failed",
        Cause::TimedOut => "timed out",
        Cause::Refused => "was refused",
        Cause::NeverStarted => "never started",
        Cause::Died => "died",
        Cause::Stopped => "was stopped",
        Cause::StateRecovered | Cause::StateLost => "could not save its state",
    };
    format!("{stage} {fate}")
}

/// An error in one line.
pub fn headline(error: &ErrorReport) -> String {
    let mut text = one_line(error);
    if let Some(plain) = without_request(&text) {
        text = plain;
    }
    shorten(&mut text, HEADLINE_BYTES);
    text
}

/// The AWS provider describes its request before it says what went wrong.
fn without_request(text: &str) -> Option<String> {
    let (action, request) = text.split_once("operation error ")?;
    let (_, mut rest) = request.split_once("RequestID: ")?.1.split_once(", ")?;
    if rest.starts_with("HostID: ") {
        rest = rest.split_once(", ")?.1;
    }
    Some(format!("{action}{}", rest.trim_start_matches("api error ")))
}

fn one_line(error: &ErrorReport) -> String {
    let parts =
        [&error.summary, &error.detail].map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
    line(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
}

pub fn who(commit: &Commit, approver: Option<&Principal>) -> String {
    let mut subject = commit.subject.clone();
    shorten(&mut subject, 100);
    let author = line(&format!("{}, in {}: {subject}", commit.author, commit.id.short()));
    field("Who", &author) + &approver.map(|by| field("", &format!("approved by {by}"))).unwrap_or_default()
}

/// The author, then whoever let it apply.
pub fn people(job: &JobFacts) -> String {
    let review = job.review.iter().map(|review| field("", &line(&reviewed(review))));
    who(&job.commit, job.approver.as_ref()) + &review.collect::<String>()
}

pub(crate) fn reviewed(Review { pull, reviewers, .. }: &Review) -> String {
    let names: Vec<_> = reviewers.iter().map(Principal::as_str).collect();
    let by = if names.is_empty() { String::new() } else { format!(", reviewed by {}", names.join(", ")) };
    format!("from pull request {pull}{by}")
}

pub fn what(job: &JobFacts) -> String {
    field("What", &line(&format!("{} in account {}, {}", job.target, job.account, job.region)))
}

pub struct Report<'a> {
    pub settings: &'a Settings,
    pub repository: &'a RepositoryId,
    pub job: &'a JobFacts,
    pub failure: &'a Failure,
}

impl Report<'_> {
    pub fn text(&self) -> String {
        let mut out = people(self.job) + &what(self.job);
        let errors = &self.failure.errors;
        if let Some(first) = errors.first() {
            out += &self.error(first, &headline(first));
        }
        out += &field("Next", &self.next_steps().join("\n"));
        // The first error is repeated only if its headline left something out.
        let shown = usize::from(errors.first().is_some_and(|first| headline(first) == one_line(first)));
        for error in &errors[shown..] {
            out += "\n";
            out += &self.error(error, format!("{}\n{}", error.summary, error.detail).trim());
        }
        out
    }

    fn error(&self, error: &ErrorReport, text: &str) -> String {
        let address =
            error.address.as_deref().map(|address| format!("{}: ", line(address))).unwrap_or_default();
        let (place, file, number) = match &error.location {
            Some(at) => {
                (format!("{}:{}", at.file, at.line), at.in_repository.then_some(&at.file), Some(at.line))
            }
            None => (self.job.component.clone(), None, None),
        };
        // With no line of the repository to point at, the component's directory is the best link.
        let link = match file {
            Some(file) => links::source(self.settings, self.repository, &self.job.commit.id, file, number),
            None => {
                links::source(self.settings, self.repository, &self.job.commit.id, &self.job.component, None)
            }
        };
        field("Error", &format!("{address}{text}"))
            + &field("Where", &line(&place))
            + &field("", &link.unwrap_or_default())
    }

    pub(crate) fn next_steps(&self) -> Vec<String> {
        let (job, failure) = (self.job, self.failure);
        let commands = Commands { settings: self.settings, repository: self.repository };
        let mut steps = Vec::new();
        if failure.stage != Stage::Start {
            steps.push(commands.logs(&job.target, &job.id));
        }
        if failure.cause == Cause::StateRecovered {
            let kept = format!(
                "s3://{}/{}",
                self.settings.store_bucket,
                Artifact::ErroredState.key(self.repository, &job.id)
            );
            steps.push("Put the state that the job kept in place of the old one:".to_owned());
            steps.push(shell(&["aws", "s3", "cp", &kept, &job.state.to_string()]));
            // The backend refuses a state that does not match the checksum in its table.
            steps.extend(self.delete_table_item("-md5"));
        } else if failure.needs_person() {
            steps.push("The state may lack resources that this apply made. Look for them, and import or delete them.".to_owned());
        }
        if failure.needs_person() {
            steps.push("If the state is still locked, free it:".to_owned());
            let delete_lock_file = || shell(&["aws", "s3", "rm", &format!("{}.tflock", job.state)]);
            steps.push(self.delete_table_item("").unwrap_or_else(delete_lock_file));
            steps.push("Nothing more runs for this target until you say:".to_owned());
        } else if failure.cause == Cause::TimedOut {
            steps.push("Raise `timeout` in weir.toml if it needs longer, and run it again:".to_owned());
        } else if failure.cause == Cause::Tool {
            steps.push(
                "Push a fix or a revert. If the cause is outside the repository, mend it and run:".to_owned(),
            );
        } else {
            steps.push("Once the cause is gone, run it again:".to_owned());
        }
        steps.push(commands.retry(&job.target));
        steps
    }

    /// `None` where the backend has no DynamoDB table.
    fn delete_table_item(&self, suffix: &str) -> Option<String> {
        let (state, table) = (&self.job.state, self.job.lock_table.as_ref()?);
        let key = serde_json::json!({"LockID": {"S": format!("{}/{}{suffix}", state.bucket, state.key)}});
        Some(shell(&["aws", "dynamodb", "delete-item", "--table-name", table, "--key", &key.to_string()]))
    }
}
