//! The conductor's queue of hints.

use aws_config::SdkConfig;
use weir_core::protocol::Group;
use weir_core::settings::Settings;

use crate::Error;

pub struct Queue(aws_sdk_sqs::Client);

impl Queue {
    pub fn new(config: &SdkConfig) -> Self {
        Self(aws_sdk_sqs::Client::new(config))
    }

    pub async fn hint(&self, settings: &Settings, group: &Group) -> Result<(), Error> {
        let body = serde_json::json!(group).to_string();
        let request = (self.0.send_message())
            .queue_url(&settings.queue_url)
            .message_body(body)
            .message_group_id(format!("group/{group}"))
            // Hints are all alike, and SQS would drop the ones that follow within five minutes.
            .message_deduplication_id(crate::unique_id());
        request
            .send()
            .await
            .map(drop)
            .map_err(|error| Error::sdk(format!("enqueue a hint for {group}"), &error))
    }

    /// For news that is already stored, and that the sweep will find anyway.
    pub async fn nudge(&self, settings: &Settings, group: &Group) {
        if let Err(error) = self.hint(settings, group).await {
            tracing::warn!(%error, "left it to the sweep");
        }
    }
}
