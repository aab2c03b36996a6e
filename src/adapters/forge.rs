//! Pull requests, through GitHub's `gh`.

use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::{ForgeState, ForgeView, News};
use reconcilers::names::{Branch, CommitId, sha256_hex};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::adapters::commands::anonymous_process;
use crate::sys::error::refuse;
use crate::sys::process::{Keepers, Process};
use crate::sys::programs;

const FIELDS: &str = "state,headRefOid,baseRefName,mergeCommit,mergeable,mergeStateStatus,statusCheckRollup,reviews,comments";

/// `gh`, as it finds the repository from the Primary's remotes.
pub struct Forge<'a> {
    pub primary: &'a Path,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    state: String,
    head_ref_oid: CommitId,
    #[serde(default)]
    base_ref_name: String,
    merge_commit: Option<Commit>,
    #[serde(default)]
    mergeable: String,
    #[serde(default)]
    merge_state_status: String,

    status_check_rollup: Option<Vec<CiRun>>,
    reviews: Option<Vec<Comment>>,
    comments: Option<Vec<Comment>>,
}

#[derive(Deserialize)]
struct Commit {
    oid: CommitId,
}

/// A check run, or a commit status under its own field names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CiRun {
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: String,
    #[serde(alias = "targetUrl")]
    details_url: String,
}

/// A review, a comment on the pull request, or one on a line.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Comment {
    id: serde_json::Value,
    #[serde(alias = "user")]
    author: Option<User>,
    #[serde(alias = "author_association")]
    author_association: Option<String>,
    body: String,
    state: String,
    path: Option<String>,
    line: Option<u32>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl Comment {
    /// The comment as news, if its author is a member. Anyone can comment on a public repository,
    /// and an agent acts on what it reads.
    fn news(&self) -> Option<News> {
        let is_member = |it: &str| matches!(it, "OWNER" | "MEMBER" | "COLLABORATOR");
        let asks_for_changes = self.state == "CHANGES_REQUESTED";
        let has_news = asks_for_changes
            || !self.body.trim().is_empty() && !matches!(&*self.state, "APPROVED" | "PENDING");
        let who = self.author.as_ref().map_or("somebody", |user| &user.login);
        let verb = if asks_for_changes { "asks for changes" } else { "comments" };
        let place = self
            .path
            .as_ref()
            .map(|path| format!(" on {path}:{}", self.line.unwrap_or(1)))
            .unwrap_or_default();
        (has_news && self.author_association.as_deref().is_none_or(is_member)).then(|| News {
            key: sha256_hex(format!("{} {}", self.id, self.body)),
            text: format!("{who} {verb}{place}:\n{}", self.body.trim()),
            is_in_the_way: false,
        })
    }
}

