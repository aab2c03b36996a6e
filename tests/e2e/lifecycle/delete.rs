//! What stands in the way of a delete, and what a delete leaves alone.

use std::fs;

use super::{ARCHIVE, DELETE, RULES, Shop};
use crate::rig::{read, write};

/// Each row is a script that runs in `api`, and how the plan names the obstacle.
fn assert_blocked(rows: &[(&str, &str)]) {
    for (script, words) in rows {
        let shop = Shop::doomed();
        let mut approved_earlier = shop.save_plan(&["plan"]);
        shop.sh(script);
        assert_eq!(shop.outline(), [ARCHIVE, "workspace.api blocked delete_blocked"], "{script}");
        shop.plan_says(words);
        shop.run_at_terminal(&mut approved_earlier).exits(2);
        assert!(shop.trashed().is_empty() && shop.repo.join(".git/worktrees/api").exists());
    }
}

#[test]
pub fn uncommitted_files_block_it_however_they_are_hidden() {
    assert_blocked(&[
        ("echo two >> api.txt", "modified: api.txt"),
        ("git config status.showUntrackedFiles no; touch new", "untracked: new"),
        (
            "git update-index --assume-unchanged api.txt; echo two > api.txt",
            "hidden from git status: api.txt",
        ),
    ]);
}

#[test]
pub fn work_that_only_its_git_folder_holds_blocks_it() {
    assert_blocked(&[
        ("git switch --detach; git commit --allow-empty -m Loose", "commits on no branch"),
        ("git rebase --exec false HEAD~ || true", "paused: rebase"),
        ("git clone $P build/vendor", "nested repository: build/vendor"),
        (
            "git -c protocol.file.allow=always submodule add $P lib
             git -C lib commit --allow-empty -m Inner; git commit -am Library",
            "work in a submodule: lib",
        ),
        ("git worktree lock --reason 'on a stick' .; mv $PWD $HOME/stick", "locked: on a stick"),
    ]);
}

#[test]
pub fn a_process_inside_blocks_it() {
    let shop = Shop::doomed();
    let sleeper = shop.spawn(shop.command("sleep", &shop.api).arg("600"));
    shop.plan_says("in use by: sleep (pid ");
    drop(sleeper);
    shop.plans(&[ARCHIVE, DELETE]);
}

#[test]
fn a_nested_worktree_that_lost_its_git_file_is_unknown() {
    let shop = Shop::with(&format!("{RULES}project.worktree_root = 'nested'"));
    fs::remove_file(shop.repo.join("nested/api/.git")).unwrap();
    shop.declare("state = 'absent'");
    shop.plans(&[ARCHIVE, "workspace.api unknown unreadable"]);
}

#[test]
pub fn it_keeps_the_branch_follows_no_symlink_and_prunes_no_other_worktree() {
    let shop = Shop::with(&format!("{RULES}project.disposable = ['build']"));
    let tip = shop.work();
    write(&shop.repo.join("build/precious"), "kept\n");
    shop.sh("mkdir build; ln -s $P/build build/link; ln -s $P/build .env
         git worktree add $HOME/unplugged; mv $HOME/unplugged $HOME/away");
    shop.declare("state = 'absent'\n[retention]\ntrash_days = 0");
    shop.apply_destructive().says("`hiveform undo 2` brings");
    shop.apply_destructive().says("for good");

    assert!(!shop.api.exists() && shop.trashed().is_empty());
    assert_eq!(shop.git(&shop.repo, &["rev-parse", "api"]), tip);
    assert_eq!(read(&shop.repo.join("build/precious")), "kept\n");
    assert!(shop.repo.join(".git/worktrees/unplugged").exists());
}

#[test]
fn a_file_that_is_written_while_it_runs_reaches_the_trash() {
    let shop = Shop::doomed();
    // git is asked for the index's tree after the last look, and just before the move.
    shop.intercept_git(&format!(
        "case $* in *write-tree*) echo late > {}/new; esac",
        shop.api.display()
    ));
    shop.apply_destructive().exits(0);
    assert!(!shop.api.exists());
    shop.undo().exits(0);
    assert_eq!(read(&shop.api.join("new")), "late\n");
    assert_eq!(read(&shop.api.join(".env")), "SECRET=1\n");
}
