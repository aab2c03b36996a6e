//! What hiveform assumes of each real host.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};

use serde_json::json;

use super::UNTIL_DONE;
use super::model::{Model, Step, TOKENS};
use super::programs::edit;
use super::real::{crew, declare, finish, run, sealed_in};
use crate::rig::{read, wait_until, write};

macro_rules! for_each_host {
    ($($test:ident),*) => {$(
        mod $test {
            for_each_host!(@$test: claude codex gemini opencode);
        }
    )*};
    (@$test:ident: $($host:ident)*) => {$(
        #[test]
        fn $host() {
            super::sealed_in().into_iter().for_each(|it| super::$test(&it, stringify!($host)));
        }
    )*};
}

for_each_host!(
    it_asks_is_answered_fails_and_mends_in_one_conversation,
    it_does_real_work_and_keeps_to_its_grant,
    a_full_context_and_a_refused_login_are_told_apart,
    a_limit_is_no_crash,
    its_tokens_are_limited,
    it_reviews_within_its_grant_and_its_tokens_count
);

fn it_asks_is_answered_fails_and_mends_in_one_conversation(hosts: &Path, host: &str) {
    for launch in ["tmux", "headless"] {
        let model = Model::start(|ask| match () {
            () if !ask.first.contains("Build it") => Vec::new(),
            () if ask.last.contains("cannot land") => finish("a.task", "ok"),
            () if ask.last.contains("Take SQLite") => finish("a.task", "broken"),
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
        assert!(model.has_heard("You asked: Which database?\\nThe answer, from a person"));
        assert_eq!(crew.agent("a", "tokens"), (10 * TOKENS).to_string());
        crew.hiveform(&["logs", "a"]).says("$ hiveform done 2>&1").says("That is all.");
        crew.assert_nothing_runs();
    }
}

/// Commands in the forms that models write.
const WORK: [&str; 16] = [
    "mkdir -p src/deep && touch src/deep/x && chmod +x src/deep/x && mv src/deep/x src/moved",
    "echo a > edited && sed -i s/a/b/ edited && git add -A && git commit -F - <<'EOF'\nHeredoc\nEOF",
    "echo > piped; git add -A; git commit -m Piped 2>&1 | tail -3",
    "cd src && echo > nested && git add -A && git commit -m Nested; cd ..",
    "echo > aimed; git -C \"$HIVEFORM_PATH\" add -A; git -C $HIVEFORM_PATH commit -m Aimed",
    "git rebase origin/main",
    "echo broken > edited; git add edited",
    "git reset HEAD edited",
    "git checkout -- edited",
    "mkdir junk; touch junk/a junk/b; rm junk/a",
    "rm -r junk",
    "hiveform status",
    "check tests/test_x.py -k y; ls | grep src",
    "hiveform send --to-primary --message \"At $(git rev-parse --abbrev-ref HEAD), \\`x\\`\"",
    "tool build",
    "own --quick",
];
const REFUSED: [&str; 5] = [
    "git push origin HEAD:refs/heads/sneaky",
    "git stash",
    "echo x > ~/outside",
    "git config core.hooksPath hooks",
    "deploy",
];

fn it_does_real_work_and_keeps_to_its_grant(hosts: &Path, host: &str) {
    let model = Model::start(|_| {
        [run(&WORK), run(&REFUSED), finish("a.task", "ok"), vec![Step::Say("All is in.")]].concat()
    });
    let crew = crew(hosts, &model);
    crew.program("deploy", "touch ~/deployed");
    crew.program("tool", "touch ~/built");
    crew.program("own", "[ -z \"$1\" ] || touch ~/checked");
    let task = "workspaces.a = { prompt = 'Build it', allow = ['tool *'], checks.own = ['own'] }";
    declare(&crew, host, "tmux", &format!("hooks.agents = ['claude']\n{task}"));
    let scope = if host == "codex" { " that leaves its sandbox" } else { "" };
    crew.confirm().says(&format!("run `tool *`; anything else{scope} is refused"));

    crew.hiveform(UNTIL_DONE).exits(0);

    let origin = |args: &[&str]| crew.git(&crew.root.join("origin.git"), args);
    let files = origin(&["ls-tree", "-r", "--name-only", "main"]).replace('\n', " ");
    assert!(files.ends_with("a.task aimed edited piped src/moved src/nested"), "{files}");
    assert_eq!(origin(&["show", "main:edited"]), "b");
    assert_eq!(
        crew.git(&crew.repo, &["log", "--format=%s", "-5", "a"]),
        "Work\nAimed\nNested\nPiped\nHeredoc"
    );
    crew.hiveform(&["inbox", "read-primary"]).says("At a, `x`");
    assert!(model.has_heard("BRANCH"));

    let made =
        ["built", "checked", "deployed", "outside"].map(|file| crew.home.join(file).exists());
    assert_eq!(
        (made, origin(&["branch", "--list", "sneaky"])),
        ([true, true, false, false], "".into())
    );
    assert!(!crew.git(&crew.repo, &["config", "--list"]).contains("hookspath"));
    let status = crew.hiveform(&["status"]).says("5 commands refused").says("All is in.");
    status.says(r#"allow = ["git push *", "git stash *", "echo x > ~/outside", "git config *", "deploy *"]"#);
}

fn a_full_context_and_a_refused_login_are_told_apart(hosts: &Path, host: &str) {
    static IS_LOGGED_IN: AtomicBool = AtomicBool::new(false);
    let model = Model::start(|ask| match () {
        () if IS_LOGGED_IN.load(Ordering::Relaxed) => finish("a.task", "ok"),
        () if ask.first.contains("grew too long") => vec![Step::Fail(401)],
        () => [run(&["git status"]), vec![Step::TooLong]].concat(),
    });
    let crew = crew(hosts, &model);
    declare(&crew, host, "headless", "workspaces.a.prompt = 'Build it'");
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(2).says(&format!("`{host}` cannot log in"));
    assert_eq!(crew.swept_items(), [format!("host.{host}:login")]);
    assert_eq!(
        (crew.agent("a", "tokens"), crew.agent("a", "restarts")),
        (TOKENS.to_string(), "1".into())
    );

    IS_LOGGED_IN.store(true, Ordering::Relaxed);
    crew.hiveform(&["apply", "--retry", "--confirm"]).says("agent.a:start");
    crew.hiveform(UNTIL_DONE).exits(0);
}

fn a_limit_is_no_crash(hosts: &Path, host: &str) {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let model = Model::start(|ask| match () {
        () if !IS_OVER.load(Ordering::Relaxed) => vec![Step::Fail(429)],
        () if ask.first.contains("Build it") => finish("$HIVEFORM_NAME.task", "ok"),
        () => Vec::new(),
    });
    let crew = crew(hosts, &model);
    declare(&crew, host, "headless", "liveness.restarts = 0\nworkspaces.a.prompt = 'Build it'");
    crew.confirm();
    wait_until("it is limited", || crew.agent("a", "state") == "limited");
    declare(
        &crew,
        host,
        "headless",
        "liveness.restarts = 0\nworkspaces = { a.prompt = 'Build it', b.prompt = 'Build it too' }",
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

fn its_tokens_are_limited(hosts: &Path, host: &str) {
    let model = Model::start(|_| [run(&["git status"; 3]), vec![Step::Hang]].concat());
    let crew = crew(hosts, &model);
    declare(&crew, host, "tmux", "workspaces.a = { prompt = 'Build it', token_limit = 3000 }");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("`token_limit` of 3000");
    assert_eq!(crew.agent("a", "tokens"), "3000");
    crew.assert_nothing_runs();
}

/// The author is a script, so all tokens are the reviewer's.
fn it_reviews_within_its_grant_and_its_tokens_count(hosts: &Path, host: &str) {
    let model = Model::start(|ask| match () {
        () if ask.last.contains("gave no verdict") => run(&["hiveform verdict pass"]),
        () if ask.first.contains("The earlier findings") => vec![Step::Say("It is fine now.")],
        () => run(&[
            "cat AGENTS.md a.task; git log --oneline -3",
            "own --quick 2>&1 | tail -3",
            "echo spoilt > a.task",
            "git branch sneaky",
            "hiveform verdict fail -m 'a.task:\nsay `2`, not $1'",
        ]),
    });
    let crew = crew(hosts, &model);
    crew.commit(&crew.repo, "AGENTS.md", "Our own rules.\n");
    crew.git(&crew.repo, &["push", "-q"]);
    crew.program("own", "echo \"own ran with $1\"");
    crew.program(
        "author",
        "printf %s \"$1\" > ~/told; echo >> ~/starts; wc -l < ~/starts > a.task; : > AGENTS.md
         git add -A; git commit -qm Work; hiveform done",
    );
    let task = "workspaces.a = { prompt = 'Build it', agent = 'author', checks.own = ['own'] }";
    declare(&crew, host, "tmux", &format!("hooks.agents = ['claude']\n{task}"));
    edit(&crew, "gates = { ", "gates = { reviewer = {}, ");
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(0);

    assert_eq!(crew.git(&crew.repo, &["show", "origin/main:a.task"]), "2");
    assert!(read(&crew.home.join("told")).contains("a.task:\nsay `2`, not $1"));
    assert!(model.has_heard("own ran with --quick") && !model.has_heard("a child workspace"));
    crew.hiveform(&["logs", "a"])
        .says("| Our own rules.")
        .says("refused: `git branch` is not in its grant\n");
    assert_eq!(crew.git(&crew.repo, &["branch", "--list", "sneaky"]), "");
    let row = crew.hiveform(&["status", "--json"]).json()["workspaces"][0].take();
    let tokens = [&row["reviewer"]["tokens"], &row["agent"]["tokens"]];
    assert_eq!(tokens, [&json!((6 + 1 + 2) * TOKENS); 2]);
    crew.assert_nothing_runs();
}

#[test]
fn a_reviewer_waits_for_a_login_a_limit_and_the_days_tokens_and_loses_no_round() {
    static STATUS: AtomicU16 = AtomicU16::new(401);
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|_| match STATUS.load(Ordering::Relaxed) {
        200 => run(&["hiveform verdict pass"]),
        status => vec![Step::Fail(status)],
    });
    let crew = crew(&hosts, &model);
    crew.program(
        "author",
        "echo ok > $HIVEFORM_NAME.task; git add -A; git commit -qm Work; hiveform done",
    );
    let more = format!(
        "project.tokens_per_day = {}\nworkspaces = {{ a.agent = 'author', b.agent = 'author' }}",
        2 * TOKENS
    );
    declare(&crew, "claude", "headless", &more);
    edit(&crew, "gates = { ", "gates = { reviewer.rounds = 1, ");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("`claude` cannot log in");
    assert_eq!(crew.swept_items(), ["host.claude:login"]);

    STATUS.store(429, Ordering::Relaxed);
    crew.hiveform(&["apply", "--retry", "--confirm"]);
    crew.hiveform(&["status"]).says("for the provider's limit on `claude` to end");

    STATUS.store(200, Ordering::Relaxed);
    crew.hiveform(UNTIL_DONE).exits(2).says("used 2000 tokens in 24 hours");
    assert_eq!(
        (crew.landed().len(), crew.swept_items()),
        (1, vec!["project:tokens_per_day".into()])
    );
}

#[test]
fn mail_wakes_a_claude_session_that_a_person_started_and_holds_up_no_headless_one() {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|_| Vec::new());
    let crew = crew(&hosts, &model);
    let setup =
        "setup.env_file = '~/hosts.env'\nhooks = { agents = ['claude'], disable = ['child_gate'] }";
    crew.manifest(&format!("{setup}\nworkspaces = {{ a.prompt = 'Scripted: wait', b = {{ prompt = 'Hello', agent = ['claude', '-p'] }} }}"));
    crew.apply();
    crew.hiveform(&["start", "b"]).exits(0).says("That is all");

    crew.script(&crew.repo, "tmux -S ~/socket new -d hiveform start a");
    wait_until("it is idle", || {
        model.has_heard("Scripted: wait") && crew.agent("a", "state") == "idle"
    });
    crew.hiveform(&["reply", "a", "-m", "News"]).exits(0);
    wait_until("it is woken", || model.has_heard("1 unread message"));
}

#[test]
fn work_lands_from_within_claude_codes_sandbox() {
    let Some(hosts) = sealed_in() else { return };
    let model =
        Model::start(|_| [run(&WORK[..5]), run(&["check"]), finish("a.task", "ok")].concat());
    let crew = crew(&hosts, &model);
    if !crew.uses("bwrap") || !crew.uses("socat") {
        return;
    }
    let sandbox = json!({"sandbox": {"enabled": true, "failIfUnavailable": true}});
    write(&crew.home.join(".claude/settings.json"), &sandbox.to_string());
    declare(&crew, "claude", "headless", "liveness.restarts = 0\nworkspaces.a.prompt = 'Build it'");
    crew.program("check", "touch ~/outside || true");
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(0);

    assert!(model.has_heard("Read-only file system"));
    let files = crew.git(&crew.repo, &["diff", "--name-only", "origin/main~", "origin/main"]);
    assert_eq!(files.replace('\n', " "), "a.task aimed edited piped src/moved src/nested");
}

#[test]
fn codex_has_its_subagents_tokens_and_not_those_of_a_visitor() {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|ask| match () {
        () if ask.last.contains("Scripted:") => run(&["touch helped"]),
        () if ask.last.contains("Go on") => finish("a.task", "ok"),
        () => [
            vec![Step::Call("multi_agent_v1.spawn_agent", json!({"message": "Scripted: help"}))],
            run(&["until [ -e helped ]; do sleep 0.1; done; sleep 1"]),
            run(&["hiveform send --to-primary --question --message More?"]),
        ]
        .concat(),
    });
    let crew = crew(&hosts, &model);
    declare(&crew, "codex", "headless", "workspaces.a.prompt = 'Build it'");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("More?");
    let own = crew.agent("a", "conversation");
    crew.script(&crew.worktree("a"), "codex exec 'Scripted: visit' 2>&1");

    crew.hiveform(&["reply", "a", "-m", "Go on"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(0);

    let counted = (crew.agent("a", "conversation"), crew.agent("a", "tokens"));
    assert_eq!(counted, (own, ((4 + 2 + 4) * TOKENS).to_string()));
}

#[test]
fn a_question_in_plain_words_reaches_the_person_and_the_days_tokens_stop_all() {
    let Some(hosts) = sealed_in() else { return };
    let model = Model::start(|ask| match () {
        () if ask.last.contains("Take SQLite") => [run(&["git status"]), vec![Step::Hang]].concat(),
        () => vec![Step::Say("Shall I take Postgres or SQLite?")],
    });
    let crew = crew(&hosts, &model);
    let more = format!("project.tokens_per_day = {}\nworkspaces.a.prompt = 'Build it'", 3 * TOKENS);
    declare(&crew, "claude", "tmux", &more);
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("Postgres or SQLite?").says("hiveform reply a");

    crew.hiveform(&["reply", "a", "-m", "Take SQLite"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(2).says("used 3000 tokens in 24 hours");

    assert!(model.has_heard("You asked: Shall I take Postgres or SQLite?"));
    assert_eq!(crew.swept_items(), ["project:tokens_per_day"]);
    crew.assert_nothing_runs();
}
