//! `[setup]`, and `start`.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::rig::{Rig, read, wait_until_ended, write};

#[test]
fn included_files_and_folders_are_copied_and_never_over_a_file() {
    let rig = Rig::new();
    rig.commit(&rig.repo, "api/tracked.txt", "tracked\n");
    rig.manifest("[workspaces.old]");
    rig.apply();
    write(&rig.worktree("old").join(".env"), "its own");
    write(&rig.repo.join("api/tracked.txt"), "edited\n");
    for file in [".env", "build/cache/blob", "api/.env", "api/untracked.txt"] {
        write(&rig.repo.join(file), file);
    }
    fs::set_permissions(rig.repo.join(".env"), Permissions::from_mode(0o600)).unwrap();
    symlink("cache/blob", rig.repo.join("build/link")).unwrap();
    rig.manifest(
        "setup.include = ['.env', './build/', 'api']\nworkspaces = { old = {}, new = {} }",
    );

    rig.apply();

    for (branch, env) in [("old", "its own"), ("new", ".env")] {
        let worktree = rig.worktree(branch);
        let files = [".env", "build/link", "api/.env"].map(|file| read(&worktree.join(file)));
        assert_eq!(files, [env, "build/cache/blob", "api/.env"]);
        let status = rig.git(&worktree, &["status", "--porcelain", "--ignored"]);
        assert_eq!(status, "!! .env\n!! api/.env\n!! build/");
    }
    assert_eq!(
        rig.worktree("new").join(".env").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    rig.assert_converged();
}

#[test]
fn a_copy_that_a_crash_cut_short_leaves_nothing_behind() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "secret");
    rig.manifest("setup.include = ['.env']\n[workspaces.a]");
    rig.crash_at("include:placed", &["apply", "--confirm"]);
    rig.apply();
    assert_eq!(rig.git(&rig.worktree("a"), &["status", "--porcelain", "--ignored"]), "!! .env");
}

#[test]
fn nor_does_the_copy_of_an_update() {
    for step in ["include:staged", "include:placed"] {
        let rig = Rig::new();
        rig.manifest("[workspaces.a]");
        rig.apply();
        write(&rig.repo.join(".env"), "secret");
        rig.manifest("setup.include = ['.env']\n[workspaces.a]");
        rig.crash_at(step, &["apply", "--confirm"]);
        write(&rig.worktree("a").join(".env"), "its own");
        rig.apply().says("a copy was cut short");
        assert!(!rig.worktree("a").join(".hiveform-copying").exists(), "{step}");
        assert_eq!(read(&rig.worktree("a").join(".env")), "its own");
        rig.assert_converged();
    }
}

#[test]
fn a_saved_update_finishes_after_a_kill_and_copies_nothing_that_it_did_not_show() {
    let rig = Rig::new();
    let manifest = "setup = { include = ['.env', 'build'], ports = ['WEB'] }\n[workspaces.a]";
    rig.manifest("[workspaces.a]");
    rig.apply();
    write(&rig.repo.join(".env"), "secret");
    rig.manifest(manifest);
    rig.save_plan(&["plan"]);
    let apply = ["apply", "plan.json", "--confirm"];
    write(&rig.repo.join("build/key"), "secret");
    rig.hiveform(&apply).exits(2).says("`include` was");

    rig.save_plan(&["plan"]);
    rig.crash_at("include:placed", &apply);
    rig.hiveform(&apply).exits(0);
    rig.assert_converged();
}

#[test]
fn nothing_is_copied_where_it_could_be_committed() {
    let rig = Rig::new();
    // The Primary ignores `key`, but the rule is not on any branch yet.
    write(&rig.repo.join(".gitignore"), "key\n");
    for file in ["key", "notes"] {
        write(&rig.repo.join(file), "secret");
    }
    rig.manifest("setup.include = ['key', 'notes']\n[workspaces.a]");

    rig.hiveform(&["apply", "--confirm"]).exits(1).says("partial");

    assert_eq!(rig.git(&rig.worktree("a"), &["status", "--porcelain", "--ignored"]), "");
    assert_eq!(
        rig.outline(),
        ["setup blocked include_not_ignored", "workspace.a blocked include_not_ignored"]
    );
    rig.commit(&rig.worktree("a"), ".gitignore", "key\n");
    rig.hiveform(&["apply", "--confirm"]).exits(2);
    assert_eq!(read(&rig.worktree("a").join("key")), "secret");
}

#[test]
fn nothing_is_copied_through_a_symlink_out_of_the_worktree() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    write(&rig.repo.join("api/.env"), "secret");
    symlink(&rig.home, rig.worktree("a").join("api")).unwrap();
    rig.manifest("setup.include = ['api/.env']\n[workspaces.a]");

    assert_ne!(rig.hiveform(&["apply", "--confirm"]).code, Some(0));
    assert!(!rig.home.join(".env").exists());
}

#[test]
fn ports_are_distinct_free_and_stable() {
    let rig = Rig::new();
    rig.program("claude", "echo $WEB $DB");
    let ports = |branch| -> Vec<u16> {
        let said = rig.hiveform(&["start", branch]).exits(0).stdout;
        said.split_whitespace().map(|port| port.parse().unwrap()).collect()
    };
    rig.manifest("setup = { ports = ['WEB'], run = 'echo $WEB > \"$HOME/web\"' }\n[workspaces.a]");
    rig.apply();
    let web = ports("a")[0];
    assert_eq!(rig.noted("web"), [web.to_string()]);

    // Its own server is no reason to move it.
    let server = TcpListener::bind(("127.0.0.1", web));
    rig.manifest("setup.ports = ['DB', 'WEB']\nworkspaces = { a = {}, b = {} }");
    rig.apply();
    assert_eq!(ports("a")[0], web);
    assert_eq!(BTreeSet::from_iter([ports("a"), ports("b")].concat()).len(), 4);

    // With no memory of it, the search starts at the same port, and finds that in use.
    fs::remove_dir_all(rig.home.join(".local/state")).unwrap();
    rig.apply();
    assert!(server.is_err() || ports("a")[0] != web);
}

