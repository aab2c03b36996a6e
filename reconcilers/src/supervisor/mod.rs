//! The supervisor's decisions: when it looks, fetches and reports, what it starts, and when it is
//! done. A *period* lasts for the timer's `every`.

mod jobs;

use std::time::Duration;

pub use jobs::{Job, Jobs};

use crate::facts::Facts;
use crate::manifest::Duty;
use crate::manifest::desired::Desired;
use crate::manifest::policy::Policy;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::planners::outlook::{Outlook, outlook};
use crate::resources::pull_request;

/// A moment, as the time since the supervisor started. A step of the clock does not change it.
pub type Uptime = Duration;

/// How soon to look again when another run of hiveform is in the way.
pub const WHILE_BUSY: Duration = Duration::from_millis(250);
/// The least and the most time between two looks at what no event tells of, such as a limit that an
/// agent reaches.
const POLLING: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));
/// The least and the most time between two glances at whether an event has come.
const GLANCE: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(200));
/// How soon after a push the forge is first asked.
const AFTER_PUSH: Duration = Duration::from_secs(5);
/// The least and the most time that a report waits while work goes on, if it would only drop
/// finished actions.
const BETWEEN_REPORTS: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

/// What the supervisor remembers from one look to the next.
#[derive(Default)]
pub struct Agenda {
    pub jobs: Jobs,
    /// None if the next look begins a new period.
    period_ends: Option<Uptime>,
    /// When the plan will change through the passing of time alone.
    next_look: Option<Uptime>,
    last_event: Uptime,
    has_fetched: bool,
    /// Since when every fetch has failed.
    offline_since: Option<Uptime>,
    /// None if a report is due in any case.
    reported: Option<Reported>,
    /// How long the last report took to make.
    report_took: Duration,
    was_stuck: bool,
}

struct Reported {
    at: Uptime,
    drift: Vec<(Address, Code)>,
    /// Whether a job has ended since.
    is_stale: bool,
}

impl Agenda {
    /// Begins a look, and returns whether it begins a period too. That lasts for `every`.
    pub fn begin_look(&mut self, now: Uptime, every: impl FnOnce() -> Duration) -> bool {
        self.next_look = None;
        if self.period_ends.is_some_and(|end| now < end) {
            return false;
        }
        self.period_ends = Some(now + every());
        self.jobs.begin_period();
        self.has_fetched = false;
        self.reported = None;
        true
    }

    /// Whether to look although no event has come.
    pub fn is_look_due(&self, now: Uptime) -> bool {
        [self.period_ends, self.next_look].into_iter().flatten().any(|time| time <= now)
    }

    /// Notes that an event has come.
    pub fn note_event(&mut self, now: Uptime) {
        self.last_event = now;
    }

    /// How long to sleep before glancing for an event. That delays one by at most a hundredth of the
    /// quiet before it, and costs next to nothing while agents work for hours.
    pub fn glance(&self, now: Uptime) -> Duration {
        ((now - self.last_event) / 100).clamp(GLANCE.0, GLANCE.1)
    }

    /// Makes a look due at `time` at the latest.
    pub fn look_again_by(&mut self, time: Uptime) {
        self.next_look = Some(self.next_look.map_or(time, |earlier| earlier.min(time)));
    }

    /// It fetches once in each period, if the plan for `facts` rests on what is merged.
    pub fn is_fetch_due(&self, desired: &Desired, facts: &Facts) -> bool {
        let rests_on_remote =
            || facts.costly.merges.was_asked() || !pull_request::to_ask(desired, facts).is_empty();
        needs_remote(desired) && !self.has_fetched && rests_on_remote()
    }

    /// A remote that does not answer is asked again soon, and then less and less often.
    pub fn note_fetch(&mut self, now: Uptime, has_answered: bool) {
        self.has_fetched = true;
        if has_answered {
            self.offline_since = None;
            return;
        }
        let since = *self.offline_since.get_or_insert(now);
        self.end_period_by(now + (now - since) + Duration::from_secs(2));
    }

