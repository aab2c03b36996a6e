//! The roster and the mesh's health.

use super::*;

#[test]
fn the_roster_is_a_table_of_who_does_what() {
    let swarm = Swarm::of(&["api", "old", "ui"]);
    swarm.rig.manifest("workspaces.old.state = 'archived'");
    swarm.rig.apply();
    swarm.ok("api", "heartbeat --summary 'Parsing\n\u{1b}[2J orders'");
    swarm.ok("api", "send --to ui --question --urgency high --message which");
    swarm.ok("ui", "done");
    let mut text = String::new();
    swarm.rig.assert_writes_nothing(|| text = swarm.run("shop", "roster --all").exits(0).stdout);
    let filters = vec![
        (r"\d+s ago *", "[now]  "),
        ("-[0-9a-f]{8}", "-00000000"),
        ("shop-[0-9a-f]{6}", "shop-000000"),
    ];
    insta::with_settings!({filters => filters}, { insta::assert_snapshot!(text) });
    let roster = swarm.ok("ui", "roster --json");
    has(&roster, json!({"count": 3, "liveCount": 3, "archivedCount": 1, "known": true}));
    has(
        &roster["workspaces"][2],
        json!({"id": "ui", "directUnread": 1, "urgencyMax": "high", "hints": ["done"]}),
    );
    assert_eq!(roster["workspaces"][2]["pendingQuestions"][0]["from"], "api");
    assert_eq!(swarm.ok("home", "workspaces list")["count"], 0);
}

#[test]
fn views_create_no_store_and_read_one_without_hiveforms_indexes() {
    let views = [
        "roster --json",
        "workspaces list",
        "diagnose --json",
        "healthcheck --json",
        "mesh history",
    ];
    let swarm = Swarm::of(&[]);
    let look = || views.map(|line| swarm.ok("shop", line));
    swarm.rig.assert_writes_nothing(|| drop(look()));
    swarm.ok("shop", "send --broadcast --message news");
    let indexed = look();
    for index in swarm.column("SELECT name FROM sqlite_master WHERE name LIKE 'hiveform%'") {
        swarm.rig.mesh().db.execute_batch(&format!("DROP INDEX {index}")).unwrap();
    }
    swarm.rig.assert_writes_nothing(|| assert_eq!(look(), indexed));
}

#[test]
fn health_is_degraded_by_mail_that_nobody_will_read() {
    let swarm = Swarm::of(&["api"]);
    swarm.ok("shop", "send --to api --message hi");
    assert_eq!(swarm.run("shop", "healthcheck").exits(0).stdout, "healthcheck: ok\n");
    swarm.rig.mesh().send("api", "lost", "hello");
    fs::remove_dir_all(swarm.folder("api")).unwrap();
    let health = swarm.run("shop", "healthcheck --json").exits(2).json();
    has(&health["counts"], json!({"orphans": 1, "stale": 1, "splits": 0, "unreadTotal": 1}));
    swarm
        .run("shop", "diagnose")
        .exits(0)
        .says("! lost: 1 unread message")
        .says("its worktree is gone");
    swarm.run("shop", "roster").exits(0).says("worktree-gone");
    swarm.refused("shop", "gate api --set done", "no-head");
}

#[test]
fn a_message_to_a_room_is_for_its_members_alone() {
    let swarm = Swarm::of(&["api", "db", "ui"]);
    swarm.ok("api", "send --broadcast --urgency high --message schema");
    swarm.ok("api", "send --broadcast --message lunch");
    swarm.ok("api", "send --broadcast --message tables");
    // As anti-hall's engine stores them. A plain list names only those who are woken.
    let as_the_engine = r#"ALTER TABLE messages ADD COLUMN wake_audience TEXT;
        UPDATE messages SET wake_audience =
            iif(body = 'lunch', '["db"]', '{"room":"data","members":["api","db"],"wake":["db"]}')"#;
    swarm.rig.mesh().db.execute_batch(as_the_engine).unwrap();
    swarm.ok("ui", "send --to db --message hello");

    let counts = |all: u8, others: u8, urgency: &str| json!({"broadcastUnread": all, "broadcastUnreadFromOthers": others, "broadcastUrgencyMax": urgency});
    let workspaces = &swarm.summary()["workspaces"];
    has(&workspaces["api"], counts(3, 0, "high"));
    has(&workspaces["db"], counts(3, 3, "high"));
    has(&workspaces["ui"], counts(1, 1, "normal"));
    assert!(!swarm.run("ui", "roster").says("lunch").stdout.contains("schema"));

    assert_eq!(texts(&swarm.ok("db", "mesh read")), ["schema", "lunch", "tables"]);
    let read = swarm.ok("ui", "mesh read");
    assert_eq!(texts(&read), ["lunch"]);
    assert_eq!(read["newCursor"], 3);
}
