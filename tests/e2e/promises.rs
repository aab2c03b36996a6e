//! The promises that hold for every command.

use std::fs;

use rustix::process::Signal;

use crate::rig::{Rig, read, wait_until, wait_until_ended, write};

const APPLY: &[&str] = &["apply", "--confirm"];
const LOOKS: &[&[&str]] = &[
    &["plan"],
    &["plan", "--json"],
    &["validate"],
    &["explain", "a"],
    &["graph"],
    &["history"],
    &["report"],
    &["status", "--brief"],
    &["roster"],
    &["drift"],
    &["doctor"],
];

#[test]
fn looking_writes_nothing() {
    let rig = Rig::new();
    let run = |args: &&[&str]| _ = rig.hiveform(args).exits(if args[0] == "drift" { 2 } else { 0 });
    let look = || rig.assert_writes_nothing(|| LOOKS.iter().for_each(run));
    let manifest = "gates.required = ['merged']\narchive.idle = '0'\nsetup.include = ['.env']\n";
    write(&rig.repo.join(".env"), "");
    rig.manifest(&format!("{manifest}workspaces = {{ a = {{}}, b = {{}} }}"));
    look();

    // A squash to prove, an index that git would like to refresh, and a monitor that it would ask.
    rig.apply();
    let worktree = rig.worktree("a");
    rig.commit(&worktree, "a.txt", "a\n");
    rig.commit(&rig.repo, "other.txt", "other\n");
    rig.commit(&rig.repo, "a.txt", "a\n");
    rig.git(&rig.repo, &["push", "-q"]);
    fs::remove_file(worktree.join("a.txt")).unwrap();
    write(&worktree.join("a.txt"), "a\n");
    rig.program("monitor", "echo asked >> \"$HOME/monitor\"");
    rig.git(&rig.repo, &["config", "core.fsmonitor", "monitor"]);
    rig.manifest(&format!("{manifest}workspaces = {{ a = {{}}, b.state = 'absent', c = {{}} }}"));
    look();
    assert_eq!(
        rig.outline(),
        ["workspace.a:archive", "workspace.b:archive", "workspace.b:delete", "workspace.c:create"]
    );
}

#[test]
fn nothing_changes_without_approval() {
    let rig = Rig::new();
    rig.manifest("setup.run = 'touch \"$HOME/ran\"'\n[workspaces.a]");
    rig.hiveform(&["plan", "--out", "plan.json"]).exits(0);
    rig.assert_writes_nothing(|| {
        rig.hiveform(&["apply"]).exits(2).says("hiveform apply --confirm");
        rig.hiveform(&["apply", "--json"]).exits(2).json();
        rig.hiveform(&["apply", "plan.json"]).exits(2).says("hiveform apply plan.json --confirm");
        for (name, value) in [
            ("HIVEFORM_AUTOMATION", "1"),
            ("ANTIHALL_DEVSWARM_AUTOMATION", "1"),
            ("ANTIHALL_CALLER", "supervisor"),
        ] {
            for args in [APPLY, &["apply", "plan.json", "--confirm"], &["undo", "--confirm"]] {
                rig.run(rig.hiveform_command(args).env(name, value)).exits(1).says(name);
            }
        }
    });

    rig.run(rig.hiveform_command(APPLY).env("ANTIHALL_CALLER", "interactive")).exits(0);
    rig.manifest("workspaces.a.state = 'absent'");
    rig.hiveform(APPLY).exits(2).says("2 done, 1 unapproved").says("plan --out plan.json");
    assert!(rig.worktree("a").join("README.md").exists());
}

#[test]
fn unknown_is_never_absent() {
    for (file, outline) in [
        ("devswarm.db", &["policy:update", "store unknown unreadable"][..]),
        ("state.db", &["ledger unknown unreadable", "policy unknown unreadable"]),
    ] {
        let rig = Rig::new();
        rig.manifest("[workspaces.a]");
        rig.apply();
        rig.manifest("gates.required = ['done']\nworkspaces = { a.state = 'archived', b = {} }");
        let path = rig.home_file(file);
        let damage = "not what it was ".repeat(100);
        write(&path, &damage);
        let _ = fs::remove_file(path.with_extension("db-wal"));

        assert_eq!(rig.outline(), outline);
        rig.hiveform(&["plan", "--detailed-exitcode"]).exits(2).says(file);
        assert_ne!(rig.hiveform(APPLY).code, Some(0));
        assert_eq!((read(&path), rig.worktree("b").exists()), (damage, false));
    }
}

