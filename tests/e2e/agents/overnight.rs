//! `manifests/overnight.toml` from one approval to ten landings, on each real host, under systemd;
//! and a night that mixes the hosts.

use std::sync::atomic::{AtomicBool, Ordering};

use super::UNTIL_DONE;
use super::model::{Ask, Model, Step};
use super::real::{crew, declare, finish, run, sealed_in};
use crate::rig::{read, wait_until, write};

const EXAMPLE: &str = include_str!("../../../manifests/overnight.toml");
static IS_HANGING: AtomicBool = AtomicBool::new(false);

/// `logging` fails its check, `theme` is killed, `catalogue` meets an API error, and `schema` and
/// `logging` both add one file.
fn script(ask: &Ask) -> Vec<Step> {
    let manifest = EXAMPLE.parse::<toml_edit::DocumentMut>().unwrap();
    let mut tasks = manifest["workspaces"].as_table().unwrap().iter();
    let (branch, _) =
        tasks.find(|(_, keys)| ask.first.contains(keys["prompt"].as_str().unwrap())).unwrap();
    let name = &branch["shop/".len()..];
    let is_first = !ask.last.contains("hiveform: You");
    let file = format!("{name}.task");
    match name {
        _ if ask.last.contains("yet: it conflicts") => [
            run(&["git merge origin/main 2>&1 | tail -5", "echo both > shared"]),
            finish(&file, if name == "logging" { "broken" } else { "ok" }),
        ]
        .concat(),
        "schema" | "logging" if is_first => [
            run(&[&format!("echo {name} > shared")]),
            finish(&file, if name == "logging" { "broken" } else { "ok" }),
        ]
        .concat(),
        "theme" if is_first => {
            IS_HANGING.store(true, Ordering::Relaxed);
            vec![Step::Hang]
        }
        "catalogue" if is_first => vec![Step::Fail(400)],
        _ => finish(&file, "ok"),
    }
}

fn ten_of_ten_land(host: &str) {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(script);
    let crew = crew(&hosts, &model);
    if host == "opencode" {
        // Logging in makes its database. Several first starts at once would race to make it.
        crew.script(&crew.repo, "OPENCODE_DISABLE_MODELS_FETCH=1 opencode session list");
    }
    let Some(machine) = crew.machine(&["systemd"]) else { return };
    crew.program("loginctl", "echo Linger=yes");
    crew.program("make", "! grep broken ./*.task");
    let example = EXAMPLE
        .replace("\"claude\"", &format!("{host:?}"))
        .replace("[setup]", "[setup]\nenv_file = '~/hosts.env'");
    write(&crew.repo.join("hiveform.toml"), &example);

    machine.hiveform(&["apply", "--confirm"]).says("8 done");
    wait_until("an agent hangs", || IS_HANGING.load(Ordering::Relaxed));
    machine
        .sh("kill -9 $(hiveform explain agent.shop/theme | sed -n 's/ *process[ :=]*//p')")
        .exits(0);
    for count in 1..=10 {
        wait_until(&format!("{count} have landed"), || crew.landed().len() >= count);
    }

    wait_until("the report is clear", || crew.swept_items().is_empty());
    machine.hiveform(&["doctor"]).exits(0);
    assert!(!crew.git(&crew.repo, &["log", "-p", "origin/main"]).contains("broken"));
    let log = read(&crew.project_state().join("sweep.log"));
    for event in [
        "it conflicts with",
        "the check `tests_passed` failed",
        "agent.shop/theme:start: done",
        "agent.shop/catalogue:wake: done",
    ] {
        assert!(log.contains(event), "no {event} in {log}");
    }
    assert!(model.has_heard("You were interrupted"));
}

#[test]
fn ten_of_ten_land_on_claude_code() {
    ten_of_ten_land("claude");
}

#[test]
fn ten_of_ten_land_on_codex() {
    ten_of_ten_land("codex");
}

#[test]
fn ten_of_ten_land_on_gemini_cli() {
    ten_of_ten_land("gemini");
}

#[test]
fn ten_of_ten_land_on_opencode() {
    ten_of_ten_land("opencode");
}

/// Claude Code is at its limit, Gemini CLI cannot log in, and Codex's first conversation is too long.
#[test]
fn a_mixed_night_ends_with_each_task_landed_or_behind_one_finding() {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|ask| match ask.host {
        "claude" => [run(&["echo ok > begun.task"]), vec![Step::Fail(429)]].concat(),
        "gemini" => vec![Step::Fail(401)],
        "codex" if !ask.first.contains("hiveform: You") => vec![Step::TooLong],
        _ => finish("$HIVEFORM_NAME.task", ask.host),
    });
    let crew = crew(&hosts, &model);
    let tasks = "[workspaces]
        limited = { prompt = 'Do one', fallback = ['opencode'] }
        refused = { prompt = 'Do two', agent = 'gemini', fallback = ['codex'] }
        long = { prompt = 'Do three', agent = 'codex' }
        alone = { prompt = 'Do four', agent = 'gemini' }
        later = { prompt = 'Do five', agent = 'gemini', after = ['refused'] }";
    declare(&crew, "claude", "tmux", tasks);
    crew.confirm().says("opencode, which may edit its worktree");

    crew.hiveform(UNTIL_DONE).exits(2).says("log in with `/auth`");

    assert_eq!(crew.swept_items(), ["host.gemini:login"]);
    let authors = ["limited", "begun", "refused", "long"]
        .map(|task| crew.git(&crew.repo, &["show", &format!("origin/main:{task}.task")]));
    assert_eq!(authors, ["opencode", "ok", "codex", "codex"]);
    assert!(model.has_heard("You take over from another agent, which is at its provider's limit"));
    assert_eq!(crew.agent("later", "state"), "none");
    crew.assert_nothing_runs();
}
