//! The four states, and `protect`.

use super::{ARCHIVE, DELETE, RULES, Shop};

#[test]
fn each_state_plans_its_row_of_the_table() {
    let shop = Shop::new();
    shop.finish();
    let column = |expected: [&[&str]; 4]| {
        for (state, outline) in ["until_done", "active", "archived", "absent"].iter().zip(expected)
        {
            shop.declare(&format!("state = '{state}'"));
            shop.plans(outline);
        }
    };
    column([&[ARCHIVE], &[], &[ARCHIVE], &[ARCHIVE, DELETE]]);
    shop.confirm().exits(2);
    column([&[], &["workspace.api:restore"], &[], &[DELETE]]);
    shop.apply_destructive().exits(0);
    column([&[], &["workspace.api:create"], &[], &[]]);
}

#[test]
fn an_archive_that_was_asked_for_keeps_unfinished_work_and_mail() {
    let shop = Shop::new();
    let mesh = shop.mesh();
    let id = shop.id("api");
    shop.sh("touch draft");
    mesh.send("someone", &id, "hello");
    shop.declare("state = 'archived'");
    shop.apply().says("its mailbox keeps 1 unread message");
    assert!(!shop.is_open());
    shop.declare("state = 'active'");
    shop.apply();
    assert!(shop.is_open() && shop.api.join("draft").exists());
    shop.hiveform(&["explain", "api"]).says("1 unread message to it");
}

#[test]
pub fn lifting_protection_takes_an_apply_of_its_own() {
    let shop = Shop::new();
    shop.finish();
    shop.declare("protect = true");
    shop.apply();
    shop.plans(&["workspace.api waiting protected"]);

    shop.manifest(&format!("{RULES}project.unmanaged = 'until_done'"));
    shop.plans(&["workspace.api waiting protected"]);

    shop.declare("state = 'absent'");
    shop.plans(&["tasks:update", "workspace.api blocked protected"]);
    shop.confirm().exits(2);
    assert!(shop.is_open());
    shop.plans(&[ARCHIVE, DELETE]);
}

#[test]
pub fn a_worktree_is_not_retired_for_the_branch_that_it_visits() {
    let shop = Shop::new();
    shop.declare("protect = true\n[workspaces.old]\nstate = 'absent'");
    shop.sh("git switch -c old");
    shop.plan_says("it is checked out in the worktree of `api`");
    shop.confirm().exits(2);
    assert!(shop.is_open());

    let shop = Shop::doomed();
    shop.apply_destructive().exits(0);
    shop.declare("state = 'absent'\n[workspaces.ui]");
    shop.apply();
    shop.git(&shop.worktree("ui"), &["switch", "api"]);
    assert!(shop.outline().contains(&"workspace.api blocked borrowed".into()));
}

#[test]
pub fn undeclared_workspaces_finish_only_under_until_done() {
    let shop = Shop::new();
    shop.finish();
    shop.manifest(RULES);
    shop.plans(&["workspace.api unmanaged undeclared"]);
    shop.manifest(&format!("{RULES}project.unmanaged = 'until_done'"));
    shop.apply();
    assert!(!shop.is_open());
    shop.manifest(RULES);
    shop.assert_converged();
}

#[test]
fn a_create_that_was_cut_short_and_dropped_leaves_the_roster() {
    let shop = Shop::new();
    shop.declare("[workspaces.ui]");
    shop.crash_at("create:registered", &["apply", "--confirm"]);
    let ui = shop.id("ui");
    shop.declare("");
    shop.plans(&["workspace.ui:archive"]);
    shop.apply();
    assert!(!shop.mesh().registered().contains(&ui));
    shop.assert_converged();

    shop.declare("[workspaces.ui]");
    shop.apply();
    assert!(shop.mesh().registered().contains(&ui) && shop.worktree("ui").exists());
    shop.assert_converged();
}
