//! Bringing the remote-tracking refs of named branches up to date.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdin};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::RemoteRefs;
use reconcilers::names::{Branch, CommitId, RemoteName};
use reconcilers::resources::workspace::Upstream;

use super::refs::{Refs, local_branch};
use super::repository::{self, GONE_REFS};
use super::write;
use crate::sys::error::refuse;
use crate::sys::process::Process;
use crate::sys::progress;

const PATIENCE: Duration = Duration::from_mins(10);

/// Asks the remote what it has, and fetches those of the `wanted` branches that have moved.
pub fn fetch(
    common_dir: &Path,
    primary: &Path,
    remote: &RemoteName,
    wanted: &Upstream,
) -> Result<()> {
    let work = || {
        let known = repository::remote_refs(&Refs::open(common_dir)?, remote)?;
        Fetch { primary, remote, known }.run(wanted)
    };
    // Another git may fetch the same ref at the same moment.
    let work = || {
        work().or_else(|error| match format!("{error:#}").contains("but expected") {
            true => work(),
            false => Err(error),
        })
    };
    let fetched = if stdin().is_terminal() {
        progress::prompting(format!("Fetching from {remote}."), work)
    } else {
        let _task = progress::task(format!("fetching from {remote}"));
        work()
    };
    fetched.map_err(|error| {
        let hint =
            "try again once it answers; to work without it, set `remote = false` under [project]";
        refuse(format!("cannot fetch from {remote}: {error:#}"), hint)
    })
}

struct Fetch<'a> {
    primary: &'a Path,
    remote: &'a RemoteName,
    known: RemoteRefs,
}

impl Fetch<'_> {
    fn run(&self, Upstream { sources, branches }: &Upstream) -> Result<()> {
        let Self { remote, known, .. } = self;
        let listing =
            self.reaching_out().args(["ls-remote", "--heads", "--", remote.as_str()]).text()?;
        let tip = |line: &str| {
            let (commit, name) = line.split_once('\t')?;
            Some((local_branch(name)?, commit.parse::<CommitId>().ok()?))
        };
        let offered: BTreeMap<_, _> = listing.lines().filter_map(tip).collect();
        let was_renamed = known.head.as_ref().is_some_and(|head| !offered.contains_key(head));
        let new_head = was_renamed.then(|| self.default_branch()).transpose()?.flatten();
        let wanted = sources.iter().chain(branches).chain(&new_head);
        let has_moved =
            |it: &&Branch| offered.get(*it).is_some_and(|tip| known.branches.get(*it) != Some(tip));
        let moved = Vec::from_iter(wanted.filter(has_moved));

        let mut changes = String::new();
        for (old, tip) in known.branches.iter().filter(|(old, _)| !offered.contains_key(*old)) {
            // git cannot hold `a` beside `a/b`.
            let path = |branch: &Branch| Path::new(branch.as_str()).to_owned();
            let is_in_the_way = |new: &&Branch| {
                path(new).starts_with(path(old)) || path(old).starts_with(path(new))
            };
            if sources.contains(old) {
                changes +=
                    &format!("update {GONE_REFS}/{remote}/{} {tip}\n", hex::encode(old.as_str()));
            }
            if sources.contains(old) || moved.iter().any(is_in_the_way) {
                changes += &format!("delete {}\n", old.remote_ref(remote));
            }
        }
        if !moved.is_empty() || !changes.is_empty() {
            self.update(&moved, changes, new_head.as_ref().filter(|it| offered.contains_key(*it)))?;
        }
        Ok(())
    }

    fn update(&self, moved: &[&Branch], changes: String, new_head: Option<&Branch>) -> Result<()> {
        let remote = self.remote;
        // The remote's HEAD is updated first, so that a crash cannot leave a deleted branch as the
        // default.
        if let Some(head) = new_head {
            let name = format!("refs/remotes/{remote}/HEAD");
            self.git().args(["symbolic-ref", &name, &head.remote_ref(remote)]).stdout()?;
        }
        if !changes.is_empty() {
            self.git().args(["update-ref", "--no-deref", "--stdin"]).input(changes).stdout()?;
        }
        if moved.is_empty() {
            return Ok(());
        }
        let refspecs =
            moved.iter().map(|it| format!("+{}:{}", it.local_ref(), it.remote_ref(remote)));
        (self.reaching_out())
            .args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"])
            .args(["--no-recurse-submodules", "--no-auto-maintenance", "--refmap=", "--"])
            .arg(remote.as_str())
            .args(refspecs)
            .stdout()
            .map(drop)
    }

    fn default_branch(&self) -> Result<Option<Branch>> {
        let ask = ["ls-remote", "--symref", "--", self.remote.as_str(), "HEAD"];
        let listing = self.reaching_out().args(ask).text()?;
        Ok(listing
            .lines()
            .find_map(|it| local_branch(it.strip_prefix("ref: ")?.strip_suffix("\tHEAD")?)))
    }

    /// Waits for a ref that another git has locked.
    fn git(&self) -> Process {
        let locks = ["core.filesRefLockTimeout", "core.packedRefsTimeout", "reftable.lockTimeout"];
        write(self.primary)
            .args(locks.iter().flat_map(|lock| ["-c".into(), format!("{lock}=10000")]))
    }

    /// A git call that contacts the remote. It may ask for a passphrase only if a person is at a
    /// terminal.
    fn reaching_out(&self) -> Process {
        let git = self.git().timeout(PATIENCE);
        if stdin().is_terminal() {
            git.in_foreground()
        } else {
            git.env("GIT_TERMINAL_PROMPT", "0")
        }
    }
}
