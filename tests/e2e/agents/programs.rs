//! Any other program as the agent.

use super::{ALL_DUTIES, Crew, UNTIL_DONE};
use crate::rig::{Rig, read, wait_until, write};

pub const FINISH: &str = "echo ok > $HIVEFORM_NAME; git add -A; git commit -qm Work; hiveform done";

/// Each start is noted with the workspace's name, and `$STARTS` counts them.
pub fn crew(launch: &str, script: &str, more: &str) -> Crew {
    let crew = Crew(Rig::new());
    crew.program(
        "agent",
        &format!(
            "echo $HIVEFORM_NAME >> ~/starts; STARTS=$(grep -cx $HIVEFORM_NAME ~/starts)\n{script}"
        ),
    );
    crew.program("check", "! grep -r broken --exclude=.git .");
    let gates =
        "gates = { land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }";
    crew.manifest(&format!(
        "setup.launch = '{launch}'\ndefaults.agent = 'agent'\n{gates}\n{ALL_DUTIES}\n{more}"
    ));
    crew
}

pub fn edit(crew: &Crew, from: &str, to: &str) {
    let file = crew.repo.join("hiveform.toml");
    write(&file, &read(&file).replace(from, to));
}

#[test]
fn a_chain_lands_and_each_agent_is_stopped_afterwards() {
    for launch in ["tmux", "headless"] {
        let tasks = "workspaces = { a.prompt = 'Do a', b = { prompt = 'Do b', after = ['a'] } }";
        let crew = crew(
            launch,
            &format!("echo \"$1\" >> ~/told; echo $$ > ~/pid; {FINISH}; sleep 600"),
            tasks,
        );
        assert_eq!(
            crew.outline(),
            ["policy:create", "workspace.a:create", "agent.a:start", "workspace.b waiting after"]
        );
        crew.confirm().says("3 done");

        crew.hiveform(UNTIL_DONE).exits(0);

        assert_eq!(
            (crew.landed(), crew.noted("told")),
            (vec!["a".into(), "b".into()], vec!["Do a".into(), "Do b".into()])
        );
        crate::rig::wait_until_ended(&crew.home.join("pid"));
    }
}

#[test]
fn a_failed_check_starts_it_again_with_its_prompt_and_the_news() {
    let script = format!(
        "echo \"$1\" > ~/told-$STARTS; [ $STARTS = 1 ] && echo broken > it || rm it; {FINISH}"
    );
    let crew = crew("headless", &script, "workspaces.a.prompt = 'Do a'");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(0);
    let told = read(&crew.home.join("told-2"));
    assert!(told.starts_with("Do a\n") && told.contains("./it:broken"), "{told}");
}

#[test]
fn one_that_keeps_dying_waits_longer_and_is_then_left_to_a_person() {
    let crew = crew(
        "headless",
        "echo 'no such model'; [ ! -e ~/mended ] || sleep 600; exit 1",
        "liveness.restarts = 2\nworkspaces.a = {}",
    );
    crew.confirm();
    wait_until("it has exited", || crew.outline() == ["agent.a:start"]);
    crew.confirm().says("| no such model");
    wait_until("it waits", || crew.outline() == ["agent.a waiting restarting"]);

    crew.hiveform(UNTIL_DONE)
        .exits(2)
        .says("after 2 restarts")
        .says("| no such model")
        .says("hiveform recover a");
    assert_eq!(crew.noted("starts").len(), 3);

    write(&crew.home.join("mended"), "");
    crew.hiveform(&["recover", "a"]).exits(0);
    assert_eq!(
        (crew.agent("a", "state"), crew.agent("a", "restarts")),
        ("busy".into(), "0".into())
    );
}

#[test]
fn a_silent_one_is_replaced_together_with_its_children() {
    let script =
        format!("if [ $STARTS = 1 ]; then sleep 600 & echo $! > ~/child; wait; fi; {FINISH}");
    let crew = crew("tmux", &script, "liveness.silent = '2s'\nworkspaces.a = {}");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(0).says("agent.a:start: done");
    crate::rig::wait_until_ended(&crew.home.join("child"));
}

