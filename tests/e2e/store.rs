//! The store's findings and repairs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::rig::mesh::Mesh;
use crate::rig::store::days_ago;
use crate::rig::{Rig, read, write};

fn summary(mesh: &Mesh) -> Value {
    serde_json::from_str(&read(&mesh.folder.join(format!("summaries/{}.json", mesh.key)))).unwrap()
}

fn edit_descriptor(mesh: &Mesh, id: &str, field: &str, value: Value) {
    let mut descriptor: Value = serde_json::from_str(&read(&mesh.descriptor(id))).unwrap();
    descriptor[field] = value;
    write(&mesh.descriptor(id), &descriptor.to_string());
}

#[test]
fn an_orphans_mail_is_saved_before_it_counts_as_read() {
    for step in ["saved", "raised"] {
        let (rig, mesh, _) = Rig::with_store("");
        ["read", "one", "two"].iter().for_each(|body| mesh.send("lead", "lost", body));
        mesh.set_position("lost", 1);
        rig.hiveform(&["apply", "--confirm"]).exits(2).says("2 unread messages");

        let mut saved = rig.save_plan(&["plan"]);
        let crashed = rig.run_at_terminal(saved.env("HIVEFORM_CRASH_AT", format!("reap:{step}")));
        assert_eq!(crashed.code, None);
        let file = read(&mesh.folder.join("reaped/lost.ndjson"));
        let lines = file.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert!(lines.map(|line| line["message"]["body"].clone()).eq(["one", "two"]));

        rig.run_at_terminal(saved.env_remove("HIVEFORM_CRASH_AT"));
        assert_eq!(mesh.bodies("lost"), ["read", "one", "two"]);
        rig.assert_converged();
    }
}

#[test]
fn mail_that_came_after_the_plan_is_not_reaped() {
    let (rig, mesh, _) = Rig::with_store("");
    mesh.send("lead", "lost", "one");
    let mut saved = rig.save_plan(&["plan"]);
    mesh.send("lead", "lost", "two");
    rig.run_at_terminal(&mut saved).exits(2).says("`rows` was 1 and is now 2");
    assert_eq!(rig.outline(), ["mesh.lost:reap"]);
}

#[test]
fn held_and_archived_partitions_are_quiet() {
    let (rig, mesh, id) = Rig::with_store("");
    mesh.send("lead", "lost", "kept");
    mesh.send("lead", &id, "stranded");
    rig.manifest("mesh.held = [\"lost\"]\nworkspaces.api.state = \"archived\"");
    rig.apply();
    rig.assert_converged();
    assert_eq!(summary(&mesh)["heldPartitions"][0]["id"], "lost");

    rig.manifest("");
    assert_eq!(rig.outline(), ["policy:update"]);
    rig.hiveform(&["apply", "--confirm"]);
    assert_eq!(rig.outline(), ["mesh.lost:reap"]);
}

#[test]
fn the_row_of_a_removed_worktree_is_retired_once_nothing_else_reports_it() {
    for unread in [false, true] {
        let (rig, mesh, id) = Rig::with_store("");
        rig.manifest("[workspaces.api]");
        fs::remove_dir_all(rig.worktree("api")).unwrap();
        assert_eq!(rig.outline(), ["workspace.api unhealthy worktree_gone"]);
        rig.git(&rig.repo, &["worktree", "prune"]);
        assert_eq!(rig.outline(), ["workspace.api unhealthy vanished"]);

        rig.manifest("");
        if unread {
            mesh.send("lead", &id, "never read");
            assert_eq!(rig.outline(), [format!("mesh.{id}:reap")]);
            rig.apply_destructive().exits(0);
            assert!(read(&mesh.folder.join(format!("reaped/{id}.ndjson"))).contains("never read"));
        } else {
            assert_eq!(rig.outline(), [format!("mesh.{id}:update")]);
            rig.apply();
        }
        assert!(!mesh.registered().contains(&id) && mesh.marker(&id).exists());
        rig.assert_converged();
    }
}

#[test]
fn a_row_and_a_descriptor_are_made_to_agree() {
    let (rig, mesh, id) = Rig::with_store("");
    let row =
        || mesh.rows("SELECT id, worktree_path, session_id, inbox_path FROM registry ORDER BY id");
    let before = row();
    let repair = [format!("mesh.{id}:update")];
    let sql = |statement| _ = mesh.db.execute(statement, [&id]).unwrap();
    let damage: [&dyn Fn(); 4] = [
        &|| sql("DELETE FROM registry WHERE id = ?"),
        &|| sql("UPDATE registry SET session_id = 'old' WHERE id = ?"),
        &|| fs::remove_file(mesh.descriptor(&id)).unwrap(),
        &|| {
            sql("UPDATE registry SET session_id = 'old' WHERE id = ?");
            edit_descriptor(&mesh, &id, "inboxPath", Value::Null);
        },
    ];
    for damage in damage {
        damage();
        assert_eq!(rig.outline(), repair);
        rig.apply();
        assert!(row() == before && mesh.descriptor(&id).exists());
    }

    edit_descriptor(&mesh, &id, "worktreePath", json!(rig.repo));
    assert_eq!(rig.outline(), [format!("mesh.{id} unhealthy conflict")]);
}

