//! The executors: the steps of each kind of resource, as methods of `Job`. They hold no rules.

mod app;
mod config;
mod hooks;
mod mailbox;
mod policy;
mod retention;
mod store;
mod trash;
mod unit;
mod workspace;

use anyhow::{Context, Result};
use reconcilers::plan::change::Change;

use super::{Consent, Job};

impl Job<'_> {
    /// Returns a note for the outcome, which may be empty.
    pub fn run(&self, change: &Change, consent: Option<&Consent>) -> Result<String> {
        let consent = || consent.context("it is destructive, and was not confirmed");
        match change {
            Change::RecordPolicy(record) => self.record_policy(record),
            Change::SetHooks(set) => self.set_hooks(set),
            Change::Align(align) => self.align(align),
            Change::Configure(configure) => self.configure(configure),
            Change::Create(create) => self.create(create),
            Change::Update(update) => self.update(update),
            Change::Check(check) => self.check(check),
            Change::Land(land) => self.land(land),
            Change::Archive(archive) => self.archive(archive),
            Change::Restore(restore) => self.restore(restore),
            Change::Delete(delete) => self.delete(delete, consent()?),
            Change::EmptyTrash(empty) => self.empty_trash(empty, consent()?),
            Change::Unit(change) => self.change_unit(change),
            Change::Prune(prune) if prune.archive => self.prune(prune),
            Change::Prune(prune) => self.prune_for_good(prune, consent()?),
            Change::RestoreBodies(restore) => self.restore_bodies(restore),
            Change::Evict(evict) => self.evict(evict, consent()?),
            Change::Reap(reap) => self.reap(reap, consent()?),
            Change::Repair(repair) => self.repair(repair),
            Change::Migrate(_) => self.migrate(),
            Change::RefreshSummary(_) => self.refresh_summary(),
        }
    }
}
