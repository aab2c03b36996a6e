//! From GitHub's answers to a [`View`]. The names are those of its GraphQL schema and REST API.

use std::collections::HashSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use reconcilers::facts::pull_request::view::{
    Account, AutoMerge, Ci, Comment, FailedCheck, News, Readiness, State, View,
};
use reconcilers::names::{Branch, CommitId, sha256_hex};
use reconcilers::text::{clipped, inert};
use serde::Deserialize;
use serde_json::Value;

use crate::sys::redact::redact;

/// What `gh pr view --json` is asked for.
pub const FIELDS: &str = "state,title,author,isDraft,isCrossRepository,headRefName,headRefOid,\
    baseRefName,mergeCommit,mergeable,mergeStateStatus,reviewDecision,statusCheckRollup,reviews,comments";

/// The answer of `gh pr view`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    state: String,
    title: String,
    author: Option<User>,
    is_draft: bool,
    pub is_cross_repository: bool,
    head_ref_name: Branch,
    head_ref_oid: CommitId,
    base_ref_name: Branch,
    merge_commit: Option<Commit>,
    mergeable: String,
    merge_state_status: String,
    review_decision: String,
    review_requests: Option<Vec<User>>,
    status_check_rollup: Option<Vec<CheckRun>>,
    reviews: Option<Vec<Remark>>,
    comments: Option<Vec<Remark>>,
}

/// What takes calls of its own. The forge may refuse any of them.
#[derive(Default)]
pub struct Extras {
    /// The pull request's `isInMergeQueue` and `autoMergeRequest`.
    pub merging: Value,
    pub line_comments: Vec<Remark>,
    /// The `databaseId` of each comment in a resolved thread.
    pub resolved: HashSet<u64>,
}

#[derive(Deserialize)]
struct Commit {
    oid: CommitId,
}

/// An account, or a team with a slug.
#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    #[serde(alias = "slug")]
    login: String,
}

/// A check run, or a commit status under its own field names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CheckRun {
    #[serde(alias = "context")]
    name: String,
    workflow_name: String,
    /// Only a check run has one.
    status: String,
    #[serde(alias = "state")]
    conclusion: String,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    #[serde(alias = "targetUrl")]
    details_url: String,
}

/// A review, a comment on the pull request, or one on a line.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Remark {
    id: Value,
    #[serde(alias = "user")]
    author: Option<User>,
    #[serde(alias = "author_association")]
    author_association: String,
    #[serde(alias = "created_at", alias = "submittedAt")]
    created_at: Option<Timestamp>,
    body: String,
    state: String,
    is_minimized: bool,
    path: Option<String>,
    line: Option<u32>,
    #[serde(rename = "original_line")]
    original_line: Option<u32>,
    #[serde(rename = "in_reply_to_id")]
    in_reply_to_id: Option<u64>,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "OPEN"
    }

    /// GitHub works out whether it can merge only once somebody asks.
    pub fn is_being_worked_out(&self) -> bool {
        self.is_open()
            && [&self.mergeable, &self.merge_state_status].iter().any(|it| *it == "UNKNOWN")
    }

    pub fn into_view(mut self, extras: Extras) -> View {
        let (ci, has_rerun) = ci(self.status_check_rollup.take().unwrap_or_default());
        let mut reviews = self.reviews.take().unwrap_or_default();
        reviews.sort_by_key(|it| it.created_at);
        let mut objectors = objectors(&reviews);
        // A request that its author has taken back is no news.
        reviews.retain(|it| !it.asks_for_changes() || objectors.contains(&it.account()));
        if objectors.is_empty() && self.review_decision == "CHANGES_REQUESTED" {
            objectors.push(Account { login: "a reviewer".into(), is_member: true });
        }
        let is_resolved = |it: &Remark| {
            it.id
                .as_u64()
                .into_iter()
                .chain(it.in_reply_to_id)
                .any(|id| extras.resolved.contains(&id))
        };
        let comments = self.comments.take().unwrap_or_default();
        let on_lines = extras.line_comments.iter().filter(|it| !is_resolved(it));
        let mut remarks = Vec::from_iter(reviews.iter().chain(on_lines).chain(&comments));
        remarks.sort_by_key(|it| it.created_at);
        View {
            readiness: self.readiness(has_rerun),
            auto_merge: self.auto_merge(&extras.merging),
            is_queued: extras.merging["isInMergeQueue"].as_bool(),
            state: match (&*self.state, self.merge_commit) {
                ("MERGED", Some(commit)) => State::Merged(commit.oid),
                ("CLOSED", _) => State::Closed,
                _ => State::Open,
            },
            head: self.head_ref_oid,
            branch: self.head_ref_name,
            base: self.base_ref_name,
            title: one_line(&self.title),
            is_draft: self.is_draft,
            reviewers: (self.review_requests.iter().flatten())
                .filter(|it| !it.login.is_empty())
                .map(|it| one_line(&it.login))
                .collect(),
            objectors,
            ci,
            comments: remarks.into_iter().filter_map(Remark::comment).collect(),
        }
    }

    fn readiness(&self, has_rerun: bool) -> Readiness {
        match (&*self.mergeable, &*self.merge_state_status) {
            _ if !self.is_open() => Readiness::Unknown,
            ("CONFLICTING", _) | (_, "DIRTY") => Readiness::Conflicting,
            (_, "BEHIND") => Readiness::Behind,
            _ if self.review_decision == "REVIEW_REQUIRED" => Readiness::NeedsReview,
            _ if self.is_being_worked_out() => Readiness::Unknown,
            (_, "CLEAN" | "HAS_HOOKS") => Readiness::Ready,
            // A run that a later one has replaced can keep it unstable for good.
            (_, "UNSTABLE") if has_rerun => Readiness::Ready,
            _ => Readiness::Blocked,
        }
    }

    fn auto_merge(&self, merging: &Value) -> AutoMerge {
        // `gh` puts this before the name of a bot.
        let author = self.author.as_ref().map_or("", |it| it.login.trim_start_matches("app/"));
        match merging.get("autoMergeRequest") {
            None => AutoMerge::Unknown,
            Some(Value::Null) => AutoMerge::Off,
            Some(request) => match request["enabledBy"]["login"].as_str() {
                Some(login) if !author.is_empty() && login != author => AutoMerge::ByOther,
                _ => AutoMerge::ByAuthor,
            },
        }
    }
}

