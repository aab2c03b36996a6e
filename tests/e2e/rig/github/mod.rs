//! A stand-in for GitHub. It answers what the real `gh` sends, and merges with real git.
//!
//! Each behaviour names its source: `[docs: PAGE]` on docs.github.com, `[schema: TYPE]` in GitHub's
//! GraphQL schema, or `[gh: PATH]` in the source of `gh`.

mod api;
mod graphql;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{env, fs};

use serde_json::{Value, json};

use super::{Rig, Server, installed, skip};

/// `gh` speaks plain HTTP to this host alone. [gh: internal/ghinstance/host.go]
pub const HOST: &str = "github.localhost";
pub const REPOSITORY: &str = "acme/shop";
/// Another repository, which has none of the first one's branches.
pub const UPSTREAM: &str = "upstream/shop";
/// The account that `gh` is logged in to.
pub const LOGIN: &str = "dev";

/// A branch in the merge queue takes no push. [the remote's answer GH006]
const UPDATE_HOOK: &str = r#"! grep -qsx "$1" queued || {
  echo 'GH006: Branches that are queued for merging cannot be updated.'; exit 1; }"#;

pub struct Forge {
    state: Arc<Mutex<GitHub>>,
    _server: Server,
}

type Deed = Box<dyn FnOnce(&mut GitHub) + Send>;

#[derive(Default)]
pub struct GitHub {
    origin: PathBuf,
    pub rules: Rules,
    /// Each is at its number, less one.
    pub pulls: Vec<Pull>,
    /// Each open issue, with the fields of its type. All have every label. [schema: Issue]
    pub issues: Vec<Value>,
    /// The check runs of each commit.
    checks: HashMap<String, Vec<Value>>,
    /// Whether a commit with no check runs has one that has not ended.
    pub has_slow_ci: bool,
    /// How many more times it does not know whether it can merge.
    pub unknown_answers: usize,
    /// Requests with these words get this status and message.
    pub failure: Option<(&'static str, u16, &'static str)>,
    /// What happens just before the request with this number.
    pub meanwhile: Option<(usize, Deed)>,
    pub requests: usize,
    /// Each mutation that was asked for, with its pull request's number.
    pub mutations: Vec<String>,
    /// Orders what people do.
    clock: usize,
    merged_trees: HashMap<[String; 2], Option<String>>,
}

/// The repository's settings and the rules of its base.
pub struct Rules {
    pub methods: Vec<Method>,
    /// A ruleset can forbid what the settings allow. [docs: available-rules-for-rulesets]
    pub forbidden_by_ruleset: Option<Method>,
    pub needs_review: bool,
    pub needs_newest_base: bool,
    pub has_queue: bool,
    pub deletes_branches: bool,
    pub is_read_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    Squash,
    Merge,
    Rebase,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    /// By this account.
    Closed(&'static str),
    /// As this commit.
    Merged(String),
}

#[derive(Clone, Default)]
pub struct Pull {
    pub number: usize,
    pub repository: &'static str,
    pub author: &'static str,
    pub is_from_fork: bool,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub state: State,
    pub is_draft: bool,
    pub title: String,
    pub body: String,
    /// Those whose review is requested.
    pub reviewers: Vec<&'static str>,
    reviews: Vec<Remark>,
    comments: Vec<Remark>,
    pub line_comments: Vec<LineComment>,
    /// Who enabled auto-merge, and with which message.
    pub armed: Option<(&'static str, String)>,
    pub is_queued: bool,
    /// When its reviews were last read while it was open, in landing steps, and whether it was held.
    pub last_read: Option<(usize, bool)>,
    /// Whether it was closed already when a request closed it.
    pub was_closed_twice: bool,
    /// When a request merged it, in landing steps.
    pub merged_by_request: Option<usize>,
}

#[derive(Clone)]
struct Remark {
    id: usize,
    author: &'static str,
    state: &'static str,
    body: String,
}

#[derive(Clone)]
pub struct LineComment {
    remark: Remark,
    path: &'static str,
    line: usize,
    pub is_outdated: bool,
    pub is_resolved: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            methods: vec![Method::Squash, Method::Merge, Method::Rebase],
            forbidden_by_ruleset: None,
            needs_review: false,
            needs_newest_base: false,
            has_queue: false,
            deletes_branches: false,
            is_read_only: false,
        }
    }
}

