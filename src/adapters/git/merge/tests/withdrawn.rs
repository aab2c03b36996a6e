//! Work that reached the source, and that the branch then took back.

use reconcilers::facts::ProofKind::{Rebase, Squash};
use reconcilers::facts::{MergeQuestion, Verdict};

use super::Expect::{Merged, NotMerged};
use super::{Lab, firm_verdicts};

/// Line 3 of `a` is the feature, and line 9 is the part that is withdrawn.
const WORK: &str = "change a 3 feature; git tag feature; change a 9 debug";

const WAYS_TO_WITHDRAW: [&str; 7] = [
    "change a 9 'line 9 of a'",
    "revert HEAD",
    "edit a 9 'line 9 of a'; git commit -qa --amend --allow-empty -m amended",
    "git reset -q --hard feature",
    "git rebase -q --onto feature HEAD topic",
    "on main; git branch -f topic feature",
    "on -B topic start; change a 3 feature",
];

#[test]
fn however_it_is_withdrawn_and_whatever_follows() {
    let sequels = [
        "true",
        "on main; change a 10 neighbour",
        "on main; git mv a c; change c 8 neighbour",
        "on main; git reset -q --hard HEAD~; git cherry-pick -x start..squashed",
        "on main; git reset -q --hard HEAD~; change a 10 neighbour; edit a 3 feature; change a 9 debug",
        "on topic; merge main",
        "on main; change a 15 other; on topic; git rebase -q main; on main; change a 10 neighbour",
        "on topic; add c; on main; change a 15 other; squash; change a 10 neighbour",
    ];
    for way in WAYS_TO_WITHDRAW {
        let lab = Lab::new(&format!("{WORK}; git tag squashed; squash; on topic; {way}; on main"));
        lab.run("cp -R .git .git-before; mv .git-before .git/before");
        for sequel in sequels {
            lab.run(&format!("cp -R .git/before/. .git; git reset -q --hard; {sequel}"));
            let verdict = lab.ask(lab.question("topic"));
            assert_eq!(verdict, Ok(Verdict::NotMerged), "{way}\n{sequel}");
        }
    }
}

#[test]
fn what_is_withdrawn_before_the_squash_does_not_matter() {
    for way in WAYS_TO_WITHDRAW {
        let script =
            format!("{WORK}; {way}; on main; change a 10 neighbour; squash; git tag proof");
        Lab::new(&script).assert_with_any_records(Merged(Squash));
    }
}

#[test]
fn the_ledger_and_the_remote_remember_without_a_reflog() {
    let lab = Lab::new(&format!(
        "{WORK}; git tag squashed; squash; on -B topic start; edit a 3 feature; save again
         rm -r .git/logs"
    ));
    let question = lab.question("topic");
    let squashed = Some(lab.id("squashed"));
    for question in [
        MergeQuestion { own_work: squashed.clone(), ..question.clone() },
        MergeQuestion { remote_tip: squashed, ..question },
    ] {
        assert_eq!(lab.ask(question), Ok(Verdict::NotMerged));
    }
}

firm_verdicts! {
    the_withdrawal_lands_too:
        "change a 3 x; add c; squash; on topic; revert HEAD; on main; git cherry-pick topic
         git tag proof; change a 3 y" => Merged(Rebase);
    a_mode: "change a 3 x; chmod +x b; save; squash; on topic; chmod -x b; save" => NotMerged;
    a_deletion: "change a 3 x; git rm -q b; save; squash; on topic; revert HEAD" => NotMerged;
    a_file_that_the_source_has_edited:
        "change a 3 x; add c; squash; change c 1 y; on topic; revert HEAD" => NotMerged;
    a_line_that_the_file_has_many_of:
        r"printf '%s\n' x x x y x x x > c; save; on main; git merge -q topic; on topic
          change a 3 x; change c 6 y; squash; change c 7 z; on topic; revert HEAD" => NotMerged;
    after_a_merge_commit:
        "add c; add d; on main; merge topic; on topic; git reset -q --hard HEAD~" => NotMerged;
    and_then_merged_by_ancestry:
        "change a 3 x; add c; squash; on topic; revert HEAD; on main; merge topic" => NotMerged;
    all_of_it_after_merging_the_source:
        "add c; git tag work; on main; add d; on topic; merge main; revert work; squash work"
        => NotMerged;
    a_merge_of_the_source_that_was_undone:
        "change a 3 x; on main; add c; on topic; merge main; add d; git reset -q --hard HEAD~2
         squash; git tag proof" => Merged(Squash);
    rebased_and_then_landed_commit_by_commit:
        "change a 3 x; change a 3 y; on main; change b 1 one; on topic; git rebase -q main
         on main; change b 1 two; git cherry-pick ..topic; git tag proof" => Merged(Rebase);
}

#[test]
fn all_of_it_by_a_reset() {
    let lab = Lab::new("add c; squash; on topic; git reset -q --hard start");
    assert_eq!(lab.ask(lab.question("topic")), Ok(Verdict::NotMerged));
}
