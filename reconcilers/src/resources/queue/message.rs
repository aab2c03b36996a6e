//! The messages of landed commits.

use crate::plan::change::Land;

/// The trailer that names the workspace.
pub const WORKSPACE_TRAILER: &str = "Hiveform-Workspace";
/// The trailer that holds the digest of its prompt.
pub const TASK_TRAILER: &str = "Hiveform-Task";

/// One of a workspace's own commits.
#[derive(Debug, Clone)]
pub struct Authored {
    /// Its author's name.
    pub name: String,
    /// Its author's address.
    pub email: String,
    /// Its whole message.
    pub message: String,
}

impl Land {
    /// The subject line for the squashed work. `commits` come oldest first.
    pub fn subject(&self, commits: &[Authored]) -> String {
        let title = self.title.as_deref().filter(|_| self.since.is_none());
        let first = title
            .or(commits.first().map(|commit| &*commit.message))
            .and_then(|it| it.trim().lines().next());
        first.unwrap_or(self.branch.as_str()).to_owned()
    }

    /// Every commit's message, leaving out a first line that repeats the subject.
    pub fn body(&self, commits: &[Authored]) -> String {
        let subject = self.subject(commits);
        let messages = Vec::from_iter(commits.iter().map(|commit| commit.message.trim()));
        match messages[..] {
            [only] if only.lines().next() == Some(&subject) => {
                only[subject.len()..].trim().to_owned()
            }
            [only] => only.to_owned(),
            _ => Vec::from_iter(messages.iter().map(|it| format!("* {it}"))).join("\n\n"),
        }
    }

    /// The message of one commit that stands for all of `commits`. Its author is the first one's.
    pub fn squash_message(&self, commits: &[Authored]) -> String {
        let mut others = Vec::new();
        for Authored { name, email, .. } in commits.iter().filter(|it| it.email != commits[0].email)
        {
            others.extend(
                Some(format!("Co-authored-by: {name} <{email}>\n"))
                    .filter(|it| !others.contains(it)),
            );
        }
        let text = format!("{}\n\n{}", self.subject(commits), self.body(commits));
        self.with_trailers(&text, &others.concat())
    }

    /// The message of a merge commit.
    pub fn merge_message(&self, commits: &[Authored]) -> String {
        self.with_trailers(&format!("Merge {}: {}", self.branch, self.subject(commits)), "")
    }

    /// Ends a message with the trailers by which a fresh clone knows that the task is finished.
    pub fn with_trailers(&self, message: &str, more: &str) -> String {
        let message = message.trim();
        let is_trailer = |line: &str| {
            line.split_once(": ").is_some_and(|(key, _)| key.contains('-') && !key.contains(' '))
        };
        // git reads trailers from the last paragraph alone, so the author's own must stay in it.
        let has_some =
            message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
        let gap = if has_some { "\n" } else { "\n\n" };
        format!(
            "{message}{gap}{more}{WORKSPACE_TRAILER}: {}\n{TASK_TRAILER}: {}\n",
            self.branch, self.task
        )
    }
}
