//! Whether an agent with unread mail is stuck, and the next step if so: the view of its state that
//! anti-hall's verdict file holds. No step stops a process.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::facts::{AgentSigns, AgentState};
use crate::manifest::{Interval, Liveness};

const NOT_DRAINING: SignedDuration = SignedDuration::from_mins(20);

/// An agent's status in anti-hall's verdict file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Alive,
    Stale,
    Nudged,
    Escalated,
}

/// anti-hall's verdict file. Its times are milliseconds since the epoch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    pub status: Health,
    pub last_outbound_ts: Option<i64>,
    pub stale_since: Option<i64>,
    pub nudge_attempts: u32,
    pub nudged_at: Option<i64>,
    pub pending: bool,
    pub not_draining: bool,
    pub oldest_unread_age_ms: Option<i64>,
}

/// What is known of one agent.
#[derive(Debug, Clone, Default)]
pub struct Pulse {
    pub agent: AgentState,
    /// When it was created or last committed, whichever is later.
    pub worked: Option<Timestamp>,
    /// It has unread mail.
    pub pending: bool,
    pub oldest_unread: Option<Timestamp>,
    /// Every required gate holds, so it has nothing left to do.
    pub finished: bool,
}

/// What the supervisor does about a stale agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Nudge { attempt: u32 },
    Escalate,
}

/// The new verdict on an agent, from its previous one and its signs of life.
pub fn judge(previous: &Verdict, pulse: &Pulse, rules: &Liveness, now: Timestamp) -> Verdict {
    let AgentSigns { heartbeat, transcript, .. } = pulse.agent.signs;
    let outbound = transcript.max(pulse.worked);
    let waited = pulse.oldest_unread.filter(|_| pulse.pending).map(|at| now.duration_since(at));
    let alive = Verdict {
        last_outbound_ts: outbound.map(Timestamp::as_millisecond),
        pending: pulse.pending,
        not_draining: waited.is_some_and(|waited| waited > NOT_DRAINING),
        oldest_unread_age_ms: waited.map(|waited| waited.as_millis() as i64),
        ..Verdict::default()
    };
    // The plan wakes and restarts an agent that hiveform runs, and reports it when that fails.
    let is_looked_after = pulse.agent.launch.is_some();
    if is_looked_after || has_fresh_heartbeat(heartbeat, rules, now) || !pulse.pending {
        return alive;
    }
    // The count of nudges is kept until the mail is read. Otherwise a nudge that wakes the agent
    // without getting the mail read would repeat for ever.
    let Verdict { nudge_attempts, nudged_at, stale_since, .. } = *previous;
    let alive = Verdict { nudge_attempts, nudged_at, ..alive };
    let patience = pulse.agent.signs.patience(rules.idle);
    let status = match previous.status {
        Health::Escalated => Health::Escalated,
        Health::Nudged if alive.last_outbound_ts > nudged_at => return alive,
        Health::Nudged if is_within(nudged_at, rules.nudge_window, now) => Health::Nudged,
        _ if pulse.finished => return alive,
        _ if outbound.is_some_and(|at| now.duration_since(at) > patience.0) => Health::Stale,
        _ => return alive,
    };
    Verdict { status, stale_since: stale_since.or(Some(now.as_millisecond())), ..alive }
}

/// Why an agent needs a look, although it may be running.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stuck {
    /// The Primary has been told.
    Escalated,
    /// It is due a nudge.
    Stale,
    /// Its mail has waited long.
    NotDraining,
}

/// Whether the agent is stuck, judged between sweeps. The `stored` verdict is only updated by a
/// sweep, so it counts only while the agent still has mail or waits for an answer.
pub fn stuck(
    pulse: &Pulse,
    is_asking: bool,
    rules: &Liveness,
    now: Timestamp,
    stored: impl FnOnce() -> Option<Verdict>,
) -> Option<Stuck> {
    let has_cause = (pulse.pending || is_asking)
        && !has_fresh_heartbeat(pulse.agent.signs.heartbeat, rules, now);
    match has_cause.then(stored).flatten().map(|verdict| verdict.status) {
        Some(Health::Escalated) => Some(Stuck::Escalated),
        Some(Health::Stale) => Some(Stuck::Stale),
        _ => pulse
            .oldest_unread
            .filter(|at| now.duration_since(*at) > NOT_DRAINING)
            .map(|_| Stuck::NotDraining),
    }
}

fn has_fresh_heartbeat(heartbeat: Option<Timestamp>, rules: &Liveness, now: Timestamp) -> bool {
    heartbeat
        .is_some_and(|at| (SignedDuration::ZERO..=rules.idle.0).contains(&now.duration_since(at)))
}

