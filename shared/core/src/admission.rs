//! One build limit, shared fairly between everything that starts builds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ids::{JobId, Time};
use crate::protocol::Group;

/// A group that has not asked for this long may be gone, or only waiting for its turn in the sweep.
/// It is offered just the room that nobody else wants.
const PATIENCE_SECONDS: u64 = 5 * 60;
/// Every ask rewrites the queue, so it lists this many previews of a repository, or as many as there are slots. The
/// sweep brings in the others, as fast as the git host's limit on calls would let them be served.
const QUEUED_PREVIEWS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Admission {
    pub groups: Vec<Share>,
    /// Counts grants, to take turns by.
    pub turn: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub group: Group,
    pub held: BTreeSet<JobId>,
    /// How many of those only stand by.
    pub standbys: usize,
    pub waiting: usize,
    pub asked: Time,
    pub last_turn: u64,
}

impl Share {
    fn has_lapsed(&self, now: Time) -> bool {
        self.asked + PATIENCE_SECONDS <= now
    }
}

/// All that a group wants, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub jobs: Vec<JobId>,
    /// They get only slots that nobody waits for: never the last, nor the room that is kept for deploys.
    pub standbys: Vec<JobId>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Admitted {
    pub jobs: BTreeSet<JobId>,
    /// Other groups that there is now room for.
    pub wake: Vec<Group>,
}

impl Admission {
    /// Frees the group's slots that the demand leaves out.
    pub fn ask(&mut self, group: &Group, demand: &Demand, limit: usize, now: Time) -> Admitted {
        let Demand { jobs, standbys } = demand;
        let own = self.groups.iter().position(|share| share.group == *group).unwrap_or_else(|| {
            let (held, last_turn) = (BTreeSet::new(), self.turn);
            self.groups.push(Share {
                group: group.clone(),
                held,
                standbys: 0,
                waiting: 0,
                asked: now,
                last_turn,
            });
            self.groups.len() - 1
        });
        let share = &mut self.groups[own];
        share.held.retain(|job| jobs.contains(job) || standbys.contains(job));
        share.waiting = jobs.iter().filter(|job| !share.held.contains(*job)).count();
        share.standbys = standbys.iter().filter(|job| share.held.contains(*job)).count();
        share.asked = now;

        let (mut offers, room) = self.offers(limit, now);
        let granted = offers.remove(&own).unwrap_or(0);
        let wake = offers.keys().map(|other| self.groups[*other].group.clone()).collect();
        // It is woken once, so that one that is gone does not stand before the rest for ever.
        for other in offers.into_keys() {
            if self.groups[other].has_lapsed(now) {
                self.groups[other].waiting = 0;
            }
        }
        let share = &mut self.groups[own];
        if granted > 0 {
            let new: Vec<_> =
                jobs.iter().filter(|job| !share.held.contains(*job)).take(granted).cloned().collect();
            share.held.extend(new);
            share.waiting -= granted;
            self.turn += 1;
            share.last_turn = self.turn;
        }
        let placed: Vec<_> =
            standbys.iter().filter(|job| !share.held.contains(*job)).take(room).cloned().collect();
        share.standbys += placed.len();
        share.held.extend(placed);
        let jobs = share.held.clone();

        let mut queues = BTreeMap::new();
        self.groups.retain(|share| {
            let queue = queues.entry(share.group.repository.clone()).or_insert(0..limit.max(QUEUED_PREVIEWS));
            !share.held.is_empty()
                || (share.waiting > 0 && (share.group.change.is_none() || queue.next().is_some()))
        });
        Admitted { jobs, wake }
    }

