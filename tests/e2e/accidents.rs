//! Kills, hangs, floods and credentials, around the commands that hiveform runs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;
use walkdir::WalkDir;

use crate::rig::{Rig, read, wait_until, wait_until_ended, write};

const APPLY: &[&str] = &["apply", "--confirm"];
const TOKEN: &str = "ghp_0123456789abcdefTOKEN";
/// A script's wait for the test to let it go on.
const PAUSE: &str = r#"echo $$ > ~/paused; until [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.02; done"#;

/// `api` has a commit and is done. `step` is a program that runs `script`.
fn done_with(rules: &str, script: &str) -> Rig {
    let rig = Rig::new();
    rig.program("step", script);
    rig.manifest(&format!("{rules}\n[workspaces.api]"));
    rig.apply();
    rig.commit(&rig.worktree("api"), "api.txt", "one\n");
    rig.set_gates("api", &["done"]);
    rig
}

fn checking(more: &str, script: &str) -> Rig {
    done_with(&format!("gates.required = ['done', 't']\ngates.checks.t = ['step']\n{more}"), script)
}

fn landing(script: &str) -> Rig {
    done_with("gates = { required = ['done'], land = ['step', '{commit}'] }", script)
}

fn wait_for_the_pause(rig: &Rig) {
    wait_until("the script has paused", || !rig.noted("paused").is_empty());
}

#[track_caller]
fn assert_no_file_holds(rig: &Rig, secret: &str) {
    for file in WalkDir::new(&rig.home).into_iter().flatten().filter(|it| it.file_type().is_file())
    {
        let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
        assert!(!text.contains(secret), "{} holds it", file.path().display());
    }
}

#[test]
fn a_token_in_the_remotes_url_reaches_no_report_log_or_mail() {
    let rig = checking(
        "units = { scheduler = 'launchd', supervisor.unattended = ['check', 'archive'] }",
        "git remote -v; git fetch origin",
    );
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{TOKEN}@{}/shop.git", server.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let refusal = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
            let _ = client.write_all(refusal.as_bytes());
        }
    });
    rig.git(&rig.repo, &["remote", "set-url", "origin", &url]);

    let mut said = rig.sweep().says("http://***@127.0.0.1").to_string();
    said += &rig.hiveform(&["plan", "--fetch"]).exits(1).to_string();
    for format in ["text", "json", "markdown", "html", "prometheus"] {
        said += &rig.hiveform(&["drift", "--last", "--format", format]).exits(2).stdout;
    }

    assert!(said.contains("cannot fetch") && said.contains("check_failed"), "{said}");
    assert!(!said.contains(TOKEN), "{said}");
    assert_no_file_holds(&rig, TOKEN);
}

#[test]
fn a_secret_of_the_environment_reaches_no_log_or_mail() {
    let rig = checking("", "printf 'using %s' \"$NPM_TOKEN\"; exit 1");

    let run = rig.run(rig.hiveform_command(APPLY).env("NPM_TOKEN", TOKEN)).exits(1);

    assert!(!run.says("using ***").to_string().contains(TOKEN));
    assert_no_file_holds(&rig, TOKEN);
}

#[test]
fn a_land_that_outlives_its_apply_is_not_repeated() {
    for victims in ["", "kill -9 $PPID;"] {
        let rig =
            landing(&format!("echo ran >> ~/runs; {victims} {PAUSE}; git push -q origin $1:main"));
        let first = rig.spawn(&mut rig.hiveform_command(APPLY));
        wait_for_the_pause(&rig);
        drop(first);

        let mut second = rig.spawn(&mut rig.hiveform_command(APPLY));
        assert!(second.first_remark().contains("waiting for a command"));
        write(&rig.home.join("go"), "");
        second.wait();

        assert_eq!(rig.noted("runs"), ["ran"]);
    }
}

