//! Landing by a pull request. One run of the queue publishes the checked work, and a later one
//! checks it again and has the forge merge it. Each step is harmless to repeat.

use std::slice;

use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use reconcilers::facts::Cause;
use reconcilers::facts::pull_request::record::{PullRequest, Push, Written};
use reconcilers::facts::pull_request::view::State;
use reconcilers::names::{Branch, CommitId, sha256_hex};
use reconcilers::plan::change::{PullRequestOf, PullStep};
use reconcilers::resources::queue::refusal::names_a_file;
use reconcilers::resources::queue::run::Pushed;
use reconcilers::text::{clipped, inert};

use super::entry::Entry;
use super::feedback::{self, SendBack};
use super::hooks::{self, MessageSource};
use super::{MergeResult, Queue, Tools, push, source_tip};
use crate::adapters::forge::{self, Description, Forge, Method};
use crate::adapters::git::landing::{self, Tip};
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::{history, remote};
use crate::adapters::state::{Outcome, Status};
use crate::engine::apply::perform;
use crate::engine::pull_requests::{Moment, PullRequests};
use crate::sys::crash_point;
use crate::sys::redact::redact;

/// GitHub's limits, in characters and in bytes.
const LONGEST_TITLE: usize = 256;
const LONGEST_MESSAGE: usize = 60_000;

/// Work that has passed its checks, on its way to the forge.
struct Handover<'a> {
    tools: &'a Tools<'a>,
    entry: &'a Entry<'a>,
    of: &'a PullRequestOf,
    pull_requests: PullRequests<'a>,
    forge: &'a Forge<'a>,
    methods: Vec<Method>,
    /// The pull request, as the forge has just shown it.
    known: PullRequest,
    base: &'a Tip,
    /// The change as one commit on `base`, which is what the checks ran on.
    squash: &'a Tip,
    /// A forge merges with no setting or merge driver of the repository's.
    as_the_forge: Sandbox<'a>,
}

impl Queue<'_> {
    /// The forge is asked once more, since people may have spoken while the checks ran.
    pub(super) fn hand_to_forge(
        &mut self,
        place: usize,
        base: &MergeResult,
        result: &MergeResult,
    ) -> Result<Pushed> {
        let Entry { job, land, .. } = &self.entries[place];
        let job = *job;
        let of = &PullRequestOf {
            branch: land.branch.clone(),
            path: land.path.clone(),
            source: land.source.clone(),
            remote: land.remote.clone().context("a pull request needs a remote")?,
        };
        let forge = &Forge::of(self.tools.primary, &of.remote, Some(&job.keepers))?;
        let methods = forge.methods();
        let pull_requests = job.executor.pull_requests();
        pull_requests.ask(slice::from_ref(of), Moment::Any, || job.executor.fetch())?;
        if source_tip(&self.entries[place])? != base.tip.commit {
            return Ok(Pushed::Overtaken);
        }
        self.plan_again(&[place])?;
        if self.outcomes[place].is_some() {
            return Ok(Pushed::Done);
        }
        if !self.are_current(&[(place, result.clone())]) {
            return Ok(Pushed::Overtaken);
        }
        let handover = Handover {
            tools: &self.tools,
            entry: &self.entries[place],
            of,
            known: pull_requests.recorded(of)?,
            pull_requests,
            forge,
            methods,
            base: &base.tip,
            squash: &result.tip,
            as_the_forge: Sandbox::new(self.tools.sandbox.objects),
        };
        let files = self.change_of(result).map(|it| it.files.clone()).unwrap_or_default();
        let outcome = handover.run(|said| names_a_file(said, &files));
        drop(handover);
        let outcome = outcome.unwrap_or_else(|error| perform::failed(&error));
        self.end(vec![(place, outcome)]).map(|()| Pushed::Done)
    }
}

