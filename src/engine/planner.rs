//! The first half of the loop: it plans one desired state, and observes what the planner asks for.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Facts, Task};
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use reconcilers::plan::code::Code;
use reconcilers::planners::undo::{self, Undo};
use reconcilers::resources::{pull_request, task, workspace};

use super::observe;
use super::pull_requests::{Moment, PullRequests};
use crate::adapters::git;
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::shell_variables;
use crate::adapters::site::Site;

/// Plans one desired state for one project.
pub struct Planner<'a> {
    pub site: &'a Site,
    pub desired: Desired,
    /// When set, the goal is to undo this apply. The manifest's `protect` still applies.
    pub undo: Option<Undo>,
}

impl<'a> Planner<'a> {
    pub fn new(site: &'a Site, desired: Desired) -> Self {
        Self { site, desired, undo: None }
    }

    /// Observes, and reads the manifest that `--manifest` names or the Primary holds.
    pub fn open(site: &'a Site, manifest: Option<&Path>) -> Result<(Self, Facts)> {
        let facts = observe::cheap_facts(site)?;
        let desired = ManifestFile::read(manifest::locate(manifest, &facts.repository.primary))?
            .desired(Some(site))?;
        Ok((Self::new(site, desired), facts))
    }

    /// Works without a manifest file: the recorded policy still protects.
    pub fn undoing(site: &'a Site, manifest: Option<&Path>, undo: Undo) -> Result<(Self, Facts)> {
        let facts = observe::cheap_facts(site)?;
        let desired = manifest::desired_if_any(site, manifest, &facts.repository.primary)?;
        let has_manifest = desired.is_some();
        let desired = desired.unwrap_or_default();
        Ok((Self { site, desired, undo: Some(Undo { has_manifest, ..undo }) }, facts))
    }

    /// Plans, looking up costly facts until the plan needs no more.
    pub fn plan(&self, facts: &mut Facts, focus: Option<&Address>) -> Plan {
        let Self { desired, undo, .. } = self;
        self.settle(facts, |facts| match undo {
            Some(undo) => undo::plan(desired, facts, undo, focus),
            None => reconcilers::plan(desired, facts, focus),
        })
    }

    /// Plans one approved action afresh. A prune stays within the bounds that were approved.
    pub fn plan_again(&self, facts: &mut Facts, action: &Action) -> Plan {
        let focus = Some(&action.address);
        let Change::Prune(prune) = &action.change else { return self.plan(facts, focus) };
        let desired = Desired { prune_within: Some(prune.bounds.clone()), ..self.desired.clone() };
        self.settle(facts, |facts| reconcilers::plan(&desired, facts, focus))
    }

    pub fn settle<T>(&self, facts: &mut Facts, decide: impl Fn(&Facts) -> T) -> T {
        observe::settle(self.site, &self.desired, facts, decide)
    }

    /// Fetches every source and every workspace's branch.
    pub fn fetch(&self, facts: &Facts) -> Result<()> {
        for (remote, wanted) in workspace::upstreams(&self.desired, facts) {
            git::version::require()?;
            git::fetch(&self.site.project.common_dir, &facts.repository.primary, &remote, &wanted)?;
        }
        Ok(())
    }

    /// Asks the forge about the pull requests, fetches, and observes again. What `hold` returns is
    /// kept from before the fetch until the end.
    pub fn catch_up<T>(&self, facts: &Facts, hold: impl FnOnce() -> Result<T>) -> Result<Facts> {
        let mut held = None;
        let asked = pull_request::to_ask(&self.desired, facts);
        self.pull_requests(&facts.repository.primary).ask(&asked, Moment::Any, || {
            held = Some(hold()?);
            self.fetch(facts)
        })?;
        Ok(Facts { is_fetched: true, ..observe::cheap_facts(self.site)? })
    }

    pub(super) fn pull_requests<'s>(&'s self, primary: &'s Path) -> PullRequests<'s> {
        PullRequests { site: self.site, primary, rules: &self.desired.policy.gates.pull_request }
    }

    /// A plan that is about to run. If it creates a workspace it is made again after a fetch, so
    /// that it shows the commit that the workspace will really start from. A fetch also asks the forge.
    pub fn plan_to_run(
        &self,
        facts: &mut Facts,
        narrow: impl Fn(Plan) -> Result<Plan>,
    ) -> Result<Plan> {
        let plan = narrow(self.plan(facts, None))?;
        let creates =
            |it: &Action| matches!(it.change, Change::Create(_)) && it.change.needs_fetch();
        let has_pull_request = facts.ledger.iter().flatten().any(|(_, it)| {
            it.pull_request.as_ref().is_some_and(|pull_request| {
                it.work.finished.is_none() || pull_request.may_be_open()
            })
        });
        // The fix of a failing source may have been pushed from elsewhere.
        let awaits_fix = plan.findings.iter().any(|it| it.code == Code::BaseFailing);
        if facts.is_fetched || !(has_pull_request || awaits_fix || plan.actions.iter().any(creates))
        {
            return Ok(plan);
        }
        // The apply fetches again, and then reports the failure with the actions that it stops.
        let Ok(fetched) = self.catch_up(facts, || Ok(())) else { return Ok(plan) };
        *facts = fetched;
        narrow(self.plan(facts, None))
    }

    /// Writes to the tasks' records what `facts` show of them.
    pub fn remember_tasks(&self, facts: &mut Facts) -> Result<()> {
        let seen = self.settle(facts, |facts| task::observations(&self.desired, facts));
        let changes = seen
            .iter()
            .map(|(branch, seen)| (branch, |task: &mut Task| task.take_in(seen.clone())));
        self.site.state.update_tasks(changes)
    }

    /// Writes to the ledger what later plans must know of `facts`, and says whether there was any.
    /// The desire `is_approved` if a person has confirmed it.
    pub fn remember(&self, facts: &Facts, is_approved: bool) -> Result<bool> {
        let notes = self.settle(&mut facts.clone(), |facts| {
            workspace::notes(&self.desired, facts, is_approved)
        });
        let Site { project, state, .. } = self.site;
        for note in &notes {
            note.key.iter().try_for_each(|key| git::admin::set_workspace_key(&note.path, key))?;
        }
        state.update_each(
            notes
                .iter()
                .map(|it| (&it.branch, &*it.path, |record: &mut _| it.clone().enter_in(record))),
        )?;
        self.remember_tasks(&mut facts.clone())?;
        if is_approved && self.desired.policy.supervisor.is_some() {
            state.note_shell(shell_variables::current())?;
        }
        for source in facts.failing_bases.keys().filter(|_| self.desired.retry) {
            state.note_base(source, None)?;
        }
        if let Ok(recorded) = state.whole_policy() {
            state.publish_policy(recorded.as_ref())?;
        }
        if facts.repository.relocation.is_none() {
            project.note(&facts.repository.primary)?;
        }
        Ok(!notes.is_empty())
    }
}
