//! `on`: work that builds on other work before that has landed.

use super::Swarm;

const REVIEW: &str = "gates.manual = ['review']";

impl Swarm {
    /// Each workspace is on the one before it, and has finished a file of its own name.
    pub(super) fn stack(&self, names: &[&str]) {
        self.declare(&tables(names));
        for name in names {
            self.settle();
            self.finish(name, name);
        }
        self.settle();
    }

    /// Applies until no action is left.
    #[track_caller]
    pub(super) fn settle(&self) {
        for _ in 0..8 {
            if self.plan()["actions"].as_array().unwrap().is_empty() {
                return;
            }
            self.confirm();
        }
        panic!("it still plans {:?}", self.outline());
    }

    /// Its agent runs the git command of its last mail, and reports that as done.
    #[track_caller]
    pub(super) fn obey(&self, branch: &str) -> String {
        let mail = self.mail(branch).pop().unwrap_or_default();
        let command = mail.split('`').find(|it| it.starts_with("git ")).expect(&mail);
        self.work(branch, command);
        command.into()
    }

    fn approve(&self, branch: &str) {
        self.hiveform(&["approve", branch]).exits(0);
    }

    fn changed_files(&self, branch: &str) -> Vec<String> {
        let diff = self.diff(branch);
        diff.lines().filter_map(|it| it.strip_prefix("+++ b/")).map(Into::into).collect()
    }

    fn landed_workspaces(&self) -> Vec<String> {
        self.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)")
    }
}

fn tables(names: &[&str]) -> String {
    let on = names.windows(2).map(|it| format!("workspaces.{}.on = '{}'\n", it[1], it[0]));
    format!("workspaces.{} = {{}}\n{}", names[0], String::from_iter(on))
}

fn reviewed_stack(names: &[&str]) -> Swarm {
    let swarm = Swarm::new("'squash'", REVIEW, &[]);
    swarm.stack(names);
    swarm
}

#[test]
fn five_are_written_and_checked_before_any_review_and_land_in_their_order() {
    let names = ["a", "b", "c", "d", "e"];
    for land in ["'squash'", "'merge'", "'rebase'"] {
        let swarm = Swarm::new(land, REVIEW, &[]);
        swarm.stack(&names);
        assert_eq!(swarm.outline(), names.map(|it| format!("workspace.{it} blocked review")));
        assert!(names.iter().all(|it| swarm.changed_files(it) == [*it]));
        assert_eq!(swarm.noted("checked").len(), 5);

        for name in ["e", "c", "b"] {
            swarm.approve(name);
            swarm.settle();
        }
        assert!(swarm.landed().is_empty());
        swarm.approve("a");
        swarm.confirm();
        assert_eq!(swarm.landed(), ["a", "b", "c"], "they land in one batch");
        swarm.approve("d");
        swarm.confirm();

        assert_eq!(swarm.landed_workspaces(), names);
        for (age, name) in names.iter().rev().enumerate() {
            let [from, to] = [age + 1, age].map(|it| format!("main~{it}"));
            assert_eq!(swarm.git(&swarm.origin(), &["diff", "--name-only", &from, &to]), *name);
        }
        swarm.assert_base_was_green();
    }
}

#[test]
fn a_child_starts_only_once_its_parent_is_done_and_passes() {
    let swarm = Swarm::new("'squash'", REVIEW, &[]);
    swarm.declare(&tables(&["a", "b"]));
    swarm.confirm().says("until `a` is done");
    swarm.finish("a", "red");
    swarm.hiveform(&["apply", "--confirm", "--target", "workspace.a"]);
    assert!(swarm.outline().contains(&"workspace.b waiting after".into()));

    swarm.work("a", "git mv red a");

    swarm.hiveform(&["plan"]).says("a at ");
    swarm.settle();
    assert_eq!(
        swarm.git(&swarm.repo, &["rev-parse", "b"]),
        swarm.git(&swarm.repo, &["rev-parse", "a"])
    );
    swarm.hiveform(&["status"]).says("b: is on a");
    assert_eq!(swarm.hiveform(&["status", "--json"]).json()["workspaces"][1]["on"], "a");
    swarm.hiveform(&["graph"]).says("on a").says("n0 -> n1");
}

