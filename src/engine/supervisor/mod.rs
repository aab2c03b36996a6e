//! One sweep of the timer. It obeys the recorded policy, and reports against the live manifest.

mod announce;
mod liveness;
mod notices;
mod nudge;
mod unattended;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use reconcilers::facts::Facts;
use reconcilers::manifest::Supervisor;
use reconcilers::manifest::policy::Policy;
use reconcilers::text::inert;

pub use notices::Notices;
pub use nudge::Agent;

use super::drift::{DriftSnapshot, Item, LastSweep, Report, Told};
use super::observe;
use crate::adapters::site::Site;
use crate::sys::error::ErrorKind;
use crate::sys::interrupt::interrupted;
use crate::sys::{crash_point, parallel, progress};

struct Sweep<'a> {
    site: &'a Site,
    primary: PathBuf,
    failures: Mutex<Vec<Item>>,
}

/// An error means that not even a report could be left.
pub fn sweep(site: &Site, manifest: Option<&Path>) -> Result<()> {
    let Some(_alone) = site.state.try_lock_sweep()? else {
        progress::remark("Another sweep of this project is running.");
        return Ok(());
    };
    let _task = progress::task("sweeping");
    site.state.stamp_sweep()?;
    // Taken before observing, so that the policy and the facts are not from half-way through an apply.
    let apply_lock = site.state.try_lock_apply()?;
    let mut facts = observe::cheap_facts(site);
    let primary = facts.as_ref().map_or(&site.project.top, |facts| &facts.repository.primary);
    let sweep = Sweep { site, primary: primary.clone(), failures: Mutex::default() };
    let recorded =
        facts.as_ref().map_or_else(|_| site.state.policy().ok(), |it| it.policy.clone().ok());
    let policy = recorded.map(|recorded| recorded.unwrap_or_else(|| site.fallback_policy()));
    // With no policy to read, no command is known to be approved. The report names the cause.
    if let (Ok(seen), Some(policy)) = (&mut facts, &policy) {
        sweep.duty("liveness", liveness::judge_all(&sweep, seen, policy));
        if let (Some(lock), Some(desired)) = (&apply_lock, policy.clone().standing_desire()) {
            let act = || unattended::act(&sweep, desired, seen.clone(), lock);
            let unchanged = sweep.duty("unattended", sweep.meanwhile(policy, act)).flatten();
            facts = unchanged.map_or_else(|| observe::cheap_facts(site), Ok);
        }
    }
    if apply_lock.is_none() {
        progress::remark("An apply is running, so this sweep leaves the rest to the next.");
        return Ok(());
    }
    drop(apply_lock);
    sweep.report(manifest, facts, policy.and_then(|policy| policy.supervisor))
}

impl Sweep<'_> {
    /// A duty that fails becomes an item of the report, and the others go on.
    fn duty<T>(&self, name: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failed(Item::failed_duty(name, &error))).ok()
    }

    fn failed(&self, item: Item) {
        self.failures.lock().expect("no duty panics").push(item);
    }

    fn take_failures(&self) -> Vec<Item> {
        std::mem::take(&mut self.failures.lock().expect("no duty panics"))
    }

    fn log(&self, line: &str) {
        let line = inert(line).replace('\n', "\n    ");
        progress::say(&line);
        self.duty("log", self.site.state.log_sweep(&line));
    }

    /// No other sweep starts while `work` runs a long check, so this one does their liveness duty.
    fn meanwhile<T>(&self, policy: &Policy, work: impl FnOnce() -> T) -> T {
        let every = policy.supervisor.clone().unwrap_or_default().every.to_std();
        let pulse = || {
            self.duty("stamp", self.site.state.stamp_sweep());
            let facts = observe::cheap_facts(self.site);
            let judged = facts.and_then(|mut facts| liveness::judge_all(self, &mut facts, policy));
            self.duty("liveness", judged);
        };
        parallel::meanwhile(every, pulse, work)
    }

    fn report(
        &self,
        manifest: Option<&Path>,
        facts: Result<Facts>,
        supervisor: Option<Supervisor>,
    ) -> Result<()> {
        let state = &self.site.state;
        let noted = self.duty("state", state.place()).flatten();
        if noted.is_none() {
            self.duty("state", state.note_place(&self.primary, manifest));
        }
        let manifest = manifest.or(noted.as_ref().and_then(|place| place.manifest.as_deref()));
        self.duty("log", state.rotate_logs());
        let last = match LastSweep::load(state) {
            // A damaged report is replaced, but not one that a newer release wrote.
            Err(refusal) if ErrorKind::of(&refusal) == ErrorKind::NewerFormat => {
                return Err(refusal);
            }
            last => self.duty("history", last).flatten(),
        };
        let (previous, mut told) = match last {
            Some(LastSweep { report, told }) => (Some(report), told),
            None => (None, Told::default()),
        };
        let mut snapshot = DriftSnapshot::take(self.site, manifest, facts);
        // A sweep that is being stopped cannot run git, which is no drift.
        if interrupted() {
            return Ok(());
        }
        snapshot.items.extend(self.take_failures());
        let mut report = Report::new(snapshot, previous.as_ref());
        if let Some(command) = supervisor.and_then(|supervisor| supervisor.notify) {
            self.duty("notify", announce::notify(self, &command, &report, &mut told.notify));
        }
        self.duty("mail", announce::mail(self, &report, previous.as_ref(), &mut told.primary));
        crash_point("sweep:announced");
        report.add(self.take_failures(), previous.as_ref());
        report.close(previous.as_ref());
        for item in report.items.iter().filter(|item| item.new) {
            self.log(&format!("new: {}: {}", item.address, item.message));
        }
        for cleared in report.cleared.iter().filter(|it| it.cleared_at == report.created_at) {
            self.log(&format!("cleared: {}", cleared.item.id));
        }
        LastSweep { report, told }.save(state).context("cannot keep the drift report")
    }
}
