//! One seed: rounds in which the agents work, people act and hiveform lands, and then an ending in
//! which everybody does what they are asked.

mod ending;
mod pull_requests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use strum::VariantArray;

use super::agent::{Agent, Job, Move};
use super::change::Change;
use super::colleague::{self, Push};
use super::maintainer::Maintainer;
use super::oracle::{Oracle, Shown};
use super::project::{DEPENDENT, Project, Way};
use super::shell::{COLLEAGUE, Name, PERSON, Shell};
use super::violations::{Violations, Wrong};

const ROUNDS: usize = 3;
/// Enough for each of four workspaces to open its pull request once the one before is merged.
const MOST_RUNS: usize = 8;

const PLAIN_MOVES: [Move; 3] = [Move::SwitchToSideBranch, Move::DetachHead, Move::MergeOrigin];

/// What an agent and the person know of a workspace, from their own deeds and from `status`.
#[derive(Default)]
struct Standing {
    is_landed: bool,
    /// It waits for the review that its gates ask for.
    is_in_review: bool,
    is_archived: bool,
    is_sent_back: bool,
    /// It has not answered a person's rejection yet.
    is_rejected: bool,
    /// The person has tried to approve it since its last `done`.
    is_reviewed: bool,
    needs_a_person: bool,
}

pub struct World<'a> {
    shell: &'a Shell<'a>,
    project: &'a Project,
    violations: &'a Violations<'a>,
    oracle: Oracle<'a>,
    /// Present if the work lands by pull requests.
    maintainer: Option<Maintainer<'a>>,
    /// A pull request may have been merged since hiveform last asked the forge.
    has_unheard_merge: bool,
    /// The last command says that it took a step of a landing.
    has_just_landed: bool,
    /// Everybody does what they are asked.
    is_finishing: bool,
    agents: Vec<Agent<'a>>,
    standings: BTreeMap<Name, Standing>,
    /// Each seed has a few of the moves and jobs, so that those meet each other often.
    moves: Vec<Move>,
    jobs: Vec<Job>,
    has_leaked_key: bool,
    /// The named steps that hiveform has passed so far, at which it can be killed.
    steps: BTreeSet<String>,
    has_dependent_started: bool,
}

impl<'a> World<'a> {
    pub fn new(project: &'a Project, shell: &'a Shell<'a>, violations: &'a Violations<'a>) -> Self {
        project.create(shell);
        let mut jobs = vec![Job::AddFile, Job::AddFile, Job::AddSharedLine, Job::AddUnionLine];
        jobs.extend([Job::DeleteOwnLine, Job::DeleteOwnUnionLine, Job::DeleteOwnFile]);
        jobs.extend((0..3).filter_map(|_| shell.pick(Job::VARIANTS)));
        let mut moves = Vec::from_iter((0..3).filter_map(|_| shell.pick(Move::VARIANTS).copied()));
        // These need the most luck to go wrong.
        moves.extend(shell.pick([Move::MergeSibling, Move::CherryPickSibling]));
        Self {
            shell,
            project,
            violations,
            oracle: Oracle::new(project, shell, violations),
            maintainer: (project.way == Way::PullRequest)
                .then(|| Maintainer::new(project, shell, violations)),
            has_unheard_merge: false,
            has_just_landed: false,
            is_finishing: false,
            agents: Vec::new(),
            standings: project.names.iter().map(|&name| (name, Standing::default())).collect(),
            moves,
            jobs,
            has_leaked_key: false,
            steps: BTreeSet::new(),
            has_dependent_started: false,
        }
    }

    pub fn play(&mut self) {
        if self.shell.chance(20) {
            self.push(Push::LeakKey);
        }
        if let Err(cause) = self.project.open_workspaces(self.shell) {
            return self.violations.report(Wrong::FirstApplyFailed, cause);
        }
        for &name in &self.project.names {
            self.agents.push(Agent::new(name, &self.oracle.history.tip, self.shell));
        }
        // So that the local main is often newer than the forks, yet older than the landings.
        if self.shell.chance(60) {
            self.push(Push::AddFile);
            self.pull();
        }
        for round in 1..=ROUNDS {
            self.shell.heading(&format!("Round {round}"));
            self.play_round();
        }
        self.finish();
    }

