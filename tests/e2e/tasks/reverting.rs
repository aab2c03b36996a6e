//! `revert`.

use super::{APPLY, Shop};
use crate::rig::outline;
use crate::steering::commands::answering;

#[test]
fn a_revert_needs_no_worktree_and_lands_once() {
    let shop = Shop::new("[workspaces.a]\ntitle = 'Add a'\n[workspaces.b]");
    shop.land("a", "a");
    let landed = shop.git(&shop.origin(), &["rev-parse", "main"]);
    shop.land("b", "b");
    answering(&shop, "yes", &["clean", "--forget"]).exits(0);

    shop.hiveform(&["revert", "a"]).exits(0);
    assert_eq!(shop.files(), ["a", "b"]);
    shop.apply().says("reverted on main");

    assert_eq!(shop.files(), ["b"]);
    let message = shop.git(&shop.origin(), &["log", "-1", "--format=%B", "main"]);
    assert_eq!(message, format!("Revert \"Add a\"\n\nThis reverts commit {landed}."));
    shop.assert_converged();
    assert_eq!(outline(&shop.in_fresh_clone(&["plan", "--json"]).json()), ["policy:create"]);

    shop.hiveform(&["restart", "a"]).exits(0);
    shop.apply();
    shop.land("a", "a");
    assert_eq!(shop.files(), ["a", "b"]);
}

#[test]
fn every_way_of_landing_is_taken_back_whole() {
    for method in ["merge", "rebase"] {
        let shop = Shop::new("[workspaces.a]\n[workspaces.b]");
        shop.edit("squash", method);
        shop.land("b", "b");
        shop.commit(&shop.worktree("a"), "first", "first");
        shop.land("a", "second");
        shop.hiveform(&["revert", "a"]).exits(0);
        shop.apply();
        assert_eq!(shop.files(), ["b"], "{method}");
    }
}

#[test]
fn a_later_task_that_stands_in_the_way_is_named() {
    let shop = Shop::new("[workspaces.a]\n[workspaces.b]\nafter = ['a']");
    shop.land("a", "shared");
    shop.land("b", "shared");

    shop.hiveform(&["revert", "a"]).exits(0).says("run `hiveform revert b` too");
    shop.settle();
    assert_eq!(shop.files(), ["shared"]);

    shop.hiveform(&["revert", "b"]).exits(0);
    shop.settle();
    assert_eq!(shop.files(), [""; 0]);
    shop.assert_converged();
}

#[test]
fn a_revert_that_fails_the_checks_does_not_land_and_is_not_tried_again() {
    let shop = Shop::new("[workspaces.a]\n[workspaces.b]\nafter = ['a']");
    shop.land("a", "a");
    shop.land("b", "needs-a");
    shop.hiveform(&["revert", "a"]).exits(0);

    shop.hiveform(APPLY).exits(1);

    assert_eq!(shop.files(), ["a", "needs-a"]);
    assert_eq!(shop.outline(), ["workspace.a blocked revert_blocked"]);
    shop.hiveform(&["drop", "a"]).exits(0);
    shop.apply();
    shop.assert_converged();
}