#[test]
fn a_check_keeps_its_timeout_when_the_sweep_is_killed() {
    let timer = "gates.timeout = '1s'\nunits = { scheduler = 'launchd', supervisor.unattended = ['check'] }";
    for is_keeper_killed in [false, true] {
        let rig = checking(
            timer,
            &format!("[ ! -e ~/paused ] || exit 0; echo $PPID > ~/keeper; {PAUSE}"),
        );
        let sweep = rig.spawn(&mut rig.hiveform_command(&["supervise"]));
        wait_for_the_pause(&rig);
        drop(sweep);
        if is_keeper_killed {
            rig.script(&rig.home, "sleep 0.1; kill -9 $(cat keeper) || true");
        } else {
            wait_until_ended(&rig.home.join("paused"));
        }

        rig.apply();
        wait_until_ended(&rig.home.join("paused"));
    }
}

#[test]
fn work_that_slips_in_during_a_land_is_drift_and_never_done() {
    let rig = landing(
        "echo more > more.txt; git add .; git commit -qm More; git push -q origin HEAD:main",
    );

    rig.hiveform(APPLY).exits(1).says("partial").says("unchecked");

    assert_eq!(rig.outline(), ["workspace.api blocked landed_unchecked"]);
    rig.set_gates("api", &["done"]);
    assert!(!rig.outline().concat().contains("landed_unchecked"));
}

