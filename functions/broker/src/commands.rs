//! Stores a person's command, with who sent it, for the conductor to judge.

use weir_core::command::{Command, Inbox, Letter};
use weir_core::ids::{Principal, RepositoryId};
use weir_core::keys;
use weir_core::pages::StoredHead;
use weir_core::protocol::Response;
use weir_core::settings::Settings;

use crate::{Broker, Stop};

/// Every reconcile reads the inbox, so it must stay small.
const MAX_LETTER_BYTES: usize = 4096;

impl Broker {
    pub async fn post_command(
        &self,
        settings: &Settings,
        repository: &RepositoryId,
        by: Principal,
        command: Command,
        nonce: String,
    ) -> Result<Response, Stop> {
        if !settings.repositories.contains_key(repository) {
            return Err(Stop::Refused(format!("this installation has no repository {repository}")));
        }
        let letter = Letter { number: 0, nonce, by, at: weir_aws::now(), command };
        if weir_core::format::encode(&letter).len() > MAX_LETTER_BYTES {
            return Err(Stop::Refused(format!("a command may take at most {MAX_LETTER_BYTES} bytes")));
        }
        let stored = self.store.read::<StoredHead>(&keys::ledger_head(repository)).await?;
        let answered = stored.map_or(0, |stored| stored.head.answered);
        let post = |inbox: &mut Option<Inbox>| inbox.get_or_insert_default().post(letter.clone(), answered);
        let number = self.store.update(&keys::inbox(repository), post).await?.map_err(Stop::refused)?;
        tracing::info!(%repository, number, by = %letter.by, command = ?letter.command, "took a command");
        self.queue.nudge(settings, repository).await;
        Ok(Response::Queued(number))
    }
}
