//! What has happened to the remote's main, read from the remote itself.

use std::collections::BTreeMap;

use super::change::{Edit, Item};
use super::shell::{Commit, Name, Shell};

/// One step of main: a workspace's landing, or a push that went round hiveform.
#[derive(Clone)]
pub struct Update {
    pub by: Name,
    pub from: Commit,
    pub to: Commit,
    pub is_landing: bool,
}

pub struct History<'a> {
    shell: &'a Shell<'a>,
    pub tip: Commit,
    pub updates: Vec<Update>,
    /// For each item, the updates that added or removed it, as places in `updates`.
    changed_by: BTreeMap<Item, Vec<usize>>,
    /// The lines that a forced push took away.
    pub dropped: Vec<Item>,
    pushes_seen: usize,
}

impl<'a> History<'a> {
    pub fn new(shell: &'a Shell<'a>) -> Self {
        Self {
            shell,
            tip: shell.commit_at("origin.git", "main"),
            updates: Vec::new(),
            changed_by: BTreeMap::new(),
            dropped: Vec::new(),
            pushes_seen: 1,
        }
    }

    /// Each commit that main was moved to since the last call, from the remote's reflog.
    pub fn new_pushes(&mut self) -> Vec<Commit> {
        let log = self.shell.read("origin.git/logs/refs/heads/main");
        let entries = log.lines().skip(self.pushes_seen);
        let pushes = Vec::from_iter(entries.map(|it| Commit(it.split(' ').nth(1).unwrap().into())));
        self.pushes_seen += pushes.len();
        pushes
    }

    /// Moves the tip, and returns the edits that this makes.
    pub fn record(&mut self, by: Name, to: &Commit, is_landing: bool) -> Vec<Edit> {
        let edits = self.shell.tree(&self.tip).edits_to(&self.shell.tree(to));
        for edit in &edits {
            self.changed_by.entry(edit.item.clone()).or_default().push(self.updates.len());
        }
        self.updates.push(Update { by, from: self.tip.clone(), to: to.clone(), is_landing });
        self.tip = to.clone();
        edits
    }

    /// The places of the updates that added or removed an item, oldest first.
    pub fn changes_of(&self, item: &Item) -> &[usize] {
        self.changed_by.get(item).map_or(&[], Vec::as_slice)
    }

    /// The place of an agent's latest landing.
    pub fn last_landing_of(&self, name: Name) -> Option<usize> {
        self.updates.iter().rposition(|update| update.is_landing && update.by == name)
    }

    /// The edits of an update's lines that nothing has undone since.
    pub fn what_stands_of(&self, update: usize) -> Vec<Edit> {
        let tree = self.shell.tree(&self.tip);
        let items = self.changed_by.iter().filter(|(_, places)| places.last() == Some(&update));
        let lines = items.map(|(item, _)| item).filter(|item| item.author().is_some());
        lines.map(|item| Edit { item: item.clone(), adds: tree.has(item) }).collect()
    }
}
