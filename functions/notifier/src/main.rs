//! Turns Weir's events into SNS alerts, one for each however often it is delivered.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

use std::time::Duration;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::{Deserialize, Serialize};
use weir_aws::store::Store;
use weir_aws::topics::Topics;
use weir_core::event::Event;
use weir_core::ids::Time;
use weir_core::keys;

/// Longer than this function runs, and shorter than Lambda's wait before it tries again.
const LEASE_SECONDS: u64 = 30;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Delivery {
    /// The invocation that may send it, and since when.
    sender: String,
    since: Time,
    sent: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::tracing::init_default_subscriber();
    let config = weir_aws::config(Duration::from_secs(3)).await;
    let (store, topics) = (Store::of_function(&config)?, Topics::new(&config));
    lambda_runtime::run(service_fn(|event| notify(&store, &topics, event))).await
}

async fn notify(
    store: &Store,
    topics: &Topics,
    delivered: LambdaEvent<EventBridgeEvent<Event>>,
) -> Result<(), Error> {
    let event = delivered.payload.detail;
    let settings = store.settings().await?;
    let Some(alert) = weir_render::alert::alert(&event, &settings) else { return Ok(()) };

    let (key, own) = (
        keys::alert(&event.id),
        Delivery { sender: weir_aws::unique_id(), since: weir_aws::now(), sent: false },
    );
    let lease = |stored: &mut Option<Delivery>| {
        stored.take_if(|other| !other.sent && other.since + LEASE_SECONDS < own.since);
        stored.get_or_insert_with(|| own.clone()).clone()
    };
    match store.update(&key, lease).await? {
        Delivery { sent: true, .. } => tracing::info!(event = event.id, "already sent"),
        other if other != own => {
            return Err(format!("another invocation is sending the alert for {}", event.id).into());
        }
        _ => {
            topics.publish(&settings.topic_arn, &alert.subject, &alert.body).await?;
            tracing::info!(event = event.id, "sent");
            // Failing here would send the alert again for certain.
            if let Err(error) = store.write(&key, &Delivery { sent: true, ..own }).await {
                tracing::warn!(%error, "a repeated event may alert again");
            }
        }
    }
    Ok(())
}
