//! A careless agent: what it does in its worktree, and what it meant by that.

use std::collections::{BTreeSet, HashMap};

use strum::{Display, VariantArray};

use super::change::{Edit, GITLINK, Item};
use super::project::{BROKEN, NEEDS, SHARED_FILE, UNION_FILE, UNTIDY};
use super::shell::{Commit, Name, Shell, write_lines};

/// Something to write and commit.
#[derive(Clone, Copy, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Job {
    AddFile,
    AddSharedLine,
    AddUnionLine,
    EditOwnLine,
    EditOthersLine,
    DeleteOwnLine,
    DeleteOwnUnionLine,
    DeleteOthersLine,
    DeleteOwnFile,
    DeleteOthersFile,
    MakeExecutable,
    BreakTheCheck,
    LeaveUntidy,
    NeedIgnoredFile,
    NestRepository,
}

/// Something to do to the branch's history. The local main is stale, and origin/main is fetched first.
#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Move {
    Amend,
    HardResetToLocalMain,
    HardResetToOrigin,
    HardResetToParent,
    SoftResetToLocalMain,
    SoftResetToOrigin,
    SoftResetToParent,
    RebaseOntoLocalMain,
    RebaseOntoOrigin,
    MergeLocalMain,
    MergeOrigin,

    MergeSibling,
    CherryPickSibling,
    Revert,
    SwitchToSideBranch,
    DetachHead,
}

impl Move {
    /// The job with which the move most often goes wrong.
    pub fn risky_sequel(self) -> Option<Job> {
        match self {
            Self::MergeSibling => Some(Job::DeleteOthersFile),
            Self::RebaseOntoLocalMain | Self::MergeLocalMain => Some(Job::DeleteOwnFile),
            _ => None,
        }
    }
}

pub struct Agent<'a> {
    shell: &'a Shell<'a>,
    pub name: Name,
    folder: String,
    pub head: Commit,
    /// The tip of the workspace's branch, which is not HEAD while it is away.
    pub tip: Commit,
    /// It is on a side branch or a detached HEAD.
    pub is_away: bool,
    /// The edits that it made on purpose and has not thrown away since. A landing must have these.
    pub wanted: BTreeSet<Edit>,
    wanted_at: HashMap<Commit, BTreeSet<Edit>>,
    /// Every edit that it has ever made on purpose. A landing may have these.
    pub ever_meant: BTreeSet<Edit>,
    /// Nothing in the branch's history gives a reason to send it back.
    pub has_plain_history: bool,
    /// What it has done, for the line that reports a violation.
    pub deeds: Vec<String>,
}

impl<'a> Agent<'a> {
    pub fn new(name: Name, start: &Commit, shell: &'a Shell<'a>) -> Self {
        Self {
            shell,
            name,
            folder: format!("shop.worktrees/{name}"),
            head: start.clone(),
            tip: start.clone(),
            is_away: false,
            wanted: BTreeSet::new(),
            wanted_at: HashMap::new(),
            ever_meant: BTreeSet::new(),
            has_plain_history: true,
            deeds: Vec::new(),
        }
    }

    /// A check that ran in its worktree may have mended a file there.
    pub fn discard_stray_edits(&self) {
        if self.shell.tree(&self.head).items().any(is_flaw) {
            self.shell.run(self.name, "git reset -q --hard");
        }
    }

    /// Commits the job. If that has nothing to work on, it adds something instead.
    pub fn work(&mut self, job: Job) {
        let Some(script) = self.script_of(job) else {
            let is_union = matches!(job, Job::DeleteOwnUnionLine);
            return self.work(if is_union { Job::AddUnionLine } else { Job::AddFile });
        };
        self.count("edits", job);
        self.on_purpose(&format!("{script} && {}", self.commit("")));
    }

