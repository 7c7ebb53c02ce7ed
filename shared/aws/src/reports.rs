//! Runs and their HTML reports in the store.

use std::cmp::Reverse;

use weir_core::ids::{JobId, RepositoryId, RunId};
use weir_core::keys;

use crate::Error;
use crate::listing::Listed;
use crate::store::{Condition, Store};

impl Store {
    /// The newest first.
    pub async fn run_jobs(&self, repository: &RepositoryId, run: &RunId) -> Result<Vec<JobId>, Error> {
        let listed = self.list_by_age(&keys::run_jobs(repository, run)).await?;
        Ok(listed.into_iter().map(|job| job.name.into()).collect())
    }

    /// The runs that have a report and whose ids begin with `start`, the last written first.
    pub async fn reports(&self, repository: &RepositoryId, start: &str) -> Result<Vec<Listed<RunId>>, Error> {
        let listed = self.list_by_age(&format!("{}{start}", keys::reports(repository))).await?;
        let runs = listed.into_iter().filter_map(|Listed { name, written, tag }| {
            Some(Listed { name: format!("{start}{}", name.strip_suffix(".html")?).into(), written, tag })
        });
        Ok(runs.collect())
    }

    /// Returns false if the condition did not hold.
    pub async fn put_html_if(
        &self,
        key: &str,
        html: String,
        condition: Condition<'_>,
    ) -> Result<bool, Error> {
        // With this type, the S3 console's Open shows the page and does not download it.
        Ok(self.race(key, html.as_bytes(), Some("text/html; charset=utf-8"), condition).await?.is_some())
    }

    async fn list_by_age(&self, prefix: &str) -> Result<Vec<Listed<String>>, Error> {
        let mut listed = self.list(prefix, None, usize::MAX).await?;
        listed.sort_by_key(|object| Reverse(object.written));
        Ok(listed)
    }
}
