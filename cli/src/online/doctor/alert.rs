//! Sends a test alert, and follows it as far as the topics.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use weir_core::delivery::Delivery;
use weir_core::doctor::{Finding, Probe};
use weir_core::event::Event;
use weir_core::keys;
use weir_core::protocol::Response;
use weir_render::doctor::Check;

use super::probes;
use crate::online::installation::Installation;

/// As long as the notifier may run, with time for the bus.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);

/// An event must be of some repository, and reaches a team's topic only if the team has a binding there.
pub fn probe(installation: &Installation, team: Option<&str>) -> Result<Probe> {
    let fits = |id: &&_| installation.settings.repositories[*id].has_team(team);
    let repository = installation.repositories.iter().find(fits).with_context(|| match team {
        Some(team) => format!("no binding has the team {team:?}; check --team and --repository"),
        None => "a test alert needs a repository; add one to the module's `repositories`".to_owned(),
    })?;
    let (team, nonce) = (team.map(str::to_owned), weir_aws::unique_id());
    Ok(Probe::TestAlert { repository: repository.clone(), team, nonce })
}

pub async fn test(installation: &Installation, probe: Probe) -> Check {
    let (subject, finding) = match send(installation, probe).await {
        Err(error) => ("not sent".to_owned(), Some(Finding::unchecked(error))),
        Ok(event) => (
            format!("sent as {}; see that it arrives", event.id),
            follow(installation, &event).await.map_err(Finding::unchecked).unwrap_or_else(Some),
        ),
    };
    Check::new("test-alert", subject, finding)
}

async fn send(installation: &Installation, probe: Probe) -> Result<Event> {
    match probes::ask(installation, probe).await? {
        Response::Sent(event) => Ok(*event),
        _ => bail!("the broker answered another question"),
    }
}

async fn follow(installation: &Installation, event: &Event) -> Result<Option<Finding>> {
    let alert =
        weir_render::alert::alert(event, &installation.settings).context("the event makes no alert")?;
    let began = Instant::now();
    let sent = loop {
        match installation.store.read(&keys::alert(&event.id)).await?.and_then(Delivery::settled) {
            Some(sent) => break sent,
            _ if began.elapsed() > PATIENCE => break BTreeSet::new(),
            _ => tokio::time::sleep(PAUSE).await,
        }
    };
    let topics: Vec<_> =
        alert.topics().into_keys().filter(|it| !sent.contains(*it)).map(str::to_owned).collect();
    Ok((!topics.is_empty()).then(|| Finding::AlertUndelivered { alert: event.id.clone(), topics }))
}
