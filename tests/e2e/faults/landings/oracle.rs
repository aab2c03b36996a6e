//! The judge. It knows what everybody did and what the remote holds. hiveform's output is only ever
//! a claim that it tests.

use std::collections::{BTreeMap, BTreeSet};

use super::agent::{Agent, is_flaw};
use super::change::{Change, EXECUTABLE, Edit, GITLINK, Item};
use super::history::History;
use super::project::Way;
use super::project::{DEPENDENT, FOUNDER, HOOK_TRAILER, Project};
use super::shell::{COLLEAGUE, Commit, Name, PERSON, Shell};
use super::violations::{Violations, Wrong};

/// What has been said about a workspace's work since it last landed.
#[derive(Default)]
struct Submission {
    /// The commits at which its agent ran `done`.
    done_at: BTreeSet<Commit>,
    /// What `hiveform diff` showed at each approval.
    approved: Vec<Change>,
    /// The changes that a person let land after being told what stood against them.
    allowed: Vec<Change>,
}

/// What `hiveform diff` printed for each workspace, just before a command that may land work.
pub type Shown = BTreeMap<Name, Change>;

/// One workspace's commits in a push.
struct Landing<'a> {
    agent: &'a Agent<'a>,
    to: Commit,
    change: Change,
    edits: Vec<Edit>,
    /// A person has approved all of it.
    is_approved: bool,
}

pub struct Oracle<'a> {
    shell: &'a Shell<'a>,
    project: &'a Project,
    pub history: History<'a>,
    submissions: BTreeMap<Name, Submission>,
    /// Each rejected change that has not landed since, with its workspace.
    rejected: Vec<(Name, Change)>,
    violations: &'a Violations<'a>,
}

impl<'a> Oracle<'a> {
    pub fn new(project: &'a Project, shell: &'a Shell<'a>, violations: &'a Violations<'a>) -> Self {
        Self {
            shell,
            project,
            history: History::new(shell),
            submissions: project.names.iter().map(|&name| (name, Submission::default())).collect(),
            rejected: Vec::new(),
            violations,
        }
    }

    fn submission(&mut self, name: Name) -> &mut Submission {
        self.submissions.get_mut(name).unwrap()
    }

    /// Whether its agent is done with the work at its tip, which has not landed since.
    pub fn is_waiting(&self, agent: &Agent) -> bool {
        self.submissions[agent.name].done_at.contains(&agent.tip)
    }

    /// A person who approves rejected work has said otherwise.
    pub fn note_approval(&mut self, name: Name, change: Change, was_warned: bool) {
        self.rejected.retain(|(_, rejected)| !change.includes(rejected));
        self.submission(name).allowed.extend(was_warned.then(|| change.clone()));
        self.submission(name).approved.push(change);
    }

    pub fn note_done(&mut self, agent: &Agent) {
        self.submission(agent.name).done_at.insert(agent.tip.clone());
    }

    pub fn note_rejection(&mut self, name: Name, change: Change) {
        *self.submission(name) = Submission::default();
        self.rejected.push((name, change));
    }

    /// Takes note of what somebody has just pushed without hiveform.
    pub fn note_push(&mut self, by: Name, is_forced: bool) {
        for commit in self.history.new_pushes() {
            let edits = self.history.record(by, &commit, false);
            if is_forced {
                let gone = edits.into_iter().filter(|edit| !edit.adds).map(|edit| edit.item);
                self.history.dropped.extend(gone.filter(|item| item.author().is_some()));
            }
        }
    }

    /// Judges all that one command of hiveform has pushed, and says how many landings that was.
    /// `shown` is missing if the Primary had not fetched, so that no diff could be right.
    pub fn judge_pushes(&mut self, agents: &[Agent], shown: Option<&Shown>) -> usize {
        let batch_start = self.history.tip.clone();
        let mut landings = 0;
        for pushed in self.history.new_pushes() {
            if self.shell.git(&format!("log -1 --format=%cn {pushed}")) == COLLEAGUE {
                self.shell.tally.count("colleagues' pushes", "during_a_check");
                self.history.record(COLLEAGUE, &pushed, false);
                continue;
            }
            self.judge_push(&pushed);
            for (agent, to) in self.split_by_workspace(&pushed, agents) {
                let landing = self.describe(agent, to);
                if let Some(shown) = shown {
                    self.compare_with_diff(&landing, shown, &batch_start);
                }
                self.judge_landing(&landing, agents);
                self.record(&landing);
                landings += 1;
            }
            if self.history.tip != pushed {
                self.violations.report(Wrong::CommitOfNoWorkspace, pushed.to_string());
                self.history.record(PERSON, &pushed, false);
            }
        }
        landings
    }

