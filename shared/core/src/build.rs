//! What Weir knows of a CodeBuild build, and how its time is divided.

use serde::{Deserialize, Serialize};

use crate::ids::Time;
use crate::index::{Target, Tool};
use crate::job::JobRef;

/// A build's time beyond the tool's own limit: to start, to stop cleanly and to report.
const MARGIN_MINUTES: u64 = 15;
/// How long before the build's deadline the tool is interrupted at the latest.
const INTERRUPT_LEAD_SECONDS: u64 = 8 * 60;
/// How long before the build's deadline the tool is killed.
const KILL_LEAD_SECONDS: u64 = 90;
/// CodeBuild's own limit.
const MAX_MINUTES: u64 = 2160;
/// What a build on Lambda compute gets, whatever it asks for.
pub const LAMBDA_MINUTES: u64 = 15;
/// How long a standby's runner waits for its job, should nobody stop it. It comes out of the margin.
pub const STANDBY_PATIENCE_SECONDS: u64 = 5 * 60;

/// All that starting a build takes, besides its job's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// `None` for the installation's own.
    pub pool: Option<String>,
    pub tool: Tool,
    pub tool_version: String,
    pub minutes: u64,
}

impl Launch {
    pub fn new(target: &Target, pool: Option<&str>) -> Self {
        Self {
            pool: pool.map(str::to_owned),
            tool: target.execution.tool,
            tool_version: target.execution.tool_version.clone(),
            minutes: timeout_minutes(target.timeout_seconds),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// The job that it was started for.
    pub job: Option<JobRef>,
    pub deadline: Time,
    pub end: Option<BuildEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildEnd {
    /// Stopped or timed out, rather than broken.
    pub stopped: bool,
    /// CodeBuild's own account of it.
    pub description: String,
}

fn timeout_minutes(tool_seconds: u64) -> u64 {
    (tool_seconds.div_ceil(60) + MARGIN_MINUTES).min(MAX_MINUTES)
}

impl Build {
    /// Seconds until the tool is interrupted, and until it is killed.
    pub fn time_left(&self, tool_seconds: u64, now: Time) -> (u64, u64) {
        let left = self.deadline.saturating_sub(now);
        // A short build cannot spare the whole lead.
        let lead = (left / 5).clamp(2 * KILL_LEAD_SECONDS, INTERRUPT_LEAD_SECONDS);
        (tool_seconds.min(left.saturating_sub(lead)), left.saturating_sub(KILL_LEAD_SECONDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_is_interrupted_in_time_to_stop() {
        let left =
            |minutes: u64, tool| Build { job: None, deadline: minutes * 60, end: None }.time_left(tool, 0);
        assert_eq!(left(timeout_minutes(3600), 3600), (3600, 4410));
        assert_eq!(left(MAX_MINUTES, u64::MAX), (129_120, 129_510));
        assert_eq!(left(LAMBDA_MINUTES, 3600), (720, 810));
        assert_eq!(left(LAMBDA_MINUTES, 300), (300, 810));
        assert_eq!(left(1, 3600), (0, 0));
    }
}
