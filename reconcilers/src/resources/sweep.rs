//! Whether the supervisor's sweeps are running.

use jiff::Timestamp;

use crate::facts::Facts;
use crate::manifest::Interval;
use crate::manifest::policy::Policy;
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::resources::task::remaining::has_tasks_left;
use crate::text::roughly;

/// Reports an overdue sweep. A supervisor that has stopped cannot report that itself.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let Ok(Some(recorded)) = &world.facts.policy else { return };
    let Some(supervisor) = &recorded.supervisor else { return };
    if !world.plans(&address()) {
        return;
    }
    let finding = match world.costly.sweep_expected_since.ask(()) {
        Ok(since) => overdue(supervisor.every, *since, world.facts.now),
        Err(_) if recorded.timer().is_none() => None,
        Err(unknown) => Some(Finding::unknown(address(), "when it last ran", &unknown)),
    };
    plan.findings.extend(finding.filter(|_| is_expected(recorded, world.facts)));
}

/// Whether sweeps should be running. A supervisor that no scheduler runs may end once the tasks
/// have landed.
pub fn is_expected(recorded: &Policy, facts: &Facts) -> bool {
    recorded.timer().is_some()
        || recorded.clone().standing_desire().is_some_and(|it| has_tasks_left(&it, facts))
}

/// A finding if no sweep has run for four intervals, and for at least five minutes.
pub fn overdue(every: Interval, since: Timestamp, now: Timestamp) -> Option<Finding> {
    let waited = now.duration_since(since);
    (waited > every.0.saturating_mul(4).max(Interval::minutes(5).0)).then(|| {
        let message = format!("no sweep has run for {}; one is due every {every}", roughly(waited));
        let hint = "run `hiveform supervise` to see whether it works, and check what should run it";
        Finding::new(address(), Kind::Unhealthy, Code::SweepOverdue, message, hint)
    })
}

fn address() -> Address {
    Address::Unit("supervisor".parse().expect("a valid unit name"))
}