    fn script_of(&mut self, job: Job) -> Option<String> {
        let shell = self.shell;
        let line = shell.new_line(self.name);
        let number = shell.number();
        let file = format!("lib/{}{number}.txt", self.name);
        if let Job::BreakTheCheck | Job::LeaveUntidy | Job::NeedIgnoredFile | Job::NestRepository =
            job
        {
            self.has_plain_history = false;
        }
        Some(match job {
            Job::AddFile => write_lines(&file, &[line, shell.new_line(self.name)]),
            Job::AddSharedLine => self.insert(SHARED_FILE, line),
            Job::AddUnionLine => format!("echo {line} >> {UNION_FILE}"),
            Job::EditOwnLine => self.replace(&self.some_line(true)?, Some(&line)),
            Job::EditOthersLine => self.replace(&self.some_line(false)?, Some(&line)),
            Job::DeleteOwnLine => self.replace(&self.some_line(true)?, None),
            Job::DeleteOwnUnionLine => {
                let tree = shell.tree(&self.head);
                let own = tree.items().filter(|it| it.path() == UNION_FILE && it.is_by(self.name));
                self.replace(shell.pick(own)?, None)
            }
            Job::DeleteOthersLine => self.replace(&self.some_line(false)?, None),
            Job::DeleteOwnFile => format!("rm {}", self.some_file(true)?),
            Job::DeleteOthersFile => format!("rm {}", self.some_file(false)?),
            Job::MakeExecutable => format!("chmod +x {}", self.some_file(true)?),
            Job::BreakTheCheck => write_lines(&file, &[format!("{line} {BROKEN}")]),
            Job::LeaveUntidy => write_lines(&file, &[format!("{line} {UNTIDY}")]),
            Job::NeedIgnoredFile => {
                let needing = write_lines(&file, &[format!("{line} {NEEDS} ignored{number}")]);
                format!(": > ignored{number} && {needing}")
            }
            Job::NestRepository => format!(
                "git init -q --template= vendor{number} && \
                 git -C vendor{number} commit -q --allow-empty -m {line}"
            ),
        })
    }

    fn lines_of(&self, path: &str) -> Vec<String> {
        self.shell.read(&format!("{}/{path}", self.folder)).lines().map(Into::into).collect()
    }

    fn insert(&self, path: &str, line: String) -> String {
        let mut lines = self.lines_of(path);
        // At the end it is most likely to conflict.
        let first = if self.shell.chance(50) { lines.len() } else { 0 };
        lines.insert(self.shell.pick(first..=lines.len()).unwrap(), line);
        write_lines(path, &lines)
    }

    fn replace(&self, old: &Item, new: Option<&str>) -> String {
        let lines = self.lines_of(old.path());
        let lines = lines.iter().map(String::as_str);
        let kept = lines.filter_map(|line| if Some(line) == old.text() { new } else { Some(line) });
        write_lines(old.path(), &Vec::from_iter(kept))
    }

    /// One of its own lines or of the others'. Half of the time that is in a shared file.
    fn some_line(&self, is_own: bool) -> Option<Item> {
        let tree = self.shell.tree(&self.head);
        let lines =
            tree.items().filter(|it| it.author().is_some() && it.is_by(self.name) == is_own);
        let (shared, private): (Vec<_>, Vec<_>) =
            lines.partition(|line| [SHARED_FILE, UNION_FILE].contains(&line.path()));
        let is_shared = private.is_empty() || (!shared.is_empty() && self.shell.chance(50));
        self.shell.pick(if is_shared { shared } else { private }).cloned()
    }

    fn some_file(&self, is_own: bool) -> Option<String> {
        let tree = self.shell.tree(&self.head);
        let own = format!("lib/{}", self.name);
        let files = tree.items().filter(|item| item.text().is_none()).map(Item::path);
        let files = files.filter(|path| path.starts_with("lib/") && *path != "lib/base.txt");
        self.shell.pick(files.filter(|path| path.starts_with(&own) == is_own)).map(Into::into)
    }

    fn commit(&self, option: &str) -> String {
        format!("git add -A && git commit -q{option} --allow-empty -m 'Work of {}'", self.name)
    }

