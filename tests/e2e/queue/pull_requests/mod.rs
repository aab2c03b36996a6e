//! `land = "pull_request"`, through the real `gh`. The decision's edge cases are in `reconcilers`.

mod people;

use std::ops::Deref;
use std::sync::MutexGuard;

use serde_json::{Value, json};

use super::{APPLY, Swarm};
use crate::rig::github::{Forge, GitHub, HOST, LOGIN, Method, State, UPSTREAM};
use crate::rig::{Rig, write};

const URL: &str = "http://github.localhost/acme/shop/pull/1";
const SECRET: &str = "k3Y-of-the-shop";
const WAITS: [&str; 1] = ["workspace.a waiting pull_request_open"];
const IS_BLOCKED: [&str; 1] = ["workspace.a blocked pull_request_blocked"];

/// A swarm whose remote is on GitHub.
struct Team {
    swarm: Swarm,
    forge: Forge,
}

impl Deref for Team {
    type Target = Swarm;

    fn deref(&self) -> &Swarm {
        &self.swarm
    }
}

impl Team {
    fn new(more: &str, branches: &[&str]) -> Option<Self> {
        let rig = Rig::new();
        write(&rig.repo.join(".env"), &format!("SHOP_TOKEN={SECRET}\n"));
        let forge = Forge::start(&rig, &rig.repo, &rig.root.join("origin.git"))?;
        Some(Self { swarm: Swarm::on(rig, "'pull_request'", more, branches), forge })
    }

    /// The workspace `a` has committed the file `a`, and its pull request is open.
    fn with_open(more: &str) -> Option<Self> {
        let team = Self::new(more, &["a"])?;
        team.finish("a", "a");
        team.confirm().exits(0).says(URL);
        Some(team)
    }

    fn hub(&self) -> MutexGuard<'_, GitHub> {
        self.forge.hub()
    }

    fn state(&self, number: usize) -> State {
        self.hub().pull(number).state.clone()
    }

    fn row(&self) -> Value {
        self.hiveform(&["status", "--json"]).json()["workspaces"][0].clone()
    }

    /// An apply changes nothing on GitHub, and leaves this plan and these words in `status`.
    #[track_caller]
    fn stays(&self, plan: [&str; 1], words: &str) {
        let before = self.hub().mutations.clone();
        let run = self.confirm();
        assert_eq!(self.hub().mutations, before, "{run}");
        assert_eq!(self.trouble(), plan, "{run}");
        let row = self.row().to_string();
        assert!(row.contains(words), "{row}");
    }

    #[track_caller]
    fn merges(&self, files: &[&str]) {
        self.confirm().exits(0).says("was merged as");
        assert_eq!(self.landed(), files);
    }

    /// Lands what `diff` shows, in the two applies that this takes.
    #[track_caller]
    fn merges_as_shown(&self, branch: &str) {
        let shown = self.diff(branch);
        let before = self.git(&self.origin(), &["rev-parse", "main"]);
        let head = self.git(&self.repo, &["rev-parse", branch]);
        self.confirm().says("is open at");
        self.confirm().says("was merged as");
        assert_eq!(self.git(&self.origin(), &["diff", &before, "main"]), shown.trim_end());
        assert_eq!(self.git(&self.repo, &["rev-parse", branch]), head);
    }

    fn read_mail(&self, branch: &str) {
        self.hiveform_in(&self.worktree(branch), &["inbox", "read-primary", "--ack-after-print"])
            .exits(0);
    }

    /// A fresh clone with the same manifest starts nothing.
    #[track_caller]
    fn assert_a_clone_knows_it_has_landed(&self) {
        self.script(&self.root, "git clone -q origin.git fresh && cp shop/hiveform.toml fresh");
        let plan = self.hiveform_in(&self.root.join("fresh"), &["plan", "--json"]).json();
        assert_eq!(crate::rig::outline(&plan), ["policy:create"]);
    }
}

