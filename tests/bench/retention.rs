//! Archiving and pruning, beside `sqlite3 | gzip -6` and one UPDATE.

use std::fs;
use std::process::Command;

use walkdir::WalkDir;

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL};

const APPLY: [&str; 4] = ["apply", "--confirm", "--target", "retention"];

/// A store whose every round starts from the same bytes.
struct Aged {
    swarm: Swarm,
    bodies: u64,
}

impl Aged {
    fn new(messages: usize, rules: &str) -> Self {
        let swarm = Swarm::new(Size { files: 20, messages, finished: 0, ..USUAL });
        let rig = &swarm.rig;
        rig.manifest(&format!("{}[retention]\n{rules}", swarm.workspace_tables()));
        fs::copy(&swarm.database, rig.root.join("untouched.db")).unwrap();
        let status = rig.hiveform(&["retention", "status", "--json"]).json();
        Self { bodies: status["going"]["bodies"].as_u64().unwrap(), swarm }
    }

    /// Puts the store back, on disk, and returns the command.
    fn fresh(&self, command: Command) -> Command {
        let Swarm { rig, database, .. } = &self.swarm;
        let _ = fs::remove_dir_all(rig.home.join(".anti-hall/devswarm/archive"));
        fs::remove_dir_all(database.with_file_name("")).unwrap();
        fs::create_dir(database.with_file_name("")).unwrap();
        fs::copy(rig.root.join("untouched.db"), database).unwrap();
        fs::File::open(database).unwrap().sync_all().unwrap();
        command
    }
}

pub fn usual() {
    let aged = Aged::new(USUAL.messages, "days = 27");
    let Swarm { rig, database, .. } = &aged.swarm;
    rig.hiveform(&APPLY).exits(0);
    let files = WalkDir::new(rig.home.join(".anti-hall/devswarm/archive")).min_depth(2);
    let our_bytes: u64 = files.into_iter().map(|it| it.unwrap().metadata().unwrap().len()).sum();
    // The peer is told which rows, and has no rule to judge.
    let pruned = "SELECT group_concat(id) FROM messages WHERE body IS NULL";
    let db = rusqlite::Connection::open(database).unwrap();
    let ids: String = db.query_row(pruned, [], |row| row.get(0)).unwrap();
    drop(db);
    for (file, sql) in [
        ("select.sql", format!("SELECT * FROM messages WHERE id IN ({ids});")),
        ("update.sql", format!("UPDATE messages SET body = NULL WHERE id IN ({ids}); VACUUM;")),
    ] {
        fs::write(rig.repo.join(file), sql).unwrap();
    }
    let script =
        "sqlite3 -json \"$0\" < select.sql | gzip -6 > peer.gz; sqlite3 \"$0\" < update.sql";
    let pipeline = || aged.fresh(program(rig, "sh", &["-ec", script, database.to_str().unwrap()]));
    let peer = is_installed("sqlite3").then_some(("`sqlite3 \\| gzip -6`", &pipeline as Prepare));
    let work = format!("`apply`, pruning {} bodies, then VACUUM", aged.bodies);
    let apply = || aged.fresh(rig.hiveform_command(&APPLY));
    compare(&work, 7, &apply, peer);
    if let Ok(theirs) = fs::metadata(rig.repo.join("peer.gz")) {
        let [ours, theirs] = [our_bytes, theirs.len()].map(|bytes| bytes as f64 / 1e6);
        let more = (ours / theirs - 1.0) * 100.0;
        println!("| Its archive | {ours:.2} MB | | `gzip -6` | {theirs:.2} MB | {more:+.0}% | |");
    }
}

pub fn large() {
    let aged = Aged::new(10 * USUAL.messages, "max_store_mb = 0");
    let rig = &aged.swarm.rig;
    let work = |verb| format!("`{verb}`, pruning {} of 500000 messages", aged.bodies);
    compare(&work("plan"), 5, &|| rig.hiveform_command(&["plan"]), None);
    compare(&work("apply"), 1, &|| aged.fresh(rig.hiveform_command(&APPLY)), None);

    // The senders start over five seconds, and one refusal fails the row.
    let script = r#"
        hiveform "$@" & pids=$!
        cd "$0"
        for n in $(seq 100); do
            hiveform send --to-primary --message $n & pids="$pids $!"
            sleep 0.05
        done
        for pid in $pids; do wait $pid; done"#;
    let child = aged.swarm.worktree("w7");
    let words = [&["-ec", script, child.to_str().unwrap()], &APPLY[..]].concat();
    let beside_senders = || aged.fresh(program(rig, "sh", &words));
    compare(&format!("{}, while 100 agents send", work("apply")), 1, &beside_senders, None);
}