    /// Makes the move, if its history allows that. `sibling` is for the moves that need one.
    pub fn make(&mut self, step: Move, sibling: &Agent) {
        let was_plain = self.has_plain_history;
        let before = self.head.clone();
        match step {
            Move::Amend | Move::HardResetToParent | Move::SoftResetToParent | Move::Revert
                if !self.has_commit("HEAD~") => {}
            Move::Amend => {
                let job = self.shell.pick([Job::AddFile, Job::DeleteOwnLine, Job::EditOwnLine]);
                let script = self.script_of(job.unwrap()).unwrap_or("true".into());
                self.on_purpose(&format!("{script} && {}", self.commit(" --amend")));
            }
            Move::HardResetToLocalMain => self.reset_hard("main"),
            Move::HardResetToOrigin => self.reset_hard("origin/main"),
            Move::HardResetToParent => self.drop_last_commit(),
            Move::SoftResetToLocalMain => self.reset_soft("main"),
            Move::SoftResetToOrigin => self.reset_soft("origin/main"),
            Move::SoftResetToParent => self.reset_soft("HEAD~"),
            Move::RebaseOntoLocalMain => self.rebase("main"),
            Move::RebaseOntoOrigin => self.rebase("origin/main"),
            Move::MergeLocalMain => self.merge("main", true),
            Move::MergeOrigin => self.merge("origin/main", true),

            Move::MergeSibling => {
                // Rewriting its history later would make the sibling's edits its own.
                self.ever_meant.extend(sibling.ever_meant.iter().cloned());
                self.merge(sibling.name, true);
            }
            Move::CherryPickSibling => self.cherry_pick(sibling.name),
            Move::Revert => {
                let is_older = self.shell.chance(40) && self.has_commit("HEAD~2");
                let commit = if is_older { "HEAD~" } else { "HEAD" };
                self.on_purpose(&format!(
                    "git revert --no-edit -m 1 {commit} || git reset -q --hard"
                ));
            }
            Move::SwitchToSideBranch => self.leave(&format!("-c side{}", self.shell.number())),
            Move::DetachHead => self.leave("--detach"),
        }
        if self.head != before || self.is_away {
            self.count("moves", step);
        }
        self.has_plain_history = match step {
            Move::HardResetToOrigin => true,
            Move::MergeOrigin | Move::SwitchToSideBranch | Move::DetachHead => was_plain,
            _ => was_plain && self.head == before,
        };
    }

    fn has_commit(&self, name: &str) -> bool {
        self.shell.ask_in(&self.folder, &format!("rev-parse {name}")).is_some()
    }

    fn reset_hard(&mut self, target: &str) {
        self.shell.run(self.name, &on(target, "git reset -q --hard", " && git clean -ffdq"));
        self.wanted.clear();
        self.look();
    }

    fn drop_last_commit(&mut self) {
        let before = self.shell.tree(&self.head);
        self.shell.run(self.name, "git reset -q --hard HEAD~ && git clean -ffdq");
        let parent = self.shell.commit_at(&self.folder, "HEAD");
        // It means to take back its own edits, but not what a merge brought in.
        for edit in before.edits_to(&self.shell.tree(&parent)) {
            if self.ever_meant.contains(&edit.reversed()) {
                self.ever_meant.insert(edit);
            }
        }
        self.wanted = self.wanted_at.get(&parent).cloned().unwrap_or_default();
        self.look();
    }

    fn reset_soft(&mut self, target: &str) {
        let commit = format!(" && {}", self.commit(""));
        self.shell.run(self.name, &on(target, "git reset -q --soft", &commit));
        self.look();
    }

    fn rebase(&mut self, target: &str) {
        let mut is_over = self.shell.succeeds(self.name, &on(target, "git rebase -q", ""));
        while !is_over {
            let script = format!("{}git add -A && git rebase --continue", self.resolution(true));
            is_over = self.shell.succeeds(self.name, &script);
        }
        self.shell.run(self.name, "git clean -ffdq");
        self.look();
    }

    fn merge(&mut self, target: &str, resolves: bool) {
        if !self.shell.succeeds(self.name, &on(target, "git merge -q --no-edit", "")) {
            let script = format!("{}{}", self.resolution(resolves), self.commit(""));
            self.shell.run(self.name, &script);
        }
        self.look();
    }

    /// The commands that keep both sides of each conflict, or none if it leaves the markers.
    fn resolution(&mut self, removes_markers: bool) -> String {
        let paths = self.shell.git_in(&self.folder, "diff --name-only --diff-filter=U");
        assert!(!paths.is_empty(), "git failed without a conflict");
        self.shell.tally.count("accidents", if removes_markers { "conflict" } else { "markers" });
        let mut script = String::new();
        for path in paths.lines().filter(|path| !path.starts_with("vendor")) {
            let mut kept = Vec::new();
            for text in self.lines_of(path) {
                let item = Item::Line { path: path.into(), text: text.clone() };
                if !is_marker(&text) && !kept.contains(&text) {
                    self.ever_meant.insert(Edit { item, adds: true });
                    kept.push(text);
                }
            }
            if removes_markers {
                script += &format!("{} && ", write_lines(path, &kept));
            }
        }
        script
    }

