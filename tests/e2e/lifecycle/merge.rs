//! Judging a merge.

use super::{ARCHIVE, RULES, Shop};

const PRELUDE: &str = "
    put() { printf \"$2\" > $1; git add $1; git commit -m \"Write $1 in $PWD\"; }
    squash() { cd $P; git merge --squash api; git commit -m Squash; }\n";

/// Each row is a script that starts in `api`, and what the plan then says of it.
fn judge(rows: &[(&str, &str, &str)]) {
    for (script, outline, words) in rows {
        let shop = Shop::new();
        shop.sh(&format!("{PRELUDE}{script}"));
        shop.done();
        assert_eq!(shop.outline(), [*outline], "{script}");
        shop.plan_says(words);
    }
}

#[test]
pub fn merged_work_is_finished_and_the_plan_names_the_proof() {
    judge(&[
        ("put a 1; cd $P; git merge api; git push", ARCHIVE, "merged by ancestry at"),
        (
            "put a 1; put b 2; cd $P; put c 3; git cherry-pick ..api; git push",
            ARCHIVE,
            "merged by rebase at",
        ),
    ]);
}

#[test]
pub fn a_squash_stays_proven_after_main_edits_the_same_lines() {
    let shop = Shop::new();
    shop.work();
    shop.commit(&shop.api, "api.txt", "two\n");
    shop.done();
    let squash = shop.squash("api");
    shop.commit(&shop.repo, "api.txt", "three\n");
    shop.sh("cd $P; git push");
    shop.plans(&[ARCHIVE]);
    shop.plan_says(&format!("merged by squash at {}", &squash[..7]));
}

#[test]
pub fn a_branch_with_no_work_has_not_started() {
    let row = |script| (script, "workspace.api blocked not_started", "no work of its own");
    judge(&["true", "git commit --allow-empty -m Nothing"].map(row));
}

#[test]
fn work_that_only_looks_merged_is_not() {
    let scripts = [
        "put a 1; (squash; git push); put b 2",
        // Content that only a merge commit adds.
        "put a 1; (cd $P; put c 3; git cherry-pick api; git push)
         git merge --no-commit main; put evil 1",
        "put a 'if x:\\n  go\\n'; cd $P; put a 'if x:\\n    go\\n'; git push",
        "put README.md mine; cd $P; git config merge.keep.driver true
         put .gitattributes '* merge=keep'; put README.md theirs; git push",
        // The user's own driver, on lines that only a merge can judge.
        "(cd $P; put a 'x\\nx\\nx\\n'; git push); git merge main; put a 'x\\nx\\n'
         git config --global merge.keep.driver true; git config --global merge.default keep
         mkdir -p ~/.config/git; echo '* merge=keep' > ~/.config/git/attributes
         cd $P; put a 'x\\nx\\nx\\ny\\n'; git push",
        "put a 1; git push -u origin api; git push origin :api
         cd $P; git commit --allow-empty -m 'Merge pull request #1 from api'; git push",
    ];
    judge(
        &scripts.map(|it| (it, "workspace.api waiting not_merged", "not merged into origin/main")),
    );
}

#[test]
fn work_that_was_withdrawn_after_its_squash_is_not_merged() {
    let script = "(cd $P; put settings 'debug=off\\nport=1\\n'; git push); git merge main
        put a 1; put settings 'debug=on\\nport=1\\n'; (squash; git push)
        put settings 'debug=off\\nport=1\\n'
        cd $P; put settings 'debug=on\\nport=2\\n'; git push";
    judge(&[(script, "workspace.api waiting not_merged", "not merged into origin/main")]);
}

#[test]
fn commits_that_it_only_took_are_not_its_work() {
    let scripts = [
        "(cd $P; git switch -c sibling; put a 1; git switch main); git merge sibling
         squash; git push",
        "(cd $P; put a 1; git push); git merge main",
        "cd $P; git commit --amend -m Reworded; git push --force",
    ];
    judge(&scripts.map(|it| (it, "workspace.api blocked not_started", "no work of its own")));
}

#[test]
fn a_squash_of_a_reviewers_edits_is_a_merge() {
    let script = "put a 1; git push -u origin api
        cd $P; git switch --detach api; put a 2; git push origin HEAD:api; git switch main
        git merge --squash origin/api; git commit -m Squash; git push";
    judge(&[(script, ARCHIVE, "merged by squash at")]);
}

#[test]
fn a_workspace_on_an_existing_branch_owns_its_commits() {
    for make_branch in ["git branch ui other", "git push origin other:ui"] {
        let shop = Shop::new();
        shop.sh(&format!(
            "{PRELUDE}cd $P; git switch -c other; put a 1; git switch main; {make_branch}"
        ));
        shop.declare("[workspaces.ui]");
        shop.apply();
        shop.set_gates("ui", &["done"]);
        shop.plans(&["workspace.ui waiting not_merged"]);
        shop.squash("ui");
        shop.plans(&["workspace.ui:archive"]);
    }
}

#[test]
pub fn an_unpushed_or_reverted_merge_is_a_finding() {
    judge(&[
        ("put a 1; squash", "workspace.api blocked merged_locally", "git push origin main"),
        (
            "put a 1; squash; git revert --no-edit HEAD; git push",
            "workspace.api blocked reverted",
            "then reverted by",
        ),
    ]);
}

#[test]
pub fn a_claim_is_no_proof() {
    let shop = Shop::with("archive.idle = '0s'");
    shop.work();
    shop.set_gates("api", &["done", "merged", "tests_passed"]);
    shop.plans(&["workspace.api waiting not_merged"]);
}

#[test]
pub fn a_proof_outlives_the_reflog_once_a_check_has_run() {
    let shop = Shop::with(
        "archive.idle = '0s'\ngates = { required = ['done', 'tested'], checks.tested = ['true'] }",
    );
    shop.mesh().set_gate(&shop.id("api"), "done", None);
    shop.commit(&shop.repo, "other.txt", "not its work\n");
    shop.sh("(cd $P; git push); git merge main");
    shop.confirm().exits(2);
    shop.plans(&["workspace.api blocked not_started"]);

    shop.work();
    shop.apply();
    shop.sh("cd $P; git merge api; git push; git reflog expire --expire=all --all");
    shop.plans(&[ARCHIVE]);
}

#[test]
fn after_unrolls_as_the_pieces_merge() {
    let shop = Shop::with(RULES);
    shop.declare("[workspaces.ui]\nafter = ['api']\n[workspaces.docs]\nafter = ['api', 'ui']");
    shop.plans(&["workspace.ui waiting after", "workspace.docs waiting after"]);

    shop.finish();
    shop.plans(&[ARCHIVE, "workspace.ui:create", "workspace.docs waiting after"]);
    shop.apply();
    assert!(shop.worktree("ui").join("api.txt").exists());

    shop.commit(&shop.worktree("ui"), "ui.txt", "two\n");
    shop.plans(&["workspace.docs waiting after"]);
    shop.squash("ui");
    // The ledger's proof stands in for a branch that is gone.
    shop.sh("cd $P; git worktree remove ../shop.worktrees/api; git branch -D api");
    shop.apply();
    assert!(["api.txt", "ui.txt"].iter().all(|file| shop.worktree("docs").join(file).exists()));
    shop.assert_converged();
}

#[test]
fn a_recorded_verdict_stands_only_while_its_grounds_do() {
    let changes = [
        ("true", "merged by rebase at"),
        ("cd $P; put c 3; git push", "merged by squash at"),
        ("cd $P; git revert --no-edit HEAD; git push", "then reverted by"),
        // The tip is the same again, and only the reflog differs.
        ("put b 2; git reset --hard HEAD~", "merged by squash at"),
        ("for file in $(find ~ -name verdicts.json); do echo '{' > $file; done", "by squash at"),
    ];
    for (change, words) in changes {
        let shop = Shop::new();
        shop.sh(&format!("{PRELUDE}put a 1; squash; git push"));
        shop.done();
        shop.plan_says("merged by squash at");
        shop.sh("[ -z \"$(find ~ -name verdicts.json)\" ]");
        shop.hiveform(&["supervise"]).exits(0);
        // The falsified kind shows whether a plan took the record or found the proof again.
        shop.sh("file=$(find ~ -name verdicts.json); text=$(sed s/squash/rebase/ $file)
                 echo \"$text\" > $file");
        shop.sh(&format!("{PRELUDE}{change}"));
        shop.plan_says(words);
    }
}