impl Handover<'_> {
    fn run(&self, is_about_the_work: impl Fn(&str) -> bool) -> Result<Outcome> {
        match &self.entry.land.pull_step {
            Some(PullStep::Merge(commit)) if self.merges_as_checked(commit)? => self.merge(commit),
            _ => self.publish(is_about_the_work),
        }
    }

    fn merge(&self, commit: &CommitId) -> Result<Outcome> {
        let land = &self.entry.land;
        let page = self.forge.page(self.known.url.as_deref().unwrap_or_default())?;
        let message = self.message()?;
        let (subject, body) = message.split_once('\n').unwrap_or((&message, ""));
        let title = self.known.view.as_ref().map(|it| &*it.title);
        let subject = title.filter(|it| self.is_persons_title(it)).unwrap_or(subject);
        // The end has the trailers.
        let body =
            body[body.ceil_char_boundary(body.len().saturating_sub(LONGEST_MESSAGE))..].trim();
        // A rebase would drop what the agent did in a merge commit.
        let is_linear = land.candidate.ahead == land.candidate.commits.len();
        let mut methods = self.methods.clone();
        methods.retain(|it| *it != Method::Rebase || is_linear || self.can_only_rebase());
        self.note_passed()?;
        self.entry.job.step("merging");
        let subject = format!("{subject} (#{})", page.number);
        if let Err(error) = page.merge(commit, &methods, &subject, body) {
            return self.refused(&format!("cannot merge {}", page.url), &error);
        }
        crash_point("pull-request:merged");
        let asked = self.ask(Moment::AfterPush);
        self.update(|it| it.note_enqueued(Timestamp::now()))?;
        asked?;
        Ok(Status::Done.because(match self.pull_requests.recorded(self.of)?.state() {
            Some(State::Merged(commit)) => format!("{} was merged as {}", page.url, commit.short()),
            _ => format!("{} is in GitHub's merge queue", page.url),
        }))
    }

    fn publish(&self, is_about_the_work: impl Fn(&str) -> bool) -> Result<Outcome> {
        let Entry { job, land, .. } = self.entry;
        let remote = &self.of.remote;
        let branch = self.known.branch().unwrap_or(&land.branch);
        let there = remote::tip(self.tools.primary, remote, branch)?;
        if let Some(there) = &there
            && !self.may_replace(there)?
        {
            return self.turn_back(Cause::Forge, format!(
                "somebody else has pushed to {remote}/{branch}; pull that in its worktree, or delete that branch"
            ), None);
        }
        let tip = self.tip_to_push(there.as_ref())?;
        let must_push = there.as_ref() != Some(&tip.commit);
        if must_push && let Some(outcome) = self.refusal_of_hook(branch, there.as_ref(), &tip)? {
            return Ok(outcome);
        }
        let push = Push {
            head: land.head.clone(),
            in_place_of_head: Some(tip.commit.clone()).filter(|it| *it != land.head),
            done_at: land.answers,
            at: Some(Timestamp::now()),
            has_workflows: remote::has_workflows(self.tools.primary, &self.base.commit)?,
        };
        self.update(|it| {
            // A crash may have hidden that the last one went through.
            if let Some(last) =
                it.pushing.replace(push.clone()).filter(|it| Some(it.commit()) == there.as_ref())
            {
                it.note_push(last);
            }
        })?;
        self.note_passed()?;
        // GitHub reopens none whose branch was rewritten while it was closed, so this comes first.
        let open = match self.reopened() {
            Ok(open) => open,
            Err(error) => return self.refused("cannot reopen its pull request", &error),
        };
        job.step("pushing");
        let primary = self.tools.primary;
        let from = there.as_ref();
        if must_push
            && let Err(said) =
                landing::push(primary, (remote, branch), from, &tip.commit, &job.keepers)?
        {
            let (first, rest) = said.split_once('\n').unwrap_or((&said, ""));
            if !is_about_the_work(&said) {
                anyhow::bail!("cannot push {branch} to {remote}: {said}");
            }
            let advice = format!("\n{rest}\nMend that, and commit.");
            return self.turn_back(
                Cause::Refusal,
                format!("{remote} does not take it: {first}"),
                Some(advice),
            );
        }
        crash_point("pull-request:pushed");
        self.update(|it| it.note_push(push))?;
        let description = self.description()?;
        let (url, note) = match open {
            Some(url) => {
                let failure = self.rewrite(url, description).err();
                (url.to_owned(), failure.map(|it| format!("; its text is not up to date: {it:#}")))
            }
            None => match self.create(branch, &description) {
                Ok(url) => (url, None),
                Err(error) => return self.refused("cannot open its pull request", &error),
            },
        };
        self.update(PullRequest::note_published)?;
        // This only lets `status` say at once what it waits for.
        let _ = self.ask(Moment::AfterPush);
        Ok(Status::Done.because(format!(
            "{url} is open at {}{}",
            tip.commit.short(),
            note.unwrap_or_default()
        )))
    }

    /// Whether the remote's branch may be moved off `there` without the loss of anybody's work.
    fn may_replace(&self, there: &CommitId) -> Result<bool> {
        let land = &self.entry.land;
        let merged = self.known.view.as_ref().filter(|it| matches!(it.state, State::Merged(_)));
        Ok(self.known.push_of(there).is_some()
            || merged.is_some_and(|it| it.head == *there)
            || land.since.as_ref() == Some(there)
            || self.is_ancestor(there, &land.head)?)
    }

    /// A commit that the forge would merge as exactly the change. That is the agent's own wherever
    /// it can be, and else the squash.
    fn tip_to_push(&self, there: Option<&CommitId>) -> Result<Tip> {
        let head = &self.entry.land.head;
        let objects = self.tools.sandbox.objects;
        let last =
            there.and_then(|it| self.known.push_of(it)).filter(|_| self.known.branch().is_some());
        if let Some(last) = last.filter(|it| it.head == *head)
            && self.merges_as_checked(last.commit())?
        {
            return Tip::read(objects, last.commit());
        }
        if !self.can_show_its_commits()? {
            return Ok(self.squash.clone());
        }
        let kept = last.map(|it| self.with_persons_update(it)).transpose()?.flatten();
        for tip in kept.into_iter().chain([Tip::read(objects, head)?]) {
            if self.merges_as_checked(&tip.commit)? {
                return Ok(tip);
            }
        }
        Ok(self.squash.clone())
    }

    /// Whether the branch's history is fit for the forge, now and on a later base. It is not if it
    /// has another workspace's commits, or ones that a squash has landed and would land again.
    fn can_show_its_commits(&self) -> Result<bool> {
        let land = &self.entry.land;
        let question = &land.candidate.question;
        for borrowed in &land.candidate.borrowed_tips {
            if !self.is_ancestor(borrowed, &self.base.commit)? {
                return Ok(false);
            }
        }
        for (landed, holder) in &question.landed {
            if self.is_ancestor(landed, &land.head)? && !self.is_ancestor(holder, &land.head)? {
                return Ok(false);
            }
        }
        // A rebase takes no message, so only a commit of hiveform's can bring the trailers.
        Ok(question.superseded.is_none() && !self.can_only_rebase())
    }

    /// The agent's new commits, merged with the "Update branch" that a person pressed meanwhile.
    fn with_persons_update(&self, last: &Push) -> Result<Option<Tip>> {
        let land = &self.entry.land;
        let parents = [&land.head, last.commit()];
        let have_parted = self.is_ancestor(&last.head, parents[0])?
            && self.is_ancestor(&last.head, parents[1])?
            && !self.is_ancestor(parents[1], parents[0])?;
        if !have_parted {
            return Ok(None);
        }
        let Some(tree) = remote::plain_merge(self.tools.sandbox, parents[0], parents[1])? else {
            return Ok(None);
        };
        let draft = format!("Merge the update of {} from its pull request", land.branch);
        let message = self.entry.message(self.tools, &draft, MessageSource::Merge, None, false)?;
        message.ok().map(|it| self.tools.commit(tree, &parents, &it, None)).transpose()
    }

    fn merges_as_checked(&self, commit: &CommitId) -> Result<bool> {
        Ok(remote::plain_merge(&self.as_the_forge, &self.base.commit, commit)?
            == Some(self.squash.tree))
    }

    /// `pre-push` is about the work only if it passes the base.
    fn refusal_of_hook(
        &self,
        branch: &Branch,
        from: Option<&CommitId>,
        to: &Tip,
    ) -> Result<Option<Outcome>> {
        let run = |to| hooks::before_moving(self.tools, self.entry, branch, from, to);
        let Some(ran) = run(to)? else { return Ok(None) };
        let failure = ran.failure.clone().unwrap_or_default();
        let said = ran.last_lines();
        if run(self.base)?.is_some() {
            anyhow::bail!("cannot push {branch}: {failure}{said}");
        }
        self.turn_back(Cause::Refusal, failure, Some(format!("{said}\nMend that, and commit.")))
            .map(Some)
    }

    /// The address of the open pull request, after reopening one that hiveform has closed. None if
    /// there is none, or if the forge refuses because its branch has moved or gone.
    fn reopened(&self) -> Result<Option<&str>> {
        let Some(url) = self.known.url.as_deref() else { return Ok(None) };
        if self.known.state() != Some(&State::Closed) || self.known.is_of_earlier_task {
            return Ok(self.known.is_open().then_some(url));
        }
        match self.forge.page(url)?.reopen() {
            Ok(()) => self.update(PullRequest::note_reopened).map(|()| Some(url)),
            Err(error) if forge::is_outage(&error) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn create(&self, branch: &Branch, description: &Description) -> Result<String> {
        // A person's no to the one that could not be reopened must not get lost.
        let closed = self
            .known
            .view
            .as_ref()
            .filter(|it| it.state == State::Closed && !self.known.is_of_earlier_task);
        let is_draft = self.pull_requests.rules.draft || closed.is_some_and(|it| it.is_held());
        self.update(|it| it.written = Some(written(description)))?;
        let url = self.forge.create(branch, &self.of.source, description, is_draft)?;
        crash_point("pull-request:opened");
        self.update(|it| it.note_opened(url.clone()))?;
        Ok(url)
    }

    /// Brings its title and its body up to date, but for what a person has edited.
    fn rewrite(&self, url: &str, mut wanted: Description) -> Result<()> {
        let page = self.forge.page(url)?;
        let present = page.description()?;
        let own = written(&wanted);
        if self.is_persons_title(&present.title) {
            wanted.title = present.title.clone();
        }
        let last = self.known.written.as_ref().map(|it| &it.body_digest);
        if !present.body.is_empty() && last != Some(&written(&present).body_digest) {
            wanted.body = self
                .entry
                .land
                .with_trailers(&present.body.replace("\r\n", "\n"))
                .trim_end()
                .into();
        }
        if wanted != present {
            page.describe(&wanted)?;
        }
        self.update(|it| it.written = Some(own))
    }

    fn is_persons_title(&self, title: &str) -> bool {
        !title.is_empty() && self.known.written.as_ref().is_none_or(|it| it.title != title)
    }

    fn description(&self) -> Result<Description> {
        let message = self.message()?;
        Ok(Description {
            title: inert(clipped(message.lines().next().unwrap_or_default(), LONGEST_TITLE)),
            body: self.entry.land.pull_request_body(&message, redact).trim_end().into(),
        })
    }

    /// The squash's message, as the repository's hooks have left it.
    fn message(&self) -> Result<String> {
        let commit = &self.squash.commit;
        let mut read = landing::read_commits(self.tools.primary, [commit].into_iter())?;
        Ok(redact(&read.remove(commit).context("its squash was not read")?.authored.message))
    }

    /// An outage is a wait. A refusal stands until the forge says something new, and is for a person.
    fn refused(&self, what: &str, error: &Error) -> Result<Outcome> {
        let trouble = forge::trouble(error);
        let cause = format!("{what}: {}", clipped(&trouble.cause, 500));
        if trouble.is_outage {
            self.update(|it| it.note_trouble(trouble, Timestamp::now()))?;
            return Ok(Status::Skipped.because(cause));
        }
        let before = self.pull_requests.recorded(self.of)?.view;
        self.ask(Moment::Any)?;
        if self.pull_requests.recorded(self.of)?.view != before {
            return Ok(Status::Skipped.because(cause));
        }
        self.turn_back(Cause::Forge, cause, None)
    }

    fn turn_back(&self, cause: Cause, message: String, advice: Option<String>) -> Result<Outcome> {
        let told = format!("{message}{}", advice.as_deref().unwrap_or_default());
        feedback::record(self.entry, SendBack { cause, message, log: None, advice })?;
        Ok(Status::Failed.because(told))
    }

    fn note_passed(&self) -> Result<()> {
        let Entry { job, land, .. } = self.entry;
        job.site.state.update(&land.branch, &land.path, |record| {
            record.work.claim(&land.head);
            push::note_passed(record, land);
        })?;
        Ok(())
    }

    fn ask(&self, moment: Moment) -> Result<()> {
        self.pull_requests.ask(slice::from_ref(self.of), moment, || self.entry.job.executor.fetch())
    }

    fn update(&self, change: impl FnOnce(&mut PullRequest)) -> Result<()> {
        self.pull_requests.update(self.of, change)
    }

    fn can_only_rebase(&self) -> bool {
        self.methods == [Method::Rebase]
    }

    fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        history::is_ancestor(&self.tools.sandbox.objects.common_dir, older, newer)
    }
}

fn written(description: &Description) -> Written {
    Written { title: description.title.clone(), body_digest: sha256_hex(&description.body) }
}