#[test]
fn a_revision_is_passed_up_and_keeps_the_approvals_of_unchanged_work() {
    let revisions = [
        ("echo better > b", "git merge"),
        ("echo better > b; git commit -qa --amend --no-edit", "git "),
        ("git fetch -q; git rebase -q origin/main; echo better > b", "git "),
    ];
    for (revision, advice) in revisions {
        let swarm = reviewed_stack(&["a", "b", "c", "d"]);
        ["c", "d", "a"].iter().for_each(|it| swarm.approve(it));
        swarm.hiveform(&["reject", "b", "-m", "Make it better"]).exits(0);
        swarm.settle();
        assert_eq!(swarm.landed(), ["a"]);

        swarm.work("b", &format!("hiveform inbox ack; {revision}"));
        for name in ["c", "d"] {
            swarm.settle();
            assert_eq!(swarm.mail(name).len(), 1, "{revision}");
            assert!(swarm.obey(name).starts_with(advice));
            assert_eq!(swarm.changed_files(name), [name]);
        }
        swarm.settle();
        swarm.approve("b");
        swarm.settle();

        assert_eq!(swarm.landed_workspaces(), ["a", "b", "c", "d"], "{:?}", swarm.outline());
        assert_eq!(swarm.file("b"), "better");
        let report = swarm.hiveform(&["report", "--format", "json"]).json();
        let tasks = report["tasks"].as_array().unwrap();
        assert!(tasks.iter().all(|it| it["branch"] == "b" || it["sent_back"] == 0), "{report}");
    }
}

#[test]
fn a_child_that_a_revision_changes_needs_a_new_approval() {
    let swarm = Swarm::new("'squash'", REVIEW, &[]);
    swarm.stack(&["a", "b", "c"]);
    swarm.work("b", "echo of b > a");
    swarm.settle();
    swarm.obey("c");
    swarm.settle();
    ["b", "c"].iter().for_each(|it| swarm.approve(it));

    swarm.work("a", "echo revised > a");
    swarm.settle();
    swarm.work("b", "git merge a || echo both > a");
    swarm.settle();
    swarm.obey("c");
    swarm.approve("a");
    swarm.settle();

    assert_eq!(swarm.landed(), ["a"]);
    swarm.approve("b");
    swarm.settle();
    assert_eq!(swarm.landed_workspaces(), ["a", "b", "c"]);
    assert_eq!(swarm.file("a"), "both");
}

#[test]
fn a_dropped_parent_blocks_its_child_and_a_restarted_one_is_followed() {
    let swarm = reviewed_stack(&["a", "b", "c"]);
    ["b", "c"].iter().for_each(|it| swarm.approve(it));
    swarm.hiveform(&["drop", "a"]).exits(0);
    swarm.settle();
    assert_eq!(swarm.outline(), ["workspace.b blocked after", "workspace.c waiting after"]);
    swarm.hiveform(&["status"]).says("it is on `a`, which was dropped");
    swarm.hiveform_in(&swarm.worktree("b"), &["merge"]).exits(0);
    swarm.settle();
    assert!(swarm.landed().is_empty());

    swarm.hiveform(&["restart", "a"]).exits(0);
    swarm.settle();
    swarm.finish("a", "second");
    for name in ["b", "c"] {
        swarm.settle();
        swarm.obey(name);
    }
    swarm.approve("a");
    swarm.settle();

    assert_eq!(swarm.landed(), ["b", "c", "second"]);
    assert_eq!(swarm.landed_workspaces(), ["a", "b", "c"]);
}

#[test]
fn without_its_on_the_child_of_a_dropped_parent_lands_alone() {
    let swarm = reviewed_stack(&["a", "b"]);
    swarm.declare("workspaces = { a.state = 'archived', b = {} }");
    swarm.settle();
    swarm.obey("b");
    swarm.approve("b");
    swarm.settle();
    assert_eq!(swarm.landed(), ["b"]);
}

#[test]
fn a_reverted_parent_blocks_its_child() {
    let swarm = reviewed_stack(&["a", "b"]);
    swarm.approve("a");
    swarm.settle();
    swarm.push_outside("git revert -n HEAD");
    swarm.git(&swarm.repo, &["fetch", "-q"]);
    swarm.hiveform(&["approve", "b"]);
    swarm.settle();
    assert!(swarm.landed().is_empty());
    swarm.hiveform(&["status"]).says("it is on `a`, which is reverted");
}

#[test]
fn two_children_of_a_parent_that_is_merged_by_hand_land_only_their_own_work() {
    for merge in ["--squash a && git commit -qm Squashed", "--no-ff --no-edit a"] {
        let swarm = Swarm::new("'squash'", REVIEW, &[]);
        swarm.declare("workspaces = { a = {}, b.on = 'a', c.on = 'a' }");
        for name in ["a", "b", "c"] {
            swarm.settle();
            swarm.finish(name, name);
        }
        swarm.work("b", "echo more >> a");
        swarm.settle();
        ["b", "c"].iter().for_each(|it| swarm.approve(it));

        swarm.script(&swarm.repo, &format!("git merge -q {merge} && git push -q"));
        swarm.settle();

        assert_eq!(swarm.landed_workspaces(), ["", "c", "b"], "{:?}", swarm.outline());
        assert_eq!(swarm.file("a"), "amore");
    }
}

