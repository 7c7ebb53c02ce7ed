//! One error for every service: what was tried, and what AWS said.

use std::error::Error as StdError;

use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

/// CodeBuild's code for one build too many.
pub(crate) const OVER_QUOTA: &str = "AccountLimitExceededException";

/// Besides throttling, what passes by itself and yet comes with the status of a caller's mistake.
const PASSING: [&str; 7] = [
    OVER_QUOTA,
    "ProvisionedThroughputExceededException",
    "ReplicatedWriteConflictException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "TooManyRequestsException",
    "TransactionConflictException",
];

#[derive(Clone, Debug, thiserror::Error)]
#[error("could not {action}: {detail}")]
pub struct Error {
    action: String,
    detail: String,
    /// The service's error code.
    pub code: Option<String>,
    pub status: Option<u16>,
    /// Whether the same call may well succeed later.
    pub transient: bool,
    /// Whether it is STS's refusal to give a role.
    pub role_denied: bool,
    /// How many seconds the service asked to be left alone for.
    pub retry_after: Option<u64>,
}

impl Error {
    pub fn new(action: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            detail: detail.into(),
            code: None,
            status: None,
            transient: false,
            role_denied: false,
            retry_after: None,
        }
    }

    /// Spells out the whole chain of causes.
    pub fn caused(action: impl Into<String>, error: &dyn StdError) -> Self {
        let chain = std::iter::successors(Some(error), |error| (*error).source());
        Self::new(action, chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    pub fn sdk<E: ProvideErrorMetadata + StdError + 'static>(
        action: impl Into<String>,
        error: &SdkError<E>,
    ) -> Self {
        let status = error.raw_response().map(|response| response.status().as_u16());
        let code = error.code();
        let described = match (code, error.message(), status) {
            (_, _, Some(301)) => {
                Self::new(action, "the bucket is in another region; set the backend's `region`")
            }
            (Some(code), Some(message), _) => Self::new(action, format!("{code}: {message}")),
            (Some(code), None, _) => Self::new(action, code),
            (None, _, Some(status @ 400..)) => Self::new(action, format!("HTTP {status}")),
            _ => Self::caused(action, error),
        };
        described.answered(code, status)
    }

    /// Adds what a service answered, if it did, and judges by that whether the call may succeed later.
    #[must_use]
    pub fn answered(self, code: Option<&str>, status: Option<u16>) -> Self {
        let may_pass = code.is_some_and(|code| code.contains("Throttl") || PASSING.contains(&code));
        let transient = may_pass || !matches!(status, Some(300..=428));
        Self { code: code.map(str::to_owned), status, transient, ..self }
    }

    /// Adds what to try.
    #[must_use]
    pub fn advise(self, advice: &str) -> Self {
        Self { detail: format!("{}; {advice}", self.detail.trim_end_matches('.')), ..self }
    }

    #[must_use]
    pub(crate) fn without(self, secret: &str) -> Self {
        Self { detail: self.detail.replace(secret, "***"), ..self }
    }

    #[must_use]
    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_service_is_tried_again_whatever_its_status() {
        let passes = |code, status| Error::new("call", "").answered(Some(code), Some(status)).transient;
        assert!(passes("RequestTimeout", 400) && passes("RequestLimitExceeded", 400));
        assert!(passes("KMS.ThrottlingException", 400) && passes("SlowDown", 503));
        assert!(!passes("ValidationException", 400) && !passes("AccessDenied", 403));
    }
}
