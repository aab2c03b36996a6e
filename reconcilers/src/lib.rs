//! hiveform's planner: what is desired and what was observed go in, and a plan comes out.
//!
//! Nothing here reads a file, a clock or the environment. The modules stand in layers, from the
//! bottom up, and none uses one of a later layer.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

// Words.
pub mod names;
pub mod op;
pub mod text;

// What people write.
pub mod address;
pub mod anti_hall;
pub mod manifest;

// What should be.
pub mod desired;
pub mod policy;

// What is.
pub mod facts;
pub mod liveness;

// The planner's answer.
pub mod action;
pub mod change;
pub mod explanation;
pub mod finding;
pub mod plan;

// The decisions.
pub mod resources;
pub mod world;

// The goals other than the manifest.
mod one_off;
mod unattended;
pub mod undo;

use address::Address;
use desired::{Desired, Goal};
use facts::Facts;
use plan::Plan;
use world::World;

/// The plan is final once it leaves no question open in [`facts::Costly`].
///
/// With a `focus`, only that resource is planned, and no costly fact about another is asked for.
pub fn plan(desired: &Desired, facts: &Facts, focus: Option<&Address>) -> Plan {
    match &desired.goal {
        Goal::OneOff(op, branch) => one_off::plan(desired, facts, *op, branch),
        Goal::Unattended => unattended::plan(desired, facts, focus),
        Goal::Manifest | Goal::RestoreMonth(_) => {
            let world = World::new(desired, facts).focused(focus);
            let mut plan = world.empty_plan();
            resources::reconcile(&world, &mut plan);
            plan.ordered()
        }
    }
}