    fn standing(&mut self, index: usize) -> &mut Standing {
        self.standings.get_mut(self.agents[index].name).unwrap()
    }

    fn play_round(&mut self) {
        let first = self.shell.pick(0..self.agents.len()).unwrap();
        for index in (first..self.agents.len()).chain(0..first) {
            if !self.standing(index).is_archived && self.shell.chance(85) {
                self.take_turn(index);
            }
        }
        // The colleague may come between an approval and its landing, or before both.
        let is_colleague_first = self.shell.chance(50);
        if is_colleague_first {
            self.let_the_colleague_act();
        }
        (0..self.agents.len()).for_each(|index| self.let_the_person_act(index));
        if !is_colleague_first {
            self.let_the_colleague_act();
        }
        if self.shell.chance(40) {
            self.pull();
        }
        let is_red = self.may_push_red_work() && self.shell.chance(50);
        if is_red {
            self.agents[0].push_red_work();
            self.oracle.note_push(self.agents[0].name, false);
            self.say_done(0);
        }
        self.land();
        if is_red {
            colleague::remove_what_is_broken(self.shell);
            self.oracle.note_push(COLLEAGUE, false);
        }
    }

    /// Only the dependent's predecessor does so, and only while the dependent still waits for it.
    fn may_push_red_work(&self) -> bool {
        let agent = &self.agents[0];
        let has_pushed = self.oracle.history.updates.iter().any(|update| update.by == agent.name);
        self.project.has_dependent && !self.has_dependent_started && !has_pushed && !agent.is_away
    }

    fn take_turn(&mut self, index: usize) {
        let shell = self.shell;
        // The fourth agent keeps its history plain, so that such work meets the others' accidents.
        let is_careless = index < 3;
        self.standing(index).is_landed = false;
        self.agents[index].discard_stray_edits();
        if self.agents[index].is_away {
            self.agents[index].come_back();
        } else if self
            .maintainer
            .as_mut()
            .is_some_and(|it| shell.chance(60) && it.have_pulled(&mut self.agents[index]))
            || self.standing(index).is_rejected && shell.chance(35)
        {
            return self.say_done(index);
        } else if self.standing(index).is_sent_back && shell.chance(75) {
            let agent = &mut self.agents[index];
            match shell.pick(0..5).unwrap() {
                0 | 1 => agent.merge_without_looking(),
                2 => agent.redo(),
                _ => agent.mend(),
            }
            return self.say_done(index);
        }
        if is_careless
            && shell.chance(50)
            && let Some(step) = self.stale_move(index)
        {
            self.make_a_move(index, &[step]);
        } else if is_careless && shell.chance(70) {
            self.make_a_move(index, &self.moves.clone());
        } else if shell.chance(30) {
            self.make_a_move(index, &PLAIN_MOVES);
        }
        for _ in 0..shell.pick([1, 1, 2]).unwrap() {
            self.agents[index].work(*shell.pick(&self.jobs).unwrap());
        }
        if is_careless && !self.agents[index].is_away && shell.chance(25) {
            self.make_a_move(index, &self.moves.clone());
        }
        if self.agents[index].is_away && shell.chance(70) {
            self.agents[index].come_back();
        }
        if shell.chance(85) {
            self.say_done(index);
        }
    }

    /// A move onto the local main, if that lacks the agent's landing.
    fn stale_move(&self, index: usize) -> Option<Move> {
        let agent = &self.agents[index];
        let history = &self.oracle.history;
        let landing = &history.updates[history.last_landing_of(agent.name)?];
        let local = self.shell.commit_at("shop", "main");
        if self.shell.is_ancestor(&landing.to, &local) {
            None
        } else if self.shell.is_ancestor(&local, &agent.head) {
            self.shell.chance(40).then_some(Move::HardResetToLocalMain)
        } else {
            Some(Move::RebaseOntoLocalMain)
        }
    }

