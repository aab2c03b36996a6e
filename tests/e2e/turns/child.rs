use super::*;
use crate::rig::REPOSITORY;

#[test]
fn a_session_is_registered_and_told_its_own_gates() {
    let rig = swarm(
        "gates.checks.tests_passed = ['true']
         [workspaces.a]
         [workspaces.b]
         gates = ['done', 'merged', 'reviewed']",
    );
    let (a, b) = (Agent::claude(&rig, "a"), Agent::codex(&rig, "b"));
    let parts = [&*rig.id("a"), "--question", "runs `true` on your work", "hooks wake you"];
    let text = a.hears(START, &parts);
    assert!(text.len() < 1200 && !text.contains("--set"), "{text}");
    assert!(!b.hears(START, &["for: reviewed.", "Nothing wakes you"]).contains("Monitor"));
    assert_eq!(a.json("workspaces")["sessionId"], "aa");

    a.with("session_id", json!("next")).hears_nothing(PROMPT);
    assert_eq!(a.json("workspaces")["sessionId"], "next");
    let beat = a.json("heartbeats");
    assert_eq!([&beat["source"], &beat["sessionId"]], ["child-turn", "next"]);
}

#[test]
fn in_the_app_a_child_registers_under_its_builder_id_unless_that_is_inherited() {
    let rig = Rig::new();
    let app = rig.install_app("2.5.7");
    let id = rig.create_in_app(&app, "a");
    rig.create_in_app(&app, "b");
    let variables = vec![
        ("DEVSWARM_REPO_ID", REPOSITORY),
        ("DEVSWARM_BUILDER_ID", &*id),
        ("DEVSWARM_SOURCE_BRANCH", "main"),
    ];
    let [a, b, primary] = ["a", "b", "main"]
        .map(|it| Agent { variables: variables.clone(), ..Agent::claude(&rig, it) });
    a.hears_nothing(PROMPT);
    assert_eq!(rig.mesh().registered(), [&*id]);
    assert!(a.json("workspaces")["inboxPath"].is_string());
    b.hears(START, &["You are b-", "hiveform inbox pull"]);
    primary.hears(START, &["the Primary"]);
    assert_eq!(rig.id("a"), id);
    primary.run(&format!("send --to {id} --message hi"));
    a.hears(STOP, &["1 unread", "Report"]);
}

#[test]
fn an_archived_child_is_left_alone() {
    let rig = swarm("[workspaces.a]");
    rig.manifest("workspaces.a.state = 'archived'");
    rig.apply();
    for name in [START, PROMPT, TOOL, STOP] {
        Agent::claude(&rig, "a").hears_nothing(name);
    }
    rig.assert_converged();
}

#[test]
fn mail_is_announced_after_a_tool_only_when_it_is_news() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::codex(&rig, "a");
    let primary = Agent::codex(&rig, "main");
    child.hears_nothing(TOOL);
    primary.run(&format!("send --to {} --message hi", child.id()));
    child.hears(TOOL, &["1 unread message."]);
    child.hears_nothing(TOOL);
    primary.run(&format!("archive-request {}", child.id()));
    child.hears(PROMPT, &["2 unread messages, urgent, with a request to wind up"]);
    child.hears_nothing(TOOL);
    child.read_mail();
    primary.run("send --broadcast --message hi");
    assert!(!child.hears(PROMPT, &["hiveform mesh read"]).contains("unread"));
    child.hears_nothing(PROMPT);
}

#[test]
fn the_gate_holds_twice_and_again_only_after_its_cause_has_cleared() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::codex(&rig, "a");
    let primary = Agent::codex(&rig, "main");
    child.told(PROMPT);
    assert_eq!(child.with("stop_hook_active", json!(true)).fire(STOP).stdout, "{}\n");
    assert_eq!([child.blocks(), child.blocks()], [2, 0]);
    assert_eq!(child.with("session_id", json!("other")).blocks(), 2);

    child.run("heartbeat --summary working");
    let send = || primary.run(&format!("send --to {} --message hi", child.id()));
    send();
    assert_eq!(child.blocks(), 2);
    send();
    assert_eq!(child.blocks(), 0);
    child.read_mail();
    child.hears_nothing(STOP);
    send();
    child.hears(STOP, &["1 unread"]);
    write(&rig.home.join(".anti-hall/skip.json"), r#"{"devswarm-child-gate": 1e15}"#);
    child.hears_nothing(STOP);
}

#[test]
fn done_at_head_a_question_or_an_empty_tick_lets_a_child_stop() {
    let rig = swarm("[workspaces.a]\n[workspaces.b]\n[workspaces.c]");
    let [a, b, c] = ["a", "b", "c"].map(|branch| Agent::claude(&rig, branch));
    a.run("done");
    a.hears_nothing(STOP);
    rig.commit(&a.folder, "more", "work");
    rig.git(&rig.repo, &["pack-refs", "--all"]);
    a.hears(PROMPT, &["HEAD has moved"]);
    a.hears(STOP, &["hiveform done"]);
    a.run("done");
    a.hears_nothing(STOP);

    b.run("send --to-primary --question --message 'pg or sqlite?'");
    b.hears_nothing(STOP);
    c.run("heartbeat --phase build");
    c.hears(STOP, &["Report"]);
    c.run("inbox tick --child");
    c.hears_nothing(STOP);
}

#[test]
fn a_commit_voids_done_in_a_reftable_repository_too() {
    if !Rig::has_reftable() {
        return;
    }
    let rig = Rig::without_remote("shop", &["--ref-format=reftable"]);
    rig.manifest("[workspaces.a]");
    rig.apply();
    let child = Agent::claude(&rig, "a");
    child.run("done");
    child.hears_nothing(STOP);
    rig.commit(&child.folder, "more", "work");
    child.hears(STOP, &["hiveform done"]);
}

#[test]
fn an_unreadable_mailbox_holds_the_child_and_the_primary_until_it_is_mended() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::codex(&rig, "a");
    let primary = Agent::codex(&rig, "main");
    for agent in [&child, &primary] {
        agent.told(START);
    }
    let inbox = PathBuf::from(child.json("workspaces")["inboxPath"].as_str().unwrap());
    std::fs::remove_file(&inbox).and_then(|()| std::fs::create_dir(&inbox)).unwrap();
    child.run("heartbeat --summary working");
    child.hears(PROMPT, &["mailbox cannot be read"]);
    primary.hears(PROMPT, &["mail unreadable"]);
    primary.hears(STOP, &["not reading mail", &child.id()]);
    assert_eq!([child.blocks(), primary.blocks()], [2, 3]);

    std::fs::remove_dir(&inbox).unwrap();
    write(&inbox, "");
    child.run("heartbeat --summary mended");
    for agent in [child, primary] {
        agent.with("session_id", json!("next")).hears_nothing(STOP);
    }
}

#[test]
fn a_turn_that_races_with_the_archive_does_not_reopen_the_workspace() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    let id = rig.id("a");
    let worktree = rig.worktree("a");
    rig.manifest("workspaces.a.state = 'archived'");
    rig.crash_at("archive:descriptor", &["apply", "--confirm"]);

    let turn = rig.run(&mut rig.hook_command(turn_event(&worktree, "UserPromptSubmit")));
    assert_eq!(turn.verdict(), "allow");
    assert_eq!(rig.hiveform_in(&worktree, &["done"]).exits(2).json()["reason"], "archived");
    assert!(!rig.mesh().descriptor(&id).exists());
}
