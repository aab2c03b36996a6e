//! The drift report that a sweep leaves, and its announcements.

use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::Facts;
use reconcilers::manifest::Supervisor;

use super::{Sweep, announce};
use crate::engine::drift::{DriftSnapshot, Item, LastSweep, Report, Told};
use crate::sys::crash_point;
use crate::sys::error::ErrorKind;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::locked;

impl Sweep<'_> {
    /// Leaves out the actions that are `running`. Those that it has `given_up` need a person.
    pub(super) fn report(
        &self,
        manifest: Option<&Path>,
        facts: Result<Facts>,
        supervisor: Option<Supervisor>,
        running: &[String],
        given_up: &[String],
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
        // A sweep that is being stopped cannot run git, and that must not be reported as drift.
        if interrupted() {
            return Ok(());
        }
        self.site.record_verdicts();
        snapshot.items.retain(|item| !running.contains(&item.id));
        let earlier = locked(&self.failures).clone();
        snapshot.items.extend(earlier.clone());
        let mut report = Report::new(snapshot, previous.as_ref());
        let is_news = |item: &&Item| !item.unattended || given_up.contains(&item.id);
        let news = Vec::from_iter(report.items.iter().filter(is_news));
        if let Some(command) = supervisor.and_then(|supervisor| supervisor.notify) {
            self.duty("notify", announce::notify(self, &command, &report, &news, &mut told.notify));
        }
        self.duty(
            "mail",
            announce::mail(self, &report, &news, previous.as_ref(), &mut told.primary),
        );
        crash_point("sweep:announced");
        // Announcements are retried with each report, so their failures belong to this report alone
        // and are not kept for the period.
        report.add(locked(&self.failures).split_off(earlier.len()), previous.as_ref());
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