impl CheckRun {
    fn is_running(&self) -> bool {
        !matches!(&*self.status, "" | "COMPLETED")
            || matches!(&*self.conclusion, "" | "PENDING" | "EXPECTED")
    }

    /// A job that times out is `CANCELLED`, and no other end leads to a pass by itself either.
    fn has_failed(&self) -> bool {
        !self.is_running() && !matches!(&*self.conclusion, "SUCCESS" | "NEUTRAL" | "SKIPPED")
    }
}

/// The checks, and whether a failed run has been replaced by a later one.
fn ci(mut runs: Vec<CheckRun>) -> (Ci, bool) {
    // A check run that has not ended may not have started either, and so have no time.
    runs.sort_by_key(|it| {
        (it.is_running() && !it.status.is_empty(), it.started_at, it.completed_at)
    });
    let mut newest = IndexMap::new();
    let mut has_rerun = false;
    for run in &runs {
        let replaced = newest.insert((run.status.is_empty(), &run.workflow_name, &run.name), run);
        has_rerun |= replaced.is_some_and(CheckRun::has_failed);
    }
    let running = newest.values().filter(|it| it.is_running()).map(|it| one_line(&it.name));
    let failed = newest.values().filter(|it| it.has_failed());
    let failed =
        failed.map(|it| FailedCheck { name: one_line(&it.name), url: one_line(&it.details_url) });
    (
        Ci { has_started: !runs.is_empty(), running: running.collect(), failed: failed.collect() },
        has_rerun,
    )
}

/// A request for changes stands until its author approves, or it is dismissed.
fn objectors(oldest_first: &[Remark]) -> Vec<Account> {
    let is_verdict =
        |it: &&Remark| matches!(&*it.state, "APPROVED" | "CHANGES_REQUESTED" | "DISMISSED");
    let verdicts = oldest_first.iter().filter(is_verdict).map(|it| (it.account().login, it));
    let last = IndexMap::<_, _>::from_iter(verdicts).into_values();
    last.filter(|it| it.asks_for_changes()).map(Remark::account).collect()
}

impl Remark {
    fn asks_for_changes(&self) -> bool {
        self.state == "CHANGES_REQUESTED"
    }

    fn account(&self) -> Account {
        let login = self.author.as_ref().map(|it| &*it.login).filter(|it| !it.is_empty());
        Account {
            login: one_line(login.unwrap_or("somebody")),
            is_member: matches!(&*self.author_association, "OWNER" | "MEMBER" | "COLLABORATOR"),
        }
    }

