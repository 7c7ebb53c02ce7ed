//! Commands for people to paste.

use weir_core::ids::{JobId, RepositoryId, TargetId};
use weir_core::settings::Settings;

use crate::text;

pub struct Commands<'a> {
    pub settings: &'a Settings,
    pub repository: &'a RepositoryId,
}

impl Commands<'_> {
    pub fn status(&self) -> String {
        self.weir("status", &[], None)
    }

    pub fn show(&self, target: &TargetId, job: &JobId) -> String {
        self.weir("show", &["--job", job.as_str()], Some(target))
    }

    pub fn logs(&self, target: &TargetId, job: &JobId) -> String {
        self.weir("logs", &["--job", job.as_str()], Some(target))
    }

    pub fn approve(&self, target: &TargetId, plan: &JobId) -> String {
        self.weir("approve", &["--plan", plan.as_str()], Some(target))
    }

    pub fn reject(&self, target: &TargetId, plan: &JobId) -> String {
        self.weir("reject", &["--plan", plan.as_str()], Some(target))
    }

    pub fn retry(&self, target: &TargetId) -> String {
        self.weir("retry", &[], Some(target))
    }

    fn weir(&self, verb: &str, options: &[&str], target: Option<&TargetId>) -> String {
        let target = target.map(TargetId::as_str);
        let mut words = vec!["weir", verb];
        words.extend(target.filter(|target| !target.starts_with('-')));
        words.extend(options);
        if self.settings.repositories.len() > 1 {
            words.extend(["--repository", self.repository.as_str()]);
        }
        if self.settings.name != "weir" {
            words.extend(["--installation", &self.settings.name]);
        }
        if let Some(like_an_option) = target.filter(|target| target.starts_with('-')) {
            words.extend(["--", like_an_option]);
        }
        shell(&words)
    }
}

/// Joins words so that a shell reads each back as it is.
pub fn shell(words: &[&str]) -> String {
    let quote = |word: &&str| {
        let word = text::line(word);
        shlex::try_quote(&word).expect("text::line leaves no NUL").into_owned()
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
