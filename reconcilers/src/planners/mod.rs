//! The plans other than the manifest's own. Each is put together from the resources' decisions.

pub(crate) mod clean;
pub mod one_off;
pub mod outlook;
pub mod unattended;
pub mod undo;
