//! Random stacks under revisions, rejections, restarts and kills, held to promises 16 and 19.
//!
//! Each task writes a file of its own and one line of a shared file, and no two versions of its
//! work are alike. So git alone tells whose work a landing holds, and which version of it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Mutex;

use crate::rig::{Rig, read};

const NAMES: [&str; 5] = ["t0", "t1", "t2", "t3", "t4"];
const APPLY: &[&str] = &["apply", "--confirm"];

#[test]
fn a_stack_lands_in_order_and_as_it_was_approved() {
    play_all(0..2);
}

#[test]
#[ignore = "runs for as long as STACK_SEEDS says"]
fn long_run() {
    play_all(super::seeds_in("STACK_SEEDS", "0..100"));
}

fn play_all(seeds: Range<u64>) {
    let failed = Mutex::new(Vec::new());
    super::on_every_core(seeds, |seed| {
        let mut stack = Stack::new(seed);
        if catch_unwind(AssertUnwindSafe(|| stack.play())).is_err() {
            println!("### STACK_SEEDS={seed}..{}\n{}", seed + 1, stack.story.join("\n"));
            println!("{}", stack.rig.hiveform(&["status"]));
            failed.lock().unwrap().push(seed);
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds broke a promise");
}

#[derive(Default)]
struct Task {
    parent: Option<usize>,
    /// What its agent last wrote in this attempt.
    version: Option<String>,
    /// The changed lines that `diff` printed when a person last approved it.
    approved: Option<Vec<String>>,
    rejected: BTreeSet<String>,
    mail_read: usize,
    has_landed: bool,
}

struct Stack {
    rig: Rig,
    random: fastrand::Rng,
    tasks: [Task; 5],
    /// The commit of the remote's base up to which the landings have been judged.
    judged: String,
    story: Vec<String>,
}

impl Stack {
    fn new(seed: u64) -> Self {
        let rig = Rig::new();
        let mut random = fastrand::Rng::with_seed(seed);
        rig.script(&rig.repo, "seq 60 > shared; git add -A; git commit -qm Shared; git push -q");
        let way = ["squash", "merge", "rebase"][seed as usize % 3];
        let mut manifest = format!(
            "gates = {{ land = '{way}', required = ['done', 'tests'], checks.tests = ['true'], \
             manual = ['review'] }}\n[workspaces.t0]\nprompt = 'Work'\n"
        );
        let mut tasks = <[Task; 5]>::default();
        for (place, task) in tasks.iter_mut().enumerate().skip(1) {
            let parent = if random.bool() { place - 1 } else { random.usize(..place) };
            manifest += &format!("[workspaces.t{place}]\nprompt = 'Work'\non = 't{parent}'\n");
            task.parent = Some(parent);
        }
        rig.manifest(&manifest);
        let judged = rig.git(&rig.repo, &["rev-parse", "main"]);
        Self { rig, random, tasks, judged, story: vec![manifest] }
    }

    fn play(&mut self) {
        self.apply(false);
        for _ in 0..self.random.usize(2..=5) {
            (0..5).for_each(|place| self.follow_mail(place));
            self.apply(false);
        }
        for _ in 0..30 {
            let place = self.random.usize(..5);
            match self.random.u8(..20) {
                0..3 => self.revise(place),
                3..7 => (0..5).for_each(|place| self.follow_mail(place)),
                7..11 => self.approve(place),
                11..13 => self.reject(place),
                13 => self.restart(place),
                14 => self.push_outside(),
                15..17 => self.apply(true),
                _ => self.apply(false),
            }
        }
        for _ in 0..30 {
            self.apply(false);
            if self.tasks.iter().all(|task| task.has_landed) {
                return;
            }
            (0..5).for_each(|place| self.follow_mail(place));
            // An approval that still holds is not given again.
            let wanted = self.rig.outline();
            for place in 0..5 {
                if wanted.contains(&format!("workspace.t{place} blocked review")) {
                    self.approve(place);
                }
            }
        }
        panic!("the stack does not land");
    }

    fn worktree(&self, place: usize) -> Option<PathBuf> {
        let path = self.rig.worktree(NAMES[place]);
        let task = &self.tasks[place];
        let is_earlier_attempt = task.version.is_none() && path.join(NAMES[place]).exists();
        (!task.has_landed && !is_earlier_attempt && path.join("shared").exists()).then_some(path)
    }

    fn as_agent(&mut self, place: usize, script: &str) {
        let Some(worktree) = self.worktree(place) else { return };
        self.story.push(format!("t{place}: {script}"));
        let script = format!("set -e; {script}\nhiveform inbox ack; hiveform done");
        self.rig.script(&worktree, &script);
    }

    fn revise(&mut self, place: usize) {
        let Some(worktree) = self.worktree(place) else { return };
        let name = NAMES[place];
        let version = format!("{name}-{}", self.story.len());
        let is_own_tip = self.rig.git(&worktree, &["log", "-1", "--format=%s"]) == name;
        let is_lowest = self.tasks[place].parent.is_none();
        let commit = match self.random.u8(..3) {
            0 if is_own_tip => "--amend --no-edit".into(),
            1 if is_lowest => format!("-m {name}; git fetch -q; git rebase -q origin/main"),
            _ => format!("-m {name}"),
        };
        let line = 5 + 10 * place;
        let edit = format!("echo {version} > {name}; sed -i '{line}c {version}' shared");
        self.as_agent(place, &format!("{edit}; git add -A; git commit -q {commit}"));
        self.tasks[place].version = Some(version);
        self.tasks[place].mail_read = self.rig.mesh().bodies(&self.rig.id(name)).len();
    }

    /// The agent starts its work, or does what its newest mail says.
    fn follow_mail(&mut self, place: usize) {
        if self.worktree(place).is_none() {
            return;
        }
        let mail = self.rig.mesh().bodies(&self.rig.id(NAMES[place]));
        let task = &mut self.tasks[place];
        let unread = mail.get(task.mail_read..).unwrap_or_default();
        task.mail_read = mail.len();
        let must_revise = task.version.as_ref().is_none_or(|it| task.rejected.contains(it));
        let advice = unread.last().and_then(|it| it.split('`').find(|it| it.starts_with("git ")));
        if let Some(command) = advice.filter(|_| task.version.is_some()) {
            // What it is on may have moved again since. It then gives up, and is told anew.
            let give_up =
                "git rebase --abort || git cherry-pick --abort || :; git reset --hard $was";
            self.as_agent(
                place,
                &format!("was=$(git rev-parse HEAD); {command} || {{ {give_up}; }}"),
            );
        }
        if must_revise {
            self.revise(place);
        }
    }

    fn approve(&mut self, place: usize) {
        let shown = self.rig.hiveform(&["diff", NAMES[place]]).stdout;
        if self.rig.hiveform(&["approve", NAMES[place]]).code == Some(0) {
            self.story.push(format!("approve t{place}"));
            let task = &mut self.tasks[place];
            task.approved = Some(changed_lines(&shown));
            task.version.iter().for_each(|it| _ = task.rejected.remove(it));
        }
    }

    fn reject(&mut self, place: usize) {
        if self.rig.hiveform(&["reject", NAMES[place], "-m", "No"]).code == Some(0) {
            self.story.push(format!("reject t{place}"));
            let task = &mut self.tasks[place];
            task.rejected.extend(task.version.clone());
            task.approved = None;
        }
    }

    fn restart(&mut self, place: usize) {
        if self.worktree(place).is_some() && self.tasks[place].version.is_some() {
            self.story.push(format!("restart t{place}"));
            self.rig.hiveform(&["restart", NAMES[place]]);
            let task = &mut self.tasks[place];
            task.version = None;
            task.approved = None;
            self.apply(false);
            self.apply(false);
        }
    }

    fn push_outside(&mut self) {
        self.story.push("a colleague pushes".into());
        let script = "cd $(mktemp -d ~/other.XXXX); git clone -q ../../origin.git .
            echo more >> outside; git add -A; git commit -qm Outside; git push -q";
        self.rig.script(&self.rig.root, script);
    }

    fn apply(&mut self, is_killed: bool) {
        let log = self.rig.home.join("steps");
        let steps = if is_killed { read(&log) } else { String::new() };
        let step = self.random.choice(Vec::from_iter(steps.lines())).unwrap_or_default();
        self.story.push(format!("HIVEFORM_CRASH_AT='{step}' apply"));
        let mut command = self.rig.hiveform_command(APPLY);
        self.rig.run(command.env("HIVEFORM_STEP_LOG", log).env("HIVEFORM_CRASH_AT", step));
        self.judge_landings();
    }

    fn judge_landings(&mut self) {
        let origin = self.rig.root.join("origin.git");
        let format = "--format=%H %s %(trailers:key=Hiveform-Workspace,valueonly,separator=)";
        let range = format!("{}..main", self.judged);
        let log = self.rig.git(&origin, &["log", "--first-parent", "--reverse", format, &range]);
        // A rebase keeps the agents' own subjects, which are their tasks' names.
        let commits = Vec::from_iter(log.lines().map(|line| {
            let words = Vec::from_iter(line.split_whitespace());
            (words[0], words[words.len() - 1])
        }));
        for landing in commits.chunk_by(|one, next| one.1 == next.1) {
            let (commit, name) = landing[landing.len() - 1];
            let change = changed_lines(&self.rig.git(&origin, &["diff", &self.judged, commit]));
            self.judged = commit.into();
            let Some(place) = NAMES.iter().position(|it| *it == name) else {
                assert!(change.iter().all(|it| it == "+more"), "unnamed work: {change:?}");
                continue;
            };
            let task = &self.tasks[place];
            let version = task.version.as_ref().expect("work that nobody did has landed");
            assert!(!task.has_landed, "{name} has landed twice");
            assert!(task.parent.is_none_or(|it| self.tasks[it].has_landed), "{name} came first");
            assert!(!task.rejected.contains(version), "{version} was rejected");
            assert_eq!(Some(&change), task.approved.as_ref(), "{name} is not as it was approved");
            let added = format!("+{version}");
            assert_eq!(change, [format!("-{}", 5 + 10 * place), added.clone(), added]);
            self.tasks[place].has_landed = true;
        }
    }
}

fn changed_lines(diff: &str) -> Vec<String> {
    let is_change = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---")
    };
    diff.lines().filter(is_change).map(Into::into).collect()
}