#[test]
fn a_question_blocks_its_own_task_and_reaches_the_person() {
    let ask = "hiveform send --to-primary --question --message 'Postgres or SQLite?'; exit";
    let script = format!(
        "case $HIVEFORM_NAME:$1 in a:*Postgres*) hiveform inbox read-primary --ack-after-print ;; a:*) {ask} ;; esac; {FINISH}"
    );
    let notify =
        "units.supervisor.notify = ['sh', '-c', 'echo \"$HIVEFORM_SUMMARY\" >> ~/notified']";
    let crew =
        crew("headless", &script, &format!("{notify}\nworkspaces = {{ a = {{}}, b = {{}} }}"));
    crew.confirm();

    crew.hiveform(UNTIL_DONE).exits(2).says("Postgres or SQLite?").says("hiveform reply a");
    assert_eq!((crew.landed(), crew.agent("a", "state")), (vec!["b".into()], "asking".into()));
    assert_eq!(crew.swept_items(), ["agent.a:question"]);
    assert!(crew.noted("notified").concat().contains("Postgres or SQLite?"));

    crew.hiveform(&["reply", "a", "-m", "Postgres"]).exits(0);
    crew.hiveform(UNTIL_DONE).exits(0);
}

#[test]
fn a_question_in_return_is_an_answer_only_if_it_says_so() {
    let ask = "hiveform send --to-primary --question --message 'Which?'; sleep 600";
    let crew = crew("headless", ask, "[workspaces.a]");
    crew.confirm();
    wait_until("it asks", || crew.agent("a", "state") == "asking");
    let ask_back = ["send", "--to", "a", "--question", "--message", "This one, or why not?"];

    crew.hiveform(&ask_back).exits(0);
    assert_eq!(crew.agent("a", "state"), "asking");
    crew.hiveform(&[&ask_back[..], &["--answers"]].concat()).exits(0);
    assert_eq!(crew.agent("a", "state"), "busy");
}

#[test]
fn recover_gives_it_the_grace_that_was_asked_for() {
    let script = "trap 'sleep 1; echo >> ~/tidied; exit' TERM; echo >> ~/armed
                  while :; do sleep 0.1; done";
    let crew = crew("headless", script, "[workspaces.a]");
    crew.confirm();
    for (grace, starts, tidied) in [("100ms", 1, 0), ("1m", 2, 1)] {
        wait_until("it runs", || crew.noted("armed").len() == starts);
        crew.hiveform(&["recover", "a", "--grace", grace]).exits(0);
        assert_eq!(crew.noted("tidied").len(), tidied);
    }
}

#[test]
fn it_is_stopped_at_its_time_limit_and_when_paused_or_archived() {
    let crew = crew("tmux", "sleep 600", "[workspaces.a]\ntime_limit = '1s'");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("agent.a:stop: done").says("`time_limit` of 1s");

    for (from, to, planned) in [
        ("time_limit = '1s'", "paused = false", "agent.a:start"),
        ("paused = false", "paused = true", "agent.a:stop"),
        ("paused = true", "state = 'active'", "agent.a:start"),
        ("'active'", "'archived'", "agent.a:stop"),
    ] {
        edit(&crew, from, to);
        assert!(crew.outline().contains(&planned.into()), "{to}");
        crew.confirm().exits(0);
    }
    crew.assert_converged();
    assert_eq!(crew.noted("starts").len(), 3);
}

#[test]
fn a_workspace_never_has_two_whatever_is_killed() {
    for (launch, point) in
        [("tmux", "agent:ordered"), ("tmux", "agent:launched"), ("headless", "agent:launched")]
    {
        let crew = crew(
            launch,
            "mkdir ~/only || touch ~/two; trap 'rmdir ~/only' TERM; sleep 600 & wait",
            "workspaces.a = {}",
        );
        crew.crash_at(point, &["apply", "--confirm"]);
        crew.confirm();
        wait_until("it runs", || crew.home.join("only").exists());
        crew.hiveform(&["start", "a"]).exits(1).says("has an agent already");

        edit(&crew, "a = {}", "a.paused = true");
        crew.crash_at("agent:stopped", &["apply", "--confirm"]);
        crew.confirm().exits(0);
        assert!(!crew.home.join("two").exists() && !crew.home.join("only").exists());
    }
}

#[test]
fn an_agent_that_a_person_started_is_neither_doubled_nor_stopped() {
    let crew = crew("headless", "touch ~/runs; sleep 600", "workspaces.a = {}");
    crew.hiveform(&["apply", "--confirm", "--exclude", "agent.a"]);
    let mut own = crew.spawn(&mut crew.hiveform_command(&["start", "a"]));
    wait_until("it runs", || crew.home.join("runs").exists());
    crew.assert_converged();
    edit(&crew, "a = {}", "a.state = 'archived'");
    crew.apply();
    assert!(own.ended().is_none());
}

