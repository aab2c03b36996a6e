//! From a branch's history to the merge that would land it, and from that merge to a judgement.

use std::collections::{BTreeSet, HashSet};
use std::iter::once;
use std::path::PathBuf;

use super::guards::{Guards, Pin};
use super::{Objection, OwnCommits};
use crate::facts::{
    Approval, Borrowed, BranchCommit, BranchHistory, ChangeQuestion, HistoryQuestion, NetChange,
    Origin, Rejection, TakenIn, TaskLanding,
};
use crate::names::{Branch, CommitId};

/// A reset can take out hundreds of commits, and a few of them tell the story.
const MOST_OBJECTIONS: usize = 5;

/// What is to become of work that a branch has borrowed.
#[derive(Debug, Clone, PartialEq)]
pub enum Lender {
    /// It is no workspace, so the commits are the branch's own.
    Nobody,
    /// It is the source as it once was, or a workspace that is not going to land.
    Gone(Option<Branch>),
    /// This workspace has still to land, and is at this commit.
    Open(Branch, CommitId),
    /// This workspace has landed, as this commit.
    Landed(Branch, CommitId),
    /// This workspace has thrown the commits away, as by an amend, and may have still to land.
    Replaced { branch: Branch, is_open: bool },
}

/// What the rest of the plan knows about one workspace's work.
#[derive(Debug, Clone, Default)]
pub struct Circumstances {
    /// One for each of the history's `borrowed`.
    pub lenders: Vec<Lender>,
    /// What those workspaces have landed: each HEAD, and the commit of the source that holds it.
    pub landed_by_lenders: Vec<(CommitId, CommitId)>,
    /// Whether the merge proof found work in the source that the branch has taken back.
    pub is_withdrawn: bool,
    /// Whether a command merges it, which knows nothing of earlier landings.
    pub needs_plain_merge: bool,
    /// Whether its commits are pushed as they are.
    pub publishes_commits: bool,
    /// `setup.env_file`.
    pub env_file: Option<String>,
    /// What `setup.include` copies.
    pub included: Vec<PathBuf>,
    /// Every rejection, with its workspace if that is another.
    pub rejections: Vec<(Option<Branch>, Rejection)>,
    /// The files that it may not change freely.
    pub guards: Guards,
    /// Its last approval.
    pub approval: Option<Approval>,
    /// The workspace that it is stacked on and the commit that this is at, until it has landed.
    pub parent: Option<(Branch, CommitId)>,
}

/// One workspace's work, ready to be merged onto any commit and judged there.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// How it is merged.
    pub question: ChangeQuestion,
    /// Its own commits that are still to land and are no merges, oldest first.
    pub commits: Vec<CommitId>,
    /// How many of its commits are still to land, with the merges.
    pub ahead: usize,
    /// How many commits of the source it lacks.
    pub behind: usize,
    /// The workspaces whose commits it has, and which must land first.
    pub awaits: BTreeSet<Branch>,
    /// The last commits of other workspaces in its history.
    pub borrowed_tips: Vec<CommitId>,
    /// What its history alone holds against it.
    flaw: Option<Objection>,
    /// One for each of the question's `to_leave_out`.
    lenders: Vec<Lender>,
    circumstances: Circumstances,
}

