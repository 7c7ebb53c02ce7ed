//! GitHub's branches, pull requests, comments and checks.

pub mod app;
mod client;
mod limits;

use std::collections::BTreeMap;

use percent_encoding::utf8_percent_encode;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_aws::identity::RESERVED;
use weir_aws::{Error, SdkConfig};
use weir_core::ids::{CommitId, Principal, Time};
use weir_core::preview::change::Proposed;
use weir_core::preview::check::{Annotation, CheckRun};
use weir_core::settings::{GITHUB_PREFIX, Settings};

use self::client::{Client, Scope, Session};
use crate::{Comment, Hosted, Remote};

pub struct GitHub(Client);

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    state: String,
    merged_at: Option<String>,
    updated_at: String,
    user: Option<User>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    /// Null once a fork has been deleted.
    repo: Option<Named>,
}

#[derive(Deserialize, PartialEq)]
struct Named {
    full_name: String,
}

#[derive(Deserialize)]
struct IssueComment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    created_at: String,
    updated_at: String,
    #[serde(default)]
    performed_via_github_app: Value,
}

#[derive(Deserialize)]
struct PullReview {
    user: Option<User>,
    state: String,
    commit_id: Option<String>,
    submitted_at: Option<String>,
}

/// GitHub shows a deleted account as `ghost`.
async fn remote(session: &Session<'_>) -> Result<Remote, Error> {
    #[derive(Deserialize)]
    struct Details {
        clone_url: String,
    }
    let details: Details = session.get("").await?;
    Ok(Remote::basic(details.clone_url, "x-access-token", session.token.secret.expose_secret()))
}

fn principal(user: Option<&User>) -> Principal {
    format!("{GITHUB_PREFIX}{}", user.map_or("ghost", |user| &user.login)).into()
}

fn seconds(time: &str) -> Time {
    time.parse::<jiff::Timestamp>().map_or(0, |time| time.as_second().cast_unsigned())
}

