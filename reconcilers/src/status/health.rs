//! Whether a workspace's agent is at work: the view of its state that the roster and drift show.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::facts::agent_state::Ending;
use crate::facts::{AgentQuestion, AgentSigns, AgentState, Fact, Record, Session};
use crate::manifest::{Interval, Liveness};
use crate::names::WorkspaceId;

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

impl AgentState {
    /// When it last wrote anything, or began or ended a turn.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.signs.last_seen().max(self.since)
    }
}

/// What to ask about an agent to judge its health. A person may have started it again by hand, so
/// another process of its name counts too.
pub fn question(
    session: Option<&Session>,
    worktree: &Path,
    ids: Vec<WorkspaceId>,
) -> AgentQuestion {
    AgentQuestion {
        id: session.and_then(|it| it.id.clone()),
        path: worktree.to_owned(),
        ids,
        stranger: session.and_then(Session::started).map(String::from),
        observed: None,
    }
}

/// Judges an agent's health. `committed` gives the time of HEAD, and is called only if nothing else
/// shows life.
pub fn judge(
    rules: &Liveness,
    record: Option<&Record>,
    agent: &AgentState,
    now: Timestamp,
    committed: impl FnOnce() -> Fact<Timestamp>,
) -> Fact<AgentHealth> {
    if record.is_some_and(|it| it.session.started().is_some()) && !agent.is_there() {
        let was_stopped = agent.launch.is_some() && agent.ending == Ending::Stopped;
        return Ok(if was_stopped { AgentHealth::Quiet } else { AgentHealth::Exited });
    }
    // An owner sees all that its agent prints, unless a person's terminal shows that.
    let is_watched = agent.is_run_by_hiveform() && agent.is_busy();
    let printed = is_watched.then(|| now.saturating_sub(agent.quiet).unwrap_or(now));
    let Some(seen) = agent.last_seen().max(printed) else { return Ok(AgentHealth::Quiet) };
    let is_long_ago = |at: Timestamp| !is_excused(rules, &agent.signs, now.duration_since(at));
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
