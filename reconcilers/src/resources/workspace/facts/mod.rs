//! What is observed and remembered of a workspace.

pub mod contents;
pub mod includes;
pub mod ledger;
pub mod merge;
