//! A maintainer, who acts on the pull requests at any moment, and sees what hiveform makes of that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use strum::{Display, VariantArray};

use super::agent::Agent;
use super::project::{BROKEN, Project};
use super::shell::{Commit, Name, Shell};
use super::violations::{Violations, Wrong};
use crate::rig::github::{Forge, GitHub, State};

const MAINTAINER: Name = "maintainer";

#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Deed {
    PushFile,
    PushRedFile,
    UpdateBranch,
    RequestChanges,
    MakeDraft,
    Close,
}

/// What the maintainer has done, and to which commit that took the pull request.
struct Done {
    deed: Deed,
    name: Name,
    number: usize,
    head: String,
}

pub struct Maintainer<'a> {
    shell: &'a Shell<'a>,
    project: &'a Project,
    violations: &'a Violations<'a>,
    forge: Forge,
    /// What has not been taken into account yet. A deed may happen in the middle of a command.
    fresh: Arc<Mutex<Vec<Done>>>,
    closed: BTreeSet<usize>,
    /// The commits with work of the maintainer's, which the agents have not pulled.
    unpulled: BTreeMap<Name, String>,
    /// The branches that hiveform may leave alone for what was pushed to them.
    pushed_to: BTreeMap<Name, String>,
    updated: BTreeMap<Name, String>,
    judged: BTreeSet<String>,
}

impl<'a> Maintainer<'a> {
    pub fn new(project: &'a Project, shell: &'a Shell<'a>, violations: &'a Violations<'a>) -> Self {
        let forge = shell.start_forge();
        forge.hub().rules.deletes_branches = shell.chance(50);
        if shell.chance(20) {
            forge.hub().rules.methods.drain(..shell.pick([1, 2]).unwrap());
        }
        shell.note("GitHub is the suite's stand-in, so this story runs only in the suite.");
        Self {
            shell,
            project,
            violations,
            forge,
            fresh: Arc::default(),
            closed: BTreeSet::new(),
            unpulled: BTreeMap::new(),
            pushed_to: BTreeMap::new(),
            updated: BTreeMap::new(),
            judged: BTreeSet::new(),
        }
    }

    /// Does something to an open pull request, now or between two requests of the next command.
    pub fn act(&mut self) {
        let shell = self.shell;
        let mut names = self.project.names.clone();
        names.rotate_left(shell.pick(0..self.project.names.len()).unwrap());
        let deed = *shell.pick(Deed::VARIANTS.iter().chain(&[Deed::UpdateBranch; 2])).unwrap();
        let path = format!("lib/{MAINTAINER}{}.txt", shell.number());
        let line = shell.new_line(MAINTAINER);
        let fresh = self.fresh.clone();
        let act = move |hub: &mut GitHub| {
            let open =
                |name| Some((name, hub.latest(name).filter(|it| it.state == State::Open)?.number));
            let Some((name, number)) = names.into_iter().find_map(open) else { return };
            match deed {
                Deed::PushFile => hub.push_file(number, &path, &format!("{line}\n")),
                Deed::PushRedFile => hub.push_file(number, &path, &format!("{line} {BROKEN}\n")),
                Deed::UpdateBranch if !hub.update_branch(number) => return,
                Deed::UpdateBranch => {}
                Deed::RequestChanges => hub.review(number, MAINTAINER, "CHANGES_REQUESTED", "No"),
                Deed::MakeDraft => hub.pull(number).is_draft = true,
                Deed::Close => hub.close(number, MAINTAINER),
            }
            fresh.lock().unwrap().push(Done {
                deed,
                name,
                number,
                head: hub.pull(number).head.clone(),
            });
        };
        let mut hub = self.forge.hub();
        if shell.chance(50) {
            hub.meanwhile = Some((hub.requests + shell.pick(1..25).unwrap(), Box::new(act)));
        } else {
            act(&mut hub);
        }
        drop(hub);
        self.take_stock("between commands");
    }

    fn take_stock(&mut self, when: &str) {
        for Done { deed, name, number, head } in self.fresh.lock().unwrap().drain(..) {
            self.shell.note(&format!(
                "the maintainer, {when}: {deed} on #{number} of {name}, now at {head}"
            ));
            self.shell.tally.count("the maintainer", &format!("{deed} {when}"));
            match deed {
                Deed::Close => _ = self.closed.insert(number),
                Deed::UpdateBranch => _ = self.updated.insert(name, head),
                Deed::PushFile | Deed::PushRedFile => {
                    self.unpulled.insert(name, head.clone());
                    self.pushed_to.insert(name, head);
                }
                Deed::RequestChanges | Deed::MakeDraft => {}
            }
        }
    }

