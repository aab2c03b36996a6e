//! Ways in which anti-hall once lost, hid or repeated mail.

use super::*;

#[test]
fn mail_to_either_id_of_one_agent_reaches_it_but_two_agents_stay_apart() {
    let swarm = Swarm::of(&["api", "ui"]);
    swarm.ok("shop", "register-primary --session one");
    swarm.ok("shop", "register builder --worktree . --session one");
    swarm.ok("api", "send --to builder --message first");
    swarm.ok("api", "send --to-primary --message second");
    assert_eq!(
        (swarm.unread("shop"), swarm.drain("shop")),
        (2, vec!["second".into(), "first".into()])
    );
    assert_eq!(swarm.summary()["workspaces"]["builder"]["unread"], 0);

    swarm.ok("ui", "register tab --worktree . --session other");
    swarm.ok("api", "send --to tab,ui --message hi");
    let as_tab = [("DEVSWARM_BUILDER_ID", "tab")];
    swarm.run_with("ui", "inbox read-primary --ack-after-print", &as_tab).exits(0);
    let counts =
        ["tab", "ui"].map(|id| swarm.ok("api", &format!("inbox count {id}"))["unread"].clone());
    assert_eq!(counts, [0, 1]);
}

#[test]
fn counts_and_reads_cover_both_channels_and_a_cap_loses_nothing() {
    let swarm = Swarm::of(&["api"]);
    swarm.ok("api", "register api --inbox ../inbox --cursor ../cursor");
    let line = |text: &str| json!({"_h": format!("native:{text}"), "message": text}).to_string();
    write(
        &swarm.folder("inbox"),
        &[line("both"), "plain".into(), line("both-2"), line("line")].join("\n\n"),
    );
    swarm.ok("shop", "send --to api --message row");
    let twins = "INSERT INTO messages (workspace_id, ts, hash, body)
                 VALUES ('api', 1, 'native:both', 'both'), ('api', 2, 'native:both-2', 'both-2')";
    swarm.rig.mesh().db.execute_batch(twins).unwrap();
    has(
        &swarm.ok("api", "inbox count"),
        json!({"unread": 5, "total": 5, "unreadNdjson": 4, "unreadStore": 1}),
    );
    assert_eq!(swarm.ok("api", "inbox read")["lines"][1], "plain");
    let mut delivered = Vec::new();
    for left in [3, 1, 0] {
        let taken = swarm.ok("api", "inbox read-primary --limit 2");
        swarm.ack("api", &taken);
        delivered.extend(texts(&taken));
        assert!(
            swarm.unread("api") <= left + 1
                && taken["truncatedCount"].as_u64().unwrap_or(0) <= left
        );
    }
    assert_eq!(delivered, ["row", "both", "both-2", "plain", "line"]);
    assert_eq!((swarm.unread("api"), read(&swarm.folder("cursor"))), (0, "4".into()));
}

#[test]
fn ack_to_moves_only_the_inbox_and_stops_at_its_end() {
    let swarm = Swarm::of(&["api"]);
    swarm.ok("api", "register api --inbox ../inbox --cursor ../cursor");
    write(&swarm.folder("inbox"), "one\ntwo\n");
    swarm.ok("shop", "send --to api --message row");
    has(&swarm.ok("api", "inbox ack --to 9"), json!({"cursor": 2, "unread": 1}));
    has(&swarm.ok("api", "inbox ack --to 1"), json!({"cursor": 2, "unread": 1}));
    assert_eq!(swarm.ok("api", "inbox ack")["unread"], 0);
    fs::remove_file(swarm.folder("inbox")).unwrap();
    assert_eq!(swarm.ok("api", "inbox count")["known"], false);
}

#[test]
fn an_unreadable_store_is_never_an_empty_one() {
    let swarm = Swarm::of(&["api"]);
    fs::remove_file(swarm.rig.home_file("devswarm.db-wal")).unwrap();
    write(&swarm.rig.home_file("devswarm.db"), &"not a database ".repeat(100));
    for line in [
        "inbox count",
        "inbox tick",
        "inbox read-primary",
        "mesh read",
        "roster --json",
        "workspaces",
        "diagnose --json",
        "send --to-primary --message hi",
    ] {
        has(
            &swarm.refused("api", line, "store-unavailable"),
            json!({"known": false, "storeUnavailable": true}),
        );
    }
    assert!(
        swarm
            .run("api", "healthcheck")
            .exits(2)
            .stdout
            .starts_with("healthcheck: store-unavailable\n")
    );
}

