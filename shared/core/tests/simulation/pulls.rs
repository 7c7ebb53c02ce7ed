//! Pull requests as their host has them, and what people do with them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use weir_core::hash::Hash;
use weir_core::ids::{CommitId, TargetId};
use weir_core::index::Index;
use weir_core::ledger::Ledger;
use weir_core::preview::change::{Phase, Proposed};
use weir_core::preview::proposal::{Affected, Proposal};
use weir_core::preview::registry::Watch;
use weir_core::preview::view::{Verdict, View};
use weir_core::protocol::IndexFailure;

use crate::cases::Case;
use crate::cloud::Cloud;

const MAX_OPEN: usize = 2;

/// Each edited target's fingerprint, before and after.
type Edits = BTreeMap<TargetId, (Hash, Hash)>;

/// The places of a commit of the deploy branch, and of one of a pull request's heads.
#[derive(Clone, Copy)]
pub struct Merge {
    pub base: usize,
    pub head: usize,
}

impl Merge {
    pub fn key(self) -> String {
        format!("{}+{}", self.base, self.head)
    }
}

/// Its place in the cloud is its number.
#[derive(Default)]
pub struct Pull {
    pub repo: usize,
    pub heads: Vec<Edits>,
    /// `None` while it is open.
    pub end: Option<Phase>,
    pub updated: u64,
    /// The place of the commit that merges it. The host may take a moment to say so.
    pub merged_at: Option<usize>,
    pub merges_when_green: bool,
    pub was_reopened: bool,
    pub comment: Option<Box<View>>,
    pub check: Option<(CommitId, Verdict)>,
    /// What its comment showed before it merged: target, fingerprint and digest.
    pub shown: BTreeSet<(TargetId, Hash, Hash)>,

    pub indexes: BTreeMap<String, Rc<Index>>,
    pub index_requests: Vec<(u64, Merge)>,
    pub index_failure: Option<IndexFailure>,
    pub ledger: Rc<Ledger>,
    pub watch: Option<Arc<Watch>>,
    /// Whether the registry has ever listed it as merged.
    pub is_followed: bool,
}

fn commit_id(head: usize) -> CommitId {
    format!("head-{head}").into()
}

impl Pull {
    pub fn proposed(&self) -> Proposed {
        Proposed {
            phase: self.end.unwrap_or(Phase::Open),
            head: commit_id(self.heads.len() - 1),
            head_ref: String::new(),
            author: None,
            from_fork: false,
            updated: self.updated,
            revision: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.end.is_none() && self.merged_at.is_none()
    }

    /// Where both sides have edited a target, the result is the source of neither.
    pub fn merged_into(&self, commits: &[Rc<Index>], Merge { base, head }: Merge) -> Index {
        let mut index = Index::clone(&commits[base]);
        let mut proposal = Proposal { base: index.commit.id.clone(), ..Proposal::default() };
        let is_new = self.merged_at.is_none_or(|merged| base < merged);
        for target in index.targets.iter_mut().filter(|_| is_new) {
            let edit = self.heads[head].get(&target.id).filter(|(_, after)| *after != target.fingerprint);
            let Some((before, after)) = edit else { continue };
            let own = &mut target.fingerprint;
            *own = if own == before { after.clone() } else { Hash::of(&(&*own, after)) };
            proposal.affected.insert(target.id.clone(), Affected::default());
        }
        (index.commit.id, index.proposal) = (commit_id(head), Some(proposal));
        index
    }

    pub fn merged_into_tip(&self, commits: &[Rc<Index>]) -> Index {
        self.merged_into(commits, Merge { base: commits.len() - 1, head: self.heads.len() - 1 })
    }
}

impl Cloud {
    /// Someone opens, pushes to, closes, reopens or merges one, without regard to its previews.
    pub fn stir_pulls(&mut self) {
        let open: Vec<_> = (0..self.pulls.len()).filter(|number| self.pulls[*number].is_open()).collect();
        let Some(number) = open.get(self.random.usize(..MAX_OPEN)).copied() else { return self.open_pull() };
        let pull = &self.pulls[number];
        let (is_shown, is_planning) = (!pull.shown.is_empty(), !pull.ledger.head.open.is_empty());
        match self.random.u32(..8) {
            0 => {
                self.reach(Case::ClosedWhilePlanning, is_planning);
                self.set_end(number, Some(Phase::Closed));
            }
            1 | 2 => self.push(number),
            3 => self.merge(number),
            _ if is_shown => self.merge(number),
            _ => {}
        }
    }