impl Verdict {
    /// Whether this differs enough from the `stored` verdict to act on or to write. The age of
    /// unread mail grows with every sweep, so the stored age may lag by a tenth.
    pub fn is_news_after(&self, stored: &Self) -> bool {
        let is_near = match (self.oldest_unread_age_ms, stored.oldest_unread_age_ms) {
            (Some(now), Some(then)) => now.abs_diff(then) <= now.unsigned_abs() / 10,
            (now, then) => now == then,
        };
        let aged = Self { oldest_unread_age_ms: self.oldest_unread_age_ms, ..stored.clone() };
        self.status == Health::Stale || !is_near || *self != aged
    }

    /// Nudges if it can, has attempts left and is not cooling down; otherwise escalates.
    pub fn step(&mut self, can_nudge: bool, rules: &Liveness, now: Timestamp) -> Step {
        self.stale_since.get_or_insert(now.as_millisecond());
        let is_cooling = is_within(self.nudged_at, rules.nudge_cooldown, now);
        if !can_nudge || is_cooling || self.nudge_attempts >= rules.nudges.into() {
            self.status = Health::Escalated;
            return Step::Escalate;
        }
        self.status = Health::Nudged;
        self.nudged_at = Some(now.as_millisecond());
        self.nudge_attempts += 1;
        Step::Nudge { attempt: self.nudge_attempts }
    }
}

fn is_within(since_ms: Option<i64>, span: Interval, now: Timestamp) -> bool {
    let age = |since| i128::from(now.as_millisecond()) - i128::from(since);
    since_ms.is_some_and(|since| age(since) < span.0.as_millis())
}

#[cfg(test)]
mod tests {
    use super::Health::*;
    use super::*;

    fn minute(count: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(count)
    }

    fn last_wrote_at(at: i64) -> Pulse {
        let signs = AgentSigns { transcript: Some(minute(at)), ..AgentSigns::default() };
        let agent = AgentState { signs, ..AgentState::default() };
        Pulse { agent, worked: Some(minute(0)), pending: true, ..Pulse::default() }
    }

    /// The status after each sweep, at these minutes.
    fn sweeps(pulses: impl IntoIterator<Item = (i64, Pulse)>) -> Vec<Health> {
        let rules = Liveness::default();
        let mut verdict = Verdict::default();
        let sweep = |(at, pulse)| {
            verdict = judge(&verdict, &pulse, &rules, minute(at));
            if verdict.status == Stale {
                verdict.step(true, &rules, minute(at));
            }
            verdict.status
        };
        pulses.into_iter().map(sweep).collect()
    }

    #[test]
    fn a_stuck_agent_gets_two_nudges_and_then_stays_escalated() {
        assert_eq!(
            sweeps([15, 16, 18, 19, 21, 22, 99].map(|at| (at, last_wrote_at(0)))),
            [Alive, Nudged, Nudged, Nudged, Nudged, Escalated, Escalated]
        );
    }

    #[test]
    fn waking_without_reading_the_mail_does_not_earn_more_nudges() {
        let story = [(16, 0), (18, 17), (40, 17), (42, 41), (60, 41)];
        assert_eq!(
            sweeps(story.map(|(at, wrote)| (at, last_wrote_at(wrote)))),
            [Nudged, Alive, Nudged, Alive, Escalated]
        );
    }

    #[test]
    fn what_spares_an_agent() {
        let stuck = last_wrote_at(0);
        let beat = |at| {
            let mut pulse = stuck.clone();
            pulse.agent.signs.heartbeat = Some(minute(at));
            pulse
        };
        let unseen = Pulse { agent: AgentState::default(), ..stuck.clone() };
        let mut run_by_hiveform = stuck.clone();
        run_by_hiveform.agent.launch = Some(Default::default());
        for (at, pulse, expected) in [
            (60, beat(50), Alive),
            (60, beat(40), Nudged),
            (60, beat(70), Nudged),
            (60, Pulse { pending: false, ..stuck.clone() }, Alive),
            (60, Pulse { finished: true, ..stuck.clone() }, Alive),
            (60, Pulse { worked: Some(minute(50)), ..stuck.clone() }, Alive),
            (60, run_by_hiveform, Alive),
            (360, unseen.clone(), Alive),
            (361, unseen, Nudged),
        ] {
            assert_eq!(sweeps([(at, pulse.clone())]), [expected], "{pulse:?}");
        }
    }

    #[test]
    fn a_step_inside_the_cooldown_escalates() {
        let rules = Liveness::default();
        let mut verdict = Verdict::default();
        assert_eq!(verdict.step(true, &rules, minute(0)), Step::Nudge { attempt: 1 });
        assert_eq!(verdict.step(true, &rules, minute(1)), Step::Escalate);
    }
}