    fn comment(&self) -> Option<Comment> {
        let is_said = matches!(&*self.state, "" | "COMMENTED") && !self.body.trim().is_empty();
        if self.is_minimized || !(is_said || self.asks_for_changes()) {
            return None;
        }
        let verb = if self.asks_for_changes() { "asks for changes" } else { "comments" };
        let place = match (&self.path, self.line, self.original_line) {
            (Some(path), Some(line), _) => format!(" on {path}:{line}"),
            (Some(path), None, Some(line)) => format!(" on {path}:{line} of an earlier commit"),
            (Some(path), None, None) => format!(" on {path}"),
            (None, ..) => String::new(),
        };
        let author = self.account();
        let text = format!("{} {verb}{place}:\n{}", author.login, self.body.trim());
        let text = inert(redact(&text).replace("\r\n", "\n"));
        let key = sha256_hex(format!("{} {}", self.id, self.body));
        Some(Comment { author, news: News { key, text } })
    }
}

fn one_line(text: &str) -> String {
    inert(clipped(&redact(text), 300))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn view(fields: Value) -> View {
        let mut all = json!({
            "state": "OPEN", "title": "T", "isDraft": false, "isCrossRepository": false,
            "headRefName": "a", "headRefOid": "a".repeat(40), "baseRefName": "main",
            "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN", "reviewDecision": "",
        });
        all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        serde_json::from_value::<PullRequest>(all).unwrap().into_view(Extras::default())
    }

    fn run(workflow: &str, conclusion: &str, minute: u8) -> Value {
        json!({
            "name": "test", "workflowName": workflow, "status": "COMPLETED", "conclusion": conclusion,
            "startedAt": format!("2026-01-01T00:{minute:02}:00Z"),
        })
    }

    /// How many are running, and how many have failed.
    fn counts(runs: Value) -> (usize, usize) {
        let ci = view(json!({"statusCheckRollup": runs})).ci;
        (ci.running.len(), ci.failed.len())
    }

    #[test]
    fn every_end_but_a_pass_is_a_failure() {
        for end in
            ["FAILURE", "CANCELLED", "ACTION_REQUIRED", "TIMED_OUT", "STARTUP_FAILURE", "STALE"]
        {
            assert_eq!(counts(json!([run("CI", end, 0)])), (0, 1), "{end}");
        }
        for end in ["SUCCESS", "NEUTRAL", "SKIPPED"] {
            assert_eq!(counts(json!([run("CI", end, 0)])), (0, 0), "{end}");
        }
        for (state, expected) in [("ERROR", (0, 1)), ("PENDING", (1, 0)), ("EXPECTED", (1, 0))] {
            assert_eq!(counts(json!([{"context": "lint", "state": state}])), expected, "{state}");
        }
    }

    #[test]
    fn the_newest_run_of_each_check_counts() {
        let queued = json!({
            "name": "test", "workflowName": "CI", "status": "QUEUED", "conclusion": "",
            "startedAt": "0001-01-01T00:00:00Z",
        });
        assert_eq!(counts(json!([run("CI", "SUCCESS", 2), run("CI", "FAILURE", 1)])), (0, 0));
        assert_eq!(counts(json!([run("CI", "FAILURE", 2), run("CI", "SUCCESS", 1)])), (0, 1));
        assert_eq!(counts(json!([run("CI", "SUCCESS", 2), run("Nightly", "FAILURE", 1)])), (0, 1));
        assert_eq!(counts(json!([queued, run("CI", "FAILURE", 1)])), (1, 0));
    }

    #[test]
    fn unstable_is_ready_only_if_a_rerun_explains_it() {
        let readiness = |runs| {
            view(json!({"mergeStateStatus": "UNSTABLE", "statusCheckRollup": runs})).readiness
        };
        assert_eq!(readiness(json!([])), Readiness::Blocked);
        assert_eq!(
            readiness(json!([run("CI", "FAILURE", 1), run("CI", "SUCCESS", 2)])),
            Readiness::Ready
        );
    }

    #[test]
    fn a_request_for_changes_stands_until_its_author_approves_or_it_is_dismissed() {
        let review = |who: &str, state: &str| json!({"author": {"login": who}, "state": state});
        for (later, stands) in [
            (review("kim", "COMMENTED"), true),
            (review("kim", "PENDING"), true),
            (review("lee", "APPROVED"), true),
            (review("kim", "APPROVED"), false),
            (review("kim", "DISMISSED"), false),
        ] {
            let view = view(json!({"reviews": [review("kim", "CHANGES_REQUESTED"), later]}));
            assert_eq!(
                (view.objectors.len(), view.comments.len()),
                (stands.into(), stands.into()),
                "{later}"
            );
        }
    }
}
