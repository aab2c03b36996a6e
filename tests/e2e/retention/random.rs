//! Random stores, held against the eligibility rules as they are written.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use rusqlite::params;
use serde_json::json;

use crate::rig::mesh::Mesh;
use crate::rig::store::days_ago;
use crate::rig::{Rig, write};

const BROADCAST: &str = "*mesh-broadcast*";

#[derive(Debug)]
struct Row {
    id: i64,
    partition: String,
    days_old: i64,
    body: Option<String>,
    sender: String,
    is_heartbeat: bool,
    needs_reply: bool,
}

struct Store {
    rows: Vec<Row>,
    keep: usize,
    /// For each direct partition, the position of each of its readers.
    positions: Vec<(String, usize)>,
    broadcasts_read: i64,
    inbox: (String, Vec<String>),
    held: (i64, i64),
}

impl Store {
    fn random(mesh: &Mesh, id: &str, random: &mut Rng) -> Self {
        let row = |row| {
            let partition = random.choice([id, "gone", "odd name", BROADCAST, BROADCAST]).unwrap();
            let body = match random.u8(..20) {
                0 => None,
                1 => Some(String::new()),
                2..6 => Some("again".into()),
                _ => Some(format!("é \"{row}\"")),
            };
            let senders = if row < 60 { 8 } else { 2 };
            Row {
                id: row,
                partition: partition.into(),
                days_old: random.choice([3, 20, 40, 70, 100]).unwrap(),
                body,
                sender: format!("s{}", random.u8(..senders)),
                is_heartbeat: partition == BROADCAST && random.bool(),
                needs_reply: random.u8(..10) == 0,
            }
        };
        let rows: Vec<_> = (1..=400).map(row).collect();
        let insert = "INSERT INTO messages (id, workspace_id, ts, hash, body, sender, is_heartbeat,
                        needs_reply, seq) VALUES (?1, ?2, ?3, 'h' || ?1, ?4, ?5, ?6, ?7, ?1)";
        let transaction = mesh.db.unchecked_transaction().unwrap();
        for Row { id, partition, days_old, body, sender, is_heartbeat, needs_reply } in &rows {
            let at = days_ago(*days_old);
            let values = params![id, partition, at, body, sender, is_heartbeat, needs_reply];
            transaction.execute(insert, values).unwrap();
        }
        let positions = [id, "gone"].iter().flat_map(|id| readers(mesh, id, random)).collect();
        let broadcasts_read = if random.bool() { random.i64(..400).max(0) + 100 } else { 0 };
        if broadcasts_read > 0 {
            let insert = "INSERT INTO broadcast_cursors SELECT id, ?, 0 FROM registry";
            transaction.execute(insert, [broadcasts_read]).unwrap();
        }
        transaction.commit().unwrap();
        let lines: Vec<_> =
            rows.iter().filter(|_| random.u8(..8) == 0).flat_map(|row| row.body.clone()).collect();
        write(&mesh.folder.join(format!("inbox/{id}.ndjson")), &lines.join("\n"));
        let first = random.i64(1..400);
        let hold = |first, until| json!({"minId": first, "maxId": first + 30, "until": until});
        let holds =
            json!({"holds": {&mesh.key: [hold(first, days_ago(-1)), hold(1, days_ago(1))]}});
        write(&mesh.folder.join("retention-state.json"), &holds.to_string());
        let keep = random.choice([0, 5, 30]).unwrap();
        let held = (first, first + 30);
        Self { rows, keep, positions, broadcasts_read, inbox: (id.into(), lines), held }
    }

    fn may_go(&self, row: &Row) -> bool {
        let all: Vec<_> = self.rows.iter().filter(|it| it.partition == row.partition).collect();
        let position = all.iter().position(|it| it.id == row.id).unwrap() + 1;
        let body = row.body.clone().unwrap_or_default();
        let is_done_with = if row.partition == BROADCAST {
            let same = |a: &&Row, b: &&Row| {
                let text = |it: &Row| it.body.clone().unwrap_or_default();
                a.sender == b.sender && text(a) == text(b)
            };
            let is_superseded =
                || all[position..].iter().any(|it| it.is_heartbeat && it.sender == row.sender);
            all[position - 1..].chunk_by(same).count() > 51
                && if row.is_heartbeat { is_superseded() } else { row.id <= self.broadcasts_read }
        } else {
            let readers = self.positions.iter().filter(|(id, _)| *id == row.partition);
            position <= readers.map(|(_, read)| *read).min().unwrap_or(0)
                && !(row.partition == self.inbox.0 && self.inbox.1.contains(&body))
        };
        !body.is_empty()
            && row.days_old > 30
            && position + self.keep <= all.len()
            && is_done_with
            && !row.needs_reply
            && !(self.held.0..=self.held.1).contains(&row.id)
    }
}

