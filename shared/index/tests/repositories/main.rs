//! Indexes real git repositories, written as text.

mod bundles;
mod code;
mod discovery;
mod edges;
mod evaluation;
mod faults;
mod inputs;
mod plans;
mod proposals;
mod settings;
mod support;