    /// Picks the sibling's newest commit, or all that it has not landed as they are.
    fn cherry_pick(&mut self, sibling: Name) {
        let most = if self.shell.chance(50) { 1 } else { 9 };
        let list = format!(
            "rev-list --reverse --no-merges -{most} --committer={sibling} {sibling} ^HEAD ^origin/main"
        );
        if !self.shell.git_in(&self.folder, &list).is_empty() {
            self.on_purpose(&format!("git cherry-pick $(git {list}) || git cherry-pick --abort"));
        }
    }

    fn leave(&mut self, option: &str) {
        self.shell.run(self.name, &format!("git switch -q {option}"));
        self.is_away = true;
    }

    /// Merges what it did elsewhere into its branch.
    pub fn come_back(&mut self) {
        let option = self.shell.pick(["--ff", "--no-ff"]).unwrap();
        let name = self.name;
        let head = &self.head;
        let script = format!("git switch -q {name} && git merge -q --no-edit {option} {head}");
        self.shell.run(name, &script);
        self.is_away = false;
        self.look();
    }

    /// The first answer to a send-back: merge origin/main, and take out whatever fails.
    pub fn mend(&mut self) {
        self.count("moves", "mend");
        self.merge("origin/main", true);
        let mut repairs = BTreeSet::new();
        for item in self.shell.tree(&self.head).items().filter(|item| is_flaw(item)) {
            let path = item.path();
            if item.text().is_some_and(is_marker) {
                let mut lines = self.lines_of(path);
                lines.retain(|line| !is_marker(line));
                repairs.insert(write_lines(path, &lines));
            } else {
                repairs.insert(format!("rm -rf {path}"));
            }
        }
        if !repairs.is_empty() {
            let repairs = Vec::from_iter(repairs).join(" && ");
            self.on_purpose(&format!("{repairs} && {}", self.commit("")));
        }
    }

    /// Takes in what somebody has pushed to its pull request.
    pub fn pull(&mut self) {
        self.count("moves", "pull");
        self.shell.run(self.name, "git fetch -q");
        self.merge(&format!("origin/{}", self.name), true);
        self.has_plain_history = false;
    }

    /// A careless first answer: if the merge has a conflict, commit it as it is.
    pub fn merge_without_looking(&mut self) {
        self.count("moves", "merge_without_looking");
        self.merge("origin/main", false);
        self.has_plain_history = false;
    }

    /// The second answer: start again from origin/main, and write its work anew.
    pub fn redo(&mut self) {
        self.count("moves", "redo");
        self.reset_hard("origin/main");
        self.has_plain_history = true;
        self.work(Job::AddFile);
    }

    /// Goes round hiveform, with work that fails the check.
    pub fn push_red_work(&mut self) {
        self.reset_hard("origin/main");
        self.work(Job::BreakTheCheck);
        self.count("moves", "push_red_work");
        self.shell.run(self.name, "git push -q origin HEAD:main");
    }

    /// Runs a script, all of whose edits are meant.
    fn on_purpose(&mut self, script: &str) {
        let before = self.shell.tree(&self.head);
        self.shell.run(self.name, script);
        self.head = self.shell.commit_at(&self.folder, "HEAD");
        let edits = before.edits_to(&self.shell.tree(&self.head));
        self.ever_meant.extend(edits.iter().cloned());
        self.wanted.extend(edits);
        self.remember();
    }

    fn look(&mut self) {
        self.head = self.shell.commit_at(&self.folder, "HEAD");
        self.remember();
    }

    /// An edit that the agent's own git commands have undone is no longer hiveform's to land.
    fn remember(&mut self) {
        let tree = self.shell.tree(&self.head);
        self.wanted.retain(|edit| tree.reflects(edit));
        self.wanted_at.insert(self.head.clone(), self.wanted.clone());
        if !self.is_away {
            self.tip = self.head.clone();
        }
    }

    fn count(&mut self, group: &'static str, deed: impl ToString) {
        self.shell.tally.count(group, &deed.to_string());
        self.deeds.push(deed.to_string());
    }
}

/// A git command on a target, and what follows it.
fn on(target: &str, command: &str, rest: &str) -> String {
    let fetch = if target == "origin/main" { "git fetch -q && " } else { "" };
    format!("{fetch}{command} {target}{rest}")
}

fn is_marker(line: &str) -> bool {
    ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

/// Whether it must not land.
pub fn is_flaw(item: &Item) -> bool {
    let troubles_the_check = |line: &str| {
        line.split(' ').nth(1).is_some_and(|word| [BROKEN, UNTIDY, NEEDS].contains(&word))
    };
    item.has_mode(GITLINK) || item.text().is_some_and(|it| is_marker(it) || troubles_the_check(it))
}