    fn end_period_by(&mut self, time: Uptime) {
        self.period_ends = self.period_ends.min(Some(time));
    }

    /// Notes when the plan for `facts` may change by itself. The longer that it `took` to make, the
    /// less often agents are polled.
    pub fn note_plan(
        &mut self,
        now: Uptime,
        desired: &Desired,
        facts: &Facts,
        plan: &Plan,
        took: Duration,
    ) {
        // A forge has most to say soon after a push, so it is asked often at first.
        if let Some(pushed) = pull_request::last_push(facts).filter(|_| needs_remote(desired)) {
            self.end_period_by(now + facts.now.duration_since(pushed).unsigned_abs() + AFTER_PUSH);
        }
        if plan.has_agents {
            self.look_again_by(now + (took * 500).clamp(POLLING.0, POLLING.1));
        }
        if let Some(due) = plan.findings.iter().filter_map(|finding| finding.due).min() {
            self.look_again_by(now + due.duration_since(facts.now).try_into().unwrap_or_default());
        }
    }

    /// The jobs of `plan` to start now, with their actions. At most `most` of one kind run at once.
    pub fn start(&mut self, plan: &Plan, policy: &Policy, most: usize) -> Vec<(Job, Vec<Action>)> {
        let is_offline = self.has_fetched && self.offline_since.is_some();
        self.jobs.start(plan, policy, is_offline, most)
    }

    /// Notes the end of a job.
    pub fn end(&mut self, job: &Job) {
        self.jobs.end(job);
        if let Some(reported) = &mut self.reported {
            reported.is_stale = true;
        }
    }

    /// Whether to write a report now. New drift is reported at once. The rest can wait for a later
    /// look, if the work `is_going` on.
    pub fn takes_report(&mut self, now: Uptime, findings: &[Finding], is_going: bool) -> bool {
        let drift = findings.iter().filter(|it| it.kind != Kind::Waiting);
        let drift = Vec::from_iter(drift.map(|it| (it.address.clone(), it.code)));
        if let Some(last) = self.reported.as_ref().filter(|last| last.drift == drift) {
            let due =
                last.at + (self.report_took * 100).clamp(BETWEEN_REPORTS.0, BETWEEN_REPORTS.1);
            if !last.is_stale {
                return false;
            } else if is_going && now < due {
                self.look_again_by(due);
                return false;
            }
        }
        self.reported = Some(Reported { at: now, drift, is_stale: false });
        true
    }

    /// A report scans every finished worktree, so the longer that one `took`, the later the next.
    pub fn note_report(&mut self, took: Duration) {
        self.report_took = took;
    }

    /// Whether the tasks can still land. An unreachable remote is waited for as long as a check's
    /// timeout.
    pub fn outlook(&self, now: Uptime, desired: &Desired, facts: &Facts, plan: &Plan) -> Outlook {
        if !self.jobs.is_idle() {
            return Outlook::Going;
        }
        let policy = &desired.policy;
        let has_hope =
            self.offline_since.is_none_or(|since| now - since < policy.gates.timeout.to_std());
        let will_run =
            |action: &Action| policy.covers(action) && has_hope && !self.jobs.has_given_up(action);
        outlook(desired, facts, plan, will_run)
    }

    /// For `--until-done`: the reason for each task that has not landed, once nothing more can. The
    /// first time that they seem stuck, there is one more fetch and one more try at what failed.
    pub fn final_reasons(&mut self, now: Uptime, outlook: Outlook) -> Option<Vec<Finding>> {
        match outlook {
            Outlook::Landed => return Some(Vec::new()),
            Outlook::Stuck(reasons) if self.was_stuck => return Some(reasons),
            Outlook::Stuck(_) => {
                self.was_stuck = true;
                self.end_period_by(now);
            }
            Outlook::Going => {
                self.was_stuck = false;
                self.look_again_by(now + POLLING.0);
            }
        }
        None
    }
}

fn needs_remote(desired: &Desired) -> bool {
    let duties = desired.policy.duties();
    [Duty::Land, Duty::Create, Duty::Archive].iter().any(|duty| duties.contains(duty))
}
