//! The agents' verbs, beside anti-hall (if `ANTI_HALL` names its checkout) and a bare insert.

use std::fs;

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL};

const SEND: &[&str] = &["send", "--to", "w3", "--message", "The schema is merged; rebase on main."];
const ROSTER: &[&str] = &["roster", "--json"];
const UNREAD: &[&str] = &["inbox", "messages", "w4", "--unread"];
const INSERT: &str = "INSERT INTO messages (workspace_id, ts, body) VALUES ('w3', 0, 'hello')";

/// Workspaces, messages, and the rounds beside anti-hall, whose calls take seconds on a long history.
const SIZES: [(usize, usize, usize); 5] =
    [(5, 1000, 5), (30, 50_000, 11), (30, 500_000, 3), (300, 50_000, 0), (300, 500_000, 0)];

pub fn verbs() {
    for (workspaces, messages, peer_rounds) in SIZES {
        let swarm = Swarm::new(Size { workspaces, messages, files: 20, finished: 3 });
        let rig = &swarm.rig;
        let size = format!("{workspaces} workspaces, {messages} messages");
        // On the same store, `sqlite3` would pay for folding in hiveform's log.
        let copy = rig.root.join("copy.db");
        fs::copy(&swarm.database, &copy).unwrap();
        let copy = copy.to_str().unwrap();

        let row = |work: &str, args: &[&str], peer_rounds: usize| {
            let theirs = || rig.anti_hall(&rig.repo, args).unwrap();
            let peer = rig.anti_hall(&rig.repo, args).filter(|_| peer_rounds > 0);
            let peer = peer.map(|_| ("anti-hall", &theirs as Prepare));
            let rounds = if peer.is_some() { peer_rounds } else { 11 };
            compare(&format!("{work}, {size}"), rounds, &|| rig.hiveform_command(args), peer);
        };
        row("`roster` before hiveform's first write", ROSTER, 0);
        // From here on the store has hiveform's indexes, which serve anti-hall too.
        row("`send`", SEND, peer_rounds);
        row("`roster`", ROSTER, peer_rounds);
        row(
            "`inbox messages --unread`",
            UNREAD,
            if messages > USUAL.messages { 0 } else { peer_rounds },
        );

        let insert = || program(rig, "sqlite3", &[copy, INSERT]);
        let peer = is_installed("sqlite3").then_some(("one `sqlite3` insert", &insert as Prepare));
        compare(&format!("`send`, {size}"), 51, &|| rig.hiveform_command(SEND), peer);

        if (workspaces, messages) == (USUAL.workspaces, USUAL.messages) {
            crowd(&swarm, copy);
        }
    }
}

/// Each agent writes to the Primary, all at the same time.
fn crowd(swarm: &Swarm, copy: &str) {
    let rig = &swarm.rig;
    let hiveform = env!("CARGO_BIN_EXE_hiveform");
    for agents in [3, swarm.ids.len()] {
        let at_once = |command: &[&str]| {
            let each = format!("seq 0 {} | xargs -P {agents} -I @ \"$@\"", agents - 1);
            program(rig, "sh", &[&["-c", &each, "sh"], command].concat())
        };
        let worktree = swarm.worktree("w@");
        let send = [
            hiveform,
            "-C",
            worktree.to_str().unwrap(),
            "send",
            "--to-primary",
            "--message",
            "Done.",
        ];
        let inserts = || at_once(&["sqlite3", "-cmd", ".timeout 15000", copy, INSERT]);
        let peer =
            is_installed("sqlite3").then_some(("as many `sqlite3` inserts", &inserts as Prepare));
        compare(&format!("`send`, {agents} agents at once"), 11, &|| at_once(&send), peer);
    }
}
