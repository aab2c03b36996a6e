//! The DevSwarm app as a provider. Each step asks `hivecontrol`, and then the app's database whether
//! the change took.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{App, Builder};
use reconcilers::names::{Branch, BuilderId, CommitId};
use reconcilers::plan::change::{Archive, Create, Delete, Start, Update};

use super::{Git, Provider};
use crate::adapters::devswarm::{Answer, Hivecontrol, database};
use crate::adapters::git::{history, worktree};
use crate::adapters::site::Site;
use crate::adapters::state::Held;
use crate::adapters::trash::{self, TrashEntry};
use crate::engine::apply::Job;
use crate::sys::crash_point;

const CREATING: Duration = Duration::from_secs(180);
const CHANGING: Duration = Duration::from_secs(60);

/// The app's record of the project, and a way to change it.
pub struct DevSwarm<'a> {
    site: &'a Site,
    /// Calls as the Primary, which makes the Primary the parent of a new workspace.
    control: Hivecontrol,
}

impl<'a> DevSwarm<'a> {
    pub fn new(site: &'a Site, primary: &Path) -> Result<Self> {
        let app = read(site)?;
        Ok(Self {
            site,
            control: Hivecontrol::new(&site.home, &app, app.primary.as_ref(), primary)?,
        })
    }

    fn row(&self, id: &str) -> Result<Option<Builder>> {
        Ok(read(self.site)?.builders.into_iter().find(|builder| builder.id.as_str() == id))
    }

    fn rows_on(&self, branch: &Branch) -> Result<Vec<Builder>> {
        let mut rows = read(self.site)?.builders;
        rows.retain(|builder| builder.branch.as_ref() == Some(branch));
        Ok(rows)
    }

    fn unarchived_on(&self, branch: &Branch) -> Result<Option<Builder>> {
        Ok(self.rows_on(branch)?.into_iter().find(|builder| !builder.is_archived()))
    }

    fn call(&self, words: &[&str], limit: Duration) -> Result<Answer> {
        Answer::of(self.control.verb(words, limit).kept_by(&self.site.state.keepers()))
    }

    /// Runs a verb, and lets the database say how it went, even after a failure or a timeout.
    fn change(&self, words: &[&str], took: impl Fn() -> Result<bool>) -> Result<()> {
        let answer = self.call(words, CHANGING);
        if took()? { Ok(()) } else { Err(unchanged(answer)) }
    }

    fn has(&self, id: &str, holds: impl Fn(Builder) -> bool) -> Result<bool> {
        Ok(self.row(id)?.is_some_and(holds))
    }

    fn retitle(&self, id: &str, branch: &Branch, title: &str) -> Result<()> {
        let words = ["workspace", "update-title", "-b", branch.as_str(), title];
        self.change(&words, || self.has(id, |row| is_titled(&row, title)))
    }

    /// Has the app make the workspace, and returns what it said.
    fn make(&self, job: &Job, create: &Create) -> Result<Result<Answer>> {
        let (Create { branch, source, .. }, primary) = (create, job.executor.primary);
        self.control.reach()?;
        let _alone = job.executor.changing_worktrees()?;
        let keepers = self.site.state.keepers();
        match &create.start {
            Start::Fork { commit, .. } => {
                worktree::fast_forward(primary, source, commit, &keepers)?
            }
            Start::RemoteBranch { remote, tip, .. } => {
                worktree::fast_forward(primary, branch, tip, &keepers)?;
                worktree::track(primary, branch, remote)?;
            }
            _ => {}
        }
        job.step("waiting for DevSwarm");
        let mut words = vec!["workspace", "create", branch.as_str(), "-s", source.as_str()];
        words.extend(["-a", create.agent.program()]);
        words.extend(create.title.iter().flat_map(|title| ["-t", title]));
        words.extend(create.prompt.iter().flat_map(|prompt| ["-p", &prompt.0]));
        Ok(self.call(&words, CREATING))
    }

    /// The commit that a new worktree must hold.
    fn expected(&self, create: &Create) -> Result<Option<CommitId>> {
        Ok(match &create.start {
            Start::Fork { commit, .. } | Start::RemoteBranch { tip: commit, .. } => {
                Some(commit.clone())
            }
            Start::LocalBranch { own_work } => own_work.clone(),
            Start::Resume => {
                self.site.state.record(&create.branch)?.and_then(|record| record.work.fork)
            }
        })
    }
}