#[test]
fn omission_destroys_nothing() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "secret");
    rig.manifest("setup.include = ['.env']\nworkspaces = { a.protect = true, b.state = 'active' }");
    rig.apply();
    rig.commit(&rig.worktree("a"), "a.txt", "a\n");
    rig.git(&rig.repo, &["push", "-q", "origin", "a:main"]);

    rig.manifest("");
    assert_eq!(
        rig.outline(),
        ["policy:update", "workspace.a unmanaged undeclared", "workspace.b unmanaged undeclared"]
    );
    rig.manifest(
        "project.unmanaged = 'until_done'\ngates.required = ['merged']\narchive.idle = '0'",
    );
    rig.apply();

    rig.hiveform(&["explain", "a"]).says("open").says("the recorded policy protects it");
    assert_eq!(read(&rig.worktree("b").join(".env")), "secret");
}

fn rig_with_setup(run: &str) -> Rig {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "secret");
    rig.program("prepare", run);
    rig.program("claude", "echo \"$1\" >> \"$HOME/launched\"");
    rig.manifest(
        "workspaces.a = { title = 'A', prompt = 'Go' }
         setup = { include = ['.env'], ports = ['WEB'], run = 'prepare', launch = ['hiveform', 'start', 'a'] }",
    );
    rig
}

#[track_caller]
fn assert_whole(rig: &Rig) {
    assert_eq!(rig.git(&rig.worktree("a"), &["status", "--porcelain", "--ignored"]), "!! .env");
    assert_eq!(rig.noted("launched"), ["Go"]);
    // The stand-in agent exits at once.
    assert_eq!(rig.outline(), ["workspace.a unhealthy agent_exited"]);
}

#[test]
fn it_converges_after_a_crash_at_any_step_of_a_create() {
    for (point, runs) in [
        ("apply:journalled", 1),
        ("create:recorded", 1),
        ("create:registered", 1),
        ("create:added", 1),
        ("create:checked-out", 1),
        ("create:set-up", 1),
        ("create:ran", 2),
        ("create:launching", 1),
        ("create:launched", 1),
    ] {
        let rig = rig_with_setup("echo $WEB >> \"$HOME/ran\"");
        rig.crash_at(point, APPLY);
        rig.hiveform(&["history"]).says("did not finish");
        if point == "create:added" {
            rig.hiveform(&["start", "a"]).exits(1).says("is not checked out yet");
        }

        rig.apply();

        // Whether the launch began cannot be known, so it is left to a person.
        if point == "create:launching" {
            assert_eq!(rig.outline(), ["workspace.a unhealthy launch_in_doubt"]);
            rig.hiveform(&["start", "a"]).exits(0);
        }
        assert_eq!(rig.noted("ran"), vec![rig.noted("ran").remove(0); runs], "{point}");
        assert_whole(&rig);
    }
}

#[test]
fn it_converges_after_a_crash_inside_git() {
    for (step, debris) in [
        // The branch is made, but not its worktree.
        ("worktree add", "\"$GIT\" branch a"),
        // Some files are written, and the index is locked.
        ("reset", "echo half > README.md; touch \"$(\"$GIT\" rev-parse --git-dir)/index.lock\""),
    ] {
        let rig = rig_with_setup("");
        rig.intercept_git(&format!(
            // git's parent is its keeper, whose parent is the apply.
            "case \"$*\" in '{step} '*) if mkdir \"$HOME/once\"; then {debris}
             kill -9 $(ps -o ppid= -p $PPID) $PPID; exit 1; fi; esac"
        ));
        assert_eq!(rig.hiveform(APPLY).code, None);
        rig.apply();
        assert_whole(&rig);
    }
}