#[test]
fn it_is_merged_at_the_checked_head_once_ci_and_a_reviewer_agree() {
    let Some(team) = Team::new("setup.env_file = '.env'", &[]) else { return };
    team.declare(
        "workspaces.a = { title = '-Add a', prompt = \"Write ```a```.\\nAsk @kim <!--\" }",
    );
    team.apply();
    team.hub().rules.needs_review = true;
    team.hub().has_slow_ci = true;
    let head = team.commit(&team.worktree("a"), "a", "a");
    team.hiveform_in(
        &team.worktree("a"),
        &["done", "--summary", &format!("Wrote it with {SECRET}")],
    )
    .exits(0);

    team.confirm().exits(0).says(URL);

    let pull = team.hub().pull(1).clone();
    assert_eq!((&pull.head, &*pull.title), (&head, "-Add a"));
    for part in [
        "````text\nWrite ```a```.\nAsk @kim <!--\n````",
        "Wrote it with",
        "\n\nHiveform-Workspace: a\n",
    ] {
        assert!(pull.body.contains(part) && !pull.body.contains(SECRET), "{}", pull.body);
    }
    let requests = team.hub().requests;
    team.hiveform(&["status"]).says(URL);
    assert_eq!((team.outline(), &team.row()["pull_request"]), (vec![WAITS[0].into()], &json!(URL)));
    assert_eq!(team.hub().requests, requests, "looking asks no forge");

    team.hub().pull(1).reviewers.push("kim");
    team.stays(WAITS, "by kim");
    team.hub().review(1, "kim", "APPROVED", "Fine");
    team.stays(WAITS, "for CI (build)");
    team.hub().end_check(1, "build", "SUCCESS");
    team.hub().unknown_answers = 1;
    team.merges(&["a"]);
    assert_eq!(team.hub().mutations, ["createPullRequest 1", "mergePullRequest 1"]);
    assert_eq!(
        (team.log("%s"), team.mail("a"), team.trouble()),
        (vec!["-Add a (#1)".into()], vec![], vec![])
    );
    team.assert_a_clone_knows_it_has_landed();
}

#[test]
fn an_approval_that_no_longer_covers_the_change_merges_nothing() {
    let Some(team) = Team::new("gates.manual = ['review']", &["a"]) else { return };
    team.work("a", "echo a > a; echo b > b");
    team.confirm();
    assert_eq!(team.hub().tip("a"), None);
    team.hiveform(&["approve", "a"]).exits(0);
    team.confirm().exits(0);
    team.push_outside("echo b > b");
    team.stays(["workspace.a blocked review"], "another change");
}

#[test]
fn it_uses_the_repository_that_it_pushes_to_and_leaves_strangers_alone() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.git(&team.repo, &["remote", "add", "upstream", &format!("http://{HOST}/{UPSTREAM}.git")]);
    // The remote's host is an alias of ssh's.
    team.program("ssh", &format!("[ \"$*\" = '-G work' ] && echo hostname {HOST}"));
    team.git(
        &team.repo,
        &[
            "config",
            "--add",
            &format!("url.{}.insteadOf", team.origin().display()),
            "work:acme/shop",
        ],
    );
    team.git(&team.repo, &["remote", "set-url", "origin", "work:acme/shop"]);
    team.hub().open("a", "stranger");
    team.hub().pull(1).repository = UPSTREAM;
    team.hub().open("a", "stranger");
    team.hub().pull(2).is_from_fork = true;
    team.finish("a", "a");

    team.confirm().exits(0).says("acme/shop/pull/3");
    team.hiveform(&["reject", "a", "-m", "No"]).exits(0);

    assert_eq!(team.hub().mutations, ["createPullRequest 3", "closePullRequest 3"]);
}

#[test]
fn a_colleagues_branch_of_the_same_name_is_neither_overwritten_nor_adopted() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.script(&team.root, "git clone -q origin.git kim; cd kim; touch k; git add k; git commit -qm K; git push -q origin HEAD:a");
    let theirs = team.hub().tip("a");
    team.hub().open("a", "kim");
    team.finish("a", "a");
    team.confirm().exits(1);
    team.stays(IS_BLOCKED, "somebody else has pushed to origin/a");
    team.hiveform(&["reject", "a", "-m", "No"]).exits(0);
    assert_eq!((team.state(1), team.hub().tip("a")), (State::Open, theirs));
}

#[test]
fn a_remote_that_names_no_repository_leaves_that_to_gh() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.git(&team.repo, &["remote", "set-url", "origin", team.origin().to_str().unwrap()]);
    team.finish("a", "a");
    team.run(team.hiveform_command(APPLY).env("GH_REPO", format!("{HOST}/acme/shop"))).exits(0);
    team.merges(&["a"]);
}

#[test]
fn a_follow_up_lands_as_shown_whatever_became_of_the_first_branch() {
    for deletes_branches in [false, true] {
        let Some(team) = Team::new("", &["a"]) else { return };
        team.hub().rules.deletes_branches = deletes_branches;
        team.work("a", "echo a > a; echo b > b");
        team.confirm().exits(0);
        // hiveform never sees the commit that this makes.
        team.push_outside("touch other");
        assert!(team.hub().update_branch(1));
        team.hub().squash(1);

        team.work("a", "rm b; echo again > a");
        team.hiveform(&["plan", "--fetch"]).exits(0);
        team.merges_as_shown("a");
        assert_eq!((team.landed(), team.trouble()), (vec!["a".into(), "other".into()], vec![]));
    }
}

