//! One run of the queue. This module only decides, and leaves every effect to a [`Landings`].

use std::collections::HashMap;
use std::hash::Hash;

use super::search::{Next, Tested, next};

/// A run gives up after others have moved the base this many times.
const MOST_MOVES: usize = 20;

/// The repository, the checks and the remote, as the queue needs them. Each waiting workspace is an
/// entry, identified by a number.
pub trait Landings {
    /// A commit: the base, or the result of a merge.
    type Commit: Clone;
    /// What the checks of a commit depend on, above all its content. Results are remembered by it.
    type Tree: Eq + Hash;
    /// An error that ends the run, and is not the fault of any entry.
    type Error;

    /// The tree of a commit.
    fn tree(&self, commit: &Self::Commit) -> Self::Tree;
    /// The base as it was last seen.
    fn base(&mut self) -> Result<Self::Commit, Self::Error>;
    /// Merges an entry onto a commit. None if it cannot land there, as after a conflict.
    fn merge(
        &mut self,
        onto: &Self::Commit,
        entry: usize,
    ) -> Result<Option<Self::Commit>, Self::Error>;
    /// Whether every check has passed on this tree, in this run or an earlier one.
    fn is_green(&self, commit: &Self::Commit) -> bool;
    /// Forgets a pass that this tree earned before this run, and says whether there was one.
    fn forget_earlier_pass(&mut self, commit: &Self::Commit) -> bool;
    /// Whether an earlier run found that this fails, and nobody has asked for another try.
    fn failed_before(&self, commit: &Self::Commit) -> bool;
    /// Runs the checks on all of these commits in parallel.
    fn check(&mut self, commits: &[Self::Commit]) -> Result<(), Self::Error>;
    /// Whether the last check of this commit ran with caches that earlier checks had left.
    fn ran_with_caches(&self, commit: &Self::Commit) -> bool;
    /// Those of `entries` that should still land. The implementation reports the others itself.
    fn still_wanted(&mut self, entries: &[usize]) -> Result<Vec<usize>, Self::Error>;
    /// Moves the base to the last result, unless somebody else has moved it meanwhile.
    fn land(
        &mut self,
        base: &Self::Commit,
        results: &[(usize, Self::Commit)],
    ) -> Result<Pushed, Self::Error>;
    /// Deals with an entry that does not land in this run.
    fn turn_away(
        &mut self,
        entry: usize,
        base: &Self::Commit,
        fate: Fate<Self::Commit>,
    ) -> Result<(), Self::Error>;
}

/// How an attempt to move the base ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Pushed {
    /// The entries are dealt with.
    Done,
    /// Somebody else moved the base first.
    Overtaken,
    /// The remote, a hook or a checkout refused the move, for this reason.
    Refused(String),
}

/// Why an entry does not land.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate<Commit> {
    /// It does not merge with the base, or something else stands against it there.
    Unfit,
    /// The base is green, and this merge result is red.
    Red(Commit),
    /// The base fails its checks, and still does with this entry merged.
    BaseFails,
    /// It passed, and could not be pushed for this reason.
    Refused(String),
}

/// The limits of a run.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// How often a failed check is run again.
    pub retries: u8,
    /// How many results are checked at once.
    pub jobs: usize,
    /// Whether several entries may land together.
    pub in_batches: bool,
}

struct Run<'a, L: Landings> {
    world: &'a mut L,
    rules: Rules,
    waiting: Vec<usize>,
    failures: HashMap<L::Tree, u32>,
    moves: usize,
}

/// Lands or turns away each of `entries`, which are in the queue's order.
pub fn run<L: Landings>(world: &mut L, entries: Vec<usize>, rules: Rules) -> Result<(), L::Error> {
    let mut run = Run { world, rules, waiting: entries, failures: HashMap::new(), moves: 0 };
    while !run.waiting.is_empty() {
        run.step()?;
    }
    Ok(())
}