#[test]
fn an_interrupted_archive_is_finished_unless_that_would_strand_mail() {
    for unread in [false, true] {
        let (rig, mesh, id) = Rig::with_store("");
        rig.manifest("project.unmanaged = \"ignore\"");
        let intent = mesh.folder.join(format!("recovery-intent/{id}.json"));
        write(&mesh.marker(&id), &read(&mesh.descriptor(&id)));
        write(&intent, &json!({"id": id, "op": "archive"}).to_string());
        mesh.db.execute("DELETE FROM registry WHERE id = ?", [&id]).unwrap();
        if unread {
            mesh.send("lead", &id, "one more thing");
        }
        assert_eq!(rig.outline(), [format!("mesh.{id}:update")]);
        rig.apply();
        assert_eq!(mesh.registered().contains(&id), unread);
        assert_eq!((mesh.descriptor(&id).exists(), mesh.marker(&id).exists()), (unread, !unread));
        assert!(!intent.exists());
        rig.assert_converged();
    }
}

#[test]
fn a_summary_from_before_the_last_message_is_made_again() {
    let (rig, mesh, id) = Rig::with_store("");
    mesh.db.execute("UPDATE registry SET updated_at = 0", []).unwrap();
    mesh.fill(&id, 1, days_ago(1), 5);
    let path = mesh.folder.join(format!("summaries/{}.json", mesh.key));
    for stale in [json!({"generatedAt": days_ago(2)}).to_string(), "{torn".into()] {
        write(&path, &stale);
        assert_eq!(rig.outline(), ["store:update"]);
        rig.apply();
        assert_eq!(summary(&mesh)["workspaces"][&id]["unread"], 1);
    }
}

/// Swaps the database for a journal that has a torn line, repeated hashes and every kind of position.
fn journal_store() -> (Rig, std::path::PathBuf, String) {
    let (rig, mesh, id) = Rig::with_store("");
    let folder = mesh.store_file("");
    drop(mesh);
    fs::remove_dir_all(&folder).unwrap();
    let put = |name: &str, records: &[Value]| {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        write(&folder.join(format!("journal/{name}.ndjson")), &(lines + "{\"torn"));
    };
    let mail =
        |to: &str, hash, body| json!({"workspaceId": to, "ts": 1, "hash": hash, "body": body});
    put(
        "messages",
        &[
            mail(&id, "a", "one"),
            mail(&id, "a", "repeat"),
            mail("other", "a", "two"),
            mail(&id, "b", "three"),
        ],
    );
    put("registry", &[json!({"id": id, "worktreePath": rig.worktree("api"), "_op": "upsert"})]);
    put(
        "cursors",
        &[json!({"workspaceId": id, "value": 1}), json!({"workspaceId": "other", "value": 1})],
    );
    put("broadcast_cursors", &[json!({"workspaceId": id, "value": 7})]);
    put("gates", &[json!({"workspaceId": id, "name": "reviewed", "value": true})]);
    let reader =
        json!({"partition": id, "ns": "store", "reader": "h:1:1", "value": 1, "retiredLine": 1});
    put("reader_cursors", &[json!({"txn": [reader]})]);
    write(&folder.join("BACKEND"), "journal");
    (rig, folder, id)
}

#[test]
fn a_journal_is_migrated_whole_and_kept_whatever_the_step_of_a_kill() {
    for step in ["built", "unmarked", "switched"] {
        let (rig, folder, id) = journal_store();
        let journal = read(&folder.join("journal/messages.ndjson"));
        rig.declare_api("[retention]");
        rig.assert_writes_nothing(|| assert_eq!(rig.outline(), ["store:migrate"]));

        rig.crash_at(&format!("migrate:{step}"), &["apply", "--confirm"]);
        rig.declare_api("[workspaces.ui]\nstate = \"active\"");
        rig.apply();

        let mesh = rig.mesh();
        assert_eq!([mesh.bodies(&id), mesh.bodies("other")].concat(), ["one", "three", "two"]);
        let positions =
            "SELECT value FROM broadcast_cursors UNION ALL SELECT retired_line FROM reader_cursors
                         WHERE reader = 'h:1:1'";
        assert_eq!(mesh.rows(positions).concat(), [7.into(), 1.into()]);
        let entry = &summary(&mesh)["workspaces"][&id];
        assert_eq!((&entry["unread"], &entry["gates"]), (&json!(1), &json!({"reviewed": true})));
        assert_eq!(read(&folder.join("journal/messages.ndjson")), journal);
        rig.assert_converged();
    }
}