#[test]
fn a_failed_part_of_a_write_is_reported() {
    let swarm = Swarm::of(&["api"]);
    fs::remove_dir_all(swarm.file("summaries")).unwrap();
    write(&swarm.file("summaries"), "");
    let sent = swarm.ok("shop", "send --to api --message hi");
    assert!(sent["sent"] == true && sent["summaryError"].is_string(), "{sent}");
    fs::create_dir_all(swarm.file("cursors/api.json")).unwrap();
    assert_eq!(swarm.run("api", "inbox ack").exits(2).json()["storeUnavailableReason"], "EISDIR");
}

#[test]
fn another_projects_id_is_refused_by_name_before_anything_is_written() {
    let swarm = Swarm::of(&["api"]);
    swarm.ok("shop", "send --to api --message hi");
    swarm.rig.git(&swarm.rig.root, &["init", "-q", "other"]);
    for line in [
        "inbox count api",
        "inbox ack api --ack-as-owner",
        "gate api --set done",
        "ensure api --worktree . --session s",
        "register new --worktree ../api --session s",
    ] {
        let answer = swarm.refused("other", line, "project-context-mismatch");
        assert_eq!(answer["registeredRepoKey"], swarm.rig.mesh().key);
    }
}

#[test]
fn each_session_has_its_own_position_and_the_floor_waits_only_for_live_ones() {
    let swarm = Swarm::of(&["api"]);
    let mut quick = swarm.session("api", "quick");
    let slow = swarm.session("api", "slow");
    swarm.ok("shop", "send --to api --message one");
    assert_eq!(quick.drain(), ["one"]);
    assert_eq!(quick.run("inbox count")["unread"], 0);
    assert_eq!(swarm.summary()["workspaces"]["api"]["unread"], 1);
    let held = swarm.ack("api", &swarm.ok("api", "inbox read-primary"));
    assert!(held["acked"] == false && held["warning"].is_string() && swarm.unread("api") == 1);
    drop(slow);
    assert_eq!(quick.drain(), [""; 0]);
    assert_eq!(swarm.summary()["workspaces"]["api"]["unread"], 0);
}

#[test]
fn a_second_session_does_not_speak_for_a_live_primary() {
    let swarm = Swarm::of(&["api"]);
    let (mut first, mut second) = (swarm.session("shop", "first"), swarm.session("shop", "second"));
    assert_eq!(first.run("register-primary")["descriptor"]["sessionId"], "first");
    for line in ["send --to api --message hi", "inbox ack", "mesh read"] {
        assert_eq!(second.run(line)["reason"], "primary-seat-conflict");
    }
    assert_eq!(second.run("register-primary")["reason"], "live-primary-conflict");
    assert_eq!(second.run("register-primary --force")["ok"], true);
    drop(second);
    assert_eq!(first.run("send --to api --message hi")["ok"], true);
}

#[test]
fn the_read_part_of_an_inbox_is_skipped_until_the_file_is_another() {
    let swarm = Swarm::of(&["api"]);
    swarm.ok("api", "register api --inbox ../inbox --cursor ../cursor");
    let inbox = swarm.folder("inbox");
    let lines = |count| "{\"_h\":\"native:x\"}\n".repeat(count);
    write(&inbox, &(lines(199) + "torn"));
    let rows = "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
        INSERT INTO messages (workspace_id, ts, hash) SELECT 'api', i, iif(i = 1, 'native:x', NULL) FROM n";
    swarm.ok("api", "inbox ack --to 200");
    swarm.rig.mesh().db.execute_batch(rows).unwrap();
    swarm.ok("api", "inbox ack");
    let counts_after = |text: String| {
        std::fs::write(&inbox, text).unwrap();
        swarm.ok("api", "heartbeat --summary busy");
        let count = swarm.ok("api", "inbox count");
        let roster = swarm.ok("api", "workspaces list");
        assert_eq!(roster["workspaces"][0]["unread"], count["unread"]);
        [count["unread"].clone(), count["total"].clone()]
    };
    assert_eq!(counts_after(lines(199) + "torn no more\nnew\n"), [1, 102]);
    // Read again, this first line would be many.
    let start = "x\n".repeat(lines(1).len() / 2);
    assert_eq!(counts_after(start + &lines(198) + "torn no more\nnew\n"), [1, 102]);
    assert_eq!(counts_after("x\n".repeat(3000)), [2800, 3100]);
}
