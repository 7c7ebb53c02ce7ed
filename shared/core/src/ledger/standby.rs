//! A build that starts while its target's upstreams apply, so that it is up when they have.
//!
//! It is started under the name that the target's job will get. Until that job is stored, the broker
//! gives it nothing.

use serde::{Deserialize, Serialize};

use crate::build::Launch;
use crate::ids::{BuildId, TargetId, Time};
use crate::job::JobRef;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standby {
    pub job: JobRef,
    pub target: TargetId,
    /// The job's name holds it.
    pub team: Option<String>,
    pub launch: Launch,
    pub until: Time,
    pub stage: StandbyStage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StandbyStage {
    Wanted,
    Admitted,
    Started(BuildId),
    /// No job will get its name. It keeps its slot until the build has ended.
    Dismissed(BuildId),
    /// Remembered, so that a build that cannot start is not tried over and over.
    Spent,
}

impl Standby {
    pub fn build(&self) -> Option<&BuildId> {
        match &self.stage {
            StandbyStage::Started(build) | StandbyStage::Dismissed(build) => Some(build),
            _ => None,
        }
    }
}
