//! Pull requests, through GitHub's `gh`. Every call names the repository, and none arms a merge.

mod reading;
mod repository;

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use reconcilers::facts::pull_request::view::{Trouble, View};
use reconcilers::names::{Branch, CommitId, RemoteName};
use reconcilers::text::inert;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use reading::{Extras, FIELDS, PullRequest, Remark};
pub use repository::Repository;

use crate::adapters::commands::anonymous_process;
use crate::sys::error::{hint, refuse};
use crate::sys::process::{Keepers, Process};
use crate::sys::programs;

/// It has `--match-head-commit` and `headRefOid`.
pub const OLDEST_GH: [u32; 2] = [2, 13];
/// How long to give GitHub, each time, to work out whether it can merge.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(2)];

/// `gh pr view` has no field for the queue, and has the other only since 2.29.
const MERGING: &str =
    "query PullRequestByNumber($owner: String!, $repo: String!, $pr_number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $pr_number) {
    id state isInMergeQueue autoMergeRequest { enabledBy { login } } } } }";
/// The REST API does not say which threads are resolved.
const THREADS: &str =
    "query($owner: String!, $repo: String!, $pr_number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $pr_number) {
    reviewThreads(first: 100, after: $endCursor) {
      nodes { isResolved comments(first: 100) { nodes { databaseId } } }
      pageInfo { hasNextPage endCursor } } } } }";
const DEQUEUE: &str =
    "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";

/// The forge of one remote.
pub struct Forge<'a> {
    primary: &'a Path,
    /// None if the remote's address names none.
    pub repository: Option<Repository>,
    keepers: Option<&'a Keepers>,
}

/// One pull request on the forge.
pub struct Page<'a> {
    forge: &'a Forge<'a>,
    pub url: String,
    pub repository: Repository,
    pub number: u64,
}

/// A pull request in a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub url: String,
    pub state: String,
    pub head_ref_oid: CommitId,
    head_ref_name: String,
    base_ref_name: String,
    is_cross_repository: bool,
}

/// A pull request's title and body.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Description {
    pub title: String,
    pub body: String,
}

/// The forge's ways to merge, the best first.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Squash,
    Merge,
    Rebase,
}

impl<'a> Forge<'a> {
    /// A later run waits for a call that is noted in `keepers`, should this one be killed.
    pub fn of(
        primary: &'a Path,
        remote: &RemoteName,
        keepers: Option<&'a Keepers>,
    ) -> Result<Self> {
        Ok(Self { primary, repository: Repository::of_remote(primary, remote)?, keepers })
    }

    pub fn page(&self, url: &str) -> Result<Page<'_>> {
        let (repository, number) = Repository::of_pull_request(url)?;
        Ok(Page { forge: self, url: url.to_owned(), repository, number })
    }

    /// The pull requests from the repository's own `branch` into `base`.
    pub fn list(&self, branch: &Branch, base: &Branch) -> Result<Vec<Listed>> {
        let fields = "--json=url,state,headRefOid,headRefName,baseRefName,isCrossRepository";
        let list = self.pr("list")?.args(["--state=all", "--limit=100", fields]);
        let mut all: Vec<Listed> =
            json(list.args([format!("--head={branch}"), format!("--base={base}")]))?;
        // `--head` matches the branches of forks too.
        all.retain(|it| {
            !it.is_cross_repository
                && it.head_ref_name == branch.as_str()
                && it.base_ref_name == base.as_str()
        });
        Ok(all)
    }

    /// Opens a pull request, and returns its address.
    pub fn create(
        &self,
        branch: &Branch,
        base: &Branch,
        description: &Description,
        is_draft: bool,
    ) -> Result<String> {
        let create =
            self.pr("create")?.args([format!("--head={branch}"), format!("--base={base}")]);
        let create = create.args(description.flags()).args(is_draft.then_some("--draft"));
        let printed = self.change(create)?;
        Ok(self.page(printed.lines().last().unwrap_or_default().trim())?.url)
    }

    /// The ways to merge that the repository allows. All are, if it does not say.
    pub fn methods(&self) -> Vec<Method> {
        let all = [
            (Method::Squash, "squashMergeAllowed"),
            (Method::Merge, "mergeCommitAllowed"),
            (Method::Rebase, "rebaseMergeAllowed"),
        ];
        let settings = self.settings(&all.map(|(_, field)| field).join(",")).unwrap_or_default();
        let says = all.iter().any(|(_, field)| settings[field] == true);
        all.into_iter()
            .filter(|(_, field)| !says || settings[field] == true)
            .map(|it| it.0)
            .collect()
    }

    /// Fails unless the login can read the repository. Says whether it is known not to write to it.
    pub fn is_read_only(&self) -> Result<bool> {
        self.pr("list")?.args(["--limit=1", "--json=url"]).stdout()?;
        let settings = self.settings("viewerPermission").unwrap_or_default();
        Ok(matches!(settings["viewerPermission"].as_str(), Some("READ" | "TRIAGE")))
    }

    fn settings(&self, fields: &str) -> Result<Value> {
        let repository = self.repository.as_ref().context("`gh repo view` would guess one")?;
        json(gh(self.primary)?.args([
            "repo",
            "view",
            "--json",
            fields,
            "--",
            &repository.to_string(),
        ]))
    }

    fn pr(&self, verb: &str) -> Result<Process> {
        let named = self.repository.as_ref().map(|it| format!("--repo={it}"));
        Ok(gh(self.primary)?.args(["pr", verb]).args(named))
    }

    fn change(&self, call: Process) -> Result<String> {
        self.kept(call).text()
    }

    fn kept(&self, call: Process) -> Process {
        match self.keepers {
            Some(keepers) => call.kept_by(keepers),
            None => call,
        }
    }
}

