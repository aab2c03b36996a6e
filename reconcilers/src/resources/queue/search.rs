//! Which merge results to check next.
//!
//! The waiting work is merged onto the base, one entry after another. That gives a chain of results,
//! of which the first is the base itself and the last holds everything.

/// What is known of one result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tested {
    /// No check has run on it.
    Never,
    /// Every check has passed.
    Green,
    /// It has failed, but it may still be run again.
    Suspect,
    /// It has failed, and has no retries left.
    Red,
}

/// The next step, with positions in the chain.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// Check these results, all at once.
    Check(Vec<usize>),
    /// Run the first result again. A spare job may check the rest without its entry meanwhile.
    RunFirstAgain,
    /// Move the base to this result.
    Land(usize),
    /// The first entry turns a green base red.
    BlameFirst,
    /// The base fails by itself.
    BaseFails,
}

/// Chooses the next step. `chain` has the base and at least one result. `jobs` is how many checks
/// may run at once.
pub fn next(chain: &[Tested], jobs: usize) -> Next {
    if let Some(green @ 1..) = chain.iter().rposition(|it| *it == Tested::Green) {
        return Next::Land(green);
    }
    let Some(red) = (1..chain.len()).find(|at| chain[*at] != Tested::Never) else {
        return Next::Check(vec![chain.len() - 1]);
    };
    match (chain[0], chain[red], red) {
        (Tested::Red, ..) => Next::BaseFails,
        (_, _, 2..) => {
            let parts = red.min(jobs + 1);
            Next::Check((1..parts).map(|part| red * part / parts).collect())
        }
        (_, Tested::Suspect, _) => Next::RunFirstAgain,
        (Tested::Green, ..) => Next::BlameFirst,
        _ => Next::Check(vec![0]),
    }
}