    /// Deals the free slots one by one: deploys first, then to whoever holds fewest, then by turn.
    /// Also returns how many are left for standbys.
    fn offers(&self, limit: usize, now: Time) -> (BTreeMap<usize, usize>, usize) {
        let held = |count: fn(&Share) -> usize| -> usize { self.groups.iter().map(count).sum() };
        let lesser =
            held(|share| if share.group.change.is_some() { share.held.len() } else { share.standbys });
        let mut preview_room = (limit - limit.div_ceil(4)).max(1).saturating_sub(lesser);
        let (mut offers, mut free) = (BTreeMap::new(), limit.saturating_sub(held(|share| share.held.len())));
        while free > 0 {
            let offered = |position: usize| offers.get(&position).copied().unwrap_or(0);
            let next = (self.groups.iter().enumerate())
                .filter(|(position, share)| share.waiting > offered(*position))
                .filter(|(_, share)| share.group.change.is_none() || preview_room > 0)
                .min_by_key(|(position, share)| {
                    let holds = share.held.len() + offered(*position);
                    let rank = (share.has_lapsed(now), share.group.change.is_some());
                    (rank, holds, share.last_turn, std::cmp::Reverse(*position))
                });
            let Some((position, share)) = next else { break };
            preview_room -= usize::from(share.group.change.is_some());
            *offers.entry(position).or_default() += 1;
            free -= 1;
        }
        (offers, preview_room.min(free.saturating_sub(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deploys(repository: &str) -> Group {
        Group { repository: repository.into(), change: None }
    }

    fn ask(
        admission: &mut Admission,
        group: &Group,
        jobs: &str,
        limit: usize,
        now: Time,
    ) -> (String, Vec<Group>) {
        // Letters stand by.
        let named = jobs.chars().map(|job| JobId::from(job.to_string()));
        let (jobs, standbys) = named.partition(|job| job.as_str().parse::<u8>().is_ok());
        let admitted = admission.ask(group, &Demand { jobs, standbys }, limit, now);
        (admitted.jobs.iter().map(JobId::as_str).collect(), admitted.wake)
    }

    #[test]
    fn a_busy_repository_takes_turns_with_a_waiting_one() {
        let (mut admission, a, b) = (Admission::default(), deploys("a"), deploys("b"));
        assert_eq!(ask(&mut admission, &a, "123", 1, 0), ("1".into(), vec![]));
        assert_eq!(ask(&mut admission, &b, "78", 1, 0), (String::new(), vec![]));
        assert_eq!(ask(&mut admission, &a, "23", 1, 0), (String::new(), vec![b.clone()]));
        assert_eq!(ask(&mut admission, &b, "78", 1, 0), ("7".into(), vec![]));
        assert_eq!(ask(&mut admission, &b, "78", 1, 0), ("7".into(), vec![]));
        assert_eq!(ask(&mut admission, &b, "8", 1, 0), (String::new(), vec![a.clone()]));
        assert_eq!(ask(&mut admission, &a, "23", 1, 0), ("2".into(), vec![]));
    }

    #[test]
    fn previews_leave_room_for_deploys() {
        let mut admission = Admission::default();
        let side = Group { change: Some(crate::preview::change::Change::Pull(1)), ..deploys("a") };
        assert_eq!(ask(&mut admission, &side, "12345", 4, 0).0, "123");
        assert_eq!(ask(&mut admission, &deploys("a"), "78", 4, 0).0, "7");
        assert_eq!(ask(&mut admission, &side, "2345", 4, 0), ("23".into(), vec![deploys("a")]));
    }

    #[test]
    fn a_standby_takes_neither_the_last_slot_nor_one_that_is_waited_for() {
        let (mut admission, a, b) = (Admission::default(), deploys("a"), deploys("b"));
        assert_eq!(ask(&mut admission, &a, "1xyz", 4, 0).0, "1xy");
        assert_eq!(ask(&mut admission, &b, "789", 4, 0).0, "7");
        assert_eq!(ask(&mut admission, &a, "xz", 4, 0), ("x".into(), vec![b.clone()]));
        assert_eq!(ask(&mut admission, &b, "789", 4, 0).0, "789");
    }

    #[test]
    fn standbys_and_previews_together_leave_room_for_deploys() {
        let mut admission = Admission::default();
        let side = Group::previews(&"a".into(), crate::preview::change::Change::Pull(1));
        assert_eq!(ask(&mut admission, &deploys("a"), "1abcdefgh", 10, 0).0, "1abcdefg");
        assert_eq!(ask(&mut admission, &side, "2", 10, 0).0, "");
        assert_eq!(ask(&mut admission, &deploys("b"), "345", 10, 0).0, "34");
    }

    #[test]
    fn one_repositorys_backlog_leaves_anothers_preview_its_place() {
        let mut admission = Admission::default();
        let pull =
            |id: &str, number| Group::previews(&id.into(), crate::preview::change::Change::Pull(number));
        for number in 0..50 {
            ask(&mut admission, &pull("a", number), "1", 1, 0);
        }
        ask(&mut admission, &pull("b", 1), "2", 1, 0);
        assert_eq!(admission.groups.last().unwrap().group, pull("b", 1));
    }

    #[test]
    fn the_queue_does_not_grow_with_the_previews_that_wait() {
        let mut admission = Admission::default();
        let pull = |number| Group::previews(&"a".into(), crate::preview::change::Change::Pull(number));
        for number in 0..200 {
            ask(&mut admission, &pull(number), "1", 1, 0);
        }
        ask(&mut admission, &deploys("a"), "2", 1, 0);
        assert_eq!(admission.groups.len(), 1 + QUEUED_PREVIEWS + 1);
        assert_eq!(ask(&mut admission, &pull(0), "", 1, 0).1, [deploys("a")]);
        ask(&mut admission, &deploys("a"), "", 1, 0);

        // Each gets its build, even if those behind it keep asking.
        let mut left: Vec<_> = (1..200).rev().collect();
        for _ in 1..200 {
            left.retain(|number| {
                let is_served = ask(&mut admission, &pull(*number), "1", 1, 0).0 == "1";
                is_served.then(|| ask(&mut admission, &pull(*number), "", 1, 0)).is_none()
            });
        }
        assert_eq!((left, admission.groups), (vec![], vec![]));
    }

    #[test]
    fn room_is_not_kept_for_a_group_that_went_silent() {
        let (mut admission, a, b) = (Admission::default(), deploys("a"), deploys("b"));
        ask(&mut admission, &a, "1", 1, 0);
        ask(&mut admission, &b, "7", 1, 0);
        assert_eq!(ask(&mut admission, &a, "2", 1, 10).0, "");
        assert_eq!(ask(&mut admission, &a, "2", 1, PATIENCE_SECONDS).0, "2");
    }

    #[test]
    fn a_slot_that_is_left_over_wakes_each_silent_group_once() {
        let mut admission = Admission::default();
        let [a, gone, late] = ["a", "gone", "late"].map(deploys);
        ask(&mut admission, &a, "1", 1, 0);
        ask(&mut admission, &gone, "7", 1, 0);
        let now = PATIENCE_SECONDS;
        assert_eq!(ask(&mut admission, &a, "2", 1, now), ("2".into(), vec![]));
        ask(&mut admission, &late, "8", 1, now);

        let now = 2 * PATIENCE_SECONDS;
        assert_eq!(ask(&mut admission, &a, "", 1, now).1, [gone]);
        assert_eq!(ask(&mut admission, &a, "", 1, now).1, std::slice::from_ref(&late));
        assert_eq!(ask(&mut admission, &late, "8", 1, now), ("8".into(), vec![]));
        assert_eq!(ask(&mut admission, &late, "", 1, now).1, []);
        assert_eq!(admission.groups, []);
    }
}
