//! The merge proof: whether a branch's work is in its source, from the repository alone.
//!
//! History is read once for all of a source's branches. The merging is done here, in memory, so
//! nothing is written and no merge driver has a say. git only lists reflogs and finds renames.

mod claim;
mod diffs;
mod evidence;
mod graph;
mod history;
mod lines;
mod prove;
mod renames;
mod scan;
#[cfg(test)]
mod tests;
mod trees;
mod walk;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Fact, MergeQuestion, Verdict};
use reconcilers::names::CommitId;

use evidence::Case;
use graph::Graph;

use super::objects::Objects;
use crate::sys::error::fact;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel;
use crate::sys::process::{Process, TimedOut};

/// One verdict per question, in their order.
pub fn judge(common_dir: &Path, questions: &[MergeQuestion]) -> Vec<Fact<Verdict>> {
    fact(judge_by_source(common_dir, questions))
        .unwrap_or_else(|unknown| vec![Err(unknown); questions.len()])
}

fn judge_by_source(common_dir: &Path, questions: &[MergeQuestion]) -> Result<Vec<Fact<Verdict>>> {
    let Some(first) = questions.first() else { return Ok(Vec::new()) };
    let repo = Repo { objects: &Objects::open(common_dir, &first.tip)? };
    let cases = evidence::gather(repo, questions)?;
    let mut verdicts: Vec<_> =
        cases.iter().map(|case| case.clone().map(|_| Verdict::NotMerged)).collect();
    let mut by_source = BTreeMap::<_, (Vec<usize>, Vec<&Case>)>::new();
    for (place, case) in cases.iter().enumerate() {
        if let Ok(case) = case {
            let copies = (&case.question.source, case.question.local_source.as_ref());
            let (places, group) = by_source.entry(copies).or_default();
            places.push(place);
            group.push(case);
        }
    }
    let groups = Vec::from_iter(by_source);
    let judged = parallel::map(&groups, |((source, local), (_, cases))| {
        isolating(repo, source, *local, cases)
    });
    for ((_, (places, _)), judged) in groups.iter().zip(judged) {
        for (&place, verdict) in places.iter().zip(judged) {
            verdicts[place] = verdict;
        }
    }
    Ok(verdicts)
}

/// One unreadable object fails a whole group, so that is halved until the failure is with the
/// branches that it concerns.
fn isolating(
    repo: Repo,
    source: &CommitId,
    local: Option<&CommitId>,
    cases: &[&Case],
) -> Vec<Fact<Verdict>> {
    match judge_together(repo, source, local, cases) {
        Ok(verdicts) => verdicts,
        Err(error) if cases.len() == 1 || error.is::<TimedOut>() || interrupted() => {
            vec![fact(Err(error)); cases.len()]
        }
        Err(_) => {
            let halves = cases.chunks(cases.len().div_ceil(2));
            halves.flat_map(|half| isolating(repo, source, local, half)).collect()
        }
    }
}

fn judge_together(
    repo: Repo,
    source: &CommitId,
    local: Option<&CommitId>,
    cases: &[&Case],
) -> Result<Vec<Fact<Verdict>>> {
    let commits: Vec<_> = cases.iter().flat_map(|case| case.commits()).chain(local).collect();
    let graph = Graph::load(repo, source, &commits)?;
    let mut verdicts = prove::verdicts(repo, &graph, cases)?;

    let (open, unmerged): (Vec<_>, Vec<_>) = (verdicts.iter_mut().zip(cases))
        .filter(|(verdict, _)| **verdict == Ok(Verdict::NotMerged))
        .unzip();
    if let Some(local) = local.filter(|local| graph.is_off_source(local) && !open.is_empty()) {
        for (verdict, locally) in open.into_iter().zip(isolating(repo, local, None, &unmerged)) {
            *verdict = locally.map(|locally| match locally {
                Verdict::Merged(proof) => Verdict::MergedLocally(proof),
                // Its commits are the local source's own, not yet pushed.
                Verdict::NotStarted => Verdict::NotStarted,
                _ => Verdict::NotMerged,
            });
        }
    }
    Ok(verdicts)
}

#[derive(Clone, Copy)]
struct Repo<'a> {
    objects: &'a Objects,
}

impl Repo<'_> {
    fn git_with_lines(self, args: &[&str], lines: impl IntoIterator<Item: AsRef<str>>) -> Process {
        let input = lines.into_iter().fold(String::new(), |all, line| all + line.as_ref() + "\n");
        super::read_common(&self.objects.common_dir).args(args).input(input)
    }
}
