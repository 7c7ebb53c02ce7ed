//! The public URL: verifies GitHub's signature, enqueues a hint and answers.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod delivery;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_lambda_events::lambda_function_urls::LambdaFunctionUrlRequest;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use secrecy::SecretString;
use serde_json::{Value, json};
use weir_aws::parameters::Parameters;
use weir_aws::queue::Queue;
use weir_aws::store::Store;
use weir_core::settings::Settings;

use crate::delivery::Decision;

/// Anyone can call this URL, so a call must not cost a read of the secret.
const CACHE_TIME: Duration = Duration::from_secs(30);

struct Webhook {
    installation: String,
    store: Store,
    parameters: Parameters,
    queue: Queue,
    cache: Mutex<Option<Arc<Known>>>,
}

struct Known {
    settings: Settings,
    secret: SecretString,
    read: Instant,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::tracing::init_default_subscriber();
    let config = weir_aws::config(Duration::from_secs(2)).await;
    let webhook = Webhook {
        installation: weir_aws::variable(weir_aws::INSTALLATION_VARIABLE)?,
        store: Store::of_function(&config)?,
        parameters: Parameters::new(&config),
        queue: Queue::new(&config),
        cache: Mutex::default(),
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| webhook.handle(event.payload))).await
}

impl Webhook {
    /// Lambda answers an error with a 502 that tells the caller nothing.
    async fn handle(&self, request: LambdaFunctionUrlRequest) -> Result<Value, Error> {
        let known = self.known().await?;
        let decision = delivery::decide(&request, &known.secret, &known.settings);
        if let Decision::Enqueue(group) = &decision {
            self.queue.hint(&known.settings, group).await?;
        }
        let (status, text) = decision.answer();
        let delivery = delivery::header(&request, "x-github-delivery");
        tracing::info!(status, delivery, "{text}");
        let headers =
            json!({"content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff"});
        Ok(json!({"statusCode": status, "headers": headers, "body": text}))
    }

    async fn known(&self) -> Result<Arc<Known>, weir_aws::Error> {
        let cache = || self.cache.lock().expect("no holder panics");
        if let Some(known) = cache().clone().filter(|known| known.read.elapsed() < CACHE_TIME) {
            return Ok(known);
        }
        let secret = self.parameters.read(&self.installation, "github/webhook-secret");
        let (settings, secret) = tokio::try_join!(self.store.settings(), secret)?;
        Ok(cache().insert(Arc::new(Known { settings, secret, read: Instant::now() })).clone())
    }
}
