//! hiveform's planner: what is desired and what was observed go in, and a plan comes out.
//!
//! Nothing here reads a file, a clock or the environment. Each kind of resource has one module with
//! a `reconcile` function, and one or more variants of [`action::Change`].
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod action;
pub mod address;
pub mod anti_hall;
pub mod app;
pub mod config;
pub mod desired;
pub mod explain;
pub mod facts;
pub mod finding;
pub mod hooks;
pub mod liveness;
pub mod mailbox;
pub mod manifest;
pub mod names;
pub mod one_off;
pub mod plan;
pub mod policy;
pub mod retention;
pub mod store;
pub mod text;
pub mod trash;
pub mod unattended;
pub mod undo;
pub mod unit;
pub mod verify;
pub mod workspace;
mod world;

use address::Address;
use desired::Desired;
use facts::Facts;
use plan::Plan;
use world::World;

/// The plan is final once it leaves no question open in [`facts::Costly`].
///
/// With a `focus`, only that resource is planned, and no costly fact about another is asked for.
pub fn plan(desired: &Desired, facts: &Facts, focus: Option<&Address>) -> Plan {
    if let Some(goal) = &desired.one_off {
        return one_off::plan(desired, facts, goal);
    }
    if desired.unattended {
        return unattended::plan(desired, facts, focus);
    }
    let world = World::new(desired, facts).focused(focus);
    let mut plan = Plan::about(&world);
    workspace::reconcile(&world, &mut plan);
    app::reconcile(&world, &mut plan);
    store::reconcile(&world, &mut plan);
    retention::reconcile(&world, &mut plan);
    anti_hall::reconcile(&world, &mut plan);
    trash::reconcile(&world, &mut plan);
    unit::reconcile(&world, &mut plan);
    unattended::reconcile(&world, &mut plan);
    policy::reconcile(&world, &mut plan);
    hooks::reconcile(&world, &mut plan);
    plan.ordered()
}
