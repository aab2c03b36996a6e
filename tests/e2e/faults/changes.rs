//! What agents, people, the app and anti-hall do to the world. One that cannot be done is left out.

use std::fs;

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::json;

use super::manifest::{BRANCHES, Branch, pick};
use super::memory::Letter;
use super::sight::{Sight, Standing};
use super::world::World;
use crate::rig::write;

pub const OVERSIZE_MONTH: &str = "archive/KEY/2020-01.ndjson.gz";
/// In March 2025.
const LONG_AGO: i64 = 1_741_000_000_000;

#[derive(Debug, Clone, Copy)]
pub enum Change {
    Commit(Branch),
    Untracked(Branch),
    Ignored(Branch),
    /// A commit, and `done` at it.
    Finish(Branch),
    /// The same as anti-hall marks it, for no particular commit.
    FinishUnstamped(Branch),
    /// A finish with a file that the check minds: `red`, or `left` or `right`, which fail together.
    FinishWith(Branch, &'static str),
    Merge(Branch),
    Mail(Branch),
    RemoveWorktree(Branch),
    LoseRow(Branch),
    ToggleInApp(Branch),
    Enqueue(Branch),
    /// Old and read, and enough for a prune to compact the store.
    OldMail,
    OrphanMail,
    LoseSummary,
    OversizeArchive,
    AgeTrash,
    /// anti-hall has begun the store as a journal.
    Journal,
}

impl Change {
    pub fn random(random: &mut Rng, sight: &Sight) -> Self {
        use Change::*;
        let present = sight.with_worktree();
        let on = pick(random, if present.is_empty() { &BRANCHES } else { &present });
        let usual =
            [Commit, Ignored, Ignored, Finish, Finish, Finish, FinishUnstamped, Merge, Merge];
        let rare = [Untracked, Mail, RemoveWorktree, LoseRow, ToggleInApp, Enqueue, Enqueue];
        match random.u8(..10) {
            0 => FinishWith(on, pick(random, &["red", "left", "left", "right", "right"])),
            1..6 => pick(random, &usual)(on),
            6..8 => pick(random, &rare)(on),
            _ => pick(
                random,
                &[OldMail, OldMail, OrphanMail, LoseSummary, OversizeArchive, AgeTrash],
            ),
        }
    }
}

impl World<'_> {
    pub fn change(&mut self, change: Change) {
        self.step(format!("{change:?}"));
        self.make(change);
        self.check_nothing_is_lost();
    }

