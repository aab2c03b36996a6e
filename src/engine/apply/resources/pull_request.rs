//! Closing a pull request, and keeping an open one.

use anyhow::{Context, Result};
use reconcilers::facts::pull_request::record::PullRequest;
use reconcilers::facts::pull_request::view::AutoMerge;
use reconcilers::plan::change::{ClosePullRequest, UpdatePullRequest};

use crate::adapters::forge::{self, Forge};
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn close(job: &Job, change: &ClosePullRequest) -> Result<String> {
    job.executor.pull_requests().close(&change.of, Some(&job.keepers))
}

pub fn update(job: &Job, change: &UpdatePullRequest) -> Result<String> {
    let UpdatePullRequest { of, url, news, .. } = change;
    let pull_requests = job.executor.pull_requests();
    let forge = Forge::of(job.executor.primary, &of.remote, Some(&job.keepers))?;
    let page = forge.page(url)?;
    if change.disarm {
        let view = pull_requests.recorded(of)?.view;
        let is_armed = view.is_some_and(|it| it.auto_merge != AutoMerge::Unknown);
        match page.disable_auto_merge() {
            // GitHub refuses this for a pull request that is not armed.
            Err(error) if !is_armed && !forge::is_outage(&error) => {}
            disabled => {
                disabled.with_context(|| format!("cannot turn off the auto-merge of {url}"))?
            }
        }
        pull_requests.update(of, PullRequest::note_disarmed)?;
    }
    if change.dequeue {
        match page.dequeue() {
            Ok(()) => pull_requests.update(of, PullRequest::note_dequeued)?,
            // Closing takes it out of the queue too, and its next landing reopens it.
            Err(_) => _ = pull_requests.close(of, Some(&job.keepers))?,
        }
    }
    if !news.is_empty() {
        let id = &job.registered(&change.ids, &of.path)?[0];
        let merge = format!("`git merge {}/{}` brings in the source", of.remote, of.source);
        for news in news {
            let body = format!(
                "hiveform: news of {url}: {}\nIf that calls for a change, commit it ({merge}) and run \
                 `hiveform done` again.\n\
                 If you cannot settle this, ask a person: hiveform send --to-primary --question --message TEXT",
                news.text
            );
            job.notify(id, &news.key, &body)?;
        }
        crash_point("pull-request:mailed");
        pull_requests.update(of, |it| it.note_mailed(news.iter().map(|news| news.key.clone())))?;
    }
    Ok(String::new())
}
