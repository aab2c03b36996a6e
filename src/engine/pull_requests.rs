//! Asking the forge about pull requests, and keeping its answers in the ledger for every later plan.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::facts::pull_request::record::{Answer, PullRequest};
use reconcilers::facts::pull_request::view::{Readiness, State, View};
use reconcilers::facts::{Cause, Record};
use reconcilers::manifest::PullRequestRules;
use reconcilers::names::{Branch, CommitId};
use reconcilers::plan::change::PullRequestOf;

use crate::adapters::forge::{self, Forge, Listed, Repository};
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::{history, remote};
use crate::adapters::site::Site;
use crate::sys::interrupt::interrupted;
use crate::sys::process::Keepers;
use crate::sys::{crash_point, parallel};

/// GitHub limits how many requests may be under way at once.
const ASKED_AT_ONCE: usize = 4;

/// One project's pull requests.
pub struct PullRequests<'a> {
    pub site: &'a Site,
    pub primary: &'a Path,
    pub rules: &'a PullRequestRules,
}

/// When the forge is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Any,
    /// Its checks cannot have started yet, so its "ready" means nothing.
    AfterPush,
}

/// What asking about a workspace's pull request gave.
enum Found {
    /// The one at this address.
    One(String, Box<View>),
    /// None beside the one that is known to be over.
    NoOther,
    /// The recorded one is a stranger's, which release 0.2.0 could take for its own.
    Strangers,
}