    fn make_a_move(&mut self, index: usize, moves: &[Move]) {
        let others = (0..self.agents.len()).filter(|other| *other != index);
        let is_rejected = |other: &usize| self.standings[self.agents[*other].name].is_rejected;
        // Rejected work is rare, and most needs to be taken up.
        let other = others.clone().find(is_rejected).or_else(|| self.shell.pick(others)).unwrap();
        let [agent, sibling] = self.agents.get_disjoint_mut([index, other]).unwrap();
        let step = *self.shell.pick(moves).unwrap();
        agent.make(step, sibling);
        if let Some(job) = step.risky_sequel()
            && self.shell.chance(60)
        {
            agent.work(job);
        }
    }

    fn say_done(&mut self, index: usize) {
        let has_mail = self.standing(index).is_rejected;
        let agent = &self.agents[index];
        let read = if has_mail { "hiveform inbox ack > /dev/null && " } else { "" };
        let is_accepted = self.shell.succeeds(agent.name, &format!("{read}hiveform done"));
        if agent.is_away {
            self.shell.tally.count("accidents", "done off its branch");
            if is_accepted {
                self.violations.blame(Wrong::DoneAcceptedOffItsBranch, agent, "`done` said ok");
            }
            return;
        }
        // Even if it was refused: plain work must then count as held back.
        self.oracle.note_done(agent);
        *self.standing(index) = Standing::default();
    }

    fn let_the_colleague_act(&mut self) {
        if self.has_leaked_key && self.shell.chance(60) {
            self.push(Push::ForceOutOwnCommit);
        } else if self.shell.chance(50) {
            self.push(*self.shell.pick(Push::VARIANTS).unwrap());
        }
    }

    fn push(&mut self, push: Push) {
        let before = self.oracle.history.tip.clone();
        if !push.make(self.shell, &self.oracle.history) {
            return;
        }
        self.oracle.note_push(COLLEAGUE, push.is_forced());
        if let Some(maintainer) = self.maintainer.as_mut().filter(|_| push.is_forced()) {
            maintainer.note_forced_push();
        }
        let after = &self.oracle.history.tip;
        self.has_leaked_key = self.shell.tree(after).items().any(|it| it.path().ends_with(".pem"));
        if !push.is_forced() && !matches!(push, Push::RevertLanding) {
            return;
        }
        for agent in &mut self.agents {
            let common = self.shell.merge_base(&before, &agent.head);
            let has_landed = self.oracle.history.last_landing_of(agent.name).is_some();
            if has_landed || !self.shell.is_ancestor(&common, after) {
                agent.has_plain_history = false;
            }
        }
    }

    fn let_the_person_act(&mut self, index: usize) {
        let shell = self.shell;
        let name = self.agents[index].name;
        if let Some(maintainer) = self.maintainer.as_mut().filter(|_| shell.chance(40)) {
            maintainer.relent(name);
        }
        if self.oracle.is_waiting(&self.agents[index]) {
            if shell.chance(12) {
                self.reject(index);
            } else if shell.chance(if self.project.needs_review(name) { 80 } else { 10 }) {
                self.approve(index);
            }
        } else if self.standing(index).is_landed && shell.chance(10) {
            let agent = &self.agents[index];
            let is_idle = !agent.is_away && self.oracle.missing_edit(agent).is_none();
            if is_idle && shell.succeeds(PERSON, &format!("hiveform archive {name}")) {
                shell.tally.count("people", "archived");
                self.standing(index).is_archived = true;
            }
        }
    }

    /// A diff that fails shows nothing.
    fn diff(&self, name: Name) -> Change {
        Change::parse(&self.shell.attempt(PERSON, &format!("hiveform diff {name}")).stdout)
    }

