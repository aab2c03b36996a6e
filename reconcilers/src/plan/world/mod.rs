//! The desired state and the facts together, which every resource's reconciler reads.

mod builders;
mod chains;
mod index;
mod target;

pub use builders::in_charge;
pub(crate) use index::World;
