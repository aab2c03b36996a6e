//! The queue against a made-up repository, in which a commit is the set of the work that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reconcilers::resources::queue::run::{Fate, Landings, Pushed, Rules, run};

type Tree = BTreeSet<usize>;

/// Work with a number from here on is pushed by somebody else.
const OUTSIDE: usize = 1000;

#[derive(Debug, Clone, Default)]
struct Swarm {
    entries: usize,
    /// Work that fails alone, and pairs that fail only together.
    red: BTreeSet<usize>,
    clashes: BTreeSet<(usize, usize)>,
    conflicts: BTreeSet<(usize, usize)>,
    /// If set, the base fails until this entry has landed.
    needs: Option<usize>,
    /// The checks, by their number, that fail for no reason. No tree is unlucky twice.
    flakes: BTreeSet<usize>,
    /// The checks during which somebody else pushes.
    pushes: BTreeSet<usize>,

    base: Tree,
    green: BTreeSet<Tree>,
    flaked: BTreeSet<Tree>,
    checks: usize,
    rounds: usize,
    fates: BTreeMap<usize, Option<Fate<Tree>>>,
}

impl Swarm {
    fn passes(&self, tree: &Tree) -> bool {
        self.red.is_disjoint(tree)
            && !has_pair(&self.clashes, tree)
            && self.needs.is_none_or(|fix| tree.contains(&fix))
    }

    fn settle(&mut self, entry: usize, fate: Option<Fate<Tree>>) {
        assert!(self.fates.insert(entry, fate).is_none(), "{entry} is dealt with twice");
    }

    fn after(mut self, jobs: usize) -> Self {
        let entries = (0..self.entries).collect();
        let Ok(()) = run(&mut self, entries, Rules { retries: 1, jobs, in_batches: true });
        self
    }

    fn landed(&self) -> Tree {
        self.base.range(..OUTSIDE).copied().collect()
    }
}

fn has_pair(pairs: &BTreeSet<(usize, usize)>, tree: &Tree) -> bool {
    pairs.iter().any(|(a, b)| a != b && tree.contains(a) && tree.contains(b))
}

fn with(tree: &Tree, entry: usize) -> Tree {
    tree.iter().copied().chain([entry]).collect()
}

impl Landings for Swarm {
    type Commit = Tree;
    type Tree = Tree;
    type Error = Infallible;

    fn tree(&self, commit: &Tree) -> Tree {
        commit.clone()
    }

    fn base(&mut self) -> Result<Tree, Infallible> {
        Ok(self.base.clone())
    }

    fn merge(&mut self, onto: &Tree, entry: usize) -> Result<Option<Tree>, Infallible> {
        assert!(!onto.contains(&entry), "{entry} is merged twice");
        Ok(Some(with(onto, entry)).filter(|merged| !has_pair(&self.conflicts, merged)))
    }

    fn is_green(&self, commit: &Tree) -> bool {
        self.green.contains(commit)
    }

    fn forget_earlier_pass(&mut self, _: &Tree) -> bool {
        false
    }

    fn failed_before(&self, _: &Tree) -> bool {
        false
    }

    fn check(&mut self, commits: &[Tree]) -> Result<(), Infallible> {
        self.rounds += 1;
        for tree in commits {
            assert!(!self.green.contains(tree), "a green verdict is earned twice");
            let is_flake = self.flakes.contains(&self.checks) && self.flaked.insert(tree.clone());
            if self.passes(tree) && !is_flake {
                self.green.insert(tree.clone());
            }
            self.base.extend(self.pushes.get(&self.checks).map(|number| OUTSIDE + number));
            self.checks += 1;
        }
        Ok(())
    }

    fn ran_with_caches(&self, _: &Tree) -> bool {
        false
    }

    fn still_wanted(&mut self, entries: &[usize]) -> Result<Vec<usize>, Infallible> {
        Ok(entries.to_vec())
    }

    fn land(&mut self, base: &Tree, results: &[(usize, Tree)]) -> Result<Pushed, Infallible> {
        if *base != self.base {
            return Ok(Pushed::Overtaken);
        }
        self.base = results.last().unwrap().1.clone();
        assert!(self.green.contains(&self.base) && self.base.is_superset(base), "an unchecked tip");
        results.iter().for_each(|(entry, _)| self.settle(*entry, None));
        Ok(Pushed::Done)
    }

    fn turn_away(&mut self, entry: usize, base: &Tree, fate: Fate<Tree>) -> Result<(), Infallible> {
        let merged = with(base, entry);
        let is_earned = match &fate {
            Fate::Unfit => has_pair(&self.conflicts, &merged),
            Fate::Red(_) => self.passes(base) && !self.passes(&merged),
            Fate::BaseFails => !self.passes(base) && !self.passes(&merged),
            Fate::Refused(_) => false,
        };
        assert!(is_earned, "{entry} does not deserve {fate:?} on {base:?}");
        self.settle(entry, Some(fate));
        Ok(())
    }
}

fn swarms() -> impl Strategy<Value = Swarm> {
    (1..24_usize).prop_flat_map(|entries| {
        let pairs = || vec((0..entries, 0..entries), 0..4).prop_map(BTreeSet::from_iter);
        let checks = || btree_set(0..30_usize, 0..5);
        let needs = proptest::option::weighted(0.2, 0..entries + 3);
        (btree_set(0..entries, 0..3.min(entries + 1)), pairs(), pairs(), needs, checks(), checks())
            .prop_map(move |(red, clashes, conflicts, needs, flakes, pushes)| Swarm {
                entries,
                red,
                clashes,
                conflicts,
                needs,
                flakes,
                pushes,
                ..Swarm::default()
            })
    })
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn all_that_can_land_does_and_nobody_is_blamed_wrongly(swarm in swarms(), jobs in 1..5_usize) {
        let end = swarm.after(jobs);
        prop_assert_eq!(end.fates.len(), end.entries);
        // In the order of `done`, each lands if it can beside those before it.
        if end.needs.is_none() {
            let fits = |tree: &Tree| end.passes(tree) && !has_pair(&end.conflicts, tree);
            let land = |base: Tree, entry| Some(with(&base, entry)).filter(fits).unwrap_or(base);
            prop_assert_eq!(end.landed(), (0..end.entries).fold(Tree::new(), land));
        }
        for entry in (0..end.entries).filter(|entry| !end.base.contains(entry)) {
            let merged = with(&end.base, entry);
            prop_assert!(!end.passes(&merged) || has_pair(&end.conflicts, &merged), "{} could land", entry);
        }
    }
}

#[test]
fn a_clean_batch_takes_one_check_and_a_conflict_takes_none() {
    let end = Swarm { entries: 200, conflicts: [(3, 90)].into(), ..Swarm::default() }.after(4);
    assert_eq!((end.landed().len(), end.checks), (199, 1));
}

/// Wherever in the queue the trouble is.
#[test]
fn twenty_with_one_red_one_conflict_and_one_clash_take_few_checks() {
    let mut counts = Vec::new();
    for (red, clash) in (2..20).flat_map(|red| (2..20).map(move |clash| (red, clash))) {
        let conflicts = [(0, 10)].into();
        let swarm = Swarm {
            entries: 20,
            red: [red].into(),
            clashes: [(1, clash)].into(),
            conflicts,
            ..Swarm::default()
        };
        let alone = swarm.clone().after(1);
        let together = swarm.after(4);
        counts.push((alone.checks, together.rounds));
    }
    let most = (counts.iter().map(|it| it.0).max(), counts.iter().map(|it| it.1).max());
    assert!(most.0 <= Some(16) && most.1 <= Some(8), "{most:?}");
}
