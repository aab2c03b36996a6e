//! What a long record of finished tasks costs, and `status --brief` beside worktrunk's listing.

use std::fs;
use std::io::Write;

use rusqlite::Connection;

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::rig::{Rig, Terminal, read, write};
use crate::swarm::{repository, settle_index};

const OPEN: usize = 30;
const FINISHED: usize = 5000;
/// The task that really runs. The others are copies of what it leaves behind.
const MODEL: &str = "model-task";

pub fn finished() {
    let [fresh, old] = [false, true].map(project);
    let status = old.hiveform(&["status"]).exits(0).says("Finished earlier: 5000 landed.").stdout;
    assert!(status.contains("Nothing needs you") && status.lines().count() <= OPEN + 6, "{status}");
    for words in ["plan", "status", "report", "status --brief"] {
        let arguments = Vec::from_iter(words.split(' '));
        let with_none = || fresh.hiveform_command(&arguments);
        let work = format!("`{words}`, {OPEN} open and {FINISHED} finished tasks");
        let ours = || old.hiveform_command(&arguments);
        compare(&work, 31, &ours, Some(("The same with none", &with_none as Prepare)));
    }
    for (rig, what) in [(&fresh, "no"), (&old, "5,000")] {
        let list = || program(rig, "wt", &["list", "--format", "json"]);
        let peer = is_installed("wt").then_some(("`wt list --format json`", &list as Prepare));
        let work = format!("`status --brief`, {OPEN} open tasks and {what} finished");
        compare(&work, 31, &|| rig.hiveform_command(&["status", "--brief"]), peer);
    }
}

/// Each open task has 2,000 files and one commit.
fn project(has_finished: bool) -> Rig {
    let rig = repository(2000);
    let rules = "archive = { idle = '0s', unfocused = '0s' }\n\
                 gates = { land = 'squash', required = ['done'] }\n";
    if has_finished {
        finish_one(&rig, rules);
        copy_it(&rig);
    }
    let names = Vec::from_iter((0..OPEN).map(|n| format!("open-{n}")));
    let tables = names.iter().map(|name| format!("workspaces.{name}.prompt = 'Write {name}'\n"));
    rig.manifest(&(rules.to_owned() + &String::from_iter(tables)));
    rig.apply();
    for name in &names {
        rig.commit(&rig.worktree(name), name, "work\n");
        settle_index(&rig.repo.join(".git/worktrees").join(name));
    }
    rustix::fs::sync();
    rig
}

fn finish_one(rig: &Rig, rules: &str) {
    rig.manifest(&format!("{rules}workspaces.{MODEL}.prompt = '{}'", "Do the task. ".repeat(40)));
    rig.apply();
    let worktree = rig.worktree(MODEL);
    rig.hiveform(&["reply", MODEL, "-m", "Mind the tests."]).exits(0);
    rig.commit(&worktree, MODEL, "work\n");
    rig.hiveform_in(&worktree, &["inbox", "read-primary", "--ack-after-print"]).exits(0);
    rig.hiveform_in(&worktree, &["done", "--summary", &"It is done. ".repeat(20)]).exits(0);
    rig.hiveform(&["apply", "--confirm"]).says("landed on main");
    rig.apply();
    let mut terminal = Terminal::new();
    let device = terminal.device();
    writeln!(terminal.console, "yes").unwrap();
    rig.run(rig.hiveform_command(&["clean", "--forget"]).stdin(device)).exits(0);
}

/// Copies its records, its trash entries, its archive marker, its gates and its `done`. Every fifth
/// copy has had mail too. They ended over the last 500 days, so ten in the last one.
fn copy_it(rig: &Rig) {
    let copies = format!(
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {FINISHED} - 1)"
    );
    let own = |column: &str| format!("replace({column}, '{MODEL}', 'task-' || n)");
    let [branch, record, id, item, entry, workspace, hash, sender] =
        ["branch", "record", "id", "item", "entry", "workspace_id", "hash || n", "sender"].map(own);
    let ended = "ended - n * 8640000";
    let state = Connection::open(rig.home_file("state.db")).unwrap();
    state
        .execute_batch(&format!(
            "{copies} INSERT INTO ledger SELECT {branch}, is_closed, outcome, {ended}, {record},
               json_set(task, '$.ended.at', strftime('%Y-%m-%dT%H:%M:%SZ', ({ended}) / 1000, 'unixepoch'))
               FROM ledger, copies;
             {copies} INSERT INTO forgotten_ids SELECT {id} FROM forgotten_ids, copies;
             {copies} INSERT INTO trash (item, entry) SELECT {item}, {entry} FROM trash, copies;"
        ))
        .unwrap();
    let mesh = rig.mesh();
    let model = rig.id(MODEL);
    mesh.db
        .execute_batch(&format!(
            "{copies} INSERT INTO gates (workspace_id, gate_name, value, set_at, set_by)
               SELECT {workspace}, gate_name, value, set_at, set_by FROM gates, copies;
             {copies} INSERT INTO messages (workspace_id, ts, hash, body, sender, recipient, mtype, urgency)
               SELECT {workspace}, ts, {hash}, body, {sender}, {workspace}, mtype, urgency
               FROM messages, copies WHERE workspace_id != '{model}' OR n % 5 = 0;"
        ))
        .unwrap();
    let marker = read(&mesh.marker(&model));
    for n in 1..FINISHED {
        let name = format!("task-{n}");
        write(&mesh.marker(&model.replace(MODEL, &name)), &marker.replace(MODEL, &name));
    }
    assert_eq!(fs::read_dir(mesh.folder.join("archived")).unwrap().count(), FINISHED);
}
