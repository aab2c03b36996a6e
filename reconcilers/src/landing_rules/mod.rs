//! The rules that judge a change: what is sent back, and what waits for a person.

mod candidate;
pub mod guards;
mod objection;
mod overlap;
pub mod paths;
pub mod recipes;
mod review;
pub mod weakening;

pub use candidate::{Candidate, Circumstances, Lender};
pub use objection::{Objection, OwnCommits};
pub(crate) use overlap::conflicts_among;