impl Candidate {
    /// Decides which part of the branch is its work.
    pub fn new(asked: &HistoryQuestion, history: &BranchHistory, around: Circumstances) -> Self {
        let mut question = ChangeQuestion {
            source: asked.source.clone(),
            head: asked.head.clone(),
            landed: around.landed_by_lenders.clone(),
            awaited: Vec::new(),
            superseded: None,
            reverses: Vec::new(),
            to_keep: history.taken_in.clone(),
            to_leave_out: Vec::new(),
            published: Vec::new(),
            env_file: around.env_file.clone(),
            included: around.included.clone(),
        };
        let mut flaw = follow_up(asked, history, &mut question);
        let own_landed = ancestors(history, question.landed.iter().map(|(head, _)| head));

        let borrowed = borrowed_from_others(history, &around.lenders);
        let in_history = Vec::from_iter(borrowed.iter().filter(|(it, _)| it.is_in_history));
        let theirs = ancestors(history, in_history.iter().map(|(it, _)| &it.work.to));
        let is_own = |it: &&BranchCommit| {
            !own_landed.contains(&it.id) && (it.is_made_here || !theirs.contains(&it.id))
        };
        let own = Vec::from_iter(history.commits.iter().filter(is_own));
        let commits = own.iter().filter(|it| it.parents.len() < 2).map(|it| it.id.clone());
        let commits = Vec::from_iter(commits);
        // Own commits below borrowed ones would count as part of those.
        let is_entangled = commits.iter().any(|it| theirs.contains(it));

        let mut awaits = BTreeSet::new();
        for (Borrowed { work, .. }, lender) in &in_history {
            let newer = in_history.iter().find(|(_, other)| {
                matches!(other, Lender::Open(..) | Lender::Landed(..))
                    && other.branch() == lender.branch()
            });
            match (lender, newer) {
                (Lender::Open(branch, head), _) if !is_entangled => {
                    awaits.insert(branch.clone());
                    question.awaited.push(head.clone());
                }
                (Lender::Landed(_, commit), _) if !is_entangled => {
                    question.landed.push((work.to.clone(), commit.clone()))
                }
                // The branch has merged what replaces them, so its work is counted from there.
                (Lender::Replaced { .. }, Some((newer, _))) if !is_entangled => {
                    question.landed.push((work.to.clone(), newer.work.to.clone()))
                }
                _ => {
                    let tips = Vec::from_iter(in_history.iter().map(|(it, _)| &it.work.to));
                    let last = tips.iter().find(|tip| {
                        let below = ancestors(history, once(**tip));
                        tips.iter().all(|it| below.contains(it))
                    });
                    let own = match last {
                        // A rebase would copy the source's commits too, even reverted ones.
                        _ if merges_the_source(history, &theirs) => {
                            OwnCommits::Listed(commits.clone())
                        }
                        Some(last) if !is_entangled => OwnCommits::Above((*last).clone()),
                        _ if commits.is_empty() => OwnCommits::Above(work.to.clone()),
                        _ => OwnCommits::Listed(commits.clone()),
                    };
                    let maker = lender.branch().cloned();
                    flaw.get_or_insert(Objection::NotOwn { tip: work.to.clone(), maker, own });
                }
            }
        }
        if let Some((parent, head)) = around.parent.clone() {
            awaits.insert(parent.clone());
            if history.commits.iter().all(|it| it.id != head) {
                flaw = Some(Objection::Behind { parent, head, stale: flaw.map(Box::new) });
            }
        }
        question.to_leave_out = borrowed.iter().map(|(it, _)| it.work.clone()).collect();
        if around.publishes_commits {
            question.published = own.iter().map(|it| it.id.clone()).collect();
        }
        if history.bases.is_empty() {
            flaw = Some(Objection::Unrelated);
        }
        // After a landing of hiveform's own, the merge starts from that, and takes such work out.
        let is_follow_up = asked.landings.last().is_some_and(|it| it.head != asked.head);
        if around.is_withdrawn && !is_follow_up {
            flaw.get_or_insert(Objection::Withdrawn);
        }
        Self {
            question,
            commits,
            ahead: own.len(),
            behind: history.behind,
            awaits,
            borrowed_tips: in_history.iter().map(|(it, _)| it.work.to.clone()).collect(),
            flaw,
            lenders: borrowed.iter().map(|(_, lender)| (*lender).clone()).collect(),
            circumstances: around,
        }
    }

    /// The reverse of `landings`, which come newest first. A person has asked for it, so no guard
    /// holds it.
    pub fn reversing(
        source: CommitId,
        landings: Vec<TaskLanding>,
        env_file: Option<String>,
    ) -> Self {
        let commits = Vec::from_iter(landings.iter().map(|it| it.commit.clone()));
        let question = ChangeQuestion {
            source,
            head: commits[0].clone(),
            landed: Vec::new(),
            awaited: Vec::new(),
            superseded: None,
            reverses: landings,
            to_keep: Vec::new(),
            to_leave_out: Vec::new(),
            published: Vec::new(),
            env_file,
            included: Vec::new(),
        };
        Self {
            question,
            commits,
            ahead: 0,
            behind: 0,
            awaits: BTreeSet::new(),
            borrowed_tips: Vec::new(),
            flaw: None,
            lenders: Vec::new(),
            circumstances: Circumstances { guards: Guards::none(), ..Circumstances::default() },
        }
    }

