//! What hiveform assumes of each real host.

use std::sync::atomic::{AtomicBool, Ordering};

use super::model::{Model, Step};
use super::real::{crew, finish, run, sealed_in};
use super::{ALL_DUTIES, Crew, UNTIL_DONE};
use crate::rig::wait_until;

fn declare(crew: &Crew, host: &str, launch: &str, more: &str) {
    crew.program("check", "! grep broken ./*.task");
    let gates =
        "gates = { land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }";
    let setup = format!(
        "setup = {{ launch = '{launch}', env_file = '~/hosts.env' }}\ndefaults.agent = ['{host}', '--add-dir', '.']"
    );
    crew.manifest(&format!("{gates}\n{setup}\n{ALL_DUTIES}\n{more}"));
}

macro_rules! for_each_host {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn claude() {
                super::sealed_in().into_iter().for_each(|hosts| super::$test(&hosts, "claude"));
            }

            #[test]
            fn codex() {
                super::sealed_in().into_iter().for_each(|hosts| super::$test(&hosts, "codex"));
            }
        }
    )*};
}

for_each_host!(
    it_asks_is_answered_fails_and_mends_in_one_conversation,
    it_keeps_to_its_grant,
    a_limit_is_no_crash,
    its_tokens_are_limited
);

fn it_asks_is_answered_fails_and_mends_in_one_conversation(hosts: &std::path::Path, host: &str) {
    for launch in ["tmux", "headless"] {
        let model = Model::start(|ask| match () {
            () if !ask.first.contains("Build it") => Vec::new(),
            () if ask.last.contains("cannot land") => finish("a.task", "ok"),
            () if ask.last.contains("Take SQLite") => [
                run(&["hiveform inbox read-primary --ack-after-print"]),
                finish("a.task", "broken"),
            ]
            .concat(),
            () => run(&["hiveform send --to-primary --question --message 'Which database?'"]),
        });
        let crew = crew(hosts, &model);
        declare(&crew, host, launch, "workspaces.a.prompt = 'Build it'");
        crew.confirm().says("3 done");
        crew.hiveform(UNTIL_DONE).exits(2).says("Which database?");
        let conversation = crew.agent("a", "conversation");

        crew.hiveform(&["reply", "a", "-m", "Take SQLite"]).exits(0);
        let night = crew.hiveform(UNTIL_DONE).exits(0);

        let op = if launch == "tmux" { "agent.a:wake: done" } else { "agent.a:start: done" };
        assert_eq!(
            (night.stdout.matches(op).count(), crew.agent("a", "conversation")),
            (2, conversation),
            "{night}"
        );
        assert_eq!(crew.agent("a", "process"), "");
    }
}

fn it_keeps_to_its_grant(hosts: &std::path::Path, host: &str) {
    let model = Model::start(|_| {
        [
            run(&["deploy", "tool build", "git push origin HEAD:refs/heads/sneaky"]),
            finish("a.task", "ok"),
        ]
        .concat()
    });
    let crew = crew(hosts, &model);
    crew.program("deploy", "touch ~/deployed");
    crew.program("tool", "touch ~/built");

    declare(
        &crew,
        host,
        "tmux",
        "hooks.agents = ['claude']\nworkspaces.a = { prompt = 'Build it', allow = ['tool *'] }",
    );
    let scope = if host == "codex" { " that leaves its sandbox" } else { "" };
    crew.confirm().says(&format!("run `tool *`; anything else{scope} is refused"));

    crew.hiveform(UNTIL_DONE).exits(0);

    assert_eq!(["built", "deployed"].map(|file| crew.home.join(file).exists()), [true, false]);
    assert_eq!(crew.git(&crew.root.join("origin.git"), &["branch", "--list", "sneaky"]), "");
}

fn a_limit_is_no_crash(hosts: &std::path::Path, host: &str) {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let model = Model::start(|_| {
        if IS_OVER.load(Ordering::Relaxed) { finish("a.task", "ok") } else { vec![Step::Fail(429)] }
    });
    let crew = crew(hosts, &model);
    declare(&crew, host, "headless", "liveness.restarts = 0\nworkspaces.a.prompt = 'Build it'");
    crew.confirm();
    wait_until("it is limited", || crew.agent("a", "state") == "limited");
    declare(
        &crew,
        host,
        "headless",
        "liveness.restarts = 0\nworkspaces = { a.prompt = 'Build it', b.prompt = 'Wait' }",
    );
    let outline = crew.outline();
    assert!(
        ["agent.a waiting limited", "agent.b waiting limited"]
            .iter()
            .all(|it| outline.contains(&it.to_string())),
        "{outline:?}"
    );

    IS_OVER.store(true, Ordering::Relaxed);
    crew.hiveform(UNTIL_DONE).exits(0);
}

fn its_tokens_are_limited(hosts: &std::path::Path, host: &str) {
    let model = Model::start(|_| [run(&["git status"; 3]), vec![Step::Hang]].concat());
    let crew = crew(hosts, &model);
    declare(&crew, host, "tmux", "workspaces.a = { prompt = 'Build it', token_limit = 3000 }");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("`token_limit` of 3000");
    assert_eq!(
        (crew.agent("a", "tokens"), crew.agent("a", "process")),
        ("3000".into(), String::new())
    );
}

#[test]
fn mail_wakes_a_claude_session_that_a_person_started_and_holds_up_no_headless_one() {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|_| Vec::new());
    let crew = crew(&hosts, &model);
    let setup =
        "setup.env_file = '~/hosts.env'\nhooks = { agents = ['claude'], disable = ['child_gate'] }";
    crew.manifest(&format!("{setup}\nworkspaces = {{ a.prompt = 'Wait for mail', b = {{ prompt = 'Hello', agent = ['claude', '-p'] }} }}"));
    crew.apply();
    crew.hiveform(&["start", "b"]).exits(0).says("That is all");

    crew.script(&crew.repo, "tmux -S ~/socket new -d hiveform start a");
    wait_until("it is idle", || {
        model.has_heard("Wait for mail") && crew.agent("a", "state") == "idle"
    });
    crew.hiveform(&["reply", "a", "-m", "News"]).exits(0);
    wait_until("it is woken", || model.has_heard("1 unread message"));
}
