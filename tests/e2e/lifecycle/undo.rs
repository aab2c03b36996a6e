//! Taking back each kind of action.

use std::fs;

use super::{RULES, Shop};
use crate::rig::{Rig, outline, read, write};

#[test]
pub fn a_delete_comes_back_whole_even_without_its_branch_or_a_manifest() {
    let shop = Shop::doomed();
    shop.apply_destructive().exits(0);
    shop.hiveform(&["undo"]).exits(2).says("will plan to delete it again");
    shop.run(shop.hiveform_command(&["undo", "--confirm"]).env("HIVEFORM_AUTOMATION", "1"))
        .exits(1);
    assert!(!shop.api.exists());

    fs::remove_file(shop.repo.join("hiveform.toml")).unwrap();
    shop.git(&shop.repo, &["branch", "-D", "api"]);
    shop.git(&shop.repo, &["gc", "-q", "--prune=now"]);
    shop.undo().exits(0);
    shop.assert_intact();
    assert!(shop.is_open() && shop.trashed().is_empty());
    shop.undo().exits(0).says("No changes");
}

#[test]
pub fn it_overwrites_nothing_newer() {
    let shop = Shop::doomed();
    shop.apply_destructive().exits(0);
    let git = |args: &[&str]| shop.git(&shop.repo, args);
    write(&shop.api.join("newer"), "");
    shop.undo().exits(2).says("something newer is at");
    fs::rename(&shop.api, shop.home.join("newer")).unwrap();
    git(&["switch", "api"]);
    shop.undo().exits(2).says("checked out elsewhere");
    shop.commit(&shop.repo, "newer", "");
    git(&["switch", "main"]);
    shop.undo().exits(2).says("its branch has moved");
    git(&["branch", "-m", "api", "newer"]);
    shop.undo().exits(0);
    shop.assert_intact();
}

#[test]
fn a_create_is_undone_by_the_destructive_path() {
    let shop = Shop::with(&format!("{RULES}setup = {{ run = 'true', launch = ['true'] }}"));
    shop.undo().exits(2).says("unapproved").says("its agent is not stopped").says("what `run` did");
    assert!(!shop.is_open() && shop.api.exists());
    shop.sh("touch draft");
    shop.undo().exits(2).says("untracked: draft");
    shop.sh("rm draft");
    fs::remove_file(shop.repo.join("hiveform.toml")).unwrap();
    shop.run_at_terminal(&mut shop.save_plan(&["undo"])).exits(0);
    assert!(!shop.api.exists());

    shop.hiveform(&["undo", "3", "--confirm"]).exits(0);
    assert!(shop.api.exists());
}

#[test]
pub fn undoing_an_old_create_spares_a_later_workspace_on_its_branch() {
    let rig = Rig::new();
    rig.manifest("workspaces.api.state = 'active'");
    rig.apply();
    rig.git(&rig.repo, &["worktree", "remove", rig.worktree("api").to_str().unwrap()]);
    rig.apply();
    let undo = rig.hiveform(&["undo", "1", "--json"]).exits(2).json();
    assert_eq!(outline(&undo), ["policy:update", "workspace.api blocked newer_work"]);
}

#[test]
fn an_archive_and_a_restore_undo_each_other_unless_it_is_protected() {
    let shop = Shop::new();
    shop.declare("state = 'archived'");
    shop.apply();
    shop.declare("state = 'active'");
    shop.apply();
    shop.undo().exits(0).says("will plan to bring it back");
    assert!(!shop.is_open());
    shop.hiveform(&["undo", "2", "--confirm"]).exits(0);
    assert!(shop.is_open());

    shop.declare("protect = true");
    shop.apply();
    fs::remove_file(shop.repo.join("hiveform.toml")).unwrap();
    shop.hiveform(&["undo", "3", "--confirm"]).exits(2).says("the recorded policy protects it");
    assert!(shop.is_open());
}

#[test]
fn a_title_and_a_policy_go_back_one_step_at_a_time() {
    let shop = Shop::new();
    write(&shop.repo.join(".env"), "SECRET=1\n");
    for name in ["first", "second"] {
        shop.declare(&format!("title = '{name}'\ngates = ['{name}']\n[setup]\ninclude = ['.env']"));
        shop.apply();
    }
    let undo_first = || shop.hiveform(&["undo", "2", "--confirm"]);
    undo_first().exits(2).says("a newer title").says("a newer policy");
    shop.undo().exits(0).says("its own title again").says("what the next apply records");
    shop.hiveform(&["explain", "api"]).says("title     first");
    undo_first().exits(0).says("the copied files stay");
    assert_eq!(read(&shop.api.join(".env")), "SECRET=1\n");
    shop.declare("");
    shop.assert_converged();
}

#[test]
pub fn it_says_what_cannot_be_undone() {
    let shop = Shop::checking("true");
    shop.apply();
    shop.undo().exits(0).says("a check cannot be undone");
    let shop = Shop::landing("squash");
    shop.confirm();
    shop.undo().exits(0).says("a land cannot be undone");
    shop.hiveform(&["undo", "9"]).exits(1).says("there is no apply 9");
}

#[test]
fn an_undo_that_is_killed_while_it_archives_finishes_that_archive() {
    let shop = Shop::new();
    shop.crash_at("archive:stored", &["undo", "--confirm"]);
    shop.undo().exits(2);
    shop.plans(&["policy:create"]);
}
