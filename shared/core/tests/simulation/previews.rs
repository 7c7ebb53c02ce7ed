//! What the conductor reads from the git host, and writes to it.

use std::collections::BTreeSet;
use std::rc::Rc;

use weir_core::decide::{HostAction, HostReading, HostReceipt, PreviewObservations, Tip};
use weir_core::hash::Hash;
use weir_core::ids::RepositoryId;
use weir_core::index::Index;
use weir_core::job::Order;
use weir_core::keys;
use weir_core::ledger::Ledger;
use weir_core::preview::change::{Change, Phase};
use weir_core::preview::registry::{Deploys, HOST_SWEEP_MINUTES, Registry};
use weir_core::preview::review::Review;
use weir_core::preview::search::ReviewSearch;
use weir_core::preview::view::Verdict;

use crate::cases::Case;
use crate::cloud::Cloud;
use crate::pulls::{Merge, Pull};

/// What a pull request's invocation reads besides its own ledger and jobs.
pub struct Look {
    change: Change,
    host: Option<HostReading>,
    deploys: Rc<Ledger>,
    deployed: Option<Rc<Index>>,
    caught_up: bool,
    registry: Registry,
    pub merge: Option<Merge>,
}

impl Look {
    pub fn observations<'a>(&'a self, id: &'a RepositoryId) -> PreviewObservations<'a> {
        PreviewObservations {
            change: &self.change,
            host: self.host.as_ref(),
            deploys: Deploys { ledger: &self.deploys, index: self.deployed.as_deref(), id, neighbours: &[] },
            caught_up: self.caught_up,
            registry: &self.registry,
        }
    }

    pub fn tip(&self, ledger: &Ledger) -> Tip {
        let phase = self.host.as_ref().map(|host| host.proposed.as_ref().map(|proposed| proposed.phase));
        match (self.merge, &ledger.head.indexing, phase) {
            (Some(merge), ..) => Tip::Index(merge.key()),
            (None, Some(indexing), Some(Some(Phase::Merged))) => Tip::Index(indexing.key.clone()),
            (None, _, None) => Tip::Unreadable("down".into()),
            (None, _, Some(_)) => Tip::NoBranch,
        }
    }
}

/// Comments are told apart by what they show, so their text is not made.
fn text(pull: &Pull) -> Option<Hash> {
    pull.comment.as_ref().map(|view| Hash::of(&(&view.head, view.verdict)))
}

impl Cloud {
    /// `None` if the conductor has no more interest in it.
    pub fn look(&mut self, number: usize) -> Option<Look> {
        let is_readable = self.host_answers(self.pulls[number].repo);
        let pull = &self.pulls[number];
        if pull.ledger.head.thread.as_ref().is_some_and(|thread| thread.is_done(pull.watch.as_deref())) {
            return None;
        }
        let repo = &self.repos[pull.repo];
        let base = repo.deployed();
        let merge = base.map(|base| Merge { base, head: pull.heads.len() - 1 });
        Some(Look {
            change: Change::Pull(number as u64),
            host: is_readable.then(|| HostReading {
                proposed: Some(pull.proposed()),
                author_can_write: true,
                comment: text(pull).map(|text| ("own".into(), text)),
                asks: Vec::new(),
            }),
            deploys: repo.ledger.clone(),
            deployed: base.map(|base| repo.commits[base].clone()),
            caught_up: is_readable && pull.end == Some(Phase::Merged) && base == Some(repo.commits.len() - 1),
            registry: Registry { watches: pull.watch.iter().cloned().collect() },
            merge: merge.filter(|_| is_readable && pull.end.is_none()),
        })
    }

    fn host_answers(&mut self, repo: usize) -> bool {
        !self.repos[repo].is_down && !self.fault(20)
    }