impl Forge<'_> {
    /// The address of the open pull request from `branch` into `base`, which it opens if need be.
    pub fn open(
        &self,
        branch: &Branch,
        base: &Branch,
        (title, body): (&str, &str),
        keepers: &Keepers,
    ) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            url: String,
            #[serde(default)]
            is_cross_repository: bool,
        }
        let ends = [format!("--head={branch}"), format!("--base={base}")];
        let open: Vec<Listed> = json(
            self.gh()?
                .args(["pr", "list", "--state=open", "--json=url,isCrossRepository"])
                .args(&ends),
        )?;
        if let Some(own) = open.into_iter().find(|it| !it.is_cross_repository) {
            return Ok(own.url);
        }
        let texts = [
            format!("--title={title}"),
            format!("--body={}", &body[..body.floor_char_boundary(60_000)]),
        ];
        let printed =
            self.gh()?.args(["pr", "create"]).args(ends).args(texts).kept_by(keepers).text()?;
        Ok(printed.lines().last().context("gh named no pull request")?.trim().to_owned())
    }

    /// Asks for a squash at exactly `head`: at once if the forge's rules allow that, and else as soon
    /// as they do.
    pub fn merge(&self, url: &str, head: &CommitId, body: &str, keepers: &Keepers) -> Result<()> {
        let body = &body[body.ceil_char_boundary(body.len().saturating_sub(60_000))..];
        let ask = ["pr", "merge", url, "--squash", "--auto", "--match-head-commit", head.as_str()];
        self.gh()?.args(ask).arg(format!("--body={body}")).kept_by(keepers).stdout().map(drop)
    }

    /// What the forge says of the pull request at `url`.
    pub fn view(&self, url: &str) -> Result<ForgeView> {
        let found: PullRequest = json(self.gh()?.args(["pr", "view", url, "--json", FIELDS]))?;
        let head = found.head_ref_oid;
        let state = match (&*found.state, found.merge_commit) {
            ("MERGED", Some(commit)) => {
                return Ok(ForgeView {
                    head,
                    state: ForgeState::Merged(commit.oid),
                    news: Vec::new(),
                });
            }
            ("CLOSED", _) => ForgeState::Closed,
            _ if matches!(&*found.merge_state_status, "CLEAN" | "HAS_HOOKS") => {
                ForgeState::Mergeable
            }
            _ => ForgeState::Open,
        };
        let obstacle = |text: String| News {
            key: sha256_hex(format!("{head} {text}")),
            text,
            is_in_the_way: true,
        };
        let has_failed = |run: &CiRun| {
            matches!(&*run.conclusion, "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE")
        };
        let failed = found.status_check_rollup.into_iter().flatten().filter(has_failed);
        let mut news = Vec::from_iter(
            failed.map(|run| obstacle(format!("CI failed: {}\n{}", run.name, run.details_url))),
        );
        news.extend(
            (found.mergeable == "CONFLICTING")
                .then(|| obstacle(format!("it conflicts with {}", found.base_ref_name))),
        );
        news.extend(
            (found.merge_state_status == "BEHIND")
                .then(|| obstacle(format!("it must be up to date with {}", found.base_ref_name))),
        );
        news.extend(
            (state == ForgeState::Closed).then(|| obstacle("it was closed without a merge".into())),
        );
        // Each comment on a line belongs to a review.
        let mut said = found.reviews.unwrap_or_default();
        if !said.is_empty() {
            said.extend(self.line_comments(url)?);
        }
        news.extend(said.iter().chain(found.comments.iter().flatten()).filter_map(Comment::news));
        Ok(ForgeView { head, state, news })
    }

    /// Closes a pull request that is still open.
    pub fn close(&self, url: &str) -> Result<()> {
        if matches!(self.view(url)?.state, ForgeState::Open | ForgeState::Mergeable) {
            self.gh()?.args(["pr", "close", url]).stdout()?;
        }
        Ok(())
    }

    /// Opens a closed pull request again, with its reviews.
    pub fn reopen(&self, url: &str, keepers: &Keepers) -> Result<()> {
        self.gh()?.args(["pr", "reopen", url]).kept_by(keepers).stdout().map(drop)
    }

    fn line_comments(&self, url: &str) -> Result<Vec<Comment>> {
        let [number, "pull", name, owner, host, ..] = url.rsplit('/').collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("{url} is not the address of a pull request");
        };
        let path = format!(
            "repos/{owner}/{name}/pulls/{number}/comments?per_page=100&sort=created&direction=desc"
        );
        json(self.gh()?.args(["api", "--hostname", host, &path]))
    }

    fn gh(&self) -> Result<Process> {
        if programs::find("gh", None).is_none() {
            return Err(refuse(
                "`land = \"pull_request\"` needs `gh`, which is not on PATH",
                "install it, and run `gh auth login`",
            ));
        }
        let quiet = ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"];
        let gh =
            anonymous_process("gh", self.primary).without_env(&["GH_FORCE_TTY", "CLICOLOR_FORCE"]);
        Ok(quiet.iter().fold(gh, |gh, name| gh.env(name, "1")))
    }
}

fn json<T: DeserializeOwned>(gh: Process) -> Result<T> {
    serde_json::from_slice(&gh.stdout()?).context("cannot read the answer of gh")
}
