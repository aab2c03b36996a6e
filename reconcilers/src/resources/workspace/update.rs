//! Keeping an open workspace's title, agent, included files and ports as declared.

use super::Workspace;
use super::includes::Includes;
use crate::facts::Worktree;
use crate::names::{Branch, VariableName};
use crate::plan::Plan;
use crate::plan::action::{Action, ActionId};
use crate::plan::change::{Change, NewSource, Retitle, Update};
use crate::plan::finding::{Finding, Kind};
use crate::text::{Description, list, quoted, some_of};

impl Workspace<'_> {
    pub(super) fn update(
        &self,
        worktree: &Worktree,
        includes: &Includes,
        after: Option<ActionId>,
        plan: &mut Plan,
    ) -> Option<ActionId> {
        let declared = self.declared?;
        plan.findings.extend(self.start_failed().or_else(|| self.launch_in_doubt()));
        let has_port = |name: &&VariableName| {
            self.record.is_some_and(|record| record.ports.contains_key(*name))
        };
        let recorded_agent = self.record.and_then(|record| record.agent.as_ref());
        let title = self.retitle(declared.title.as_ref()).map_err(|finding| plan.find(finding));
        let unchanged = self.no_update(worktree).map_err(|finding| plan.find(finding)).ok()?;
        let update = Update { title: title.unwrap_or_default(), ..unchanged };
        let update = match self.builder {
            Some(builder) => {
                let to = self.source().ok().filter(|to| builder.source.as_ref() != Some(to));
                let change =
                    |to: &Branch| NewSource { from: builder.source.clone(), to: to.clone() };
                Update { source: to.map(change), ..update }
            }
            None => {
                let lacking = self.lacking(worktree, includes, plan);
                let lacking = lacking.map_err(|finding| plan.find(finding)).unwrap_or_default();
                let ports = self.world.desired.setup.ports.iter();
                Update {
                    agent: recorded_agent
                        .filter(|agent| **agent != declared.agent)
                        .map(|_| declared.agent.clone()),
                    include: lacking.ignored,
                    copy_cut_short: lacking.cut_short,
                    ports: ports.filter(|name| !has_port(name)).cloned().collect(),
                    ..update
                }
            }
        };
        let action = self.update_action(update)?.after(after);
        let id = action.id();
        plan.actions.push(action);
        Some(id)
    }

    pub(crate) fn no_update(&self, worktree: &Worktree) -> Result<Update, Finding> {
        let (branch, path) = (self.branch.clone(), worktree.path.clone());
        Ok(Update {
            branch,
            path,
            builder: self.target()?,
            title: None,
            source: None,
            agent: None,
            include: Vec::new(),
            copy_cut_short: false,
            ports: Vec::new(),
            ids: self.ids(),
        })
    }

    pub(crate) fn update_action(&self, update: Update) -> Option<Action> {
        let reasons = [
            (update.title.is_some(), "its title differs"),
            (update.source.is_some(), "its source differs"),
            (update.agent.is_some(), "its agent differs"),
            (!update.include.is_empty(), "it lacks included files"),
            (update.copy_cut_short, "a copy was cut short"),
            (!update.ports.is_empty(), "it lacks ports"),
        ];
        let reason =
            list(reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)));
        if reason.is_empty() {
            return None;
        }
        let before = Description::default()
            .with_some("title", update.title.as_ref().and_then(|title| title.from.as_ref()))
            .with_some("source", update.source.as_ref().and_then(|source| source.from.as_ref()))
            .with_some(
                "agent",
                update.agent.as_ref().and(self.record.and_then(|record| record.agent.as_ref())),
            );
        let after = Description::default()
            .with_some("title", update.title.as_ref().and_then(|title| title.to.as_ref()))
            .with_some("source", update.source.as_ref().map(|source| &source.to))
            .with_some("agent", update.agent.as_ref())
            .with("include", some_of(update.include.iter().map(|path| path.display()), 10))
            .with("ports", list(&update.ports));
        Some(self.action(Change::Update(update), reason, before.diff_to(&after)))
    }

    fn retitle(&self, declared: Option<&String>) -> Result<Option<Retitle>, Finding> {
        let Some(declared) = declared else { return Ok(None) };
        let from = self.known("its title", self.title())?;
        if from.as_ref() == Some(declared) {
            return Ok(None);
        }
        self.can_retitle(declared)?;
        Ok(Some(Retitle { from, to: Some(declared.clone()) }))
    }

    pub(crate) fn start_failed(&self) -> Option<Finding> {
        let message = format!("its agent did not start: {}", self.record?.start_failure.as_ref()?);
        let hint = format!(
            "install it or change `agent`, then run `hiveform start {}`",
            quoted(self.branch)
        );
        Some(self.finding(Kind::Unhealthy, "start_failed", message, hint))
    }

    fn launch_in_doubt(&self) -> Option<Finding> {
        self.record?.launch_in_doubt.then(|| {
            let message =
                "its launch failed or was cut short, and an agent is launched at most once";
            let hint = format!("if no agent runs there: hiveform start {}", quoted(self.branch));
            self.finding(Kind::Unhealthy, "launch_in_doubt", message, hint)
        })
    }
}
