//! The programs that hiveform drives.

use anyhow::Result;
use reconcilers::facts::{Facts, Scheduler};
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::world::in_charge;
use reconcilers::text::list;

use super::Check;
use crate::adapters::devswarm::Hivecontrol;
use crate::adapters::git::version;
use crate::adapters::scheduler::systemd;
use crate::adapters::site::Site;
use crate::sys::error::{hint, refuse};

pub fn git(check: &mut Check) -> Result<()> {
    check.summary = version::installed()?;
    if let Err(old) = version::refuse_if_old(&check.summary) {
        check.note(Kind::Unhealthy, "git_too_old", &old, hint(&old).unwrap_or_default());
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
