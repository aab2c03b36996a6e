use jiff::Timestamp;
use reconcilers::facts::Signal;
use reconcilers::names::CommitId;

use super::*;
use crate::adapters::anti_hall::mail::message::legacy_hash;
use crate::adapters::anti_hall::registry::{members, titles};
use crate::adapters::anti_hall::writer;

#[test]
fn no_store_is_empty_and_stays_absent() {
    let rig = Rig::new();
    assert_eq!(rig.roster(), "");
    assert_eq!(rig.activity("a"), Activity::default());
    assert_eq!(titles::title(&rig.store, &id("a")).unwrap(), None);
    assert!(list(&rig.home).unwrap().is_empty());
}

#[test]
fn a_corrupt_store_is_an_error_that_names_it() {
    let rig = Rig::new();
    put(&rig.store.layout.database(), "no database".repeat(100));
    for error in [members::members(&rig.store).err(), writer::writer(&rig.store, Vec::new()).err()]
    {
        assert!(error.unwrap().to_string().contains("devswarm.db: file is not a database"));
    }
}

#[test]
fn other_projects_files_neither_show_nor_hurt() {
    let (rig, writer) = Rig::with(&["a"]);
    let other = writer::writer(&store_at(&rig.home, "other-2"), Vec::new()).unwrap();
    for name in ["open", "gone"] {
        other.register(&id(name), &rig.home.join(name)).unwrap();
    }
    other.archive(&id("gone"), UnreadMail::Keep).unwrap();
    rig.put("workspaces/torn.json", r#"{"repoKey":"other-2","#);
    rig.put("archived/empty.json", "");
    assert_eq!(rig.roster(), "a");
    let refusal = writer.archive(&id("open"), UnreadMail::Keep).unwrap_err();
    assert!(refusal.to_string().contains("belongs to another project"), "{refusal}");

    rig.put("archived/ours.json", r#"{"repoKey":"shop-1","#);
    assert!(members::members(&rig.store,).unwrap_err().to_string().contains("ours.json"));
}

#[test]
fn gates_carry_their_commit_and_titles_come_back() {
    let (rig, writer) = Rig::with(&["a"]);
    let head: CommitId = "ab".repeat(20).parse().unwrap();
    writer.set_gates(&id("a"), &GateName::defaults(), &[], Some(&head), Some("me@host")).unwrap();
    writer.set_gates(&id("a"), &[], &GateName::defaults()[1..], None, None).unwrap();
    let gates = members::members(&rig.store).unwrap().remove(0).gates;
    let gates: Vec<_> = gates.into_iter().map(|(name, mark)| (name, mark.commit)).collect();
    assert_eq!(gates, [(GateName::done(), Some(head))]);
    for title in [Some("Café \"API\""), None] {
        writer.set_title(&id("a"), title).unwrap();
        assert_eq!(titles::title(&rig.store, &id("a")).unwrap().as_deref(), title);
    }
}

#[test]
fn the_position_is_the_floor_or_else_what_older_versions_kept() {
    let (rig, _writer) = Rig::with(&["a", "b"]);
    let by_path = mesh_id(&rig.home.join("b"));
    rig.sql(&format!(
        "INSERT INTO messages (workspace_id, ts, sender, needs_reply) VALUES
         ('a', 1, 'b', 1), ('a', 2, 'a', NULL), ('a', 3, 'b', 0), ('a', 4, '{by_path}', 1),
         ('a', 5, NULL, NULL), ('*mesh-broadcast*', 6, 'b', 0)"
    ));
    let unread = || (rig.activity("a").unread_to, rig.activity("b").unread_from);
    assert_eq!((unread(), rig.activity("a").unread_from), ((5, 3), 0));
    rig.sql("INSERT INTO cursors VALUES ('a', 1, 0)");
    assert_eq!(unread(), (4, 2));
    rig.put("cursors/a.json", r#"{"line":3}"#);
    assert_eq!(unread(), (2, 1));
    rig.put("cursors/a#base.json", 0);
    rig.put("cursors/a#inst-000001.json", 2);
    rig.put("cursors/a#inst-000002.json", 5);
    assert_eq!(unread(), (3, 2));
    rig.sql("INSERT INTO reader_cursors VALUES ('a', 'store', '#floor', 4, NULL, 0)");
    assert_eq!(unread(), (1, 0));
}

#[test]
fn a_message_in_both_inbox_and_store_counts_once() {
    let (rig, _writer) = Rig::with(&["a"]);
    let lines = [r#"{"_h":"h1"}"#, "", r#"{"_h":"h2"}"#, "copied", "same", r#"{"_h":"h9"}"#];
    rig.put("inbox/a.ndjson", lines.join("\n"));
    let copied = legacy_hash(&id("a"), 2, "copied");
    rig.sql(&format!(
        "INSERT INTO messages (workspace_id, ts, hash, body) VALUES ('a', 1, 'h1', ''),
         ('a', 2, 'h2', ''), ('a', 3, '{copied}', 'copied'), ('a', 4, NULL, 'same'),
         ('a', 5, NULL, 'same')"
    ));
    assert_eq!(rig.activity("a").unread_to, 6);
    rig.put("cursors/a.json", 2);
    assert_eq!(rig.activity("a").unread_to, 4);
    rig.put("cursors/a.json", 5);
    assert_eq!(rig.activity("a").unread_to, 2);
    rig.put("cursors/a.cursor", 5);
    assert_eq!(rig.activity("a").unread_to, 0);
}

#[test]
fn the_newest_sign_of_life_wins() {
    let (rig, _writer) = Rig::with(&["my_app"]);
    let last = || rig.activity("my_app").last_signal.unwrap();
    let at = |ms| Timestamp::from_millisecond(ms).unwrap();
    rig.put("heartbeats/my_app.json", json!({"ts": 5}));
    assert_eq!(last(), (at(5), Signal::Heartbeat));
    rig.sql("INSERT INTO messages (workspace_id, ts) VALUES ('my_app', 9)");
    assert_eq!(last(), (at(9), Signal::InboundMessage));
    let folder = rig.home.join("my_app").to_string_lossy().replace(['/', '.', '_'], "-");
    put(&rig.home.join(".claude/projects").join(folder).join("session.jsonl"), "");
    assert_eq!(last().1, Signal::Transcript);

    let head = "cd".repeat(20);
    rig.put("auto-archived.json", json!({"my_app": [{"doneHead": head}, {"doneHead": null}]}));
    assert_eq!(rig.activity("my_app").auto_archived_at, [head.parse().unwrap()]);
}

#[test]
fn an_old_schema_is_read_as_it_is_and_upgraded_by_a_writer() {
    let rig = Rig::new();
    rig.sql(
        "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id TEXT NOT NULL,
                                ts INTEGER NOT NULL, hash TEXT, body TEXT, UNIQUE(hash));
         CREATE TABLE registry (id TEXT PRIMARY KEY, worktree_path TEXT, session_id TEXT);
         INSERT INTO registry VALUES ('a', '/gone/a', '');
         INSERT INTO messages (workspace_id, ts) VALUES ('a', 1)",
    );
    let before = fs::read(rig.store.layout.database()).unwrap();
    assert_eq!((rig.roster().as_str(), rig.activity("a").unread_to), ("a", 1));
    assert_eq!(fs::read(rig.store.layout.database()).unwrap(), before);
    assert_eq!(rig.writer().send_direct(&id("b"), &id("a"), Urgency::High, "hi").unwrap(), 1);
    assert_eq!(rig.activity("a").unread_to, 2);
}

#[test]
fn a_journal_is_read_and_never_written_beside() {
    let rig = Rig::new();
    let journal = |name: &str, records: &[Value]| {
        let lines: String = records.iter().map(|record| format!("{record}\n{{torn\n\n")).collect();
        rig.put(&format!("store/shop-1/journal/{name}.ndjson"), lines);
    };
    let upsert = |id| json!({"id": id, "worktreePath": "/w", "_op": "upsert", "updatedAt": 1});
    let remove =
        |id, at| json!({"id": id, "_op": "remove", "ifUpdatedAt": at, "ifSessionId": null});
    journal("registry", &[upsert("a"), upsert("b"), upsert("c"), remove("b", 0), remove("c", 1)]);
    journal("gates", &[json!({"workspaceId": "a", "name": "done", "value": true})]);
    let message = |to, hash| json!({"workspaceId": to, "ts": 1, "hash": hash, "body": "hi"});
    let to_a = ["1", "1", "2", "3"].map(|hash| message("a", hash));
    journal("messages", &[&to_a[..], &[message("b", "1"), message("b", "2")]].concat());
    journal("cursors", &[2, 1].map(|value| json!({"workspaceId": "a", "value": value})));
    let floor =
        |value| json!({"partition": "b", "ns": "store", "reader": "#floor", "value": value});
    journal("reader_cursors", &[json!({"txn": [floor(1)]}), floor(0)]);

    assert_eq!(rig.roster(), "a b");
    assert!(members::members(&rig.store,).unwrap()[0].gates.contains_key(&GateName::done()));
    assert_eq!(["a", "b"].map(|name| rig.activity(name).unread_to), [2, 1]);
    assert!(
        writer::writer(&rig.store, Vec::new()).err().unwrap().to_string().contains("is a journal")
    );
    assert_eq!(list(rig.store.layout.database().parent().unwrap()).unwrap().len(), 1);
}
