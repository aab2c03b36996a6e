//! The executors: the steps of each kind of resource, as methods of `Job`. They hold no rules.

mod app;
mod hooks;
mod store;
mod workspace;