impl Page<'_> {
    /// What the forge says of it, and whether it comes from a fork. If `is_patient`, the forge gets
    /// a moment to work out whether it can merge.
    pub fn view(&self, is_patient: bool) -> Result<(View, bool)> {
        let mut found = self.read()?;
        let mut extras = Extras::default();
        if found.is_open() {
            extras.merging = unless_refused(self.merging())?;
            extras.line_comments = unless_refused(self.line_comments())?;
        }
        if !extras.line_comments.is_empty() {
            extras.resolved = unless_refused(self.resolved_comments())?.into_iter().collect();
        }
        for pause in PAUSES {
            if is_patient && found.is_being_worked_out() && extras.merging["isInMergeQueue"] != true
            {
                thread::sleep(pause);
                found = self.read()?;
            }
        }
        // The queue may have merged it between two calls, which is not to pass for an ejection.
        if found.is_open() && extras.merging["state"].as_str().is_some_and(|it| it != "OPEN") {
            found = self.read()?;
        }
        let is_from_fork = found.is_cross_repository;
        Ok((found.into_view(extras), is_from_fork))
    }

    fn read(&self) -> Result<PullRequest> {
        let read = |fields: &str| json(self.pr("view")?.args(["--json", fields]));
        // The names of teams take a scope that a token may lack.
        match read(&format!("{FIELDS},reviewRequests")) {
            Err(error) if !is_outage(&error) => read(FIELDS),
            read => read,
        }
    }

    fn merging(&self) -> Result<Value> {
        let mut answer: Value = json(self.query(MERGING)?)?;
        Ok(answer.pointer_mut("/data/repository/pullRequest").map(Value::take).unwrap_or_default())
    }

    fn line_comments(&self) -> Result<Vec<Remark>> {
        let path = format!("{}/comments?per_page=100", self.path());
        Ok(pages::<Vec<Remark>>(self.api()?.arg(path))?.into_iter().flatten().collect())
    }

    fn resolved_comments(&self) -> Result<Vec<u64>> {
        let nodes = |of: &Value| of["nodes"].as_array().cloned().unwrap_or_default();
        let pages = pages::<Value>(self.query(THREADS)?)?;
        let threads = pages
            .iter()
            .flat_map(|it| nodes(&it["data"]["repository"]["pullRequest"]["reviewThreads"]));
        let comments =
            threads.filter(|it| it["isResolved"] == true).flat_map(|it| nodes(&it["comments"]));
        Ok(comments.filter_map(|it| it["databaseId"].as_u64()).collect())
    }

    pub fn description(&self) -> Result<Description> {
        json(self.pr("view")?.arg("--json=title,body"))
    }

    pub fn describe(&self, description: &Description) -> Result<()> {
        // An older `gh pr edit` asks for classic projects, which GitHub no longer has.
        self.forge.change(self.pr("edit")?.args(description.flags())).or_else(|_| {
            let fields =
                [format!("title={}", description.title), format!("body={}", description.body)];
            let patch = self.api()?.args(["--method=PATCH", &self.path()]);
            self.forge.change(patch.args(fields.map(|it| format!("--raw-field={it}"))))
        })?;
        Ok(())
    }

    /// Merges it if it is still at `head`, or adds it to the base's merge queue if there is one. A
    /// branch's rules may forbid a method that the repository allows, and the next is then tried.
    pub fn merge(
        &self,
        head: &CommitId,
        methods: &[Method],
        subject: &str,
        body: &str,
    ) -> Result<()> {
        let [method, others @ ..] = methods else { anyhow::bail!("no way to merge it is allowed") };
        let merge = self.pr("merge")?.args(["--match-head-commit", head.as_str()]);
        let message = [format!("--subject={subject}"), format!("--body={body}")];
        let merge = match method {
            Method::Squash => merge.arg("--squash").args(message),
            Method::Merge => merge.arg("--merge").args(message),
            Method::Rebase => merge.arg("--rebase"),
        };
        match self.forge.change(merge) {
            Err(error) if !others.is_empty() && forbids_the_method(&error) => {
                self.merge(head, others, subject, body)
            }
            merged => merged.map(drop),
        }
    }

    pub fn disable_auto_merge(&self) -> Result<()> {
        self.forge.change(self.pr("merge")?.arg("--disable-auto")).map(drop)
    }

    /// Takes it out of the merge queue, for which `gh` has no command.
    pub fn dequeue(&self) -> Result<()> {
        let merging = self.merging()?;
        let id = merging["id"].as_str().context("GitHub names no id")?;
        let fields = [format!("--raw-field=query={DEQUEUE}"), format!("--raw-field=id={id}")];
        self.forge.change(self.api()?.arg("graphql").args(fields)).map(drop)
    }

    /// Returns false if somebody else has just closed it, which is no error to `gh`.
    pub fn close(&self) -> Result<bool> {
        let output = self.forge.kept(self.pr("close")?).output()?;
        anyhow::ensure!(output.status.success(), "gh: {}", output.said());
        Ok(!output.said().ends_with("is already closed"))
    }

    pub fn reopen(&self) -> Result<()> {
        self.forge.change(self.pr("reopen")?).map(drop)
    }

    fn pr(&self, verb: &str) -> Result<Process> {
        Ok(gh(self.forge.primary)?.args([
            "pr",
            verb,
            &self.url,
            &format!("--repo={}", self.repository),
        ]))
    }

    fn api(&self) -> Result<Process> {
        let host = self.repository.host.as_ref().map(|host| format!("--hostname={host}"));
        Ok(gh(self.forge.primary)?.arg("api").args(host))
    }

    fn query(&self, query: &str) -> Result<Process> {
        let Repository { owner, name, .. } = &self.repository;
        let texts = [format!("query={query}"), format!("owner={owner}"), format!("repo={name}")];
        let call = self.api()?.arg("graphql").args(texts.map(|it| format!("--raw-field={it}")));
        Ok(call.arg(format!("--field=pr_number={}", self.number)))
    }

    fn path(&self) -> String {
        format!("repos/{}/{}/pulls/{}", self.repository.owner, self.repository.name, self.number)
    }
}