#[test]
fn each_has_its_own_variables_and_the_secret_is_kept_nowhere() {
    let script = "echo \"$HIVEFORM_BRANCH $SHOP_TOKEN $(env | grep -c -e KEEPER -e HIVEFORM_LOG)\" | tee -a ~/saw";
    let more = "setup.env_file = '~/shop.env'\nworkspaces = { a = {}, 'b;' = {} }";
    let crew = crew("tmux", &script.replace("~/saw", "$SAW"), more);
    let saw = crew.root.join("saw");
    write(
        &crew.root.join("shop.env"),
        &format!(
            "\u{feff}# the shop\r\nexport SHOP_TOKEN=\"t0p-s3cret\"\r\nSAW={}\r\n",
            saw.display()
        ),
    );
    std::os::unix::fs::symlink(crew.root.join("shop.env"), crew.home.join("shop.env")).unwrap();
    crew.confirm();
    wait_until("both have run", || {
        std::fs::read_to_string(&saw).is_ok_and(|it| it.lines().count() == 2)
    });

    assert!(
        ["a t0p-s3cret 0", "b; t0p-s3cret 0"].iter().all(|line| read(&saw).contains(line)),
        "{}",
        read(&saw)
    );
    wait_until("its output is kept", || crew.hiveform(&["plan"]).stdout.contains("| a *** 0"));
    crew.run(crew.command("grep", &crew.home).args(["-rl", "t0p-s3cret", "."])).exits(1);
}

#[test]
fn a_dollar_in_the_env_file_is_kept_or_refused() {
    let crew = crew(
        "headless",
        "echo \"$WORD\" >> ~/saw",
        "setup.env_file = '~/shop.env'\n[workspaces.a]",
    );
    write(&crew.home.join("shop.env"), "WORD=pa$$w0rd\n");
    let refusal = crew.confirm().exits(1).says("the `$` in WORD");
    assert!(!refusal.stdout.contains("w0rd"));

    write(&crew.home.join("shop.env"), "WORD='pa$$w0rd' # costs $5\n");
    crew.confirm();
    wait_until("it has run", || crew.noted("saw") == ["pa$$w0rd"]);
}

#[test]
fn a_failed_create_needs_a_person_in_every_view() {
    let crew = crew("headless", FINISH, "setup.run = 'test -e ~/mended'\n[workspaces.a]");
    crew.confirm().exits(1);

    crew.hiveform(&["plan"]).says("did not finish: `run` failed");
    crew.hiveform(&["status"]).says("its create failed");
    crew.hiveform(UNTIL_DONE).exits(2).says("its create failed");

    write(&crew.home.join("mended"), "");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(0);
}

#[test]
fn the_agent_of_a_removed_worktree_is_stopped_before_another_starts() {
    let script = "exec 8> ~/lock; flock -n 8 || echo >> ~/two; echo >> ~/ready; sleep 600";
    let crew = crew("headless", script, "[workspaces.a]\nstate = 'active'");
    crew.confirm();
    wait_until("it runs", || crew.noted("ready").len() == 1);
    crew.script(&crew.repo, "git worktree remove --force ../shop.worktrees/a");

    crew.confirm().exits(0).says("its worktree is gone");
    wait_until("the next runs", || crew.noted("ready").len() == 2);
    assert_eq!(crew.noted("two"), [""; 0]);
}

#[test]
fn its_time_limit_holds_after_done() {
    let script = format!("{FINISH}; touch more; while :; do echo busy; sleep 0.2; done");
    let crew = crew("headless", &script, "[workspaces.a]\ntime_limit = '4s'");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).says("agent.a:stop: done");
}

#[test]
fn agents_that_only_mail_each_other_run_out_of_restarts() {
    let script = "hiveform inbox read-primary --ack-after-print
                  hiveform send --to $(echo $HIVEFORM_NAME | tr ab ba) --message $STARTS";
    let crew = crew("headless", script, "liveness.restarts = 1\nworkspaces = { a = {}, b = {} }");
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2).says("after 1 restart");
    assert_eq!(crew.noted("starts").len(), 4);
}

#[test]
fn a_question_stays_open_when_its_worktree_moves() {
    let crew = crew(
        "headless",
        "hiveform send --to-primary --question --message Which?",
        "[workspaces.a]",
    );
    crew.confirm();
    crew.hiveform(UNTIL_DONE).exits(2);
    crew.script(&crew.repo, "git worktree move ../shop.worktrees/a ../elsewhere");
    crew.confirm();
    assert_eq!(crew.outline(), ["agent.a blocked question"]);
}