#[test]
fn a_forge_is_not_asked_to_merge_an_older_head() {
    let rig =
        done_with("gates = { required = ['done'], land = ['gh', 'pr', 'merge', '{branch}'] }", "");
    rig.script(&rig.worktree("api"), "git push -q origin api; git commit -q --allow-empty -m Fix");
    rig.set_gates("api", &["done"]);
    assert_eq!(rig.outline(), ["workspace.api blocked not_pushed"]);

    rig.script(&rig.worktree("api"), "git push -q origin api");
    assert_eq!(rig.outline(), ["workspace.api:land"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_land_that_asks_for_a_password_fails_at_once() {
    let rig = landing(
        "printf 'protocol=https\\nhost=example.com\\n' | git credential fill || read x < /dev/tty",
    );
    let mut apply = rig.command("setsid", &rig.repo);
    apply.args(["--ctty", "--wait", "hiveform", "apply", "--confirm"]);

    rig.run_on_screen(apply).exits(1).says("terminal prompts disabled");
}

#[test]
fn a_log_keeps_both_ends_and_no_more() {
    let rig = checking("", "echo first; yes flood | head -c 30000000; echo last; exit 1");

    rig.hiveform(APPLY).exits(1).says("| last");

    let log = read(&rig.home_file("check-t.log"));
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.contains("left out"));
    assert!(log.len() < 3 << 20, "{}", log.len());
}

#[test]
fn a_daemon_that_setup_starts_goes_on_writing_to_its_log() {
    let rig = Rig::new();
    rig.manifest(&format!(
        "setup.run = '''echo early; ({PAUSE}; echo late) &'''\n[workspaces.api]"
    ));
    rig.apply();

    write(&rig.home.join("go"), "");

    wait_until("it has written", || read(&rig.home_file("run.log")) == "early\nlate\n");
}

#[test]
fn merge_passes_no_check_and_shows_in_the_history() {
    let rig = checking("", "[ -e fixed ]");
    let merge = || rig.hiveform_in(&rig.worktree("api"), &["merge"]);
    merge().exits(2).says("has not run");
    rig.hiveform(APPLY).exits(1);
    merge().exits(2).says("check_failed");
    assert!(!rig.repo.join("api.txt").exists());

    rig.commit(&rig.worktree("api"), "fixed", "");
    rig.set_gates("api", &["done"]);
    rig.apply();
    merge().exits(0);

    rig.hiveform(&["history"]).says("landed api");
}

#[test]
fn a_merge_that_is_cut_short_is_finished_by_the_next() {
    for (hook, kill_git) in [
        ("pre-merge-commit", true),
        ("commit-msg", true),
        ("post-merge", true),
        ("commit-msg", false),
    ] {
        let rig = done_with("", "");
        rig.commit(&rig.repo, "main.txt", "main\n");
        let ending = if kill_git { "kill -9 $PPID" } else { "echo noise" };
        let script = format!("[ ! -e ~/go ] || exit 0; {PAUSE}; {ending}");
        rig.program(&format!("../shop/.git/hooks/{hook}"), &script);
        let first = rig.spawn(rig.hiveform_command(&["merge"]).current_dir(rig.worktree("api")));
        wait_for_the_pause(&rig);
        first.signal(Signal::TERM);
        first.wait();
        write(&rig.home.join("go"), "");

        rig.hiveform_in(&rig.worktree("api"), &["merge"]).exits(0);

        assert!(!rig.repo.join(".git/MERGE_HEAD").exists(), "{hook}");
        assert_eq!(rig.git(&rig.repo, &["status", "--porcelain"]), "");
        assert_eq!(rig.git(&rig.repo, &["rev-list", "--count", "--merges", "main"]), "1");
    }
}

#[test]
fn a_hundred_senders_outwait_a_locked_store() {
    let rig = done_with("", "");
    let mesh = rig.mesh();
    mesh.db.execute_batch("BEGIN IMMEDIATE").unwrap();
    let send = |number: usize| {
        let words = ["send", "--to-primary", "--message", &number.to_string()];
        rig.spawn(rig.hiveform_command(&words).current_dir(rig.worktree("api")))
    };
    let senders = Vec::from_iter((0..100).map(send));
    thread::sleep(Duration::from_secs(7));
    mesh.db.execute_batch("COMMIT").unwrap();

    senders.into_iter().for_each(|sender| _ = sender.wait().exits(0));

    assert_eq!(rig.hiveform(&["inbox", "count"]).json()["unread"], 100);
}

#[test]
fn a_send_with_a_key_and_hiveforms_own_notices_survive_a_repeat() {
    let rig = checking("", "exit 1");
    let id = rig.id("api");
    let send = ["send", "--to", &id, "--once", "k1", "--message", "Hello"];
    rig.crash_at("send:inserted", &send);
    assert_eq!(rig.hiveform(&send).exits(0).json()["sent"], false);
    rig.crash_at("check:mailed", APPLY);
    rig.hiveform(APPLY).exits(1);
    assert_eq!(rig.mesh().bodies(&id).len(), 2);

    rig.hiveform(&["apply", "--confirm", "--retry"]).exits(1);
    assert_eq!(rig.mesh().bodies(&id).len(), 3);

    rig.crash_at("sweep:announced", &["supervise"]);
    rig.sweep();
    assert_eq!(rig.hiveform(&["inbox", "count"]).json()["unread"], 1);
}

#[test]
fn an_effect_that_holds_already_is_done() {
    let rig = done_with("", "");
    let mesh = rig.mesh();
    mesh.db.execute_batch("UPDATE registry SET updated_at = 0").unwrap();
    fs::remove_file(mesh.folder.join(format!("summaries/{}.json", mesh.key))).unwrap();
    rig.manifest("workspaces = { api = {}, a = {}, b = {}, c = {}, d = {}, e = {}, f = {} }");

    rig.apply().says("store:update").says("7 done");
}

#[test]
fn an_apply_under_another_home_leaves_the_real_homes_timer() {
    let rig = Rig::new();
    rig.manifest("units = { scheduler = 'cron', supervisor.every = '2m' }");
    rig.hiveform(APPLY);
    let installed = read(&rig.home.join("crontab"));
    let scratch = rig.root.join("scratch");
    fs::create_dir(&scratch).unwrap();
    // One user has one crontab, whatever HOME is.
    std::os::unix::fs::symlink(rig.home.join("crontab"), scratch.join("crontab")).unwrap();
    let apply = || rig.run(rig.hiveform_command(APPLY).env("HOME", &scratch));

    apply().exits(2).says("another HOME");
    rig.manifest("units.scheduler = 'cron'");
    apply();

    assert_eq!(read(&scratch.join("crontab")), installed);
}
