//! Moving mail from the DevSwarm app's queue into the store, without losing any in a crash.

pub mod consumer;
pub mod native;
pub mod wal;
