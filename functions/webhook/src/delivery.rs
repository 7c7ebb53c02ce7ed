//! What to do with one delivery.

use std::borrow::Cow;

use aws_lambda_events::lambda_function_urls::LambdaFunctionUrlRequest;
use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::Sha256;
use weir_core::ids::RepositoryId;
use weir_core::settings::{Host, Settings};

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Enqueue(RepositoryId),
    BadSignature,
    Malformed(String),
    OtherEvent(String),
    OtherRepository(String),
    OtherRef(String),
}

impl Decision {
    /// The status and text that GitHub shows among the App's deliveries.
    pub fn answer(&self) -> (u16, String) {
        match self {
            Self::Enqueue(repository) => (202, format!("queued {repository}")),
            Self::BadSignature => {
                (401, "the signature is missing or does not match the webhook secret".to_owned())
            }
            Self::Malformed(reason) => (400, format!("malformed delivery: {reason}")),
            Self::OtherEvent(event) => (200, format!("ignored: Weir does not act on the event {event:?}")),
            Self::OtherRepository(name) => (200, format!("ignored: unknown repository {name:?}")),
            Self::OtherRef(name) => (200, format!("ignored: {name:?} is not the deploy branch")),
        }
    }
}

#[derive(Deserialize)]
struct Push {
    #[serde(rename = "ref")]
    reference: String,
    repository: PushedRepository,
}

#[derive(Deserialize)]
struct PushedRepository {
    full_name: String,
}

pub fn header<'a>(request: &'a LambdaFunctionUrlRequest, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

pub fn decide(request: &LambdaFunctionUrlRequest, secret: &SecretString, settings: &Settings) -> Decision {
    let Some(body) = body(request).filter(|body| is_signed(request, body, secret)) else {
        return Decision::BadSignature;
    };
    let Some(event) = header(request, "x-github-event") else {
        return Decision::Malformed("it has no X-GitHub-Event header".to_owned());
    };
    let is_form = header(request, "content-type")
        .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
    let field = form_urlencoded::parse(if is_form { &body } else { &[] }).find(|(name, _)| name == "payload");
    let json = field.as_ref().map_or(&*body, |(_, payload)| payload.as_bytes());

    if event != "push" {
        return match serde_json::from_slice::<serde::de::IgnoredAny>(json) {
            Ok(_) => Decision::OtherEvent(event.to_owned()),
            Err(error) => Decision::Malformed(error.to_string()),
        };
    }
    let push: Push = match serde_json::from_slice(json) {
        Ok(push) => push,
        Err(error) => return Decision::Malformed(error.to_string()),
    };
    match settings.repository_named(Host::GitHub, &push.repository.full_name) {
        None => Decision::OtherRepository(push.repository.full_name),
        Some((id, repository)) if repository.deploys(&push.reference) => Decision::Enqueue(id.clone()),
        Some(_) => Decision::OtherRef(push.reference),
    }
}

/// The bytes that GitHub sent and signed.
fn body(request: &LambdaFunctionUrlRequest) -> Option<Cow<'_, [u8]>> {
    let text = request.body.as_deref().unwrap_or_default();
    if request.is_base64_encoded {
        base64::engine::general_purpose::STANDARD.decode(text).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(text.as_bytes()))
    }
}

fn is_signed(request: &LambdaFunctionUrlRequest, body: &[u8], secret: &SecretString) -> bool {
    let claimed = header(request, "x-hub-signature-256")
        .and_then(|value| hex::decode(value.strip_prefix("sha256=")?).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes())
        .expect("HMAC takes a key of any length");
    claimed.is_some_and(|claimed| mac.chain_update(body).verify_slice(&claimed).is_ok())
}

#[cfg(test)]
mod tests;
