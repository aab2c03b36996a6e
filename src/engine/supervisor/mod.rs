//! The supervisor. It obeys the recorded policy, and reports against the live manifest.

mod announce;
mod events;
mod job;
mod liveness;
mod notices;
mod nudge;
mod report;
mod sweep;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, thread};

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use reconcilers::plan::finding::Finding;

pub use notices::Notices;
pub use nudge::Agent;
use sweep::{Supervisor, Sweep, Swept};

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

/// Restarts this command with the variables of the shell that last applied, if it lacks them. Those
/// yield to a person's own variables, but override the timer's.
pub fn take_after_the_shell(site: &Site) -> Result<()> {
    let is_timer = variable(AUTOMATION).is_some();
    let mut changed = Vec::new();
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
    match Supervisor::for_one_sweep(manifest).sweep(site)? {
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
    let program = own_program(None)?;
    let mut supervisor = Supervisor::that_stays(manifest);
    let built = modified(&program)?;
    let shell = Site::here()?.state.shell();
    while !interrupted() {
        // The site is opened again each time, because it caches settings that may have changed.
        let site = Site::here()?;
        let swept = supervisor.sweep(&site)?;
        wait(&mut supervisor, &site, swept);
        let is_upgraded = modified(&program).is_ok_and(|now| now.is_some() && now != built);
        if (is_upgraded || site.state.shell() != shell) && !interrupted() {
            // The pid survives the `exec`, so `caffeinate`, which waits for that pid, must be
            // stopped first.
            drop(supervisor);
            return Err(start_again(&program).replace_self());
        }
    }
    Ok(())
}

/// Like [`watch`], until nothing more can land. Gives the reason for each task that has not landed.
pub fn until_done(manifest: Option<&Path>) -> Result<Vec<Finding>> {
    stop_on_interrupt()?;
    let mut supervisor = Supervisor::that_stays(manifest);
    loop {
        let site = Site::here()?;
        if supervisor.outlook.is_none() {
            require_duties(&site)?;
        }
        let swept = supervisor.sweep(&site)?;
        ensure!(!interrupted(), "interrupted");
        if swept == Swept::Whole {
            let Some(outlook) = supervisor.outlook.clone() else { continue };
            if let Some(reasons) = supervisor.agenda.final_reasons(sweep::uptime(), outlook) {
                return Ok(reasons);
            }
        }
        wait(&mut supervisor, &site, swept);
    }
}

/// Fails with the cause if the supervisor cannot plan, or may do nothing.
fn require_duties(site: &Site) -> Result<()> {
    observe::steady_facts(site)?;
    if site.state.whole_policy()?.is_some_and(|policy| policy.acts_unattended()) {
        return Ok(());
    }
    let hint = "set `unattended` under [units.supervisor], and run `hiveform apply --confirm`";
    Err(refuse("the recorded policy lets the supervisor do nothing", hint))
}

fn wait(supervisor: &mut Supervisor, site: &Site, swept: Swept) {
    supervisor.wait(site, swept, |pause| {
        thread::sleep(pause);
        None::<()>
    });
}
