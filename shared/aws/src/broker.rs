//! The broker's client, for the runner and the CLI.

use std::time::Duration;

use aws_config::SdkConfig;
use weir_core::protocol::{Envelope, Request, Response};

use crate::functions::Functions;
use crate::{Error, identity};

pub struct Broker {
    config: SdkConfig,
    functions: Functions,
    installation: String,
    attempts: u32,
}

impl Broker {
    /// Every request may be repeated, so a passing fault is tried `attempts` times, ever more slowly.
    pub fn new(config: &SdkConfig, installation: &str, attempts: u32) -> Self {
        Self {
            config: config.clone(),
            functions: Functions::new(config),
            installation: installation.to_owned(),
            attempts,
        }
    }

    pub async fn call(&self, request: &Request) -> Result<Response, Error> {
        let request = serde_json::json!(request).to_string();
        let mut attempt = 1;
        loop {
            match self.try_call(&request).await {
                Err(error) if error.transient && attempt < self.attempts => {
                    tokio::time::sleep(Duration::from_millis(250 << attempt.min(6))).await;
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    async fn try_call(&self, request: &str) -> Result<Response, Error> {
        let proof = identity::prove(&self.config, &self.installation, request).await?;
        let envelope = Envelope { request: request.to_owned(), proof };
        self.functions.call(&format!("{}-broker", self.installation), &envelope).await
    }
}
