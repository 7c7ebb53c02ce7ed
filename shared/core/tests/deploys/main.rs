//! The conductor's decisions and the job's transitions, together.

mod approvals;
mod checks;
mod comments;
mod exchange;
mod faults;
mod grants;
mod newcomers;
mod order;
mod previews;
mod promotions;
mod pull;
mod recovery;
mod removals;
mod rollouts;
mod standbys;
mod world;
