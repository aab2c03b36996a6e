//! Workspaces start from, and land on, the base and the remote that a person approved.

use crate::rig::Rig;

const TIMER: &str = "archive = { idle = '0', unfocused = '0' }
gates = { required = ['done'], land = ['sh', '-c', 'git push -q origin HEAD:$HIVEFORM_SOURCE'] }
units = { scheduler = 'launchd', supervisor.unattended = ['create', 'land'] }\n";

fn tip(rig: &Rig, name: &str) -> String {
    rig.git(&rig.repo, &["rev-parse", name])
}

fn finish(rig: &Rig, branch: &str) {
    rig.commit(&rig.worktree(branch), &format!("{branch}.txt"), "work\n");
    rig.hiveform_in(&rig.worktree(branch), &["done"]).exits(0);
    rig.hiveform(&["inbox", "ack"]).exits(0);
}

#[test]
fn the_timer_and_spawn_keep_to_the_approved_base_when_the_primary_switches() {
    let rig = Rig::new();
    rig.git(&rig.repo, &["remote", "set-head", "origin", "--delete"]);
    rig.manifest(&format!("{TIMER}workspaces = {{ a = {{}}, b.after = ['a'] }}"));
    rig.apply().says("base = \"main\"").says("remote = \"origin\"");
    rig.script(&rig.repo, "git switch -qc experiment; git commit -q --allow-empty -m Try");
    rig.script(&rig.repo, "git push -q origin experiment");
    finish(&rig, "a");

    rig.sweep();
    rig.hiveform(&["spawn", "c"]).exits(0);

    assert_eq!(
        [tip(&rig, "origin/main"), tip(&rig, "b"), tip(&rig, "c")],
        [(); 3].map(|()| tip(&rig, "a"))
    );
    assert_eq!(tip(&rig, "origin/experiment"), tip(&rig, "experiment"));
    assert!(!rig.outline().contains(&"policy:update".into()));
}

#[test]
fn a_remote_that_is_added_later_does_not_take_over() {
    let rig = Rig::new();
    rig.git(&rig.repo, &["remote", "rename", "origin", "upstream"]);
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.git(&rig.repo, &["remote", "add", "origin", "../nowhere"]);

    rig.assert_converged();
    rig.hiveform(&["explain", "a"]).says("upstream/main");
}

#[test]
fn a_default_branch_that_is_renamed_is_followed_or_is_a_finding() {
    let rig = Rig::new();
    rig.manifest("[workspaces.open]");
    rig.apply();
    rig.script(&rig.root, "git -C origin.git branch -m main trunk; git clone -q origin.git other");
    let newest = rig.commit(&rig.root.join("other"), "new.txt", "new\n");
    rig.script(&rig.root.join("other"), "git push -q");
    rig.manifest("workspaces = { open = {}, new = {} }");

    rig.hiveform(&["apply", "--confirm"]).exits(2).says("origin/trunk at");

    assert_eq!(tip(&rig, "new"), newest);
    assert_eq!(rig.outline(), ["workspace.open blocked source_gone"]);
    rig.manifest("project.base = 'trunk'\nworkspaces = { open = {}, new = {} }");
    rig.apply();
    rig.assert_converged();
}

#[test]
fn a_source_that_is_gone_from_the_remote_is_a_finding_however_it_went() {
    for prune in ["hiveform plan --fetch", "git branch -q -u origin/dev dev; git fetch -q --prune"]
    {
        let rig = Rig::new();
        rig.script(&rig.repo, "git branch dev; git push -q origin dev");
        rig.manifest("defaults.source = 'dev'\n[workspaces.open]");
        rig.apply();
        rig.manifest("defaults.source = 'dev'\nworkspaces = { open = {}, new = {} }");
        rig.script(&rig.repo, &format!("git -C ../origin.git branch -qD dev; {prune}"));

        let gone = ["workspace.open blocked source_gone", "workspace.new blocked source_gone"];
        assert_eq!(rig.outline(), gone);
        rig.hiveform(&["spawn", "other"]).exits(2).says("source_gone");
    }
}

#[test]
fn unpushed_commits_are_shown_and_the_timer_leaves_them_out() {
    let rig = Rig::new();
    rig.manifest(&format!("{TIMER}workspaces = {{ shown = {{}}, later = {{}} }}"));
    let unpushed = rig.commit(&rig.repo, "private.txt", "mine\n");

    rig.hiveform(&["apply", "--confirm", "--exclude", "later"]).says("unpushed commits of main");
    rig.hiveform(&["spawn", "spawned"]).exits(0).says("unpushed commits of main");
    rig.sweep();

    assert_eq!([tip(&rig, "shown"), tip(&rig, "later")], [unpushed, tip(&rig, "origin/main")]);
}

