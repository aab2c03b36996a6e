//! The repository's own hooks, run where git would run them for a person who lands by hand.

use std::ffi::OsStr;
use std::fs;

use anyhow::Result;
use reconcilers::manifest::{LandMethod, LandWith};
use reconcilers::names::{Branch, CommitId};

use super::Tools;
use super::entry::Entry;
use super::worktree::{self, Worktree};
use crate::adapters::commands::Ran;
use crate::adapters::git::landing::{self, OwnCommit, Tip};
use crate::engine::apply::resources::workspace::commands;
use crate::sys::files::create_private_folder;
use crate::sys::process::Process;

/// What `prepare-commit-msg` is told of a message.
#[derive(Clone, Copy)]
pub enum MessageSource {
    Commit,
    Merge,
}

/// Takes `draft` through `prepare-commit-msg`, `finish` and `commit-msg`. They run in the
/// workspace's worktree, which has its branch and its tools. The inner error is a hook's refusal.
pub fn on_message(
    tools: &Tools,
    entry: &Entry,
    draft: &str,
    source: MessageSource,
    author: Option<&OwnCommit>,
    finish: impl Fn(&str) -> String,
) -> Result<Result<String, Ran>> {
    let source = match source {
        MessageSource::Commit => "message",
        MessageSource::Merge => "merge",
    };
    let folder = worktree::logs_folder(entry.job);
    let file = folder.join("COMMIT_EDITMSG");
    let mut message = draft.to_owned();
    for (name, source) in [("prepare-commit-msg", Some(source)), ("commit-msg", None)] {
        if tools.hooks.has(name) {
            create_private_folder(&folder)?;
            fs::write(&file, format!("{}\n", message.trim_end()))?;
            let arguments =
                Vec::from_iter([file.as_os_str()].into_iter().chain(source.map(OsStr::new)));
            let hooks = tools.hooks.processes(name, &entry.land.path, &arguments, "")?;
            let hooks = hooks
                .into_iter()
                .map(|it| author.into_iter().fold(it, |it, author| author.as_author(it)));
            if let Some(refusal) = run(entry, name, hooks)? {
                return Ok(Err(refusal));
            }
            message = String::from_utf8_lossy(&fs::read(&file)?).into_owned();
        }
        message = finish(&message);
    }
    Ok(Ok(message))
}

/// Runs the hook that guards the move of `branch` from `from` to `to`, in a checkout of `to`. That
/// is `pre-push`, or `pre-merge-commit` for a local merge. Returns its refusal.
pub fn before_moving(
    tools: &Tools,
    entry: &Entry,
    branch: &Branch,
    from: Option<&CommitId>,
    to: &Tip,
) -> Result<Option<Ran>> {
    let land = &entry.land;
    let name = match (&land.remote, &land.command) {
        (Some(_), _) => "pre-push",
        (None, LandWith::Method(LandMethod::Merge)) => "pre-merge-commit",
        (None, _) => return Ok(None),
    };
    if !tools.hooks.has(name) {
        return Ok(None);
    }
    let mut arguments = Vec::new();
    let mut input = String::new();
    if let Some(remote) = &land.remote {
        arguments = vec![remote.to_string(), landing::push_url(tools.primary, remote)?];
        let from = from.map_or("0".repeat(to.commit.as_str().len()), CommitId::to_string);
        input = format!("HEAD {} {} {from}\n", to.commit, branch.local_ref());
    }
    let arguments = Vec::from_iter(arguments.iter().map(OsStr::new));
    let worktree = Worktree::claim(entry.job, 0, &to.commit)?;
    let ran = worktree.with(tools.sandbox.objects, land, to, None, false, |_| {
        run(
            entry,
            name,
            tools.hooks.processes(name, &worktree.path, &arguments, &input)?.into_iter(),
        )
    })?;
    Ok(ran.outcome.unwrap_or_else(|failure| Some(failure.ran)))
}

/// The first of `hooks` that refuses.
fn run(entry: &Entry, name: &str, hooks: impl Iterator<Item = Process>) -> Result<Option<Ran>> {
    let log = entry.job.site.state.log_file(&entry.land.branch, name);
    for hook in hooks {
        let hook = hook.envs(commands::variables(entry.job)?).leaving_nothing();
        let ran = commands::attempt(entry.job, name, log.clone(), hook, entry.land.timeout)?;
        if let Some(how) = &ran.failure {
            return Ok(Some(Ran {
                failure: Some(format!("the `{name}` hook refuses it ({how})")),
                ..ran
            }));
        }
    }
    Ok(None)
}
