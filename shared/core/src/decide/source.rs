//! Follows the deploy branch's tip and gets it indexed.

use super::{Pass, Tip};
use crate::event::Problem;
use crate::github_app;
use crate::ledger::{INDEX_ATTEMPTS, Indexing, Obstacle, Trouble};

/// Longer than the indexer may wait in Lambda's queue and then run.
pub(super) const INDEX_SECONDS: u64 = 330;
const OUTAGE_ALERT_SECONDS: u64 = 10 * 60;

impl Pass<'_> {
    pub(super) fn follow_source(&mut self) {
        let head = &mut self.ledger.head;
        let loaded = self.seen.index.map(|(key, _)| key);
        if let Some(key) = loaded.filter(|key| head.index.as_deref() != Some(key)) {
            head.index = Some(key.to_owned());
            head.causes.clear();
        }
        let message = match self.seen.tip {
            Tip::Index(key) => {
                head.outage = None;
                if loaded == Some(key) {
                    head.indexing = None;
                } else {
                    self.await_index(key);
                }
                return;
            }
            Tip::NoBranch => format!("the branch `{}` does not exist", self.seen.repository.branch),
            Tip::NoApp => github_app::MISSING.to_owned(),
            Tip::Unreadable(message) => message.clone(),
        };
        // The time from installing to `weir setup github` is no outage, nor the start of one.
        let obstacle = (*self.seen.tip == Tip::NoApp).then_some(Obstacle::NoApp);
        let awaits_setup = obstacle.is_some() && head.index.is_none();
        head.outage.take_if(|outage| outage.obstacle != obstacle);
        let outage =
            head.outage.get_or_insert(Trouble { since: self.now, message, obstacle, reported: false });
        if !awaits_setup && outage.has_lasted(OUTAGE_ALERT_SECONDS, self.now) {
            self.problems.push(Problem::HostUnreadable { message: outage.message.clone() });
        }
    }

    fn await_index(&mut self, key: &str) {
        let head = &mut self.ledger.head;
        let Some(indexing) = head.indexing.as_mut().filter(|indexing| indexing.key == key) else {
            head.serial += 1;
            let (key, serial) = (key.to_owned(), head.serial);
            head.indexing = Some(Indexing { key, serial, sent: None, failures: 0, last_failure: None });
            return;
        };
        let overdue = indexing.sent.is_some_and(|sent| self.now >= sent + INDEX_SECONDS);
        let message = match self.seen.index_failure.filter(|failure| failure.serial == indexing.serial) {
            Some(failure) if overdue || indexing.failures < INDEX_ATTEMPTS => failure.message.clone(),
            None if overdue => {
                "the indexer gave no result; it may have run out of time, memory or disk".to_owned()
            }
            _ => return,
        };
        indexing.failures += 1;
        indexing.last_failure = Some(message.clone());
        if indexing.failures == INDEX_ATTEMPTS {
            self.problems.push(Problem::IndexFailed { message });
        } else {
            head.serial += 1;
            (indexing.serial, indexing.sent) = (head.serial, None);
        }
    }
}