impl Forge {
    /// The `gh` to test with: that of `HIVEFORM_TEST_GH`, or else the one on the user's PATH.
    pub fn gh() -> Option<PathBuf> {
        let gh = env::var_os("HIVEFORM_TEST_GH").map(PathBuf::from).or_else(|| installed("gh"));
        if gh.is_none() {
            skip("`gh` is not installed");
        }
        gh
    }

    /// Makes `origin` the repository on GitHub, as far as `clone` and a `gh` on the rig's PATH can
    /// tell. That `gh` is the real one, and reaches this server alone.
    pub fn start(rig: &Rig, clone: &Path, origin: &Path) -> Option<Self> {
        let gh = Self::gh()?;
        let url = format!("http://{HOST}/{REPOSITORY}.git");
        rig.git(clone, &["config", &format!("url.{}.insteadOf", origin.display()), &url]);
        rig.git(clone, &["remote", "set-url", "origin", &url]);
        fs::create_dir_all(origin.join("hooks")).unwrap();
        rig.program(origin.join("hooks/update").to_str().unwrap(), UPDATE_HOOK);
        let state = Arc::new(Mutex::new(GitHub { origin: origin.into(), ..GitHub::default() }));
        let shared = state.clone();
        let server = Server::start_with_pages(move |url, request| {
            shared.lock().unwrap().answer(url, &request)
        });
        let proxy = server.url();
        // An older `gh` keeps answers in the temporary folder.
        let login = "export TMPDIR=$HOME; [ -e ~/logged-out ] || export GH_TOKEN=dummy";
        let sealed =
            format!("HTTP_PROXY={proxy} HTTPS_PROXY={proxy} GH_TELEMETRY=false DO_NOT_TRACK=1");
        rig.program("gh", &format!("{login}\n{sealed} exec {} \"$@\"", gh.display()));
        Some(Self { state, _server: server })
    }

    /// GitHub, once it has noticed every push.
    pub fn hub(&self) -> MutexGuard<'_, GitHub> {
        let mut hub = self.state.lock().unwrap();
        hub.catch_up();
        hub
    }
}

impl State {
    fn name(&self) -> &'static str {
        match self {
            Self::Open => "OPEN",
            Self::Closed(_) => "CLOSED",
            Self::Merged(_) => "MERGED",
        }
    }
}

impl Pull {
    pub fn url(&self) -> String {
        format!("http://{HOST}/{}/pull/{}", self.repository, self.number)
    }

    pub fn merged_as(&self) -> Option<&str> {
        match &self.state {
            State::Merged(commit) => Some(commit),
            _ => None,
        }
    }

    /// Whether it is a draft, or somebody's last verdict asks for changes.
    pub fn is_held(&self) -> bool {
        self.is_draft || self.verdicts().any(|it| it.state == "CHANGES_REQUESTED")
    }

    /// A comment changes no verdict. [schema: PullRequest.latestOpinionatedReviews]
    fn verdicts(&self) -> impl Iterator<Item = &Remark> {
        let verdicts = self.reviews.iter().filter(|it| it.state != "COMMENTED");
        HashMap::<_, _>::from_iter(verdicts.map(|it| (it.author, it))).into_values()
    }
}

/// What people and CI do. An account is a member unless its name is `stranger` or ends with `bot`.
impl GitHub {
    pub fn pull(&mut self, number: usize) -> &mut Pull {
        &mut self.pulls[number - 1]
    }

