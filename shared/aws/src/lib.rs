//! Weir's adapters for AWS services. They carry data and make no decisions.

pub mod broker;
pub mod builds;
pub mod error;
pub mod events;
pub mod exchange;
mod files;
pub mod functions;
pub mod identity;
pub mod ledgers;
pub mod link;
pub mod listing;
pub mod organizations;
pub mod parameters;
pub mod queue;
pub mod quotas;
pub mod reports;
pub mod roles;
pub mod sealing;
pub mod secrets;
pub mod signing;
pub mod store;
pub mod topics;
pub mod watches;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
pub use error::Error;
use weir_core::ids::Time;

/// The variable that names the installation, in functions and builds.
pub const INSTALLATION_VARIABLE: &str = "WEIR_INSTALLATION";

/// The ambient AWS configuration. A call that takes longer than `attempt` is tried again.
pub async fn config(attempt: Duration) -> SdkConfig {
    let timeouts =
        TimeoutConfig::builder().connect_timeout(Duration::from_secs(4)).operation_attempt_timeout(attempt);
    let retries =
        RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(200));
    aws_config::from_env().timeout_config(timeouts.build()).retry_config(retries).load().await
}

/// The credentials that `config` signs with, for requests that no SDK makes.
pub async fn credentials(config: &SdkConfig) -> Result<Credentials, Error> {
    let action = "find AWS credentials";
    let provider = config.credentials_provider().ok_or_else(|| Error::new(action, "none are configured"))?;
    provider.provide_credentials().await.map_err(|error| Error::caused(action, &error))
}

pub fn region(config: &SdkConfig) -> Result<&str, Error> {
    let missing =
        || Error::new("find the AWS region", "set AWS_REGION to the region where Weir is installed");
    config.region().map(AsRef::as_ref).ok_or_else(missing)
}

fn region_of(arn: &str) -> Option<aws_config::Region> {
    arn.split(':').nth(3).map(|region| aws_config::Region::new(region.to_owned()))
}

pub fn variable(name: &str) -> Result<String, Error> {
    std::env::var(name).map_err(|error| Error::caused(format!("read the variable {name}"), &error))
}

pub fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}

pub fn unique_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
