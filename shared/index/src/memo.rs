//! Results shared between worker threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

/// Computes each key's value once, without making other keys wait.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(self.0.lock().expect("no holder panics").entry(key).or_default());
        cell.get_or_init(compute).clone()
    }

    pub fn entries(&self) -> Vec<(K, V)>
    where
        K: Clone,
    {
        let cells = self.0.lock().expect("no holder panics");
        cells.iter().filter_map(|(key, cell)| Some((key.clone(), cell.get()?.clone()))).collect()
    }
}
