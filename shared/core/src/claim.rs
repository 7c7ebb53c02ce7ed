//! Which target owns a state, across all repositories.

use serde::{Deserialize, Serialize};

use crate::ids::{RepositoryId, TargetId};
use crate::settings::Settings;
use crate::state::StateLocation;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateClaim {
    pub state: StateLocation,
    pub repository: RepositoryId,
    pub target: TargetId,
}

impl StateClaim {
    /// What another target that wants this state is told.
    pub fn refusal(&self) -> String {
        format!(
            "The state {} belongs to {} in the repository {}. Give this target a key of its own. If the owner is \
             gone, delete {} from Weir's store",
            self.state,
            self.target,
            self.repository,
            crate::keys::claim(&self.state),
        )
    }

    /// Within one repository, the index and the ledger already keep a state to one target at a
    /// time. A repository that the operator has removed owns nothing.
    pub fn yields_to(&self, other: &Self, settings: &Settings) -> bool {
        self.repository == other.repository || !settings.repositories.contains_key(&self.repository)
    }
}
