//! A checkup of what the swarm depends on. What the planner judges is taken from its plan.

mod forge;
mod processes;
mod queue;
mod tools;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::{LandMethod, LandWith};
use reconcilers::plan::address::Address;
use reconcilers::plan::code::Code;
use reconcilers::plan::finding::{Finding, Kind};
use reconcilers::text::{count, list};
use serde::Serialize;

use super::observe;
use super::planner::Planner;
use crate::adapters::manifest;
use crate::adapters::site::Site;
use crate::sys::error::hint;
use crate::sys::progress;

/// The headings under which `doctor` reports.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Git,
    Forge,
    Manifest,
    Store,
    App,
    Queue,
    Scheduler,
    Hooks,
    Agents,
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// The result of `doctor`.
#[derive(Default, Serialize)]
pub struct Checkup {
    pub checks: BTreeMap<Topic, Check>,
}

/// The result for one topic.
#[derive(Default, Serialize)]
pub struct Check {
    /// What was found there.
    pub summary: String,
    pub remarks: Vec<Remark>,
}

/// A problem, unless its kind is `waiting`.
#[derive(Serialize)]
pub struct Remark {
    pub kind: Kind,
    code: String,
    pub message: String,
    pub fix: String,
}

/// It never fails: what cannot be read is a problem, and hides no other.
pub fn examine(site: &Site, manifest: Option<&Path>) -> Checkup {
    let _task = progress::task("checking");
    let mut checkup = Checkup::default();
    checkup.check(Topic::Git, tools::git);
    let Some(mut facts) = checkup.check(Topic::Git, |_| observe::cheap_facts(site)) else {
        return checkup;
    };
    let declared = checkup.check(Topic::Manifest, |check| {
        let declared = manifest::desired_if_any(site, manifest, &facts.repository.primary)?;
        check.summary = match &declared {
            Some(desired) => {
                format!("declares {}", count(desired.policy.workspaces.len(), "workspace"))
            }
            None => "there is none; `hiveform init` writes one".into(),
        };
        Ok(declared)
    });
    let desired = checkup.plan(site, declared.flatten(), &mut facts);
    checkup.check(Topic::Manifest, |_| tools::env_file(site, &desired.policy, &facts));
    checkup.check(Topic::Git, |_| tools::signing(site, &desired.policy, &facts));
    if desired.policy.gates.land == Some(LandWith::Method(LandMethod::PullRequest)) {
        checkup.check(Topic::Forge, |check| forge::gh(&desired, &facts, check));
    }
    checkup.check(Topic::App, |check| tools::app(site, &desired, &facts, check));
    checkup.check(Topic::Scheduler, |check| tools::scheduler(&facts, check));
    checkup.at(Topic::Store).summary = count(facts.members.iter().flatten().count(), "id");
    let policy = facts.policy.iter().flatten().next();
    checkup.at(Topic::Hooks).summary = match policy.map(|policy| list(&policy.hooks.agents)) {
        Some(hosts) if !hosts.is_empty() => format!("installed for {hosts}"),
        _ => "none are installed".into(),
    };
    checkup.check(Topic::Queue, |check| queue::intake(site, &facts, check));
    checkup.check(Topic::Queue, |check| processes::consumers(&facts, check));
    checkup.check(Topic::Scheduler, |check| {
        tools::timers_programs(site, &desired.policy, &facts, check)
    });
    checkup.check(Topic::Agents, |check| tools::trust(site, &desired.policy, &facts, check));
    checkup.check(Topic::Agents, |check| processes::agents(site, &desired, &mut facts, check));
    checkup
}

impl Checkup {
    pub fn problems(&self) -> usize {
        let remarks = self.checks.values().flat_map(|check| &check.remarks);
        remarks.filter(|remark| remark.kind != Kind::Waiting).count()
    }

    fn at(&mut self, topic: Topic) -> &mut Check {
        self.checks.entry(topic).or_default()
    }

    fn check<T>(&mut self, topic: Topic, look: impl FnOnce(&mut Check) -> Result<T>) -> Option<T> {
        let check = self.at(topic);
        let seen = look(check).inspect_err(|error| {
            let fix = hint(error).unwrap_or("mend the cause; `hiveform plan` may say more");
            check.note(Kind::Unknown, "unreadable", format!("{error:#}"), fix);
        });
        seen.ok()
    }

    /// Reports what the plan says of units, hooks, the store and the like. The progress of the
    /// workspaces' work is left out.
    fn plan(&mut self, site: &Site, declared: Option<Desired>, facts: &mut Facts) -> Desired {
        let has_manifest = declared.is_some();
        let planner = Planner::new(site, declared.unwrap_or_default());
        let plan = planner.plan(facts, None);
        for Finding { address, kind, code, message, hint, .. } in plan.findings {
            let is_machinery = matches!(kind, Kind::Unknown | Kind::Unhealthy)
                || matches!(code, Code::NoProgram | Code::Dialog);
            if address.concerns().is_none() || is_machinery {
                self.at(topic(&address)).note(kind, code, format!("{address}: {message}"), hint);
            }
        }
        // With no manifest, a plan would take out every unit and hook.
        for action in plan.actions.iter().filter(|_| has_manifest) {
            let address = &action.address;
            let op = action.change.op();
            if matches!(
                address,
                Address::Project | Address::Unit(_) | Address::Hooks(_) | Address::Store
            ) {
                let message = format!("{address}: {}", action.reason);
                let fix = "hiveform apply --confirm";
                self.at(topic(address)).note(Kind::Unhealthy, op, message, fix);
            }
        }
        planner.desired
    }
}

impl Check {
    fn note(
        &mut self,
        kind: Kind,
        code: impl ToString,
        message: impl ToString,
        fix: impl ToString,
    ) {
        let message = message.to_string();
        let fix = fix.to_string();
        if self.remarks.iter().all(|remark| remark.message != message) {
            self.remarks.push(Remark { kind, code: code.to_string(), message, fix });
        }
    }
}

fn topic(address: &Address) -> Topic {
    match address {
        Address::Project | Address::Base(_) => Topic::Git,
        Address::Policy | Address::Tasks | Address::Setup | Address::Config(_) => Topic::Manifest,
        Address::Store | Address::Mesh(_) | Address::Retention => Topic::Store,
        Address::Ledger | Address::Trash => Topic::Store,
        Address::PullRequest(_) => Topic::Forge,
        Address::App => Topic::App,
        Address::Unit(_) | Address::Units => Topic::Scheduler,
        Address::Hooks(_) => Topic::Hooks,
        Address::Workspace(_) | Address::Agent(_) | Address::Host(_) => Topic::Agents,
    }
}
