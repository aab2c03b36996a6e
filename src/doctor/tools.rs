//! The programs that hiveform drives.

use anyhow::{Context, Result};
use reconcilers::app::in_charge;
use reconcilers::desired::Desired;
use reconcilers::facts::{Facts, Scheduler};
use reconcilers::finding::Kind;
use reconcilers::text::list;

use super::Check;
use crate::error::refuse;
use crate::git;
use crate::provider::devswarm::Hivecontrol;
use crate::scheduler::systemd;
use crate::site::Site;

const OLDEST_GIT: [u32; 2] = [2, 39];

pub fn git(site: &Site, check: &mut Check) -> Result<()> {
    let said = git::read(&site.project.common_dir).arg("--version").text()?;
    let version = said.split_whitespace().nth(2).context("git names no version")?;
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    check.summary = version.into();
    if numbers[..] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        let fix = format!("install git {major}.{minor} or later");
        check.note(Kind::Unhealthy, "git_too_old", format!("git {version} is too old"), fix);
    }
    Ok(())
}

pub fn app(site: &Site, desired: &Desired, facts: &Facts, check: &mut Check) -> Result<()> {
    // The plan says so if the app cannot be read.
    let Ok(Some(app)) = in_charge(desired, facts) else {
        check.summary = "not in use; git makes the workspaces".into();
        return Ok(());
    };
    if !app.lacking.is_empty() {
        let message = format!("its database lacks {}", list(&app.lacking));
        check.note(Kind::Waiting, "columns_lacking", message, "update DevSwarm");
    }
    let primary = &facts.repository.primary;
    let can = Hivecontrol::new(&site.home, app, app.primary.as_ref(), primary)?.abilities()?;
    check.summary = format!("DevSwarm, with hivecontrol {}", can.version);
    if !(can.archive && can.delete) {
        let message = format!("hivecontrol {} cannot both archive and delete", can.version);
        check.note(Kind::Unhealthy, "app_too_old", message, "update DevSwarm");
    }
    Ok(())
}

pub fn scheduler(facts: &Facts, check: &mut Check) -> Result<()> {
    let units = || facts.units.iter().flatten();
    check.summary = list(units().map(|(name, unit)| format!("{name} in {}", unit.scheduler)));
    if check.summary.is_empty() {
        check.summary = "no units are installed".into();
    }
    let fix = "loginctl enable-linger";
    let unknown = |error| refuse(format!("whether units outlive a logout: {error:#}"), fix);
    if units().any(|(_, unit)| unit.scheduler == Scheduler::Systemd)
        && !systemd::lingers().map_err(unknown)?
    {
        check.note(Kind::Unhealthy, "no_linger", "systemd stops the units when you log out", fix);
    }
    Ok(())
}
