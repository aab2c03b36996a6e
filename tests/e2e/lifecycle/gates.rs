//! Checks and `land`.

use super::{ARCHIVE, DELETE, RULES, Shop};
use crate::rig::read;

const SQUASH: &str =
    "(cd $HIVEFORM_PRIMARY; git merge --squash api; git commit -m Squash; git push)";

impl Shop {
    /// `api` is done, and its check is this script.
    pub(super) fn checking(script: &str) -> Self {
        let gates = "gates.required = ['done', 'tested']\ngates.checks.tested = ['step']";
        Self::stepping(&format!("archive.idle = '0s'\n{gates}"), script)
    }

    /// `api` is done, and `land` is this script, in which `squash` merges it.
    pub(super) fn landing(script: &str) -> Self {
        let script = format!("squash() {SQUASH}\n{script}");
        Self::stepping(&format!("{RULES}gates.land = ['step', '{{branch}}']"), &script)
    }

    fn stepping(rules: &str, script: &str) -> Self {
        let shop = Self::with(rules);
        shop.program("step", &format!("echo \"$@\" >> $HOME/runs\n{script}"));
        shop.work();
        shop.assert_converged();
        shop.done();
        shop
    }

    pub(super) fn runs(&self) -> usize {
        self.noted("runs").len()
    }

    fn mail(&self) -> Vec<String> {
        self.mesh().bodies(&self.id("api"))
    }
}

#[test]
pub fn only_its_own_run_sets_a_checked_gate() {
    let shop = Shop::checking("test -f api.txt && test \"$HIVEFORM_AUTOMATION\" = 1");
    shop.squash("api");
    shop.set_gates("api", &["tested"]);
    shop.sh("touch stray");
    shop.plans(&["workspace.api waiting dirty"]);
    shop.sh("rm stray");
    shop.plans(&["workspace.api:check"]);
    shop.confirm().says("passed at");
    shop.plans(&[ARCHIVE]);
}

#[test]
pub fn a_failed_check_is_mailed_kept_and_not_run_again_until_head_moves() {
    let shop = Shop::checking("seq 100; echo broken >&2; test -f fix");
    shop.confirm().exits(1).says("| broken");
    shop.confirm().exits(2);
    shop.plans(&["workspace.api blocked check_failed"]);
    let [mail] = &shop.mail()[..] else { panic!("one message") };
    let log = mail.lines().find_map(|line| line.strip_prefix("Full output: ")).unwrap();
    assert!(read(log.as_ref()).contains("1\n2\n3\n") && mail.contains("broken"));
    assert_eq!(shop.runs(), 1);

    shop.hiveform(&["apply", "--retry", "--confirm"]).exits(1);
    shop.commit(&shop.api, "fix", "");
    shop.done();
    shop.apply();
    assert_eq!(shop.runs(), 3);
}

#[test]
pub fn a_check_that_changes_the_worktree_proves_nothing() {
    let shop = Shop::checking("echo two >> api.txt");
    shop.confirm().exits(1).says("the worktree changed while it ran (api.txt)");
    shop.plans(&["workspace.api blocked check_failed"]);

    let shop = Shop::checking("git commit --allow-empty -m More");
    shop.confirm().exits(1).says("HEAD moved");
    shop.hiveform(&["explain", "api"]).says("the check `tested` has not run");
}

#[test]
fn a_check_that_always_commits_ends_as_a_finding() {
    let shop = Shop::checking("git commit --allow-empty -m More");
    shop.mesh().set_gate(&shop.id("api"), "done", None);
    shop.confirm().exits(1);
    shop.plans(&["workspace.api:check"]);
    shop.confirm().exits(1).says("a check must not commit");
    shop.plans(&["workspace.api blocked check_failed"]);
    assert_eq!((shop.runs(), shop.mail().len()), (2, 1));
}

