//! Signs that an agent is at work: heartbeats, transcripts and the supervisor's verdicts.

pub mod activity;
pub mod heartbeat;
pub mod liveness;
pub mod transcript;