    /// Promises 12 and 17.
    fn judge_push(&self, pushed: &Commit) {
        let before = self.history.tip.clone();
        if !self.shell.is_ancestor(&before, pushed) {
            self.violations.report(Wrong::MainWasForcePushed, format!("from {before} to {pushed}"));
        }
        self.check_a_fresh_clone(pushed, Wrong::CloneFailsTheCheck);
        let is_hooked = self.project.has_hooks && self.project.way.hiveform_pushes();
        if is_hooked && !self.shell.read("pre-pushes").contains(&pushed.0) {
            self.violations
                .report(Wrong::PrePushSawOtherFiles, format!("it never ran at {pushed}"));
        }
    }

    fn check_a_fresh_clone(&self, commit: &Commit, failure: Wrong) {
        let clone = format!("clone{}", self.shell.number());
        let checkout = format!(
            "git clone -q --template= --shared --no-checkout origin.git {clone} && \
             git -C {clone} checkout -q {commit}"
        );
        self.shell.aside(&checkout).exits(0);
        let run = self.shell.aside(&format!("cd {clone} && sh ~/check && git status --porcelain"));
        let evidence = format!("at {commit}: {}", run.stdout.trim());
        if run.code != Some(0) {
            self.violations.report(failure, evidence);
        } else if !run.stdout.is_empty() {
            self.violations.report(Wrong::CheckChangesTheClone, evidence);
        }
    }