    /// An update may have brought in what the push has dropped, and is then more than an update.
    pub fn note_forced_push(&mut self) {
        self.pushed_to.extend(std::mem::take(&mut self.updated));
    }

    /// Takes back every no to a workspace's pull request.
    pub fn relent(&mut self, name: Name) {
        let mut hub = self.forge.hub();
        let Some(pull) = hub.latest(name).cloned() else { return };
        if pull.is_held() {
            self.shell.note(&format!("the maintainer approves #{}", pull.number));
            hub.review(pull.number, MAINTAINER, "APPROVED", "");
            hub.pull(pull.number).is_draft = false;
        }
        if self.closed.contains(&pull.number) && hub.reopen(pull.number).is_ok() {
            self.shell.note(&format!("the maintainer reopens #{}", pull.number));
            self.closed.remove(&pull.number);
        }
    }

    /// Presses the button, if the pull request is at a commit that has all of main.
    pub fn merge(&self, agent: &Agent) -> bool {
        let mut hub = self.forge.hub();
        let Some(pull) = hub.latest(agent.name).cloned() else { return false };
        if !hub.is_mergeable(pull.number) || !hub.is_ancestor("main", &pull.head) {
            return false;
        }
        self.shell.note(&format!("the maintainer merges #{}", pull.number));
        self.shell.tally.count("the maintainer", "merge");
        hub.squash(pull.number);
        true
    }

    /// Has the agent pull what the maintainer pushed. Returns whether there was anything.
    pub fn have_pulled(&mut self, agent: &mut Agent) -> bool {
        let is_there = |commit: &String| self.forge.hub().is_ancestor(commit, agent.name);
        let has_work = self.unpulled.get(agent.name).is_some_and(is_there);
        if has_work {
            agent.pull();
            self.unpulled.remove(agent.name);
        }
        has_work
    }

    /// Whether the maintainer has given hiveform a reason not to land the workspace.
    pub fn holds(&self, name: Name) -> bool {
        let hub = self.forge.hub();
        let Some(pull) = hub.latest(name) else { return false };
        let has_pushed = self.pushed_to.get(name).is_some_and(|it| hub.is_ancestor(it, name));
        has_pushed
            || pull.merged_as().is_none() && (pull.is_held() || self.closed.contains(&pull.number))
    }

    pub fn has_open(&self, name: Name) -> bool {
        self.forge.hub().latest(name).is_some_and(|it| it.state == State::Open)
    }

    /// Promise 19, and what a command has published.
    pub fn judge(&mut self, agents: &[Agent], main: &Commit) {
        self.forge.hub().meanwhile = None;
        self.take_stock("during a command");
        let hub = self.forge.hub();
        for pull in &hub.pulls {
            // The look must be the merge's own, and so come after the queue's step before it.
            if pull.merged_by_request.is_some_and(|steps| pull.last_read != Some((steps, false))) {
                self.violations.report(Wrong::MergedOverAPersonsNo, pull.url());
            }
            if pull.armed.is_some() {
                self.violations.report(Wrong::MergeLeftArmed, pull.url());
            }
            // GitHub cannot tell `gh` of a close that comes between its look and its own close.
            if pull.was_closed_twice {
                self.closed.remove(&pull.number);
            }
            let is_last = hub.latest(&pull.branch).is_some_and(|it| it.number == pull.number);
            if self.closed.contains(&pull.number)
                && !(is_last && pull.state == State::Closed(MAINTAINER))
            {
                self.violations.report(Wrong::ReopenedWhatAPersonClosed, pull.url());
            }
        }
        for agent in agents {
            if let Some(commit) =
                self.unpulled.get(agent.name).filter(|it| !hub.is_ancestor(it, agent.name))
                && !self.shell.is_ancestor(&Commit(commit.clone()), &agent.tip)
            {
                self.violations.blame(Wrong::OverwroteAPersonsPush, agent, commit);
            }
            let Some(tip) = hub.tip(agent.name).filter(|it| self.judged.insert(it.clone())) else {
                continue;
            };
            let makers = self.shell.git(&format!("log --format=%cn {main}..{tip}"));
            if let Some(other) =
                agents.iter().find(|it| it.name != agent.name && makers.contains(it.name))
            {
                self.violations.blame(
                    Wrong::PublishedAnothersCommits,
                    agent,
                    format!("{}'s, in {tip}", other.name),
                );
            }
            let is_hiveforms = self.shell.git(&format!("log -1 --format=%cn {tip}")) != "GitHub";
            if self.project.has_hooks
                && is_hiveforms
                && !self.shell.read("pre-pushes").contains(&tip)
            {
                self.violations
                    .report(Wrong::PrePushSawOtherFiles, format!("it never ran at {tip}"));
            }
        }
    }
}
