//! What the supervisor remembers during one *period*, which lasts for the timer's `every`.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::code::Code;
use reconcilers::plan::outlook::{Outlook, outlook};
use reconcilers::plan::unattended::Attempts;

use super::events::Marks;
use crate::adapters::site::Site;
use crate::engine::drift::Item;
use crate::engine::observe;
use crate::sys::awake::StayAwake;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::locked;

/// How often a wait looks for an event.
const GLANCE: Duration = Duration::from_millis(50);

/// The supervisor's state during one period.
#[derive(Default)]
pub struct Period {
    /// When the period ends. None if the next observation begins a new one.
    pub ends: Option<Instant>,
    pub attempts: Attempts,
    pub has_fetched: bool,
    /// Since when every fetch has failed.
    pub offline_since: Option<Instant>,
    /// The duties and actions that failed in it.
    pub failures: Arc<Mutex<Vec<Item>>>,
    /// What the plan's drift was at the last report. None if a report is due in any case.
    pub reported: Option<Vec<(Address, Code)>>,
    /// None where the machine cannot be kept awake, and for a single sweep.
    awake: Option<StayAwake>,
    marks: Marks,
    /// When the plan will change through the passing of time alone.
    next_look: Cell<Option<Instant>>,
}

impl Period {
    /// For a supervisor that stays, and keeps the machine awake while there is work.
    pub fn of_a_watch() -> Self {
        Self { awake: StayAwake::find(), ..Self::default() }
    }

    /// Call this before each observation, so that no later event is missed. Returns whether a new
    /// period has begun.
    pub fn begin_look(&mut self, site: &Site) -> bool {
        (self.marks, self.next_look) = (Marks::take(site), None.into());
        if self.ends.is_some_and(|ends| Instant::now() < ends) {
            return false;
        }
        let supervisor = site.state.policy().ok().flatten().and_then(|policy| policy.supervisor);
        self.ends = Some(Instant::now() + supervisor.unwrap_or_default().every.to_std());
        self.attempts.begin_period();
        locked(&self.failures).clear();
        (self.has_fetched, self.reported) = (false, None);
        true
    }

    /// A remote that does not answer is asked again soon, and then less and less often.
    pub fn note_fetch(&mut self, has_answered: bool) {
        (self.has_fetched, self.attempts.is_offline) = (true, !has_answered);
        self.offline_since = self.offline_since.or(Some(Instant::now())).filter(|_| !has_answered);
        if let Some(since) = self.offline_since {
            self.end_within(since.elapsed() + Duration::from_secs(2));
        }
    }

    pub fn end_within(&mut self, time: Duration) {
        self.ends = self.ends.min(Some(Instant::now() + time));
    }

    pub fn look_again_within(&self, pause: Duration) {
        let time = Instant::now() + pause;
        self.next_look.set(Some(self.next_look.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Waits for an event, the time of the next look, or something from `pause`.
    pub fn wait<T>(&self, mut pause: impl FnMut(Duration) -> Option<T>) -> Option<T> {
        let is_due = || {
            [self.ends, self.next_look.get()]
                .into_iter()
                .flatten()
                .any(|time| time <= Instant::now())
        };
        loop {
            let given = pause(GLANCE);
            if given.is_some() || interrupted() || is_due() || self.marks.are_outdated() {
                return given;
            }
        }
    }

    /// Whether the tasks can still land. An unreachable remote is waited for as long as a check's
    /// timeout.
    pub fn outlook(&self, site: &Site, desired: &Desired, facts: &mut Facts) -> Outlook {
        let policy = &desired.policy;
        let has_hope =
            self.offline_since.is_none_or(|since| since.elapsed() < policy.gates.timeout.to_std());
        let will_run = |action: &Action| {
            policy.covers(action) && has_hope && !self.attempts.has_given_up(action)
        };
        observe::settle(site, desired, facts, |facts| outlook(desired, facts, will_run))
    }

    /// Keeps the machine awake while a job runs or `is_going` holds, which is asked only if needed.
    pub fn stay_awake_if(&mut self, is_going: impl FnOnce(&Self) -> bool) -> Result<()> {
        let has_work =
            self.awake.is_some() && (self.attempts.running().next().is_some() || is_going(self));
        match &mut self.awake {
            Some(awake) if has_work => awake.hold()?,
            Some(awake) => awake.let_go(),
            None => {}
        }
        Ok(())
    }
}
