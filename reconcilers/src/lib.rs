//! hiveform's planner: what is desired and what was observed go in, and a plan comes out.
//!
//! Nothing here reads a file, a clock or the environment.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod env_file;
pub mod facts;
pub mod landing_rules;
pub mod manifest;
pub mod names;
pub mod op;
pub mod plan;
pub mod planners;
pub mod report;
pub mod resources;
pub mod shell;
pub mod status;
pub mod supervisor;
pub mod text;

use facts::Facts;
use manifest::desired::{Desired, Goal};
use plan::Plan;
use plan::address::Address;
use plan::world::World;

/// Plans the actions that lead from `facts` to `desired`. The plan is final only once it leaves no
/// question open in [`facts::Costly`].
///
/// With a `focus`, only that resource is planned, and no costly fact about another is asked for.
pub fn plan(desired: &Desired, facts: &Facts, focus: Option<&Address>) -> Plan {
    let world = World::new(desired, facts).focused(focus);
    if let Some(plan) = resources::project::after_move(&world, true) {
        return plan;
    }
    match &desired.goal {
        Goal::OneOff(op, branch) => planners::one_off::plan(desired, facts, *op, branch, focus),
        Goal::Clean(cleaning) => planners::clean::plan(&world, *cleaning),
        Goal::Unattended => planners::unattended::plan(&world),
        Goal::Manifest | Goal::RestoreMonth(_) => {
            let mut plan = resources::work(&world);
            resources::reconcile(&world, &mut plan);
            plan.ordered()
        }
    }
}
