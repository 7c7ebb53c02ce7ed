//! What a warm function need not download again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weir_aws::Error;
use weir_aws::ledgers::StoredLedger;
use weir_aws::store::Store;
use weir_aws::watches::StoredRegistry;
use weir_core::ids::RepositoryId;
use weir_core::index::Index;
use weir_core::preview::registry::Registry;
use weir_core::protocol::Group;

/// In targets and entries, of about 3 KB each. A repository of 5,000 targets fits with two of its previews.
const MAX_WEIGHT: usize = 22_000;
/// What an empty memory counts as, since pull requests come and go.
const OWN_WEIGHT: usize = 50;

/// Each part changes in one step, so a hint that is cut short leaves nothing half-updated.
#[derive(Default)]
pub struct Memory {
    pub ledger: StoredLedger,
    pub index: Option<(String, Arc<Index>)>,
    pub neighbours: BTreeMap<RepositoryId, StoredLedger>,
}

/// All of a repository's previews read the one memory of its deploys.
pub type Shared = Arc<tokio::sync::Mutex<Memory>>;

/// The last used comes last.
#[derive(Default)]
pub struct Memories(Mutex<Vec<(Group, Shared)>>);

/// Apart from the memories, so that the sweep waits for no deploy.
#[derive(Default)]
pub struct Registries(Mutex<BTreeMap<RepositoryId, Arc<tokio::sync::Mutex<StoredRegistry>>>>);

impl Registries {
    pub async fn read(&self, store: &Store, id: &RepositoryId) -> Result<Registry, Error> {
        let stored = self.0.lock().expect("no holder panics").entry(id.clone()).or_default().clone();
        stored.lock().await.read(store, id).await
    }
}

impl Memory {
    fn weight(&self) -> usize {
        let entries: usize = self.neighbours.values().chain([&self.ledger]).map(StoredLedger::size).sum();
        OWN_WEIGHT + entries + self.index.as_ref().map_or(0, |(_, index)| index.targets.len())
    }
}

impl Memories {
    /// Also forgets the longest unused, if they take too much room.
    pub fn of(&self, group: &Group) -> Shared {
        let mut all = self.0.lock().expect("no holder panics");
        let known = all.iter().position(|(known, _)| known == group);
        let wanted = known.map_or_else(Shared::default, |place| all.remove(place).1);
        all.push((group.clone(), wanted.clone()));

        let weigh = |memory: &Shared| memory.try_lock().map_or(0, |memory| memory.weight());
        let mut weight: usize = all.iter().map(|(_, memory)| weigh(memory)).sum();
        all.retain(|(_, memory)| {
            let is_kept = weight <= MAX_WEIGHT || Arc::strong_count(memory) > 1;
            weight -= if is_kept { 0 } else { weigh(memory) };
            is_kept
        });
        wanted
    }
}

#[cfg(test)]
mod tests {
    use weir_core::index::Target;
    use weir_core::preview::change::Change;

    use super::*;

    fn pull(number: u64) -> Group {
        Group::previews(&"infra".into(), Change::Pull(number))
    }

    /// Returns whether it had to be filled.
    fn fill(memory: &Shared, targets: usize) -> bool {
        let index = Index { targets: vec![Target::default(); targets], ..Index::default() };
        memory.try_lock().unwrap().index.replace((String::new(), index.into())).is_none()
    }

    #[test]
    fn room_is_counted_in_targets_and_taken_from_the_longest_unused() {
        let small = Memories::default();
        assert!((0..100).all(|number| fill(&small.of(&pull(number)), 50)));
        assert!(!(0..100).any(|number| fill(&small.of(&pull(number)), 50)));

        let large = Memories::default();
        let in_use = large.of(&pull(0));
        fill(&in_use, 5000);
        for number in 1..=6 {
            fill(&large.of(&pull(number)), 5000);
        }
        let kept = [6, 5, 0, 1].map(|number| large.of(&pull(number)).try_lock().unwrap().index.is_some());
        assert_eq!(kept, [true, true, true, false]);
    }
}
