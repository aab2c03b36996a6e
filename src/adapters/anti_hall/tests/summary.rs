use super::*;
use crate::adapters::anti_hall::summary::ARCHIVE_REQUEST;

#[test]
fn the_summary_lists_mail_questions_broadcasts_and_gates() {
    let (rig, writer) = Rig::with(&["a", "b", "old"]);
    let by_path = mesh_id(&rig.home.join("b"));
    let head = "ab".repeat(20);
    rig.sql(&format!(
        "INSERT INTO messages
           (workspace_id, ts, body, sender, mtype, urgency, is_heartbeat, needs_reply, seq) VALUES
         ('a', 1, 'why?', 'b', 'direct', 'urgent', 0, 1, 1),
         ('a', 2, 'how?', '{by_path}', 'direct', 'normal', 0, 1, 2),
         ('a', 3, '[[ANTIHALL_ARCHIVE_REQUEST]]', 'left', 'direct', 'high', 0, 1, 3),
         ('*mesh-broadcast*', 4, 'news', 'b', 'broadcast', 'high', 0, 0, 4),
         ('*mesh-broadcast*', 5, 'mine', 'a', 'broadcast', 'normal', 0, 0, 5),
         ('*mesh-broadcast*', 6, 'busy', 'a', 'broadcast', 'low', 1, 0, 6),
         ('*mesh-broadcast*', 7, 'busy', 'a', 'broadcast', 'low', 1, 0, 7),
         ('old', 8, '', 'a', 'direct', 'low', 0, 0, 8), ('lost', 9, '', 'a', 'direct', 'low', 0, 0, 9);
         INSERT INTO cursors VALUES ('a', 1, 0);
         INSERT INTO broadcast_cursors VALUES ('b', 4, 0)"
    ));
    writer.set_gates(&id("a"), &[GateName::done()], &[], head.parse().ok().as_ref(), None).unwrap();
    writer.archive(&id("old"), UnreadMail::Keep).unwrap();

    let summary = rig.summary();
    let layout = &rig.store.layout;
    let expected = json!({
        "id": "a", "worktreePath": rig.home.join("a"), "sessionId": "unclaimed:a",
        "inboxPath": layout.inbox(&id("a")), "cursorPath": layout.inbox_cursor(&id("a")),
        "nudgeCommand": null, "total": 3, "cursor": 1, "unread": 2, "directUnread": 2,
        "oldestDirectUnreadTs": 2, "oldestDirectUnreadSender": by_path, "urgencyMax": "high",
        "broadcastUnread": 2, "broadcastUnreadFromOthers": 1, "broadcastUrgencyMax": "high",
        "working_on": "busy", "gates": {"done": true}, "archive_ready": true, "doneHead": head,
        "doneAt": summary["workspaces"]["a"]["doneAt"].as_i64().unwrap(),
        "archive_requested": true, "archive_request_only_unread": false,
        "pendingQuestions":
            [{"from": "b", "ts": 2, "seq": 2, "occurrences": 2, "firstTs": 1, "lastTs": 2}],
    });
    assert_eq!(summary["workspaces"]["a"], expected);
    assert_eq!(summary["workspaces"]["b"]["broadcastUrgencyMax"], "normal");
    let busy = json!({"from": "a", "summary": "busy", "ts": 7, "urgency": "low",
                      "occurrences": 2, "firstTs": 6, "lastTs": 7});
    assert_eq!(summary["recent"].as_array().unwrap()[2..], [busy]);
    assert_eq!(summary["orphans"], json!([{"id": "lost", "messageCount": 1, "unread": 1}]));
    assert_eq!(summary["archivedStranded"], json!([{"id": "old", "messageCount": 1, "unread": 1}]));
}

#[test]
fn the_tally_follows_other_writers_and_is_dropped_with_its_database() {
    let (rig, _writer) = Rig::with(&["a"]);
    let add = |count: u32, ts: u32| {
        rig.sql(&format!(
            "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
             INSERT INTO messages (workspace_id, ts) SELECT 'a', {ts} FROM n"
        ));
        rig.summary()["workspaces"]["a"]["total"].clone()
    };
    assert_eq!(add(150, 1), 150);
    assert!(rig.store.layout.summary_cache().exists());
    assert_eq!(add(3, 1), 153);
    rig.sql("DELETE FROM messages; UPDATE sqlite_sequence SET seq = 100");
    assert_eq!(add(60, 2), 60);
}

#[test]
fn a_summary_from_the_tally_is_the_one_from_all_of_history() {
    let (rig, _writer) = Rig::with(&[]);
    // Enough of them that their files are read on another thread.
    rig.sql(
        "WITH n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 70)
         INSERT INTO registry (id) SELECT 'w' || i FROM n;
         ALTER TABLE messages ADD COLUMN wake_audience TEXT",
    );
    let cache = rig.store.layout.summary_cache();
    let mut random = fastrand::Rng::with_seed(1);
    let summary = || {
        let mut summary = rig.summary();
        summary["generatedAt"].take();
        summary
    };
    for step in 0..80 {
        let one = random.u8(..4);
        let other = random.u8(..4);
        let count = random.u32(1..80);
        let urgency = Urgency::ALL[random.usize(..4)].as_str();
        let is_flagged = random.u8(..3) == 0;
        let ts = random.u32(..1000);
        let body = ["hello", ARCHIVE_REQUEST][random.usize(..2)];
        let insert = |partition: &str, flag: &str| {
            format!(
                "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
                 INSERT INTO messages (workspace_id, ts, body, sender, mtype, urgency, {flag}, seq)
                 SELECT '{partition}', {ts}, '{body}', 'w{other}', 'direct', '{urgency}',
                        {is_flagged}, {step} * 100 + i FROM n"
            )
        };
        let set = |table, value| format!("REPLACE INTO {table} VALUES ('w{one}', {value}, 0)");
        rig.sql(&match random.u8(..10) {
            0..3 => insert(&format!("w{one}"), "needs_reply"),
            3..5 => insert("*mesh-broadcast*", "is_heartbeat"),
            5 => format!(
                r#"{}; UPDATE messages SET wake_audience = '{{"members":["w{one}"]}}'
                       WHERE seq > {step} * 100"#,
                insert("*mesh-broadcast*", "is_heartbeat")
            ),
            6 => set("cursors", count),
            7 => set("broadcast_cursors", random.u32(..=step * 100)),
            8 => format!("UPDATE registry SET session_id = 'w{other}' WHERE id = 'w{one}'"),
            _ => "UPDATE registry SET session_id = NULL".into(),
        });
        let warm = summary();
        let saved = fs::read(&cache).unwrap_or_default();
        fs::write(&cache, "").unwrap();
        assert_eq!(warm, summary(), "step {step}");
        fs::write(&cache, saved).unwrap();
    }
    let saved: Value = serde_json::from_slice(&fs::read(&cache).unwrap()).unwrap();
    assert!(saved["waiting"] != json!({}) && saved["backlogs"] != json!({}));
}
