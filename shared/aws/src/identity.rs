//! Proof of an AWS identity: a presigned `GetCallerIdentity` that the verifier sends to STS.
//!
//! The signature covers the installation and the request, so a proof is good for nothing else.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use weir_core::hash::Hash;
use weir_core::ids::Principal;

use crate::Error;

const SIGNED_HEADERS: &str = "host;x-weir-audience;x-weir-request";
const SIGNATURE_FIELDS: [&str; 7] = [
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "X-Amz-SignedHeaders",
];
/// What a URL must escape, in SigV4's spelling.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub async fn prove(config: &SdkConfig, installation: &str, request: &str) -> Result<String, Error> {
    let failed = |error: &dyn std::error::Error| Error::caused("sign a proof of identity", error);
    let identity = crate::credentials(config).await?.into();
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_mins(5));
    let parameters = (v4::SigningParams::builder().identity(&identity).region(crate::region(config)?))
        .name("sts")
        .time(SystemTime::now())
        .settings(settings)
        .build()
        .map_err(|error| failed(&error))?;

    let (url, headers) = (url(config).await?, headers(installation, request));
    let headers = headers.iter().map(|(name, value)| (*name, value.as_str()));
    let signable = SignableRequest::new("GET", &url, headers, SignableBody::Bytes(&[]))
        .map_err(|error| failed(&error))?;
    let (signed, _) = sign(signable, &parameters.into()).map_err(|error| failed(&error))?.into_parts();
    Ok(query(signed.params().iter().map(|(name, value)| (*name, value.as_ref()))))
}

pub struct Verifier {
    http: reqwest::Client,
    url: String,
    installation: String,
}

impl Verifier {
    pub async fn new(config: &SdkConfig, installation: String) -> Result<Self, Error> {
        let http = reqwest::Client::builder()
            .timeout(Duration::from_secs(5))
            .redirect(reqwest::redirect::Policy::none());
        let http = http.build().map_err(|error| Error::caused("set up an HTTP client", &error))?;
        Ok(Self { http, url: url(config).await?, installation })
    }

    /// `None` if the proof does not hold for this request.
    pub async fn verify(&self, proof: &str, request: &str) -> Result<Option<Principal>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            #[serde(rename = "GetCallerIdentityResult")]
            result: Identity,
        }
        #[derive(Deserialize)]
        struct Identity {
            #[serde(rename = "Arn")]
            arn: String,
        }

        let action = "check a proof of identity with STS";
        let failed = |error: reqwest::Error| Error::caused(action, &error.without_url()).transient();
        // The caller supplies only a signature: the host, the action and the headers are ours.
        let Some(signature) = signature(proof) else { return Ok(None) };
        let mut call = self.http.get(format!("{}&{signature}", self.url));
        for (name, value) in headers(&self.installation, request) {
            call = call.header(name, value);
        }
        let response = call.send().await.map_err(failed)?;
        let status = response.status();
        let body = response.text().await.map_err(failed)?;
        if status.is_success() {
            let answer: Answer =
                quick_xml::de::from_str(&body).map_err(|error| Error::caused(action, &error))?;
            Ok(Some(answer.result.arn.into()))
        } else if matches!(status.as_u16(), 400 | 403) && !body.contains("Throttling") {
            Ok(None)
        } else {
            Err(Error::new(action, format!("HTTP {status}")).transient())
        }
    }
}

/// The proof written afresh, if it holds only signature fields, once each, and signs our headers.
fn signature(proof: &str) -> Option<String> {
    let fields: Vec<_> = form_urlencoded::parse(proof.as_bytes()).collect();
    let only_once = |name: &str| fields.iter().filter(|(other, _)| other == name).count() == 1;
    let sound = fields.len() <= SIGNATURE_FIELDS.len()
        && fields.iter().all(|(name, _)| SIGNATURE_FIELDS.contains(&name.as_ref()) && only_once(name))
        && fields.iter().any(|(name, value)| name == "X-Amz-SignedHeaders" && value == SIGNED_HEADERS);
    sound.then(|| query(fields.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))))
}

fn query<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    fields
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)))
        .collect::<Vec<_>>()
        .join("&")
}

fn headers(installation: &str, request: &str) -> [(&'static str, String); 2] {
    [
        ("x-weir-audience", installation.to_owned()),
        ("x-weir-request", Hash::of_bytes(request.as_bytes()).to_string()),
    ]
}

async fn url(config: &SdkConfig) -> Result<String, Error> {
    let action = "find the STS endpoint";
    let parameters = Params::builder()
        .region(crate::region(config)?)
        .set_endpoint(config.endpoint_url().map(str::to_owned));
    let parameters = parameters.build().map_err(|error| Error::caused(action, &error))?;
    let endpoint = DefaultResolver::new()
        .resolve_endpoint(&parameters)
        .await
        .map_err(|error| Error::caused(action, &*error))?;
    Ok(format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url().trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_can_carry_nothing_but_a_signature_over_our_headers() {
        let sound = "X-Amz-Signature=ab&X-Amz-SignedHeaders=host%3Bx-weir-audience%3Bx-weir-request";
        assert_eq!(signature(sound).as_deref(), Some(sound));
        assert_eq!(signature("X-Amz-Signature=ab&X-Amz-SignedHeaders=host"), None);
        assert_eq!(signature(&format!("{sound}&Action=AssumeRole")), None);
        assert_eq!(signature(&format!("X-Amz-SignedHeaders=host&{sound}")), None);
    }
}
