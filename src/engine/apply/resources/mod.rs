//! The executors: the steps of each kind of resource. They hold no rules.

mod agent;
mod app;
mod config;
mod hooks;
mod mailbox;
mod policy;
mod project;
mod pull_request;
mod retention;
mod reviewer;
mod store;
mod task;
mod trash;
mod unit;
pub(super) mod workspace;

use anyhow::{Context, Result};
use reconcilers::plan::change::Change;

use workspace::{create, delete, gates, retire, update};

use super::{Consent, Job};

/// Returns a note for the outcome, which may be empty.
pub fn run(job: &Job, change: &Change, consent: Option<&Consent>) -> Result<String> {
    let consent = || consent.context("it is destructive, and was not confirmed");
    match change {
        Change::Relocate(relocation) => project::relocate(job, relocation),
        Change::Move(change) => project::follow(job, change),
        Change::RecordPolicy(record) => policy::record_policy(job, record),
        Change::RecordTasks(record) => policy::record_tasks(job, record),
        Change::Forget(forget) => task::forget(job, forget, consent()?),
        Change::RestoreBranches(restore) => task::restore_branches(job, restore),
        Change::SetHooks(set) => hooks::set_hooks(job, set),
        Change::Align(align) => app::align(job, align),
        Change::Configure(configure) => config::configure(job, configure),
        Change::Create(create) => create::create(job, create),
        Change::Update(update) => update::update(job, update),
        Change::Check(check) => gates::check(job, check),
        Change::Review(review) => reviewer::review(job, review),
        Change::Land(_) => unreachable!("the queue takes these together"),
        Change::UpdatePullRequest(update) => pull_request::update(job, update),
        Change::ClosePullRequest(close) => pull_request::close(job, close),
        Change::StartAgent(start) => agent::start(job, start),
        Change::WakeAgent(wake) => agent::wake(job, wake),
        Change::StopAgent(stop) => agent::stop(job, stop),
        Change::Archive(archive) => retire::archive(job, archive),
        Change::Restore(restore) => retire::restore(job, restore),
        Change::Delete(delete) => delete::delete(job, delete, consent()?),
        Change::ClearCaches(clear) => delete::clear_caches(job, clear, consent()?),
        Change::EmptyTrash(empty) => trash::empty_trash(job, empty, consent()?),
        Change::Unit(change) => unit::change_unit(job, change),
        Change::Prune(prune) if prune.archive => retention::prune(job, prune),
        Change::Prune(prune) => retention::prune_for_good(job, prune, consent()?),
        Change::RestoreBodies(restore) => retention::restore_bodies(job, restore),
        Change::Evict(evict) => retention::evict(job, evict, consent()?),
        Change::Reap(reap) => mailbox::reap(job, reap, consent()?),
        Change::Repair(repair) => mailbox::repair(job, repair),
        Change::Migrate(_) => store::migrate(job),
        Change::RefreshSummary(_) => store::refresh_summary(job),
    }
}
