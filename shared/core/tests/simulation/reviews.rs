//! The invariants of previews and of the `reviewed` mode, judged by what the host really showed.

use weir_core::hash::Hash;
use weir_core::ids::{BuildId, JobId, TargetId};
use weir_core::index::Target;
use weir_core::job::{Access, Evidence, Published, SavedPlan};
use weir_core::keys;
use weir_core::preview::change::Phase;
use weir_core::preview::registry::Watch;
use weir_core::preview::rows::State;
use weir_core::preview::view::View;

use crate::cases::Case;
use crate::cloud::Cloud;
use crate::pulls::Pull;

impl Cloud {
    /// Each target that is not deploying yet, with the fingerprint that its job planned and the digest shown.
    pub fn previews_in(&self, view: &View) -> Vec<(TargetId, Hash, Hash)> {
        let previews = view.targets.iter().filter(|target| target.deploy.is_none()).filter_map(|target| {
            let State::Previewed(preview) = &target.preview else { return None };
            let planned = &self.jobs[target.job.as_ref()?].order.target;
            Some((target.id.clone(), planned.fingerprint.clone(), preview.digest.clone()))
        });
        previews.collect()
    }

    pub fn note_comment(&mut self, number: usize, view: &View, is_new: bool) {
        let previews = self.previews_in(view);
        let pull = &mut self.pulls[number];
        assert!(
            !is_new || pull.comment.is_none(),
            "invariant 1: pull request {number} gets a second comment"
        );
        if pull.end == Some(Phase::Merged) {
            let is_news = previews.iter().any(|preview| !pull.shown.contains(preview));
            self.reach(Case::ShownAfterMerge, is_news);
        } else {
            pull.shown.extend(previews);
        }
    }

    /// As the check passes, which may merge the pull request at once.
    pub fn check_green(&self, number: usize, view: &View) {
        let pull = &self.pulls[number];
        // A record made while it was closed holds no preview, and a refused comment is not waited for.
        let is_refused =
            pull.ledger.head.thread.as_ref().is_some_and(|thread| thread.refused_since.is_some());
        if pull.end.is_some() || pull.was_reopened || is_refused {
            return;
        }
        for (target, fingerprint, digest) in self.previews_in(view) {
            let sightings =
                self.sightings.get(&keys::sightings(&self.repos[pull.repo].id, &target, &fingerprint));
            let own = sightings.and_then(|all| all.pulls.iter().find(|it| it.pull == number as u64));
            assert!(
                own.and_then(|own| own.preview.as_ref()).is_some_and(|preview| preview.digest == digest),
                "invariant 10: the check of pull request {number} passes before its preview of {target} counts"
            );
        }
    }

    pub fn was_reviewed(&self, target: &Target, digest: &Hash) -> bool {
        let plan = (target.id.clone(), target.fingerprint.clone(), digest.clone());
        self.pulls.iter().any(|pull| pull.end == Some(Phase::Merged) && pull.shown.contains(&plan))
    }

    /// A preview runs its author's code, which asks for all that a deploy would.
    pub fn check_preview_is_powerless(&mut self, name: &JobId, build: &BuildId) {
        let job = self.jobs.get_mut(name).unwrap();
        let refusals = [
            job.gate(build, SavedPlan::default(), &Evidence::default()).is_err(),
            job.allow(build, Access::Apply).is_err(),
            job.allow(build, Access::Repair).is_err(),
            job.succeed(build, Published::new(), true).is_err(),
        ];
        assert!(refusals == [true; 4], "invariant 9: a preview of {} may write", job.order.target.id);
    }

    pub fn check_previews_share(&mut self, working: usize, standbys: usize) {
        let limit = self.settings.max_builds;
        let fits = |previews: usize| previews <= 1 || 4 * previews <= 3 * limit;
        assert!(
            fits(working + standbys),
            "invariant 6: previews and standbys have taken the room that is kept for deploys"
        );
        self.reach(Case::PreviewsFilledTheirShare, working < limit && !fits(working + 1));
    }

    /// Each with its number, and what the registry and its comment say.
    pub fn unsettled_pulls(&self) -> impl Iterator<Item = (usize, Option<&Watch>, Option<&View>)> {
        let unsettled = self.pulls.iter().enumerate().filter(|(_, pull)| !self.is_settled(pull));
        unsettled.map(|(number, pull)| (number, pull.watch.as_deref(), pull.comment.as_deref()))
    }

    fn is_settled(&self, pull: &Pull) -> bool {
        let head = &pull.ledger.head;
        if pull.end.is_some() {
            // One that ended before it was ever listed has nothing to bring the conductor back.
            let is_reported = head.thread.as_ref().is_some_and(|thread| thread.finished);
            return pull.watch.is_none() && (is_reported || !pull.is_followed);
        }
        let proposed = pull.proposed();
        let is_current = |view: &View| {
            let merged = pull.merged_into_tip(&self.repos[pull.repo].commits);
            let is_proposed = |(id, fingerprint, _): &(TargetId, Hash, Hash)| {
                merged.targets.iter().any(|target| target.id == *id && target.fingerprint == *fingerprint)
            };
            view.head == proposed.head
                && !view.verdict.is_pending()
                && self.previews_in(view).iter().all(is_proposed)
        };
        pull.is_open()
            && head.open.is_empty()
            && pull.watch.as_ref().is_some_and(|watch| !watch.busy)
            && pull
                .check
                .as_ref()
                .is_some_and(|(head, verdict)| *head == proposed.head && !verdict.is_pending())
            && pull.comment.as_deref().is_none_or(is_current)
    }
}
