//! Lists the store's keys.

use weir_core::ids::Time;

use crate::Error;
use crate::store::Store;

/// The most that S3 lists at once.
const PAGE_KEYS: usize = 1000;

pub struct Listed<T> {
    pub name: T,
    pub written: Time,
    /// Its ETag.
    pub tag: String,
}

impl Store {
    /// What follows `prefix` in up to `limit` keys, in the keys' order. `after` is a name to go on from.
    pub async fn list(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Listed<String>>, Error> {
        let request = (self.client.list_objects_v2().bucket(&self.bucket).prefix(prefix))
            .set_start_after(after.map(|name| format!("{prefix}{name}")))
            .set_max_keys(limit.min(PAGE_KEYS).try_into().ok());
        let mut pages = request.into_paginator().send();
        let mut listed = Vec::new();
        while listed.len() < limit
            && let Some(page) = pages.next().await
        {
            let page = page.map_err(|error| Error::sdk(self.action("list", prefix), &error))?;
            listed.extend(page.contents().iter().filter_map(|object| {
                let written = object.last_modified()?.secs().try_into().ok()?;
                let tag = object.e_tag().unwrap_or_default().to_owned();
                Some(Listed { name: object.key()?.strip_prefix(prefix)?.to_owned(), written, tag })
            }));
        }
        listed.truncate(limit);
        Ok(listed)
    }
}