impl<L: Landings> Run<'_, L> {
    fn step(&mut self) -> Result<(), L::Error> {
        let base = self.world.base()?;
        let first = self.waiting[0];
        // Only the first entry is turned away as unfit. A later one may conflict just with an
        // earlier entry that never lands.
        if self.world.merge(&base, first)?.is_none() {
            return self.turn_away(&[first], &base, Fate::Unfit);
        }
        let chain = self.chain(&base, 0)?;
        let commits = Vec::from_iter([&base].into_iter().chain(chain.iter().map(|it| &it.1)));
        let tested = Vec::from_iter(commits.iter().map(|commit| self.tested(commit)));
        match next(&tested, self.rules.jobs) {
            Next::Check(places) => {
                self.check(places.iter().map(|at| commits[*at].clone()).collect())
            }
            Next::RunFirstAgain => {
                let rest = if self.rules.jobs > 1 { self.chain(&base, 1)?.pop() } else { None };
                let rest = rest.map(|it| it.1).filter(|it| self.tested(it) == Tested::Never);
                self.check([commits[1].clone()].into_iter().chain(rest).collect())
            }
            Next::Land(last) => self.land(&base, &chain[..last]),
            // A tool or a service that the checks need may have broken since the base passed.
            Next::BlameFirst if self.world.forget_earlier_pass(&base) => Ok(()),
            Next::BlameFirst => self.turn_away(&[first], &base, Fate::Red(commits[1].clone())),
            Next::BaseFails => self.look_for_a_fix(&base),
        }
    }

    /// The results of merging the waiting entries in turn, after the first `skipped`.
    fn chain(
        &mut self,
        base: &L::Commit,
        skipped: usize,
    ) -> Result<Vec<(usize, L::Commit)>, L::Error> {
        let mut chain: Vec<(usize, L::Commit)> = Vec::new();
        let most = if self.rules.in_batches { usize::MAX } else { 1 };
        for &entry in self.waiting.iter().skip(skipped).take(most) {
            let onto = chain.last().map_or(base, |last| &last.1);
            chain.extend(self.world.merge(onto, entry)?.map(|result| (entry, result)));
        }
        Ok(chain)
    }

    /// On a failing base, tries each entry alone, since any one of them may be the fix.
    fn look_for_a_fix(&mut self, base: &L::Commit) -> Result<(), L::Error> {
        let mut undecided = Vec::new();
        for entry in self.waiting.clone() {
            let Some(alone) = self.world.merge(base, entry)? else {
                return self.turn_away(&[entry], base, Fate::Unfit);
            };
            match self.tested(&alone) {
                Tested::Green => return self.land(base, &[(entry, alone)]),
                Tested::Red => {}
                tested => undecided.push((tested == Tested::Suspect, alone)),
            }
        }
        if undecided.is_empty() {
            return self.turn_away(&self.waiting.clone(), base, Fate::BaseFails);
        }
        undecided.sort_by_key(|(has_failed, _)| *has_failed);
        self.check(undecided.into_iter().take(self.rules.jobs).map(|it| it.1).collect())
    }

    fn tested(&self, commit: &L::Commit) -> Tested {
        match self.failures.get(&self.world.tree(commit)) {
            _ if self.world.is_green(commit) => Tested::Green,
            _ if self.world.failed_before(commit) => Tested::Red,
            Some(_) if self.world.ran_with_caches(commit) => Tested::Suspect,
            Some(failures) if *failures > self.rules.retries.into() => Tested::Red,
            Some(_) => Tested::Suspect,
            None => Tested::Never,
        }
    }

    fn check(&mut self, commits: Vec<L::Commit>) -> Result<(), L::Error> {
        self.world.check(&commits)?;
        for failed in commits.iter().filter(|commit| !self.world.is_green(commit)) {
            *self.failures.entry(self.world.tree(failed)).or_default() += 1;
        }
        Ok(())
    }

    fn land(&mut self, base: &L::Commit, results: &[(usize, L::Commit)]) -> Result<(), L::Error> {
        let entries = Vec::from_iter(results.iter().map(|it| it.0));
        if !self.are_wanted(&entries)? {
            return Ok(());
        }
        let refusal = match self.world.land(base, results)? {
            Pushed::Done => None,
            Pushed::Overtaken if self.moves < MOST_MOVES => {
                self.moves += 1;
                return Ok(());
            }
            Pushed::Overtaken => Some("the source moved during every try".into()),
            // One entry may be the cause, and it must not hold up the others.
            Pushed::Refused(_) if entries.len() > 1 => {
                self.rules.in_batches = false;
                return Ok(());
            }
            Pushed::Refused(why) => Some(why),
        };
        self.waiting.retain(|entry| !entries.contains(entry));
        let mut refused =
            refusal.iter().flat_map(|why| entries.iter().map(move |entry| (entry, why)));
        refused.try_for_each(|(entry, why)| {
            self.world.turn_away(*entry, base, Fate::Refused(why.clone()))
        })
    }

    fn turn_away(
        &mut self,
        entries: &[usize],
        base: &L::Commit,
        fate: Fate<L::Commit>,
    ) -> Result<(), L::Error> {
        if self.are_wanted(entries)? {
            self.waiting.retain(|entry| !entries.contains(entry));
            entries
                .iter()
                .try_for_each(|entry| self.world.turn_away(*entry, base, fate.clone()))?;
        }
        Ok(())
    }

    /// Asks whether the entries should still land, since an author or a person may have withdrawn
    /// one while the checks ran.
    fn are_wanted(&mut self, entries: &[usize]) -> Result<bool, L::Error> {
        let wanted = self.world.still_wanted(entries)?;
        self.waiting.retain(|entry| wanted.contains(entry) || !entries.contains(entry));
        Ok(wanted.len() == entries.len())
    }
}
