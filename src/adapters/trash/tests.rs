use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;

use super::*;
use crate::adapters::git::contents::inspect;
use crate::adapters::git::scratch::{Layout, SUBMODULE, Scratch};
use crate::sys::occupants::Occupants;
use crate::sys::process::Process;

const WORK: &str = "commit c; git commit -q --amend -m better; echo secret > .env
    echo staged > s; git add s; echo edited > s";
const STATE: &str =
    "git status -sb --ignored; git reflog; git show :s; cat s .env; git fsck --no-dangling";

fn reserved(scratch: &Scratch) -> TrashEntry {
    reserve(&scratch.root.join("state/trash"), &scratch.common_dir, &scratch.worktree).unwrap()
}

fn trashed(scratch: &Scratch) -> TrashEntry {
    let entry = reserved(scratch);
    put(&entry, &[]).unwrap();
    entry
}

fn node_modules() -> [InnerPath; 1] {
    ["node_modules".parse().unwrap()]
}

fn held_refs(scratch: &Scratch) -> String {
    scratch.in_root(r#"git -C "$COMMON" for-each-ref refs/hiveform"#)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = format!("{:#}", result.unwrap_err());
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_worktree_comes_back_whole_after_its_branch_was_deleted_and_gc_ran() {
    for scratch in Scratch::in_every_layout() {
        let before = scratch.sh(&format!("{WORK}; {STATE}"));
        let entry = reserved(&scratch);
        assert!(!entry.is_whole().unwrap());
        put(&entry, &[]).unwrap();
        assert!(
            entry.is_whole().unwrap() && entry.bytes().unwrap() > 0 && !entry.worktree.exists()
        );
        scratch.in_root(
            r#"cd "$COMMON"; git branch -qD feat; git reflog expire --expire=now --all
            git gc -q --prune=now; git fsck"#,
        );
        restore(&entry).unwrap();
        assert_eq!(scratch.sh(STATE), before);
        assert_eq!((entry.bytes().unwrap(), held_refs(&scratch).as_str()), (0, ""));
    }
}

#[test]
fn a_file_written_during_the_delete_reaches_the_trash() {
    let scratch = Scratch::new();
    let entry = reserved(&scratch);
    let mut open = std::fs::File::create(scratch.worktree.join(".env")).unwrap();
    put(&entry, &[]).unwrap();
    std::io::Write::write_all(&mut open, b"late").unwrap();
    restore(&entry).unwrap();
    assert_eq!(scratch.sh("cat .env"), "late");
}

#[test]
fn submodules_come_back_even_if_git_reused_the_admin_name() {
    for scratch in [Layout::Plain, Layout::Relative].into_iter().filter_map(Scratch::with) {
        scratch.sh(&format!(
            "{SUBMODULE}; (cd lib; commit only); mkdir node_modules; touch node_modules/x"
        ));
        let state = "git status -sb; git -C lib log --oneline; git -C lib status -sb";
        let before = scratch.sh(state);
        let entry = reserved(&scratch);
        put(&entry, &node_modules()).unwrap();
        scratch.in_root("git -C main worktree add -qb other ../other/feat");
        put(&entry, &[]).unwrap();
        restore(&entry).unwrap();
        assert_eq!(scratch.sh(&format!("test ! -e node_modules; {state}")), before);
        assert_eq!(scratch.in_root("git -C other/feat status -sb"), "## other");
        assert!(
            admin::of_linked(&scratch.common_dir, &scratch.worktree).unwrap().ends_with("feat1")
        );
    }
}

#[test]
fn only_what_is_named_and_wholly_ignored_is_disposed_of() {
    let scratch = Scratch::new();
    scratch.sh(
        r#"for d in node_modules src/node_modules held/node_modules target/debug target/doc \
        src/target/debug dist "$ROOT/main/deps/debug" clone/node_modules; do
        mkdir -p $d; echo > $d/f; done
        commit held/node_modules/tracked; git init -q clone/node_modules/x
        echo out >> "$COMMON/info/exclude"; ln -s "$ROOT/main/deps" out"#,
    );
    let disposable = ["node_modules/", "target/debug", "dist", "out/debug", "out", "src"];
    let entry = reserved(&scratch);
    put(&entry, &disposable.map(|path| path.parse().unwrap())).unwrap();
    restore(&entry).unwrap();
    assert_eq!(
        scratch.sh("find -L . -name f | LC_ALL=C sort | xargs"),
        "./clone/node_modules/f ./dist/f ./held/node_modules/f ./out/debug/f \
         ./src/target/debug/f ./target/doc/f"
    );
}

#[test]
fn a_lock_the_primary_and_a_symlink_are_refused() {
    let scratch = Scratch::new();
    let entry = reserved(&scratch);
    scratch.sh(r#"git worktree lock .; ln -s "$TREE" "$ROOT/link""#);
    let before = scratch.fingerprint();
    assert_refused(put(&entry, &[]), "is locked");
    for (folder, cause) in [("main", "Primary"), ("link", "symlink"), ("main/src", "no .git")] {
        let folder = scratch.root.join(folder);
        assert_refused(reserve(&entry.trash_dir, &scratch.common_dir, &folder), cause);
    }
    assert_eq!(scratch.fingerprint(), before);
}

#[test]
fn of_two_worktrees_that_are_gone_only_one_is_forgotten() {
    let scratch = Scratch::new();
    scratch.sh(r#"git worktree add -q ../unmounted; rm -r ../unmounted "$TREE""#);
    let entry = trashed(&scratch);
    assert!(entry.is_whole().unwrap());
    assert_eq!(scratch.in_root("ls main/.git/worktrees"), "unmounted");
    restore(&entry).unwrap();
    assert_eq!(scratch.in_root("ls main/.git/worktrees"), "feat\nunmounted");
}

#[test]
fn nothing_newer_is_overwritten_or_trashed() {
    let scratch = Scratch::new();
    let entry = trashed(&scratch);
    for (change, cause) in [
        (r#"git worktree add -q "$TREE" feat"#, "exists again"),
        (r#"rm -r "$TREE""#, "another worktree registered"),
        ("git worktree prune; git switch -q feat", "checked out in another"),
        ("commit newer; git switch -q main", "has moved"),
    ] {
        scratch.in_root(&format!("cd main; {change}"));
        let before = scratch.fingerprint();
        put(&entry, &[]).unwrap();
        assert_refused(restore(&entry), cause);
        assert_eq!(scratch.fingerprint(), before);
    }
    scratch.in_root("git -C main branch -m feat newer");
    restore(&entry).unwrap();
    assert_eq!(scratch.sh("git status -sb"), "## feat");
}

#[test]
fn files_are_kept_if_git_prunes_the_worktree_half_way() {
    let scratch = Scratch::new();
    let entry = reserved(&scratch);
    entry.files().move_in(&entry.worktree).unwrap();
    scratch.in_root("git -C main worktree prune");
    put(&entry, &[]).unwrap();
    assert!(entry.is_whole().unwrap());
    assert_refused(restore(&entry), "was pruned");
    assert!(entry.location().unwrap().unwrap().join("src/b").is_file());
}

#[test]
fn emptying_deletes_one_entry_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.sh(r#"ln -s "$ROOT/main" node_modules"#);
    let first = trashed(&scratch);
    scratch.in_root(r#"git -C main worktree add -q "$TREE" feat"#);
    let second = trashed(&scratch);
    for _ in 0..2 {
        empty(&first).unwrap();
    }
    assert_eq!(list(&first.trash_dir).unwrap().len(), 3);
    assert_refused(restore(&first), "no longer in the trash");
    restore(&second).unwrap();
    assert_refused(put(&first, &[]), "no longer the worktree");
    assert_eq!(scratch.in_root("git -C main status -s") + &held_refs(&scratch), "");

    let third = trashed(&scratch);
    scratch.in_root("rm state/trash/.gitignore");
    assert_refused(empty(&third), "not a hiveform trash folder");
    assert!(third.is_whole().unwrap());
}

/// Trashes, takes back, and empties with a `trash_dir` that a rename cannot reach.
fn check_out_of_reach(scratch: &Scratch, trash_dir: &Path) {
    let before = scratch.sh(&format!("{WORK}; {STATE}"));
    let entry = reserve(trash_dir, &scratch.common_dir, &scratch.worktree).unwrap();
    put(&entry, &[]).unwrap();
    let bin = scratch.root.join("trees/.hiveform-trash");
    assert!(entry.location().unwrap().unwrap().starts_with(&bin));
    assert_eq!(bin.metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(
        scratch.in_root("git -C main worktree prune; cd trees; git init -q; git status -s"),
        ""
    );
    restore(&entry).unwrap();
    assert_eq!(scratch.sh(STATE), before);
    assert!(sweep_aside(trash_dir, &scratch.worktree).unwrap().unwrap().starts_with(&bin));
    put(&entry, &[]).unwrap();
    empty(&entry).unwrap();
    assert_eq!(list(&bin).unwrap().len(), 2);
}

#[test]
fn another_filesystem_is_never_copied_to() {
    let scratch = Scratch::new();
    let device = |path: &Path| path.metadata().unwrap().dev();
    match tempfile::tempdir_in("/dev/shm") {
        Ok(far) if device(far.path()) != device(&scratch.root) => {
            check_out_of_reach(&scratch, far.path());
        }
        _ => eprintln!("skipped: /dev/shm is not another filesystem"),
    }
}

#[test]
fn a_half_finished_checkout_is_swept_aside() {
    let scratch = Scratch::new();
    let sweep = || sweep_aside(&scratch.root.join("trash"), &scratch.worktree).unwrap();
    assert!(sweep().unwrap().join("src/b").is_file());
    assert_eq!((scratch.sh("ls -A").as_str(), sweep()), (".git", None));
}

/// Each crash happens in a second copy of this test.
#[test]
fn a_crash_at_any_step_can_be_finished_or_undone() {
    let act = |name: &str, entry: &TrashEntry| match name {
        "put" => put(entry, &node_modules()).unwrap(),
        "take_back" => restore(entry).unwrap(),
        _ => empty(entry).unwrap(),
    };
    if let Ok(job) = std::env::var("HIVEFORM_TEST_CRASH") {
        let (name, entry): (String, TrashEntry) = serde_json::from_str(&job).unwrap();
        return act(&name, &entry);
    }
    let crash = |name: &str, step: &str, entry: &TrashEntry| {
        let copy = Process::new(std::env::current_exe().unwrap(), Path::new("/"))
            .args(["--exact", std::thread::current().name().unwrap()])
            .env("HIVEFORM_TEST_CRASH", serde_json::to_string(&(name, entry)).unwrap())
            .env("HIVEFORM_CRASH_AT", format!("trash:{step}"));
        assert_eq!(copy.output().unwrap().status.signal(), Some(9), "{step}");
    };
    let scratch = Scratch::new();
    let before = scratch.sh(&format!("{WORK}; {STATE}"));
    for step in ["held", "files-moved", "disposed", "admin-moved"] {
        let entry = reserved(&scratch);
        crash("put", step, &entry);
        assert_eq!(entry.is_whole().unwrap(), step == "admin-moved");
        let seen =
            inspect(&entry.common_dir, &entry.worktree, &[], [], &Occupants::scan().unwrap());
        assert_eq!(seen.is_ok(), step != "admin-moved");
        act("take_back", &entry);
        assert_eq!(scratch.sh(STATE), before, "{step}");

        scratch.sh("mkdir node_modules; touch node_modules/x");
        crash("put", step, &entry);
        act("put", &entry);
        assert!(entry.is_whole().unwrap());
        act("take_back", &entry);
        assert_eq!(scratch.sh(STATE), before, "{step}");
    }
    for step in ["admin-back", "relinked", "files-back"] {
        let entry = trashed(&scratch);
        let name = entry.admin_name.display();
        scratch.in_root(&format!("git -C main worktree add -qd ../{step}/{name}"));
        crash("take_back", step, &entry);
        act("take_back", &entry);
        assert_eq!(scratch.sh(STATE), before, "{step}");
    }
    let entry = trashed(&scratch);
    for step in ["condemned", "emptied"] {
        crash("empty", step, &entry);
        assert_refused(restore(&entry), "no longer in the trash");
    }
    act("empty", &entry);
    assert_eq!((list(&entry.trash_dir).unwrap().len(), held_refs(&scratch).as_str()), (1, ""));
}

fn restore(entry: &TrashEntry) -> anyhow::Result<()> {
    take_back(entry, &crate::adapters::git::repository::observe(&entry.common_dir, None, None)?)
}
