//! Weir's values as text. What users wrote stays text: it cannot move the cursor or forge a line.

pub mod alert;
pub mod changes;
pub mod commands;
pub mod comment;
pub mod failure;
pub mod links;
pub mod report;
pub mod status;
pub mod text;