    /// The workspaces that must land before `change` can: those whose commits it has, and those of
    /// whose work it has a copy.
    pub fn waits_for<'a>(&'a self, change: &NetChange) -> BTreeSet<&'a Branch> {
        let copied = self.lenders.iter().zip(&change.brought_in).filter_map(|it| match it {
            (lender, files) if lender.is_open() && !files.is_empty() => lender.branch(),
            _ => None,
        });
        self.awaits.iter().chain(copied).collect()
    }

    /// The workspace that it is stacked on, until that has landed.
    pub fn parent(&self) -> Option<&Branch> {
        self.circumstances.parent.as_ref().map(|(branch, _)| branch)
    }

    /// Whether a person has approved this very change.
    pub fn is_approved(&self, change: &NetChange) -> bool {
        self.circumstances
            .approval
            .as_ref()
            .is_some_and(|it| it.covers(&self.question.head, change))
    }

    /// The protected files that `change` touches, unless a person has approved it.
    pub fn unapproved_files(&self, change: &NetChange) -> Vec<String> {
        if self.is_approved(change) { Vec::new() } else { self.guards().protected(change) }
    }

    /// The files to put back for one more run of the checks, unless a person has approved `change`.
    pub fn pins(&self, change: &NetChange) -> Vec<Pin> {
        if self.is_approved(change) { Vec::new() } else { self.guards().pins(change) }
    }

    pub(crate) fn guards(&self) -> &Guards {
        &self.circumstances.guards
    }

    /// What a person has decided to allow of this very change.
    pub fn overruled(&self, change: &NetChange) -> &[String] {
        let approval = self.circumstances.approval.as_ref().filter(|_| self.is_approved(change));
        approval.map_or(&[], |it| &it.overrules)
    }

    /// Whether a workspace that has to land first may yet settle `objection`.
    pub fn may_be_settled(&self, objection: &Objection) -> bool {
        match objection {
            Objection::BringsBack(Some(maker), _) => {
                self.lenders.iter().any(|it| it.is_open() && it.branch() == Some(maker))
            }
            _ => !self.awaits.is_empty() && objection.needs_merge(),
        }
    }

    /// What stands against `change`, if nothing else lands before it. Until it is clear what the
    /// change is, that is the only thing.
    pub fn objections(&self, change: &NetChange) -> Vec<Objection> {
        let around = &self.circumstances;
        let about = |files: &[String], objection: fn(Vec<String>) -> Objection| {
            (!files.is_empty()).then(|| objection(files.to_vec()))
        };
        let mut all = Vec::from_iter(self.flaw.clone());
        // Its author would meet no conflict, and would lose those edits in silence.
        let conflict = if change.is_missed_by_plain_merge {
            Objection::Incomplete
        } else {
            Objection::Conflict
        };
        all.extend(about(&change.conflicts, conflict));
        all.extend(about(&change.incomplete, Objection::Incomplete));
        if around.needs_plain_merge && !change.is_plain_merge {
            all.push(Objection::NotPlainMerge);
        }
        if !all.is_empty() {
            all.truncate(1);
            return all;
        }
        all.extend(about(&around.guards.out_of_scope(change), Objection::OutOfScope));
        // The branch had such work before it landed, and may have edited it since.
        let was_borrowed = |commit| around.landed_by_lenders.iter().any(|(_, it)| it == commit);
        for (kept, lost) in self.question.to_keep.iter().zip(&change.taken_out) {
            let is_superseded = self.question.superseded.as_ref() == Some(&kept.work);
            // A new commit that removes the branch's own work says plainly what it means.
            if is_superseded && !lost.files.is_empty()
                || lost.is_all && (lost.is_blind || !kept.is_own)
            {
                all.push(Objection::TakesOut(kept.work.to.clone(), lost.files.clone()));
            } else if !lost.overwritten.is_empty() && !kept.is_own && !was_borrowed(&kept.work.to) {
                all.push(Objection::TakesOut(kept.work.to.clone(), lost.overwritten.clone()));
            }
        }
        for (lender, files) in self.lenders.iter().zip(&change.brought_in) {
            if !files.is_empty() {
                all.push(Objection::BringsBack(lender.branch().cloned(), files.clone()));
            }
        }
        all.extend(about(&change.credentials, Objection::Credential));
        all.extend(about(&change.included, Objection::Included));
        all.extend(about(&change.markers, Objection::Markers));
        all.extend(about(&change.nested_repositories, Objection::NestedRepository));
        all.extend(about(&change.outside_links, Objection::OutsideLink));
        for (other, rejection) in &around.rejections {
            if rejection.digest == change.digest || other.is_some() && rejection.is_in(change) {
                all.push(Objection::Rejected(other.clone()));
            }
        }
        let mut seen = HashSet::<_>::from_iter(self.overruled(change).iter().cloned());
        all.retain(|it| seen.insert(it.to_string()));
        all.truncate(MOST_OBJECTIONS);
        all
    }

    /// Lets it take out one commit of the source on purpose, which is how a failing source is
    /// mended.
    pub fn mending_the_source(mut self, change: &NetChange) -> Self {
        let mut lost = change.taken_out.iter().enumerate().filter(|(_, it)| it.is_all);
        if let (Some((place, only)), None) = (lost.next(), lost.next())
            && !only.is_blind
        {
            self.question.to_keep[place].is_own = true;
        }
        self
    }
}