#[test]
fn anothers_work_is_not_published_and_its_squash_does_not_land_twice() {
    let Some(team) = Team::new("", &["a", "b"]) else { return };
    team.hub().has_slow_ci = true;
    team.work("a", "echo a > a; echo draft > draft");
    let borrowed = team.git(&team.repo, &["rev-parse", "a"]);
    team.work("b", "git merge -q a; rm draft; echo b > b");
    team.confirm().exits(0);
    assert_eq!(
        (team.hub().tip("b"), team.trouble()[1].clone()),
        (None, "workspace.b waiting after".into())
    );

    team.hub().squash(1);
    team.hub().has_slow_ci = false;
    team.hiveform(&["plan", "--fetch"]).exits(0);
    team.merges_as_shown("b");
    assert_eq!(team.landed(), ["a", "b"]);
    assert!(!team.hub().is_ancestor(&borrowed, "b"));
}

#[test]
fn work_with_an_objection_is_not_pushed_and_its_pull_request_cannot_be_merged() {
    let Some(team) = Team::with_open("") else { return };
    let pushed = team.hub().tip("a");
    team.work("a", "printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' > a");
    team.is_sent_back("a", "conflict markers");
    assert_eq!((team.state(1), team.hub().tip("a")), (State::Closed(LOGIN), pushed));
    team.work("a", "echo mended > a");
    team.merges_as_shown("a");
    assert_eq!(team.hub().pulls.len(), 1);
}

#[test]
fn a_merge_queue_is_asked_once_for_each_head_and_gets_the_trailers() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.hub().rules.has_queue = true;
    team.finish("a", "a");
    team.confirm().exits(0);
    team.confirm().exits(0).says("merge queue");
    team.stays(WAITS, "merge queue");

    team.hub().eject(1);
    team.stays(IS_BLOCKED, "the merge queue removed it");
    team.done("a");
    team.confirm().exits(2);
    team.stays(IS_BLOCKED, "the merge queue removed it");
    assert_eq!(team.mail("a").len(), 1);

    team.finish("a", "b");
    team.confirm().exits(0);
    team.confirm().exits(0);
    team.hub().review(1, "kim", "CHANGES_REQUESTED", "Stop");
    team.confirm().exits(0);
    assert!(!team.hub().pull(1).is_queued);
    team.hub().review(1, "kim", "APPROVED", "");
    team.confirm().exits(0);
    assert!(team.hub().pull(1).is_queued);

    team.hub().squash(1);
    team.confirm().exits(0);
    assert_eq!(team.row()["stage"], "landed");
    team.assert_a_clone_knows_it_has_landed();
}

#[test]
fn a_repository_that_forbids_squashes_gets_another_merge() {
    for (allowed, forbidden, parents) in [
        (vec![Method::Merge, Method::Rebase], None, 2),
        (vec![Method::Rebase], None, 1),
        (vec![Method::Squash, Method::Merge], Some(Method::Squash), 2),
    ] {
        let Some(team) = Team::new("", &["a"]) else { return };
        team.hub().rules.methods = allowed;
        team.hub().rules.forbidden_by_ruleset = forbidden;
        team.finish("a", "a");
        team.finish("a", "b");
        team.merges_as_shown("a");
        assert_eq!(team.log("%P")[0].split(' ').count(), parents);
        team.assert_a_clone_knows_it_has_landed();
    }
}

#[test]
fn any_check_that_did_not_pass_holds_it_until_its_rerun_passes() {
    let Some(team) = Team::with_open("") else { return };
    let ends = [("lint", "FAILURE"), ("slow", "CANCELLED"), ("deploy", "ACTION_REQUIRED")];
    for (name, end) in ends {
        team.hub().end_check(1, name, end);
    }
    team.stays(IS_BLOCKED, "CI failed: lint");
    assert_eq!(team.row()["stage"], "working");
    team.done("a");
    team.confirm().exits(2);
    team.stays(IS_BLOCKED, "CI failed: lint");
    assert_eq!(team.mail("a").len(), 3);

    for (name, _) in ends {
        team.hub().end_check(1, name, "SUCCESS");
    }
    team.merges(&["a"]);
}

#[test]
fn an_outage_is_a_wait_and_a_refusal_is_for_a_person() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.finish("a", "a");
    team.hub().failure = Some(("", 200, "API rate limit exceeded for user ID 1."));
    team.stays(WAITS, "rate limit");
    team.hub().failure = Some(("createPullRequest", 503, "Service Unavailable"));
    team.stays(WAITS, "503");
    team.hub().failure = Some(("", 401, "Bad credentials"));
    team.stays(IS_BLOCKED, "Bad credentials");
    // What an older server lacks is done without.
    team.hub().failure = Some(("autoMergeRequest", 200, "Field 'isInMergeQueue' doesn't exist"));
    team.confirm().exits(0).says(URL);

    team.hub().failure =
        Some(("mergePullRequest", 200, "You're not authorized to push to this branch."));
    team.confirm().exits(1);
    team.hub().failure = None;
    team.stays(IS_BLOCKED, "not authorized");
    team.hiveform(&["apply", "--retry", "--confirm"]).exits(0).says("was merged as");
    assert_eq!(team.mail("a"), [""; 0]);
}