#[test]
fn run_and_launch_happen_once_in_order_in_the_worktree() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "from .env\n");
    rig.program("note", "echo \"$* in ${PWD##*/}, $HIVEFORM_AUTOMATION\" >> \"$HOME/log\"");
    let setup = |run| {
        format!(
            "[setup]\ninclude = ['.env']\nrun = '{run}'\nlaunch = ['note', '{{branch}}', '{{name}}', '{{source}}']\n[workspaces.'feat/a']"
        )
    };
    for run in ["note $(cat .env)", "note again"] {
        rig.manifest(&setup(run));
        rig.apply();
    }
    assert_eq!(rig.noted("log"), ["from .env in feat-a, 1", "feat/a feat-a main in feat-a, 1"]);
}

#[test]
fn a_failed_run_holds_back_the_launch_until_it_is_mended() {
    let rig = Rig::new();
    rig.program("claude", "echo \"$1\" >> \"$HOME/agent\"");
    let manifest = |run, prompt| {
        rig.manifest(&format!(
            "setup = {{ run = '{run}', launch = ['hiveform', 'start', '{{branch}}'] }}\nworkspaces.a.prompt = '{prompt}'"
        ))
    };
    manifest("echo no network; exit 3", "First draft");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("| no network").says("run.log");
    assert_eq!((rig.outline(), rig.noted("agent").len()), (vec!["workspace.a:create".into()], 0));

    manifest("true", "What was approved last");
    rig.apply();

    assert_eq!(rig.noted("agent"), ["What was approved last"]);
    assert_eq!(rig.outline(), ["workspace.a unhealthy agent_exited"]);
}

#[test]
fn an_agent_that_a_person_started_is_not_launched_again() {
    let rig = Rig::new();
    rig.program("claude", "echo \"[$1]\" >> \"$HOME/agent\"");
    rig.manifest("setup = { run = 'test -e \"$HOME/agent\"', launch = ['claude'] }\nworkspaces.a.prompt = 'Go'");
    rig.hiveform(&["apply", "--confirm"]).exits(1);
    rig.hiveform(&["start", "a"]).exits(0);

    rig.apply();
    rig.hiveform(&["start", "a"]).exits(0);

    assert_eq!(rig.noted("agent"), ["[Go]", "[]"]);
}

#[test]
fn a_run_past_its_timeout_is_stopped_with_its_children() {
    let rig = Rig::new();
    rig.manifest("setup = { timeout = '1s', run = 'sleep 600 & echo $! > \"$HOME/pid\"; wait' }\n[workspaces.a]");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("timed out after 1s");
    wait_until_ended(&rig.home.join("pid"));
}

#[test]
fn a_launch_is_tried_again_only_if_it_never_started() {
    let rig = Rig::new();
    rig.manifest("setup.launch = ['launcher']\n[workspaces.a]");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("cannot run `launcher`").says("install it");

    rig.program("launcher", "echo tried >> \"$HOME/log\"; exit 1");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("it is not tried again");
    rig.apply();

    assert_eq!(rig.noted("log"), ["tried"]);
    assert_eq!(rig.outline(), ["workspace.a unhealthy launch_in_doubt"]);
}

#[test]
fn an_agent_that_cannot_start_is_reported_although_its_launcher_succeeded() {
    let rig = Rig::new();
    rig.manifest("setup.launch = ['sh', '-c', 'hiveform start a; true']\nworkspaces.a.agent = 'not-installed'");
    rig.hiveform(&["apply", "--confirm"])
        .exits(1)
        .says("partial")
        .says("cannot run `not-installed`");
    assert_eq!(rig.outline(), ["workspace.a unhealthy start_failed"]);

    rig.program("not-installed", "");
    rig.hiveform(&["start", "a"]).exits(0);
    assert_eq!(rig.outline(), ["workspace.a unhealthy agent_exited"]);
}

#[test]
fn start_gives_the_approved_agent_its_identity_and_the_prompt_once() {
    let rig = Rig::new();
    write(&rig.repo.join("task.md"), "--help me");
    rig.manifest("workspaces.'feat/a' = { agent = ['codex', '-q'], prompt_file = 'task.md' }");
    rig.apply();
    rig.manifest("workspaces.'feat/a' = { agent = 'unapproved', prompt = 'Edited' }");
    let start = |flags: &[&str]| rig.hiveform(&[&["start", "feat/a"], flags].concat());
    rig.program("codex", "");
    fs::set_permissions(rig.root.join("bin/codex"), Permissions::from_mode(0o644)).unwrap();
    let mut alone = rig.hiveform_command(&["start", "feat/a"]);
    rig.intercept_git("");
    rig.run(alone.env("PATH", rig.root.join("bin"))).exits(1).says("the prompt is kept");

    rig.program("codex", "echo \"${PWD##*/} $HIVEFORM_BRANCH $HIVEFORM_AUTOMATION: $*\"; exit 7");

    assert_eq!(start(&[]).exits(7).stdout, "feat-a feat/a 1: --no-daemon -q -- --help me\n");
    assert_eq!(start(&[]).stdout, "feat-a feat/a 1: --no-daemon -q\n");
    assert_eq!(start(&["--with-prompt"]).stdout, "feat-a feat/a 1: --no-daemon -q Edited\n");
    rig.hiveform(&["start", "nope"]).exits(1).says("`nope` has no workspace");
}