impl Provider for DevSwarm<'_> {
    /// The app starts the agent, so `create` is never called for a branch that has a row.
    fn create(&self, job: &Job, create: &Create, _busy: Held) -> Result<String> {
        let branch = &create.branch;
        let state = &self.site.state;
        let is_made = self.unarchived_on(branch)?.is_some();
        let answer = (!is_made).then(|| self.make(job, create)).transpose()?;
        crash_point("create:added");
        let (row, answer) = match (self.unarchived_on(branch)?, answer) {
            (Some(row), answer) => (row, answer.and_then(Result::ok)),
            (None, answer) => return Err(unchanged(answer.context("the app has lost it")?)),
        };
        job.mesh(|mesh| {
            mesh.register(&row.id, &row.path)?;
            mesh.set_title(&row.id, create.title.as_deref())
        })?;
        crash_point("create:registered");
        state.set_prompt(branch, None)?;
        state.update(branch, &row.path, |record| {
            record.life.finish_create();
            record.identity.adopt_key(row.id.clone());
        })?;
        crash_point("create:completed");
        // `create` can drop the title, and `update-title` cannot tell two rows of a branch apart.
        if let Some(title) = create.title.as_ref().filter(|title| !is_titled(&row, title))
            && self.rows_on(branch)?.len() == 1
        {
            self.retitle(row.id.as_str(), branch, title)?;
        }
        if let Some(answer) = answer.filter(|answer| answer.says("fatal:")) {
            return Err(answer.failure("made the workspace, but a step of it failed"));
        }
        if let Some(commit) = self.expected(create)? {
            let head = history::head(&self.site.project.common_dir, &row.path)?;
            ensure!(
                history::is_ancestor(&self.site.project.common_dir, &commit, &head)?,
                "the app made it at {}, which does not hold {}",
                head.short(),
                commit.short()
            );
        }
        Ok(format!("at {}", row.path.display()))
    }

    fn update(&self, _: &Job, update: &Update) -> Result<()> {
        let id = target(&update.builder)?;
        if let Some(title) = &update.title {
            let branch = self.row(id)?.and_then(|row| row.branch).context("the app has lost it")?;
            self.retitle(id, &branch, title.to.as_deref().unwrap_or(branch.as_str()))?;
        }
        let Some(source) = &update.source else { return Ok(()) };
        let words = ["workspace", "update-base", "-w", id, "-s", source.to.as_str(), "-y"];
        self.change(&words, || self.has(id, |row| row.source.as_ref() == Some(&source.to)))
    }

    fn archive(&self, archive: &Archive) -> Result<()> {
        let id = target(&archive.builder)?;
        let is_archived = || self.has(id, |row| row.is_archived());
        if is_archived()? {
            return Ok(());
        }
        let call = |name| self.call(&["workspace", "archive", name], CHANGING);
        let mut answer = call(id);
        if answer.as_ref().is_ok_and(|it| it.says("could not confirm terminal")) && !is_archived()?
        {
            answer = call(id);
        }
        if is_archived()? {
            return Ok(());
        }
        // Called with an id, it can report success and do nothing. It is then called with the
        // branch, if no other open row has that.
        let answer = answer.and_then(Answer::succeeded)?;
        let mut rows = self.rows_on(&archive.branch)?;
        rows.retain(|row| !row.is_archived());
        if !matches!(&rows[..], [only] if only.id.as_str() == id) {
            return Err(unchanged(Ok(answer)));
        }
        self.change(&["workspace", "archive", archive.branch.as_str()], is_archived)
    }

    /// The app checks and removes the worktree itself, so the trash gets a copy first.
    fn discard(&self, entry: &TrashEntry, delete: &Delete) -> Result<()> {
        let id = target(&delete.builder)?;
        if self.row(id)?.is_none() {
            return Git.discard(entry, delete);
        }
        self.control.reach()?;
        trash::copy_for(entry, &delete.disposable, || {
            self.change(&["workspace", "delete", id], || Ok(self.row(id)?.is_none()))
        })
    }
}

fn read(site: &Site) -> Result<App> {
    database::read(&site.home, &site.project)?.context("the app no longer knows this repository")
}

fn target(builder: &Option<BuilderId>) -> Result<&str> {
    builder.as_ref().map(BuilderId::as_str).context("it is not a workspace of the app")
}

fn is_titled(row: &Builder, title: &str) -> bool {
    row.label.as_ref().is_ok_and(|label| label.as_deref() == Some(title))
}

/// Why a call whose effect does not show has failed.
fn unchanged(answer: Result<Answer>) -> anyhow::Error {
    match answer.and_then(Answer::succeeded) {
        Ok(answer) => answer.failure("succeeded, but the app shows no change"),
        Err(error) => error,
    }
}
