//! The trash, and the two keys of `[retention]` that fill and empty it.

use std::fs;

use super::{DELETE, RULES, Shop};
use crate::rig::{read, write};

impl Shop {
    pub(super) fn age_trash(&self) {
        self.backdate("UPDATE trash SET item = json_set(item, '$.at', json(?))");
    }
}

#[test]
pub fn disposable_files_are_freed_only_where_git_ignores_them() {
    let shop = Shop::doomed();
    shop.commit(&shop.api, "cache/tracked", "source\n");
    write(&shop.api.join("build/big"), &"x".repeat(2048));
    shop.declare("state = 'absent'\n[project]\ndisposable = ['build', 'cache']");
    shop.apply_destructive().exits(0).says("2.0 KiB now").says(".env");
    shop.undo().exits(0).says("its disposable files were not kept");
    shop.assert_intact();
    assert!(!shop.api.join("build").exists());
}

#[test]
fn only_merged_workspaces_are_deleted_for_their_age_declared_or_not() {
    let shop = Shop::new();
    shop.work();
    shop.manifest(&format!("{RULES}retention.archived_workspace_days = 90"));
    let mesh = shop.mesh();
    let id = shop.id("api");
    let deletes = || shop.outline().contains(&DELETE.into());
    mesh.archive(&id, 91);
    assert!(!deletes());
    shop.squash("api");
    assert!(deletes());
    mesh.archive(&id, 89);
    assert!(!deletes());

    mesh.archive(&id, 91);
    let mut command = shop.save_plan(&["plan"]);
    shop.kill_at("trash:admin-moved", &mut command);
    assert!(deletes());
    shop.run_at_terminal(&mut command).says("brings it back");
    shop.assert_converged();
}

#[test]
pub fn old_trash_is_emptied_only_by_the_destructive_path() {
    let shop = Shop::doomed();
    shop.apply_destructive().exits(0);
    shop.declare("state = 'absent'\n[retention]\ntrash_days = 14");
    shop.apply();
    shop.age_trash();
    shop.confirm().exits(2).says("unapproved");
    assert_eq!(read(&shop.trashed()[0].join(".env")), "SECRET=1\n");

    shop.apply_destructive().exits(0);
    assert!(shop.trashed().is_empty());
    assert_eq!(shop.git(&shop.repo, &["for-each-ref", "refs/hiveform"]), "");
    shop.assert_converged();
    shop.undo().exits(0).says("emptying the trash cannot be undone");
    shop.hiveform(&["undo", "2", "--confirm"]).exits(2).says("nothing of it in the trash");
}

#[test]
#[cfg(target_os = "linux")]
fn a_trash_on_another_filesystem_is_replaced_by_one_nearby() {
    let shop = Shop::doomed();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let state = shop.state_folder();
    shop.sh(&format!(
        "mv {0} {1}; ln -s {1} {0}",
        state.display(),
        elsewhere.path().join("state").display()
    ));
    shop.apply_destructive().exits(0);
    assert!(!shop.api.exists() && shop.trashed().is_empty());
    assert!(shop.api.with_file_name(".hiveform-trash").exists());
    shop.undo().exits(0);
    shop.assert_intact();
}

#[test]
pub fn a_trash_that_cannot_be_written_loses_nothing() {
    let shop = Shop::doomed();
    write(&shop.state_folder().join("trash"), "in the way");
    shop.apply_destructive().exits(1);
    shop.assert_intact();
    fs::remove_file(shop.state_folder().join("trash")).unwrap();

    shop.intercept_git("case $* in *write-tree*) echo No space left on device >&2; exit 128; esac");
    shop.apply_destructive().exits(1).says("No space left");
    shop.assert_intact();
    fs::remove_file(shop.root.join("bin/git")).unwrap();
    shop.apply_destructive().exits(0);
    shop.assert_converged();
}
