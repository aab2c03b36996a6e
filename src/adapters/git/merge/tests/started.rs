//! Branches whose tip is in the source, where only evidence tells work from idleness.

use reconcilers::facts::ProofKind::{Ancestry, Squash};
use reconcilers::facts::{MergeQuestion, Verdict};

use super::Expect::{Merged, NotMerged, NotStarted, Reverted};
use super::{Lab, verdicts};

verdicts! {
    no_commits: "on main; add c" => NotStarted;
    only_pulled: "on main; add c; on topic; git pull -q . main" => NotStarted;
    only_rebased: "on main; add c; on topic; git rebase -q main" => NotStarted;
    only_reset: "on main; add c; on topic; git reset -q --hard main" => NotStarted;
    only_picked_by_fast_forward: "on main; add c; on topic; git cherry-pick --ff main" => NotStarted;
    only_merged_the_source: "on main; add c; on topic; merge main; on main; merge topic" => NotStarted;
    an_empty_commit_merged: "save; on main; add c; merge topic" => NotStarted;
    forked_from_merged_work:
        "on -b other; add c; git branch -f topic; on main; merge other" => NotStarted;

    merged: "add c; add d; on main; add e; merge topic; git tag proof; add f" => Merged(Ancestry);
    fast_forwarded: "add c; git tag proof; on main; git merge -q topic; add d" => Merged(Ancestry);
    merged_then_one_more_commit: "add c; on main; merge topic; on topic; add d" => NotMerged;
    merged_then_pulled:
        "add c; on main; merge topic; git tag proof; add d; on topic; git merge -q main"
        => Merged(Ancestry);
    merged_through_another_branch:
        "add c; on -b side main; add d; merge topic; on main; merge side; git tag proof"
        => Merged(Ancestry);
    amended: "add c; echo more >> c; git commit -qa --amend -m c; on main; merge topic; git tag proof"
        => Merged(Ancestry);
    rebased_through_a_conflict:
        "change a 3 x; on main; change a 3 y; on topic; git pull -q --rebase . main || edit a 3 z
         git add a; git rebase --continue; git tag proof; on main; git merge -q topic"
        => Merged(Ancestry);
    dropped_by_a_rebase:
        "change a 3 x; on main; change a 3 y; on topic; git rebase main || git rebase --skip"
        => NotMerged;
    squashed_then_rebased:
        "add c; squash; git tag proof; on topic; git rebase -q main" => Merged(Squash);
    reset_away: "add c; on main; add d; on topic; git reset -q --hard main" => NotMerged;
    squashed_then_reset:
        "add c; squash; git tag proof; on topic; git reset -q --hard main" => Merged(Squash);
    the_last_commit_dropped_before_the_merge:
        "add c; add d; git reset -q --hard HEAD~; on main; merge topic; git tag proof"
        => Merged(Ancestry);

    the_merge_reverted:
        "change a 3 x; add c; on main; merge topic; git tag proof; add d; revert -m1 proof
         git tag undo" => Reverted(Ancestry);
    a_fast_forward_reverted:
        "add c; add d; git tag proof; on main; git merge -q topic; revert HEAD HEAD~; git tag undo"
        => Reverted(Ancestry);
    a_merge_with_a_conflict_reverted:
        "change a 3 x; on main; change a 3 y; merge topic || change a 3 z; git tag proof
         revert -m1 HEAD; git tag undo" => Reverted(Ancestry);
    a_merge_that_kept_none_of_it:
        "add c; on main; merge -s ours topic; git tag proof; git tag undo" => Reverted(Ancestry);
    the_revert_reverted:
        "add c; on main; merge topic; git tag proof; revert -m1 HEAD; revert HEAD; change c 1 x"
        => Merged(Ancestry);

    merged_without_a_reflog:
        "add c; on main; merge topic; git tag proof; rm -r .git/logs" => Merged(Ancestry);
    idle_without_a_reflog: "on main; add c; rm -r .git/logs" => NotStarted;
    a_source_commit_that_another_branch_merged:
        "on -b other; add c; on main; add d; git branch -f topic; on other; merge main
         on main; merge other; rm -r .git/logs" => NotStarted;
}

#[test]
fn the_ledger_and_the_done_gate_stand_in_for_a_reflog() {
    let lab = Lab::new("add c; git tag proof; on main; git merge -q topic; add d");
    let gone = MergeQuestion { fork: Some(lab.id("start")), ..lab.question("topic") };
    lab.run("git branch -D topic");
    let ask = |own_work: Option<&str>, done_at: Option<&str>| {
        let [own_work, done_at] = [own_work, done_at].map(|name| name.map(|name| lab.id(name)));
        lab.ask(MergeQuestion { own_work, done_at, ..gone.clone() })
    };
    assert_eq!(ask(None, None), lab.verdict(NotStarted));
    assert_eq!(ask(None, Some("start")), lab.verdict(NotStarted));
    assert_eq!(ask(None, Some("proof")), lab.verdict(Merged(Ancestry)));
    assert_eq!(ask(Some("proof"), None), lab.verdict(Merged(Ancestry)));
}

#[test]
fn work_under_an_earlier_use_of_the_name_does_not_count() {
    let lab = Lab::new("add c; on main; merge topic; git branch -f topic");
    let question = MergeQuestion { fork: Some(lab.id("main")), ..lab.question("topic") };
    assert_eq!(lab.ask(question), Ok(Verdict::NotStarted));
}

#[test]
fn the_remote_decides() {
    let lab =
        Lab::new("add c; git branch open; on open; add d; squash; git tag proof; git branch idle");
    let ask = |branch| {
        let (source, local_source) = (lab.id("start"), Some(lab.id("main")));
        lab.ask(MergeQuestion { source, local_source, ..lab.question(branch) })
    };
    assert_eq!(ask("topic"), Ok(Verdict::MergedLocally(lab.proof(Squash))));
    assert_eq!(ask("open"), Ok(Verdict::NotMerged));
    assert_eq!(ask("idle"), Ok(Verdict::NotStarted));
}

#[test]
fn unpushed_commits_of_the_source_are_not_the_work_of_a_branch_forked_from_them() {
    let lab = Lab::new("add c; git branch idle; squash");
    let question = MergeQuestion { fork: Some(lab.id("idle")), ..lab.question("idle") };
    assert_eq!(lab.ask(question), Ok(Verdict::NotStarted));
}
