//! Signs in to GitHub as an App, and makes calls. Nothing is repeated: a second POST could double a comment.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use weir_aws::parameters::Parameters;
use weir_aws::{Error, SdkConfig};
use weir_core::github_app;
use weir_core::ids::Time;
use weir_core::settings::Settings;

use super::limits::{Kind, Limits, mark_refusal};
use crate::{BAD_KEY, Hosted, NO_APP};

/// A token lasts an hour.
const TOKEN_REUSE_SECONDS: u64 = 45 * 60;
/// How long a warm function may go on as an App that has been replaced.
const APP_CHECK_SECONDS: u64 = 10;
const PAGE_ITEMS: usize = 100;
const MAX_PAGES: usize = 30;
const MAX_CACHE_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope {
    Source,
    PullRequests,
}

#[derive(Clone)]
pub struct Token {
    pub secret: SecretString,
    /// The App's id or client id, whichever the operator stored.
    pub app: String,
    made: Time,
}

pub struct Client {
    http: reqwest::Client,
    parameters: Parameters,
    tokens: Mutex<HashMap<(String, Scope), Token>>,
    /// When it last looked whether the App has been replaced.
    checked: AtomicU64,
    /// Answers by URL. Asking whether one has changed does not count against the rate limit.
    cache: Mutex<HashMap<String, (HeaderValue, Vec<u8>)>>,
    limits: Limits,
}

/// Calls below one repository, with a token for it.
pub struct Session<'a> {
    client: &'a Client,
    settings: &'a Settings,
    name: &'a str,
    scope: Scope,
    pub token: Token,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Client {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        let agent = concat!("weir/", env!("CARGO_PKG_VERSION"));
        // Longer than the ten seconds after which GitHub itself gives a request up.
        let http = reqwest::Client::builder()
            .user_agent(agent)
            .connect_timeout(Duration::from_secs(4))
            .timeout(Duration::from_secs(12));
        let http = http.build().map_err(|error| Error::caused("set up an HTTP client", &error))?;
        Ok(Self {
            http,
            parameters: Parameters::new(config),
            tokens: Mutex::default(),
            checked: AtomicU64::new(weir_aws::now()),
            cache: Mutex::default(),
            limits: Limits::default(),
        })
    }

    pub async fn session<'a>(&'a self, hosted: Hosted<'a>, scope: Scope) -> Result<Session<'a>, Error> {
        self.forget_former_app(hosted.settings).await;
        let key = (hosted.repository.name.clone(), scope);
        let kept = locked(&self.tokens)
            .get(&key)
            .filter(|token| token.made + TOKEN_REUSE_SECONDS > weir_aws::now())
            .cloned();
        let token = match kept {
            Some(token) => token,
            None => self.token(hosted.settings, &[&hosted.repository.name], scope).await?,
        };
        locked(&self.tokens).insert(key, token.clone());
        Ok(self.session_with(hosted.settings, &hosted.repository.name, scope, token))
    }

    /// A replaced App's tokens work for as long as it stays installed.
    async fn forget_former_app(&self, settings: &Settings) {
        let now = weir_aws::now();
        let is_due = |last| (last + APP_CHECK_SECONDS <= now).then_some(now);
        if self.checked.try_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok()
            && let Ok(written) = self.parameters.written(&settings.name, github_app::ID).await
        {
            locked(&self.tokens).retain(|_, token| written.is_some_and(|written| written < token.made));
        }
    }

    pub fn session_with<'a>(
        &'a self,
        settings: &'a Settings,
        name: &'a str,
        scope: Scope,
        token: Token,
    ) -> Session<'a> {
        Session { client: self, settings, name, scope, token }
    }

    /// A new token for these repositories alone, which have one owner.
    pub async fn token(&self, settings: &Settings, names: &[&str], scope: Scope) -> Result<Token, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Issued {
            token: SecretString,
        }
        let (made, name) = (weir_aws::now(), names.first().copied().unwrap_or_default());
        let (app, jwt) = self.sign_in(settings).await?;

        let request = self.request(settings, Method::GET, &format!("/repos/{name}/installation"), &jwt);
        let action = format!("find the GitHub App's installation on {name} (is the App installed there?)");
        let installation: Installation =
            self.limits.obey(name, Kind::SignIn, &action, call(request, &action)).await?;

        let permissions = match scope {
            Scope::Source => json!({"contents": "read"}),
            Scope::PullRequests => json!({"contents": "read", "pull_requests": "write", "checks": "write"}),
        };
        let action = format!("get a GitHub token for {} with {permissions}", names.join(", "));
        let request = self.request(
            settings,
            Method::POST,
            &format!("/app/installations/{}/access_tokens", installation.id),
            &jwt,
        );
        let repositories: Vec<_> = names.iter().map(|name| name.rsplit('/').next()).collect();
        let request = request.json(&json!({"repositories": repositories, "permissions": permissions}));
        let issued: Issued = self.limits.obey(name, Kind::SignIn, &action, call(request, &action)).await?;
        Ok(Token { secret: issued.token, app, made })
    }

    /// Returns the App's id, and a JWT of its own.
    pub async fn sign_in(&self, settings: &Settings) -> Result<(String, String), Error> {
        let coded = |code: &str, mut error: Error| {
            error.code = Some(code.to_owned());
            error
        };
        let read = |name| self.parameters.read(&settings.name, name);
        let (app, key) = match tokio::try_join!(read(github_app::ID), read(github_app::PRIVATE_KEY)) {
            Err(error) if Parameters::is_absent(&error) => {
                return Err(coded(NO_APP, Error::new("sign in to GitHub", github_app::MISSING)));
            }
            result => result?,
        };
        let jwt = jwt(app.expose_secret(), &key).map_err(|error| {
            coded(BAD_KEY, Error::caused("sign with the GitHub App's private key", &error))
        })?;
        Ok((app.expose_secret().to_owned(), jwt))
    }

    pub fn request(&self, settings: &Settings, method: Method, path: &str, token: &str) -> RequestBuilder {
        self.anonymous(settings, method, path).bearer_auth(token)
    }

    pub fn anonymous(&self, settings: &Settings, method: Method, path: &str) -> RequestBuilder {
        (self.http.request(method, format!("{}{path}", settings.github_api_url)))
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28")
    }
}

