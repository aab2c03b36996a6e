//! Whether the supervisor's sweeps are running.

use jiff::Timestamp;

use crate::manifest::Interval;
use crate::manifest::policy::Policy;
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::roughly;

/// Reports an overdue sweep. A timer that has stopped cannot report that itself.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let recorded = world.facts.policy.iter().flatten().find_map(Policy::timer);
    let Some(supervisor) = recorded.filter(|_| world.plans(&address())) else { return };
    plan.findings.extend(match world.costly.sweep_expected_since.ask(()) {
        Ok(since) => overdue(supervisor.every, *since, world.facts.now),
        Err(unknown) => Some(Finding::unknown(address(), "when it last ran", &unknown)),
    });
}

/// A finding if no sweep has run for four intervals, and for at least five minutes.
pub fn overdue(every: Interval, since: Timestamp, now: Timestamp) -> Option<Finding> {
    let waited = now.duration_since(since);
    (waited > every.0.saturating_mul(4).max(Interval::minutes(5).0)).then(|| {
        let message = format!("no sweep has run for {}; one is due every {every}", roughly(waited));
        let hint = "run `hiveform supervise` to see whether it works, and check the scheduler";
        Finding::new(address(), Kind::Unhealthy, Code::SweepOverdue, message, hint)
    })
}

fn address() -> Address {
    Address::Unit("supervisor".parse().expect("a valid unit name"))
}
