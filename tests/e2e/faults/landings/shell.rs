//! Everything that happens in a seed is a shell command, and the commands in order are its story.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use super::change::{Change, Item, Tree};
use crate::faults::tally::Tally;
use crate::rig::github::Forge;
use crate::rig::{Rig, Run};

/// An agent, whose workspace has the same name, or one of the people. It is also git's committer.
pub type Name = &'static str;

/// Works in the Primary, and runs hiveform there.
pub const PERSON: Name = "person";
/// Works in a clone, and pushes to main directly.
pub const COLLEAGUE: Name = "colleague";

/// `be NAME STEP` goes to somebody's folder. The dates make commit ids the same in every replay.
const BE: &str = r#"be() {
  case $1 in person) cd ~/shop;; colleague) cd ~/colleague;; *) cd ~/shop.worktrees/$1;; esac || return
  export GIT_AUTHOR_NAME=$1 GIT_COMMITTER_NAME=$1 GIT_EDITOR=true
  export GIT_AUTHOR_DATE="$((1767225600 + 60 * $2)) +0000" GIT_COMMITTER_DATE="$((1767225600 + 60 * $2)) +0000"
}"#;

/// Does for a reader of the story what the rig does for the test.
const PROLOGUE: &str = "# Save this as a file, and run it with sh and a debug build of hiveform.
unset XDG_STATE_HOME XDG_CONFIG_HOME
export HOME=$(mktemp -d) && mkdir ~/shop || exit";

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Commit(pub String);

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0[..10])
    }
}

/// One seed's home, its random numbers, and the record of what was done there.
pub struct Shell<'a> {
    rig: Rig,
    pub tally: &'a Tally,
    random: RefCell<fastrand::Rng>,
    story: RefCell<String>,
    last_number: Cell<u32>,
    trees: RefCell<HashMap<Commit, Rc<Tree>>>,
}

impl<'a> Shell<'a> {
    pub fn new(seed: u64, tally: &'a Tally) -> Self {
        let shell = Self {
            rig: Rig::without_remote("unused", &[]),
            tally,
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            story: RefCell::new(format!("{PROLOGUE}\n{BE}\n")),
            last_number: Cell::new(0),
            trees: RefCell::default(),
        };
        fs::create_dir(shell.path("shop")).unwrap();
        // The oracle reads every object through a repository of its own, and so disturbs none.
        shell.rig.git(&shell.rig.home, &["init", "-q", "--bare", "--template=", "oracle.git"]);
        let stores = "../../origin.git/objects\n../../shop/.git/objects\n";
        fs::write(shell.path("oracle.git/objects/info/alternates"), stores).unwrap();
        shell
    }

    /// Puts the remote on the stand-in for GitHub.
    pub fn start_forge(&self) -> Forge {
        Forge::start(&self.rig, &self.path("shop"), &self.path("origin.git")).unwrap()
    }

    pub fn chance(&self, percent: u8) -> bool {
        self.random.borrow_mut().u8(..100) < percent
    }

    pub fn pick<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.borrow_mut().choice(Vec::from_iter(choices))
    }

    /// A number that nothing else in this seed has.
    pub fn number(&self) -> u32 {
        self.last_number.update(|last| last + 1);
        self.last_number.get()
    }

    /// A line that no other line equals or starts with.
    pub fn new_line(&self, author: Name) -> String {
        format!("{author}-{}.", self.number())
    }

    pub fn path(&self, in_home: &str) -> PathBuf {
        self.rig.home.join(in_home)
    }

    /// A file in the home. A missing one is empty.
    pub fn read(&self, in_home: &str) -> String {
        fs::read_to_string(self.path(in_home)).unwrap_or_default()
    }

    /// Runs a command that may fail, as part of the story.
    pub fn attempt(&self, who: Name, script: &str) -> Run {
        let line = format!("be {who} {} && {script}", self.number());
        self.story.borrow_mut().push_str(&format!("{line}\n"));
        let run = self.aside(&format!("{BE}\n{line}"));
        if run.code != Some(0) {
            let cause = run.stdout.lines().chain(run.stderr.lines()).next().unwrap_or("");
            self.note(&format!("failed: {cause}"));
        }
        run
    }

    pub fn succeeds(&self, who: Name, script: &str) -> bool {
        self.attempt(who, script).code == Some(0)
    }

    #[track_caller]
    pub fn run(&self, who: Name, script: &str) {
        self.attempt(who, script).exits(0);
    }

    /// Runs a command in the home that is no part of the story.
    pub fn aside(&self, script: &str) -> Run {
        let mut shell = self.rig.command("sh", &self.rig.home);
        // What a killed hiveform leaves in its temporary folder then goes with the seed.
        self.rig.run(shell.env("TMPDIR", &self.rig.root).args(["-c", script]))
    }

    /// Adds comments to the story.
    pub fn note(&self, text: &str) {
        for line in text.lines().filter(|line| !line.is_empty()) {
            self.story.borrow_mut().push_str(&format!("#   {line}\n"));
        }
    }

    pub fn heading(&self, text: &str) {
        self.story.borrow_mut().push_str(&format!("\n# {text}\n"));
    }

    pub fn story(&self) -> String {
        self.story.borrow().clone()
    }

    /// Asks git something, in a folder of the home. `words` are split at spaces.
    pub fn ask_in(&self, folder: &str, words: &str) -> Option<String> {
        let run = self.rig.run(self.rig.command("git", &self.path(folder)).args(words.split(' ')));
        (run.code == Some(0)).then(|| run.stdout.trim_end().to_owned())
    }

    #[track_caller]
    pub fn git_in(&self, folder: &str, words: &str) -> String {
        let Some(answer) = self.ask_in(folder, words) else { panic!("git {words} failed") };
        answer
    }

    /// Asks git about commits, by their ids.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        self.git_in("oracle.git", words)
    }

    #[track_caller]
    pub fn commit_at(&self, folder: &str, name: &str) -> Commit {
        Commit(self.git_in(folder, &format!("rev-parse {name}")))
    }

    pub fn tree(&self, commit: &Commit) -> Rc<Tree> {
        let read = || {
            let patch = self.git(&format!("diff-tree -p {EMPTY_TREE} {commit}"));
            Rc::new(Tree(Change::parse(&patch)))
        };
        self.trees.borrow_mut().entry(commit.clone()).or_insert_with(read).clone()
    }

    pub fn is_ancestor(&self, old: &Commit, new: &Commit) -> bool {
        self.ask_in("oracle.git", &format!("merge-base --is-ancestor {old} {new}")).is_some()
    }

    pub fn merge_base(&self, one: &Commit, other: &Commit) -> Commit {
        Commit(self.git(&format!("merge-base {one} {other}")))
    }

    /// The committers of the commits that add a line, among these `revisions`.
    pub fn adders(&self, line: &Item, revisions: &str) -> Vec<String> {
        let word = line.text().unwrap().split(' ').next().unwrap();
        let log = self.git(&format!("log -p --format=%x00%cn -S{word} {revisions}"));
        let commits = log.split('\0').filter(|commit| Change::parse(commit).count(line) > 0);
        commits.map(|commit| commit.lines().next().unwrap().to_owned()).collect()
    }
}

/// The command that gives a file these lines.
pub fn write_lines(path: &str, lines: &[impl AsRef<str>]) -> String {
    if lines.is_empty() {
        return format!(": > {path}");
    }
    let words = shlex::try_join(lines.iter().map(AsRef::as_ref)).unwrap();
    format!("printf '%s\\n' {words} > {path}")
}
