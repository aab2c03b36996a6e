//! What hiveform sets out to reach beside each peer.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Goal {
    Faster(f64),
    /// It takes at most this many times the peer's time.
    Within(f64),
}

/// Words of the row's work, words of its peer, and the goal.
const GOALS: &[(&[&str], &str, Goal)] = &[
    (&["`plan`, usual swarm", "after a sweep"], "wt list", Goal::Faster(7.0)),
    (&["`plan`", "after a sweep"], "wt list", Goal::Faster(1.7)),
    (&["`plan`, no changes"], "tofu", Goal::Faster(12.0)),
    (&["creating 10 worktrees of 2000 files"], "wt switch", Goal::Faster(2.0)),
    (&["`send`", " 30 workspaces, 50000 messages"], "anti-hall", Goal::Faster(50.0)),
    (&["`roster`", " 30 workspaces, 50000 messages"], "anti-hall", Goal::Faster(50.0)),
    (&["prompt hook", " 30 workspaces"], "anti-hall", Goal::Faster(50.0)),
    (&["stop hook", " 30 workspaces"], "anti-hall", Goal::Faster(50.0)),
    (&["`send`", "500000 messages"], "anti-hall", Goal::Faster(250.0)),
    (&["`send`"], "sqlite3", Goal::Within(2.0)),
    (&["Bash guard"], "`true`", Goal::Within(2.0)),
    (&["landing 20 clean"], "mergetrain", Goal::Faster(3.0)),
    (&["landing 20 troubled", "`jobs = 4`"], "mergetrain", Goal::Faster(4.0)),
    (&["landing 20 troubled"], "mergetrain", Goal::Faster(2.0)),
    (&["5000 finished"], "with none", Goal::Within(1.5)),
    (&["`status --brief`"], "wt list", Goal::Faster(10.0)),
    (&["`status --json`, 30 workspaces"], "wt list", Goal::Faster(1.7)),
    (&["first table", " 30 workspaces"], "wt list", Goal::Faster(5.0)),
    (&["300 workspaces edit one file"], "among 30", Goal::Within(12.0)),
    (&["`status`, 5 conflicts"], "clash", Goal::Faster(20.0)),
    (&["pruning"], "gzip", Goal::Faster(2.0)),
    (&["`supervise`, quiet"], "`plan`", Goal::Within(2.0)),
];

impl Goal {
    pub fn of(work: &str, peer: &str) -> Option<Self> {
        let mut goals = GOALS.iter().filter(|(_, own, _)| peer.contains(own));
        goals.find(|(words, ..)| words.iter().all(|it| work.contains(it))).map(|it| it.2)
    }

    /// `faster` is the peer's time over hiveform's.
    pub fn is_met(self, faster: f64) -> bool {
        match self {
            Self::Faster(times) => faster >= times,
            Self::Within(times) => faster * times >= 1.0,
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Faster(times) => write!(f, "{times}x"),
            Self::Within(times) => write!(f, "within {times}x"),
        }
    }
}
