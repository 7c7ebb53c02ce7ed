//! Leaves GitHub alone while a rate limit lasts. It may ban an App that goes on calling.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::time::{Instant, sleep_until};
use weir_aws::Error;

use super::client::locked;

const RATE_LIMITED: &str = "RateLimited";
/// GitHub's advice for a rate limit that names no time.
const LIMIT_SECONDS: u64 = 60;
/// Its longest window.
const MAX_SECONDS: u64 = 60 * 60;
/// A call waits this long for its turn, since failing would leave its work to the sweep.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each is limited apart. So too many comments hold up no deploy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    SignIn,
    Read,
    Write,
}

/// When each limit ends. Limits belong to an installation, and an owner has one.
#[derive(Default)]
pub struct Limits(Mutex<HashMap<(String, Kind), Instant>>);

impl Limits {
    /// Makes a call about the repository `name`, unless GitHub has asked for none.
    pub async fn obey<T>(
        &self,
        name: &str,
        kind: Kind,
        action: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let owner = name.split('/').next().unwrap_or_default().to_lowercase();
        let key = (owner, kind);
        let known = locked(&self.0).get(&key).copied();
        if let Some(end) = known {
            let left = end.saturating_duration_since(Instant::now());
            if left > PATIENCE {
                let seconds = left.as_secs() + 1;
                let mut error = Error::new(action, format!("GitHub's rate limit lasts {seconds} s more"));
                error.retry_after = Some(seconds);
                return Err(error.transient());
            }
            sleep_until(end).await;
        }
        call.await.inspect_err(|error| {
            if let (Some(RATE_LIMITED), Some(seconds)) = (error.code.as_deref(), error.retry_after) {
                locked(&self.0).insert(key, Instant::now() + Duration::from_secs(seconds));
            }
        })
    }
}

/// A missing permission is a 403 too. It is tried again as slowly, but holds up no other call.
pub fn mark_refusal(error: &mut Error, headers: &HeaderMap, reason: &str) {
    let named = named_seconds(headers);
    let is_limit = error.status == Some(429) || named.is_some() || reason.contains("rate limit");
    error.code = is_limit.then(|| RATE_LIMITED.to_owned());
    (error.retry_after, error.transient) = (Some(named.unwrap_or(LIMIT_SECONDS).min(MAX_SECONDS)), true);
}

fn named_seconds(headers: &HeaderMap) -> Option<u64> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    number(RETRY_AFTER.as_str()).or(reset.map(|reset| reset.saturating_sub(weir_aws::now())))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::super::client::send;
    use super::*;

    /// Returns whether a server that would give `answer` was called.
    async fn reaches(limits: &Limits, name: &str, kind: Kind, (head, message): (&str, &str)) -> bool {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{{\"message\": \"{message}\"}}");
        let call = async {
            std::thread::spawn(move || {
                let mut stream = listener.accept().unwrap().0;
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                stream.write_all(answer.as_bytes()).unwrap();
            });
            send(reqwest::Client::builder().no_proxy().build().unwrap().get(url), "ask").await
        };
        match limits.obey(name, kind, "ask", call).await {
            Err(error) if error.status.is_none() => {
                assert!(error.transient && error.retry_after > Some(30), "{error}");
                false
            }
            _ => true,
        }
    }

    const FINE: (&str, &str) = ("200 OK", "");

    #[tokio::test]
    async fn a_limit_stops_one_owners_calls_of_one_kind() {
        let reset = weir_aws::now() + 600;
        let used_up = format!("403 No\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: {reset}");
        let unnamed = ("403 No", "You have exceeded a secondary rate limit.");
        for refusal in [("429 No", ""), ("403 No\r\nretry-after: 600", ""), (&used_up, ""), unnamed] {
            let limits = Limits::default();
            assert!(reaches(&limits, "acme/infra", Kind::Write, refusal).await);
            assert!(!reaches(&limits, "Acme/apps", Kind::Write, FINE).await, "{refusal:?}");
            assert!(reaches(&limits, "acme/infra", Kind::Read, FINE).await);
            assert!(reaches(&limits, "other/infra", Kind::Write, FINE).await);
        }
    }

    #[tokio::test]
    async fn a_missing_permission_stops_nothing_and_a_short_limit_is_waited_for() {
        let (limits, started) = (Limits::default(), Instant::now());
        let denied = ("403 No\r\nx-ratelimit-remaining: 9", "Resource not accessible by integration");
        for answer in [denied, ("429 No\r\nretry-after: 1", ""), FINE] {
            assert!(reaches(&limits, "acme/infra", Kind::Write, answer).await);
        }
        assert!(started.elapsed() >= Duration::from_secs(1));
    }
}
