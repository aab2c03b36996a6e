//! hiveform's planner.

pub mod facts;
pub mod names;
