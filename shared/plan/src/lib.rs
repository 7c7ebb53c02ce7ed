//! Turns the JSON of Terraform and OpenTofu into changesets and errors, with secrets masked.

mod changes;
mod document;
mod mask;
mod messages;
mod published;
mod quotes;

pub use document::{Document, ReadError};
pub use mask::{Masker, Secrets};
pub use messages::{Line, ToolError};
pub use published::published;
pub use quotes::{Quotes, withhold};
