//! Diffs as counts of files and lines, so that two compare equal however git has cut their hunks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub const EXECUTABLE: &str = "100755";
pub const GITLINK: &str = "160000";

/// A file with its mode, or one line of a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    File { path: String, mode: String },
    Line { path: String, text: String },
}

impl Item {
    pub fn path(&self) -> &str {
        let (Self::File { path, .. } | Self::Line { path, .. }) = self;
        path
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Line { text, .. } => Some(text),
            Self::File { .. } => None,
        }
    }

    pub fn has_mode(&self, wanted: &str) -> bool {
        matches!(self, Self::File { mode, .. } if mode == wanted)
    }

    /// Who wrote a line such as `ann-17.`. What git writes, such as a marker, has no author.
    pub fn author(&self) -> Option<&str> {
        Some(self.text()?.split_once('-')?.0)
    }

    pub fn is_by(&self, name: &str) -> bool {
        self.author() == Some(name)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File { path, mode } => write!(f, "{path} (mode {mode})"),
            Self::Line { path, text } => write!(f, "`{text}` in {path}"),
        }
    }
}

/// How many of each item a diff adds, or removes if the count is negative.
#[derive(Clone, Default, PartialEq)]
pub struct Change(BTreeMap<Item, i32>);

impl Change {
    /// Reads git's patch format, without renames.
    pub fn parse(patch: &str) -> Self {
        let mut counts = BTreeMap::new();
        let mut path = "";
        let mut is_in_hunk = false;
        for line in patch.lines() {
            let file = |mode: &str| Item::File { path: path.into(), mode: mode.into() };
            let text = || Item::Line { path: path.into(), text: line[1..].into() };
            let mut count = |item, by| *counts.entry(item).or_default() += by;
            match Vec::from_iter(line.split(' '))[..] {
                _ if is_in_hunk && line.starts_with('+') => count(text(), 1),
                _ if is_in_hunk && line.starts_with('-') => count(text(), -1),
                ["new", "file", "mode", mode] | ["new", "mode", mode] => count(file(mode), 1),
                ["deleted", "file", "mode", mode] | ["old", "mode", mode] => count(file(mode), -1),
                ["@@", ..] => is_in_hunk = true,
                ["diff", "--git", old, _] => {
                    path = &old["a/".len()..];
                    is_in_hunk = false;
                }
                _ => {}
            }
        }
        counts.retain(|_, count| *count != 0);
        Self(counts)
    }

    pub fn count(&self, item: &Item) -> i32 {
        self.0.get(item).copied().unwrap_or(0)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.keys()
    }

    pub fn added(&self) -> impl Iterator<Item = &Item> {
        self.items().filter(|item| self.count(item) > 0)
    }

    pub fn removed(&self) -> impl Iterator<Item = &Item> {
        self.items().filter(|item| self.count(item) < 0)
    }

    /// Whether it makes every edit that `other` makes.
    pub fn includes(&self, other: &Self) -> bool {
        other.items().all(|item| self.count(item).signum() == other.count(item).signum())
    }

    /// The items that the two count differently.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a Item> {
        let items = BTreeSet::from_iter(self.items().chain(other.items()));
        items.into_iter().filter(|item| self.count(item) != other.count(item)).collect()
    }
}

/// That an item has come into a tree, or has gone from it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub item: Item,
    pub adds: bool,
}

impl Edit {
    pub fn reversed(&self) -> Self {
        Self { item: self.item.clone(), adds: !self.adds }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", if self.adds { "adding" } else { "removing" }, self.item)
    }
}

/// What a commit holds, as its change from nothing.
pub struct Tree(pub Change);

impl Tree {
    pub fn has(&self, item: &Item) -> bool {
        self.0.count(item) > 0
    }

    pub fn reflects(&self, edit: &Edit) -> bool {
        self.has(&edit.item) == edit.adds
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.items()
    }

    pub fn change_to(&self, later: &Self) -> Change {
        let items = self.0.differences(&later.0).into_iter();
        Change(items.map(|item| (item.clone(), later.0.count(item) - self.0.count(item))).collect())
    }

    /// A union merge may repeat a line. Here, that is no edit.
    pub fn edits_to(&self, later: &Self) -> Vec<Edit> {
        let items = self.0.differences(&later.0).into_iter();
        let edits = items.map(|item| Edit { item: item.clone(), adds: later.has(item) });
        edits.filter(|edit| !self.reflects(edit)).collect()
    }
}

#[test]
fn a_patch_is_read_as_its_net_effect() {
    let change = Change::parse(
        "diff --git a/run b/run\nold mode 100644\nnew mode 100755\n--- a/run\n+++ b/run\n\
         @@ -1,3 +1,3 @@\n-moved\n kept\n--- gone\n+moved\n+new mode 1\n\
         diff --git a/old b/old\ndeleted file mode 100644\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
    );
    let counts = change.items().map(|item| format!("{:+} {item}", change.count(item)));
    assert_eq!(
        Vec::from_iter(counts),
        [
            "-1 old (mode 100644)",
            "-1 run (mode 100644)",
            "+1 run (mode 100755)",
            "-1 `x` in old",
            "-1 `-- gone` in run",
            "+1 `new mode 1` in run",
        ]
    );
}
