//! What shows that a workspace's agent is at work.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The process that `hiveform start` became. Its start time tells it from a later user of the pid.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentProcess {
    pub pid: u32,
    pub started: Timestamp,
    /// The file name of the agent's program.
    pub name: String,
}

/// When the agent itself last wrote, over all of its ids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub struct Signs {
    pub heartbeat: Option<Timestamp>,
    pub transcript: Option<Timestamp>,
}
