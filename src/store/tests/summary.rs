use super::*;

#[test]
fn the_summary_lists_mail_questions_broadcasts_and_gates() {
    let (rig, writer) = Rig::with(&["a", "b", "old"]);
    let (by_path, head) = (mesh_id(&rig.home.join("b")), "ab".repeat(20));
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
    assert!(rig.store.layout.tally().exists());
    assert_eq!(add(3, 1), 153);
    rig.sql("DELETE FROM messages; UPDATE sqlite_sequence SET seq = 100");
    assert_eq!(add(60, 2), 60);
}
