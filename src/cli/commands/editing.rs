//! What the commands that edit the manifest share: who may run them, and the plan that follows.

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::Branch;
use reconcilers::plan::change::Change;
use reconcilers::resources::task::{Standing, standings};
use reconcilers::resources::workspace::name_clash;

use super::show::{Commands, show};
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::adapters::state::Held;
use crate::cli::terminal::{self, BOLD, paint};
use crate::cli::{Exit, Global, render};
use crate::engine::apply::refuse_automation;
use crate::engine::planner::Planner;
use crate::engine::{observe, review};
use crate::sys::crash_point;
use crate::sys::error::refuse;

/// The manifest is a person's.
pub fn refuse_agents(site: &Site, command: &str) -> Result<()> {
    if refuse_automation(command).is_err() || review::is_under_agent(site)? {
        return Err(refuse(
            format!("`{command}` is for people, and an agent or a timer has started this"),
            "ask a person for a further task with `hiveform propose BRANCH -p TEXT`",
        ));
    }
    Ok(())
}

/// The manifest as it was found, which no other command edits meanwhile.
pub struct Editing<'a> {
    global: &'a Global,
    pub site: &'a Site,
    pub facts: Facts,
    pub file: ManifestFile,
    pub desired: Desired,
    _alone: Held,
}

impl<'a> Editing<'a> {
    pub fn begin(global: &'a Global, site: &'a Site, command: &str) -> Result<Self> {
        refuse_agents(site, command)?;
        let facts = observe::cheap_facts(site)?;
        let path = manifest::locate(global.manifest.as_deref(), &facts.repository.primary);
        // It is read before the lock too, so that a project without a manifest gets no state.
        ManifestFile::read(path.clone())?;
        let _alone = site.state.lock_manifest()?;
        let file = ManifestFile::read(path)?;
        let desired = file.desired(Some(site))?;
        Ok(Self { global, site, facts, file, desired, _alone })
    }

    pub fn is_declared(&self, branch: &Branch) -> bool {
        self.desired.policy.workspaces.contains_key(branch)
    }

    /// Where each of these tasks stands.
    pub fn standings(&mut self, branches: &[Branch]) -> Result<Vec<Standing>> {
        let Self { site, desired, facts, .. } = self;
        let found =
            observe::settle(site, desired, facts, |facts| standings(desired, facts, branches));
        found.map_err(|it| refuse(format!("{}: {}", it.address, it.message), it.hint))
    }

    /// The first of these new workspaces that cannot have its name, and why.
    pub fn name_clash(&mut self, branches: &[Branch]) -> Option<(Branch, String)> {
        let Self { site, desired, facts, .. } = self;
        let clash =
            observe::settle(site, desired, facts, |facts| name_clash(desired, facts, branches))?;
        let branch = clash.address.branch()?;
        Some((branch.clone(), format!("`{branch}` cannot be a workspace: {}", clash.message)))
    }

    /// Saves `edited` if it is valid, and shows the plan. `record` writes what the ledger must know
    /// first, and must be harmless if the edit is then not saved. The prompts of `from_others` are
    /// shown whole, even if the plan has no action for them yet.
    pub fn finish(
        self,
        edited: &ManifestFile,
        from_others: &[Branch],
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Exit> {
        let Self { global, site, file, .. } = &self;
        let planner = Planner::new(site, edited.desired(Some(site))?);
        record()?;
        crash_point("edit:recorded");
        if edited.text != file.text {
            edited.replace()?;
        }
        crash_point("edit:saved");
        let mut facts = observe::cheap_facts(site)?;
        let plan = planner.plan(&mut facts, None);
        let shown = plan.prompts_shown();
        let recorded = plan.actions.iter().find_map(|action| match &action.change {
            Change::RecordPolicy(record) => Some(record.to.as_ref()?.task(from_others.first()?)),
            Change::RecordTasks(record) => Some(record.tasks.get(from_others.first()?)?.to.clone()),
            _ => None,
        });
        if recorded.and_then(|it| it.declared?.prompt).is_none() {
            for branch in from_others.iter().filter(|it| !shown.contains(it)) {
                let prompt =
                    planner.desired.policy.workspaces.get(branch).and_then(|it| it.prompt.as_ref());
                let text = render::hanging(4, prompt.map_or("", |it| &it.0));
                terminal::print(&format!(
                    "{} starts later, with this text:\n    {text}\n\n",
                    paint(BOLD, branch)
                ));
            }
        }
        let commands =
            Commands { global, confirm: "apply", save: "plan", arguments: String::new() };
        show(&planner, &plan, &facts, false, None, &commands).map(|()| Exit::Done)
    }
}
