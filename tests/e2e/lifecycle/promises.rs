//! Promise 5: no work and no mail is lost. Promise 8: nothing comes back by itself.

use super::{ARCHIVE, Shop};
use crate::rig::write;

const ARCHIVING: [&str; 7] = [
    "apply:journalled",
    "archive:recorded",
    "archive:marker",
    "archive:intent",
    "archive:registry",
    "archive:summary",
    "archive:descriptor",
];

#[test]
pub fn promise_5_mail_that_comes_after_the_plan_stops_the_archive() {
    let shop = Shop::new();
    shop.finish();
    let mut saved = shop.save_plan(&["plan"]);
    shop.mesh().send("someone", &shop.id("api"), "wait");
    shop.run(&mut saved).exits(2).says("1 unread message to it");
    assert!(shop.is_open());
}

#[test]
pub fn promise_5_half_an_archive_is_taken_back_when_mail_comes() {
    let shop = Shop::new();
    shop.finish();
    let mesh = shop.mesh();
    let id = shop.id("api");
    for point in ARCHIVING {
        shop.crash_at(point, &["apply", "--confirm"]);
        mesh.send("someone", &id, "wait");
        shop.apply();
        assert!(shop.is_open(), "{point}");
        shop.plans(&["workspace.api waiting unread"]);
        mesh.read_all(&id);
    }
    shop.plans(&[ARCHIVE]);
}

#[test]
fn promise_5_a_delete_or_its_undo_that_is_killed_is_finished_by_the_same_command() {
    let shop = Shop::doomed();
    shop.confirm().exits(2);
    let deleting = [
        "delete:indexed",
        "trash:held",
        "trash:files-moved",
        "trash:disposed",
        "trash:admin-moved",
        "delete:recorded",
    ];
    let undoing = ["trash:admin-back", "trash:relinked", "trash:files-back", "restore:stored"];
    for (deleting, undoing) in deleting.into_iter().zip(undoing.into_iter().cycle()) {
        let mut delete = shop.save_plan(&["plan"]);
        shop.kill_at(deleting, &mut delete);
        shop.run_at_terminal(&mut delete).exits(0);
        assert!(!shop.api.exists(), "{deleting}");
        shop.assert_converged();

        shop.crash_at(undoing, &["undo", "--confirm"]);
        shop.undo().exits(0);
        shop.assert_intact();
        assert!(shop.trashed().is_empty(), "{undoing}");
    }
}

#[test]
fn promise_5_files_that_are_half_way_to_the_trash_are_not_forgotten() {
    let shop = Shop::doomed();
    for point in ["trash:files-moved", "trash:admin-moved"] {
        shop.kill_at(point, &mut shop.save_plan(&["plan"]));
        shop.declare("state = 'active'");
        shop.plans(&["workspace.api blocked half_moved"]);
        shop.declare("state = 'absent'");
        shop.crash_at("trash:admin-back", &["undo", "--confirm"]);
        shop.plans(&["workspace.api blocked half_moved"]);
        shop.undo().exits(0);
        shop.assert_intact();
    }
}

#[test]
pub fn promise_5_emptying_that_is_killed_is_finished_and_never_half_restored() {
    for point in ["trash:condemned", "trash:emptied"] {
        let shop = Shop::doomed();
        shop.apply_destructive().exits(0);
        shop.declare("state = 'absent'\n[retention]\ntrash_days = 1");
        shop.age_trash();
        let mut empty = shop.save_plan(&["plan"]);
        shop.kill_at(point, &mut empty);
        shop.hiveform(&["undo", "2", "--confirm"]).exits(2);
        shop.run_at_terminal(&mut empty).exits(0);
        assert!(shop.trashed().is_empty());
        assert_eq!(shop.git(&shop.repo, &["show", "api:api.txt"]), "one");
    }
}

#[test]
pub fn promise_5_a_killed_check_runs_again_and_a_killed_land_does_not() {
    let shop = Shop::checking("true");
    shop.crash_at("check:ran", &["apply", "--confirm"]);
    shop.apply();
    assert_eq!(shop.runs(), 2);

    // As a forge would, this merges without moving the remote-tracking branch.
    let shop = Shop::landing("git push \"$(git remote get-url origin)\" HEAD:main");
    shop.crash_at("land:ran", &["apply", "--confirm"]);
    shop.confirm().says("it was so already");
    shop.apply();
    assert!(shop.runs() == 1 && !shop.is_open());
}

#[test]
fn promise_8_an_archived_finished_or_vanished_workspace_is_not_created_again() {
    let archived = |shop: &Shop| shop.mesh().archive(&shop.id("api"), 0);
    let endings = [
        (archived as fn(&Shop), &[][..]),
        (Shop::finish, &[]),
        (|shop| _ = shop.work(), &["workspace.api unhealthy vanished"]),
    ];
    for (end, outline) in endings {
        let shop = Shop::new();
        end(&shop);
        shop.sh("git worktree remove .");
        shop.hiveform(&["apply", "--confirm", "--exclude", "workspace.*"]).exits(0);
        shop.plans(outline);
    }
}

#[test]
fn promise_8_a_restored_workspace_is_not_archived_again_at_the_same_commit() {
    let shop = Shop::new();
    shop.finish();
    shop.apply();
    shop.undo().exits(0).says("not be archived again until it has a new commit");
    shop.plans(&["workspace.api waiting restored"]);

    let head = shop.commit(&shop.api, "more.txt", "two\n");
    shop.done();
    shop.squash("api");
    shop.plans(&[ARCHIVE]);

    let by_anti_hall = format!(r#"{{"{}": [{{"doneHead": "{head}", "at": 1}}]}}"#, shop.id("api"));
    write(&shop.mesh().folder.join("auto-archived.json"), &by_anti_hall);
    shop.plans(&["workspace.api waiting restored"]);
}

#[test]
fn promise_8_holds_for_another_tools_archive_that_an_apply_has_seen() {
    let shop = Shop::new();
    shop.finish();
    let mesh = shop.mesh();
    let id = shop.id("api");
    mesh.archive(&id, 0);
    shop.apply();
    std::fs::rename(mesh.marker(&id), mesh.descriptor(&id)).unwrap();
    shop.plans(&[&format!("mesh.{id}:update"), "workspace.api waiting restored"]);
}
