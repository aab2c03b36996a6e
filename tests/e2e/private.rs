//! What holds mail, prompts or secrets is the user's alone, whatever the umask.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::rig::store::days_ago;
use crate::rig::{Rig, write};

const LAX: &str = r#"umask 000; exec "$@""#;
const MANIFEST: &str = "hooks.agents = ['claude', 'codex']
    anti_hall.settings = 'manage'
    retention.keep_per_partition = 0
    setup = { include = ['.env', 'build'], run = 'echo secret' }
    units.supervisor.unattended = ['create']
    workspaces.api.prompt = 'secret'";

fn mode(path: &Path) -> u32 {
    path.symlink_metadata().unwrap().permissions().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A trashed worktree keeps its own modes, inside the private trash.
fn walk(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).into_iter();
    let entries = entries.filter_entry(|it| !it.path().parent().unwrap().ends_with("trash"));
    entries.map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn a_whole_life_leaves_nothing_that_others_can_read() {
    let rig = Rig::new();
    let lax = |folder: &Path, line: &str| {
        let mut command = rig.hiveform_within(LAX, &Vec::from_iter(line.split(' ')));
        rig.run_at_terminal(command.current_dir(folder)).exits(0)
    };
    [".env", "build/key", "plan.json"].iter().for_each(|file| write(&rig.repo.join(file), ""));
    rig.manifest(&format!("{MANIFEST}\nworkspaces.old = {{}}"));
    let there_before = walk(&rig.home);
    lax(&rig.repo, "apply --confirm");

    let mesh = rig.mesh();
    let api = rig.worktree("api");
    mesh.fill_read(&rig.id("api"), 100, days_ago(99), 10);
    lax(&api, "send --to-primary --question --message secret");
    lax(&rig.repo, &format!("send --to {} --message secret", rig.id("api")));
    for line in ["heartbeat --summary secret", "inbox tick", "inbox read-primary", "done"] {
        lax(&api, line);
    }
    let stop = r#"umask 000; echo '{"hook_event_name":"Stop","session_id":"s"}' | "$@""#;
    rig.run(rig.hiveform_within(stop, &["hook"]).current_dir(&api)).says("block");
    rig.manifest(&format!("{MANIFEST}\nworkspaces.old.state = 'absent'"));
    lax(&rig.repo, "supervise");
    lax(&rig.repo, "plan --out plan.json");
    lax(&rig.repo, "apply plan.json --confirm --confirm-ids workspace.old");
    lax(&rig.repo, "history");
    let mut made = walk(&rig.home);
    let app = rig.install_app("2.5.3");
    app.enqueue("api", &rig.repo, "secret");
    lax(&rig.repo, "inbox pull");

    made.extend(walk(&mesh.folder));
    made.retain(|it| !there_before.contains(it) && !it.starts_with(rig.home.join("launchd")));
    made.extend([api.join(".env"), api.join("build"), rig.repo.join("plan.json")]);
    let names = format!("{made:?}");
    let kinds = "devswarm.db-wal devswarm.db-shm wal/ summaries/ read-receipts/ .ndjson.gz tally \
        state.db policy.json drift.json sweep.log run.log sessions/ trash .plist .claude/settings.json";
    kinds.split(' ').for_each(|kind| assert!(names.contains(kind), "no {kind} in {names}"));
    made.retain(|path| path.exists() && mode(path) & 0o077 != 0);
    assert_eq!(made, [] as [PathBuf; 0]);
}

#[test]
fn a_file_that_is_rewritten_keeps_its_stricter_mode() {
    let rig = Rig::lived_in();
    let state = rig.project_state();
    let files = [
        rig.home.join(".claude/settings.json"),
        state.join("policy.json"),
        rig.repo.join("plan.json"),
    ];
    files.iter().for_each(|file| set_mode(file, 0o400));
    let before = files.each_ref().map(|file| fs::read(file).unwrap());
    rig.manifest("hooks.agents = []");
    for args in [&["plan", "--out", "plan.json"][..], &["apply", "--confirm"]] {
        rig.run(&mut rig.hiveform_within(LAX, args));
    }
    for (file, before) in files.iter().zip(before) {
        assert_eq!((mode(file), fs::read(file).unwrap() == before), (0o400, false), "{file:?}");
    }
}