#[test]
fn the_repositorys_hooks_see_the_message_and_the_push() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.finish("a", "lint");
    let hook = "read here new there old; echo $there >> ~/pushes; [ $new = $(git rev-parse HEAD) ] && [ ! -e lint ]";
    team.program("../shop/.git/hooks/pre-push", hook);
    team.is_sent_back("a", "the `pre-push` hook refuses it");
    assert_eq!((team.hub().tip("a"), &*team.noted("pushes")[0]), (None, "refs/heads/a"));

    team.work("a", "git mv lint a");
    team.program("../shop/.git/hooks/commit-msg", "sed -i.old '1s/^/feat: /' $1");
    team.confirm().exits(0);
    assert_eq!(team.hub().pull(1).title, "feat: Write lint");
    team.merges(&["a"]);
    assert_eq!(team.log("%s"), ["feat: Write lint (#1)"]);
}

#[test]
fn the_auto_merge_that_the_last_release_armed_is_turned_off() {
    let Some(team) = Team::new("gates.pull_request.merge = false", &["a", "b"]) else { return };
    team.hub().rules.needs_review = true;
    let head = team.finish("a", "a");
    team.git(&team.repo, &["push", "-q", "origin", "a"]);
    team.hub().open("a", LOGIN);
    team.hub().pull(1).armed = Some((LOGIN, "Armed".into()));
    // That release could also take a stranger's for its own.
    team.hub().open("b", "stranger");
    team.hub().pull(2).repository = UPSTREAM;
    let strangers = team.hub().pull(2).url();
    let state = rusqlite::Connection::open(team.home_file("state.db")).unwrap();
    for (branch, url) in [("a", URL), ("b", &strangers)] {
        let proposal =
            json!({"url": url, "head": head, "answers": 1, "mailed": [], "is_withdrawn": false});
        let as_it_was = "UPDATE ledger SET record = json_set(json_remove(record, '$.pull_request'), '$.proposal', json(?)) WHERE branch = ?";
        state.execute(as_it_was, [&proposal.to_string(), branch]).unwrap();
    }
    // Its agent is at work again, so no landing is planned.
    team.commit(&team.worktree("a"), "b", "b");

    team.confirm().exits(0);

    assert_eq!(team.hub().mutations, ["disablePullRequestAutoMerge 1"]);
    team.assert_converged();
}

#[test]
fn a_kill_at_any_step_opens_no_second_one_and_leaves_none_behind() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.finish("a", "a");
    team.crash_at("pull-request:pushed", APPLY);
    team.crash_at("pull-request:opened", APPLY);
    team.declare("workspaces.a.paused = true");
    team.crash_at("pull-request:closed", APPLY);
    team.declare("workspaces.a = {}");
    team.confirm().exits(0);
    team.crash_at("pull-request:merged", APPLY);
    team.confirm().exits(0);
    let asked = ["create", "close", "reopen", "merge"].map(|it| format!("{it}PullRequest 1"));
    assert_eq!(
        (team.hub().mutations.clone(), team.row()["stage"].clone()),
        (asked.into(), json!("landed"))
    );
}

#[test]
fn doctor_checks_gh_its_version_its_login_and_its_repository() {
    let Some(team) = Team::new("", &[]) else { return };
    let doctor = || team.hiveform(&["doctor"]);
    doctor().exits(0).says("opens pull requests in github.localhost/acme/shop");
    team.hub().rules.is_read_only = true;
    doctor().exits(2).says("cannot write");
    team.git(&team.repo, &["remote", "set-url", "origin", &format!("http://{HOST}/acme/typo")]);
    doctor().exits(2).says("Could not resolve to a Repository");
    write(&team.home.join("logged-out"), "");
    doctor().exits(2).says("gh auth login");
    team.program("gh", "echo gh version 2.4.0+dfsg1");
    doctor().exits(2).says("needs gh 2.13");
    std::fs::remove_file(team.root.join("bin/gh")).unwrap();
    doctor().exits(2).says("not on PATH");
}

#[test]
fn a_stack_opens_one_pull_request_at_a_time_each_with_its_own_work() {
    let Some(team) = Team::new("gates.manual = ['review']", &[]) else { return };
    let names = ["a", "b", "c", "d", "e"];
    team.stack(&names);
    for name in names.iter().rev() {
        team.hiveform(&["approve", name]).exits(0);
    }
    for (number, name) in (1..).zip(names) {
        team.merges_as_shown(name);
        assert_eq!(team.landed(), names[..number]);
        assert_eq!(team.hub().pulls.len(), number);
    }
}
