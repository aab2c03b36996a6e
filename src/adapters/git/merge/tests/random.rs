//! Random histories, in which the generator knows what became of each branch.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use reconcilers::facts::{MergeQuestion, Proof, ProofKind, Verdict};
use reconcilers::names::CommitId;

use super::judge;
use super::{Lab, question};

const FILES: usize = 3;
const BRANCHES: usize = 12;
/// Each branch has this many lines of each file to itself, and so has the source.
const LINES: usize = 2;

/// A line by its file and number, and the version that an edit gives it.
type Edit = ((usize, usize), usize);
type Mark = usize;

#[derive(Clone, Default)]
struct Commit {
    mark: Mark,
    lines: BTreeMap<(usize, usize), usize>,
    names: [usize; FILES],
}

#[derive(Default)]
struct Branch {
    fork: Mark,
    tip: Commit,
    commits: Vec<Edit>,
    merged: Option<(ProofKind, Mark)>,
    reverted: Option<Mark>,
    /// The source has since rewritten one of its lines.
    overwritten: bool,
}

#[derive(Default)]
struct History {
    stream: String,
    marks: Mark,
    main: Commit,
    clock: Clock,
}

/// How commits are dated. No verdict may depend on it.
#[derive(Clone, Copy, Default)]
enum Clock {
    #[default]
    Steady,
    Stopped,
    Backwards,
    Wild,
}

impl Clock {
    fn at(self, mark: Mark) -> usize {
        match self {
            Self::Steady => mark,
            Self::Stopped => 1,
            Self::Backwards => 100_000 - mark,
            Self::Wild => Rng::with_seed(mark as u64).usize(..1000),
        }
    }
}

impl History {
    fn commit(&mut self, on: &Commit, merged: Option<Mark>, edits: &[Edit]) -> Commit {
        self.marks += 1;
        let mut commit = Commit { mark: self.marks, ..on.clone() };
        commit.lines.extend(edits.iter().copied());
        let mark = commit.mark;
        let out = &mut self.stream;
        let _ = writeln!(out, "commit refs/heads/main\nmark :{mark}");
        let _ =
            writeln!(out, "committer t <t> {} +0000\ndata <<END\n{mark}\nEND", self.clock.at(mark));
        let parents = [("from", Some(on.mark).filter(|&mark| mark > 0)), ("merge", merged)];
        out.extend(parents.iter().filter_map(|(how, mark)| Some(format!("{how} :{}\n", (*mark)?))));
        out.push_str("deleteall\n");
        for (file, name) in commit.names.iter().enumerate() {
            let _ =
                writeln!(out, "M 644 inline {}{file}-{name}\ndata <<END", "in/".repeat(name % 3));
            for line in 0..(BRANCHES + 1) * LINES {
                let version = commit.lines.get(&(file, line)).unwrap_or(&0);
                let _ = writeln!(out, "fixed text {file}.{line}\n{line}: {version}\n}}\n");
            }
            out.push_str("END\n");
        }
        commit
    }

    fn advance(&mut self, merged: Option<Mark>, edits: &[Edit]) -> Mark {
        self.main = self.commit(&self.main.clone(), merged, edits);
        self.main.mark
    }

    fn edit(&self, rng: &mut Rng, owner: usize) -> Edit {
        ((rng.usize(..FILES), owner * LINES + rng.usize(..LINES)), self.marks + 1)
    }

