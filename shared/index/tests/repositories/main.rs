//! Indexes real git repositories, written as text.

mod bundles;
mod discovery;
mod edges;
mod evaluation;
mod faults;
mod inputs;
mod plans;
mod settings;
mod support;
