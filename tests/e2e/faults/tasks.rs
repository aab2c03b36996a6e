//! The tour of a task's changes. Each command is killed at its steps and run again, and git and the
//! files must then be as they are without a kill.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use super::tally::{STEPS, Tally};
use crate::rig::{Run, Terminal, read, write};
use crate::tasks::{APPLY, Shop, TIMER};

pub fn tour(tally: &Tally) {
    let tables = "[workspaces.a]\nprompt = 'One' # mine\n[workspaces.b]\nprompt = 'Two'";
    let shop = Shop::new(&format!("{TIMER}{tables}"));
    let mut tour = Tour { shop: &shop, tally, tried: BTreeSet::new() };
    let of_edits = |step: &str| step.starts_with("edit:");
    let of = |kinds: &'static [&str]| {
        move |step: &str| kinds.iter().any(|kind| step.ends_with(&format!(" in {kind}")))
    };

    tour.kill(&["amend", "a", "-p", "One, better"], of_edits);
    tour.kill(APPLY, of(&["RecordTasks", "Update"]));
    assert_eq!(shop.mail("a").len(), 1);

    shop.commit(&shop.worktree("a"), "committed", "kept");
    write(&shop.worktree("a").join("uncommitted"), "kept");
    tour.tried.clear();
    tour.kill(&["restart", "a"], of_edits);
    tour.kill(APPLY, of(&["Archive", "Create"]));
    assert_eq!(shop.kept("a", "uncommitted"), "kept");

    shop.land("b", "b");
    shop.hiveform(&["revert", "b"]).exits(0);
    tour.kill(APPLY, of(&["Land"]));
    assert_eq!(shop.files(), [""; 0]);

    tour.kill(&["clean", "--forget"], of(&["Forget"]));
    tour.kill(&["undo", "--confirm"], of(&["RestoreBranches"]));
    shop.git(&shop.repo, &["cat-file", "-e", "b:b"]);
}

struct Tour<'a> {
    shop: &'a Shop,
    tally: &'a Tally,
    tried: BTreeSet<String>,
}

impl Tour<'_> {
    fn kill(&mut self, words: &[&str], wanted: impl Fn(&str) -> bool) {
        let [before, after, aside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let log = aside.path().join("steps");
        self.copy(&self.shop.root, before.path());
        self.run(words, "HIVEFORM_STEP_LOG", log.to_str().unwrap()).exits(0);
        let expected = self.evidence();
        self.copy(&self.shop.root, after.path());
        let steps = read(&log);
        let steps = Vec::from_iter(steps.lines().filter(|it| wanted(it)));
        assert!(!steps.is_empty(), "the tour has gone astray at {words:?}");
        for step in steps {
            if self.tried.insert(step.into()) {
                self.put_back(before.path());
                assert_eq!(self.run(words, "HIVEFORM_CRASH_AT", step).code, None, "{step}");
                self.tally.count(STEPS, step);
                let again = self.run(words, "HIVEFORM_CRASH_AT", "");
                assert_eq!(self.evidence(), expected, "after a kill at {step}\n{again}");
            }
        }
        self.put_back(after.path());
    }

    /// At a terminal, where a person answers yes.
    fn run(&self, words: &[&str], variable: &str, value: &str) -> Run {
        let mut terminal = Terminal::new();
        let device = terminal.device();
        writeln!(terminal.console, "yes").unwrap();
        self.shop.run(self.shop.hiveform_command(words).env(variable, value).stdin(device))
    }

    fn evidence(&self) -> String {
        let script = "cat hiveform.toml; git -C ../origin.git log --format='%T %s' main
            git branch --format='%(refname:short) %(tree)' | sed 's/-[0-9a-f]* / /'; ls ../shop.worktrees/*";
        let attempts = "SELECT group_concat(json_array_length(task, '$.attempts')) FROM ledger";
        let db = rusqlite::Connection::open(self.shop.home_file("state.db")).unwrap();
        let attempts: String = db.query_row(attempts, [], |row| row.get(0)).unwrap();
        let files = self.shop.script(&self.shop.repo, script);
        format!("{files}\n{attempts}\n{:?}\n{:?}", self.shop.mail("a"), self.shop.outline())
    }

    fn put_back(&self, saved: &Path) {
        fs::remove_dir_all(&self.shop.root).unwrap();
        self.copy(saved, &self.shop.root);
    }

    fn copy(&self, from: &Path, to: &Path) {
        self.shop.run(self.shop.command("cp", from).args(["-a", "."]).arg(to)).exits(0);
    }
}
