//! Commits and commands: at random in the storm, and afterwards only what an alert would ask for.

use std::rc::Rc;

use weir_core::command::{Command, Letter};
use weir_core::hash::Hash;
use weir_core::ids::TargetId;
use weir_core::index::Index;
use weir_core::ledger::AttemptResult;
use weir_core::standing::Standing;

use crate::cloud::{APPROVER, Cloud, edge};

impl Cloud {
    /// An edit, a revert to any earlier commit, an edge more or less, or the removal of the last target.
    pub fn commit(&mut self) {
        let place = self.any_repo();
        let commits = &self.repos[place].commits;
        let mut index = Index::clone(
            &commits[if self.random.u32(..3) == 0 {
                self.random.usize(..commits.len())
            } else {
                commits.len() - 1
            }],
        );
        match self.random.u32(..10) {
            0 => drop(index.targets.pop()),
            1..3 => {}
            3 if index.targets.len() > 1 => self.toggle_edge(&mut index),
            _ => {
                for target in &mut index.targets {
                    if self.random.u32(..3) == 0 {
                        target.fingerprint = Hash::of(&self.random.u32(..4));
                    }
                }
            }
        }
        self.add_commit(place, index);
    }

    fn toggle_edge(&mut self, index: &mut Index) {
        let later = self.random.usize(1..index.targets.len());
        let earlier = index.targets[self.random.usize(..later)].id.clone();
        let upstreams = &mut index.targets[later].upstreams;
        match upstreams.binary_search_by_key(&&earlier, |upstream| &upstream.target) {
            Ok(place) => drop(upstreams.remove(place)),
            Err(place) => upstreams.insert(place, edge(&mut self.random, earlier)),
        }
    }

    pub fn add_commit(&mut self, place: usize, mut index: Index) {
        index.commit.id = self.repos[place].commits.len().to_string().into();
        self.log(format_args!(
            "commit {:?}",
            index
                .targets
                .iter()
                .map(|target| (target.id.as_str(), &target.fingerprint.short()[..2]))
                .collect::<Vec<_>>()
        ));
        self.repos[place].commits.push(Rc::new(index));
    }

    pub fn command_at_random(&mut self) {
        let place = self.any_repo();
        let Some(target) = self.random.choice(self.repos[place].ledger.entries.keys()).cloned() else {
            return;
        };
        let command = match self.random.u32(..24) {
            0..8 => return self.judge(place, &target, true),
            8 => return self.judge(place, &target, false),
            9..14 => Command::Retry { target },
            14 => Command::Cancel { target, interrupt: false },
            15 => Command::Pause { target: self.random.bool().then_some(target), reason: None },
            16 | 17 => Command::Resume { target: self.random.bool().then_some(target) },
            18 => Command::Rollback { target: if self.random.bool() { target } else { "*".into() } },
            19 => Command::Deploy {
                target,
                replace: Vec::new(),
                skip_upstreams: self.random.bool(),
                reason: Some("urgent".into()),
            },
            20 => Command::Check { target },
            21 => Command::Unlock { target, lock: None },
            _ => {
                self.condemned.insert(target.clone());
                Command::Destroy { target }
            }
        };
        self.post(place, command);
    }

    /// Reads the plan that waits now. It may be another by the time that the conductor hears.
    fn judge(&mut self, place: usize, target: &TargetId, approves: bool) {
        let Some(attempt) = self.repos[place].ledger.entries[target].waiting().cloned() else { return };
        let AttemptResult::Waiting { plan: saved, .. } = attempt.result else { return };
        let (target, plan) = (target.clone(), attempt.job);
        if approves {
            self.approved.insert((target.clone(), attempt.inputs.fingerprint, saved.digest));
        }
        self.post(
            place,
            if approves { Command::Approve { target, plan } } else { Command::Reject { target, plan } },
        );
    }

    fn post(&mut self, place: usize, command: Command) {
        self.log(format_args!("{command:?}"));
        let repo = &mut self.repos[place];
        let letter = Letter {
            number: 0,
            nonce: repo.inbox.last.to_string(),
            by: APPROVER.into(),
            at: self.now,
            author: None,
            command,
        };
        repo.inbox.post(letter, repo.ledger.head.answered).unwrap();
    }

    pub fn clear_the_way(&mut self) {
        for (place, target, standing) in self.standings() {
            let command = match standing {
                Standing::Waiting => {
                    self.judge(place, &target, true);
                    continue;
                }
                Standing::Failed | Standing::Interrupted | Standing::Rejected | Standing::Cancelled => {
                    Command::Retry { target }
                }
                Standing::Paused(_) if self.repos[place].ledger.head.paused.is_some() => {
                    Command::Resume { target: None }
                }
                Standing::Paused(_) | Standing::RolledBack | Standing::Destroyed => {
                    Command::Resume { target: Some(target) }
                }
                Standing::Moved(old) => Command::Forget { target: old },
                // A destroy waits for a choice about the removed targets that depend on it.
                Standing::Blocked(cause)
                    if self.repos[place]
                        .ledger
                        .entries
                        .get(&cause)
                        .is_some_and(|entry| entry.removal.is_some() && !entry.is_destroying()) =>
                {
                    Command::Forget { target: cause }
                }
                _ => continue,
            };
            self.post(place, command);
        }
    }
}
