//! The supervisor. It obeys the recorded policy, and reports against the live manifest.

mod announce;
mod events;
mod liveness;
mod notices;
mod nudge;
mod period;
mod report;
mod sweep;
mod unattended;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use reconcilers::manifest::policy::Policy;
use reconcilers::plan::finding::Finding;
use reconcilers::plan::outlook::Outlook;

pub use notices::Notices;
pub use nudge::Agent;
use period::Period;
use sweep::{Sweep, Swept};

use crate::adapters::commands::AUTOMATION;
use crate::adapters::site::Site;
use crate::engine::observe;
use crate::sys::env::variable;
use crate::sys::error::refuse;
use crate::sys::files::modified;
use crate::sys::interrupt::{interrupted, stop_on_interrupt};
use crate::sys::process::Process;
use crate::sys::programs::own_program;
use crate::sys::progress;

/// How soon to look again when another run of hiveform is in the way.
const WHILE_BUSY: Duration = Duration::from_millis(250);

/// Restarts this command with the variables of the shell that last applied, if it lacks them. Those
/// yield to a person's own variables, but override the timer's.
pub fn take_after_the_shell(site: &Site) -> Result<()> {
    let (is_timer, mut changed) = (variable(AUTOMATION).is_some(), Vec::new());
    for (name, recorded) in site.state.shell() {
        let own = variable(&name);
        let both = [&recorded].into_iter().chain(&own);
        let both = if is_timer { Vec::from_iter(both) } else { both.rev().collect() };
        let folders = IndexSet::<_>::from_iter(
            both.iter().flat_map(|path| path.split(':')).filter(|it| it.starts_with('/')),
        );
        let wanted =
            if name == "PATH" { Vec::from_iter(folders).join(":") } else { both[0].clone() };
        changed.extend((Some(&wanted) != own.as_ref()).then_some((name, wanted)));
    }
    if changed.is_empty() {
        Ok(())
    } else {
        Err(start_again(&own_program(None)?).envs(changed).replace_self())
    }
}

/// `-C` has been obeyed already, and may have been relative.
fn start_again(program: &Path) -> Process {
    Process::new(program, STARTED_IN.get().map_or(Path::new("."), PathBuf::as_path))
        .args(env::args_os().skip(1))
}

/// The working directory before any `-C`.
pub static STARTED_IN: OnceLock<PathBuf> = OnceLock::new();

/// One sweep. An error means that not even a report could be left.
pub fn once(site: &Site, manifest: Option<&Path>) -> Result<()> {
    stop_on_interrupt()?;
    match sweep::sweep(site, manifest, &mut Period::default())? {
        Swept::Whole => {}
        Swept::LeftToAnother => progress::remark("Another sweep of this project is running."),
        Swept::LeftToAnApply => {
            progress::remark("An apply is running, so this sweep leaves the rest to the next.")
        }
    }
    Ok(())
}

/// Sweeps at every event until it is stopped.
pub fn watch(manifest: Option<&Path>) -> Result<()> {
    stop_on_interrupt()?;
    let (program, mut period) = (own_program(None)?, Period::of_a_watch());
    let (built, shell) = (modified(&program)?, Site::here()?.state.shell());
    while !interrupted() {
        // The site is opened again each time, because it caches settings that may have changed.
        let site = Site::here()?;
        let swept = sweep::sweep(&site, manifest, &mut period)?;
        wait(&period, swept);
        let is_upgraded = modified(&program).is_ok_and(|now| now.is_some() && now != built);
        if (is_upgraded || site.state.shell() != shell) && !interrupted() {
            // The pid survives the `exec`, so `caffeinate`, which waits for that pid, must be
            // stopped first.
            drop(period);
            return Err(start_again(&program).replace_self());
        }
    }
    Ok(())
}

/// Like [`watch`], until nothing more can land. Gives the reason for each task that has not landed.
pub fn until_done(manifest: Option<&Path>) -> Result<Vec<Finding>> {
    stop_on_interrupt()?;
    let (mut period, mut was_stuck) = (Period::of_a_watch(), false);
    loop {
        let site = Site::here()?;
        let policy =
            site.state.whole_policy()?.and_then(Policy::standing_desire).ok_or_else(|| {
                let hint =
                    "set `unattended` under [units.supervisor], and run `hiveform apply --confirm`";
                refuse("the recorded policy lets the supervisor do nothing", hint)
            })?;
        let swept = sweep::sweep(&site, manifest, &mut period)?;
        ensure!(!interrupted(), "interrupted");
        let outlook = if swept == Swept::Whole {
            period.outlook(&site, &policy, &mut observe::cheap_facts(&site)?)
        } else {
            Outlook::Going
        };
        match outlook {
            Outlook::Landed => return Ok(Vec::new()),
            Outlook::Stuck(reasons) if was_stuck => return Ok(reasons),
            // One more fetch, and one more try at what failed.
            Outlook::Stuck(_) => (was_stuck, period.ends) = (true, None),
            Outlook::Going => {
                was_stuck = false;
                period.look_again_within(Duration::from_secs(2));
                wait(&period, swept);
            }
        }
    }
}

fn wait(period: &Period, swept: Swept) {
    if swept == Swept::Whole {
        period.wait(|pause| {
            thread::sleep(pause);
            None::<()>
        });
    } else {
        thread::sleep(WHILE_BUSY);
    }
}
