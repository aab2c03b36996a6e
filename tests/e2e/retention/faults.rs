//! Retention under crashes, full disks and other writers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, process, thread};

use serde_json::json;

use super::{KEEP_NONE, MARCH, RESTORE};
use crate::rig::store::{DAY, days_ago};
use crate::rig::{Rig, write};

#[test]
fn a_kill_at_any_step_loses_nothing_and_the_same_command_finishes() {
    for step in ["begun", "archived", "uncommitted", "cleared", "compacted"] {
        let (rig, mesh, id) = Rig::with_store(&format!("{KEEP_NONE}\nmax_store_mb = 1"));
        mesh.fill(&id, 2, MARCH, 50_000);
        // Enough for two batches, where the kill comes between them.
        mesh.fill_read(&id, if step == "cleared" { 90 } else { 24 }, days_ago(3), 50_000);
        let before = mesh.all_bodies();
        let shown =
            rig.hiveform(&["retention", "status", "--json"]).json()["going"]["bodies"].clone();
        let mut saved = rig.save_plan(&["plan"]);

        rig.crash_at(&format!("prune:{step}"), &["apply", "plan.json", "--confirm"]);
        let archived: Vec<_> = rig.archived_lines().iter().map(|line| line["id"].clone()).collect();
        assert!(mesh.pruned().iter().all(|row| archived.contains(&(*row).into())), "{step}");
        rig.run(&mut saved).exits(0);

        assert_eq!(mesh.pruned().len(), shown, "{step}");
        rig.assert_converged();
        for apply in ["3", "2"] {
            rig.hiveform(&["undo", apply, "--confirm"]);
        }
        assert!(mesh.all_bodies() == before, "{step}");
    }
}

#[test]
fn senders_keep_working_while_it_runs_even_beside_a_reader_that_lingers() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 4000, MARCH, 600);
    let reader = rig.mesh();
    reader.db.execute_batch("BEGIN; SELECT count(*) FROM messages").unwrap();
    let running = AtomicBool::new(true);
    let sent: usize = thread::scope(|scope| {
        let send = || {
            let mesh = rig.mesh();
            let mut sent = 0;
            while running.load(Ordering::Relaxed) {
                mesh.send("lead", &id, "new");
                sent += 1;
                thread::sleep(std::time::Duration::from_millis(20));
            }
            sent
        };
        let senders = [scope.spawn(send), scope.spawn(send)];
        let run = rig.hiveform(&["apply", "--confirm"]);
        running.store(false, Ordering::Relaxed);
        run.exits(0);
        senders.map(|sender| sender.join().unwrap()).iter().sum()
    });
    assert_eq!(mesh.bodies(&id), [vec![""; 4000], vec!["new"; sent]].concat());
    assert_eq!(rig.archived_lines().len(), 4000);
}

#[test]
fn a_full_disk_is_an_error_that_prunes_nothing() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 2, MARCH, 20);
    rig.apply();
    mesh.fill_read(&id, 40, MARCH + DAY, 50_000);
    mesh.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();

    // No file may grow past this, and a write that would fails as on a full disk.
    let limited = ["-c", "trap '' XFSZ; ulimit -f 500; exec hiveform apply --confirm"];
    rig.run(rig.command("sh", &rig.repo).args(limited)).exits(1).says("2025-03.ndjson.gz");

    assert_eq!((mesh.pruned().len(), rig.archived_lines().len()), (2, 2));
    rig.apply();
    assert_eq!((mesh.pruned().len(), rig.archived_lines().len()), (42, 42));
}

#[test]
fn holds_or_an_inbox_that_cannot_be_read_stop_pruning() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 2, MARCH, 20);
    let state = mesh.folder.join("retention-state.json");
    write(&state, "{torn");
    assert_eq!(rig.outline(), ["retention unknown unreadable"]);

    fs::remove_file(state).unwrap();
    let inbox = mesh.folder.join(format!("inbox/{id}.ndjson"));
    fs::remove_file(&inbox).and_then(|()| fs::create_dir(&inbox)).unwrap();
    assert_eq!(rig.outline(), ["retention unknown unreadable"]);
}

#[test]
fn a_restore_changes_nothing_while_another_holds_the_retention_lock() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 3, MARCH, 20);
    let before = mesh.all_bodies();
    rig.apply();
    let lock = mesh.folder.join("locks/retention.lock");
    write(&lock, &json!({"pid": process::id(), "ts": days_ago(0), "token": "t"}).to_string());

    rig.hiveform(&RESTORE).exits(1).says("retention.lock is held");
    assert_eq!(mesh.pruned(), [1, 2, 3]);

    fs::remove_file(lock).unwrap();
    rig.hiveform(&RESTORE).exits(0);
    assert_eq!(mesh.all_bodies(), before);
}