#[test]
fn a_command_past_its_time_is_stopped_with_its_children() {
    let rules = format!("{RULES}gates.land = ['step']\ngates.timeout = '2s'");
    let shop = Shop::stepping(&rules, "echo begun; sleep 600 & wait");
    shop.confirm().exits(1).says("| begun");
    shop.plans(&["workspace.api blocked land_failed"]);
    // A surviving `sleep` would be inside the worktree, and block this.
    shop.declare("state = 'absent'");
    shop.plans(&[ARCHIVE, DELETE]);
}

#[test]
pub fn a_land_is_believed_only_when_git_proves_it() {
    let shop = Shop::landing("true");
    shop.confirm().exits(0).says("its merge has not arrived yet");
    shop.plans(&["workspace.api waiting land_unproven"]);
    shop.confirm();
    assert_eq!(read(&shop.home.join("runs")), "api\n");
    shop.squash("api");
    shop.plans(&[ARCHIVE]);
}

#[test]
pub fn a_land_that_merges_and_then_fails_has_landed() {
    let shop = Shop::landing("squash; git switch main");
    shop.confirm().says("merged, though `land` failed");
    assert_eq!(shop.mail(), [""; 0]);
    shop.plans(&[ARCHIVE]);
}

#[test]
fn a_land_may_delete_the_branch_or_move_the_worktree() {
    for (tidy, delete) in [
        ("true", DELETE),
        ("git switch --detach origin/main", DELETE),
        ("git switch --detach; git branch -D api", "workspace.api blocked delete_blocked"),
        ("git -C $HIVEFORM_PRIMARY switch -c other; git switch main; git branch -D api", DELETE),
    ] {
        let shop = Shop::landing(&format!("squash; {tidy}"));
        shop.confirm().says("1 done");
        shop.plans(&[ARCHIVE]);
        shop.apply();
        shop.assert_converged();
        shop.undo().exits(0);
        shop.plans(&["workspace.api waiting restored"]);
        shop.declare("state = 'absent'");
        shop.plans(&[ARCHIVE, delete]);
    }
}

#[test]
pub fn a_land_that_rewrites_the_branch_leaves_its_gates_to_be_set_again() {
    let shop = Shop::landing("git commit --amend -m Better; git push origin HEAD:main");
    shop.confirm().says("1 done");
    shop.plans(&["workspace.api waiting gate"]);
    shop.done();
    shop.plans(&[ARCHIVE]);
}

#[test]
pub fn a_land_may_remove_the_worktree() {
    let shop = Shop::landing("squash; cd ..; git -C ../shop worktree remove api");
    shop.confirm().says("1 done");
    shop.apply();
    assert!(!shop.is_open());
    shop.assert_converged();
}

#[test]
pub fn a_deleted_branch_is_not_finished_while_any_work_is_unmerged() {
    for script in [
        "git switch --detach origin/main; git branch -D api",
        "squash; git switch --detach; git branch -D api; git commit --allow-empty -m More",
        // The remote's copy of the branch is merged, and lacks the last commit.
        "git push origin api~:refs/heads/api api~:main; git switch --detach api~; git branch -D api",
    ] {
        let shop = Shop::landing(script);
        let tip = shop.commit(&shop.api, "more.txt", "two\n");
        shop.done();
        shop.confirm();
        shop.plans(&["workspace.api unhealthy branch_deleted"]);
        shop.plan_says(&format!("switch -c api {tip}"));
    }
}

#[test]
fn a_lost_registry_row_comes_back_before_a_check_mails_its_failure() {
    let shop = Shop::checking("false");
    let id = shop.id("api");
    shop.mesh().db.execute("DELETE FROM registry WHERE id = ?", [&id]).unwrap();
    shop.hiveform(&["apply", "--confirm"]).exits(1);
    assert!(shop.mesh().bodies(&id)[0].contains("the check `tested` failed"));
    assert_eq!(shop.outline(), ["workspace.api blocked check_failed"]);
}
