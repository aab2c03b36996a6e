//! What hiveform remembers of each task. These are stored formats: a new field needs a default.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::names::{Branch, TaskDigest};

/// The record of each task, by its branch.
pub type Tasks = BTreeMap<Branch, Task>;

/// One task. Its attempts are only ever added to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    attempts: Vec<Attempt>,
}

/// One go at a task, in a workspace of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// The manifest's `attempt` when it began.
    pub number: u32,
    /// When it began, if that is known.
    pub began: Option<Timestamp>,
    /// The digest of the prompt that its agent was last given, if that is known.
    pub digest: Option<TaskDigest>,
    /// What its agent said with its last `done`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What else the report is to say of it, each in a sentence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

impl Task {
    /// Its attempts, oldest first.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Its latest attempt.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// The latest attempt. A workspace that hiveform did not create gets its first one here.
    fn attempt_mut(&mut self) -> &mut Attempt {
        if self.attempts.is_empty() {
            self.attempts.push(Attempt::default());
        }
        self.attempts.last_mut().expect("there is one")
    }

    /// Adds an attempt.
    pub fn begin(&mut self, number: u32, digest: TaskDigest, at: Timestamp) {
        let attempt = Attempt { number, began: Some(at), ..Attempt::default() };
        self.attempts.push(Attempt { digest: Some(digest), ..attempt });
    }

    /// Notes the prompt that its agent now has.
    pub fn amend(&mut self, digest: TaskDigest) {
        self.attempt_mut().digest = Some(digest);
    }

    /// Keeps what its agent says of the work.
    pub fn summarise(&mut self, summary: String) {
        self.attempt_mut().summary = Some(summary);
    }

    /// Adds a sentence for the report, unless it is there already.
    pub fn remark(&mut self, remark: String) {
        let remarks = &mut self.attempt_mut().remarks;
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
}
