//! Making a workspace that is declared and missing.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::merge::FETCH;
use super::update::Includes;
use super::{Decision, Workspace};
use crate::action::Change;
use crate::desired::{DEFAULT_TIMEOUT, Declared, Prompt};
use crate::facts::{Creating, Proof, Standing, Step, Verdict};
use crate::finding::{Finding, Kind};
use crate::manifest::{Argv, Interval, Setup, State};
use crate::names::{Branch, CommitId, RemoteName, VariableName, sha256_hex};
use crate::text::{Description, count, list, quoted, some_of};

/// After a crash, the same create is planned again and goes on from the ledger's steps.
#[derive(Debug, Clone, Serialize)]
pub struct Create {
    pub branch: Branch,
    /// Whether the DevSwarm app makes it. The app chooses the path, which is then empty.
    pub in_app: bool,
    pub path: PathBuf,
    pub source: Branch,
    pub remote: Option<RemoteName>,
    pub existing_branch: bool,
    pub title: Option<String>,
    pub agent: Argv,
    pub prompt: Option<Prompt>,
    pub include: Vec<PathBuf>,
    pub ports: Vec<VariableName>,
    pub run: Option<String>,
    pub timeout: Interval,
    pub launch: Option<Argv>,
    /// Not part of the approval, because apply fetches first.
    #[serde(skip)]
    pub start: Start,
}

/// Where the worktree's first commit comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum Start {
    /// A new branch, from the copy of the source with this name.
    Fork {
        commit: CommitId,
        from: String,
    },
    LocalBranch {
        own_work: Option<CommitId>,
    },
    RemoteBranch {
        tip: CommitId,
        own_work: Option<CommitId>,
    },
    /// An earlier attempt added the worktree.
    Resume,
}

impl<'a> Workspace<'a> {
    pub(super) fn create(&self, includes: &Includes) -> Decision {
        let Some(declared) = self.declared else { return Ok(None) };
        let unattended = self.world.desired.unattended;
        let attempt = self.attempt();
        // Nor does the timer go on with a create that failed, which it would do every sweep.
        if unattended && self.record.is_some() && attempt.is_none_or(|attempt| attempt.failed) {
            return Ok(None);
        }
        let in_app = matches!(self.world.app, Ok(Some(_)));
        let path = match self.worktree() {
            _ if in_app => PathBuf::new(),
            Some(worktree) => worktree.path.clone(),
            None => self.world.new_path(self.branch),
        };
        let start = match self.worktree() {
            Some(_) => Start::Resume,
            // The app's row without a worktree is a finding of its own.
            None if self.world.builders.unarchived_on(self.branch).is_some() => return Ok(None),
            None if (declared.state == State::UntilDone || unattended)
                && attempt.is_none()
                && self.is_over()? =>
            {
                return Ok(None);
            }
            None => self.start(declared, &path)?,
        };
        if in_app {
            self.can_create_in_app(declared, &start)?;
        }
        // The app takes its setup from `.devswarm/config.json`.
        let (no_setup, no_includes) = (Setup::default(), Ok(Vec::new()));
        let (setup, includes) =
            if in_app { (&no_setup, &no_includes) } else { (&self.world.desired.setup, includes) };
        let create = Create {
            in_app,
            branch: self.branch.clone(),
            source: self.source()?.clone(),
            remote: self.remote()?.cloned(),
            existing_branch: attempt
                .map_or(matches!(start, Start::LocalBranch { .. }), |first| first.existing_branch),
            title: declared.title.clone(),
            agent: declared.agent.clone(),
            prompt: declared.prompt.clone(),
            include: self.known("what `setup.include` holds", includes.clone())?,
            ports: setup.ports.clone(),
            run: setup.run.clone(),
            timeout: setup.timeout.unwrap_or(DEFAULT_TIMEOUT),
            launch: setup.launch.as_ref().map(|launch| self.expand(launch, &path)).transpose()?,
            path,
            start,
        };
        let reason = if attempt.is_some() {
            "an earlier create did not finish"
        } else {
            "declared, not found"
        };
        let diff = self.describe(&create, attempt);
        Ok(Some(self.action(Change::Create(Box::new(create)), reason, diff)))
    }

