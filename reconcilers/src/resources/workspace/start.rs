//! Where a new workspace starts from, and what it has to wait for.

use std::path::Path;

use super::Workspace;
use super::source::{Copies, FETCH};
use crate::facts::{Proof, Verdict};
use crate::manifest::State;
use crate::manifest::desired::Declared;
use crate::names::{Branch, CommitId, RemoteName};
use crate::plan::change::Start;
use crate::plan::finding::{Finding, Kind};
use crate::text::{quoted, some_of};

impl<'a> Workspace<'a> {
    pub(super) fn start(&self, declared: &'a Declared, path: &Path) -> Result<Start, Finding> {
        let needed = self.merged_dependencies(declared)?;
        self.has_room(path)?;
        self.source_exists()?;
        let local = self.copies(self.branch).local;
        // The earlier task's work is in the source already, so its branch is no place to start.
        if self.is_new_task()? && self.verdict()? != Verdict::NotMerged {
            let name =
                |tip: &CommitId| format!("earlier/{}-{}", self.branch.flat_name(), tip.short());
            return self.fork(&needed, local.and_then(|tip| name(tip).parse().ok()));
        }
        let own_work =
            |tip: &CommitId| Ok((self.verdict()? == Verdict::NotMerged).then(|| tip.clone()));
        if let Some(tip) = local {
            return Ok(Start::LocalBranch { own_work: own_work(tip)? });
        }
        let was_a_fork = self.attempt().and(self.record).is_some_and(|it| it.fork.is_some());
        match self.pushed_copy()?.filter(|_| !was_a_fork) {
            Some((remote, tip)) => {
                let own_work = match self.copies(self.branch).remote {
                    Some(_) => own_work(tip)?,
                    None => None,
                };
                Ok(Start::RemoteBranch { remote: remote.clone(), tip: tip.clone(), own_work })
            }
            None => self.fork(&needed, None),
        }
    }

    /// Its branch on the remote that it would be pushed to, on the deciding one, or on any other.
    fn pushed_copy(&self) -> Result<Option<(&'a RemoteName, &'a CommitId)>, Finding> {
        let (repository, Some(deciding)) = (&self.world.facts.repository, self.remote()?) else {
            return Ok(None);
        };
        let copies = repository.remotes.iter();
        let copies =
            copies.filter_map(|(name, refs)| Some((name, refs.branches.get(self.branch)?)));
        Ok(copies.min_by_key(|(name, _)| {
            (Some(*name) != repository.push_remote.as_ref(), *name != deciding)
        }))
    }

    /// What a person might not expect of this start.
    pub(super) fn remarks(&self, start: &Start) -> Result<Vec<String>, Finding> {
        let (source, deciding) = (self.source()?, self.deciding_source()?);
        let mut remarks = Vec::new();
        match (start, self.copies(source)) {
            (Start::Fork { commit, .. }, Copies { remote: Some(remote), .. })
                if commit != remote =>
            {
                remarks.push(format!(
                    "it takes along unpushed commits of {source}, which {deciding} lacks"
                ));
            }
            (Start::Fork { .. }, Copies { remote: None, .. }) if self.remote()?.is_some() => {
                remarks.push(format!("there is no {deciding}, so it starts from unpushed commits"));
            }
            (Start::LocalBranch { .. }, _) => {
                if let Some((local, (remote, pushed))) =
                    self.copies(self.branch).local.zip(self.pushed_copy()?)
                    && !self.is_ancestor(pushed, local)?
                {
                    remarks.push(format!("the branch lacks commits of {remote}/{}", self.branch));
                }
            }
            (Start::RemoteBranch { remote, .. }, _) => {
                remarks.push(format!("it takes up the commits of {remote}/{}", self.branch));
            }
            _ => {}
        }
        if let Start::Fork { sets_aside: Some(earlier), .. } = start {
            remarks.push(format!("the branch of the earlier task is kept as {earlier}"));
        }
        Ok(remarks)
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
                _ if dependency.is_new_task()? => pending.push(branch),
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
        if self.world.has_app() {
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

    /// Forks from the fresher copy of the source. Nobody reads the timer's plan, so it leaves
    /// unpushed commits out, which would otherwise land with the work.
    fn fork(
        &self,
        needed: &[(&Branch, Proof)],
        sets_aside: Option<Branch>,
    ) -> Result<Start, Finding> {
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
        // The app forks the local source, whatever it holds.
        let leaves_out = self.world.desired.is_unattended() && !self.world.has_app();
        let (commit, from) = match (copies.local, copies.remote) {
            (None, None) => return Err(self.source_is_missing(source)),
            (None, Some(remote)) => (remote, deciding),
            (Some(local), Some(remote)) if leaves_out || self.is_ancestor(local, remote)? => {
                (remote, deciding)
            }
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
            (Some(_), _) if self.world.desired.is_unattended() && self.remote()?.is_some() => {
                let message = format!("it would start from commits that are not in {deciding}");
                let hint = format!("push {}, or create it with `hiveform apply`", quoted(source));
                return Err(self.finding(Kind::Blocked, "source_unpushed", message, hint));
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
        Ok(Start::Fork { commit: commit.clone(), from, sets_aside })
    }
}