#[test]
fn it_converges_after_ctrl_c() {
    let rig =
        rig_with_setup("[ -e \"$HOME/pid\" ] && exit; sleep 600 & echo $! > \"$HOME/pid\"; wait");
    let apply = rig.spawn(&mut rig.hiveform_command(APPLY));
    wait_until("setup runs", || !rig.noted("pid").is_empty());

    apply.signal(Signal::INT);

    apply.wait().exits(1).says("interrupted").says("hiveform apply --confirm");
    wait_until_ended(&rig.home.join("pid"));
    rig.apply();
    assert_whole(&rig);
}

#[test]
fn it_converges_without_two_setups_at_once_when_one_outlives_a_crash() {
    let rig = rig_with_setup(
        "echo in >> \"$HOME/ran\"; until [ -e \"$HOME/go\" ] || [ ! -d \"$HOME\" ]; do sleep 0.02; done; echo out >> \"$HOME/ran\"",
    );
    let first = rig.spawn(&mut rig.hiveform_command(APPLY));
    wait_until("setup runs", || !rig.noted("ran").is_empty());
    drop(first);

    let mut second = rig.spawn(&mut rig.hiveform_command(APPLY));
    assert!(second.first_remark().contains("Waiting for a command"));
    write(&rig.home.join("go"), "");
    second.wait().exits(0);

    assert_eq!(rig.noted("ran"), ["in", "out", "in", "out"]);
    assert_whole(&rig);
}

#[test]
fn success_is_verified() {
    let rig = Rig::new();
    rig.program("prepare", "[ $HIVEFORM_BRANCH = kept ] || git worktree remove .");
    rig.manifest("setup.run = 'prepare'\nworkspaces = { kept = {}, lost = {} }");

    let run = rig.hiveform(&["apply", "--confirm", "--json"]).exits(1);

    let results = run.json()["results"].as_array().unwrap().clone();
    let statuses: Vec<_> =
        results.iter().map(|result| result["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["done", "done", "partial"]);
    rig.hiveform(&["history", "1"]).says("it ran, but the workspace is missing");
}

#[test]
fn text_stays_text() {
    let rig = Rig::without_remote("a $(touch pwned) 'b'", &[]);
    let branch = "x/$(touch${IFS}pwned);'\"`id`&<b>%s\u{9b}";
    let title = r#""\u001b]0;x\u0007\u001b[2J\r\u202e'); DROP TABLE registry; --\"]""#;
    rig.program("note", "printf '%s\\n' \"$@\" \"$HIVEFORM_BRANCH\" >> \"$HOME/words\"");
    rig.manifest(&format!(
        "setup = {{ run = 'note \"$HIVEFORM_PRIMARY\"', launch = ['note', '{{branch}}'] }}
         workspaces.{} = {{ title = {title}, prompt = {title} }}",
        serde_json::json!(branch)
    ));

    // With colour on, the only escapes left are hiveform's own colours.
    for args in [
        &["plan"][..],
        APPLY,
        &["explain", branch],
        &["graph"],
        &["graph", "--format=mermaid"],
        &["history", "1"],
    ] {
        let run = rig.run(rig.hiveform_command(args).env("CLICOLOR_FORCE", "1")).exits(0);
        let text = run.stdout + &run.stderr;
        let is_colour = |rest: &str| {
            rest.starts_with('[')
                && rest[1..].trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('m')
        };
        assert!(text.split('\u{1b}').skip(1).all(is_colour), "{text:?}");
        assert!(!text.contains(['\u{7}', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    assert_eq!(rig.noted("words"), [rig.repo.to_str().unwrap(), branch, branch, branch]);
    rig.assert_converged();

    // A hint is a command to paste.
    rig.manifest("");
    rig.apply();
    let hint = rig.plan()["findings"][0]["hint"].as_str().unwrap().to_owned();
    rig.run(rig.command("sh", &rig.repo).args(["-c", &hint])).exits(0).says("Added");
    rig.assert_converged();
    let mut files = walkdir::WalkDir::new(&rig.root).into_iter();
    assert!(files.all(|entry| entry.unwrap().file_name() != "pwned"));
}
