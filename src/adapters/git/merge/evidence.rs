//! Which commits are a branch's own. Once they are in the source, history no longer says.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use reconcilers::facts::{Fact, MergeQuestion};
use reconcilers::names::CommitId;

use super::Repo;
use crate::adapters::git::objects::object_id;
use crate::sys::error::fact;

/// A question whose commits exist, with what is known of the branch's past.
#[derive(Clone)]
pub struct Case<'a> {
    pub question: &'a MergeQuestion,
    pub evidence: Fact<Evidence>,
}

#[derive(Clone)]
pub enum Evidence {
    Worked(Run),
    /// `done` is stamped at the run's end, which counts if that is past its start.
    Done(Run),
    /// The branch has a known past, with no work in it.
    Idle,
    /// It has neither a reflog nor a known fork.
    Nothing,
}

/// The latest unbroken run of the branch's own commits.
#[derive(Clone)]
pub struct Run {
    /// What it was built on.
    pub start: Option<CommitId>,
    pub end: CommitId,
}

impl Case<'_> {
    pub fn commits(&self) -> impl Iterator<Item = &CommitId> {
        let run = match &self.evidence {
            Ok(Evidence::Worked(run) | Evidence::Done(run)) => Some(run),
            _ => None,
        };
        let ends = run.into_iter().flat_map(|run| run.start.iter().chain([&run.end]));
        ends.chain([&self.question.tip])
    }
}

pub fn gather<'a>(repo: Repo, questions: &'a [MergeQuestion]) -> Result<Vec<Fact<Case<'a>>>> {
    let reflogs = load_reflogs(repo, questions)?;
    let reader = repo.objects.reader();
    let require = |id: &CommitId| fact(reader.commit(&object_id(id))).map(|_| id.clone());
    let case = |question: &'a MergeQuestion| {
        for id in question.local_source.iter().chain([&question.tip, &question.source]) {
            require(id)?;
        }
        let reflog = reflogs.get(&question.branch.local_ref()).map_or(&[][..], Vec::as_slice);
        Ok(Case { question, evidence: weigh(question, reflog, require) })
    };
    Ok(questions.iter().map(case).collect())
}

fn weigh(
    question: &MergeQuestion,
    reflog: &[Entry],
    require: impl Fn(&CommitId) -> Fact<CommitId>,
) -> Fact<Evidence> {
    if let Some(run) = latest_run(reflog, question.fork.as_ref()) {
        return Ok(Evidence::Worked(run));
    }
    let oldest = reflog.first().map(|entry| entry.commit.clone());
    let fork = question.fork.as_ref().map(&require).or(oldest.map(Ok));
    Ok(match (&question.own_work, &question.done_at, fork) {
        (Some(end), _, fork) => {
            Evidence::Worked(Run { start: fork.and_then(Result::ok), end: require(end)? })
        }
        (None, Some(end), Some(fork)) => {
            Evidence::Done(Run { start: Some(fork?), end: require(end)? })
        }
        (None, None, Some(_)) => Evidence::Idle,
        (None, _, None) => Evidence::Nothing,
    })
}

struct Entry {
    commit: CommitId,
    step: Step,
}

enum Step {
    Commit,
    Merge,
    Rebase {
        onto: CommitId,
    },
    /// `git branch`, or the `-B` of `checkout` and `worktree add`.
    Create,
    /// A fast-forward, a reset, or anything unknown.
    Move,
}

impl Step {
    fn parse(message: &str) -> Self {
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        match action {
            "cherry-pick" if detail == "fast-forward" => Self::Move,
            "commit (merge)" => Self::Merge,
            "commit" | "cherry-pick" | "revert" | "am" => Self::Commit,
            "branch" => Self::Create,
            _ if action.starts_with("commit (") => Self::Commit,
            _ if detail.starts_with("Merge made by") => Self::Merge,
            _ if action.ends_with("(finish)") => detail
                .rsplit_once(" onto ")
                .and_then(|(_, onto)| onto.parse().ok())
                .map_or(Self::Move, |onto| Self::Rebase { onto }),
            _ => Self::Move,
        }
    }
}

fn latest_run(reflog: &[Entry], fork: Option<&CommitId>) -> Option<Run> {
    let mut run_at = HashMap::<&CommitId, Run>::new();
    let (mut latest, mut previous) = (None, None);
    for Entry { commit, step } in reflog {
        let carried = previous.and_then(|previous| run_at.get(previous)).cloned();
        let ending_here = |start| Run { start, end: commit.clone() };
        let run = match step {
            Step::Commit => Some(ending_here(match carried {
                Some(run) if Some(&run.end) == previous => run.start,
                _ => previous.cloned(),
            })),
            Step::Merge => carried,
            Step::Rebase { onto } if onto != commit => {
                carried.map(|_| ending_here(Some(onto.clone())))
            }
            // The name was used before; that work is not this workspace's.
            Step::Create if Some(commit) == fork => {
                run_at.clear();
                latest = None;
                None
            }
            _ => run_at.get(commit).cloned(),
        };
        if let Some(run) = run {
            run_at.insert(commit, run.clone());
            latest = Some(run);
        }
        previous = Some(commit);
    }
    latest
}

/// Each branch's entries, oldest first, by its full name. No plumbing command prints them.
fn load_reflogs(repo: Repo, questions: &[MergeQuestion]) -> Result<HashMap<String, Vec<Entry>>> {
    let names = BTreeSet::from_iter(questions.iter().map(|question| question.branch.local_ref()));
    let log = ["log", "--walk-reflogs", "--no-show-signature", "--encoding=UTF-8"];
    let text = (repo.git_with_lines(&log, names))
        .args(["--format=%H %gD %gs", "--ignore-missing", "--stdin", "--"])
        .text()?;
    let mut reflogs = HashMap::<_, Vec<_>>::new();
    for line in text.lines().rev() {
        if let Some((commit, rest)) = line.split_once(' ')
            && let Some((name, rest)) = rest.split_once("@{")
            && let Some((_, message)) = rest.split_once("} ")
        {
            let entry = Entry { commit: commit.parse()?, step: Step::parse(message) };
            reflogs.entry(name.to_owned()).or_default().push(entry);
        }
    }
    Ok(reflogs)
}
