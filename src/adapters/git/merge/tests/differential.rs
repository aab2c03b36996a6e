//! Random edits, judged both by the proof and by `git merge-tree` at every commit of the source.
//!
//! `HIVEFORM_MERGE_SEEDS=2000` tries more of them.

use std::collections::BTreeMap;

use fastrand::Rng;
use reconcilers::facts::{MergeQuestion, Verdict};
use reconcilers::names::CommitId;

use super::judge;
use super::{Lab, question};

/// Each file's lines, by its name.
type Tree = BTreeMap<String, Vec<String>>;

/// One of `variety` lines. With few of them, a diff can place an edit in many ways.
fn line(rng: &mut Rng, variety: u32) -> String {
    format!("line {}\n", rng.u32(..variety))
}

/// The same seed makes much the same edit to trees that differ a little.
fn edited(tree: &Tree, seed: u64, variety: u32) -> Tree {
    let mut tree = tree.clone();
    let rng = &mut Rng::with_seed(seed);
    for _ in 0..rng.u8(1..3) {
        let name = tree.keys().nth(rng.usize(..64) % tree.len()).unwrap().clone();
        let mut lines = tree.remove(&name).unwrap();
        let at = rng.usize(..30).min(lines.len());
        let removed = at..lines.len().min(at + rng.usize(..3));
        lines.splice(removed, Vec::from_iter((0..rng.u8(..3)).map(|_| line(rng, variety))));
        match rng.u8(..24) {
            0 if !tree.is_empty() => None,
            1 => tree.insert(format!("{name}-moved"), lines),
            2 => tree.insert(name, lines).or(tree.insert("new".into(), vec![line(rng, variety)])),
            _ => tree.insert(name, lines),
        };
    }
    tree
}

/// A commit on `branch`, for `git fast-import`.
fn commit(branch: &str, from: &str, tree: &Tree) -> String {
    let file = |(name, lines): (&String, &Vec<String>)| {
        format!("M 644 inline {name}\ndata <<END\n{}END\n", lines.concat())
    };
    let header = format!("committer t <t> 1 +0000\ndata <<END\n{branch}\nEND\n{from}deleteall");
    format!("commit refs/heads/{branch}\n{header}\n{}", String::from_iter(tree.iter().map(file)))
}

/// A branch with one commit, and a source of three. One of those may repeat the branch's edit.
fn history(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let variety = [2, 3, 5, 1000][seed as usize % 4];
    let mut file = |name: &str| (name.into(), (0..24).map(|_| line(rng, variety)).collect());
    let base = Tree::from(["a", "in/b"].map(&mut file));
    let work = rng.u64(..);
    let repeated_at = rng.u8(..5);
    let mut stream = commit(&format!("source{seed}"), "", &base);
    let fork = format!("from refs/heads/source{seed}\n");
    stream += &commit(&format!("topic{seed}"), &fork, &edited(&base, work, variety));
    let mut tree = base;
    for step in 0..3 {
        tree = edited(&tree, if step == repeated_at { work } else { rng.u64(..) }, variety);
        stream += &commit(&format!("source{seed}"), "", &tree);
    }
    stream
}

/// Squashes every other branch if git can. Then prints, for each seed, the branch, the source, and
/// the first commit of the source that results from merging the branch into it or into its parent.
const ASK_GIT: &str = r#"
for seed in $SEEDS; do
    topic=topic$seed source=source$seed
    if [ $((seed / 4 % 2)) = 0 ] && tree=$(git merge-tree --write-tree $source $topic); then
        source=$(git commit-tree -p $source -m squash $tree)
    fi
    echo $(git rev-parse $topic $source
        git log --reverse --format='%H %T' $topic..$source | while read commit tree; do
            for target in $commit $commit~; do
                merged=$(git merge-tree --write-tree $target $topic) || continue
                if [ $merged = $tree ]; then echo $commit; break 2; fi
            done
        done)
done"#;

#[test]
fn the_proof_agrees_with_git_merge_tree() {
    let count = std::env::var("HIVEFORM_MERGE_SEEDS").map_or(200, |it| it.parse().unwrap());
    let mut merged = 0;
    let mut unmerged = 0;
    for seeds in Vec::from_iter(0..count).chunks(200) {
        let lab = Lab::empty();
        let stream = String::from_iter(seeds.iter().map(|&seed| history(seed)));
        lab.shell("git init -q; git fast-import --quiet").input(stream).text().unwrap();
        let names = String::from_iter(seeds.iter().map(|seed| format!("{seed} ")));
        let answers = lab.shell(ASK_GIT).env("SEEDS", names).text().unwrap();
        let ids = |line: &str| line.split(' ').map(|id| id.parse().unwrap()).collect();
        let answers: Vec<Vec<CommitId>> = answers.lines().map(ids).collect();
        let ask = |(seed, ids): (_, &Vec<CommitId>)| -> MergeQuestion {
            question(&format!("topic{seed}"), ids[0].clone(), ids[1].clone())
        };
        let questions = Vec::from_iter(seeds.iter().zip(&answers).map(ask));
        let verdicts = judge(&lab.path(".git"), &questions);
        for ((seed, ids), verdict) in seeds.iter().zip(&answers).zip(verdicts) {
            match verdict.unwrap() {
                Verdict::Merged(proof) | Verdict::Reverted { merged: proof, .. } => {
                    assert_eq!(Some(&proof.commit), ids.get(2), "seed {seed}");
                    merged += 1;
                }
                Verdict::NotStarted => {
                    let diff = format!("git diff --name-only topic{seed}~ topic{seed}");
                    assert_eq!(lab.run(&diff), "", "seed {seed}");
                }
                verdict => {
                    assert_eq!((verdict, ids.get(2)), (Verdict::NotMerged, None), "seed {seed}");
                    unmerged += 1;
                }
            }
        }
    }
    assert!(merged > count / 4 && unmerged > count / 4, "{merged} merged, {unmerged} not");
}
