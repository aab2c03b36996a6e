//! Landing by a pull request, whose forge does the merging.

use anyhow::{Context, Result};
use reconcilers::facts::{Cause, ForgeState, Proposal};
use reconcilers::plan::change::{Land, PullStep};
use reconcilers::resources::queue::run::Landings;

use super::entry::Entry;
use super::feedback::SendBack;
use super::{Queue, feedback, push};
use crate::adapters::forge::Forge;
use crate::adapters::git::landing;
use crate::adapters::state::Status;
use crate::sys::crash_point;
use crate::sys::error::refuse;

/// Each step is harmless to repeat.
pub fn open(work: &Entry) -> Result<String> {
    let job = work.job;
    let (land @ Land { branch, path, head, source, .. }, primary) =
        (&work.land, job.executor.primary);
    let remote = land.remote.as_ref().context("a pull request needs a remote")?;
    let earlier = job.site.state.record(branch)?.and_then(|record| record.proposal);
    // A rebased branch may replace what hiveform pushed, and never what somebody else has.
    let pushed = job.site.project.refs()?.commit(&branch.remote_ref(remote))?;
    let own = earlier
        .as_ref()
        .map(|it| &it.head)
        .or(land.since.as_ref())
        .filter(|it| Some(*it) == pushed.as_ref());
    if let Some(withdrawn) = earlier.as_ref().filter(|it| it.is_withdrawn) {
        // GitHub reopens none whose branch was rewritten meanwhile. If it refuses, a new one is opened.
        let _ = Forge { primary }.reopen(&withdrawn.url, &job.keepers);
    }
    let push = |from| landing::push(primary, (remote, branch), from, head, &job.keepers);
    if let Err(said) = push(None)?
        && (own.is_none() || push(own)?.is_err())
    {
        let hint = "if somebody else has pushed to the branch, pull in its worktree and run `hiveform done` there";
        return Err(refuse(format!("cannot push {branch} to {remote}: {said}"), hint));
    }
    crash_point("pull-request:pushed");
    let authored = work.authored();
    let url = Forge { primary }.open(
        branch,
        source,
        (&land.subject(&authored), &land.body(&authored)),
        &job.keepers,
    )?;
    crash_point("pull-request:opened");
    job.site.state.update(branch, path, |record| {
        let mailed = earlier.filter(|it| it.url == url).map(|it| it.mailed).unwrap_or_default();
        record.proposal = Some(Proposal {
            url: url.clone(),
            head: head.clone(),
            answers: land.answers,
            mailed,
            is_withdrawn: false,
        });
        record.work.claim(head);
        push::note_passed(record, land);
    })?;
    // If the forge will not queue the merge now, it is asked again once the pull request is
    // mergeable.
    merge(work, &url)
        .or_else(|error| Ok(format!("{url} is open; its merge is not queued yet: {error:#}")))
}

fn merge(work: &Entry, url: &str) -> Result<String> {
    let job = work.job;
    let (land, forge) = (&work.land, Forge { primary: job.executor.primary });
    forge.merge(
        url,
        &land.head,
        land.with_trailers(&land.squash_message(&work.authored()))
            .split_once("\n\n")
            .unwrap_or_default()
            .1,
        &job.keepers,
    )?;
    job.executor.fetch()?;
    Ok(match forge.view(url)?.state {
        ForgeState::Merged(commit) => format!("{url} was merged as {}", commit.short()),
        _ => format!("{url} is open, and is merged once the forge's rules are met"),
    })
}

impl Queue<'_> {
    /// Acts on what the forge has said of a pull request that is open already.
    pub(super) fn follow_pull_request(&mut self) -> Result<()> {
        if self.still_wanted(&[0])?.is_empty() {
            return Ok(());
        }
        let entry @ Entry { job, land, .. } = &self.entries[0];
        let proposal = job.site.state.record(&land.branch)?.and_then(|record| record.proposal);
        let Proposal { url, mailed, .. } =
            proposal.context("the ledger has lost its pull request")?;
        let PullStep::Report(news) = &land.pull_step else {
            let note = merge(entry, &url)?;
            return self.end(vec![(0, Status::Done.because(note))]);
        };
        let id = &job.registered(&land.ids, &land.path)?[0];
        for news in news.iter().filter(|news| !mailed.contains(&news.key)) {
            let update =
                format!("`git merge {}` brings in the source", feedback::source_name(land));
            let body = format!(
                "hiveform: news of {url}: {}\nIf that calls for a change, commit it ({update}) and run `hiveform done` again.",
                news.text
            );
            job.notify(id, &news.key, &body)?;
        }
        if let Some(obstacle) = news.iter().find(|news| news.is_in_the_way) {
            let message = format!("{url}: {}", obstacle.text.lines().next().unwrap_or_default());
            feedback::record(
                entry,
                SendBack { cause: Cause::Forge, message, log: None, advice: None },
            )?;
        }
        job.site.state.update(&land.branch, &land.path, |record| {
            record
                .proposal
                .iter_mut()
                .for_each(|it| it.mailed.extend(news.iter().map(|news| news.key.clone())));
        })?;
        self.end(vec![(0, Status::Done.because(format!("mailed the news of {url}")))])
    }
}
