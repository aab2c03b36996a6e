//! Tasks. A task is a text with an origin, attempts and an outcome, and it outlives its workspace.

pub mod record;