    /// An earlier create that can go on. One whose checkout has since been removed cannot.
    fn attempt(&self) -> Option<&'a Creating> {
        let creating = self.record?.creating.as_ref()?;
        (self.worktree().is_some() || !creating.done.contains(&Step::Checkout)).then_some(creating)
    }

    /// Whether it existed before or is already merged, so that `until_done` leaves it missing.
    fn is_over(&self) -> Result<bool, Finding> {
        if self.record.is_some_and(|record| record.archived.is_some() || record.deleted)
            || !self.world.builders.on(self.branch).is_empty()
        {
            return Ok(true);
        }
        let path = self
            .record
            .map_or_else(|| self.world.new_path(self.branch), |record| record.path.clone());
        let is_anothers = self.world.worktree_at(&path).is_some();
        let members = if is_anothers { &[] } else { self.world.members_at(&path) };
        if members.iter().any(|member| member.standing != Standing::Open) {
            return Ok(true);
        }
        match self.verdict()? {
            Verdict::NotStarted | Verdict::NotMerged
                if self.record.is_none() && members.is_empty() =>
            {
                Ok(false)
            }
            Verdict::NotStarted | Verdict::NotMerged => {
                let message =
                    format!("its worktree {} was removed before it was merged", self.shown(&path));
                let hint =
                    "set `state = \"active\"` to create it again, or take it out of the manifest";
                Err(self.finding(Kind::Unhealthy, "vanished", message, hint))
            }
            _ => self.merged().map(|_| true),
        }
    }

    fn start(&self, declared: &'a Declared, path: &Path) -> Result<Start, Finding> {
        let needed = self.merged_dependencies(declared)?;
        self.has_room(path)?;
        let own = self.copies(self.branch);
        let own_work =
            |tip: &CommitId| Ok((self.verdict()? == Verdict::NotMerged).then(|| tip.clone()));
        match (own.local, own.remote) {
            (Some(tip), _) => Ok(Start::LocalBranch { own_work: own_work(tip)? }),
            (None, Some(tip)) => {
                Ok(Start::RemoteBranch { tip: tip.clone(), own_work: own_work(tip)? })
            }
            (None, None) => self.fork(&needed),
        }
    }

    fn merged_dependencies(
        &self,
        declared: &'a Declared,
    ) -> Result<Vec<(&'a Branch, Proof)>, Finding> {
        let dependencies: Vec<_> =
            declared.after.iter().map(|branch| Workspace::new(self.world, branch)).collect();
        let (mut merged, mut pending) = (Vec::new(), Vec::new());
        // Ask about all of them before stopping at one, so that they are judged in one batch.
        for (dependency, proof) in dependencies.iter().map(|d| (d, d.merged())).collect::<Vec<_>>()
        {
            let branch = dependency.branch;
            match proof {
                Ok(proof) => merged.push((branch, proof)),
                Err(why) if why.kind != Kind::Waiting => {
                    return Err(self.finding(
                        why.kind,
                        "after",
                        format!("needs `{branch}`: {}", why.message),
                        why.hint,
                    ));
                }
                Err(_) if matches!(dependency.state(), Some(State::Archived | State::Absent)) => {
                    let message =
                        format!("needs `{branch}`, which is retired and was never merged");
                    return Err(self.finding(
                        Kind::Blocked,
                        "after",
                        message,
                        "merge it, or take it out of `after`",
                    ));
                }
                Err(_) => pending.push(branch),
            }
        }
        let Some(first) = pending.first() else { return Ok(merged) };
        let message = format!(
            "until {} {} merged",
            some_of(&pending, 5),
            if pending.len() == 1 { "is" } else { "are" }
        );
        Err(self.finding(
            Kind::Waiting,
            "after",
            message,
            format!("hiveform explain {}", quoted(format!("workspace.{first}"))),
        ))
    }

    /// Nothing else has its branch name or its folder.
    fn has_room(&self, path: &Path) -> Result<(), Finding> {
        let blocked = |code, message: String, hint: &str| {
            Err(self.finding(Kind::Blocked, code, message, hint))
        };
        if self.world.facts.repository.primary_branch.as_ref() == Some(self.branch) {
            return blocked(
                "in_primary",
                "the Primary has this branch checked out".into(),
                "switch the Primary to another branch",
            );
        }
        if self.copies(self.branch).local.is_none()
            && let Some(clash) = self.world.existing_refs().clash(self.branch)
        {
            return blocked("branch_clash", clash, "give the workspace another name");
        }
        if matches!(self.world.app, Ok(Some(_))) {
            return Ok(());
        }
        let occupied =
            self.known("what is in its folder", self.world.costly.occupied.ask(path.to_owned()))?;
        if *occupied || self.world.worktree_at(path).is_some() {
            let message = format!("something else is at {}", self.shown(path));
            return blocked(
                "path_taken",
                message,
                "move that away, or give the workspace another name",
            );
        }
        Ok(())
    }

    /// Forks from the fresher copy of the source.
    fn fork(&self, needed: &[(&Branch, Proof)]) -> Result<Start, Finding> {
        let (source, deciding) = (self.source()?, self.deciding_source()?);
        if !self.world.worktrees_on(source).is_empty() && Some(source) != self.world.base() {
            let message =
                format!("its source `{source}` is a child, and nothing is created from a child");
            return Err(self.finding(
                Kind::Blocked,
                "child_as_source",
                message,
                "declare that child, and name it in `after`",
            ));
        }
        let copies = self.copies(source);
        let (commit, from) = match (copies.local, copies.remote) {
            (None, None) => return Err(self.source_is_missing(source)),
            (None, Some(remote)) => (remote, deciding),
            (Some(local), Some(remote)) if self.is_ancestor(local, remote)? => (remote, deciding),
            (Some(local), Some(remote)) if !self.is_ancestor(remote, local)? => {
                let hint = format!(
                    "bring them together, such as with `git pull --rebase` on {}",
                    quoted(source)
                );
                return Err(self.finding(
                    Kind::Blocked,
                    "source_diverged",
                    format!("{source} and {deciding} have diverged"),
                    hint,
                ));
            }
            (Some(local), _) => (local, source.to_string()),
        };
        for (dependency, proof) in needed {
            if !self.is_ancestor(&proof.commit, commit)? {
                let message =
                    format!("{from} does not hold `{dependency}`, which was merged {proof}");
                let hint = format!("merge that commit into {}, then run `{FETCH}`", quoted(source));
                return Err(self.finding(Kind::Blocked, "after", message, hint));
            }
        }
        Ok(Start::Fork { commit: commit.clone(), from })
    }

    fn describe(&self, create: &Create, attempt: Option<&Creating>) -> String {
        let from = match &create.start {
            Start::Fork { commit, from } => Some(format!("{from} at {}", commit.short())),
            Start::LocalBranch { .. } => Some("the existing branch".to_owned()),
            Start::RemoteBranch { tip, .. } => {
                Some(format!("the remote's branch at {}", tip.short()))
            }
            Start::Resume => None,
        };
        let is_due = |step| attempt.is_none_or(|attempt| !attempt.done.contains(&step));
        let forks_in_app =
            create.in_app && create.remote.is_some() && matches!(create.start, Start::Fork { .. });
        let include = create.include.iter().map(|path| path.display());
        Description::default()
            .with(
                "path",
                if create.in_app { "chosen by DevSwarm".into() } else { self.shown(&create.path) },
            )
            .with_some("from", from)
            .with_some(
                "first",
                forks_in_app.then(|| format!("fast-forwards {}, if it is behind", create.source)),
            )
            .with_some("title", create.title.as_ref())
            .with("agent", &create.agent)
            .with_some(
                "prompt",
                create.prompt.as_ref().filter(|_| is_due(Step::Agent)).map(excerpt),
            )
            .with("include", some_of(include, 10))
            .with("ports", list(&create.ports))
            .with_some("run", create.run.as_ref().filter(|_| is_due(Step::Run)))
            .with_some("launch", create.launch.as_ref().filter(|_| is_due(Step::Agent)))
            .added()
    }
}

fn excerpt(Prompt(text): &Prompt) -> String {
    let head: String =
        text.lines().take(6).collect::<Vec<_>>().join("\n").chars().take(500).collect();
    if head.lines().eq(text.lines()) {
        return head;
    }
    format!("{head}\n[{} in all, sha256 {}]", count(text.len(), "byte"), &sha256_hex(&**text)[..12])
}