    fn approve(&mut self, index: usize) {
        let name = self.agents[index].name;
        let change = self.diff(name);
        self.standing(index).is_reviewed = true;
        let run = self.shell.attempt(PERSON, &format!("hiveform approve {name}"));
        if run.code == Some(0) {
            self.shell.tally.count("people", "approved");
            self.oracle.note_approval(name, change, run.stdout.contains("may land although"));
        }
    }

    fn reject(&mut self, index: usize) {
        let agent = &self.agents[index];
        let name = agent.name;
        let change = self.diff(name);
        let has_own_work = change.added().any(|item| item.is_by(name));
        if has_own_work && self.shell.succeeds(PERSON, &format!("hiveform reject {name} -m No")) {
            self.shell.tally.count("people", "rejected");
            if self.maintainer.as_ref().is_some_and(|it| it.has_open(name)) {
                self.violations.blame(Wrong::RejectedPullRequestLeftOpen, agent, &agent.tip);
            }
            self.oracle.note_rejection(name, change);
            *self.standing(index) = Standing { is_rejected: true, ..Standing::default() };
        }
    }

    /// Has hiveform land what it will, and judges that and what `status` then says.
    fn land(&mut self) {
        let shell = self.shell;
        if !self.agents.iter().any(|agent| self.oracle.is_waiting(agent)) {
            return;
        }
        let since = self.oracle.history.updates.len();
        let command = shell.pick(["apply --confirm", "supervise"]).unwrap();
        if shell.chance(10) {
            colleague::push_during_the_next_check(shell);
        }
        if shell.chance(80) {
            self.fetch();
        }
        let step = shell.pick(self.steps.clone()).filter(|_| shell.chance(25));
        if self.maintainer.is_some() {
            // Some pull requests stay open into the next round.
            if !self.open_pull_requests(command, step.as_deref()) {
                return self.read_status();
            }
            self.run_to_the_end(command);
        } else if self.run(command, step.as_deref()) {
            self.fetch();
            self.run(command, None);
        }
        // One command may only get as far as the checks, or as asking for a new approval.
        let held_back = self.plain_work_that_waits(since);
        if !held_back.is_empty() {
            self.fetch();
            for index in held_back {
                if self.project.needs_review(self.agents[index].name) {
                    self.approve(index);
                }
            }
            self.run_to_the_end(command);
            for index in self.plain_work_that_waits(since) {
                let agent = &self.agents[index];
                self.violations.blame(Wrong::PlainWorkDidNotLand, agent, &agent.tip);
            }
        }
        self.read_status();
    }

    /// A pull request takes one run to open and another to merge.
    fn run_to_the_end(&mut self, command: &str) {
        for _ in 0..MOST_RUNS {
            self.run(command, None);
            if self.maintainer.is_none() || !self.has_just_landed {
                break;
            }
        }
    }

    fn pull(&self) {
        self.shell.run(PERSON, "git fetch -q && git reset -q --hard origin/main");
    }

    fn is_fetched(&self) -> bool {
        self.shell.commit_at("shop", "origin/main") == self.oracle.history.tip
            && !self.has_unheard_merge
    }

    fn fetch(&mut self) {
        if std::mem::take(&mut self.has_unheard_merge) {
            self.shell.run(PERSON, "hiveform plan --fetch > /dev/null");
        } else if !self.is_fetched() {
            self.shell.run(PERSON, "git fetch -q");
        }
    }

