//! The programs that hiveform drives.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use reconcilers::facts::{Facts, Scheduler};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::manifest::{AgentCommand, Duty, LaunchMethod, Way};
use reconcilers::plan::code::Code;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::world::in_charge;
use reconcilers::text::list;

use super::Check;
use crate::adapters::devswarm::Hivecontrol;
use crate::adapters::env_file;
use crate::adapters::git::landing::{self, Tip};
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::version;
use crate::adapters::hosts;
use crate::adapters::scheduler::systemd;
use crate::adapters::shell_variables::timer_has;
use crate::adapters::site::Site;
use crate::sys::env::variable;
use crate::sys::error::{hint, refuse};
use crate::sys::programs;

pub fn git(check: &mut Check) -> Result<()> {
    check.summary = version::installed()?;
    if let Err(old) = version::refuse_if_old(&check.summary) {
        check.note(Kind::Unhealthy, "git_too_old", &old, hint(&old).unwrap_or_default());
    }
    Ok(())
}

/// Signs a commit as a landing would, with the agent that the timer knows. It is thrown away.
pub fn signing(site: &Site, policy: &Policy, facts: &Facts) -> Result<()> {
    let primary = &facts.repository.primary;
    let makes_commits = matches!(policy.gates.land, Some(Way::Method(_)));
    let Some(any) = facts.repository.branches.values().next().filter(|_| makes_commits) else {
        return Ok(());
    };
    if !landing::is_set_to_sign(primary)? {
        return Ok(());
    }
    let objects = site.objects(any)?;
    let sandbox = Sandbox::for_trials(&objects, primary);
    let mut git = sandbox.git()?;
    let shell = site.state.shell();
    if policy.timer().is_some() && !shell.is_empty() {
        git = git.without_env(&["SSH_AUTH_SOCK", "GPG_TTY"]).envs(shell);
    }
    landing::commit(git, Tip::read(&objects, any)?.tree, &[], "A trial", None, true).map(drop)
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

/// Reads the `env_file` as this shell does, and then as the timer will.
pub fn env_file(site: &Site, policy: &Policy, facts: &Facts) -> Result<()> {
    let file = policy.setup.env_file.as_deref();
    let primary = &facts.repository.primary;
    env_file::read(&site.home, primary, file)?;
    if policy.timer().is_some() && policy.acts_unattended() {
        let timers = |name: &str| variable(name).filter(|_| timer_has(name));
        env_file::read_among(&site.home, primary, file, &timers)
            .context("the timer lacks your shell's variables")?;
    }
    Ok(())
}

/// Looks each program up as the timer will.
pub fn timers_programs(
    site: &Site,
    policy: &Policy,
    facts: &Facts,
    check: &mut Check,
) -> Result<()> {
    let units = facts.units.iter().flat_map(|units| units.values());
    let paths = Vec::from_iter(
        units
            .filter_map(|unit| unit.environment.get("PATH").cloned())
            .chain(site.state.shell().remove("PATH")),
    );
    for program in
        policy.programs().iter().filter(|_| policy.acts_unattended() && !paths.is_empty())
    {
        if !program.contains('/') && programs::find(program, Some(&paths.join(":"))).is_none() {
            let fix = "run `hiveform apply --confirm` in a shell that finds it";
            check.note(
                Kind::Unhealthy,
                Code::NoProgram,
                format!("the timer does not find `{program}`"),
                fix,
            );
        }
    }
    Ok(())
}

/// Checks that each host trusts the repository. Otherwise an unattended agent would wait at a
/// dialog.
pub fn trust(site: &Site, policy: &Policy, facts: &Facts, check: &mut Check) -> Result<()> {
    let primary = &facts.repository.primary;
    let mut commands = BTreeSet::new();
    for declared in policy.workspaces.values() {
        let fallback = declared.rules.fallback.iter().cloned();
        commands.extend(fallback.map(|argv| AgentCommand { argv, host: None }));
        commands.insert(declared.agent_command());
    }
    let drivers = commands.iter().map(hosts::driver).map(|it| (it.abilities().name, it));
    let launch = match policy.setup.launch {
        Some(Way::Method(method)) => method,
        Some(Way::Command(_)) if policy.duties().contains(&Duty::Create) => LaunchMethod::Tmux,
        _ => return Ok(()),
    };
    for (name, driver) in BTreeMap::from_iter(drivers) {
        if let Some((message, fix)) = driver.trust(site, primary, launch)?.lacking(name, primary) {
            check.note(Kind::Blocked, Code::Untrusted, message, fix);
        }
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
