//! The merge proof: whether a branch's work is in its source, from the repository alone.
//!
//! A commit *holds* some work if merging the work into it would change nothing. The proof is such
//! a commit, or one that is just the merge of the work into its parent. Ids decide that where they
//! can, and `git merge-tree` decides the rest.
//!
//! | Module | Answers |
//! |---|---|
//! | `known` | Was this very question answered before? |
//! | `reflog`, `ownership` | Which commits are the branch's own? |
//! | `claim` | What must be found in the source? |
//! | `history` | Which commits changed those files? |
//! | `text`, `search` | Which of those commits hold the work? |
//! | `withdrawal`, `prove` | Was any of it withdrawn or reverted since? |

mod claim;
mod history;
mod known;
mod ownership;
mod prove;
mod reflog;
mod search;
#[cfg(test)]
mod tests;
mod text;
mod withdrawal;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use reconcilers::facts::{Fact, HistoryQuestion, MergeQuestion, Unknown, Verdict};
use reconcilers::names::CommitId;

pub use known::{KnownVerdicts, RecordedVerdicts};
use ownership::OwnWork;
use reflog::Reflogs;

use super::graph::Graph;
use super::objects::{Objects, object_id};
use super::sandbox::Sandbox;
use crate::sys::error::fact;
use crate::sys::files::exists;
use crate::sys::interrupt::interrupted;
use crate::sys::process::TimedOut;

/// One verdict per question, in their order.
pub fn judge(
    common_dir: &Path,
    questions: &[MergeQuestion],
    known: &KnownVerdicts,
) -> Vec<Fact<Verdict>> {
    fact(judge_by_source(common_dir, questions, known))
        .unwrap_or_else(|unknown| vec![Err(unknown); questions.len()])
}

/// The commit of the source that undid all of the work that the branch had at `landed`.
pub fn reverted_by(
    common_dir: &Path,
    asked: &HistoryQuestion,
    landed: &CommitId,
) -> Result<Option<CommitId>> {
    let question = MergeQuestion {
        // The branch's reflog has moved on, so this asks under a name that cannot have one.
        branch: format!("{}/landed", asked.branch).parse()?,
        tip: landed.clone(),
        worktree: None,
        remote: asked.remote.clone(),
        remote_tip: None,
        source_branch: asked.source_branches[0].clone(),
        source: asked.source.clone(),
        local_source: None,
        fork: asked.fork.clone(),
        own_work: Some(landed.clone()),
        done_at: None,
        has_workspace: true,
    };
    match judge(common_dir, &[question], &KnownVerdicts::default()).remove(0) {
        Ok(Verdict::Reverted { by, .. }) => Ok(Some(by)),
        Ok(_) => Ok(None),
        Err(Unknown(cause)) => bail!("cannot tell whether its earlier landing stands: {cause}"),
    }
}

/// What all of the questions share.
struct Repo<'a> {
    objects: &'a Objects,
    reflogs: Reflogs<'a>,
    sandbox: Sandbox<'a>,
}

/// History is read once for all of the branches that have the same source.
fn judge_by_source(
    common_dir: &Path,
    questions: &[MergeQuestion],
    known: &KnownVerdicts,
) -> Result<Vec<Fact<Verdict>>> {
    let reflogs = Reflogs::load(common_dir, questions)?;
    let (mut verdicts, mut by_source) = (BTreeMap::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
    for (place, question) in questions.iter().enumerate() {
        if let Some(verdict) = known.get(&reflogs, question) {
            verdicts.insert(place, Ok(verdict));
            continue;
        }
        let copies = (&question.source, question.local_source.as_ref());
        let (places, group) = by_source.entry(copies).or_default();
        places.push(place);
        group.push(question);
    }
    if let Some((source, _)) = by_source.keys().next() {
        let objects = &Objects::open(common_dir, source)?;
        let repo = Repo { objects, reflogs, sandbox: Sandbox::new(objects) };
        // Deepening a shallow clone changes its history, but none of its commit ids.
        let is_lasting = !exists(&common_dir.join("shallow"))?;
        for ((source, local), (places, group)) in by_source {
            let found = isolate_failures(&repo, source, local, &group);
            for (place, verdict) in places.into_iter().zip(found) {
                if is_lasting && let Ok(verdict) = &verdict {
                    known.add(&repo.reflogs, &questions[place], verdict.clone());
                }
                verdicts.insert(place, verdict);
            }
        }
    }
    Ok(verdicts.into_values().collect())
}

/// One unreadable object fails a whole group. The group is then halved until only the branches
/// that need the object are unknown.
fn isolate_failures(
    repo: &Repo,
    source: &CommitId,
    local: Option<&CommitId>,
    questions: &[&MergeQuestion],
) -> Vec<Fact<Verdict>> {
    match judge_together(repo, source, local, questions) {
        Ok(verdicts) => verdicts,
        Err(error) if questions.len() == 1 || error.is::<TimedOut>() || interrupted() => {
            vec![fact(Err(error)); questions.len()]
        }
        Err(_) => {
            let halves = questions.chunks(questions.len().div_ceil(2));
            halves.flat_map(|half| isolate_failures(repo, source, local, half)).collect()
        }
    }
}

fn judge_together(
    repo: &Repo,
    source: &CommitId,
    local: Option<&CommitId>,
    questions: &[&MergeQuestion],
) -> Result<Vec<Fact<Verdict>>> {
    let reader = repo.objects.reader();
    let commits = questions.iter().flat_map(|it| ownership::commits(repo, &reader, it));
    let graph = Graph::load(repo.objects, object_id(source), commits.chain(local.map(object_id)))?;
    let own_work = questions.iter().map(|question| OwnWork::find(repo, &graph, question));
    let own_work = own_work.collect::<Result<Vec<_>>>()?;
    let tips = Vec::from_iter(own_work.iter().map(|own| (own, own.tip)));
    let mut verdicts = prove::verdicts(repo, &graph, &tips)?;

    // A reviewer may have edited the work on the remote before it was merged.
    let (open, reviewed): (Vec<_>, Vec<_>) = not_merged(&mut verdicts, &own_work)
        .filter_map(|(verdict, own)| Some((verdict, (own, own.reviewed_tip?))))
        .unzip();
    for (verdict, reviewed) in open.into_iter().zip(prove::verdicts(repo, &graph, &reviewed)?) {
        if reviewed != Ok(Verdict::NotStarted) {
            *verdict = reviewed;
        }
    }

    let (open, unmerged): (Vec<_>, Vec<_>) =
        not_merged(&mut verdicts, questions.iter().copied()).unzip();
    let is_ahead = |local: &&_| graph.find(local).is_some_and(|node| !graph.on_source(node));
    if let Some(local) = local.filter(|local| is_ahead(local) && !open.is_empty()) {
        let local_verdicts = isolate_failures(repo, local, None, &unmerged);
        for (verdict, locally) in open.into_iter().zip(local_verdicts) {
            *verdict = match locally {
                Ok(Verdict::Merged(proof)) => Ok(Verdict::MergedLocally(proof)),
                // With no work, its commits are the local source's own, not yet pushed.
                Ok(Verdict::NotStarted) | Err(_) => locally,
                Ok(_) => continue,
            };
        }
    }
    Ok(verdicts)
}

/// The verdicts that are still "not merged", each with its item.
fn not_merged<T>(
    verdicts: &mut [Fact<Verdict>],
    items: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = (&mut Fact<Verdict>, T)> {
    let all = verdicts.iter_mut().zip(items);
    all.filter(|(verdict, _)| matches!(verdict, Ok(Verdict::NotMerged | Verdict::Withdrawn)))
}