    pub fn tell_host(&mut self, number: usize, action: HostAction) -> HostReceipt {
        const REFUSED: HostReceipt = HostReceipt::Refused(5);
        let place = self.pulls[number].repo;
        if !matches!(action, HostAction::Register(..)) && !self.host_answers(place) {
            return REFUSED;
        }
        let has_preview = match &action {
            HostAction::Comment(_, view, _) => !self.previews_in(view).is_empty(),
            HostAction::Record(_, records) => records.iter().any(|record| record.preview.is_some()),
            _ => false,
        };
        // The worst moment for a merge is while a preview is on its way.
        if has_preview && self.random.u32(..10) == 0 {
            self.merge(number);
        }
        let receipt = match action {
            HostAction::Comment(_, view, existing) => {
                self.log(format_args!("pull {number} shows {:?}", view.verdict));
                self.note_comment(number, &view, existing.is_none());
                self.pulls[number].comment = Some(view.clone());
                HostReceipt::Commented(view, text(&self.pulls[number]).unwrap())
            }
            HostAction::Record(pull, records) => {
                let phase = self.pulls[number].proposed().phase;
                for record in &records {
                    self.reach(Case::RecordedAfterMerge, record.preview.is_some() && phase == Phase::Merged);
                    let key = keys::sightings(&self.repos[place].id, &record.target, &record.fingerprint);
                    self.sightings.entry(key).or_default().note(record.sighting(pull, Some(phase)));
                }
                HostReceipt::Recorded(records)
            }
            HostAction::Check(view, _) => {
                let pull = &mut self.pulls[number];
                pull.check = Some((view.head.clone(), view.verdict));
                if view.verdict == Verdict::Ready && view.head == pull.proposed().head {
                    self.check_green(number, &view);
                    self.answer_check(number);
                }
                HostReceipt::Checked(view, 1)
            }
            HostAction::Register(_, watch) => {
                self.log(format_args!(
                    "pull {number} is listed as busy: {:?}",
                    watch.as_ref().map(|it| it.busy)
                ));
                let (pull, hash) = (&mut self.pulls[number], watch.as_ref().map(Hash::of));
                pull.is_followed |= watch.as_ref().is_some_and(|watch| watch.merged);
                pull.watch = watch.map(Into::into);
                return HostReceipt::Registered(hash);
            }
            HostAction::Post(_) => unreachable!("nobody comments"),
        };
        if self.fault(30) { REFUSED } else { receipt }
    }

    /// An error is a reason for the job's start to wait.
    pub fn review(&mut self, place: usize, order: &Order) -> Result<Option<Review>, &'static str> {
        let Some(mut search) = ReviewSearch::new(order, self.now).filter(|_| !self.sightings.is_empty())
        else {
            return Ok(None);
        };
        let key = keys::sightings(&self.repos[place].id, &order.target.id, &order.target.fingerprint);
        for sighting in self.sightings.get(&key).cloned().unwrap_or_default().pulls {
            if !self.host_answers(place) {
                return if search.needs_answer { Err("down") } else { Ok(None) };
            }
            let proposed = self.pulls[usize::try_from(sighting.pull).unwrap()].proposed();
            if search.is_match(&sighting, &proposed) {
                let (pull, preview) = (sighting.pull, sighting.preview);
                return Ok(Some(Review { pull, author: proposed.author, reviewers: Vec::new(), preview }));
            }
        }
        self.reach(Case::StartAwaitedMerge, search.awaited.is_some());
        search.awaited.map_or(Ok(None), |_| Err("still open"))
    }

    /// Those that the sweep and the deploys wake. Once the faults stop, no other hint reaches one.
    pub fn pulls_due(&self, place: usize) -> BTreeSet<usize> {
        let repo = &self.repos[place];
        let pulls = (0..).zip(&self.pulls).filter(|(_, pull)| pull.repo == place);
        let watches = pulls.clone().filter_map(|(_, pull)| pull.watch.clone());
        let registry = Registry { watches: watches.collect() };
        let open = pulls.filter(|(_, pull)| pull.end.is_none());
        let open: Vec<_> = open.map(|(number, pull)| (number, Some(pull.updated))).collect();
        let asks_host = (self.now / 60).is_multiple_of(HOST_SWEEP_MINUTES);
        let shares = self.admission.groups.iter();
        let holders = shares.filter(|share| share.group.repository == repo.id && !share.held.is_empty());
        let holders = holders.filter_map(|share| share.group.change.clone()).collect();

        let mut due = registry.due(holders, asks_host.then_some(&open), self.now);
        let index = repo.deployed().map(|base| &*repo.commits[base]);
        due.extend(
            registry
                .outdated(Deploys { ledger: &repo.ledger, index, id: &repo.id, neighbours: &[] }, self.now),
        );
        let number = |change| match change {
            Change::Pull(number) => usize::try_from(number).unwrap(),
            Change::Branch(_) => unreachable!("no branch is previewed"),
        };
        due.into_iter().map(number).collect()
    }
}