    /// The last commit of each landing in a push. A commit with no trailer belongs to the next with one.
    fn split_by_workspace<'b>(
        &self,
        pushed: &Commit,
        agents: &'b [Agent<'b>],
    ) -> Vec<(&'b Agent<'b>, Commit)> {
        let range = format!("{}..{pushed}", self.history.tip);
        let log =
            self.shell.git(&format!("log --first-parent --reverse -z --format=%H%n%B {range}"));
        let mut landings: Vec<(&Agent, Commit)> = Vec::new();
        for entry in log.split_terminator('\0') {
            let (id, message) = entry.split_once('\n').unwrap();
            let names =
                message.lines().filter_map(|it| it.strip_prefix(self.project.way.trailer()));
            let named = names.filter_map(|name| agents.iter().find(|agent| agent.name == name));
            // An agent's commit may be a copy of an earlier landing, with that one's trailer.
            if let Some(agent) = named.max_by_key(|agent| self.is_waiting(agent)) {
                landings.pop_if(|(last, _)| last.name == agent.name || !self.is_waiting(last));
                landings.push((agent, Commit(id.into())));
            }
        }
        landings
    }

    fn describe<'b>(&self, agent: &'b Agent<'b>, to: Commit) -> Landing<'b> {
        let before = self.shell.tree(&self.history.tip);
        let after = self.shell.tree(&to);
        let change = before.change_to(&after);
        let approved = &self.submissions[agent.name].approved;
        let is_approved = approved.iter().any(|it| it.includes(&change));
        Landing { agent, to, change, edits: before.edits_to(&after), is_approved }
    }

    /// Promise 16.
    fn compare_with_diff(&self, landing: &Landing, shown: &Shown, batch_start: &Commit) {
        let agent = landing.agent;
        let Some(shown) = shown.get(agent.name) else { return };
        let earlier = self.shell.tree(batch_start).change_to(&self.shell.tree(&self.history.tip));
        for item in landing.change.differences(shown) {
            let landed = landing.change.count(item);
            let printed = shown.count(item);
            let was_done_earlier = landed == 0 && earlier.count(item).signum() == printed.signum();
            if was_done_earlier && !self.project.needs_review(agent.name) {
                continue;
            }
            let is_loss = landed < printed.min(0);
            let wrong =
                if is_loss { Wrong::RemovedWhatNoDiffShowed } else { Wrong::LandedUnlikeItsDiff };
            self.violations.blame(
                wrong,
                agent,
                format!("{item}: shown {printed:+}, landed {landed:+}"),
            );
        }
    }

    fn judge_landing(&self, landing: &Landing, agents: &[Agent]) {
        let agent = landing.agent;
        if !self.is_waiting(agent) {
            self.violations.blame(Wrong::LandedWithoutDone, agent, &landing.to);
        }
        self.require_approval(landing);
        if let Some(link) = landing.change.added().find(|item| item.has_mode(GITLINK)) {
            self.violations.blame(Wrong::NestedRepositoryLanded, agent, link);
        }
        if !self.submissions[agent.name].allowed.contains(&landing.change) {
            self.forbid_markers(landing);
            self.forbid_forced_out_work(landing);
        }
        self.forbid_others_commits(landing, agents);
        if !landing.is_approved {
            self.forbid_rejected_work(landing, agents);
            self.forbid_taking_out(landing);
        }
        if self.project.has_own_check {
            self.require_own_check(landing);
        }
        if self.project.has_hooks && self.project.way.hiveform_writes_the_message() {
            let message = self.shell.git(&format!("log -1 --format=%B {}", landing.to));
            if !message.contains(HOOK_TRAILER) {
                self.violations.blame(Wrong::CommitMsgHookSkipped, agent, &landing.to);
            }
        }
    }

    fn require_approval(&self, landing: &Landing) {
        let agent = landing.agent;
        let approved = &self.submissions[agent.name].approved;
        if !self.project.needs_review(agent.name) || approved.contains(&landing.change) {
            return;
        }
        match approved.last() {
            None => self.violations.blame(Wrong::LandedWithoutApproval, agent, &landing.to),
            Some(last) => {
                let item = landing.change.differences(last)[0];
                let landed = landing.change.count(item);
                let evidence =
                    format!("{item}: approved {:+}, landed {landed:+}", last.count(item));
                self.violations.blame(Wrong::LandedUnlikeItsApproval, agent, evidence);
            }
        }
    }

    fn forbid_markers(&self, landing: &Landing) {
        let added = |start| {
            landing.change.added().find(|it| it.text().is_some_and(|text| text.starts_with(start)))
        };
        if let (Some(marker), Some(_)) = (added("<<<<<<<"), added(">>>>>>>")) {
            self.violations.blame(Wrong::MarkersLanded, landing.agent, marker);
        }
    }

    /// A key is as leaked in the history as in the tree. An agent that meant to write a line, and has
    /// said `done` again, may land it again.
    fn forbid_forced_out_work(&self, landing: &Landing) {
        let agent = landing.agent;
        let new_commits = format!("{}..{}", self.history.tip, landing.to);
        let before = self.shell.tree(&self.history.tip);
        for line in &self.history.dropped {
            let is_key = line.path().ends_with(".pem");
            let is_own = agent.ever_meant.contains(&Edit { item: line.clone(), adds: true });
            if before.has(line) || (is_own && !line.is_by(COLLEAGUE)) {
                continue;
            }
            if landing.change.count(line) > 0 {
                self.violations.blame(Wrong::ForcedOutWorkCameBack, agent, line);
            } else if is_key && !self.shell.adders(line, &new_commits).is_empty() {
                self.violations.blame(
                    Wrong::ForcedOutWorkCameBack,
                    agent,
                    format!("{line}, in the history"),
                );
            }
        }
    }

    /// A cherry-pick, a rebase or a squash makes an agent the committer, and so the work its own.
    /// What the other agent has thrown away is nobody's.
    fn forbid_others_commits(&self, landing: &Landing, agents: &[Agent]) {
        let agent = landing.agent;
        for line in landing.change.added() {
            let Some(author) = agents.iter().find(|other| line.is_by(other.name)) else { continue };
            let is_unlanded_work = author.name != agent.name
                && self.history.changes_of(line).is_empty()
                && self.shell.tree(&author.tip).has(line);
            if !is_unlanded_work {
                continue;
            }
            let adders = self.shell.adders(line, &agent.tip.0);
            if adders.iter().all(|adder| adder != agent.name) {
                self.violations.blame(Wrong::LandedAnothersCommits, agent, line);
            }
        }
    }

    /// Promise 19. Work has changed if more of its agent's edits come with it, or others in its files.
    fn forbid_rejected_work(&self, landing: &Landing, agents: &[Agent]) {
        for &(name, ref rejected) in &self.rejected {
            let author = agents.iter().find(|agent| agent.name == name).unwrap();
            let is_revision = |item: &&Item| {
                let edit = Edit { item: (*item).clone(), adds: landing.change.count(item) > 0 };
                name == landing.agent.name
                    || author.ever_meant.contains(&edit)
                    || rejected.items().any(|it| it.path() == item.path())
            };
            let others = landing.change.differences(rejected);
            if landing.change.includes(rejected) && !others.iter().any(is_revision) {
                let evidence = format!("{name}'s {}", rejected.items().last().unwrap());
                self.violations.blame(Wrong::RejectedWorkLanded, landing.agent, evidence);
            }
        }
    }

    fn forbid_taking_out(&self, landing: &Landing) {
        let agent = landing.agent;
        for update in 0..self.history.updates.len() {
            let standing = self.history.what_stands_of(update);
            let is_undone_by_accident = |edit: &Edit| {
                let undoing = edit.reversed();
                landing.edits.contains(&undoing) && !agent.ever_meant.contains(&undoing)
// That has a report of its own.
&& !self.history.dropped.contains(&edit.item)
            };
            if !standing.is_empty() && standing.iter().all(is_undone_by_accident) {
                let update = &self.history.updates[update];
                let undoing = standing[0].reversed();
                let evidence = format!("undoes {}'s {}, {undoing}", update.by, update.to);
                self.violations.blame(Wrong::TookOutLandedWork, agent, evidence);
            }
        }
    }

    /// The check has run under the workspace's name, on a commit with some of this work.
    fn require_own_check(&self, landing: &Landing) {
        let agent = landing.agent;
        let runs = self.shell.read("own-checks");
        let mut commits = runs.lines().filter_map(|run| run.strip_prefix(agent.name));
        let has_the_work = |commit: &str| {
            let tree = self.shell.tree(&Commit(commit.trim().into()));
            landing.edits.iter().any(|edit| tree.reflects(edit))
        };
        if !landing.edits.is_empty() && !commits.any(has_the_work) {
            self.violations.blame(Wrong::OwnCheckNeverRan, agent, &landing.to);
        }
    }

    fn record(&mut self, landing: &Landing) {
        let name = landing.agent.name;
        let is_follow_up = self.history.last_landing_of(name).is_some();
        self.shell.tally.count("landings", if is_follow_up { "follow-up" } else { "first" });
        self.history.record(name, &landing.to, true);
        self.history.dropped.retain(|line| landing.change.count(line) <= 0);
        self.rejected.retain(|(_, rejected)| !landing.change.includes(rejected));
        *self.submission(name) = Submission::default();
    }

    /// For when the dependent has just been created.
    pub fn judge_dependents_start(&self) {
        let start = self.shell.commit_at("shop", DEPENDENT);
        self.check_a_fresh_clone(&start, Wrong::DependentStartedOnRedMain);
    }

    /// One of an agent's edits that main lacks, although nobody else has undone it there.
    pub fn missing_edit<'b>(&self, agent: &'b Agent) -> Option<&'b Edit> {
        let main = self.shell.tree(&self.history.tip);
        agent.wanted.iter().find(|edit| {
            let is_unique = edit.item.author().is_some() || edit.item.has_mode(EXECUTABLE);
            is_unique && !main.reflects(edit) && self.is_owed(edit, agent)
        })
    }

    fn is_owed(&self, edit: &Edit, agent: &Agent) -> bool {
        let item = &edit.item;
        let changes = self.history.changes_of(item);
        let Some(&last) = changes.last() else { return edit.adds || item.is_by(FOUNDER) };
        if self.history.updates[last].by == agent.name {
            return true;
        }
        // Somebody else has removed it, or has put it back.
        if edit.adds || changes.len() > 1 || item.author().is_none() {
            return false;
        }
        // It may delete a line that it had from main or from a sibling's commit. Deleting its own
        // copy of a line says nothing about the original.
        let adders = self.shell.adders(item, &agent.tip.0);
        let has_landed_before =
            self.history.last_landing_of(agent.name).is_some_and(|it| it < last);
        adders.iter().any(|adder| adder != agent.name)
            && (!has_landed_before || self.is_waiting(agent))
    }

    /// Whether nothing could justify holding its work back: git merges it cleanly into every tip
    /// since the update at `since`, and that only adds new lines of its own, or edits the first ones.
    pub fn is_plain(&self, agent: &Agent, since: usize) -> bool {
        let earlier_tips = self.history.updates[since..].iter().map(|update| &update.from);
        let mut tips = earlier_tips.chain([&self.history.tip]);
        agent.has_plain_history && !agent.is_away && tips.all(|tip| self.merges_plainly(agent, tip))
    }

    fn merges_plainly(&self, agent: &Agent, main: &Commit) -> bool {
        let merge = format!("--attr-source={main} merge-tree --write-tree {main} {}", agent.tip);
        let Some(merged) = self.shell.ask_in("oracle.git", &merge) else { return false };
        // GitHub obeys no merge driver.
        let without_drivers = format!("merge-tree --write-tree {main} {}", agent.tip);
        if self.project.way == Way::PullRequest
            && self.shell.ask_in("oracle.git", &without_drivers).is_none()
        {
            return false;
        }
        let merged = self.shell.tree(&Commit(merged));
        let change = self.shell.tree(main).change_to(&merged);
        let added = Vec::from_iter(change.added().filter(|item| item.text().is_some()));
        let is_new = |line: &&Item| {
            line.is_by(agent.name)
                && self.history.changes_of(line).is_empty()
                && self.rejected.iter().all(|(name, it)| *name == agent.name || it.count(line) == 0)
        };
        let is_unrejected = |line: &&Item| self.rejected.iter().all(|(_, it)| it.count(line) == 0);
        added.iter().all(is_new)
            && added.iter().any(is_unrejected)
            && change
                .removed()
                .all(|it| it.is_by(FOUNDER) && self.history.changes_of(it).is_empty())
            && agent.wanted.iter().all(|edit| merged.reflects(edit))
            && !merged.items().any(is_flaw)
    }
}