impl Description {
    fn flags(&self) -> [String; 2] {
        [format!("--title={}", self.title), format!("--body={}", self.body)]
    }
}

/// The version of the `gh` on `PATH`.
pub fn gh_version(primary: &Path) -> Result<String> {
    let said = gh(primary)?.arg("--version").text()?;
    Ok(said.split_whitespace().nth(2).context("gh names no version")?.to_owned())
}

/// A failed call, as the ledger keeps it.
pub fn trouble(error: &Error) -> Trouble {
    Trouble { cause: inert(format!("{error:#}")), is_outage: is_outage(error) }
}

/// Whether a call failed for a reason that passes by itself, such as a rate limit or a lost
/// connection. `gh` tells only in words, which differ in Debian's build.
pub fn is_outage(error: &Error) -> bool {
    const REFUSED: [&str; 12] = [
        "graphql:",
        "locations: [",
        "http 4",
        "status code: 4",
        "gh auth login",
        "gh_token",
        "gh_host",
        "git remotes",
        "unknown json field",
        "unknown flag",
        "not mergeable",
        "can't be",
    ];
    hint(error).is_none() && (is_overloaded(error) || !says_any(error, &REFUSED))
}

fn is_overloaded(error: &Error) -> bool {
    const PASSING: [&str; 9] = [
        "rate limit",
        "too many requests",
        "http 429",
        "http 502",
        "http 503",
        "http 504",
        "too quickly",
        "something went wrong",
        "try the merge again",
    ];
    says_any(error, &PASSING)
}

fn says_any(error: &Error, words: &[&str]) -> bool {
    let said = format!("{error:#}").to_lowercase();
    words.iter().any(|it| said.contains(it))
}

fn forbids_the_method(error: &Error) -> bool {
    says_any(error, &["not allowed"]) && !says_any(error, &["auto merge is"])
}

/// What only adds detail is left out if its call fails, as it does on an older server. A rate limit
/// or a server's error is no such answer.
fn unless_refused<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(error) if !is_overloaded(&error) => Ok(T::default()),
        answer => answer,
    }
}

fn gh(primary: &Path) -> Result<Process> {
    if programs::find("gh", None).is_none() {
        return Err(refuse(
            "`land = \"pull_request\"` needs `gh`, which is not on PATH",
            "install it, and run `gh auth login`",
        ));
    }
    let quiet = ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"];
    let loud = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"];
    let gh = anonymous_process("gh", primary).without_env(&loud);
    Ok(quiet.iter().fold(gh, |gh, name| gh.env(name, "1")))
}

fn json<T: DeserializeOwned>(gh: Process) -> Result<T> {
    serde_json::from_slice(&gh.stdout()?).context("cannot read the answer of gh")
}

/// Depending on its version, `gh` prints one JSON value for each page, or joins them.
fn pages<T: DeserializeOwned>(gh: Process) -> Result<Vec<T>> {
    let printed = gh.arg("--paginate").stdout()?;
    let pages = serde_json::Deserializer::from_slice(&printed).into_iter();
    pages.collect::<Result<_, _>>().context("cannot read the answer of gh")
}
