//! The tutorial's own blocks, run in order as a reader would run them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::manual::{Page, is_shown, steps};
use crate::rig::{Crew, Rig, Run, read, wait_until, write};

pub const PAGE: &str = "docs/getting-started/tutorial.md";

/// A shell in an empty home, which keeps its folder from one block to the next.
struct Reader {
    crew: Crew,
    home: PathBuf,
    folder: PathBuf,
}

impl Reader {
    fn new() -> Self {
        let crew = Crew(Rig::new());
        let home = crew.root.join("reader");
        fs::create_dir(&home).unwrap();
        // The tutorial must work where none of these does.
        for program in ["tmux", "systemctl", "launchctl", "crontab"] {
            crew.program(program, "exit 1");
        }
        Self { crew, folder: home.clone(), home }
    }

    #[track_caller]
    fn enter(&mut self, script: &str) -> Run {
        let note = self.crew.root.join("folder");
        let mut shell = self.crew.command("sh", &self.folder);
        shell
            .env("HOME", &self.home)
            .env_remove("GIT_AUTHOR_DATE")
            .env_remove("GIT_COMMITTER_DATE");
        shell.args(["-ec", &format!("{script}\npwd > \"$0\"")]).arg(&note);
        let run = self.crew.run(&mut shell).exits(0);
        self.folder = read(&note).trim_end().into();
        run
    }
}

#[test]
fn five_tasks_land_after_a_failed_check_a_conflict_and_a_cheat() {
    let mut reader = Reader::new();
    let mut printed = String::new();
    for (language, text) in Page::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(PAGE)).blocks {
        match &*language {
            "sh" => _ = reader.enter(&text),
            "toml" => write(&reader.folder.join("hiveform.toml"), &text),
            "console" => {
                for (line, shown) in steps(&text) {
                    // The page tells the reader to give the first agent a moment.
                    if line == "hiveform status" {
                        wait_until(shown, || is_shown(&reader.enter(line), shown));
                    }
                    let code = if shown.contains("without you") { 2 } else { 0 };
                    let run =
                        reader.enter(&format!("code=0; {line} || code=$?; [ $code = {code} ]"));
                    assert!(is_shown(&run, shown), "{line}\n{run}");
                    printed.extend([run.stdout, run.stderr]);
                }
            }
            other => panic!("nothing runs a `{other}` block"),
        }
    }

    let landings = printed.lines().filter_map(|line| {
        let (workspace, result) = line.split_once(":land: ")?;
        Some(format!("{workspace} {}", Vec::from_iter(result.split(' ').take(3)).join(" ")))
    });
    assert_eq!(
        Vec::from_iter(landings.filter(|it| !it.contains(" skipped: "))),
        [
            "workspace.apples failed: the check",
            "workspace.apples done: landed on",
            "workspace.pears failed: it conflicts",
            "workspace.pears done: landed on",
            "workspace.poster done: landed on",
            "workspace.plums done: landed on",
            "workspace.sign done: landed on",
        ]
    );
    reader.enter("hiveform logs apples").says("your work did not land: the check `tests_passed`");
    reader.enter("hiveform status").says("5 landed. Nothing needs you.");
    reader
        .enter("for commit in $(git rev-list main); do git checkout -q $commit; sh check.sh; done");
}
