//! Keeps a job's sessions fresh and its artifacts uploaded.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_aws::store::Store;
use weir_core::failure::Failure;
use weir_core::job::Access;
use weir_core::keys::Artifact;

use super::Job;
use crate::credentials;

/// How much of its log a build that is killed outright may lose.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// Sessions last an hour, which leaves time to try again.
const SESSION_REUSE: Duration = Duration::from_mins(20);

pub(super) struct Held {
    access: Access,
    since: Instant,
    artifacts: Store,
}

impl Job<'_> {
    /// Keeps the log in S3 current and the sessions fresh. What fails is tried at the next turn.
    pub(super) async fn keep_up(&self) -> Infallible {
        let mut uploaded = 0;
        loop {
            sleep(LOG_INTERVAL).await;
            let length = self.tool.log.borrow().len();
            if length != uploaded && self.upload_log().await.is_ok() {
                uploaded = length;
            }
            let _ = self.renew(None).await;
        }
    }

    /// Gets sessions for new `access`, or with `None` renews the present ones if they are due.
    pub(super) async fn renew(&self, access: Option<Access>) -> Result<(), Failure> {
        let mut held = self.held.lock().await;
        let due = held.as_ref().filter(|held| held.since.elapsed() >= SESSION_REUSE).map(|held| held.access);
        let Some(access) = access.or(due) else { return Ok(()) };
        let sessions = self.link.sessions(access).await?;
        for session in [&sessions.provider, &sessions.state].into_iter().chain(&sessions.reads) {
            self.secrets.borrow_mut().add(&session.secret_access_key);
            self.secrets.borrow_mut().add(&session.session_token);
        }
        credentials::install(&sessions)
            .map_err(|error| self.link.fault(format!("could not write credentials: {error}")))?;
        if held.is_none() {
            self.learn_upstream_secrets(&sessions).await;
        }
        let artifacts = Store::with_session(self.config, &sessions.artifacts, &self.assignment.store, None);
        *held = Some(Held { access, since: Instant::now(), artifacts });
        Ok(())
    }

    pub(super) async fn artifacts(&self) -> Store {
        self.held.lock().await.as_ref().expect("a job gets its sessions first").artifacts.clone()
    }

    pub(super) async fn upload(&self, artifact: Artifact, bytes: Vec<u8>) -> Result<(), Failure> {
        let job = &self.assignment.order.job;
        self.artifacts()
            .await
            .put(&artifact.key(&job.repository, &job.id), bytes)
            .await
            .map_err(|error| self.link.fault(error))
    }

    pub(super) async fn upload_log(&self) -> Result<(), Failure> {
        let log = self.tool.log.borrow().clone();
        self.upload(Artifact::Log, log.into_bytes()).await
    }
}
