//! The agents' verbs, beside anti-hall (if `ANTI_HALL` names its checkout) and a bare insert.

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL};

const SEND: &[&str] = &["send", "--to", "w7", "--message", "The schema is merged; rebase on main."];

pub fn verbs() {
    for (workspaces, messages) in [(30, 1000), (30, 50_000), (30, 500_000), (300, 500_000)] {
        let swarm = Swarm::new(Size { workspaces, messages, files: 20, ..USUAL });
        let (rig, size) = (&swarm.rig, format!("{workspaces} workspaces, {messages} messages"));
        let beside_anti_hall = |work: &str, args: &[&str]| {
            let theirs = || rig.anti_hall(&rig.repo, args).unwrap();
            let peer = rig.anti_hall(&rig.repo, args).map(|_| ("anti-hall", &theirs as Prepare));
            let rounds = if messages > USUAL.messages && peer.is_some() { 3 } else { 11 };
            compare(&format!("{work}, {size}"), rounds, &|| rig.hiveform_command(args), peer);
        };
        beside_anti_hall("`roster` before hiveform's first write", &["roster", "--json"]);
        beside_anti_hall("`send`", SEND);
        beside_anti_hall("`roster`", &["roster", "--json"]);
        beside_anti_hall("`inbox messages --unread`", &["inbox", "messages", "w8", "--unread"]);

        let row = "INSERT INTO messages (workspace_id, ts, body) VALUES ('w9', 0, 'hello')";
        let insert = || program(rig, "sqlite3", &[swarm.database.to_str().unwrap(), row]);
        let peer = is_installed("sqlite3").then_some(("one `sqlite3` insert", &insert as Prepare));
        compare(&format!("`send`, {size}"), 31, &|| rig.hiveform_command(SEND), peer);
    }
}
