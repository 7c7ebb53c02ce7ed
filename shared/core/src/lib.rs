//! Weir's types and decisions. Nothing here does I/O, reads a clock or knows an SDK.

pub mod hash;
pub mod ids;
pub mod index;
pub mod settings;
pub mod state;
