//! Why one resource is as it is.

use super::finding::Finding;

/// Lines to show, each with its label.
pub type Labelled = Vec<(&'static str, String)>;

/// What `hiveform explain` shows of one resource.
#[derive(Default)]
pub struct Explanation {
    pub facts: Labelled,
    /// For an open workspace, the conditions of being finished.
    pub conditions: Vec<Condition>,
}

/// One part of being finished: its evidence, or why it does not hold and what would change that.
pub struct Condition {
    pub name: String,
    pub outcome: Result<String, Finding>,
}