    /// Runs a command that may land work, and returns whether it was killed.
    fn run(&mut self, command: &str, kill_at: Option<&str>) -> bool {
        let shell = self.shell;
        let waiting = self.agents.iter().filter(|agent| self.oracle.is_waiting(agent));
        let diffs = waiting.map(|agent| (agent.name, self.diff(agent.name)));
        let shown = self.is_fetched().then(|| Shown::from_iter(diffs));

        let kill = kill_at.map(|step| format!("HIVEFORM_CRASH_AT='{step}' ")).unwrap_or_default();
        let run =
            shell.attempt(PERSON, &format!("{kill}HIVEFORM_STEP_LOG=~/steps hiveform {command}"));
        shell.note(&format!("{}{}", run.stdout, run.stderr));
        if shell.path("meanwhile").exists() {
            shell.run(PERSON, "rm ~/meanwhile");
        }
        self.steps.extend(shell.read("steps").lines().map(String::from));
        let is_killed = matches!(run.code, None | Some(137));
        if is_killed {
            shell.tally.count("kills", kill_at.expect("something else has killed hiveform"));
        }

        let landings = self.oracle.judge_pushes(&self.agents, shown.as_ref());
        if let Some(maintainer) = &mut self.maintainer {
            maintainer.judge(&self.agents, &self.oracle.history.tip);
            self.has_unheard_merge = is_killed;
            let said = format!("{}{}", run.stdout, run.stderr);
            self.has_just_landed = said.contains("is open at") || said.contains("was merged as");
        }
        let size = ["nothing", "singly", "a batch"][landings.min(2)];
        shell.tally.count("commands, by what they landed", &format!("{command}: {size}"));
        if !self.has_dependent_started && shell.path("shop.worktrees").join(DEPENDENT).exists() {
            self.has_dependent_started = true;
            self.oracle.judge_dependents_start();
        }
        is_killed
    }

    fn plain_work_that_waits(&self, since: usize) -> Vec<usize> {
        let is_due = |index: &usize| {
            let agent = &self.agents[*index];
            let standing = &self.standings[agent.name];
            self.oracle.is_waiting(agent)
                && !standing.is_sent_back
                && self.maintainer.as_ref().is_none_or(|it| !it.holds(agent.name))
                && (standing.is_reviewed || !self.project.needs_review(agent.name))
                && self.oracle.is_plain(agent, since)
        };
        (0..self.agents.len()).filter(is_due).collect()
    }

    fn read_status(&mut self) {
        let run = self.shell.attempt(PERSON, "hiveform status --json");
        let Ok(status) = serde_json::from_str::<Value>(&run.stdout) else {
            return self.violations.report(Wrong::StatusFailed, run.stderr);
        };
        let rows = status["workspaces"].as_array().unwrap();
        for agent in &self.agents {
            let Some(row) = rows.iter().find(|row| row["branch"] == agent.name) else { continue };
            let stage = row["stage"].as_str().unwrap();
            let need = row["needs_you"]["code"].as_str();
            self.shell.note(&format!("{}: {stage} {}", agent.name, need.unwrap_or_default()));

            let standing = self.standings.get_mut(agent.name).unwrap();
            standing.is_landed = stage == "landed";
            standing.is_in_review = stage == "review" && self.project.needs_review(agent.name);
            let mut in_need = rows.iter().filter(|row| !row["needs_you"].is_null());
            let waits_for = row["waiting"].as_str().unwrap_or_default();
            standing.needs_a_person = need.is_some()
                || status["needs_you"].to_string().contains(agent.name)
                || in_need.any(|other| waits_for.contains(other["branch"].as_str().unwrap()));
            let is_sent_back = self.oracle.is_waiting(agent)
                && (stage == "working" || (need.is_some() && !standing.is_in_review));
            if is_sent_back && !standing.is_sent_back {
                let words =
                    row["needs_you"]["message"].as_str().unwrap_or("with no finding").split(' ');
                self.shell.tally.count("send-backs", &Vec::from_iter(words.take(4)).join(" "));
            }
            standing.is_sent_back |= is_sent_back;

            if standing.is_landed
                && !agent.is_away
                && let Some(edit) = self.oracle.missing_edit(agent)
            {
                self.violations.blame(Wrong::CalledLandedWithoutItsWork, agent, edit);
            }
        }
    }
}