impl PullRequests<'_> {
    /// Asks about each of `all`, and stores the answers. It calls `fetch` in between, so that the
    /// repository has every commit that they name.
    pub fn ask(
        &self,
        all: &[PullRequestOf],
        moment: Moment,
        fetch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let known = all.iter().map(|of| Ok((of, self.recorded(of)?)));
        let known = known.collect::<Result<Vec<_>>>()?;
        let answers = parallel::map_on(ASKED_AT_ONCE, &known, |(of, it)| self.find(of, it, moment));
        let fetched = fetch();
        for ((of, known), found) in known.iter().zip(answers) {
            if !interrupted() && (found.is_err() || fetched.is_ok()) {
                self.store(of, known, found)?;
            }
        }
        fetched
    }

    /// Closes it if it is open. It is marked as withdrawn only then, so that one which a person has
    /// closed is never taken for hiveform's to reopen.
    pub fn close(&self, of: &PullRequestOf, keepers: Option<&Keepers>) -> Result<String> {
        self.ask(std::slice::from_ref(of), Moment::AfterPush, || Ok(()))?;
        let known = self.recorded(of)?;
        let name = known.url.as_deref().unwrap_or("its pull request");
        let failure = || format!("cannot close {name}, so it may still be merged");
        if let Some((trouble, _)) = &known.trouble {
            anyhow::bail!("{}: {}", failure(), trouble.cause);
        }
        if known.is_open() {
            let forge = Forge::of(self.primary, &of.remote, keepers)?;
            self.update(of, |it| it.is_withdrawn = true)?;
            let closed = forge.page(name)?.close();
            if !matches!(closed, Ok(true)) {
                self.update(of, |it| it.is_withdrawn = false)?;
                closed.with_context(failure)?;
                self.ask(std::slice::from_ref(of), Moment::AfterPush, || Ok(()))?;
                return Ok(format!("somebody else has closed {name}"));
            }
            crash_point("pull-request:closed");
        }
        self.update(of, PullRequest::note_closed)?;
        Ok(if known.is_open() { format!("closed {name}") } else { format!("{name} is not open") })
    }

    pub fn recorded(&self, of: &PullRequestOf) -> Result<PullRequest> {
        Ok(self.site.state.record(&of.branch)?.and_then(|it| it.pull_request).unwrap_or_default())
    }

    pub fn update(&self, of: &PullRequestOf, change: impl FnOnce(&mut PullRequest)) -> Result<()> {
        let change = |record: &mut Record| change(record.pull_request.get_or_insert_default());
        self.site.state.update(&of.branch, &of.path, change).map(drop)
    }

    fn find(&self, of: &PullRequestOf, known: &PullRequest, moment: Moment) -> Result<Found> {
        let forge = Forge::of(self.primary, &of.remote, None)?;
        let view = |url: &str| {
            let page = forge.page(url)?;
            let (mut view, is_from_fork) = page.view(moment == Moment::Any)?;
            let is_elsewhere =
                forge.repository.as_ref().is_some_and(|it| !it.is_same_as(&page.repository));
            // A repository that was renamed has another name in its addresses.
            let is_unconfirmed =
                !known.is_disarmed && known.view.is_none() && known.url.as_deref() == Some(url);
            if is_from_fork || is_elsewhere && is_unconfirmed && known.push_of(&view.head).is_none()
            {
                return anyhow::Ok(Found::Strangers);
            }
            if moment == Moment::AfterPush && view.readiness == Readiness::Ready {
                view.readiness = Readiness::Unknown;
            }
            Ok(Found::One(url.to_owned(), Box::new(view)))
        };
        let is_merged = matches!(known.state(), Some(State::Merged(_)));
        let last = match known.url.as_deref().filter(|_| !is_merged).map(view).transpose()? {
            Some(Found::One(url, view)) if view.state == State::Closed => Found::One(url, view),
            Some(found) => return Ok(found),
            None => Found::NoOther,
        };
        // A crash may have hidden a later one, or a person may have opened one.
        let number = |url: &str| Repository::of_pull_request(url).map_or(0, |(_, number)| number);
        let listed = forge.list(known.branch().unwrap_or(&of.branch), &of.source)?;
        let later =
            listed.iter().filter(|it| number(&it.url) > known.url.as_deref().map_or(0, number));
        match later.max_by_key(|it| (it.state == "OPEN", number(&it.url))) {
            Some(later) if self.is_of_its_work(of, known, later)? => view(&later.url),
            _ => Ok(last),
        }
    }

    /// Another task, or a colleague, may have used the branch's name.
    fn is_of_its_work(
        &self,
        of: &PullRequestOf,
        known: &PullRequest,
        listed: &Listed,
    ) -> Result<bool> {
        let head = &listed.head_ref_oid;
        if known.push_of(head).is_some() {
            return Ok(true);
        }
        let source = self.remote_copy(of, &of.source)?;
        Ok(listed.state != "MERGED"
            && self.is_in_branch(of, head)?
            && !self.is_ancestor(head, source)?)
    }

    fn store(&self, of: &PullRequestOf, known: &PullRequest, found: Result<Found>) -> Result<()> {
        let now = Timestamp::now();
        let mut heard = known.clone();
        let mut landing = None;
        match found {
            Err(error) => heard.note_trouble(forge::trouble(&error), now),
            Ok(Found::NoOther) => heard.trouble = None,
            Ok(Found::Strangers) => heard.disown(),
            Ok(Found::One(url, view)) => {
                landing =
                    heard.hear(self.with_what_git_says(of, known, url, *view)?, self.rules, now);
            }
        }
        // The supervisor takes each write for an event.
        if heard == *known {
            return Ok(());
        }
        let enter = |record: &mut Record| {
            let present = record.pull_request.get_or_insert_default();
            if !present.is_as_it_was(known) {
                return;
            }
            // A refusal of the forge's holds only while the forge says the same.
            let was_refused =
                record.results.setback.as_ref().is_some_and(|it| it.cause == Cause::Forge);
            if was_refused && heard.view != present.view {
                record.results.lift_setback();
            }
            heard.note_mailed(std::mem::take(&mut present.mailed).into_iter());
            *present = heard;
            if let Some(landing) = landing {
                record.work.note_landing(landing);
            }
        };
        self.site.state.update(&of.branch, &of.path, enter).map(drop)
    }

    fn with_what_git_says(
        &self,
        of: &PullRequestOf,
        known: &PullRequest,
        url: String,
        view: View,
    ) -> Result<Answer> {
        let remote_tip = self.remote_copy(of, &view.branch)?;
        let is_unknown = known.push_of(&view.head).is_none();
        let mut only_catches_up = false;
        if let (Some(pushed), Some(source)) = (&known.pushed, self.remote_copy(of, &of.source)?)
            && is_unknown
            && !matches!(view.state, State::Merged(_))
        {
            let objects = self.site.objects(&source)?;
            let caught_up = remote::only_catches_up(
                &Sandbox::new(&objects),
                &source,
                pushed.commit(),
                &view.head,
            );
            // A commit that has not arrived here counts as somebody's work until it has.
            only_catches_up = caught_up.unwrap_or(false);
        }
        let is_in_branch = is_unknown && self.is_in_branch(of, &view.head)?;
        Ok(Answer { url, view, remote_tip, only_catches_up, is_in_branch })
    }

    fn remote_copy(&self, of: &PullRequestOf, branch: &Branch) -> Result<Option<CommitId>> {
        self.site.project.refs()?.commit(&branch.remote_ref(&of.remote))
    }

    fn is_in_branch(&self, of: &PullRequestOf, commit: &CommitId) -> Result<bool> {
        self.is_ancestor(commit, self.site.project.refs()?.commit(&of.branch.local_ref())?)
    }

    fn is_ancestor(&self, older: &CommitId, newer: Option<CommitId>) -> Result<bool> {
        newer
            .map_or(Ok(false), |it| history::is_ancestor(&self.site.project.common_dir, older, &it))
    }
}
