//! The steps that make, change and retire a workspace.

mod commands;
pub(super) mod create;
pub(super) mod delete;
pub(super) mod gates;
mod include;
mod ports;
mod provider;
pub(super) mod retire;
pub(super) mod update;