    /// Its check has just passed.
    pub fn answer_check(&mut self, number: usize) {
        match self.random.u32(..4) {
            _ if !self.pulls[number].is_open() => {}
            0 => self.push(number),
            _ if self.pulls[number].merges_when_green => self.merge(number),
            _ => {}
        }
    }

    fn open_pull(&mut self) {
        let closed = self.pulls.iter().position(|pull| pull.end == Some(Phase::Closed));
        if let Some(number) = closed.filter(|_| self.random.bool()) {
            self.pulls[number].was_reopened = true;
            return self.set_end(number, None);
        }
        let (repo, merges_when_green) = (self.any_repo(), self.random.bool());
        self.pulls.push(Pull { repo, merges_when_green, ..Pull::default() });
        self.push(self.pulls.len() - 1);
    }

    /// There are few versions of a target, so other pull requests and plain commits arrive at the same ones.
    fn push(&mut self, number: usize) {
        self.reach(Case::PushedAfterShown, !self.pulls[number].shown.is_empty());
        let pull = &mut self.pulls[number];
        let mut edits = pull.heads.last().cloned().unwrap_or_default();
        for target in &self.repos[pull.repo].tip().targets {
            if self.random.bool() {
                let version = Hash::of(&self.random.u32(..4));
                edits.insert(target.id.clone(), (target.fingerprint.clone(), version));
            }
        }
        pull.heads.push(edits);
        self.set_end(number, None);
    }

    fn set_end(&mut self, number: usize, end: Option<Phase>) {
        let pull = &mut self.pulls[number];
        (pull.end, pull.updated) = (end, self.now.max(pull.updated + 1));
        let head = pull.heads.len() - 1;
        self.log(format_args!("pull {number} at head {head}: {:?}", end.unwrap_or(Phase::Open)));
    }

    pub fn merge(&mut self, number: usize) {
        let pull = &mut self.pulls[number];
        if !pull.is_open() {
            return;
        }
        let (place, is_unshown) = (pull.repo, pull.shown.is_empty());
        let index = pull.merged_into_tip(&self.repos[place].commits);
        pull.merged_at = Some(self.repos[place].commits.len());
        // The world may have moved since the preview.
        self.noise += u32::from(self.random.u32(..5) == 0);
        self.reach(Case::MergedBeforeShown, is_unshown);
        self.add_commit(place, Index { proposal: None, ..index });
        if !self.fault(2) {
            self.set_end(number, Some(Phase::Merged));
        }
    }

    /// The indexer's work for pull requests, and the host's own.
    pub fn step_pulls(&mut self) {
        for number in 0..self.pulls.len() {
            let pull = &self.pulls[number];
            if pull.merged_at.is_some() && pull.end.is_none() && (!self.is_stormy || self.fault(6)) {
                self.set_end(number, Some(Phase::Merged));
            }
            let Some((serial, merge)) = self.pulls[number].index_requests.pop() else { continue };
            let (fails, vanishes) = (self.fault(8), self.fault(12));
            let pull = &mut self.pulls[number];
            let repo = &self.repos[pull.repo];
            if fails || repo.is_down {
                pull.index_failure = Some(IndexFailure { serial, message: "no".into() });
            } else if !vanishes {
                let index = pull.merged_into(&repo.commits, merge);
                pull.indexes.insert(merge.key(), Rc::new(index));
            }
        }
    }
}
