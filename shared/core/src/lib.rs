//! Weir's types and decisions. Nothing here does I/O, reads a clock or knows an SDK.

pub mod admission;
pub mod build;
pub mod changeset;
pub mod claim;
pub mod command;
pub mod decide;
pub mod event;
pub mod failure;
pub mod format;
pub mod grant;
pub mod hash;
pub mod ids;
pub mod index;
pub mod job;
pub mod keys;
pub mod ledger;
pub mod pages;
pub mod policy;
pub mod preview;
pub mod protocol;
pub mod settings;
pub mod standing;
pub mod state;