#[test]
fn with_after_it_starts_from_both_and_its_change_is_still_its_own() {
    let swarm = Swarm::new("'squash'", REVIEW, &[]);
    swarm.declare("workspaces = { a = {}, other = {}, b = { on = 'a', after = ['other'] } }");
    swarm.settle();
    swarm.finish("a", "a");
    swarm.finish("other", "other");
    swarm.settle();
    assert!(!swarm.worktree("b").exists());
    swarm.approve("other");
    swarm.settle();

    swarm.work("b", "cat a other > b");
    swarm.settle();
    assert_eq!(swarm.changed_files("b"), ["b"]);
    ["b", "a"].iter().for_each(|it| swarm.approve(it));
    swarm.settle();

    assert_eq!(swarm.landed_workspaces(), ["other", "a", "b"]);
    assert_eq!(swarm.file("b"), "aother");
}

#[test]
fn a_parent_that_needs_no_change_is_passed_over() {
    let swarm = reviewed_stack(&["a"]);
    swarm.declare(&tables(&["a", "b", "c"]));
    swarm.settle();
    swarm.hiveform_in(&swarm.worktree("b"), &["done", "--no-change", "--summary", "Fine"]).exits(0);
    swarm.approve("b");
    swarm.settle();
    swarm.work("c", "cp a c");
    ["c", "a"].iter().for_each(|it| swarm.approve(it));
    swarm.settle();
    assert_eq!(swarm.landed_workspaces(), ["a", "c"]);
}

#[test]
fn add_takes_on_and_a_cycle_or_an_unknown_parent_is_an_error() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.hiveform(&["add", "b", "--on", "a", "-p", "Go on"]).says("until `a` is done");
    swarm.hiveform(&["add", "c", "--on", "aa"]).exits(1).says("`aa` is not a declared workspace");
    swarm.declare("workspaces = { a.on = 'b', b.after = ['a'] }");
    swarm.hiveform(&["plan"]).exits(1).says("`on` forms a cycle: a -> b -> a");
    swarm.git(&swarm.repo, &["push", "-q", "origin", "main:next"]);
    swarm.declare("workspaces = { a = {}, b = { on = 'a', source = 'next' } }");
    swarm.hiveform(&["plan"]).says("which has another source");
}

#[test]
fn a_child_that_only_takes_back_its_parents_file_is_not_landed_by_a_conflict() {
    let swarm = Swarm::new("'squash'", "", &[]);
    swarm.declare(&tables(&["a", "b"]));
    swarm.settle();
    swarm.work("a", "echo a > a; echo one > debug");
    swarm.settle();
    swarm.push_outside("echo two >> debug");
    swarm.work("b", "git rm -q debug");

    swarm.hiveform(&["apply", "--confirm", "--fetch"]);

    assert!(swarm.mail("b").pop().unwrap().contains("carry over exactly its edits to debug"));
    swarm.work("b", "git merge -q --no-edit origin/main; git rm -q debug");
    swarm.settle();
    // It also takes out the colleague's edit, which needs a person.
    swarm.work("b", "true");
    swarm.approve("b");
    swarm.settle();
    assert_eq!(swarm.landed_workspaces().last().unwrap(), "b");
    assert_eq!(swarm.git(&swarm.origin(), &["ls-tree", "main", "debug"]), "");
}

#[test]
fn what_a_parent_amended_away_does_not_land_with_its_child_in_one_batch() {
    let swarm = Swarm::new("'squash'", REVIEW, &[]);
    swarm.declare(&tables(&["a", "b"]));
    swarm.settle();
    swarm.work("a", "echo a > a; echo private > dump");
    swarm.settle();
    swarm.work("a", "git rm -q dump; git commit -q --amend --no-edit");
    swarm.work("b", "git merge -q --no-edit a; echo b > b");
    swarm.settle();
    swarm.approve("a");
    swarm.approve("b");

    swarm.confirm();

    assert_eq!(swarm.landed(), ["a"]);
    assert!(swarm.mail("b").pop().unwrap().contains("work of `a` that did not land, in dump"));
}

#[test]
fn the_advice_after_an_amended_parent_copies_no_commit_of_the_source() {
    let swarm = reviewed_stack(&["a", "b"]);
    swarm.push_outside("echo x > x");
    swarm.work("b", "git fetch -q; git merge -q --no-edit origin/main");
    swarm.push_outside("git rm -q x");
    swarm.work("a", "echo again > a; git commit -qa --amend --no-edit");
    swarm.hiveform(&["apply", "--confirm", "--fetch"]);
    swarm.settle();

    swarm.obey("b");

    assert_eq!(swarm.changed_files("b"), ["b"]);
}

#[test]
fn a_follow_up_builds_on_its_landing_after_the_source_was_rewritten_below_it() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.push_outside("echo key > leaked");
    swarm.work("a", "echo a > a; echo debug > debug");
    swarm.hiveform(&["apply", "--confirm", "--fetch"]).exits(0);
    let scrub = "git -c user.name=Kim rebase -q --onto HEAD~2 HEAD~; git push -qf; touch later";
    swarm.push_outside(scrub);
    swarm.work("a", "git rm -q debug");

    swarm.hiveform(&["apply", "--confirm", "--fetch"]).exits(0);

    assert_eq!(swarm.landed(), ["a", "later"]);
}
