//! Weir's event bus.

use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use weir_core::event::{Event, SOURCE};

use crate::Error;

/// What `PutEvents` takes at once. Events are bounded so that ten fit its size limit.
const BATCH: usize = 10;

pub struct Events(aws_sdk_eventbridge::Client);

impl Events {
    pub fn new(config: &SdkConfig) -> Self {
        Self(aws_sdk_eventbridge::Client::new(config))
    }

    /// Returns the ids of the events that the bus accepted. The rest are logged.
    pub async fn put(&self, bus: &str, events: &[Event]) -> Vec<String> {
        let entry = |event: &Event| {
            (PutEventsRequestEntry::builder().event_bus_name(bus).source(SOURCE))
                .detail_type(event.what.detail_type())
                .detail(serde_json::json!(event).to_string())
                .build()
        };
        let mut accepted = Vec::new();
        for batch in events.chunks(BATCH) {
            let answer = match self
                .0
                .put_events()
                .set_entries(Some(batch.iter().map(entry).collect()))
                .send()
                .await
            {
                Ok(answer) => answer,
                Err(error) => {
                    tracing::error!(error = %Error::sdk("put events", &error), "events stay in the outbox");
                    break;
                }
            };
            for (event, result) in batch.iter().zip(answer.entries()) {
                match result.error_code() {
                    None => accepted.push(event.id.clone()),
                    Some(code) => tracing::error!(code, event = event.id, "an event stays in the outbox"),
                }
            }
        }
        accepted
    }
}
