//! Proves who is calling. Hands a build its job and credentials, and takes people's commands.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod assignments;
mod caller;
mod commands;
mod doctor;
mod jobs;
mod sessions;

use std::time::Duration;

use lambda_runtime::{LambdaEvent, service_fn};
use tokio::sync::OnceCell;
use weir_aws::SdkConfig;
use weir_aws::builds::Builds;
use weir_aws::functions::logged;
use weir_aws::identity::Verifier;
use weir_aws::queue::Queue;
use weir_aws::roles::Roles;
use weir_aws::store::Store;
use weir_core::hash::HashKey;
use weir_core::protocol::{Envelope, Request, Response};

use crate::caller::Caller;

struct Broker {
    config: SdkConfig,
    verifier: Verifier,
    store: Store,
    builds: Builds,
    roles: Roles,
    queue: Queue,
    keys: sessions::Keys,
    hash_key: OnceCell<HashKey>,
}

/// Why a request was not carried out.
enum Stop {
    Refused(String),
    RoleDenied(String),
    /// The caller should ask again.
    Fault(weir_aws::Error),
}

impl Stop {
    fn refused(reason: impl std::fmt::Display) -> Self {
        Self::Refused(reason.to_string())
    }
}

impl From<weir_aws::Error> for Stop {
    fn from(error: weir_aws::Error) -> Self {
        match error {
            _ if error.transient => Self::Fault(error),
            _ if error.role_denied => Self::RoleDenied(error.to_string()),
            _ => Self::refused(error),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    lambda_runtime::tracing::init_default_subscriber();
    let config = weir_aws::config(Duration::from_secs(5)).await;
    let broker = Broker {
        verifier: Verifier::new(&config, weir_aws::variable(weir_aws::INSTALLATION_VARIABLE)?).await?,
        store: Store::of_function(&config)?,
        builds: Builds::new(&config),
        roles: Roles::new(&config),
        queue: Queue::new(&config),
        keys: sessions::Keys::new(&config)?,
        hash_key: OnceCell::new(),
        config,
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| Box::pin(logged(broker.handle(event))))).await
}

impl Broker {
    async fn handle(&self, event: LambdaEvent<Envelope>) -> Result<Response, lambda_runtime::Error> {
        // IAM has decided who may call by this alias.
        let is_doctor =
            event.context.invoked_function_arn.split(':').nth(7) == Some(weir_core::doctor::ALIAS);
        match self.serve(&event.payload, is_doctor).await {
            Ok(response) => Ok(response),
            Err(Stop::Refused(reason)) => {
                tracing::warn!(reason, "refused");
                Ok(Response::Refused(reason))
            }
            Err(Stop::RoleDenied(reason)) => {
                tracing::warn!(reason, "refused");
                Ok(Response::RoleDenied(reason))
            }
            Err(Stop::Fault(error)) => Err(error.into()),
        }
    }

    async fn serve(&self, envelope: &Envelope, is_doctor: bool) -> Result<Response, Stop> {
        let (principal, settings) = tokio::try_join!(
            self.verifier.verify(&envelope.proof, &envelope.request),
            self.store.settings()
        )?;
        let principal =
            principal.ok_or_else(|| Stop::refused("STS does not accept the caller's proof of identity"))?;
        let unknown = |error| Stop::Refused(format!("the request is not of this release of Weir: {error}"));
        let caller = caller::classify(principal, &settings);
        if is_doctor {
            let Caller::Person(by) = caller else {
                return Err(Stop::refused("only a person can run the doctor"));
            };
            return Box::pin(self.probe(
                settings,
                by,
                serde_json::from_str(&envelope.request).map_err(unknown)?,
            ))
            .await;
        }
        match (caller, serde_json::from_str(&envelope.request).map_err(unknown)?) {
            (Caller::Build(uuid), Request::Job { job, step }) => {
                self.serve_job(&settings, Some(&uuid), &job, step).await
            }
            (Caller::Promoter, Request::Job { job, step }) => {
                self.serve_job(&settings, None, &job, step).await
            }
            (Caller::Person(by), Request::Command { group, command, nonce }) => {
                self.post_command(&settings, &group, by, command, nonce).await
            }
            (_, Request::Job { .. }) => Err(Stop::refused("only one of Weir's builds can work on a job")),
            (_, Request::Command { .. }) => {
                Err(Stop::refused("a role that runs a repository's code cannot send commands"))
            }
        }
    }
}
