//! The topics' subscribers, and the test alert. People do neither themselves: an endpoint may hold a
//! token, and whoever can put one event can forge any.

use futures::future::try_join_all;
use weir_aws::events::Events;
use weir_aws::topics::Topics;
use weir_core::doctor::{Finding, subscriptions};
use weir_core::event::{self, Event, What};
use weir_core::hash::Hash;
use weir_core::ids::{Principal, RepositoryId};
use weir_core::protocol::Response;
use weir_core::settings::Settings;

use super::{Deadline, all};
use crate::{Broker, Stop};

impl Broker {
    pub(super) async fn count_subscribers(&self, settings: &Settings, deadline: Deadline) -> Vec<Finding> {
        let client = &Topics::new(&self.config);
        let examine = |topics: Vec<String>| {
            deadline.on("the subscriptions", async move {
                let found = try_join_all(topics.iter().map(|topic| client.subscriptions(topic))).await?;
                Ok(subscriptions::judge(topics, &found.concat()))
            })
        };
        all(subscriptions::audiences(settings).into_iter().map(examine).collect()).await
    }

    pub(super) async fn send_test_alert(
        &self,
        settings: &Settings,
        by: Principal,
        repository: RepositoryId,
        team: Option<String>,
        nonce: &str,
    ) -> Result<Response, Stop> {
        if !settings.repositories.get(&repository).is_some_and(|known| known.has_team(team.as_deref())) {
            return Err(Stop::refused("this installation has no such repository, or it has no such team"));
        }
        let event = Event {
            version: event::VERSION,
            id: Hash::of(&("test alert", nonce)).short().to_owned(),
            time: weir_aws::now(),
            sequence: 0,
            installation: settings.name.clone(),
            repository,
            team,
            what: What::TestAlert { by },
        };
        if Events::new(&self.config).put(&settings.event_bus, std::slice::from_ref(&event)).await.is_empty() {
            return Err(Stop::refused(
                "the event bus did not take the test alert; the broker's log says why",
            ));
        }
        Ok(Response::Sent(Box::new(event)))
    }
}
