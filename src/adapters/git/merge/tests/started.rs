//! Which commits are a branch's own work.

use reconcilers::facts::ProofKind::{Ancestry, Rebase, Squash};
use reconcilers::facts::{MergeQuestion, Verdict};

use super::Expect::{Merged, NotMerged, NotStarted, Reverted};
use super::{Lab, firm_verdicts, verdicts};
use crate::adapters::git::merge::{self, KnownVerdicts};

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
    squashed_then_rebased_with_an_empty_commit:
        "add c; save; squash; git tag proof; on topic; git rebase -q main" => Merged(Squash);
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
fn a_known_verdict_falls_once_another_reflog_answers_otherwise() {
    let lab = Lab::new(
        "on -b sibling; add c; git branch -qD topic; git branch topic; squash sibling; git tag proof
         mv .git/logs/refs/heads/sibling .git/hidden",
    );
    let known = KnownVerdicts::default();
    let question = [lab.question("topic")];
    let ask = || merge::judge(&lab.path(".git"), &question, &known);
    assert_eq!(ask(), [lab.verdict(Merged(Squash))]);
    assert!(known.changed().is_some());

    lab.run("mv .git/hidden .git/logs/refs/heads/sibling");
    assert_eq!(ask(), [Ok(Verdict::NotStarted)]);
}

/// Makes a sibling with one commit, runs a script on `topic`, and squashes the sibling.
macro_rules! beside_a_sibling {
    ($script:literal) => {
        concat!("on -b sibling; add c; on topic\n", $script, "\nsquash sibling")
    };
}

firm_verdicts! {
    fast_forwarded_to_a_sibling: beside_a_sibling!("git merge -q sibling") => NotStarted;
    reset_to_a_sibling: beside_a_sibling!("git reset -q --hard sibling") => NotStarted;
    rebased_onto_a_sibling: beside_a_sibling!("git rebase -q sibling") => NotStarted;
    merged_a_sibling: beside_a_sibling!("merge sibling") => NotStarted;
    pulled_a_sibling: beside_a_sibling!("git pull -q . sibling") => NotStarted;
    forced_to_a_sibling: beside_a_sibling!("on -B topic sibling") => NotStarted;
    moved_to_a_sibling_by_plumbing:
        beside_a_sibling!("on main; git update-ref refs/heads/topic sibling") => NotStarted;
    forked_from_a_sibling: beside_a_sibling!("on main; git branch -D topic; on -b topic sibling")
        => NotStarted;
    took_a_sibling_and_pushed: beside_a_sibling!("remote; git merge -q sibling; git push -q")
        => NotStarted;
    took_a_sibling_and_added_nothing: beside_a_sibling!("git merge -q sibling; save") => NotStarted;
    took_a_sibling_and_reworded_it:
        beside_a_sibling!("git merge -q sibling; git commit -q --amend -m other") => NotStarted;
    took_a_sibling_and_rebased_it:
        beside_a_sibling!("git merge -q sibling; on main; add d; on topic; git rebase -q main")
        => NotStarted;
    gave_up_its_work_for_a_sibling: beside_a_sibling!("add d; git reset -q --hard sibling")
        => NotMerged;
    took_a_sibling_that_is_merged_and_deleted:
        "on -b sibling; add c; on topic; git merge -q sibling; on main; merge sibling
         git branch -D sibling" => NotStarted;
    took_the_source: "on main; add c; on topic; git merge -q main" => NotStarted;
    took_the_source_and_the_source_was_amended:
        "on main; add c; on topic; git merge -q main; on main; git commit -q --amend -m other"
        => NotStarted;
    took_the_source_by_way_of_its_remote_branch:
        "remote; on main; add c; git push -q origin main:topic; on topic; git pull -q" => NotStarted;
    built_on_a_sibling:
        "on -b sibling; add c; on topic; git merge -q sibling; add d; squash sibling
         squash; git tag proof" => Merged(Rebase);
    moved_off_a_sibling_that_is_merged_first:
        "on -b sibling; add c; on topic; git merge -q sibling; add d
         git rebase -q --onto main sibling; squash sibling; squash; git tag proof" => Merged(Squash);
    dropped_a_commit_after_a_rebase:
        "add c; add d; on main; add e; on topic; git rebase -q main; git reset -q --hard HEAD~
         squash; git tag proof" => Merged(Squash);
    committed_by_plumbing:
        "echo x > c; git add c; git update-ref HEAD $(git commit-tree -p HEAD -m c $(git write-tree))
         squash; git tag proof" => Merged(Squash);

    pulled_its_remote_branch: "remote; colleague add c; git pull -q; squash; git tag proof"
        => Merged(Squash);
    pulled_its_remote_branch_and_is_open: "remote; colleague add c; git pull -q" => NotMerged;
    pulled_its_remote_branch_and_was_merged:
        "remote; colleague add c; git pull -q; on main; merge topic; git tag proof"
        => Merged(Ancestry);
    rebased_onto_its_remote_branch:
        "remote; colleague add c; git rebase -q origin/topic; squash; git tag proof"
        => Merged(Squash);
    merged_its_remote_branch_which_is_gone:
        "remote; colleague add c; merge origin/topic; git branch -dr origin/topic
         squash; git tag proof" => Merged(Squash);
    did_not_pull_its_remote_branch: "remote; colleague add c; squash origin/topic" => NotStarted;

    edited_by_a_reviewer:
        "change a 3 x; remote; colleague change a 3 y; squash origin/topic; git tag proof"
        => Merged(Squash);
    cut_down_by_a_reviewer:
        "change a 3 x; add c; remote; colleague revert HEAD; squash origin/topic; git tag proof"
        => Merged(Squash);
    edited_by_a_reviewer_and_open: "change a 3 x; remote; colleague change a 3 y" => NotMerged;
    edited_by_a_reviewer_and_continued_here:
        "change a 3 x; remote; colleague change a 3 y; add c; squash origin/topic" => NotMerged;
    reset_behind_its_remote_branch:
        "change a 3 x; change a 3 y; remote; git reset -q --hard HEAD~; squash origin/topic"
        => NotMerged;
}