    /// None if it could not be done.
    pub fn make(&mut self, change: Change) -> Option<()> {
        let sight = self.sight();
        let mesh = || sight.messages.as_ref().map(|_| self.rig.mesh());
        let id = |branch| {
            let seen = &sight.workspaces[branch];
            seen.id.clone().filter(|_| seen.standing == Standing::Open)
        };
        match change {
            Change::Commit(branch) => self.commit(branch)?,
            Change::Untracked(branch) => _ = self.write_file(branch, "draft")?,
            Change::Ignored(branch) => _ = self.write_file(branch, "build/note")?,
            Change::Finish(branch) | Change::FinishUnstamped(branch) => {
                let mesh = mesh()?;
                let id = id(branch)?;
                self.commit(branch)?;
                let stamp = matches!(change, Change::Finish(_)).then(|| self.tip(branch));
                mesh.set_gate(&id, "done", stamp.as_deref());
            }
            Change::FinishWith(branch, file) => {
                self.write_file(branch, file)?;
                self.make(Change::Finish(branch))?
            }
            Change::Merge(branch) => {
                self.memory.own_merges += 1;
                self.attempt(None, &["squash", branch])?
            }
            Change::Mail(branch) => self.anti_hall_sends(&id(branch)?)?,
            Change::OrphanMail => mesh().map(drop).and_then(|()| self.anti_hall_sends("orphan"))?,
            Change::OldMail => {
                let mesh = mesh()?;
                mesh.fill_read("elders", 8, LONG_AGO, 8000);
                let letter = Letter { most_copies: 1, is_read: true };
                let bodies = mesh.bodies("elders").into_iter().rev().take(8);
                self.memory.mail.extend(bodies.map(|body| (body, letter.clone())));
            }
            Change::RemoveWorktree(branch) => {
                let worktree = self.worktree(branch).display().to_string();
                self.attempt(None, &["git", "worktree", "remove", "--force", &worktree])?;
                self.memory.files.retain(|_, owner| *owner != branch);
                let forget = "DELETE FROM builders WHERE branchName = ?";
                self.in_app(|app| app.db.execute(forget, [branch]).unwrap());
            }
            Change::LoseRow(branch) => {
                mesh()?.db.execute("DELETE FROM registry WHERE id = ?", [id(branch)?]).unwrap();
            }
            Change::ToggleInApp(branch) => {
                let (is_open, _) = sight.workspaces[branch].in_app.as_ref()?;
                let toggle = if *is_open {
                    "isActive = 0, isHidden = 1"
                } else {
                    "isActive = 1, isHidden = 0"
                };
                self.in_app(|app| app.set(branch, toggle));
            }
            Change::Enqueue(branch) => {
                let _ = id(branch)?;
                let worktree = self.worktree(branch);
                let text = self.memory.new_text();
                self.in_app(|app| app.enqueue("main", &worktree, &text))?;
                self.memory.queued.insert(text, branch);
            }
            Change::LoseSummary => {
                let age = "UPDATE registry SET updated_at = 0; UPDATE cursors SET updated_at = 0";
                mesh()?.db.execute_batch(age).unwrap();
                fs::remove_file(self.mesh_file("summaries/KEY.json")).ok()?
            }
            Change::OversizeArchive => {
                write(&self.mesh_file(OVERSIZE_MONTH), &"\0".repeat(1_100_000))
            }
            Change::AgeTrash => {
                let state = Some(self.state_file("state.db")).filter(|path| path.exists())?;
                let age = "UPDATE trash SET item = json_set(item, '$.at', '2026-01-01T00:00:00Z')";
                Connection::open(state).ok()?.execute(age, []).ok()?;
            }
            Change::Journal => {
                let text = self.memory.new_text();
                let line = json!({"workspaceId": "orphan", "ts": 1, "hash": "a", "body": text});
                write(&self.mesh_file("store/KEY/journal/messages.ndjson"), &format!("{line}\n"));
                write(&self.mesh_file("store/KEY/BACKEND"), "journal");
                self.memory.was_sent(&text, 1);
            }
        }
        Some(())
    }

    fn anti_hall_sends(&mut self, to: &str) -> Option<()> {
        let text = self.memory.new_text();
        self.rig.mesh().send("lead", to, &text);
        self.memory.was_sent(&text, 1);
        Some(())
    }

    fn write_file(&mut self, branch: Branch, start: &str) -> Option<String> {
        let worktree = self.worktree(branch);
        let name = self.memory.new_name(start);
        let _ = fs::create_dir(worktree.join("build"));
        fs::write(worktree.join(&name), &name).ok()?;
        self.memory.files.insert(name.clone(), branch);
        Some(name)
    }

    /// A new file, and the drafts that were there. No agent commits before its files are there.
    fn commit(&mut self, branch: Branch) -> Option<()> {
        let worktree = self.worktree(branch);
        worktree.join("README.md").exists().then_some(())?;
        let work = self.write_file(branch, "work")?;
        self.attempt(Some(branch), &["sh", "-c", "git add -- *.txt && git commit -qm Work"])?;
        let commit = self.tip(branch);
        let committed = self.rig.git(&self.rig.repo, &["ls-tree", "--name-only", &commit]);
        self.memory.commits.push(commit);
        self.memory.last_work.insert(branch, work);
        committed.lines().for_each(|name| _ = self.memory.files.remove(name));
        Some(())
    }

    /// Runs a program in a worktree, or in the Primary.
    pub fn attempt(&self, at: Option<Branch>, words: &[&str]) -> Option<()> {
        let folder = at.map_or(self.rig.repo.clone(), |branch| self.worktree(branch));
        let output = self.rig.command(words[0], &folder).args(&words[1..]).output();
        output.ok()?.status.success().then_some(())
    }
}
