//! The merge queue, through the binary.

mod blame;
mod clean_checks;
mod crashes;
mod guards;
mod leftovers;
mod methods;
mod pull_requests;
mod random;
mod remote;
mod review;
mod rules;
mod shown;
mod stacks;
mod supervised;
mod taken_back;

use std::ops::Deref;
use std::path::PathBuf;

use crate::rig::{Rig, Run};

const APPLY: &[&str] = &["apply", "--confirm"];

/// Fails on a file named `red`, and on `x` beside `y`. It notes each tree that it sees.
const CHECK: &str = r#"
git rev-parse 'HEAD^{tree}' >> ~/checked
[ ! -e ~/meanwhile ] || { mv ~/meanwhile ~/now; sh ~/now; }
[ ! -e red ] || { echo 'red is here'; exit 1; }
[ ! -e x ] || [ ! -e y ] || { echo 'x and y clash'; exit 1; }
"#;

/// A project with open workspaces, whose gates are `done` and the check.
struct Swarm {
    rig: Rig,
    rules: String,
}

impl Deref for Swarm {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Swarm {
    fn new(land: &str, more: &str, branches: &[&str]) -> Self {
        Self::on(Rig::new(), land, more, branches)
    }

    fn on(rig: Rig, land: &str, more: &str, branches: &[&str]) -> Self {
        rig.program("check", CHECK);
        let rules = format!(
            "gates.land = {land}\ngates.required = ['done', 'tests']\ngates.checks.tests = ['check']\n{more}\n"
        );
        let swarm = Self { rig, rules };
        swarm.declare(
            &branches.iter().map(|it| format!("workspaces.{it} = {{}}\n")).collect::<String>(),
        );
        swarm.apply();
        swarm
    }

    fn declare(&self, workspaces: &str) {
        self.manifest(&format!("{}{workspaces}", self.rules));
    }

    /// Commits a file that holds the branch's name, and reports that as done.
    fn finish(&self, branch: &str, file: &str) -> String {
        let head = self.commit(&self.worktree(branch), file, branch);
        self.done(branch);
        head
    }

    fn done(&self, branch: &str) {
        self.hiveform_in(&self.worktree(branch), &["done"]).exits(0);
    }

    fn confirm(&self) -> Run {
        self.hiveform(APPLY)
    }

    fn origin(&self) -> PathBuf {
        self.root.join("origin.git")
    }

    /// The files that the remote's base has gained.
    fn landed(&self) -> Vec<String> {
        let files = self.git(&self.origin(), &["ls-tree", "--name-only", "main"]);
        files
            .lines()
            .filter(|it| ![".gitignore", "README.md"].contains(it))
            .map(Into::into)
            .collect()
    }

    fn log(&self, format: &str) -> Vec<String> {
        let log = self.git(
            &self.origin(),
            &["log", "--first-parent", "--reverse", &format!("--format={format}"), "main"],
        );
        log.lines().skip(1).map(Into::into).collect()
    }

    /// A script by which somebody else changes the remote's base.
    fn outside_push(&self, change: &str) -> String {
        let origin = self.origin();
        format!(
            "cd $(mktemp -d ~/other.XXXX); git clone -q {} .; {change}; git add -A; git commit -qm Outside; git push -q",
            origin.display()
        )
    }

    fn push_outside(&self, change: &str) {
        self.script(&self.root, &self.outside_push(change));
    }

    /// Has `script` run once, during the next check.
    fn meanwhile(&self, script: &str) {
        crate::rig::write(&self.home.join("meanwhile"), script);
    }

    fn mail(&self, branch: &str) -> Vec<String> {
        self.mesh().bodies(&self.id(branch))
    }

    /// The plan without what only waits for the archive.
    fn trouble(&self) -> Vec<String> {
        self.outline().into_iter().filter(|it| !it.ends_with("not_idle")).collect()
    }

    /// Runs a script in a workspace, commits what it leaves, and reports that as done.
    fn work(&self, branch: &str, script: &str) {
        let commit = "git add -A; git diff --cached --quiet || git commit -qm Work; hiveform done";
        self.script(&self.worktree(branch), &format!("{script}\n{commit}"));
    }

    fn diff(&self, branch: &str) -> String {
        self.hiveform(&["diff", branch]).exits(0).stdout
    }

    /// Promise 16: the remote's base changes by exactly what `diff` printed.
    #[track_caller]
    fn lands_as_shown(&self, branch: &str) {
        let shown = self.diff(branch);
        let before = self.git(&self.origin(), &["rev-parse", "main"]);
        self.confirm().says("landed on main");
        assert_eq!(self.git(&self.origin(), &["diff", &before, "main"]), shown.trim_end());
    }

    /// The remote's base stays where it is, and the agent's last mail has these words.
    #[track_caller]
    fn is_sent_back(&self, branch: &str, words: &str) -> String {
        let before = self.git(&self.origin(), &["rev-parse", "main"]);
        let run = self.confirm();
        assert_eq!(self.git(&self.origin(), &["rev-parse", "main"]), before, "{run}");
        let mail = self.mail(branch).pop().unwrap_or_default();
        assert!(mail.contains(words), "{mail}\n{run}");
        mail
    }

    fn file(&self, name: &str) -> String {
        self.git(&self.origin(), &["show", &format!("main:{name}")])
    }

    /// Promise 12, for every tip that hiveform has pushed.
    fn assert_base_was_green(&self) {
        let pushes = self.git(&self.repo, &["reflog", "--format=%T %gs", "origin/main"]);
        let checked = self.noted("checked");
        let mut trees =
            Vec::from_iter(pushes.lines().filter_map(|line| line.strip_suffix(" update by push")));
        trees.pop();
        assert!(trees.iter().all(|tree| checked.iter().any(|it| it == tree)), "{pushes}");
        let landed = self.landed();
        let has = |file: &str| landed.iter().any(|it| it == file);
        assert!(!(has("red") || has("x") && has("y")), "{landed:?}");
    }
}
