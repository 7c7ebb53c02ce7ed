//! Finds the merged pull request that proposed what a job is about to deploy.

use weir_aws::Error;
use weir_core::job::Order;
use weir_core::keys;
use weir_core::preview::change::Change;
use weir_core::preview::review::{Review, Sightings};
use weir_core::preview::search::ReviewSearch;

use crate::reconcile::Reconciler;

impl Reconciler<'_> {
    /// An error is a reason to wait.
    pub async fn review(&self, order: &Order) -> Result<Option<Review>, Error> {
        let Some(mut search) = ReviewSearch::new(order, weir_aws::now()) else { return Ok(None) };
        match self.find_review(order, &mut search).await {
            Err(error) if search.needs_answer => Err(error.transient()),
            result => Ok(result.unwrap_or_default()),
        }
    }

    async fn find_review(&self, order: &Order, search: &mut ReviewSearch) -> Result<Option<Review>, Error> {
        let key = keys::sightings(self.id(), &order.target.id, &order.target.fingerprint);
        let sightings: Sightings = self.conductor.store.read(&key).await?.unwrap_or_default();
        for sighting in sightings.pulls {
            let pull = sighting.pull;
            let proposed = self.hosted().proposed(&Change::Pull(pull)).await?;
            if let Some(proposed) = proposed.filter(|proposed| search.is_match(&sighting, proposed)) {
                let reviewers = self.hosted().reviewers(pull, &proposed, sighting.pushed).await?;
                return Ok(Some(Review {
                    pull,
                    author: proposed.author,
                    reviewers,
                    preview: sighting.preview,
                }));
            }
        }
        match search.awaited {
            Some(pull) => Err(Error::new(
                format!("tell yet whether pull request {pull} made this commit"),
                "it is still open",
            )),
            None => Ok(None),
        }
    }
}
