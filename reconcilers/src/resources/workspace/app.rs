//! What the DevSwarm app allows a workspace, where it is the provider.

use super::Workspace;
use crate::facts::{Abilities, Builder, ObstacleClass, Unknown};
use crate::manifest::State;
use crate::manifest::desired::Declared;
use crate::names::{Branch, BuilderId};
use crate::plan::change::Start;
use crate::plan::finding::{Finding, Kind};
use crate::resources::app::setup;
use crate::text::{quoted, some_of};

impl<'a> Workspace<'a> {
    /// The id to hand to `hivecontrol`. A worktree that the app does not have has none.
    pub(super) fn target(&self) -> Result<Option<BuilderId>, Finding> {
        let id = self.builder.map(|builder| builder.id.as_str().parse::<BuilderId>());
        self.known("its id in the app", id.transpose().map_err(|bad| Unknown(bad.to_string())))
    }

    /// Before 2.5.3, `hivecontrol` cannot archive or delete, so a person must do it in the app.
    fn able_to(&self, verb: &str, has: fn(&Abilities) -> bool) -> Result<(), Finding> {
        let can = self.known("what hivecontrol can do", self.world.costly.abilities.ask(()))?;
        if has(can) {
            return Ok(());
        }
        let message = format!("it is due to {verb}, which hivecontrol {} cannot do", can.version);
        let hint = format!("{verb} it in the DevSwarm app, or update the app to 2.5.3 or later");
        Err(self.finding(Kind::Blocked, "in_the_app", message, hint))
    }

    /// Asks early what `hivecontrol` can do, so that it is looked up in parallel with the rest.
    pub(super) fn expect_to_retire(&self) {
        if self.builder.is_some() {
            _ = self.world.costly.abilities.ask(());
        }
    }

    pub(super) fn target_to_archive(&self) -> Result<Option<BuilderId>, Finding> {
        if self.builder.is_some_and(|builder| !builder.is_archived()) {
            self.able_to("archive", |can| can.archive)?;
        }
        self.target()
    }

    pub(super) fn target_to_delete(&self) -> Result<Option<BuilderId>, Finding> {
        let (Some(builder), Ok(Some(app))) = (self.builder, &self.world.app) else {
            return Ok(None);
        };
        self.able_to("delete", |can| can.delete)?;
        let is_child = |other: &&Builder| {
            let forked = other.source.is_some() && other.source == builder.branch;
            other.id != builder.id && (forked || other.parent.as_ref() == Some(&builder.id))
        };
        let children = app.builders.iter().filter(|other| !other.is_archived()).filter(is_child);
        let children = some_of(children.filter_map(|child| child.branch.as_ref()), 5);
        if !children.is_empty() {
            let message = format!("in the app it is the parent of {children}");
            let hint = "archive those first, or give them another parent in the app";
            return Err(self.finding(Kind::Blocked, "has_children", message, hint));
        }
        self.target()
    }

    /// `hivecontrol` has no verb that restores, so a person must do it in the app.
    pub(super) fn can_restore(&self) -> Result<(), Finding> {
        let Some(builder) = self.builder else { return Ok(()) };
        let name = builder.label.clone().ok().flatten().unwrap_or_else(|| self.branch.to_string());
        let hint = format!("unarchive {name:?} in the DevSwarm app, then apply again");
        let message = "it is archived in the app, and hivecontrol cannot restore";
        Err(self.finding(Kind::Blocked, "in_the_app", message, hint))
    }

    /// The row of a workspace that is to be absent, and has no worktree to save.
    pub(super) fn leftover_row(&self) -> Option<Finding> {
        let is_leftover =
            |row: &&&Builder| row.is_archived() && self.state() == Some(State::Absent);
        self.world.builders.on(self.branch).iter().find(is_leftover).map(|row| {
            let message = format!(
                "the app still has it archived at {}, where git has no worktree of it",
                self.shown(&row.path)
            );
            self.finding(Kind::Blocked, "in_the_app", message, "delete it in the DevSwarm app")
        })
    }

    pub(super) fn can_create_in_app(
        &self,
        declared: &Declared,
        start: &Start,
    ) -> Result<(), Finding> {
        self.known("the app's setup", setup::wanted(self.world))?;
        declared.title.as_deref().map_or(Ok(()), |title| self.is_no_option(title))?;
        let agent = declared.agent.program();
        if !declared.agent.args().is_empty() || agent.contains('/') || agent.starts_with('-') {
            let message = format!("the app takes only an agent's name, not `{}`", declared.agent);
            let hint = "set `agent` to a name such as \"claude\"";
            return Err(self.finding(Kind::Blocked, "agent", message, hint));
        }
        match (start, self.worktree()) {
            (Start::Fork { commit, from, .. }, _) => {
                let source = self.source()?;
                let is_stale = self.copies(source).local != Some(commit);
                if is_stale { self.can_fast_forward(source, from) } else { Ok(()) }
            }
            (Start::Resume, Some(worktree)) if self.builder.is_none() => {
                let message = "a create was cut short: git has its worktree, but the app does not";
                let path = quoted(worktree.path.display());
                let hint =
                    format!("if that lasts, run `git worktree remove {path}` and apply again");
                Err(self.finding(Kind::Blocked, "half_created", message, hint))
            }
            _ => Ok(()),
        }
    }

    /// The app forks the local source, however stale. No checkout is moved under a person's edits.
    fn can_fast_forward(&self, source: &Branch, fresher: &str) -> Result<(), Finding> {
        let repository = &self.world.facts.repository;
        let in_primary = repository.primary_branch.as_ref() == Some(source);
        let elsewhere = self.world.worktrees_on(source).first().map(|worktree| &worktree.path);
        let Some(checkout) = in_primary.then_some(&repository.primary).or(elsewhere) else {
            return Ok(());
        };
        let work = self.world.costly.uncommitted.ask(checkout.clone());
        let work = self.known("whether its source is clean", work)?.iter();
        let edits = work.filter(|work| work.class != ObstacleClass::Untracked);
        let edits = some_of(edits.map(|edit| &edit.name), 3);
        if edits.is_empty() {
            return Ok(());
        }
        let message = format!("{source} is behind {fresher}, and its checkout has edits: {edits}");
        let hint = format!("commit or stash them, or bring {} up to date", quoted(source));
        Err(self.finding(Kind::Blocked, "source_stale", message, hint))
    }

    /// `update-title` takes a branch, never an id.
    pub(crate) fn can_retitle(&self, title: &str) -> Result<(), Finding> {
        let Some(builder) = self.builder else { return Ok(()) };
        self.is_no_option(title)?;
        if builder.branch.as_ref().is_some_and(|name| self.world.builders.on(name).len() == 1) {
            return Ok(());
        }
        let message = "its title differs, and another workspace of the app has the same branch";
        let hint = format!("rename it to {title:?} in the DevSwarm app");
        Err(self.finding(Kind::Blocked, "in_the_app", message, hint))
    }

    fn is_no_option(&self, title: &str) -> Result<(), Finding> {
        if !title.starts_with('-') {
            return Ok(());
        }
        let message = format!("hivecontrol would take the title {title:?} for an option");
        Err(self.finding(Kind::Blocked, "title", message, "start the title with another character"))
    }
}
