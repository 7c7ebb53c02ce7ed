//! Names that must not be mixed up.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::preview::change::Change;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

name! {
    /// The operator's name for a repository: its key in the module's `repositories`.
    RepositoryId
}
name! {
    /// A target's name within its repository, such as `services/api@prod`.
    TargetId
}
name! {
    /// A git commit's full hash.
    CommitId
}
name! {
    /// A job's name within its repository. A saved plan is named by the job that made it.
    JobId
}
name! {
    /// The jobs that one commit causes: its hash for a deploy, after the change's slug for a preview.
    RunId
}
name! {
    /// A CodeBuild build, as `project:uuid`.
    BuildId
}
name! {
    /// Who someone is: an ARN that AWS reported, or `github:LOGIN`.
    Principal
}

impl RunId {
    pub fn new(change: Option<&Change>, commit: &CommitId) -> Self {
        Self(change.map_or_else(|| commit.to_string(), |change| format!("{}-{commit}", change.slug())))
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

/// Seconds since the Unix epoch.
pub type Time = u64;
