//! `ingest`: the one consumer of the Primary's queue in the app.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::text::count;

use super::Mesh;
use super::queue::Queue;
use crate::adapters::anti_hall::queue::consumer;
use crate::adapters::anti_hall::{Busy, IngestPulse, Lock, now_ms};
use crate::adapters::site::Site;
use crate::sys::interrupt::{catch_interrupts, interrupted};
use crate::sys::progress;

/// `monitor` may return at once, so rounds start no closer than this.
const PACE: Duration = Duration::from_secs(2);
/// Well within the three minutes for which a heartbeat is fresh.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const MONITOR: [&str; 6] = ["workspace", "monitor", "-i", "3", "-t", "30"];
const MONITOR_LIMIT: Duration = Duration::from_secs(40);

struct Daemon<'a> {
    site: &'a Site,
    checkout: PathBuf,
    pulse: IngestPulse,
    last_state: String,
}

/// Runs until it is told to stop.
pub fn run() -> Result<()> {
    let site = &Site::here()?;
    catch_interrupts()?;
    let checkout = site.project.repository()?.primary;
    let mut daemon =
        Daemon { site, checkout, pulse: IngestPulse::default(), last_state: String::new() };
    daemon.pulse.working_dir = Some(daemon.checkout.clone());
    daemon.pulse.started_at_ms = Some(now_ms());
    while !interrupted() {
        match consumer::lock_queue(&site.store, &site.project.primary_id()) {
            Ok(lock) => daemon.consume(lock)?,
            Err(error) if error.is::<Busy>() => {
                daemon.report(format!("standing by: {}", error.root_cause()));
                pause_until(Instant::now() + PACE);
            }
            Err(error) => return Err(error),
        }
    }
    log("stopped");
    Ok(())
}

impl Daemon<'_> {
    /// Returns when told to stop, or when the lock has been taken from it.
    fn consume(&mut self, mut lock: Lock) -> Result<()> {
        let store = &self.site.store;
        consumer::beat_for_ingest(store, &mut self.pulse)?;
        log("took the queue");
        while lock.renew()? {
            if interrupted() {
                self.pulse.stopped = true;
                return consumer::beat_for_ingest(store, &mut self.pulse);
            }
            let started = Instant::now();
            match round(&self.checkout) {
                Err(_) if interrupted() => continue,
                outcome => self.note(outcome),
            }
            consumer::beat_for_ingest(store, &mut self.pulse)?;
            let doublings = self.pulse.consecutive_monitor_failures.saturating_sub(1).min(8);
            pause_until(started + LONGEST_PAUSE.min(PACE * (1 << doublings)));
        }
        Ok(())
    }

    fn note(&mut self, outcome: Result<()>) {
        let pulse = &mut self.pulse;
        pulse.last_monitor_error = outcome.err().map(|error| format!("{error:#}"));
        let state = match &pulse.last_monitor_error {
            Some(error) => {
                pulse.consecutive_monitor_failures += 1;
                format!("waiting: {error}")
            }
            None => {
                (pulse.consecutive_monitor_failures, pulse.last_monitor_ok_ms) =
                    (0, Some(now_ms()));
                "reading".into()
            }
        };
        self.report(state);
    }

    /// Logs a state once, however long it lasts.
    fn report(&mut self, state: String) {
        if state != self.last_state {
            log(&state);
            self.last_state = state;
        }
    }
}

/// Opens everything afresh, so that it follows the roster, the policy and the app.
fn round(checkout: &Path) -> Result<()> {
    let mesh = Mesh::at(checkout)?;
    let id = mesh.site.project.primary_id();
    mesh.admit_if_primary(&id).and_then(|()| mesh.publish())?;
    let mut queue = Queue::new(&mesh, &id, checkout);
    let mut read = || {
        queue.recover()?;
        let control = mesh.app()?.map(|app| mesh.control(&app, &id, checkout)).transpose()?;
        let control = control.flatten().context("DevSwarm does not have this repository")?;
        // From 2.5.7 on, `monitor` shows only what arrives while it runs.
        queue.drain(&control)?;
        // Its exit status is ignored, because what it returns on a timeout is undocumented. The
        // next round's count shows an outage.
        queue.read(&control, &MONITOR, MONITOR_LIMIT).map(drop)
    };
    let outcome = read();
    if queue.counts.imported > 0 {
        log(&format!("stored {}", count(queue.counts.imported, "message")));
    }
    queue.shortfall().inspect(|shortfall| log(shortfall));
    outcome
}

fn pause_until(end: Instant) {
    while !interrupted() && Instant::now() < end {
        thread::sleep(Duration::from_millis(100));
    }
}

fn log(line: &str) {
    progress::remark(format!("{:.0} ingest: {line}", Timestamp::now()));
}