    /// The newest pull request from one of the repository's own branches.
    pub fn latest(&self, branch: &str) -> Option<&Pull> {
        let is_own = |it: &&Pull| it.repository == REPOSITORY && !it.is_from_fork;
        self.pulls.iter().rev().filter(is_own).find(|it| it.branch == branch)
    }

    pub fn open(&mut self, branch: &str, author: &'static str) -> usize {
        let number = self.pulls.len() + 1;
        self.pulls.push(Pull {
            number,
            repository: REPOSITORY,
            author,
            branch: branch.into(),
            base: "main".into(),
            head: self.tip(branch).unwrap_or("1".repeat(40)),
            title: "A title".into(),
            ..Pull::default()
        });
        number
    }

    /// `state` is a `PullRequestReviewState`. A review ends the request for it.
    pub fn review(&mut self, number: usize, author: &'static str, state: &'static str, body: &str) {
        let remark = self.remark(author, state, body);
        self.pull(number).reviewers.retain(|it| *it != author);
        self.pull(number).reviews.push(remark);
    }

    pub fn comment(&mut self, number: usize, author: &'static str, body: &str) {
        let remark = self.remark(author, "", body);
        self.pull(number).comments.push(remark);
    }

    pub fn comment_on_line(
        &mut self,
        number: usize,
        author: &'static str,
        (path, line): (&'static str, usize),
        body: &str,
    ) {
        let remark = self.remark(author, "", body);
        let comment = LineComment { remark, path, line, is_outdated: false, is_resolved: false };
        self.pull(number).line_comments.push(comment);
    }

    fn remark(&mut self, author: &'static str, state: &'static str, body: &str) -> Remark {
        self.clock += 1;
        Remark { id: self.clock, author, state, body: body.into() }
    }

    /// Ends a run on the pull request's head. Earlier runs of that name stay in the rollup.
    /// [gh: pkg/cmd/pr/checks/aggregate.go; schema: CheckConclusionState]
    pub fn end_check(&mut self, number: usize, name: &str, conclusion: &str) {
        self.clock += 1;
        let run = check_run(name, Some(conclusion), self.clock);
        let head = self.pull(number).head.clone();
        self.checks.entry(head).or_default().push(run);
    }

    /// Closing also ends its auto-merge and its place in the queue.
    pub fn close(&mut self, number: usize, by: &'static str) {
        let pull = self.pull(number);
        if pull.state == State::Open {
            (pull.state, pull.armed, pull.is_queued) = (State::Closed(by), None, false);
        }
    }

    /// Its branch must still have the commit at which it was closed. [GitHub's answer in
    /// github.com/isaacs/github/issues/361]
    pub fn reopen(&mut self, number: usize) -> Result<(), String> {
        let pull = self.pull(number).clone();
        let tip = self.tip(&pull.branch).filter(|tip| self.is_ancestor(&pull.head, tip));
        self.pull(number).head = tip.ok_or("Could not open the pull request.")?;
        self.pull(number).state = State::Open;
        Ok(())
    }

    /// Presses "Update branch", which merges the base into the head branch. Says whether it could.
    /// [docs: keeping-your-pull-request-in-sync-with-the-base-branch]
    pub fn update_branch(&mut self, number: usize) -> bool {
        let Pull { branch, head, base, .. } = self.pull(number).clone();
        let Some(tree) = self.merged_tree(number).filter(|_| !self.is_ancestor(&base, &head))
        else {
            return false;
        };
        let commit =
            self.commit(&tree, &[&head, &base], &format!("Merge branch '{base}' into {branch}"));
        self.move_branch(&branch, &commit);
        self.catch_up();
        true
    }

    /// Commits a new file to its branch, as the web editor does.
    pub fn push_file(&mut self, number: usize, path: &str, text: &str) {
        let Pull { branch, head, .. } = self.pull(number).clone();
        fs::write(self.origin.join("upload"), text).unwrap();
        let blob = self.git(&["hash-object", "-w", "upload"]).unwrap();
        self.git(&["read-tree", &head]).unwrap();
        self.git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{path}")])
            .unwrap();
        let commit = self.commit(&self.git(&["write-tree"]).unwrap(), &[&head], "Suggest a change");
        self.move_branch(&branch, &commit);
        self.catch_up();
    }

    /// A person presses the button, or the merge queue gets to it. That ignores any message that it
    /// was given. [schema: EnablePullRequestAutoMergeInput.commitBody] This repository takes the title
    /// and the description, to which GitHub adds the co-authors. [docs: about-pull-request-merges]
    pub fn squash(&mut self, number: usize) {
        let Pull { title, body, .. } = self.pull(number).clone();
        let authors = "---------\n\nCo-authored-by: Dev <dev@example.com>";
        self.merge(number, Method::Squash, &format!("{title} (#{number})\n\n{body}\n\n{authors}"));
    }

    /// The queue removes it, and it stays open and clean. [docs: managing-a-merge-queue]
    pub fn eject(&mut self, number: usize) {
        assert!(std::mem::take(&mut self.pull(number).is_queued));
    }
}

/// What GitHub does by itself.
impl GitHub {
    fn catch_up(&mut self) {
        for number in 1..=self.pulls.len() {
            let pull = &self.pulls[number - 1];
            if pull.state != State::Open || pull.is_from_fork || pull.repository != REPOSITORY {
                continue;
            }
            // Deleting a head branch closes its pull request.
            // [docs: creating-and-deleting-branches-within-your-repository]
            let Some(tip) = self.tip(&pull.branch) else {
                self.close(number, "GitHub");
                continue;
            };
            // Only a push by somebody without write access turns auto-merge off.
            // [docs: automatically-merging-a-pull-request]
            self.pull(number).head = tip;
            if self.pull(number).armed.is_some() && self.is_mergeable(number) {
                let (_, message) = self.pull(number).armed.take().unwrap();
                self.pull(number).is_queued = self.rules.has_queue;
                if !self.rules.has_queue {
                    self.merge(number, Method::Squash, &message);
                }
            }
        }
        let queued = self.pulls.iter().filter(|it| it.is_queued);
        let refs = String::from_iter(queued.map(|it| format!("refs/heads/{}\n", it.branch)));
        fs::write(self.origin.join("queued"), refs).unwrap();
    }