    fn step(&mut self, rng: &mut Rng, owner: usize, branch: &mut Branch) {
        let work = branch.commits.clone();
        match (branch.merged, rng.u8(..8)) {
            (None, 0..3) => {
                let edit = self.edit(rng, owner);
                branch.tip = self.commit(&branch.tip, None, &[edit]);
                branch.commits.push(edit);
            }
            (None, 3) if branch.fork != self.main.mark => {
                let with_main = Commit { mark: branch.tip.mark, ..self.main.clone() };
                branch.tip = self.commit(&with_main, Some(self.main.mark), &work);
            }
            (None, _) if work.is_empty() => {}
            (None, 4) => {
                let mark = self.advance(Some(branch.tip.mark), &work);
                branch.merged = Some((ProofKind::Ancestry, mark));
            }
            (None, 5) => branch.merged = Some((ProofKind::Squash, self.advance(None, &work))),
            (None, 6) => {
                for edit in &work {
                    self.advance(None, &[*edit]);
                }
                let kind = if work.len() == 1 { ProofKind::Squash } else { ProofKind::Rebase };
                branch.merged = Some((kind, self.main.mark));
            }
            (Some(_), 0) if !branch.overwritten && branch.reverted.is_none() => {
                let undo: Vec<_> = work.iter().map(|&(line, _)| (line, 0)).collect();
                branch.reverted = Some(self.advance(None, &undo));
            }
            (Some(_), 1) if !branch.overwritten && branch.reverted.take().is_some() => {
                self.advance(None, &work);
            }
            (Some(_), 2) => {
                self.advance(None, &[(work[0].0, self.marks + 1)]);
                branch.overwritten = true;
            }
            _ => {}
        }
    }
}

#[test]
fn verdicts_match_what_happened() {
    let mut kinds = std::collections::HashSet::new();
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let clocks = [Clock::Steady, Clock::Stopped, Clock::Backwards, Clock::Wild];
        let mut history = History { clock: clocks[seed as usize % 4], ..History::default() };
        history.advance(None, &[]);
        let mut branches = BTreeMap::new();
        for _ in 0..rng.usize(40..160) {
            if rng.u8(..20) == 0 {
                history.main.names[rng.usize(..FILES)] = history.marks;
                history.advance(None, &[]);
            } else if rng.u8(..4) == 0 {
                history.advance(None, &[history.edit(&mut rng, BRANCHES)]);
            }
            let owner = rng.usize(..BRANCHES);
            let main = history.main.clone();
            let forked = || Branch { fork: main.mark, tip: main, ..Branch::default() };
            history.step(&mut rng, owner, branches.entry(owner).or_insert_with(forked));
        }

        let lab = Lab::empty();
        let asks: String = (1..=history.marks).map(|mark| format!("get-mark :{mark}\n")).collect();
        let import = lab.shell("git init -q; git fast-import --quiet");
        let ids = import.input(history.stream + &asks).text().unwrap();
        if seed % 3 == 0 {
            lab.run("git commit-graph write --reachable --split");
        }
        let ids: Vec<CommitId> = ids.lines().map(|id| id.parse().unwrap()).collect();
        let id = |mark: Mark| ids[mark - 1].clone();

        let ask = |(owner, branch): (&usize, &Branch)| MergeQuestion {
            fork: Some(id(branch.fork)),
            own_work: branch.commits.last().map(|&(_, mark)| id(mark)),
            ..question(&format!("b{owner}"), id(branch.tip.mark), id(history.main.mark))
        };
        let questions: Vec<_> = branches.iter().map(ask).collect();
        for ((owner, branch), verdict) in branches.iter().zip(judge(&lab.path(".git"), &questions))
        {
            let proof = branch.merged.map(|(kind, mark)| Proof { kind, commit: id(mark) });
            let truth = match (proof, branch.reverted) {
                (None, _) if branch.commits.is_empty() => Verdict::NotStarted,
                (None, _) => Verdict::NotMerged,
                (Some(proof), None) => Verdict::Merged(proof),
                (Some(merged), Some(by)) => Verdict::Reverted { merged, by: id(by) },
            };
            kinds.insert((
                std::mem::discriminant(&truth),
                branch.merged.map(|(kind, _)| kind as u8),
            ));
            assert_eq!(verdict, Ok(truth), "seed {seed}, branch {owner}");
        }
    }
    assert_eq!(kinds.len(), 8, "the seeds reach every verdict by every kind of proof");
}
