//! The agents' verbs, beside anti-hall (if `ANTI_HALL` names its checkout) and a bare insert.

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL};

const SEND: &[&str] = &["send", "--to", "w7", "--message", "The schema is merged; rebase on main."];
const ROSTER: &[&str] = &["roster", "--json"];
const UNREAD: &[&str] = &["inbox", "messages", "w8", "--unread"];

/// Workspaces, messages, and the rounds beside anti-hall, whose calls take seconds on a long history.
const SIZES: [(usize, usize, usize); 4] =
    [(30, 1000, 5), (30, 50_000, 5), (30, 500_000, 3), (300, 50_000, 0)];

pub fn verbs() {
    for (workspaces, messages, peer_rounds) in SIZES {
        let swarm = Swarm::new(Size { workspaces, messages, files: 20, ..USUAL });
        let (rig, size) = (&swarm.rig, format!("{workspaces} workspaces, {messages} messages"));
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

        let row = "INSERT INTO messages (workspace_id, ts, body) VALUES ('w9', 0, 'hello')";
        let insert = || program(rig, "sqlite3", &[swarm.database.to_str().unwrap(), row]);
        let peer = is_installed("sqlite3").then_some(("one `sqlite3` insert", &insert as Prepare));
        compare(&format!("`send`, {size}"), 31, &|| rig.hiveform_command(SEND), peer);
    }
}
