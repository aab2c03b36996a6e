//! Looking at the workspaces for a person. Nothing here writes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::Branch;
use reconcilers::status::table::{self, Status};
use reconcilers::text::quoted;

use super::observe;
use crate::adapters::commands::anonymous_process;
use crate::adapters::site::Site;
use crate::adapters::{git, manifest, tmux};
use crate::sys::error::refuse;
use crate::sys::files::{list, modified};
use crate::sys::process::Process;
use crate::sys::screen;

/// Goes by the manifest, and without one by the recorded policy.
fn open(site: &Site, chosen: Option<&Path>) -> Result<(Desired, Facts)> {
    let facts = observe::cheap_facts(site)?;
    let recorded =
        || facts.policy.clone().ok().flatten().unwrap_or_else(|| site.fallback_policy()).into();
    Ok((
        manifest::desired_if_any(chosen, &facts.repository.primary)?.unwrap_or_else(recorded),
        facts,
    ))
}

pub fn status(site: &Site, manifest: Option<&Path>, all: bool) -> Result<Status> {
    let (desired, mut facts) = open(site, manifest)?;
    Ok(observe::settle(site, &desired, &mut facts, |facts| table::status(&desired, facts, all)))
}

/// The `git diff` of a workspace's commits that are still to land, or of all once they have.
pub fn diff(site: &Site, manifest: Option<&Path>, branch: &Branch) -> Result<Process> {
    let (desired, mut facts) = open(site, manifest)?;
    let work = observe::settle(site, &desired, &mut facts, |facts| {
        table::work_of(&desired, facts, branch)
    });
    let (source, work) = work.ok_or_else(|| {
        refuse(
            format!("`{branch}` or its source has no commit"),
            format!("hiveform explain {}", quoted(branch)),
        )
    })?;
    let start = git::merge::start(&site.project.common_dir, &source, &work)?;
    Ok(anonymous_process("git", &facts.repository.primary).args([
        "diff",
        start.as_str(),
        work.tip.as_str(),
    ]))
}

/// The end of each of its logs by name, the newest last.
pub fn logs(site: &Site, branch: &Branch, lines: usize) -> Result<Vec<(PathBuf, Vec<String>)>> {
    let mut files = list(&site.state.workspace_folder(branch))?;
    files.retain(|file| file.extension().is_some_and(|it| it == "log"));
    files.sort_by_key(|file| modified(file).ok().flatten());
    Ok(files
        .into_iter()
        .map(|file| (file.clone(), screen::last_lines(&file, lines)))
        .filter(|it| !it.1.is_empty())
        .collect())
}

/// The command that opens its agent's terminal.
pub fn attach(site: &Site, branch: &Branch) -> Result<Process> {
    tmux::attach(&site.state.workspace_folder(branch))?.ok_or_else(|| {
        let hint = format!("`hiveform logs {}` shows its output; with `launch = \"tmux\"`, each running agent has a terminal", quoted(branch));
        refuse(format!("`{branch}` has no terminal of hiveform's"), hint)
    })
}
