//! The DevSwarm app: its database for facts, and `hivecontrol` for changes.

pub mod database;
mod hivecontrol;

pub use hivecontrol::{Answer, Hivecontrol};
