//! What a person is shown of the workspaces and the tasks.

pub mod story;
pub mod table;
