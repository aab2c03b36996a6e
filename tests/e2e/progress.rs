//! Progress, on a terminal's stderr alone.

use std::fs::{self, File};
use std::thread;

use crate::rig::{Rig, turn_event, wait_until};

/// Waits until the terminal has shown what the test looks for, and at most a minute.
const WAIT: &str = "for _ in $(seq 600); do [ -e ~/go ] && break; sleep 0.1; done";
const ERASE_LINE: &str = "\r\x1b[2K";

#[track_caller]
fn assert_shows(rig: &Rig, args: &[&str], words: &str) -> String {
    let screen = rig.screen_of(rig.hiveform_command(args), words);
    assert!(screen.contains(words), "no {words:?} in {screen:?}");
    fs::remove_file(rig.home.join("go")).unwrap();
    screen
}

#[test]
fn slow_git_shows_in_each_command_and_is_erased() {
    let rig = Rig::new();
    rig.intercept_git(WAIT);
    rig.manifest("");
    assert!(assert_shows(&rig, &["doctor"], "checking").ends_with(ERASE_LINE));
    assert_shows(&rig, &["supervise"], "sweeping");
    rig.program(
        "git",
        &format!("case \"$*\" in *ls-remote*) {WAIT};; esac\nPATH=${{PATH#*:}} exec git \"$@\""),
    );
    assert_shows(&rig, &["plan", "--fetch"], "fetching from origin");
}

#[test]
fn an_apply_counts_its_actions_and_names_the_slow_one() {
    let rig = Rig::new();
    rig.manifest(&format!("[setup]\nlaunch = ['true']\nrun = '{WAIT}'\n[workspaces.api]"));
    let screen = assert_shows(&rig, &["apply", "--confirm"], "workspace.api: running `run`");
    assert!(screen.contains("applying: ") && screen.ends_with(ERASE_LINE), "{screen:?}");
}

#[test]
fn a_wait_for_the_lock_shows() {
    let rig = Rig::new();
    rig.manifest("[workspaces.api]");
    rig.apply();
    let lock = File::open(rig.project_state().join("apply.lock")).unwrap();
    lock.lock().unwrap();
    let go = rig.home.join("go");
    let holder = thread::spawn(move || {
        wait_until("the wait shows", || go.exists());
        drop(lock);
    });
    assert_shows(&rig, &["apply", "--confirm"], "waiting for the lock");
    holder.join().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_drawn_over_a_fetch_that_may_ask_for_a_passphrase() {
    let rig = Rig::new();
    rig.manifest("[workspaces.api]");
    let ask = "printf 'Passphrase: ' >/proc/$PPID/fd/2; sleep 1; echo typed >/proc/$PPID/fd/2";
    rig.intercept_git(&format!("case \"$*\" in *ls-remote*) {ask};; esac"));
    let mut apply = rig.hiveform_command(&["apply", "--confirm"]);
    let keyboard = crate::rig::Terminal::new();
    apply.stdin(keyboard.device());
    let screen = rig.screen_of(apply, "");
    assert!(screen.contains("Fetching from origin.\r\nPassphrase: typed"), "{screen:?}");
}

#[test]
fn a_pipe_and_a_hook_get_none() {
    let rig = Rig::new();
    rig.manifest("[setup]\nlaunch = ['true']\nrun = 'sleep 1'\n[workspaces.api]");
    let apply = rig.run(rig.hiveform_command(&["apply", "--confirm"]).env("TERM", "xterm"));
    assert_eq!(apply.exits(0).stderr, "");

    // The first writer adds the indexes, and here has to wait for its turn.
    let mesh = rig.mesh();
    let with_a_slow_store = |command| {
        mesh.db.execute_batch("DROP INDEX IF EXISTS hiveform_seq; BEGIN IMMEDIATE").unwrap();
        thread::scope(|scope| {
            let screen = scope.spawn(|| rig.screen_of(command, ""));
            thread::sleep(std::time::Duration::from_millis(1500));
            mesh.db.execute_batch("COMMIT").unwrap();
            screen.join().unwrap()
        })
    };
    let hook = rig.hook_command(turn_event(&rig.worktree("api"), "SessionStart"));
    assert_eq!(with_a_slow_store(hook), "");
    let indexes = mesh.rows("SELECT 1 FROM sqlite_master WHERE name = 'hiveform_seq'");
    assert_eq!(indexes.len(), 1, "the hook did not do the slow work");
}
