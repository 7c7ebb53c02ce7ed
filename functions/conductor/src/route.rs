//! Which repositories a queue message concerns. Nothing else in a message is trusted.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::SqsMessage;
use serde_json::Value;
use weir_core::ids::RepositoryId;
use weir_core::job::{JOB_VARIABLE, JobRef};
use weir_core::protocol::Hint;
use weir_core::settings::{Host, Settings};

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// The message came in this repository's own group.
    Reconcile(RepositoryId),
    /// An event from a rule, to be passed on to these repositories' groups.
    Forward(Vec<RepositoryId>),
    Ignore(String),
}

pub fn route(message: &SqsMessage, settings: &Settings) -> Route {
    if message.attributes.get("ApproximateReceiveCount").is_some_and(|count| count != "1") {
        return Route::Ignore("a message that has been delivered before".to_owned());
    }
    let body = message.body.as_deref().unwrap_or_default();
    let known = |id: RepositoryId, route: fn(RepositoryId) -> Route| {
        if settings.repositories.contains_key(&id) { route(id) } else { unknown_repository(id.as_str()) }
    };
    if let Ok(Hint { repository }) = serde_json::from_str(body) {
        return known(repository, Route::Reconcile);
    }
    // The library's own CodeBuild type rejects some real events, so the detail is read loosely.
    let Ok(EventBridgeEvent::<Value> { source, detail_type, detail, .. }) = serde_json::from_str(body) else {
        return Route::Ignore("a message that is neither a hint nor an event".to_owned());
    };
    let text = |field: &str| detail[field].as_str().unwrap_or_default();
    match (source.as_str(), detail_type.as_str()) {
        ("aws.events", "Scheduled Event") => Route::Forward(settings.repositories.keys().cloned().collect()),
        ("aws.codebuild", "CodeBuild Build State Change") => match job_of_build(&detail) {
            Some(job) => known(job.repository, |id| Route::Forward(vec![id])),
            None => Route::Ignore(format!("the build {:?}, which has no job", text("build-id"))),
        },
        ("aws.codecommit", "CodeCommit Repository State Change") => {
            let (name, reference) = (text("repositoryName"), text("referenceFullName"));
            match settings.repository_named(Host::CodeCommit, name) {
                Some((id, repository)) if repository.deploys(reference) => Route::Forward(vec![id.clone()]),
                Some(_) => {
                    Route::Ignore(format!("{reference:?} of {name:?}, which is not the deploy branch"))
                }
                None => unknown_repository(name),
            }
        }
        _ => Route::Ignore(format!("the unknown event {detail_type:?} from {source:?}")),
    }
}

fn unknown_repository(name: &str) -> Route {
    Route::Ignore(format!("the unknown repository {name:?}"))
}

fn job_of_build(detail: &Value) -> Option<JobRef> {
    let variables = detail["additional-information"]["environment"]["environment-variables"].as_array()?;
    variables.iter().find(|variable| variable["name"] == JOB_VARIABLE)?["value"].as_str()?.parse().ok()
}

#[cfg(test)]
mod tests;
