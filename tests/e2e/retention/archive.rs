//! The archive's format, which anti-hall shares.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{KEEP_NONE, MARCH, RESTORE};
use crate::rig::{Rig, read, write};

fn member(lines: &[Value]) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    lines.iter().for_each(|line| writeln!(member, "{line}").unwrap());
    member.finish().unwrap()
}

#[test]
fn a_line_holds_the_rows_columns_in_anti_halls_order() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 1, MARCH, 0);
    mesh.db.execute("UPDATE messages SET body = ?", ["a \"b\"\n\0é"]).unwrap();
    rig.apply();
    let line = &rig.archived_lines()[0];
    let expected = json!({
        "id": 1, "workspace_id": id, "ts": MARCH, "hash": "mesh:1", "body": "a \"b\"\n\0é",
        "sender": "lead", "recipient": id, "mtype": "direct", "urgency": "normal", "is_heartbeat": 0,
        "needs_reply": 0, "orig_hash": null, "instance_nonce": null, "seq": 1,
        "archivedAt": line["archivedAt"].as_i64().unwrap(),
    });
    assert_eq!(line.to_string(), expected.to_string());
}

#[test]
fn restore_reads_repeated_ids_and_past_a_member_torn_at_any_byte() {
    let (rig, mesh, id) = Rig::with_store("");
    mesh.fill_read(&id, 4, MARCH, 0);
    let line = |row: i64, hash: &str, body: &str| json!({"id": row, "workspace_id": id, "ts": MARCH, "hash": hash, "body": body});
    let first = member(&[line(1, "mesh:1", "early"), line(4, "mesh:4", "not over a body")]);
    let torn = member(&[line(3, "mesh:3", "torn")]);
    let last = [line(1, "mesh:1", "late"), line(2, "mesh:2", "two"), line(3, "other", "wrong")];
    let file = mesh.month_file("2025-03");
    let state = mesh.folder.join("retention-state.json");
    write(&file, "");
    write(&state, r#"{"phase":"armed","holds":{"other-123456":[]}}"#);
    let tears = (1..torn.len()).map(|length| torn[..length].to_vec());
    let tears = tears.map(|torn| [torn, member(&last[..1])].concat());
    let members = [first].into_iter().chain(tears).chain([torn[..30].to_vec(), member(&last)]);
    fs::write(&file, members.collect::<Vec<_>>().concat()).unwrap();
    mesh.db.execute("UPDATE messages SET body = NULL WHERE id < 4", []).unwrap();

    rig.hiveform(&RESTORE).exits(0).says("2 bodies").says("damaged");

    assert_eq!(mesh.bodies(&id), ["late", "two", "", "#4 "]);
    assert!(read(&state).contains(r#""phase":"armed""#) && read(&state).contains("other-123456"));
    rig.hiveform(&RESTORE).exits(1).says("2025-03 is damaged");
    rig.hiveform(&["retention", "restore", "--month", "2025-04"]).exits(1).says("it has 2025-03");
    rig.hiveform(&["retention", "restore", "--month", "../x"]).exits(1).says("like 2027-01");
}

#[test]
fn a_torn_member_is_taken_out_before_more_are_appended() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 2, MARCH, 50);
    rig.apply();
    let file = mesh.month_file("2025-03");
    let whole = fs::read(&file).unwrap();
    fs::write(&file, [&whole[..], &whole[..whole.len() / 2]].concat()).unwrap();
    mesh.fill_read(&id, 2, MARCH, 50);

    rig.apply();

    let ids: Vec<_> = rig.archived_lines().iter().map(|line| line["id"].clone()).collect();
    assert_eq!(ids, [1, 2, 3, 4]);
}

#[test]
fn a_month_that_cannot_be_read_is_not_taken_for_one_with_nothing_to_restore() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 2, MARCH, 50);
    rig.apply();
    let file = mesh.month_file("2025-03");
    let whole = fs::read(&file).unwrap();
    fs::write(&file, &whole[..whole.len() - 1]).unwrap();
    rig.hiveform(&RESTORE).exits(1).says("2025-03 is damaged");
    rig.hiveform(&["undo", "--confirm"]).exits(2).says("2025-03 is damaged");

    fs::write(&file, [&whole[..], &whole[..20]].concat()).unwrap();
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    rig.hiveform(&RESTORE).exits(0).says("no body that the store lacks");
}

#[test]
fn an_agent_or_a_timer_cannot_restore() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 2, MARCH, 50);
    rig.apply();
    let mut restore = rig.hiveform_command(&RESTORE);
    rig.run(restore.env("HIVEFORM_AUTOMATION", "1")).exits(1).says("is for people");
    assert_eq!(mesh.pruned(), [1, 2]);
}
