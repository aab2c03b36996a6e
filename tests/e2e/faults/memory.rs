//! The oracle: what the harness made, saw and approved. None of it comes from hiveform's records.

use std::collections::{BTreeMap, BTreeSet};

use super::manifest::{AWKWARD, Branch};

#[derive(Clone, Default)]
pub struct Memory {
    serial: u32,
    pub commits: Vec<String>,
    /// The file that each branch's last commit added.
    pub last_work: BTreeMap<Branch, String>,
    /// Each check, with a tree on which it has passed.
    pub passed: BTreeSet<[String; 2]>,
    /// The checks that the recorded policy may have.
    pub checks: BTreeSet<Option<&'static str>>,
    pub checks_ever: BTreeSet<Option<&'static str>>,
    /// Files that no commit holds, by their path in the worktree, which is also their content.
    pub files: BTreeMap<String, Branch>,
    pub mail: BTreeMap<String, Letter>,
    /// Texts in the app's queues, which a pull makes mail.
    pub queued: BTreeMap<String, Branch>,
    pub message_rows: usize,
    /// How often the harness itself has squashed a branch, which may have had nothing new.
    pub own_merges: usize,
    /// Since the branch last had no worktree.
    pub launches: BTreeMap<Branch, usize>,
    /// The branches that have had a whole workspace.
    pub existed: BTreeSet<Branch>,
    /// The commit at which a person restored it.
    pub restored: BTreeMap<Branch, String>,
    /// What is certainly protected, and what the timer may at most do.
    pub protected: BTreeSet<Branch>,
    pub duties: BTreeSet<&'static str>,
    pub duties_ever: BTreeSet<&'static str>,
    /// A check that commits takes `done` with it, if it is cut short before its failure is noted.
    pub has_committing_check: bool,
    /// The destructive actions that a person confirmed during this step.
    pub confirmed: BTreeSet<String>,
    /// A command was cut short, and no apply has ended since.
    pub is_unfinished: bool,
}

#[derive(Clone)]
pub struct Letter {
    /// More than one if a send was cut short and repeated.
    pub most_copies: usize,
    pub is_read: bool,
}

impl Memory {
    pub fn new_name(&mut self, start: &str) -> String {
        self.serial += 1;
        format!("{start}-{}.txt", self.serial)
    }

    pub fn new_text(&mut self) -> String {
        format!("{} {AWKWARD}", self.new_name("mail"))
    }

    pub fn was_sent(&mut self, text: &str, most_copies: usize) {
        self.mail.entry(text.into()).or_insert(Letter { most_copies, is_read: false });
    }
}