/// Gives a partition some of each kind of cursor. Returns the positions that count.
fn readers(mesh: &Mesh, id: &str, random: &mut Rng) -> Vec<(String, usize)> {
    let mut some = || random.bool().then(|| random.u32(20..100));
    let floor = some();
    let live = some();
    let resumed = some();
    let row = some();
    let file = some();
    let readers = [
        ("#floor", floor, None),
        ("h:1:1", live, None),
        ("h:2:2", resumed, Some(3)),
        ("h:3:3", Some(3), Some(3)),
    ];
    for (reader, value, retired) in readers.iter().filter(|(_, value, _)| value.is_some()) {
        let insert = "INSERT INTO reader_cursors VALUES (?, 'store', ?, ?, ?, 0)";
        mesh.db.execute(insert, params![id, reader, value, retired]).unwrap();
    }
    mesh.db.execute("INSERT INTO cursors SELECT ?1, ?2, 0 WHERE ?2", params![id, row]).unwrap();
    let path = mesh.folder.join(format!("cursors/{id}.json"));
    match file {
        Some(value) => write(&path, &value.to_string()),
        None => _ = fs::remove_file(path),
    }
    let legacy = row.max(file);
    let counted = [floor.or(legacy).or(Some(0)), live, resumed, legacy].into_iter().flatten();
    counted.map(|read| (id.to_owned(), read as usize)).collect()
}

#[test]
fn exactly_the_eligible_bodies_go_and_with_the_archive_nothing_is_missing() {
    let (rig, mesh, id) = Rig::with_store("");
    let envelopes = "SELECT id, workspace_id, ts, hash, sender, needs_reply, seq FROM messages";
    let others = || {
        let positions = ["reader_cursors", "cursors", "broadcast_cursors"];
        (mesh.rows(envelopes), positions.map(|table| mesh.rows(&format!("SELECT * FROM {table}"))))
    };
    for seed in 0..20 {
        let empty = "DELETE FROM messages; DELETE FROM reader_cursors; DELETE FROM cursors;
                     DELETE FROM broadcast_cursors";
        mesh.db.execute_batch(empty).unwrap();
        mesh.archive_files().iter().for_each(|file| fs::remove_file(file).unwrap());
        let store = Store::random(&mesh, &id, &mut Rng::with_seed(seed));
        let bodies = mesh.all_bodies();
        let rest = others();
        rig.declare_api(&format!("[retention]\nkeep_per_partition = {}", store.keep));

        rig.hiveform(&["apply", "--confirm", "--target", "retention"]).exits(0);

        let mut now = mesh.all_bodies();
        let mut gone = BTreeSet::new();
        for line in rig.archived_lines() {
            let row = line["id"].as_i64().unwrap();
            assert_eq!(now.insert(row, line["body"].as_str().map(Into::into)), Some(None));
            gone.insert(row);
        }
        assert!(now == bodies && others() == rest, "seed {seed}");
        assert!(!gone.is_empty(), "seed {seed}");
        for row in &store.rows {
            assert_eq!(gone.contains(&row.id), store.may_go(row), "seed {seed}: {row:?}");
        }
    }
}
