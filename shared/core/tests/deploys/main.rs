//! The conductor's decisions and the job's transitions, together.

mod approvals;
mod faults;
mod grants;
mod order;
mod previews;
mod pull;
mod world;
