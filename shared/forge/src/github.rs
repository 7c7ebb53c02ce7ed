//! GitHub, as an App.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use percent_encoding::utf8_percent_encode;
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use weir_aws::identity::RESERVED;
use weir_aws::parameters::Parameters;
use weir_aws::{Error, SdkConfig};
use weir_core::ids::{CommitId, Time};
use weir_core::settings::{Repository, Settings};

use crate::Remote;

/// A token lasts an hour.
const TOKEN_REUSE_SECONDS: u64 = 45 * 60;

pub struct GitHub {
    http: reqwest::Client,
    parameters: Parameters,
    /// By repository, with the time when each was made.
    tokens: Mutex<HashMap<String, (SecretString, Time)>>,
}

impl GitHub {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        let agent = concat!("weir/", env!("CARGO_PKG_VERSION"));
        let http = reqwest::Client::builder().user_agent(agent).timeout(Duration::from_secs(6)).build();
        let http = http.map_err(|error| Error::caused("set up an HTTP client", &error))?;
        Ok(Self { http, parameters: Parameters::new(config), tokens: Mutex::default() })
    }

    pub async fn tip(&self, settings: &Settings, repository: &Repository) -> Result<Option<CommitId>, Error> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: String,
        }
        let segments =
            repository.branch.split('/').map(|segment| utf8_percent_encode(segment, RESERVED).to_string());
        let path = format!("/git/ref/heads/{}", segments.collect::<Vec<_>>().join("/"));
        let token = self.token(settings, &repository.name).await?;
        match self.get::<Reference>(settings, &repository.name, &path, &token).await {
            Ok(reference) => Ok(Some(reference.object.sha.into())),
            // 409 is a repository with no commits.
            Err(error) if matches!(error.status, Some(404 | 409)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn remote(&self, settings: &Settings, repository: &Repository) -> Result<Remote, Error> {
        #[derive(Deserialize)]
        struct Details {
            clone_url: String,
        }
        let token = self.token(settings, &repository.name).await?;
        let details: Details = self.get(settings, &repository.name, "", &token).await?;
        Ok(Remote::basic(details.clone_url, "x-access-token", token.expose_secret()))
    }

    /// Reads a path below the repository.
    async fn get<T: DeserializeOwned>(
        &self,
        settings: &Settings,
        name: &str,
        path: &str,
        token: &SecretString,
    ) -> Result<T, Error> {
        let request =
            self.request(settings, Method::GET, &format!("/repos/{name}{path}"), token.expose_secret());
        let result = send(request, &format!("read {name} from GitHub")).await;
        if result.as_ref().is_err_and(|error| error.status == Some(401)) {
            self.tokens().remove(name);
        }
        result
    }

    fn tokens(&self) -> MutexGuard<'_, HashMap<String, (SecretString, Time)>> {
        self.tokens.lock().expect("no holder panics")
    }

    /// A token that can only read this one repository.
    async fn token(&self, settings: &Settings, name: &str) -> Result<SecretString, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Token {
            token: SecretString,
        }
        if let Some((token, _)) =
            self.tokens().get(name).filter(|(_, made)| made + TOKEN_REUSE_SECONDS > weir_aws::now())
        {
            return Ok(token.clone());
        }
        let jwt = self.app_jwt(settings).await?;
        let request = self.request(settings, Method::GET, &format!("/repos/{name}/installation"), &jwt);
        let action = format!("find the GitHub App's installation on {name} (is the App installed there?)");
        let installation: Installation = send(request, &action).await?;

        let scope = json!({"repositories": [name.rsplit('/').next()], "permissions": {"contents": "read"}});
        let path = format!("/app/installations/{}/access_tokens", installation.id);
        let request = self.request(settings, Method::POST, &path, &jwt).json(&scope);
        let token: Token = send(request, &format!("get a GitHub token for {name}")).await?;
        self.tokens().insert(name.to_owned(), (token.token.clone(), weir_aws::now()));
        Ok(token.token)
    }

    async fn app_jwt(&self, settings: &Settings) -> Result<String, Error> {
        let read = |name| self.parameters.read(&settings.name, name);
        let (app, key) = tokio::try_join!(read("github/app-id"), read("github/private-key"))?;
        let failed = |error| Error::caused("sign with the GitHub App's private key", &error);
        let key = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes()).map_err(failed)?;
        // Backdated for clock drift, and within GitHub's limit of ten minutes.
        let claims =
            json!({"iss": app.expose_secret(), "iat": weir_aws::now() - 60, "exp": weir_aws::now() + 8 * 60});
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).map_err(failed)
    }

    fn request(&self, settings: &Settings, method: Method, path: &str, token: &str) -> RequestBuilder {
        (self.http.request(method, format!("{}{path}", settings.github_api_url)))
            .bearer_auth(token)
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28")
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder, action: &str) -> Result<T, Error> {
    let response = request.send().await.map_err(|error| Error::caused(action, &error).transient())?;
    let status = response.status();
    if status.is_success() {
        return response.json().await.map_err(|error| Error::caused(action, &error));
    }
    let body: serde_json::Value = response.json().await.unwrap_or_default();
    let mut error = Error::new(
        action,
        format!("HTTP {status}: {}", body["message"].as_str().unwrap_or("no reason given")),
    );
    error.status = Some(status.as_u16());
    Err(error)
}