#[test]
fn an_untouched_branch_whose_base_was_amended() {
    let lab = Lab::new("on main; add c; git branch idle; git commit -q --amend -m other");
    let question = lab.question("idle");
    let tip = Some(lab.id("idle"));
    for fork in [None, tip.clone()] {
        for has_workspace in [false, true] {
            let fork = fork.clone();
            let done_at = tip.clone();
            let question = MergeQuestion { fork, done_at, has_workspace, ..question.clone() };
            assert_eq!(lab.ask(question), Ok(Verdict::NotStarted));
        }
    }
}

#[test]
fn an_untouched_branch_in_a_fresh_clone_whose_base_was_amended() {
    let lab = Lab::new(
        "on main; add c; on topic; git clone -q . copy; git -C copy branch idle origin/main
         on main; git commit -q --amend -m other; git -C copy fetch -q",
    );
    let question = super::question("idle", lab.id("main@{1}"), lab.id("main"));
    assert_eq!(lab.ask_in("copy/.git", question), Ok(Verdict::NotStarted));
}

#[test]
fn a_workspace_owns_the_commits_of_the_branch_that_it_is_made_for() {
    let lab = Lab::new("on -b other; add c; git branch -f topic");
    let before = MergeQuestion { has_workspace: false, ..lab.question("topic") };
    assert_eq!(lab.ask(before), Ok(Verdict::NotMerged));
    lab.run("squash; git tag proof");
    let after = MergeQuestion { own_work: Some(lab.id("topic")), ..lab.question("topic") };
    assert_eq!(lab.ask(after), lab.verdict(Merged(Squash)));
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
fn done_alone_does_not_make_a_commit_of_the_source_its_work() {
    let lab = Lab::new("on main; add c; on topic; git merge -q main; rm -r .git/logs");
    let fork = Some(lab.id("start"));
    let done_at = Some(lab.id("topic"));
    let verdict = lab.ask(MergeQuestion { fork, done_at, ..lab.question("topic") });
    assert!(verdict.unwrap_err().0.contains("no reflog"));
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
        let source = lab.id("start");
        let local_source = Some(lab.id("main"));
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
