//! The steps that make, change and retire a workspace.

mod create;
mod delete;
mod gates;
mod provider;
mod retire;
mod setup;