impl Session<'_> {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        let path = format!("/repos/{}{path}", self.name);
        let action = format!("read {path} from GitHub");
        let known = locked(&self.client.cache).get(&path).cloned();
        let condition = known.iter().map(|(tag, _)| (IF_NONE_MATCH, tag.clone())).collect();
        let response =
            self.send(Kind::Read, self.request(Method::GET, &path).headers(condition), &action).await?;
        if let Some((_, bytes)) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return parse(&bytes, &action);
        }
        let tag = response.headers().get(ETAG).cloned();
        let bytes = body(response, &action).await?;
        let mut cache = locked(&self.client.cache);
        if cache.values().map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_CACHE_BYTES {
            cache.clear();
        }
        cache.extend(tag.map(|tag| (path, (tag, bytes.clone()))));
        parse(&bytes, &action)
    }

    /// `None` for 404, and for the 409 of a repository with no commits.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        match self.get(path).await {
            Err(error) if matches!(error.status, Some(404 | 409)) => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let (mut items, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MAX_PAGES {
            items.extend(
                self.get::<Vec<T>>(&format!("{path}{joint}per_page={PAGE_ITEMS}&page={page}")).await?,
            );
            if items.len() < page * PAGE_ITEMS {
                return Ok(items);
            }
        }
        Err(Error::new(
            format!("list {path} on GitHub"),
            format!("it has more than {} items", MAX_PAGES * PAGE_ITEMS),
        ))
    }

    /// Patches `existing`, or else posts to `collection`. Returns the id of what was written.
    pub async fn write(
        &self,
        collection: &str,
        existing: Option<String>,
        content: &Value,
    ) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Written {
            id: u64,
        }
        let method = if existing.is_some() { Method::PATCH } else { Method::POST };
        let path = format!("/repos/{}{}", self.name, existing.as_deref().unwrap_or(collection));
        let action = format!("write {path} on GitHub");
        let response = self.send(Kind::Write, self.request(method, &path).json(content), &action).await?;
        parse::<Written>(&body(response, &action).await?, &action).map(|written| written.id)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(self.settings, method, path, self.token.secret.expose_secret())
    }

    async fn send(&self, kind: Kind, request: RequestBuilder, action: &str) -> Result<Response, Error> {
        let result = self.client.limits.obey(self.name, kind, action, send(request, action)).await;
        if result.as_ref().is_err_and(|error| error.status == Some(401)) {
            locked(&self.client.tokens).remove(&(self.name.to_owned(), self.scope));
        }
        result
    }
}

/// Backdated for clock drift, and within GitHub's limit of ten minutes.
fn jwt(app: &str, key: &SecretString) -> jsonwebtoken::errors::Result<String> {
    let claims = json!({"iss": app, "iat": weir_aws::now() - 60, "exp": weir_aws::now() + 8 * 60});
    jsonwebtoken::encode(
        &Header::new(Algorithm::RS256),
        &claims,
        &EncodingKey::from_rsa_pem(key.expose_secret().as_bytes())?,
    )
}

pub async fn call<T: DeserializeOwned>(request: RequestBuilder, action: &str) -> Result<T, Error> {
    parse(&body(send(request, action).await?, action).await?, action)
}

pub(super) async fn send(request: RequestBuilder, action: &str) -> Result<Response, Error> {
    let response = request.send().await.map_err(|error| Error::caused(action, &error).transient())?;
    let status = response.status();
    if status.is_success() || status == StatusCode::NOT_MODIFIED {
        return Ok(response);
    }
    let headers = response.headers().clone();
    let reason = reason(&response.json().await.unwrap_or_default());
    let mut error = Error::new(action, format!("HTTP {status}: {reason}"));
    error.status = Some(status.as_u16());
    error.transient = status.is_server_error() || status == StatusCode::UNAUTHORIZED;
    if matches!(error.status, Some(403 | 429)) {
        mark_refusal(&mut error, &headers, &reason);
    }
    Err(error)
}

/// A 422 says only "Validation Failed", and lists what is wrong apart.
fn reason(answer: &Value) -> String {
    let message = answer["message"].as_str().unwrap_or("no reason given");
    answer.get("errors").map_or_else(|| message.to_owned(), |errors| format!("{message} {errors}"))
}

async fn body(response: Response, action: &str) -> Result<Vec<u8>, Error> {
    response.bytes().await.map(Vec::from).map_err(|error| Error::caused(action, &error).transient())
}

fn parse<T: DeserializeOwned>(bytes: &[u8], action: &str) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| Error::caused(action, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_what_github_found_wrong() {
        let answer = json!({"message": "Validation Failed", "errors": [{"message": "Body is too long"}]});
        assert_eq!(reason(&answer), r#"Validation Failed [{"message":"Body is too long"}]"#);
        assert_eq!(reason(&Value::Null), "no reason given");
    }
}
