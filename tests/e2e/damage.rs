//! Seeded damage to each file that hiveform reads. No command may panic, spin or exhaust memory.
//!
//! `HIVEFORM_DAMAGE_SEEDS=100..200` runs other and more seeds.

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use fastrand::Rng;
use serde_json::json;
use walkdir::WalkDir;

use crate::rig::{REPOSITORY, Rig, add_row, read, write};

const ROUNDS: usize = 12;
/// None is a path that leaves the rig.
const NUMBERS: &str = "0 -1 1.5 255 65535 2147483647 4294967295 9007199254740991 9223372036854775807 \
    -9223372036854775808 18446744073709551615 1e308";
const TEXTS: &str = r#""" "é" "x" "\u0000" "\ud83d" "9999-12-30T00:00:00Z" "-009999-01-03T00:00:00Z" "7304484d" "1ns""#;
const OTHERS: &str = "null true [] {} [null] , [ { \\";
const COMMANDS: &str = "plan, drift --last, drift --all, supervise, doctor, roster, diagnose, \
    explain feat/api, apply plan.json, apply --confirm, undo 1, retention status, inbox read-primary, \
    @inbox read-primary --ack-after-print, @inbox tick --child, @send --to-primary --message hi, \
    @heartbeat --summary hi, @done, hook, @hook";

/// The lived-in project, with what only others write. Returns the files to damage.
fn furnish(rig: &Rig, random: &mut Rng) -> Vec<PathBuf> {
    let mesh = rig.mesh();
    let id = rig.id("feat/api");
    let api = rig.worktree("feat/api");
    let lock = json!({"pid": i32::MAX, "ts": 1, "token": "t", "boot": 1.0}).to_string();
    for name in [&id, "sweep", "retention"] {
        write(&mesh.folder.join(format!("locks/{name}.lock")), &lock);
    }
    let at = "2027-01-01T00:00:00Z";
    let turn =
        |kind, content| json!({"type": kind, "timestamp": at, "message": {"content": content}});
    let tick = json!([{"type": "tool_use", "input": {"command": "hiveform inbox tick"}}]);
    rig.transcript("feat/api", 0);
    let turns = format!("{}\n{}\n", turn("user", json!("inbox tick")), turn("assistant", tick));
    write(&rig.home_file("session.jsonl"), &turns);
    let mark = format!("# hiveform:{}:supervisor", mesh.key);
    write(
        &rig.home.join("crontab"),
        &format!(
            "# anti-hall-devswarm-supervisor\n*/2 * * * * \"node\" \"a\"\n0 1 * * * x {mark}\n"
        ),
    );
    let listed = json!([{"id": id, "repositoryId": "r", "worktreePath": api, "isArchived": false}]);
    write(&rig.home.join("answers/list"), &listed.to_string());
    write(&rig.home.join("answers/message-count"), r#"{"count":1}"#);
    let mail = json!([{"message": "hi", "fromBranch": "main", "createdAt": 1}]);
    write(&rig.home.join("answers/read-messages"), &mail.to_string());
    if random.u8(..4) == 0 {
        let record = json!({"id": id, "worktreePath": api, "workspaceId": id, "ts": 1, "seq": 1,
            "body": "hi", "name": "done", "value": 1, "setAt": 1, "updatedAt": 1, "partition": id,
            "ns": "store", "reader": "h:1:1", "retiredLine": 1});
        for name in
            ["registry", "gates", "messages", "cursors", "broadcast_cursors", "reader_cursors"]
        {
            write(&mesh.store_file(&format!("journal/{name}.ndjson")), &format!("{record}\n"));
        }
        write(&mesh.store_file("BACKEND"), "journal");
        fs::remove_file(mesh.store_file("devswarm.db")).unwrap();
    }
    let files =
        WalkDir::new(&rig.home).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let is_read = |file: &PathBuf| {
        let is_aside = ["/trash/", "/logs/", ".gitconfig"]
            .iter()
            .any(|it| file.to_str().unwrap().contains(it));
        !is_aside
            && fs::read_to_string(file).is_ok_and(|text| !text.is_empty() && !text.contains('\0'))
    };
    files
        .filter(is_read)
        .chain(["hiveform.toml", "plan.json"].map(|it| rig.repo.join(it)))
        .collect()
}

/// The strings and numbers that are no keys.
fn values(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    while let Some(skipped) = text[start..].find(|c: char| c == '"' || c.is_ascii_digit()) {
        start += skipped;
        let rest = &text[start..];
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let length = match strings.next() {
            Some(Ok(_)) => strings.byte_offset(),
            _ => rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()).max(1),
        };
        found.extend((!rest[length..].starts_with(':')).then_some(start..start + length));
        start += length;
    }
    found
}

/// Swaps one value, most often for an extreme one of its own type.
fn damaged(text: &str, random: &mut Rng) -> String {
    let Some(value) = random.choice(values(text)) else { return String::new() };
    let kind = match random.u8(..8) {
        0 => OTHERS,
        _ if text[value.clone()].starts_with('"') => TEXTS,
        _ => NUMBERS,
    };
    let other = random.choice(Vec::from_iter(kind.split(' '))).unwrap();
    [&text[..value.start], other, &text[value.end..]].concat()
}

#[test]
fn no_damage_makes_a_command_crash() {
    let seeds = env::var("HIVEFORM_DAMAGE_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut crashes = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let rig = Rig::lived_in();
        let mut random = Rng::with_seed(seed);
        let files = furnish(&rig, &mut random);
        let api = rig.worktree("feat/api");
        let app = random.bool().then(|| rig.install_app("2.5.3"));
        app.iter().for_each(|app| _ = add_row(&app.db, REPOSITORY, "feat/api", "main", &api));
        rig.program("hivecontrol", r#"cat ~/answers/"$2" || echo 2.5.3"#);
        let whole: Vec<_> = files.iter().map(|file| read(file)).collect();
        for _ in 0..ROUNDS {
            for (file, text) in files.iter().zip(&whole) {
                let text = if random.u8(..3) == 0 { &damaged(text, &mut random) } else { text };
                write(file, text);
            }
            let line = random.choice(Vec::from_iter(COMMANDS.split(", "))).unwrap();
            let event = random.choice(["SessionStart", "UserPromptSubmit", "Stop"]).unwrap();
            let event =
                json!({"hook_event_name": event, "session_id": "s1", "transcript_path": "s1"});
            let script = format!("ulimit -t 10; ulimit -d 200000; echo '{event}' | \"$@\"");
            let mut command = rig
                .hiveform_within(&script, &Vec::from_iter(line.trim_start_matches('@').split(' ')));
            let run =
                rig.run(command.current_dir(if line.starts_with('@') { &api } else { &rig.repo }));
            if !matches!(run.code, Some(0..=2)) || run.stderr.contains("panicked") {
                crashes.push(format!("seed {seed}, `{line}`: {:?} {}", run.code, run.stderr));
            }
        }
    }
    assert!(crashes.is_empty(), "{}", crashes.join("\n"));
}
