//! The small commands.

use std::io::Write;

use super::morning;
use crate::rig::{Crew, Rig, Run, Terminal, read, wait_until, write};

#[test]
fn a_branch_names_a_workspace_everywhere() {
    let crew = morning();
    crew.hiveform(&["diff", "feat/api"]).exits(0).says("+show");
    crew.hiveform(&["diff", "feat/schema", "--", "--stat"]).exits(0).says("schema.sql | 1 +");
    crew.hiveform(&["diff", "feat/ui"]).says("uncommitted work");
    crew.hiveform(&["logs", "feat/api"]).says("working on feat/api");
    crew.hiveform(&["logs", "fix/login"]).says("login.rs:broken");
    crew.hiveform(&["attach", "fix/login"]).exits(1).says("has no terminal");
    assert_eq!(
        crew.hiveform(&["path", "feat/ui"]).stdout.trim_end(),
        crew.worktree("feat/ui").to_str().unwrap()
    );
    for verb in [
        "send --message Hi --to",
        "gate --set seen",
        "inbox count",
        "archive-request",
        "archive-ignore",
        "explain",
    ] {
        let words = |name| [Vec::from_iter(verb.split(' ')), vec![name]].concat();
        crew.hiveform(&words("feat/ui")).exits(0);
        crew.hiveform(&words("feat/iu")).says("feat/ui`?");
    }
    for typed in ["feat/ap", "api"] {
        crew.hiveform(&["logs", typed]).exits(1).says("did you mean `feat/api`?");
    }
    let mail =
        crew.hiveform(&["inbox", "read-primary", "--format", "text"]).says("reports done").stdout;
    assert!(!mail.contains("ANTIHALL") && !mail.contains("unknown"), "{mail}");
}

#[test]
fn exec_labels_each_line_and_names_the_failures() {
    let rig = Rig::new();
    rig.manifest("workspaces = { a = {}, bb = {} }");
    rig.apply();
    // Each waits for the other, so they must run at once.
    let script = "touch ~/$HIVEFORM_NAME; until [ -e ~/a -a -e ~/bb ]; do sleep 0.01; done; basename $PWD; [ $HIVEFORM_NAME = a ]";
    rig.hiveform(&["exec", "--all", "--", "sh", "-c", script])
        .exits(1)
        .says("a  | a\n")
        .says("bb | bb\n")
        .says("failed in bb (exit status: 1)");
    assert_eq!(rig.hiveform(&["exec", "a", "--", "echo", "$HOME"]).exits(0).stdout, "a | $HOME\n");
}

pub fn answering(rig: &Rig, answer: &str, args: &[&str]) -> Run {
    let mut terminal = Terminal::new();
    let device = terminal.device();
    writeln!(terminal.console, "{answer}").unwrap();
    rig.run(rig.hiveform_command(args).stdin(device))
}

#[test]
fn clean_asks_and_takes_only_what_is_merged_and_archived() {
    let rig = Rig::new();
    let rules =
        "project.disposable = ['build']\ngates = { land = 'squash', required = ['done'] }\n";
    rig.manifest(&format!("{rules}workspaces = {{ a = {{}}, open = {{}}, unmerged = {{}} }}"));
    rig.apply();
    for branch in ["a", "open", "unmerged"] {
        rig.commit(&rig.worktree(branch), branch, "work");
        write(&rig.worktree(branch).join("build/big"), "cache");
    }
    ["a", "open"].iter().for_each(|it| _ = rig.hiveform_in(&rig.worktree(it), &["done"]));
    rig.apply();
    ["a", "unmerged"].iter().for_each(|it| _ = rig.hiveform(&["archive", it]).exits(0));
    let left =
        |file: &str| ["a", "open", "unmerged"].map(|it| rig.worktree(it).join(file).exists());

    rig.hiveform(&["clean"]).exits(2).says("Nothing was deleted");
    answering(&rig, "", &["clean"]).exits(2);
    let mut by_agent = rig.hiveform_command(&["clean"]);
    rig.run_at_terminal(by_agent.env("HIVEFORM_AUTOMATION", "1")).exits(2);
    let mut terminal = Terminal::new();
    writeln!(terminal.console, "y").unwrap();
    let mut killed = rig.hiveform_command(&["clean", "--caches"]);
    killed.env("HIVEFORM_CRASH_AT", "apply:journalled").stdin(terminal.device());
    assert_eq!((rig.run(&mut killed).code, left("build")), (None, [true; 3]));
    answering(&rig, "y", &["clean", "--caches"]).exits(0);
    assert_eq!((left("build"), left(".git")), ([false, true, true], [true; 3]));

    answering(&rig, "yes", &["clean"]).exits(0);
    assert_eq!(left(".git"), [false, true, true]);
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(read(&rig.worktree("a").join("a")), "work");
}