#[test]
fn work_on_the_fork_is_taken_up_when_another_remote_decides() {
    let rig = Rig::new();
    rig.script(
        &rig.root,
        "git clone -q --bare origin.git upstream.git; git clone -q origin.git other",
    );
    let mine = rig.commit(&rig.root.join("other"), "mine.txt", "mine\n");
    rig.script(&rig.root.join("other"), "git push -q origin HEAD:feat/a");
    rig.script(&rig.repo, "git remote add upstream ../upstream.git; git fetch -q upstream");
    rig.manifest("project.remote = 'upstream'\n[workspaces.'feat/a']");

    rig.apply().says("takes up the commits of origin/feat/a");

    assert_eq!(tip(&rig, "feat/a"), mine);
    assert_eq!(rig.git(&rig.repo, &["config", "branch.feat/a.remote"]), "origin");
}

#[test]
fn a_saved_plan_does_not_take_up_a_remote_branch_that_it_did_not_show() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.hiveform(&["plan", "--out", "plan.json"]).exits(0);
    rig.script(&rig.root, "git -C origin.git branch a main");

    rig.hiveform(&["apply", "plan.json", "--confirm"]).exits(2).says("origin/a");
    assert!(!rig.worktree("a").exists());
}

#[test]
fn the_merged_gate_obeys_the_recorded_remote() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.commit(&rig.worktree("a"), "a.txt", "work\n");
    rig.git(&rig.repo, &["merge", "-q", "a"]);
    rig.manifest("project.remote = false\n[workspaces.a]");

    let gated = rig.hiveform_in(&rig.worktree("a"), &["gate", "--set", "merged"]).exits(0);
    assert_eq!(gated.says("not in origin/main").json()["gates"]["merged_verified"], false);
}

#[test]
fn a_new_task_under_an_old_name_needs_a_new_attempt() {
    let rig = Rig::new();
    let declare = |tasks: &str| {
        rig.manifest(&format!(
            "archive.idle = '0'\ngates.required = ['done']\n[workspaces]\n{tasks}"
        ))
    };
    declare("fix.prompt = 'Fix the cart.'");
    rig.apply();
    finish(&rig, "fix");
    let old_work = tip(&rig, "fix");
    rig.script(
        &rig.repo,
        "git push -q origin fix; git merge --squash fix; git commit -m Fix; git push",
    );
    rig.apply().says("fix:archive");

    declare("fix.prompt = 'Fix the search.'");
    assert_eq!(rig.outline(), ["workspace.fix waiting finished"]);
    declare("fix.state = 'absent'");
    rig.apply_destructive().exits(0);
    declare("fix.prompt = '''Fix the\r\n cart.'''");
    rig.assert_converged();

    declare("fix = { prompt = 'Fix the search.', attempt = 2 }\nnext.after = ['fix']");
    rig.apply().says("kept as earlier/fix-");
    assert_eq!(rig.outline(), ["workspace.next waiting after"]);
    assert_eq!(tip(&rig, "fix"), tip(&rig, "origin/main"));
    assert_eq!(tip(&rig, &format!("earlier/fix-{}", &old_work[..7])), old_work);
}

#[test]
fn a_prompt_that_is_edited_during_the_work_is_the_same_task() {
    let rig = Rig::new();
    let declare = |prompt| {
        rig.manifest(&format!(
            "archive.idle = '0'\ngates.required = ['done']\nworkspaces.a.prompt = '{prompt}'"
        ))
    };
    declare("Fix teh cart.");
    rig.apply();
    declare("Fix the cart.");
    rig.apply();
    rig.hiveform_in(&rig.worktree("a"), &["inbox", "ack"]).exits(0);
    finish(&rig, "a");
    rig.script(&rig.repo, "git push -q origin a:main");

    rig.apply().says("a:archive");
    rig.assert_converged();
}

#[test]
fn a_fetch_takes_exact_refs_and_waits_for_a_lock() {
    let rig = Rig::new();
    rig.script(&rig.repo, "git push -q origin main:maintenance main:a");
    let replace = "git branch -qD maintenance a; git branch maintenance/deps; git branch a/b
        git update-ref refs/heads/main $(git commit-tree -p main -m More main^{tree})";
    rig.script(&rig.root.join("origin.git"), replace);
    let lock =
        "lock=.git/refs/remotes/origin/main.lock; touch $lock; (sleep 0.6; rm $lock) >&- 2>&- &";
    rig.manifest("workspaces = { 'a/b' = {}, c = {} }");
    rig.script(&rig.repo, lock);

    rig.hiveform(&["plan", "--fetch"]).exits(0);
    rig.apply();

    assert_eq!(tip(&rig, "c"), rig.git(&rig.root.join("origin.git"), &["rev-parse", "main"]));
}
