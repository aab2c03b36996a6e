//! Kinds of repository, their settings, and what they may lack.

use reconcilers::facts::ProofKind::{Ancestry, Squash};
use reconcilers::facts::{Fact, MergeQuestion, Verdict};

use super::Expect::Merged;
use super::Lab;
use super::judge;

/// Takes a line merge to prove.
const SQUASHED: &str = "change a 3 x; on main; change a 9 y; squash; git tag proof; change a 3 z\n";
const FAST_FORWARDED: &str = "add c; git tag proof; on main; git merge -q topic\n";

#[track_caller]
fn assert_unknown(verdict: &Fact<Verdict>, cause: &str) {
    assert!(verdict.as_ref().is_err_and(|unknown| unknown.0.contains(cause)), "{verdict:?}");
}

#[test]
fn other_object_and_ref_formats() {
    let has_reftable = Lab::empty().shell("git init --ref-format=reftable").text().is_ok();
    let formats = ["--object-format=sha256"].into_iter();
    for format in formats.chain(has_reftable.then_some("--ref-format=reftable")) {
        for (script, kind) in [(SQUASHED, Squash), (FAST_FORWARDED, Ancestry)] {
            let lab = Lab::with_init(format, script);
            assert_eq!(lab.ask(lab.question("topic")), lab.verdict(Merged(kind)), "{format}");
        }
    }
}

#[test]
fn a_bare_repository_without_the_branch_or_a_head() {
    let lab = Lab::new(SQUASHED);
    lab.run("git clone -q --bare . bare; cd bare; git branch -D topic; git symbolic-ref HEAD refs/heads/none");
    assert_eq!(lab.ask_in("bare", lab.question("topic")), lab.verdict(Merged(Squash)));
}

#[test]
fn objects_wherever_git_keeps_them() {
    let lab = Lab::new(SQUASHED);
    let places = [
        "git clone -q --bare --shared . kept",
        "git clone -q --bare . kept; git -C kept gc -q",
        "git clone -q --bare . kept; git -C kept repack -qad --write-midx",
        "git clone -q --bare . kept; git -C kept gc -q; mkdir kept/far; cd kept/objects/pack
         mv * ../../far; ln -s ../../far/* .",
        "git clone -q --bare --shared . deep/down; git clone -q --bare --shared deep/down kept
         echo ../../../.git/objects > deep/down/objects/info/alternates",
        "git clone -q --bare . kept; echo junk > kept/objects/info/commit-graph",
    ];
    for place in places {
        lab.run(&format!("rm -rf kept; {place}"));
        assert_eq!(
            lab.ask_in("kept", lab.question("topic")),
            lab.verdict(Merged(Squash)),
            "{place}"
        );
    }
}

#[test]
fn a_path_with_odd_characters() {
    let lab = Lab::new(SQUASHED);
    let odd = "a:b \"é\n\\n";
    lab.run(&format!("git clone -q --bare . '{odd}'"));
    assert_eq!(lab.ask_in(odd, lab.question("topic")), lab.verdict(Merged(Squash)));
}

#[test]
fn a_damaged_object_is_unknown() {
    let lab = Lab::new(SQUASHED);
    lab.run(
        r"file=.git/objects/$(git rev-parse proof^{tree} | sed 's,..,&/,')
          rm -f $file; echo junk > $file",
    );
    assert_unknown(&lab.ask(lab.question("topic")), "git fsck");
}

#[test]
fn settings_change_no_verdict_and_nothing_is_written() {
    let settings = "
        mkdir .git/info; echo '* -diff diff=x merge=x' > .git/info/attributes
        git replace --graft topic
        for setting in diff.x.textconv=false diff.external=false diff.renames=copies \
            diff.renameLimit=1 diff.orderFile=none diff.relative=true log.date=relative \
            log.showSignature=true log.decorate=full log.abbrevCommit=true log.follow=true \
            format.pretty=oneline color.ui=always core.abbrev=5 i18n.logOutputEncoding=UTF-16
        do git config ${setting%=*} ${setting#*=}; done";
    for (script, kind) in [(SQUASHED, Squash), (FAST_FORWARDED, Ancestry)] {
        let lab = Lab::new(&format!("{script}{settings}"));
        let before = lab.snapshot("");
        assert_eq!(lab.ask(lab.question("topic")), lab.verdict(Merged(kind)));
        assert!(before == lab.snapshot(""));
    }
}

#[test]
fn a_shallow_clone_decides_only_what_it_reaches() {
    let lab = Lab::new(SQUASHED);
    lab.run(
        "on -b recent; add c; on main
         git clone -q --bare --depth 2 --no-single-branch --no-tags file://$PWD shallow",
    );
    let verdicts = judge(&lab.path("shallow"), &["topic", "recent"].map(|name| lab.question(name)));
    assert_unknown(&verdicts[0], "--unshallow");
    assert_eq!(verdicts[1], Ok(Verdict::NotMerged));
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let lab = Lab::new(SQUASHED);
    lab.run(
        "git mv b moved; change moved 3 x; git tag -d proof
         on -b whole start; add c; squash whole; git tag proof
         git config uploadpack.allowFilter true
         git clone -q --bare --filter=blob:none file://$PWD partial",
    );
    let questions = ["topic", "whole"].map(|name| lab.question(name));
    let before = lab.snapshot("partial");
    let verdicts = judge(&lab.path("partial"), &questions);
    assert!(verdicts[0].is_err(), "{verdicts:?}");
    assert_eq!(verdicts[1], lab.verdict(Merged(Squash)));
    assert!(before == lab.snapshot("partial"));
}

#[test]
fn a_bad_question_spoils_no_other() {
    let lab = Lab::new(SQUASHED);
    lab.run(
        r"on -b broken; add c; on main
          rm -f .git/objects/$(git rev-parse broken^{tree} | sed 's,..,&/,')",
    );
    let good = lab.question("topic");
    let absent = "1".repeat(40);
    let questions = [
        MergeQuestion { tip: absent.parse().unwrap(), ..good.clone() },
        MergeQuestion { source: absent.parse().unwrap(), ..good.clone() },
        lab.question("broken"),
        MergeQuestion { own_work: absent.parse().ok(), fork: absent.parse().ok(), ..good.clone() },
        MergeQuestion { source: lab.id("start"), ..good },
    ];
    let verdicts = judge(&lab.path(".git"), &questions);
    assert_unknown(&verdicts[0], &absent);
    assert_unknown(&verdicts[1], &absent);
    assert_unknown(&verdicts[2], lab.run("git log -1 --format=%T broken").trim());
    assert_eq!(verdicts[3..], [lab.verdict(Merged(Squash)), Ok(Verdict::NotMerged)]);
}

#[test]
fn a_folder_that_is_no_repository() {
    let lab = Lab::new("mkdir empty");
    assert_unknown(&lab.ask_in("empty", lab.question("topic")), "not a git repository");
}
