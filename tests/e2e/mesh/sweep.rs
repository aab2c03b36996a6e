//! Random operations with crashes against a model, and many writers at once.

use std::collections::HashMap;
use std::thread;

use super::session::Session;
use super::*;

const IDS: [&str; 2] = ["api", "ui"];

struct Reader {
    session: Session,
    mailbox: &'static str,
    /// How many messages it has acknowledged.
    position: usize,
    /// Each read's `ackCommand`, and the position that it leads to.
    receipts: Vec<(String, usize)>,
}

#[test]
fn random_operations_and_crashes_lose_no_mail() {
    for seed in 0..2 {
        let swarm = Swarm::of(&IDS);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut readers = ["api", "api", "ui"].map(|mailbox| {
            let mut session = swarm.session(mailbox, "session");
            session.run(&format!("ensure {mailbox}"));
            Reader { session, mailbox, position: 0, receipts: Vec::new() }
        });
        let mut mail = HashMap::from(IDS.map(|id| (id, Vec::new())));
        let mut cursors = HashMap::new();
        for step in 0..70 {
            let reader = &mut readers[random.usize(..3)];
            let crashes = random.u8(..5) == 0;
            let crash =
                |point| if crashes { format!("HIVEFORM_CRASH_AT={point} ") } else { String::new() };
            let other = IDS[usize::from(reader.mailbox == IDS[0])];
            match random.u8(..10) {
                0..3 => {
                    let question = if random.bool() { "--question" } else { "" };
                    let send = format!("hiveform send --to {other} --message m{step} {question}");
                    assert_eq!(
                        reader.session.shell(&(crash("send:inserted") + &send)).is_null(),
                        crashes
                    );
                    mail.get_mut(other).unwrap().push(format!("m{step}"));
                }
                3..5 => {
                    let limit = random.usize(1..4);
                    let taken = reader.session.run(&format!("inbox read-primary --limit {limit}"));
                    let due = Vec::from_iter(
                        mail[reader.mailbox][reader.position..].iter().take(limit).cloned(),
                    );
                    assert_eq!(texts(&taken), due, "seed {seed}, step {step}");
                    let command = taken["ackCommand"].as_str().unwrap().to_owned();
                    reader.receipts.push((command, reader.position + due.len()));
                }
                5..8 => {
                    let recent = &reader.receipts[reader.receipts.len().saturating_sub(2)..];
                    let Some((command, target)) = random.choice(recent) else { continue };
                    let is_early = random.bool();
                    let point = if is_early { "ack:begun" } else { "ack:committed" };
                    assert_eq!(reader.session.shell(&(crash(point) + command)).is_null(), crashes);
                    if !(crashes && is_early) {
                        reader.position = reader.position.max(*target);
                    }
                }
                8 => {
                    let lines = [
                        "mesh read",
                        "heartbeat --summary busy",
                        "send --broadcast --message news",
                    ];
                    assert_eq!(reader.session.run(random.choice(lines).unwrap())["ok"], true);
                }
                // Another program's rows, enough for the summary's cache to be saved anew.
                _ => swarm
                    .rig
                    .mesh()
                    .db
                    .execute_batch(&format!(
                        "WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 101)
                     INSERT INTO messages (workspace_id, ts, body, sender, mtype, is_heartbeat)
                     SELECT '*mesh-broadcast*', i, '{step}', '{other}', 'broadcast', 1 FROM n"
                    ))
                    .unwrap(),
            }
            for reader in &mut readers {
                let count = reader.session.run("inbox count");
                let total = mail[reader.mailbox].len();
                has(&count, json!({"total": total, "unread": total - reader.position}));
            }
            assert_no_cursor_fell(&swarm, &mut cursors);
            if step % 10 == 9 {
                assert_summary_needs_no_cache(&swarm);
            }
        }
        assert!(readers.iter().all(|reader| reader.position > 0), "seed {seed} tried too little");
    }
}

fn assert_no_cursor_fell(swarm: &Swarm, cursors: &mut HashMap<String, u64>) {
    let rows = swarm.column(
        "SELECT concat_ws(' ', partition, ns, reader, value) FROM reader_cursors
         UNION ALL SELECT concat_ws(' ', workspace_id, 'rows', value) FROM cursors
         UNION ALL SELECT concat_ws(' ', workspace_id, 'seq', value) FROM broadcast_cursors",
    );
    for (name, value) in rows.iter().map(|row| row.rsplit_once(' ').unwrap()) {
        let value = value.parse().unwrap();
        assert!(cursors.insert(name.to_owned(), value) <= Some(value), "{name} fell");
    }
}

fn assert_summary_needs_no_cache(swarm: &Swarm) {
    let rewritten = || {
        swarm.ok("api", "ensure api");
        let mut summary = swarm.summary();
        summary["generatedAt"].take();
        summary
    };
    let cached = rewritten();
    let _ =
        fs::remove_file(swarm.rig.home_file("devswarm.db").with_file_name("hiveform-tally.json"));
    assert_eq!(cached, rewritten());
}

#[test]
fn sixteen_writers_lose_nothing_and_leave_a_current_summary() {
    let swarm = Swarm::of(&[]);
    swarm.add_worktree("api");
    let write = |writer| {
        let send = |n| swarm.ok("api", &format!("send --to-primary --message {writer}-{n}"));
        (0..5).map(|n| send(n)["seq"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    let mut seqs: Vec<_> = thread::scope(|scope| {
        let writers = Vec::from_iter((0..16).map(|writer| scope.spawn(move || write(writer))));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    seqs.sort();
    assert_eq!(seqs, Vec::from_iter(1..=80));
    let summary = swarm.summary();
    assert_eq!(summary["workspaces"].as_object().unwrap().values().next().unwrap()["unread"], 80);
    assert_eq!(std::collections::HashSet::<String>::from_iter(swarm.drain("shop")).len(), 80);
}
