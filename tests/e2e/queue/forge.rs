//! A stand-in for GitHub that answers what the real `gh` sends, and merges with real git.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::rig::{Rig, Server};

pub const URL: &str = "http://github.localhost/acme/shop/pull/1";

/// Holds at most one pull request.
#[derive(Default)]
pub struct GitHub {
    origin: PathBuf,
    /// The input of each request to open one.
    pub opened: Vec<Value>,
    /// The input of the last request to merge it.
    pub asked_to_merge: Option<Value>,
    merged: Option<(String, String)>,
    /// Fields that replace the pull request's own.
    pub fields: Value,
    pub line_comments: Vec<Value>,
    pub requests: usize,
}

pub struct Forge {
    state: Arc<Mutex<GitHub>>,
    _server: Server,
}

impl Forge {
    /// Puts a `gh` on the rig's PATH that is the real one, pointed at this server alone.
    pub fn start(rig: &Rig) -> Option<Self> {
        let Some(real) = crate::rig::installed("gh") else {
            crate::rig::skip("`gh` is not installed");
            return None;
        };
        let state = Arc::new(Mutex::new(GitHub {
            origin: rig.root.join("origin.git"),
            fields: json!({}),
            ..GitHub::default()
        }));
        rig.git(&rig.repo, &["remote", "add", "github", "http://github.localhost/acme/shop.git"]);
        let shared = state.clone();
        let server =
            Server::start(move |url, request| shared.lock().unwrap().answer(url, &request).into());
        let (proxy, gh) = (server.url(), real.display());
        rig.program("gh", &format!("GH_HOST=github.localhost GH_REPO=acme/shop GH_TOKEN=dummy HTTP_PROXY={proxy} HTTPS_PROXY={proxy} exec {gh} \"$@\""));
        Some(Self { state, _server: server })
    }

    pub fn state(&self) -> MutexGuard<'_, GitHub> {
        self.state.lock().unwrap()
    }
}

impl GitHub {
    fn answer(&mut self, url: &str, request: &Value) -> Value {
        self.requests += 1;
        if url.contains("/comments") {
            return json!(self.line_comments);
        }
        let (query, input) =
            (request["query"].as_str().unwrap_or_default(), &request["variables"]["input"]);
        let data = if query.contains("createPullRequest") {
            self.opened.push(input.clone());
            json!({"createPullRequest": {"pullRequest": {"id": "PR", "url": URL}}})
        } else if query.contains("PullRequestAutoMerge") || query.contains("mergePullRequest") {
            self.asked_to_merge = Some(input.clone());
            if query.contains("mergePullRequest") {
                self.merge();
            }
            json!({})
        } else if query.contains("closePullRequest") {
            (self.fields["state"], self.asked_to_merge) = (json!("CLOSED"), None);
            json!({})
        } else if query.contains("reopenPullRequest") {
            self.fields["state"] = json!("OPEN");
            json!({})
        } else if query.contains("PullRequestByNumber") {
            json!({"repository": {"pullRequest": self.pull_request()}})
        } else if query.contains("pullRequests(") {
            let open = Vec::from_iter(
                self.opened.first().map(|_| self.pull_request()).filter(|it| it["state"] == "OPEN"),
            );
            json!({"repository": {"pullRequests": {"nodes": open}}})
        } else if query.contains("RepositoryInfo") {
            json!({"repository": {"id": "R", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}})
        } else {
            json!({})
        };
        json!({"data": data})
    }

    fn pull_request(&self) -> Value {
        let mut found = json!({
            "id": "PR", "number": 1, "url": URL, "state": "OPEN", "baseRefName": "main",
            "headRefName": self.opened[0]["headRefName"], "headRefOid": self.head(),
            "mergeable": "MERGEABLE", "mergeStateStatus": "BLOCKED",

        });
        if let Some((head, commit)) = &self.merged {
            (found["state"], found["headRefOid"], found["mergeCommit"]) =
                (json!("MERGED"), json!(head), json!({"oid": commit}));
        }
        found.as_object_mut().unwrap().extend(self.fields.as_object().unwrap().clone());
        found
    }

    fn head(&self) -> String {
        self.git(&["rev-parse", self.opened[0]["headRefName"].as_str().unwrap()])
    }

    /// Does what it was last asked to.
    pub fn merge(&mut self) {
        let (asked, head) = (self.asked_to_merge.clone().unwrap(), self.head());
        assert_eq!(
            (&asked["expectedHeadOid"], &asked["mergeMethod"]),
            (&json!(head), &json!("SQUASH"))
        );
        let tree = self.git(&["merge-tree", "--write-tree", "main", &head]);
        let commit = self.git(&[
            "commit-tree",
            &tree,
            "-p",
            "main",
            "-m",
            "Title (#1)",
            "-m",
            asked["commitBody"].as_str().unwrap(),
        ]);
        self.git(&["update-ref", "refs/heads/main", &commit]);
        self.merged = Some((head, commit));
    }

    fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("HOME", self.origin.with_file_name("home")).current_dir(&self.origin);
        String::from_utf8(git.args(args).output().unwrap().stdout).unwrap().trim().into()
    }
}
