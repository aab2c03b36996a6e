//! Unusual projects, each beside one a tenth of its size.

use std::fs;
use std::io::{BufWriter, Write};

use crate::matrix::{Column, Row, Stdin, print_header, print_rows, row};
use crate::rig::store::days_ago;
use crate::swarm::{Size, Swarm, USUAL};

const SMALL: Size = Size { workspaces: 5, files: 20, messages: 1000, finished: 0 };

/// None of them is created yet. Every other one has a prompt, and comes after the one before it.
pub fn manifest() {
    const ROWS: &[Row] = &[
        row("validate"),
        row("plan").says("declared, not found"),
        row("plan --out plan.json"),
        row("apply plan.json").exits(2),
        row("plan --target new/1?"),
        row("graph"),
        row("explain new/7"),
        row("drift").exits(2),
        row("drift --format html").exits(2),
        row("doctor").exits(2),
        row("supervise"),
        row("adopt feat/{id}").says("Added"),
    ];
    let columns = [500, 5000].map(|count| {
        let mut column = Column::new(count.to_string(), Swarm::new(SMALL));
        let declare = |n: usize| match n % 2 {
            0 => format!("[workspaces.'new/{n}']\n"),
            _ => format!("[workspaces.'new/{n}']\nprompt = 'Do {n}.'\nafter = ['new/{}']\n", n - 1),
        };
        // One short of the limit, which leaves room to adopt one.
        column.manifest = (0..count - 1).map(declare).collect();
        column
    });
    print_header("Declared workspaces", &columns);
    print_rows(&columns, ROWS);
}

/// Five more are open.
pub fn archived() {
    const ROWS: &[Row] = &[
        row("apply --confirm").note("the first").once(),
        row("plan --detailed-exitcode"),
        row("drift"),
        row("graph"),
        row("supervise"),
        row("roster --all"),
        row("send --to {id} --message {n}"),
        row("hook").stdin(Stdin::Event("UserPromptSubmit")).says("additionalContext"),
        row("archive {id}").once(),
    ];
    let columns = [200, 2000].map(|count| {
        let size = Size { workspaces: count + 6, files: 0, messages: 25 * count, finished: 0 };
        let column = Column::new(count.to_string(), Swarm::with_uuids(size));
        column.swarm.archive(count, None);
        column
    });
    print_header("Archived workspaces, git", &columns);
    print_rows(&columns, ROWS);
    let _apps = columns.each_ref().map(|Column { swarm, .. }| {
        swarm.rig.hiveform(&["unarchive", swarm.ids.last().unwrap()]).exits(0);
        let app = swarm.move_into_app();
        let open = swarm.ids.len() - 6;
        swarm.ids[..open].iter().for_each(|id| app.archive(&format!("feat/{id}")));
        app
    });
    print_header("Archived workspaces, DevSwarm stand-in", &columns);
    print_rows(&columns, ROWS);
}

/// All in one child's mailbox. Then the summary and its cache of counts are lost before each run.
pub fn unread() {
    const UNREAD: &[Row] = &[
        row("send --to {id} --message {n}"),
        row("plan"),
        row("supervise"),
        row("roster"),
        row("inbox count").in_child(),
        row("inbox read-primary").in_child(),
        row("inbox read").in_child(),
        row("hook").stdin(Stdin::Event("UserPromptSubmit")).in_child().says("unread"),
        row("hook").stdin(Stdin::Event("Stop")).in_child().says("unread"),
    ];
    const fn cold(line: &'static str) -> Row {
        row(line).before("cd ~/.anti-hall/devswarm; rm -f summaries/* store/*/hiveform-tally*")
    }
    const COLD: &[Row] = &[
        cold("plan"),
        cold("doctor"),
        cold("supervise"),
        cold("roster"),
        cold("send --to {id} --message {n}"),
        cold("inbox count").in_child(),
        cold("hook").stdin(Stdin::Event("UserPromptSubmit")),
    ];
    let mut columns = [1000, 10_000].map(|count| {
        let size = Size { files: 20, messages: 50 * count as usize, ..USUAL };
        let swarm = Swarm::new(size);
        swarm.rig.hiveform(&["apply", "--confirm", "--exclude", "workspace.*"]).exits(0);
        swarm.rig.mesh().fill(swarm.ids.last().unwrap(), count, days_ago(1), 600);
        Column::new(count.to_string(), swarm)
    });
    print_header("Unread messages", &columns);
    print_rows(&columns, UNREAD);
    [columns[0].heading, columns[1].heading] = ["50000", "500000"].map(String::from);
    print_header("Messages, with no summary", &columns);
    print_rows(&columns, COLD);
}

/// anti-hall's store where Node has no SQLite.
pub fn journal() {
    const ROWS: &[Row] = &[
        row("roster").once(),
        row("apply --confirm --target store").note("migrating").once().says("verified"),
    ];
    const FILES: [(&str, &str); 3] = [
        ("registry", "'id', id, 'worktreePath', worktree_path, 'sessionId', session_id"),
        ("cursors", "'workspaceId', workspace_id, 'value', value"),
        (
            "messages",
            "'workspaceId', workspace_id, 'ts', ts, 'hash', hash, 'body', body, 'sender', sender,
             'recipient', recipient, 'mtype', mtype, 'urgency', urgency, 'isHeartbeat', is_heartbeat,
             'needsReply', needs_reply, 'seq', seq",
        ),
    ];
    let columns = [20_000, 200_000].map(|messages| {
        let swarm = Swarm::new(Size { messages, ..SMALL });
        let mesh = swarm.rig.mesh();
        let folder = mesh.store_file("journal");
        fs::create_dir(&folder).unwrap();
        for (table, fields) in FILES {
            let file = fs::File::create(folder.join(format!("{table}.ndjson"))).unwrap();
            let mut file = BufWriter::new(file);
            let select = format!("SELECT json_object({fields}) FROM {table}");
            for line in mesh
                .db
                .prepare(&select)
                .unwrap()
                .query_map([], |row| row.get::<_, String>(0))
                .unwrap()
            {
                writeln!(file, "{}", line.unwrap()).unwrap();
            }
        }
        drop(mesh);
        fs::remove_file(&swarm.database).unwrap();
        Column::new(messages.to_string(), swarm)
    });
    print_header("Messages in a journal store", &columns);
    print_rows(&columns, ROWS);
}