impl GitHub {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        Client::new(config).map(Self)
    }

    async fn pulls<'a>(&'a self, hosted: Hosted<'a>) -> Result<Session<'a>, Error> {
        self.0.session(hosted, Scope::PullRequests).await
    }

    pub async fn tip(&self, hosted: Hosted<'_>, branch: &str) -> Result<Option<CommitId>, Error> {
        let segments = branch.split('/').map(|segment| utf8_percent_encode(segment, RESERVED).to_string());
        let path = format!("/git/ref/heads/{}", segments.collect::<Vec<_>>().join("/"));
        let reference = self.0.session(hosted, Scope::Source).await?.find::<Value>(&path).await?;
        Ok(reference.and_then(|reference| reference["object"]["sha"].as_str().map(CommitId::from)))
    }

    pub async fn remote(&self, hosted: Hosted<'_>) -> Result<Remote, Error> {
        remote(&self.0.session(hosted, Scope::Source).await?).await
    }

    /// For repositories of one owner. The token is never kept, since its holder can revoke it.
    pub async fn module_remotes(&self, settings: &Settings, names: &[&str]) -> Result<Vec<Remote>, Error> {
        let token = self.0.token(settings, names, Scope::Source).await?;
        let mut remotes = Vec::new();
        for name in names {
            remotes.push(remote(&self.0.session_with(settings, name, Scope::Source, token.clone())).await?);
        }
        Ok(remotes)
    }

    pub async fn pull(&self, hosted: Hosted<'_>, number: u64) -> Result<Option<Proposed>, Error> {
        let pull = self.pulls(hosted).await?.find::<Pull>(&format!("/pulls/{number}")).await?;
        Ok(pull.map(|pull| Proposed {
            phase: hosted.phase(&pull.base.branch, pull.state == "open", pull.merged_at.is_some()),
            from_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo,
            head: pull.head.sha.into(),
            head_ref: format!("refs/pull/{number}/head"),
            author: Some(principal(pull.user.as_ref())),
            updated: seconds(&pull.updated_at),
            revision: None,
        }))
    }

    pub async fn open_pulls(&self, hosted: Hosted<'_>) -> Result<Vec<(u64, Option<Time>)>, Error> {
        let path =
            format!("/pulls?state=open&base={}", utf8_percent_encode(&hosted.repository.branch, RESERVED));
        let pulls: Vec<Pull> = self.pulls(hosted).await?.list(&path).await?;
        Ok(pulls.iter().map(|pull| (pull.number, Some(seconds(&pull.updated_at)))).collect())
    }

    pub async fn comments(&self, hosted: Hosted<'_>, pull: u64) -> Result<Vec<Comment>, Error> {
        let session = self.pulls(hosted).await?;
        let describe = |comment: IssueComment| {
            let app = &comment.performed_via_github_app;
            let is_ours = app["id"].as_u64().is_some_and(|id| session.token.app.parse() == Ok(id))
                || app["client_id"] == session.token.app;
            Comment {
                id: comment.id.to_string(),
                author: principal(comment.user.as_ref()),
                own: is_ours && comment.user.is_some_and(|user| user.kind == "Bot"),
                body: comment.body.unwrap_or_default(),
                at: seconds(&comment.created_at),
                edited: comment.updated_at != comment.created_at,
            }
        };
        Ok(session.list(&format!("/issues/{pull}/comments")).await?.into_iter().map(describe).collect())
    }

    pub async fn write_comment(
        &self,
        hosted: Hosted<'_>,
        pull: u64,
        existing: Option<&str>,
        body: &str,
    ) -> Result<(), Error> {
        let existing = existing.map(|id| format!("/issues/comments/{id}"));
        self.pulls(hosted)
            .await?
            .write(&format!("/issues/{pull}/comments"), existing, &json!({"body": body}))
            .await
            .map(drop)
    }

    pub async fn write_check(
        &self,
        hosted: Hosted<'_>,
        existing: Option<u64>,
        check: &CheckRun,
    ) -> Result<u64, Error> {
        let annotation = |at: &Annotation| {
            let level = if at.is_warning { "warning" } else { "failure" };
            json!({"path": at.file, "start_line": at.line, "end_line": at.line, "annotation_level": level, "message": at.message})
        };
        let annotations: Vec<_> = check.annotations.iter().map(annotation).collect();
        let output = json!({"title": check.title, "summary": check.summary, "annotations": annotations});
        let mut content = json!({"name": check.name, "status": "in_progress", "output": output});
        if let Some(conclusion) = check.conclusion {
            (content["status"], content["conclusion"]) = ("completed".into(), conclusion.into());
        }
        if existing.is_none() {
            content["head_sha"] = check.head.as_str().into();
        }
        self.pulls(hosted)
            .await?
            .write("/check-runs", existing.map(|id| format!("/check-runs/{id}")), &content)
            .await
    }

    pub async fn can_write(&self, hosted: Hosted<'_>, person: &Principal) -> Result<bool, Error> {
        let login = utf8_percent_encode(person.as_str().trim_start_matches(GITHUB_PREFIX), RESERVED);
        let answer =
            self.pulls(hosted).await?.find::<Value>(&format!("/collaborators/{login}/permission")).await?;
        // The role `maintain` is reported here as `write`.
        Ok(answer.is_some_and(|answer| matches!(answer["permission"].as_str(), Some("write" | "admin"))))
    }

    pub async fn approvals(
        &self,
        hosted: Hosted<'_>,
        pull: u64,
        proposed: &Proposed,
        pushed: Time,
    ) -> Result<Vec<Principal>, Error> {
        let reviews: Vec<PullReview> =
            self.pulls(hosted).await?.list(&format!("/pulls/{pull}/reviews")).await?;
        // They come oldest first, and a mere comment leaves an earlier verdict standing.
        let verdicts =
            reviews.iter().filter(|review| !matches!(review.state.as_str(), "COMMENTED" | "PENDING"));
        let latest: BTreeMap<_, _> =
            verdicts.map(|review| (principal(review.user.as_ref()), review)).collect();
        let approves = |review: &PullReview| {
            // After a force push, GitHub can move an old review to the new head.
            review.submitted_at.as_deref().map_or(0, seconds) >= pushed
                && review.state == "APPROVED"
                && review.commit_id.as_deref() == Some(proposed.head.as_str())
        };
        Ok(latest.into_iter().filter(|(_, review)| approves(review)).map(|(person, _)| person).collect())
    }
}