impl Lender {
    fn branch(&self) -> Option<&Branch> {
        match self {
            Self::Nobody => None,
            Self::Gone(branch) => branch.as_ref(),
            Self::Open(branch, _) | Self::Landed(branch, _) | Self::Replaced { branch, .. } => {
                Some(branch)
            }
        }
    }

    fn is_open(&self) -> bool {
        matches!(self, Self::Open(..) | Self::Replaced { is_open: true, .. })
    }
}

/// Takes the branch's earlier landings into account.
fn follow_up(
    asked: &HistoryQuestion,
    history: &BranchHistory,
    question: &mut ChangeQuestion,
) -> Option<Objection> {
    let landed = history.landed.as_ref()?;
    if let Some(revert) = &landed.reverted_by {
        // Its work lands again in full. Bringing that back is no loss of the revert.
        question.to_keep.retain(|it| it.work.to != *revert);
        let meets_at_fork = asked.fork.as_slice() == history.bases;
        return (!meets_at_fork && !landed.has_revert).then(|| Objection::Reverted(revert.clone()));
    }
    if landed.is_rewritten {
        let work = landed.work.clone();
        question.superseded = Some(work.clone());
        question.to_keep.push(TakenIn {
            work,
            is_own: true,
            was_reset: landed.was_reset,
            merged_by: None,
            rebased_by: None,
        });
    } else {
        let landings = asked.landings.iter();
        question.landed.extend(landings.map(|it| (it.head.clone(), it.proof.commit.clone())));
    }
    None
}

/// The borrowed work that is somebody else's, each once.
fn borrowed_from_others<'a>(
    history: &'a BranchHistory,
    lenders: &'a [Lender],
) -> Vec<(&'a Borrowed, &'a Lender)> {
    let all = history.borrowed.iter().zip(lenders);
    let of_workspaces = all.clone().filter(|(_, lender)| lender.branch().is_some());
    let of_workspaces = HashSet::<_>::from_iter(of_workspaces.map(|(it, _)| &it.work.to));
    let below_workspaces = ancestors(history, of_workspaces.iter().copied());
    let mut found = Vec::<(&Borrowed, &Lender)>::new();
    for (borrowed, lender) in all {
        let tip = &borrowed.work.to;
        // A workspace may have been made from another's commits.
        let is_explained = borrowed.origin == Origin::Fork
            && (of_workspaces.contains(tip) || below_workspaces.contains(tip));
        let is_known = found.iter().any(|(it, other)| {
            (&it.work, it.is_in_history, *other) == (&borrowed.work, borrowed.is_in_history, lender)
        });
        if *lender != Lender::Nobody && !is_explained && !is_known {
            found.push((borrowed, lender));
        }
    }
    found
}

/// Whether any of the branch's commits, other than `theirs`, has a parent in the source that is not
/// among `theirs`.
fn merges_the_source(history: &BranchHistory, theirs: &HashSet<CommitId>) -> bool {
    let unlanded = HashSet::<_>::from_iter(history.commits.iter().map(|it| &it.id));
    let own = history.commits.iter().filter(|it| !theirs.contains(&it.id));
    own.flat_map(|it| &it.parents).any(|it| !unlanded.contains(it) && !theirs.contains(it))
}

/// Those of the branch's commits that are among `tips` or below them.
fn ancestors<'a>(
    history: &BranchHistory,
    tips: impl Iterator<Item = &'a CommitId>,
) -> HashSet<CommitId> {
    let mut found = HashSet::from_iter(tips.cloned());
    for commit in history.commits.iter().rev() {
        if found.contains(&commit.id) {
            found.extend(commit.parents.iter().cloned());
        }
    }
    found
}