#[test]
fn init_three_adds_and_one_apply_give_three_working_agents() {
    let crew = Crew(Rig::new());
    crew.commit(&crew.repo, "package.json", r#"{"scripts": {"test": "node --test"}}"#);
    crew.commit(&crew.repo, "package-lock.json", "{}");
    crew.git(&crew.repo, &["push", "-q"]);
    write(&crew.repo.join(".env"), "KEY=1");
    write(&crew.home.join(".claude.json"), &serde_json::json!({"projects": {crew.repo.to_str().unwrap(): {"hasTrustDialogAccepted": true}}}).to_string());
    crew.program("npm", "echo $* >> ~/npm");
    crew.program("claude", "echo \"$HIVEFORM_BRANCH $(cat .env)\" >> ~/agents; sleep 600");

    crew.hiveform(&["init"])
        .exits(0)
        .says(r#"checks.tests_passed = ["npm", "test"]"#)
        .says(r#"launch = "tmux""#);
    for branch in ["a", "b", "c"] {
        crew.hiveform(&["add", branch, "-p", "- Say \"hi\"\nthen stop"])
            .exits(0)
            .says(&format!("+ agent.{branch}"));
    }
    let manifest = read(&crew.repo.join("hiveform.toml"));
    crew.hiveform(&["add", "a"]).exits(1).says("declared already");
    crew.hiveform(&["add", "d", "--after", "nobody"]).exits(1).says("not a declared workspace");
    assert_eq!(read(&crew.repo.join("hiveform.toml")), manifest);
    assert!(crew.hiveform(&["plan"]).stdout.starts_with("+ workspace.a"));
    crew.apply();

    wait_until("all three run", || crew.noted("agents").len() == 3);
    assert!(crew.noted("agents").contains(&"c KEY=1".into()) && crew.noted("npm") == ["ci"; 3]);
}

#[test]
fn validate_in_a_worktree_says_which_file_it_checked() {
    let rig = Rig::new();
    rig.manifest("workspaces.a = {}");
    rig.apply();
    write(&rig.worktree("a").join("hiveform.toml"), "nonsense");
    rig.hiveform_in(&rig.worktree("a"), &["validate"])
        .exits(0)
        .says("shop/hiveform.toml is valid")
        .says("validate --manifest");
}

#[test]
fn add_refuses_a_name_that_git_would_take_for_another_branch() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    let refuse = |name| {
        rig.hiveform(&["add", name, "--after", "a"]).exits(1).says("cannot be a workspace");
    };
    ["main", "origin/main", "origin", "refs/heads/b", "main/b"].into_iter().for_each(refuse);
    rig.git(&rig.repo, &["switch", "-qc", "mine"]);
    ["main", "mine"].into_iter().for_each(refuse);
    assert_eq!(read(&rig.repo.join("hiveform.toml")), "version = 1\n[workspaces.a]");

    rig.hiveform(&["spawn", "origin/main"]).exits(2).says("as another branch");
    rig.hiveform(&["add", "original/b"]).exits(0);
}

#[test]
fn exec_runs_once_in_a_workspace_that_is_named_twice() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.hiveform(&["exec", "a", "a", &rig.id("a"), "--", "sh", "-c", "echo ran >> ~/runs"])
        .exits(0);
    assert_eq!(rig.noted("runs"), ["ran"]);
}

#[test]
fn init_proposes_an_install_and_a_check_for_python_or_says_that_it_found_none() {
    let package = ("pyproject.toml", "[project]\nname = 'shop'\noptional-dependencies.test = []");
    let tests = ("tests/test_shop.py", "");
    for (files, install, check) in [
        (
            &[package, tests, ("tox.ini", "[testenv]")][..],
            "-e '.[test]' tox",
            r#"tox", "-e", "py"]"#,
        ),
        (&[("requirements.txt", ""), tests], "-r requirements.txt pytest", r#""-m", "pytest"]"#),
        (&[("setup.py", "")], "-e .", "It found no tests"),
    ] {
        let rig = Rig::new();
        files.iter().for_each(|(name, text)| write(&rig.repo.join(name), text));
        rig.hiveform(&["init"]).exits(0).says(&format!("pip install {install}")).says(check);
    }
}