#[test]
fn a_missing_program_or_trust_holds_up_the_create() {
    let crew = crew("tmux", "", "workspaces = { a.agent = 'absent', b.agent = 'claude' }");
    crew.program("claude", "");
    assert_eq!(
        crew.outline(),
        ["policy:create", "workspace.a blocked no_program", "workspace.b blocked untrusted"]
    );
    crew.hiveform(&["doctor"]).exits(2).says("`claude` does not trust").says("needs `absent`");

    crew.program("codex", "");
    write(
        &crew.home.join(".codex/config.toml"),
        &format!("projects.'{}'.trust_level = 'trusted'", crew.repo.display()),
    );
    edit(&crew, "'claude' }", "'codex' }\nhooks.agents = ['codex']");
    crew.hiveform(&["plan"]).says("has hooks that you have not reviewed");
}

#[test]
fn a_second_project_goes_by_the_first_ones_codex_hooks() {
    let rig = Rig::new();
    rig.manifest("hooks.agents = ['codex']");
    rig.apply();
    let file = rig.home.join(".codex/hooks.json");
    let other = rig.root.join("other");
    let installed = read(&file);
    rig.script(&rig.root, "git clone -q origin.git other; cp shop/hiveform.toml other");

    rig.hiveform_in(&other, &["apply", "--confirm"]).exits(0);

    assert_eq!(read(&file), installed);
    let mut event = crate::rig::bash_event(&other, "hiveform apply --confirm");
    event["turn_id"] = "1".into();
    let key = rig.plan()["project"]["key"].as_str().unwrap().to_owned();
    assert_eq!(rig.run(rig.hook_command(event).args(["--project", &key])).verdict(), "confirm");
}

#[test]
fn the_timer_finds_what_the_applying_shell_found() {
    let crew = crew("headless", FINISH, "workspaces.a = {}");
    crew.program("check", "compiler");
    crew.program("compiler", "");
    crew.script(&crew.root, "mkdir tools; mv bin/compiler tools");
    let in_shell = format!("PATH={}/tools:$PATH; \"$@\"", crew.root.display());
    crew.run(&mut crew.hiveform_within(&in_shell, &["apply", "--confirm"]));
    crew.run(crew.hiveform_command(UNTIL_DONE).env("HIVEFORM_AUTOMATION", "1")).exits(0);
}

#[test]
fn done_refuses_uncommitted_work_and_leaves_no_commits_to_a_person() {
    let crew = crew("headless", "", "workspaces.a = {}");
    crew.hiveform(&["apply", "--confirm", "--exclude", "agent.a"]);
    let worktree = crew.worktree("a");
    [".claude/settings.local.json", ".claude/notes.md", "new.rs"]
        .iter()
        .for_each(|file| write(&worktree.join(file), ""));
    let refusal = crew.hiveform_in(&worktree, &["done"]).exits(2).json();
    assert_eq!(
        (&refusal["reason"], &refusal["files"]),
        (&"uncommitted".into(), &serde_json::json!(["new.rs", ".claude/notes.md"]))
    );

    crew.script(
        &worktree,
        "rm new.rs .claude/notes.md; git worktree add -q .claude/worktrees/side",
    );
    let mut side = crew.hiveform_command(&["done"]);
    side.current_dir(worktree.join(".claude/worktrees/side"))
        .env("DEVSWARM_BUILDER_ID", crew.id("a"));
    crew.run(&mut side).exits(2).says("your host has made");

    crew.hiveform_in(&worktree, &["done"]).exits(0);
    assert!(crew.outline().contains(&"workspace.a blocked not_started".into()));
}

#[test]
fn spawn_starts_an_agent_and_archive_stops_it() {
    let crew = crew("headless", "echo \"$1\" > ~/told; echo $$ > ~/pid; sleep 600", "");
    crew.apply();
    crew.hiveform(&["spawn", "extra", "--prompt", "Look around"]).exits(0);
    wait_until("it runs", || crew.noted("pid").len() == 1);
    assert_eq!(crew.noted("told"), ["Look around"]);
    crew.hiveform(&["archive", "extra"]).exits(0);
    crate::rig::wait_until_ended(&crew.home.join("pid"));
}

#[test]
fn a_launch_command_that_came_too_late_is_named() {
    let rig = Rig::new();
    rig.manifest("workspaces.a = {}");
    rig.apply();
    rig.manifest("setup.launch = ['true']\nworkspaces.a = {}");
    rig.hiveform(&["plan"]).says("hiveform start a");
}