    /// [schema: MergeStateStatus] No check is required here, so one that has not passed leaves it
    /// `UNSTABLE`. Requested changes block it only under a rule. [docs: about-pull-request-reviews]
    fn status(&mut self, number: usize) -> &'static str {
        let pull = self.pull(number).clone();
        if self.unknown_answers > 0 || pull.state != State::Open {
            self.unknown_answers = self.unknown_answers.saturating_sub(1);
            return "UNKNOWN";
        }
        if self.merged_tree(number).is_none() {
            "DIRTY"
        } else if self.rules.needs_newest_base && !self.is_ancestor(&pull.base, &pull.head) {
            "BEHIND"
        } else if self.review_decision(&pull).is_some_and(|it| it != "APPROVED") {
            "BLOCKED"
        } else if self.checks_of(&pull.head).iter().any(|it| it["conclusion"] != "SUCCESS") {
            "UNSTABLE"
        } else {
            "CLEAN"
        }
    }

    /// [gh: pkg/cmd/pr/merge/merge.go, isImmediatelyMergeable; docs: about-pull-requests, on drafts]
    pub fn is_mergeable(&mut self, number: usize) -> bool {
        !self.pull(number).is_draft && matches!(self.status(number), "CLEAN" | "UNSTABLE")
    }

    /// It is null where no rule asks for a review, and only members count.
    /// [schema: PullRequestReviewDecision; docs: about-protected-branches]
    fn review_decision(&self, pull: &Pull) -> Option<&'static str> {
        let of_members = pull.verdicts().filter(|it| api::association(it.author) == "MEMBER");
        let states = Vec::from_iter(of_members.map(|it| it.state));
        let decision = ["CHANGES_REQUESTED", "APPROVED"].into_iter().find(|it| states.contains(it));
        self.rules.needs_review.then(|| decision.unwrap_or("REVIEW_REQUIRED"))
    }

    fn checks_of(&self, commit: &str) -> Vec<Value> {
        let slow = || Vec::from_iter(self.has_slow_ci.then(|| check_run("build", None, 0)));
        self.checks.get(commit).cloned().unwrap_or_else(slow)
    }

    /// It merges from the common ancestor, whatever an earlier squash has landed.
    /// [docs: about-pull-request-merges, "Squashing and merging a long-running branch"]
    fn merged_tree(&mut self, number: usize) -> Option<String> {
        let Pull { base, head, .. } = self.pull(number).clone();
        let pair = [self.tip(&base).unwrap(), head];
        if !self.merged_trees.contains_key(&pair) {
            let tree = self.git(&["merge-tree", "--write-tree", &pair[0], &pair[1]]);
            self.merged_trees.insert(pair.clone(), tree);
        }
        self.merged_trees[&pair].clone()
    }

    /// A rebase keeps the commits' own messages. Only one of a single commit is played here.
    /// [docs: about-pull-request-merges, managing-the-automatic-deletion-of-branches]
    fn merge(&mut self, number: usize, method: Method, message: &str) {
        let Pull { base, head, branch, .. } = self.pull(number).clone();
        let tree = self.merged_tree(number).expect("it conflicts");
        let commit = match method {
            Method::Squash => self.commit(&tree, &[&base], message),
            Method::Merge => self.commit(&tree, &[&base, &head], message),
            Method::Rebase => {
                assert_eq!(self.git(&["rev-list", &format!("{base}..{head}")]).unwrap(), head);
                self.commit(
                    &tree,
                    &[&base],
                    &self.git(&["log", "-1", "--format=%B", &head]).unwrap(),
                )
            }
        };
        self.move_branch(&base, &commit);
        let pull = self.pull(number);
        (pull.state, pull.is_queued) = (State::Merged(commit), false);
        if self.rules.deletes_branches {
            self.git(&["update-ref", "-d", &format!("refs/heads/{branch}")]).unwrap();
        }
    }

    /// No branch is ever packed here, so this takes no process.
    pub fn tip(&self, branch: &str) -> Option<String> {
        Some(fs::read_to_string(self.origin.join("refs/heads").join(branch)).ok()?.trim().into())
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", older, newer]).is_some()
    }

    fn commit(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let parents = parents.iter().flat_map(|it| ["-p", it]);
        self.git(&Vec::from_iter(["commit-tree", tree, "-m", message].into_iter().chain(parents)))
            .unwrap()
    }

    fn move_branch(&self, branch: &str, to: &str) {
        self.git(&["update-ref", &format!("refs/heads/{branch}"), to]).unwrap();
    }

    /// git with no settings, in a bare repository, where no merge driver applies.
    fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = Command::new(installed("git").unwrap());
        git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.origin);
        git.args(["-c", "user.name=GitHub", "-c", "user.email=noreply@example.com"]);
        let output = git.args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().into())
    }
}

/// [schema: CheckRun]
fn check_run(name: &str, conclusion: Option<&str>, tick: usize) -> Value {
    json!({
        "__typename": "CheckRun", "name": name, "conclusion": conclusion,
        "status": if conclusion.is_some() { "COMPLETED" } else { "IN_PROGRESS" },
        "checkSuite": {"workflowRun": {"workflow": {"name": "CI"}}},
        "startedAt": api::time(tick), "completedAt": conclusion.map(|_| api::time(tick)),
        "detailsUrl": format!("http://ci.localhost/{tick}"),
    })
}