#[test]
fn a_journal_is_not_migrated_over_a_database_or_against_the_variable() {
    let (rig, folder, _) = journal_store();
    let mut forced = rig.hiveform_command(&["apply", "--confirm"]);
    rig.run(forced.env("ANTIHALL_DEVSWARM_STORE_BACKEND", "journal")).exits(2).says("unset it");
    assert!(!folder.join("devswarm.db").exists());
    write(&folder.join("devswarm.db"), "another writer's");
    assert_eq!(rig.outline(), ["store blocked split"]);
}

#[test]
fn a_store_that_cannot_be_used_is_reported_and_left_as_it_was() {
    let (rig, mesh, id) = Rig::with_store("[retention]\nkeep_per_partition = 0");
    mesh.fill_read(&id, 3, days_ago(90), 5);
    let path = mesh.store_file("devswarm.db");
    let fails = |code, text: &str| {
        let before = fs::read(&path).unwrap();
        rig.hiveform(&["apply", "--confirm"]).exits(code).says(text);
        assert!(fs::read(&path).unwrap() == before);
    };
    mesh.db.execute_batch("PRAGMA user_version = 2").unwrap();
    drop(mesh);
    fails(2, "schema version 2");
    rig.mesh().db.execute_batch("PRAGMA user_version = 0").unwrap();

    let locker = rig.mesh();
    locker.db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("locked");
    drop(locker);
    assert_eq!((rig.mesh().pruned().len(), rig.archived_lines().len()), (0, 0));

    fs::write(&path, "not a database, but long enough to be taken for one").unwrap();
    assert_eq!(rig.outline(), ["store unknown unreadable"]);
    fails(2, "not a database");
}

#[test]
fn a_read_only_store_is_reported_until_all_of_it_can_be_written() {
    let (rig, mesh, id) = Rig::with_store("[retention]\nkeep_per_partition = 0");
    mesh.fill_read(&id, 3, days_ago(90), 5);
    let [database, log, index] =
        ["", "-wal", "-shm"].map(|end| mesh.store_file(&format!("devswarm.db{end}")));
    drop(mesh);
    let chmod = |path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    // root may write anything, unless it gives that up.
    let (program, words): (_, &[_]) = match rustix::process::geteuid().is_root() {
        true => ("setpriv", &["--bounding-set=-dac_override", "--inh-caps=-dac_override"]),
        false => ("env", &[]),
    };
    let mut apply = rig.command(program, &rig.repo);
    apply.args(words).args(["hiveform", "apply", "--confirm"]);
    let before = fs::read(&database).unwrap();

    chmod(&database, 0o400);
    rig.run(&mut apply).exits(2).says("devswarm.db cannot be written");
    chmod(&database, 0o600);
    chmod(&log, 0o600);
    rig.run(&mut apply).exits(2).says("devswarm.db-shm cannot be written");
    assert!(fs::read(&database).unwrap() == before);

    chmod(&index, 0o600);
    rig.run(&mut apply).exits(0);
    assert_eq!(rig.mesh().pruned(), [1, 2, 3]);
}

#[test]
fn older_and_newer_columns_are_no_obstacle() {
    let (rig, mesh, id) = Rig::with_store("[retention]\nkeep_per_partition = 0");
    mesh.fill(&id, 3, days_ago(90), 5);
    let reshape = "DROP TABLE reader_cursors; ALTER TABLE messages DROP COLUMN instance_nonce;
                   ALTER TABLE messages ADD COLUMN chat_kind DEFAULT 'ack';
                   INSERT INTO cursors SELECT id, 2, 0 FROM registry";
    mesh.db.execute_batch(reshape).unwrap();
    rig.assert_writes_nothing(|| assert_eq!(rig.outline(), ["retention:prune"]));
    rig.apply();
    assert_eq!(mesh.pruned(), [1, 2]);
    assert_eq!(mesh.rows("SELECT 1 FROM messages WHERE chat_kind = 'ack'").len(), 3);
}

/// What a kill leaves in the instant in which SQLite turns a new file to WAL mode.
#[test]
fn a_database_cut_off_at_its_first_page_is_made_again() {
    let rig = Rig::new();
    rig.manifest("[workspaces.api]");
    let key = rig.plan()["project"]["key"].as_str().unwrap().to_owned();
    let state = format!(".local/state/hiveform/{key}/state.db");
    for file in [state, format!(".anti-hall/devswarm/store/{key}/devswarm.db")] {
        let path = rig.home.join(file);
        write(&path, "");
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch("PRAGMA journal_mode = WAL")
            .unwrap();
        // The magic, no pages, a nonce, an empty file before, and the sizes of a sector and a page.
        let header = [0xd9d5_05f9_u32, 0x20a1_63d7, 0, 1, 0, 512, 4096].map(u32::to_be_bytes);
        let mut journal = header.concat();
        journal.resize(512, 0);
        fs::write(path.with_extension("db-journal"), journal).unwrap();
    }
    assert_eq!(rig.outline(), ["policy:create", "workspace.api:create"]);
    rig.apply();
    rig.assert_converged();
    assert_eq!(rig.mesh().registered().len(), 1);
}
