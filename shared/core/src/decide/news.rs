//! Notes what calls for a plan: a new version at the tip, a changed value, or staged parameters.

use super::Pass;
use crate::exchange::Catalogue;
use crate::ids::{RepositoryId, TargetId, Time};
use crate::index::{Index, Target};
use crate::ledger::{AttemptResult, Entry, Errand, Request, Sender};
use crate::rollout;
use crate::task::Task;

impl Pass<'_> {
    /// Leaves an entry for each of the tip's targets. `change` is a number that has not been given out.
    pub(super) fn follow_tip(&mut self, tip: &Index, change: u64) {
        let unproven = rollout::unproven(&tip.targets, &self.ledger.entries);
        for target in &tip.targets {
            let entry = self.ledger.entries.get(&target.id);
            let is_back = entry.is_some_and(|entry| entry.removal.is_some());
            let known = entry.and_then(|entry| entry.version.as_ref()).map(|(fingerprint, _)| fingerprint);
            // A broken commit is no new version: its revert must find a rollback still in place.
            if is_back || known.is_none_or(|known| *known != target.fingerprint && !target.stopped) {
                let entry = self.entry(&target.id);
                entry.removal = None;
                if entry.version.is_none() {
                    entry.arrived = change;
                }
                if entry.is_proven()
                    && target.rollout.as_ref().is_none_or(|rollout| !unproven.contains(rollout.name.as_str()))
                {
                    entry.good = entry
                        .applied
                        .as_ref()
                        .map(|applied| (applied.job.clone(), applied.inputs.fingerprint.clone()));
                }
                (entry.version, entry.pin) = (Some((target.fingerprint.clone(), change)), None);
                entry.request.take_if(|request| {
                    request.skip_upstreams || request.sender.is_none() || request.task == Task::Destroy
                });
                self.ledger.head.serial = change;
            }
        }
        self.follow_removals(tip, change);
        self.hear_values(tip);
        for target in tip.targets.iter().filter(|target| target.promotion.is_some()) {
            self.hear_staged(target, tip);
        }
    }

    pub(super) fn request(
        &mut self,
        id: &TargetId,
        task: Task,
        sender: Option<Sender>,
        skip_upstreams: bool,
    ) {
        self.ledger.head.serial += 1;
        let number = self.ledger.head.serial;
        self.entry(id).request = Some(Request { number, task, sender, skip_upstreams });
    }

    /// The index's own edges are in a target's inputs. These are the rest, from any repository.
    fn hear_values(&mut self, tip: &Index) {
        let entries = &self.ledger.entries;
        if entries.values().all(|entry| entry.reads.is_empty()) {
            return;
        }
        let mut catalogue = Catalogue::new(self.ledgers());
        let unheard = tip.targets.iter().filter_map(|target| {
            let entry = &entries[&target.id];
            let newest = entry.reads.iter().filter_map(|read| {
                let is_news = |repository: &RepositoryId, producer: &TargetId| {
                    repository != self.seen.id || target.misses(producer, read)
                };
                catalogue.producers(read, is_news).iter().map(|producer| producer.changed).max()
            });
            let newest = newest.max()?;
            (newest > entry.heard).then_some((&target.id, newest))
        });
        for (id, newest) in unheard.collect::<Vec<_>>() {
            let entry = self.entry(id);
            (entry.heard, entry.round) = (newest, entry.round + 1);
        }
    }

    fn hear_staged(&mut self, target: &Target, tip: &Index) {
        let (now, edits) = (self.now, self.seen.edits);
        let settled =
            target.promotion.as_ref().filter(|promotion| promotion.file.is_none()).and_then(|promotion| {
                let (last, settle): (Time, _) = (edits?.last(promotion)?, promotion.settle_seconds?);
                (now >= last + settle).then_some(last)
            });
        let entry = self.entry(&target.id);
        let edited = settled.filter(|last| *last > entry.heard);
        let committed = entry.promoted_for.replace(tip.commit.id.clone()).as_ref() != Some(&tip.commit.id);
        entry.heard = edited.unwrap_or(entry.heard);
        // A waiting diff is replaced only if a look finds another, and an approved one is made again anyway.
        if entry.waiting().is_some() {
            if edited.is_some() || committed {
                entry.errand.get_or_insert(Errand::new(Task::Check, None));
            }
        } else if edited.is_some() || (committed && !is_approved(entry)) {
            entry.round += 1;
        }
    }
}

fn is_approved(entry: &Entry) -> bool {
    matches!(
        entry.attempt.as_ref().map(|attempt| &attempt.result),
        Some(AttemptResult::Continue { approval: Some(_), .. })
    )
}
