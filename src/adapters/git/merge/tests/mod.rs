//! Verdicts on real repositories.

mod content;
mod differential;
mod random;
mod repositories;
mod started;
mod withdrawn;

use std::fs;
use std::path::{Path, PathBuf};

use reconcilers::facts::{Fact, MergeQuestion, Proof, ProofKind, Verdict};
use reconcilers::names::CommitId;
use tempfile::TempDir;

use crate::adapters::git::scratch;
use crate::sys::process::Process;

/// What the scripts below may use, besides git.
const HELPERS: &str = r#"
save() { git add -A; git commit -q --allow-empty -m "${1:-work}"; }
edit() { sed "$2s/.*/$3/" "$1" > .git/edited; cat .git/edited > "$1"; }
change() { edit "$@"; save "$*"; }
add() { echo "text of $1" > "$1"; save "add $1"; }
on() { git checkout -q "$@"; }
squash() { on main; git merge -q --squash "${1:-topic}"; save squash; }
merge() { git merge -q --no-ff --no-edit "$@"; }
revert() { git revert --no-edit "$@"; }
remote() { git clone -q --bare . .git/remote; git remote add origin .git/remote; git push -qu origin topic; }
colleague() {
    git clone -q -b topic .git/remote .git/theirs; (cd .git/theirs; "$@"; git push -q)
    rm -rf .git/theirs; git fetch -q
}
"#;

/// `main` with the files `a` and `b` of twenty lines, and `topic` checked out at the same commit.
const START: &str = "
git init -q --template= -b main $INIT
for n in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
    echo \"line $n of a\" >> a; echo \"b has $n\" >> b
done
save start; git tag start; on -b topic
";

struct Lab(TempDir);

impl Lab {
    fn new(script: &str) -> Self {
        Self::with_init("", script)
    }

    fn with_init(options: &str, script: &str) -> Self {
        let lab = Self::empty();
        lab.run(&format!("INIT='{options}'\n{START}{script}"));
        lab
    }

    fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn shell(&self, script: &str) -> Process {
        scratch::shell(self.0.path(), &format!("{HELPERS}{script}"))
    }

    fn run(&self, script: &str) -> String {
        self.shell(script).text().unwrap()
    }

    fn path(&self, inner: &str) -> PathBuf {
        self.0.path().join(inner)
    }

    fn id(&self, revision: &str) -> CommitId {
        self.run(&format!("git rev-parse '{revision}'")).trim().parse().unwrap()
    }

    /// About `branch` and `main`, with no ledger.
    fn question(&self, branch: &str) -> MergeQuestion {
        let tracking = format!("git rev-parse -q --verify refs/remotes/origin/{branch} || true");
        let remote_tip = self.run(&tracking).trim().parse().ok();
        MergeQuestion { remote_tip, ..question(branch, self.id(branch), self.id("main")) }
    }

    fn ask(&self, question: MergeQuestion) -> Fact<Verdict> {
        self.ask_in(".git", question)
    }

    fn ask_in(&self, common_dir: &str, question: MergeQuestion) -> Fact<Verdict> {
        judge(&self.path(common_dir), &[question]).remove(0)
    }

    /// The verdict must be the same with a ledger, and with `done` stamped at the tip.
    #[track_caller]
    fn assert_with_any_records(&self, expected: Expect) {
        let question = self.question("topic");
        let expected = self.verdict(expected);
        let fork = Some(self.id("start"));
        let done_at = Some(question.tip.clone());
        assert_eq!(self.ask(question.clone()), expected);
        assert_eq!(self.ask(MergeQuestion { fork, done_at, ..question }), expected);
    }

    fn proof(&self, kind: ProofKind) -> Proof {
        Proof { kind, commit: self.id("proof") }
    }

    fn verdict(&self, expected: Expect) -> Fact<Verdict> {
        Ok(match expected {
            Expect::NotStarted => Verdict::NotStarted,
            Expect::NotMerged => Verdict::NotMerged,
            Expect::Merged(kind) => Verdict::Merged(self.proof(kind)),
            Expect::Reverted(kind) => {
                Verdict::Reverted { merged: self.proof(kind), by: self.id("undo") }
            }
        })
    }

    /// Every file under `inner`, with its bytes.
    fn snapshot(&self, inner: &str) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let entries = walkdir::WalkDir::new(self.path(inner)).sort_by_file_name();
        let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }
}

/// Asks twice, so that every case also holds a known verdict to the one that was found.
fn judge(common_dir: &Path, questions: &[MergeQuestion]) -> Vec<Fact<Verdict>> {
    let known = super::KnownVerdicts::default();
    let found = super::judge(common_dir, questions, &known);
    assert_eq!(super::judge(common_dir, questions, &known), found);
    // Only the queue tells these two apart.
    let unmerged = |it| if it == Ok(Verdict::Withdrawn) { Ok(Verdict::NotMerged) } else { it };
    found.into_iter().map(unmerged).collect()
}

fn question(branch: &str, tip: CommitId, source: CommitId) -> MergeQuestion {
    MergeQuestion {
        branch: branch.parse().unwrap(),
        tip,
        worktree: None,
        remote: "origin".parse().ok(),
        remote_tip: None,
        source_branch: "main".parse().unwrap(),
        source,
        local_source: None,
        fork: None,
        own_work: None,
        done_at: None,
        has_workspace: true,
    }
}

/// A script tags the proving commit `proof`, and the reverting one `undo`.
#[derive(Clone, Copy)]
enum Expect {
    NotStarted,
    NotMerged,
    Merged(ProofKind),
    Reverted(ProofKind),
}

/// One test per row: the verdict on `topic` after a script.
macro_rules! verdicts {
    ($($name:ident: $script:expr => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            let lab = super::Lab::new($script);
            assert_eq!(lab.ask(lab.question("topic")), lab.verdict($expected));
        }
    )*};
}
use verdicts;

/// Like `verdicts`, for a script that keeps the reflog and forks `topic` at `start`.
macro_rules! firm_verdicts {
    ($($name:ident: $script:expr => $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            super::Lab::new($script).assert_with_any_records($expected);
        }
    )*};
}
use firm_verdicts;
