//! Whether a workspace's agent is at work.

use jiff::{SignedDuration, Timestamp};

use crate::facts::{AgentSigns, Fact, Record};
use crate::manifest::{Interval, Liveness};

/// Heartbeats are rarer than transcript entries, so an agent with no transcript is given this long.
const WITHOUT_TRANSCRIPT: Interval = Interval::minutes(6 * 60);

/// An agent's health, as its signs of life show it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum AgentHealth {
    /// It has shown life within `liveness.idle`.
    Active,
    /// It has shown no life within `liveness.idle`, or no agent was ever seen.
    #[default]
    Quiet,
    /// It has shown none since this time, which is longer ago than `liveness.silent`.
    Silent(Timestamp),
    /// The process that hiveform started has ended.
    Exited,
}

impl AgentSigns {
    /// When the agent last wrote anything.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.heartbeat.max(self.transcript)
    }

    /// How long a silence is excused, given the `usual` limit.
    pub(crate) fn patience(&self, usual: Interval) -> Interval {
        if self.transcript.is_some() { usual } else { usual.max(WITHOUT_TRANSCRIPT) }
    }
}

/// Whether a silence of this length is no cause for concern.
pub(crate) fn is_excused(rules: &Liveness, signs: &AgentSigns, silence: SignedDuration) -> bool {
    rules.silent.0.is_zero() || silence <= signs.patience(rules.silent).0
}

/// Judges an agent's health. `committed` gives the time of HEAD, and is called only if nothing else
/// shows life.
pub fn judge(
    rules: &Liveness,
    record: Option<&Record>,
    signs: &AgentSigns,
    now: Timestamp,
    committed: impl FnOnce() -> Fact<Timestamp>,
) -> Fact<AgentHealth> {
    if signs.has_exited {
        return Ok(AgentHealth::Exited);
    }
    let started = record.and_then(|record| record.session.process()).map(|process| process.started);
    let Some(seen) = signs.last_seen().max(started) else { return Ok(AgentHealth::Quiet) };
    let is_long_ago = |at: Timestamp| !is_excused(rules, signs, now.duration_since(at));
    let since = seen.max(record.and_then(|record| record.life.created_at).unwrap_or(seen));
    if is_long_ago(since) {
        let since = since.max(committed()?);
        if is_long_ago(since) {
            return Ok(AgentHealth::Silent(since));
        }
    }
    Ok(if now.duration_since(seen).abs() <= rules.idle.0 {
        AgentHealth::Active
    } else {
        AgentHealth::Quiet
    })
}
